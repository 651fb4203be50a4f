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
        let mut bound = self.options.loop_bound;
        let mut before = machine::run(&frame, Settings::new(Side::Before, bound))?;
        if before.unfinished.known() != Some(0)
            && let Ok(counted) = machine::run(
                &frame,
                Settings { counted_loops_only: true, ..Settings::new(Side::Before, COUNTED_LOOP_BOUND) },
            )
            && counted.unfinished.known() == Some(0)
        {
            (bound, before) = (COUNTED_LOOP_BOUND, counted);
        }
        let settings =
            |side| Settings { counted_loops_only: bound != self.options.loop_bound, ..Settings::new(side, bound) };
        let mut after = machine::run(&frame, settings(Side::After))?;
        let mut assumes = Vec::from_iter(frame.trusts_scratch_setup().then_some(Assumption::EntryScratchSetup));

        // The input may leave out the skip branches that the output has lost.
        kept_skips.clone_from(&after.skip_blocks);
        let mut rivals = Vec::new();
        if !before.skip_blocks.is_empty() && before.skip_blocks != kept_skips {
            rivals.push(machine::run(&frame, Settings { skips: Skips::In(&kept_skips), ..settings(Side::Before) })?);
        }
        let runs = || [&before].into_iter().chain(&rivals);
        let skip_assumption = |index: usize| (index > 0).then_some(Assumption::SkipBranchOptional);
        for copies_all_lanes in [false, true] {
            if copies_all_lanes {
                // Without the simplifier, copies of all lanes would make every later term differ.
                if !after.has_fresh_copy || !self.options.simplify {
                    break;
                }
                after = machine::run(&frame, Settings { copy_all_lanes: true, ..settings(Side::After) })?;
            }
            for (index, before) in runs().enumerate() {
                if let Ok(goals) = goals(graph, before, &after, before.loops != after.loops)
                    && self.structure_proves(graph, &goals.goals)
                {
                    assumes.extend(
                        skip_assumption(index).into_iter().chain(copies_all_lanes.then_some(Assumption::CopyAllLanes)),
                    );
                    assumes.extend((!before.uniformity.is_empty()).then_some(Assumption::UniformCopy));
                    return Ok(self.accepted(graph, &goals, (before, &after), assumes, Step::Terms));
                }
            }
        }

        let replay = Replay::new(self, &kept_skips);
        let mut reason = String::new();
        for (index, before) in runs().enumerate().collect::<Vec<_>>().into_iter().rev() {
            let mut requirements: Vec<Id> = frame.requirements().iter().map(|condition| condition.id()).collect();
            let is_usable = |id: &Id| !graph.terms().has(*id, Traits::CHOICE | Traits::POISON);
            let uniformity: Vec<Id> =
                before.uniformity.iter().map(|condition| condition.id()).filter(is_usable).collect();
            requirements.extend(&uniformity);
            let goals = match goals(graph, before, &after, before.loops != after.loops) {
                Ok(goals) => goals,
                Err(Mismatch(why)) => {
                    let mut sampler = Sampler::new(&graph.terms(), !uniformity.is_empty(), 0);
                    if let Some(state) = (0..BLIND_TESTS).map(|_| sampler.state()).find(|state| replay.refutes(state)) {
                        return Ok(self.refuted(&replay, state, Step::Testing));
                    }
                    reason = why.into();
                    continue;
                }
            };
            let mut search = Search::new(self, &replay, &requirements, !uniformity.is_empty());
            let found = search.run(&mut graph.terms_mut(), &goals.goals);
            match found {
                Found::Proof { step, uses_exec_not_zero, uses_output_undefined } => {
                    assumes.extend(skip_assumption(index));
                    assumes.extend(uses_exec_not_zero.then_some(Assumption::ExecNotZero));
                    assumes.extend((!uniformity.is_empty()).then_some(Assumption::UniformCopy));
                    assumes.extend(
                        (uses_output_undefined && after.has_fresh_copy && self.options.simplify)
                            .then_some(Assumption::CopyAllLanes),
                    );
                    return Ok(self.accepted(graph, &goals, (before, &after), assumes, step));
                }
                Found::Counterexample(state, step) => return Ok(self.refuted(&replay, state, step)),
                Found::Nothing(why) => reason = why.into(),
            }
        }
        Ok(Outcome::because(Verdict::Unknown, reason))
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

    fn accepted(
        &self,
        graph: &Graph,
        goals: &Goals,
        runs: (&Run<'_>, &Run<'_>),
        mut assumes: Vec<Assumption>,
        step: Step,
    ) -> Outcome {
        if !goals.say_something {
            return Outcome::because(Verdict::Vacuous, "nothing defined is observed");
        }
        assumes.extend(graph.terms().assumed_exec_not_zero.then_some(Assumption::ExecNotZero));
        assumes.sort_unstable();
        assumes.dedup();
        let outcome = match (runs.0.unfinished | runs.1.unfinished).known() {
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
