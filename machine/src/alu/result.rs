//! Results: the float mode, fast-math flags, omod and clamp, and which bits of which registers change.

use waveproof_mir::{InstrFlags, Operand, PhysReg, Reg, RegOperand};

use super::source::names_high_half;
use super::{Operands, Outcome, exec_of, register};
use crate::Result;
use crate::wave::Wave;
use waveproof_isa::mode::FloatMode;
use waveproof_isa::ops::{Args, quiet};
use waveproof_isa::table::{Encoding, Role, Shape, SrcMods, Traits, Type};
use waveproof_isa::target::Feature;
use waveproof_isa::value::{Format, Rounding, Val};

/// The operation on `x`, with all that surrounds a float operation.
pub(super) fn apply<'d>(x: &Args<'d>, operands: Operands) -> Val<'d> {
    let row = x.row;
    let Some(mode) = x.mode else { return (row.operation)(x) };
    let raw = row.is(Traits::RAW);
    let sources = [x.a, x.b, x.c];
    let is_float = |index: usize| {
        row.srcs.get(index).is_some_and(|ty| ty.is_ieee() && !(ty.is_packed() && row.is(Traits::APPROXIMATE)))
    };
    let [a, b, c] = [0, 1, 2].map(|i| if is_float(i) && !raw { x.flush_input(sources[i]) } else { sources[i] });
    let mut value = (row.operation)(&Args { a, b, c, ..*x });
    for index in (0..3).filter(|&index| is_float(index) && !row.is(Traits::CLASS)) {
        value = finite_as_promised(x, value, sources[index]);
    }
    let finish = |value: Val<'d>| {
        let mut value = if raw { value } else { x.flush_output(value) };
        if row.is(Traits::MIX) && row.dst == Some(Type::F16) {
            value = x.flush_output(x.flush_input(value).convert(Format::F16, Rounding::NearestEven));
        }
        value = finite_as_promised(x, value, value);
        if mode.no_signed_zeros || x.flags.contains(InstrFlags::NSZ) {
            value = value.any_zero_sign();
        }
        if row.dst.is_some_and(|ty| !ty.is_packed()) {
            value = output_modifier(x, mode, operands.field(Role::Omod), value);
        }
        if x.clamp { clamp(x, mode, value) } else { value }
    };
    match row.dst {
        Some(Type::V2F16) if value.width() == 32 => finish(value.extract(16, 16)).concat(finish(value.trunc(16))),
        Some(ty) if ty.is_ieee() => finish(value),
        _ => value,
    }
}

fn finite_as_promised<'d>(x: &Args<'d>, value: Val<'d>, float: Val<'d>) -> Val<'d> {
    x.promising(InstrFlags::NINF, x.promising(InstrFlags::NNAN, value, || float.is_nan()), || float.is_infinite())
}

/// Before gfx12, omod is ignored in IEEE mode and where output denormals are kept. It flushes, and turns -0 into +0.
fn output_modifier<'d>(x: &Args<'d>, mode: FloatMode, omod: i64, value: Val<'d>) -> Val<'d> {
    let format = value.format();
    let applies = x.target.has(Feature::GFX12) || !(mode.ieee || mode.denormals(format).output);
    if omod & 3 == 0 || !applies {
        return value;
    }
    let factor = value.lit(format.power_of_two([1, 2, -1][(omod & 3) as usize - 1]));
    x.flush_input(value).fmul(factor).flush_denormal().plus_zero()
}

/// To [+0, 1]. A NaN becomes 0 in DX10-clamp mode, and always on gfx12.
fn clamp<'d>(x: &Args<'d>, mode: FloatMode, value: Val<'d>) -> Val<'d> {
    let keeps_nan = !mode.dx10_clamp && !x.target.has(Feature::GFX12);
    if keeps_nan { value.is_nan().select(quiet(value), value.saturate()) } else { value.saturate() }
}

pub(super) fn write<'d>(wave: &mut Wave<'d>, operands: Operands, outcome: Outcome<'d>) -> Result<()> {
    let row = operands.row;
    if row.is(Traits::VECTOR) {
        write_vector(wave, operands, outcome)?
    } else {
        write_scalar(wave, operands, outcome)?
    }
    if row.is(Traits::CLOBBERS_FLAG) {
        let flag = register(if row.is(Traits::VECTOR) { wave.target().vcc() } else { PhysReg::SCC });
        let undefined = wave.undefined_pieces(wave.place(&flag)?);
        wave.write_pieces(&flag, &undefined, None)?;
    }
    Ok(())
}

fn write_scalar<'d>(wave: &mut Wave<'d>, operands: Operands, Outcome { value, second, .. }: Outcome<'d>) -> Result<()> {
    if operands.row.is(Traits::WRITES_M0) {
        return wave.write(&register(PhysReg::M0), value);
    }
    let Ok(dst) = operands.register(Role::Dst) else {
        wave.set_scc(value);
        return Ok(());
    };
    match second {
        Some(saved) if operands.row.is(Traits::WRITES_EXEC) => {
            wave.write(&register(exec_of(value)), value)?;
            wave.set_scc(value.ne(0));
            return wave.write(dst, saved);
        }
        Some(carry) if operands.has(Role::MaskDst) => wave.write_carry(operands.register(Role::MaskDst)?, carry)?,
        Some(flag) => wave.set_scc(flag),
        None => {}
    }
    let bits = if value.width() == 16 { above_scalar_half(wave, dst)?.concat(value) } else { value };
    wave.write(dst, bits)
}

