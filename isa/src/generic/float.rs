//! Float arithmetic, comparisons, minimum and maximum.

use waveproof_mir::InstrFlags as Flags;

use super::integer::condition;
use super::row::Width::{Any, F, Narrow};
use super::row::{BIT, Each, Row, Step, each, pair};
use super::{Int, Liberty};
use crate::ops::{self, quiet};
use crate::target::Feature;
use crate::value::{Format, Rounding, Val};

pub(super) fn sum<'d, const SUBTRACTS: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let sources = x.floats(2);
    let signed = |index: usize, float: Val<'d>| if SUBTRACTS && index == 1 { float.fneg() } else { float };
    let mut result = x.under_mode(&sources, |v| v[0].fadd(signed(1, v[1])));
    let fusable = |index: usize| {
        let [a, b] = x.args[index].factors.filter(|_| x.call.has(Flags::CONTRACT))?;
        Some((index, [signed(index, a), b, signed(1 - index, sources[1 - index])]))
    };
    let fusable = Vec::from_iter([1, 0].into_iter().filter_map(fusable));
    for (index, fused) in &fusable {
        result = x.or_by(Liberty::Fuse(*index), result, |x| x.under_mode(fused, fma));
    }
    let result = x.or_one_of(result, |x| {
        let terms = [sources[0], signed(1, sources[1])];
        let any_zero = x.ignores_zero_sign();
        let is_neutral =
            |term: Val| term.known() == Some(term.format().sign_bit()) || (term.known() == Some(0) && any_zero);
        let folded =
            Vec::from_iter([0, 1].into_iter().filter(|&index| is_neutral(terms[1 - index])).map(|index| terms[index]));
        // A negation that is not folded into another instruction flips the bit.
        let flipped = (SUBTRACTS && is_neutral(terms[0])).then(|| sources[1] ^ sources[1].format().sign_bit());
        fusable.iter().map(|(_, fused)| x.under_mode(fused, fma)).chain(folded).chain(flipped).collect()
    });
    x.finish(result)
}

pub(super) fn multiply<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    x.factors = x.call.has(Flags::CONTRACT).then(|| [x.float(0), x.float(1)]);
    let sources = x.floats(2);
    let product = x.under_mode(&sources, |v| v[0].fmul(v[1]));
    let (one, sign) = (product.format().power_of_two(0), product.format().sign_bit());
    let folded = |index: usize| match sources[1 - index].known()? {
        factor if factor == one => Some(sources[index]),
        factor => (factor == one | sign).then(|| sources[index].fneg()),
    };
    let product = x.or_one_of(product, |_| [0, 1].into_iter().filter_map(folded).collect());
    x.finish(product)
}

fn fma<'d>(v: &[Val<'d>]) -> Val<'d> {
    v[0].fma(v[1], v[2])
}

/// The detour of a bfloat through f32 rounds twice, which is harmless except here.
fn fused<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let sources = x.floats(3);
    let mut result = x.under_mode(&sources, fma);
    if x.call.has(Flags::CONTRACT) {
        result = x.or_by(Liberty::Fuse(0), result, |x| in_two_steps(x, &sources));
    }
    let result = if x.gives_bfloat() { x.rounded_loosely(result) } else { result };
    x.finish(result)
}

fn in_two_steps<'d>(x: &mut Step<'_, '_, 'd>, sources: &[Val<'d>]) -> Val<'d> {
    let product = x.under_mode(&sources[..2], |v| v[0].fmul(v[1]));
    x.under_mode(&[product, sources[2]], |v| v[0].fadd(v[1]))
}

fn unfused<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let sources = x.floats(3);
    let result = in_two_steps(x, &sources);
    x.finish(result)
}

pub(super) fn in_any_order<'d>(x: &mut Step<'_, '_, 'd>, operation: Each) -> Int<'d> {
    let result = operation(x).low();
    x.rounded_loosely(result).into()
}

/// A result that the IR does not pin down, and that no one instruction gives.
fn unknown<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let args: Vec<_> = x.args.iter().flat_map(|arg| arg.bits.limbs()).collect();
    let name = x.call.row.name.replace("STRICT_", "") + if x.gives_bfloat() { ".bf16" } else { "" };
    Val::uninterpreted(name.as_str(), x.width(), &args).into()
}

/// The result of the row's machine instruction on `source`.
fn approximate<'d>(x: &mut Step<'_, '_, 'd>, source: Val<'d>) -> Int<'d> {
    match x.machine(x.call.row.machine, &[source]) {
        Some(result) => x.finish(result),
        None => unknown(x),
    }
}

