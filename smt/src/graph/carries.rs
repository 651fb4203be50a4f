//! Arithmetic on double words, in the form that the hardware computes it in: a word at a time.
//!
//! The low word of a sum is the sum of the low words. Adding up the same terms without wrapping gives an *exact* sum,
//! and what that has above the low word is its *excess*. The high word is the sum of the high words and that excess.
//! A carry and the high half of a product are excesses too, so a 64-bit operation and its splits come to one term.
//! Each step holds for any exact sum that has the right low word; the choice of one only decides which terms meet.

use waveproof_isa::value::{Id, Op, ones, signed};

use super::Terms;
use super::arithmetic::{LOOK_THROUGH, Sum};

impl Terms {
    /// 32 bits. The self-check has a wave of 8 lanes, and words to match.
    pub(super) fn word(&self) -> u32 {
        self.wave_size.min(32)
    }

    pub(super) fn rewrite_double(&mut self, op: Op, a: Id, b: Id) -> Id {
        let word = self.word();
        let ((a_high, a_low), (b_high, b_low)) = (self.split(a, word), self.split(b, word));
        let (mut high, mut exact) = (Sum::default(), Sum::default());
        if op == Op::Mul {
            for (x, y) in [(a_high, b_low), (a_low, b_high)] {
                let cross = self.binary(Op::Mul, x, y);
                self.gather(&mut high, cross, 1, LOOK_THROUGH);
            }
            match (self.known(a_low), self.known(b_low)) {
                (_, Some(factor)) => self.add_word(&mut high, &mut exact, a_low, factor),
                (Some(factor), _) => self.add_word(&mut high, &mut exact, b_low, factor),
                _ => exact.terms.push((self.exact_product(a_low, b_low), 1)),
            }
        } else {
            for (upper, lower, factor) in
                [(a_high, a_low, 1), (b_high, b_low, if op == Op::Sub { u64::MAX } else { 1 })]
            {
                self.gather(&mut high, upper, factor, LOOK_THROUGH);
                self.add_word(&mut high, &mut exact, lower, factor);
            }
        }
        // Multiples of a whole word belong to the high word.
        exact.merge(2 * word);
        for (term, factor) in &mut exact.terms {
            let (small, low) = (self.small_factor(*factor), self.extract(*term, 0, word));
            if (*factor ^ small) & ones(2 * word) != 0 {
                self.gather(&mut high, low, factor.wrapping_sub(small) >> word, LOOK_THROUGH);
            }
            *factor = small;
        }
        high.constant = high.constant.wrapping_add(exact.constant >> word);
        exact.constant &= ones(word);
        let excess = self.excess(exact);
        self.gather(&mut high, excess, 1, LOOK_THROUGH);
        let (high, low) = (self.build(high, word), self.binary(op, a_low, b_low));
        self.concat(high, low)
    }

    /// A factor with the same low word. It is negative only if it is near zero.
    fn small_factor(&self, factor: u64) -> u64 {
        let (word, negative) = (self.word(), signed(factor, self.word()));
        if negative >> (word / 2) == -1 { negative as u64 } else { factor & ones(word) }
    }

    fn exact_product(&mut self, a: Id, b: Id) -> Id {
        let double = 2 * self.word();
        let [a, b] = [a, b].map(|factor| self.zext(factor, double));
        self.raw(Op::Mul, double, &[a.min(b), a.max(b)])
    }

    fn excess(&mut self, exact: Sum) -> Id {
        let word = self.word();
        let total = self.build(exact, 2 * word);
        self.extract(total, word, word)
    }

    /// Adds `factor` times the word `value`, zero-extended: its exact sum, less that sum's excess.
    fn add_word(&mut self, high: &mut Sum, exact: &mut Sum, value: Id, factor: u64) {
        let (word, mut own) = (self.word(), Sum { keeps_shifts: true, ..Sum::default() });
        self.gather(&mut own, value, 1, LOOK_THROUGH);
        own.merge(word);
        own.constant &= ones(word);
        for (term, scale) in &mut own.terms {
            *scale = self.small_factor(*scale);
            *term = match self.args_of(Op::Mul, *term) {
                Some([a, b, _]) => self.exact_product(a, b),
                None => self.zext(*term, 2 * word),
            };
            exact.terms.push((*term, scale.wrapping_mul(factor)));
        }
        exact.constant = exact.constant.wrapping_add(own.constant.wrapping_mul(factor));
        let excess = self.excess(own);
        self.gather(high, excess, factor.wrapping_neg(), LOOK_THROUGH);
    }

