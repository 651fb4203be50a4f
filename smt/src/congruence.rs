//! Proves a goal from the places where its two terms part ways.
//!
//! Terms with one operation on top are equal if their arguments are. A pass changes little, so what is left for the
//! solver is a few small pairs. This is also the only way through stores and opaque instructions, of which the solver
//! knows nothing.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use waveproof_isa::value::{Id, Op};

use crate::goal::Goal;
use crate::graph::{FALSE, TRUE, Terms, Traits, deeper};
use crate::poison::Poison;
use crate::polynomial::Expander;
use crate::reshape::Reshaper;

/// Pairs that one goal may look at.
const BUDGET: u32 = 100_000;
/// Terms that it may build, and that all together may. Behind a row of selects, cases would fill any memory.
const NEW_TERMS: usize = 40_000;
const ALL_NEW_TERMS: usize = 400_000;
/// In a condition with more atoms, it costs too much to ask where each one matters.
const FEW_ATOMS: usize = 8;

/// What is asked about a pair that structure does not settle.
pub trait Oracle {
    /// Whether some test shows the goal to fail.
    fn refutes(&mut self, terms: &Terms, goal: Goal) -> bool;
    fn proves(&mut self, terms: &mut Terms, goal: Goal) -> bool;
    /// As `proves`, for an operand of a store or opaque instruction, which nothing above it can make up for.
    fn proves_operand(&mut self, _terms: &mut Terms, _goal: Goal) -> bool {
        false
    }
    /// Two terms have been found equal in all lanes wherever `path` holds.
    fn learn(&mut self, _terms: &Terms, _goal: Goal) {}
}

/// Settles nothing, so that only structure counts.
pub struct NoSolver;

impl Oracle for NoSolver {
    fn refutes(&mut self, _: &Terms, _: Goal) -> bool {
        false
    }

    fn proves(&mut self, _: &mut Terms, _: Goal) -> bool {
        false
    }
}

pub struct Congruence<'a, O> {
    terms: &'a mut Terms,
    oracle: &'a mut O,
    settled: FxHashMap<[Id; 6], bool>,
    poison: Poison,
    budget: u32,
    /// How large the graph may grow for this goal, and for any.
    max_terms: usize,
    ceiling: usize,
    /// Off while a select is split that the other side does not have: the solver does better with it whole.
    may_ask: bool,
    reshaper: Reshaper,
    expander: Expander,
}

impl<'a, O: Oracle> Congruence<'a, O> {
    pub fn new(terms: &'a mut Terms, oracle: &'a mut O) -> Self {
        Congruence {
            ceiling: terms.len() + ALL_NEW_TERMS,
            terms,
            oracle,
            settled: FxHashMap::default(),
            poison: Poison::default(),
            budget: 0,
            max_terms: 0,
            may_ask: true,
            reshaper: Reshaper::default(),
            expander: Expander::default(),
        }
    }

    pub fn parts(&mut self) -> (&mut Terms, &mut O) {
        (self.terms, self.oracle)
    }

    pub fn proves(&mut self, goal: Goal) -> bool {
        goal.is_met() || self.proves_as_it_is(goal) || {
            let reshaped = self.reshaper.apply(self.terms, goal);
            reshaped != goal && (reshaped.is_met() || self.proves_as_it_is(reshaped))
        }
    }

    fn proves_as_it_is(&mut self, goal: Goal) -> bool {
        (self.budget, self.max_terms) = (BUDGET, self.ceiling.min(self.terms.len() + NEW_TERMS));
        let goal = self.poison.remove(self.terms, goal);
        self.holds(goal)
    }

    fn holds(&mut self, mut goal: Goal) -> bool {
        if goal.is_met() {
            return true;
        }
        for condition in [goal.path, goal.after_path, goal.lanes] {
            [goal.before, goal.after] = [goal.before, goal.after].map(|value| self.terms.assuming(condition, value));
        }
        let path = self.terms.is(goal.before, Op::is_memory).then(|| self.terms.and(goal.path, goal.after_path));
        if let Some(path) = path.filter(|&path| path != TRUE && goal.before != goal.after) {
            let mut done = FxHashMap::default();
            [goal.before, goal.after] = [goal.before, goal.after].map(|set| made_on(self.terms, path, set, &mut done));
        }
        let key = [goal.path, goal.after_path, goal.lanes, goal.before, goal.after, Id(self.may_ask.into())];
        match self.settled.get(&key) {
            _ if goal.is_met() => return true,
            Some(&holds) => return holds,
            _ if self.budget == 0 || self.terms.len() > self.max_terms || self.oracle.refutes(self.terms, goal) => {
                return false;
            }
            _ => self.budget -= 1,
        }
        let holds = self.by_arithmetic(goal)
            || deeper(|| self.by_structure(goal))
            || (self.may_ask && self.oracle.proves(self.terms, goal));
        if holds && goal.lanes == TRUE {
            self.oracle.learn(self.terms, goal);
        }
        self.settled.insert(key, holds);
        holds
    }

    fn part(&mut self, goal: Goal, before: Id, after: Id) -> bool {
        self.holds(Goal { before, after, ..goal })
    }

