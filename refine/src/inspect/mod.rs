//! What the text of a pair says against the output, without running it.
//!
//! Every part of a function is accounted for in one of four ways.
//!
//! | Part | Account |
//! |---|---|
//! | Opcodes, operands, register classes, the float mode, poison flags, `undef`, `killed`, `dead`, implicit defs, live-ins | The machine gives them a meaning |
//! | Memory operands, cache bits | Checked against the input's, in `accesses`, and here for opaque instructions |
//! | Successors, bundle headers, ties, early clobbers, required implicit operands, offset fields, spill slots, other instruction flags, waits, lifetime markers, the header, and what [`doubts`] lists | Checked here |
//! | Names, debug information, the alignment of blocks, branch probabilities, `renamable`, allocation hints, the function's own list of live-ins, scheduling hints, the header keys that [`header`] lists | Harmless |
//!
//! A rule that the input already breaks is not held against the output, if that breaks it in [`likes`] alone.

mod absent;
mod alu;
mod assembly;
mod bases;
mod budget;
mod bundles;
mod carried;
mod classes;
mod doubts;
mod encoding;
mod header;
mod implicit;
mod leftovers;
mod lifetimes;
mod likes;
mod lowerings;
mod newcomers;
mod opaque;
mod operands;
mod places;
mod promises;
mod rejoins;
mod resources;
mod rules;
mod sameness;
mod shadows;
mod shape;
mod signatures;
mod stale;
mod variants;
mod waiting;

pub(crate) use assembly::{is_same_assembly, objection as changed_assembly};
pub(crate) use budget::largest_group;
pub(crate) use doubts::marks;
pub(crate) use newcomers::is_late;
pub(crate) use promises::{covers, operation, unmodelled_flags};
pub(crate) use resources::has_virtual_spill_lanes;
pub(crate) use sameness::has_waits_alone_changed;
pub use sameness::{is_identical, is_same};
use waveproof_isa::decode::{self, Effects, Kind};
use waveproof_isa::table;
use waveproof_mir::Instr;

use crate::{Duties, Outcome, Pair, Side, Verdict, waits};

/// The gravest: `invalid` before `unknown`.
pub(crate) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let [before, after] = &pair.programs;
    let undeclared = after.undeclared_use().filter(|_| pair.heeds_liveins()).map(|(instr, _)| {
        Outcome::because(Verdict::Invalid, "a register is read that is neither defined nor live into its block")
            .at(instr)
    });
    let kept = if pair.duties.contains(Duties::FINISHES) { after } else { before };

    let wait = waits::compare_with(kept.function, after.function, pair.target, kept.module, pair.duties).map(|fault| {
        let outcome = Outcome::because(
            if fault.is_alarm() { Verdict::Invalid } else { Verdict::Unknown },
            fault.reason.to_string(),
        );
        outcome.at(fault.message)
    });
    let of_any = [rules::objection(pair), undeclared, wait];
    let compared = [header::objection(pair), assembly::objection(pair), doubts::objection(pair)];
    if after.is_generic && !before.is_generic && !pair.duties.intersects(Duties::TRANSLATES | Duties::SELECTS) {
        let typed = Outcome::because(Verdict::Unknown, "selected code gains a register or an opcode of GlobalISel");
        return gravest(of_any.into_iter().chain([Some(typed)]));
    } else if pair.is_generic() {
        // The translator is not the compile's own selector, so where the two differ either may be right.
        let doubted = compared.map(|found| found.map(|it| Outcome { verdict: Verdict::Unknown, ..it }));
        return gravest(of_any.into_iter().chain([crate::generic::objection(pair)]).chain(doubted));
    }
    // These hold instructions against those that they were made from, which generic MIR does not have.
    let of_rewrite = [
        lost_successor(pair),
        new_role(pair),
        newcomers::objection(pair),
        leftovers::objection(pair),
        places::objection(pair),
        stale::objection(pair),
        promises::newly_renamable(pair),
        promises::new_flag(pair),
        promises::opaque_promise(pair),
        reordered(pair),
        bases::objection(pair),
        budget::objection(pair),
        resources::objection(pair),
        resources::unallocated(pair),
        lifetimes::objection(pair),
    ];
    gravest(of_any.into_iter().chain(compared).chain(of_rewrite))
}

