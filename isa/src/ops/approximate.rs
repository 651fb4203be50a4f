//! Operations whose exact result no manual gives. Each is an uninterpreted function of its sources and the float
//! mode, so that its encodings and modifiers still compare.

use smallvec::SmallVec;

use super::float::in_each_format;
use super::{Args, SCALAR, dst, src};
use crate::table::Type::*;
use crate::table::{Accepts as A, Role, Row, Slot, Traits as T, Type};
use crate::target::Feature as F;
use crate::value::{Format, Val};

fn inputs<'d>(x: &Args<'d>) -> SmallVec<[Val<'d>; 4]> {
    let mut settings = x.control << 1 | u64::from(x.clamp && !x.row.dst.is_some_and(Type::is_ieee));
    if let Some(mode) = x.mode {
        let [single, other] = [Format::F32, Format::F64].map(|format| mode.denormals(format));
        let bits = [mode.ieee, single.input, single.output, other.input, other.output];
        settings = bits.into_iter().fold(settings, |all, bit| all << 1 | u64::from(bit));
    }
    [x.a, x.b, x.c].into_iter().take(x.row.srcs.len()).chain([x.a.sized(16, settings)]).collect()
}

pub(super) fn approximate<'d>(x: &Args<'d>) -> Val<'d> {
    x.unknown(x.row.dst.map_or(1, Type::bits), &inputs(x))
}

/// The `V_S_` form of `vector`: the same function, on scalar registers.
fn on_scalars(vector: &Row) -> Row {
    let ty = vector.srcs[0];
    let [mods, clamp, omod] = [Role::Mods(0), Role::Clamp, Role::Omod].map(Slot::field);
    let slots = [dst(ty, A::SGPR | A::PLAIN_SGPR), mods, src(0, ty, SCALAR), clamp, omod];
    let row = Row::fixed(&format!("V_S_{}_e64", &vector.name[2..]), &slots, approximate).on(F::GFX12);
    Row { function: vector.function, ..row }
}

fn transcendental_rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for name in ["RCP", "RSQ", "SQRT", "EXP", "LOG", "SIN", "COS", "TANH"] {
        let [half, single, double] = in_each_format(name, approximate);
        if matches!(name, "RCP" | "RSQ" | "SQRT") {
            rows.push(double.with(T::NO_DPP));
        }
        match name {
            "TANH" => rows.extend([half, single].map(|row| row.on(F::GFX1250).since(22))),
            "SIN" | "COS" => rows.extend([half, single]),
            _ => rows.extend([on_scalars(&half), on_scalars(&single), half, single]),
        }
    }
    let unary = |name: &str, ty: Type| Row::short(&format!("V_{name}_F{}", ty.bits()), &[ty; 2], approximate);
    let of_gfx6 = ["LOG_CLAMP", "RCP_CLAMP", "RSQ_CLAMP", "RCP_LEGACY", "RSQ_LEGACY"].map(|name| unary(name, F32));
    rows.extend(
        of_gfx6.into_iter().chain([unary("RCP_CLAMP", F64), unary("RSQ_CLAMP", F64)]).map(|r| r.before(F::GFX8)),
    );
    rows.extend(["EXP_LEGACY", "LOG_LEGACY"].map(|name| unary(name, F32).on(F::GFX7).before(F::GFX10)));
    rows.push(unary("RCP_IFLAG", F32));
    rows
}

fn conversion_rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for kind in ["I16", "U16"] {
        let row = |pattern: &str, constructor: fn(&str, &[Type], super::Operation) -> Row, types: &[Type]| {
            constructor(&pattern.replace('@', kind), types, approximate)
        };
        rows.extend([
            row("V_CVT_PKNORM_@_F32", Row::short, &[B32, F32, F32]).without(T::MODE).long_from_gfx8(),
            row("V_CVT_PKNORM_@_F16", Row::long, &[B32, F16, F16]).op_sel().halves().on(F::GFX9),
            row("V_CVT_NORM_@_F16", Row::short, &[B16, F16]).with(T::OMOD).halves().on(F::GFX9),
            row("V_CVT_PK_@_F32", Row::long, &[B32, F32, F32]).on(F::GFX11),
        ]);
    }
    for kind in ["FP8", "BF8"] {
        let name = format!("V_CVT_F32_{kind}");
        let plain = Row::short(&name, &[F32, B32], approximate).on(F::FP8_CONVERSIONS);
        let selecting = plain.renamed(&format!("{name}_OP_SEL")).without(T::CLAMP | T::OMOD).with(T::CONTROL);
        rows.push(selecting.with(T::NO_SDWA).on(F::GFX12).before(F::GFX1250).since(19));
        rows.push(plain.with(T::NO_SDWA | T::NO_DPP).before(F::GFX10));
    }
    let to_bf16 = Row::long("V_CVT_PK_BF16_F32", &[V2Bf16, F32, F32], approximate);
    rows.push(to_bf16.without(T::MODE).on(F::BF16_CONVERSIONS).since(20));
    rows
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = [transcendental_rows(), conversion_rows()].concat();
    for ty in [F32, F64] {
        let scale = Row::long(&format!("V_DIV_SCALE_F{}", ty.bits()), &[ty; 4], approximate);
        rows.push(scale.flag(|x, _| x.unknown(1, &inputs(x))).with(T::NO_DPP | T::REPEATS_SOURCE));
    }
    rows.extend(["ID", "SC", "TC", "MA"].map(|part| Row::long(&format!("V_CUBE{part}_F32"), &[F32; 4], approximate)));
    rows.extend([
        Row::long("V_TRIG_PREOP_F64", &[F64, F64, B32], approximate),
        Row::long("V_MULLIT_F32", &[F32; 4], approximate).only(|t| !t.has(F::GFX8) || t.has(F::GFX10)),
        Row::short("V_PRNG_B32", &[B32; 2], approximate).on(F::PRNG).since(20),
    ]);
    rows.into_iter().map(|row| row.with(T::APPROXIMATE)).collect()
}
