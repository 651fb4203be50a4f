//! Integer arithmetic, logic, shifts, bit counts and comparisons.

use waveproof_mir::InstrFlags as Flags;

use super::Int;
use super::int::Shift;
use super::row::Width::{Any, T};
use super::row::{BIT, Row, Step, each, pair};
use crate::value::Val;

const ADD: bool = false;
const SUB: bool = true;
const UNSIGNED: bool = false;
const SIGNED: bool = true;

fn overflows<'d>(signed: bool, subtracts: bool, [a, b]: [&Int<'d>; 2], carry: Option<Val<'d>>) -> Val<'d> {
    let (result, carry) = a.with_carry(subtracts, b, carry.unwrap_or_else(|| a.low().sized(1, 0)));
    let (a, b, result) = (a.sign(), b.sign(), result.sign());
    match (signed, subtracts) {
        (UNSIGNED, _) => carry,
        (SIGNED, SUB) => (a ^ b) & (a ^ result),
        (SIGNED, ADD) => (a ^ result) & (b ^ result),
    }
}

/// The same as a value. Beyond 32 bits, a signed overflow is told as LLVM tells it: the result is on the wrong side of `a`.
fn overflow_bit<'d>(signed: bool, subtracts: bool, [a, b]: [&Int<'d>; 2], carry: Option<Val<'d>>) -> Val<'d> {
    if !signed || carry.is_some() || a.width() <= 32 {
        return overflows(signed, subtracts, [a, b], carry);
    }
    let should_fall = if subtracts { b.lit(0).less(SIGNED, b) } else { b.sign() };
    a.sum(subtracts, b).less(SIGNED, a) ^ should_fall
}

pub(super) fn sum<'d, const SUBTRACTS: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let [a, b] = x.ints();
    x.promise(Flags::NUW, || overflows(UNSIGNED, SUBTRACTS, [&a, &b], None));
    x.promise(Flags::NSW, || overflows(SIGNED, SUBTRACTS, [&a, &b], None));
    a.sum(SUBTRACTS, &b)
}

/// With a carry in, if there is a third operand.
fn checked_sum<'d, const IS_SIGNED: bool, const SUBTRACTS: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let ([a, b], carry) = (x.ints(), x.args.get(2).map(|carry| carry.bits.bit(0)));
    x.second = Some(condition(x.call.results.last().map_or(1, |ty| ty.width), {
        overflow_bit(IS_SIGNED, SUBTRACTS, [&a, &b], carry)
    }));
    carry.map_or_else(|| a.sum(SUBTRACTS, &b), |carry| a.with_carry(SUBTRACTS, &b, carry).0)
}

/// Once banks are chosen, a scalar condition is a 32-bit 0 or 1.
pub(super) fn condition(width: u32, holds: Val<'_>) -> Int<'_> {
    Int::from(holds).resize(false, width)
}

/// The largest signed number, or the smallest where `negative` holds.
fn signed_limit<'d>(like: &Int<'d>, negative: Val<'d>) -> Int<'d> {
    Int::select(negative, &like.sign_bit(), &(&like.sign_bit() ^ &like.lit(-1)))
}

fn saturating_sum<'d, const IS_SIGNED: bool, const SUBTRACTS: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let result = x.a().sum(SUBTRACTS, x.b());
    // A signed overflow leaves the wrong sign.
    let limit = if IS_SIGNED { signed_limit(&result, !result.sign()) } else { result.lit(i64::from(SUBTRACTS) - 1) };
    Int::select(overflow_bit(IS_SIGNED, SUBTRACTS, [x.a(), x.b()], None), &limit, &result)
}

fn full_product<'d>(signed: bool, a: &Int<'d>, b: &Int<'d>) -> Int<'d> {
    &a.resize(signed, 2 * a.width()) * &b.resize(signed, 2 * a.width())
}

pub(super) fn multiply<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let [a, b] = x.ints();
    x.promise(Flags::NUW, || !full_product(UNSIGNED, &a, &b).fits(UNSIGNED, a.width()));
    x.promise(Flags::NSW, || !full_product(SIGNED, &a, &b).fits(SIGNED, a.width()));
    &a * &b
}

