//! Picks the input function's undefined values, signs of zeros and payloads of NaNs, so as to imitate the output.
//!
//! It walks the two terms side by side, and gives each undefined value whatever stands opposite it.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::value::{FloatOp, Id, Input, Op, ones};
use waveproof_refine::{Choices, Pick};
use waveproof_smt::congruence::paired_args;
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{Head, Terms, Traits, deeper};

/// Pairs of terms that one search looks at.
const BUDGET: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strategy {
    /// A value that the output has under the same name stays itself, and the inactive lanes of a write get
    /// what the active ones do.
    ByName,
    /// Each value becomes what stands opposite it.
    ByPosition,
    /// As `ByName`, and so does the payload of a NaN of which the input shows some bits.
    WithPayloads,
    /// As `ByName`, but the undefined half above a result becomes what the output first puts above that result.
    ByResult,
}

impl Strategy {
    /// The strategies that are worth trying on `goals`.
    pub fn all(terms: &Terms, goals: &[Goal]) -> Vec<Strategy> {
        let has = |traits| goals.iter().any(|goal| terms.has(goal.before, traits));
        let others = [(Strategy::ByPosition, Traits::CHOICE), (Strategy::WithPayloads, Traits::PAYLOAD)];
        [Strategy::ByName]
            .into_iter()
            .chain(others.into_iter().filter_map(|(other, needs)| has(needs).then_some(other)))
            .chain((has(Traits::CHOICE) && !upper_halves(terms).is_empty()).then_some(Strategy::ByResult))
            .collect()
    }

    /// The traits of the terms in which it chooses.
    fn traits(self) -> Traits {
        if self == Strategy::WithPayloads { Traits::CHOICE | Traits::PAYLOAD } else { Traits::CHOICE }
    }
}

pub(crate) fn choose(terms: &mut Terms, goals: &[Goal], strategy: Strategy) -> Choices {
    let Imitator { values, signs, in_output, beside, .. } = Imitator::of(terms, goals, strategy);
    // Later picks replace earlier ones.
    let unmatched = beside.into_iter().map(|(id, other)| (id, Pick::Like(other)));
    let is_chosen = |id: &Id| is_undefined(terms, *id) || terms.args_of(Op::AnyZeroSign, *id).is_some();
    let shared = in_output.into_iter().filter(is_chosen).map(|id| (id, id));
    let matched = signs.into_iter().chain(values.into_iter().map(|(id, (value, _))| (id, value)));
    let picks = unmatched.chain(shared.chain(matched).map(|(id, value)| (id, Pick::Term(value))));
    Choices { picks: picks.collect(), has_payloads: strategy == Strategy::WithPayloads }
}

struct Imitator<'t> {
    terms: &'t mut Terms,
    /// For an undefined value, or arithmetic that gives a NaN: what it becomes, and the bits of that which are settled.
    values: FxHashMap<Id, (Id, u64)>,
    /// For a zero of free sign: the term whose sign it takes.
    signs: FxHashMap<Id, Id>,
    /// The terms with choices in them that the output shows.
    in_output: FxHashSet<Id>,
    /// For the undefined lanes of a masked write: what the active lanes got.
    beside: FxHashMap<Id, Id>,
    strategy: Strategy,
    /// Set while an undefined value may only be matched with another.
    is_strict: bool,
    visited: FxHashSet<(Id, Id)>,
}