fn divide<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let mut sources = x.floats(2);
    if !x.call.has(Flags::AFN | Flags::ARCP) && !x.call.context.has_fpmath {
        // The sign of a zero divisor shows in the infinity.
        sources[1] = if x.ignores_zero_sign() { sources[1].any_zero_sign() } else { sources[1] };
        let quotient = x.under_mode(&sources, |v| v[0].fdiv(v[1]));
        return x.finish(quotient);
    }
    let may_use_reciprocal = x.call.has(Flags::AFN) || (x.call.has(Flags::ARCP) && sources[0].width() == 16);
    match x.machine("V_RCP_F@", &[sources[1]]).filter(|_| may_use_reciprocal) {
        Some(reciprocal) => {
            let quotient = x.under_mode(&[sources[0], reciprocal], |v| v[0].fmul(v[1]));
            x.finish(quotient)
        }
        None => unknown(x),
    }
}

/// LLVM takes the hardware's f16 root to be correctly rounded.
fn root<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let source = x.floats(1)[0];
    match source.width() {
        16 => approximate(x, source),
        32 if x.call.has(Flags::AFN) => approximate(x, source),
        _ if x.call.has(Flags::AFN) || x.call.context.has_fpmath => unknown(x),
        _ => x.arithmetic(1, |v| v[0].sqrt()),
    }
}

/// The hardware's f32 exponential and logarithm flush denormals, so they serve only where that is allowed.
fn base_two<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let source = x.floats(1)[0];
    let flushes = x.call.context.mode.is_some_and(|mode| !mode.denormals(Format::F32).input);
    if source.width() == 16 || flushes { approximate(x, source) } else { unknown(x) }
}

/// The hardware takes the angle in turns, and before gfx9 only a small one.
fn circular<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let angle = x.floats(1)[0];
    let per_radian = angle.lit(if angle.width() == 16 { 0x3118 } else { 0x3e22_f983 });
    let mut turns = x.machine("V_MUL_F@", &[angle, per_radian]);
    if !x.call.context.target.has(Feature::GFX9) {
        turns = turns.and_then(|turns| x.machine("V_FRACT_F@", &[turns]));
    }
    match turns {
        Some(turns) => approximate(x, turns),
        None => unknown(x),
    }
}

fn with_sign<'d>(size: Val<'d>, sign: Val<'d>) -> Val<'d> {
    size.insert(size.width() - 1, sign.sign())
}

/// Halves go away from zero. Each step is exact.
pub(super) fn round_away<'d>(v: &[Val<'d>]) -> Val<'d> {
    let whole = v[0].round_to_integral(Rounding::TowardZero);
    let [half, one] = [-1, 0].map(|exponent| whole.lit(whole.format().power_of_two(exponent)));
    whole.fadd(with_sign(ops::at_most(half, v[0].fadd(whole.fneg()).fabs()).select(one, 0), v[0]))
}

fn scale<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let exponent = x.b().low();
    let exponent = if exponent.width() > 32 { ops::saturate(exponent, true, 32) } else { exponent };
    x.arithmetic(1, |v| v[0].ldexp(exponent))
}

/// The exponent of an infinity or a NaN is unspecified.
fn take_apart<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let source = x.float(0);
    let usual = ops::binary_exponent(x.flush_input(source), 32);
    let exponent = x.or_by(Liberty::Uncanonical, usual, |x| {
        ops::is_finite(source).select(ops::binary_exponent(source, 32), x.call.undefined_bits(32).low())
    });
    x.second = Some(Int::from(exponent).resize(true, x.call.results[1].width));
    x.arithmetic(1, |v| ops::significand(v[0]))
}

fn split_whole<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    x.second = Some(x.arithmetic(1, |v| v[0].round_to_integral(Rounding::TowardZero)));
    x.arithmetic(1, |v| {
        let rest = v[0].fadd(v[0].round_to_integral(Rounding::TowardZero).fneg());
        quiet(with_sign(v[0].is_infinite().select(rest.lit(0), rest), v[0]))
    })
}

fn canonicalize<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let source = x.floats(1)[0];
    let flushed = x.flush_input(source);
    let result = x.flush_output(quiet(flushed));
    x.finish(result)
}

/// The result of an operation that only moves bits, under the instruction's flags.
pub(super) fn picked<'d>(x: &mut Step<'_, '_, 'd>, bits: Val<'d>) -> Int<'d> {
    let other_bits = |x: &mut Step<'_, '_, 'd>| {
        let payload = x.call.undefined_bits(bits.width()).low() & !bits.format().infinity();
        bits.is_nan().select(payload | bits.format().infinity(), bits)
    };
    let bits = if x.call.row.name == "G_SELECT" { x.or_by(Liberty::NanBits, bits, other_bits) } else { bits };
    if !x.call.has(Flags::NNAN | Flags::NINF | Flags::NSZ) {
        return bits.into();
    }
    let float = if x.gives_bfloat() { bits.concat(bits.lit(0)) } else { bits };
    x.promise_finite(float);
    let float = if x.call.has(Flags::NSZ) { float.any_zero_sign() } else { float };
    float.extract(float.width() - bits.width(), bits.width()).into()
}

