//! How registers, subregister indices and flags are spelled, in both directions.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use crate::{BlockId, InstrFlags, PhysReg, Reg, RegFile, RegFlags, Span, StackRef, SubReg, VReg};

/// In the order that `llc` prints them.
pub(crate) const INSTR_FLAGS: [(&str, InstrFlags); 22] = [
    ("frame-setup", InstrFlags::FRAME_SETUP),
    ("frame-destroy", InstrFlags::FRAME_DESTROY),
    ("nnan", InstrFlags::NNAN),
    ("ninf", InstrFlags::NINF),
    ("nsz", InstrFlags::NSZ),
    ("arcp", InstrFlags::ARCP),
    ("contract", InstrFlags::CONTRACT),
    ("afn", InstrFlags::AFN),
    ("reassoc", InstrFlags::REASSOC),
    ("nuw", InstrFlags::NUW),
    ("nsw", InstrFlags::NSW),
    ("exact", InstrFlags::EXACT),
    ("nofpexcept", InstrFlags::NOFPEXCEPT),
    ("nomerge", InstrFlags::NOMERGE),
    ("unpredictable", InstrFlags::UNPREDICTABLE),
    ("noconvergent", InstrFlags::NOCONVERGENT),
    ("nneg", InstrFlags::NNEG),
    ("disjoint", InstrFlags::DISJOINT),
    ("nusw", InstrFlags::NUSW),
    ("samesign", InstrFlags::SAMESIGN),
    ("inbounds", InstrFlags::INBOUNDS),
    ("lr-split", InstrFlags::LR_SPLIT),
];

/// Those that follow `implicit`, `implicit-def` or `def`, in the order that `llc` prints them.
pub(crate) const REG_FLAGS: [(&str, RegFlags); 7] = [
    ("internal", RegFlags::INTERNAL),
    ("dead", RegFlags::DEAD),
    ("killed", RegFlags::KILLED),
    ("undef", RegFlags::UNDEF),
    ("early-clobber", RegFlags::EARLY_CLOBBER),
    ("renamable", RegFlags::RENAMABLE),
    ("debug-use", RegFlags::DEBUG_USE),
];

/// Each with the most registers that any target has.
const NUMBERED_FILES: [(&str, RegFile, u16); 4] = [
    ("vgpr", RegFile::Vgpr, 1024),
    ("sgpr", RegFile::Sgpr, 106),
    ("agpr", RegFile::Agpr, 256),
    ("ttmp", RegFile::Ttmp, 16),
];

const SPECIAL_REGS: [(&str, PhysReg); 15] = [
    ("exec", PhysReg::EXEC),
    ("mode", PhysReg::MODE),
    ("scc", PhysReg::SCC),
    ("vcc", PhysReg::VCC),
    ("m0", PhysReg::M0),
    ("exec_lo", PhysReg::EXEC_LO),
    ("exec_hi", PhysReg::tuple(RegFile::Exec, 1, 1)),
    ("vcc_lo", PhysReg::VCC_LO),
    ("vcc_hi", PhysReg::tuple(RegFile::Vcc, 1, 1)),
    ("flat_scr", PhysReg::tuple(RegFile::FlatScratch, 0, 2)),
    ("flat_scr_lo", PhysReg::tuple(RegFile::FlatScratch, 0, 1)),
    ("flat_scr_hi", PhysReg::tuple(RegFile::FlatScratch, 1, 1)),
    ("sgpr_null", PhysReg::tuple(RegFile::Null, 0, 1)),
    ("sgpr_null_hi", PhysReg::tuple(RegFile::Null, 1, 1)),
    ("sgpr_null64", PhysReg::tuple(RegFile::Null, 0, 2)),
];

/// How the names of the registers without a [`RegFile`] begin.
const OTHER_REGS: [&str; 16] = [
    "src_",
    "sp_reg",
    "fp_reg",
    "pc_reg",
    "private_rsrc_reg",
    "scratch_wave_offset_reg",
    "lds_direct",
    "tba",
    "tma",
    "xnack_mask",
    "flat_scr_",
    "ttmp",
    "m0_gfx",
    "sgpr_null_gfx",
    "asynccnt",
    "tensorcnt",
];

/// Reads `prefix4_prefix5_prefix6` as dwords 4 to 6, all below `count`.
fn consecutive(name: &str, prefix: &str, count: u16) -> Option<Span> {
    let mut numbers = name.split('_').map(|part| part.strip_prefix(prefix)?.parse::<u16>().ok().filter(|n| *n < count));
    let first = numbers.next()??;
    let mut dwords = 1;
    for number in numbers {
        if number? != first + dwords {
            return None;
        }
        dwords += 1;
    }
    Some(Span::dwords(first, dwords))
}

