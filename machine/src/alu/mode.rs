//! Float operations under the wave's mode, and the flags that let a result differ from the exact one.

use smallvec::SmallVec;
use waveproof_isa::mode::{self, FloatMode};
use waveproof_isa::ops::Args;
use waveproof_isa::table::{Role, Type};
use waveproof_isa::value::Val;
use waveproof_mir::{InstrFlags, PhysReg};

use super::{Operands, result};
use crate::wave::Wave;
use crate::{Cell, Lanes};

const ROUNDING: u64 = 0xf;

/// The wave's mode as if it rounded to nearest even. Where it is not known, the mode at entry stands in.
pub(super) fn nearest(wave: &Wave<'_>) -> FloatMode {
    let function = wave.program.function;
    let bits = (wave.mode() & !ROUNDING).known().unwrap_or_else(|| mode::register_at_entry(function));
    FloatMode::decode(bits, mode::no_signed_zeros(function)).expect("it rounds to nearest even")
}

/// The operation on `x`. In a mode that [`nearest`] does not describe, it is an unknown function of that mode.
pub(super) fn apply<'d>(wave: &mut Wave<'d>, x: &Args<'d>, operands: Operands) -> Val<'d> {
    let value = result::apply(x, operands);
    if x.mode.is_none() {
        return value;
    }
    let described = (wave.mode() & !ROUNDING).known().unwrap_or_else(|| mode::register_at_entry(wave.program.function));
    let loose = loosened(wave, x, operands, value);
    if wave.mode().known() == Some(described) {
        return loose;
    }
    let bits = relevant_bits(x);
    let mode = wave.mode() & bits;
    let controls = operands.field(Role::Omod) as u64 | u64::from(x.clamp) << 2 | x.control << 3;
    let sources = [x.a, x.b, x.c].into_iter().take(x.row.srcs.len());
    let args: SmallVec<[Val; 6]> = sources.chain([value, mode, mode.lit(controls)]).collect();
    mode.eq(described & bits).select(loose, Val::uninterpreted(x.row.function, value.width(), &args))
}

/// f32 has fields of its own, and f16 and f64 share theirs. Only a float result is rounded.
fn relevant_bits(x: &Args<'_>) -> u64 {
    const CLAMP_AND_IEEE: u64 = 0x300;
    let field = |ty: &Type| match ty.element() {
        Type::F32 if !x.row.is(waveproof_isa::table::Traits::MIX) => 0b0011,
        Type::F16 | Type::F64 if !x.row.is(waveproof_isa::table::Traits::MIX) => 0b1100,
        other => {
            if other.is_float() {
                0b1111
            } else {
                0
            }
        }
    };
    let denormals = x.row.dst.iter().chain(&x.row.srcs).map(field).fold(0, |all, bits| all | bits);
    // LLVM sets the field of f64 to round a conversion from it.
    let narrows = x.row.srcs.contains(&Type::F64) && x.row.dst == Some(Type::F32);
    CLAMP_AND_IEEE
        | denormals << 4
        | if narrows { ROUNDING } else { 0 }
        | x.row.dst.as_ref().map_or(ROUNDING, |ty| {
            if ty.bits() == 32 && !ty.is_float() && x.row.srcs.len() > 1 { ROUNDING } else { field(ty) }
        })
}

/// `value`, or what the instruction's fast-math flags let it be instead.
fn loosened<'d>(wave: &mut Wave<'d>, x: &Args<'d>, operands: Operands, value: Val<'d>) -> Val<'d> {
    if x.row.dst.is_none_or(|ty| !ty.is_ieee()) {
        return value;
    }
    if wave.is_replay && x.flags.intersects(InstrFlags::REASSOC | InstrFlags::ARCP | InstrFlags::AFN) {
        return Val::uninterpreted("approximation", value.width(), &[value]);
    }
    let contracts = x.flags.contains(InstrFlags::CONTRACT);
    let is_plain = contracts && !x.clamp && operands.field(Role::Omod) == 0;
    let Some(products) = wave.products.as_mut() else { return value };
    let (a, b) = match x.row.name.trim_end_matches("_pseudo").split('_').collect::<Vec<_>>()[1..] {
        ["MUL", _] | ["PK", "MUL", _] => {
            // A product that is also made without the flag may not be fused: its users cannot be told apart.
            let factors = products.entry(value.id()).or_insert(Some([x.a, x.b]));
            *factors = factors.filter(|_| is_plain);
            return value;
        }
        // No proof fuses a legacy product, or a sum with a clamp or omod, but a pass may.
        ["MUL", "LEGACY", _] if wave.is_replay && is_plain => {
            products.insert(value.id(), Some([x.a, x.b]));
            return value;
        }
        _ if !(is_plain || wave.is_replay && contracts) => return value,
        ["ADD", _] | ["PK", "ADD", _] => (x.a, x.b),
        ["SUB" | "SUBREV", _] => (x.a, x.b.fneg()),
        _ => return value,
    };
    if wave.is_replay {
        // Values have no identity here, so any sum may have been fused. That changes it by rounding alone.
        return if products.values().all(Option::is_none) {
            value
        } else {
            Val::uninterpreted("fused", value.width(), &[value])
        };
    }
    let fused = [(a, b), (b, a)].into_iter().find_map(|(product, addend)| {
        let [first, second] = (*products.get(&product.id())?)?;
        Some(x.flush_output(x.flush_input(first).fma(x.flush_input(second), x.flush_input(addend))))
    });
    let choice = wave.undefined_for(Cell::of(PhysReg::MODE), Lanes::One, 1);
    fused.map_or(value, |fused| choice.select(value, fused))
}
