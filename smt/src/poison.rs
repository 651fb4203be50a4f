//! Where a value of the input function is poison, and so allows the output anything.
//!
//! This may say too little, which costs a proof, but never too much. The output's poison needs no such care: the
//! solver sees an arbitrary value there.

use rustc_hash::FxHashMap;
use waveproof_isa::value::{Id, Op};

use crate::graph::{FALSE, Terms, Traits, deeper};

#[derive(Default)]
pub(crate) struct Poison(FxHashMap<Id, Id>);

impl Poison {
    /// The condition under which all of `value` is poison.
    pub fn of(&mut self, terms: &mut Terms, value: Id) -> Id {
        let Some((op, [a, b, c])) = terms.op(value).filter(|_| terms.has(value, Traits::POISON)) else { return FALSE };
        if let Some(&known) = self.0.get(&value) {
            return known;
        }
        let args = terms.term(value).args.clone();
        let poisoned: Vec<Id> = match op {
            Op::Store(_) | Op::Join | Op::Opaque { .. } | Op::Fresh { .. } | Op::Load(_) => return FALSE,
            // These stand for a diagram that grew too large, and may hide a select.
            Op::And | Op::Xor if terms.width(value) == 1 => return FALSE,
            _ => args.iter().map(|&arg| deeper(|| self.of(terms, arg))).collect(),
        };
        let result = match op {
            Op::Ite => {
                // A poisoned test matters only where the arms differ: a diagram tests atoms that a select would not.
                let (chosen, both) = (terms.select(a, poisoned[1], poisoned[2]), terms.and(poisoned[1], poisoned[2]));
                let differ = terms.equal(b, c);
                let differ = if terms.width(value) == 1 { terms.not(differ) } else { crate::graph::TRUE };
                let either_way = terms.or(differ, both);
                terms.select(poisoned[0], either_way, chosen)
            }
            Op::Concat => terms.and(poisoned[0], poisoned[1]),
            Op::AtLane => terms.make(Op::AtLane, 1, &[poisoned[0], b]),
            Op::Ballot => FALSE,
            _ => {
                let own = if op == Op::Poison { a } else { FALSE };
                // An operation on a word spreads the poison of any field of it.
                let fields: Vec<Id> = args.iter().map(|&arg| self.in_some_field(terms, arg)).collect();
                fields.into_iter().fold(own, |any, field| terms.or(any, field))
            }
        };
        self.0.insert(value, result);
        result
    }

    fn in_some_field(&mut self, terms: &mut Terms, value: Id) -> Id {
        match terms.args_of(Op::Concat, value) {
            Some([high, low, _]) => {
                let (high, low) = (self.of(terms, high), self.in_some_field(terms, low));
                terms.or(high, low)
            }
            None => self.of(terms, value),
        }
    }
}
