//! Makes an edited function consistent again: every read has a value, and liveness lists and flags are true.

use std::collections::BTreeMap;

use waveproof_isa::decode::{Footprint, Part, Storage};
use waveproof_isa::flow::Graph;
use waveproof_isa::liveness::{Liveness, RegSet};
use waveproof_mir::{Function, Instr, MemFlags, PhysReg, Reg, RegFile, RegFlags, RegOperand, VReg, VRegInfo};

use super::blocks::{is_branch, is_observer, renumber_blocks};
use super::inputs::{add_input, is_reserved};

/// An `undef` def of a subregister does not end the life of the other parts, so every part that is read and never
/// written is live into the function.
pub(crate) fn liveness_of(function: &Function) -> Liveness {
    Liveness::listed(function, &Graph::of(function))
}

/// The virtual registers of which `live` holds a part that `other` lacks.
fn virtuals_beyond(live: &RegSet, other: &RegSet) -> Vec<VReg> {
    let is_new = |half: &Part| matches!(half.storage, Storage::Virtual(_)) && !other.meets(*half);
    live.halves().into_iter().filter(is_new).collect::<RegSet>().virtuals()
}

/// `undefined` is what the function read without a def before it was edited. Anything else that it now reads without
/// a def becomes an input. `None` where that cannot be done.
pub(crate) fn repair(function: &mut Function, undefined: &RegSet) -> Option<()> {
    let mut liveness = liveness_of(function);
    let missing = virtuals_beyond(liveness.live_in.first()?, undefined);
    if !missing.is_empty() {
        missing.into_iter().rev().try_for_each(|reg| add_input(function, reg))?;
        liveness = liveness_of(function);
    }
    if function.tracks_reg_liveness {
        add_liveins(function, &liveness);
    }
    clear_false_flags(function, &liveness);
    mark_first_partial_defs(function);
    Some(())
}

fn add_liveins(function: &mut Function, liveness: &Liveness) {
    for (at, live) in liveness.live_in.iter().enumerate() {
        for dword in live.dwords() {
            let listed = |(reg, _): &(Reg, _)| matches!(reg, Reg::Phys(reg) if reg.span.contains(dword.span) && reg.file == dword.file);
            if !is_reserved(function, dword) && !function.blocks[at].liveins.iter().any(listed) {
                let named = widest_mention(function, dword);
                function.blocks[at].liveins.push((named.into(), None));
            }
        }
    }
}

/// `$vgpr0_vgpr1` reads better than its two dwords, where the function only ever names it whole.
fn widest_mention(function: &Function, dword: PhysReg) -> PhysReg {
    let mut mentions = function.instrs().flat_map(Instr::regs).filter_map(|operand| match operand.reg {
        Reg::Phys(reg) if reg.overlaps(dword) => Some(reg),
        _ => None,
    });
    let first = mentions.next().filter(|first| first.span.contains(dword.span));
    first.filter(|first| mentions.all(|other| other == *first)).unwrap_or(dword)
}

pub(crate) fn drop_unused_liveins(function: &mut Function) {
    let liveness = liveness_of(function);
    let is_live = |live: &RegSet, reg: &Reg| match reg {
        Reg::Phys(reg) => live.dwords().iter().any(|dword| dword.overlaps(*reg)),
        _ => true,
    };
    function.liveins.retain(|(reg, _)| liveness.live_in.first().is_some_and(|live| is_live(live, reg)));
    for (block, live) in function.blocks.iter_mut().zip(&liveness.live_in) {
        block.liveins.retain(|(reg, _)| is_live(live, reg));
    }
}

fn clear_false_flags(function: &mut Function, liveness: &Liveness) {
    for (at, live_out) in liveness.live_out.iter().enumerate() {
        let mut live = live_out.clone();
        let mut instrs = std::mem::take(&mut function.blocks[at].instrs);
        for instr in instrs.iter_mut().rev() {
            clear_flag(function, instr, &live, RegFlags::DEAD);
            let footprint = Footprint::listed(instr, function);
            footprint.writes.iter().for_each(|&part| live.remove(part));
            clear_flag(function, instr, &live, RegFlags::KILLED);
            live.step_back(&footprint);
        }
        function.blocks[at].instrs = instrs;
    }
}

fn clear_flag(function: &Function, instr: &mut Instr, live: &RegSet, flag: RegFlags) {
    for operand in instr.regs_mut().filter(|operand| operand.flags.contains(flag)) {
        // These flags speak of a whole virtual register. Exec is always live, whatever its defs say.
        let is_exec = matches!(operand.reg, Reg::Phys(reg) if reg.file == RegFile::Exec);
        if !is_exec && Part::whole(operand.reg, function).is_some_and(|whole| live.meets(whole)) {
            operand.flags.remove(flag);
        }
    }
}

/// A def of a subregister reads the rest of the register unless it is `undef`, which the first one cannot do.
fn mark_first_partial_defs(function: &mut Function) {
    let mut defined = Vec::new();
    let operands = function.blocks.iter_mut().flat_map(|block| &mut block.instrs).flat_map(Instr::regs_mut);
    for def in operands.filter(|operand| operand.is_def() && matches!(operand.reg, Reg::Virt(_))) {
        if !defined.contains(&def.reg) {
            defined.push(def.reg);
            def.flags.set(RegFlags::UNDEF, def.sub.is_some());
        }
    }
}

/// Removes instructions whose results nothing reads.
pub(crate) fn sweep(function: &mut Function) {
    loop {
        let count = function.instrs().count();
        for (at, mut live) in liveness_of(function).live_out.into_iter().enumerate() {
            let mut instrs = std::mem::take(&mut function.blocks[at].instrs);
            instrs.reverse();
            instrs.retain(|instr| {
                let footprint = Footprint::listed(instr, function);
                let needed = has_effect(instr) || footprint.writes.iter().any(|&part| live.meets(part));
                if needed {
                    live.step_back(&footprint);
                }
                needed
            });
            instrs.reverse();
            function.blocks[at].instrs = instrs;
        }
        if function.blocks.len() == 1 || function.instrs().count() == count {
            return;
        }
    }
}

pub(crate) fn has_effect(instr: &Instr) -> bool {
    let controls =
        |def: &RegOperand| matches!(def.reg, Reg::Phys(reg) if matches!(reg.file, RegFile::Exec | RegFile::Mode));
    let mut defs = instr.regs().filter(|reg| reg.is_def()).peekable();
    defs.peek().is_none()
        || defs.any(controls)
        || is_branch(instr)
        || is_observer(instr)
        || instr.in_bundle
        || instr.mem.iter().any(|mem| mem.flags.contains(MemFlags::STORE))
}

/// Numbers blocks and virtual registers as `llc` does when it reads them, so that its output keeps the names.
pub(crate) fn renumber(function: &mut Function) {
    renumber_blocks(function);
    let mut names: BTreeMap<VReg, VReg> = BTreeMap::new();
    let mut rename = |reg: &mut VReg| {
        let next = VReg(names.len() as u32);
        *reg = *names.entry(*reg).or_insert(next);
    };
    function.liveins.iter_mut().filter_map(|(_, reg)| reg.as_mut()).for_each(&mut rename);
    for operand in function.blocks.iter_mut().flat_map(|block| &mut block.instrs).flat_map(Instr::regs_mut) {
        if let Reg::Virt(reg) = &mut operand.reg {
            rename(reg);
        }
    }
    let declared = std::mem::take(&mut function.vregs).into_iter();
    function.vregs =
        declared.filter_map(|(old, info)| Some((*names.get(&old)?, VRegInfo { name: None, ..info }))).collect();
}
