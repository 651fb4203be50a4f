//! Gives each stack object its address, and checks a new layout.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::abi::{self, STACK_ALIGNMENT, Stage};
use waveproof_isa::decode::{Inert, Kind};
use waveproof_isa::value::{Input, Val};
use waveproof_machine::{Result, Unsupported};
use waveproof_mir::{Function, MemBase, Operand, StackObject, StackRef};

use super::{Layout, end_of_arguments, has_call, is_dynamic, room, slots, stack_growth};
use crate::{Duties, Pair, Side, generic};

pub(super) type Counterparts<'f> = Vec<(&'f StackObject, &'f StackObject)>;

/// The input's object for each of the output's that has one.
pub(super) fn originals<'f>(counterparts: &Counterparts<'f>) -> FxHashMap<StackRef, &'f StackObject> {
    counterparts.iter().rev().map(|(old, new)| (new.id, *old)).collect()
}

/// The other way round.
fn survivors<'f>(counterparts: &Counterparts<'f>) -> FxHashMap<StackRef, &'f StackObject> {
    counterparts.iter().rev().map(|(old, new)| (old.id, *new)).collect()
}

impl<'d> Layout<'d> {
    /// A new address with the alignment and the high zero bits that LLVM counts on, and room for `size` bytes.
    fn symbolic_address(&mut self, pair: &Pair<'_>, input: Input, alignment: u64, size: u64) -> Result<Val<'d>> {
        let (bits, low) = (32 - pair.target.frame_high_zero_bits(), alignment.max(1).ilog2());
        let Some(last) = (1u64 << bits).checked_sub(size).filter(|_| low < bits) else {
            return Err(Unsupported::new("a frame larger than scratch memory"));
        };
        let address = Val::input(self.base.domain(), bits - low, input).zext(32) << low;
        self.requirements.push(address.ule(last));
        Ok(address)
    }

    pub(super) fn place_objects(&mut self, pair: &Pair<'d>) -> Result<()> {
        let (before, after, frame) = (pair.function(Side::Before), pair.function(Side::After), &pair.programs[1].frame);
        let pairing = if pair.duties.contains(Duties::TRANSLATES) { generic::counterparts } else { counterparts };
        let (is_placed, counterparts) = (pair.stages[1] == Stage::LaidOut, pairing(before, after));
        let mut incoming = self.base;
        if !frame.is_bottom && (is_placed || before.stack.iter().any(|object| object.id.fixed)) {
            let alignment = frame_alignment(after);
            let realigns = after
                .ir
                .as_ref()
                .or(before.ir.as_ref())
                .is_none_or(|ir| !ir.attributes.contains_key("no-realign-stack"));
            let padding = if realigns { alignment.saturating_sub(STACK_ALIGNMENT) } else { 0 };
            let end = after.stack.iter().map(|object| object.size.saturating_add(object.offset.max(0) as u64)).max();
            incoming = self.symbolic_address(
                pair,
                Input::StackPointer,
                STACK_ALIGNMENT,
                end.unwrap_or(0).saturating_add(padding),
            )?;
            let (scale, scaled) = (frame.scale, incoming << frame.scale);
            let realigned = || ((scaled + ((alignment - 1) << scale)) & (alignment << scale).wrapping_neg()) >> scale;
            (self.stack_pointer, self.base) = (Some(scaled), if padding > 0 { realigned() } else { incoming });
        }
        // Until layout, the stack register of a caller stands for wherever its prologue will leave it.
        let grows = || !is_placed && !pair.is_generic() && (has_call(before) || is_dynamic(before));
        if let Some(first) = before.stack.iter().find(|object| object.id.fixed).filter(|_| !frame.is_bottom && grows())
        {
            let (top, size) = (incoming, end_of_arguments(before));
            incoming = self.symbolic_address(pair, Input::StackObject(first.id), STACK_ALIGNMENT, size)?;
            self.requirements.push((incoming + size).ule(top));
        }
        for (start, function) in self.starts.iter_mut().zip([before, after]) {
            let fixed = function.stack.iter().filter(|object| object.id.fixed);
            start.stack.addresses.extend(fixed.map(|object| (object.id, incoming + object.offset as u64)));
        }
        let used = used_objects(before);
        let mut slots = slots::of(pair, &counterparts, &used);
        let live = if pair.is_laid_out_by_pass() { live_objects(after, &counterparts, &used) } else { Vec::new() };
        if is_placed {
            for (old, new) in counterparts.iter().filter(|(old, _)| !old.sgpr_spill) {
                self.starts[0].stack.addresses.insert(old.id, self.base + new.offset as u64);
            }
            let placed = locals(after).filter(|object| !object.sgpr_spill);
            self.starts[1].stack.addresses.extend(placed.map(|object| (object.id, self.base + object.offset as u64)));
            if pair.is_laid_out_by_pass() {
                let has_room = FxHashSet::from_iter(live.iter().map(|object| object.id));
                slots[1].retain(|slot| slot.fixed || has_room.contains(slot));
                self.flaw = flaw(pair, &counterparts, &live);
            }
            let (originals, is_astray) = (originals(&counterparts), room::is_astray(pair));
            for object in locals(after).filter(|object| is_astray(object)) {
                self.starts[0].stack.astray.extend(originals.get(&object.id).map(|old| old.id));
                self.starts[1].stack.astray.push(object.id);
            }
        }
        self.doubt = room::doubt(pair, &counterparts, &used, &live, &slots).or_else(|| slots::doubt(pair, &slots));
        self.place_symbolically(pair, &counterparts, &used, &slots[0], incoming)?;
        if pair.is_generic() {
            self.place_temporaries(pair, &counterparts, &slots[1])?;
        }
        for ((start, function), slots) in self.starts.iter_mut().zip([before, after]).zip(&slots) {
            for object in function.stack.iter().filter(|object| object.size > 0) {
                let Some(&address) = start.stack.addresses.get(&object.id) else { continue };
                let is_dead = is_placed
                    && pair.is_laid_out_by_pass()
                    && std::ptr::eq(function, before)
                    && !used.contains(&object.id);
                if slots.contains(&object.id) && !is_dead {
                    start.stack.slots.push((object.id, address, object.size));
                } else if !object.id.fixed && std::ptr::eq(function, before) {
                    self.variables.push((address, object.size));
                }
            }
        }
        Ok(())
    }

    /// Selection makes variables of its own, and passes on IR put some of the input's into registers.
    fn place_temporaries(
        &mut self,
        pair: &Pair<'d>,
        counterparts: &Counterparts<'d>,
        slots: &FxHashSet<StackRef>,
    ) -> Result<()> {
        let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
        let (originals, survivors) = (originals(counterparts), survivors(counterparts));
        let is_new = |new: &&StackObject| !originals.contains_key(&new.id) && !slots.contains(&new.id);
        for object in locals(after).filter(is_new).filter(|object| !object.sgpr_spill) {
            let address = match self.starts[1].stack.addresses.get(&object.id) {
                Some(&address) => address,
                None => {
                    let input = Input::StackObject(StackRef { fixed: true, ..object.id });
                    self.symbolic_address(pair, input, object.alignment.unwrap_or(1), object.size)?
                }
            };
            self.starts[1].stack.addresses.insert(object.id, address);
            self.variables.push((address, object.size));
        }
        let is_gone = |old: &&StackObject| !survivors.contains_key(&old.id);
        let gone = locals(before).filter(is_gone).filter_map(|old| self.starts[0].stack.addresses.get(&old.id));
        let top = self.base + after.frame.stack_size;
        self.requirements.extend(gone.map(|address| address.uge(top)));
        Ok(())
    }

    fn place_symbolically(
        &mut self,
        pair: &Pair<'d>,
        counterparts: &Counterparts<'d>,
        used: &FxHashSet<StackRef>,
        slots: &FxHashSet<StackRef>,
        incoming: Val<'d>,
    ) -> Result<()> {
        let before = pair.function(Side::Before);
        let survivors = survivors(counterparts);
        let lifetime =
            LazyCell::new(|| before.instrs().find(|instr| Kind::of(instr.opcode) == Kind::Inert(Inert::Lifetime)));
        // `localstackalloc` fixes the distances between objects before the frame has a layout.
        let in_block = counterparts.iter().filter_map(|(_, new)| Some((*new, new.local_offset?)));
        let whole_block = in_block.fold((0, 1), |(size, alignment), (new, offset)| {
            (new.size.saturating_add_signed(offset).max(size), new.alignment.unwrap_or(1).max(alignment))
        });
        let arguments = Some((incoming, end_of_arguments(before))).filter(|(_, size)| *size > 0 && !pair.is_generic());
        let (mut block, mut extents) = (None, Vec::from_iter(arguments));
        for object in before.stack.iter().filter(|object| !object.sgpr_spill) {
            let new = survivors.get(&object.id).copied();
            let local_offset = new.and_then(|new| new.local_offset);
            if self.starts[0].stack.addresses.contains_key(&object.id)
                || !(used.contains(&object.id) || local_offset.is_some())
            {
                continue;
            }
            if let Some(marker) = lifetime.filter(|_| new.is_none() && (!pair.is_generic() || !counterparts.is_empty()))
            {
                return Err(Unsupported::new("stack objects merged by their lifetimes").at(marker));
            }
            let (size, alignment) = match local_offset {
                Some(_) => whole_block,
                None => (object.size, object.alignment.max(new.and_then(|new| new.alignment)).unwrap_or(1)),
            };
            let start = match block.filter(|_| local_offset.is_some()) {
                Some(start) => start,
                None => {
                    let start = self.symbolic_address(pair, Input::StackObject(object.id), alignment, size)?;
                    if !slots.contains(&object.id) {
                        let apart =
                            |&(other, length): &(Val<'d>, u64)| (other + length).ule(start) | (start + size).ule(other);
                        self.requirements.extend(extents.iter().map(apart));
                        extents.push((start, size));
                    }
                    start
                }
            };
            block = block.or(local_offset.map(|_| start));
            let address = start + local_offset.unwrap_or(0) as u64;
            self.starts[0].stack.addresses.insert(object.id, address);
            self.starts[1].stack.addresses.extend(new.map(|new| (new.id, address)));
        }
        // What a caller stores at its stack register lies above them all.
        if pair.stages[1] < Stage::LaidOut && !pair.is_generic() && room::reads_stack_register(pair, Side::Before) {
            let frame = &pair.programs[0].frame;
            let register = self.stack_pointer.or_else(|| self.at_entry(frame.stack_register).first().copied());
            if let Some(top) = register.filter(|_| has_call(before)).map(|register| register >> frame.scale) {
                self.requirements.extend(extents.iter().map(|&(start, size)| (start + size).ule(top) & !top.sign()));
            }
        }
        Ok(())
    }
}

pub(super) fn locals(function: &Function) -> impl Iterator<Item = &StackObject> {
    function.stack.iter().filter(|object| !object.id.fixed)
}

/// The objects that the code names, and those of the local block, which it may reach from another.
pub(crate) fn used_objects(function: &Function) -> FxHashSet<StackRef> {
    let in_block = locals(function).filter(|object| object.local_offset.is_some()).map(|object| object.id);
    abi::stack_operands(function).map(|(object, _)| object).chain(in_block).collect()
}

pub(crate) fn frame_alignment(function: &Function) -> u64 {
    locals(function).filter_map(|object| object.alignment).chain(function.frame.max_alignment).max().unwrap_or(1)
}

/// How far above the caller's stack register a realigned frame may start.
pub(super) fn padding(pair: &Pair<'_>) -> i64 {
    let alignment = if pair.programs[1].frame.is_bottom { 0 } else { frame_alignment(pair.function(Side::After)) };
    alignment.saturating_sub(STACK_ALIGNMENT) as i64
}

/// The objects that need room in the frame: the new ones, those that the input uses, and those that an access names.
fn live_objects<'f>(
    after: &'f Function,
    counterparts: &Counterparts<'_>,
    used: &FxHashSet<StackRef>,
) -> Vec<&'f StackObject> {
    let bases = after.instrs().flat_map(|instr| &instr.mem).map(|mem| &mem.base);
    let named =
        FxHashSet::from_iter(bases.filter_map(|base| if let MemBase::Stack(id) = base { Some(*id) } else { None }));
    let originals = originals(counterparts);
    let is_needed = |object: &StackObject| {
        named.contains(&object.id) || originals.get(&object.id).is_none_or(|old| used.contains(&old.id))
    };
    locals(after).filter(|object| !object.sgpr_spill && object.size > 0 && is_needed(object)).collect()
}

