//! Pairs the events of two runs, and adds the goals of each pair.

use rustc_hash::FxHashMap;
use waveproof_isa::value::{Id, Val};
use waveproof_machine::{Event, EventKind, Label, Stream};
use waveproof_smt::graph::{TRUE, Traits};

use crate::boundary::{Boundary, Comparison, corresponds};
use crate::goals::{CHOSEN, narrowed};
use crate::{Obligations, Outcome, Rounds, Runs, Side, Verdict};

/// Beyond this many pairs of events, only those that plainly correspond are compared.
const MAX_PAIRINGS: usize = 20_000;

impl<'d> Obligations<'d> {
    /// The conditions of the two runs under which an unrolled proof has to hold. If the output has loops of its own,
    /// those may stop at the bound where the input goes on.
    pub(crate) fn within_bound(&self, runs: &Runs<'_, 'd>) -> (Id, Id) {
        let finishes = |side| (!runs.of(side).unfinished & runs.of(side).has_finished()).id();
        if runs.pair.has_same_loops() { (TRUE, TRUE) } else { (finishes(Side::Before), finishes(Side::After)) }
    }

    /// The same, for what comes after so many loops of a generic pair have been cut at their bounds. The cuts are events,
    /// so what comes before one has to agree on all states.
    pub(crate) fn after_cuts(&self, runs: &Runs<'_, 'd>, cuts: usize) -> (Id, Id) {
        let so_far = |side| runs.of(side).finished.get(cuts).map_or(TRUE, |finished| finished.id());
        if runs.pair.has_same_loops() { (so_far(Side::Before), so_far(Side::After)) } else { self.within_bound(runs) }
    }

    pub(crate) fn events(&mut self, runs: &Runs<'_, 'd>) {
        let (before, after) = (runs.of(Side::Before), runs.of(Side::After));
        if let (Rounds::Unroll(bound) | Rounds::Count(bound), false) =
            (runs.reading.rounds, (before.unfinished | after.unfinished).known() == Some(0))
        {
            self.bound = Some(bound);
            self.source = ("whether a loop ends", None);
            // The states on which the input goes on are left out, and it could choose to.
            if !runs.pair.has_same_loops() && self.graph.terms().has(before.unfinished.id(), Traits::CHOICE) {
                self.object(Outcome::because(Verdict::Unknown, "an undefined value decides whether a loop ends"));
            }
            if runs.pair.has_same_loops() && before.finished.len() != after.finished.len() {
                self.object(Outcome::because(Verdict::Unknown, "loops that do not correspond"));
            } else if runs.pair.has_same_loops() && !runs.pair.is_generic() {
                self.push(TRUE, before.unfinished.id(), after.unfinished.id());
            }
            if before.is_cut_short || after.is_cut_short {
                self.object(Outcome::because(
                    Verdict::Unknown,
                    "a loop that has no invariant and does not end within the bound",
                ));
            }
        }
        for stream in [Stream::Main, Stream::Positions, Stream::Exports] {
            let counts = |event: &&Event| {
                event.stream == stream && (event.kind != EventKind::Bound || runs.pair.has_same_loops())
            };
            let of = |side| Vec::from_iter(runs.of(side).events.iter().filter(counts));
            self.stream(runs, &of(Side::Before), &of(Side::After));
        }
    }

