//! Where later passes expect an instruction or a fixed register to be. The machine runs it wherever it stands.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use waveproof_isa::abi::{self, Convention, Stage};
use waveproof_isa::class::Bank;
use waveproof_isa::decode::LaneControl::{Enter, Leave};
use waveproof_isa::decode::Structured::{Else, EndCf, If};
use waveproof_isa::decode::waits::Class;
use waveproof_isa::decode::{self, Branch, Exit, Family, Footprint, Inert, Kind, Marks, MaskOp, ModeWrite, Named};
use waveproof_isa::lapses::listed_liveins;
use waveproof_isa::liveness::RegSet;
use waveproof_isa::table::{self, Traits};
use waveproof_machine::Program;
use waveproof_mir::{Block, Instr, Operand, PhysReg, RegOperand};

use super::carried;
use super::likes::{outnumbered, unexcused};
use super::newcomers::is_late;
use super::shape::Flaw;
use crate::{Outcome, Pair, Side, Verdict};

const FLAWS: [Flaw; 4] = [
    (|program| program.writes_among_helpers(), "a write comes to stand where helper lanes may make it too"),
    (late_restores, "lanes are no longer turned on at the start of their block"),
    (crossed_ends, "an SI_END_CF comes after that of an outer branch"),
    (open_whole_waves, "whole-wave mode lasts beyond its block"),
];

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let doubt = |reason| move |instr| Outcome::because(Verdict::Unknown, reason).at(instr);
    let [before, after] = &pair.programs;
    let open_frame = unpaired_frame(after).filter(|_| unpaired_frame(before).is_none());
    (open_frame.map(doubt("the ends of the call frames do not pair up")))
        .or_else(|| unannounced_frame(pair).map(doubt("a call frame in a function whose header says that it has none")))
        .or_else(|| {
            needless_live_in(pair).map(doubt("the first block lists a register that nothing hands it or needs"))
        })
        .or_else(|| FLAWS.iter().find_map(|&(find, reason)| unexcused(pair, find).map(doubt(reason))))
        .or_else(|| {
            moved_rounding(pair).map(doubt("si-mode-register may leave another rounding to what reads the mode"))
        })
        .or_else(|| beside_scalar_store(pair).map(doubt("other accesses stand beside a store to the scalar cache")))
        .or_else(|| early_epilog(pair).map(doubt("a return to the epilog is no longer at the end of the code")))
        .or_else(|| {
            carried::first_new(pair)
                .map(doubt("in SSA form, a fixed register carries a value into a block or past an expansion"))
        })
}

/// A scalar store stays in its cache until that is written back, and no vector access sees it there.
fn beside_scalar_store<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let is_store =
        |instr: &&Instr| Family::Scalar.has(instr) && Marks::of(instr.opcode).intersects(Marks::STORE | Marks::ATOMIC);
    let store = pair.function(Side::After).instrs().find(is_store)?;
    let is_scalar = |instr: &Instr| match Class::of(instr.opcode) {
        Class::Scalar => Some(true),
        Class::Vector(_) => Some(false),
        _ => None,
    };
    let [old, new] =
        [Side::Before, Side::After].map(|side| Vec::from_iter(pair.function(side).instrs().filter_map(is_scalar)));
    (new.contains(&false) && old != new).then_some(store)
}

/// `finalize-isel` is the last pass to look for one.
fn unannounced_frame<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let [old, new] = [Side::Before, Side::After].map(|side| {
        let function = pair.function(side);
        let is_announced = abi::key(&function.frame.other_keys, "adjustsStack") == Some("true");
        function.instrs().find(|instr| !is_announced && Kind::of(instr.opcode) == Kind::Inert(Inert::CallFrame))
    });
    new.filter(|_| old.is_none())
}

/// The prologue needs registers that are free at entry.
fn needless_live_in<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let [before, after] = &pair.programs;
    let [old, new] = [before, after].map(|it| Some(listed_liveins(it.function.blocks.first()?, it.function)));
    let (old, new) = old.zip(new).filter(|_| pair.stages[1] < Stage::LaidOut && pair.heeds_liveins())?;
    let is_needless = |reg: PhysReg| {
        !old.meets(reg.into())
            && !after.liveness.live_in[0].meets(reg.into())
            && !after.reserved.meets(reg.into())
            && !Convention::of(after.function).preserves(reg, pair.target)
            && !after.function.instrs().flat_map(Instr::regs).any(|it| abi::dwords(it.reg).any(|own| own == reg))
    };
    after.function.instrs().next().filter(|_| new.dwords().into_iter().any(is_needless))
}

/// On every path a call frame is opened and then closed, one at a time.
fn unpaired_frame<'f>(program: &Program<'f>) -> Option<&'f Instr> {
    let (blocks, graph) = (&program.function.blocks, &program.graph);
    let is_end = |instr: &&Instr| Kind::of(instr.opcode) == Kind::Inert(Inert::CallFrame);
    let first = program.function.instrs().find(is_end)?;
    let mut open_at = vec![None; blocks.len()];
    let is_paired = |at: usize| {
        let mut is_open = *open_at[at].get_or_insert(false);
        let mut ends = blocks[at].instrs.iter().filter(is_end);
        ends.all(|end| end.opcode.ends_with("UP") != std::mem::replace(&mut is_open, end.opcode.ends_with("UP")))
            && graph.successors[at].iter().all(|&next| *open_at[next].get_or_insert(is_open) == is_open)
            && !(is_open && graph.successors[at].is_empty())
    };
    (!graph.reverse_postorder().into_iter().all(is_paired)).then_some(first)
}