    /// If `high` above `low` is a word that holds a carry or a borrow: a word and a factor that give the same.
    pub(super) fn carry_as_excess(&mut self, high: Id, low: Id) -> Option<(Id, u64)> {
        let word = self.word();
        let is_flag = self.known(high) == Some(0) && self.width(high) == word - 1 && self.width(low) == 1;
        let [total, ..] = self.args_of(Op::Extract(word as u8), low).filter(|_| is_flag)?;
        if self.width(total) != word + 1 || !self.is(total, |op| matches!(op, Op::Add | Op::Mul)) {
            return None;
        }
        let mut sum = Sum { keeps_shifts: true, ..Sum::default() };
        self.gather(&mut sum, total, 1, LOOK_THROUGH);
        // The range of the sum as a plain number says what its top bit means.
        let constant = signed(sum.constant, word + 1);
        let (mut least, mut most) = (i128::from(constant), i128::from(constant));
        for &(term, factor) in &sum.terms {
            let far = i128::from(signed(factor, word + 1)) * i128::from(self.max(term));
            (least, most) = (least + far.min(0), most + far.max(0));
        }
        let sign = match (least >> word, most >> word) {
            (0, 0 | 1) => 1,
            (-1, -1 | 0) => u64::MAX,
            _ => return None,
        };
        let mut wide = self.constant(2 * word, constant as u64);
        for (term, factor) in sum.terms {
            let (term, factor) = (self.zext(term, 2 * word), self.constant(2 * word, signed(factor, word + 1) as u64));
            let scaled = self.binary(Op::Mul, term, factor);
            wide = self.binary(Op::Add, wide, scaled);
        }
        Some((self.extract(wide, word, word), sign))
    }

    /// The constant that is added in the double word `value`.
    pub(super) fn double_offset(&mut self, value: Id) -> u64 {
        let word = self.word();
        let low = self.extract(value, 0, word);
        let low = self.base_and_offset(low).1 & ones(word);
        let offset = self.constant(2 * word, low);
        let rest = self.binary(Op::Sub, value, offset);
        let high = self.extract(rest, word, word);
        self.base_and_offset(high).1 << word | low
    }
}

#[cfg(test)]
mod tests {
    use waveproof_isa::value::{Domain, Input, Val};
    use waveproof_mir::RegFile;

    use crate::graph::Graph;

    type Pair<'d> = [Val<'d>; 2];

    fn words(graph: &Graph) -> [Val<'_>; 6] {
        [0, 1, 2, 3, 4, 5].map(|dword| Val::input(graph, 32, Input::Reg { file: RegFile::Vgpr, dword }))
    }

    fn whole([low, high]: Pair) -> Val {
        high.concat(low)
    }

    fn add<'d>(a: Pair<'d>, b: Pair<'d>) -> Pair<'d> {
        let (low, carry) = a[0].add_with_carry(b[0], a[0].sized(1, 0));
        [low, a[1].add_with_carry(b[1], carry).0]
    }

    fn subtract<'d>(a: Pair<'d>, b: Pair<'d>) -> Pair<'d> {
        let (low, borrow) = a[0].sub_with_borrow(b[0], a[0].sized(1, 0));
        [low, a[1].sub_with_borrow(b[1], borrow).0]
    }

    fn multiply<'d>(a: Pair<'d>, b: Pair<'d>) -> Pair<'d> {
        let high = (a[0].zext(64) * b[0].zext(64)).extract(32, 32);
        [a[0] * b[0], high + a[0] * b[1] + a[1] * b[0]]
    }

    #[test]
    fn double_words_and_their_splits_are_one_term() {
        let graph = Graph::new(64, true);
        let [a0, a1, b0, b1, c0, c1] = words(&graph);
        let (a, b, c) = ([a0, a1], [b0, b1], [c0, c1]);
        let (x, y, z) = (whole(a), whole(b), whole(c));
        let constant = |bits: u64| [a0.lit(bits), a0.lit(bits >> 32)];
        let (short, shorter) = (a0 & 0xff_ffff, (b0 & 0xff) + (b1 & 0xff));
        let mad = a0.zext(64) * b0.zext(64) + z;
        let pairs = [
            (x + y, whole(add(a, b))),
            (x - y, whole(subtract(a, b))),
            (x + y + z, whole(add(a, add(c, b)))),
            (x + y - x, y),
            (x - 4, whole(add(a, constant(-4i64 as u64)))),
            (x - 4, whole(subtract(a, constant(4)))),
            (x + 16 + y + 0xffff_fff8, whole(add(add(a, b), constant(0x1_0000_0008)))),
            (x * y, whole(multiply(a, b))),
            (x * 12345, whole(multiply(a, constant(12345)))),
            (x * y + z, whole(add(multiply(a, b), c))),
            (x * y + z, whole([mad.trunc(32), mad.extract(32, 32) + a0 * b1 + a1 * b0])),
            (short * shorter, short.trunc(24).zext(32) * shorter.trunc(24).zext(32)),
            (x.slt(y), a1.eq(b1).select(a0.ult(b0), a1.slt(b1))),
            (a0.trunc(16).smin(b0.trunc(16)), a0.trunc(16).sext(32).smin(b0.trunc(16).sext(32)).trunc(16)),
            (a0.trunc(8).ult(b0.trunc(8)), (a0 & 0xff).slt(b0 & 0xff)),
        ];
        for (index, (one, other)) in pairs.into_iter().enumerate() {
            let [one, other] = [one, other].map(|value| (value.id(), graph.terms().text(value.id(), 6)));
            assert_eq!(one, other, "pair {index}");
        }
        assert_eq!(graph.distance(whole(add(a, constant(40))).id(), (x - 8).id()), Some(48));
    }
}
