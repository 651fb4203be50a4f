//! Integer addition and subtraction, with carries and saturation.

use waveproof_mir::InstrFlags;

use super::{ANY, Args, Operation, SCALAR, SecondResult, UPDATE_WITH_K, dst, mask, src};
use crate::table::Type::*;
use crate::table::{Accepts as A, Role, Row, Traits as T};
use crate::target::Feature as F;
use crate::value::{Val, ones};

const ADD: bool = false;
const SUB: bool = true;

/// The wrapped result and the carry or borrow.
fn sum<'d>(x: &Args<'d>, subtracts: bool) -> (Val<'d>, Val<'d>) {
    let carry = if x.row.is(T::FLAG_IN) { x.flag } else { x.a.sized(1, 0) };
    if subtracts { x.a.sub_with_borrow(x.b, carry) } else { x.a.add_with_carry(x.b, carry) }
}

fn wrapped<'d>(x: &Args<'d>, subtracts: bool) -> Val<'d> {
    match subtracts {
        _ if x.row.is(T::FLAG_IN) || x.a.width() == 64 => sum(x, subtracts).0,
        SUB => x.a - x.b,
        ADD => x.a + x.b,
    }
}

fn carry<'d, const SUBTRACTS: bool>(x: &Args<'d>, _: Val<'d>) -> Val<'d> {
    sum(x, SUBTRACTS).1
}

fn overflow<'d, const SUBTRACTS: bool>(x: &Args<'d>, _: Val<'d>) -> Val<'d> {
    let (a, b, result) = (x.a.sign(), x.b.sign(), wrapped(x, SUBTRACTS).sign());
    if SUBTRACTS { (a ^ b) & (a ^ result) } else { (a ^ result) & (b ^ result) }
}

fn plain<'d, const SUBTRACTS: bool>(x: &Args<'d>) -> Val<'d> {
    let result = wrapped(x, SUBTRACTS);
    let result = x.promising(InstrFlags::NUW, result, || carry::<SUBTRACTS>(x, result));
    x.promising(InstrFlags::NSW, result, || overflow::<SUBTRACTS>(x, result))
}

fn unsigned<'d, const SUBTRACTS: bool>(x: &Args<'d>) -> Val<'d> {
    if !x.clamp {
        return plain::<SUBTRACTS>(x);
    }
    let (result, carry) = sum(x, SUBTRACTS);
    carry.select(result.lit(if SUBTRACTS { 0 } else { u64::MAX }), result)
}

fn signed<'d, const SUBTRACTS: bool>(x: &Args<'d>) -> Val<'d> {
    if !x.clamp {
        return plain::<SUBTRACTS>(x);
    }
    // An overflow leaves the wrong sign.
    let (result, largest) = (wrapped(x, SUBTRACTS), ones(x.a.width() - 1));
    overflow::<SUBTRACTS>(x, result).select(result.sign().select(result.lit(largest), !largest), result)
}

/// The sum saturates whatever the clamp bit says; that bit raises a negative result to zero.
fn add_then<'d, const SIGNED: bool, const MAX: bool>(x: &Args<'d>) -> Val<'d> {
    let saturating = Args { clamp: true, ..*x };
    match (SIGNED, MAX) {
        (false, false) => unsigned::<ADD>(&saturating).umin(x.c),
        (false, true) => unsigned::<ADD>(&saturating).umax(x.c),
        (true, _) => {
            let sum = signed::<ADD>(&saturating);
            let result = if MAX { sum.smax(x.c) } else { sum.smin(x.c) };
            if x.clamp { result.smax(0) } else { result }
        }
    }
}

fn absolute(value: Val<'_>) -> Val<'_> {
    value.sign().select(-value, value)
}

fn shifted_sum<'d, const COUNT: u32>(x: &Args<'d>) -> Val<'d> {
    (x.a << COUNT) + x.b
}

fn shifted_carry<'d, const COUNT: u32>(x: &Args<'d>, _: Val<'d>) -> Val<'d> {
    ((x.a.zext(40) << COUNT) + x.b.zext(40)).extract(32, 8).ne(0)
}

/// A count above 4 is taken as 0.
fn shift_add_64<'d>(x: &Args<'d>) -> Val<'d> {
    let count = x.b.trunc(3);
    (x.a << count.ule(4).select(count, 0)) + x.c
}

