//! To LLVM's liveness a vector write ends the value before it. On the hardware it may keep the inactive lanes of that, or
//! one half. An output that counts on those has to list the old value as a use.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{ExecWrite, Footprint, Kind, LaneControl, MaskOp, Part, Storage, writes_exec};
use waveproof_isa::liveness::{Liveness, RegSet};
use waveproof_isa::table;
use waveproof_machine::Program;
use waveproof_mir::{Instr, RegFlags};

use super::implicit::vector_result;
use super::likes::unexcused;
use crate::{Outcome, Pair, Verdict};

pub(super) fn objection(pair: &Pair<'_>, changes_lanes: bool) -> Option<Outcome> {
    // No result counts in the helper lanes that `si-wqm` turns off.
    let keeps_lanes = changes_lanes && !pair.programs[0].needs_helpers();
    let found = keeps_lanes.then(|| unexcused(pair, shadowing).or_else(|| newly_narrow(pair))).flatten();
    let instr = found.or_else(|| newly_dead(pair, keeps_lanes))?;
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
            is_narrowed |= ExecWrite::of(instr).is_some_and(|it| it.may_narrow && !(kills && it.op == MaskOp::AndNot));
            let is_whole = || instr.regs().next().is_some_and(|def| def.is_virtual() && def.sub.is_none());
            let Some(part) = written(program, instr).filter(|_| is_whole()) else { continue };
            let is_listed = || Footprint::listed(instr, function).reads(part);
            found.extend((is_narrowed && earlier_writes.meets(part) && !is_listed()).then_some(instr));
            earlier_writes.insert(part);
        }
    }
    found
}

/// A write between two changes of exec, with no branch, whose fixed register outlasts the second. Until then that seems
/// free, and a later pass may borrow it. The input answers for one that outlasts its own changes of exec in this way.
fn newly_narrow<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let [before, after] = &pair.programs;
    let narrow = Some(narrow_writes(after)).filter(|narrow| !narrow.is_empty())?;
    let (fixed, mut allocated): (Vec<_>, Vec<_>) =
        outlasting(before).into_iter().partition(|(_, part)| matches!(part.storage, Storage::File(_)));
    let given = RegSet::from_iter(fixed.into_iter().map(|(_, part)| part));
    // The allocator may give any register to a virtual one, and then each such write of that answers for one.
    let left = FxHashSet::from_iter(after.function.instrs().filter_map(|it| Some(written(after, it)?.storage)));
    allocated.retain(|(_, part)| !left.contains(&part.storage));
    let mut is_answered = |instr: &Instr| {
        let like = allocated.iter().position(|(old, _)| old.opcode == instr.opcode);
        like.map(|at| allocated.swap_remove(at)).is_some()
    };
    narrow.into_iter().find(|(instr, part)| !given.meets(*part) && !is_answered(instr)).map(|(instr, _)| instr)
}

fn narrow_writes<'f>(program: &Program<'f>) -> Vec<(&'f Instr, Part)> {
    let (function, graph, mut found) = (program.function, &program.graph, Vec::new());
    let places = Vec::from_iter(0..function.blocks.len());
    let chains =
        places.chunk_by(|&at, &next| graph.successors[at][..] == [next] && graph.predecessors[next].len() == 1);
    // A waterfall loop serves each lane in the end.
    for chain in chains.filter(|chain| !program.waterfalls.contains(&chain[0])) {
        let code = Vec::from_iter(chain.iter().flat_map(|&at| &function.blocks[at].instrs));
        let stretches = Vec::from_iter(code.chunk_by(|_, next| !writes_exec(next)));
        if stretches.len() < 2 {
            continue;
        }
        let mut live = program.liveness.live_out[chain[chain.len() - 1]].clone();
        for (at, stretch) in stretches.iter().enumerate().rev() {
            let start = |at: usize| ExecWrite::of(stretches[at][0]);
            let is_wide = (at.saturating_sub(1)..=at).filter_map(start).any(|write| write.may_add_lanes);
            let is_narrow = at + 1 < stretches.len() && start(at).is_some_and(|write| write.may_narrow) && !is_wide;
            let hides = |&(instr, part): &(&Instr, Part)| {
                matches!(part.storage, Storage::File(_))
                    && live.meets(part)
                    && !program.reserved.meets(part)
                    && !Footprint::listed(instr, function).reads(part)
            };
            let writes = stretch.iter().filter(|_| is_narrow).filter_map(|it| Some((*it, written(program, it)?)));
            found.extend(writes.filter(hides));
            stretch.iter().rev().for_each(|instr| live.step_back(&Footprint::listed(instr, function)));
        }
    }
    found
}