fn checked_product<'d, const IS_SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    x.second = Some((!full_product(IS_SIGNED, x.a(), x.b()).fits(IS_SIGNED, x.width())).into());
    x.a() * x.b()
}

fn high_product<'d, const IS_SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    full_product(IS_SIGNED, x.a(), x.b()).extract(x.width(), x.width())
}

/// The quotient and the remainder.
fn divide<'d>(x: &mut Step<'_, '_, 'd>, signed: bool) -> (Int<'d>, Int<'d>) {
    let [a, b] = x.ints();
    x.call.undefined = x.call.undefined.or(x.args[1].poison).or_if(b.is(0));
    if !signed {
        return a.divide(&b);
    }
    let may_be_smallest = x.args[0].poison.or_if(a.eq(&a.sign_bit()));
    x.call.undefined = x.call.undefined.or(super::When(may_be_smallest.0.map(|smallest| smallest & b.is(-1))));
    let (quotient, rest) = a.negated_if(a.sign()).divide(&b.negated_if(b.sign()));
    (quotient.negated_if(a.sign() ^ b.sign()), rest.negated_if(a.sign()))
}

fn quotient<'d, const IS_SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let (quotient, rest) = divide(x, IS_SIGNED);
    x.promise(Flags::EXACT, || !rest.is(0));
    x.second = (x.call.results.len() == 2).then_some(rest);
    quotient
}

fn or<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let [a, b] = x.ints();
    x.promise(Flags::DISJOINT, || !(&a & &b).is(0));
    // As for the machine's opcodes: an offset that is ORed in is added.
    if x.call.has(Flags::DISJOINT) && a.low().known().or(b.low().known()).is_some() { &a + &b } else { &a | &b }
}

fn shift<'d>(x: &mut Step<'_, '_, 'd>, shift: Shift) -> Int<'d> {
    let [a, count] = x.ints();
    let result = a.shift(shift, &count);
    x.poison_if(!count.is_below(a.width()));
    let is_lossy = |back| !result.shift(back, &count).eq(&a);
    if shift == Shift::Left {
        x.promise(Flags::NUW, || is_lossy(Shift::Logical));
        x.promise(Flags::NSW, || is_lossy(Shift::Arithmetic));
    } else {
        x.promise(Flags::EXACT, || is_lossy(Shift::Left));
    }
    result
}

fn saturating_shift<'d, const IS_SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let ([a, count], result) = (x.ints(), shift(x, Shift::Left));
    let (back, limit) =
        if IS_SIGNED { (Shift::Arithmetic, signed_limit(&a, a.sign())) } else { (Shift::Logical, a.lit(-1)) };
    Int::select(result.shift(back, &count).eq(&a), &result, &limit)
}

fn funnel<'d>(left: bool, [high, low, count]: [&Int<'d>; 3]) -> Int<'d> {
    let (width, count) = (high.width(), count.resize(false, count.width().max(32)));
    let modulus = count.lit(width.into());
    let count =
        if width.is_power_of_two() { &count & &count.lit(i64::from(width) - 1) } else { count.divide(&modulus).1 };
    let shifted = Int::join([low, high]).shift(if left { Shift::Left } else { Shift::Logical }, &count);
    shifted.extract(if left { width } else { 0 }, width)
}

/// A field that does not lie in the register has no defined value. That of the scalar instruction is taken.
fn field<'d, const IS_SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let [value, offset, width] = x.ints();
    if !matches!(value.width(), 8 | 16 | 32 | 64) || offset.width().max(width.width()) > 32 {
        return x.refuse();
    }
    let (value, offset, width) = (value.low(), offset.low().zext(32), width.low().zext(32));
    x.poison_if((offset.zext(33) + width.zext(33)).ugt(u64::from(value.width())));
    crate::ops::field(value, offset, width.trunc(7), IS_SIGNED).into()
}

fn zeros<'d, const LEADING: bool, const ZERO_IS_POISON: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let ([a], count) = (x.ints(), x.a().zeros(LEADING).resize(false, x.width()));
    if !ZERO_IS_POISON {
        return count;
    }
    x.poison_if(a.is(0));
    Int::select(a.is(0), &count.lit(-1), &count)
}

