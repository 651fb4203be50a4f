//! The steps of a check, cheapest first.

use std::path::PathBuf;
use std::time::Duration;

use waveproof_isa::concrete::EntryState;
use waveproof_isa::flow;
use waveproof_isa::target::Target;
use waveproof_isa::value::Id;
use waveproof_machine as machine;
use waveproof_mir::{Function, Operand, PhysReg, Reg};
use waveproof_refine::{
    Duties, Layout, Open, Outcome, Pair, Reading, Replay, Rounds, SOLVER_LIMIT, Setting, Side, Solver, Step, Verdict,
};
use waveproof_smt::graph::{Graph, Traits};
use waveproof_smt::solver::Limits;

use crate::advice::{Found, search};
use crate::alignment::Alignment;
use crate::attempt::{Attempt, unrolled};
use crate::glance::Glance;
use crate::guide::Shown;
use crate::invariants::{self, Fit};
use crate::minimize::minimize;
use crate::numbering::renumbering;
use crate::sampling::{Sampler, aligned, promises_alignment, with_all_registers};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Wall-clock stop for one solver query, behind the resource limit, and for shrinking a counterexample.
    pub timeout: Duration,
    /// The work that a solver may do on one query. Unlike time, it gives the same verdict on every run.
    pub resource_limit: u32,
    /// How many times the body of a loop without an invariant may run.
    pub loop_bound: u32,
    /// Where to write each query as SMT-LIB.
    pub emit_smt: Option<PathBuf>,
    /// Off, every term goes to the solver as the machine built it.
    pub simplify: bool,
    /// Off, a counterexample is reported as found, without the search for a smaller one.
    pub minimize: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            timeout: Duration::from_secs(10),
            resource_limit: 2_000_000,
            loop_bound: 3,
            emit_smt: None,
            simplify: true,
            minimize: true,
        }
    }
}

/// States on which both functions are run when nothing else has decided.
const BLIND_TESTS: u32 = 14;
/// The same, with loops that go round often, and how often at least and at most.
const LONG_RUNS: u32 = 3;
const LONG_COUNTS: [u64; 2] = [300, 70_000];
/// The same, with registers that are aligned addresses.
const ALIGNED_TESTS: usize = 20;

const LARGE_TERMS: usize = 5000;
/// A long run is left out if its count times the size of the function is more.
const MAX_LONG_STEPS: u64 = 1_000_000;

/// Checks pairs of functions. It is cheap to make and stays on one thread.
pub struct Prover {
    options: Options,
}

struct Check<'a> {
    options: &'a Options,
    pair: &'a Pair<'a>,
    glance: Glance,
    replay: Replay<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Loops {
    ByInduction,
    /// For loops that a pass has rotated, by moving code between the head and what comes before it.
    ByLateInduction,
    Unrolled,
    /// Unrolled, with counters that leap ahead.
    Leaping,
}

/// How far one treatment of loops got.
struct Progress<'a> {
    outcome: Outcome,
    fit: Fit,
    replay: Replay<'a>,
    needs_uniform: bool,
}

impl Prover {
    pub fn new(options: Options) -> Prover {
        Prover { options }
    }

    /// Does `after` refine `before`? The outcome does not depend on earlier checks.
    pub fn check(&mut self, before: &Function, after: &Function, target: &Target) -> Outcome {
        let pair = Pair::new(before, after, Setting { target, module: None, duties: Duties::empty() });
        pair.map_or_else(Outcome::from, |pair| self.check_pair(&pair))
    }

    #[doc(hidden)]
    pub fn check_pair(&mut self, pair: &Pair<'_>) -> Outcome {
        let outcome =
            Check { options: &self.options, pair, glance: Glance::of(pair), replay: Replay::new(pair, Vec::new()) }
                .decide()
                .unwrap_or_else(Outcome::from);
        let broken_rule = pair
            .objection()
            .filter(|objection| objection.verdict == Verdict::Invalid && outcome.verdict != Verdict::Refuted);
        broken_rule.cloned().unwrap_or(outcome)
    }
}

