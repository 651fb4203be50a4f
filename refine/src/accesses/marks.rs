//! What holds of an access only at its own place in the code: a range, that nothing has clobbered its bytes, that it is
//! their last use, and that the scalar cache serves it.

use waveproof_isa::alias::LAST_USE;
use waveproof_isa::decode::Verb;
use waveproof_isa::value::Space;
use waveproof_machine::{Access, EventKind};

use super::{Checker, Covering, forms, memory_op};
use crate::{Side, Verdict};

const RANGE: &str = "!range";
const NOT_CLOBBERED: &str = "\"amdgpu-noclobber\"";

impl<'r, 'd> Checker<'_, 'r, 'd> {
    /// Whether the text of `access` says so. Its claims may be inherited.
    fn says(&self, side: Side, access: &Access<'d>, note: &str) -> bool {
        self.runs.pair.programs[side as usize].claims(access.instr).iter().any(|claim| claim.note(note).is_some())
    }

    fn is_last_use(&self, side: Side, access: &Access<'d>) -> bool {
        self.says(side, access, LAST_USE) || forms::Form::of(access).discards(self.runs.pair.target)
    }

    fn follows_store(&self, side: Side, access: &Access<'d>) -> bool {
        let mut earlier = self.runs.of(side).accesses.iter().take_while(|other| !std::ptr::eq(*other, access));
        earlier.any(|other| {
            other.writes && other.address.id() == access.address.id() && (other.lanes & access.lanes).known() != Some(0)
        })
    }

    /// Requires an access of the input that `has_mark`, in the same lanes and with no event between.
    fn in_place(
        &mut self,
        access: &Access<'d>,
        covering: &[Covering<'r, 'd>],
        has_mark: impl Fn(&Self, &Access<'d>) -> bool,
    ) {
        let marked = covering.iter().map(|(other, _)| *other).filter(|other| !other.writes && has_mark(self, other));
        let mut made =
            marked.fold(access.lanes.lit(0), |any, other| any | (other.lanes & other.epoch.eq(access.epoch)));
        if memory_op(access.instr).is_scalar() && (access.lanes & !made).known() != Some(0) {
            made = made.any();
        }
        self.only_where("where a flag or the cache of a load is right", access, access.lanes, made);
    }

    pub(super) fn marks(&mut self, access: &Access<'d>, covering: &[Covering<'r, 'd>]) {
        if access.writes || matches!(memory_op(access.instr).verb, Verb::Atomic(_)) {
            return;
        }
        let size = |access: &Access| memory_op(access.instr).data.bytes;
        let is_constant = covering.iter().any(|(other, _)| other.is_constant());
        let has_range =
            |this: &Self, other: &Access<'d>| this.says(Side::Before, other, RANGE) && size(other) == size(access);
        if self.says(Side::After, access, RANGE)
            && !(is_constant && covering.iter().any(|(other, _)| has_range(self, other)))
        {
            self.in_place(access, covering, has_range);
        }
        if self.says(Side::After, access, NOT_CLOBBERED) && self.follows_store(Side::After, access) {
            self.in_place(access, covering, |this, other| {
                this.says(Side::Before, other, NOT_CLOBBERED) && this.follows_store(Side::Before, other)
            });
        }
        if self.is_last_use(Side::After, access) {
            let count = |side| {
                let there =
                    self.runs.of(side).accesses.iter().filter(|other| other.address.id() == access.address.id());
                there.filter(|other| self.is_last_use(side, other)).count()
            };
            if count(Side::After) > count(Side::Before).max(1) {
                self.object(Verdict::Unknown, "a load is marked as the last use of its memory", access.instr);
            }
            self.in_place(access, covering, |this, other| {
                this.is_last_use(Side::Before, other) && other.stops.id() == access.stops.id()
            });
        }
        if memory_op(access.instr).is_scalar() && self.may_be_stale(covering) {
            self.in_place(access, covering, |_, other| memory_op(other.instr).is_scalar());
        }
    }

    /// The scalar cache sees neither the wave's vector stores nor those of a caller, nor those of others, which an event
    /// may let in.
    fn may_be_stale(&self, covering: &[Covering<'r, 'd>]) -> bool {
        let before = self.runs.of(Side::Before);
        let is_vector_load =
            |(other, _): &Covering| !other.writes && !other.is_constant() && !memory_op(other.instr).is_scalar();
        let lets_in = |event: &waveproof_machine::Event| {
            !event.memory.is_empty() && !matches!(event.kind, EventKind::Exit { .. })
        };
        covering.iter().any(is_vector_load)
            && (self.runs.pair.function(Side::Before).info.as_ref().is_some_and(|info| !info.is_entry_function)
                || before
                    .accesses
                    .iter()
                    .any(|other| other.writes && matches!(other.space, Space::Global | Space::Flat))
                || before.events.iter().any(lets_in))
    }

    /// Those of the input that `access` may stand for, where some have cache bits or flags that others lack.
    pub(super) fn marked_twins(&self, access: &Access<'d>, covering: &[Covering<'r, 'd>]) -> Vec<&'r Access<'d>> {
        let marks = |other: &Access<'d>| {
            let has = |note| self.says(Side::Before, other, note);
            (forms::Form::of(other).operands.policy, [RANGE, NOT_CLOBBERED, LAST_USE].map(has))
        };
        let meets =
            |other: &&Access<'d>| other.writes == access.writes && (other.lanes & access.lanes).known() != Some(0);
        let mut all = covering.iter().map(|(other, _)| *other).filter(|other| other.writes == access.writes).map(marks);
        let differ = all.next().is_some_and(|first| all.any(|other| other != first));
        if differ { self.of_same_rank(access, covering, meets) } else { Vec::new() }
    }
}