impl<'t> Imitator<'t> {
    fn of(terms: &'t mut Terms, goals: &[Goal], strategy: Strategy) -> Imitator<'t> {
        let in_output = terms.cone_with(Traits::CHOICE, goals.iter().flat_map(|goal| [goal.after, goal.after_path]));
        let has_choice = goals.iter().any(|goal| terms.has(goal.before, strategy.traits()));
        let (mut beside, mut values, mut signs) = (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
        for (id, _) in terms.all().filter(|(id, _)| has_choice && terms.has(*id, Traits::CHOICE)) {
            if let Some([_, yes, no]) = terms.args_of(Op::Ite, id).filter(|_| terms.width(id) > 1) {
                for (arm, other) in [(yes, no), (no, yes)].into_iter().filter(|&(arm, _)| is_undefined(terms, arm)) {
                    beside.entry(arm).or_insert(other);
                }
            } else if strategy != Strategy::ByPosition && in_output.contains(&id) {
                if is_undefined(terms, id) {
                    values.insert(id, (id, u64::MAX));
                } else if terms.args_of(Op::AnyZeroSign, id).is_some() {
                    signs.insert(id, id);
                }
            }
        }
        if strategy == Strategy::ByResult {
            for (undefined, half) in upper_halves(terms) {
                values.insert(undefined, (terms.concat(half, half), u64::MAX));
            }
        }
        let visited = FxHashSet::default();
        let mut choices = Imitator { terms, values, signs, in_output, beside, strategy, is_strict: true, visited };
        for is_strict in [true, false].into_iter().filter(|_| has_choice) {
            choices.is_strict = is_strict;
            choices.visited.clear();
            // What is already equal stays so.
            for goal in goals.iter().filter(|goal| goal.before == goal.after).chain(goals) {
                choices.unify(goal.before, goal.after);
            }
        }
        choices
    }

    fn unify(&mut self, before: Id, after: Id) {
        let is_open =
            self.terms.has(before, self.strategy.traits()) && self.terms.width(before) == self.terms.width(after);
        if is_open && self.visited.len() < BUDGET && self.visited.insert((before, after)) {
            deeper(|| self.unify_new(before, after));
        }
    }

    fn unify_new(&mut self, before: Id, after: Id) {
        let Some((op, [a, b, c])) = self.terms.op(before) else { return self.choose(before, 0, after) };
        let terms = &mut *self.terms;
        match op {
            _ if before == after => {
                if op == Op::AnyZeroSign {
                    self.signs.entry(before).or_insert(after);
                }
                self.terms.term(before).args.clone().into_iter().for_each(|arg| self.unify(arg, arg));
            }
            Op::Extract(low) if is_undefined(terms, a) => self.choose(a, low.into(), after),
            Op::Extract(low) if self.strategy == Strategy::WithPayloads && makes_nan(terms, a) => {
                self.choose(a, low.into(), after)
            }
            Op::Extract(low) if terms.args_of(Op::AnyNan, a).is_some() => self.choose_bits(a, low.into(), after),
            Op::AnyNan => {
                self.choose_bits(before, 0, after);
                self.unify(a, after);
            }
            Op::Float(FloatOp::Neg | FloatOp::Abs) if terms.has(a, Traits::FREE_NAN) => {
                let opposite = terms.make(op, terms.width(after), &[after]);
                self.unify(a, opposite);
            }
            Op::AnyZeroSign => {
                self.signs.entry(before).or_insert(after);
                match self.terms.op(after) {
                    Some((Op::AnyZeroSign | Op::Float(FloatOp::PlusZero), [plain, ..])) => self.unify(a, plain),
                    _ => self.unify(a, after),
                }
            }
            Op::Ite if is_undefined(terms, a) && terms.width(before) > 1 && [b, c].contains(&after) => {
                let is_first = terms.constant(1, (b == after).into());
                self.choose(a, 0, is_first);
            }
            Op::Ite if terms.width(before) == 1 => self.unify_conditions(before, after),
            Op::Ite
                if terms
                    .args_of(Op::Ite, after)
                    .is_none_or(|[test, ..]| test != a && !terms.has(a, Traits::CHOICE)) =>
            {
                let opposite = terms.not(a);
                let (yes, no) = (terms.assuming(a, after), terms.assuming(opposite, after));
                self.unify(b, yes);
                self.unify(c, no);
            }
            Op::Concat => {
                let (high, low) = terms.split(after, terms.width(b));
                self.unify(a, high);
                self.unify(b, low);
            }
            Op::Not => {
                let flipped = terms.not(after);
                self.unify(a, flipped);
            }
            Op::Ballot => {
                let bit = terms.mask_bit(after);
                self.unify(a, bit);
            }
            Op::MaskBit if terms.args_of(op, after).is_none() => {
                let mask = terms.ballot(after);
                self.unify(a, mask);
            }
            Op::AtLane if terms.args_of(op, after).is_none() && terms.is_uniform(after) => self.unify(a, after),
            Op::Poison if terms.args_of(op, after).is_none() => self.unify(b, after),
            Op::And | Op::Or if terms.args_of(op, after).is_none() => {
                self.unify(a, after);
                self.unify(b, after);
            }
            _ => {
                for (before, after) in paired_args(self.terms, before, after).into_iter().flatten() {
                    self.unify(before, after);
                }
            }
        }
    }

    fn unify_conditions(&mut self, before: Id, after: Id) {
        let (ours, theirs) = (self.terms.atoms(before), self.terms.atoms(after));
        let mut spare: Vec<Id> = theirs.iter().copied().filter(|atom| !ours.contains(atom)).collect();
        for atom in ours {
            let term = self.terms.term(atom);
            let is_bit = is_undefined(self.terms, atom)
                || (matches!(term.head, Head::Op(Op::Extract(_) | Op::MaskBit))
                    && is_undefined(self.terms, term.args[0]));
            let twin = spare.iter().position(|&other| {
                self.terms.term(other).head == term.head || (is_bit && is_undefined(self.terms, other))
            });
            if theirs.contains(&atom) {
                self.unify(atom, atom);
            } else if is_bit {
                // Be true where that gives the output's answer.
                let [if_true, if_false] = [true, false].map(|value| self.terms.cofactor(before, atom, value));
                let (right, matters) =
                    (self.terms.equal(if_true, after), self.terms.binary(Op::Xor, if_true, if_false));
                let right = self.terms.assuming(matters, right);
                let is_usable = !self.terms.has(matters, Traits::CHOICE)
                    && (self.terms.is_uniform(right) || !self.terms.is_uniform(atom));
                let chosen = twin.filter(|_| !is_usable).map_or(right, |index| spare.remove(index));
                self.unify(atom, chosen);
            } else if let Some(index) = twin {
                self.unify(atom, spare.remove(index));
            }
        }
    }

    /// Makes the bits of `undefined` from `low` up `value`, unless they are taken.
    fn choose(&mut self, undefined: Id, low: u32, value: Id) {
        let terms = &mut *self.terms;
        let (width, size) = (terms.width(undefined), terms.width(value));
        if self.is_strict || (self.strategy != Strategy::ByPosition && self.beside.contains_key(&undefined)) {
            let whole = if size == width {
                Some(value)
            } else {
                terms.args_of(Op::Extract(low as u8), value).map(|[whole, ..]| whole)
            };
            let fits = |whole: &Id| {
                [undefined, *whole].iter().all(|&id| is_undefined(terms, id)) && terms.width(*whole) == width
            };
            if let Some(whole) =
                whole.filter(fits).filter(|&whole| terms.is_uniform(whole) || !terms.is_uniform(undefined))
            {
                self.values.entry(undefined).or_insert((whole, u64::MAX));
            }
            return;
        }
        self.choose_bits(undefined, low, value);
    }

    fn choose_bits(&mut self, undefined: Id, low: u32, value: Id) {
        let terms = &mut *self.terms;
        let (width, size) = (terms.width(undefined), terms.width(value));
        let (old, settled) = self.values.get(&undefined).copied().unwrap_or((undefined, 0));
        if settled & ones(size) << low != 0 || (terms.is_uniform(undefined) && !terms.is_uniform(value)) {
            return;
        }
        let mut new = value;
        if low > 0 {
            let below = terms.extract(old, 0, low);
            new = terms.concat(new, below);
        }
        if low + size < width {
            let above = terms.extract(old, low + size, width - low - size);
            new = terms.concat(above, new);
        }
        self.values.insert(undefined, (new, settled | ones(size) << low));
    }
}

/// For each undefined dword of which a half is the first to be put above some result, the next thing that is.
fn upper_halves(terms: &Terms) -> Vec<(Id, Id)> {
    let (mut above, mut found) = (FxHashMap::<Id, Option<Id>>::default(), Vec::new());
    for (id, _) in terms.all().filter(|(_, term)| term.width == 32) {
        let Some([high, low, _]) = terms.args_of(Op::Concat, id).filter(|[high, ..]| terms.width(*high) == 16) else {
            continue;
        };
        match above.get_mut(&low) {
            Some(first) => found.extend(first.take().map(|half| (half, high))),
            None => {
                let whole = terms.op(high).filter(|(op, _)| matches!(op, Op::Extract(_))).map(|(_, [whole, ..])| whole);
                above.extend(whole.filter(|&whole| is_undefined(terms, whole)).map(|whole| (low, Some(whole))));
            }
        }
    }
    found
}

pub(crate) fn is_undefined(terms: &Terms, id: Id) -> bool {
    matches!(terms.term(id).head, Head::Input(Input::Undefined { .. }))
}

fn makes_nan(terms: &Terms, id: Id) -> bool {
    terms.is(id, |op| matches!(op, Op::Float(op) if op.makes_nan()))
}
