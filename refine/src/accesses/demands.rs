//! What a memory operand asks of later passes. Unlike a promise, that may not be dropped.

use waveproof_isa::alias::{Base, Claim, LAST_USE, NOT_CLOBBERED};
use waveproof_isa::decode::{Kind, Marks};
use waveproof_isa::value::Space;
use waveproof_machine::{Access, Program};
use waveproof_mir::{Instr, MemFlags, Symbol};

use crate::Pair;

/// Something that those of `old` ask, and those of `new` do not.
pub(super) fn lost(pair: &Pair<'_>, old: &Access<'_>, new: &Access<'_>) -> Option<&'static str> {
    let [before, after] = &pair.programs;
    let (given, kept) = (before.claims(old.instr), after.claims(new.instr));
    let is_demand = |kind: &&Symbol| kind.starts_with('"') && **kind != LAST_USE && **kind != NOT_CLOBBERED;
    let mut flags = given.iter().flat_map(|claim| &claim.notes).map(|(kind, _)| kind).filter(is_demand);
    if flags.any(|kind| kept.iter().all(|claim| claim.note(kind).is_none())) {
        return Some("a memory operand loses a flag of the target");
    }
    // The wait between a volatile store and the next such access, and that for a transfer to LDS.
    let has_volatile =
        || after.function.instrs().flat_map(|it| &it.mem).any(|mem| mem.flags.contains(MemFlags::VOLATILE));
    let has_transfer = || after.function.instrs().any(|instr| Marks::TRANSFER.on(instr));
    let needs_operand = || {
        (old.writes && given.iter().any(|claim| claim.is_volatile) && has_volatile())
            || (matches!(new.space, Space::Local | Space::Flat) && has_transfer())
    };
    // A store waits for a scalar load only if both name one IR pointer.
    let loses_pointer = |claim: &Claim| {
        matches!(claim.base, Base::Value(_))
            && kept.iter().all(|own| own.base != claim.base)
            && (is_store(new.instr) || (is_scalar_load(new.instr) && !claim.is_constant))
            && [is_store, is_scalar_load].into_iter().all(|test| names(before, claim.base, test))
    };
    ((kept.is_empty() && !given.is_empty() && needs_operand()) || given.iter().any(loses_pointer))
        .then_some("an access loses the memory operand that gets it a wait")
}

fn is_store(instr: &Instr) -> bool {
    matches!(Kind::of(instr.opcode), Kind::Memory(op) if op.writes())
}

fn is_scalar_load(instr: &Instr) -> bool {
    matches!(Kind::of(instr.opcode), Kind::Memory(op) if op.is_scalar() && !op.writes())
}

fn names(program: &Program<'_>, pointer: Base, test: fn(&Instr) -> bool) -> bool {
    let mut accesses = program.function.instrs().filter(|instr| test(instr));
    accesses.any(|instr| program.claims(instr).iter().any(|claim| claim.base == pointer && !claim.is_constant))
}
