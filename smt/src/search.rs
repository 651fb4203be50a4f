//! Settles the goals that structure leaves open: by tests first, then by Z3.

use rustc_hash::FxHashMap;
use waveproof_isa::concrete::EntryState;
use waveproof_isa::value::{Id, Op};

use crate::Step;
use crate::choices::{Strategy, choose};
use crate::congruence::{Congruence, Oracle};
use crate::goals::Goal;
use crate::graph::{TRUE, Terms, Traits};
use crate::poison::Poison;
use crate::prover::Check;
use crate::sampling::Sampler;
use crate::solver::{Answer, Limits, Precision, Query, Question, solve};
use crate::testing::{Differs, Test};
use crate::witness::Replay;

/// States that are tried before the solver, and before it is given arithmetic or after it has given up.
const EARLY_TESTS: usize = 3;
const LATE_TESTS: usize = 40;
/// Queries about parts of goals that may fail in one check. Each gets a small share of the resources.
const PART_QUERIES: u32 = 8;
const PART_SHARE: u32 = 20;
/// Below this many terms a whole goal costs little more than a part, so parts get fewer queries, and no arithmetic.
const SMALL_TERMS: usize = 1500;
const SMALL_PART_QUERIES: u32 = 2;
/// A test keeps every term in every lane, so beyond this many terms it would take too much memory.
const MAX_TERMS: usize = 120_000;
/// Whole goals that the solver may give up on before the check does.
const MAX_UNDECIDED: u32 = 2;

pub(crate) enum Found {
    Proof { step: Step, uses_exec_not_zero: bool, uses_output_undefined: bool },
    Counterexample(EntryState, Step),
    Nothing(&'static str),
}

pub(crate) struct Search<'a> {
    check: &'a Check<'a>,
    replay: &'a Replay<'a>,
    requirements: &'a [Id],
    prefers_uniform: bool,
}

struct Solving<'a, 's> {
    search: &'a Search<'a>,
    goals: &'a [Goal],
    tests: Vec<Test<'s>>,
    /// Until the late tests have run.
    sampler: Option<Sampler>,
    is_small: bool,
    poison: Poison,
    aliases: FxHashMap<Id, Id>,
    part_queries: u32,
    undecided: u32,
    step: Step,
    uses_exec_not_zero: bool,
    counterexample: Option<EntryState>,
    reason: &'static str,
}

impl<'a> Search<'a> {
    pub fn new(check: &'a Check<'a>, replay: &'a Replay<'a>, requirements: &'a [Id], prefers_uniform: bool) -> Self {
        Search { check, replay, requirements, prefers_uniform }
    }

    pub fn run(&mut self, terms: &mut Terms, goals: &[Goal]) -> Found {
        if terms.len() > MAX_TERMS {
            return Found::Nothing("too large to test or solve");
        }
        let mut sampler = Sampler::new(terms, self.prefers_uniform, 0);
        let states: Vec<EntryState> = (0..EARLY_TESTS).map(|_| sampler.state()).collect();
        let mut tests: Vec<(&EntryState, Test)> =
            states.iter().map(|state| (state, Test::new(state, terms.wave_size))).collect();
        tests.retain_mut(|(_, test)| test.meets(terms, self.requirements));
        let open = match self.best_choices(terms, goals, &mut tests) {
            Ok(open) => open,
            Err(state) => return Found::Counterexample(state, Step::Testing),
        };
        let is_small = terms.len() < SMALL_TERMS;
        let mut solving = Solving {
            search: self,
            goals: &open,
            tests: tests.into_iter().map(|(_, test)| test).collect(),
            sampler: Some(sampler),
            is_small,
            poison: Poison::default(),
            aliases: FxHashMap::default(),
            part_queries: if is_small { SMALL_PART_QUERIES } else { PART_QUERIES },
            undecided: 0,
            step: Step::Terms,
            uses_exec_not_zero: false,
            counterexample: None,
            reason: "",
        };
        // Memory comes first: what is learnt of its stores helps with the loads.
        let mut ordered = open.clone();
        ordered.sort_by_key(|&goal| !is_memory(terms, goal));
        let mut is_proved = true;
        for goal in ordered {
            is_proved &= solving.counterexample.is_none() && solving.settle(terms, goal);
        }
        if is_proved {
            let uses_output_undefined = open.iter().any(|goal| terms.has(goal.after, Traits::CHOICE));
            return Found::Proof {
                step: solving.step,
                uses_exec_not_zero: solving.uses_exec_not_zero,
                uses_output_undefined,
            };
        }
        solving.test_more(terms);
        solving
            .counterexample
            .map_or(Found::Nothing(solving.reason), |state| Found::Counterexample(state, solving.step))
    }

