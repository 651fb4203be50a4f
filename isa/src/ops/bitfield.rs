//! Bit fields, single bits, and counting and searching for bits.

use super::{Args, assemble, parts};
use crate::table::Type::*;
use crate::table::{Row, Traits as T};
use crate::target::Feature as F;
use crate::value::Val;

/// `width` bits of `value` from `offset` up. Past its top, a signed value continues with its sign.
pub(crate) fn field<'d>(value: Val<'d>, offset: Val<'d>, width: Val<'d>, signed: bool) -> Val<'d> {
    let (bits, offset) = (value.width(), offset.trunc(value.width().ilog2()));
    let shifted = if signed { value.ashr(offset) } else { value >> offset };
    if let Some(width @ 1..) = width.known() {
        return super::extend(shifted.trunc(bits.min(width as u32)), signed, bits);
    }
    let above = value.lit(bits.into()) - width.zext(bits).umin(u64::from(bits));
    if signed { (shifted << above).ashr(above) } else { shifted & (value.lit(u64::MAX) >> above) }
}

fn scalar_extract<'d, const SIGNED: bool>(x: &Args<'d>) -> Val<'d> {
    field(x.a, x.b, x.b.extract(16, 7), SIGNED)
}

fn vector_extract<'d, const SIGNED: bool>(x: &Args<'d>) -> Val<'d> {
    field(x.a, x.b, x.c.trunc(5), SIGNED)
}

/// A result with only bit `index`, modulo its width.
fn one_bit<'d>(x: &Args<'d>, index: Val<'d>) -> Val<'d> {
    index.sized(x.result_bits(), 1) << index.trunc(x.result_bits().ilog2())
}

fn field_mask<'d>(x: &Args<'d>) -> Val<'d> {
    (one_bit(x, x.a) - 1) << x.b.trunc(x.result_bits().ilog2())
}

fn test_bit<'d>(x: &Args<'d>) -> Val<'d> {
    (x.a >> x.b.trunc(x.a.width().ilog2())).bit(0)
}

/// The searches give -1 if they find nothing.
fn lowest_one(value: Val<'_>) -> Val<'_> {
    value.ne(0).select(value.trailing_zeros().trunc(32), u64::MAX)
}

fn highest_one(value: Val<'_>) -> Val<'_> {
    value.ne(0).select(value.leading_zeros().trunc(32), u64::MAX)
}

fn highest_unlike_sign<'d>(x: &Args<'d>) -> Val<'d> {
    highest_one(x.a ^ x.a.sign().sext(x.a.width()))
}

fn whole_quads<'d>(x: &Args<'d>) -> Val<'d> {
    assemble(parts(x.a, 4).map(|quad| quad.ne(0).sext(4)))
}

fn quad_mask<'d>(x: &Args<'d>) -> Val<'d> {
    assemble(parts(x.a, 4).map(|quad| quad.ne(0))).zext(x.a.width())
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (ty, signed) in [(B32, B32), (B64, I64)] {
        let name = |pattern: &str| format!("S_{pattern}{}", ty.bits());
        rows.extend([
            Row::scalar(&name("BFE_U"), &[ty, ty, B32], scalar_extract::<false>).nonzero(),
            Row::scalar(&name("BFE_I"), &[signed, signed, B32], scalar_extract::<true>).nonzero(),
            Row::scalar(&name("BFM_B"), &[ty, B32, B32], field_mask),
            Row::scalar(&name("BITSET0_B"), &[ty, B32, ty], |x| x.b & !one_bit(x, x.a)).with(T::ACCUMULATES),
            Row::scalar(&name("BITSET1_B"), &[ty, B32, ty], |x| x.b | one_bit(x, x.a)).with(T::ACCUMULATES),
            Row::compare(&name("BITCMP0_B"), [ty, B32], |x| !test_bit(x)),
            Row::compare(&name("BITCMP1_B"), [ty, B32], test_bit),
            Row::scalar(&name("BREV_B"), &[ty; 2], |x| x.a.reverse_bits()),
            Row::scalar(&name("BCNT0_I32_B"), &[B32, ty], |x| (!x.a).popcount().trunc(32)).nonzero(),
            Row::scalar(&name("BCNT1_I32_B"), &[B32, ty], |x| x.a.popcount().trunc(32)).nonzero(),
            Row::scalar(&name("FF0_I32_B"), &[B32, ty], |x| lowest_one(!x.a)).before(F::GFX11),
            Row::scalar(&name("FF1_I32_B"), &[B32, ty], |x| lowest_one(x.a)),
            Row::scalar(&name("FLBIT_I32_B"), &[B32, ty], |x| highest_one(x.a)),
            Row::scalar(&name("WQM_B"), &[ty; 2], whole_quads).nonzero(),
            Row::scalar(&name("QUADMASK_B"), &[ty; 2], quad_mask).nonzero().since(22),
        ]);
    }
    rows.extend([
        Row::scalar("S_FLBIT_I32", &[B32; 2], highest_unlike_sign),
        Row::scalar("S_FLBIT_I32_I64", &[B32, I64], highest_unlike_sign),
        Row::scalar("S_SEXT_I32_I8", &[B32; 2], |x| x.a.trunc(8).sext(32)),
        Row::scalar("S_SEXT_I32_I16", &[B32; 2], |x| x.a.trunc(16).sext(32)),
        Row::scalar("S_BITREPLICATE_B64_B32", &[B64, B32], |x| assemble(parts(x.a, 1).map(|bit| bit.sext(2))))
            .on(F::GFX9),
        Row::long("V_BFE_U32", &[B32; 4], vector_extract::<false>),
        Row::long("V_BFE_I32", &[B32; 4], vector_extract::<true>),
        Row::short("V_BFM_B32", &[B32; 3], field_mask).long_from_gfx8(),
        Row::short("V_BFREV_B32", &[B32; 2], |x| x.a.reverse_bits()),
        Row::short("V_BCNT_U32_B32", &[B32; 3], |x| x.a.popcount() + x.b).long_from_gfx8(),
        Row::short("V_FFBL_B32", &[B32; 2], |x| lowest_one(x.a)),
        Row::short("V_FFBH_U32", &[B32; 2], |x| highest_one(x.a)),
        Row::short("V_FFBH_I32", &[B32; 2], highest_unlike_sign),
        Row::short("V_CVT_I32_I16", &[B32, B16], |x| x.a.sext(32)).halves().on(F::GFX11),
        Row::short("V_CVT_U32_U16", &[B32, B16], |x| x.a.zext(32)).halves().on(F::GFX11),
    ]);
    rows
}
