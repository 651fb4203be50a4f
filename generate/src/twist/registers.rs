//! Twists that change which registers the instructions name.

use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand, Span, SubReg};

use crate::draft::{Draft, flagged, part, read};
use crate::expand::Value;
use crate::form::Form;
use crate::place::Place;
use crate::shape::{Bank, Shape};

fn virtual_site(draft: &mut Draft) -> Option<(Reg, Shape)> {
    let (_, reg) = draft
        .register_site(|draft, reg| matches!(reg.reg, Reg::Virt(_)) && (draft.form != Form::Ssa || !reg.is_def()))?;
    Some((reg.reg, Shape::of(reg.reg, &draft.function)?))
}

/// The value of a 32-bit move of an immediate.
fn moved_constant(instr: &Instr) -> Option<i64> {
    (instr.opcode == "S_MOV_B32" || instr.opcode.starts_with("V_MOV_B32_e")).then(|| instr.operands[1].as_imm())?
}

/// Makes a register a subregister of a wider one: of a constant, of an input or of a REG_SEQUENCE.
pub(super) fn part_of_wider(draft: &mut Draft) -> Option<()> {
    let (reg, shape) = virtual_site(draft)?;
    let def = draft.def_of(reg);
    let constant = def.and_then(|def| moved_constant(draft.instr(def))).filter(|_| draft.dice.chance(80));
    let factor = if constant.is_none() && shape.halves == 2 && draft.dice.chance(20) { 4 } else { 2 };
    let wide_shape = Some(shape.resized(shape.halves * factor)).filter(|wide| wide.exists(draft.target))?;
    let wide = draft.fresh(wide_shape, false);
    let sub = draft.dice.choose(wide_shape.parts(shape.halves, draft.target).filter(|sub| {
        // The elements of a REG_SEQUENCE do not overlap.
        def.is_none() || draft.form != Form::Ssa || sub.0.start % shape.halves == 0
    }))?;
    draft.rename(reg, part(wide, sub)?)?;
    match (def, constant) {
        (Some(def), Some(value)) => {
            // In the half that is read, the idiom still matches. In the other, it only seems to.
            let in_low_half = (sub.0.start == 0) != draft.dice.chance(40);
            let other = draft.any_constant();
            let (low, high) = if in_low_half { (value, other) } else { (other, value) };
            draft.function.blocks[def.block].instrs.remove(def.index);
            draft.expand_at(def, "move-64", &[Value::Reg(wide), Value::Imm(high << 32 | low & 0xffff_ffff)])?;
        }
        (Some(def), None) if draft.form == Form::Ssa => {
            let written =
                draft.instr_mut(def).regs_mut().find(|written| written.is_def() && written.reg == wide.reg)?;
            (written.reg, written.sub) = (reg, None);
            let mut operands = vec![Operand::Reg(flagged(wide, RegFlags::DEF))];
            for index in (0..factor).map(|index| SubReg(Span { start: index * shape.halves, len: shape.halves })) {
                let element = if index == sub { read(reg) } else { draft.fresh(shape, false) };
                operands.extend([Operand::Reg(element), Operand::SubReg(index)]);
            }
            let gap = draft.gaps().into_iter().find(|gap| gap.block == def.block && *gap > def)?;
            draft.insert(gap, Instr::new("REG_SEQUENCE", operands));
        }
        _ => {}
    }
    if draft.dice.chance(35) { other_part(draft) } else { Some(()) }
}

/// Makes an operand name a neighbour of the subregister that it, or another operand, names.
pub(super) fn other_part(draft: &mut Draft) -> Option<()> {
    let (mut site, reg) = draft.register_site(|_, reg| reg.sub.is_some() && !reg.is_def())?;
    let sub = reg.sub?;
    let others = Shape::of(reg.reg, &draft.function)?.parts(sub.0.len, draft.target).filter(|other| *other != sub);
    let sub = Some(draft.dice.choose(others)?);
    if draft.dice.chance(40) {
        let shape = draft.shape(&reg);
        site = draft.register_site(|draft, other| !other.is_def() && draft.shape(other) == shape)?.0;
    }
    draft.retarget(site, RegOperand { sub, ..reg })
}

/// Makes an instruction read a value that it, or another instruction, already uses.
pub(super) fn same_register(draft: &mut Draft) -> Option<()> {
    let (site, old) = draft.use_site()?;
    let halves = draft.shape(&old)?.halves;
    let candidates = if draft.dice.chance(50) {
        let own = draft.instr(site.at).explicit().iter().filter_map(Operand::as_reg);
        own.filter(|reg| !reg.is_def() || draft.form != Form::Ssa).copied().collect()
    } else {
        draft.values_at(site.at)
    };
    let new = draft.dice.choose(candidates.into_iter().filter(|reg| (reg.reg, reg.sub) != (old.reg, old.sub)))?;
    let new = draft.narrowed(new, halves)?;
    draft.retarget(site, new)
}