/// The opcodes that add and subtract have in common. `@` in a name stands for `ADD` or `SUB`.
fn either<const SUBTRACTS: bool>() -> Vec<Row> {
    let (plain, unsigned, signed): (Operation, Operation, Operation) =
        (plain::<SUBTRACTS>, unsigned::<SUBTRACTS>, signed::<SUBTRACTS>);
    let (carry, overflow): (SecondResult, SecondResult) = (carry::<SUBTRACTS>, overflow::<SUBTRACTS>);
    let name = |pattern: &str| pattern.replace('@', if SUBTRACTS { "SUB" } else { "ADD" });
    let chained = |unit: &str| format!("{unit}_{}_U32", if SUBTRACTS { "SUBB" } else { "ADDC" });
    let with_mask = [dst(B32, A::SGPR), mask(Role::MaskDst), src(0, B32, SCALAR), src(1, B32, SCALAR)];
    let scalar_pseudo =
        |pattern, slots: &[_]| Row::fixed(&name(pattern), slots, plain).flag(carry).with(T::PSEUDO | T::CLOBBERS_FLAG);
    let wide_pseudo = T::PSEUDO | T::CLOBBERS_FLAG | T::WHOLE_CONSTANTS;
    let reversible = [
        Row::short(&name("V_@_U32"), &[B32; 3], unsigned).on(F::GFX9),
        Row::short(&name("V_@_CO_U32"), &[B32; 3], unsigned).flag(carry).short_where(|t| !t.has(F::GFX10)),
        Row::short(&chained("V"), &[B32; 3], unsigned).flag(carry).with(T::FLAG_IN),
        Row::short(&name("V_@_U16"), &[B16; 3], unsigned).on(F::GFX8).before(F::GFX10),
    ];
    let mut rows = vec![
        Row::scalar(&name("S_@_U32"), &[B32; 3], plain).flag(carry),
        Row::scalar(&name("S_@_I32"), &[B32; 3], plain).flag(overflow),
        Row::scalar(&chained("S"), &[B32; 3], plain).flag(carry).with(T::FLAG_IN),
        Row::scalar(&name("S_@_U64"), &[B64; 3], plain).on(F::GFX12),
        Row::scalar(&name("S_@_U64_PSEUDO"), &[B64; 3], plain).with(wide_pseudo),
        scalar_pseudo("S_U@O_PSEUDO", &with_mask),
        scalar_pseudo("S_@_CO_PSEUDO", &[&with_mask[..], &[mask(Role::MaskSrc)]].concat()).with(T::FLAG_IN),
        Row::fixed(&name("V_@_U64_PSEUDO"), &[dst(B64, A::VGPR), src(0, B64, ANY), src(1, B64, ANY)], plain)
            .with(wide_pseudo),
        Row::short(&name("V_@_U64"), &[B64; 3], unsigned).with(T::CLAMP).on(F::GFX1250).since(22),
        Row::long(&name("V_@_I32"), &[B32; 3], signed).with(T::CLAMP).on(F::GFX9),
        Row::long(&name("V_@_I16"), &[B16; 3], signed).op_sel().halves().on(F::GFX9),
        Row::long(&name("V_@_NC_U16"), &[B16; 3], unsigned).op_sel().halves().on(F::GFX10),
        Row::packed(&name("V_PK_@_U16"), &[V2B16; 3], unsigned),
        Row::packed(&name("V_PK_@_I16"), &[V2B16; 3], signed),
    ];
    for row in reversible.map(|row| row.with(T::CLAMP)) {
        let reversed = row.name.replace("SUBB_", "SUBBREV_").replace("SUB_", "SUBREV_");
        if SUBTRACTS { rows.extend(row.and_reversed(&reversed)) } else { rows.push(row) }
    }
    if SUBTRACTS { rows } else { rows.into_iter().map(Row::commutes).collect() }
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = [either::<ADD>(), either::<SUB>()].concat();
    rows.extend([
        Row::fixed("S_ADDK_I32", &UPDATE_WITH_K, plain::<ADD>).flag(overflow::<ADD>),
        Row::scalar("S_ABS_I32", &[B32; 2], |x| absolute(x.a)).nonzero(),
        Row::scalar("S_ABSDIFF_I32", &[B32; 3], |x| absolute(x.a - x.b)).nonzero(),
        Row::scalar("S_LSHL1_ADD_U32", &[B32; 3], shifted_sum::<1>).flag(shifted_carry::<1>).on(F::GFX9),
        Row::scalar("S_LSHL2_ADD_U32", &[B32; 3], shifted_sum::<2>).flag(shifted_carry::<2>).on(F::GFX9),
        Row::scalar("S_LSHL3_ADD_U32", &[B32; 3], shifted_sum::<3>).flag(shifted_carry::<3>).on(F::GFX9),
        Row::scalar("S_LSHL4_ADD_U32", &[B32; 3], shifted_sum::<4>).flag(shifted_carry::<4>).on(F::GFX9),
        Row::long("V_ADD3_U32", &[B32; 4], |x| x.a + x.b + x.c).commutes().on(F::GFX9),
        Row::long("V_XAD_U32", &[B32; 4], |x| (x.a ^ x.b) + x.c).commutes().on(F::GFX9),
        Row::long("V_LSHL_ADD_U32", &[B32; 4], |x| (x.a << x.b.trunc(5)) + x.c).on(F::GFX9),
        Row::long("V_ADD_LSHL_U32", &[B32; 4], |x| (x.a + x.b) << x.c.trunc(5)).commutes().on(F::GFX9),
        Row::long("V_LSHL_ADD_U64", &[B64, B64, B32, B64], shift_add_64).on(F::LSHL_ADD_U64),
    ]);
    let limited: [(&str, Operation); 4] = [
        ("MIN_U", add_then::<false, false>),
        ("MAX_U", add_then::<false, true>),
        ("MIN_I", add_then::<true, false>),
        ("MAX_I", add_then::<true, true>),
    ];
    for (name, operation) in limited {
        let long = Row::long(&format!("V_ADD_{name}32"), &[B32; 4], operation).with(T::CLAMP);
        let packed = Row::packed(&format!("V_PK_ADD_{name}16"), &[V2B16; 4], operation).with(T::NO_NEG);
        rows.extend([long, packed].map(|row| row.commutes().on(F::GFX1250).since(22)));
    }
    rows
}
