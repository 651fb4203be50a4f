//! Gives each stack object its address, finds the spill and save slots, and checks a new layout.

use rustc_hash::FxHashSet;
use waveproof_mir::{Function, StackKind, StackObject, StackRef};

use super::{Frame, referenced, stack_growth};
use crate::machine::kind::Kind;
use crate::machine::{Result, Side, Unsupported};
use crate::value::{Input, Val};

const STACK_ALIGNMENT: u64 = 16;

impl<'d> Frame<'d> {
    /// A new address with the alignment and the high zero bits that LLVM counts on, and room for `size` bytes.
    fn symbolic_address(&mut self, input: Input, alignment: u64, size: u64) -> Result<Val<'d>> {
        let (bits, low) = (32 - self.target.frame_high_zero_bits(), alignment.max(1).ilog2());
        let Some(last) = (1u64 << bits).checked_sub(size).filter(|_| low < bits) else {
            return Err(Unsupported::new("a frame larger than scratch memory"));
        };
        let address = Val::input(self.domain, bits - low, input).zext(32) << low;
        self.requirements.push(address.ule(last));
        Ok(address)
    }

    pub(super) fn place_objects(&mut self) -> Result<()> {
        let [before, after] = self.functions;
        let is_placed = self.is_laid_out(Side::After);
        let locals = |function: &'d Function| function.stack.iter().filter(|object| !object.id.fixed);
        if is_placed && before.stack.iter().any(|object| object.kind == StackKind::VariableSized) {
            return Err(Unsupported::new("a variable-sized stack object"));
        }
        let counterparts = counterparts(before, after);
        let mut incoming = Val::constant(self.domain, 32, 0);
        self.base = Some(incoming);
        if !self.is_bottom && (is_placed || before.stack.iter().any(|object| object.id.fixed)) {
            let alignment =
                locals(after).filter_map(|object| object.alignment).chain(after.frame.max_alignment).max().unwrap_or(1);
            let padding = alignment.saturating_sub(STACK_ALIGNMENT);
            let end = after.stack.iter().map(|object| object.size.saturating_add(object.offset.max(0) as u64)).max();
            incoming =
                self.symbolic_address(Input::StackPointer, STACK_ALIGNMENT, end.unwrap_or(0).saturating_add(padding))?;
            let scaled = incoming << self.scale();
            self.stack_pointer = Some(scaled);
            let realigned = || {
                ((scaled + ((alignment - 1) << self.scale())) & (alignment << self.scale()).wrapping_neg())
                    >> self.scale()
            };
            self.base = Some(if padding > 0 { realigned() } else { incoming });
        }
        let used: FxHashSet<StackRef> = referenced(before, |_| true).collect();
        for (side, function) in self.functions.into_iter().enumerate() {
            let spilled: FxHashSet<StackRef> =
                referenced(function, |kind| matches!(kind, Kind::Spill { .. })).collect();
            for object in &function.stack {
                let original = if side == 0 {
                    Some(object.id)
                } else {
                    counterparts.iter().find(|(_, new)| new.id == object.id).map(|(old, _)| old.id)
                };
                let is_new = original.is_none() && !object.id.fixed && self.is_laid_out_by_pass();
                let was_slot = side == 1 && original.is_some_and(|id| self.is_slot(Side::Before, id));
                let is_scavenged = self.is_laid_out_by_pass()
                    && original.is_some_and(|id| !id.fixed && !used.contains(&id) && is_scavenging_slot(before, id));
                if object.kind == StackKind::SpillSlot
                    || spilled.contains(&object.id)
                    || is_new
                    || was_slot
                    || is_scavenged
                {
                    self.slots[side].push(object);
                }
                if object.id.fixed {
                    self.addresses[side].insert(object.id, incoming + object.offset as u64);
                }
            }
        }
        if is_placed {
            self.follow_layout(&counterparts, &used);
        }
        self.place_symbolically(&counterparts, &used)
    }

    fn follow_layout(&mut self, counterparts: &[(&'d StackObject, &'d StackObject)], used: &FxHashSet<StackRef>) {
        let base = self.base.expect("set with the stack pointer");
        for (old, new) in counterparts {
            self.addresses[0].insert(old.id, base + new.offset as u64);
        }
        let is_live = |object: &&StackObject| {
            let original = counterparts.iter().find(|(_, new)| new.id == object.id);
            !object.id.fixed
                && !object.sgpr_spill
                && object.size > 0
                && original.is_none_or(|(old, _)| used.contains(&old.id))
        };
        let live: Vec<&StackObject> = self.functions[1].stack.iter().filter(is_live).collect();
        let original =
            |object: &StackObject| counterparts.iter().find(|(_, new)| new.id == object.id).map(|(old, _)| *old);
        let size = |object: &StackObject| object.size.max(original(object).map_or(0, |old| old.size));
        let alignment =
            |object: &StackObject| object.alignment.max(original(object).and_then(|old| old.alignment)).unwrap_or(1);
        let range = |object: &StackObject| object.offset..object.offset.saturating_add_unsigned(size(object));
        // A callee's frame starts at the stack register.
        let has_call = !self.is_bottom && self.functions.iter().any(|function| function.frame.has_calls);
        let top = if has_call { stack_growth(self.functions[1]) >> self.scale() } else { i64::MAX };
        let top = top.min(Some(self.functions[1].frame.stack_size as i64).filter(|size| *size > 0).unwrap_or(i64::MAX));
        let is_misplaced = |object: &&&StackObject| {
            let collides = |other: &&StackObject| other.id != object.id && range(other).contains(&object.offset);
            object.offset < 0
                || range(object).end > top
                || !(object.offset as u64).is_multiple_of(alignment(object))
                || live.iter().any(collides)
        };
        self.misplaced = live.iter().find(is_misplaced).map(|object| object.id).filter(|_| self.is_laid_out_by_pass());
    }

    fn place_symbolically(
        &mut self,
        counterparts: &[(&'d StackObject, &'d StackObject)],
        used: &FxHashSet<StackRef>,
    ) -> Result<()> {
        let before = self.functions[0];
        let counterpart = |id| counterparts.iter().find(|(old, _)| old.id == id).map(|(_, new)| *new);
        let has_lifetimes = || before.instrs().any(|instr| instr.opcode == "LIFETIME_START");
        // `localstackalloc` fixes the distances between objects before the frame has a layout.
        let in_block: Vec<_> = counterparts.iter().filter_map(|(_, new)| Some((*new, new.local_offset?))).collect();
        let (mut block, mut extents) = (None, Vec::<(Val<'d>, u64)>::new());
        for object in before.stack.iter().filter(|object| {
            used.contains(&object.id) || counterpart(object.id).is_some_and(|new| new.local_offset.is_some())
        }) {
            if self.addresses[0].contains_key(&object.id) || object.sgpr_spill {
                continue;
            }
            let new = counterpart(object.id);
            if new.is_none() && has_lifetimes() {
                return Err(Unsupported::new("stack objects merged by their lifetimes"));
            }
            let local_offset = new.and_then(|new| new.local_offset);
            let (size, alignment) = match local_offset {
                Some(_) => in_block.iter().fold((0, 1), |(size, alignment), (new, offset)| {
                    (new.size.saturating_add_signed(*offset).max(size), new.alignment.unwrap_or(1).max(alignment))
                }),
                None => (object.size, object.alignment.unwrap_or(1)),
            };
            let start = match block.filter(|_| local_offset.is_some()) {
                Some(start) => start,
                None => {
                    let start = self.symbolic_address(Input::StackObject(object.id), alignment, size)?;
                    if !self.is_slot(Side::Before, object.id) {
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
            self.addresses[0].insert(object.id, address);
            self.addresses[1].extend(new.map(|new| (new.id, address)));
        }
        Ok(())
    }
}

fn is_scavenging_slot(function: &Function, object: StackRef) -> bool {
    let keys = function.info.iter().flat_map(|info| &info.other_keys);
    keys.into_iter().any(|(key, value)| {
        *key == "scavengeFI" && value.trim().trim_matches(['\'', '"']) == format!("%stack.{}", object.id)
    })
}

/// Each local object of `before` that survives, with what it has become. `llc` numbers objects as they are listed.
fn counterparts<'f>(before: &'f Function, after: &'f Function) -> Vec<(&'f StackObject, &'f StackObject)> {
    let locals = |function: &'f Function| function.stack.iter().filter(|object| !object.id.fixed);
    let keeps_ids = locals(before).zip(locals(after)).all(|(old, new)| old.id == new.id);
    let pairs = locals(before).enumerate().filter_map(|(position, old)| {
        let id = if keeps_ids { old.id.id } else { position as u32 };
        Some((old, locals(after).find(|new| new.id.id == id)?))
    });
    pairs.collect()
}
