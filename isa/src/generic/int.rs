//! Integers of any width. Up to 64 bits, each operation is the one of [`Val`].

use std::ops;

use smallvec::{SmallVec, smallvec};

use crate::value::Val;

const LIMB: u32 = 64;

/// Limbs of 64 bits from the low end. The last may be shorter.
#[derive(Clone)]
pub struct Int<'d>(SmallVec<[Val<'d>; 1]>);

impl<'d> From<Val<'d>> for Int<'d> {
    fn from(value: Val<'d>) -> Int<'d> {
        Int(smallvec![value])
    }
}

impl<'d> Int<'d> {
    /// The number with these pieces, from the low end. There must be one.
    pub fn from_pieces(pieces: impl IntoIterator<Item = Val<'d>>) -> Int<'d> {
        let mut limbs: SmallVec<[Val<'d>; 1]> = SmallVec::new();
        for piece in pieces {
            match limbs.last_mut().filter(|last| last.width() < LIMB) {
                None => limbs.push(piece),
                Some(last) => {
                    let taken = piece.width().min(LIMB - last.width());
                    *last = piece.trunc(taken).concat(*last);
                    limbs.extend((taken < piece.width()).then(|| piece.extract(taken, piece.width() - taken)));
                }
            }
        }
        assert!(!limbs.is_empty(), "a number has bits");
        Int(limbs)
    }

    pub(super) fn join<'i>(parts: impl IntoIterator<Item = &'i Int<'d>>) -> Int<'d>
    where
        'd: 'i,
    {
        Int::from_pieces(parts.into_iter().flat_map(Int::limbs))
    }

    pub fn limbs(&self) -> impl DoubleEndedIterator<Item = Val<'d>> + '_ {
        self.0.iter().copied()
    }

    /// Pieces of `width` bits from the low end, which is at most 64. The last may be shorter.
    pub fn pieces(&self, width: u32) -> impl DoubleEndedIterator<Item = Val<'d>> + '_ {
        let starts = (0..self.width().div_ceil(width)).map(move |index| index * width);
        starts.map(move |low| self.extract(low, width.min(self.width() - low)).low())
    }

    pub fn width(&self) -> u32 {
        self.limbs().map(Val::width).sum()
    }

    /// The low 64 bits, or all if there are fewer.
    pub fn low(&self) -> Val<'d> {
        self.0[0]
    }

    fn is_narrow(&self) -> bool {
        self.0.len() == 1
    }

    /// A constant of this width.
    pub(super) fn lit(&self, number: i64) -> Int<'d> {
        let limb = |index| if index == 0 { number } else { number >> 63 } as u64;
        Int(self.limbs().enumerate().map(|(index, own)| own.lit(limb(index))).collect())
    }

