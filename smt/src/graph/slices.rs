//! Bit fields. Shifts by constants, masks and extensions all become slices laid side by side, so that a bitfield
//! extract, a shift with a mask and an SDWA select come to one term. A `Concat` nests to the right.

use waveproof_isa::value::{Id, Op, ones};

use super::{Terms, Traits};

impl Terms {
    pub fn extract(&mut self, value: Id, low: u32, width: u32) -> Id {
        if width == self.width(value) { value } else { self.make(Op::Extract(low as u8), width, &[value]) }
    }

    pub fn concat(&mut self, high: Id, low: Id) -> Id {
        self.make(Op::Concat, self.width(high) + self.width(low), &[high, low])
    }

    pub(crate) fn zext(&mut self, value: Id, width: u32) -> Id {
        match width - self.width(value) {
            0 => value,
            extra => {
                let zeros = self.constant(extra, 0);
                self.concat(zeros, value)
            }
        }
    }

    pub(super) fn sext(&mut self, value: Id, width: u32) -> Id {
        if width == self.width(value) { value } else { self.make(Op::Sext, width, &[value]) }
    }

    /// The bits of `value` from `at` up, and those below.
    pub fn split(&mut self, value: Id, at: u32) -> (Id, Id) {
        (self.extract(value, at, self.width(value) - at), self.extract(value, 0, at))
    }

    pub(super) fn shift_left(&mut self, value: Id, count: u32) -> Id {
        let width = self.width(value);
        if count == 0 || count >= width {
            return if count == 0 { value } else { self.constant(width, 0) };
        }
        let (kept, zeros) = (self.extract(value, 0, width - count), self.constant(count, 0));
        let shifted = self.concat(kept, zeros);
        // The bits that are shifted out may be poison where the rest is not.
        if shifted > value && !self.has(value, Traits::POISON) {
            self.shifted.entry(shifted).or_insert((value, count));
        }
        shifted
    }

    pub(super) fn rewrite_shift(&mut self, op: Op, value: Id, count: Id) -> Option<Id> {
        let width = self.width(value);
        if self.known(value) == Some(0) {
            return Some(value);
        }
        let count = self.known(count)?.min(width.into()) as u32;
        Some(match op {
            Op::Shl => self.shift_left(value, count),
            Op::Lshr if count == width => self.constant(width, 0),
            _ => {
                let count = count.min(width - 1);
                let kept = self.extract(value, count, width - count);
                if op == Op::Lshr { self.zext(kept, width) } else { self.sext(kept, width) }
            }
        })
    }

    pub(super) fn rewrite_extract(&mut self, value: Id, low: u32, width: u32) -> Option<Id> {
        if self.max(value) >> low == 0 {
            return Some(self.constant(width, 0));
        }
        let (op, [a, b, c]) = self.op(value)?;
        Some(match op {
            Op::Extract(inner) => self.extract(a, low + u32::from(inner), width),
            Op::Concat => match self.width(b) {
                at if low >= at => self.extract(a, low - at, width),
                at if low + width <= at => self.extract(b, low, width),
                at => {
                    let (high, low) = (self.extract(a, 0, low + width - at), self.extract(b, low, at - low));
                    self.concat(high, low)
                }
            },
            Op::Sext => {
                let low = low.min(self.width(a) - 1);
                let kept = self.extract(a, low, width.min(self.width(a) - low));
                self.sext(kept, width)
            }
            Op::Not => {
                let part = self.extract(a, low, width);
                self.not(part)
            }
            Op::Ite => {
                let [yes, no] = [b, c].map(|arm| self.extract(arm, low, width));
                self.select(a, yes, no)
            }
            Op::And | Op::Or | Op::Xor => self.on_slices(op, [a, b], low, width),
            Op::Mul if low == 0 => self.on_slices(op, [a, b], low, width),
            // No carry comes from below.
            Op::Add if self.trailing_zeros(a).max(self.trailing_zeros(b)) >= low => {
                self.on_slices(op, [a, b], low, width)
            }
            _ => return None,
        })
    }

