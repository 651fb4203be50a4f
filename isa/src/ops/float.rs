//! Float arithmetic, rounding, and taking floats apart.

use super::{ANY, Args, Operation, SCALAR, dst, quiet, src};
use crate::table::Type::*;
use crate::table::{Accepts as A, Role, Row, Slot, Traits as T, Type};
use crate::target::{Feature as F, Target};
use crate::value::{Rounding, Val};

fn add<'d>(x: &Args<'d>) -> Val<'d> {
    x.a.fadd(x.b)
}

fn subtract<'d>(x: &Args<'d>) -> Val<'d> {
    x.a.fadd(x.b.fneg())
}

fn multiply<'d>(x: &Args<'d>) -> Val<'d> {
    x.a.fmul(x.b)
}

fn fma<'d>(x: &Args<'d>) -> Val<'d> {
    x.a.fma(x.b, x.c)
}

/// Zero times anything is +0.
fn multiply_legacy<'d>(x: &Args<'d>) -> Val<'d> {
    (x.a.is_zero() | x.b.is_zero()).select(x.a.lit(0), multiply(x))
}

fn flushed<'d>(x: &Args<'d>) -> Args<'d> {
    Args { a: x.a.flush_denormal(), b: x.b.flush_denormal(), c: x.c.flush_denormal(), ..*x }
}

/// Rounds twice, and flushes every denormal whatever the mode is.
fn mad<'d, const LEGACY: bool>(x: &Args<'d>) -> Val<'d> {
    let x = flushed(x);
    let product = if LEGACY { multiply_legacy(&x) } else { multiply(&x) };
    product.flush_denormal().fadd(x.c).flush_denormal()
}

fn fma_legacy<'d>(x: &Args<'d>) -> Val<'d> {
    let x = flushed(x);
    (x.a.is_zero() | x.b.is_zero()).select(quiet(x.c), fma(&x).flush_denormal())
}

fn ldexp<'d>(x: &Args<'d>) -> Val<'d> {
    x.a.ldexp(x.b)
}

/// gfx6 gets fract and frexp wrong on some inputs, in ways that no manual gives.
fn unless_gfx6<'d>(x: &Args<'d>, faulty: Val<'d>, result: Val<'d>) -> Val<'d> {
    if x.target.has(F::GFX7) { result } else { faulty.select(x.unknown(result.width(), &[x.a]), result) }
}

/// Never rounds up to 1.
fn fract<'d>(x: &Args<'d>) -> Val<'d> {
    let (rest, one) = (x.a.fadd(x.a.round_to_integral(Rounding::Down).fneg()), x.a.format().power_of_two(0));
    let below_one = rest.is_nan().select(rest, rest.saturate().fmin(rest.lit(one - 1)));
    unless_gfx6(x, rest.sized(1, u64::from(rest.width() == 64)), below_one)
}

pub(crate) fn is_finite(value: Val<'_>) -> Val<'_> {
    value.exponent().ne(u64::MAX)
}

/// How far a denormal's fraction must move left to shed its leading one; 0 for a normal number.
fn normalizing_shift(value: Val<'_>) -> Val<'_> {
    value.exponent().eq(0).select(value.fraction().leading_zeros() + 1, 0)
}

/// From one half up to one, with the sign of `value`. A zero or an infinity stays as it is.
pub(crate) fn significand(value: Val<'_>) -> Val<'_> {
    let half = value.exponent().lit(value.format().bias() as u64 - 1);
    let normal = value.sign().concat(half).concat(value.fraction() << normalizing_shift(value));
    (is_finite(value) & !value.is_zero()).select(normal, quiet(value))
}

/// The power of two that goes with [`significand`], in `bits` bits.
pub(crate) fn binary_exponent(value: Val<'_>, bits: u32) -> Val<'_> {
    let biased = value.exponent().umax(1).zext(bits) - normalizing_shift(value).resize(bits);
    (is_finite(value) & !value.is_zero()).select(biased - (value.format().bias() as u64 - 1), 0)
}

fn mantissa<'d>(x: &Args<'d>) -> Val<'d> {
    unless_gfx6(x, !is_finite(x.a), significand(x.a))
}

fn exponent<'d>(x: &Args<'d>) -> Val<'d> {
    unless_gfx6(x, !is_finite(x.a), binary_exponent(x.a, x.result_bits()))
}

