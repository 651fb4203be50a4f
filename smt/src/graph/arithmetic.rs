//! Sums, as terms in the order of their age, each with a factor, and then a constant.

use smallvec::SmallVec;
use waveproof_isa::value::{Id, Op, ones, signed};

use super::{Head, Term, Terms};

/// A sum of more terms than this counts as one, which keeps the work on a long chain of adds linear.
const MAX_ADDENDS: u8 = 8;

/// How many shifts and extensions a sum looks through.
pub(super) const LOOK_THROUGH: u32 = 2;

#[derive(Default)]
pub(super) struct Sum {
    pub terms: SmallVec<[(Id, u64); 8]>,
    pub constant: u64,
    /// A shifted term counts as it is. Whether it is known to be one depends on what was built before.
    pub keeps_shifts: bool,
}

impl Sum {
    /// Sorts the terms, and leaves each once and only if its factor counts in `width` bits.
    pub fn merge(&mut self, width: u32) {
        self.terms.sort_unstable();
        self.terms.dedup_by(|next, kept| {
            kept.1 = kept.1.wrapping_add(if next.0 == kept.0 { next.1 } else { 0 });
            next.0 == kept.0
        });
        self.terms.retain(|(_, factor)| *factor & ones(width) != 0);
    }
}

impl Terms {
    pub(super) fn addends_of(&self, term: &Term) -> u8 {
        let addends =
            |id: &Id| Some(self.nodes[id.0 as usize].addends).filter(|count| *count <= MAX_ADDENDS).unwrap_or(1);
        match term.head {
            Head::Constant(_) => 0,
            Head::Op(Op::Add) => term.args.iter().map(addends).sum(),
            _ => 1,
        }
    }

    pub(super) fn rewrite_arithmetic(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        let mut sum = Sum::default();
        match op {
            Op::Add if a == b => return Some(self.shift_left(a, 1)),
            Op::Mul if self.known(b).is_some_and(u64::is_power_of_two) => {
                return Some(self.shift_left(a, self.known(b)?.ilog2()));
            }
            Op::Add | Op::Sub if self.known(b) == Some(0) => return Some(a),
            _ if self.width(a) == 2 * self.word() => return Some(self.rewrite_double(op, a, b)),
            Op::Mul => self.gather(&mut sum, a, self.known(b)?, LOOK_THROUGH),
            _ => {
                self.gather(&mut sum, a, 1, LOOK_THROUGH);
                self.gather(&mut sum, b, if op == Op::Sub { u64::MAX } else { 1 }, LOOK_THROUGH);
            }
        }
        Some(self.build(sum, self.width(a)))
    }

    /// `value` as a term and a constant that is added to it.
    pub fn base_and_offset(&mut self, value: Id) -> (Id, u64) {
        if let Some(&known) = self.bases.get(&value) {
            return known;
        }
        let mut sum = Sum::default();
        if self.simplify && self.width(value) == 2 * self.word() {
            sum.constant = self.double_offset(value);
        } else if self.simplify {
            self.gather(&mut sum, value, 1, LOOK_THROUGH);
        }
        let offset = self.constant(self.width(value), sum.constant);
        let split = (if self.simplify { self.binary(Op::Sub, value, offset) } else { value }, sum.constant);
        self.bases.insert(value, split);
        split
    }

