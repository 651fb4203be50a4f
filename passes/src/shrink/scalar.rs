//! Scalar instructions that can do without their literal: the K forms, and bitset.

use waveproof_isa::class::Bank;
use waveproof_isa::table::{Form, Role, Type, is_inline};
use waveproof_mir::{Instr, InstrFlags, Operand};

use super::Context;
use crate::operands::{bank, build, constant, is_same_register, replacing};

impl Context<'_> {
    pub(super) fn short_scalar(self, form: &'static Form, block: usize, index: usize) -> Option<Instr> {
        let instr = &self.function.blocks[block].instrs[index];
        if !form.base().starts_with("S_") {
            return None;
        }
        let shorten = |instr: &Instr, form: &Form| {
            let is_scc_dead = || !(self.rules.is_scc_live)(self.function, block, index + 1, self.target);
            let new = self.without_literal(instr, form, is_scc_dead)?;
            Some(Instr { flags: instr.flags - InstrFlags::DISJOINT, ..replacing(instr, form, new) })
        };
        shorten(instr, form).or_else(|| self.commuted(instr, form).and_then(|(instr, form)| shorten(&instr, form)))
    }

    /// For an instruction whose last source is the literal.
    fn without_literal(self, instr: &Instr, form: &Form, is_scc_dead: impl Fn() -> bool) -> Option<Instr> {
        let literal =
            instr.explicit().last()?.as_imm().filter(|&value| !is_inline(value, Type::B32, self.target))? as u32;
        let signed = i16::try_from(literal as i32).ok().map(|k| Operand::Imm(k.into()));
        let source = form.operand(instr, Role::Src(0))?;
        if let Some(predicate) = form.base().strip_prefix("S_CMP_") {
            let unsigned = u16::try_from(literal).ok().map(|k| Operand::Imm(k.into()));
            let k = if predicate.ends_with("_I32") { signed } else { unsigned }?;
            let is_scalar = bank(source.as_reg()?.reg, self.function) == Some(Bank::Scalar);
            return build(&format!("S_CMPK_{predicate}"), [source.clone(), k], self.target).filter(|_| is_scalar);
        }
        let def = form.operand(instr, Role::Dst)?;
        let bitset = |opcode, bit: u32| {
            let values = [def.clone(), constant(bit.trailing_zeros()), source.clone()];
            build(opcode, values, self.target).filter(|_| bit.is_power_of_two() && is_scc_dead())
        };
        match form.base() {
            "S_MOV_B32" => build("S_MOVK_I32", [def.clone(), signed?], self.target),
            _ if !is_same_register(def, source) => None,
            "S_ADD_I32" => build("S_ADDK_I32", [def.clone(), source.clone(), signed?], self.target),
            "S_MUL_I32" => build("S_MULK_I32", [def.clone(), source.clone(), signed?], self.target),
            "S_OR_B32" => bitset("S_BITSET1_B32", literal),
            "S_AND_B32" => bitset("S_BITSET0_B32", !literal),
            _ => None,
        }
    }
}
