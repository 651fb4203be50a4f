//! Settles the goals: by their structure first, then by a solver. The only source of `proved` and `bounded`.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::concrete::EntryState;
use waveproof_isa::value::{Id, Input, Op};
use waveproof_smt::congruence::{Congruence, NoSolver, Oracle, paired_args};
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{Head, TRUE, Terms, Traits};
use waveproof_smt::merge::{Guesses, Merged};
use waveproof_smt::poison::Poison;
use waveproof_smt::solver::{self, Answer, Limits, Precision, Query, Question};

use crate::frozen::Frozen;
use crate::memory::Speller;
use crate::{Assumption, Choices, Obligations, Outcome, Step, Verdict};

/// Queries about parts of goals that may fail in one check. Each gets a small share of the resources.
const PART_QUERIES: u32 = 8;
const PART_SHARE: u32 = 20;
/// With floats and unknown functions at once, a proof comes early or not at all.
const MIXED_SHARE: u32 = 4;
/// Below this many terms a whole goal costs little more than a part, so parts get fewer queries, and no arithmetic.
const SMALL_TERMS: usize = 1500;
const SMALL_PART_QUERIES: u32 = 2;
/// With more than these, a query is first asked in a lean form: with those that are relevant, and without addresses.
const FEW_REQUIREMENTS: usize = 4;
/// Whole goals whose models may fail to replay before the check gives up.
const MAX_UNDECIDED: u32 = 2;
/// Guesses of equal terms that may fail before the rest are passed over.
const WRONG_GUESSES: u32 = 4;

/// A part of the reason for `unknown`.
pub const SOLVER_LIMIT: &str = "solver limit";

/// What tests say of a goal. Anything but `No` shows that it cannot be proved as it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Differs {
    No,
    /// Another choice of the input might make up for it.
    InFreeBits,
    /// An operation that is not modelled may be the cause.
    InUnknownBits,
    Surely,
}

/// Saves the solver hopeless work, and looks for a counterexample meanwhile. It can only end a proof early.
pub trait Advisor {
    fn differs(&mut self, terms: &Terms, goal: Goal) -> Differs;
    /// The solver has found these states, or none is at hand and it is about to get a harder query.
    fn consider(&mut self, terms: &Terms, states: &[EntryState], step: Step);
    fn has_counterexample(&self) -> bool;
    fn guesses(&mut self, terms: &Terms, goals: &[Goal]) -> Guesses;
}

#[derive(Clone, Copy)]
pub struct Solver<'a> {
    pub limits: Limits,
    /// The folder and the function's name under which to write each query.
    pub emit: Option<(&'a Path, &'a str)>,
}

/// Why there is no proof.
pub struct Open {
    pub outcome: Outcome,
    /// The opaque operation at which the two sides part ways, if there is one.
    pub opaque: Option<waveproof_mir::Symbol>,
}

struct Solving<'a> {
    solver: Solver<'a>,
    advisor: &'a mut dyn Advisor,
    requirements: &'a [Id],
    is_small: bool,
    poison: Poison,
    aliases: FxHashMap<Id, Id>,
    merged: Merged,
    part_queries: u32,
    undecided: u32,
    step: Step,
    uses_exec_not_zero: bool,
    has_reached_limit: bool,
    /// Some goal is open, so the rest can only give a counterexample.
    is_lost: bool,
}