    fn stream(&mut self, runs: &Runs<'_, 'd>, sources: &[&Event<'d>], targets: &[&Event<'d>]) {
        // With undefined branch conditions, which events pair up depends on a choice. Position is the obvious one.
        let is_open = |event: &Event| self.graph.terms().has(event.path.id(), Traits::CHOICE);
        let may_coincide = |(a, b): (&&Event<'d>, &&Event<'d>)| {
            let meets = a.path.id() == b.path.id()
                || is_open(a)
                || (a.path & b.path & a.number.eq(b.number)).known() != Some(0);
            corresponds(a.kind, b.kind) && meets && self.loops_agree(runs, a, b)
        };
        if sources.len() == targets.len() && sources.iter().zip(targets).all(may_coincide) {
            return sources.iter().zip(targets).for_each(|(source, target)| self.one_to_one(runs, source, target));
        }
        let by_place: FxHashMap<_, _> =
            targets.iter().map(|target| ((target.path.id(), target.number.id()), *target)).collect();
        // Each event of the input must be met by one of the output with its number. A run ends with an exit or by going
        // round a loop, and those see the other streams, so the output then has no further events.
        for source in sources {
            let twin = match source.kind {
                EventKind::Bound => {
                    targets.iter().copied().find(|target| (target.kind, target.cuts) == (source.kind, source.cuts))
                }
                EventKind::LoopEntry(_) | EventKind::LoopBack(_) => targets
                    .iter()
                    .copied()
                    .find(|target| corresponds(source.kind, target.kind) && self.loops_agree(runs, source, target)),
                _ => by_place
                    .get(&(source.path.id(), source.number.id()))
                    .copied()
                    .filter(|twin| corresponds(source.kind, twin.kind)),
            };
            match twin {
                Some(target) => self.one_to_one(runs, source, target),
                None if sources.len() * targets.len() > MAX_PAIRINGS => {
                    return self.unpaired(source, "too many effects to pair");
                }
                None => self.one_of(runs, source, targets),
            }
        }
        let is_loop = |event: &&&Event| matches!(event.kind, EventKind::LoopBack(_));
        if sources.iter().filter(is_loop).count() != targets.iter().filter(is_loop).count() {
            self.object(Outcome::because(Verdict::Unknown, "loops that do not correspond"));
        }
    }

    /// Whether the two events are of loops that an invariant pairs, if they are of loops.
    fn loops_agree(&self, runs: &Runs<'_, 'd>, source: &Event<'d>, target: &Event<'d>) -> bool {
        match (source.kind, target.kind, runs.reading.rounds) {
            (
                EventKind::LoopEntry(a) | EventKind::LoopBack(a),
                EventKind::LoopEntry(b) | EventKind::LoopBack(b),
                Rounds::Induction(all),
            ) => all.of([a, b]).is_some(),
            _ => true,
        }
    }

    fn unpaired(&mut self, event: &Event<'d>, reason: &str) {
        let outcome = Outcome::because(Verdict::Unknown, reason);
        self.object(event.instr.map_or(outcome.clone(), |instr| outcome.at(instr)));
    }

    fn one_to_one(&mut self, runs: &Runs<'_, 'd>, source: &Event<'d>, target: &Event<'d>) {
        let first = self.goals.len();
        (self.path, self.after_path) = self.after_cuts(runs, source.cuts);
        self.source = ("whether and when an effect happens", source.instr.or(target.instr));
        // A generic function that meets `unreachable` has no exit, and the output may then do anything.
        if runs.pair.is_generic() && matches!(source.kind, EventKind::Exit { .. }) {
            let (_, leaves) = narrowed(&mut self.graph.terms_mut(), source.path.id(), TRUE, target.path.id());
            self.push(source.path.id(), TRUE, leaves);
        } else {
            self.push(TRUE, source.path.id(), target.path.id());
        }
        let path = if self.heeds_last_round { source.path & source.last_round } else { source.path };
        self.path = (path & Val::of(self.graph, self.path)).id();
        self.push(TRUE, source.number.id(), target.number.id());
        if let Err(reason) = self.event(runs, source, target) {
            self.unpaired(source, reason);
        }
        self.restrict(first, runs.of(Side::Before), source);
    }

