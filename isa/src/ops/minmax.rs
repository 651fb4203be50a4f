//! Minimum, maximum and median, of integers and of floats.

use super::{Args, Operation, quiet};
use crate::table::Type::*;
use crate::table::{Row, Traits as T};
use crate::target::Feature as F;
use crate::value::Val;

const MIN: bool = false;
const MAX: bool = true;

/// An order on values.
trait Order {
    fn pick<'d>(x: &Args<'d>, larger: bool, a: Val<'d>, b: Val<'d>) -> Val<'d>;
}

struct Unsigned;
struct Signed;
/// A number wins over a NaN. In IEEE mode, which gfx12 dropped, a signalling NaN wins over a number.
struct Number;
/// IEEE 754's minimum and maximum: a NaN wins.
struct Propagating;

impl Order for Unsigned {
    fn pick<'d>(_: &Args<'d>, larger: bool, a: Val<'d>, b: Val<'d>) -> Val<'d> {
        if larger { a.umax(b) } else { a.umin(b) }
    }
}

impl Order for Signed {
    fn pick<'d>(_: &Args<'d>, larger: bool, a: Val<'d>, b: Val<'d>) -> Val<'d> {
        if larger { a.smax(b) } else { a.smin(b) }
    }
}

impl Order for Number {
    fn pick<'d>(x: &Args<'d>, larger: bool, a: Val<'d>, b: Val<'d>) -> Val<'d> {
        let signalling_wins = x.float_mode().ieee && !x.target.has(F::GFX12);
        pick_float(larger, flushed(x, [a, b]), signalling_wins.then_some(Val::is_signalling_nan))
    }
}

impl Order for Propagating {
    fn pick<'d>(x: &Args<'d>, larger: bool, a: Val<'d>, b: Val<'d>) -> Val<'d> {
        pick_float(larger, flushed(x, [a, b]), Some(Val::is_nan))
    }
}

/// From gfx9, the mode flushes denormal inputs; no generation flushes the output.
fn flushed<'d>(x: &Args<'d>, [a, b]: [Val<'d>; 2]) -> [Val<'d>; 2] {
    let flush = |value| if x.target.has(F::GFX9) { x.flush_input(value) } else { value };
    if a.id() == b.id() { [flush(a); 2] } else { [a, b].map(flush) }
}

/// Orders -0 below +0. The result is a NaN if both are, or if either `wins`.
pub(crate) fn pick_float<'d>(larger: bool, [a, b]: [Val<'d>; 2], wins: Option<fn(Val<'d>) -> Val<'d>>) -> Val<'d> {
    if a.id() == b.id() {
        return quiet(a);
    }
    let picked = if larger { a.fmax(b) } else { a.fmin(b) };
    quiet(wins.map_or(picked, |wins| (wins(a) | wins(b)).select(a.lit(a.format().quiet_nan()), picked)))
}

fn of_two<'d, O: Order, const LARGER: bool>(x: &Args<'d>) -> Val<'d> {
    O::pick(x, LARGER, x.a, x.b)
}

fn of_three<'d, O: Order, const FIRST: bool, const THEN: bool>(x: &Args<'d>) -> Val<'d> {
    O::pick(x, THEN, O::pick(x, FIRST, x.a, x.b), x.c)
}

fn median<'d, O: Order>(x: &Args<'d>) -> Val<'d> {
    O::pick(x, MAX, of_two::<O, MIN>(x), of_three::<O, MAX, MIN>(x))
}

fn float_median<'d>(x: &Args<'d>) -> Val<'d> {
    (x.a.is_nan() | x.b.is_nan() | x.c.is_nan()).select(of_three::<Number, MIN, MIN>(x), median::<Number>(x))
}

/// A plain comparison, so a NaN gives the second source. The manuals leave open which of two zeros is larger.
fn legacy<'d, const LARGER: bool>(x: &Args<'d>) -> Val<'d> {
    let picked = if LARGER { x.b.flt(x.a) } else { x.a.flt(x.b) }.select(x.a, x.b);
    (x.a.is_zero() & x.b.is_zero() & x.a.ne(x.b)).select(x.unknown(32, &[x.a, x.b]), picked)
}

/// SCC says that the first source was picked. Between equals, only gfx12's maximum says so.
fn picked_first<'d, const LARGER: bool>(x: &Args<'d>, result: Val<'d>) -> Val<'d> {
    if LARGER && x.target.has(F::GFX12) { result.eq(x.a) } else { result.ne(x.b) }
}

fn three_source_operations<O: Order>(min: &str, max: &str) -> [(String, F, Operation); 4] {
    [
        (format!("{min}3"), F::empty(), of_three::<O, MIN, MIN>),
        (format!("{max}3"), F::empty(), of_three::<O, MAX, MAX>),
        (format!("{min}{max}"), F::GFX11, of_three::<O, MIN, MAX>),
        (format!("{max}{min}"), F::GFX11, of_three::<O, MAX, MIN>),
    ]
}

