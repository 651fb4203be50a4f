//! An instruction's explicit operands by position, for opcodes outside the ALU table.

use waveproof_mir::{Instr, Operand, Reg, RegFlags, RegOperand, Span, SubReg};

use crate::{Result, Unsupported};

pub(crate) fn malformed(instr: &Instr) -> Unsupported {
    Unsupported::new(format!("operands of {}", instr.opcode))
}

pub(crate) fn operand(instr: &Instr, index: usize) -> Result<&Operand> {
    instr.explicit().get(index).ok_or_else(|| malformed(instr))
}

pub(crate) fn register(instr: &Instr, index: usize) -> Result<&RegOperand> {
    operand(instr, index)?.as_reg().ok_or_else(|| malformed(instr))
}

pub(crate) fn immediate(instr: &Instr, index: usize) -> Result<i64> {
    operand(instr, index)?.as_imm().ok_or_else(|| malformed(instr))
}

pub(crate) fn def(instr: &Instr) -> Result<&RegOperand> {
    register(instr, 0).ok().filter(|reg| reg.is_def()).ok_or_else(|| malformed(instr))
}

pub(crate) fn subregister(instr: &Instr, index: usize) -> Result<SubReg> {
    match operand(instr, index)? {
        Operand::SubReg(sub) => Ok(*sub),
        // Indexes are numbered in the order of their names, and these four come first in every release.
        Operand::Imm(1) => Ok(SubReg::HI16),
        Operand::Imm(2) => Ok(SubReg::LO16),
        Operand::Imm(3) => Ok(SubReg::dword(0)),
        Operand::Imm(4) => Ok(SubReg(Span::dwords(0, 2))),
        _ => Err(Unsupported::new("a subregister index written as a number")),
    }
}

/// An operand without flags.
pub(crate) fn plain(reg: impl Into<Reg>) -> RegOperand {
    RegOperand::new(reg, RegFlags::empty())
}
