//! Comparisons and float classes.

use super::{Operation, src};
use crate::table::Type::*;
use crate::table::{Accepts as A, Row, Traits as T, Type};
use crate::target::Feature as F;
use crate::value::Val;

/// A name, the name with the operands exchanged, and the condition.
type Predicate = (&'static str, &'static str, Operation);

fn less<'d, const SIGNED: bool>(a: Val<'d>, b: Val<'d>) -> Val<'d> {
    if SIGNED { a.slt(b) } else { a.ult(b) }
}

fn integer_predicates<const SIGNED: bool>() -> [Predicate; 8] {
    [
        ("F", "F", |x| x.a.sized(1, 0)),
        ("T", "T", |x| x.a.sized(1, 1)),
        ("EQ", "EQ", |x| x.a.eq(x.b)),
        ("NE", "NE", |x| x.a.ne(x.b)),
        ("LT", "GT", |x| less::<SIGNED>(x.a, x.b)),
        ("GT", "LT", |x| less::<SIGNED>(x.b, x.a)),
        ("LE", "GE", |x| !less::<SIGNED>(x.b, x.a)),
        ("GE", "LE", |x| !less::<SIGNED>(x.a, x.b)),
    ]
}

pub(crate) fn at_most<'d>(a: Val<'d>, b: Val<'d>) -> Val<'d> {
    a.flt(b) | a.feq(b)
}

const FLOAT_PREDICATES: [Predicate; 16] = [
    ("F", "F", |x| x.a.sized(1, 0)),
    ("TRU", "TRU", |x| x.a.sized(1, 1)),
    ("EQ", "EQ", |x| x.a.feq(x.b)),
    ("NEQ", "NEQ", |x| !x.a.feq(x.b)),
    ("LT", "GT", |x| x.a.flt(x.b)),
    ("NLT", "NGT", |x| !x.a.flt(x.b)),
    ("GT", "LT", |x| x.b.flt(x.a)),
    ("NGT", "NLT", |x| !x.b.flt(x.a)),
    ("LE", "GE", |x| at_most(x.a, x.b)),
    ("NLE", "NGE", |x| !at_most(x.a, x.b)),
    ("GE", "LE", |x| at_most(x.b, x.a)),
    ("NGE", "NLE", |x| !at_most(x.b, x.a)),
    ("LG", "LG", |x| x.a.flt(x.b) | x.b.flt(x.a)),
    ("NLG", "NLG", |x| !(x.a.flt(x.b) | x.b.flt(x.a))),
    ("U", "U", |x| x.a.is_nan() | x.b.is_nan()),
    ("O", "O", |x| !(x.a.is_nan() | x.b.is_nan())),
];

/// The mask's bits stand for signalling and quiet NaN, and then for the classes from -infinity up to +infinity.
pub(crate) fn is_in_classes<'d>(a: Val<'d>, mask: Val<'d>) -> Val<'d> {
    let by_sign = |negative: u32| a.sign().select(mask.bit(negative), mask.bit(11 - negative));
    let nan = a.is_signalling_nan().select(mask.bit(0), mask.bit(1));
    let tiny = a.is_zero().select(by_sign(5), by_sign(4));
    a.is_nan().select(nan, a.is_infinite().select(by_sign(2), a.exponent().eq(0).select(tiny, by_sign(3))))
}

/// `V_CMP_{name}` and its `V_CMPX` forms, which from gfx10 write only exec.
fn vector(prefix: &str, name: &str, mirrored: Option<&str>, srcs: [Type; 2], operation: Operation) -> [Row; 3] {
    let row = |x: &str, tail: &str| {
        let row = Row::compare(&format!("{prefix}{x}_{name}{tail}"), srcs, operation);
        let row = if srcs[0].bits() == 16 { row.halves() } else { row };
        match mirrored {
            Some(mirrored) => row.commutes_to(&format!("{prefix}{x}_{mirrored}{tail}")),
            None => row,
        }
    };
    [
        row("", ""),
        row("X", "").with(T::WRITES_EXEC).before(F::GFX10),
        row("X", "_nosdst").with(T::WRITES_EXEC | T::NO_MASK_DST).on(F::GFX10),
    ]
}

fn family(predicates: &[Predicate], kind: char, types: [Type; 3], rows: &mut Vec<Row>) {
    for (&(predicate, mirrored, operation), ty) in predicates.iter().flat_map(|p| types.map(|ty| (p, ty))) {
        let [name, mirrored] = [predicate, mirrored].map(|predicate| format!("{predicate}_{kind}{}", ty.bits()));
        let is_constant = matches!(predicate, "F" | "T" | "TRU");
        let dropped_in = match ty {
            _ if !is_constant => F::empty(),
            B16 => F::GFX10,
            _ => F::GFX12,
        };
        rows.extend(vector("V_CMP", &name, Some(&mirrored), [ty; 2], operation).map(|row| row.before(dropped_in)));
        if matches!(ty, F32 | F64) {
            // These differ only in the exceptions that they raise.
            rows.extend(vector("V_CMPS", &name, Some(&mirrored), [ty; 2], operation).map(|row| row.before(F::GFX8)));
        }
        if is_constant {
            continue;
        }
        let [name, mirrored] = [name, mirrored].map(|name| if kind == 'F' { name } else { name.replace("NE_", "LG_") });
        let scalar =
            Row::compare(&format!("S_CMP_{name}"), [ty; 2], operation).commutes_to(&format!("S_CMP_{mirrored}"));
        match ty {
            F16 | F32 => rows.push(scalar.on(F::SALU_FLOAT)),
            B64 if matches!(predicate, "EQ" | "NE") => rows.push(scalar.on(F::GFX8)),
            B32 => {
                let slots = [src(0, B32, A::SGPR), src(1, B32, if kind == 'I' { A::SIMM16 } else { A::UIMM16 })];
                let with_k = Row::fixed(&format!("S_CMPK_{name}"), &slots, operation);
                rows.extend([scalar, with_k.before(F::GFX12)]);
            }
            _ => {}
        }
    }
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    family(&integer_predicates::<false>(), 'U', [B16, B32, B64], &mut rows);
    family(&integer_predicates::<true>(), 'I', [B16, B32, I64], &mut rows);
    family(&FLOAT_PREDICATES, 'F', [F16, F32, F64], &mut rows);
    for srcs in [[F16, B16], [F32, B32], [F64, B32]] {
        let class = vector("V_CMP", &format!("CLASS_F{}", srcs[0].bits()), None, srcs, |x| is_in_classes(x.a, x.b));
        let dated = class.map(|row| if row.is(T::NO_MASK_DST) { row.since(21) } else { row });
        rows.extend(dated.map(|row| row.with(T::CLASS | T::RAW).without(T::CLAMP | T::MODE)));
    }
    rows
}
