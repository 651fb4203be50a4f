//! The operations of SMT-LIB on floats, as gates. Each makes an exact number, or one with a sticky bit, and
//! [`Circuit::pack`] rounds it.

use waveproof_isa::value::Rounding;

use super::gates::{Bit, Circuit, ONE, ZERO};
use super::words::{Word, constant, inverted, resized, top};

/// The bits of a float, in IEEE's layout.
#[derive(Clone)]
pub struct Float {
    pub bits: Word,
    pub exponent_bits: usize,
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub exponent_bits: usize,
    /// With the hidden bit.
    pub precision: usize,
}

/// Unless it is a NaN or infinite, its size is `digits` with the point behind the top bit, times 2 to the `exponent`.
#[derive(Clone)]
pub struct Number {
    is_nan: Bit,
    is_infinite: Bit,
    sign: Bit,
    /// Signed, of `EXPONENT` bits.
    exponent: Word,
    digits: Word,
}

/// Room for the exponent of a product of two floats with 15 bits of exponent.
const EXPONENT: usize = 18;

fn exponent(value: i128) -> Word {
    constant(EXPONENT, value)
}

/// `word` with zeros below it.
fn padded(word: &[Bit], width: usize) -> Word {
    [&constant(width.saturating_sub(word.len()), 0), word].concat()
}

impl Layout {
    fn bias(self) -> i128 {
        (1 << (self.exponent_bits - 1)) - 1
    }
}

impl Float {
    pub fn layout(&self) -> Layout {
        Layout { exponent_bits: self.exponent_bits, precision: self.bits.len() - self.exponent_bits }
    }
}

impl Circuit {
    pub fn unpack(&mut self, float: &Float) -> Number {
        let (layout, bits) = (float.layout(), &float.bits);
        let (fraction, field) = bits[..bits.len() - 1].split_at(layout.precision - 1);
        let (is_normal, is_special, has_fraction) = (self.any(field), self.all(field.to_vec()), self.any(fraction));
        let mut biased = resized(field, EXPONENT, ZERO);
        biased[0] = self.or(biased[0], !is_normal);
        Number {
            is_nan: self.and(is_special, has_fraction),
            is_infinite: self.and(is_special, !has_fraction),
            sign: top(bits),
            exponent: self.sum(&biased, &exponent(-layout.bias()), ZERO),
            digits: [fraction, &[is_normal]].concat(),
        }
    }

    pub fn of_signed(&mut self, word: &[Bit]) -> Number {
        let (sign, exponent) = (top(word), exponent(word.len() as i128 - 1));
        Number { is_nan: ZERO, is_infinite: ZERO, sign, exponent, digits: self.negated_if(sign, word) }
    }

    pub fn is_nan(&mut self, float: &Float) -> Bit {
        self.unpack(float).is_nan
    }

    fn is_zero(&mut self, number: &Number) -> Bit {
        let has_digits = self.any(&number.digits);
        self.all([!has_digits, !number.is_nan, !number.is_infinite])
    }

    /// The same number, with its top digit set unless it is zero.
    fn normalized(&mut self, number: &Number) -> Number {
        let (mut digits, mut count) = (number.digits.clone(), exponent(0));
        for stage in (0..digits.len().next_power_of_two().ilog2() as usize).rev() {
            let (low, high) = digits.split_at(digits.len() - (1 << stage));
            count[stage] = !self.any(high);
            digits = self.choose(count[stage], &padded(low, digits.len()), &digits);
        }
        Number { digits, exponent: self.difference(&number.exponent, &count), ..*number }
    }

    /// `digits` without its lowest `cut` bits, and whether to add one. `is_inexact` stands for set bits below all.
    fn rounded(&mut self, mode: Rounding, sign: Bit, digits: &[Bit], cut: usize, is_inexact: Bit) -> (Word, Bit) {
        let (half, kept) = (digits[cut - 1], &digits[cut..]);
        let rest = self.any(&[&digits[..cut - 1], &[is_inexact]].concat());
        let is_lost = self.or(half, rest);
        let is_up = match mode {
            Rounding::NearestEven => {
                let breaks_tie = self.or(rest, kept[0]);
                self.and(half, breaks_tie)
            }
            Rounding::TowardZero => ZERO,
            Rounding::Up => self.and(is_lost, !sign),
            Rounding::Down => self.and(is_lost, sign),
        };
        (kept.to_vec(), is_up)
    }