/// Reads a name that may end in `_lo16` or `_hi16`, given a reader of whole registers.
fn with_half<T>(name: &str, whole: impl Fn(&str) -> Option<(T, Span)>) -> Option<(T, Span)> {
    for (suffix, half) in [("_lo16", SubReg::LO16), ("_hi16", SubReg::HI16)] {
        if let Some(name) = name.strip_suffix(suffix) {
            let (file, span) = whole(name).filter(|(_, span)| span.len == 2)?;
            return Some((file, span.select(half)?));
        }
    }
    whole(name)
}

fn write_consecutive(f: &mut Formatter, prefix: &str, span: Span) -> fmt::Result {
    let first = span.start / 2;
    write!(f, "{prefix}{first}")?;
    (first + 1..span.end() / 2).try_for_each(|index| write!(f, "_{prefix}{index}"))?;
    f.write_str(half_suffix(span))
}

fn half_suffix(span: Span) -> &'static str {
    match (span.len, span.start % 2) {
        (1, 0) => "_lo16",
        (1, _) => "_hi16",
        _ => "",
    }
}

impl Reg {
    /// The physical register of this name, given without its `$`.
    pub fn physical(name: &str) -> Option<Reg> {
        let known = with_half(name, |name| {
            let numbered = NUMBERED_FILES.iter().find(|(prefix, ..)| name.starts_with(prefix));
            numbered
                .and_then(|&(prefix, file, count)| Some((file, consecutive(name, prefix, count)?)))
                .or_else(|| SPECIAL_REGS.iter().find(|(known, _)| *known == name).map(|(_, reg)| (reg.file, reg.span)))
        });
        match known {
            Some((file, span)) => Some(Reg::Phys(PhysReg { file, span })),
            None if name == "noreg" => Some(Reg::None),
            None => OTHER_REGS.iter().any(|prefix| name.starts_with(prefix)).then(|| Reg::Named(name.into())),
        }
    }
}

/// Reads `$vgpr0_vgpr1` or `%3`.
impl FromStr for Reg {
    type Err = String;

    fn from_str(text: &str) -> Result<Reg, String> {
        let physical = text.strip_prefix('$').and_then(Reg::physical);
        physical
            .or_else(|| Some(Reg::Virt(VReg(text.strip_prefix('%')?.parse().ok()?))))
            .ok_or_else(|| format!("unknown register '{text}'"))
    }
}

/// Reads `sub17_lo16_sub17_hi16_sub18_lo16_sub18_hi16`, which is how TableGen names an index that it inferred.
fn joined_halves(name: &str) -> Option<SubReg> {
    let mut halves = name.split_inclusive("o16").flat_map(|part| part.split_inclusive("i16")).map(|half| {
        with_half(half.trim_start_matches('_'), |name| Some(((), consecutive(name, "sub", 32)?))).map(|((), span)| span)
    });
    let first = halves.next()??;
    let extend = |span: Span, next: Option<Span>| {
        next.filter(|next| next.start == span.end()).map(|next| Span { len: span.len + next.len, ..span })
    };
    halves.try_fold(first, extend).filter(|span| span.start % 2 == 0 && span.len % 2 == 0).map(SubReg)
}

impl FromStr for SubReg {
    type Err = String;

    fn from_str(name: &str) -> Result<SubReg, String> {
        match name {
            "lo16" => Ok(SubReg::LO16),
            "hi16" => Ok(SubReg::HI16),
            _ => with_half(name, |name| Some(((), consecutive(name, "sub", 32)?)))
                .map(|((), span)| SubReg(span))
                .or_else(|| joined_halves(name))
                .ok_or_else(|| format!("unknown subregister index '{name}'")),
        }
    }
}

impl Display for SubReg {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            SubReg::LO16 => f.write_str("lo16"),
            SubReg::HI16 => f.write_str("hi16"),
            SubReg(span) => write_consecutive(f, "sub", span),
        }
    }
}

impl Display for PhysReg {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("$")?;
        if let Some((prefix, ..)) = NUMBERED_FILES.iter().find(|(_, file, _)| *file == self.file) {
            return write_consecutive(f, prefix, self.span);
        }
        let whole = PhysReg::tuple(self.file, self.span.start / 2, self.span.len.div_ceil(2));
        match SPECIAL_REGS.iter().find(|(_, reg)| *reg == whole) {
            Some((name, _)) => f.write_str(name).and_then(|()| f.write_str(half_suffix(self.span))),
            None => write!(f, "{:?}{:?}", self.file, self.span),
        }
    }
}

impl Display for VReg {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Reg {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Reg::Virt(reg) => reg.fmt(f),
            Reg::Phys(reg) => reg.fmt(f),
            Reg::Named(name) => write!(f, "${name}"),
            Reg::None => f.write_str("$noreg"),
        }
    }
}

impl Display for BlockId {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "%bb.{}", self.0)
    }
}

impl Display for StackRef {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "%{}stack.{}", if self.fixed { "fixed-" } else { "" }, self.id)
    }
}