/// Gives the quotient `a` of `c / b` its sign, or replaces it in the special cases.
fn division_fixup<'d>(x: &Args<'d>) -> Val<'d> {
    let (format, denominator, numerator) = (x.a.format(), x.b, x.c);
    let (infinity, zero) = (x.a.lit(format.infinity()), x.a.lit(0));
    let mut size = x.a.fabs();
    if format.width() > 16 {
        let limit = format.bias() as u64 + u64::from(format.fraction_bits());
        let underflows = (numerator.exponent().zext(16) + limit).ult(denominator.exponent().zext(16));
        size = underflows.select(zero, is_finite(x.a).select(size, infinity));
    }
    size = (denominator.is_infinite() | numerator.is_zero()).select(zero, size);
    size = (denominator.is_zero() | numerator.is_infinite()).select(infinity, size);
    let both = |test: fn(Val<'d>) -> Val<'d>| test(numerator) & test(denominator);
    let invalid = numerator.is_nan() | denominator.is_nan() | both(Val::is_zero) | both(Val::is_infinite);
    let quotient = (numerator.sign() ^ denominator.sign()).concat(size.trunc(format.width() - 1));
    quiet(invalid.select(x.a.lit(format.quiet_nan()), quotient))
}

/// Where VCC is set it also scales the result, by a rule on which the manuals and LLVM disagree.
fn division_fma<'d>(x: &Args<'d>) -> Val<'d> {
    let sources = [x.a.umin(x.b), x.a.umax(x.b), x.c];
    x.flush_output(x.flag.select(x.unknown(x.a.width(), &sources), fma(x)))
}

/// `V_{name}AK` adds a constant, and `V_{name}MK` multiplies by one.
fn with_constant(name: &str, ty: Type, operation: Operation) -> [Row; 2] {
    let (result, first, other) =
        if name.starts_with("S_") { (A::SGPR, SCALAR, SCALAR) } else { (A::VGPR, ANY, A::VGPR) };
    let row = |kind: &str, second, third| {
        let slots = [dst(ty, result), src(0, ty, first), src(1, ty, second), src(2, ty, third)];
        Row::fixed(&format!("{name}{kind}_F{}", ty.bits()), &slots, operation)
    };
    [row("AK", other, A::CONSTANT).commutes(), row("MK", A::CONSTANT, other)]
}

fn basic_rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (name, operation) in [("ADD", add as Operation), ("MUL", multiply)] {
        let symmetric = [
            Row::scalar(&format!("S_{name}_F16"), &[F16; 3], operation).on(F::SALU_FLOAT),
            Row::scalar(&format!("S_{name}_F32"), &[F32; 3], operation).on(F::SALU_FLOAT),
            Row::short(&format!("V_{name}_F16"), &[F16; 3], operation).halves(),
            Row::short(&format!("V_{name}_F32"), &[F32; 3], operation),
            Row::long(&format!("V_{name}_F64"), &[F64; 3], operation).before(F::GFX12),
            Row::short(&format!("V_{name}_F64_pseudo"), &[F64; 3], operation).on(F::GFX12),
            Row::packed(&format!("V_PK_{name}_F16"), &[V2F16; 3], operation),
            Row::packed(&format!("V_PK_{name}_F32"), &[V2F32; 3], operation).on(F::PACKED_F32),
        ];
        rows.extend(symmetric.map(Row::commutes));
    }
    rows.extend(Row::short("V_SUB_F16", &[F16; 3], subtract).halves().and_reversed("V_SUBREV_F16"));
    rows.extend(Row::short("V_SUB_F32", &[F32; 3], subtract).and_reversed("V_SUBREV_F32"));
    rows.extend([
        Row::scalar("S_SUB_F16", &[F16; 3], subtract).on(F::SALU_FLOAT),
        Row::scalar("S_SUB_F32", &[F32; 3], subtract).on(F::SALU_FLOAT),
        Row::short("V_MUL_LEGACY_F32", &[F32; 3], multiply_legacy).commutes().short_where(|t| !t.has(F::GFX90A)),
        Row::short("V_LDEXP_F16", &[F16, F16, B16], ldexp).halves(),
        Row::short("V_LDEXP_F32", &[F32, F32, B32], ldexp).long_from_gfx8(),
        Row::long("V_LDEXP_F64", &[F64, F64, B32], ldexp),
    ]);
    rows
}

