//! Operands that a later pass reads by their form, where the machine reads their value. Only the forms for which the
//! two agree are accepted.

use waveproof_isa::alias::{Claim, Ordering};
use waveproof_isa::decode::{Kind, LaneControl, Structured, Verb};
use waveproof_isa::table::{self, Traits};
use waveproof_machine::Program;
use waveproof_mir::{Instr, MemFlags, MemOperand, Operand, PhysReg};

use super::doubts::Doubt;
use crate::layout;

pub(super) const DOUBTS: [Doubt; 3] = [
    (|_, instr| !is_plain_kill(instr), "a kill has operands that si-wqm reads otherwise"),
    (|program, instr| !is_masked_break(program, instr), "the condition of an SI_IF_BREAK will not be masked by exec"),
    (|program, instr| !has_known_orderings(program, instr), "an ordering or scope that such an access cannot have"),
];

fn is_plain_kill(instr: &Instr) -> bool {
    match (Kind::of(instr.opcode), instr.explicit()) {
        // Two constants are compared as numbers.
        (Kind::Lanes(LaneControl::KillIf | LaneControl::Demote), operands) => {
            matches!(operands, [Operand::Reg(_), Operand::Imm(_)] | [Operand::Imm(0 | -1), Operand::Imm(0 | -1)])
        }
        // The other codes are always true or always false.
        (Kind::Lanes(LaneControl::KillUnlessCompare), operands) => {
            matches!(operands, [Operand::Reg(_), _, Operand::Imm(1..=14 | 17..=22)])
        }
        _ => true,
    }
}

/// `si-lower-control-flow` takes any result of a vector instruction in the same block to be 0 in the inactive lanes.
fn is_masked_break(program: &Program<'_>, instr: &Instr) -> bool {
    let (Kind::Structured(Structured::IfBreak), Some(Operand::Reg(condition))) =
        (Kind::of(instr.opcode), instr.operands.get(1))
    else {
        return true;
    };
    let mut blocks = program.function.blocks.iter().map(|block| &block.instrs);
    let earlier = blocks.find_map(|all| Some(&all[..all.iter().position(|own| std::ptr::eq(own, instr))?]));
    let defines = |it: &Instr| it.regs().any(|def| def.is_def() && def.reg == condition.reg);
    let Some([def, between @ ..]) = earlier.and_then(|all| Some(&all[all.iter().rposition(defines)?..])) else {
        return true;
    };
    let keeps_lanes = |it: &Instr| {
        Kind::of(it.opcode) == Kind::Structured(Structured::EndCf) || !layout::writes(it, PhysReg::EXEC.into())
    };
    let gives_mask = table::lookup(def.opcode, program.target).is_some_and(|form| form.is(Traits::FLAG_OUT));
    !def.opcode.starts_with("V_") || (gives_mask && between.iter().all(keeps_lanes))
}

/// `si-memory-legalizer` tests for each ordering by name, so one that the access cannot have orders nothing.
fn has_known_orderings(program: &Program<'_>, instr: &Instr) -> bool {
    let is_known = |(mem, claim): (&MemOperand, &Claim)| {
        let (loads, stores) = match Kind::of(instr.opcode) {
            Kind::Memory(op) => (!op.writes() || matches!(op.verb, Verb::Atomic(_)), op.writes()),
            _ => (mem.flags.contains(MemFlags::LOAD), mem.flags.contains(MemFlags::STORE)),
        };
        let fits = |ordering: Ordering, loads: bool, stores: bool| {
            ordering.contains(Ordering::TOTAL)
                || ((loads || !ordering.contains(Ordering::ACQUIRE))
                    && (stores || !ordering.contains(Ordering::RELEASE)))
        };
        fits(claim.ordering, loads, stores) && fits(claim.on_failure, loads && stores, false) && claim.has_known_scope()
    };
    instr.mem.is_empty() || instr.mem.iter().zip(program.claims(instr).iter()).all(is_known)
}
