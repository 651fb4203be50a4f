//! Where an operand's bits live.

use rustc_hash::FxHashMap;
use waveproof_mir::{Function, Reg, RegFile, RegOperand, Span, StackRef, Symbol, VReg, VRegInfo};

use crate::Unsupported;
use waveproof_isa::class::{Bank, RegClass};
use waveproof_isa::generic::Type;
use waveproof_isa::value::Space;

/// Something that holds dwords.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Holder {
    File(RegFile),
    Virtual(VReg),
    /// What the predecessors have copied in for the PHI that defines this register.
    Incoming(VReg),
    Named(Symbol),
    /// A spill or save slot, which nothing else can address.
    Slot(StackRef),
    /// The same slot as SGPR spills see it: one value for the wave.
    ScalarSlot(StackRef),
    /// The mask of the lanes that were on at entry and have not been killed or demoted.
    Live,
    /// Which epoch a kind of memory is in: one more than the number of the event that began it.
    Epoch(Space),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cell {
    pub holder: Holder,
    pub dword: u16,
}

impl Cell {
    /// The first dword of `reg`.
    pub fn of(reg: waveproof_mir::PhysReg) -> Cell {
        Cell { holder: Holder::File(reg.file), dword: reg.span.start / 2 }
    }

    /// A number that is the same in both functions, and distinct for cells that start undefined.
    pub fn key(self) -> u64 {
        let slot = |slot: StackRef| slot.id << 1 | u32::from(slot.fixed);
        let (kind, index) = match self.holder {
            Holder::File(file) => (0, file as u32),
            Holder::Virtual(reg) => (1, reg.0),
            Holder::Incoming(reg) => (2, reg.0),
            Holder::Slot(id) => (3, slot(id)),
            Holder::ScalarSlot(id) => (4, slot(id)),
            Holder::Named(_) | Holder::Live | Holder::Epoch(_) => (5, 0),
        };
        (u64::from(index) << 3 | kind) << 11 | u64::from(self.dword & 0x7ff)
    }
}

/// A register operand, resolved: one 16-bit half, or whole dwords.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub holder: Holder,
    pub span: Span,
    pub bank: Bank,
}

impl Place {
    /// `whole` gives the place of all of a virtual register.
    pub fn of(
        operand: &RegOperand,
        whole: impl FnOnce(VReg) -> Result<Place, Unsupported>,
    ) -> Result<Place, Unsupported> {
        let whole = match operand.reg {
            Reg::Phys(reg) => Place { holder: Holder::File(reg.file), span: reg.span, bank: file_bank(reg.file) },
            Reg::Virt(reg) => whole(reg)?,
            Reg::Named(name) => named(name)?,
            Reg::None => return Err(Unsupported::new("$noreg as a value")),
        };
        let span = operand.sub.map_or(Some(whole.span), |sub| whole.span.select(sub));
        match span {
            Some(_) if whole.bank == Bank::LaneBit && operand.sub.is_some() => {
                Err(Unsupported::new("a part of a vreg_1"))
            }
            Some(span) if span.len == 1 || (span.start | span.len) % 2 == 0 => Ok(Place { span, ..whole }),
            _ => Err(Unsupported::new("a subregister that its register does not have")),
        }
    }

    /// The same place, if its register has another number in `numbers`.
    pub fn renumbered(self, numbers: &FxHashMap<VReg, VReg>) -> Place {
        match self.holder {
            Holder::Virtual(reg) => {
                Place { holder: Holder::Virtual(numbers.get(&reg).copied().unwrap_or(reg)), ..self }
            }
            _ => self,
        }
    }

    pub fn of_virtual(reg: VReg, function: &Function, wave_size: u32) -> Result<Place, Unsupported> {
        let (info, mask) = (function.vregs.get(&reg), Span::dwords(0, (wave_size / 32) as u16));
        let name = info.map(|info| info.class);
        if let Some((span, bank)) = info.and_then(|info| typed(info, mask)) {
            return Ok(Place { holder: Holder::Virtual(reg), span, bank });
        }
        let (span, bank) = match name.map(|name| (name, RegClass::of(name))) {
            Some((_, Some(RegClass { bank: Bank::LaneBit, .. }))) => (mask, Bank::LaneBit),
            Some((_, Some(class))) => (Span { start: 0, len: class.halves }, class.bank),
            Some((name, None)) if name.starts_with("sreg_1") => (mask, Bank::Scalar),
            Some((name, None)) => return Err(Unsupported::new(format!("register class {name}"))),
            None => return Err(Unsupported::new("a virtual register without a class")),
        };
        Ok(Place { holder: Holder::Virtual(reg), span, bank })
    }

    pub fn is_vector(self) -> bool {
        matches!(self.bank, Bank::Vector(_))
    }

    pub fn cells(self) -> impl Iterator<Item = Cell> {
        (self.span.start / 2..self.span.end().div_ceil(2)).map(move |dword| Cell { holder: self.holder, dword })
    }
}

/// A generic register takes whole dwords. A condition is a mask, unless its bank or class says otherwise.
fn typed(info: &VRegInfo, mask: Span) -> Option<(Span, Bank)> {
    let bits = info.ty?.parse::<Type>().ok()?.bits();
    let is_mask_class = |class: RegClass| (class.bank, class.halves) == (Bank::Scalar, mask.len);
    let is_mask = matches!(info.class.as_str(), "_" | "vcc") || RegClass::of(info.class).is_some_and(is_mask_class);
    let file = match info.class.as_str() {
        _ if bits == 1 && is_mask => return Some((mask, Bank::LaneBit)),
        "sgpr" => RegFile::Sgpr,
        "_" | "vgpr" => RegFile::Vgpr,
        "agpr" => RegFile::Agpr,
        _ => return None,
    };
    Some((Span::dwords(0, bits.div_ceil(32) as u16), file_bank(file)))
}

pub(crate) fn is_scalar(reg: VReg, function: &Function) -> bool {
    Place::of_virtual(reg, function, 64).is_ok_and(|place| place.bank == Bank::Scalar)
}

fn file_bank(file: RegFile) -> Bank {
    use waveproof_isa::class::VectorKind;
    match file {
        RegFile::Vgpr => Bank::Vector(VectorKind::Vgpr),
        RegFile::Agpr => Bank::Vector(VectorKind::Agpr),
        _ => Bank::Scalar,
    }
}

/// The registers outside the files that hold a plain value. The others, such as `src_vccz`, are computed.
fn named(name: Symbol) -> Result<Place, Unsupported> {
    const PAIRS: [&str; 8] = [
        "src_shared_base",
        "src_shared_limit",
        "src_private_base",
        "src_private_limit",
        "src_flat_scratch_base",
        "xnack_mask",
        "tba",
        "tma",
    ];
    let (stem, span) = match name.as_str() {
        "sp_reg" | "fp_reg" => (name.as_str(), Span::dwords(0, 1)),
        "private_rsrc_reg" => (name.as_str(), Span::dwords(0, 4)),
        text => match text.rsplit_once('_') {
            Some((stem, "lo")) if PAIRS.contains(&stem) => (stem, Span::dwords(0, 1)),
            Some((stem, "hi")) if PAIRS.contains(&stem) => (stem, Span::dwords(1, 1)),
            _ if PAIRS.contains(&text) => (text, Span::dwords(0, 2)),
            _ => return Err(Unsupported::new(format!("register ${name}"))),
        },
    };
    Ok(Place { holder: Holder::Named(stem.into()), span, bank: Bank::Scalar })
}