    /// The smallest signed number of this width.
    pub(super) fn sign_bit(&self) -> Int<'d> {
        self.lit(0).insert(self.width() - 1, &self.low().sized(1, 1).into())
    }

    pub fn extract(&self, low: u32, width: u32) -> Int<'d> {
        Int::from_pieces((0..).step_by(LIMB as usize).zip(self.limbs()).filter_map(|(start, limb): (u32, _)| {
            let (from, to) = (low.max(start), (low + width).min(start + limb.width()));
            (from < to).then(|| limb.extract(from - start, to - from))
        }))
    }

    pub(super) fn insert(&self, low: u32, part: &Int<'d>) -> Int<'d> {
        let top = low + part.width();
        let below = (low > 0).then(|| self.extract(0, low));
        let above = (top < self.width()).then(|| self.extract(top, self.width() - top));
        Int::join(below.iter().chain([part]).chain(&above))
    }

    pub(super) fn bit(&self, index: u32) -> Val<'d> {
        self.0[(index / LIMB) as usize].bit(index % LIMB)
    }

    pub(super) fn sign(&self) -> Val<'d> {
        self.bit(self.width() - 1)
    }

    /// Truncates or extends.
    pub(super) fn resize(&self, signed: bool, width: u32) -> Int<'d> {
        if width <= self.width() {
            return self.extract(0, width);
        }
        let limb = |index: u32| {
            let width = LIMB.min(width - index * LIMB);
            match (self.0.get(index as usize), signed) {
                (Some(limb), true) => limb.sext(width),
                (Some(limb), false) => limb.zext(width),
                (None, true) => self.sign().sext(width),
                (None, false) => self.low().sized(width, 0),
            }
        };
        Int((0..width.div_ceil(LIMB)).map(limb).collect())
    }

    /// Whether `width` bits hold this number.
    pub(super) fn fits(&self, signed: bool, width: u32) -> Val<'d> {
        self.resize(signed, width).resize(signed, self.width()).eq(self)
    }

    fn zip(&self, other: &Int<'d>, each: impl Fn(Val<'d>, Val<'d>) -> Val<'d>) -> Int<'d> {
        Int(self.limbs().zip(other.limbs()).map(|(a, b)| each(a, b)).collect())
    }

    pub(super) fn select(condition: Val<'d>, yes: &Int<'d>, no: &Int<'d>) -> Int<'d> {
        yes.zip(no, |yes, no| condition.select(yes, no))
    }

    pub(super) fn eq(&self, other: &Int<'d>) -> Val<'d> {
        self.limbs().zip(other.limbs()).map(|(a, b)| a.eq(b)).reduce(|a, b| a & b).expect("a limb")
    }

    pub(super) fn is(&self, number: i64) -> Val<'d> {
        self.eq(&self.lit(number))
    }

    pub(super) fn less(&self, signed: bool, other: &Int<'d>) -> Val<'d> {
        let decide = |below: Option<Val<'d>>, (index, (a, b)): (usize, (Val<'d>, Val<'d>))| {
            let less = if signed && index + 1 == self.0.len() { a.slt(b) } else { a.ult(b) };
            Some(below.map_or(less, |below| a.eq(b).select(below, less)))
        };
        self.limbs().zip(other.limbs()).enumerate().fold(None, decide).expect("a limb")
    }

    /// Whether this unsigned number is below `bound`.
    pub(super) fn is_below(&self, bound: u32) -> Val<'d> {
        let wide = self.resize(false, self.width().max(32));
        wide.less(false, &wide.lit(bound.into()))
    }

    pub(super) fn extremum(&self, signed: bool, larger: bool, other: &Int<'d>) -> Int<'d> {
        let (a, b) = (self.low(), other.low());
        match (signed, larger) {
            // This is how LLVM expands it, with a constant last. The terms are then the same.
            _ if self.width() > 32 => {
                let [a, b] = if a.known().is_some() { [other, self] } else { [self, other] };
                Int::select(if larger { b.less(signed, a) } else { a.less(signed, b) }, a, b)
            }
            (false, false) => a.umin(b).into(),
            (false, true) => a.umax(b).into(),
            (true, false) => a.smin(b).into(),
            (true, true) => a.smax(b).into(),
        }
    }

    /// The sum or difference, and the carry or borrow out.
    pub(super) fn with_carry(&self, subtracts: bool, other: &Int<'d>, mut carry: Val<'d>) -> (Int<'d>, Val<'d>) {
        let mut pieces: SmallVec<[Val<'d>; 4]> = SmallVec::new();
        for (a, b) in self.pieces(32).zip(other.pieces(32)) {
            let (piece, out) = if subtracts { a.sub_with_borrow(b, carry) } else { a.add_with_carry(b, carry) };
            pieces.push(piece);
            carry = out;
        }
        (Int::from_pieces(pieces), carry)
    }

    pub(super) fn sum(&self, subtracts: bool, other: &Int<'d>) -> Int<'d> {
        match subtracts {
            _ if !self.is_narrow() => self.with_carry(subtracts, other, self.low().sized(1, 0)).0,
            true => (self.low() - other.low()).into(),
            false => (self.low() + other.low()).into(),
        }
    }

    fn product(&self, other: &Int<'d>) -> Int<'d> {
        if self.is_narrow() {
            return (self.low() * other.low()).into();
        }
        let mut digits = vec![self.low().sized(32, 0); self.width().div_ceil(32) as usize];
        for (index, a) in self.pieces(32).enumerate() {
            let mut carry = a.sized(32, 0);
            for (digit, b) in digits[index..].iter_mut().zip(other.pieces(32)) {
                let sum = a.zext(64) * b.zext(64) + digit.zext(64) + carry.zext(64);
                (*digit, carry) = (sum.trunc(32), sum.extract(32, 32));
            }
        }
        Int::from_pieces(digits).extract(0, self.width())
    }

    pub(super) fn negated_if(&self, condition: Val<'d>) -> Int<'d> {
        Int::select(condition, &(&self.lit(0) - self), self)
    }

    /// The unsigned quotient and remainder.
    pub(super) fn divide(&self, divisor: &Int<'d>) -> (Int<'d>, Int<'d>) {
        if self.is_narrow() {
            let quotient = Int::from(self.low().udiv(divisor.low()));
            let rest = self - &(&quotient * divisor);
            return (quotient, rest);
        }
        let known = divisor.limbs().map(Val::known).collect::<Option<Vec<u64>>>();
        if known.is_some_and(|limbs| limbs.iter().map(|limb| limb.count_ones()).sum::<u32>() == 1) {
            return (self.shift(Shift::Logical, &divisor.zeros(false)), self & &(divisor - &divisor.lit(1)));
        }
        let (width, mut rest, mut bits) = (self.width(), self.lit(0), Vec::new());
        for index in (0..width).rev() {
            let doubled = Int::join([&self.bit(index).into(), &rest.extract(0, width - 1)]);
            let goes = rest.sign() | !doubled.less(false, divisor);
            rest = Int::select(goes, &(&doubled - divisor), &doubled);
            bits.push(goes);
        }
        (Int::from_pieces(bits.into_iter().rev()), rest)
    }

    /// Only as many bits of `count` matter as a count below the width has, as in the hardware.
    pub(super) fn shift(&self, shift: Shift, count: &Int<'d>) -> Int<'d> {
        let width = self.width();
        if width == 1 {
            return self.clone();
        }
        let count = count.low().resize((width - 1).ilog2() + 1);
        let by = |value: Int<'d>, index: u32| {
            let kept = width - (1 << index);
            let moved = match shift {
                Shift::Left => value.lit(0).insert(1 << index, &value.extract(0, kept)),
                _ => value.extract(1 << index, kept).resize(shift == Shift::Arithmetic, width),
            };
            Int::select(count.bit(index), &moved, &value)
        };
        match shift {
            _ if !self.is_narrow() => (0..count.width()).fold(self.clone(), by),
            Shift::Left => (self.low() << count).into(),
            Shift::Logical => (self.low() >> count).into(),
            Shift::Arithmetic => self.low().ashr(count).into(),
        }
    }

    pub(super) fn popcount(&self) -> Int<'d> {
        let counts = self.limbs().map(|limb| limb.popcount().zext(self.low().width()));
        counts.reduce(|a, b| a + b).expect("a limb").into()
    }

    /// The zeros at the high or the low end; the width for zero.
    pub(super) fn zeros(&self, leading: bool) -> Int<'d> {
        let count = |beyond: Option<Val<'d>>, limb: Val<'d>| {
            let own = if leading { limb.leading_zeros() } else { limb.trailing_zeros() }.zext(self.low().width());
            Some(beyond.map_or(own, |beyond| limb.eq(0).select(beyond + u64::from(limb.width()), own)))
        };
        if leading { self.limbs().fold(None, count) } else { self.limbs().rev().fold(None, count) }
            .expect("a limb")
            .into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shift {
    Left,
    Logical,
    Arithmetic,
}

macro_rules! operators {
    ($($name:ident $method:ident |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl<'d> ops::$name for &Int<'d> {
            type Output = Int<'d>;
            fn $method(self, $b: &Int<'d>) -> Int<'d> {
                let $a = self;
                $body
            }
        }
    )*};
}
operators! {
    Add add |a, b| a.sum(false, b);
    Sub sub |a, b| a.sum(true, b);
    Mul mul |a, b| a.product(b);
    BitAnd bitand |a, b| a.zip(b, ops::BitAnd::bitand);
    BitOr bitor |a, b| a.zip(b, ops::BitOr::bitor);
    BitXor bitxor |a, b| a.zip(b, ops::BitXor::bitxor);
}
