//! Sources: constants, SDWA selections, op_sel, neg and abs.

use waveproof_mir::{Operand, PhysReg};

use super::Operands;
use crate::Result;
use crate::wave::Wave;
use waveproof_isa::ops::Args;
use waveproof_isa::table::{Accepts, Encoding, Role, Shape, SrcMods, Traits, Type, inline_floats};
use waveproof_isa::target::Feature;
use waveproof_isa::value::{Format, Rounding, Val};

/// All of source `index`: 32 or 64 bits, or 16 from a 16-bit register.
pub(super) fn read<'d>(wave: &mut Wave<'d>, operands: Operands, index: u8) -> Result<Val<'d>> {
    let (slot, operand) = operands.get(Role::Src(index)).expect("a slot for each source");
    let (mut width, mut is_vector) = (slot.scalar_bits(), false);
    if let Operand::Reg(reg) = operand {
        is_vector = reg.reg != waveproof_mir::Reg::None && wave.is_vector(reg)?;
        if slot.ty.bits() == 16 {
            width = wave.bits(reg)?.min(32);
        }
    }
    let from_other_lanes = operands.row.is(Traits::CROSS_LANE) || index == 0 && operands.has(Role::DppCtrl);
    let is_scalar_slot = !slot.accepts.intersects(Accepts::VGPR | Accepts::AGPR);
    let value = match operand {
        Operand::Imm(value) if slot.overflows(*value, wave.target()) && wave.keeps_wide_constants => {
            wave.constant(width, *value as u64)
        }
        Operand::Imm(value) => wave.constant(width, slot.constant_bits(*value, wave.target())),
        _ if is_scalar_slot && (operands.row.is(Traits::CROSS_LANE) || operands.row.is(Traits::WRITES_EXEC)) => {
            wave.read_scalar(operand, width)?
        }
        _ if is_scalar_slot => wave.read_for_scalar_unit(operand, width)?,
        _ if from_other_lanes => wave.read_all_lanes(operand, width)?,
        _ => wave.read(operand, width)?,
    };
    // gfx1250 gives both halves of a packed f32 operation the same scalar.
    if slot.ty == Type::V2F32 && !is_vector && wave.target().has(Feature::GFX1250) {
        return Ok(value.trunc(32).concat(value.trunc(32)));
    }
    Ok(value)
}

/// SCC, or each lane's bit of the mask.
pub(super) fn flag<'d>(wave: &mut Wave<'d>, operands: Operands) -> Result<Val<'d>> {
    match (operands.get(Role::MaskSrc), operands.row.is(Traits::VECTOR)) {
        (None, false) => wave.read(&Wave::implicit(operands.instr, PhysReg::SCC), 1),
        (None, true) => wave.read_mask_bit(&Wave::implicit(operands.instr, wave.target().vcc())),
        (Some((_, mask)), true) => wave.read_mask_bit(&wave.program.selecting_mask(operands.instr, mask)),
        // A scalar pseudo's carry is a lane mask that LLVM knows to be uniform.
        (Some((slot, mask)), false) => {
            let mask = wave.read_scalar(mask, slot.ty.bits())?;
            let is_set = mask.ne(0);
            Ok(is_set.poison_if(is_set & (wave.active() & !mask.mask_bit()).any()))
        }
    }
}

