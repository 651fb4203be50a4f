//! Positions in a function, and edits of its blocks.

use waveproof_isa::decode::{Kind, Structured, is_phi, is_terminator};
use waveproof_isa::flow::Graph;
use waveproof_mir::{Block, BlockId, Function, Instr, Operand};

/// The gap before an instruction, or the instruction itself. `block` is an index, not an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub block: usize,
    pub index: usize,
}

impl Place {
    pub fn next(self) -> Place {
        Place { index: self.index + 1, ..self }
    }

    /// Whether the instruction here has run whenever control reaches `gap`.
    pub fn precedes(self, gap: Place, graph: &Graph) -> bool {
        if self.block == gap.block {
            self.index < gap.index
        } else {
            self.block == 0 || graph.dominates(self.block, gap.block)
        }
    }
}

pub(crate) fn places(function: &Function) -> impl DoubleEndedIterator<Item = (Place, &Instr)> + Clone {
    let blocks = function.blocks.iter().enumerate();
    blocks.flat_map(|(block, b)| b.instrs.iter().enumerate().map(move |(index, instr)| (Place { block, index }, instr)))
}

/// The gaps of a block where an ordinary instruction may go: after what joins control flow, before what leaves.
pub(crate) fn body(block: &Block) -> std::ops::RangeInclusive<usize> {
    let joins = |instr: &Instr| is_phi(instr) || Kind::of(instr.opcode) == Kind::Structured(Structured::EndCf);
    let first = block.instrs.iter().rposition(joins).map_or(0, |last| last + 1);
    let else_block = block.instrs.iter().any(|instr| Kind::of(instr.opcode) == Kind::Structured(Structured::Else));
    let last = block.instrs.iter().position(is_terminator).unwrap_or(block.instrs.len());
    // SI_ELSE is lowered to code at both ends of its block, so nothing may stand between.
    (if else_block { last + 1 } else { first })..=last
}

/// Moves the instructions from `gap` on into a new block `id` that follows in the layout.
pub(crate) fn split(function: &mut Function, gap: Place, id: BlockId) {
    let old = &mut function.blocks[gap.block];
    let (old_id, instrs, successors) = (old.id, old.instrs.split_off(gap.index), old.successors.take());
    function.blocks.insert(gap.block + 1, Block { id, instrs, successors, ..Block::default() });
    let phis = function.blocks.iter_mut().flat_map(|block| &mut block.instrs).filter(|instr| is_phi(instr));
    for operand in phis.flat_map(|phi| &mut phi.operands).filter(|operand| **operand == Operand::Block(old_id)) {
        *operand = Operand::Block(id);
    }
}

/// Numbers the blocks in layout order.
pub(crate) fn renumber(function: &mut Function) {
    let ids: Vec<BlockId> = function.blocks.iter().map(|block| block.id).collect();
    let rename = |id: &mut BlockId| *id = ids.iter().position(|old| old == id).map_or(*id, |new| BlockId(new as u32));
    for block in &mut function.blocks {
        rename(&mut block.id);
        block.successors.iter_mut().flatten().for_each(|(id, _)| rename(id));
        for operand in block.instrs.iter_mut().flat_map(|instr| &mut instr.operands) {
            if let Operand::Block(id) = operand {
                rename(id);
            }
        }
    }
}
