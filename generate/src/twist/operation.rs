//! Twists that change what one instruction computes.

use waveproof_isa::table::{self, Encoding, Form, Role, Slot, Traits};
use waveproof_mir::{Instr, InstrFlags, Operand};

use super::Site;
use crate::constants::{self, Format, Kind};
use crate::draft::Draft;
use crate::expand::Value;
use crate::place::places;

/// An operand of an ALU instruction.
fn slot_site(draft: &mut Draft, wanted: impl Fn(&Slot, &Operand) -> bool) -> Option<(Site, &'static Form)> {
    let slot_of = |draft: &Draft, instr: &Instr, index| table::lookup(instr.opcode, draft.target)?.slots.get(index);
    let site = draft.site(|draft, instr, index| {
        slot_of(draft, instr, index).is_some_and(|slot| wanted(slot, &instr.operands[index]))
    })?;
    Some((site, table::form_of(draft.instr(site.at), draft.target)?))
}

fn is_source(slot: &Slot) -> bool {
    matches!(slot.role, Role::Src(_))
}

pub(super) fn source_modifier(draft: &mut Draft) -> Option<()> {
    let (site, form) = slot_site(draft, |slot, _| matches!(slot.role, Role::Mods(_)))?;
    let Role::Mods(source) = form.slots[site.operand].role else { return None };
    let bits = draft.modifier_bits(form, source).bits();
    let mut flipped = 0;
    for _ in 0..if draft.dice.chance(25) { 2 } else { 1 } {
        flipped |= draft.dice.choose([1, 2, 4, 8, 16].into_iter().filter(|bit| bits & bit != 0))?;
    }
    *draft.operand(site) = Operand::Imm(draft.operand(site).as_imm()? ^ flipped);
    Some(())
}

pub(super) fn output_modifier(draft: &mut Draft) -> Option<()> {
    let (site, form) =
        slot_site(draft, |slot, value| matches!(slot.role, Role::Clamp | Role::Omod) && *value == Operand::Imm(0))?;
    form.result_type()?;
    let values = if form.slots[site.operand].role == Role::Omod { 3 } else { 1 };
    *draft.operand(site) = Operand::Imm(1 + draft.dice.below(values) as i64);
    Some(())
}

/// Changes a byte select, a DPP control or the like.
pub(super) fn control(draft: &mut Draft) -> Option<()> {
    let is_modifier = |role| matches!(role, Role::Mods(_) | Role::Clamp | Role::Omod | Role::Placeholder);
    let (site, form) = slot_site(draft, |slot, _| !slot.role.is_value() && !is_modifier(slot.role))?;
    let mut instr = draft.instr(site.at).clone();
    instr.operands[site.operand] = Operand::Imm(draft.control_value(form.slots[site.operand].role)?);
    draft.tie_preserved(form, &mut instr, None)?;
    *draft.instr_mut(site.at) = instr;
    Some(())
}

fn immediate_site(draft: &mut Draft) -> Option<(Site, Slot)> {
    let (site, form) = slot_site(draft, |slot, value| is_source(slot) && value.as_imm().is_some())?;
    Some((site, form.slots[site.operand]))
}

pub(super) fn boundary_immediate(draft: &mut Draft) -> Option<()> {
    let (site, slot) = immediate_site(draft)?;
    let value = match draft.dice.below(4) {
        0 => draft.constant(Kind::Any, &slot)?,
        1 => draft.constant(Kind::Identity, &slot)?,
        _ => constants::neighbour(draft.operand(site).as_imm()?, Format::of(slot.ty), &mut draft.dice),
    };
    *draft.operand(site) = Operand::Imm(value);
    Some(())
}

/// Makes an immediate the negative of, or the same as, another immediate or the offset of a stack object.
pub(super) fn cancelling_immediate(draft: &mut Draft) -> Option<()> {
    let (site, _) = immediate_site(draft)?;
    let offsets = draft.function.stack.iter().scan(0, |end: &mut u64, object| {
        let offset = end.next_multiple_of(object.alignment.unwrap_or(1).max(1));
        *end = offset.saturating_add(object.size);
        Some(offset as i64)
    });
    let other = match draft.dice.choose(offsets) {
        Some(offset) => offset,
        None => immediate_site(draft).and_then(|(other, _)| draft.operand(other).as_imm())?,
    };
    *draft.operand(site) = Operand::Imm(if draft.dice.chance(20) { other } else { other.wrapping_neg() });
    Some(())
}

