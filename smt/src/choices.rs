//! Picks the input function's undefined values, signs of zeros and payloads of NaNs, so as to imitate the output.
//!
//! The input may choose them freely, knowing the entry state and the output's own choices. So every substitution is
//! sound, provided that a scalar gets a uniform value. This one walks the two terms side by side, and gives each
//! undefined value whatever stands opposite it.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::value::{FloatOp, Format, Id, Input, Op, ones};

use crate::congruence::paired_args;
use crate::goals::Goal;
use crate::graph::{Args, Head, Terms, Traits, deeper};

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
}

impl Strategy {
    /// The strategies that are worth trying on `goals`.
    pub fn all(terms: &Terms, goals: &[Goal]) -> Vec<Strategy> {
        let has = |traits| goals.iter().any(|goal| terms.has(goal.before, traits));
        let others = [(Strategy::ByPosition, Traits::CHOICE), (Strategy::WithPayloads, Traits::PAYLOAD)];
        [Strategy::ByName]
            .into_iter()
            .chain(others.into_iter().filter_map(|(other, needs)| has(needs).then_some(other)))
            .collect()
    }

    /// The traits of the terms in which it chooses.
    fn traits(self) -> Traits {
        if self == Strategy::WithPayloads { Traits::CHOICE | Traits::PAYLOAD } else { Traits::CHOICE }
    }
}

/// `goals`, with the input's choices made.
pub(crate) fn choose(terms: &mut Terms, goals: &[Goal], strategy: Strategy) -> Vec<Goal> {
    let mut choices = Choices::imitating(terms, goals, strategy);
    goals.iter().map(|&goal| choices.apply(goal)).collect()
}

struct Choices<'t> {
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
    substituted: FxHashMap<Id, Id>,
}

impl<'t> Choices<'t> {
    fn imitating(terms: &'t mut Terms, goals: &[Goal], strategy: Strategy) -> Choices<'t> {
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
        let (visited, substituted) = Default::default();
        let mut choices =
            Choices { terms, values, signs, in_output, beside, strategy, is_strict: true, visited, substituted };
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

    fn apply(&mut self, goal: Goal) -> Goal {
        let (path, lanes, before) =
            (self.substitute(goal.path), self.substitute(goal.lanes), self.substitute(goal.before));
        let [before, after] = [before, goal.after].map(|value| self.terms.assuming(lanes, value));
        Goal { path, lanes, before, after, after_path: goal.after_path }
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
            Op::AnyZeroSign => {
                self.signs.entry(before).or_insert(after);
                match self.terms.op(after) {
                    Some((Op::AnyZeroSign | Op::Float(FloatOp::PlusZero), [plain, ..])) => self.unify(a, plain),
                    _ => self.unify(a, after),
                }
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

    /// A term of the input function, with the choices made.
    fn substitute(&mut self, id: Id) -> Id {
        if !self.terms.has(id, self.strategy.traits()) {
            return id;
        }
        if let Some(&done) = self.substituted.get(&id) {
            return done;
        }
        let term = self.terms.term(id).clone();
        let result = match term.head {
            Head::Op(op) => {
                let args: Args = term.args.iter().map(|&arg| deeper(|| self.substitute(arg))).collect();
                match self.signs.get(&id) {
                    _ if op != Op::AnyZeroSign => {
                        let value = self.terms.make(op, term.width, &args);
                        self.values.get(&id).copied().map_or(value, |(bits, _)| with_payload(self.terms, value, bits))
                    }
                    Some(&model) => self.with_sign_of(args[0], model),
                    None if self.in_output.contains(&id) => self.terms.make(op, term.width, &args),
                    None => args[0],
                }
            }
            _ => self.values.get(&id).map(|(value, _)| *value).unwrap_or_else(|| self.unmatched(id)),
        };
        self.substituted.insert(id, result);
        result
    }

    /// For an undefined value that nothing stood opposite.
    fn unmatched(&mut self, undefined: Id) -> Id {
        if self.in_output.contains(&undefined) {
            return undefined;
        }
        let zero = self.terms.constant(self.terms.width(undefined), 0);
        // What stands beside it may be made from it.
        self.substituted.insert(undefined, zero);
        let beside = self.beside.get(&undefined).copied();
        beside
            .map(|other| self.substitute(other))
            .filter(|&other| self.terms.is_uniform(other) || !self.terms.is_uniform(undefined))
            .unwrap_or(zero)
    }

    /// `value`, but with the sign of `model` if it is zero.
    fn with_sign_of(&mut self, value: Id, model: Id) -> Id {
        let terms = &mut *self.terms;
        let is_usable = terms.is_uniform(model) || !terms.is_uniform(value);
        if is_usable && terms.up_to_zero_sign(model) == terms.up_to_zero_sign(value) {
            return model;
        }
        if let Some((op @ (Op::AnyZeroSign | Op::Float(FloatOp::PlusZero)), _)) = terms.op(model) {
            return terms.make(op, terms.width(value), &[value]);
        }
        if !is_usable {
            return value;
        }
        let at = terms.width(value) - 1;
        let ((sign, magnitude), (their_sign, _), zero) =
            (terms.split(value, at), terms.split(model, at), terms.constant(at, 0));
        let is_zero = terms.equal(magnitude, zero);
        let sign = terms.select(is_zero, their_sign, sign);
        terms.concat(sign, magnitude)
    }
}

fn is_undefined(terms: &Terms, id: Id) -> bool {
    matches!(terms.term(id).head, Head::Input(Input::Undefined { .. }))
}

fn makes_nan(terms: &Terms, id: Id) -> bool {
    terms.is(id, |op| matches!(op, Op::Float(op) if op.makes_nan()))
}

/// `value`, but where it is a NaN, a quiet one with the sign and payload of `bits`.
fn with_payload(terms: &mut Terms, value: Id, bits: Id) -> Id {
    let width = terms.width(value);
    let (is_nan, quiet) = (terms.is_nan(value), terms.constant(width, Format::of_width(width).quiet_nan()));
    let nan = terms.or(bits, quiet);
    terms.select(is_nan, nan, value)
}
