//! Bitwise operations, and those that combine a mask with exec.

use waveproof_mir::InstrFlags;

use super::{Args, Operation};
use crate::table::Type::*;
use crate::table::{Row, Traits as T};
use crate::target::Feature as F;
use crate::value::Val;

fn and<'d>(x: &Args<'d>) -> Val<'d> {
    x.a & x.b
}

/// Where a disjoint OR is not poison it is a sum, which is how passes treat one that adds an offset to an address.
fn or<'d>(x: &Args<'d>) -> Val<'d> {
    let adds_offset = x.flags.contains(InstrFlags::DISJOINT) && x.a.known().or(x.b.known()).is_some();
    let value = if adds_offset { x.a + x.b } else { x.a | x.b };
    x.promising(InstrFlags::DISJOINT, value, || (x.a & x.b).ne(0))
}

fn xor<'d>(x: &Args<'d>) -> Val<'d> {
    x.a ^ x.b
}

fn xnor<'d>(x: &Args<'d>) -> Val<'d> {
    !(x.a ^ x.b)
}

fn not<'d>(x: &Args<'d>) -> Val<'d> {
    !x.a
}

/// Bit `4a + 2b + c` of `table`, for each bit position of the `inputs`.
fn look_up<'d>(table: u64, inputs: &[Val<'d>], zero: Val<'d>) -> Val<'d> {
    let Some((&first, rest)) = inputs.split_first() else { return zero.lit((table & 1).wrapping_neg()) };
    let rows = 1 << rest.len();
    let (clear, set) = (table & ((1 << rows) - 1), table >> rows & ((1 << rows) - 1));
    let otherwise = look_up(clear, rest, zero);
    if clear == set { otherwise } else { first & look_up(set, rest, zero) | !first & otherwise }
}

fn bitop3<'d>(x: &Args<'d>) -> Val<'d> {
    let zero = x.a.lit(0);
    look_up(x.control, &[x.a, x.b, if x.row.srcs.len() == 3 { x.c } else { zero }], zero)
}

/// Name, whether it commutes, and the operation. For the exec forms, the second source is exec.
const SCALAR: [(&str, bool, Operation); 10] = [
    ("AND", true, and),
    ("OR", true, or),
    ("XOR", true, xor),
    ("XNOR", true, xnor),
    ("NAND", true, |x| !(x.a & x.b)),
    ("NOR", true, |x| !(x.a | x.b)),
    ("ANDN2", false, |x| x.a & !x.b),
    ("ORN2", false, |x| x.a | !x.b),
    ("ANDN1", false, |x| !x.a & x.b),
    ("ORN1", false, |x| !x.a | x.b),
];

fn scalar_rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (ty, exec_forms) in [(B32, F::GFX10), (B64, F::empty())] {
        let bits = ty.bits();
        rows.push(Row::scalar(&format!("S_NOT_B{bits}"), &[ty; 2], not).nonzero());
        for (name, commutes, operation) in SCALAR {
            let negates_first = name.ends_with('1');
            if !negates_first {
                let row = Row::scalar(&format!("S_{name}_B{bits}"), &[ty; 3], operation).nonzero();
                rows.extend(matches!(name, "AND" | "OR" | "XOR" | "ANDN2").then(|| row.terminator()));
                rows.push(if commutes { row.commutes() } else { row });
            }
            // The operation gives the new exec, and the second result goes to the destination.
            let on_exec = |kind| {
                let row = Row::scalar(&format!("S_{name}_{kind}_B{bits}"), &[ty; 2], operation);
                row.with(T::WRITES_EXEC | T::FLAG_OUT).on(exec_forms)
            };
            let save = on_exec("SAVEEXEC").also(|x, _| x.b).on(if negates_first { F::GFX9 } else { F::empty() });
            rows.extend((name == "AND").then(|| save.terminator().since(17)));
            rows.push(save);
            rows.extend(name.starts_with("ANDN").then(|| on_exec("WREXEC").also(|_, exec| exec).on(F::GFX9)));
        }
    }
    rows
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = scalar_rows();
    for (name, _, operation) in &SCALAR[..3] {
        rows.push(Row::short(&format!("V_{name}_B32"), &[B32; 3], *operation).commutes());
        rows.push(Row::long(&format!("V_{name}_B16"), &[B16; 3], *operation).commutes().with(T::ONLY_HALVES));
    }
    let bitop16 = Row::long("V_BITOP3_B16", &[B16; 4], bitop3).op_sel().without(T::CLAMP).with(T::CONTROL);
    rows.extend([
        Row::short("V_XNOR_B32", &[B32; 3], xnor).commutes().on(F::DL),
        Row::short("V_NOT_B32", &[B32; 2], not),
        Row::short("V_NOT_B16", &[B16; 2], not).halves().on(F::GFX11),
        Row::long("V_AND_OR_B32", &[B32; 4], |x| x.a & x.b | x.c).commutes().on(F::GFX9),
        Row::long("V_OR3_B32", &[B32; 4], |x| x.a | x.b | x.c).commutes().on(F::GFX9),
        Row::long("V_XOR3_B32", &[B32; 4], |x| x.a ^ x.b ^ x.c).commutes().on(F::GFX10),
        Row::long("V_BFI_B32", &[B32; 4], |x| x.a & x.b | !x.a & x.c),
        Row::long("V_BITOP3_B32", &[B32; 4], bitop3).with(T::CONTROL).on(F::BITOP3).since(20),
        bitop16.renamed("V_BITOP3_B16_gfx1250").halves().on(F::GFX1250).since(22),
        bitop16.on(F::GFX950).since(20),
        // Exists only as half of a dual instruction.
        Row::long("V_BITOP2_B32", &[B32; 3], bitop3).with(T::CONTROL).only(|_| false),
    ]);
    rows
}