impl Obligations<'_> {
    /// A verdict if the terms are equal as they stand, or argument by argument, once `choices` are made.
    pub fn by_structure(&self, choices: Option<&Choices>) -> Option<Outcome> {
        let is_proved = {
            let terms = &mut *self.graph.terms_mut();
            match choices {
                _ if !terms.simplifies() => false,
                None => self.goals.iter().all(Goal::is_met) && self.frozen.iter().all(|it| it.allows_same_names(terms)),
                Some(choices) => {
                    let choices = Frozen::admitted(&self.frozen, terms, choices);
                    let (chosen, mut no_solver) = (choices.apply(terms, &self.goals), NoSolver);
                    let mut congruence = Congruence::new(terms, &mut no_solver);
                    chosen.into_iter().all(|goal| congruence.proves(goal))
                }
            }
        };
        is_proved.then(|| self.accepted(Step::Terms, false))
    }

    pub fn discharge(
        &self,
        choices: &Choices,
        solver: Solver<'_>,
        advisor: &mut dyn Advisor,
    ) -> Result<Outcome, Box<Open>> {
        let (step, uses_exec_not_zero) = self.solve(&mut self.graph.terms_mut(), choices, solver, advisor)?;
        Ok(self.accepted(step, uses_exec_not_zero))
    }

    fn solve(
        &self,
        terms: &mut Terms,
        choices: &Choices,
        solver: Solver<'_>,
        advisor: &mut dyn Advisor,
    ) -> Result<(Step, bool), Box<Open>> {
        let choices = Frozen::admitted(&self.frozen, terms, choices);
        let chosen = choices.apply(terms, &self.goals).into_iter();
        let granted = self.granted.iter().map(|granted| self.places.partition_point(|place| place <= granted));
        let mut goals = Vec::from_iter(chosen.zip(granted.zip(&self.sources)));
        goals.retain(|(goal, _)| !terms.simplifies() || !goal.is_met());
        // What is learnt with fewer requirements holds with more. Memory comes first, as its stores help with the loads.
        goals.sort_by_key(|(goal, (granted, _))| (*granted, !is_memory(terms, *goal)));
        let fewest = goals.first().map_or(0, |(_, (granted, _))| *granted);
        let is_small = terms.len() < SMALL_TERMS;
        let Guesses { given, own } = advisor.guesses(terms, &Vec::from_iter(goals.iter().map(|(goal, _)| *goal)));
        let mut solving = Solving {
            solver,
            advisor,
            requirements: &self.requirements[..fewest],
            is_small,
            poison: Poison::default(),
            aliases: FxHashMap::default(),
            merged: Merged::new(given),
            part_queries: if is_small { SMALL_PART_QUERIES } else { PART_QUERIES },
            undecided: 0,
            step: Step::Terms,
            uses_exec_not_zero: false,
            has_reached_limit: false,
            is_lost: false,
        };
        let (mut congruence, mut speller, mut open) = (Congruence::new(terms, &mut solving), Speller::default(), None);
        merge(&mut congruence, &mut speller, own);
        // The goals after an open one may still give a counterexample.
        for (goal, (granted, (what, instr))) in goals {
            congruence.parts().1.requirements = &self.requirements[..granted];
            let goal = congruence.parts().1.merged.apply(goal);
            if !settle(&mut congruence, &mut speller, goal) && open.is_none() {
                let (terms, solving) = congruence.parts();
                (solving.is_lost, solving.part_queries) = (true, 0);
                let (why, opaque) = why_open(terms, goal, solving.has_reached_limit);
                let outcome = Outcome::because(Verdict::Unknown, format!("{what}: {why}"));
                open =
                    Some(Box::new(Open { outcome: instr.map_or(outcome.clone(), |instr| outcome.at(instr)), opaque }));
            }
        }
        open.map_or(Ok((solving.step, solving.uses_exec_not_zero)), Err)
    }

    fn accepted(&self, step: Step, uses_exec_not_zero: bool) -> Outcome {
        if let Some(objection) = &self.objection {
            return objection.clone();
        }
        if !self.say_something {
            return Outcome::because(Verdict::Vacuous, "nothing defined is observed");
        }
        let mut assumes = self.assumes.clone();
        assumes.extend(
            (uses_exec_not_zero || self.graph.terms().assumed_exec_not_zero).then_some(Assumption::ExecNotZero),
        );
        assumes.sort_unstable();
        assumes.dedup();
        let outcome = match self.bound {
            None => Outcome::new(Verdict::Proved),
            Some(bound) => Outcome::because(Verdict::Bounded, format!("loops run up to {bound} times")),
        };
        Outcome { assumes, step: Some(step), ..outcome }
    }
}

/// Proves what it can of the guesses. Those that fail take nothing from what the goals may spend.
fn merge(congruence: &mut Congruence<'_, Solving<'_>>, speller: &mut Speller, own: Vec<(Id, Option<Id>)>) {
    let (mut patience, part_queries) = (WRONG_GUESSES, congruence.parts().1.part_queries);
    for (id, twin) in own {
        let (terms, solving) = congruence.parts();
        let Some(lemma) = solving.merged.rebuild(terms, id, twin.filter(|_| patience > 0)) else { continue };
        let holds = settle(congruence, speller, lemma);
        let (terms, solving) = congruence.parts();
        match holds {
            true => solving.merged.learn(terms, lemma),
            false if solving.has_reached_limit => patience = 0,
            false => patience -= 1,
        }
        (solving.part_queries, solving.undecided, solving.has_reached_limit) = (part_queries, 0, false);
    }
}

