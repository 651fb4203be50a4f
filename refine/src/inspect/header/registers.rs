//! The registers that a header sets aside: for the stack, for whole-wave code, and as temporaries of later passes.

use waveproof_isa::abi::{self, AGPR_COPY_KEY, Convention, EXEC_COPY_KEY, Stage, TEMPORARY_KEYS};
use waveproof_isa::decode::{Kind, LaneControl, SpillLanes};
use waveproof_mir::{Function, Instr, PhysReg, Reg, RegFile, RegOperand};

use crate::layout::writes;
use crate::{Pair, Side};

fn operands_in(function: &Function, reg: Reg) -> impl Iterator<Item = &RegOperand> {
    let overlaps = move |own: &&RegOperand| matches!((own.reg, reg), (Reg::Phys(a), Reg::Phys(b)) if a.overlaps(b));
    function.instrs().flat_map(Instr::regs).filter(overlaps)
}

/// Frame layout saves the lanes that are off only of the registers in `wwmReservedRegs`.
pub(super) fn fault(pair: &Pair<'_>) -> Option<&'static str> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let is_written = |reg| after.instrs().any(|instr| writes(instr, Reg::Phys(reg)));
    let is_kept = |reg| abi::whole_wave_registers(after).any(|own| own == reg) || !is_written(reg);
    (pair.stages[1] < Stage::LaidOut && !abi::whole_wave_registers(before).all(is_kept))
        .then_some("a whole-wave register is no longer reserved")
}

/// The key of a temporary in which the output keeps a value. A later pass may overwrite one at any time. The passes
/// that use one leave nothing in it for long, and take a pseudo-instruction away when they do.
pub(super) fn occupied(pair: &Pair<'_>) -> Option<&'static str> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let pseudos = |function: &Function| {
        let kinds = function.instrs().map(|instr| Kind::of(instr.opcode));
        kinds.filter(|kind| matches!(kind, Kind::Copy | Kind::Spill { .. } | Kind::Lanes(LaneControl::CopyAll))).count()
    };
    let is_occupied = |reg| {
        let count = |function, is_def| operands_in(function, reg).filter(|own| own.is_def() == is_def).count();
        count(after, true) > 0 && count(before, true) == 0 && count(after, false) > count(before, false)
    };
    let named = |key| [before, after].into_iter().filter_map(move |function| abi::header_register(function, key));
    let expands = pair.is_laid_out_by_pass() || pseudos(after) < pseudos(before);
    TEMPORARY_KEYS.into_iter().find(|key| !expands && named(key).any(is_occupied))
}

pub(super) fn differing(before: &Function, after: &Function, lays_out: bool) -> Option<&'static str> {
    let (old, new) = before.info.as_ref().zip(after.info.as_ref())?;
    let has_moved = |old: Option<Reg>, new| matches!(old, Some(Reg::Phys(_))) && old != new;
    // Frame layout moves an entry function's descriptor down, to registers that hold nothing.
    let is_free = |reg| lays_out || operands_in(before, reg).next().is_none();
    if has_moved(old.stack_pointer, new.stack_pointer)
        || has_moved(old.frame_offset, new.frame_offset)
        || (has_moved(old.scratch_rsrc, new.scratch_rsrc)
            && !(old.is_entry_function && new.scratch_rsrc.is_none_or(is_free)))
    {
        return Some("of a stack register");
    }
    let mut added = new.wwm_reserved.iter().filter(|reg| !old.wwm_reserved.contains(reg));
    if !lays_out && !added.all(|&reg| may_be_moved(before, reg)) {
        return Some("wwmReservedRegs");
    }
    // It also picks the temporaries. A test that uses the usual one loses what it holds.
    let gains_frame = after.frame.stack_size > before.frame.stack_size
        || abi::stack_operands(before).count() > abi::stack_operands(after).count();
    TEMPORARY_KEYS.into_iter().find(|key| match (abi::header_register(before, key), abi::header_register(after, key)) {
        (old, Some(new)) => old != Some(new) && !gains_frame && operands_in(before, new).next().is_some(),
        (old, None) => old.is_some() && needs_temporary(after, key),
    })
}

/// The key of a new temporary that holds something although no operand need name it. One has to be an ordinary register
/// with no other role, and callee-saved only while frame layout can still move or save it.
pub(super) fn unfit_temporary(pair: &Pair<'_>) -> Option<&'static str> {
    let (before, after, frame) = (pair.function(Side::Before), pair.function(Side::After), &pair.programs[1].frame);
    let convention = Convention::of(before);
    let link = (convention != Convention::None).then_some(abi::RETURN_ADDRESS.into());
    // Selection parks an entry function's descriptor in the highest SGPRs too, until layout moves it down.
    let descriptor = frame.descriptor.filter(|_| !frame.is_bottom || pair.stages[1] == Stage::LaidOut);
    let roles = [Some(frame.stack_register), Some(frame.frame_register), descriptor, link].into_iter().flatten();
    let taken = Vec::from_iter(roles.chain(abi::whole_wave_registers(after).map(Reg::from)).flat_map(abi::dwords));
    let is_owed = |dword| pair.stages[0] == Stage::LaidOut && convention.preserves(dword, pair.target);
    TEMPORARY_KEYS.into_iter().find(|&key| {
        let file = if key == AGPR_COPY_KEY { RegFile::Vgpr } else { RegFile::Sgpr };
        let is_free = |dword: PhysReg| dword.file == file && !taken.contains(&dword) && !is_owed(dword);
        let new = abi::header_register(after, key).filter(|new| abi::header_register(before, key) != Some(*new));
        before.info.is_some() && !new.into_iter().flat_map(abi::dwords).all(is_free)
    })
}

/// Frame layout renames the whole-wave registers. So one may be reserved only if it is unused or holds whole-wave values,
/// and no call or exit finds it by its name.
fn may_be_moved(function: &Function, reg: PhysReg) -> bool {
    let names = |instr: &&Instr| instr.regs().any(|own| matches!(own.reg, Reg::Phys(own) if own.overlaps(reg)));
    let users = || function.instrs().filter(names);
    let fills_wave = |instr: &Instr| match Kind::of(instr.opcode) {
        Kind::Spill { lanes, .. } => lanes == SpillLanes::All,
        Kind::Lanes(LaneControl::CopyAll | LaneControl::SetInactive) => true,
        _ => ["SI_SPILL_S32_TO_VGPR", "V_WRITELANE_B32"].contains(&instr.opcode.as_str()),
    };
    users().next().is_none()
        || (users().any(fills_wave) && !users().any(|it| matches!(Kind::of(it.opcode), Kind::Call | Kind::Exit(_))))
}

fn needs_temporary(function: &Function, key: &str) -> bool {
    let moves_all_lanes = |instr: &Instr| {
        matches!(Kind::of(instr.opcode), Kind::Spill { lanes: SpillLanes::All, .. } | Kind::Lanes(LaneControl::CopyAll))
    };
    key == AGPR_COPY_KEY || (key == EXEC_COPY_KEY && function.instrs().any(moves_all_lanes))
}