fn negate<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    x.factors = x.args[0].factors.map(|[a, b]| [a.fneg(), b]);
    picked(x, x.a().low().fneg())
}

fn copy_sign<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let sign = x.floats(2)[1];
    picked(x, with_sign(x.a().low(), if x.call.has(Flags::NSZ) { sign.any_zero_sign() } else { sign }))
}

/// Which NaN operands make a minimum or maximum a NaN.
#[derive(Clone, Copy, PartialEq)]
enum Wins {
    None,
    Signalling,
    Any,
}

/// The usual code goes by `usual`. LLVM may go by `other`, and take either zero unless it `orders_zeros`.
fn extremum<'d>(x: &mut Step<'_, '_, 'd>, larger: bool, [usual, other]: [Wins; 2], orders_zeros: bool) -> Int<'d> {
    let pick = |v: &[Val<'d>], wins| {
        let tests: [fn(Val<'d>) -> Val<'d>; 2] = [Val::is_signalling_nan, Val::is_nan];
        ops::pick_float(larger, [v[0], v[1]], (wins != Wins::None).then_some(tests[usize::from(wins == Wins::Any)]))
    };
    let sources = x.floats(2);
    let flushed = x.flush_inputs(&sources);
    // Before gfx9 only the step that quiets the operands flushes them.
    let is_quieted = usual == Wins::None && x.call.context.mode.is_some_and(|mode| mode.ieee);
    let flushes = is_quieted || x.call.context.target.has(Feature::GFX9);
    let (seen, unseen) = if flushes { (&flushed, &sources) } else { (&sources, &flushed) };
    // Each signalling NaN may win or not, and each operand may have been flushed on its way.
    let result = x.or_one_of(pick(seen, usual), |_| {
        let wins: &[Wins] = if other == Wins::Signalling { &[Wins::Signalling, Wins::None] } else { &[usual] };
        let forms = |index: usize| [sources[index], flushed[index], quiet(flushed[index])];
        let operands = forms(0).into_iter().flat_map(|a| forms(1).map(|b| [a, b]));
        operands.flat_map(|both| wins.iter().map(move |&wins| pick(&both, wins))).collect()
    });
    let result = x.or_by(Liberty::SignallingOperand, result, |x| {
        let signalling = sources[0].is_signalling_nan() | sources[1].is_signalling_nan();
        signalling.select(x.call.undefined_bits(result.width()).low(), result)
    });
    let result = x.or_by(Liberty::Uncanonical, result, |x| {
        let result = pick(unseen, other);
        let any_nan = x.call.undefined_bits(result.width()).low() | result.format().infinity();
        let signalling = sources[0].is_signalling_nan() | sources[1].is_signalling_nan();
        let result = (result.is_nan() & signalling).select(any_nan, result);
        let zeros = flushed[0].is_zero() & flushed[1].is_zero() & (flushed[0].sign() ^ flushed[1].sign());
        if orders_zeros { result } else { zeros.select(result.fneg(), result) }
    });
    x.finish(result)
}

/// Releases of the language reference differ on a signalling NaN and on the zeros, so both views are allowed.
pub(super) fn minnum<'d, const LARGER: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    extremum(x, LARGER, [Wins::None, Wins::Signalling], false)
}

/// The hardware's instruction, which heeds a signalling NaN only in IEEE mode and before gfx12.
fn minnum_ieee<'d, const LARGER: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let heeds = x.call.context.mode.is_some_and(|mode| mode.ieee) && !x.call.context.target.has(Feature::GFX12);
    extremum(x, LARGER, [if heeds { Wins::Signalling } else { Wins::None }, Wins::Signalling], true)
}

pub(super) fn minimum<'d, const LARGER: bool>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    extremum(x, LARGER, [Wins::Any; 2], true)
}

/// In the order of LLVM's numbers for them. Each is the negation of its mirror image in the list.
pub(super) const PREDICATES: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

pub(super) fn holds<'d>(x: &mut Step<'_, '_, 'd>, predicate: usize) -> Val<'d> {
    let test = |v: &[Val<'d>]| {
        let (a, b) = (v[0], v[1]);
        let ordered = match predicate.min(15 - predicate) {
            0 => a.sized(1, 0),
            1 => a.feq(b),
            2 => b.flt(a),
            3 => ops::at_most(b, a),
            4 => a.flt(b),
            5 => ops::at_most(a, b),
            6 => a.flt(b) | b.flt(a),
            _ => !(a.is_nan() | b.is_nan()),
        };
        ordered ^ u64::from(predicate > 7)
    };
    let sources = x.floats(2);
    let usual = test(&x.flush_inputs(&sources));
    x.or_by(Liberty::Uncanonical, usual, |_| test(&sources))
}