    /// Adds `value * factor` to `sum`. It looks through `depth` shifts and extensions.
    pub(super) fn gather(&mut self, sum: &mut Sum, value: Id, factor: u64, depth: u32) {
        if let Some(bits) = self.known(value) {
            sum.constant = sum.constant.wrapping_add(bits.wrapping_mul(factor));
            return;
        }
        match self.op(value) {
            Some((Op::Add, [a, b, _])) if self.nodes[value.0 as usize].addends <= MAX_ADDENDS => {
                self.gather(sum, a, factor, depth);
                self.gather(sum, b, factor, depth);
            }
            Some((Op::Mul, [a, b, _])) if self.known(b).is_some() => {
                sum.terms.push((a, factor.wrapping_mul(self.known(b).unwrap_or(1))));
            }
            Some((Op::Not, [a, ..])) if depth > 0 => {
                sum.constant = sum.constant.wrapping_sub(factor);
                self.gather(sum, a, factor.wrapping_neg(), depth - 1);
            }
            Some((Op::Concat, [high, low, _])) if depth > 0 => match (self.shifted.get(&value), self.fixed_bits(low).1)
            {
                (Some(&(inner, count)), _) if !sum.keeps_shifts => self.gather(sum, inner, factor << count, depth - 1),
                // Constant fields below the top one are an offset from the same term with zeros there.
                (_, bits @ 1..) => {
                    sum.constant = sum.constant.wrapping_add(bits.wrapping_mul(factor));
                    let zeros = self.with_fixed_bits(low, 0);
                    let aligned = self.concat(high, zeros);
                    self.gather(sum, aligned, factor, depth - 1);
                }
                _ => match self.carry_as_excess(high, low) {
                    Some((excess, sign)) => self.gather(sum, excess, factor.wrapping_mul(sign), depth - 1),
                    None => sum.terms.push((value, factor)),
                },
            },
            _ => sum.terms.push((value, factor)),
        }
    }

    /// The bits of `value` that lie in constant fields, and what they are.
    fn fixed_bits(&self, value: Id) -> (u64, u64) {
        match (self.known(value), self.args_of(Op::Concat, value)) {
            (Some(bits), _) => (ones(self.width(value)), bits),
            (_, Some([high, low, _])) => {
                let (above, below, at) = (self.fixed_bits(high), self.fixed_bits(low), self.width(low));
                (above.0 << at | below.0, above.1 << at | below.1)
            }
            _ => (0, 0),
        }
    }

    /// `value`, with its constant fields taken from `bits`.
    fn with_fixed_bits(&mut self, value: Id, bits: u64) -> Id {
        match (self.known(value), self.args_of(Op::Concat, value)) {
            (Some(_), _) => self.constant(self.width(value), bits),
            (_, Some([high, low, _])) => {
                let (high, low) =
                    (self.with_fixed_bits(high, bits >> self.width(low)), self.with_fixed_bits(low, bits));
                self.concat(high, low)
            }
            _ => value,
        }
    }

    /// `value + offset` as fields, if that only sets bits of constant fields below the top one.
    fn offset_in_fields(&mut self, value: Id, offset: u64) -> Option<Id> {
        let [high, low, _] = self.args_of(Op::Concat, value).filter(|_| self.width(value) <= self.word())?;
        let (fixed, bits) = self.fixed_bits(low);
        let low = (offset & !(fixed & !bits) == 0).then(|| self.with_fixed_bits(low, bits | offset))?;
        Some(self.concat(high, low))
    }

    /// A shifted term plus one that fits below it is the two side by side, as an `or` of them would be. With several
    /// such pairs, none is joined.
    fn join_fields(&mut self, sum: &mut Sum, width: u32) -> bool {
        let fits = |&(high, low): &(usize, usize)| {
            let ((_, scale), (field, factor)) = (sum.terms[high], sum.terms[low]);
            let scale = scale & ones(width);
            factor & ones(width) == 1 && scale.is_power_of_two() && (2..scale).contains(&self.max(field))
        };
        let count = sum.terms.len();
        let mut pairs = (0..count).flat_map(|high| (0..count).map(move |low| (high, low))).filter(fits);
        let (Some((high, low)), None) = (pairs.next(), pairs.next()) else { return false };
        let at = sum.terms[high].1.trailing_zeros();
        let (upper, lower) = (self.extract(sum.terms[high].0, 0, width - at), self.extract(sum.terms[low].0, 0, at));
        (sum.terms[high].1, sum.terms[low].0) = (0, self.concat(upper, lower));
        true
    }