/// The writes behind a change of exec whose result is live at the next.
fn outlasting<'f>(program: &Program<'f>) -> Vec<(&'f Instr, Part)> {
    let (mut found, mut pending, mut at_change) = (Vec::new(), Vec::new(), RegSet::default());
    program.liveness.walk_back(program.function, |instr, _, live| {
        if writes_exec(instr) {
            found.append(&mut pending);
            at_change = live.clone();
        }
        pending.extend(written(program, instr).filter(|part| at_change.meets(*part)).map(|part| (instr, part)));
    });
    found
}

/// A write that a later pass would delete, although what overwrites it may hand a part of its value on.
fn newly_dead<'f>(pair: &Pair<'f>, keeps_lanes: bool) -> Option<&'f Instr> {
    let given = LazyCell::new(|| RegSet::from_iter(hidden(&pair.programs[0], keeps_lanes).iter().map(|it| it.part)));
    // A pass may give such a write other opcodes, but keeps its physical register. None deletes that of a reserved one.
    let is_excused = |part: Part| {
        matches!(part.storage, Storage::File(_)) && (given.meets(part) || pair.programs[1].reserved.meets(part))
    };
    unexcused(pair, |program| {
        let all = hidden(program, keeps_lanes).into_iter();
        all.filter(|it| it.is_whole && !is_excused(it.part)).map(|it| it.instr).collect()
    })
}

/// A write of which some seems dead, although what overwrites that may hand it on.
struct Hidden<'f> {
    instr: &'f Instr,
    part: Part,
    /// All of it seems dead.
    is_whole: bool,
}

fn hidden<'f>(program: &Program<'f>, keeps_lanes: bool) -> Vec<Hidden<'f>> {
    let (function, mut found) = (program.function, Vec::new());
    let is_half = |instr: &Instr| table::lookup(instr.opcode, program.target).is_some_and(|form| form.writes_half());
    let kept = |instr: &Instr| (keeps_lanes || is_half(instr)).then(|| written(program, instr)).flatten();
    if function.instrs().all(|instr| kept(instr).is_none()) || !overwrites(program) {
        return found;
    }
    let keeping = |instr: &Instr| {
        let (mut footprint, kept) = (Footprint::listed(instr, function), kept(instr));
        // A def that is only listed gives up no more than the active lanes, so it hides the others as a write does.
        let is_vector = |part: &Part| keeps_lanes && vector_defs(program, instr).any(|own| own == *part);
        footprint.writes.retain(|part| Some(*part) != kept && !is_vector(part));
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

/// Those of physical registers, but for a tuple around the result.
fn vector_defs(program: &Program<'_>, instr: &Instr) -> impl Iterator<Item = Part> {
    let defs = instr
        .regs()
        .filter(|def| def.is_def() && !def.is_virtual() && matches!(program.bank(def), Some(Bank::Vector(_))));
    let own = written(program, instr);
    defs.filter_map(|def| Part::of(def, program.function))
        .filter(move |part| own.is_none_or(|own| own == *part || !own.overlaps(*part)))
}

fn overwrites(program: &Program<'_>) -> bool {
    let mut earlier = RegSet::default();
    let defs = |instr| {
        written(program, instr)
            .filter(|it| !matches!(it.storage, Storage::File(_)))
            .into_iter()
            .chain(vector_defs(program, instr))
    };
    program.function.instrs().flat_map(defs).any(|part| {
        let is_again = earlier.meets(part);
        earlier.insert(part);
        is_again
    })
}
