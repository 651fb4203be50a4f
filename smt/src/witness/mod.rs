//! Replays an entry state on the interpreter. Only what differs here is reported as a refutation.

mod compare;
mod minimize;
mod show;

use waveproof_isa::concrete::{Concrete, EntryState, Variable};
use waveproof_isa::machine::{self, ExecChange, Forget, Frame, Run, Settings, Side, Skips};
use waveproof_isa::value::Input;
use waveproof_mir::BlockId;

use self::compare::Contradiction;
pub(crate) use self::compare::memory_difference;
pub use self::show::{Execution, execute};
use crate::prover::Check;
use crate::{Counterexample, Outcome, Reliance, Verdict};

/// Concrete runs are cheap, so their loops go further than a proof's.
const LOOP_BOUND: u32 = 140;

pub(crate) struct Replay<'a> {
    check: &'a Check<'a>,
    /// The blocks in which the output has a skip branch.
    kept_skips: &'a [BlockId],
}

/// Both functions, run from one state to where they differ.
struct Replayed<'r, 'd> {
    domains: [&'r Concrete<'d>; 2],
    frame: &'r Frame<'d>,
    runs: [&'r Run<'d>; 2],
    contradiction: Contradiction,
}

impl<'a> Replay<'a> {
    pub fn new(check: &'a Check<'a>, kept_skips: &'a [BlockId]) -> Replay<'a> {
        Replay { check, kept_skips }
    }

    /// Whether the output does, from `state`, something that the input cannot.
    pub fn refutes(&self, state: &EntryState) -> bool {
        self.replay(state, Settings::new(Side::Before, LOOP_BOUND), |_| ()).is_some()
    }

    /// Whether, from `state`, the input comes to an end and the output is still in a loop.
    pub fn outlasts(&self, state: &EntryState) -> bool {
        let Check { before, after, target, .. } = *self.check;
        let domain = Concrete::new(state, target.wave_size());
        let Ok(frame) = Frame::new(&domain, target, before, after) else { return false };
        let unfinished =
            |side, bound| machine::run(&frame, Settings::new(side, bound)).ok().and_then(|run| run.unfinished.known());
        unfinished(Side::Before, self.check.options.loop_bound) == Some(0)
            && unfinished(Side::After, LOOP_BOUND) == Some(1)
    }

    /// The refutation that `state` gives, written out for a person.
    pub fn explain(&self, state: &EntryState) -> Option<Outcome> {
        let settings = Settings::new(Side::Before, LOOP_BOUND);
        let (counterexample, reason, exec_change) =
            self.replay(state, Settings { trace: true, ..settings }, |replayed| {
                let exec_change = replayed.runs[0].trace.iter().filter_map(|step| step.exec_change).max();
                (self.counterexample(state, replayed), replayed.contradiction.reason, exec_change)
            })?;
        // LLVM's liveness follows a lane along the edges that it takes, so there it does see merged values.
        let forget =
            if exec_change == Some(ExecChange::AtEdge) { Forget::Halves } else { Forget::HalvesAndInactiveLanes };
        let (exec, lanes) = (self.entry_exec(state), &counterexample.difference.differing_lanes);
        let needs_inactive = (!lanes.is_empty() && lanes.iter().all(|lane| exec >> lane & 1 == 0))
            || self.replay(state, Settings { forget, ..settings }, |_| ()).is_none();
        let is_mid_block = exec_change == Some(ExecChange::MidBlock);
        let relies_on = [(needs_inactive, Reliance::InactiveLanes), (is_mid_block, Reliance::MidBlockExecWrite)];
        Some(Outcome {
            relies_on: relies_on.into_iter().filter_map(|(holds, reliance)| holds.then_some(reliance)).collect(),
            counterexample: Some(Box::<Counterexample>::new(counterexample)),
            ..Outcome::because(Verdict::Refuted, reason)
        })
    }

    fn entry_exec(&self, state: &EntryState) -> u64 {
        state.get(Variable::Input(Input::Exec), self.check.target.wave_size(), 0)
    }

    fn replay<R>(
        &self,
        state: &EntryState,
        settings: Settings<'_>,
        inspect: impl FnOnce(&Replayed<'_, '_>) -> R,
    ) -> Option<R> {
        let Check { before, after, target, .. } = *self.check;
        let wave_size = target.wave_size();
        let (open, settled) = (Concrete::keeping_choices_open(state, wave_size), Concrete::new(state, wave_size));
        let frames =
            (Frame::new(&open, target, before, after).ok()?, Frame::new(&settled, target, before, after).ok()?);
        let settings = Settings { distinct_ir_values: true, ..settings };
        let source = machine::run(&frames.0, settings).ok()?;
        let mut conditions = frames.0.requirements().iter().chain(&source.uniformity);
        if self.entry_exec(state) == 0 || !conditions.all(|condition| condition.known() == Some(1)) {
            return None;
        }
        let output = Settings { side: Side::After, copy_all_lanes: true, forget: Forget::Nothing, ..settings };
        let result = machine::run(&frames.1, output).ok()?;
        let contradiction = compare::runs((&open, &source), (&settled, &result))?;
        // A skip branch is optional, so the input must be contradicted whichever it takes.
        for taken in [self.kept_skips, &[]].into_iter().filter(|_| !source.skip_blocks.is_empty()) {
            let rival = machine::run(&frames.0, Settings { skips: Skips::In(taken), trace: false, ..settings }).ok()?;
            compare::runs((&open, &rival), (&settled, &result))?;
        }
        Some(inspect(&Replayed {
            domains: [&open, &settled],
            frame: &frames.0,
            runs: [&source, &result],
            contradiction,
        }))
    }
}