/// The allocator puts a block's copies and reloads of vectors ahead of the first instruction that does other work. So
/// that may not come before the one that turns the lanes back on, and a `COPY` to exec counts as such work.
fn late_restores<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let (function, graph) = (program.function, &program.graph);
    let comes_empty = |from: usize, to: &Block| {
        let mut ends = function.blocks[from].instrs.iter().rev().take_while(|instr| decode::is_terminator(instr));
        ends.any(|end| {
            Kind::of(end.opcode) == Kind::Branch(Branch::ExecZero(decode::branch_targets(end).any(|id| id == to.id)))
        })
    };
    let late = |(block, earlier): (&'f Block, &SmallVec<[usize; 2]>)| {
        let at = block.instrs.iter().position(decode::writes_exec)?;
        let restore = &block.instrs[at];
        let has_mask = restore.explicit().iter().all(|operand| operand.as_reg().is_some());
        let rejoins = MaskOp::of(restore.opcode) == MaskOp::Or
            || (restore.regs().next()?.reg == program.target.exec().into()
                && earlier.iter().any(|&from| comes_empty(from, block)));
        (rejoins && has_mask && !decode::is_terminator(restore)).then_some(())?;
        let masks = RegSet::from_iter(Footprint::listed(restore, function).reads);
        let works = |instr: &Instr| {
            !may_be_from_allocator(program, instr)
                && !Footprint::listed(instr, function).writes.iter().take(1).any(|part| masks.meets(*part))
        };
        (Kind::of(restore.opcode) == Kind::Copy || block.instrs[..at].iter().any(works)).then_some(restore)
    };
    let is_unallocated = |reg: &RegOperand| reg.is_virtual() && matches!(program.bank(reg), Some(Bank::Vector(_)));
    let found = Vec::from_iter(function.blocks.iter().zip(&graph.predecessors).skip(1).filter_map(late));
    if !found.is_empty() && function.instrs().flat_map(Instr::regs).any(is_unallocated) { found } else { Vec::new() }
}

/// A copy, a spill, or a constant that is made anew.
fn may_be_from_allocator(program: &Program<'_>, instr: &Instr) -> bool {
    match Kind::of(instr.opcode) {
        Kind::Other(_) => table::lookup(instr.opcode, program.target).is_some_and(|form| {
            form.is(Traits::IGNORES_EXEC) || instr.explicit().iter().filter_map(Operand::as_reg).all(RegOperand::is_def)
        }),
        Kind::Spill { .. } | Kind::Lanes(_) | Kind::ImplicitDef | Kind::Kill => true,
        kind => kind.is_move() || kind.is_inert(),
    }
}

/// Of two in a row, `si-lower-control-flow` drops the first as the inner one. So each has to end a branch that is open.
fn crossed_ends<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let is_end = |instr: &&Instr| matches!(Kind::of(instr.opcode), Kind::Structured(EndCf | Else));
    let (mut open, mut masks, mut found) = (Vec::new(), FxHashMap::default(), Vec::new());
    let order = program.function.instrs().find(is_end).map(|_| program.graph.reverse_postorder());
    for (rank, block) in order.into_iter().flatten().map(|at| &program.function.blocks[at].instrs).enumerate() {
        for instr in block {
            let mut regs = instr.regs().map(|operand| operand.reg);
            match (Kind::of(instr.opcode), regs.next(), regs.next()) {
                (Kind::Structured(If | Else), Some(mask), _) => _ = masks.insert(mask, rank),
                (Kind::Copy | Kind::Phi, Some(to), Some(from)) => masks.extend(masks.get(&from).map(|&it| (to, it))),
                _ => {}
            }
        }
        for end in block.iter().rev().filter(is_end) {
            let branch = end.regs().find(|mask| !mask.is_def()).and_then(|mask| masks.get(&mask.reg));
            match branch.map(|branch| open.binary_search(branch)) {
                Some(Ok(depth)) => open.truncate(depth),
                closed => found.extend(closed.map(|_| end)),
            }
        }
        open.push(rank);
    }
    found
}

/// `si-pre-allocate-wwm-regs` reserves registers only up to the end of the block that enters it.
fn open_whole_waves<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let is_marker = |it: &&Instr| matches!(Kind::of(it.opcode), Kind::Lanes(Enter(_) | Leave));
    let last = program.function.blocks.iter().filter_map(|block| block.instrs.iter().rfind(is_marker));
    last.filter(|instr| decode::turns_helpers_on(instr)).collect()
}

/// It emits no code, and only `si-late-branch-lowering` turns one that is not last into a branch.
fn early_epilog<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let early = unexcused(pair, |program| {
        let ends = program.function.blocks.iter().rev().skip(1).filter_map(|block| block.instrs.last());
        ends.filter(|end| Kind::of(end.opcode) == Kind::Exit(Exit::Epilog)).collect()
    });
    early.filter(|_| is_late(pair))
}

/// That pass does not set the mode back for a call, assembly or `S_GETREG`, and it overlooks an `S_ROUND_MODE`.
fn moved_rounding<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let order = |side| {
        let reads_mode =
            |it: &Instr| matches!(Kind::of(it.opcode), Kind::Call | Kind::InlineAsm) || Named::GetRegister.is(it);
        let instrs = pair.function(side).instrs().filter(|it| Named::OwnRounding.is(it) || reads_mode(it));
        let mut order = Vec::from_iter(instrs.map(|it| Named::OwnRounding.is(it)));
        order.dedup_by(|a, b| *a && *b);
        order
    };
    let own = pair.function(Side::After).instrs().find(|instr| Named::OwnRounding.is(instr));
    own.filter(|_| order(Side::Before) != order(Side::After)).or_else(|| {
        outnumbered(pair, |_, instr| {
            let Kind::SetMode(write) = Kind::of(instr.opcode) else { return None };
            Some(((), write == ModeWrite::Round))
        })
    })
}