    fn one_of(&mut self, runs: &Runs<'_, 'd>, source: &Event<'d>, targets: &[&Event<'d>]) {
        let (first, (finishes, after_finishes)) = (self.goals.len(), self.after_cuts(runs, source.cuts));
        let (mut met, path) = (source.path.lit(0), (source.path & Val::of(self.graph, finishes)).id());
        // The number goes into a condition of the output, where the input's choices would not be substituted.
        let is_settled = !self.graph.terms().has(source.number.id(), Traits::CHOICE);
        // Nor would its picks of payloads, so they must leave the number as it is.
        (self.path, self.after_path) = (path, after_finishes);
        self.pin(source.number.id());
        let is_cut = matches!(source.kind, EventKind::LoopEntry(_) | EventKind::LoopBack(_));
        for target in targets.iter().filter(|target| is_settled && !is_cut && corresponds(source.kind, target.kind)) {
            let meets = target.path & source.number.eq(target.number);
            if (source.path & meets).known() == Some(0) {
                continue;
            }
            (self.path, self.after_path) = (path, (meets & Val::of(self.graph, after_finishes)).id());
            let mark = self.goals.len();
            match self.event(runs, source, target) {
                Ok(()) => met = met | meets,
                Err(_) => {
                    self.goals.truncate(mark);
                    self.sources.truncate(mark);
                    self.granted.truncate(mark);
                }
            }
        }
        if met.known() == Some(0) && source.path.known() == Some(1) {
            return self.unpaired(source, "an effect is missing, moved or of another kind");
        }
        (self.path, self.after_path, self.source) =
            (path, after_finishes, ("whether and when an effect happens", source.instr));
        self.push(TRUE, TRUE, met.id());
        self.restrict(first, runs.of(Side::Before), source);
    }

    fn event(&mut self, runs: &Runs<'_, 'd>, before: &Event<'d>, after: &Event<'d>) -> Result<(), &'static str> {
        let (boundary, mut objection) =
            (Boundary { pair: runs.pair, layouts: (runs.layout, runs.layout), events: (before, after) }, None);
        let mut comparisons = boundary.comparisons(&mut objection)?;
        comparisons.extend(boundary.precautions());
        if before.memory.iter().map(|seen| seen.space).ne(after.memory.iter().map(|seen| seen.space)) {
            return Err("an effect that orders other memory");
        }
        objection.into_iter().for_each(|objection| self.object(objection));
        let (instr, mut said) = (before.instr.or(after.instr), self.say_something);
        for Comparison { label, lanes, pieces, if_kept } in comparisons {
            self.source = (if let Label::Other(what) = label { what } else { "a register" }, instr);
            let is_operand = before.operands.iter().any(|operand| operand.label == label);
            for (ours, theirs) in pieces {
                let mut lanes = lanes.unwrap_or(before.path.lit(1));
                // A condition with a choice in it would hold for some state, whatever is chosen.
                let has_choice = |id: Id| self.graph.terms().has(id, CHOSEN);
                let is_settled = |value: Val| !has_choice(value.assuming(lanes).id());
                if let Some(entry) = if_kept.filter(|_| ours.id() != theirs.id() && is_settled(ours)) {
                    lanes = lanes & ours.assuming(lanes).eq(entry);
                }
                self.say_something = false;
                self.value(lanes.id(), ours.id(), theirs.id());
                said |= self.say_something
                    && (is_operand
                        || boundary.falls_into_epilog()
                        || before.kind != EventKind::Use
                            && !matches!(
                                before.kind,
                                EventKind::Exit { exit: None | Some(waveproof_isa::decode::Exit::EndProgram), .. }
                            ));
            }
        }
        self.source = ("memory", instr);
        for (ours, theirs) in before.memory.iter().zip(&after.memory) {
            self.stores(ours.stores.id(), theirs.stores.id(), runs.pair.is_generic());
        }
        if let (
            Rounds::Induction(invariants),
            EventKind::LoopEntry(head) | EventKind::LoopBack(head),
            EventKind::LoopEntry(other) | EventKind::LoopBack(other),
        ) = (runs.reading.rounds, before.kind, after.kind)
        {
            self.source = ("what a loop carries", runs.pair.function(Side::Before).blocks[head].instrs.last());
            self.invariant(runs, invariants.of([head, other]).ok_or("loops that do not correspond")?, [before, after]);
        }
        self.say_something = said || matches!(before.kind, EventKind::Effect(_) | EventKind::Opaque(_));
        Ok(())
    }
}
