//! Selects, which is what masked writes and joins of control flow become.

use rustc_hash::FxHashMap;
use waveproof_isa::value::{Id, Op};

use super::{Args, FALSE, TRUE, Terms, deeper};

/// How many undecided selects [`Terms::assuming`] looks through.
const DEPTH: u32 = 6;
/// How many terms [`Terms::specialized`] looks into.
const SPECIALIZED_TERMS: usize = 64;

impl Terms {
    pub fn select(&mut self, condition: Id, yes: Id, no: Id) -> Id {
        self.make(Op::Ite, self.width(yes), &[condition, yes, no])
    }

    /// A term that equals `value` in the lanes where `condition` holds.
    pub fn assuming(&mut self, condition: Id, value: Id) -> Id {
        if self.simplify { self.assuming_within(condition, value, DEPTH) } else { value }
    }

    fn assuming_within(&mut self, condition: Id, value: Id, depth: u32) -> Id {
        // A select of 1 and 0 is kept as its condition, extended.
        if let Some([zeros, bit, _]) = self.args_of(Op::Concat, value)
            && self.width(bit) == 1
            && self.known(zeros) == Some(0)
        {
            let settled = self.assuming_within(condition, bit, depth);
            return if settled == bit { value } else { self.concat(zeros, settled) };
        }
        let (is_condition, select) = (self.width(value) == 1, self.args_of(Op::Ite, value));
        if condition <= TRUE || value <= TRUE || !(is_condition || select.is_some()) {
            return value;
        }
        if let Some(&id) = self.assumed.get(&(condition, value)) {
            return id;
        }
        let id = deeper(|| match select.filter(|_| !is_condition) {
            None => self.restrict(value, condition),
            Some([test, yes, no]) => match self.assuming(condition, test) {
                TRUE => self.assuming_within(condition, yes, depth),
                FALSE => self.assuming_within(condition, no, depth),
                _ if depth == 0 => value,
                narrowed => {
                    let arms = [yes, no].map(|arm| self.assuming_within(condition, arm, depth - 1));
                    if (narrowed, arms) == (test, [yes, no]) { value } else { self.select(narrowed, arms[0], arms[1]) }
                }
            },
        });
        self.assumed.insert((condition, value), id);
        id
    }

    /// As [`Terms::assuming`], but it also decides the selects that lie a few operations deep, and normalizes anew.
    pub fn specialized(&mut self, condition: Id, value: Id) -> Id {
        self.specialized_within(condition, value, &mut FxHashMap::default())
    }

    fn specialized_within(&mut self, condition: Id, value: Id, done: &mut FxHashMap<Id, Id>) -> Id {
        let (value, is_uniform) = (self.assuming(condition, value), self.is_uniform(condition));
        let may_enter = |op: &Op| !op.is_black_box() && (is_uniform || !op.crosses_lanes());
        let Some(op) = self.op(value).map(|(op, _)| op).filter(may_enter) else { return value };
        if let Some(&id) = done.get(&value) {
            return id;
        }
        if done.len() >= SPECIALIZED_TERMS {
            return value;
        }
        done.insert(value, value);
        let old = self.term(value).args.clone();
        let args: Args = old.iter().map(|&arg| deeper(|| self.specialized_within(condition, arg, done))).collect();
        let id = if args == old { value } else { self.make(op, self.width(value), &args) };
        done.insert(value, id);
        id
    }

    /// The arm that `value` comes to where `condition` holds, as far as the selects on top are decided.
    fn decided(&mut self, condition: Id, mut value: Id) -> Id {
        while let Some([test, yes, no]) = self.args_of(Op::Ite, value) {
            value = match self.assuming(condition, test) {
                TRUE => yes,
                FALSE => no,
                _ => break,
            };
        }
        value
    }

    pub(super) fn rewrite_select(&mut self, test: Id, yes: Id, no: Id) -> Option<Id> {
        if test <= TRUE || yes == no {
            return Some(if test == FALSE { no } else { yes });
        }
        let opposite = self.not(test);
        if self.is_negated(test) && !self.is_negated(opposite) {
            return Some(self.select(opposite, no, yes));
        }
        let arms = (self.decided(test, yes), self.decided(opposite, no));
        if arms != (yes, no) {
            return Some(self.select(test, arms.0, arms.1));
        }
        if self.is_uniform(test) && self.are_masks(yes, no) {
            let [yes, no] = [yes, no].map(|mask| self.mask_bit(mask));
            let bit = self.select(test, yes, no);
            return Some(self.ballot(bit));
        }
        // Code that a branch skips when no lane is on changes nothing when it runs with none on.
        if let Some(lanes) = self.lanes_found_empty(test) {
            let off = self.not(lanes);
            if self.assuming(off, yes) == self.assuming(off, no) {
                return Some(no);
            }
        }
        self.merge_selects(test, opposite, yes, no).or_else(|| self.named_select(test, yes, no))
    }

    /// One select for two that share an arm.
    fn merge_selects(&mut self, test: Id, opposite: Id, yes: Id, no: Id) -> Option<Id> {
        for (condition, nested, shared) in [(test, yes, no), (opposite, no, yes)] {
            let Some([inner, a, b]) = self.args_of(Op::Ite, nested) else { continue };
            if a == shared || b == shared {
                let (inner, other) = if b == shared { (inner, a) } else { (self.not(inner), b) };
                let both = self.and(condition, inner);
                let both = self.without_emptiness_tests(both);
                return Some(self.select(both, other, shared));
            }
        }
        None
    }

    /// A select that is another operation.
    fn named_select(&mut self, test: Id, yes: Id, no: Id) -> Option<Id> {
        let width = self.width(yes);
        if let (Some(a @ (0 | 1)), Some(0 | 1)) = (self.known(yes), self.known(no)) {
            let bit = if a == 1 { test } else { self.not(test) };
            return Some(self.zext(bit, width));
        }
        let (op, [a, b, _]) = self.op(test)?;
        let takes_first = if (a, b) == (yes, no) { true } else { ((a, b) == (no, yes)).then_some(false)? };
        match (op, takes_first) {
            (Op::Eq, _) => Some(no),
            (Op::Ult, _) => Some(self.binary(if takes_first { Op::UMin } else { Op::UMax }, a, b)),
            (Op::Slt, _) => Some(self.binary(if takes_first { Op::SMin } else { Op::SMax }, a, b)),
            _ => None,
        }
    }
}
