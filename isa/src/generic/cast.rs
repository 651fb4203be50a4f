//! Extensions, truncations, casts of pointers, and assertions about bits.

use waveproof_mir::InstrFlags as Flags;

use super::row::Width::{Any, T};
use super::row::{Row, Step, each};
use super::{Int, Kind};

const FLAT: u32 = 0;
const GLOBAL: u32 = 1;
const LOCAL: u32 = 3;
const CONSTANT: u32 = 4;
const PRIVATE: u32 = 5;
const CONSTANT_32: u32 = 6;

fn truncate<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let ([a], width) = (x.ints(), x.width());
    x.promise(Flags::NUW, || !a.fits(false, width));
    x.promise(Flags::NSW, || !a.fits(true, width));
    if width > a.width() { x.refuse() } else { a.extract(0, width) }
}

fn saturate<'d, const FROM_SIGNED: bool, const TO_SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let (a, narrow) = (x.a().resize(FROM_SIGNED, x.a().width().max(x.width()) + 1), x.call.zero(x.width()));
    let smallest = if TO_SIGNED { narrow.sign_bit() } else { narrow };
    let limit = Int::select(a.sign(), &smallest, &(&smallest ^ &smallest.lit(-1)));
    Int::select(a.fits(TO_SIGNED, x.width()), &a.extract(0, x.width()), &limit)
}

fn zero_extend<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let [a] = x.ints();
    x.promise(Flags::NNEG, || a.sign());
    a.resize(false, x.width())
}

fn any_extend<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    match x.width().checked_sub(x.a().width()) {
        Some(extra @ 1..) => Int::join([&x.a().clone(), &x.call.undefined_bits(extra)]),
        _ => x.refuse(),
    }
}

/// The immediate, if it is a number of bits that the result has.
fn size(x: &Step) -> Option<u32> {
    u32::try_from(x.call.immediate(0)?).ok().filter(|size| (1..=x.width()).contains(size))
}

fn assert_extended<'d, const SIGNED: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let Some(size) = size(x) else { return x.refuse() };
    x.poison_if(!x.a().fits(SIGNED, size));
    x.a().clone()
}

fn assert_aligned<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let Some(bytes) = x.call.immediate(0).filter(|bytes| bytes.count_ones() == 1) else { return x.refuse() };
    x.poison_if((x.a().low() & (bytes as u64 - 1)).ne(0));
    x.a().clone()
}

/// The null pointer of LDS and of scratch is -1.
fn cast_space<'d>(x: &mut Step<'_, '_, 'd>, may_be_null: bool) -> Option<Int<'d>> {
    let (Kind::Pointer(from), Kind::Pointer(to)) = (x.call.operands[0].ty.kind, x.call.results[0].kind) else {
        return None;
    };
    // Its flat addresses of scratch memory are swizzled.
    let is_swizzled = x.call.context.target.has(crate::target::Feature::GFX1250);
    let (pointer, environment) = (x.a().low(), &mut x.call.context.environment);
    let unless_null = |null: u64, cast: crate::value::Val<'d>, new_null: u64| {
        if may_be_null { pointer.ne(null).select(cast, new_null) } else { cast }
    };
    let cast = match (from, to) {
        (FLAT | GLOBAL | CONSTANT, FLAT | GLOBAL | CONSTANT) => pointer,
        (FLAT | GLOBAL | CONSTANT, CONSTANT_32) => pointer.trunc(32),
        (CONSTANT_32, FLAT | GLOBAL | CONSTANT) => environment.aperture(from)?.concat(pointer),
        (FLAT, PRIVATE) if is_swizzled => return None,
        (FLAT, LOCAL | PRIVATE) => unless_null(0, pointer.trunc(32), u64::MAX),
        (LOCAL | PRIVATE, FLAT) => unless_null(u64::MAX, environment.aperture(from)?.concat(pointer), 0),
        _ => return None,
    };
    Some(cast.into())
}

fn is_in<'d, const SPACE: u32>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    match x.call.context.environment.aperture(SPACE) {
        Some(aperture) => x.a().low().extract(32, 32).eq(aperture).into(),
        None => x.refuse(),
    }
}

pub(super) fn rows() -> Vec<Row> {
    use super::row::{BIT, Width::Bits};
    vec![
        each("G_TRUNC", &[Any; 2], truncate),
        each("G_TRUNC_SSAT_S", &[Any; 2], saturate::<true, true>),
        each("G_TRUNC_SSAT_U", &[Any; 2], saturate::<true, false>),
        each("G_TRUNC_USAT_U", &[Any; 2], saturate::<false, false>),
        each("G_ZEXT", &[Any; 2], zero_extend),
        each("G_SEXT", &[Any; 2], |x| x.a().resize(true, x.width())),
        each("G_ANYEXT", &[Any; 2], any_extend),
        each("G_SEXT_INREG", &[T; 2], |x| match size(x) {
            Some(size) => x.a().extract(0, size).resize(true, x.width()),
            None => x.refuse(),
        }),
        each("G_ASSERT_ZEXT", &[T; 2], assert_extended::<false>),
        each("G_ASSERT_SEXT", &[T; 2], assert_extended::<true>),
        each("G_ASSERT_ALIGN", &[T; 2], assert_aligned),
        each("G_PTRTOINT", &[Any; 2], |x| x.a().resize(false, x.width())),
        each("G_INTTOPTR", &[Any; 2], |x| x.a().resize(false, x.width())),
        each("G_ADDRSPACE_CAST", &[Any; 2], |x| cast_space(x, true).unwrap_or_else(|| x.refuse())),
        each("amdgcn.addrspacecast.nonnull", &[Any; 2], |x| cast_space(x, false).unwrap_or_else(|| x.refuse())),
        each("amdgcn.is.shared", &[BIT, Bits(64)], is_in::<LOCAL>),
        each("amdgcn.is.private", &[BIT, Bits(64)], is_in::<PRIVATE>),
    ]
}
