//! Whether the output's objects have room of their own.
//!
//! A run takes a slot for no memory and a variable for dead at an exit, and knows of no callee's frame. That is right only
//! for objects that lie apart from the arguments and below the stack register.

use std::ops::Range;

use rustc_hash::FxHashSet;
use waveproof_isa::abi::{self, Stage};
use waveproof_isa::decode::{Kind, Part};
use waveproof_isa::liveness::RegSet;
use waveproof_isa::table;
use waveproof_mir::{Function, PhysReg, StackKind, StackObject, StackRef};

use super::objects::{Counterparts, locals, padding};
use super::{stack_growth, writes};
use crate::{Pair, Side};

fn bytes(object: &StackObject) -> Range<i64> {
    object.offset..object.offset.saturating_add_unsigned(object.size)
}

fn meet(a: Range<i64>, b: Range<i64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// An argument stays where it is if the output no longer lists it.
fn fixed_objects<'f>(pair: &Pair<'f>) -> impl Iterator<Item = &'f StackObject> {
    let listed = [(!pair.is_generic()).then(|| pair.function(Side::Before)), Some(pair.function(Side::After))];
    listed.into_iter().flatten().flat_map(|function| &function.stack).filter(|object| object.id.fixed)
}

/// The output's size of the frame. A hand-written one may give none, if its header does not say that it has a layout.
pub(super) fn frame_size(after: &Function) -> Option<i64> {
    let is_given = after.frame.stack_size > 0 || abi::key(&after.frame.other_keys, "maxCallFrameSize").is_some();
    is_given.then_some(after.frame.stack_size as i64)
}

/// Whether a local object of a laid-out output lies outside the frame, or on a fixed object.
pub(super) fn is_astray(pair: &Pair<'_>, object: &StackObject) -> bool {
    let after = pair.function(Side::After);
    let Range { start, end } = bytes(object);
    start < 0
        || frame_size(after).is_some_and(|size| end > size)
        || fixed_objects(pair).any(|fixed| meet(bytes(fixed), start..end.saturating_add(padding(pair))))
}

/// `live` are the output's local objects that need room, and `slots` those of each function.
pub(super) fn doubt(
    pair: &Pair<'_>,
    counterparts: &Counterparts<'_>,
    used: &FxHashSet<StackRef>,
    live: &[&StackObject],
    slots: &[FxHashSet<StackRef>; 2],
) -> Option<&'static str> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    // `llc` numbers the fixed objects anew, so they are told by their offsets.
    let was_slot = |new: &StackObject| match new.id.fixed {
        true => before.stack.iter().any(|old| old.id.fixed && slots[0].contains(&old.id) && bytes(old) == bytes(new)),
        false => counterparts.iter().any(|(old, own)| own.id == new.id && slots[0].contains(&old.id)),
    };
    let is_new_slot = |new: &&StackObject| slots[1].contains(&new.id) && !new.sgpr_spill && !was_slot(new);
    let new_slots = Vec::from_iter(after.stack.iter().filter(is_new_slot));
    // Where nothing is passed on the stack, older releases fix the slot for scavenging at the bottom.
    if !pair.programs[1].frame.is_bottom && new_slots.iter().any(|slot| slot.id.fixed) {
        return Some("a new spill slot among the arguments");
    }
    if pair.stages[1] < Stage::LaidOut {
        return None;
    }
    let has_no_room = |(old, new): &(&StackObject, &StackObject)| {
        used.contains(&old.id) && old.size > 0 && !old.sgpr_spill && (new.sgpr_spill || new.size == 0)
    };
    if counterparts.iter().any(has_no_room) {
        return Some("a stack object is left out of the frame");
    }
    let placed = if pair.is_laid_out_by_pass() {
        live.to_vec()
    } else {
        new_slots.into_iter().filter(|it| !it.id.fixed).collect()
    };
    let collides = |slot: &StackObject| {
        locals(after).any(|other| other.id != slot.id && !other.sgpr_spill && meet(bytes(other), bytes(slot)))
    };
    if placed.iter().any(|object| is_astray(pair, object) || (!pair.is_laid_out_by_pass() && collides(object))) {
        return Some("a stack object has no room of its own");
    }
    (!is_below_callee(pair, &placed)).then_some("the stack register does not clear the frame")
}

/// Whether a callee's frame, or a dynamic allocation, starts above `placed`, the arguments and the caller's frame.
fn is_below_callee(pair: &Pair<'_>, placed: &[&StackObject]) -> bool {
    let (after, frame) = (pair.function(Side::After), &pair.programs[1].frame);
    let has = |is_wanted: fn(Kind) -> bool| after.instrs().any(|instr| is_wanted(Kind::of(instr.opcode)));
    let is_dynamic = pair.function(Side::Before).stack.iter().any(|object| object.kind == StackKind::VariableSized);
    if !is_dynamic && !has(|kind| kind == Kind::Call) {
        return true;
    }
    // The register has 32 bits, however the constant is written.
    let top = i64::from(stack_growth(&pair.programs[1]) as i32) >> frame.scale;
    // `llc` leaves the register alone where a hand-written header denies the calls. That does no harm to an empty frame.
    let is_idle = !is_dynamic
        && !after.frame.has_calls
        && !has(|kind| matches!(kind, Kind::Memory(_)))
        && keeps_addresses_to_itself(pair);
    let is_clear = |object: &&StackObject| bytes(object).end.saturating_add(padding(pair)) <= top;
    let arguments_are_clear = || frame.is_bottom || fixed_objects(pair).all(|fixed| bytes(fixed).end <= top);
    (is_idle || placed.iter().all(is_clear))
        && (!pair.is_laid_out_by_pass() || (top >= 0 && (is_idle || arguments_are_clear())))
}

/// Whether the input, which must be one block under one exec, only copies the addresses of its objects and computes with them.
fn keeps_addresses_to_itself(pair: &Pair<'_>) -> bool {
    let before = pair.function(Side::Before);
    let mut addresses = RegSet::default();
    for instr in before.instrs() {
        let parts = |is_def| {
            instr.regs().filter(move |it| it.is_def() == is_def).filter_map(|it| Some((it, Part::of(it, before)?)))
        };
        let has_address = abi::has_frame_index(instr) || parts(false).any(|(_, part)| addresses.meets(part));
        let computes = Kind::of(instr.opcode).is_move() || table::lookup(instr.opcode, pair.target).is_some();
        if (has_address && !computes) || writes(instr, PhysReg::EXEC.into()) {
            return false;
        }
        for (def, part) in parts(true) {
            if has_address {
                addresses.insert(part);
            } else if Kind::of(instr.opcode) == Kind::Copy && !def.is_implicit() {
                addresses.remove(part);
            }
        }
    }
    pair.programs[0].graph.successors.iter().all(|next| next.is_empty())
}
