//! Small questions about operands, and building instructions from the opcode table.

use waveproof_isa::class::{Bank, RegClass, VectorKind};
use waveproof_isa::table::{self, Form};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The form of an ALU instruction that stands alone. No pass here looks into bundles.
pub(crate) fn alu_form(instr: &Instr, target: &Target) -> Option<&'static Form> {
    table::form_of(instr, target).filter(|_| !instr.in_bundle)
}

/// `None` for a register of no one bank, such as `$src_vccz`.
pub(crate) fn bank(reg: Reg, function: &Function) -> Option<Bank> {
    match reg {
        Reg::Phys(PhysReg { file: RegFile::Vgpr, .. }) => Some(Bank::Vector(VectorKind::Vgpr)),
        Reg::Phys(PhysReg { file: RegFile::Agpr, .. }) => Some(Bank::Vector(VectorKind::Agpr)),
        Reg::Phys(_) => Some(Bank::Scalar),
        Reg::Virt(reg) => Some(RegClass::of(function.vregs.get(&reg)?.class)?.bank),
        Reg::Named(_) | Reg::None => None,
    }
}

pub(crate) fn is_vgpr(operand: &Operand, function: &Function) -> bool {
    operand.as_reg().is_some_and(|operand| bank(operand.reg, function) == Some(Bank::Vector(VectorKind::Vgpr)))
}

pub(crate) fn is_same_register(a: &Operand, b: &Operand) -> bool {
    a.as_reg().zip(b.as_reg()).is_some_and(|(a, b)| (a.reg, a.sub) == (b.reg, b.sub))
}

pub(crate) fn register(reg: impl Into<Reg>) -> Operand {
    Operand::Reg(RegOperand::new(reg, RegFlags::empty()))
}

/// A 32-bit constant, spelled signed as `llc` spells it.
pub(crate) fn constant(value: u32) -> Operand {
    Operand::Imm((value as i32).into())
}

/// `None` if the target lacks `opcode`.
pub(crate) fn build<const N: usize>(opcode: &str, values: [Operand; N], target: &Target) -> Option<Instr> {
    Some(table::lookup(opcode.into(), target).filter(|form| form.available)?.build(values))
}

/// The implicit operands that the opcode does not call for, such as a def of a super-register.
pub(crate) fn extra_operands<'i>(instr: &'i Instr, form: &'i Form) -> impl Iterator<Item = &'i Operand> {
    instr.operands[form.slots.len()..].iter().filter(|operand| {
        let Some(RegOperand { reg: Reg::Phys(reg), flags, .. }) = operand.as_reg() else { return true };
        let own: &[PhysReg] = if flags.contains(RegFlags::DEF) { &form.implicit_defs } else { &form.implicit_uses };
        !own.iter().any(|own| own.overlaps(*reg))
    })
}

/// `new` with what `old` carries besides its operation.
pub(crate) fn replacing(old: &Instr, form: &Form, mut new: Instr) -> Instr {
    new.operands.extend(extra_operands(old, form).cloned());
    Instr { flags: old.flags, trailer: old.trailer.clone(), ..new }
}

/// A random number that depends on the seed and on this instruction alone, and not on the numbers of virtual
/// registers. A reducer can then remove other instructions without changing what a pass does with this one.
pub(crate) fn lot(instr: &Instr, seed: u64) -> u64 {
    let numbers = instr.explicit().iter().filter_map(|operand| match operand {
        Operand::Imm(value) => Some(*value),
        Operand::Reg(RegOperand { reg: Reg::Phys(reg), .. }) => Some(reg.span.start.into()),
        _ => None,
    });
    let opcode = xxh3_64_with_seed(instr.opcode.as_bytes(), seed);
    numbers.fold(opcode, |lot, number| xxh3_64_with_seed(&number.to_le_bytes(), lot))
}
