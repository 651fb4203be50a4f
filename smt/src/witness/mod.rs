//! Replays an entry state on the interpreter. Only what differs here is reported as a refutation.

mod compare;
mod minimize;
mod show;

use waveproof_isa::concrete::{Concrete, EntryState};
use waveproof_isa::machine::{self, Frame, Run, Settings, Side, Skips};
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
        let (counterexample, reason, changes_exec) =
            self.replay(state, Settings { trace: true, ..settings }, |replayed| {
                let changes_exec = replayed.runs[0].trace.iter().any(|step| step.changed_exec_mid_block);
                (self.counterexample(state, replayed), replayed.contradiction.reason, changes_exec)
            })?;
        // LLVM's liveness follows a lane along the edges that it takes, so with branches it does see merged values.
        let is_straight = self.check.before.instrs().all(|instr| !instr.operands.iter().any(is_block));
        let needs_inactive = (is_straight || changes_exec)
            && self.replay(state, Settings { forget_inactive: true, ..settings }, |_| ()).is_none();
        let relies_on = [(needs_inactive, Reliance::InactiveLanes), (changes_exec, Reliance::MidBlockExecWrite)];
        Some(Outcome {
            relies_on: relies_on.into_iter().filter_map(|(holds, reliance)| holds.then_some(reliance)).collect(),
            counterexample: Some(Box::<Counterexample>::new(counterexample)),
            ..Outcome::because(Verdict::Refuted, reason)
        })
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
        let exec = state.get(waveproof_isa::concrete::Variable::Input(waveproof_isa::value::Input::Exec), wave_size, 0);
        if exec == 0 || !conditions.all(|condition| condition.known() == Some(1)) {
            return None;
        }
        let output = Settings { side: Side::After, copy_all_lanes: true, forget_inactive: false, ..settings };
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

fn is_block(operand: &waveproof_mir::Operand) -> bool {
    matches!(operand, waveproof_mir::Operand::Block(_))
}
