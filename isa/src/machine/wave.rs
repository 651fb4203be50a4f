//! The state of one wave, as an instruction sees it: operands in, results out.
//!
//! Exec masking, subregisters and undefined values are handled here, once. Special registers are reached through an
//! operand too, such as `RegOperand::new(target.vcc(), RegFlags::empty())`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use waveproof_mir::{Function, Operand, PhysReg, Reg, RegFile, RegOperand, StackRef, Symbol, VReg};

use super::Forget;
use super::cells::{Cells, Lanes};
use super::place::{Cell, Holder, Place};
use super::{Result, Unsupported};
use crate::class::Bank;
use crate::mode::{self, FloatMode};
use crate::target::Target;
use crate::value::{Domain, Id, Input, Val};

/// A register's value from the low end up: one half, or whole dwords.
pub type Pieces<'d> = SmallVec<[Val<'d>; 4]>;

pub struct Wave<'d> {
    pub(super) domain: &'d dyn Domain,
    pub(super) target: &'d Target,
    pub(super) function: &'d Function,
    /// The function that went into the pass, which may be this one.
    pub(crate) input: &'d Function,
    pub(super) cells: Cells,
    /// The condition under which control is here.
    pub(super) path: Val<'d>,
    /// Conditions that must hold in every lane, because a vector was read as a scalar.
    pub(super) uniformity: Vec<Id>,
    pub(super) stack_addresses: FxHashMap<StackRef, Id>,
    pub(super) forget: Forget,
    /// The places that the current instruction has written.
    pub(super) written: SmallVec<[(Reg, Place); 2]>,

    pub(super) no_signed_zeros: bool,
    /// The numbers under which virtual registers are kept, where those differ from the text.
    pub(super) numbers: FxHashMap<VReg, VReg>,
    undefined_counts: FxHashMap<u64, u64>,
    exec: Val<'d>,
    active: Val<'d>,
}

const SCC: Cell = Cell { holder: Holder::File(RegFile::Scc), dword: 0 };
pub(super) const MODE: Cell = Cell { holder: Holder::File(RegFile::Mode), dword: 0 };

impl<'d> Wave<'d> {
    /// The wave at the entry of `function`.
    pub fn new(domain: &'d dyn Domain, target: &'d Target, function: &'d Function) -> Wave<'d> {
        let exec = Val::input(domain, target.wave_size(), Input::Exec);
        let mut wave = Wave {
            domain,
            target,
            function,
            input: function,
            cells: Cells::default(),
            path: exec.sized(1, 1),
            uniformity: Vec::new(),
            stack_addresses: FxHashMap::default(),
            forget: Forget::Nothing,
            written: SmallVec::new(),

            no_signed_zeros: false,
            numbers: FxHashMap::default(),
            undefined_counts: FxHashMap::default(),
            exec,
            active: exec.mask_bit(),
        };
        wave.take_mode_of(function);
        wave
    }

    pub(super) fn take_mode_of(&mut self, function: &'d Function) {
        self.input = function;
        self.cells.set(MODE, Lanes::One, self.constant(32, mode::register_at_entry(function)));
        self.no_signed_zeros = mode::no_signed_zeros(function);
    }

    pub fn target(&self) -> &'d Target {
        self.target
    }

