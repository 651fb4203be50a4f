//! The registers that a header sets aside: for the stack, for whole-wave code, and as temporaries of later passes.

use waveproof_isa::abi::{self, AGPR_COPY_KEY, EXEC_COPY_KEY, Stage, TEMPORARY_KEYS};
use waveproof_isa::decode::{Kind, LaneControl, SpillLanes};
use waveproof_mir::{Function, Instr, Reg, RegOperand};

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

pub(super) fn differing(before: &Function, after: &Function) -> Option<&'static str> {
    let (old, new) = before.info.as_ref().zip(after.info.as_ref())?;
    let has_moved = |old: Option<Reg>, new| matches!(old, Some(Reg::Phys(_))) && old != new;
    // Frame layout moves an entry function's descriptor down.
    if has_moved(old.stack_pointer, new.stack_pointer)
        || has_moved(old.frame_offset, new.frame_offset)
        || (has_moved(old.scratch_rsrc, new.scratch_rsrc) && !old.is_entry_function)
    {
        return Some("of a stack register");
    }
    // It also picks the temporaries. A test that uses the usual one loses what it holds.
    let gains_frame = after.frame.stack_size > before.frame.stack_size
        || abi::stack_operands(before).count() > abi::stack_operands(after).count();
    TEMPORARY_KEYS.into_iter().find(|key| match (abi::header_register(before, key), abi::header_register(after, key)) {
        (old, Some(new)) => old != Some(new) && !gains_frame && operands_in(before, new).next().is_some(),
        (old, None) => old.is_some() && needs_temporary(after, key),
    })
}

fn needs_temporary(function: &Function, key: &str) -> bool {
    let moves_all_lanes = |instr: &Instr| {
        matches!(Kind::of(instr.opcode), Kind::Spill { lanes: SpillLanes::All, .. } | Kind::Lanes(LaneControl::CopyAll))
    };
    key == AGPR_COPY_KEY || (key == EXEC_COPY_KEY && function.instrs().any(moves_all_lanes))
}
