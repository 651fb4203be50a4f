//! Until layout a frame index is a whole address, which will then be made from the stack and scratch registers. So each
//! of those may get no value but the one that it had at entry, or one that the input gives it.

use rustc_hash::FxHashSet;
use waveproof_isa::abi::{self, BASE_POINTER, FLAT_SCRATCH, Stage};
use waveproof_machine::Program;
use waveproof_mir::{PhysReg, Reg};

use super::{has_virtual_registers, is_dynamic};
use crate::{Obligations, Outcome, Runs, Side, Verdict};

impl<'d> Obligations<'d> {
    pub(super) fn frame_bases(&mut self, runs: &Runs<'_, 'd>) {
        let (Program { function, frame, reserved, .. }, layout) = (&runs.pair.programs[1], runs.layout);
        let [given, made] = [Side::Before, Side::After].map(|side| &runs.of(side).base_writes);
        if made.is_empty() || runs.pair.stages[1] == Stage::LaidOut {
            return;
        }
        let at_entry = |dword: PhysReg| {
            let set = layout.stack_pointer.filter(|_| frame.stack_register == dword.into());
            set.unwrap_or_else(|| layout.at_entry(dword.into())[0]).id()
        };
        let given = given.iter().map(|&(_, dword, value)| (dword, value));
        let given = FxHashSet::from_iter(given.filter(|&(dword, value)| value != at_entry(dword)));
        let is_reserved = |reg: &Reg| matches!(reg, Reg::Phys(reg) if reserved.contains((*reg).into()));
        let of_indexes = [
            // With dynamic allocations they count from the frame register.
            Some(frame.stack_register).filter(|_| !is_dynamic(function)),
            Some(frame.frame_register).filter(|_| !frame.is_bottom),
            frame.descriptor,
            Some(FLAT_SCRATCH.into()).filter(|_| runs.pair.target.flat_scratch()),
        ];
        // The allocator may yet spill anywhere. A test that keeps its own values in such a register counts on no spills.
        let (has_indexes, may_spill) =
            (abi::stack_operands(function).next().is_some(), has_virtual_registers(function));
        let is_needed = |dword: &PhysReg| has_indexes || (may_spill && given.iter().all(|(own, _)| own != dword));
        let of_indexes = of_indexes.into_iter().flatten().flat_map(abi::dwords).filter(is_needed);
        // The epilogue takes the stack register from one of these.
        let of_epilogue = [
            Some(frame.frame_register).filter(is_reserved),
            Some(BASE_POINTER.into()).filter(|_| abi::has_base_pointer(function)),
        ];
        let of_epilogue = of_epilogue.into_iter().flatten().flat_map(abi::dwords);
        let bases = Vec::from_iter(of_indexes.chain(of_epilogue));
        let is_new =
            |dword, value| bases.contains(&dword) && value != at_entry(dword) && !given.contains(&(dword, value));
        if let Some((instr, ..)) = made.iter().find(|&&(_, dword, value)| is_new(dword, value)) {
            let reason = "a register that frame indexes will count from is written";
            self.object(Outcome::because(Verdict::Unknown, reason).at(instr));
        }
    }
}
