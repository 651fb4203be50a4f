//! Comparisons.

use waveproof_isa::value::{Id, Input, Op, ones};

use super::{FALSE, Head, TRUE, Terms};

impl Terms {
    pub fn equal(&mut self, a: Id, b: Id) -> Id {
        self.make(Op::Eq, 1, &[a, b])
    }

    fn equals(&mut self, a: Id, bits: u64) -> Id {
        let constant = self.constant(self.width(a), bits);
        self.equal(a, constant)
    }

    pub(super) fn rewrite_equal(&mut self, a: Id, b: Id) -> Option<Id> {
        let bits = self.known(b);
        if a == b || bits.is_some_and(|bits| bits > self.max(a)) {
            return Some(if a == b { TRUE } else { FALSE });
        }
        if self.width(a) == 1 {
            let differs = self.binary(Op::Xor, a, b);
            return Some(self.not(differs));
        }
        if self.term(a).head == Head::Input(Input::Exec) && bits == Some(0) {
            self.assumed_exec_not_zero = true;
            return Some(FALSE);
        }
        if self.are_masks(a, b) {
            return self.rewrite_masks_equal(a, b);
        }
        let (first, second) = (self.op(a), self.op(b));
        match (first, bits) {
            (Some((Op::Concat, [high, low, _])), _) if bits.is_some() || matches!(second, Some((Op::Concat, _))) => {
                let other = self.split(b, self.width(low));
                let (high, low) = (self.equal(high, other.0), self.equal(low, other.1));
                Some(self.and(high, low))
            }
            (Some((Op::Ite, [test, yes, no])), Some(_)) if self.known(yes).or(self.known(no)).is_some() => {
                let (yes, no) = (self.equal(yes, b), self.equal(no, b));
                Some(self.select(test, yes, no))
            }
            (Some((Op::Not, [inner, ..])), Some(bits)) => Some(self.equals(inner, !bits)),
            (Some((Op::Xor, [x, y, _])), Some(0)) => Some(self.equal(x, y)),
            (Some((Op::Or, [x, y, _])), Some(0)) => {
                let (x, y) = (self.equal(x, b), self.equal(y, b));
                Some(self.and(x, y))
            }
            (Some((Op::Add, [base, offset, _])), Some(bits)) => {
                Some(self.equals(base, bits.wrapping_sub(self.known(offset)?)))
            }
            (Some((Op::Sext, _)), _) if self.narrowed(a, b).is_some() => {
                let (_, [a, b]) = self.narrowed(a, b)?;
                Some(self.equal(a, b))
            }
            _ if [first, second].iter().any(|op| matches!(op, Some((Op::Add, _)))) => {
                let distance = self.binary(Op::Sub, a, b);
                self.known(distance).map(|distance| if distance == 0 { TRUE } else { FALSE })
            }
            _ => None,
        }
    }

    pub(super) fn rewrite_less(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        let width = self.width(a);
        let (largest, smallest) = if op == Op::Ult { (ones(width), 0) } else { (ones(width - 1), 1 << (width - 1)) };
        match (self.known(a), self.known(b)) {
            _ if a == b => Some(FALSE),
            (Some(bits), _) if bits == largest => Some(FALSE),
            (Some(bits), _) => {
                let next = self.constant(width, bits.wrapping_add(1));
                let at_most = self.make(op, 1, &[b, next]);
                Some(self.not(at_most))
            }
            (_, Some(bits)) if bits == smallest => Some(FALSE),
            (_, Some(bits)) if op == Op::Ult && self.max(a) < bits => Some(TRUE),
            (_, Some(1)) if op == Op::Ult => Some(self.equals(a, 0)),
            (_, Some(0)) if op == Op::Slt => Some(self.extract(a, width - 1, 1)),
            // A single bit among constants, or a choice of constants: the comparison is a condition on that bit.
            (_, Some(_)) => {
                let Some((test, [yes, no])) = self.two_values(a) else { return self.less_in_fewer_bits(op, a, b) };
                let [yes, no] = [yes, no].map(|value| self.make(op, 1, &[value, b]));
                Some(self.select(test, yes, no))
            }
            _ => self.less_in_fewer_bits(op, a, b),
        }
    }

    /// Extended operands are compared as they were, and double words a word at a time.
    fn less_in_fewer_bits(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        if let Some((by_sign, narrow)) = self.narrowed(a, b) {
            return Some(self.make(if by_sign { op } else { Op::Ult }, 1, &narrow));
        }
        let word = Some(self.word()).filter(|word| self.width(a) == 2 * word)?;
        let (a, b) = (self.split(a, word), self.split(b, word));
        let (low, high) = (self.make(Op::Ult, 1, &[a.1, b.1]), self.make(op, 1, &[a.0, b.0]));
        let is_tied = self.equal(a.0, b.0);
        Some(self.select(is_tied, low, high))
    }

    /// If `value` is one of two constants: the condition, and what it is when that holds and when not.
    fn two_values(&mut self, value: Id) -> Option<(Id, [Id; 2])> {
        match self.op(value).filter(|_| self.width(value) > 1)? {
            (Op::Ite, [test, yes, no]) => self.known(yes).and(self.known(no)).map(|_| (test, [yes, no])),
            (Op::Concat, [high, low, _]) if self.width(high) == 1 && self.known(low).is_some() => {
                Some((high, [TRUE, FALSE].map(|bit| self.concat(bit, low))))
            }
            (Op::Concat, [high, low, _]) if self.known(high).is_some() => {
                let (test, values) = if self.width(low) == 1 { (low, [TRUE, FALSE]) } else { self.two_values(low)? };
                Some((test, values.map(|low| self.concat(high, low))))
            }
            _ => None,
        }
    }
}