    pub fn pack(&mut self, mode: Rounding, number: &Number, layout: Layout) -> Float {
        let number @ Number { is_nan, is_infinite, sign, .. } = self.normalized(number);
        let (size, is_zero) = (layout.exponent_bits + layout.precision - 1, !top(&number.digits));
        let mut digits = padded(&number.digits, layout.precision + 1);
        let low = Word::from_iter(digits.drain(..digits.len() - layout.precision - 1));
        // One less than the field of a normal number, whose hidden bit makes up for that.
        let field = self.sum(&number.exponent, &exponent(layout.bias() - 1), ZERO);
        let (is_tiny, shortfall) = (top(&field), self.negated_if(ONE, &field));
        let shift = self.choose(is_tiny, &shortfall, &exponent(0));
        let (digits, is_lost) = self.shift_right(&digits, &shift, ZERO);
        let is_inexact = self.any(&[low, vec![is_lost]].concat());
        let (kept, is_up) = self.rounded(mode, sign, &digits, 1, is_inexact);
        let is_small = self.or(is_tiny, is_zero);
        let high = self.choose(is_small, &exponent(0), &field[..layout.exponent_bits]);
        let finite = self.sum(&padded(&high, size), &resized(&kept, size, ZERO), is_up);

        let is_huge = self.less(&exponent(layout.bias()), &number.exponent);
        let overflows = self.and(is_huge, !is_zero);
        let stays_finite = match mode {
            Rounding::NearestEven => ZERO,
            Rounding::TowardZero => ONE,
            Rounding::Up => sign,
            Rounding::Down => !sign,
        };
        let infinity = padded(&constant(layout.exponent_bits, -1), size);
        let largest = self.sum(&infinity, &vec![stays_finite; size], ZERO);
        let bits = self.choose(overflows, &largest, &finite);
        let bits = self.choose(is_infinite, &infinity, &bits);
        let nan = [padded(&constant(layout.exponent_bits + 1, -1), size), vec![ZERO]].concat();
        Float { bits: self.choose(is_nan, &nan, &[bits, vec![sign]].concat()), exponent_bits: layout.exponent_bits }
    }

    /// An exact zero from unlike signs is positive, as in rounding to nearest. The last digit is sticky, and lies at least
    /// two below the last of either number.
    pub fn add(&mut self, a: &Number, b: &Number) -> Number {
        let width = a.digits.len().max(b.digits.len()) + 3;
        let [a, b] = [a, b].map(|number| self.normalized(number));
        // With the top digit first, a zero is the smaller whatever its exponent.
        let [a_size, b_size] = [&a, &b].map(|number| {
            let offset = [&number.exponent[..EXPONENT - 1], &[!top(&number.exponent), top(&number.digits)]].concat();
            [padded(&number.digits, width), offset].concat()
        });
        let swaps = self.below(&a_size, &b_size);
        let (large, small) = (self.choose(swaps, &b_size, &a_size), self.choose(swaps, &a_size, &b_size));
        let distance = self.difference(&large[width..][..EXPONENT], &small[width..][..EXPONENT]);
        let (mut aligned, is_lost) = self.shift_right(&small[..width], &distance, ZERO);
        aligned[0] = self.or(aligned[0], is_lost);
        let subtracts = self.xor(a.sign, b.sign);
        let operand = self.bitwise(Circuit::xor, &resized(&aligned, width + 1, ZERO), &vec![subtracts; width + 1]);
        let digits = self.sum(&resized(&large[..width], width + 1, ZERO), &operand, subtracts);

        let (has_digits, both, larger) =
            (self.any(&digits), self.and(a.sign, b.sign), self.select(swaps, b.sign, a.sign));
        let sign = self.select(has_digits, larger, both);
        let sign = self.select(b.is_infinite, b.sign, sign);
        let (cancels, higher) =
            (self.all([a.is_infinite, b.is_infinite, subtracts]), self.choose(swaps, &b.exponent, &a.exponent));
        Number {
            is_nan: self.any(&[a.is_nan, b.is_nan, cancels]),
            is_infinite: self.or(a.is_infinite, b.is_infinite),
            sign: self.select(a.is_infinite, a.sign, sign),
            exponent: self.sum(&higher, &exponent(0), ONE),
            digits,
        }
    }