/// Whether `goal` is proved.
fn settle(congruence: &mut Congruence<'_, Solving<'_>>, speller: &mut Speller, goal: Goal) -> bool {
    let (terms, solving) = congruence.parts();
    if solving.advisor.has_counterexample() {
        return false;
    }
    let simplifies = terms.simplifies();
    let differs = solving.advisor.differs(terms, goal);
    // A test cannot say what a load finds where lanes race, and a proof need not.
    let is_racing = differs == Differs::InUnknownBits && simplifies && !is_memory(terms, goal);
    let goal = is_racing.then(|| speller.goals(terms, goal)).flatten().map_or(goal, |spelled| spelled[0]);
    match if is_racing { solving.advisor.differs(terms, goal) } else { differs } {
        // No proof can succeed, and the solver cannot tell a model that replays from one that does not.
        Differs::InUnknownBits | Differs::Surely if !goal.has_poison(terms) => return false,
        Differs::InFreeBits => solving.advisor.consider(terms, &[], Step::Testing),
        _ if simplifies && congruence.proves(goal) => return true,
        _ => {}
    }
    let whole = |congruence: &mut Congruence<'_, Solving<'_>>, goal| {
        let (terms, solving) = congruence.parts();
        solving.whole(terms, goal)
    };
    let in_step = simplifies.then(|| speller.goals_in_step(congruence.parts().0, goal)).flatten();
    let holds = |congruence: &mut Congruence<'_, Solving<'_>>, goal| {
        let (terms, solving) = congruence.parts();
        solving.advisor.differs(terms, goal) == Differs::No && (congruence.proves(goal) || whole(congruence, goal))
    };
    if in_step.is_some_and(|goals| goals.into_iter().all(|goal| holds(congruence, goal))) {
        return true;
    }
    match simplifies.then(|| speller.goals(congruence.parts().0, goal)).flatten() {
        Some(goals) if goals.iter().all(|&goal| congruence.proves(goal)) => true,
        Some(goals) if is_memory(congruence.parts().0, goal) => {
            goals.into_iter().all(|goal| congruence.proves(goal) || whole(congruence, goal))
        }
        Some(goals) => whole(congruence, goal) || whole(congruence, goals[0]),
        None => whole(congruence, goal),
    }
}

impl Solving<'_> {
    /// Those that speak only of inputs and loads that `goal` has. The others seldom help, and they cost.
    fn relevant(&self, terms: &Terms, goal: Goal) -> Vec<Id> {
        let sources = |roots: &[Id]| {
            let is_source =
                |id: &Id| terms.known(*id).is_none() && terms.op(*id).is_none_or(|(op, _)| matches!(op, Op::Load(_)));
            FxHashSet::from_iter(terms.cone(roots.iter().copied()).into_iter().filter(is_source))
        };
        let known = sources(&[goal.path, goal.after_path, goal.lanes, goal.before, goal.after]);
        self.requirements.iter().copied().filter(|&requirement| sources(&[requirement]).is_subset(&known)).collect()
    }

    fn ask(
        &mut self,
        terms: &Terms,
        goal: Goal,
        is_lean: bool,
        precision: Precision,
        share: u32,
    ) -> Option<(Query, Answer)> {
        let relevant = is_lean.then(|| self.relevant(terms, goal));
        let (requirements, aliases) = (relevant.as_deref().unwrap_or(self.requirements), &self.aliases);
        let query = Query::of(terms, &Question { goal, requirements, is_lean, aliases, precision })?;
        if let Some((folder, function)) = self.solver.emit {
            solver::emit(folder, function, &query);
        }
        let share = if query.mixes_theories() { share * MIXED_SHARE } else { share };
        let answer = solver::solve(
            &query,
            Limits { resources: (self.solver.limits.resources / share).max(1), ..self.solver.limits },
        );
        if answer == Answer::Holds {
            self.step = self.step.max(if precision.all_lanes { Step::AllLanes } else { Step::OneLane });
            self.uses_exec_not_zero |= query.uses_exec_not_zero || reads_whole_exec(terms, goal, requirements);
        }
        Some((query, answer))
    }

    /// Asks at rising precision, and passes each model on.
    fn whole(&mut self, terms: &mut Terms, goal: Goal) -> bool {
        if self.undecided >= MAX_UNDECIDED || self.advisor.has_counterexample() {
            return false;
        }
        let goal = self.poison.remove(terms, goal);
        let mut precision = Some(Precision { whole_terms: true, arithmetic: false, all_lanes: false });
        let mut is_lean = self.requirements.len() > FEW_REQUIREMENTS;
        let share = if (self.is_lost && !self.is_small) || new_unknown(terms, goal).is_some() { PART_SHARE } else { 1 };
        while let Some(now) = precision.filter(|_| !self.advisor.has_counterexample()) {
            let (query, model) = match self.ask(terms, goal, is_lean, now, share) {
                Some((_, Answer::Holds)) => return true,
                Some((_, Answer::Model(_))) if is_lean => {
                    is_lean = false;
                    continue;
                }
                Some((query, Answer::Model(model))) => (query, model),
                _ => {
                    // The proof is lost, and the next goal is seldom easier.
                    (self.has_reached_limit, self.undecided) = (true, MAX_UNDECIDED);
                    break;
                }
            };
            self.advisor.consider(
                terms,
                &query.states(&model, terms.wave_size),
                if now.all_lanes { Step::AllLanes } else { Step::OneLane },
            );
            precision = now.above(&query);
        }
        self.undecided += 1;
        false
    }
}

