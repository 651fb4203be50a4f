//! What a memory operand asks of later passes. Unlike a promise, that may not be dropped.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use waveproof_isa::alias::{Base, Claim, LAST_USE, NOT_CLOBBERED};
use waveproof_isa::decode::{Kind, Marks};
use waveproof_isa::value::Space;
use waveproof_machine::{Access, Program};
use waveproof_mir::{Instr, MemFlags, Symbol};

use crate::Pair;

/// What the functions of a pair have, as far as a lost memory operand has made that matter.
#[derive(Default)]
pub(super) struct Demands {
    has_volatile: OnceCell<bool>,
    has_transfer: OnceCell<bool>,
    racing_pointers: OnceCell<FxHashSet<Symbol>>,
}

impl Demands {
    /// Something that the memory operands of `old` ask, and those of `new` do not.
    pub(super) fn lost(&self, pair: &Pair<'_>, old: &Access<'_>, new: &Access<'_>) -> Option<&'static str> {
        let [before, after] = &pair.programs;
        let (given, kept) = (before.claims(old.instr), after.claims(new.instr));
        let is_demand = |kind: &&Symbol| kind.starts_with('"') && **kind != LAST_USE && **kind != NOT_CLOBBERED;
        let mut flags = given.iter().flat_map(|claim| &claim.notes).map(|(kind, _)| kind).filter(is_demand);
        if flags.any(|kind| kept.iter().all(|claim| claim.note(kind).is_none())) {
            return Some("a memory operand loses a flag of the target");
        }
        let has =
            |known: &OnceCell<bool>, test: fn(&Instr) -> bool| *known.get_or_init(|| after.function.instrs().any(test));
        // The wait between a volatile store and the next such access, and that for a transfer to LDS.
        let needs_operand = || {
            (old.writes && is_volatile(old.instr) && has(&self.has_volatile, is_volatile))
                || (matches!(new.space, Space::Local | Space::Flat)
                    && has(&self.has_transfer, |it| Marks::TRANSFER.on(it)))
        };
        let loses_pointer = |claim: &Claim| {
            let Base::Value(pointer) = claim.base else { return false };
            kept.iter().all(|own| own.base != claim.base)
                && (is_store(new.instr) || (is_scalar_load(new.instr) && !claim.is_constant))
                && self.racing_pointers.get_or_init(|| racing_pointers(before)).contains(&pointer)
        };
        ((kept.is_empty() && !given.is_empty() && needs_operand()) || given.iter().any(loses_pointer))
            .then_some("an access loses the memory operand that gets it a wait")
    }
}

fn is_volatile(instr: &Instr) -> bool {
    instr.mem.iter().any(|mem| mem.flags.contains(MemFlags::VOLATILE))
}

fn is_store(instr: &Instr) -> bool {
    matches!(Kind::of(instr.opcode), Kind::Memory(op) if op.writes())
}

fn is_scalar_load(instr: &Instr) -> bool {
    matches!(Kind::of(instr.opcode), Kind::Memory(op) if op.is_scalar() && !op.writes())
}

/// Those that a store and a scalar load both name. Only then does LLVM make the one wait for the other.
fn racing_pointers(program: &Program<'_>) -> FxHashSet<Symbol> {
    let [stored, loaded] = [is_store, is_scalar_load].map(|test| {
        let mut names = FxHashSet::default();
        for instr in program.function.instrs().filter(|instr| test(instr)) {
            names.extend(program.claims(instr).iter().filter_map(|claim| match claim.base {
                Base::Value(name) if !claim.is_constant => Some(name),
                _ => None,
            }));
        }
        names
    });
    &stored & &loaded
}
