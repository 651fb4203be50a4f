//! To LLVM's liveness a vector write ends the value before it. On the hardware it may keep the inactive lanes of that, or
//! one half. An output that counts on those has to list the old value as a use.

use waveproof_isa::decode::{Footprint, Kind, Part};
use waveproof_isa::liveness::{Liveness, RegSet};
use waveproof_isa::table;
use waveproof_machine::Program;
use waveproof_mir::{Instr, PhysReg, RegFlags};

use super::implicit::vector_result;
use super::likes::unexcused;
use crate::{Outcome, Pair, Verdict, layout};

pub(super) fn objection(pair: &Pair<'_>, changes_lanes: bool) -> Option<Outcome> {
    // No result counts in the helper lanes that `si-wqm` turns off.
    let keeps_lanes = changes_lanes && !pair.programs[0].needs_helpers();
    let found = keeps_lanes.then(|| unexcused(pair, shadowing)).flatten();
    let instr = found.or_else(|| unexcused(pair, |program| seemingly_dead(program, keeps_lanes)))?;
    Some(Outcome::because(Verdict::Unknown, "a vector write may keep a value that it does not list").at(instr))
}

fn written(program: &Program<'_>, instr: &Instr) -> Option<Part> {
    let is_write = !matches!(Kind::of(instr.opcode), Kind::Inert(_) | Kind::ImplicitDef | Kind::Kill);
    Part::of(vector_result(program, instr).filter(|_| is_write)?, program.function)
}

/// The writes of a whole virtual register that the allocator may give a register of their own, since no branch skips them.
fn shadowing<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let (function, graph, mut found) = (program.function, &program.graph, Vec::new());
    let (mut earlier_writes, mut is_narrowed) = (RegSet::default(), false);
    for (block, earlier) in function.blocks.iter().zip(&graph.predecessors) {
        is_narrowed &= matches!(earlier[..], [only] if graph.successors[only].len() == 1);
        for instr in &block.instrs {
            let widens = || instr.opcode.starts_with("S_OR_") || instr.opcode == "SI_END_CF";
            is_narrowed |= layout::writes(instr, PhysReg::EXEC.into()) && !widens();
            let is_whole = || instr.regs().next().is_some_and(|def| def.is_virtual() && def.sub.is_none());
            let Some(part) = written(program, instr).filter(|_| is_whole()) else { continue };
            let is_listed = || Footprint::listed(instr, function).reads(part);
            found.extend((is_narrowed && earlier_writes.meets(part) && !is_listed()).then_some(instr));
            earlier_writes.insert(part);
        }
    }
    found
}

/// The writes that a later pass would delete, although what overwrites them may hand a part of their value on.
fn seemingly_dead<'f>(program: &Program<'f>, keeps_lanes: bool) -> Vec<&'f Instr> {
    let (function, mut found) = (program.function, Vec::new());
    let is_half = |instr: &Instr| {
        table::lookup(instr.opcode, program.target)
            .and_then(|form| form.slots.first())
            .is_some_and(|it| it.ty.bits() == 16)
    };
    let kept = |instr: &Instr| (keeps_lanes || is_half(instr)).then(|| written(program, instr)).flatten();
    if function.instrs().all(|instr| kept(instr).is_none()) || !overwrites(program) {
        return found;
    }
    let keeping = |instr: &Instr| {
        let (mut footprint, kept) = (Footprint::listed(instr, function), kept(instr));
        footprint.writes.retain(|part| Some(*part) != kept);
        footprint
    };
    let [listed, real] = [Liveness::listed(function, &program.graph), Liveness::of(function, &program.graph, keeping)];
    for ((block, mut listed), mut real) in function.blocks.iter().zip(listed.live_out).zip(real.live_out) {
        for instr in block.instrs.iter().rev() {
            let says_dead = || instr.regs().next().is_some_and(|def| def.flags.contains(RegFlags::DEAD));
            let is_hidden = |part| real.meets(part) && !listed.meets(part) && !says_dead();
            found.extend(written(program, instr).is_some_and(is_hidden).then_some(instr));
            listed.step_back(&Footprint::listed(instr, function));
            real.step_back(&keeping(instr));
        }
    }
    found
}

fn overwrites(program: &Program<'_>) -> bool {
    let mut earlier = RegSet::default();
    program.function.instrs().filter_map(|instr| written(program, instr)).any(|part| {
        let is_again = earlier.meets(part);
        earlier.insert(part);
        is_again
    })
}