/// Source `index` as the operation sees it, from all its `bits`.
pub(super) fn modify<'d>(x: &Args<'d>, operands: Operands, index: u8, bits: Val<'d>) -> Result<Val<'d>> {
    let (row, mods) = (operands.row, x.mods[usize::from(index)]);
    let ty = row.srcs[usize::from(index)];
    if operands.form.encoding == Encoding::Sdwa && operands.has(Role::SrcSel(index)) {
        return sdwa(x, operands, index, bits);
    }
    if row.is(Traits::MIX) {
        return mixed(x, operands, index, bits);
    }
    if matches!(row.shape, Shape::Packed) {
        return Ok(match ty {
            _ if ty.is_packed() => packed(bits, mods),
            Type::F32 => sign_modified(bits, mods),
            // The byte and nibble dot products ignore op_sel, and have their own use for neg.
            _ => bits,
        });
    }
    // The permlanes keep other controls in these bits.
    if row.is(Traits::CROSS_LANE) {
        return Ok(bits);
    }
    let selected = match (mods.contains(SrcMods::OP_SEL), bits.width()) {
        (false, _) => bits.trunc(ty.bits()),
        (true, 32) if ty.bits() == 16 => bits.extract(16, 16),
        (true, 16) if names_high_half(operands, Role::Src(index)) => bits,
        _ => return Err(operands.unsupported("op_sel on a source that has no halves")),
    };
    if ty.is_packed() && mods.intersects(SrcMods::NEG | SrcMods::ABS) {
        return Ok(Val::uninterpreted("packed neg or abs", 32, &[selected, selected.sized(2, mods.bits() as u64)]));
    }
    Ok(sign_modified(selected, mods))
}

/// Whether the register is the high half of a physical one, for which an op_sel bit says nothing new.
pub(super) fn names_high_half(operands: Operands, role: Role) -> bool {
    matches!(operands.register(role).map(|operand| operand.reg), Ok(waveproof_mir::Reg::Phys(reg)) if reg.span.start % 2 == 1)
}

/// These act on the top bit, even of an integer.
fn sign_modified(value: Val<'_>, mods: SrcMods) -> Val<'_> {
    let value = if mods.contains(SrcMods::ABS) { value.fabs() } else { value };
    if mods.contains(SrcMods::NEG) { value.fneg() } else { value }
}

fn packed(bits: Val<'_>, mods: SrcMods) -> Val<'_> {
    let width = bits.width() / 2;
    let half = |high, negated| {
        let half = bits.extract(if mods.contains(high) { width } else { 0 }, width);
        if mods.contains(negated) { half.fneg() } else { half }
    };
    half(SrcMods::OP_SEL_HI, SrcMods::ABS).concat(half(SrcMods::OP_SEL, SrcMods::NEG))
}

fn mixed<'d>(x: &Args<'d>, operands: Operands, index: u8, bits: Val<'d>) -> Result<Val<'d>> {
    let mods = x.mods[usize::from(index)];
    if bits.width() != 32 {
        return Err(operands.unsupported("a 16-bit source register"));
    }
    if mods.contains(SrcMods::OP_SEL_HI) {
        let half = bits.extract(if mods.contains(SrcMods::OP_SEL) { 16 } else { 0 }, 16);
        return Ok(x.flush_input(sign_modified(half, mods)).convert(Format::F32, Rounding::NearestEven));
    }
    // LLVM spells an inline constant here as an f16, and the hardware then supplies the f32 of the same value.
    let inline = operands.get(Role::Src(index)).and_then(|(_, operand)| operand.as_imm()).and_then(|value| {
        let position = inline_floats(Type::F16, x.target).iter().position(|&bits| bits as i64 == value)?;
        Some(bits.lit(inline_floats(Type::F32, x.target)[position]))
    });
    Ok(sign_modified(inline.unwrap_or(bits), mods))
}

/// LLVM encodes sext only for an integer source, and neg and abs only for a float.
fn sdwa<'d>(x: &Args<'d>, operands: Operands, index: u8, bits: Val<'d>) -> Result<Val<'d>> {
    let (ty, mods) = (operands.row.srcs[usize::from(index)], x.mods[usize::from(index)]);
    let (low, width) = operands.selection(Role::SrcSel(index))?;
    if bits.width() != 32 {
        return Err(operands.unsupported("a 16-bit source register"));
    }
    let selected = bits.extract(low, width.min(ty.bits()));
    if ty.is_float() || operands.row.is(Traits::SIGN_MODS) {
        return Ok(sign_modified(selected.zext(ty.bits()), mods));
    }
    let sext = if x.target.release().is_some() { SrcMods::sext(x.target) } else { SrcMods::SEXT | SrcMods::NEG };
    Ok(if mods.intersects(sext) { selected.sext(ty.bits()) } else { selected.zext(ty.bits()) })
}