/// Makes a source a constant: an immediate, or a register that a move has just set.
pub(super) fn constant_source(draft: &mut Draft) -> Option<()> {
    let (site, form) = slot_site(draft, |slot, value| is_source(slot) && !matches!(value, Operand::Stack(_)))?;
    let slot = &form.slots[site.operand];
    let old = draft.operand(site).as_imm();
    if old.is_none() && draft.dice.chance(50) {
        *draft.operand(site) = Operand::Imm(draft.constant(Kind::Any, slot)?);
        return Some(());
    }
    let value = old.unwrap_or_else(|| Kind::Any.draw(Format::of(slot.ty), &mut draft.dice));
    let gap =
        draft.dice.choose(draft.gaps().into_iter().filter(|gap| gap.block == site.at.block && *gap <= site.at))?;
    let rule = if slot.ty.bits() == 64 { "move-64" } else { "move-32" };
    let Value::Reg(reg) = draft.expand_at(gap, rule, &[Value::Unset, Value::Imm(value)])?[0] else { return None };
    *draft.operand(Site { at: site.at.next(), ..site }) = Operand::Reg(reg);
    Some(())
}

/// Gives an instruction another encoding, or a like opcode with the same operands.
pub(super) fn sibling_opcode(draft: &mut Draft) -> Option<()> {
    let (site, old) = slot_site(draft, |slot, _| slot.role == Role::Src(0))?;
    let encoding = match old.encoding {
        Encoding::E32 => draft.dice.pick(&[Encoding::E64, Encoding::E64, Encoding::E64, Encoding::Sdwa, Encoding::Dpp]),
        _ => draft.dice.pick(&[Encoding::E32, Encoding::E32, Encoding::E64, Encoding::Sdwa, Encoding::E64Dpp]),
    };
    let new = match old.sibling(encoding, draft.target).filter(|_| encoding != old.encoding && draft.dice.chance(50)) {
        Some(new) => new,
        None => *draft.dice.choose(draft.catalog.siblings(old).iter())?,
    };
    let before = draft.instr(site.at).clone();
    let mut instr = new.build_with(|slot| match (old.operand(&before, slot.role), slot.role) {
        (Some(Operand::Imm(bits)), Role::Mods(source)) => {
            let free = draft.modifier_bits(new, source).bits();
            Some(Operand::Imm(bits & free | i64::from(slot.default) & !free))
        }
        (Some(operand), _) => Some(operand.clone()),
        (None, Role::MaskDst | Role::MaskSrc) => Some(Operand::Reg(crate::draft::read(draft.target.vcc()))),
        (None, Role::Old | Role::Unread) if draft.may_redefine().is_some() => before.operands.first().cloned(),
        (None, Role::Old | Role::Unread) => old.operand(&before, Role::Src(0)).cloned(),
        (None, role) => draft.control_value(role).map(Operand::Imm),
    });
    instr.flags.set(InstrFlags::NOFPEXCEPT, new.is(Traits::MODE));
    draft.tie_preserved(new, &mut instr, None)?;
    *draft.instr_mut(site.at) = instr;
    Some(())
}

pub(super) fn commute(draft: &mut Draft) -> Option<()> {
    let (site, form) = slot_site(draft, |slot, _| slot.role == Role::Src(1))?;
    let first = form.index(Role::Src(0))?;
    match draft.commuted(draft.instr(site.at)).filter(|_| draft.dice.chance(50)) {
        Some(instr) => *draft.instr_mut(site.at) = instr,
        None => draft.instr_mut(site.at).operands.swap(first, site.operand),
    }
    Some(())
}

pub(super) fn flags(draft: &mut Draft) -> Option<()> {
    let fitting = |form: &Form| match form.base().split('_').nth(1) {
        _ if form.is(Traits::MODE) => {
            &[InstrFlags::NSZ, InstrFlags::NNAN, InstrFlags::NINF, InstrFlags::NOFPEXCEPT][..]
        }
        Some("ADD" | "SUB" | "SUBREV" | "MUL" | "LSHL" | "LSHLREV") => &[InstrFlags::NUW, InstrFlags::NSW],
        Some("OR") if !form.is(Traits::WRITES_EXEC) && !form.is(Traits::TERMINATOR) => &[InstrFlags::DISJOINT],
        _ => &[],
    };
    let forms = places(&draft.function)
        .filter_map(|(at, instr)| Some((at, fitting(table::lookup(instr.opcode, draft.target)?))));
    let (at, flags) = draft.dice.choose(forms.filter(|(_, flags)| !flags.is_empty()))?;
    let flag = draft.dice.pick(flags);
    draft.instr_mut(at).flags.toggle(flag);
    Some(())
}

pub(super) fn float_mode(draft: &mut Draft) -> Option<()> {
    slot_site(draft, |slot, _| slot.ty.is_float())?;
    let choice = draft.dice.below(5);
    let info = draft.info();
    let mode = &mut info.mode;
    let switches = match choice {
        0 => vec![&mut mode.ieee],
        1 => vec![&mut mode.dx10_clamp],
        2 => vec![&mut mode.fp32_input_denormals, &mut mode.fp32_output_denormals],
        3 => vec![&mut mode.fp64_fp16_input_denormals, &mut mode.fp64_fp16_output_denormals],
        _ => vec![&mut info.no_signed_zeros],
    };
    switches.into_iter().for_each(|switch| *switch = !*switch);
    Some(())
}
