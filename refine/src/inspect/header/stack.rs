//! What the headers say of stack objects.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::abi::{self, BASE_POINTER, STACK_ALIGNMENT, Stage};
use waveproof_isa::decode::{Exit, Kind, SpillLanes};
use waveproof_isa::liveness::RegSet;
use waveproof_mir::{Function, Instr, MemBase, MemOperand, Operand, Reg, StackKind, StackObject, StackRef};

use super::keys;
use crate::layout::{counterparts, end_of_arguments, frame_alignment, is_dynamic, used_objects};
use crate::{Outcome, Pair, Side, Verdict};

const SAVED: &str = "callee-saved-register";
const RESTORED: &str = "callee-saved-restored";

/// To give up room is a fault if the code may need that, and else is not understood.
pub(super) fn fault(pair: &Pair<'_>) -> Option<Outcome> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let (objects, is_laid_out) = (counterparts(before, after), pair.stages[0] == Stage::LaidOut);
    let used = used_objects(after);
    // The size of a spill slot is checked against the spills into it.
    let variables =
        objects.iter().filter(|(old, new)| is_laid_out || (old.kind != StackKind::SpillSlot && used.contains(&new.id)));
    let cut =
        variables.filter(|(old, new)| new.size < old.size || new.alignment.unwrap_or(1) < old.alignment.unwrap_or(1));
    let cut = FxHashMap::from_iter(cut.map(|(_, new)| (new.id, new.size)));
    let is_loosened = |(old, new): &(&StackObject, &StackObject)| {
        new.alignment.unwrap_or(1) < old.alignment.unwrap_or(1).min(4) && !new.sgpr_spill && used.contains(&new.id)
    };
    let is_outside = |it: &StackObject| it.offset.saturating_add_unsigned(it.size) > after.frame.stack_size as i64;
    let (is_needed, reason) = if !cut.is_empty() {
        // An object of the local block may be reached from another.
        let is_placed = is_laid_out || in_block(after).iter().any(|(_, object)| cut.contains_key(&object.id));
        let escapes = !after.instrs().all(|instr| stays_within(instr, &cut));
        let is_needed =
            is_placed || objects.iter().any(is_loosened) || after.instrs().any(|it| may_exceed(it, &cut, escapes));
        (is_needed, "a stack object is smaller or less aligned than before")
    } else if objects.iter().any(is_loosened) {
        (true, "a spill slot is no longer aligned to a dword")
    } else if objects.iter().any(|(old, new)| old.local_offset != new.local_offset) && is_block_misplaced(after) {
        (true, "stack objects overlap or are misaligned in their block")
    } else {
        let has_moved = objects.iter().any(|(old, new)| old.offset != new.offset);
        (is_laid_out && (has_moved || after.frame.stack_size < before.frame.stack_size)).then_some(())?;
        let is_needed = has_moved || after.frame.has_calls || before.stack.iter().any(is_outside);
        (is_needed, "the frame changes after its layout")
    };
    Some(Outcome::because(if is_needed { Verdict::Invalid } else { Verdict::Unknown }, reason))
}

/// Whether `instr` hands no address on, and by its memory operands reaches nothing beyond the `sizes` of objects.
fn stays_within(instr: &Instr, sizes: &FxHashMap<StackRef, u64>) -> bool {
    let fits = |mem: &MemOperand| match mem.base {
        MemBase::Stack(id) => {
            let end = mem.bytes.and_then(|bytes| u64::from(bytes).checked_add_signed(mem.offset));
            sizes.get(&id).is_none_or(|size| end.is_some_and(|end| end <= *size))
        }
        _ => false,
    };
    match Kind::of(instr.opcode) {
        Kind::Memory(_) => !instr.mem.is_empty() && instr.mem.iter().all(fits),
        Kind::Call | Kind::InlineAsm | Kind::Nop | Kind::Exit(Exit::TailCall | Exit::EndProgram) => {
            instr.regs().next().is_none()
        }
        _ => instr.mem.iter().all(fits),
    }
}

/// Whether `instr` has an offset beyond an object in `sizes`, or takes the address of one that `escapes`.
fn may_exceed(instr: &Instr, sizes: &FxHashMap<StackRef, u64>, escapes: bool) -> bool {
    let end = || {
        let Kind::Memory(op) = Kind::of(instr.opcode) else { return None };
        u64::from(op.data.bytes).checked_add_signed(*op.operands(instr)?.offsets.first()?)
    };
    let mut named =
        instr.operands.iter().filter_map(|it| if let Operand::Stack(id) = it { sizes.get(id) } else { None });
    named.any(|size| end().map_or(escapes, |end| end > *size)) && !Kind::of(instr.opcode).is_inert()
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
        || !objects.iter().all(|(offset, object)| {
            u64::try_from(*offset).is_ok_and(|offset| offset.is_multiple_of(object.alignment.unwrap_or(1)))
        })
}