    fn by_arithmetic(&mut self, goal: Goal) -> bool {
        let is_sum = |id: Id| self.terms.is(id, |op| matches!(op, Op::Add | Op::Mul | Op::Concat | Op::Extract(_)));
        let is_worthwhile = is_sum(goal.before) && is_sum(goal.after) && !goal.has_poison(self.terms);
        let rest = is_worthwhile.then(|| self.expander.difference(self.terms, goal.before, goal.after)).flatten();
        rest.is_some_and(|rest| {
            let zero = self.terms.constant(self.terms.width(rest), 0);
            // What is left of two addresses is whether some narrow sum overflows.
            let is_address = self.terms.width(goal.before) == 64 && self.terms.known(rest).is_none();
            rest == zero
                || (is_address
                    && self.may_ask
                    && self.oracle.proves(self.terms, Goal { before: zero, after: rest, ..goal }))
        })
    }

    fn by_structure(&mut self, goal: Goal) -> bool {
        let Goal { before, after, .. } = goal;
        let terms = &mut *self.terms;
        let (ours, theirs) = (terms.op(before), terms.op(after));
        if terms.width(before) == 1 && [ours, theirs].iter().any(|op| matches!(op, Some((Op::Ite, _)))) {
            return self.conditions(goal);
        }
        match (ours, theirs) {
            // Poison may become anything, so also the value that the hardware computes.
            (Some((Op::Poison, [broken, value, _])), other) => {
                let sound = terms.not(broken);
                let goal = Goal { lanes: terms.and(goal.lanes, sound), ..goal };
                match other {
                    Some((Op::Poison, [their_broken, theirs, _])) => {
                        self.part(goal, FALSE, their_broken) && self.part(goal, value, theirs)
                    }
                    _ => self.part(goal, value, after),
                }
            }
            (Some((Op::Ite, [test, yes, no])), Some((Op::Ite, [their_test, their_yes, their_no]))) => {
                let opposite = terms.not(their_test);
                (self.part(goal, test, their_test) && self.arms(goal, their_test, (yes, their_yes), (no, their_no)))
                    || (self.part(goal, test, opposite) && self.arms(goal, opposite, (yes, their_no), (no, their_yes)))
                    || self.cases(goal, test, (yes, after), (no, after))
            }
            (Some((Op::Ite, [test, yes, no])), _) => self.cases(goal, test, (yes, after), (no, after)),
            (_, Some((Op::Ite, [test, yes, no]))) => self.cases(goal, test, (before, yes), (before, no)),
            (Some((Op::Concat, [high, low, _])), Some((Op::Concat, _))) => {
                let theirs = terms.split(after, terms.width(low));
                self.part(goal, high, theirs.0) && self.part(goal, low, theirs.1)
            }
            (Some((op, _)), _) => {
                let goal = if op.crosses_lanes() { Goal { lanes: TRUE, ..goal } } else { goal };
                let is_last_resort = self.may_ask && matches!(op, Op::Store(_) | Op::Opaque { .. });
                let Some(pairs) = paired_args(terms, before, after) else { return false };
                pairs.into_iter().all(|(before, after)| {
                    let mut goal = Goal { before, after, ..goal };
                    if op.is_black_box() && before != after {
                        goal = self.poison.remove(self.terms, goal);
                    }
                    self.holds(goal) || (is_last_resort && self.oracle.proves_operand(self.terms, goal))
                })
            }
            _ => false,
        }
    }

    fn cases(&mut self, goal: Goal, test: Id, yes: (Id, Id), no: (Id, Id)) -> bool {
        let may_ask = std::mem::replace(&mut self.may_ask, false);
        let holds = self.arms(goal, test, yes, no) || {
            // An operation on a select may have another normal form than the operation on each arm.
            let settled = [(test, yes), (self.terms.not(test), no)].map(|(case, (before, after))| {
                (self.terms.specialized(case, before), self.terms.specialized(case, after))
            });
            settled != [yes, no] && self.arms(goal, test, settled[0], settled[1])
        };
        self.may_ask = may_ask;
        holds
    }

    fn arms(&mut self, goal: Goal, test: Id, yes: (Id, Id), no: (Id, Id)) -> bool {
        // Among a goal's lanes, the output's poison would pass for the input's.
        if self.terms.has(test, Traits::POISON) && !self.terms.is_uniform(test) {
            return false;
        }
        let opposite = self.terms.not(test);
        [(test, yes), (opposite, no)].into_iter().all(|(condition, (before, after))| {
            let goal = match self.terms.is_uniform(condition) {
                true => Goal { path: self.terms.and(goal.path, condition), ..goal },
                false => Goal { lanes: self.terms.and(goal.lanes, condition), ..goal },
            };
            self.part(goal, before, after)
        })
    }

