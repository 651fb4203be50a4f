//! The steps of a check, cheapest first.

use std::path::PathBuf;
use std::time::Duration;

use waveproof_isa::concrete::EntryState;
use waveproof_isa::machine::{self, Frame, Run, Settings, Side, Skips};
use waveproof_isa::target::Target;
use waveproof_isa::value::Id;
use waveproof_mir::{BlockId, Function};

use crate::choices::{Strategy, choose};
use crate::congruence::{Congruence, NoSolver};
use crate::goals::{Goal, Goals, Mismatch, goals};
use crate::graph::{Graph, Traits};
use crate::sampling::Sampler;
use crate::search::{Found, Search};
use crate::witness::Replay;
use crate::{Assumption, Outcome, Step, Verdict};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Wall-clock stop for one solver query, behind the resource limit.
    pub timeout: Duration,
    /// Z3's resource limit for one query. Unlike time, it gives the same verdict on every run.
    pub resource_limit: u32,
    /// How many times a loop's body may run.
    pub loop_bound: u32,
    /// Where to write each query as SMT-LIB.
    pub emit_smt: Option<PathBuf>,
    /// Off, every term goes to Z3 as the machine built it.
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

/// The bound for a loop whose trip count is constant and above the usual bound.
const COUNTED_LOOP_BOUND: u32 = 130;
/// States on which functions whose events cannot be paired are run.
const BLIND_TESTS: usize = 12;
/// States on which a bounded proof is tested beyond its bound.
const LONG_RUNS: usize = 2;

/// Checks pairs of functions. It is cheap to make and stays on one thread.
pub struct Prover {
    options: Options,
}

/// One check.
pub(crate) struct Check<'a> {
    pub options: &'a Options,
    pub before: &'a Function,
    pub after: &'a Function,
    pub target: &'a Target,
}

/// One way to run the input, and what a proof from it assumes.
struct Input<'d> {
    run: Run<'d>,
    assumes: Vec<Assumption>,
}

impl Prover {
    pub fn new(options: Options) -> Prover {
        Prover { options }
    }

    /// Does `after` refine `before`? The outcome does not depend on earlier checks.
    pub fn check(&mut self, before: &Function, after: &Function, target: &Target) -> Outcome {
        let check = Check { options: &self.options, before, after, target };
        check.decide().unwrap_or_else(|unsupported| Outcome::because(Verdict::Unsupported, unsupported.to_string()))
    }
}