pub(super) fn differing(before: &Function, after: &Function, lays_out: bool) -> Option<&'static str> {
    let (objects, used) = (counterparts(before, after), used_objects(after));
    let is_other = if Stage::of(before) == Stage::LaidOut {
        !has_same_frame(before, after, &objects)
    } else {
        has_other_local(before, after, &objects, &used) || has_other_fixed(before, after, &used, lays_out)
    };
    // No operand names a dynamic allocation. It gives the function a frame register.
    let is_lost = is_dynamic(before) && !is_dynamic(after);
    // Only frame layout picks the slot that it may overwrite at any time.
    let is_known = |new: &StackObject| {
        let old = scavenged(before).filter(|old| old.id.fixed == new.id.fixed);
        old.is_some_and(|old| match old.id.fixed {
            true => (old.offset, old.size) == (new.offset, new.size),
            false => objects.iter().any(|(ours, theirs)| (ours.id, theirs.id) == (old.id, new.id)),
        })
    };
    let was_used = |slot: &StackObject| {
        let original = objects.iter().find(|(_, new)| new.id == slot.id);
        original.is_some_and(|(old, _)| used_objects(before).contains(&old.id))
    };
    let is_taken = |slot: &StackObject| used.contains(&slot.id) || !(is_known(slot) || (lays_out && !was_used(slot)));
    ((is_other || is_lost).then_some("of a stack object"))
        .or_else(|| (outgrows_block(after) && !outgrows_block(before)).then_some("localFrameSize"))
        .or_else(|| scavenged(after).is_some_and(is_taken).then_some("scavengeFI"))
        .or_else(|| (names_no_object(after) && !names_no_object(before)).then_some("scavengeFI"))
        .or_else(|| (!lays_out && takes_base_pointer(before, after)).then_some("maxAlignment"))
        .or_else(|| overaligns(after, &objects).then_some("maxAlignment"))
        .or_else(|| (!unrestored(after).is_subset(&unrestored(before))).then_some(RESTORED))
        .or_else(|| claims_save(before, after).then_some(SAVED))
}

fn is_alike(old: &StackObject, new: &StackObject) -> bool {
    // The name ties it to an `alloca`, by which `stack-coloring` finds the memory operands that it has to change.
    old.name.as_ref().zip(new.name.as_ref()).is_none_or(|(old, new)| old == new)
        && (old.kind, old.sgpr_spill) == (new.kind, new.sgpr_spill)
        && keys::differing_in(&old.other_keys, &new.other_keys, false).is_none()
}

/// No pass after layout makes or changes an object, and a run places them all by the output's header.
fn has_same_frame(before: &Function, after: &Function, objects: &[(&StackObject, &StackObject)]) -> bool {
    fn shape(object: &StackObject) -> impl Eq + std::hash::Hash {
        let says = |key| abi::key(&object.other_keys, key).filter(|value| !matches!(*value, "" | "false"));
        let place = (object.id.fixed, object.offset, object.size, object.alignment.unwrap_or(1));
        (place, object.kind as u8, object.sgpr_spill, [SAVED, "isImmutable", "isAliased"].map(says))
    }
    let given = FxHashSet::from_iter(before.stack.iter().map(shape));
    let [old, new] = [before, after].map(|function| frame_alignment(function).max(STACK_ALIGNMENT));
    old == new
        && objects.iter().all(|(old, new)| shape(old) == shape(new))
        && after.stack.iter().all(|object| given.contains(&shape(object)))
}

fn has_other_local(
    before: &Function,
    after: &Function,
    objects: &[(&StackObject, &StackObject)],
    used: &FxHashSet<StackRef>,
) -> bool {
    // Only a slot for SGPRs is turned into lanes.
    let misplaced_sgprs = |function| {
        let is_scalar = |(_, kind): &(_, Kind)| matches!(kind, Kind::Spill { lanes: SpillLanes::Scalar, .. });
        let spilled = FxHashSet::from_iter(abi::stack_operands(function).filter(is_scalar).map(|(object, _)| object));
        move |object: &StackObject| !object.sgpr_spill && spilled.contains(&object.id)
    };
    let [was_misplaced, is_misplaced] = [before, after].map(misplaced_sgprs);
    let is_changed = |(old, new): &(&StackObject, &StackObject)| {
        (used.contains(&new.id) && !is_alike(old, new)) || (is_misplaced(new) && !was_misplaced(old))
    };
    // A key such as `stack-id` or `local-offset` may deny a new object room of its own, and a slot is accessed by the dword.
    let is_odd = |new: &StackObject| {
        (new.kind == StackKind::SpillSlot && !new.sgpr_spill && new.alignment.unwrap_or(1) < new.size.min(4))
            || keys::differing_in(&Vec::new(), &new.other_keys, false).is_some()
            || is_misplaced(new)
            || new.local_offset.is_some()
    };
    let known = FxHashSet::from_iter(objects.iter().map(|(_, new)| new.id));
    let mut newcomers = after.stack.iter().filter(|new| !new.id.fixed && !known.contains(&new.id));
    // The code may count on the distances in the local block.
    let kept = objects.iter().filter(|(old, new)| old.local_offset.is_some() && old.local_offset == new.local_offset);
    let in_block = before.stack.iter().filter(|old| old.local_offset.is_some());
    objects.iter().any(is_changed)
        || newcomers.any(|new| used.contains(&new.id) && is_odd(new))
        || kept.count() < in_block.count()
}

