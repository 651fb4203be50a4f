//! What each lane-wise primitive computes on plain numbers.

use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::value::{FloatOp, Format, Op, Rounding, ones, signed};

/// `op` on `args`, whose first has `arg_width` bits. `None` if the numbers alone do not decide the result.
#[inline(always)]
pub fn evaluate(op: Op, width: u32, arg_width: u32, args: [u64; 3]) -> Option<u64> {
    let [a, b, c] = args;
    let (sa, sb) = (signed(a, arg_width), signed(b, arg_width));
    let result = match op {
        Op::Not => !a,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b).unwrap_or(u64::MAX),
        Op::Shl => a.unbounded_shl(b.min(64) as u32),
        Op::Lshr => a.unbounded_shr(b.min(64) as u32),
        Op::Ashr => (sa >> b.min(63)) as u64,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::SMin => sa.min(sb) as u64,
        Op::SMax => sa.max(sb) as u64,
        Op::Eq => u64::from(a == b),
        Op::Ult => u64::from(a < b),
        Op::Slt => u64::from(sa < sb),
        Op::Ite => [c, b][a as usize],
        Op::Extract(low) => a >> low,
        Op::Concat => a << (width - arg_width) | b,
        Op::Sext => sa as u64,
        Op::Popcount => a.count_ones().into(),
        Op::Clz => (a.leading_zeros() - (64 - width)).into(),
        Op::Ctz => a.trailing_zeros().min(width).into(),
        Op::Reverse => a.reverse_bits() >> (64 - width),
        Op::FirstLane => (a.trailing_zeros() % 64).into(),
        Op::Float(op @ (FloatOp::Add | FloatOp::Mul | FloatOp::Fma)) if width > 16 => natively(op, width, args),
        Op::Float(FloatOp::Flush) => flushed(a, Format::of_width(width)),
        Op::Float(op) => {
            let float_width = if matches!(op, FloatOp::FromInt { .. }) { width } else { arg_width };
            match Format::of_width(float_width) {
                Format::F16 => float::<Half>(op, width, arg_width, args),
                Format::F32 => float::<Single>(op, width, arg_width, args),
                Format::F64 => float::<Double>(op, width, arg_width, args),
            }
        }
        _ => return None,
    };
    Some(result & ones(width))
}

#[inline]
fn flushed(bits: u64, format: Format) -> u64 {
    if bits & format.infinity() == 0 { bits & format.sign_bit() } else { bits }
}

/// The commonest operations, which Rust rounds as IEEE 754 says, and many times faster.
fn natively(op: FloatOp, width: u32, args: [u64; 3]) -> u64 {
    macro_rules! compute {
        ($args:expr) => {{
            let [a, b, c] = $args;
            let result = match op {
                FloatOp::Add => a + b,
                FloatOp::Mul => a * b,
                _ => a.mul_add(b, c),
            };
            if result.is_nan() { Format::of_width(width).quiet_nan() } else { result.to_bits().into() }
        }};
    }
    if width == 32 {
        compute!(args.map(|bits| f32::from_bits(bits as u32)))
    } else {
        compute!(args.map(f64::from_bits))
    }
}

fn float<F: Float + FloatConvert<Quad>>(op: FloatOp, width: u32, arg_width: u32, args: [u64; 3]) -> u64 {
    let [a, b, c] = args.map(|bits| F::from_bits((bits & ones(F::BITS as u32)).into()));
    match op {
        FloatOp::Add => bits((a + b).value),
        FloatOp::Mul => bits((a * b).value),
        FloatOp::Fma => bits(a.mul_add(b, c).value),
        FloatOp::Div => bits((a / b).value),
        // An f64 has more than twice the digits of the shorter formats, so rounding to it first changes nothing.
        FloatOp::Sqrt => {
            let convert = FloatOp::Convert(Rounding::NearestEven);
            let root = f64::from_bits(float::<F>(convert, 64, width, args)).sqrt();
            float::<Double>(convert, width, 64, [root.to_bits(), 0, 0])
        }
        FloatOp::Ldexp => bits(a.scalbn((args[1] as i32).clamp(-4096, 4096))),
        FloatOp::Round(rounding) => bits(a.round_to_integral(round(rounding)).value),
        FloatOp::Convert(rounding) => {
            let exact: Quad = a.convert(&mut false).value;
            match Format::of_width(width) {
                Format::F16 => bits::<Half>(exact.convert_r(round(rounding), &mut false).value),
                Format::F32 => bits::<Single>(exact.convert_r(round(rounding), &mut false).value),
                Format::F64 => bits::<Double>(exact.convert_r(round(rounding), &mut false).value),
            }
        }
        FloatOp::FromInt { signed: true } => bits(F::from_i128(signed(args[0], arg_width).into()).value),
        FloatOp::FromInt { signed: false } => bits(F::from_u128(args[0].into()).value),
        FloatOp::ToInt { signed: true } => a.to_i128(width as usize).value as u64,
        FloatOp::ToInt { signed: false } => a.to_u128(width as usize).value as u64,
        FloatOp::Neg => args[0] ^ Format::of_width(width).sign_bit(),
        FloatOp::Abs => args[0] & !Format::of_width(width).sign_bit(),
        FloatOp::PlusZero if a.is_zero() => 0,
        FloatOp::PlusZero => args[0],
        FloatOp::Flush => flushed(args[0], Format::of_width(width)),
        FloatOp::Saturate if a.is_nan() || a.is_negative() => 0,
        FloatOp::Saturate => args[0].min(Format::of_width(width).power_of_two(0)),
        FloatOp::Min | FloatOp::Max if a.is_nan() || b.is_nan() => bits(if a.is_nan() { b } else { a }),
        FloatOp::Min => bits(a.minimum(b)),
        FloatOp::Max => bits(a.maximum(b)),
        FloatOp::IsSignalling => a.is_signaling().into(),
        FloatOp::IsNan => a.is_nan().into(),
        FloatOp::Less => (a < b).into(),
        FloatOp::Equal => (a == b).into(),
    }
}

fn bits<F: Float>(value: F) -> u64 {
    if value.is_nan() { Format::of_width(F::BITS as u32).quiet_nan() } else { value.to_bits() as u64 }
}

fn round(rounding: Rounding) -> Round {
    match rounding {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::TowardZero => Round::TowardZero,
        Rounding::Up => Round::TowardPositive,
        Rounding::Down => Round::TowardNegative,
    }
}
