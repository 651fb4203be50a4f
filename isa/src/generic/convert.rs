//! Conversions between integers and floats, and between float formats.

use waveproof_mir::InstrFlags as Flags;

use super::row::Width::{F, G, Narrow};
use super::row::{Row, Step, each};
use super::{Int, Liberty, halves};
use crate::ops;
use crate::target::Feature;
use crate::value::{Format, Rounding, Val};

/// The format in which the result is computed.
fn format(x: &Step) -> Format {
    if x.gives_bfloat() { Format::F32 } else { Format::of_width(x.width()) }
}

fn to_format<'d>(x: &mut Step<'_, '_, 'd>, rounding: Rounding) -> Int<'d> {
    let (to, source) = (format(x), x.float(0));
    if x.gives_bfloat() && (source.width() == 64 || rounding != Rounding::NearestEven) {
        return x.refuse();
    }
    x.arithmetic(1, |v| v[0].convert(to, rounding))
}

fn extend<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let to = format(x);
    let factors = x.args[0].factors.map(|factors| x.flush_inputs(&factors));
    x.factors = factors.map(|factors| [0, 1].map(|index| factors[index].convert(to, Rounding::NearestEven)));
    to_format(x, Rounding::NearestEven)
}

/// The immediate is LLVM's `RoundingMode`.
fn truncate_rounding<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let roundings = [Rounding::TowardZero, Rounding::NearestEven, Rounding::Up, Rounding::Down];
    match x.call.immediate(0).and_then(|mode| roundings.get(usize::try_from(mode).ok()?)) {
        Some(&rounding) => to_format(x, rounding),
        None => x.refuse(),
    }
}

/// The width of the integer in the instruction that converts between `width` bits and `format`.
fn hardware_width(x: &Step, width: u32, format: Format) -> u32 {
    let has_short_form = format == Format::F16 && x.call.context.target.has(Feature::GFX8);
    width.next_power_of_two().max(if has_short_form { 16 } else { 32 })
}

fn from_integer<'d, const SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let ([a], to) = (x.ints(), format(x));
    x.promise(Flags::NNEG, || a.sign());
    if x.call.context.mode.is_none() {
        return x.refuse();
    }
    let number = a.resize(SIGNED, hardware_width(x, a.width(), to)).low();
    // An f32 holds every integer that is finite as an f16.
    let first = if to == Format::F16 && number.width() > 16 { Format::F32 } else { to };
    let is_split = |split: &Val| x.guide().is_some_and(|guide| guide.has_like(split.id()));
    let split = (number.width() == 64 && x.guide().is_some()).then(|| halves::to_float(number, SIGNED, first));
    let mut float =
        split.filter(is_split).unwrap_or_else(|| number.int_to_float(SIGNED, first)).convert(to, Rounding::NearestEven);
    if x.gives_bfloat() && a.width() > Format::F32.fraction_bits() {
        float = x.or_by(Liberty::Reassociate, float, |_| Val::uninterpreted("rounded once", 32, &[number]));
    }
    x.finish(float)
}

/// Whether `float`, cut to an integer, lies outside what `width` bits hold.
fn is_out_of_range(float: Val<'_>, signed: bool, width: u32) -> Val<'_> {
    let (format, exponent) = (float.format(), width - u32::from(signed));
    let limit = if exponent as i32 > format.bias() { format.infinity() } else { format.power_of_two(exponent as i32) };
    // The size of the first negative number that is too low.
    let too_low = match signed {
        false => format.power_of_two(0),
        true => (limit + (1 << format.fraction_bits().saturating_sub(exponent))).min(format.infinity()),
    };
    !(float.flt(float.lit(limit)) & float.lit(too_low | format.sign_bit()).flt(float))
}

/// What a float gives that the integer cannot hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Beyond {
    Poison,
    Nearest,
    /// Any number, and usually the nearest.
    Any,
}

/// The 64-bit integer from its halves, if the output seems to have made it so.
fn by_halves<'d>(x: &mut Step<'_, '_, 'd>, source: Val<'d>, signed: bool) -> Option<Val<'d>> {
    x.guide()?;
    let integer = halves::Integer::of(source, signed, |step| x.flush_output(step));
    x.guide()?.has_like(integer.halves[1].float_to_int(false, 32).id()).then_some(())?;
    Some(integer.value(x.or_one_of(source.sign(), |_| vec![integer.whole.sign()])))
}

fn to_integer<'d>(x: &mut Step<'_, '_, 'd>, float: Val<'d>, signed: bool, beyond: Beyond) -> Int<'d> {
    let (width, mut source) = (x.width(), x.flush_input(float));
    let computed = hardware_width(x, width, float.format());
    if float.width() == 16 && computed > 16 {
        source = source.convert(Format::F32, Rounding::NearestEven);
    }
    let split = (computed == 64 && beyond != Beyond::Nearest).then(|| by_halves(x, source, signed)).flatten();
    let (number, saturates) =
        (split.unwrap_or_else(|| source.float_to_int(signed, computed)), beyond != Beyond::Poison);
    if !saturates {
        x.poison_if(is_out_of_range(float, signed, width));
    }
    if saturates && computed > width { ops::saturate(number, signed, width) } else { number.trunc(width) }.into()
}

/// The result is unspecified, and not poison, if it is out of range.
fn to_nearest_integer<'d>(x: &mut Step<'_, '_, 'd>, round: fn(&[Val<'d>]) -> Val<'d>) -> Int<'d> {
    let (width, sources) = (x.width(), x.floats(1));
    let whole = x.under_mode(&sources, round);
    let usual = to_integer(x, whole, true, Beyond::Any).low();
    let any = |x: &mut Step<'_, '_, 'd>| x.call.undefined_bits(width).low();
    x.or_by(Liberty::Uncanonical, usual, |x| is_out_of_range(whole, true, width).select(any(x), usual)).into()
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![
        each("G_FPEXT", &[G, F], extend),
        each("G_FPTRUNC", &[G, F], |x| to_format(x, Rounding::NearestEven)),
        each("G_INTRINSIC_FPTRUNC_ROUND", &[G, F], truncate_rounding),
        each("G_SITOFP", &[F, Narrow], from_integer::<true>),
        each("G_UITOFP", &[F, Narrow], from_integer::<false>),
        each("G_FPTOSI", &[Narrow, F], |x| to_integer(x, x.float(0), true, Beyond::Poison)),
        each("G_FPTOUI", &[Narrow, F], |x| to_integer(x, x.float(0), false, Beyond::Poison)),
        each("G_FPTOSI_SAT", &[Narrow, F], |x| to_integer(x, x.float(0), true, Beyond::Nearest)),
        each("G_FPTOUI_SAT", &[Narrow, F], |x| to_integer(x, x.float(0), false, Beyond::Nearest)),
    ];
    for (to_even, away) in [("G_INTRINSIC_LRINT", "G_LROUND"), ("G_INTRINSIC_LLRINT", "G_LLROUND")] {
        rows.extend([
            each(to_even, &[Narrow, F], |x| to_nearest_integer(x, |v| v[0].round_to_integral(Rounding::NearestEven))),
            each(away, &[Narrow, F], |x| to_nearest_integer(x, super::float::round_away)),
        ]);
    }
    rows
}
