//! Not, and, or and exclusive or on words.

use waveproof_isa::concrete::evaluate;
use waveproof_isa::value::{Id, Op, ones};

use super::Terms;

/// A constant with more runs of equal bits than this is no bit field, and is left whole.
const MAX_RUNS: u32 = 5;

impl Terms {
    pub(super) fn rewrite_not(&mut self, value: Id) -> Option<Id> {
        if self.is_mask(value) {
            let bit = self.mask_bit(value);
            let flipped = self.not(bit);
            return Some(self.raw_ballot(flipped));
        }
        match self.op(value)? {
            (Op::Not, [inner, ..]) => Some(inner),
            (Op::Concat, [high, low, _]) => {
                let (high, low) = (self.not(high), self.not(low));
                Some(self.concat(high, low))
            }
            _ => None,
        }
    }

    pub(super) fn rewrite_bitwise(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        let width = self.width(a);
        let (zero, all) = (Some(0), Some(ones(width)));
        match op {
            Op::And | Op::Or if a == b => return Some(a),
            Op::Xor if a == b => return Some(self.constant(width, 0)),
            Op::And if self.known(b) == zero => return Some(b),
            Op::And if self.known(b) == all => return Some(a),
            Op::Or | Op::Xor if self.known(b) == zero => return Some(a),
            Op::Or if self.known(b) == all => return Some(b),
            Op::Xor if self.known(b) == all => return Some(self.not(a)),
            _ => {}
        }
        if self.are_masks(a, b) {
            let [a, b] = [a, b].map(|mask| self.mask_bit(mask));
            let bit = self.binary(op, a, b);
            return Some(self.ballot(bit));
        }
        if let Some(at) = self.field_boundary(a).max(self.field_boundary(b)) {
            let (a, b) = (self.split(a, at), self.split(b, at));
            let (high, low) = (self.binary(op, a.0, b.0), self.binary(op, a.1, b.1));
            return Some(self.concat(high, low));
        }
        self.without_nots(op, a, b).or_else(|| self.absorb(op, a, b)).or_else(|| self.absorb(op, b, a))
    }

    /// Where the top field of `value` starts.
    fn field_boundary(&self, value: Id) -> Option<u32> {
        let Some(bits) = self.known(value) else {
            return self.args_of(Op::Concat, value).map(|[_, low, _]| self.width(low));
        };
        let changes = (bits ^ bits >> 1) & ones(self.width(value) - 1);
        (1..MAX_RUNS).contains(&changes.count_ones()).then(|| changes.ilog2() + 1)
    }

    fn without_nots(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        let [plain_a, plain_b] = [a, b].map(|id| self.args_of(Op::Not, id).map(|[inner, ..]| inner));
        if plain_a == Some(b) || plain_b == Some(a) {
            return Some(self.constant(self.width(a), if op == Op::And { 0 } else { u64::MAX }));
        }
        let inner = match (op, plain_a, plain_b) {
            (Op::Xor, Some(a), _) => self.binary(op, a, b),
            (Op::Xor, _, Some(b)) => self.binary(op, a, b),
            (Op::And, Some(a), Some(b)) => self.or(a, b),
            (Op::Or, Some(a), Some(b)) => self.and(a, b),
            _ => return None,
        };
        Some(self.not(inner))
    }

    /// `(x op y) op other`, where `other` is `x`, is `y`, or is a constant as `y` is.
    fn absorb(&mut self, op: Op, nested: Id, other: Id) -> Option<Id> {
        let [x, y, _] = self.args_of(op, nested)?;
        if other == x || other == y {
            return Some(if op != Op::Xor {
                nested
            } else if other == x {
                y
            } else {
                x
            });
        }
        let width = self.width(x);
        let bits = evaluate(op, width, width, [self.known(y)?, self.known(other)?, 0])?;
        let constant = self.constant(width, bits);
        Some(self.binary(op, x, constant))
    }
}
