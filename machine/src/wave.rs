//! The state of one wave, as an instruction sees it: operands in, results out.
//!
//! Exec masking, subregisters and undefined values are handled here, once. Special registers are reached through an
//! operand too, such as `RegOperand::new(target.vcc(), RegFlags::empty())`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{Footprint, Part};
use waveproof_isa::mode;
use waveproof_isa::target::Target;
use waveproof_isa::value::{Domain, Id, Input, Val};
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand};

use crate::cells::{Cells, Lanes};
use crate::place::{Cell, Holder, Place};
use crate::undefined::Rereads;
use crate::{Forget, Ignored, Program, Result, Settings, Start, Unsupported, symbols};

/// A register's value from the low end up: one half, or whole dwords.
pub type Pieces<'d> = SmallVec<[Val<'d>; 4]>;

/// A vector was taken as one value for the wave.
#[derive(Clone, Copy)]
pub struct Uniformity<'d> {
    /// It holds in every lane if the active lanes agree.
    pub holds: Val<'d>,
    /// False for a descriptor or a call's target, where the lanes may disagree and each is served.
    pub is_claimed: bool,
    /// See [`crate::Event::last_round`].
    pub last_round: Val<'d>,
}

pub(crate) struct Wave<'d> {
    pub domain: &'d dyn Domain,
    pub target: &'d Target,
    pub program: &'d Program<'d>,
    pub start: &'d Start<'d>,
    pub cells: Cells,
    pub generic: crate::generic::Registers<'d>,
    /// The condition under which control is here.
    pub path: Val<'d>,
    pub last_round: Val<'d>,
    pub uniformity: Vec<Uniformity<'d>>,
    pub selectors: Vec<Val<'d>>,
    /// The places that the current instruction has written.
    pub written: SmallVec<[(Reg, Place); 2]>,
    /// The first value other than exec that the current instruction has written.
    pub first_written: Option<Id>,
    pub last_written: Option<Id>,
    pub keeps_wide_constants: bool,
    /// In a waterfall loop, each lane has scalar registers of its own.
    pub serves_each_lane: bool,
    /// The factors of each `contract` product, if those are fused. In a replay the function may choose.
    pub products: Option<FxHashMap<Id, Option<[Val<'d>; 2]>>>,
    pub is_replay: bool,
    /// Those that every ALU instruction counts as having.
    pub implied_flags: waveproof_mir::InstrFlags,
    pub rereads: Rereads,
    forget: Forget,
    doubts_kept_bits: bool,
    heeds_undef: bool,
    /// What the running instruction has found in its `undef` operands. Only the replay of an output keeps them.
    pub undef_reads: Option<Vec<(Place, Pieces<'d>)>>,
    undefined_counts: FxHashMap<u64, u64>,
    exec: Val<'d>,
    active: Val<'d>,
}

pub(crate) const SCC: Cell = Cell { holder: Holder::File(RegFile::Scc), dword: 0 };
const MODE: Cell = Cell { holder: Holder::File(RegFile::Mode), dword: 0 };

impl<'d> Wave<'d> {
    pub fn new(program: &'d Program<'d>, start: &'d Start<'d>, settings: &Settings<'_, 'd>) -> Wave<'d> {
        let exec = Val::input(start.domain, program.target.wave_size(), Input::Exec);
        let mut wave = Wave {
            domain: start.domain,
            target: program.target,
            program,
            start,
            cells: Cells::default(),
            generic: Default::default(),
            path: exec.sized(1, 1),
            last_round: exec.sized(1, 1),
            uniformity: Vec::new(),
            selectors: Vec::new(),
            written: SmallVec::new(),
            first_written: None,
            last_written: None,
            keeps_wide_constants: settings.keeps_wide_constants,
            serves_each_lane: false,
            products: settings.fuses.then(FxHashMap::default),
            is_replay: settings.is_replay,
            implied_flags: if settings.believes_ir {
                crate::beliefs::flags(program.function)
            } else {
                waveproof_mir::InstrFlags::empty()
            },
            rereads: Rereads::default(),
            forget: settings.forget,
            doubts_kept_bits: settings.doubts_kept_bits,
            heeds_undef: !settings.ignored.contains(Ignored::LIVENESS),
            undef_reads: settings.is_output_replay.then(Vec::new),
            undefined_counts: FxHashMap::default(),
            exec,
            active: exec.mask_bit(),
        };
        wave.rereads.differ = settings.rereads_differ;
        wave.set_mode(wave.constant(32, mode::register_at_entry(program.function)));
        wave
    }

    pub fn target(&self) -> &'d Target {
        self.target
    }

    pub fn constant(&self, width: u32, bits: u64) -> Val<'d> {
        Val::constant(self.domain, width, bits)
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

    /// The condition under which each lane is here and on. It is the same whether or not a branch has skipped this
    /// code for an empty exec.
    pub fn reached(&self) -> Val<'d> {
        if self.path.known() == Some(1) { self.active } else { (self.path & self.active).ballot().mask_bit() }
    }

    /// It may differ from lane to lane where a scalar instruction has worked on a vector.
    pub fn set_scc(&mut self, bit: Val<'d>) {
        self.cells.set(SCC, Lanes::One, bit);
        let place = Place { holder: SCC.holder, span: PhysReg::SCC.span, bank: Bank::Scalar };
        self.written.push((PhysReg::SCC.into(), place));
    }

    pub fn clobber_scc(&mut self) {
        let undefined = self.undefined_for(SCC, Lanes::One, 1);
        self.set_scc(undefined);
    }

    /// The low ten bits of the MODE register, in 32.
    pub fn mode(&self) -> Val<'d> {
        self.cells.get(self.domain, MODE, Lanes::One)
    }

    pub fn set_mode(&mut self, mode: Val<'d>) {
        self.cells.set(MODE, Lanes::One, mode);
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

    /// As [`Wave::read`], for an instruction that looks at other lanes.
    pub fn read_all_lanes(&mut self, operand: &Operand, width: u32) -> Result<Val<'d>> {
        self.read_with(operand, width, None)
    }

    /// As [`Wave::read`], for an operand that can only be one value for the wave, such as a mask or a lane's number.
    pub fn read_scalar(&mut self, operand: &Operand, width: u32) -> Result<Val<'d>> {
        let value = self.read_all_lanes(operand, width)?;
        Ok(self.uniform(value))
    }

    /// As [`Wave::read`], for the source of a scalar instruction that `si-fix-sgpr-copies` may move to the vector unit.
    pub fn read_for_scalar_unit(&mut self, operand: &Operand, width: u32) -> Result<Val<'d>> {
        let value = self.read(operand, width)?;
        if operand.as_reg().is_some_and(|reg| self.is_vector(reg) == Ok(true)) {
            self.take_as_scalar(value, true);
        }
        Ok(value)
    }

    /// The operand for a register that `instr` reads without saying so explicitly. The text may mark it `undef`.
    pub fn implicit(instr: &waveproof_mir::Instr, reg: PhysReg) -> Operand {
        let mut listed = instr.regs().filter(|used| used.is_implicit() && !used.is_def());
        let listed = listed.find(|used| matches!(used.reg, Reg::Phys(used) if used.overlaps(reg)));
        Operand::Reg(RegOperand::new(reg, listed.map_or(RegFlags::empty(), |used| used.flags & RegFlags::UNDEF)))
    }

    /// An operand that is not a register, in 32 bits if those hold it.
    pub fn read_whole(&mut self, operand: &Operand) -> Result<Val<'d>> {
        let is_wide = operand.as_imm().is_some_and(|bits| i32::try_from(bits).is_err() && u32::try_from(bits).is_err());
        self.read(operand, if is_wide { 64 } else { 32 })
    }

    /// Each lane's bit of a lane mask, right in the active lanes.
    pub fn read_mask_bit(&mut self, operand: &Operand) -> Result<Val<'d>> {
        Ok(self.read_scalar(operand, self.target.wave_size())?.mask_bit().assuming(self.active))
    }

    /// Writes a whole register or subregister: a scalar, or the active lanes of a vector.
    pub fn write(&mut self, operand: &RegOperand, value: Val<'d>) -> Result<()> {
        self.write_pieces(operand, &split(value), Some(self.active))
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
    /// a virtual register those bits are undefined. Unless `instr` lists a fixed one as a use, a later pass may change
    /// them, so a proof must also hold with any of them replaced, in each register in another way.
    pub fn kept(&mut self, instr: &Instr, operand: &RegOperand) -> Result<Val<'d>> {
        let width = self.bits(operand)?;
        match operand.reg {
            _ if width > 64 => Err(Unsupported::new("a result of the wrong size")),
            reg if matches!(reg, Reg::Virt(_)) || self.forget != Forget::Nothing => self.undefined(operand, width),
            reg => {
                let old = self.read(&Operand::Reg(RegOperand::new(reg, Default::default())), width)?;
                let is_listed = |part| Footprint::listed(instr, self.program.function).reads(part);
                let is_exact =
                    !self.doubts_kept_bits || Part::of(operand, self.program.function).is_some_and(is_listed);
                let noise = |dword| {
                    Val::input(self.domain, width, Input::Named { name: format!("kept_bits_{reg}").into(), dword })
                };
                Ok(if is_exact { old } else { (old & !noise(0)) | noise(1) })
            }
        }
    }

    /// New bits for each lane that LLVM leaves unspecified beside a result, which will go into `destination`.
    pub fn undefined(&mut self, destination: &RegOperand, width: u32) -> Result<Val<'d>> {
        let place = self.place(destination)?;
        Ok(self.new_undefined(Cell { holder: place.holder, dword: place.span.start / 2 }, Lanes::Each, width, true))
    }

    /// Any register, of any size, right in the lanes of `needed`. `None` is a read that looks at other lanes.
    pub fn read_pieces(&mut self, operand: &RegOperand, needed: Option<Val<'d>>) -> Result<Pieces<'d>> {
        let place = self.place(operand)?;
        // No pass acts on the liveness of a reserved register.
        let is_tracked = |reg: PhysReg| self.heeds_undef && !self.program.reserved.meets(reg.into());
        if operand.is_undef() && !matches!(operand.reg, Reg::Phys(reg) if !is_tracked(reg)) {
            // Two operands with one register hold one value, whatever that is.
            if let Some((_, pieces)) = self.undef_reads.iter().flatten().find(|(own, _)| *own == place) {
                return Ok(pieces.clone());
            }
            let pieces = self.undefined_pieces(place);
            self.undef_reads.iter_mut().for_each(|reads| reads.push((place, pieces.clone())));
            return Ok(pieces);
        }
        let generic = if self.program.is_generic { self.generic_pieces(operand, place) } else { None };
        Ok(generic.unwrap_or_else(|| self.reread(place, self.load(place, needed))))
    }

    pub fn undefined_pieces(&mut self, place: Place) -> Pieces<'d> {
        let width = if place.holder == SCC.holder { 1 } else { place.span.bits().min(32) };
        place.cells().map(|cell| self.undefined_for(cell, Lanes::of(place.bank), width)).collect()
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

    pub fn place(&self, operand: &RegOperand) -> Result<Place> {
        Ok(self.program.place(operand)?.renumbered(&self.start.numbers))
    }

    pub fn load(&self, place: Place, needed: Option<Val<'d>>) -> Pieces<'d> {
        let piece = |cell| {
            let lanes = Lanes::of(place.bank);
            let value = match needed {
                None => self.cells.get_across(self.domain, cell, lanes),
                Some(needed) => {
                    let value = self.cells.get(self.domain, cell, lanes);
                    if lanes == Lanes::Each || !self.domain.is_uniform(value.id()) {
                        value.assuming(needed)
                    } else {
                        value
                    }
                }
            };
            if place.span.len == 1 { value.extract(u32::from(place.span.start % 2) * 16, 16) } else { value }
        };
        place.cells().map(piece).collect()
    }

    /// What an ordinary read of `place` would find in each lane, if that were on.
    pub fn load_each(&self, place: Place) -> Pieces<'d> {
        self.load(place, Some(self.constant(1, 1)))
    }

    pub fn store(&mut self, name: Reg, place: Place, pieces: &[Val<'d>], enabled: Option<Val<'d>>) {
        if place.holder != Holder::File(RegFile::Exec) {
            self.last_written = pieces.first().map(|piece| piece.id());
            self.first_written = self.first_written.or(self.last_written);
        }
        if place.holder == Holder::File(RegFile::Null) {
            return;
        }
        let (lanes, mut pieces) = (Lanes::of(place.bank), Pieces::from(pieces));
        if let (Bank::LaneBit, Some(enabled)) = (place.bank, enabled) {
            let old = join(&self.load(place, None));
            pieces = split(enabled.select(join(&pieces).mask_bit(), old.mask_bit()).ballot());
        }
        let enabled = enabled.filter(|_| lanes == Lanes::Each);
        for (cell, mut value) in place.cells().zip(pieces) {
            if lanes == Lanes::One {
                value = self.as_held_by_scalar(cell, value);
            }
            if place.span.len > 1 && enabled.is_none() {
                self.cells.set(cell, lanes, value);
                continue;
            }
            let old = self.cells.get(self.domain, cell, lanes);
            if place.span.len == 1 && self.is_fresh(place) && !self.is_replay {
                self.rereads.note(old.id());
                self.rereads.note_halves(old);
            }
            let new = self.over(old, value, place, cell, enabled);
            let across = self.cells.is_two_faced(cell).then(|| self.cells.get_across(self.domain, cell, lanes));
            let across = across.map_or(new, |old| self.over(old, value, place, cell, enabled));
            self.cells.set_both(cell, lanes, new, across);
        }
        if place.holder == Holder::File(RegFile::Exec) {
            self.reload_exec();
            self.rereads.note_condition(self.exec);
        }
        self.written.push((name, place));
    }

    /// What a cell holds once `value` is written over `old`.
    fn over(
        &mut self,
        mut old: Val<'d>,
        mut value: Val<'d>,
        place: Place,
        cell: Cell,
        enabled: Option<Val<'d>>,
    ) -> Val<'d> {
        if place.span.len == 1 {
            let around = enabled.map_or(old, |enabled| old.assuming(enabled));
            value = around.insert(u32::from(place.span.start % 2) * 16, value);
        }
        let Some(enabled) = enabled else { return value };
        if self.forget == Forget::HalvesAndInactiveLanes {
            old = self.active.select(old, self.undefined_for(cell, Lanes::Each, 32));
        }
        enabled.select(value, old)
    }

    /// Until `si-fix-sgpr-copies`, a virtual scalar register may hold a value for each active lane.
    fn as_held_by_scalar(&mut self, cell: Cell, value: Val<'d>) -> Val<'d> {
        if self.domain.is_uniform(value.id()) || (self.serves_each_lane && cell.holder != Holder::File(RegFile::Exec)) {
            return value;
        }
        if matches!(cell.holder, Holder::File(_) | Holder::Named(_)) {
            return self.uniform(value);
        }
        let (first, each) = (value.at_lane(self.exec.first_lane()), value.assuming(self.active));
        if self.domain.is_uniform(each.id()) { first } else { self.active.select(each, first) }
    }

    pub fn reload_exec(&mut self) {
        let reg = self.target.exec();
        self.exec =
            join(&self.load(Place { holder: Holder::File(reg.file), span: reg.span, bank: Bank::Scalar }, None));
        self.active = self.exec.mask_bit();
    }

    /// Whether `place` is in a virtual register, and has never been written.
    pub fn is_fresh(&self, place: Place) -> bool {
        matches!(place.holder, Holder::Virtual(_)) && !place.cells().any(|cell| self.cells.is_written(cell))
    }

    /// Makes the active lanes of `place` undefined.
    pub fn forget(&mut self, place: Place) {
        if self.is_fresh(place) {
            return;
        }
        let pieces = self.undefined_pieces(place);
        if place.holder == SCC.holder {
            self.set_scc(pieces[0]);
        } else {
            self.store(Reg::None, place, &pieces, Some(self.active));
        }
        self.written.pop();
    }

    pub fn undefined_for(&mut self, cell: Cell, lanes: Lanes, width: u32) -> Val<'d> {
        self.new_undefined(cell, lanes, width, false)
    }

    fn new_undefined(&mut self, cell: Cell, lanes: Lanes, width: u32, is_padding: bool) -> Val<'d> {
        let count = self.undefined_counts.entry(cell.key()).or_default();
        *count += 1;
        // The width is part of the key, because two functions need not agree on it.
        let key = cell.key() ^ *count << 44 ^ u64::from(width) << 37;
        let value = Val::input(self.domain, width, Input::Undefined { key, vector: lanes == Lanes::Each, is_padding });
        if !self.is_replay && matches!(cell.holder, Holder::Virtual(_)) {
            self.rereads.note(value.id());
        }
        value
    }

    /// `value` as a scalar, on the claim that the active lanes agree.
    pub fn uniform(&mut self, value: Val<'d>) -> Val<'d> {
        self.take_as_scalar(value, true)
    }

    /// Notes that `value` is taken as a scalar, and gives it as the first active lane has it.
    pub fn take_as_scalar(&mut self, value: Val<'d>, is_claimed: bool) -> Val<'d> {
        if self.domain.is_uniform(value.id()) {
            return value;
        }
        let (first, each) = (value.at_lane(self.exec.first_lane()), value.assuming(self.active));
        if !self.domain.is_uniform(each.id()) {
            self.uniformity.push(Uniformity {
                holds: !(self.path & self.active) | each.eq(first),
                is_claimed,
                last_round: self.last_round,
            });
        }
        first
    }

    fn read_with(&mut self, operand: &Operand, width: u32, needed: Option<Val<'d>>) -> Result<Val<'d>> {
        match operand {
            Operand::Imm(bits) => Ok(self.constant(width, *bits as u64)),
            Operand::Reg(reg) if reg.reg == Reg::Phys(PhysReg::SCC) => {
                Ok(self.read_pieces(reg, needed)?[0].zext(width))
            }
            Operand::Reg(RegOperand { reg: Reg::Phys(PhysReg { file: RegFile::Null, .. }), .. }) => {
                Ok(self.constant(width, 0))
            }
            // A prologue adds `$noreg` where a test's header names no wave offset. It stands for some fixed value.
            Operand::Reg(RegOperand { reg: Reg::None, .. }) if width == 32 => {
                Ok(Val::input(self.domain, 32, Input::Named { name: "noreg".into(), dword: 0 }))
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
            Operand::Stack(object) => match self.start.stack.addresses.get(object) {
                Some(address) => Ok(address.resize(width)),
                None => Err(Unsupported::new("a stack object that has no address")),
            },
            Operand::Address(text) => Ok(symbols::value(self.domain, text, width)),
            _ => Err(Unsupported::new("an operand that is not a value")),
        }
    }
}

/// A value of up to 64 bits as a register holds it.
pub fn split(value: Val<'_>) -> Pieces<'_> {
    (0..value.width()).step_by(32).map(|low| value.extract(low, (value.width() - low).min(32))).collect()
}

/// One or two pieces as one value.
pub fn join<'d>(pieces: &[Val<'d>]) -> Val<'d> {
    pieces[1..].iter().fold(pieces[0], |low, high| high.concat(low))
}
