//! Whether the output's objects have room of their own.
//!
//! A run takes a slot for no memory and a variable for dead at an exit, and knows of no callee's frame. That is right only
//! for objects that lie apart from the arguments and below the stack register.

use std::ops::Range;

use rustc_hash::FxHashSet;
use waveproof_isa::abi::{self, STACK_ALIGNMENT, Stage};
use waveproof_isa::decode::{Kind, Part, writes_exec};
use waveproof_isa::liveness::RegSet;
use waveproof_isa::table;
use waveproof_mir::{Function, Operand, StackObject, StackRef};

use super::objects::{Counterparts, frame_alignment, padding};
use super::{end_of_arguments, has_call, has_virtual_registers, is_dynamic, stack_growth};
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

/// Says whether a local object of a laid-out output lies outside the frame, or on a fixed object.
pub(super) fn is_astray(pair: &Pair<'_>) -> impl Fn(&StackObject) -> bool + use<> {
    let (size, padding) = (frame_size(pair.function(Side::After)), padding(pair));
    let fixed = Vec::from_iter(fixed_objects(pair).map(bytes));
    move |object| {
        let Range { start, end } = bytes(object);
        start < 0
            || size.is_some_and(|size| end > size)
            || fixed.iter().any(|fixed| meet(fixed.clone(), start..end.saturating_add(padding)))
    }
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
    let was_slot = |new: &StackObject| {
        before.stack.iter().any(|old| old.id.fixed && slots[0].contains(&old.id) && bytes(old) == bytes(new))
    };
    // Where nothing is passed on the stack, older releases fix the slot for scavenging at the bottom.
    let is_at_bottom = |new: &StackObject| {
        pair.programs[1].frame.is_bottom
            && pair.is_laid_out_by_pass()
            && bytes(new) == (0..4)
            && end_of_arguments(before) == 0
    };
    let mut fixed_slots = after.stack.iter().filter(|new| new.id.fixed && slots[1].contains(&new.id));
    if fixed_slots.any(|new| !was_slot(new) && !is_at_bottom(new)) {
        return Some("a new spill slot among the arguments");
    }
    if !pair.is_laid_out_by_pass() {
        let is_early = pair.stages[1] < Stage::LaidOut && !pair.is_generic() && end_of_arguments(before) > 0;
        return (is_early && reads_stack_register(pair, Side::After) && !reads_stack_register(pair, Side::Before))
            .then_some("the stack register is read before layout has given it its value");
    }
    let has_no_room = |(old, new): &(&StackObject, &StackObject)| {
        used.contains(&old.id) && !old.sgpr_spill && (new.sgpr_spill || new.size < old.size || new.kind != old.kind)
    };
    let doubts = [
        (!pair.is_generic() && has_virtual_registers(after), "a frame is laid out before registers are allocated"),
        (counterparts.iter().any(has_no_room), "a stack object is left out of the frame"),
        (tears_block(before, counterparts), "an object of the local block is no longer at its distance"),
        (live.iter().copied().any(is_astray(pair)), "a stack object has no room of its own"),
        (!is_below_callee(pair, live), "the stack register does not clear the frame"),
    ];
    doubts.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}

pub(super) fn reads_stack_register(pair: &Pair<'_>, side: Side) -> bool {
    let register = pair.programs[side as usize].frame.stack_register;
    let instrs = pair.function(side).instrs().filter(|instr| !abi::has_frame_index(instr));
    instrs.flat_map(|instr| instr.explicit()).filter_map(Operand::as_reg).any(|used| used.reg == register)
}

/// Layout keeps the local block together only if the code reaches one object from another, which no header says. An
/// object that no operand names is the sign of it.
fn tears_block(before: &Function, counterparts: &Counterparts<'_>) -> bool {
    let named = FxHashSet::from_iter(abi::stack_operands(before).map(|(object, _)| object));
    let block = || before.stack.iter().filter(|object| object.local_offset.is_some() && object.size > 0);
    let start = |(old, new): &(&StackObject, &StackObject)| new.offset.checked_sub(old.local_offset?);
    let starts = Vec::from_iter(counterparts.iter().filter(|(old, _)| old.size > 0).filter_map(start));
    block().any(|object| !named.contains(&object.id))
        && block().any(|object| named.contains(&object.id))
        && (starts.len() < block().count() || starts.windows(2).any(|pair| pair[0] != pair[1]))
}

/// Whether a callee's frame, or a dynamic allocation, starts above `live`, the arguments and the caller's frame, and
/// within the room that the header asks for.
fn is_below_callee(pair: &Pair<'_>, live: &[&StackObject]) -> bool {
    let (after, frame) = (pair.function(Side::After), &pair.programs[1].frame);
    let is_dynamic = is_dynamic(pair.function(Side::Before));
    if !is_dynamic && !has_call(after) {
        return true;
    }
    // The register has 32 bits, however the constant is written.
    let top = i64::from(stack_growth(&pair.programs[1]) as i32) >> frame.scale;
    // `llc` leaves the register alone where a hand-written header denies the calls. That does no harm to an empty frame.
    let is_idle = !is_dynamic
        && !after.frame.has_calls
        && !after.instrs().any(|instr| matches!(Kind::of(instr.opcode), Kind::Memory(_)))
        && keeps_addresses_to_itself(pair);
    let padding = padding(pair);
    let is_clear = live.iter().all(|object| bytes(object).end.saturating_add(padding) <= top)
        && fixed_objects(pair).all(|fixed| bytes(fixed).end <= top);
    // A frame that is realigned is given its alignment on top of its size.
    let slack = frame_alignment(after).max(STACK_ALIGNMENT) as i64;
    let limit = frame_size(after).map_or(i64::MAX, |size| size.saturating_add(if frame.is_bottom { 0 } else { slack }));
    (0..=limit).contains(&top) && (is_idle || is_clear)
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
        if (has_address && !computes) || writes_exec(instr) {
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
