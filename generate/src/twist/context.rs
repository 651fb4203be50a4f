//! Twists that put something beside the instructions of a function.

use waveproof_mir::{PhysReg, Reg, RegFlags};

use crate::draft::{Draft, flagged};
use crate::expand::Value;
use crate::form::Form;
use crate::place::{self, Place, places};
use crate::shape::Shape;

/// Reads `reg` somewhere. The value is one that an instruction of the function writes, or one that is live across it.
fn live(draft: &mut Draft, reg: PhysReg, writer: &'static str, reader: &'static str) -> Option<()> {
    let (first, last) = draft.span()?;
    let writes =
        |def: &waveproof_mir::RegOperand| def.is_def() && matches!(def.reg, Reg::Phys(def) if def.overlaps(reg));
    let written =
        places(&draft.function).any(|(at, instr)| at.block == last.block && at < last && instr.regs().any(writes));
    draft.expand_at(last, reader, &[])?;
    if !written || draft.dice.chance(40) {
        draft.expand_at(first, writer, &[])?;
    }
    Some(())
}

pub(super) fn scc_live(draft: &mut Draft) -> Option<()> {
    live(draft, PhysReg::SCC, "write-scc", "read-scc")
}

pub(super) fn vcc_live(draft: &mut Draft) -> Option<()> {
    live(draft, PhysReg::VCC, "write-vcc", "read-vcc")
}

pub(super) fn other_reader(draft: &mut Draft) -> Option<()> {
    let defs_only = draft.dice.chance(70);
    let (site, reg) = draft.register_site(|_, reg| reg.is_def() || !defs_only)?;
    let gap = draft.dice.choose(draft.gaps().into_iter().filter(|&gap| gap > site.at))?;
    let mut reg = flagged(reg, RegFlags::empty());
    if draft.dice.chance(20) {
        reg = draft.narrowed(reg, 2)?;
    }
    let reader = draft.dice.pick(&["observe", "use"]);
    draft.expand_at(gap, reader, &[Value::Reg(reg)]).map(drop)
}

/// Writes a register, or a part of it, that the function also uses.
pub(super) fn overwrite(draft: &mut Draft) -> Option<()> {
    let (site, reg) = draft.register_site(|draft, reg| match reg.reg {
        Reg::Virt(_) => draft.form != Form::Ssa,
        other => draft.is_allocatable(other) || other == PhysReg::M0.into(),
    })?;
    let gap = draft.dice.choose(draft.gaps().into_iter().filter(|&gap| gap > site.at))?;
    let mut reg = flagged(reg, RegFlags::empty());
    if draft.dice.chance(50) {
        let halves = if draft.target.true16() && draft.dice.chance(30) { 1 } else { 2 };
        reg = draft.narrowed(reg, halves)?;
    }
    draft.expand_at(gap, "define", &[Value::Reg(reg)]).map(drop)
}

/// Runs some of the instructions with fewer lanes.
pub(super) fn exec_change(draft: &mut Draft) -> Option<()> {
    let (first, last) = draft.span()?;
    let saved = [Value::Reg(draft.fresh_mask())];
    // Once exec is restored, a virtual vector register that was first written in between has undefined lanes.
    if !draft.dice.chance(if draft.form == Form::Ssa { 80 } else { 10 }) {
        draft.expand_at(last, "restore-exec", &saved)?;
    }
    draft.expand_at(first, "narrow-exec", &saved).map(drop)
}

pub(super) fn divergent_branch(draft: &mut Draft) -> Option<()> {
    let (first, mut last) = draft.span()?;
    if draft.form == Form::Ssa || last.block != first.block {
        // In SSA form, what the region writes cannot be read after it.
        last = Place { index: *place::body(&draft.function.blocks[first.block]).end(), ..first };
    }
    let (saved, join) = (Value::Reg(draft.fresh_mask()), draft.new_block_id());
    place::split(&mut draft.function, last, join);
    draft.expand_at(Place { block: last.block + 1, index: 0 }, "endif", &[saved])?;
    draft.expand_at(first, "if", &[saved, Value::Unset, Value::Label(join)]).map(drop)
}

/// Repeats some of the instructions in a loop that the lanes leave at different times.
pub(super) fn divergent_loop(draft: &mut Draft) -> Option<()> {
    let (first, last) = draft.span().filter(|(first, last)| first.block == last.block && draft.form == Form::Ssa)?;
    let (top, turn, left) = (draft.new_block_id(), draft.fresh(Shape::S32, true), draft.fresh_mask());
    let shared = [Value::Label(top), Value::Reg(turn), Value::Unset, Value::Reg(left), Value::Unset];
    let shared = draft.expand_at(last, "end-loop", &shared)?;
    draft.expand_at(first, "loop", &shared[..5]).map(drop)
}

pub(super) fn split_block(draft: &mut Draft) -> Option<()> {
    let (gap, id) = (draft.span()?.1, draft.new_block_id());
    place::split(&mut draft.function, gap, id);
    Some(())
}

pub(super) fn reorder(draft: &mut Draft) -> Option<()> {
    let gaps = draft.gaps();
    let three = draft.dice.choose(gaps.windows(3).filter(|three| three[0].block == three[2].block))?;
    draft.function.blocks[three[0].block].instrs.swap(three[0].index, three[1].index);
    Some(())
}

pub(super) fn bystander(draft: &mut Draft) -> Option<()> {
    let gap = draft.span()?.1;
    draft.expand_at(gap, "any", &[]).map(drop)
}
