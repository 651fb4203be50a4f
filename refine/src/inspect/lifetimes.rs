//! Lifetime markers. They promise that an object is not used outside them, and `stack-coloring` acts on that.
//!
//! Which object an access reaches is not worked out. So a pass drops all the markers, or keeps each access between the
//! same two.

use waveproof_isa::alias::address_space::{FLAT, PRIVATE};
use waveproof_isa::decode::{Inert, Kind};
use waveproof_mir::{Function, Instr, MemBase, MemOperand, Operand, RegFlags, RegOperand};

use crate::{Outcome, Pair, Side, Verdict};

#[derive(PartialEq)]
enum Moment<'f> {
    Block,
    Marker(&'f str, &'f [Operand]),
    /// By what its memory operands name, or else by its registers and frame indexes.
    Access(Vec<(&'f MemBase, i64)>, Vec<Operand>),
}

fn is_marker(instr: &&Instr) -> bool {
    Kind::of(instr.opcode) == Kind::Inert(Inert::Lifetime)
}

fn moment(instr: &Instr) -> Option<Moment<'_>> {
    match Kind::of(instr.opcode) {
        Kind::Inert(Inert::Lifetime) => Some(Moment::Marker(instr.opcode.as_str(), &instr.operands)),
        Kind::Memory(op) if op.is_scalar() => None,
        Kind::Other(_) if instr.mem.is_empty() => None,
        Kind::Call | Kind::InlineAsm => Some(Moment::Access(Vec::new(), Vec::new())),
        Kind::Memory(_) | Kind::Other(_) => {
            let bases = instr.mem.iter().map(|mem| (&mem.base, mem.offset));
            let is_named = !instr.mem.is_empty() && bases.clone().all(|(base, _)| *base != MemBase::Unknown);
            let may_reach_stack = |mem: &MemOperand| matches!(mem.address_space, None | Some(FLAT | PRIVATE));
            let is_elsewhere = !instr.mem.is_empty() && !instr.mem.iter().any(may_reach_stack);
            let bare = |operand: &Operand| match operand {
                Operand::Reg(reg) => Some(Operand::Reg(RegOperand { flags: RegFlags::empty(), ..*reg })),
                Operand::Stack(_) => Some(operand.clone()),
                _ => None,
            };
            let operands = instr.explicit().iter().filter(|_| !is_named && !is_elsewhere).filter_map(bare);
            Some(Moment::Access(bases.collect(), operands.collect()))
        }
        _ => None,
    }
}

fn timeline(function: &Function, with_blocks: bool) -> impl Iterator<Item = Moment<'_>> {
    let start = move || with_blocks.then_some(Moment::Block).into_iter();
    function.blocks.iter().flat_map(move |block| start().chain(block.instrs.iter().filter_map(moment)))
}

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let (marker, with_blocks) = (after.instrs().find(is_marker)?, before.blocks.len() == after.blocks.len());
    timeline(before, with_blocks)
        .ne(timeline(after, with_blocks))
        .then(|| Outcome::because(Verdict::Unknown, "an access changes between lifetime markers").at(marker))
}
