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
use crate::testing::Test;
use crate::witness::Replay;

/// States that are tried before the solver, and after it has given up.
const EARLY_TESTS: usize = 3;
const LATE_TESTS: usize = 40;
/// Queries about parts of goals that may fail in one check. Each gets a small share of the resources.
const PART_QUERIES: u32 = 8;
const PART_SHARE: u32 = 20;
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
    tests: Vec<Test<'s>>,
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
        let simplify = self.check.options.simplify;
        let mut sampler = Sampler::new(terms, self.prefers_uniform, 0);
        let states: Vec<EntryState> = (0..EARLY_TESTS).map(|_| sampler.state()).collect();
        let mut tests: Vec<(&EntryState, Test)> =
            states.iter().map(|state| (state, Test::new(state, terms.wave_size))).collect();
        tests.retain_mut(|(_, test)| test.meets(terms, self.requirements));
        // The strategy to go on with is the first under which no test fails.
        let (mut open, mut is_hopeless, mut replayed) = (Vec::new(), true, [false; EARLY_TESTS]);
        for &strategy in Strategy::all(terms, goals) {
            open = choose(terms, goals, strategy);
            open.retain(|goal| !simplify || !goal.is_met());
            is_hopeless = false;
            for ((state, test), replayed) in tests.iter_mut().zip(&mut replayed) {
                if open.iter().any(|&goal| test.breaks(terms, goal, false)) {
                    if !std::mem::replace(replayed, true) && self.replay.refutes(state) {
                        return Found::Counterexample(state.clone(), Step::Testing);
                    }
                    is_hopeless = true;
                }
            }
            if !is_hopeless {
                break;
            }
        }
        let tests = tests.into_iter().map(|(_, test)| test).collect();
        let mut solving = Solving {
            search: self,
            tests,
            poison: Poison::default(),
            aliases: FxHashMap::default(),
            part_queries: if simplify { PART_QUERIES } else { 0 },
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
            // No proof can succeed, and the solver cannot tell a model that replays from one that does not.
            let is_poisoned = terms.has(goal.before, Traits::POISON) || terms.has(goal.lanes, Traits::POISON);
            if is_hopeless && !is_poisoned && solving.tests.iter_mut().any(|test| test.breaks(terms, goal, false)) {
                (is_proved, solving.reason) = (false, why_open(terms, goal));
                continue;
            }
            let holds = match simplify {
                true => Congruence::new(terms, &mut solving).proves(goal),
                false => false,
            };
            is_proved &= holds || (solving.counterexample.is_none() && solving.whole(terms, goal));
            if let Some(state) = solving.counterexample {
                return Found::Counterexample(state, solving.step);
            }
        }
        if is_proved {
            let uses_output_undefined = open.iter().any(|goal| terms.has(goal.after, Traits::CHOICE));
            return Found::Proof {
                step: solving.step,
                uses_exec_not_zero: solving.uses_exec_not_zero,
                uses_output_undefined,
            };
        }
        let mut replays = 0;
        // Large functions get fewer tests, so that an open question costs a bounded time.
        for _ in 0..LATE_TESTS.min(60_000 / terms.len()) {
            let state = sampler.state();
            let mut test = Test::new(&state, terms.wave_size);
            if test.meets(terms, self.requirements) && open.iter().any(|&goal| test.breaks(terms, goal, true)) {
                if self.replay.refutes(&state) {
                    return Found::Counterexample(state, Step::Testing);
                }
                replays += 1;
                if replays > 8 {
                    break;
                }
            }
        }
        Found::Nothing(solving.reason)
    }
}

impl Solving<'_, '_> {
    /// `goal`, where neither the input's value nor its being observed is poison.
    fn unpoisoned(&mut self, terms: &mut Terms, goal: Goal) -> Goal {
        let (value, lanes) = (self.poison.of(terms, goal.before), self.poison.of(terms, goal.lanes));
        let poisoned = terms.or(value, lanes);
        let sound = terms.not(poisoned);
        Goal { lanes: terms.and(goal.lanes, sound), ..goal }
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
        if self.undecided >= MAX_UNDECIDED {
            return false;
        }
        let goal = self.unpoisoned(terms, goal);
        let mut precision = Precision { whole_terms: true, arithmetic: false, all_lanes: false };
        loop {
            let (query, model) = match self.ask(terms, goal, precision, 1) {
                Some((_, Answer::Holds)) => return true,
                Some((query, Answer::Model(model))) => (query, model),
                _ => {
                    (self.reason, self.undecided) = ("solver limit", self.undecided + 1);
                    return false;
                }
            };
            if let Some(state) =
                query.states(&model, terms.wave_size).into_iter().find(|state| self.search.replay.refutes(state))
            {
                self.step = if precision.all_lanes { Step::AllLanes } else { Step::OneLane };
                self.counterexample = Some(state);
                return false;
            }
            if query.loose.arithmetic {
                precision.arithmetic = true;
            } else if query.loose.all_lanes {
                precision.all_lanes = true;
            } else {
                (self.reason, self.undecided) = (why_open(terms, goal), self.undecided + 1);
                return false;
            }
        }
    }
}

impl Oracle for Solving<'_, '_> {
    fn refutes(&mut self, terms: &Terms, goal: Goal) -> bool {
        !is_memory(terms, goal) && self.tests.iter_mut().any(|test| test.breaks(terms, goal, false))
    }

    fn proves(&mut self, terms: &mut Terms, goal: Goal) -> bool {
        let is_unknown = |id| matches!(terms.op(id), Some((Op::Store(_) | Op::Join | Op::Opaque { .. }, _)));
        if is_unknown(goal.before) && is_unknown(goal.after) {
            return false;
        }
        let goal = self.unpoisoned(terms, goal);
        let mut precision = Precision { whole_terms: false, arithmetic: false, all_lanes: false };
        while self.part_queries > 0 {
            match self.ask(terms, goal, precision, PART_SHARE) {
                Some((_, Answer::Holds)) => return true,
                Some((query, Answer::Model(_))) if query.loose.arithmetic => precision.arithmetic = true,
                _ => {
                    self.part_queries -= 1;
                    break;
                }
            }
        }
        false
    }

    fn proves_operand(&mut self, terms: &mut Terms, goal: Goal) -> bool {
        !is_memory(terms, goal) && self.counterexample.is_none() && self.whole(terms, goal)
    }

    fn learn(&mut self, terms: &Terms, goal: Goal) {
        // An equality that owes something to the input's poison holds in one direction only.
        let is_unknown = matches!(terms.op(goal.after), Some((Op::Store(_) | Op::Join | Op::Opaque { .. }, _)));
        if is_unknown && goal.path == TRUE && goal.after_path == TRUE && !terms.has(goal.before, Traits::POISON) {
            self.aliases.entry(goal.after.max(goal.before)).or_insert(goal.after.min(goal.before));
        }
    }
}

fn is_memory(terms: &Terms, goal: Goal) -> bool {
    matches!(terms.op(goal.before), Some((Op::Store(_) | Op::Join, _)))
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
