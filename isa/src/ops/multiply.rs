//! Integer multiplication.

use waveproof_mir::InstrFlags;

use super::{Args, UPDATE_WITH_K, extend, saturate};
use crate::table::Type::*;
use crate::table::{Row, Traits as T};
use crate::target::Feature as F;
use crate::value::{Val, ones};

const SIGNED: bool = true;
const UNSIGNED: bool = false;

/// The product of the low `bits` of the first two sources, in `width` bits.
fn product<'d>(x: &Args<'d>, signed: bool, bits: u32, width: u32) -> Val<'d> {
    extend(x.a.trunc(bits), signed, width) * extend(x.b.trunc(bits), signed, width)
}

fn low<'d>(x: &Args<'d>) -> Val<'d> {
    let (result, bits) = (x.a * x.b, x.a.width());
    if bits == 64 {
        return result;
    }
    let wraps = |signed| product(x, signed, bits, 2 * bits).ne(extend(result, signed, 2 * bits));
    x.promising(InstrFlags::NSW, x.promising(InstrFlags::NUW, result, || wraps(UNSIGNED)), || wraps(SIGNED))
}

fn high<'d, const IS_SIGNED: bool, const BITS: u32>(x: &Args<'d>) -> Val<'d> {
    product(x, IS_SIGNED, BITS, 64).extract(32, 32)
}

/// Beyond 16 bits, gfx1250 does not clamp a product.
fn saturates(x: &Args) -> bool {
    x.clamp && (x.result_bits() == 16 || !x.target.has(F::GFX1250))
}

/// The product of `BITS`-bit factors, plus the third source if there is one.
fn multiply_add<'d, const IS_SIGNED: bool, const BITS: u32>(x: &Args<'d>) -> Val<'d> {
    let exact = |width| match x.row.srcs.len() {
        2 => product(x, IS_SIGNED, BITS, width),
        _ => product(x, IS_SIGNED, BITS, width) + extend(x.c, IS_SIGNED, width),
    };
    let bits = x.result_bits();
    if saturates(x) { saturate(exact(2 * BITS + 2), IS_SIGNED, bits) } else { exact(bits) }
}

/// The low 64 bits and bit 64 of the exact sum.
fn wide_sum<'d>(x: &Args<'d>, signed: bool) -> (Val<'d>, Val<'d>) {
    let product = product(x, signed, 32, 64);
    let (sum, carry) = product.add_with_carry(x.c, x.c.sized(1, 0));
    (sum, if signed { carry ^ product.sign() ^ x.c.sign() } else { carry })
}

fn multiply_add_64<'d, const IS_SIGNED: bool>(x: &Args<'d>) -> Val<'d> {
    let (sum, top) = wide_sum(x, IS_SIGNED);
    match IS_SIGNED {
        _ if !saturates(x) => sum,
        SIGNED => top.eq(sum.sign()).select(sum, top.select(sum.lit(1 << 63), ones(63))),
        UNSIGNED => top.select(sum.lit(u64::MAX), sum),
    }
}

/// `S_MUL_U64` of sources that are known to be extended from 32 bits.
fn extended_product<'d, const IS_SIGNED: bool>(x: &Args<'d>) -> Val<'d> {
    let is_wide = |value: Val<'d>| value.ne(extend(value.trunc(32), IS_SIGNED, 64));
    product(x, IS_SIGNED, 32, 64).poison_if(is_wide(x.a) | is_wide(x.b))
}

/// The opcodes that come signed and unsigned. `@` in a name stands for `I` or `U`.
fn either<const IS_SIGNED: bool>() -> Vec<Row> {
    let name = |pattern: &str| pattern.replace('@', if IS_SIGNED { "I" } else { "U" });
    let wide = if IS_SIGNED { I64 } else { B64 };
    let mad64 =
        |pattern| Row::long(&name(pattern), &[wide, B32, B32, wide], multiply_add_64::<IS_SIGNED>).with(T::CLAMP);
    let mad64_with_carry = |pattern| mad64(pattern).flag(|x, _| wide_sum(x, IS_SIGNED).1).on(F::GFX7);
    let mad16 = |pattern| Row::long(&name(pattern), &[B16; 4], multiply_add::<IS_SIGNED, 16>).with(T::CLAMP);
    vec![
        Row::scalar(&name("S_MUL_HI_@32"), &[B32; 3], high::<IS_SIGNED, 32>).on(F::GFX9),
        Row::scalar(&name("S_MUL_@64_@32_PSEUDO"), &[B64; 3], extended_product::<IS_SIGNED>)
            .with(T::PSEUDO)
            .on(F::GFX12),
        Row::long(&name("V_MUL_HI_@32"), &[B32; 3], high::<IS_SIGNED, 32>).with(T::NO_DPP),
        Row::short(&name("V_MUL_@32_@24"), &[B32; 3], multiply_add::<IS_SIGNED, 24>).with(T::CLAMP),
        Row::short(&name("V_MUL_HI_@32_@24"), &[B32; 3], high::<IS_SIGNED, 24>),
        Row::long(&name("V_MAD_@32_@24"), &[B32; 4], multiply_add::<IS_SIGNED, 24>).with(T::CLAMP),
        mad64_with_carry("V_MAD_@64_@32").only(|t| !has_forwarding_bug(t)),
        mad64_with_carry("V_MAD_@64_@32_gfx11").with(T::EARLY_CLOBBER | T::NO_DPP).only(has_forwarding_bug),
        mad64("V_MAD_NC_@64_@32").on(F::GFX1250).since(22),
        mad16("V_MAD_@16").on(F::GFX8).before(F::GFX10),
        mad16("V_MAD_@16_gfx9").op_sel().halves().only(|t| t.has(F::GFX90A) || t.has(F::GFX10)),
        Row::long(&name("V_MAD_@32_@16"), &[B32, B16, B16, B32], multiply_add::<IS_SIGNED, 16>)
            .op_sel()
            .halves()
            .on(F::GFX9),
        Row::packed(&name("V_PK_MAD_@16"), &[V2B16; 4], multiply_add::<IS_SIGNED, 16>),
    ]
}

fn has_forwarding_bug(target: &crate::target::Target) -> bool {
    target.has(F::GFX11) && !target.has(F::GFX11_5)
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = [either::<SIGNED>(), either::<UNSIGNED>()].concat();
    let low16 =
        Row::short("V_MUL_LO_U16", &[B16; 3], |x| if x.clamp { multiply_add::<UNSIGNED, 16>(x) } else { low(x) });
    rows.extend(low16.vop3_from_gfx10());
    rows.extend([
        Row::scalar("S_MUL_I32", &[B32; 3], low),
        Row::scalar("S_MUL_U64", &[B64; 3], low).on(F::GFX12),
        Row::long("V_MUL_LO_U32", &[B32; 3], low).with(T::NO_DPP),
        Row::long("V_MUL_LO_I32", &[B32; 3], low).with(T::NO_DPP).before(F::GFX10_3),
        Row::short("V_MUL_U64", &[B64; 3], low).with(T::NO_DPP).on(F::GFX1250).since(22),
        Row::long("V_MAD_U32", &[B32; 4], |x| x.a * x.b + x.c).with(T::NO_DPP).on(F::GFX1250).since(22),
        // Hardware ignores this one's clamp bit.
        Row::packed("V_PK_MUL_LO_U16", &[V2B16; 3], low),
    ]);
    rows.into_iter().map(Row::commutes).chain([Row::fixed("S_MULK_I32", &UPDATE_WITH_K, low)]).collect()
}
