//! Gives undefined inputs a value.

use std::collections::{BTreeSet, HashSet};

use waveproof_isa::decode::Kind;
use waveproof_mir::{Block, Function, Instr, Reg, RegFile, RegFlags, RegOperand};

use super::{covers, definer, is_debug, is_phi, nop, overlap, start_of};

pub(super) fn define(function: &mut Function) {
    let meant = meant_to_be_undefined(function);
    for instr in function.blocks.iter_mut().flat_map(|block| &mut block.instrs) {
        if Kind::of(instr.opcode) == Kind::ImplicitDef && !instr.regs().any(|operand| meant.contains(&operand.reg)) {
            *instr = Instr { in_bundle: instr.in_bundle, ..nop(instr.regs().copied()) };
        }
    }
    define_virtual(function, &meant);
    for (index, block) in function.blocks.iter_mut().enumerate() {
        define_physical(block, index == 0);
    }
}

/// Virtual registers whose only use is as the `old` operand of DPP, where undefined is the ordinary case.
fn meant_to_be_undefined(function: &Function) -> HashSet<Reg> {
    let (mut old, mut other) = (HashSet::new(), HashSet::new());
    for instr in function.instrs() {
        let is_dpp_move = instr.opcode.starts_with("V_MOV_") && instr.opcode.to_ascii_lowercase().contains("_dpp");
        for (index, operand) in instr.regs().filter(|operand| !operand.is_def()).enumerate() {
            let is_old = is_dpp_move && index == 0 && matches!(operand.reg, Reg::Virt(_));
            if is_old { &mut old } else { &mut other }.insert(operand.reg);
        }
    }
    &old - &other
}

/// Defines, at entry, the virtual registers that nothing defines.
fn define_virtual(function: &mut Function, meant: &HashSet<Reg>) {
    let defined: HashSet<Reg> = function.instrs().flat_map(Instr::regs).filter(|r| r.is_def()).map(|r| r.reg).collect();
    let mut missing = BTreeSet::new();
    for instr in function.blocks.iter_mut().flat_map(|block| &mut block.instrs).filter(|instr| !is_debug(instr)) {
        for operand in instr.regs_mut().filter(|operand| matches!(operand.reg, Reg::Virt(_))) {
            if !defined.contains(&operand.reg) && !meant.contains(&operand.reg) {
                operand.flags.remove(RegFlags::UNDEF | RegFlags::KILLED);
                missing.insert(operand.reg);
            }
        }
    }
    if let Some(entry) = function.blocks.first_mut() {
        let at = start_of(entry);
        entry.instrs.splice(at..at, missing.into_iter().map(|reg| definer([reg])));
    }
}

/// Turns each `undef` read into a read of the last write in the block, or of a value that the block starts with.
fn define_physical(block: &mut Block, is_entry: bool) {
    let mut missing: Vec<Reg> = Vec::new();
    for at in 0..block.instrs.len() {
        let (earlier, [instr, ..]) = block.instrs.split_at_mut(at) else { continue };
        if is_debug(instr) || is_phi(instr) {
            continue;
        }
        for operand in instr.regs_mut().filter(|operand| operand.is_undef() && !operand.is_def()) {
            let Reg::Phys(reg) = operand.reg else { continue };
            if matches!(reg.file, RegFile::Exec | RegFile::Mode | RegFile::Null) {
                continue;
            }
            match revive(earlier, operand.reg) {
                Source::Clobbered => continue,
                Source::Written => {}
                Source::Entry => {
                    let mut known = block.liveins.iter().map(|(reg, _)| reg).chain(&missing);
                    if !known.any(|known| covers(*known, operand.reg)) {
                        missing.push(operand.reg);
                    }
                }
            }
            operand.flags.remove(RegFlags::UNDEF | RegFlags::KILLED);
        }
    }
    if is_entry {
        block.liveins.extend(missing.into_iter().map(|reg| (reg, None)));
    } else if !missing.is_empty() {
        block.instrs.insert(start_of(block), definer(missing));
    }
}

enum Source {
    Written,
    Entry,
    /// A call lies between.
    Clobbered,
}

/// Keeps `reg` live to the end of `instrs`, and says where its value comes from.
fn revive(instrs: &mut [Instr], reg: Reg) -> Source {
    for instr in instrs.iter_mut().rev() {
        let writes = |operand: &RegOperand| operand.is_def() && covers(operand.reg, reg);
        let is_written = instr.regs().any(writes);
        if !is_written && super::results::is_call(instr) {
            return Source::Clobbered;
        }
        for operand in instr.regs_mut().filter(|operand| overlap(operand.reg, reg)) {
            operand.flags.remove(if is_written { RegFlags::DEAD } else { RegFlags::DEAD | RegFlags::KILLED });
        }
        if is_written {
            return Source::Written;
        }
    }
    Source::Entry
}