fn integer_rows<O: Order>(kind: char) -> Vec<Row> {
    let mut rows = vec![
        Row::scalar(&format!("S_MIN_{kind}32"), &[B32; 3], of_two::<O, MIN>).flag(picked_first::<MIN>),
        Row::scalar(&format!("S_MAX_{kind}32"), &[B32; 3], of_two::<O, MAX>).flag(picked_first::<MAX>),
    ];
    let mut vector = Vec::new();
    for (name, operation) in [("MIN", of_two::<O, MIN> as Operation), ("MAX", of_two::<O, MAX>)] {
        let wide = if kind == 'I' { I64 } else { B64 };
        vector.extend(Row::short(&format!("V_{name}_{kind}16"), &[B16; 3], operation).vop3_from_gfx10());
        vector.extend([
            Row::short(&format!("V_{name}_{kind}32"), &[B32; 3], operation),
            Row::long(&format!("V_{name}_{kind}64"), &[wide; 3], operation).on(F::GFX1250).since(22),
            Row::packed(&format!("V_PK_{name}_{kind}16"), &[V2B16; 3], operation),
        ]);
    }
    let median = ("MED3".into(), F::empty(), median::<O> as Operation);
    for (name, needs, operation) in three_source_operations::<O>("MIN", "MAX").into_iter().chain([median]) {
        vector.push(Row::long(&format!("V_{name}_{kind}32"), &[B32; 4], operation).on(needs));
        if name.ends_with('3') {
            vector.push(Row::long(&format!("V_{name}_{kind}16"), &[B16; 4], operation).op_sel().halves().on(F::GFX9));
        }
        if matches!(&*name, "MIN3" | "MAX3") {
            let packed = Row::packed(&format!("V_PK_{name}_{kind}16"), &[V2B16; 4], operation);
            vector.push(packed.with(T::NO_NEG).on(F::GFX1250).since(22));
        }
    }
    rows.extend(vector.into_iter().map(Row::commutes));
    rows
}

fn number_rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (name, operation) in [("MIN", of_two::<Number, MIN> as Operation), ("MAX", of_two::<Number, MAX>)] {
        rows.extend([
            Row::scalar(&format!("S_{name}_F16"), &[F16; 3], operation).on(F::SALU_FLOAT),
            Row::scalar(&format!("S_{name}_F32"), &[F32; 3], operation).on(F::SALU_FLOAT),
            Row::short(&format!("V_{name}_F16"), &[F16; 3], operation).halves(),
            Row::short(&format!("V_{name}_F32"), &[F32; 3], operation),
            Row::long(&format!("V_{name}_F64"), &[F64; 3], operation).before(F::GFX12),
            Row::short(&format!("V_{name}_NUM_F64"), &[F64; 3], operation).on(F::GFX12),
            Row::packed(&format!("V_PK_{name}_F16"), &[V2F16; 3], operation),
        ]);
    }
    let median = ("MED3".into(), F::empty(), float_median as Operation);
    for (name, needs, operation) in three_source_operations::<Number>("MIN", "MAX").into_iter().chain([median]) {
        rows.push(Row::long(&format!("V_{name}_F32"), &[F32; 4], operation).on(needs));
        rows.push(Row::long(&format!("V_{name}_F16"), &[F16; 4], operation).op_sel().halves().on(F::GFX9 | needs));
        if matches!(&*name, "MIN3" | "MAX3") {
            rows.push(Row::packed(&format!("V_PK_{name}_NUM_F16"), &[V2F16; 4], operation).on(F::GFX1250).since(22));
        }
    }
    rows
}

fn propagating_rows() -> Vec<Row> {
    let mut rows = Vec::new();
    let pairs = [("MINIMUM", of_two::<Propagating, MIN> as Operation), ("MAXIMUM", of_two::<Propagating, MAX>)];
    for (name, operation) in pairs {
        let of_gfx12 = [
            Row::scalar(&format!("S_{name}_F16"), &[F16; 3], operation),
            Row::scalar(&format!("S_{name}_F32"), &[F32; 3], operation),
            Row::long(&format!("V_{name}_F16"), &[F16; 3], operation).op_sel().halves(),
            Row::long(&format!("V_{name}_F32"), &[F32; 3], operation),
            Row::long(&format!("V_{name}_F64"), &[F64; 3], operation),
            Row::packed(&format!("V_PK_{name}_F16"), &[V2F16; 3], operation),
        ];
        rows.extend(of_gfx12.map(|row| row.without(T::MODE).on(F::GFX12)));
    }
    for (name, _, operation) in three_source_operations::<Propagating>("MINIMUM", "MAXIMUM") {
        let needs = if name.ends_with('3') { F::MINIMUM3_F32 } else { F::GFX12 };
        let half = Row::long(&format!("V_{name}_F16"), &[F16; 4], operation).op_sel().halves().on(F::GFX12);
        let single = Row::long(&format!("V_{name}_F32"), &[F32; 4], operation).on(needs);
        rows.extend([half, single].map(|row| row.without(T::MODE)));
        if name.ends_with('3') {
            rows.push(Row::packed(&format!("V_PK_{name}_F16"), &[V2F16; 4], operation).on(F::MINIMUM3_PK_F16));
        }
    }
    rows
}

pub(super) fn rows() -> Vec<Row> {
    let floats = number_rows().into_iter().chain(propagating_rows()).map(Row::commutes);
    let legacy = [("V_MIN_LEGACY_F32", legacy::<MIN> as Operation), ("V_MAX_LEGACY_F32", legacy::<MAX>)]
        .map(|(name, operation)| Row::short(name, &[F32; 3], operation).with(T::APPROXIMATE).before(F::GFX8));
    let floats = floats.chain(legacy).map(|row| row.with(T::RAW));
    integer_rows::<Unsigned>('U').into_iter().chain(integer_rows::<Signed>('I')).chain(floats).collect()
}
