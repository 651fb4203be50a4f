//! Whether the input has, for each byte of an access and in each of its lanes, an access that vouches for it.

use std::cell::LazyCell;

use waveproof_isa::alias::{self, Apart};
use waveproof_isa::value::{Input, Space, Val};
use waveproof_machine::Access;

use super::forms::Form;
use super::{Checker, Covering, is_reached, may_share_space, may_trap};
use crate::{Runs, Side, Verdict};

pub(super) const PROMISE: &str = "where a memory operand holds";

fn touches((other, above): &Covering, byte: i64) -> bool {
    (0..other.bytes.into()).contains(&(above + byte))
}

/// Whether `access` is a load that stays within the aligned block in which `other` begins.
fn widens(access: &Access<'_>, (other, above): &Covering) -> bool {
    (!access.writes && (*above, other.start % access.bytes) == (0, 0))
        && !other.claims.is_empty()
        && other.claims.iter().all(|claim| claim.alignment >= access.bytes.into())
}

/// Whether what `access` says may hide a store from it, where the input may load the same bytes without saying so.
fn hides_store(runs: &Runs<'_, '_>, access: &Access<'_>) -> bool {
    let is_hidden = |other: &Access| match access.is_constant() {
        true => !other.is_constant(),
        false => {
            other.writes
                && alias::apart(&access.claims, &other.claims, true, runs.pair.programs[0].module) == Apart::Yes
        }
    };
    runs.of(Side::Before).accesses.iter().filter(|other| may_share_space(access, other)).any(is_hidden)
}

/// The lanes in which `other` can stand for `access`: both are plain, or they are the same event.
fn standing_for<'d>(access: &Access<'d>, other: &Access<'d>) -> Val<'d> {
    match (other.event, access.event) {
        (None, None) => other.lanes,
        (Some(ours), Some(theirs)) => other.lanes & ours.eq(theirs),
        _ => other.lanes.lit(0),
    }
}

