//! Packing, permuting and averaging bytes and halves, and sums of absolute differences.

use super::{Args, assemble, parts, saturate};
use crate::table::Type::*;
use crate::table::{Row, Traits as T};
use crate::target::Feature as F;
use crate::value::Val;

/// Half `LOW` of the first source, below half `HIGH` of the second.
fn pack<'d, const LOW: u32, const HIGH: u32>(x: &Args<'d>) -> Val<'d> {
    x.b.extract(16 * HIGH, 16).concat(x.a.extract(16 * LOW, 16))
}

/// Selectors 0 to 7 take a byte, 8 to 11 spread the sign of a half, 12 is 0x00, and the rest are 0xff.
fn permute<'d>(x: &Args<'d>) -> Val<'d> {
    let data = x.a.concat(x.b);
    assemble(parts(x.c, 8).map(|selector| {
        let byte = (data >> selector.trunc(3).concat(data.sized(3, 0))).trunc(8);
        let sign = (data >> selector.trunc(2).concat(data.sized(4, 15))).bit(0);
        selector.ult(8).select(byte, selector.ult(12).select(sign, selector.ugt(12)).sext(8))
    }))
}

fn average<'d>(x: &Args<'d>) -> Val<'d> {
    let bytes = parts(x.a, 8).zip(parts(x.b, 8)).zip(parts(x.c, 8));
    assemble(bytes.map(|((a, b), round)| (a.zext(9) + b.zext(9) + round.bit(0).zext(9)).extract(1, 8)))
}

/// The third source plus the distances between the `BITS`-bit parts of the other two, shifted left by `SHIFT`. A
/// `MASKED` sum leaves out the parts where the second source is zero.
fn distances<'d, const BITS: u32, const SHIFT: u32, const MASKED: bool>(x: &Args<'d>) -> Val<'d> {
    let width = if x.clamp { 33 } else { 32 };
    let sum = parts(x.a, BITS).zip(parts(x.b, BITS)).fold(x.c.zext(width), |sum, (a, b)| {
        let distance = a.umax(b) - a.umin(b);
        sum + (if MASKED { b.ne(0).select(distance, 0) } else { distance }.zext(width) << SHIFT)
    });
    if x.clamp { saturate(sum, false, 32) } else { sum }
}

/// A signed number as an unsigned byte.
fn to_byte(value: Val<'_>) -> Val<'_> {
    saturate(value.smax(0), false, 8)
}

fn shift_and_pack<'d, const SIGNED: bool>(x: &Args<'d>) -> Val<'d> {
    let shifted = [x.a, x.b].map(|value| value.ashr(x.c.trunc(5)));
    assemble(shifted.map(|value| if SIGNED { saturate(value, true, 8) } else { to_byte(value) }))
}

fn narrow_pair<'d, const SIGNED: bool>(x: &Args<'d>) -> Val<'d> {
    assemble([x.a, x.b].map(|value| saturate(value, SIGNED, 16)))
}

fn narrow_bytes<'d, const SIGNED: bool>(x: &Args<'d>) -> Val<'d> {
    assemble(parts(x.a, 8).map(|byte| saturate(byte, SIGNED, 4)))
}

pub(super) fn rows() -> Vec<Row> {
    let sad = |name, operation| Row::long(name, &[B32; 4], operation).with(T::CLAMP);
    let shifting = |name, operation| {
        Row::long(name, &[B16, B32, B32, B32], operation).op_sel().without(T::CLAMP).on(F::ASHR_PK).since(20)
    };
    vec![
        Row::scalar("S_PACK_LL_B32_B16", &[B32; 3], pack::<0, 0>).on(F::GFX9),
        Row::scalar("S_PACK_LH_B32_B16", &[B32; 3], pack::<0, 1>).on(F::GFX9),
        Row::scalar("S_PACK_HL_B32_B16", &[B32; 3], pack::<1, 0>).on(F::GFX11),
        Row::scalar("S_PACK_HH_B32_B16", &[B32; 3], pack::<1, 1>).on(F::GFX9),
        // Each half of the result comes from the half that op_sel picks of one source.
        Row::packed("V_PK_MOV_B32", &[V2B32; 3], |x| x.b.trunc(32).concat(x.a.trunc(32))).with(T::WHOLE).on(F::GFX90A),
        Row::long("V_PERM_B32", &[B32; 4], permute).on(F::GFX8),
        Row::long("V_LERP_U8", &[B32; 4], average).commutes(),
        sad("V_SAD_U8", distances::<8, 0, false>).commutes(),
        sad("V_SAD_HI_U8", distances::<8, 16, false>).commutes(),
        sad("V_SAD_U16", distances::<16, 0, false>).commutes(),
        sad("V_SAD_U32", distances::<32, 0, false>).commutes(),
        sad("V_MSAD_U8", distances::<8, 0, true>),
        Row::short("V_CVT_PK_U16_U32", &[B32; 3], narrow_pair::<false>).long_from_gfx8(),
        Row::short("V_CVT_PK_I16_I32", &[B32; 3], narrow_pair::<true>).long_from_gfx8(),
        Row::short("V_SAT_PK_U8_I16", &[B16, B32], |x| assemble(parts(x.a, 16).map(to_byte))).halves().on(F::GFX9),
        Row::short("V_SAT_PK4_U4_U8", &[B16, B32], narrow_bytes::<false>).halves().on(F::GFX1250).since(22),
        Row::short("V_SAT_PK4_I4_I8", &[B16, B32], narrow_bytes::<true>).halves().on(F::GFX1250).since(22),
        shifting("V_ASHR_PK_I8_I32", shift_and_pack::<true>),
        shifting("V_ASHR_PK_U8_I32", shift_and_pack::<false>),
    ]
}
