//! Shifts. Each takes its count modulo its width.

use waveproof_mir::InstrFlags;

use super::{Args, Operation};
use crate::table::Type::*;
use crate::table::{Row, Traits as T, Type};
use crate::target::Feature as F;
use crate::value::Val;

fn count<'d>(x: &Args<'d>) -> Val<'d> {
    x.b.trunc(x.a.width().ilog2())
}

fn left<'d>(x: &Args<'d>) -> Val<'d> {
    let result = x.a << count(x);
    let checked = x.promising(InstrFlags::NUW, result, || (result >> count(x)).ne(x.a));
    x.promising(InstrFlags::NSW, checked, || result.ashr(count(x)).ne(x.a))
}

fn right<'d, const ARITHMETIC: bool>(x: &Args<'d>) -> Val<'d> {
    let result = if ARITHMETIC { x.a.ashr(count(x)) } else { x.a >> count(x) };
    x.promising(InstrFlags::EXACT, result, || (result << count(x)).ne(x.a))
}

fn align_bit<'d>(x: &Args<'d>) -> Val<'d> {
    (x.a.concat(x.b) >> x.c.trunc(5)).trunc(32)
}

/// The manuals before RDNA 3 give the count five bits, and the later ones two.
fn align_byte<'d>(x: &Args<'d>) -> Val<'d> {
    let aligned = (x.a.concat(x.b) >> x.c.trunc(2).concat(x.c.sized(3, 0))).trunc(32);
    if x.target.has(F::GFX11) {
        return aligned;
    }
    x.c.extract(2, 3).eq(0).select(aligned, x.unknown(32, &[x.a, x.b, x.c.trunc(5)]))
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![Row::long("V_LSHL_OR_B32", &[B32; 4], |x| x.a << x.b.trunc(5) | x.c).on(F::GFX9)];
    let shifts: [(&str, char, Type, Operation); 3] =
        [("LSHL", 'B', B64, left), ("LSHR", 'B', B64, right::<false>), ("ASHR", 'I', I64, right::<true>)];
    for (name, kind, wide, operation) in shifts {
        let [forward, reversed] = Row::short(&format!("V_{name}_{kind}32"), &[B32; 3], operation)
            .and_reversed(&format!("V_{name}REV_{kind}32"));
        let wide_traits = T::REVERSED | T::ONE_SCALAR | T::NO_DPP;
        let reversed64 = Row::long(&format!("V_{name}REV_{kind}64"), &[wide, B32, wide], operation).with(wide_traits);
        rows.extend(
            Row::short(&format!("V_{name}REV_{kind}16"), &[B16; 3], operation).with(T::REVERSED).vop3_from_gfx10(),
        );
        rows.extend([
            Row::scalar(&format!("S_{name}_{kind}32"), &[B32; 3], operation).nonzero(),
            Row::scalar(&format!("S_{name}_{kind}64"), &[wide, wide, B32], operation).nonzero(),
            forward.before(F::GFX8),
            reversed,
            Row::long(&format!("V_{name}_{kind}64"), &[wide, wide, B32], operation).before(F::GFX8),
            reversed64.on(F::GFX8).before(if name == "LSHL" { F::GFX12 } else { F::empty() }),
            Row::packed(&format!("V_PK_{name}REV_{kind}16"), &[V2B16; 3], operation).with(T::REVERSED),
        ]);
    }
    rows.push(Row::short("V_LSHLREV_B64_pseudo", &[B64, B32, B64], left).with(T::REVERSED).on(F::GFX12));
    let aligns: [(&str, Operation); 2] = [("V_ALIGNBIT_B32", align_bit), ("V_ALIGNBYTE_B32", align_byte)];
    for (name, operation) in aligns {
        let plain = Row::long(name, &[B32; 4], operation);
        rows.extend([
            plain.renamed(&format!("{name}_opsel")).op_sel().on(F::GFX9).before(F::GFX11).since(21),
            plain.before(F::GFX11).renamed_on_gfx10(),
            Row::long(name, &[B32, B32, B32, B16], operation).op_sel().with(T::ONLY_HALVES),
        ]);
    }
    rows
}
