//! To LLVM's liveness a vector write ends the value before it. On the hardware it may keep the inactive lanes of that, or
//! one half. An output that counts on those has to list the old value as a use.

use waveproof_isa::decode::{Footprint, Kind, LaneControl, Part, Storage};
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
    let instr = found.or_else(|| {
        let new = Some(hidden(&pair.programs[1], keeps_lanes)).filter(|new| !new.is_empty())?;
        let given = RegSet::from_iter(hidden(&pair.programs[0], keeps_lanes).into_iter().map(|it| it.part));
        // A pass may give such a write other opcodes, but keeps its physical register.
        let is_old = |part: Part| matches!(part.storage, Storage::File(_)) && given.meets(part);
        new.iter().any(|it| it.is_whole && !is_old(it.part)).then_some(())?;
        unexcused(pair, |program| {
            hidden(program, keeps_lanes)
                .iter()
                .filter(|it| it.is_whole && !is_old(it.part))
                .map(|it| it.instr)
                .collect()
        })
    })?;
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
        // The lanes that a kill turns off do not come back.
        let kills = block.instrs.iter().any(|instr| Kind::of(instr.opcode) == Kind::Lanes(LaneControl::EndUnlessScc));
        for instr in &block.instrs {
            let widens = || instr.opcode.starts_with("S_OR_") || instr.opcode == "SI_END_CF";
            let is_kill = || kills && instr.opcode.starts_with("S_ANDN2_");
            is_narrowed |= layout::writes(instr, PhysReg::EXEC.into()) && !widens() && !is_kill();
            let is_whole = || instr.regs().next().is_some_and(|def| def.is_virtual() && def.sub.is_none());
            let Some(part) = written(program, instr).filter(|_| is_whole()) else { continue };
            let is_listed = || Footprint::listed(instr, function).reads(part);
            found.extend((is_narrowed && earlier_writes.meets(part) && !is_listed()).then_some(instr));
            earlier_writes.insert(part);
        }
    }
    found
}

/// A write of which some seems dead, although what overwrites that may hand it on.
struct Hidden<'f> {
    instr: &'f Instr,
    part: Part,
    /// All seems dead, so that a later pass would delete it.
    is_whole: bool,
}

fn hidden<'f>(program: &Program<'f>, keeps_lanes: bool) -> Vec<Hidden<'f>> {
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
    let real = Liveness::of(function, &program.graph, keeping).live_out;
    // After allocation, a pass deletes only what is overwritten in its own block.
    let listed = if function.has_virtual_registers() {
        Liveness::listed(function, &program.graph).live_out
    } else {
        real.clone()
    };
    for ((block, mut listed), mut real) in function.blocks.iter().zip(listed).zip(real) {
        for instr in block.instrs.iter().rev() {
            let says_dead = || instr.regs().next().is_some_and(|def| def.flags.contains(RegFlags::DEAD));
            let is_hidden = |part: &Part| part.halves().any(|half| real.meets(half) && !listed.meets(half));
            let part = written(program, instr).filter(is_hidden);
            found.extend(part.map(|part| Hidden { instr, part, is_whole: !listed.meets(part) && !says_dead() }));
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