fn multiply_add_rows() -> Vec<Row> {
    let accumulating = |name, ty, operation| Row::short(name, &[ty; 4], operation).with(T::ACCUMULATES);
    let (mad, mad_legacy): (Operation, Operation) = (mad::<false>, mad::<true>);
    let fused = [
        Row::scalar("S_FMAC_F16", &[F16; 4], fma).with(T::ACCUMULATES).on(F::SALU_FLOAT),
        Row::scalar("S_FMAC_F32", &[F32; 4], fma).with(T::ACCUMULATES).on(F::SALU_FLOAT),
        Row::long("V_FMA_F16", &[F16; 4], fma).on(F::GFX8).before(F::GFX10),
        Row::long("V_FMA_F16_gfx9", &[F16; 4], fma).op_sel().halves().on(F::GFX9),
        Row::long("V_FMA_F32", &[F32; 4], fma),
        Row::long("V_FMA_F64", &[F64; 4], fma),
        accumulating("V_FMAC_F16", F16, fma).halves().on(F::GFX10),
        accumulating("V_FMAC_F32", F32, fma).on(F::DL),
        accumulating("V_FMAC_F64", F64, fma).on(F::FMAC_F64),
        Row::packed("V_PK_FMA_F16", &[V2F16; 4], fma),
        Row::packed("V_PK_FMA_F32", &[V2F32; 4], fma).on(F::PACKED_F32),
    ];
    let has_fma_legacy: fn(&Target) -> bool = |t| t.has(F::GFX10_3) && !t.has(F::GFX1250);
    let flushing = [
        Row::long("V_MAD_F16", &[F16; 4], mad).on(F::GFX8).before(F::GFX10),
        Row::long("V_MAD_F16_gfx9", &[F16; 4], mad).op_sel().on(F::GFX90A),
        Row::long("V_MAD_F32", &[F32; 4], mad).on(F::MAD_MAC_F32),
        accumulating("V_MAC_F16", F16, mad).on(F::GFX8).before(F::GFX10),
        accumulating("V_MAC_F32", F32, mad).on(F::MAD_MAC_F32),
        Row::long("V_MAD_LEGACY_F32", &[F32; 4], mad_legacy).on(F::MAD_MAC_F32),
        accumulating("V_MAC_LEGACY_F32", F32, mad_legacy)
            .with(T::NO_DPP | T::NO_SDWA)
            .on(F::MAD_MAC_F32)
            .only(|t| !t.has(F::GFX8) || t.has(F::GFX10)),
        Row::long("V_FMA_LEGACY_F32", &[F32; 4], fma_legacy).with(T::NO_DPP).only(has_fma_legacy),
        accumulating("V_FMAC_LEGACY_F32", F32, fma_legacy).with(T::NO_DPP | T::NO_SDWA).on(F::GFX10_3).before(F::GFX12),
    ];
    let mut rows: Vec<Row> = fused.into_iter().chain(flushing.map(|row| row.with(T::RAW))).map(Row::commutes).collect();
    rows.extend(with_constant("S_FMA", F32, fma).map(|row| row.on(F::SALU_FLOAT)));
    rows.extend(with_constant("V_FMA", F16, fma).map(|row| row.halves().on(F::GFX10)));
    rows.extend(with_constant("V_FMA", F32, fma).map(|row| row.only(|t| t.has(F::GFX10) || t.has(F::GFX940))));
    rows.extend(with_constant("V_FMA", F64, fma).map(|row| row.on(F::GFX1250)));
    rows.extend(with_constant("V_MAD", F16, mad).map(|row| row.with(T::RAW).on(F::GFX8).before(F::GFX10)));
    rows.extend(with_constant("V_MAD", F32, mad).map(|row| row.with(T::RAW).on(F::MAD_MAC_F32)));
    for (name, needs, operation) in [("V_FMA_MIX", F::FMA_MIX, fma as Operation), ("V_MAD_MIX", F::MAD_MIX, mad)] {
        let mix = |tail: &str, ty| Row::packed(&format!("{name}{tail}"), &[ty, F16, F16, F16], operation);
        let mixes = [mix("_F32", F32), mix("LO_F16", F16), mix("HI_F16", F16).with(T::HIGH_RESULT)];
        rows.extend(mixes.map(|row| row.with(T::MIX).commutes().on(needs)));
    }
    let mut slots = vec![dst(F16, A::VGPR | A::HALF)];
    slots.extend((0..3).flat_map(|index| [Slot::field(Role::Mods(index)), src(index, F16, ANY - A::LITERAL)]));
    slots.extend([Role::Clamp, Role::Placeholder, Role::Placeholder].map(Slot::field));
    rows.push(Row::fixed("V_FMA_MIX_F16_t16", &slots, fma).with(T::MIX).commutes().only(Target::true16).since(22));
    rows
}