    /// The open goals under the strategy that the tests speak least against, or else a counterexample.
    fn best_choices(
        &self,
        terms: &mut Terms,
        goals: &[Goal],
        tests: &mut [(&EntryState, Test)],
    ) -> Result<Vec<Goal>, EntryState> {
        let (mut best, mut replayed) = (None, [false; EARLY_TESTS]);
        for strategy in Strategy::all(terms, goals) {
            let mut open = choose(terms, goals, strategy);
            open.retain(|goal| !self.check.options.simplify || !goal.is_met());
            let mut worst = Differs::No;
            for ((state, test), replayed) in tests.iter_mut().zip(&mut replayed) {
                let differs = open.iter().map(|&goal| test.difference(terms, goal)).max().unwrap_or(Differs::No);
                if differs > Differs::InFreeBits && !std::mem::replace(replayed, true) && self.replay.refutes(state) {
                    return Err(state.clone());
                }
                worst = worst.max(differs);
            }
            if worst == Differs::No {
                return Ok(open);
            }
            best = best.filter(|(least, _)| *least <= worst).or(Some((worst, open)));
        }
        Ok(best.map(|(_, open)| open).unwrap_or_default())
    }
}

impl Solving<'_, '_> {
    /// Whether `goal` is proved.
    fn settle(&mut self, terms: &mut Terms, goal: Goal) -> bool {
        match self.difference(terms, goal) {
            // No proof can succeed, and the solver cannot tell a model that replays from one that does not.
            Differs::InUnknownBits | Differs::Surely if !goal.has_poison(terms) => {
                self.reason = why_open(terms, goal);
                return false;
            }
            Differs::InFreeBits => self.test_more(terms),
            _ if self.search.check.options.simplify && Congruence::new(terms, self).proves(goal) => return true,
            _ => {}
        }
        self.whole(terms, goal)
    }

    fn difference(&mut self, terms: &Terms, goal: Goal) -> Differs {
        self.tests.iter_mut().map(|test| test.difference(terms, goal)).max().unwrap_or(Differs::No)
    }

    /// Runs the late tests, once.
    fn test_more(&mut self, terms: &Terms) {
        const MAX_REPLAYS: usize = 8;
        let Some(mut sampler) = self.sampler.take().filter(|_| self.counterexample.is_none()) else { return };
        let breaks = |state: &EntryState| {
            let mut test = Test::new(state, terms.wave_size);
            test.meets(terms, self.search.requirements)
                && self.goals.iter().any(|&goal| test.difference(terms, goal) == Differs::Surely)
        };
        // Large functions get fewer tests, so that an open question costs a bounded time.
        let states = std::iter::repeat_with(|| sampler.state()).take(LATE_TESTS.min(60_000 / terms.len()));
        if let Some(state) = states.filter(breaks).take(MAX_REPLAYS).find(|state| self.search.replay.refutes(state)) {
            (self.counterexample, self.step) = (Some(state), Step::Testing);
        }
    }

