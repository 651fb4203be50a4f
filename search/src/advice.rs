//! Tests the goals that structure leaves open, before and while the solver works on them.

use waveproof_isa::concrete::EntryState;
use waveproof_isa::value::Id;
use waveproof_refine::{Advisor, Choices, Differs, Obligations, Open, Outcome, Replay, Side, Solver, Step};
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{Graph, Terms};
use waveproof_smt::merge::Guesses;

use crate::choices::{Strategy, choose};
use crate::sampling::{Sampler, aligned, promises_alignment, with_room_for_callers};
use crate::testing::Test;
use crate::twins;

/// States that are tried before the solver, and before it is given arithmetic or after it has given up.
const EARLY_TESTS: usize = 3;
const LATE_TESTS: usize = 40;
/// The instructions of the input, summed over the replays of models.
const REPLAY_BUDGET: usize = 2000;
/// Enough to get from a model with unknown functions to one with arithmetic.
const FEWEST_REPLAYS: usize = 4;
/// From so many instructions, terms that look equal are proved so one by one. In fewer, wrong guesses cost more than
/// that saves.
const LONG: usize = 600;
/// A test keeps every term in every lane, so beyond this many terms it would take too much memory.
const MAX_TESTED_TERMS: usize = 30_000;

pub(crate) enum Found {
    Verdict(Outcome),
    Counterexample(EntryState, Step),
    Nothing(Box<Open>),
}

struct Tester<'a, 's> {
    replay: &'a Replay<'a>,
    requirements: &'a [Id],
    tests: Vec<(&'s EntryState, Test<'s>)>,
    /// The goals that are not plainly met, once the choices are made.
    open: Vec<Goal>,
    sampler: Sampler,
    has_tested_late: bool,
    counterexample: Option<(EntryState, Step)>,
    /// For the solver's models.
    replays_left: usize,
}

pub(crate) fn search(
    graph: &Graph,
    obligations: &Obligations<'_>,
    replay: &Replay<'_>,
    solver: Solver<'_>,
    prefers_uniform: bool,
) -> Found {
    let mut sampler = Sampler::new(&graph.terms(), prefers_uniform, 0).heeding(replay.pair().function(Side::After));
    let wave_size = graph.terms().wave_size;
    let count = if graph.terms().len() > MAX_TESTED_TERMS { 0 } else { EARLY_TESTS };
    let states: Vec<EntryState> = (0..count).map(|_| sampler.state()).collect();
    let (requirements, mut tests) =
        (obligations.requirements(), Vec::from_iter(states.iter().map(|state| (state, Test::new(state, wave_size)))));
    tests.retain_mut(|(_, test)| test.meets(&graph.terms(), requirements));
    let size = replay.pair().function(Side::Before).instrs().count().max(1);
    let mut tester = Tester {
        replay,
        requirements,
        tests,
        open: Vec::new(),
        sampler,
        has_tested_late: false,
        counterexample: None,
        replays_left: (REPLAY_BUDGET / size).max(FEWEST_REPLAYS),
    };
    let (differs, choices) = tester.best_choices(&mut graph.terms_mut(), obligations.goals());
    // A kernel's queries cost more than its tests.
    if differs > Differs::InFreeBits && tester.sampler.is_for_kernel() {
        tester.test_more(&graph.terms());
    }
    if let Some((state, step)) = tester.counterexample {
        return Found::Counterexample(state, step);
    }
    match obligations.discharge(&choices, solver, &mut tester) {
        Ok(outcome) => Found::Verdict(outcome),
        Err(open) => {
            tester.test_more(&graph.terms());
            tester.counterexample.map_or(Found::Nothing(open), |(state, step)| Found::Counterexample(state, step))
        }
    }
}

impl Tester<'_, '_> {
    /// Those that the tests speak least against, and what the tests say.
    fn best_choices(&mut self, terms: &mut Terms, goals: &[Goal]) -> (Differs, Choices) {
        let (mut best, mut replayed) = (None::<(Differs, Choices, Vec<Goal>)>, [false; EARLY_TESTS]);
        for strategy in Strategy::all(terms, goals) {
            let choices = choose(terms, goals, strategy);
            let mut open = choices.apply(terms, goals);
            open.retain(|goal| !terms.simplifies() || !goal.is_met());
            let mut worst = Differs::No;
            for ((state, test), replayed) in self.tests.iter_mut().zip(&mut replayed) {
                let differs = open.iter().map(|&goal| test.difference(terms, goal)).max().unwrap_or(Differs::No);
                if differs > Differs::InFreeBits && !std::mem::replace(replayed, true) && self.replay.refutes(state) {
                    self.counterexample = Some((state.clone(), Step::Testing));
                    return (differs, choices);
                }
                worst = worst.max(differs);
            }
            best = best.filter(|(least, ..)| *least <= worst).or(Some((worst, choices, open)));
            if worst == Differs::No {
                break;
            }
        }
        let (differs, choices, open) = best.expect("there is a strategy");
        self.open = open;
        (differs, choices)
    }

    /// Runs the late tests, once.
    fn test_more(&mut self, terms: &Terms) {
        const MAX_REPLAYS: usize = 12;
        if std::mem::replace(&mut self.has_tested_late, true) || self.counterexample.is_some() {
            return;
        }
        let breaks = |state: &EntryState| {
            let mut test = Test::new(state, terms.wave_size);
            test.meets(terms, self.requirements)
                && self.open.iter().any(|&goal| test.difference(terms, goal) == Differs::Surely)
        };
        // Large functions get fewer tests, so that an open question costs a bounded time.
        let states = std::iter::repeat_with(|| self.sampler.state()).take(LATE_TESTS.min(60_000 / terms.len()));
        let found = states.filter(breaks).take(MAX_REPLAYS).find(|state| self.replay.refutes(state));
        self.counterexample = found.map(|state| (state, Step::Testing));
    }
}

impl Advisor for Tester<'_, '_> {
    fn differs(&mut self, terms: &Terms, goal: Goal) -> Differs {
        self.tests.iter_mut().map(|(_, test)| test.difference(terms, goal)).max().unwrap_or(Differs::No)
    }

    fn consider(&mut self, terms: &Terms, states: &[EntryState], step: Step) {
        if self.counterexample.is_none() {
            let states = &states[..states.len().min(self.replays_left)];
            self.replays_left -= states.len();
            let kernel = self.replay.pair().function(Side::After);
            let dispatch = states.first().and_then(|model| self.sampler.dispatch_like(model, kernel));
            let found = states
                .iter()
                .cloned()
                .map(with_room_for_callers)
                .chain(dispatch)
                // The solver does not know what alignments the input promises.
                .chain(states.first().cloned().map(aligned).filter(|_| promises_alignment(self.replay.pair())))
                .find(|state| self.replay.refutes(state));
            self.counterexample = found.map(|state| (state, step));
            self.test_more(terms);
        }
    }

    fn guesses(&mut self, terms: &Terms, goals: &[Goal]) -> Guesses {
        let pair = self.replay.pair();
        let is_long = !pair.is_generic() && pair.function(Side::Before).instrs().count() >= LONG;
        let is_wanted = terms.simplifies() && (is_long || terms.len() > MAX_TESTED_TERMS);
        if is_wanted { twins::guesses(terms, goals, &mut Sampler::new(terms, false, 4)) } else { Guesses::default() }
    }

    fn has_counterexample(&self) -> bool {
        self.counterexample.is_some()
    }
}
