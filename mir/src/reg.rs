//! Registers and the parts of them that an operand can name.

use crate::Symbol;

/// A run of 16-bit halves, counted from the low end of a register or a register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: u16,
    pub len: u16,
}

impl Span {
    /// `count` whole dwords from dword `first`.
    pub const fn dwords(first: u16, count: u16) -> Span {
        Span { start: first * 2, len: count * 2 }
    }

    pub const fn end(self) -> u16 {
        self.start + self.len
    }

    pub const fn bits(self) -> u32 {
        self.len as u32 * 16
    }

    pub const fn overlaps(self, other: Span) -> bool {
        self.start < other.end() && other.start < self.end()
    }

    pub const fn contains(self, other: Span) -> bool {
        self.start <= other.start && other.end() <= self.end()
    }

    /// The part of `self` that the subregister index `inner` names, if it fits.
    pub const fn select(self, inner: SubReg) -> Option<Span> {
        if inner.0.end() <= self.len {
            Some(Span { start: self.start + inner.0.start, len: inner.0.len })
        } else {
            None
        }
    }
}

/// A subregister index such as `sub2_sub3`, `hi16` or `sub1_lo16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SubReg(pub Span);

impl SubReg {
    pub const LO16: SubReg = SubReg(Span { start: 0, len: 1 });
    pub const HI16: SubReg = SubReg(Span { start: 1, len: 1 });

    /// `sub{index}`.
    pub const fn dword(index: u16) -> SubReg {
        SubReg(Span::dwords(index, 1))
    }
}

/// A file of physical registers. The special registers are files of one or two dwords.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RegFile {
    Sgpr,
    Vgpr,
    Agpr,
    Ttmp,
    Vcc,
    Exec,
    FlatScratch,
    M0,
    Scc,
    Mode,
    /// `$sgpr_null` and `$sgpr_null64`.
    Null,
}

/// A physical register, tuple or half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PhysReg {
    pub file: RegFile,
    pub span: Span,
}

impl PhysReg {
    pub const EXEC: PhysReg = PhysReg::tuple(RegFile::Exec, 0, 2);
    pub const EXEC_LO: PhysReg = PhysReg::tuple(RegFile::Exec, 0, 1);
    pub const VCC: PhysReg = PhysReg::tuple(RegFile::Vcc, 0, 2);
    pub const VCC_LO: PhysReg = PhysReg::tuple(RegFile::Vcc, 0, 1);
    pub const M0: PhysReg = PhysReg::tuple(RegFile::M0, 0, 1);
    pub const SCC: PhysReg = PhysReg::tuple(RegFile::Scc, 0, 1);
    pub const MODE: PhysReg = PhysReg::tuple(RegFile::Mode, 0, 1);

    pub const fn tuple(file: RegFile, first: u16, dwords: u16) -> PhysReg {
        PhysReg { file, span: Span::dwords(first, dwords) }
    }

    pub const fn sgpr(index: u16) -> PhysReg {
        PhysReg::tuple(RegFile::Sgpr, index, 1)
    }

    pub const fn vgpr(index: u16) -> PhysReg {
        PhysReg::tuple(RegFile::Vgpr, index, 1)
    }

    pub fn overlaps(self, other: PhysReg) -> bool {
        self.file == other.file && self.span.overlaps(other.span)
    }
}

/// A virtual register by number. The reader numbers named registers after the largest number in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VReg(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reg {
    Virt(VReg),
    Phys(PhysReg),
    /// Any other physical register, without its `$`: `src_shared_base`, `sp_reg`, `private_rsrc_reg`.
    Named(Symbol),
    /// `$noreg` or `_`.
    None,
}

impl From<VReg> for Reg {
    fn from(reg: VReg) -> Reg {
        Reg::Virt(reg)
    }
}

impl From<PhysReg> for Reg {
    fn from(reg: PhysReg) -> Reg {
        Reg::Phys(reg)
    }
}
