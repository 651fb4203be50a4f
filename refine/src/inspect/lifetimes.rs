//! Lifetime markers. They promise that an object is not used outside them, and `stack-coloring` acts on that.
//!
//! Which object an access reaches is not worked out. So a pass drops all the markers, or keeps each access between the
//! same two.

use waveproof_isa::decode::{Inert, Kind};
use waveproof_mir::{Function, Instr, MemBase, Operand};

use crate::{Outcome, Pair, Side, Verdict};

#[derive(PartialEq)]
enum Moment<'f> {
    Block,
    Marker(&'f str, &'f [Operand]),
    /// By what its memory operands name.
    Access(Vec<(&'f MemBase, i64)>),
}

fn is_marker(instr: &&Instr) -> bool {
    Kind::of(instr.opcode) == Kind::Inert(Inert::Lifetime)
}

fn moment(instr: &Instr) -> Option<Moment<'_>> {
    match Kind::of(instr.opcode) {
        Kind::Inert(Inert::Lifetime) => Some(Moment::Marker(instr.opcode.as_str(), &instr.operands)),
        Kind::Memory(op) if op.is_scalar() => None,
        Kind::Other(_) if instr.mem.is_empty() => None,
        Kind::Memory(_) | Kind::Call | Kind::InlineAsm | Kind::Other(_) => {
            Some(Moment::Access(instr.mem.iter().map(|mem| (&mem.base, mem.offset)).collect()))
        }
        _ => None,
    }
}

fn timeline(function: &Function, with_blocks: bool) -> impl Iterator<Item = Moment<'_>> {
    let start = move || with_blocks.then_some(Moment::Block).into_iter();
    function.blocks.iter().flat_map(move |block| start().chain(block.instrs.iter().filter_map(moment)))
}

/// Instruction selection is left out: it splits and merges accesses.
pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let (marker, with_blocks) = (after.instrs().find(is_marker)?, before.blocks.len() == after.blocks.len());
    let is_generic = before.instrs().any(|instr| Kind::of(instr.opcode) == Kind::Generic);
    (!is_generic && timeline(before, with_blocks).ne(timeline(after, with_blocks)))
        .then(|| Outcome::because(Verdict::Unknown, "an access changes between lifetime markers").at(marker))
}