    pub fn multiply(&mut self, a: &Number, b: &Number) -> Number {
        let width = a.digits.len() + b.digits.len();
        let [a_is_zero, b_is_zero] = [a, b].map(|number| self.is_zero(number));
        let faults = [a.is_nan, b.is_nan, self.and(a.is_infinite, b_is_zero), self.and(b.is_infinite, a_is_zero)];
        Number {
            is_nan: self.any(&faults),
            is_infinite: self.or(a.is_infinite, b.is_infinite),
            sign: self.xor(a.sign, b.sign),
            exponent: self.sum(&a.exponent, &b.exponent, ONE),
            digits: self.product(&resized(&a.digits, width, ZERO), &resized(&b.digits, width, ZERO)),
        }
    }

    /// For two numbers of one precision.
    pub fn quotient(&mut self, a: &Number, b: &Number) -> Number {
        let ([a_is_zero, b_is_zero], [a, b]) =
            ([a, b].map(|it| self.is_zero(it)), [a, b].map(|it| self.normalized(it)));
        let precision = a.digits.len();
        let (whole, rest) = self.divide(&padded(&a.digits, 2 * precision + 1), &b.digits);
        let digits = [&[self.any(&rest)], &whole[..precision + 2]].concat();
        let faults = [a.is_nan, b.is_nan, self.and(a_is_zero, b_is_zero), self.and(a.is_infinite, b.is_infinite)];
        Number {
            is_nan: self.any(&faults),
            is_infinite: self.or(a.is_infinite, b_is_zero),
            sign: self.xor(a.sign, b.sign),
            exponent: self.difference(&a.exponent, &b.exponent),
            digits: self.choose(b.is_infinite, &constant(digits.len(), 0), &digits),
        }
    }

    pub fn root(&mut self, number: &Number) -> Number {
        let (is_zero, number) = (self.is_zero(number), self.normalized(number));
        let width = number.digits.len() + 1;
        let odd = padded(&number.digits, 2 * width);
        let square = self.choose(number.exponent[0], &odd, &resized(&odd[1..], 2 * width, ZERO));
        let (mut root, mut rest) = (Word::new(), Word::new());
        for pair in square.rchunks(2) {
            let size = root.len() + 3;
            rest = resized(&[pair, &rest].concat(), size, ZERO);
            let step = resized(&[&[ONE, ZERO], &root[..]].concat(), size, ZERO);
            let (fits, reduced) = (!self.below(&rest, &step), self.difference(&rest, &step));
            rest = self.choose(fits, &reduced, &rest);
            root.insert(0, fits);
        }
        root.insert(0, self.any(&rest));
        let is_negative = self.and(number.sign, !is_zero);
        let exponent = resized(&number.exponent[1..], EXPONENT, top(&number.exponent));
        Number { is_nan: self.or(number.is_nan, is_negative), exponent, digits: root, ..number }
    }

    /// The size of `number` as an integer of `width` bits, and one more for a carry. It must be below 2 to the `width`.
    fn whole(&mut self, mode: Rounding, number: &Number, width: usize) -> Word {
        let digits = padded(&number.digits, width + 1);
        let shift = self.difference(&exponent(width as i128 - 1), &number.exponent);
        let (digits, is_lost) = self.shift_right(&digits, &shift, ZERO);
        let (kept, is_up) = self.rounded(mode, number.sign, &digits, digits.len() - width, is_lost);
        self.sum(&resized(&kept, width + 1, ZERO), &constant(width + 1, 0), is_up)
    }

    pub fn integral(&mut self, mode: Rounding, number: &Number) -> Number {
        let width = number.digits.len();
        let (digits, has_fraction) =
            (self.whole(mode, number, width), self.less(&number.exponent, &exponent(width as i128)));
        Number {
            digits: self.choose(has_fraction, &digits, &padded(&number.digits, width + 1)),
            exponent: self.choose(has_fraction, &exponent(width as i128), &number.exponent),
            ..*number
        }
    }

    /// SMT-LIB leaves the result open if it does not fit, and here it is something.
    pub fn integer(&mut self, mode: Rounding, number: &Number, width: usize) -> Word {
        let size = self.whole(mode, number, width);
        self.negated_if(number.sign, &size[..width])
    }

    pub fn at_most(&mut self, a: &Float, b: &Float) -> Bit {
        let faults = [a, b].map(|float| self.is_nan(float));
        let [a, b] = [a, b]
            .map(|Float { bits, .. }| self.negated_if(top(bits), &resized(&bits[..bits.len() - 1], bits.len(), ZERO)));
        let is_above = self.less(&b, &a);
        self.all(inverted(&[faults[0], faults[1], is_above]))
    }
}
