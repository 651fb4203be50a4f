//! Operands that a later pass reads by their form, where the machine reads their value. Only the forms for which the
//! two agree are accepted.

use rustc_hash::FxHashMap;
use waveproof_isa::alias::{Claim, Ordering};
use waveproof_isa::decode::{self, Family, Kind, LaneControl, Structured, Verb};
use waveproof_isa::table::{self, Traits};
use waveproof_machine::Program;
use waveproof_mir::{Instr, MemFlags, MemOperand, Operand};

use super::doubts::Doubt;

pub(super) const DOUBTS: [Doubt; 3] = [
    (|_, instr| instr.opcode == "IGLP_OPT", "a scheduling strategy that may not exist or fit"),
    (|_, instr| !is_plain_kill(instr), "a kill has operands that si-wqm reads otherwise"),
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
pub(super) fn unmasked_breaks<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let breaks = |instr: &Instr| Kind::of(instr.opcode) == Kind::Structured(Structured::IfBreak);
    let mut found = Vec::new();
    for block in program.function.blocks.iter().filter(|block| block.instrs.iter().any(breaks)) {
        // The results of vector instructions, each with how often exec had changed when it was a mask of active lanes.
        let (mut results, mut changes) = (FxHashMap::default(), 0);
        for instr in &block.instrs {
            let kind = Kind::of(instr.opcode);
            let condition = instr.operands.get(1).and_then(Operand::as_reg);
            if breaks(instr)
                && condition.and_then(|it| results.get(&it.reg)).is_some_and(|masked| *masked != Some(changes))
            {
                found.push(instr);
            }
            changes += usize::from(kind != Kind::Structured(Structured::EndCf) && decode::writes_exec(instr));
            for def in instr.regs().filter(|def| def.is_def()) {
                results.remove(&def.reg);
                if Family::Vector.has(instr) {
                    let form = table::lookup(instr.opcode, program.target);
                    results.insert(def.reg, form.is_some_and(|form| form.is(Traits::FLAG_OUT)).then_some(changes));
                }
            }
        }
    }
    found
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
