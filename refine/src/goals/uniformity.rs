//! A function that takes a vector as a scalar claims that its lanes agree. The input's claims help to prove the goals that
//! they are sure to reach, and the output's have to follow from them.

use rustc_hash::FxHashMap;
use waveproof_isa::decode::Kind;
use waveproof_isa::value::{Id, Input};
use waveproof_machine::{Event, EventKind, Run, Uniformity};
use waveproof_smt::graph::{Head, TRUE, Traits};

use super::Obligations;
use crate::choices::{with_one_undefined, with_uniform_undefined};

/// What is said behind a loop holds only in its last iteration. Even of a value that never changes, as the loop may not end.
fn condition(uniform: &Uniformity<'_>) -> Id {
    (!uniform.last_round | uniform.holds).id()
}

/// The events that may not come back.
fn stops<'r, 'd>(run: &'r Run<'d>) -> Vec<&'r Event<'d>> {
    let is_assembly = |event: &Event| event.instr.is_some_and(|instr| Kind::of(instr.opcode) == Kind::InlineAsm);
    let is_stop = |event: &&Event| matches!(event.kind, EventKind::Call | EventKind::Opaque(_)) || is_assembly(event);
    run.events.iter().filter(is_stop).collect()
}

/// How far the claims of the input reach in the output.
pub(crate) struct Horizons<'r, 'd>([Vec<&'r Event<'d>>; 2]);

impl<'r, 'd> Horizons<'r, 'd> {
    pub fn of(before: &'r Run<'d>, after: &'r Run<'d>) -> Horizons<'r, 'd> {
        Horizons([before, after].map(stops))
    }

    /// How many of them are sure to be made where the output is behind the events that it `has_passed`.
    pub fn behind(&self, has_passed: impl Fn(&Event<'d>) -> bool) -> usize {
        let [old, new] = &self.0;
        old.get(new.partition_point(|event| has_passed(event))).map_or(usize::MAX, |next| next.uniformity)
    }
}

impl<'d> Obligations<'d> {
    pub(super) fn require_claims(&mut self, input: &Run<'d>) {
        for (place, claim) in (1..).zip(&input.uniformity).filter(|(_, it)| it.is_claimed) {
            let holds = condition(claim);
            if !self.graph.terms().has(holds, Traits::CHOICE | Traits::POISON) {
                self.requirements.push(holds);
                self.places.push(place);
            }
        }
    }

    /// A vector that the output newly takes as a scalar has to be uniform. One that only went into a descriptor need not be.
    pub(super) fn new_claims(&mut self, before: &Run<'d>, after: &Run<'d>) {
        self.source = ("a vector that is taken as a scalar", None);
        let ([given, made], horizons) = ([before, after].map(|run| self.shapes(run)), Horizons::of(before, after));
        let given = given.into_iter().zip(&before.uniformity).enumerate().rev();
        let first_places = FxHashMap::from_iter(given.map(|(at, (shape, old))| ((shape, old.is_claimed), at)));
        for (at, (shape, new)) in made.into_iter().zip(&after.uniformity).enumerate() {
            let granted = horizons.behind(|event| event.uniformity <= at);
            let is_given =
                |is_claimed| first_places.get(&(shape, is_claimed)).is_some_and(|&at| at < granted || !is_claimed);
            if !is_given(true) && !is_given(new.is_claimed) {
                let (first, holds) = (self.goals.len(), condition(new));
                let holds = with_uniform_undefined(&mut self.graph.terms_mut(), holds);
                self.push(TRUE, TRUE, holds);
                self.granted[first..].fill(granted);
            }
        }
    }

    /// The conditions of `run`, whichever undefined values they hold.
    fn shapes(&self, run: &Run<'d>) -> Vec<Id> {
        let all = Vec::from_iter(run.uniformity.iter().map(condition));
        let shapes = with_one_undefined(&mut self.graph.terms_mut(), &all);
        // Values that cancel each other once they are one leave no shape to compare.
        shapes.into_iter().zip(all).map(|(shape, own)| if shape == TRUE { own } else { shape }).collect()
    }

    /// Leaves the goals from number `first` on only what the input is sure to promise once it has come to `event`. It may
    /// never get past a call or an effect, and what it promises in a loop is worked out under an invariant yet to be shown.
    pub(crate) fn restrict(&mut self, first: usize, input: &Run<'d>, event: &Event<'d>) {
        if event.uniformity < input.uniformity.len() {
            let rest = &input.events[input.events.partition_point(|it| std::ptr::from_ref(it) < event)..];
            let stop = rest.iter().find(|it| !matches!(it.kind, EventKind::Use | EventKind::Access(_)));
            self.granted[first..].fill(stop.unwrap_or(event).uniformity);
        }
    }

    /// For a loop that carries the output's value where the input's is free, and the claim is about that.
    pub(super) fn drop_carried_claims(&mut self) {
        let terms = self.graph.terms();
        let is_carried = |id: &Id| matches!(terms.term(*id).head, Head::Input(Input::Carried { .. }));
        for requirement in self.requirements.iter_mut().filter(|it| terms.cone([**it]).iter().any(is_carried)) {
            *requirement = TRUE;
        }
    }
}
