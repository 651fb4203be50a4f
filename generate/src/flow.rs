//! Positions in a function, and the order in which its blocks run.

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
}

pub(crate) fn places(function: &Function) -> impl DoubleEndedIterator<Item = (Place, &Instr)> + Clone {
    let blocks = function.blocks.iter().enumerate();
    blocks.flat_map(|(block, b)| b.instrs.iter().enumerate().map(move |(index, instr)| (Place { block, index }, instr)))
}

pub(crate) fn is_exit(instr: &Instr) -> bool {
    ["S_ENDPGM", "SI_RETURN", "S_SETPC_B64", "SI_TCRETURN"].iter().any(|name| instr.opcode.starts_with(name))
}

pub(crate) fn is_phi(instr: &Instr) -> bool {
    instr.opcode == "PHI"
}

fn branch_targets(instr: &Instr) -> impl Iterator<Item = BlockId> {
    let operands = if is_phi(instr) { &[][..] } else { &instr.operands };
    operands.iter().filter_map(|operand| if let Operand::Block(id) = operand { Some(*id) } else { None })
}

pub(crate) fn is_terminator(instr: &Instr) -> bool {
    is_exit(instr) || instr.opcode.ends_with("_term") || branch_targets(instr).next().is_some()
}

/// The gaps of a block where an ordinary instruction may go: after what joins control flow, before what leaves.
pub(crate) fn body(block: &Block) -> std::ops::RangeInclusive<usize> {
    let joins = |instr: &Instr| is_phi(instr) || instr.opcode == "SI_END_CF";
    let first = block.instrs.iter().rposition(joins).map_or(0, |last| last + 1);
    let else_block = block.instrs.iter().any(|instr| instr.opcode == "SI_ELSE");
    let last = block.instrs.iter().position(is_terminator).unwrap_or(block.instrs.len());
    // SI_ELSE is lowered to code at both ends of its block, so nothing may stand between.
    (if else_block { last + 1 } else { first })..=last
}

pub(crate) struct Flow {
    pub successors: Vec<Vec<usize>>,
}

impl Flow {
    pub fn of(function: &Function) -> Flow {
        let blocks = &function.blocks;
        let index_of = |id: BlockId| blocks.iter().position(|block| block.id == id);
        let of_block = |(index, block): (usize, &Block)| match &block.successors {
            Some(listed) => listed.iter().filter_map(|&(id, _)| index_of(id)).collect(),
            None => {
                let stops = block.instrs.last().is_some_and(|last| is_exit(last) || last.opcode == "S_BRANCH");
                let next = (!stops && index + 1 < blocks.len()).then_some(index + 1);
                block.instrs.iter().flat_map(branch_targets).filter_map(index_of).chain(next).collect()
            }
        };
        Flow { successors: blocks.iter().enumerate().map(of_block).collect() }
    }

    /// Whether every path from the entry to `block` passes through `dominator`.
    pub fn dominates(&self, dominator: usize, block: usize) -> bool {
        if dominator == 0 || dominator == block {
            return true;
        }
        let mut seen = vec![false; self.successors.len()];
        let mut pending = vec![0];
        while let Some(next) = pending.pop() {
            if next != dominator && !std::mem::replace(&mut seen[next], true) {
                pending.extend(&self.successors[next]);
            }
        }
        !seen[block]
    }

    /// Whether the instruction at `def` has run whenever control reaches `gap`.
    pub fn precedes(&self, def: Place, gap: Place) -> bool {
        if def.block == gap.block { def.index < gap.index } else { self.dominates(def.block, gap.block) }
    }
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
