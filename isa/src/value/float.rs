//! IEEE 754 formats, and the float operations of a value. Its width says which format it has.

use super::{FloatOp, Op, Val, ones};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    F16,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Up,
    Down,
}

impl Format {
    pub fn of_width(width: u32) -> Format {
        match width {
            16 => Format::F16,
            32 => Format::F32,
            64 => Format::F64,
            _ => unreachable!("no float has {width} bits"),
        }
    }

    pub const fn width(self) -> u32 {
        1 + self.exponent_bits() + self.fraction_bits()
    }

    pub const fn exponent_bits(self) -> u32 {
        [5, 8, 11][self as usize]
    }

    pub const fn fraction_bits(self) -> u32 {
        [10, 23, 52][self as usize]
    }

    pub const fn bias(self) -> i32 {
        (1 << (self.exponent_bits() - 1)) - 1
    }

    pub const fn sign_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    pub const fn infinity(self) -> u64 {
        ones(self.exponent_bits()) << self.fraction_bits()
    }

    pub const fn quiet_nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits() - 1)
    }

    /// 2 to the power `exponent`, which must give a normal number.
    pub const fn power_of_two(self, exponent: i32) -> u64 {
        ((self.bias() + exponent) as u64) << self.fraction_bits()
    }
}

impl<'d> Val<'d> {
    pub fn format(self) -> Format {
        Format::of_width(self.width)
    }

    pub fn fneg(self) -> Val<'d> {
        self.unary(Op::Float(FloatOp::Neg))
    }

    pub fn fabs(self) -> Val<'d> {
        self.unary(Op::Float(FloatOp::Abs))
    }

    /// The biased exponent field.
    pub fn exponent(self) -> Val<'d> {
        self.extract(self.format().fraction_bits(), self.format().exponent_bits())
    }

    pub fn fraction(self) -> Val<'d> {
        self.trunc(self.format().fraction_bits())
    }

    pub fn is_nan(self) -> Val<'d> {
        self.op(Op::Float(FloatOp::IsNan), 1, &[self.id])
    }

    pub fn is_signalling_nan(self) -> Val<'d> {
        self.op(Op::Float(FloatOp::IsSignalling), 1, &[self.id])
    }

    pub fn is_infinite(self) -> Val<'d> {
        self.trunc(self.width - 1).eq(self.format().infinity())
    }

    /// Either zero.
    pub fn is_zero(self) -> Val<'d> {
        self.trunc(self.width - 1).eq(0)
    }

    /// A denormal becomes the zero of its sign.
    pub fn flush_denormal(self) -> Val<'d> {
        self.unary(Op::Float(FloatOp::Flush))
    }

    /// -0 becomes +0.
    pub fn plus_zero(self) -> Val<'d> {
        self.unary(Op::Float(FloatOp::PlusZero))
    }

    /// The nearest number from +0 to 1, and +0 for a NaN.
    pub fn saturate(self) -> Val<'d> {
        self.unary(Op::Float(FloatOp::Saturate))
    }

    /// Orders -0 below +0. A number wins over a NaN.
    pub fn fmin(self, other: Val<'d>) -> Val<'d> {
        self.binary(Op::Float(FloatOp::Min), other)
    }

    pub fn fmax(self, other: Val<'d>) -> Val<'d> {
        self.binary(Op::Float(FloatOp::Max), other)
    }

    /// This float, with the sign of a zero left to free choice.
    pub fn any_zero_sign(self) -> Val<'d> {
        self.unary(Op::AnyZeroSign)
    }

    pub fn any_nan(self) -> Val<'d> {
        self.unary(Op::AnyNan)
    }

    pub fn fadd(self, other: Val<'d>) -> Val<'d> {
        self.binary(Op::Float(FloatOp::Add), other)
    }

    pub fn fmul(self, other: Val<'d>) -> Val<'d> {
        self.binary(Op::Float(FloatOp::Mul), other)
    }

    pub fn fdiv(self, divisor: Val<'d>) -> Val<'d> {
        self.binary(Op::Float(FloatOp::Div), divisor)
    }

    pub fn sqrt(self) -> Val<'d> {
        self.unary(Op::Float(FloatOp::Sqrt))
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: Val<'d>, addend: Val<'d>) -> Val<'d> {
        self.op(Op::Float(FloatOp::Fma), self.width, &[self.id, factor.id, addend.id])
    }

    /// `self` times 2 to the signed `exponent`, of up to 32 bits.
    pub fn ldexp(self, exponent: Val<'d>) -> Val<'d> {
        self.op(Op::Float(FloatOp::Ldexp), self.width, &[self.id, exponent.sext(32).id])
    }

    pub fn round_to_integral(self, rounding: Rounding) -> Val<'d> {
        self.unary(Op::Float(FloatOp::Round(rounding)))
    }

    /// To the same format, this only turns a NaN into the NaN that arithmetic produces.
    pub fn convert(self, to: Format, rounding: Rounding) -> Val<'d> {
        self.op(Op::Float(FloatOp::Convert(rounding)), to.width(), &[self.id])
    }

    pub fn int_to_float(self, signed: bool, to: Format) -> Val<'d> {
        self.op(Op::Float(FloatOp::FromInt { signed }), to.width(), &[self.id])
    }

    /// Toward zero, saturating, and 0 for a NaN.
    pub fn float_to_int(self, signed: bool, width: u32) -> Val<'d> {
        self.op(Op::Float(FloatOp::ToInt { signed }), width, &[self.id])
    }

    /// False if either is a NaN.
    pub fn flt(self, other: Val<'d>) -> Val<'d> {
        self.compare(Op::Float(FloatOp::Less), other)
    }

    /// False if either is a NaN; true for the two zeros.
    pub fn feq(self, other: Val<'d>) -> Val<'d> {
        self.compare(Op::Float(FloatOp::Equal), other)
    }
}
