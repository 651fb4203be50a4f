//! Instructions and their operands.

use crate::{BlockId, Reg, StackRef, SubReg, Symbol};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        /// Left of `=`, or marked `def` or `implicit-def`.
        const DEF = 1 << 0;
        const IMPLICIT = 1 << 1;
        const UNDEF = 1 << 2;
        const DEAD = 1 << 3;
        const KILLED = 1 << 4;
        const EARLY_CLOBBER = 1 << 5;
        const RENAMABLE = 1 << 6;
        const INTERNAL = 1 << 7;
        const DEBUG_USE = 1 << 8;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct InstrFlags: u32 {
        const FRAME_SETUP = 1 << 0;
        const FRAME_DESTROY = 1 << 1;
        const NNAN = 1 << 2;
        const NINF = 1 << 3;
        const NSZ = 1 << 4;
        const ARCP = 1 << 5;
        const CONTRACT = 1 << 6;
        const AFN = 1 << 7;
        const REASSOC = 1 << 8;
        const NUW = 1 << 9;
        const NSW = 1 << 10;
        const EXACT = 1 << 11;
        const NOFPEXCEPT = 1 << 12;
        const NOMERGE = 1 << 13;
        const UNPREDICTABLE = 1 << 14;
        const NOCONVERGENT = 1 << 15;
        const NNEG = 1 << 16;
        const DISJOINT = 1 << 17;
        const NUSW = 1 << 18;
        const SAMESIGN = 1 << 19;
        const INBOUNDS = 1 << 20;
        /// A copy that the register allocator made to split a live range.
        const LR_SPLIT = 1 << 21;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemFlags: u8 {
        const LOAD = 1 << 0;
        const STORE = 1 << 1;
        const VOLATILE = 1 << 2;
        const INVARIANT = 1 << 3;
        /// Has an atomic ordering, `unordered` included.
        const ATOMIC = 1 << 4;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    pub reg: Reg,
    pub sub: Option<SubReg>,
    pub flags: RegFlags,
    /// The index in `(tied-def N)`, where the text has one.
    pub tied_def: Option<u16>,
}

impl RegOperand {
    pub fn new(reg: impl Into<Reg>, flags: RegFlags) -> RegOperand {
        RegOperand { reg: reg.into(), sub: None, flags, tied_def: None }
    }

    pub fn is_def(&self) -> bool {
        self.flags.contains(RegFlags::DEF)
    }

    pub fn is_implicit(&self) -> bool {
        self.flags.contains(RegFlags::IMPLICIT)
    }

    pub fn is_undef(&self) -> bool {
        self.flags.contains(RegFlags::UNDEF)
    }

    pub fn is_virtual(&self) -> bool {
        matches!(self.reg, Reg::Virt(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Reg(RegOperand),
    /// Values above `i64::MAX` wrap.
    Imm(i64),
    Block(BlockId),
    Stack(StackRef),
    /// `%subreg.sub0`.
    SubReg(SubReg),
    /// A named register mask such as `csr_amdgpu`, or the whole text of a `CustomRegMask(...)`.
    RegMask(Box<str>),
    /// A global, external symbol or MC symbol, with its target flags and offset, as written.
    Address(Box<str>),
    /// Anything else (metadata, predicates, intrinsic ids, CFI directives), as written.
    Other(Box<str>),
}

impl Operand {
    pub fn as_reg(&self) -> Option<&RegOperand> {
        if let Operand::Reg(reg) = self { Some(reg) } else { None }
    }

    pub fn as_reg_mut(&mut self) -> Option<&mut RegOperand> {
        if let Operand::Reg(reg) = self { Some(reg) } else { None }
    }

    pub fn as_imm(&self) -> Option<i64> {
        if let Operand::Imm(value) = self { Some(*value) } else { None }
    }

    pub fn is_implicit(&self) -> bool {
        self.as_reg().is_some_and(RegOperand::is_implicit)
    }
}

/// What a memory operand says that it points into.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MemBase {
    Unknown,
    Stack(StackRef),
    /// `%ir.name`, `@global` or a quoted IR constant, as written.
    Ir(Box<str>),
    /// `stack`, `got`, `constant-pool`, `custom "..."` and the like, as written.
    Pseudo(Box<str>),
}

/// One `(load (s32) from %ir.p + 4, addrspace 1)`. The printer writes `text`; the other fields are read from it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MemOperand {
    /// Between the outer parentheses.
    pub text: Box<str>,
    pub flags: MemFlags,
    pub bytes: Option<u32>,
    pub base: MemBase,
    pub offset: i64,
    /// As written. Without it, the IR value's type or the opcode decides.
    pub address_space: Option<u32>,
    /// The metadata after `!alias.scope` and `!noalias`, as written.
    pub alias_scope: Option<Box<str>>,
    pub noalias: Option<Box<str>>,
}

#[derive(Clone, Debug)]
pub struct Instr {
    pub opcode: Symbol,
    pub flags: InstrFlags,
    /// In LLVM's order: the defs left of `=`, then all the operands right of the opcode.
    pub operands: Vec<Operand>,
    pub mem: Vec<MemOperand>,
    /// Inside the braces that an earlier instruction opened.
    pub in_bundle: bool,
    /// `debug-location`, `pre-instr-symbol` and the like, as written.
    pub trailer: Option<Box<str>>,
    /// Line in the file, from 1; 0 for an instruction that was built.
    pub line: u32,
}

impl Instr {
    pub fn new(opcode: impl Into<Symbol>, operands: Vec<Operand>) -> Instr {
        let (flags, mem) = (InstrFlags::empty(), Vec::new());
        Instr { opcode: opcode.into(), flags, operands, mem, in_bundle: false, trailer: None, line: 0 }
    }

    /// The operands before the first implicit one.
    pub fn explicit(&self) -> &[Operand] {
        &self.operands[..self.operands.iter().position(Operand::is_implicit).unwrap_or(self.operands.len())]
    }

    pub fn regs(&self) -> impl Iterator<Item = &RegOperand> {
        self.operands.iter().filter_map(Operand::as_reg)
    }

    pub fn regs_mut(&mut self) -> impl Iterator<Item = &mut RegOperand> {
        self.operands.iter_mut().filter_map(Operand::as_reg_mut)
    }
}