impl Oracle for Solving<'_> {
    fn refutes(&mut self, terms: &Terms, goal: Goal) -> bool {
        !is_memory(terms, goal) && self.advisor.differs(terms, goal) != Differs::No
    }

    fn proves(&mut self, terms: &mut Terms, goal: Goal) -> bool {
        if terms.is(goal.before, Op::is_black_box) && terms.is(goal.after, Op::is_black_box) {
            return false;
        }
        let goal = self.poison.remove(terms, goal);
        let mut precision = Precision { whole_terms: false, arithmetic: false, all_lanes: false };
        let is_lean = self.requirements.len() > FEW_REQUIREMENTS;
        while self.part_queries > 0 {
            match self.ask(terms, goal, is_lean, precision, PART_SHARE) {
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
        self.merged.learn(terms, goal);
        // An equality that owes something to the input's poison holds in one direction only.
        let is_unknown = terms.is(goal.after, Op::is_black_box);
        if is_unknown && goal.path == TRUE && goal.after_path == TRUE && !terms.has(goal.before, Traits::POISON) {
            self.aliases.entry(goal.after.max(goal.before)).or_insert(goal.after.min(goal.before));
        }
    }
}

/// Whether more is read of exec at entry than each lane's own bit. A query takes it not to be 0.
fn reads_whole_exec(terms: &Terms, goal: Goal, requirements: &[Id]) -> bool {
    let roots = [goal.path, goal.after_path, goal.lanes, goal.before, goal.after];
    let is_exec = |id: &Id| terms.term(*id).head == Head::Input(Input::Exec);
    let reads = |id: &Id| terms.args_of(Op::MaskBit, *id).is_none() && terms.term(*id).args.iter().any(is_exec);
    roots.iter().any(is_exec) || terms.cone(roots.iter().chain(requirements).copied()).iter().any(reads)
}

fn is_memory(terms: &Terms, goal: Goal) -> bool {
    terms.is(goal.before, Op::is_memory)
}

/// An unknown function that only the output applies, as where a division becomes a reciprocal. The solver has little hope.
fn new_unknown(terms: &Terms, goal: Goal) -> Option<waveproof_mir::Symbol> {
    (terms.has(goal.after, Traits::UNMODELLED) && !terms.has(goal.before, Traits::UNMODELLED)).then_some(())?;
    let name = |id| if let Some((Op::Uninterpreted(name), _)) = terms.op(id) { Some(name) } else { None };
    terms
        .cone_with(Traits::UNMODELLED, [goal.after])
        .into_iter()
        .filter_map(name)
        .filter(|it| it.starts_with("V_"))
        .min()
}

/// What keeps a difference between the terms of `goal` from being a counterexample.
fn why_open(terms: &Terms, goal: Goal, has_reached_limit: bool) -> (String, Option<waveproof_mir::Symbol>) {
    let (mut pair, mut opaque) = (Some((goal.before, goal.after)), None);
    while let Some((before, after)) = pair {
        for id in [before, after] {
            if let Some((Op::Opaque { name, .. } | Op::Uninterpreted(name), _)) = terms.op(id) {
                opaque = Some(name);
            }
        }
        pair = paired_args(terms, before, after).and_then(|pairs| pairs.into_iter().find(|(a, b)| a != b));
    }
    let has = |traits| terms.has(goal.before, traits) || terms.has(goal.after, traits);
    if let Some(name) = new_unknown(terms, goal).filter(|_| opaque.is_none() && has_reached_limit) {
        return (format!("{SOLVER_LIMIT}, on a value that comes from {name}, which is not modelled"), Some(name));
    }
    let why = match opaque {
        Some(name) => format!("a difference that passes through {name}, which is not modelled"),
        None if has_reached_limit => SOLVER_LIMIT.into(),
        None if is_memory(terms, goal) => "the stores differ in order or shape".into(),
        None if has(Traits::CHOICE | Traits::POISON) => "a difference that depends on an undefined value".into(),
        None => "a difference that no state could be found to show".into(),
    };
    (why, opaque)
}
