//! One lane's bits, with a record of which of them can be trusted.
//!
//! A refutation may rest only on bits that no free choice and no unknown function can change. The masks here may
//! be too large, never too small.

use super::scalar::evaluate;
use crate::value::{FloatOp, Format, Op, ones};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    pub value: u64,
    /// Bits that may depend on an undefined value, poison, a NaN's payload or a free sign of zero.
    pub free: u64,
    /// Bits that may depend on an operation that is not modelled.
    pub opaque: u64,
}

impl Bits {
    pub const fn exact(value: u64) -> Bits {
        Bits { value, free: 0, opaque: 0 }
    }

    pub const fn is_exact(self) -> bool {
        self.free | self.opaque == 0
    }

    /// `self`, with all `width` bits in doubt in each way that some bit of `cause` is.
    pub(super) fn doubted_by(self, cause: Bits, width: u32) -> Bits {
        let spread = |mask: u64| if mask == 0 { 0 } else { ones(width) };
        Bits { value: self.value, free: self.free | spread(cause.free), opaque: self.opaque | spread(cause.opaque) }
    }

    /// The result of an operation that moves bits about and computes nothing.
    pub(super) fn map(self, rearrange: impl Fn(u64) -> u64) -> Bits {
        Bits { value: rearrange(self.value), free: rearrange(self.free), opaque: rearrange(self.opaque) }
    }

    pub(super) fn union(self, other: Bits) -> Bits {
        Bits { value: self.value | other.value, free: self.free | other.free, opaque: self.opaque | other.opaque }
    }

    /// The bits in which `after` surely does something that `self` cannot.
    pub fn contradicted_by(self, after: Bits) -> u64 {
        (self.value ^ after.value) & !(self.free | self.opaque | after.opaque)
    }
}

/// A lane-wise operation.
#[inline(always)]
pub(super) fn compute(op: Op, width: u32, arg_width: u32, args: [Bits; 3]) -> Bits {
    let [a, b, c] = args;
    match op {
        // Flipping every bit is one of the things that poison may do, and the likeliest to show.
        Op::Poison if a.value == 1 => {
            return Bits { value: !b.value & ones(width), free: ones(width), ..b }.doubted_by(a, width);
        }
        Op::Poison if a.is_exact() => return b,
        Op::Poison => return Bits { free: ones(width), ..b }.doubted_by(a, width),
        Op::AnyZeroSign => {
            let sign = Format::of_width(width).sign_bit();
            let may_be_zero = a.value & !(a.free | a.opaque | sign) == 0;
            // As with poison, the choice that shows is the one that the hardware does not make.
            let value = if a.value & !sign == 0 { a.value ^ sign } else { a.value };
            return Bits { value, free: a.free | if may_be_zero { sign } else { 0 }, ..a };
        }
        Op::AnyNan => {
            let format = Format::of_width(width);
            let is_nan = |bits: u64| bits & !format.sign_bit() > format.infinity();
            let (nan, doubt) = (format.quiet_nan(), a.free | a.opaque);
            let settled = if (a.value & !doubt) & nan == nan || a.is_exact() { nan } else { format.infinity() };
            let free = a.free | if is_nan(a.value | doubt) { !settled & ones(width) } else { 0 };
            return Bits { value: a.value | if is_nan(a.value) { nan } else { 0 }, free, ..a };
        }
        _ => {}
    }
    let values = [a.value, b.value, c.value];
    let value = evaluate(op, width, arg_width, values).expect("a lane-wise operation");
    let mut result = Bits::exact(value);
    let (is_free, is_opaque) = (a.free | b.free | c.free != 0, a.opaque | b.opaque | c.opaque != 0);
    if matches!(op, Op::Extract(_) | Op::Concat) || (matches!(op, Op::Ite) && a.is_exact()) {
        result.free = affected(op, width, arg_width, values, [a.free, b.free, c.free]);
        result.opaque = affected(op, width, arg_width, values, [a.opaque, b.opaque, c.opaque]);
    } else if is_free || is_opaque {
        let doubt = affected(op, width, arg_width, values, [a.free | a.opaque, b.free | b.opaque, c.free | c.opaque]);
        (result.free, result.opaque) = (if is_free { doubt } else { 0 }, if is_opaque { doubt } else { 0 });
    }
    Bits { free: result.free | payload(op, width, value), ..result }
}

/// The bits of `value` that are a NaN's sign and payload, if arithmetic has made one.
#[inline(always)]
pub(super) fn payload(op: Op, width: u32, value: u64) -> u64 {
    let is_nan = matches!(op, Op::Float(op) if op.makes_nan() && value == Format::of_width(width).quiet_nan());
    if is_nan { !value & ones(width) } else { 0 }
}

#[inline(always)]
fn moved(op: Op, width: u32, arg_width: u32, masks: [u64; 3]) -> u64 {
    evaluate(op, width, arg_width, masks).expect("a lane-wise operation")
}

/// The result bits that can change when the argument bits in `masks` do.
#[inline(always)]
fn affected(op: Op, width: u32, arg_width: u32, values: [u64; 3], masks: [u64; 3]) -> u64 {
    let ([a, b, c], [ma, mb, mc]) = (values, masks);
    let is_sure_nan = |value: u64, mask: u64| {
        let nan = Format::of_width(arg_width).quiet_nan();
        value & !mask & nan == nan
    };
    let is_settled = |value: u64, mask: u64| mask == 0 || is_sure_nan(value, mask);
    let mask = match op {
        Op::Not | Op::Xor => ma | mb,
        Op::And => (ma | mb) & (a | ma) & (b | mb),
        Op::Or => (ma | mb) & (!a | ma) & (!b | mb),
        Op::Extract(_) | Op::Concat | Op::Sext | Op::Reverse => moved(op, width, arg_width, masks),
        Op::Shl | Op::Lshr | Op::Ashr if mb == 0 => moved(op, width, arg_width, [ma, b, 0]),
        Op::Add | Op::Sub | Op::Mul => u64::MAX.unbounded_shl((ma | mb).trailing_zeros()),
        Op::Ite if ma == 0 => [mc, mb][a as usize],
        Op::Ite => mb | mc | (b ^ c),
        Op::Eq if (a ^ b) & !(ma | mb) != 0 => 0,
        Op::Ult => u64::from((a & !ma < b | mb) != (a | ma < b & !mb)),
        Op::Float(FloatOp::FromInt { .. }) => u64::MAX,
        Op::Float(FloatOp::Flush) if ma & Format::of_width(width).infinity() == 0 => ma,
        Op::Float(FloatOp::Flush) => ma | ones(width - 1),
        Op::Float(FloatOp::Neg) => ma,
        Op::Float(FloatOp::Abs) => ma & ones(width - 1),
        Op::Float(FloatOp::PlusZero | FloatOp::Saturate) if (a | ma) & ones(width - 1) == 0 => 0,
        Op::Float(FloatOp::PlusZero) => ma | if a & !ma & ones(width - 1) == 0 { 1 << (width - 1) } else { 0 },
        Op::Float(FloatOp::Min | FloatOp::Max) if !is_settled(a, ma) || !is_settled(b, mb) => u64::MAX,
        Op::Float(FloatOp::Ldexp) if !is_sure_nan(a, ma) => u64::MAX,
        Op::Float(_) if is_sure_nan(a, ma) || is_sure_nan(b, mb) || is_sure_nan(c, mc) => 0,
        // From 0 to 1, the sign and the top bit of the exponent are clear.
        Op::Float(FloatOp::Saturate) => ones(width - 2),
        _ => u64::MAX,
    };
    mask & ones(width)
}