/// `llc` numbers the fixed objects anew, so they are told by their offsets. A part of one inherits its promises.
fn has_other_fixed(before: &Function, after: &Function, used: &FxHashSet<StackRef>, lays_out: bool) -> bool {
    let end = |object: &StackObject| object.offset.saturating_add_unsigned(object.size);
    let is_part = |new: &StackObject, old: &StackObject| {
        let (alignment, true_alignment) = (new.alignment.unwrap_or(1), 1 << (new.offset | 16).trailing_zeros());
        let is_aligned = alignment <= true_alignment || (old.offset == new.offset && new.alignment <= old.alignment);
        old.id.fixed && old.offset <= new.offset && end(new) <= end(old) && is_aligned && is_alike(old, new)
    };
    let named = FxHashSet::from_iter(after.instrs().flat_map(|instr| &instr.mem).map(|mem| &mem.base));
    let matters = |new: &&StackObject| {
        let is_promised = abi::key(&new.other_keys, "isImmutable") == Some("true");
        new.id.fixed && (used.contains(&new.id) || (is_promised && named.contains(&MemBase::Stack(new.id))))
    };
    // Frame layout puts the other objects behind the last argument.
    (!lays_out && end_of_arguments(after) < end_of_arguments(before))
        || !after.stack.iter().filter(matters).all(|new| before.stack.iter().any(|old| is_part(new, old)))
}

fn named_registers(function: &Function) -> RegSet {
    function.instrs().flat_map(Instr::regs).flat_map(|operand| abi::dwords(operand.reg)).map(Into::into).collect()
}

/// The prologue of a frame that has to be realigned overwrites the base pointer.
fn takes_base_pointer(before: &Function, after: &Function) -> bool {
    !abi::has_base_pointer(before) && abi::has_base_pointer(after) && named_registers(after).meets(BASE_POINTER.into())
}

/// Whether an object gains an alignment that only a realigned frame has, in a function that forbids one.
fn overaligns(after: &Function, objects: &[(&StackObject, &StackObject)]) -> bool {
    let given = FxHashMap::from_iter(objects.iter().map(|(old, new)| (new.id, old.alignment)));
    let gains = |new: &StackObject| new.alignment > given.get(&new.id).copied().flatten().max(Some(STACK_ALIGNMENT));
    after.ir.as_ref().is_some_and(|ir| ir.attributes.contains_key("no-realign-stack"))
        && !abi::is_bottom(after)
        && after.stack.iter().any(|new| !new.id.fixed && gains(new))
}

/// To later passes, the restore of such a register is dead.
fn unrestored(function: &Function) -> FxHashSet<Option<&str>> {
    let marked = function.stack.iter().filter(|object| abi::key(&object.other_keys, RESTORED) == Some("false"));
    marked.map(|object| abi::key(&object.other_keys, SAVED)).collect()
}

/// Later passes take a register that the header calls saved to be free. One that the code never names is not saved.
fn claims_save(before: &Function, after: &Function) -> bool {
    let saved = |function: &Function| {
        let listed =
            function.stack.iter().filter_map(|object| abi::key(&object.other_keys, SAVED)?.parse::<Reg>().ok());
        FxHashSet::from_iter(listed.flat_map(abi::dwords))
    };
    let added = &saved(after) - &saved(before);
    !added.is_empty() && {
        let named = named_registers(after);
        added.into_iter().any(|reg| !named.meets(reg.into()))
    }
}

/// Frame layout puts the other objects behind the block, by the size that the header gives it.
fn outgrows_block(function: &Function) -> bool {
    let size = abi::key(&function.frame.other_keys, "localFrameSize").and_then(|size| size.parse::<i64>().ok());
    let end = in_block(function).last().map(|(offset, object)| offset.saturating_add_unsigned(object.size));
    size.zip(end).is_some_and(|(size, end)| size < end)
}

fn scavenged_name(function: &Function) -> Option<&str> {
    abi::key(&function.info.as_ref()?.other_keys, "scavengeFI").filter(|slot| !slot.is_empty())
}

/// Whether the slot that layout may overwrite is not in the frame, so that it has no room of its own.
fn names_no_object(function: &Function) -> bool {
    scavenged_name(function).is_some() && scavenged(function).is_none()
}

fn scavenged(function: &Function) -> Option<&StackObject> {
    let slot = scavenged_name(function)?;
    function.stack.iter().find(|object| {
        let number = slot.strip_prefix(if object.id.fixed { "%fixed-stack." } else { "%stack." });
        number.and_then(|number| number.split('.').next()?.parse().ok()) == Some(object.id.id)
    })
}