    fn on_slices(&mut self, op: Op, args: [Id; 2], low: u32, width: u32) -> Id {
        let [a, b] = args.map(|arg| self.extract(arg, low, width));
        self.binary(op, a, b)
    }

    /// How many low bits are plainly zero.
    fn trailing_zeros(&self, mut value: Id) -> u32 {
        while let Some([_, low, _]) = self.args_of(Op::Concat, value) {
            value = low;
        }
        self.known(value).map_or(0, |bits| bits.trailing_zeros().min(self.width(value)))
    }

    pub(super) fn rewrite_concat(&mut self, high: Id, low: Id) -> Option<Id> {
        if let Some([top, middle, _]) = self.args_of(Op::Concat, high) {
            let rest = self.concat(middle, low);
            return Some(self.concat(top, rest));
        }
        if self.known(high) == Some(0)
            && let Some(sum) = self.widen(low, self.width(high) + self.width(low))
        {
            return Some(sum);
        }
        if let Some(fused) = self.fuse(high, low) {
            return Some(fused);
        }
        let [next, rest, _] = self.args_of(Op::Concat, low)?;
        let fused = self.fuse(high, next)?;
        Some(self.concat(fused, rest))
    }

    /// One term for two neighbouring pieces. It is poison as a whole, so they must be so for the same reasons.
    fn fuse(&mut self, high: Id, low: Id) -> Option<Id> {
        let fused = self.fuse_values(high, low)?;
        (!self.has(fused, Traits::POISON) || self.poisons(high) == self.poisons(low)).then_some(fused)
    }

    fn fuse_values(&mut self, high: Id, low: Id) -> Option<Id> {
        let (low_width, width) = (self.width(low), self.width(high) + self.width(low));
        if let Some((high, low)) = self.known(high).zip(self.known(low)) {
            return Some(self.constant(width, high << low_width | low));
        }
        match (self.op(high)?, self.op(low)) {
            ((Op::Extract(at), [whole, ..]), _) => {
                let start = u32::from(at).checked_sub(low_width)?;
                if self.extract(whole, start, low_width) != low {
                    return None;
                }
                let fused = self.extract(whole, start, width);
                self.args_of(Op::Concat, fused).is_none().then_some(fused)
            }
            ((Op::Not, [a, ..]), Some((Op::Not, [b, ..]))) => {
                let fused = self.fuse(a, b)?;
                Some(self.not(fused)).filter(|&not| self.args_of(Op::Concat, not).is_none())
            }
            ((Op::Ite, [test, a, b]), Some((Op::Ite, [other, c, d])))
                if test == other && low_width > 1 && width > low_width + 1 =>
            {
                let (yes, no) = (self.concat(a, c), self.concat(b, d));
                Some(self.select(test, yes, no)).filter(|&select| self.args_of(Op::Concat, select).is_none())
            }
            ((Op::Ite, [test, yes, no]), _) if width > low_width + 1 && self.args_of(Op::Concat, low).is_none() => {
                let is_fill = self.known(yes) == Some(ones(width - low_width)) && self.known(no) == Some(0);
                (is_fill && self.extract(low, low_width - 1, 1) == test).then(|| self.sext(low, width))
            }
            _ => None,
        }
    }

    pub(super) fn rewrite_sext(&mut self, value: Id, width: u32) -> Option<Id> {
        let from = self.width(value);
        if from == 1 {
            let (set, clear) = (self.constant(width, u64::MAX), self.constant(width, 0));
            return Some(self.select(value, set, clear));
        }
        if self.max(value) >> (from - 1) == 0 {
            return Some(self.zext(value, width));
        }
        match self.op(value)? {
            (Op::Sext, [inner, ..]) => Some(self.sext(inner, width)),
            (Op::Concat, [high, low, _]) => {
                let high = self.sext(high, width - self.width(low));
                Some(self.concat(high, low))
            }
            _ => None,
        }
    }
}
