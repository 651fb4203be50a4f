//! Makes the input's free choices as a guess proposes.
//!
//! The input may choose its undefined values, its free signs of zero and the payloads of its NaNs, knowing the entry
//! state and the output's own choices. So every substitution is sound, provided that each gets one value throughout and
//! a scalar gets a uniform one.

use rustc_hash::FxHashMap;
use waveproof_isa::value::{FloatOp, Format, Id, Input, Op};
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{Args, Head, Terms, Traits, deeper};
use waveproof_smt::poison::without_poison;

#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// For an undefined value: what it becomes; 0 if it is not listed. For a zero of free sign: the term whose sign it
    /// takes. For arithmetic that gives a NaN: the term whose sign and payload that has.
    pub picks: FxHashMap<Id, Pick>,
    /// Whether some pick is of a NaN.
    pub has_payloads: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    /// A term as the output has it.
    Term(Id),
    /// A term of the input, with the choices made in it.
    Like(Id),
}

struct Substitution<'a> {
    terms: &'a mut Terms,
    choices: &'a Choices,
    done: FxHashMap<Id, Id>,
}

impl Choices {
    pub fn apply(&self, terms: &mut Terms, goals: &[Goal]) -> Vec<Goal> {
        let mut substitution = Substitution { terms, choices: self, done: FxHashMap::default() };
        let apply = |goal: &Goal| {
            let [path, lanes, before] = [goal.path, goal.lanes, goal.before].map(|id| substitution.of(id));
            let [before, after] = [before, goal.after].map(|value| substitution.terms.assuming(lanes, value));
            Goal { path, lanes, before, after, after_path: goal.after_path }
        };
        goals.iter().map(apply).collect()
    }
}

/// `values`, with one scalar in place of all the undefined values of each width.
pub(crate) fn with_one_undefined(terms: &mut Terms, values: &[Id]) -> Vec<Id> {
    with_scalars(terms, values, |_| u64::MAX)
}

/// `value`, with a scalar of its own in place of each undefined value.
pub(crate) fn with_uniform_undefined(terms: &mut Terms, value: Id) -> Id {
    with_scalars(terms, &[value], |key| !key)[0]
}

fn with_scalars(terms: &mut Terms, values: &[Id], renamed: impl Fn(u64) -> u64) -> Vec<Id> {
    let mut choices = Choices::default();
    for id in terms.cone_with(Traits::CHOICE, values.iter().copied()) {
        if let Head::Input(Input::Undefined { key, .. }) = terms.term(id).head {
            let scalar = Input::Undefined { key: renamed(key), vector: false, is_padding: false };
            choices.picks.insert(id, Pick::Term(terms.input(terms.width(id), scalar)));
        }
    }
    let mut substitution = Substitution { terms, choices: &choices, done: FxHashMap::default() };
    values.iter().map(|&value| substitution.of(value)).collect()
}

impl Substitution<'_> {
    fn of(&mut self, id: Id) -> Id {
        let traits = if self.choices.has_payloads { Traits::CHOICE | Traits::PAYLOAD } else { Traits::CHOICE };
        if !self.terms.has(id, traits) {
            return id;
        }
        if let Some(&done) = self.done.get(&id) {
            return done;
        }
        let (term, pick) = (self.terms.term(id).clone(), self.choices.picks.get(&id).copied());
        // The output's poison would pass for the input's, and excuse a goal.
        let pick = pick.map(|pick| match pick {
            Pick::Term(value) if term.head != Head::Op(Op::AnyZeroSign) => {
                Pick::Term(without_poison(self.terms, value))
            }
            other => other,
        });
        let result = match term.head {
            Head::Op(op) => {
                let args: Args = term.args.iter().map(|&arg| deeper(|| self.of(arg))).collect();
                let model = if let Some(Pick::Term(model)) = pick { Some(model) } else { None };
                match (op, model.filter(|&model| self.terms.width(model) == term.width)) {
                    (Op::AnyZeroSign, model) => model.map_or(args[0], |model| with_sign_of(self.terms, args[0], model)),
                    (Op::AnyNan, Some(bits)) if self.fits(args[0], bits) => with_payload(self.terms, args[0], bits),
                    (Op::AnyNan, _) => self.terms.quiet(args[0]),
                    (Op::Float(float), Some(bits)) if float.makes_nan() => {
                        let value = self.terms.make(op, term.width, &args);
                        if self.fits(value, bits) { with_payload(self.terms, value, bits) } else { value }
                    }
                    _ => self.terms.make(op, term.width, &args),
                }
            }
            Head::Input(Input::Undefined { .. }) => self.undefined(id, pick),
            _ => id,
        };
        self.done.insert(id, result);
        result
    }

    fn undefined(&mut self, id: Id, pick: Option<Pick>) -> Id {
        let zero = self.terms.constant(self.terms.width(id), 0);
        let value = match pick {
            None => zero,
            Some(Pick::Term(value)) => value,
            Some(Pick::Like(other)) => {
                // If that is made from this value, it has already been taken as 0.
                self.done.insert(id, zero);
                let value = self.of(other);
                let value = without_poison(self.terms, value);
                if self.terms.cone_with(Traits::CHOICE, [other]).contains(&id) { zero } else { value }
            }
        };
        if self.fits(id, value) { value } else { zero }
    }

    fn fits(&self, place: Id, value: Id) -> bool {
        self.terms.width(place) == self.terms.width(value)
            && (self.terms.is_uniform(value) || !self.terms.is_uniform(place))
    }
}

/// `value`, but with the sign of `model` if it is zero. It has no poison that `value` lacks.
fn with_sign_of(terms: &mut Terms, value: Id, model: Id) -> Id {
    let is_usable = terms.is_uniform(model) || !terms.is_uniform(value);
    if is_usable
        && terms.up_to_zero_sign(model) == terms.up_to_zero_sign(value)
        && terms.poisons(model) == terms.poisons(value)
    {
        return model;
    }
    let model = without_poison(terms, model);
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

/// `value`, but where it is a NaN, a quiet one with the sign and payload of `bits`.
fn with_payload(terms: &mut Terms, value: Id, bits: Id) -> Id {
    let width = terms.width(value);
    let (is_nan, quiet) = (terms.is_nan(value), terms.constant(width, Format::of_width(width).quiet_nan()));
    let nan = terms.or(bits, quiet);
    terms.select(is_nan, nan, value)
}