/// Hardware zeroes the rest of a scalar register after an f16 operation. LLVM moves such operations to the vector
/// unit, which does not, so in a virtual register the rest is undefined.
fn above_scalar_half<'d>(wave: &mut Wave<'d>, dst: &RegOperand) -> Result<Val<'d>> {
    match dst.reg {
        Reg::Virt(_) => Ok(wave.undefined_pieces(wave.place(dst)?)[0].trunc(16)),
        _ => Ok(wave.constant(16, 0)),
    }
}

fn write_vector<'d>(wave: &mut Wave<'d>, operands: Operands, outcome: Outcome<'d>) -> Result<()> {
    let Outcome { value, second, enabled } = outcome;
    let row = operands.row;
    let mask = operands.register(Role::MaskDst).map_or_else(|_| register(wave.target().vcc()), |mask| *mask);
    if row.dst.is_none() {
        let bit = enabled.map_or(value, |enabled| enabled & value) & wave.active();
        if !row.is(Traits::NO_MASK_DST) {
            wave.write(&mask, bit.ballot())?;
        }
        if row.is(Traits::WRITES_EXEC) {
            wave.set_exec(bit.ballot());
        }
        return Ok(());
    }
    let dst = operands.register(Role::Dst)?;
    let mut bits = placed(wave, operands, dst, value)?;
    if let Some(enabled) = enabled {
        // The hardware leaves the destination alone, so what counts is the operand that is tied to it.
        let kept = operands.all().find(|(slot, _)| slot.tied.is_some()).or(operands.get(Role::Old));
        let (_, kept) = kept.ok_or_else(|| operands.unsupported("no old value"))?;
        bits = enabled.select(bits, wave.read(kept, bits.width())?);
    }
    if row.is(Traits::IGNORES_EXEC) {
        wave.write_all_lanes(dst, bits)?
    } else {
        wave.write(dst, bits)?
    }
    match second {
        Some(other) if operands.has(Role::SecondDst) => wave.write(operands.register(Role::SecondDst)?, other),
        Some(carry) => {
            let unknown = |enabled: Val<'d>| enabled.select(carry, Val::uninterpreted("disabled carry", 1, &[carry]));
            wave.write_carry(&mask, enabled.map_or(carry, unknown))
        }
        None => Ok(()),
    }
}

/// All the bits of `dst`, with `value` among them.
fn placed<'d>(wave: &mut Wave<'d>, operands: Operands, dst: &RegOperand, value: Val<'d>) -> Result<Val<'d>> {
    let row = operands.row;
    if operands.form.encoding == Encoding::Sdwa {
        return sdwa_placed(wave, operands, value);
    }
    if value.width() != 16 {
        return Ok(value);
    }
    let selects_high = !row.is(Traits::MIX) && operands.mods(0).contains(SrcMods::OP_SEL_HI);
    if wave.bits(dst)? == 16 {
        if selects_high && !names_high_half(operands, Role::Dst) {
            return Err(operands.unsupported("op_sel on a destination that has no halves"));
        }
        return Ok(value);
    }
    let around = match operands.get(Role::Old) {
        Some((_, merged)) if row.is(Traits::MIX) => wave.read(merged, 32)?,
        _ if !wave.is_vector(dst)? => return Ok(above_scalar_half(wave, dst)?.concat(value)),
        _ if !selects_high && zeroes_high_half(wave, operands) => value.sized(32, 0),
        _ => wave.kept(operands.instr, dst)?,
    };
    Ok(around.insert(if selects_high || row.is(Traits::HIGH_RESULT) { 16 } else { 0 }, value))
}

/// Up to gfx8 every 16-bit operation does, and from gfx10 none. gfx9 keeps the half for those that have op_sel, and
/// for mac, madak and madmk. The saturating pack has a result of 32 bits until gfx11.
fn zeroes_high_half(wave: &Wave, operands: Operands) -> bool {
    let row = operands.row;
    if row.name == "V_SAT_PK_U8_I16" {
        return !wave.target().has(Feature::GFX11);
    }
    let kept_on_gfx9 = row.is(Traits::OP_SEL) || row.is(Traits::ACCUMULATES) || matches!(row.shape, Shape::Fixed(_));
    !wave.target().has(if kept_on_gfx9 { Feature::GFX9 } else { Feature::GFX10 })
}

fn sdwa_placed<'d>(wave: &mut Wave<'d>, operands: Operands, value: Val<'d>) -> Result<Val<'d>> {
    let (low, width) = operands.selection(Role::DstSel)?;
    let part = value.resize(width);
    let around = match operands.field(Role::DstUnused) {
        _ if width == 32 => return Ok(part),
        0 => value.sized(32, 0),
        1 => return Ok(value.sized(32, 0).insert(low, part.sext(32 - low))),
        2 => {
            let is_tied =
                |operand: &&Operand| operand.as_reg().is_some_and(|reg| reg.is_implicit() && reg.tied_def == Some(0));
            let preserved = operands.instr.operands.iter().find(is_tied);
            wave.read(preserved.ok_or_else(|| operands.unsupported("nothing tied to preserve"))?, 32)?
        }
        _ => return Err(operands.unsupported("a dst_unused that does not exist")),
    };
    Ok(around.insert(low, part))
}