fn swap_bytes<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    if x.width().is_multiple_of(8) { Int::from_pieces(x.a().pieces(8).rev()) } else { x.refuse() }
}

/// In the order of LLVM's numbers for them, from 32.
pub(super) const PREDICATES: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];

pub(super) fn holds<'d>(predicate: &str, a: &Int<'d>, b: &Int<'d>) -> Option<Val<'d>> {
    let signed = predicate.starts_with('s');
    Some(match predicate {
        "eq" => a.eq(b),
        "ne" => !a.eq(b),
        "ult" | "slt" => a.less(signed, b),
        "ugt" | "sgt" => b.less(signed, a),
        "ule" | "sle" => !b.less(signed, a),
        "uge" | "sge" => !a.less(signed, b),
        _ => return None,
    })
}

fn compare<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let [a, b] = x.ints();
    x.promise(Flags::SAMESIGN, || a.sign() ^ b.sign());
    match x.call.argument("intpred").and_then(|predicate| holds(predicate, &a, &b)) {
        Some(holds) => condition(x.width(), holds),
        None => x.refuse(),
    }
}

fn three_way<'d, const IS_SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    &condition(x.width(), x.b().less(IS_SIGNED, x.a())) - &condition(x.width(), x.a().less(IS_SIGNED, x.b()))
}

pub(super) fn extremum<'d, const IS_SIGNED: bool, const LARGER: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    x.a().extremum(IS_SIGNED, LARGER, x.b())
}

/// `nsw` stands for the second argument of `llvm.abs`, which LLVM's translator drops.
fn absolute<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let [a] = x.ints();
    x.promise(Flags::NSW, || a.eq(&a.sign_bit()));
    a.extremum(SIGNED, true, &(&a.lit(0) - &a))
}

fn distance<'d, const IS_SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    &extremum::<IS_SIGNED, true>(x) - &extremum::<IS_SIGNED, false>(x)
}

/// The offset of a buffer pointer is its low bits, and wraps there. `inbounds` also speaks of the object, which is
/// not known here.
fn add_to_pointer<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let [pointer, offset] = x.ints();
    if offset.width() > pointer.width() || (offset.width() < pointer.width() && pointer.width() <= 64) {
        return x.refuse();
    }
    let address = pointer.extract(0, offset.width());
    let carry = || overflows(UNSIGNED, ADD, [&address, &offset], None);
    x.promise(Flags::NUW, carry);
    x.promise(Flags::NUSW | Flags::INBOUNDS, || carry() ^ offset.sign());
    pointer.insert(0, &(&address + &offset))
}

fn mask_pointer<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let [pointer, mask] = x.ints();
    // LangRef keeps the bits above the index of a buffer pointer. Otherwise a short mask is extended with zeros.
    let width = if pointer.width() > 64 { mask.width().min(pointer.width()) } else { pointer.width() };
    pointer.insert(0, &(&pointer.extract(0, width) & &mask.resize(false, width)))
}

