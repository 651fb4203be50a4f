//! Sums, as terms in the order of their age, each with a factor, and then a constant.

use smallvec::SmallVec;
use waveproof_isa::value::{Id, Op, ones};

use super::{Head, Term, Terms};

/// A sum of more terms than this counts as one, which keeps the work on a long chain of adds linear.
const MAX_ADDENDS: u8 = 8;

#[derive(Default)]
struct Sum {
    terms: SmallVec<[(Id, u64); 8]>,
    constant: u64,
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
            Op::Mul if self.known(b)?.is_power_of_two() => return Some(self.shift_left(a, self.known(b)?.ilog2())),
            Op::Mul => self.gather(&mut sum, a, self.known(b)?, 2),
            _ => {
                self.gather(&mut sum, a, 1, 2);
                self.gather(&mut sum, b, if op == Op::Sub { u64::MAX } else { 1 }, 2);
            }
        }
        Some(self.build(sum, self.width(a)))
    }

    /// `value` as a term and a constant that is added to it.
    pub(super) fn base_and_offset(&mut self, value: Id) -> (Id, u64) {
        if let Some(&known) = self.bases.get(&value) {
            return known;
        }
        let mut sum = Sum::default();
        if self.simplify {
            self.gather(&mut sum, value, 1, 2);
        }
        let offset = self.constant(self.width(value), sum.constant);
        let split = (if self.simplify { self.binary(Op::Sub, value, offset) } else { value }, sum.constant);
        self.bases.insert(value, split);
        split
    }

    /// Adds `value * factor` to `sum`. It looks through `depth` shifts and extensions.
    fn gather(&mut self, sum: &mut Sum, value: Id, factor: u64, depth: u32) {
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
            Some((Op::Concat, [high, low, _])) if depth > 0 => match (self.shifted.get(&value), self.known(low)) {
                (Some(&(inner, count)), _) => self.gather(sum, inner, factor << count, depth - 1),
                // Constant low bits are an offset from the same term with zeros there.
                (None, Some(bits @ 1..)) => {
                    sum.constant = sum.constant.wrapping_add(bits.wrapping_mul(factor));
                    let zeros = self.constant(self.width(low), 0);
                    let aligned = self.concat(high, zeros);
                    self.gather(sum, aligned, factor, depth - 1);
                }
                _ => sum.terms.push((value, factor)),
            },
            _ => sum.terms.push((value, factor)),
        }
    }

    fn build(&mut self, mut sum: Sum, width: u32) -> Id {
        let all = ones(width);
        sum.terms.sort_unstable();
        sum.terms.dedup_by(|next, kept| {
            kept.1 = kept.1.wrapping_add(if next.0 == kept.0 { next.1 } else { 0 });
            next.0 == kept.0
        });
        sum.terms.retain(|(_, factor)| *factor & all != 0);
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
            None => self.raw(Op::Add, width, &[total, offset]),
        }
    }

    /// `value`, zero-extended, as a sum with the constant outside. `None` unless it is such a sum and cannot wrap.
    pub(super) fn widen_offset(&mut self, value: Id, width: u32) -> Option<Id> {
        let [base, offset, _] = self.args_of(Op::Add, value)?;
        let offset = self.known(offset)?;
        self.max(base).checked_add(offset).filter(|max| *max <= ones(self.width(value)))?;
        let (base, offset) = (self.zext(base, width), self.constant(width, offset));
        Some(self.binary(Op::Add, base, offset))
    }

    pub(super) fn rewrite_extremum(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        let is_below = self.known(b).is_some_and(|bound| self.max(a) <= bound);
        match op {
            _ if a == b => Some(a),
            Op::UMin if is_below => Some(a),
            Op::UMax if is_below => Some(b),
            _ => None,
        }
    }
}