    /// Two diagrams are equal if they become so once the atoms that only one has are paired off.
    fn conditions(&mut self, mut goal: Goal) -> bool {
        let (ours, theirs) = (self.terms.atoms(goal.before), self.terms.atoms(goal.after));
        let mut spare: Vec<Id> = theirs.iter().copied().filter(|atom| !ours.contains(atom)).collect();
        for &atom in ours.iter().filter(|atom| !theirs.contains(atom)) {
            let is_alike = |terms: &Terms, other: Id| terms.term(atom).head == terms.term(other).head;
            if !spare.iter().any(|&other| is_alike(self.terms, other)) {
                continue;
            }
            let [yes, no] = [true, false].map(|value| self.terms.cofactor(goal.before, atom, value));
            if self.terms.atoms(yes).contains(&atom) || self.terms.atoms(no).contains(&atom) {
                return false;
            }
            // Failing that, it is enough that they agree in the lanes where the atom decides.
            let decides = self.terms.binary(Op::Xor, yes, no);
            let narrowed = Goal { lanes: self.terms.and(goal.lanes, decides), ..goal };
            let may_narrow = ours.len() <= FEW_ATOMS && !self.terms.has(decides, Traits::POISON);
            let mut twin = |goal| {
                (0..spare.len())
                    .find(|&index| is_alike(self.terms, spare[index]) && self.part(goal, atom, spare[index]))
            };
            let Some(index) = twin(goal).or_else(|| may_narrow.then(|| twin(narrowed)).flatten()) else { continue };
            goal.before = self.terms.select(spare.remove(index), yes, no);
        }
        let differs = self.terms.binary(Op::Xor, goal.before, goal.after);
        [goal.path, goal.after_path, goal.lanes]
            .into_iter()
            .fold(differs, |all, condition| self.terms.and(all, condition))
            == FALSE
    }
}

/// The set of stores `set`, without the latest ones for which no lane is on where `path` holds.
fn made_on(terms: &mut Terms, path: Id, set: Id, done: &mut FxHashMap<Id, Id>) -> Id {
    if let Some(&known) = done.get(&set) {
        return known;
    }
    let result = match terms.op(set) {
        Some((Op::Join, _)) => {
            let members = terms.term(set).args.clone();
            let made = Vec::from_iter(members.into_iter().map(|member| made_on(terms, path, member, done)));
            let joined = terms.make(Op::Join, terms.width(set), &made);
            if joined == set { set } else { latest(terms, joined) }
        }
        Some((Op::Store(_), [earlier, lanes, _])) => {
            let (mask, zero) = (terms.ballot(lanes), terms.constant(terms.wave_size, 0));
            let is_empty = terms.equal(mask, zero);
            if terms.assuming(path, is_empty) == TRUE { deeper(|| made_on(terms, path, earlier, done)) } else { set }
        }
        _ => set,
    };
    done.insert(set, result);
    result
}

/// `set`, without the members that another one includes.
fn latest(terms: &mut Terms, set: Id) -> Id {
    let members = |id: Id| terms.args_of(Op::Join, id).map_or(vec![id], |_| terms.term(id).args.to_vec());
    let (mut kept, mut included) = (members(set), FxHashSet::default());
    let mut pending = kept.clone();
    while let Some(id) = pending.pop() {
        if let Some((Op::Store(_), [earlier, ..])) = terms.op(id) {
            pending.extend(members(earlier).into_iter().filter(|&member| included.insert(member)));
        }
    }
    kept.retain(|member| !included.contains(member));
    terms.make(Op::Join, terms.width(set), &kept)
}

/// If two terms have one operation on top, their arguments side by side.
pub fn paired_args(terms: &Terms, before: Id, after: Id) -> Option<SmallVec<[(Id, Id); 4]>> {
    let (ours, theirs) = (terms.term(before), terms.term(after));
    let (op, _) = terms.op(before)?;
    if (ours.head, ours.width, ours.args.len()) != (theirs.head, theirs.width, theirs.args.len()) {
        return None;
    }
    let mut partners = theirs.args.clone();
    let free = match op {
        Op::Join => partners.len(),
        _ if op.commutes() => 2,
        _ => 0,
    };
    // Equal arguments are paired first, then those that look most alike.
    let mut is_paired = vec![false; free];
    for threshold in [u32::MAX, 0] {
        for index in 0..free {
            let candidates = (0..free).filter(|&other| !is_paired[other]).rev();
            let best = candidates
                .map(|other| (likeness(terms, ours.args[index], partners[other], 3), other))
                .max_by_key(|(score, _)| *score);
            if let Some((_, other)) = best.filter(|(score, _)| !is_paired[index] && *score >= threshold) {
                partners.swap(index, other);
                is_paired[index] = true;
            }
        }
    }
    let pairs: SmallVec<_> = ours.args.iter().copied().zip(partners).collect();
    pairs.iter().all(|&(a, b)| terms.width(a) == terms.width(b)).then_some(pairs)
}

fn likeness(terms: &Terms, a: Id, b: Id, depth: u32) -> u32 {
    let (ours, theirs) = (terms.term(a), terms.term(b));
    if a == b {
        return u32::MAX;
    }
    if ours.head != theirs.head || depth == 0 {
        return 0;
    }
    let args = ours.args.iter().zip(&theirs.args).take(4);
    1 + args.map(|(&a, &b)| likeness(terms, a, b, depth - 1).min(4 << (2 * depth))).sum::<u32>()
}