    pub(super) fn build(&mut self, mut sum: Sum, width: u32) -> Id {
        let all = ones(width);
        sum.merge(width);
        if width <= self.word() && self.join_fields(&mut sum, width) {
            sum.merge(width);
        }
        let constant = sum.constant & all;
        match sum.terms[..] {
            [] => return self.constant(width, constant),
            [(only, factor)] if factor & all == all && constant == all => return self.not(only),
            _ => {}
        }
        let mut total = None;
        for (term, factor) in sum.terms {
            let scaled = match factor & all {
                factor if factor.is_power_of_two() => self.shift_left(term, factor.ilog2()),
                factor => {
                    let factor = self.constant(width, factor);
                    self.raw(Op::Mul, width, &[term, factor])
                }
            };
            total = Some(total.map_or(scaled, |total| self.raw(Op::Add, width, &[total, scaled])));
        }
        let (total, offset) = (total.expect("the sum has terms"), self.constant(width, constant));
        match self.known(total) {
            Some(bits) => self.constant(width, bits.wrapping_add(constant)),
            None if constant == 0 => total,
            None => {
                self.offset_in_fields(total, constant).unwrap_or_else(|| self.raw(Op::Add, width, &[total, offset]))
            }
        }
    }

    /// `value`, zero-extended, if it is a sum or a product that cannot wrap, or all that is not zero of a wider term.
    pub(super) fn widen(&mut self, value: Id, width: u32) -> Option<Id> {
        let (op, [a, b, _]) = self.op(value)?;
        let (narrow, wide) = (self.width(value), width.min(self.word()));
        let max = match op {
            Op::Add => self.max(a).checked_add(self.max(b))?,
            Op::Mul => self.max(a).checked_mul(self.max(b))?,
            Op::Extract(0) if self.width(a) <= self.word() => self.max(a),
            _ => return None,
        };
        if max > ones(narrow) || narrow == 1 || narrow >= wide {
            return None;
        }
        let widened = if op == Op::Extract(0) {
            self.extract(a, 0, wide.min(self.width(a)))
        } else {
            let [a, b] = [a, b].map(|arg| self.zext(arg, wide));
            self.binary(op, a, b)
        };
        Some(self.zext(widened, width))
    }

    /// If `a` and `b` are both extended from fewer bits in one way: whether that is by the sign, and those bits.
    pub(super) fn narrowed(&mut self, a: Id, b: Id) -> Option<(bool, [Id; 2])> {
        let width = self.width(a);
        let bits = |id: Id, by_sign: bool| match (self.op(id), self.known(id)) {
            (Some((Op::Sext, [inner, ..])), _) if by_sign => Some(self.width(inner)),
            (Some((Op::Concat, [high, low, _])), _) if self.known(high) == Some(0) => {
                Some(self.width(low) + u32::from(by_sign))
            }
            (_, Some(bits)) if by_sign => Some(65 - (signed(bits, width) ^ signed(bits, width) >> 63).leading_zeros()),
            (_, Some(bits)) => Some(64 - bits.leading_zeros()),
            _ => None,
        };
        let needed = |by_sign| Some((by_sign, bits(a, by_sign)?.max(bits(b, by_sign)?)));
        let (by_sign, needed) = needed(false).or_else(|| needed(true)).filter(|(_, bits)| (2..width).contains(bits))?;
        Some((by_sign, [a, b].map(|value| self.extract(value, 0, needed))))
    }

    pub(super) fn rewrite_extremum(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        let is_below = self.known(b).is_some_and(|bound| self.max(a) <= bound);
        match op {
            _ if a == b => Some(a),
            Op::UMin if is_below => Some(a),
            Op::UMax if is_below => Some(b),
            _ => {
                let (width, (by_sign, [a, b])) = (self.width(a), self.narrowed(a, b)?);
                let op = match op {
                    Op::SMin if !by_sign => Op::UMin,
                    Op::SMax if !by_sign => Op::UMax,
                    _ => op,
                };
                let narrow = self.binary(op, a, b);
                Some(if by_sign { self.sext(narrow, width) } else { self.zext(narrow, width) })
            }
        }
    }

    pub(super) fn rewrite_quotient(&mut self, a: Id, b: Id) -> Option<Id> {
        let width = self.width(a);
        if a == b {
            let [zero, one, all] = [0, 1, ones(width)].map(|bits| self.constant(width, bits));
            let is_zero = self.equal(a, zero);
            return Some(self.select(is_zero, all, one));
        }
        let divisor = self.known(b).filter(|divisor| divisor.is_power_of_two())?;
        let count = self.constant(width, divisor.ilog2().into());
        Some(self.binary(Op::Lshr, a, count))
    }
}