pub(super) fn rows() -> Vec<Row> {
    vec![
        each("G_ADD", &[T; 3], sum::<ADD>),
        each("G_SUB", &[T; 3], sum::<SUB>),
        pair("G_UADDO", &[T, Any, T, T], checked_sum::<UNSIGNED, ADD>),
        pair("G_USUBO", &[T, Any, T, T], checked_sum::<UNSIGNED, SUB>),
        pair("G_SADDO", &[T, Any, T, T], checked_sum::<SIGNED, ADD>),
        pair("G_SSUBO", &[T, Any, T, T], checked_sum::<SIGNED, SUB>),
        pair("G_UADDE", &[T, Any, T, T, Any], checked_sum::<UNSIGNED, ADD>),
        pair("G_USUBE", &[T, Any, T, T, Any], checked_sum::<UNSIGNED, SUB>),
        pair("G_SADDE", &[T, Any, T, T, Any], checked_sum::<SIGNED, ADD>),
        pair("G_SSUBE", &[T, Any, T, T, Any], checked_sum::<SIGNED, SUB>),
        each("G_UADDSAT", &[T; 3], saturating_sum::<UNSIGNED, ADD>),
        each("G_USUBSAT", &[T; 3], saturating_sum::<UNSIGNED, SUB>),
        each("G_SADDSAT", &[T; 3], saturating_sum::<SIGNED, ADD>),
        each("G_SSUBSAT", &[T; 3], saturating_sum::<SIGNED, SUB>),
        each("G_MUL", &[T; 3], multiply),
        pair("G_UMULO", &[T, BIT, T, T], checked_product::<UNSIGNED>),
        pair("G_SMULO", &[T, BIT, T, T], checked_product::<SIGNED>),
        each("G_UMULH", &[T; 3], high_product::<UNSIGNED>),
        each("G_SMULH", &[T; 3], high_product::<SIGNED>),
        each("G_UDIV", &[T; 3], quotient::<UNSIGNED>),
        each("G_SDIV", &[T; 3], quotient::<SIGNED>),
        pair("G_UDIVREM", &[T; 4], quotient::<UNSIGNED>),
        pair("G_SDIVREM", &[T; 4], quotient::<SIGNED>),
        each("G_UREM", &[T; 3], |x| divide(x, UNSIGNED).1),
        each("G_SREM", &[T; 3], |x| divide(x, SIGNED).1),
        each("G_AND", &[T; 3], |x| x.a() & x.b()),
        each("G_OR", &[T; 3], or),
        each("G_XOR", &[T; 3], |x| x.a() ^ x.b()),
        each("G_SHL", &[T, T, Any], |x| shift(x, Shift::Left)),
        each("G_LSHR", &[T, T, Any], |x| shift(x, Shift::Logical)),
        each("G_ASHR", &[T, T, Any], |x| shift(x, Shift::Arithmetic)),
        each("G_USHLSAT", &[T, T, Any], saturating_shift::<UNSIGNED>),
        each("G_SSHLSAT", &[T, T, Any], saturating_shift::<SIGNED>),
        each("G_FSHL", &[T, T, T, Any], |x| funnel(true, x.ints().each_ref())),
        each("G_FSHR", &[T, T, T, Any], |x| funnel(false, x.ints().each_ref())),
        each("G_ROTL", &[T, T, Any], |x| funnel(true, [x.a(), x.a(), x.b()])),
        each("G_ROTR", &[T, T, Any], |x| funnel(false, [x.a(), x.a(), x.b()])),
        each("G_UBFX", &[T, T, Any, Any], field::<UNSIGNED>),
        each("G_SBFX", &[T, T, Any, Any], field::<SIGNED>),
        each("G_CTPOP", &[Any, T], |x| x.a().popcount().resize(false, x.width())),
        each("G_CTLZ", &[Any, T], zeros::<true, false>),
        each("G_CTTZ", &[Any, T], zeros::<false, false>),
        each("G_CTLZ_ZERO_UNDEF", &[Any, T], zeros::<true, true>),
        each("G_CTTZ_ZERO_UNDEF", &[Any, T], zeros::<false, true>),
        each("G_CTLZ_ZERO_POISON", &[Any, T], zeros::<true, true>),
        each("G_CTTZ_ZERO_POISON", &[Any, T], zeros::<false, true>),
        each("G_BSWAP", &[T; 2], swap_bytes),
        each("G_BITREVERSE", &[T; 2], |x| Int::from_pieces(x.a().limbs().rev().map(Val::reverse_bits))),
        each("G_ICMP", &[Any, T, T], compare),
        each("G_UCMP", &[Any, T, T], three_way::<UNSIGNED>),
        each("G_SCMP", &[Any, T, T], three_way::<SIGNED>),
        each("G_UMIN", &[T; 3], extremum::<UNSIGNED, false>),
        each("G_UMAX", &[T; 3], extremum::<UNSIGNED, true>),
        each("G_SMIN", &[T; 3], extremum::<SIGNED, false>),
        each("G_SMAX", &[T; 3], extremum::<SIGNED, true>),
        each("G_ABS", &[T; 2], absolute),
        each("G_ABDU", &[T; 3], distance::<UNSIGNED>),
        each("G_ABDS", &[T; 3], distance::<SIGNED>),
        each("G_PTR_ADD", &[T, T, Any], add_to_pointer),
        each("G_PTRMASK", &[T, T, Any], mask_pointer),
    ]
}