fn compare<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    match PREDICATES.iter().position(|&name| Some(name) == x.call.argument("floatpred")) {
        Some(predicate) => condition(x.width(), holds(x, predicate)),
        None => x.refuse(),
    }
}

fn is_class<'d>(x: &mut Step<'_, '_, 'd>) -> Int<'d> {
    let Some(mask) = x.call.immediate(0) else { return x.refuse() };
    ops::is_in_classes(x.float(0), x.call.constant(32, mask as u64)).into()
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![
        each("G_FMAD", &[F; 4], unfused),
        each("G_FNEG", &[F; 2], negate),
        each("G_FABS", &[F; 2], |x| picked(x, x.a().low().fabs())),
        each("G_FCOPYSIGN", &[F, F, super::row::Width::G], copy_sign),
        each("G_FCANONICALIZE", &[F; 2], canonicalize),
        each("G_FCEIL", &[F; 2], |x| x.arithmetic(1, |v| v[0].round_to_integral(Rounding::Up))),
        each("G_FFLOOR", &[F; 2], |x| x.arithmetic(1, |v| v[0].round_to_integral(Rounding::Down))),
        each("G_INTRINSIC_TRUNC", &[F; 2], |x| x.arithmetic(1, |v| v[0].round_to_integral(Rounding::TowardZero))),
        each("G_INTRINSIC_ROUND", &[F; 2], |x| x.arithmetic(1, round_away)),
        pair("G_FFREXP", &[F, Any, F], take_apart),
        pair("G_FMODF", &[F; 3], split_whole),
        each("G_FMINNUM", &[F; 3], minnum::<false>),
        each("G_FMAXNUM", &[F; 3], minnum::<true>),
        each("G_FMINNUM_IEEE", &[F; 3], minnum_ieee::<false>),
        each("G_FMAXNUM_IEEE", &[F; 3], minnum_ieee::<true>),
        each("G_FMINIMUM", &[F; 3], minimum::<false>),
        each("G_FMAXIMUM", &[F; 3], minimum::<true>),
        each("G_FMINIMUMNUM", &[F; 3], |x| extremum(x, false, [Wins::None; 2], true)),
        each("G_FMAXIMUMNUM", &[F; 3], |x| extremum(x, true, [Wins::None; 2], true)),
        each("G_FCMP", &[Any, F, F], compare),
        each("G_IS_FPCLASS", &[BIT, F], is_class),
        each("G_FEXP2", &[F; 2], base_two).like("V_EXP_F@"),
        each("G_FLOG2", &[F; 2], base_two).like("V_LOG_F@"),
        each("G_FSIN", &[F; 2], circular).like("V_SIN_F@"),
        each("G_FCOS", &[F; 2], circular).like("V_COS_F@"),
        each("G_FPOW", &[F; 3], unknown),
        each("G_FPOWI", &[F, F, Narrow], unknown),
    ];
    let nearest: Each = |x| x.arithmetic(1, |v| v[0].round_to_integral(Rounding::NearestEven));
    rows.extend(["G_FRINT", "G_FNEARBYINT", "G_INTRINSIC_ROUNDEVEN"].map(|name| each(name, &[F; 2], nearest)));
    rows.extend(["G_FEXP", "G_FEXP10", "G_FLOG", "G_FLOG10"].map(|name| each(name, &[F; 2], unknown)));
    // A strict operation takes its rounding from the mode, and its exceptions are not observed.
    let with_strict = [
        ("G_STRICT_FADD", each("G_FADD", &[F; 3], sum::<false>)),
        ("G_STRICT_FSUB", each("G_FSUB", &[F; 3], sum::<true>)),
        ("G_STRICT_FMUL", each("G_FMUL", &[F; 3], multiply)),
        ("G_STRICT_FDIV", each("G_FDIV", &[F; 3], divide)),
        ("G_STRICT_FREM", each("G_FREM", &[F; 3], unknown)),
        ("G_STRICT_FMA", each("G_FMA", &[F; 4], fused)),
        ("G_STRICT_FSQRT", each("G_FSQRT", &[F; 2], root).like("V_SQRT_F@")),
        ("G_STRICT_FLDEXP", each("G_FLDEXP", &[F, F, Narrow], scale)),
    ];
    rows.extend(with_strict.into_iter().flat_map(|(name, row)| [row, Row { name, ..row }]));
    rows
}