fn gravest(all: impl IntoIterator<Item = Option<Outcome>>) -> Option<Outcome> {
    all.into_iter().flatten().min_by_key(|objection| objection.verdict != Verdict::Invalid)
}

/// A block that ends without a branch and lists no successor is taken never to be left.
fn lost_successor(pair: &Pair<'_>) -> Option<Outcome> {
    let dead_ends = |side: Side| {
        let program = &pair.programs[side as usize];
        let blocks = program.function.blocks.iter().enumerate().rev().skip(1);
        blocks
            .filter(|(index, block)| {
                program.graph.fallthrough[*index].is_none()
                    && !block.instrs.iter().any(|instr| Kind::of(instr.opcode).ends_block())
            })
            .map(|(_, block)| block)
            .collect::<Vec<_>>()
    };
    let ends_openly = pair
        .function(Side::Before)
        .blocks
        .last()
        .is_some_and(|last| !last.instrs.iter().any(|instr| Kind::of(instr.opcode).ends_block()));
    let block = *dead_ends(Side::After).first().filter(|_| !ends_openly && dead_ends(Side::Before).is_empty())?;
    let outcome = Outcome::because(Verdict::Invalid, "a block falls through to one that is not its successor");
    Some(block.instrs.last().map_or(outcome.clone(), |last| outcome.at(last)))
}

/// No block falls through to one in another section, for example, and no branch is kept to a landing pad.
fn new_role(pair: &Pair<'_>) -> Option<Outcome> {
    (!sameness::has_same_roles(pair.function(Side::Before), pair.function(Side::After)))
        .then(|| Outcome::because(Verdict::Unknown, "a block is in another section, or has another attribute"))
}

/// While fences are lowered nothing stands for them. So the instructions of the input must stay as they are, in order,
/// with no access or branch added.
fn reordered(pair: &Pair<'_>) -> Option<Outcome> {
    let touches_memory = |instr: &&Instr| match Kind::of(instr.opcode) {
        Kind::Other(_) if table::lookup(instr.opcode, pair.target).is_some() => false,
        Kind::Other(effects) => !matches!(effects, Effects::None | Effects::Fence | Effects::Priority),
        kind => matches!(kind, Kind::Memory(_) | Kind::InlineAsm) || kind == Kind::Call || kind.transfers_control(),
    };
    let stays =
        |instr: &&Instr| !Kind::of(instr.opcode).is_inert() && Kind::of(instr.opcode) != Kind::Other(Effects::Fence);
    let is_cache = |instr: &Instr| Kind::of(instr.opcode) == Kind::Other(Effects::Cache);
    let is_fence = |instr: &Instr| is_cache(instr) || Kind::of(instr.opcode) == Kind::Other(Effects::Fence);
    (pair.duties.contains(Duties::LOWERS_MEMORY_MODEL) && pair.function(Side::Before).instrs().any(is_fence))
        .then_some(())?;
    let offsets = |instr: &Instr| match Kind::of(instr.opcode) {
        Kind::Memory(op) => op.operands(instr).map(|operands| operands.offsets),
        _ => None,
    };
    let key = |instr: &Instr| {
        (decode::operation(instr.opcode), Vec::from_iter(instr.regs().map(|operand| operand.reg)), offsets(instr))
    };
    let is_same = |old: &Instr, new: &Instr| {
        key(old) == key(new)
            && ((touches_memory(&old) && !is_cache(old) && !Kind::of(old.opcode).transfers_control())
                || old.explicit() == new.explicit())
    };
    let mut given = pair.function(Side::Before).instrs().filter(stays).peekable();
    let mut made = pair.function(Side::After).instrs().filter(stays);
    let new =
        made.find(|new| given.next_if(|old| is_same(old, new)).is_none() && !is_cache(new) && touches_memory(new));
    let (reason, instr) = match given.next() {
        Some(lost) if is_cache(lost) => ("a cache operation is lost while fences are lowered", lost),
        lost => ("an access moves while fences are lowered", new.or(lost)?),
    };
    Some(Outcome::because(Verdict::Unknown, reason).at(instr))
}
