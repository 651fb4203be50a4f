//! Which steps of two long runs are worth showing: those at which the runs part, and those at which they end.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_machine::Step;
use waveproof_mir::{PhysReg, Reg};

use crate::{NamedValue, TraceStep};

/// A run of up to so many steps is shown whole.
const SHORT: usize = 120;
/// How many of the steps that differ are shown, from either end.
const DIFFERING: usize = 12;
const LAST: usize = 6;

/// The steps of a run, and the results of each.
pub(super) struct Ran<'r, 'd> {
    pub steps: &'r [Step<'d>],
    pub results: Vec<Vec<NamedValue>>,
}

impl Ran<'_, '_> {
    /// Of a long run: the first and last steps with a value that `other` never computes, and what defines their sources.
    pub fn against(&self, other: &Ran<'_, '_>) -> Vec<TraceStep> {
        let count = self.steps.len();
        let shared: FxHashSet<&str> = other.results.iter().flatten().map(|result| &*result.value).collect();
        let is_own = |at: usize| self.results[at].iter().any(|result| !shared.contains(&*result.value));
        let sources = self.sources();
        let passes_on = |at: usize| self.results[at].is_empty() && sources[at].iter().any(|&source| is_own(source));
        let differing = Vec::from_iter((0..count).filter(|&at| is_own(at) || passes_on(at)));
        if count <= SHORT || differing.is_empty() {
            return self.ends(SHORT);
        }
        let ends = differing.iter().take(DIFFERING).chain(differing.iter().rev().take(DIFFERING)).copied();
        // The value at which they part may turn up later in the other run.
        let parting = self.results.iter().zip(&other.results).position(|(ours, theirs)| {
            ours.iter().map(|result| &result.value).ne(theirs.iter().map(|result| &result.value))
        });
        self.only(
            ends.chain(parting)
                .chain(count - LAST..count)
                .flat_map(|at| sources[at].iter().copied().chain([at]))
                .collect(),
        )
    }

    /// At most `limit` steps, from both ends.
    pub fn ends(&self, limit: usize) -> Vec<TraceStep> {
        let count = self.steps.len();
        self.only((0..count.min(limit / 2)).chain(count.saturating_sub(limit / 2)..count).collect())
    }

    fn only(&self, kept: BTreeSet<usize>) -> Vec<TraceStep> {
        let (mut trace, mut next) = (Vec::new(), 0);
        for at in kept {
            if at > next {
                let instruction =
                    format!("; {} instruction{} left out", at - next, if at - next == 1 { "" } else { "s" });
                trace.push(TraceStep { instruction, results: Vec::new() });
            }
            trace.push(TraceStep { instruction: self.steps[at].instr.to_string(), results: self.results[at].clone() });
            next = at + 1;
        }
        trace
    }

    /// For each step, those that last wrote its explicit sources.
    fn sources(&self) -> Vec<Vec<usize>> {
        let parts = |reg: Reg| match reg {
            Reg::Phys(PhysReg { file, span }) => {
                (span.start / 2..span.end().div_ceil(2)).map(|dword| PhysReg::tuple(file, dword, 1).into()).collect()
            }
            other => vec![other],
        };
        let mut writers = FxHashMap::default();
        let sources = |(at, step): (usize, &Step<'_>)| {
            let used = step.instr.regs().filter(|used| !used.is_def() && !used.is_implicit());
            let found = used.flat_map(|used| parts(used.reg)).filter_map(|part| writers.get(&part).copied()).collect();
            writers.extend(step.written.iter().flat_map(|written| parts(written.reg)).map(|part| (part, at)));
            found
        };
        self.steps.iter().enumerate().map(sources).collect()
    }
}
