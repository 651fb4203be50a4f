//! The search for a smaller function, a round at a time, so that many searches can share one run of `llc`.
//!
//! A round tries each edit of a stage alone. The next round tries those that kept the failure together, in ever longer
//! runs, and keeps the longest run that still fails. Nothing here depends on what else is in the batch.

use rustc_hash::FxHashSet;
use waveproof_isa::liveness::RegSet;
use waveproof_isa::target::Target;
use waveproof_mir::Function;

use super::edit::{self, Edit, Id, Stage, weight};
use super::is_legal;
use crate::surgery::repair::liveness_of;
use crate::surgery::repair::{renumber, repair};

/// A function of at most this many instructions is not squeezed.
const SHORT: usize = 8;
/// Edits tried in one round. It bounds the memory that a long function takes.
const ROUND: usize = 200;

/// A function to try, and the edit that made it last.
struct Candidate {
    edit: Edit,
    function: Function,
}

enum Round {
    /// Each candidate has one edit. Smallest first.
    Alone(Stage),
    /// Each candidate has one edit fewer than the one before it.
    Together,
}

pub(super) struct Search<'a> {
    target: &'a Target,
    current: Function,
    next_id: Id,
    undefined: RegSet,
    /// Edits that lost the failure. They get another chance once other edits have been made.
    failed: FxHashSet<Edit>,
    has_stale_failures: bool,
    /// Whether the function passed our own checks at the start. Its candidates must then pass them too.
    is_legal: bool,
    round: Round,
    candidates: Vec<Candidate>,
}

impl<'a> Search<'a> {
    pub(super) fn new(function: &Function, target: &'a Target) -> Search<'a> {
        let mut current = function.clone();
        current.blocks.iter_mut().flat_map(|block| &mut block.instrs).for_each(|instr| instr.line = 0);
        let undefined = liveness_of(&current).live_in.into_iter().next().unwrap_or_default();
        let is_legal = is_legal(&current, target);
        let (failed, round, candidates) = (FxHashSet::default(), Round::Together, Vec::new());
        let mut search = Search {
            target,
            current,
            next_id: 1,
            undefined,
            failed,
            has_stale_failures: false,
            is_legal,
            round,
            candidates,
        };
        let mut start = search.current.clone();
        repair(&mut start, &search.undefined);
        search.adopt(start);
        if !search.try_alone(Stage::Slice) {
            search.plan_round();
        }
        search
    }

    pub(super) fn len(&self) -> usize {
        self.candidates.len()
    }

    /// The functions of this round, as the pass will see them. None once the search has ended.
    pub(super) fn candidates(&self) -> impl Iterator<Item = Function> {
        self.candidates.iter().map(|candidate| {
            let mut function = candidate.function.clone();
            renumber(&mut function);
            function
        })
    }

    /// Takes the results of a round, asking `still_fails` about as few candidates as it can. Returns the candidate that
    /// is now the smallest known to fail.
    pub(super) fn advance(&mut self, mut still_fails: impl FnMut(usize) -> bool) -> Option<usize> {
        let mut candidates = std::mem::take(&mut self.candidates);
        let mut others = Vec::new();
        let mut best = None;
        match self.round {
            Round::Alone(Stage::Slice) => best = (0..candidates.len()).find(|at| still_fails(*at)),
            Round::Alone(_) => {
                for (at, candidate) in candidates.iter().enumerate() {
                    if !still_fails(at) {
                        self.failed.insert(candidate.edit);
                    } else if *best.get_or_insert(at) != at {
                        others.push(candidate.edit);
                    }
                }
            }
            Round::Together => {
                best = (0..candidates.len()).find(|at| still_fails(*at));
                let first_to_lose_it = best.unwrap_or(candidates.len()).checked_sub(1);
                self.failed.extend(first_to_lose_it.map(|at| candidates[at].edit));
            }
        }
        if let Some(at) = best {
            self.adopt(candidates.swap_remove(at).function);
            self.has_stale_failures = !self.failed.is_empty();
        }
        if !self.try_together(others) {
            self.plan_round();
        }
        best
    }

    fn adopt(&mut self, function: Function) {
        self.current = function;
        for instr in self.current.blocks.iter_mut().flat_map(|block| &mut block.instrs).filter(|instr| instr.line == 0)
        {
            instr.line = self.next_id;
            self.next_id += 1;
        }
    }

    fn plan_round(&mut self) {
        loop {
            let is_long = self.current.instrs().count() > SHORT;
            if self.try_alone(Stage::Structure) || self.try_alone(Stage::Operands) {
                return;
            } else if std::mem::take(&mut self.has_stale_failures) {
                self.failed.clear();
            } else {
                let _ = is_long && self.try_alone(Stage::Squeeze);
                return;
            }
        }
    }

    fn repaired(&self, mut function: Function) -> Option<(Function, [usize; 4])> {
        repair(&mut function, &self.undefined)?;
        if self.is_legal && !is_legal(&function, self.target) {
            return None;
        }
        let weight = weight(&function, self.target);
        Some((function, weight))
    }

    fn try_alone(&mut self, stage: Stage) -> bool {
        let limit = weight(&self.current, self.target);
        let mut edits = edit::list(&self.current, self.target, stage);
        if stage == Stage::Slice {
            let stride = edits.len().div_ceil(ROUND).max(1);
            edits = edits.into_iter().rev().step_by(stride).collect();
        }
        let candidate = |edit: Edit| {
            let mut function = self.current.clone();
            edit.apply(&mut function)?;
            let (function, weight) = self.repaired(function).filter(|(_, weight)| *weight < limit)?;
            Some((weight, Candidate { edit, function }))
        };
        let untried = edits.into_iter().filter(|edit| !self.failed.contains(edit));
        let mut found: Vec<_> = untried.filter_map(candidate).take(ROUND).collect();
        found.sort_by_key(|(weight, _)| *weight);
        self.candidates = found.into_iter().map(|(_, candidate)| candidate).collect();
        self.round = Round::Alone(stage);
        !self.candidates.is_empty()
    }

    fn try_together(&mut self, edits: Vec<Edit>) -> bool {
        // Repairs are made on copies, so that no input is made for a reader that a later edit removes.
        let mut edited = self.current.clone();
        let mut limit = weight(&edited, self.target);
        for edit in edits {
            let mut next = edited.clone();
            let repaired = edit.apply(&mut next).and_then(|()| self.repaired(next.clone()));
            if let Some((function, weight)) = repaired.filter(|(_, weight)| *weight < limit) {
                (edited, limit) = (next, weight);
                self.candidates.push(Candidate { edit, function });
            }
        }
        self.candidates.reverse();
        self.round = Round::Together;
        !self.candidates.is_empty()
    }
}