impl Check<'_> {
    fn decide(&self) -> machine::Result<Outcome> {
        let graph = Graph::new(self.target.wave_size(), self.options.simplify);
        let outcome = self.within_bound(&graph)?;
        if outcome.verdict != Verdict::Bounded {
            return Ok(outcome);
        }
        // The bound may have cut off every state that enters a loop, so a few are run much further.
        let (mut sampler, replay) = (Sampler::new(&graph.terms(), false, 0), Replay::new(self, &[]));
        for state in (0..LONG_RUNS).map(|_| sampler.state()) {
            if replay.refutes(&state) {
                return Ok(self.refuted(&replay, state, Step::Testing));
            }
            if replay.outlasts(&state) {
                return Ok(Outcome::because(Verdict::Unknown, "a loop of the output may not end"));
            }
        }
        Ok(outcome)
    }

    fn within_bound(&self, graph: &Graph) -> machine::Result<Outcome> {
        // The runs borrow this, so it has to outlive them.
        let mut kept_skips = Vec::<BlockId>::new();
        let frame = Frame::new(graph, self.target, self.before, self.after)?;
        let (before, settings) = self.run_input(&frame)?;
        let output = Settings { side: Side::After, ..settings };
        let mut after = machine::run(&frame, output)?;

        // The input may leave out the skip branches that the output has lost.
        kept_skips.clone_from(&after.skip_blocks);
        let has_lost_skips = !before.skip_blocks.is_empty() && before.skip_blocks != kept_skips;
        let assumes = Vec::from_iter(frame.trusts_scratch_setup().then_some(Assumption::EntryScratchSetup));
        let mut inputs = vec![Input { run: before, assumes: assumes.clone() }];
        if has_lost_skips {
            let run = machine::run(&frame, Settings { skips: Skips::In(&kept_skips), ..settings })?;
            inputs.push(Input { run, assumes: [assumes, vec![Assumption::SkipBranchOptional]].concat() });
        }

        let by_terms = |after: &_, more| inputs.iter().find_map(|input| self.by_terms(graph, input, after, more));
        if let Some(outcome) = by_terms(&after, None) {
            return Ok(outcome);
        }
        // Without the simplifier, copies of all lanes would make every later term differ.
        if after.has_fresh_copy && self.options.simplify {
            after = machine::run(&frame, Settings { copy_all_lanes: true, ..output })?;
            if let Some(outcome) = by_terms(&after, Some(Assumption::CopyAllLanes)) {
                return Ok(outcome);
            }
        }
        let (replay, mut reason) = (Replay::new(self, &kept_skips), "");
        for input in inputs.iter().rev() {
            match self.by_search(graph, &frame, &replay, input, &after) {
                Ok(outcome) => return Ok(outcome),
                Err(why) => reason = why,
            }
        }
        Ok(Outcome::because(Verdict::Unknown, reason))
    }

    /// Runs the input to the usual bound, or to its end if its loops count to a constant. Also gives the settings.
    fn run_input<'d>(&self, frame: &'d Frame<'d>) -> machine::Result<(Run<'d>, Settings<'d>)> {
        let usual = Settings::new(Side::Before, self.options.loop_bound);
        let counted = Settings { counted_loops_only: true, ..Settings::new(Side::Before, COUNTED_LOOP_BOUND) };
        let is_finished = |run: &Run<'_>| run.unfinished.known() == Some(0);
        let run = machine::run(frame, usual)?;
        let longer = (!is_finished(&run)).then(|| machine::run(frame, counted).ok().filter(is_finished)).flatten();
        Ok(longer.map_or((run, usual), |run| (run, counted)))
    }

    fn by_terms<'d>(
        &self,
        graph: &'d Graph,
        input: &Input<'d>,
        after: &Run<'d>,
        more: Option<Assumption>,
    ) -> Option<Outcome> {
        let goals = goals(graph, &input.run, after, input.run.loops != after.loops).ok()?;
        let uniform = (!input.run.uniformity.is_empty()).then_some(Assumption::UniformCopy);
        self.structure_proves(graph, &goals.goals)
            .then(|| self.accepted(graph, &goals, input, after, &[more, uniform], Step::Terms))
    }

    /// An error is why nothing was found.
    fn by_search<'d>(
        &self,
        graph: &'d Graph,
        frame: &Frame<'d>,
        replay: &Replay<'_>,
        input: &Input<'d>,
        after: &Run<'d>,
    ) -> Result<Outcome, &'static str> {
        let is_usable = |id: &Id| !graph.terms().has(*id, Traits::CHOICE | Traits::POISON);
        let uniformity: Vec<Id> =
            input.run.uniformity.iter().map(|condition| condition.id()).filter(is_usable).collect();
        let needs_uniform = !uniformity.is_empty();
        let requirements: Vec<Id> =
            frame.requirements().iter().map(|condition| condition.id()).chain(uniformity).collect();
        let goals = match goals(graph, &input.run, after, input.run.loops != after.loops) {
            Ok(goals) => goals,
            Err(Mismatch(why)) => {
                let mut sampler = Sampler::new(&graph.terms(), needs_uniform, 0);
                let state = (0..BLIND_TESTS).map(|_| sampler.state()).find(|state| replay.refutes(state)).ok_or(why)?;
                return Ok(self.refuted(replay, state, Step::Testing));
            }
        };
        let found = Search::new(self, replay, &requirements, needs_uniform).run(&mut graph.terms_mut(), &goals.goals);
        match found {
            Found::Proof { step, uses_exec_not_zero, uses_output_undefined } => {
                let copies_all_lanes = uses_output_undefined && after.has_fresh_copy && self.options.simplify;
                let more = [
                    uses_exec_not_zero.then_some(Assumption::ExecNotZero),
                    needs_uniform.then_some(Assumption::UniformCopy),
                    copies_all_lanes.then_some(Assumption::CopyAllLanes),
                ];
                Ok(self.accepted(graph, &goals, input, after, &more, step))
            }
            Found::Counterexample(state, step) => Ok(self.refuted(replay, state, step)),
            Found::Nothing(why) => Err(why),
        }
    }

    fn structure_proves(&self, graph: &Graph, goals: &[Goal]) -> bool {
        if !self.options.simplify {
            return false;
        }
        let terms = &mut *graph.terms_mut();
        goals.iter().all(Goal::is_met)
            || Strategy::all(terms, goals).into_iter().any(|strategy| {
                let (chosen, mut no_solver) = (choose(terms, goals, strategy), NoSolver);
                let mut congruence = Congruence::new(terms, &mut no_solver);
                chosen.into_iter().all(|goal| congruence.proves(goal))
            })
    }

    fn accepted<'d>(
        &self,
        graph: &Graph,
        goals: &Goals,
        input: &Input<'d>,
        after: &Run<'d>,
        more: &[Option<Assumption>],
        step: Step,
    ) -> Outcome {
        if !goals.say_something {
            return Outcome::because(Verdict::Vacuous, "nothing defined is observed");
        }
        let mut assumes: Vec<Assumption> = input.assumes.iter().chain(more.iter().flatten()).copied().collect();
        assumes.extend(graph.terms().assumed_exec_not_zero.then_some(Assumption::ExecNotZero));
        assumes.sort_unstable();
        assumes.dedup();
        let outcome = match (input.run.unfinished | after.unfinished).known() {
            Some(0) => Outcome::new(Verdict::Proved),
            _ => Outcome::because(Verdict::Bounded, format!("loops run up to {} times", self.options.loop_bound)),
        };
        Outcome { assumes, step: Some(step), ..outcome }
    }

    fn refuted(&self, replay: &Replay<'_>, state: EntryState, step: Step) -> Outcome {
        let state = if self.options.minimize { replay.minimize(state) } else { state };
        match replay.explain(&state) {
            Some(outcome) => Outcome { step: Some(step), ..outcome },
            None => Outcome::because(Verdict::Unknown, "internal error: a counterexample did not replay"),
        }
    }
}
