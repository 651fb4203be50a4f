//! Spill and save slots. A run keeps them apart from memory, which is right only while nothing else reaches them.

use rustc_hash::FxHashSet;
use waveproof_isa::abi;
use waveproof_isa::decode::{Exit, Kind};
use waveproof_isa::value::Space;
use waveproof_machine::Access;
use waveproof_mir::{Function, MemBase, StackKind, StackObject, StackRef};

use super::has_call;
use super::objects::{Counterparts, locals, originals};
use crate::{Obligations, Outcome, Pair, Runs, Side, Verdict};

/// The objects of each function that hold only what it spills or saves.
pub(super) fn of(
    pair: &Pair<'_>,
    counterparts: &Counterparts<'_>,
    used: &FxHashSet<StackRef>,
) -> [FxHashSet<StackRef>; 2] {
    let [ours, mut theirs] = [Side::Before, Side::After].map(|side| {
        let function = pair.function(side);
        let spilled = abi::stack_operands(function).filter(|(_, kind)| matches!(kind, Kind::Spill { .. }));
        let scavenged = function.info.as_ref().and_then(|info| abi::key(&info.other_keys, "scavengeFI"));
        let is_slot = |object: &&StackObject| {
            object.kind == StackKind::SpillSlot
                || (scavenged == Some(&object.id.to_string()) && (side == Side::After || !used.contains(&object.id)))
        };
        spilled
            .map(|(object, _)| object)
            .chain(function.stack.iter().filter(is_slot).map(|object| object.id))
            .collect::<FxHashSet<_>>()
    });
    let originals = originals(counterparts);
    for object in locals(pair.function(Side::After)) {
        match originals.get(&object.id) {
            None if pair.is_laid_out_by_pass() && !pair.is_generic() => _ = theirs.insert(object.id),
            Some(old) if ours.contains(&old.id) => _ = theirs.insert(object.id),
            Some(old) if used.contains(&old.id) => _ = theirs.remove(&object.id),
            _ => {}
        }
    }
    [ours, theirs]
}

/// An object that is spilled to, and that something else may read or write.
pub(super) fn doubt(pair: &Pair<'_>, slots: &[FxHashSet<StackRef>; 2]) -> Option<&'static str> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let is_spill = |kind: &Kind| matches!(kind, Kind::Spill { .. });
    let variables = before.stack.iter().filter(|object| object.kind != StackKind::SpillSlot).map(|object| object.id);
    let variables = FxHashSet::from_iter(variables.filter(|object| slots[0].contains(object)));
    let is_passed_on = |function: &Function| {
        slots[0].iter().any(|object| object.fixed)
            && function.instrs().any(|instr| Kind::of(instr.opcode) == Kind::Exit(Exit::TailCall))
    };
    // The type of a spill slot promises that the function's own pointers miss it. A callee knows of no such promise.
    let exposed = if has_call(before) { &slots[0] } else { &variables };
    let is_taken = |(object, kind)| exposed.contains(&object) && !is_spill(&kind) && !matches!(kind, Kind::Memory(_));
    // Layout may send the spills to an AGPR, and leave the other accesses in memory.
    let is_mixed = |function| {
        let spilled = FxHashSet::from_iter(abi::stack_operands(function).filter(|it| is_spill(&it.1)).map(|it| it.0));
        abi::stack_operands(function).any(|(object, kind)| !is_spill(&kind) && spilled.contains(&object))
    };
    (is_passed_on(before)
        || (is_mixed(after) && !is_mixed(before))
        || abi::stack_operands(before).any(is_taken)
        || abi::stack_operands(after).any(|(object, kind)| is_spill(&kind) && !slots[1].contains(&object)))
    .then_some("a spill goes to an object that has other uses")
}

impl<'d> Obligations<'d> {
    /// An access whose address is not plainly in a slot goes to memory, and misses what the others leave there.
    pub(super) fn untraced_slots(&mut self, runs: &Runs<'_, 'd>) {
        for side in [Side::Before, Side::After] {
            let (run, slots) = (runs.of(side), &runs.layout.starts[side as usize].stack.slots);
            let spilled = abi::stack_operands(runs.pair.function(side));
            let mut spilled = spilled.filter(|(_, kind)| matches!(kind, Kind::Spill { .. }));
            if slots.is_empty() || (run.slot_accesses.is_empty() && spilled.next().is_none()) {
                continue;
            }
            let slots = FxHashSet::from_iter(slots.iter().map(|(slot, ..)| MemBase::Stack(*slot)));
            let is_taken = abi::stack_operands(runs.pair.function(side)).any(|(object, kind)| {
                slots.contains(&MemBase::Stack(object)) && !matches!(kind, Kind::Spill { .. } | Kind::Memory(_))
            });
            let may_reach_slot = |access: &&Access<'d>| {
                (is_taken && matches!(access.space, Space::Private | Space::Flat))
                    || access.instr.mem.iter().any(|mem| slots.contains(&mem.base))
            };
            if let Some(access) = run.accesses.iter().find(may_reach_slot) {
                let reason = "an access may reach a spill slot, and its address does not show where in it";
                self.object(Outcome::because(Verdict::Unknown, reason).at(access.instr));
            }
        }
    }
}