    pub fn constant(&self, width: u32, bits: u64) -> Val<'d> {
        Val::constant(self.domain, width, bits)
    }

    /// Each lane's own number, in 32 bits.
    pub fn lane(&self) -> Val<'d> {
        Val::lane(self.domain)
    }

    /// The exec mask, as wide as the wave.
    pub fn exec(&self) -> Val<'d> {
        self.exec
    }

    /// Whether each lane is on in exec.
    pub fn active(&self) -> Val<'d> {
        self.active
    }

    pub fn set_exec(&mut self, mask: Val<'d>) {
        let reg = self.target.exec();
        let place = Place { holder: Holder::File(reg.file), span: reg.span, bank: Bank::Scalar };
        self.store(reg.into(), place, &split(mask), None);
    }

    pub fn scc(&self) -> Val<'d> {
        self.cells.get(self.domain, SCC, Lanes::One)
    }

    pub fn set_scc(&mut self, bit: Val<'d>) {
        let bit = self.uniform(bit);
        self.cells.set(SCC, Lanes::One, bit);
        let place = Place { holder: SCC.holder, span: PhysReg::SCC.span, bank: Bank::Scalar };
        self.written.push((PhysReg::SCC.into(), place));
    }

    /// An error if the mode is not known here, or rounds otherwise than to nearest even. The machine then runs the
    /// instruction as an opaque one, so ask before you write anything.
    pub fn float_mode(&self) -> Result<FloatMode> {
        let register = self.cells.get(self.domain, MODE, Lanes::One).trunc(10).known();
        register.and_then(|bits| FloatMode::decode(bits, self.no_signed_zeros)).ok_or(Unsupported::FloatMode)
    }

    /// The size of the register or subregister in bits.
    pub fn bits(&self, operand: &RegOperand) -> Result<u32> {
        Ok(self.place(operand)?.span.bits())
    }

    pub fn is_vector(&self, operand: &RegOperand) -> Result<bool> {
        Ok(self.place(operand)?.is_vector())
    }

    /// The low `width` bits of an operand, right in the active lanes. An immediate is cut or sign-extended; a
    /// register must have that many bits.
    pub fn read(&mut self, operand: &Operand, width: u32) -> Result<Val<'d>> {
        self.read_with(operand, width, Some(self.active))
    }

    /// As [`Wave::read`], but right in all lanes.
    pub fn read_all_lanes(&mut self, operand: &Operand, width: u32) -> Result<Val<'d>> {
        self.read_with(operand, width, None)
    }

    /// As [`Wave::read`], for an operand that the instruction takes as one value for the wave. A vector register
    /// there, as before `si-fix-sgpr-copies`, is assumed to be uniform.
    pub fn read_scalar(&mut self, operand: &Operand, width: u32) -> Result<Val<'d>> {
        let value = self.read_all_lanes(operand, width)?;
        Ok(self.uniform(value))
    }

    /// Each lane's bit of a lane mask, right in the active lanes.
    pub fn read_mask_bit(&mut self, operand: &Operand) -> Result<Val<'d>> {
        Ok(self.read_scalar(operand, self.target.wave_size())?.mask_bit().assuming(self.active))
    }

    /// Writes a whole register or subregister: a scalar, or the active lanes of a vector.
    pub fn write(&mut self, operand: &RegOperand, value: Val<'d>) -> Result<()> {
        self.write_pieces(operand, &split(value), Some(self.active))
    }

    /// Writes the lanes where `enabled` holds, whatever exec is.
    pub fn write_where(&mut self, operand: &RegOperand, enabled: Val<'d>, value: Val<'d>) -> Result<()> {
        self.write_pieces(operand, &split(value), Some(enabled))
    }

    pub fn write_all_lanes(&mut self, operand: &RegOperand, value: Val<'d>) -> Result<()> {
        self.write_pieces(operand, &split(value), None)
    }

    /// Writes a compare's result, with 0 for the inactive lanes.
    pub fn write_mask(&mut self, operand: &RegOperand, bit: Val<'d>) -> Result<()> {
        self.write(operand, (bit & self.active).ballot())
    }

    /// Writes a carry. LLVM does not rely on its inactive bits, so in a virtual register they are undefined.
    pub fn write_carry(&mut self, operand: &RegOperand, bit: Val<'d>) -> Result<()> {
        match operand.reg {
            Reg::Virt(_) => {
                let inactive = self.undefined(operand, 1)?;
                self.write(operand, self.active.select(bit, inactive).ballot())
            }
            _ => self.write_mask(operand, bit),
        }
    }

    /// What is in the destination `operand` now, in the active lanes, for a write that keeps some of its bits. In
    /// a virtual register those bits are undefined.
    pub fn kept(&mut self, operand: &RegOperand) -> Result<Val<'d>> {
        let width = self.bits(operand)?;
        match operand.reg {
            reg if matches!(reg, Reg::Virt(_)) || self.forget != Forget::Nothing => self.undefined(operand, width),
            reg => self.read(&Operand::Reg(RegOperand::new(reg, Default::default())), width),
        }
    }

    /// A new undefined value for each lane, which will go into `destination`.
    pub fn undefined(&mut self, destination: &RegOperand, width: u32) -> Result<Val<'d>> {
        let place = self.place(destination)?;
        Ok(self.undefined_for(Cell { holder: place.holder, dword: place.span.start / 2 }, Lanes::Each, width))
    }

    /// Any register, of any size, right in the lanes of `needed` (all, for `None`).
    pub fn read_pieces(&mut self, operand: &RegOperand, needed: Option<Val<'d>>) -> Result<Pieces<'d>> {
        let place = self.place(operand)?;
        // The hardware reads exec and the mode whatever a flag says.
        if operand.is_undef() && !matches!(place.holder, Holder::File(RegFile::Exec | RegFile::Mode | RegFile::Null)) {
            let width = if place.holder == SCC.holder { 1 } else { place.span.bits().min(32) };
            return Ok(place.cells().map(|cell| self.undefined_for(cell, Lanes::of(place.bank), width)).collect());
        }
        Ok(self.load(place, needed))
    }

    /// Any register, of any size, in the lanes of `enabled` (all, for `None`).
    pub fn write_pieces(&mut self, operand: &RegOperand, pieces: &[Val<'d>], enabled: Option<Val<'d>>) -> Result<()> {
        let place = self.place(operand)?;
        if place.holder == SCC.holder {
            self.set_scc(pieces[0].ne(0));
            return Ok(());
        }
        if pieces.iter().map(|piece| piece.width()).sum::<u32>() != place.span.bits() {
            return Err(Unsupported::new("a destination of the wrong size"));
        }
        // An instruction that defines two parts of one register may mark both `undef`.
        let is_first = || self.written.iter().all(|(reg, _)| *reg != operand.reg);
        if matches!(operand.reg, Reg::Virt(_)) && operand.is_undef() && operand.sub.is_some() && is_first() {
            self.forget(self.place(&RegOperand { sub: None, ..*operand })?);
        }
        self.store(operand.reg, place, pieces, enabled);
        Ok(())
    }

    pub(super) fn place(&self, operand: &RegOperand) -> Result<Place> {
        Ok(Place::of(operand, self.function, self.target.wave_size())?.renumbered(&self.numbers))
    }

    pub(super) fn load(&self, place: Place, needed: Option<Val<'d>>) -> Pieces<'d> {
        let piece = |cell| {
            let mut value = self.cells.get(self.domain, cell, Lanes::of(place.bank));
            if let Some(needed) = needed.filter(|_| place.is_vector()) {
                value = value.assuming(needed);
            }
            if place.span.len == 1 { value.extract(u32::from(place.span.start % 2) * 16, 16) } else { value }
        };
        place.cells().map(piece).collect()
    }

    pub(super) fn store(&mut self, name: Reg, place: Place, pieces: &[Val<'d>], enabled: Option<Val<'d>>) {
        if place.holder == Holder::File(RegFile::Null) {
            return;
        }
        let (lanes, mut pieces) = (Lanes::of(place.bank), Pieces::from(pieces));
        if let (Bank::LaneBit, Some(enabled)) = (place.bank, enabled) {
            let old = join(&self.load(place, None));
            pieces = split(enabled.select(join(&pieces).mask_bit(), old.mask_bit()).ballot());
        }
        for (cell, mut value) in place.cells().zip(pieces) {
            if lanes == Lanes::One {
                value = self.uniform(value);
            }
            let enabled = enabled.filter(|_| lanes == Lanes::Each);
            if place.span.len == 1 || enabled.is_some() {
                let mut old = self.cells.get(self.domain, cell, lanes);
                if place.span.len == 1 {
                    let around = enabled.map_or(old, |enabled| old.assuming(enabled));
                    value = around.insert(u32::from(place.span.start % 2) * 16, value);
                }
                if let Some(enabled) = enabled {
                    if self.forget == Forget::HalvesAndInactiveLanes {
                        old = self.active.select(old, self.undefined_for(cell, lanes, 32));
                    }
                    value = enabled.select(value, old);
                }
            }
            self.cells.set(cell, lanes, value);
        }
        if place.holder == Holder::File(RegFile::Exec) {
            self.reload_exec();
        }
        self.written.push((name, place));
    }

    pub(super) fn reload_exec(&mut self) {
        let reg = self.target.exec();
        self.exec =
            join(&self.load(Place { holder: Holder::File(reg.file), span: reg.span, bank: Bank::Scalar }, None));
        self.active = self.exec.mask_bit();
    }

    /// Whether `place` is in a virtual register, and has never been written.
    pub(super) fn is_fresh(&self, place: Place) -> bool {
        matches!(place.holder, Holder::Virtual(_)) && !place.cells().any(|cell| self.cells.is_written(cell))
    }

    /// Makes the active lanes of `place` undefined.
    pub(super) fn forget(&mut self, place: Place) {
        if self.is_fresh(place) {
            return;
        }
        let (lanes, width) = (Lanes::of(place.bank), place.span.bits().min(32));
        let pieces: Pieces = place.cells().map(|cell| self.undefined_for(cell, lanes, width)).collect();
        self.store(Reg::None, place, &pieces, Some(self.active));
        self.written.pop();
    }

    pub(super) fn undefined_for(&mut self, cell: Cell, lanes: Lanes, width: u32) -> Val<'d> {
        let count = self.undefined_counts.entry(cell.key()).or_default();
        *count += 1;
        // The width is part of the key, because the two functions need not agree on it.
        let key = cell.key() ^ *count << 44 ^ u64::from(width) << 37;
        Val::input(self.domain, width, Input::Undefined { key, vector: lanes == Lanes::Each, is_padding: false })
    }

    /// `value` as a scalar, on the assumption that the active lanes agree.
    pub(super) fn uniform(&mut self, value: Val<'d>) -> Val<'d> {
        if self.domain.is_uniform(value.id()) {
            return value;
        }
        let first = value.at_lane(self.exec.first_lane());
        let agrees = value.assuming(self.active).eq(first);
        self.uniformity.push((!(self.path & self.active) | agrees).id());
        first
    }

    fn read_with(&mut self, operand: &Operand, width: u32, needed: Option<Val<'d>>) -> Result<Val<'d>> {
        match operand {
            Operand::Imm(bits) => Ok(self.constant(width, *bits as u64)),
            Operand::Reg(reg) if reg.reg == Reg::Phys(PhysReg::SCC) => Ok(self.read_pieces(reg, None)?[0].zext(width)),
            Operand::Reg(RegOperand { reg: Reg::Phys(PhysReg { file: RegFile::Null, .. }), .. }) => {
                Ok(self.constant(width, 0))
            }
            Operand::Reg(reg) => {
                let mut pieces = self.read_pieces(reg, needed)?;
                pieces.truncate(width.div_ceil(32) as usize);
                let value = join(&pieces);
                if value.width() < width {
                    return Err(Unsupported::new("a source of the wrong size"));
                }
                Ok(value.trunc(width))
            }
            Operand::Stack(object) => match self.stack_addresses.get(object) {
                Some(&address) => Ok(Val::of(self.domain, address).resize(width)),
                None => Err(Unsupported::new("a stack object that has no address")),
            },
            Operand::Address(text) => {
                let name = Symbol::from(text);
                let dword = |dword| Val::input(self.domain, 32, Input::Named { name, dword });
                Ok(if width > 32 { dword(1).concat(dword(0)) } else { dword(0) }.trunc(width))
            }
            _ => Err(Unsupported::new("an operand that is not a value")),
        }
    }
}

/// A value of up to 64 bits as a register holds it.
pub(super) fn split(value: Val<'_>) -> Pieces<'_> {
    (0..value.width()).step_by(32).map(|low| value.extract(low, (value.width() - low).min(32))).collect()
}

/// One or two pieces as one value.
pub(super) fn join<'d>(pieces: &[Val<'d>]) -> Val<'d> {
    pieces[1..].iter().fold(pieces[0], |low, high| high.concat(low))
}
