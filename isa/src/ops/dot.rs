//! Dot products.

use super::approximate::approximate;
use super::{Args, Operation, extend, parts, saturate};
use crate::table::Type::*;
use crate::table::{Row, SrcMods, Traits as T, Type};
use crate::target::Feature as F;
use crate::value::Val;

fn dot<'d>(x: &Args<'d>, bits: u32, [a_signed, b_signed, sum_signed]: [bool; 3]) -> Val<'d> {
    // gfx12 ignores the clamp bit of the byte products.
    let clamps = x.clamp && !(bits == 8 && x.target.has(F::GFX12));
    let width = if clamps { 36 } else { 32 };
    let products = parts(x.a, bits).zip(parts(x.b, bits));
    let sum = products.fold(extend(x.c, sum_signed, width), |sum, (a, b)| {
        sum + extend(a, a_signed, width) * extend(b, b_signed, width)
    });
    if clamps { saturate(sum, sum_signed, 32) } else { sum }
}

fn uniform<'d, const BITS: u32, const SIGNED: bool>(x: &Args<'d>) -> Val<'d> {
    dot(x, BITS, [SIGNED; 3])
}

/// A source's neg bit says that it is signed.
fn mixed<'d, const BITS: u32>(x: &Args<'d>) -> Val<'d> {
    dot(x, BITS, [x.mods[0].contains(SrcMods::NEG), x.mods[1].contains(SrcMods::NEG), true])
}

/// The manuals do not say how a float dot product rounds. It is symmetric in its first two sources.
fn float_dot<'d>(x: &Args<'d>) -> Val<'d> {
    approximate(&Args { a: x.a.umin(x.b), b: x.a.umax(x.b), ..*x })
}

pub(super) fn rows() -> Vec<Row> {
    let packed = |name, factor: Type, operation: Operation| {
        let sum = if factor.is_float() { F32 } else { B32 };
        Row::packed(name, &[sum, factor, factor, sum], operation).with(T::WHOLE).since(if factor == B32 {
            21
        } else {
            0
        })
    };
    let accumulating = |name, factor: Type, operation: Operation| {
        let sum = if factor.is_float() { F32 } else { B32 };
        Row::short(name, &[sum, factor, factor, sum], operation)
            .with(T::DOT | T::ACCUMULATES | T::MODS | T::CLAMP | T::NO_SDWA)
    };
    let half = |name, sum, factor| {
        let row = Row::long(name, &[sum, factor, factor, sum], float_dot);
        row.op_sel().without(T::CLAMP | T::OMOD).halves().on(F::DOT9)
    };
    let integer = [
        packed("V_DOT2_I32_I16", V2B16, uniform::<16, true>).on(F::DOT2),
        packed("V_DOT2_U32_U16", V2B16, uniform::<16, false>).on(F::DOT2),
        packed("V_DOT4_I32_I8", B32, uniform::<8, true>).on(F::DOT1),
        packed("V_DOT4_U32_U8", B32, uniform::<8, false>).on(F::DOT7),
        packed("V_DOT4_I32_IU8", B32, mixed::<8>).on(F::DOT8),
        packed("V_DOT8_I32_I4", B32, uniform::<4, true>).on(F::DOT1),
        packed("V_DOT8_U32_U4", B32, uniform::<4, false>).on(F::DOT7),
        packed("V_DOT8_I32_IU4", B32, mixed::<4>).on(F::DOT8),
        accumulating("V_DOT2C_I32_I16", B32, uniform::<16, true>).on(F::DOT4),
        accumulating("V_DOT4C_I32_I8", B32, uniform::<8, true>).on(F::DOT6),
        accumulating("V_DOT8C_I32_I4", B32, uniform::<4, true>).on(F::DOT3),
    ];
    let float = [
        packed("V_DOT2_F32_F16", V2F16, float_dot).on(F::DOT10),
        packed("V_DOT2_F32_BF16", V2Bf16, float_dot).on(F::DOT12),
        accumulating("V_DOT2C_F32_F16", V2F16, float_dot).on(F::DOT5),
        accumulating("V_DOT2C_F32_BF16", V2Bf16, float_dot).on(F::GFX950).since(20),
        half("V_DOT2_F16_F16", F16, V2F16),
        half("V_DOT2_BF16_BF16", Bf16, V2Bf16),
    ];
    integer.into_iter().chain(float.map(|row| row.with(T::APPROXIMATE | T::RAW))).map(Row::commutes).collect()
}
