//! Conversions of 64-bit integers, computed from their halves as the hardware has to.
//!
//! Each gives the same as the conversion itself, which Z3 cannot show in time. Where the output has computed it this
//! way, a proof does so for the input too.

use crate::value::{Format, Rounding, Val};

const HALF: u64 = 32;

/// By how much `number` can be shifted left with no loss, up to 32.
fn headroom(number: Val<'_>, signed: bool) -> Val<'_> {
    let (high, low) = (number.extract(32, 32), number.trunc(32));
    if !signed {
        return high.leading_zeros();
    }
    let (unlike_sign, differ) = (high ^ high.sign().sext(32), (high ^ low).sign());
    unlike_sign.ne(0).select(unlike_sign.leading_zeros() - 1, differ.select(high.lit(HALF - 1), HALF))
}

/// The nearest f32 or f64.
pub(super) fn to_float(number: Val<'_>, signed: bool, to: Format) -> Val<'_> {
    if to == Format::F64 {
        let high = number.extract(32, 32);
        return high.int_to_float(signed, to).ldexp(high.lit(HALF)).fadd(number.trunc(32).int_to_float(false, to));
    }
    // Far below the last digit of an f32, the lowest bit stands for all that is cut off.
    let shift = headroom(number, signed);
    let raised = number << shift.trunc(6).zext(64);
    let top = raised.extract(32, 32) | raised.trunc(32).umin(1);
    top.int_to_float(signed, to).ldexp(shift.lit(HALF) - shift)
}

/// A float cut to an integer, if 64 bits hold that.
pub(super) struct Integer<'d> {
    /// What the high and the low half are converted from.
    pub halves: [Val<'d>; 2],
    pub whole: Val<'d>,
    signed: bool,
}

impl<'d> Integer<'d> {
    /// `flush` is applied to each step, and changes none.
    pub fn of(float: Val<'d>, signed: bool, mut flush: impl FnMut(Val<'d>) -> Val<'d>) -> Integer<'d> {
        let (format, whole) = (float.format(), float.round_to_integral(Rounding::TowardZero));
        // An f32 cannot hold the low half of a negative number.
        let size = if signed && format == Format::F32 { whole.fabs() } else { whole };
        let [down, up] = [-32, 32].map(|exponent| float.lit(format.power_of_two(exponent)));
        let high = flush(size.fmul(down)).round_to_integral(Rounding::Down);
        Integer { halves: [high, flush(high.fma(up.fneg(), size))], whole, signed }
    }

    /// `is_negative` is the sign of the float, or of its whole part.
    pub fn value(&self, is_negative: Val<'d>) -> Val<'d> {
        let ([high, low], is_size) = (self.halves, self.signed && self.whole.format() == Format::F32);
        let number = high.float_to_int(self.signed && !is_size, 32).concat(low.float_to_int(false, 32));
        if is_size { (number ^ is_negative.sext(64)) - is_negative.sext(64) } else { number }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::concrete::{Concrete, EntryState};

    /// Every number whose bits change in at most three places, which gives ties and near-ties at each position.
    fn numbers() -> impl Iterator<Item = u64> {
        let edges = (0..64).flat_map(|a| (0..=a).flat_map(move |b| (0..=b).map(move |c| [a, b, c])));
        edges.map(|edges| edges.iter().fold(0, |bits, edge| bits ^ u64::MAX << edge)).flat_map(|bits| [bits, !bits])
    }

    #[test]
    fn halves_give_what_the_conversions_do() {
        let (state, mut in_range) = (EntryState::default(), 0);
        for bits in numbers() {
            let domain = Concrete::new(&state, 32);
            let number = Val::constant(&domain, 64, bits);
            for (signed, format) in [false, true].into_iter().flat_map(|it| [(it, Format::F32), (it, Format::F64)]) {
                let float = number.int_to_float(signed, format);
                assert_eq!(to_float(number, signed, format).known(), float.known(), "{bits:#x} to {format:?}");
                for float in [float, float.ldexp(number.sized(32, -9i64 as u64))] {
                    let limit = float.lit(format.power_of_two(64 - i32::from(signed)));
                    if float.flt(limit).known() == Some(1) {
                        let computed = Integer::of(float, signed, Val::flush_denormal).value(float.sign());
                        assert_eq!(computed.known(), float.float_to_int(signed, 64).known(), "{:x?}", float.known());
                        in_range += 1;
                    }
                }
            }
        }
        assert!(in_range > 100_000);
    }
}