/// The first object that is not aligned, apart from the others, and below where a callee's frame starts.
fn flaw(pair: &Pair<'_>, counterparts: &Counterparts<'_>, live: &[&StackObject]) -> Option<String> {
    let (after, frame) = (pair.function(Side::After), &pair.programs[1].frame);
    let originals = originals(counterparts);
    let original = |object: &StackObject| originals.get(&object.id).copied();
    let size = |object: &StackObject| object.size.max(original(object).map_or(0, |old| old.size));
    let alignment =
        |object: &StackObject| object.alignment.max(original(object).and_then(|old| old.alignment)).unwrap_or(1);
    let range = |object: &StackObject| object.offset..object.offset.saturating_add_unsigned(size(object));
    let padding = padding(pair);
    // A dynamic allocation starts at the stack register, as a callee's frame does.
    let grows = (has_call(after) && after.frame.has_calls) || is_dynamic(pair.function(Side::Before));
    let top = if grows { (stack_growth(&pair.programs[1]) >> frame.scale) - padding } else { i64::MAX };
    let top = room::frame_size(after).map_or(top, |size| top.min(size));
    let arguments = Vec::from_iter(after.stack.iter().filter(|object| object.id.fixed && object.offset >= 0));
    let (mut in_order, mut overlapping, mut reach) = (live.to_vec(), FxHashSet::default(), i64::MIN);
    in_order.sort_by_key(|object| object.offset);
    for (at, object) in in_order.iter().enumerate() {
        let meets_next = in_order.get(at + 1).is_some_and(|next| next.offset < range(object).end);
        overlapping.extend((object.offset < reach || meets_next).then_some(object.id));
        reach = reach.max(range(object).end);
    }
    let is_misplaced = |object: &&&StackObject| {
        let collides = |argument: &&StackObject| {
            argument.offset < range(object).end.saturating_add(padding) && object.offset < range(argument).end
        };
        object.offset < 0
            || range(object).end > top
            || !(object.offset as u64).is_multiple_of(alignment(object))
            || overlapping.contains(&object.id)
            || arguments.iter().any(collides)
    };
    // A hand-written header may not say that the function has calls, and `llc` then aligns no more than a dword.
    let unit = if abi::key(&after.frame.other_keys, "adjustsStack") == Some("true") { STACK_ALIGNMENT } else { 4 };
    if grows && !(stack_growth(&pair.programs[1]) as u64).is_multiple_of(unit << frame.scale) {
        return Some("the stack register is aligned".to_owned());
    }
    live.iter()
        .find(is_misplaced)
        .map(|object| format!("{} is aligned, apart and below the stack register", Operand::Stack(object.id)))
}

/// Each local object of `before` that survives, with what it has become. `llc` numbers objects as they are listed.
pub(crate) fn counterparts<'f>(before: &'f Function, after: &'f Function) -> Counterparts<'f> {
    let keeps_ids = locals(before).zip(0..).all(|(old, position)| old.id.id == position)
        || locals(after).zip(0..).any(|(new, position)| new.id.id != position)
        || locals(before).zip(locals(after)).all(|(old, new)| old.id == new.id);
    let by_id = FxHashMap::from_iter(locals(after).map(|new| (new.id.id, new)));
    let pairs = locals(before).enumerate().filter_map(|(position, old)| {
        let id = if keeps_ids { old.id.id } else { position as u32 };
        Some((old, *by_id.get(&id)?))
    });
    pairs.collect()
}