    fn ask(&mut self, terms: &Terms, goal: Goal, precision: Precision, share: u32) -> Option<(Query, Answer)> {
        let Search { check, requirements, .. } = self.search;
        let query = Query::of(terms, &Question { goal, requirements, aliases: &self.aliases, precision })?;
        if let Some(folder) = &check.options.emit_smt {
            crate::solver::emit(folder, &check.before.name, &query);
        }
        let answer = solve(
            &query,
            Limits { resources: (check.options.resource_limit / share).max(1), time: check.options.timeout },
        );
        if answer == Answer::Holds {
            self.step = self.step.max(if precision.all_lanes { Step::AllLanes } else { Step::OneLane });
            self.uses_exec_not_zero |= query.uses_exec_not_zero;
        }
        Some((query, answer))
    }

    /// Asks at rising precision, and replays each model.
    fn whole(&mut self, terms: &mut Terms, goal: Goal) -> bool {
        if self.undecided >= MAX_UNDECIDED || self.counterexample.is_some() {
            return false;
        }
        let goal = self.poison.remove(terms, goal);
        let mut precision = Precision { whole_terms: true, arithmetic: false, all_lanes: false };
        self.reason = loop {
            let (query, model) = match self.ask(terms, goal, precision, 1) {
                Some((_, Answer::Holds)) => return true,
                Some((query, Answer::Model(model))) => (query, model),
                _ => break "solver limit",
            };
            if let Some(state) =
                query.states(&model, terms.wave_size).into_iter().find(|state| self.search.replay.refutes(state))
            {
                self.step = if precision.all_lanes { Step::AllLanes } else { Step::OneLane };
                self.counterexample = Some(state);
                return false;
            }
            self.test_more(terms);
            match precision.above(&query) {
                _ if self.counterexample.is_some() => return false,
                Some(higher) => precision = higher,
                None => break why_open(terms, goal),
            }
        };
        self.undecided += 1;
        false
    }
}

impl Oracle for Solving<'_, '_> {
    fn refutes(&mut self, terms: &Terms, goal: Goal) -> bool {
        !is_memory(terms, goal) && self.tests.iter_mut().any(|test| test.difference(terms, goal) != Differs::No)
    }

    fn proves(&mut self, terms: &mut Terms, goal: Goal) -> bool {
        if terms.is(goal.before, Op::is_black_box) && terms.is(goal.after, Op::is_black_box) {
            return false;
        }
        let goal = self.poison.remove(terms, goal);
        let mut precision = Precision { whole_terms: false, arithmetic: false, all_lanes: false };
        while self.part_queries > 0 {
            match self.ask(terms, goal, precision, PART_SHARE) {
                Some((_, Answer::Holds)) => return true,
                Some((query, Answer::Model(_))) if query.loose.arithmetic && !self.is_small => {
                    precision.arithmetic = true
                }
                _ => {
                    self.part_queries -= 1;
                    break;
                }
            }
        }
        false
    }

    fn proves_operand(&mut self, terms: &mut Terms, goal: Goal) -> bool {
        !is_memory(terms, goal) && self.whole(terms, goal)
    }

    fn learn(&mut self, terms: &Terms, goal: Goal) {
        // An equality that owes something to the input's poison holds in one direction only.
        let is_unknown = terms.is(goal.after, Op::is_black_box);
        if is_unknown && goal.path == TRUE && goal.after_path == TRUE && !terms.has(goal.before, Traits::POISON) {
            self.aliases.entry(goal.after.max(goal.before)).or_insert(goal.after.min(goal.before));
        }
    }
}

fn is_memory(terms: &Terms, goal: Goal) -> bool {
    terms.is(goal.before, Op::is_memory)
}

/// What keeps a difference between the terms of `goal` from being a counterexample.
fn why_open(terms: &Terms, goal: Goal) -> &'static str {
    let has = |traits| terms.has(goal.before, traits) || terms.has(goal.after, traits);
    if has(Traits::UNMODELLED) {
        "a difference that depends on an opaque operation"
    } else if is_memory(terms, goal) {
        "the stores differ in order or shape"
    } else if has(Traits::CHOICE | Traits::POISON) {
        "a difference that depends on an undefined value"
    } else {
        "a difference that depends on a free choice, memory or a loop bound"
    }
}
