//! What holds of an access only at its own place in the code: a range, that nothing has clobbered its bytes, that it is
//! their last use, and that the scalar cache serves it.

use std::cmp::Ordering;

use waveproof_isa::alias::{LAST_USE, NOT_CLOBBERED};
use waveproof_isa::value::{Id, Space, Val, signed};
use waveproof_machine::{Access, EventKind};

use super::{Checker, Covering, forms, memory_op};
use crate::Side;

const RANGE: &str = "!range";

impl<'r, 'd> Checker<'_, 'r, 'd> {
    /// Whether the text of `access` says so. Its claims may be inherited.
    fn says(&self, side: Side, access: &Access<'d>, note: &str) -> bool {
        self.runs.pair.programs[side as usize].claims(access.instr).iter().any(|claim| claim.note(note).is_some())
    }

    fn is_last_use(&self, side: Side, access: &Access<'d>) -> bool {
        self.says(side, access, LAST_USE) || forms::Form::of(access).discards(self.runs.pair.target)
    }

    /// The addresses of what a last use may harm: the stores ahead of it and the loads behind it that may share a byte with it.
    fn exposed(&self, side: Side, access: &Access<'d>) -> Vec<(bool, Id)> {
        let all = &self.runs.of(side).accesses;
        let may_meet = |other: &&Access<'d>| {
            let is_near = |bits| {
                (1 - i64::from(other.bytes)..access.bytes.into()).contains(&signed(bits, access.address.width()))
            };
            let distance = || access.address.domain().distance(other.address.id(), access.address.id());
            let is_alike = (other.space, other.address.width()) == (access.space, access.address.width());
            (if is_alike { distance().is_none_or(is_near) } else { [other.space, access.space].contains(&Space::Flat) })
                && (other.lanes & access.lanes).known() != Some(0)
        };
        let at_risk = all.iter().filter(|other| match std::ptr::from_ref(*other).cmp(&std::ptr::from_ref(access)) {
            Ordering::Less => other.writes,
            Ordering::Equal => false,
            Ordering::Greater => !other.writes,
        });
        at_risk.filter(may_meet).map(|other| (other.writes, other.address.id())).collect()
    }

    /// Requires a load of the input, in the same lanes, for which the condition that `mark` gives holds.
    fn in_place(
        &mut self,
        access: &Access<'d>,
        covering: &[Covering<'r, 'd>],
        mark: impl Fn(&Self, &Access<'d>) -> Option<Val<'d>>,
    ) {
        let marked = covering.iter().filter(|(other, _)| !other.writes).filter_map(|(other, _)| mark(self, other));
        let mut made = marked.fold(access.lanes.lit(0), |any, lanes| any | lanes);
        if memory_op(access.instr).is_scalar() && (access.lanes & !made).known() != Some(0) {
            made = made.any();
        }
        self.only_where("where a flag or the cache of a load is right", access, access.lanes, made);
    }

    pub(super) fn marks(&mut self, access: &Access<'d>, covering: &[Covering<'r, 'd>]) {
        let Some(value) = access.value else { return };
        let size = |access: &Access| (access.start, access.bytes, memory_op(access.instr).data.bytes);
        let in_epoch = |other: &Access<'d>| other.lanes & other.epoch.eq(access.epoch);
        // What is said of a value holds of a load that finds the same.
        let finds_same =
            |other: &Access<'d>| other.value.filter(|own| own.width() == value.width()).map(|own| own.eq(value));
        if self.says(Side::After, access, RANGE) {
            self.in_place(access, covering, |this, other| {
                let same = finds_same(other)
                    .filter(|_| this.says(Side::Before, other, RANGE) && size(other) == size(access))?;
                Some(if other.is_constant() { same } else { same & other.lanes })
            });
        }
        if self.says(Side::After, access, NOT_CLOBBERED) {
            self.in_place(access, covering, |this, other| {
                finds_same(other).filter(|_| this.says(Side::Before, other, NOT_CLOBBERED))
            });
        }
        if self.is_last_use(Side::After, access) {
            let exposed = self.exposed(Side::After, access);
            self.in_place(access, covering, |this, other| {
                let place = |it: &Access| (it.stops.id(), it.cuts, it.iteration);
                let is_alike = this.is_last_use(Side::Before, other) && place(other) == place(access);
                let mut given = this.exposed(Side::Before, other);
                let is_given = |own| given.iter().position(|it| it == own).map(|at| given.swap_remove(at)).is_some();
                (is_alike && exposed.iter().all(is_given)).then(|| in_epoch(other))
            });
        }
        if memory_op(access.instr).is_scalar() && self.may_be_stale(covering) {
            self.in_place(access, covering, |_, other| memory_op(other.instr).is_scalar().then(|| in_epoch(other)));
        }
    }

    /// The scalar cache sees neither the wave's vector stores nor those of a caller, nor those of others, which an event
    /// may let in.
    fn may_be_stale(&self, covering: &[Covering<'r, 'd>]) -> bool {
        let before = self.runs.of(Side::Before);
        let is_vector = |(other, _): &Covering| !other.is_constant() && !memory_op(other.instr).is_scalar();
        let lets_in = |event: &waveproof_machine::Event| {
            !event.memory.is_empty() && !matches!(event.kind, EventKind::Exit { .. })
        };
        let input = self.runs.pair.function(Side::Before);
        let has_caller = (input.info.is_some() || input.ir.is_some()) && !waveproof_isa::abi::is_entry(input);
        covering.iter().any(is_vector)
            && (has_caller
                || before
                    .accesses
                    .iter()
                    .any(|other| other.writes && matches!(other.space, Space::Global | Space::Flat))
                || before.events.iter().any(lets_in))
    }

    /// Those of the input that `access` may stand for, where some have cache bits or flags that others lack.
    pub(super) fn marked_twins(&self, access: &Access<'d>, covering: &[Covering<'r, 'd>]) -> Vec<&'r Access<'d>> {
        let marks = |other: &Access<'d>| {
            let claims = self.runs.pair.programs[0].claims(other.instr);
            let has = |note| claims.iter().any(|claim| claim.note(note).is_some());
            (forms::Form::of(other).operands.policy, [RANGE, NOT_CLOBBERED, LAST_USE].map(has))
        };
        let meets =
            |other: &&Access<'d>| other.writes == access.writes && (other.lanes & access.lanes).known() != Some(0);
        let mut all = covering.iter().map(|(other, _)| *other).filter(|other| other.writes == access.writes).map(marks);
        let differ = all.next().is_some_and(|first| all.any(|other| other != first));
        if differ { self.of_same_rank(access, covering, meets) } else { Vec::new() }
    }

    /// Among the accesses that `meets` accepts, the input's that stands where `access` does, or else all of those.
    fn of_same_rank(
        &self,
        access: &Access<'d>,
        covering: &[Covering<'r, 'd>],
        meets: impl Fn(&&Access<'d>) -> bool + Copy,
    ) -> Vec<&'r Access<'d>> {
        let ours = Vec::from_iter(covering.iter().map(|(other, _)| *other).filter(meets));
        let theirs = Vec::from_iter(
            self.runs
                .of(Side::After)
                .accesses
                .iter()
                .filter(|other| other.address.id() == access.address.id())
                .filter(meets),
        );
        let rank = theirs.iter().position(|other| std::ptr::eq(*other, access)).filter(|_| ours.len() == theirs.len());
        rank.map_or(ours.clone(), |rank| vec![ours[rank]])
    }
}
