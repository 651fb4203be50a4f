//! Constants, undefined values and `freeze`.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::row::Width::{Any, G, T};
use super::row::{Row, Step, each};
use super::{Int, Liberty, When};
use crate::value::{Format, ones};

/// No opcode of LLVM. It stands for a `G_IMPLICIT_DEF` that is known to be the IR's `poison`.
pub const POISON: &str = "G_POISON";

fn integer<'d>(x: &Step<'_, '_, 'd>) -> Option<Int<'d>> {
    let (ty, text) = x.call.text()?.split_once(' ').map(|(ty, text)| (ty, text.trim()))?;
    let width = ty.strip_prefix('i')?.parse().ok().filter(|width| *width == x.width())?;
    let text = [("true", "1"), ("false", "0")].iter().find(|(word, _)| *word == text).map_or(text, |pair| pair.1);
    let mut digits = vec![0; u32::div_ceil(width, 32) as usize];
    for decimal in text.strip_prefix('-').unwrap_or(text).chars() {
        let mut carry = u64::from(decimal.to_digit(10)?);
        for digit in &mut digits {
            carry += *digit * 10;
            (*digit, carry) = (carry & ones(32), carry >> 32);
        }
    }
    let size = Int::from_pieces(digits.into_iter().map(|digit| x.call.constant(32, digit))).extract(0, width);
    Some(if text.starts_with('-') { &size.lit(0) - &size } else { size })
}

fn float_bits<F: Float>(text: &str) -> Option<u64>
where
    Double: FloatConvert<F>,
{
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (fraction, infinity) = (F::PRECISION as u32 - 1, F::INFINITY.to_bits() as u64);
    if let Some(digits) = ["0xH", "0xR", "f0x"].iter().find_map(|prefix| text.strip_prefix(prefix)) {
        return hex(digits);
    }
    // Up to LLVM 22, an f32 is written as the f64 of the same value.
    if let Some(digits) = text.strip_prefix("0x") {
        let bits = hex(digits)?;
        let (double, payload) = (Double::from_bits(bits.into()), bits & ones(Format::F64.fraction_bits()));
        let nan = bits >> 63 << (F::BITS - 1) | infinity | payload >> (Format::F64.fraction_bits() - fraction);
        return Some(if double.is_nan() { nan } else { double.convert(&mut false).value.to_bits() as u64 });
    }
    let (size, quiet) = (text.strip_prefix(['+', '-']).unwrap_or(text), 1 << (fraction - 1));
    let size = match size.strip_suffix(')').and_then(|size| size.split_once("(0x")) {
        Some(("nan", payload)) => infinity | quiet | hex(payload).filter(|payload| *payload < quiet)?,
        Some(("snan", payload)) => infinity | hex(payload).filter(|payload| (1..quiet).contains(payload))?,
        None if size == "qnan" => infinity | quiet,
        None if size == "inf" => infinity,
        _ => size.parse::<F>().ok()?.to_bits() as u64,
    };
    Some(u64::from(text.starts_with('-')) << (F::BITS - 1) | size)
}

fn float<'d>(x: &Step<'_, '_, 'd>) -> Option<Int<'d>> {
    let (ty, text) = x.call.text()?.split_once(' ').map(|(ty, text)| (ty, text.trim()))?;
    let bits = match (ty, x.width()) {
        ("half", 16) => float_bits::<Half>(text),
        ("bfloat", 16) => float_bits::<BFloat>(text),
        ("float", 32) => float_bits::<Single>(text),
        ("double", 64) => float_bits::<Double>(text),
        _ => None,
    };
    Some(x.call.constant(x.width(), bits?).into())
}

fn undefined<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    x.poison = When(x.call.liberty(Liberty::Poison));
    x.call.undefined_bits(x.width())
}

fn poison<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    x.poison_if(x.call.constant(1, 1));
    x.call.undefined_bits(x.width())
}

fn freeze<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let ([value], poison) = (x.ints(), std::mem::take(&mut x.poison));
    match poison.0.and_then(|poison| Some(poison & x.call.liberty(Liberty::Freeze)?)) {
        Some(changes) => Int::select(changes, &x.call.undefined_bits(value.width()), &value),
        None => value,
    }
}

pub(super) fn rows() -> Vec<Row> {
    vec![
        each("G_CONSTANT", &[Any], |x| integer(x).unwrap_or_else(|| x.refuse())),
        each("G_FCONSTANT", &[G], |x| float(x).unwrap_or_else(|| x.refuse())),
        each("G_IMPLICIT_DEF", &[Any], undefined),
        each(POISON, &[Any], poison),
        each("G_FREEZE", &[T, T], freeze),
        each("G_CONSTANT_FOLD_BARRIER", &[T, T], |x| x.a().clone()),
        each("amdgcn.wavefrontsize", &[T], |x| x.call.zero(x.width()).lit(x.call.context.target.wave_size().into())),
    ]
}