impl<'a> Check<'a> {
    fn graph(&self) -> Graph {
        Graph::new(self.pair.target.wave_size(), self.options.simplify)
    }

    fn sampler(&self, graph: &Graph, needs_uniform: bool) -> Sampler {
        Sampler::new(&graph.terms(), needs_uniform, 2).heeding(self.pair.function(Side::After))
    }

    fn has_loops(&self) -> bool {
        self.pair.programs.iter().all(|program| program.loops > program.waterfalls.len())
    }

    fn decide(&self) -> machine::Result<Outcome> {
        let is_open = |outcome: &Outcome| matches!(outcome.verdict, Verdict::Unknown | Verdict::Bounded);
        let values = self.replay.of_values_alone();
        if let Some(state) = self.glance.first(&values) {
            return Ok(self.reported(&values, state, Step::Testing, self.glance.thrift()));
        }
        let mut induction = None;
        if self.has_loops() && !self.pair.is_generic() {
            let graph = self.graph();
            match self.attempt(&graph, Loops::ByInduction) {
                Ok(progress) if !is_open(&progress.outcome) => return Ok(progress.outcome),
                progress => induction = progress.ok().map(|progress| (progress, graph)),
            }
            if invariants::may_be_rotated(self.pair)
                && let Ok(progress) = self.attempt(&self.graph(), Loops::ByLateInduction)
                && !is_open(&progress.outcome)
            {
                return Ok(progress.outcome);
            }
        }
        let graph = self.graph();
        let (progress, graph) = match (self.attempt(&graph, Loops::Unrolled), induction) {
            (Ok(progress), _) if !is_open(&progress.outcome) => return Ok(progress.outcome),
            // The invariants leave nothing out, so what they fail to prove may well go wrong beyond the bound.
            (Ok(progress), Some((induction, _))) if induction.fit == Fit::Close => {
                (Progress { outcome: induction.outcome, ..progress }, graph)
            }
            (Err(_), Some(induction)) => induction,
            (Ok(progress), _) => (progress, graph),
            // The interpreter runs a few outputs that no term can stand for.
            (Err(unsupported), None) => {
                let mut sampler = self.sampler(&graph, false);
                let state = (0..LONG_RUNS).map(|_| sampler.state()).find(|state| values.refutes(state));
                return Ok(self.reported(&values, state.ok_or(unsupported)?, Step::Testing, 1));
            }
        };
        let sampler = self.sampler(&graph, progress.needs_uniform);
        let outcome = self.by_running(progress, sampler);
        if outcome.verdict == Verdict::Bounded && !self.pair.is_generic() { self.with_leaps() } else { Ok(outcome) }
    }

    /// A counter that starts small takes few values within the bound, and no test runs until it overflows.
    fn with_leaps(&self) -> machine::Result<Outcome> {
        const REASON: &str = "the first iterations of a loop agree, but perhaps not once its counters are further on";
        let outcome = self.attempt(&self.graph(), Loops::Leaping)?.outcome;
        let is_open = outcome.verdict == Verdict::Unknown;
        Ok(if is_open { Outcome { reason: Some(REASON.into()), ..outcome } } else { outcome })
    }