/// Gives two values the same register, or tuples that overlap.
pub(super) fn overlap(draft: &mut Draft) -> Option<()> {
    draft.may_redefine()?;
    let (site, first) = draft.register_site(|_, reg| matches!(reg.reg, Reg::Virt(_)))?;
    let shape = Shape::of(first.reg, &draft.function)?;
    let candidates = if draft.dice.chance(60) {
        draft.instr(site.at).explicit().iter().filter_map(Operand::as_reg).map(|reg| read(reg.reg)).collect()
    } else {
        draft.values_at(site.at)
    };
    let same_file = |other: &RegOperand| {
        let writable = matches!(other.reg, Reg::Virt(_)) || draft.is_allocatable(other.reg);
        writable && other.reg != first.reg && draft.shape(other).is_some_and(|other| other.bank == shape.bank)
    };
    let candidates: Vec<RegOperand> = candidates.into_iter().filter(same_file).collect();
    let second = draft.dice.choose(candidates.into_iter())?;
    let other = draft.shape(&second)?;
    if draft.form == Form::Physical && matches!(second.reg, Reg::Virt(_)) && shape.halves.min(other.halves) > 2 {
        let step = shape.alignment(draft.target).max(other.alignment(draft.target));
        let shift = step * draft.dice.below(usize::from(shape.halves.div_ceil(step)) + 1) as u16 % shape.halves;
        let room = shape.resized(shape.halves.max(shift + other.halves).max(8));
        let room = read(draft.allocate(&mut draft.allocator(0), room)?);
        draft.rename(first.reg, part(room, SubReg(Span { start: 0, len: shape.halves }))?)?;
        return draft.rename(second.reg, part(room, SubReg(Span { start: shift, len: other.halves }))?);
    }
    let (narrow, wide) = if shape.halves <= other.halves { (first, second) } else { (second, read(first.reg)) };
    matches!(narrow.reg, Reg::Virt(_)).then_some(())?;
    let to = draft.narrowed(wide, shape.halves.min(other.halves))?;
    draft.rename(narrow.reg, to)
}

/// Moves a value to another register file, or a scalar to a narrower class.
pub(super) fn other_bank(draft: &mut Draft) -> Option<()> {
    let (reg, shape) = virtual_site(draft)?;
    let banks = [Bank::Scalar, Bank::Vgpr, Bank::Scalar, Bank::Vgpr, Bank::Agpr, Bank::Vector];
    let shapes = banks.into_iter().map(|bank| Shape { bank, ..shape });
    let shapes = shapes.filter(|new| new.exists(draft.target) && (new.is_scalar() || *new != shape));
    let new = draft.dice.choose(shapes)?;
    let new = draft.fresh(new, shape.is_scalar());
    draft.rename(reg, new)
}

pub(super) fn through_copy(draft: &mut Draft) -> Option<()> {
    let (site, reg) = draft.use_site()?;
    let gap = Place {
        index: site.at.index.min(draft.gaps().into_iter().rfind(|gap| gap.block == site.at.block)?.index),
        ..site.at
    };
    let length = draft.function.blocks[gap.block].instrs.len();
    let values = draft.expand_at(gap, "copy", &[Value::Unset, Value::Reg(flagged(reg, RegFlags::empty()))])?;
    let Value::Reg(copy) = values[0] else { return None };
    let index = site.at.index + draft.function.blocks[gap.block].instrs.len() - length;
    draft.retarget(super::Site { at: Place { index, ..site.at }, ..site }, copy)
}

/// Keeps a scalar in VCC or M0, reads exec in its place, or keeps a value in a physical register before allocation.
pub(super) fn special_register(draft: &mut Draft) -> Option<()> {
    let (reg, shape) = virtual_site(draft)?;
    let in_file = |file, start| PhysReg { file, span: Span { start, len: shape.halves } };
    let to = match draft.dice.below(5) {
        0 | 1 if shape.is_scalar() && shape.halves <= 4 => in_file(RegFile::Vcc, 0),
        2 if shape == Shape::S32 => draft.dice.pick(&[PhysReg::M0, in_file(RegFile::Vcc, 2)]),
        3 if shape == Shape::mask(draft.target) && draft.def_of(reg).is_none() => draft.target.exec(),
        _ if draft.form != Form::Physical && draft.dice.chance(50) => draft.allocate(&mut draft.allocator(0), shape)?,
        _ => return None,
    };
    draft.rename(reg, read(to))
}

/// Rare, since a difference that follows from an undefined value often has no verdict.
pub(super) fn undefined(draft: &mut Draft) -> Option<()> {
    draft.dice.chance(30).then_some(())?;
    let (site, reg) = draft.use_site()?;
    let shape = draft.shape(&reg)?;
    let undefined = draft.fresh(shape, true);
    draft.retarget(site, undefined)?;
    if draft.dice.chance(50) {
        draft.operand(site).as_reg_mut()?.flags |= RegFlags::UNDEF;
    } else {
        let def = Instr::new("IMPLICIT_DEF", vec![Operand::Reg(flagged(undefined, RegFlags::DEF))]);
        draft.insert(Place { block: 0, index: 0 }, def);
    }
    Some(())
}
