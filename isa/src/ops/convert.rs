//! Conversions between integers and floats, and between float formats.

use super::{Args, Operation, assemble};
use crate::table::Type::*;
use crate::table::{Row, Traits as T, Type};
use crate::target::Feature as F;
use crate::value::{Format, Rounding, Val};

fn to_format<'d>(x: &Args<'d>) -> Val<'d> {
    x.a.convert(Format::of_width(x.result_bits()), Rounding::NearestEven)
}

fn to_float<'d, const SIGNED: bool>(x: &Args<'d>) -> Val<'d> {
    x.a.int_to_float(SIGNED, Format::of_width(x.result_bits()))
}

fn to_integer<'d, const SIGNED: bool>(x: &Args<'d>) -> Val<'d> {
    x.a.float_to_int(SIGNED, x.result_bits())
}

fn byte_to_float<'d, const BYTE: u32>(x: &Args<'d>) -> Val<'d> {
    x.a.extract(8 * BYTE, 8).zext(32).int_to_float(false, Format::F32)
}

/// The manuals give 0 for a NaN, and LLVM does not trust that.
fn floor_to_integer<'d>(x: &Args<'d>, value: Val<'d>) -> Val<'d> {
    x.a.is_nan().select(x.unknown(32, &[x.a]), value.round_to_integral(Rounding::Down).float_to_int(true, 32))
}

fn nearest_integer<'d>(x: &Args<'d>) -> Val<'d> {
    floor_to_integer(x, x.a.fadd(x.a.lit(Format::F32.power_of_two(-1))))
}

fn sixteenths<'d>(x: &Args<'d>) -> Val<'d> {
    x.a.trunc(4).sext(32).int_to_float(true, Format::F32).fmul(x.a.lit(Format::F32.power_of_two(-4)))
}

fn pack_halves<'d>(x: &Args<'d>, rounding: Rounding) -> Val<'d> {
    assemble([x.a, x.b].map(|value| value.convert(Format::F16, rounding)))
}

fn pack_toward_zero<'d>(x: &Args<'d>) -> Val<'d> {
    pack_halves(x, Rounding::TowardZero)
}

/// Only the rounding to a byte is unknown.
fn insert_byte<'d>(x: &Args<'d>) -> Val<'d> {
    let shift = x.b.trunc(2).concat(x.b.sized(3, 0));
    x.c & !(x.c.lit(0xff) << shift) | x.unknown(8, &[x.a]).zext(32) << shift
}

pub(super) fn rows() -> Vec<Row> {
    let conversions: [(&str, Type, Type, Operation); 16] = [
        ("F16_F32", F16, F32, to_format),
        ("F32_F16", F32, F16, to_format),
        ("F32_F64", F32, F64, to_format),
        ("F64_F32", F64, F32, to_format),
        ("F16_I16", F16, B16, to_float::<true>),
        ("F16_U16", F16, B16, to_float::<false>),
        ("F32_I32", F32, B32, to_float::<true>),
        ("F32_U32", F32, B32, to_float::<false>),
        ("F64_I32", F64, B32, to_float::<true>),
        ("F64_U32", F64, B32, to_float::<false>),
        ("I16_F16", B16, F16, to_integer::<true>),
        ("U16_F16", B16, F16, to_integer::<false>),
        ("I32_F32", B32, F32, to_integer::<true>),
        ("U32_F32", B32, F32, to_integer::<false>),
        ("I32_F64", B32, F64, to_integer::<true>),
        ("U32_F64", B32, F64, to_integer::<false>),
    ];
    let mut rows = Vec::new();
    for (name, to, from, operation) in conversions {
        let row = Row::short(&format!("V_CVT_{name}"), &[to, from], operation).with(T::OMOD);
        let involves = |ty| to == ty || from == ty;
        rows.push(match () {
            _ if involves(B16) => row.halves(),
            _ if involves(F16) => row.with(T::HALVES),
            _ => row,
        });
        if involves(F32) && !involves(F64) {
            rows.push(Row::scalar(&format!("S_CVT_{name}"), &[to, from], operation).on(F::SALU_FLOAT));
        }
    }
    let high_half: Operation = |x| x.flush_input(x.a.extract(16, 16)).convert(Format::F32, Rounding::NearestEven);
    let exact = |name, operation| Row::short(name, &[F32, B32], operation).without(T::MODE);
    let rounding = |name, operation| Row::short(name, &[B32, F32], operation).without(T::MODE).with(T::APPROXIMATE);
    rows.extend([
        Row::scalar("S_CVT_HI_F32_F16", &[F32, B32], high_half).on(F::SALU_FLOAT),
        Row::scalar("S_CVT_PK_RTZ_F16_F32", &[V2F16, F32, F32], pack_toward_zero).on(F::SALU_FLOAT),
        exact("V_CVT_F32_UBYTE0", byte_to_float::<0>),
        exact("V_CVT_F32_UBYTE1", byte_to_float::<1>),
        exact("V_CVT_F32_UBYTE2", byte_to_float::<2>),
        exact("V_CVT_F32_UBYTE3", byte_to_float::<3>),
        exact("V_CVT_OFF_F32_I4", sixteenths),
        rounding("V_CVT_FLR_I32_F32", |x| floor_to_integer(x, x.a)),
        rounding("V_CVT_RPI_I32_F32", nearest_integer),
        Row::short("V_CVT_PKRTZ_F16_F32", &[V2F16, F32, F32], pack_toward_zero)
            .short_where(|t| !t.has(F::GFX8) || t.has(F::GFX10)),
        Row::long("V_CVT_PK_F16_F32", &[V2F16, F32, F32], |x| pack_halves(x, Rounding::NearestEven))
            .without(T::MODE)
            .on(F::BF16_CONVERSIONS)
            .since(20),
        Row::long("V_PACK_B32_F16", &[V2F16, F16, F16], |x| x.b.concat(x.a))
            .op_sel()
            .without(T::OMOD)
            .halves()
            .on(F::GFX9),
        Row::long("V_CVT_PK_U8_F32", &[B32, F32, B32, B32], insert_byte).with(T::APPROXIMATE),
        Row::short("V_CVT_F32_BF16", &[F32, Bf16], |x| x.a.concat(x.a.lit(0))).with(T::RAW).on(F::GFX950).since(20),
    ]);
    rows
}