    fn attempt(&self, graph: &Graph, loops: Loops) -> machine::Result<Progress<'a>> {
        let numbers = renumbering(self.pair.function(Side::Before), self.pair.function(Side::After));
        let layout = Layout::new(self.pair, graph, numbers.clone())?;
        let read = |reading: Reading<'_>| match loops {
            Loops::Unrolled | Loops::Leaping => {
                Ok((Attempt::of(graph, &unrolled(self.pair, &layout, reading, self.options.loop_bound)?), Fit::Loose))
            }
            Loops::ByInduction | Loops::ByLateInduction => {
                invariants::find(self.pair, graph, &layout, reading, &numbers)
            }
        };
        let states = Default::default();
        let alignment = Alignment::new(graph, &states, self.has_loops());
        let aligner = |addresses: &[Id], own| alignment.find(addresses, own);
        let mut reading = Reading::new(Rounds::Unroll(self.options.loop_bound));
        reading.aligner = Some(&aligner);
        reading.cuts_late = loops == Loops::ByLateInduction;
        reading.leaps = loops == Loops::Leaping;
        let mut attempts = vec![read(reading)?];
        let (replay, needs_uniform) =
            (self.replay.keeping(attempts[0].0.kept_skips.clone()), attempts[0].0.needs_uniform);
        let progress = |outcome, fit| Ok(Progress { outcome, fit, replay: replay.clone(), needs_uniform });
        let mut variations = None;
        loop {
            let (attempt, fit) = attempts.last().expect("there is a first");
            if let Some(outcome) = attempt.by_structure(graph).filter(|outcome| outcome.verdict != Verdict::Unknown) {
                return progress(outcome, *fit);
            }
            let Some(vary) = variations.get_or_insert_with(|| attempt.variations(self.pair).into_iter()).next() else {
                break;
            };
            vary(&mut reading);
            attempts.push(read(reading)?);
        }
        let outputs = attempts[0].0.obligations.goals().iter().map(|goal| goal.after);
        let mut shown = self.pair.is_generic().then(|| Shown::under(graph, outputs));
        if let Some(shown) = &shown {
            let guided = read(Reading { guide: Some(shown), ..reading })?;
            if let Some(outcome) = guided.0.by_structure(graph).filter(|outcome| outcome.verdict != Verdict::Unknown) {
                return progress(outcome, guided.1);
            }
            attempts.push(guided);
        }
        let values = replay.of_values_alone();
        if let Some(state) = self.glance.second(&values) {
            return progress(self.reported(&values, state, Step::Testing, self.glance.thrift()), attempts[0].1);
        }
        // On a large unrolled function the solver has little hope, and could give only `bounded`.
        let is_hopeless = matches!(loops, Loops::Unrolled | Loops::Leaping)
            && self.has_loops()
            && !self.pair.is_generic()
            && graph.terms().len() > LARGE_TERMS;
        // Against IR, an objection is mostly to right code, and then the solver can find neither proof nor counterexample.
        let objection =
            attempts.last().and_then(|(last, _)| last.obligations.objection()).filter(|_| self.pair.is_generic());
        if let Some(objection) = objection.filter(|_| self.pair.doubt().is_some()) {
            return progress(objection.clone(), attempts[0].1);
        }
        let limits = Limits {
            resources: self.options.resource_limit / if is_hopeless || objection.is_some() { 20 } else { 1 },
            time: self.options.timeout,
        };
        let solver = Solver {
            limits,
            emit: self
                .options
                .emit_smt
                .as_deref()
                .map(|folder| (folder, self.pair.function(Side::Before).name.as_str())),
        };
        // These variations can also spoil a proof.
        let tried = attempts
            .last()
            .into_iter()
            .chain(attempts.first().filter(|_| reading.mirrors_skips || reading.fuses || reading.helpers_may_run));
        let mut first = None;
        for (attempt, fit) in tried {
            let outcome = self.solved(graph, attempt, &replay, solver);
            if outcome.verdict != Verdict::Unknown {
                return progress(outcome, *fit);
            }
            first = first.or(Some((outcome, *fit)));
        }
        let (outcome, fit) = first.expect("one was tried");
        let has_floats =
            attempts[0].0.obligations.goals().iter().any(|goal| graph.terms().has(goal.before, Traits::PAYLOAD));
        let is_near = objection.is_none() && outcome.reason.as_ref().is_some_and(|why| !why.contains(SOLVER_LIMIT));
        if let Some(shown) = shown.as_mut().filter(|_| has_floats && is_near) {
            shown.frees_nans = true;
            let freer = self.solved(graph, &read(Reading { guide: Some(shown), ..reading })?.0, &replay, solver);
            return progress(if freer.verdict == Verdict::Unknown { outcome } else { freer }, fit);
        }
        progress(outcome, fit)
    }

    /// What tests and the solver make of the goals of `attempt`.
    fn solved(&self, graph: &Graph, attempt: &Attempt<'_>, replay: &Replay<'_>, solver: Solver<'_>) -> Outcome {
        let (needs_uniform, values) = (attempt.needs_uniform, replay.of_values_alone());
        match search(graph, &attempt.obligations, replay, solver, needs_uniform) {
            Found::Verdict(outcome) => outcome,
            Found::Counterexample(state, step) => {
                let mut sampler = self.sampler(graph, needs_uniform);
                self.refuted(replay, state, &mut sampler, step, 1)
            }
            Found::Nothing(open) => {
                let mut sampler = self.sampler(graph, needs_uniform);
                // An output that reads what is not live may also compute a wrong value, which no term shows.
                let tests = if attempt.obligations.objection().is_some_and(|found| found.verdict == Verdict::Invalid) {
                    LONG_RUNS
                } else {
                    0
                };
                let mut states =
                    (0..tests).map(|_| with_all_registers(sampler.state(), self.pair.function(Side::After)));
                let found = states.find(|state| values.refutes(state));
                match found.or_else(|| (tests > 0).then(|| self.aligned_witness(&values, &mut sampler)).flatten()) {
                    Some(state) => self.refuted(replay, state, &mut sampler, Step::Testing, 1),
                    None => attempt.obligations.objection().cloned().unwrap_or_else(|| self.named(*open)),
                }
            }
        }
    }

    /// The last resort of an open check. A bound may have cut off every state that enters a loop.
    fn by_running(&self, Progress { outcome, replay, .. }: Progress<'_>, mut sampler: Sampler) -> Outcome {
        let has_loops = self.pair.programs.iter().any(|program| program.loops > 0);
        let size = self.pair.function(Side::Before).instrs().count().max(1) as u32;
        let tests = (4_000 / size).clamp(2, BLIND_TESTS);
        let is_open_kernel = sampler.is_for_kernel() && outcome.verdict == Verdict::Unknown;
        let tests = if is_open_kernel { 3 * tests.max((35_000 / size).min(BLIND_TESTS / 2)) } else { tests };
        for index in 0..tests {
            let state = sampler.state();
            if replay.refutes(&state) {
                return self.refuted(&replay, state, &mut sampler, Step::Testing, 1);
            }
            if outcome.verdict == Verdict::Bounded
                && index < LONG_RUNS
                && replay.outlasts(&state, self.options.loop_bound)
            {
                return Outcome::because(Verdict::Unknown, "a loop of the output may not end");
            }
        }
        let found = (outcome.verdict == Verdict::Unknown).then(|| self.aligned_witness(&replay, &mut sampler));
        if let Some(state) = found.flatten() {
            return self.refuted(&replay, state, &mut sampler, Step::Testing, 1);
        }
        let long_runs = if outcome.verdict == Verdict::Bounded { LONG_RUNS } else { 1 };
        if let Some(refuted) = has_loops.then(|| self.by_long_runs(&replay, &mut sampler, long_runs)).flatten() {
            return refuted;
        }
        match self.pair.doubt().filter(|_| outcome.verdict == Verdict::Unknown) {
            Some(doubt) => {
                Outcome { reason: outcome.reason.map(|reason| format!("{reason}; not tested, as {doubt}")), ..outcome }
            }
            None => Outcome { tested: (outcome.verdict == Verdict::Unknown).then_some(tests), ..outcome },
        }
    }

    /// A replay takes only states that keep the input's promises of alignment, and few others do.
    fn aligned_witness(&self, replay: &Replay<'_>, sampler: &mut Sampler) -> Option<EntryState> {
        let before = self.pair.function(Side::Before);
        let tests =
            if promises_alignment(self.pair) { (2_000 / before.instrs().count()).clamp(1, ALIGNED_TESTS) } else { 0 };
        let mut states =
            (0..tests).map(|_| aligned(with_all_registers(sampler.state(), self.pair.function(Side::After))));
        states.find(|state| replay.refutes(state))
    }

    /// Tries states on which loops go round often. The longest are for a loop that counts to a large constant, or tests for one.
    fn by_long_runs(&self, replay: &Replay<'_>, sampler: &mut Sampler, runs: u32) -> Option<Outcome> {
        let (size, unfinished) = (self.pair.function(Side::Before).instrs().count() as u64, replay.unfinished());
        let tested = self.largest_test_in_loops();
        let longest = sampler.largest_count(LONG_COUNTS[1]).max(tested.unwrap_or(0));
        let mut run = |count: u64| {
            let (state, replay) = (sampler.long_state(count + 1), replay.with_loop_bound(count as u32 + 32));
            (count * size < MAX_LONG_STEPS && replay.refutes(&state))
                .then(|| self.refuted(&replay, state, sampler, Step::Testing, count.div_ceil(LONG_COUNTS[0]) as usize))
        };
        let is_wanted = || longest > LONG_COUNTS[0] && (replay.unfinished() > unfinished || tested.is_some());
        (0..runs).find_map(|_| run(LONG_COUNTS[0])).or_else(|| {
            // A loop that outlasts even the longest run gets no second.
            let unfinished = is_wanted().then(|| replay.unfinished())?;
            (0..2).take_while(|_| replay.unfinished() == unfinished).find_map(|_| run(longest))
        })
    }

    /// The largest constant that some loop tests for, among those that take a long run to reach.
    fn largest_test_in_loops(&self) -> Option<u64> {
        let instrs = self.pair.programs.iter().flat_map(|program| {
            let blocks = flow::loops(&program.items).into_iter().flat_map(|found| &found.blocks);
            blocks.flat_map(|&block| &program.function.blocks[block].instrs)
        });
        let tests =
            instrs.filter(|instr| ["CMP", "_AND_", "_MIN_", "_MAX_"].iter().any(|word| instr.opcode.contains(word)));
        let integer = tests.filter(|instr| instr.regs().all(|operand| operand.reg != Reg::Phys(PhysReg::MODE)));
        let constants = integer.flat_map(|instr| instr.explicit()).filter_map(Operand::as_imm).map(i64::unsigned_abs);
        constants.filter(|constant| (LONG_COUNTS[0]..=LONG_COUNTS[1]).contains(constant)).max()
    }

    /// The outcome of `open`, with the instruction that is most likely in the way.
    fn named(&self, Open { outcome, opaque }: Open) -> Outcome {
        let all = || [Side::After, Side::Before].into_iter().flat_map(|side| self.pair.function(side).instrs());
        let is_named = |name: &str, opcode: &str| name.starts_with(opcode) || opcode.starts_with(name);
        let culprit = opaque.and_then(|name| all().find(|instr| is_named(&name, &instr.opcode)));
        culprit.map_or(outcome.clone(), |instr| outcome.at(instr))
    }

    fn refuted(
        &self,
        replay: &Replay<'_>,
        state: EntryState,
        sampler: &mut Sampler,
        step: Step,
        rounds: usize,
    ) -> Outcome {
        const OTHER_STATES: usize = 16;
        // A wrong value is graver than a false claim of liveness, which may be all that this state shows.
        let values = replay.of_values_alone();
        if let Some(outcome) = (!self.options.minimize).then(|| values.explain(&state)).flatten() {
            return Outcome { step: Some(step), ..outcome };
        }
        let others = std::iter::repeat_with(|| with_all_registers(sampler.state(), self.pair.function(Side::After)))
            .take(OTHER_STATES / rounds.max(1));
        let wrong = std::iter::once(state.clone()).chain(others).find(|state| values.refutes(state));
        let (replay, state) = wrong.map_or((replay, state), |state| (&values, state));
        self.reported(replay, state, step, rounds)
    }

    fn reported(&self, replay: &Replay<'_>, state: EntryState, step: Step, rounds: usize) -> Outcome {
        let state = if self.options.minimize { minimize(replay, state, rounds, self.options.timeout) } else { state };
        match replay.explain(&state) {
            Some(outcome) => Outcome { step: Some(step), ..outcome },
            None => Outcome::because(Verdict::Unknown, "internal error: a counterexample did not replay"),
        }
    }
}
