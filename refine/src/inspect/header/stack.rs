//! What the headers say of stack objects.

use waveproof_isa::abi::{self, Stage};
use waveproof_mir::{Function, MemBase, StackKind, StackObject};

use super::keys;
use crate::layout::counterparts;
use crate::{Pair, Side};

fn is_used(function: &Function, object: &StackObject) -> bool {
    abi::stack_operands(function).any(|(used, _)| used == object.id)
}

pub(super) fn fault(pair: &Pair<'_>) -> Option<&'static str> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let (objects, is_laid_out) = (counterparts(before, after), pair.stages[0] == Stage::LaidOut);
    // The size of a spill slot is checked against the spills into it.
    let mut variables =
        objects.iter().filter(|(old, new)| is_laid_out || (old.kind != StackKind::SpillSlot && is_used(after, new)));
    if variables.any(|(old, new)| new.size < old.size || new.alignment.unwrap_or(1) < old.alignment.unwrap_or(1)) {
        return Some("a stack object is smaller or less aligned than before");
    }
    let is_loosened = |(old, new): &(&StackObject, &StackObject)| {
        new.alignment.unwrap_or(1) < old.alignment.unwrap_or(1).min(4) && !new.sgpr_spill && is_used(after, new)
    };
    if objects.iter().any(is_loosened) {
        return Some("a spill slot is no longer aligned to a dword");
    }
    if objects.iter().any(|(old, new)| old.local_offset != new.local_offset) && is_block_misplaced(after) {
        return Some("stack objects overlap or are misaligned in their block");
    }
    let has_moved = objects.iter().any(|(old, new)| old.offset != new.offset);
    (is_laid_out && (has_moved || after.frame.stack_size < before.frame.stack_size))
        .then_some("the frame changes after its layout")
}

/// The objects that `localstackalloc` has put into one block, by their offsets in it.
fn in_block(function: &Function) -> Vec<(i64, &StackObject)> {
    let placed = function.stack.iter().filter_map(|object| Some((object.local_offset?, object)));
    let mut objects = Vec::from_iter(placed.filter(|(_, object)| object.size > 0));
    objects.sort_unstable_by_key(|(offset, _)| *offset);
    objects
}

fn is_block_misplaced(function: &Function) -> bool {
    let objects = in_block(function);
    objects.windows(2).any(|pair| pair[0].0.saturating_add_unsigned(pair[0].1.size) > pair[1].0)
        || objects.iter().any(|(offset, object)| !offset.unsigned_abs().is_multiple_of(object.alignment.unwrap_or(1)))
}

pub(super) fn differing(before: &Function, after: &Function) -> Option<&'static str> {
    let is_alike = |old: &StackObject, new: &StackObject| {
        (old.kind, old.sgpr_spill) == (new.kind, new.sgpr_spill)
            && keys::differing_in(&old.other_keys, &new.other_keys, false).is_none()
    };
    let is_other_local = |(old, new): &(&StackObject, &StackObject)| !is_alike(old, new) && is_used(after, new);
    // `llc` numbers the fixed objects anew, so they are told by their offsets. A part of one inherits its promises.
    let is_other_fixed = |new: &StackObject| {
        let end = |object: &StackObject| object.offset.saturating_add_unsigned(object.size);
        let stands_for = |old: &StackObject| {
            let is_placed = if old.offset == new.offset {
                old.size <= new.size
            } else {
                old.offset < new.offset && end(new) <= end(old)
            };
            old.id.fixed && is_placed && is_alike(old, new)
        };
        let is_promised = abi::key(&new.other_keys, "isImmutable") == Some("true")
            && after.instrs().flat_map(|instr| &instr.mem).any(|mem| mem.base == MemBase::Stack(new.id));
        new.id.fixed && (is_used(after, new) || is_promised) && !before.stack.iter().any(stands_for)
    };
    let objects = counterparts(before, after);
    // A key such as `stack-id` may keep a new object out of the frame, and a slot is accessed by the dword.
    let is_odd_newcomer = |new: &StackObject| {
        let is_loose =
            new.kind == StackKind::SpillSlot && !new.sgpr_spill && new.alignment.unwrap_or(1) < new.size.min(4);
        (is_loose || keys::differing_in(&Vec::new(), &new.other_keys, false).is_some())
            && !new.id.fixed
            && objects.iter().all(|(_, known)| known.id != new.id)
            && is_used(after, new)
    };
    let is_other =
        objects.iter().any(is_other_local) || after.stack.iter().any(|new| is_other_fixed(new) || is_odd_newcomer(new));
    // No operand names one of these. It gives the function a frame register.
    let is_dynamic = |function: &Function| function.stack.iter().any(|object| object.kind == StackKind::VariableSized);
    ((is_other || (is_dynamic(before) && !is_dynamic(after))).then_some("of a stack object"))
        .or_else(|| (outgrows_block(after) && !outgrows_block(before)).then_some("localFrameSize"))
        .or_else(|| scavenges_variable(after).then_some("scavengeFI"))
}

/// Frame layout puts the other objects behind the block, by the size that the header gives it.
fn outgrows_block(function: &Function) -> bool {
    let size = abi::key(&function.frame.other_keys, "localFrameSize").and_then(|size| size.parse::<i64>().ok());
    let end = in_block(function).last().map(|(offset, object)| offset.saturating_add_unsigned(object.size));
    size.zip(end).is_some_and(|(size, end)| size < end)
}

/// Whether the slot that frame layout may overwrite at any time is one that the code uses.
fn scavenges_variable(function: &Function) -> bool {
    let slot = function.info.as_ref().and_then(|info| abi::key(&info.other_keys, "scavengeFI"));
    let is_slot = |object: &StackObject| {
        let number = slot.and_then(|slot| slot.strip_prefix(if object.id.fixed { "%fixed-stack." } else { "%stack." }));
        number.and_then(|number| number.split('.').next()?.parse().ok()) == Some(object.id.id)
    };
    function.stack.iter().any(|object| is_slot(object) && is_used(function, object))
}