/// The f16, f32 and f64 rows of a VOP1 operation.
pub(super) fn in_each_format(name: &str, operation: Operation) -> [Row; 3] {
    let row = |ty: Type| Row::short(&format!("V_{name}_F{}", ty.bits()), &[ty; 2], operation);
    [row(F16).halves(), row(F32), row(F64)]
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = [basic_rows(), multiply_add_rows()].concat();
    let roundings: [(&str, Operation); 4] = [
        ("TRUNC", |x| x.a.round_to_integral(Rounding::TowardZero)),
        ("CEIL", |x| x.a.round_to_integral(Rounding::Up)),
        ("FLOOR", |x| x.a.round_to_integral(Rounding::Down)),
        ("RNDNE", |x| x.a.round_to_integral(Rounding::NearestEven)),
    ];
    for (name, operation) in roundings {
        let [half, single, double] = in_each_format(name, operation);
        rows.extend([half, single, double.on(F::GFX7)]);
        let scalar = |ty: Type| Row::scalar(&format!("S_{name}_F{}", ty.bits()), &[ty; 2], operation);
        rows.extend([scalar(F16).on(F::SALU_FLOAT), scalar(F32).on(F::SALU_FLOAT)]);
    }
    rows.extend(in_each_format("FRACT", fract).into_iter().chain(in_each_format("FREXP_MANT", mantissa)));
    let scaling = T::FLAG_IN | T::READS_VCC | T::RAW | T::APPROXIMATE | T::NO_DPP;
    rows.extend([
        Row::short("V_FREXP_EXP_I16_F16", &[B16, F16], exponent).with(T::OMOD).halves(),
        Row::short("V_FREXP_EXP_I32_F32", &[B32, F32], exponent),
        Row::short("V_FREXP_EXP_I32_F64", &[B32, F64], exponent).with(T::OMOD),
        Row::long("V_DIV_FIXUP_F16", &[F16; 4], division_fixup).on(F::GFX8).before(F::GFX10),
        Row::long("V_DIV_FIXUP_F16_gfx9", &[F16; 4], division_fixup).op_sel().halves().on(F::GFX9),
        Row::long("V_DIV_FIXUP_F32", &[F32; 4], division_fixup).with(T::NO_DPP),
        Row::long("V_DIV_FIXUP_F64", &[F64; 4], division_fixup).with(T::NO_DPP),
        Row::long("V_DIV_FMAS_F32", &[F32; 4], division_fma).with(scaling).commutes(),
        Row::long("V_DIV_FMAS_F64", &[F64; 4], division_fma).with(scaling).commutes(),
    ]);
    rows
}