impl<'r, 'd> Checker<'_, 'r, 'd> {
    /// `kept` are those of `covering` from which all that `access` says follows. `promises` is whether it says anything
    /// that its address does not show, and `is_disputed` whether that fails to follow from some others.
    pub(super) fn each_byte(
        &mut self,
        access: &Access<'d>,
        covering: &[Covering<'r, 'd>],
        kept: &[Covering<'r, 'd>],
        (promises, is_disputed): (bool, bool),
    ) {
        let runs = self.runs;
        let may_hide_store = LazyCell::new(|| promises && hides_store(runs, access));
        let mut done = Vec::new();
        for byte in 0..access.bytes.into() {
            // What is said of a neighbour does not outweigh what is said of the byte itself.
            let may_widen = !is_disputed || !covering.iter().any(|found| touches(found, byte));
            // The input may also load the byte through another term, so no promise that hides a store extends to it.
            let reaches = |found: &&Covering<'r, 'd>| {
                touches(found, byte) || (may_widen && widens(access, found) && !*may_hide_store)
            };
            let reaching =
                |all: &[Covering<'r, 'd>]| Vec::from_iter(all.iter().filter(reaches).map(|(other, _)| *other));
            let (all, vouching) = (reaching(covering), reaching(kept));
            if all.is_empty() {
                return self.object(Verdict::Unknown, "an access that the input does not make", access.instr);
            }
            let is_safe = |other: &&Access<'d>| self.is_dereferenceable(access, other);
            // Each arm of a merged tail has the address only in its own lanes.
            let is_whole = |other: &&Access<'d>| {
                other.address.width() == access.address.width()
                    && access.address.domain().distance(access.address.id(), other.address.id()).is_some()
            };
            let is_free = (!access.writes && access.event.is_none() && vouching.iter().any(is_safe))
                && (vouching.iter().any(is_whole) || all.iter().all(is_safe));
            // That an address is mapped does not keep it apart from a store.
            let holds_anywhere = is_free && (access.is_constant() || !self.has_stores);
            let mut needs = Vec::new();
            // If a part of a load is beyond the end of LDS, all of it gives 0.
            let is_narrower = |other: &&Access<'d>| Form::of(other).bytes() < Form::of(access).bytes();
            let may_spoil = matches!(access.space, Space::Local | Space::Region) && all.iter().any(is_narrower);
            if access.writes || (!is_free && (may_trap(access) || may_spoil || access.is_constant())) {
                // A store shows that its bytes are mapped.
                let stores = all.iter().filter(|other| other.writes && !access.writes && !access.is_constant());
                let as_early =
                    |other: &&Access<'d>| standing_for(access, other) & self.is_as_early(access, other, promises);
                let made = vouching.iter().chain(stores).map(as_early).fold(access.lanes.lit(0), |any, it| any | it);
                needs.push((
                    if access.writes { "whether a store is made" } else { "whether a load is made" },
                    made,
                    None,
                ));
            }
            if is_free
                && self.fills_wave
                && may_trap(access)
                && !self.obligations.graph.terms().is_uniform(access.address.id())
            {
                // A lane that is off at entry has no address to speak of.
                let made = vouching.iter().fold(self.at_entry(), |any, other| any | standing_for(access, other));
                needs.push(("whether a load is made", made, self.helper_lanes()));
            }
            if !access.writes && (is_disputed || access.event.is_some() || (promises && !holds_anywhere)) {
                let made = vouching.iter().map(|other| standing_for(access, other) & is_reached(access, other));
                let made = made.fold(access.lanes.lit(0), |any, lanes| any | lanes);
                let is_plain = !is_disputed && access.event.is_none();
                needs.push((PROMISE, made, self.helper_lanes().filter(|_| is_plain)));
            }
            for (what, mut made, excused) in needs {
                // A uniform address is mapped for all lanes, but what one lane promises about stores is its own.
                let is_own =
                    || what == PROMISE && (matches!(access.space, Space::Private | Space::Flat) || *may_hide_store);
                let is_shared = !access.writes && self.obligations.graph.terms().is_uniform(access.address.id());
                if is_shared && (access.lanes & !made).known() != Some(0) && !is_own() {
                    made = made.any();
                }
                let made = excused.map_or(made, |lanes| made | lanes);
                if !done.contains(&made.id()) {
                    done.push(made.id());
                    self.only_where(what, access, access.lanes, made);
                }
            }
        }
    }

    /// Those that are off at entry. LLVM lets a load run in them that only the live lanes need, so nothing uses its result.
    fn helper_lanes(&self) -> Option<Val<'d>> {
        self.runs.pair.programs[0].needs_helpers().then(|| !self.at_entry())
    }

    pub(super) fn at_entry(&self) -> Val<'d> {
        Val::input(self.runs.layout.domain(), self.runs.pair.target.wave_size(), Input::Exec).mask_bit()
    }

    /// Whether `other` says that its bytes can be loaded anywhere.
    fn is_dereferenceable(&self, access: &Access<'d>, other: &Access<'d>) -> bool {
        // Its address is simplified for its own lanes, and so may be only one arm of the pointer that is meant.
        let is_settled = |test: &Val<'d>| test.assuming(other.lanes).known().is_some();
        (!other.claims.is_empty() && other.event.is_none())
            && other.claims.iter().all(|claim| claim.is_dereferenceable)
            && (other.lanes.id() == access.lanes.id() || !self.runs.of(Side::Before).selectors.iter().any(is_settled))
            && (other.loops_left <= access.loops_left
                || !self.obligations.may_change_in_loop(self.runs, &[other.address.id()]))
    }

    /// The condition under which `other` is made if `access` is: nothing between them may fail to come back. A store
    /// to a variable does no harm ahead of that, unless it `promises` something.
    fn is_as_early(&self, access: &Access<'d>, other: &Access<'d>, promises: bool) -> Val<'d> {
        match other.stops.id() == access.stops.id() || (access.writes && access.is_local && !promises) {
            true => access.lanes.lit(1),
            // A callee may free memory, even if that is constant while it lasts.
            false if self.has_calls && !access.writes => access.stops.eq(other.stops),
            false => is_reached(access, other),
        }
    }
}
