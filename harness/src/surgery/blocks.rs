//! The control-flow edits of the reducer.

use waveproof_isa::decode::{Kind, branch_targets, is_phi};
use waveproof_isa::flow::Graph;
use waveproof_mir::{BlockId, Function, Instr, Operand};

pub(crate) fn is_exit(instr: &Instr) -> bool {
    Kind::of(instr.opcode).is_exit()
}

/// An instruction whose implicit uses are results of the function.
pub(crate) fn is_observer(instr: &Instr) -> bool {
    matches!(Kind::of(instr.opcode), Kind::Exit(_) | Kind::Nop)
}

pub(crate) fn is_branch(instr: &Instr) -> bool {
    branch_targets(instr).next().is_some()
}

/// Makes block `from` go on to block `to` and nowhere else.
pub(crate) fn straighten(function: &mut Function, from: usize, to: usize) {
    let id = function.blocks[to].id;
    let block = &mut function.blocks[from];
    block.instrs.retain(|instr| !is_branch(instr));
    if to != from + 1 {
        block.instrs.push(Instr::new("S_BRANCH", vec![Operand::Block(id)]));
    }
    block.successors = Some(vec![(id, None)]);
    drop_unreachable(function);
}

/// Appends the next block to block `at`, if nothing else leads to it or from `at`.
pub(crate) fn merge_next(function: &mut Function, at: usize) -> Option<()> {
    let graph = Graph::of(function);
    if graph.successors.get(at)?[..] != [at + 1] || graph.predecessors[at + 1].len() != 1 {
        return None;
    }
    repair_phis(function);
    let next = function.blocks.remove(at + 1);
    let block = &mut function.blocks[at];
    block.instrs.retain(|instr| !is_branch(instr));
    block.instrs.extend(next.instrs);
    block.successors = next.successors;
    let id = block.id;
    rename_blocks(function, |old| if old == next.id { id } else { old });
    Some(())
}

pub(crate) fn drop_unreachable(function: &mut Function) {
    let graph = Graph::of(function);
    let reached = graph.reachable([0], None);
    let stays = |id: BlockId| graph.index_of(id).is_some_and(|at| reached.contains(&at));
    function.blocks.retain(|block| stays(block.id));
    function
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.successors)
        .for_each(|list| list.retain(|(id, _)| stays(*id)));
    repair_phis(function);
}

/// Drops the PHI entries of edges that are gone. A PHI with one entry left becomes a copy.
fn repair_phis(function: &mut Function) {
    let edges = Graph::of(function).successors;
    let ids: Vec<BlockId> = function.blocks.iter().map(|block| block.id).collect();
    for (at, block) in function.blocks.iter_mut().enumerate() {
        let leads_here = |operand: &Operand| {
            ids.iter().zip(&edges).any(|(id, next)| *operand == Operand::Block(*id) && next.contains(&at))
        };
        for phi in block.instrs.iter_mut().filter(|instr| is_phi(instr) && !instr.operands.is_empty()) {
            let entries = phi.operands.split_off(1);
            phi.operands.extend(entries.chunks_exact(2).filter(|entry| leads_here(&entry[1])).flatten().cloned());
            if phi.operands.len() == 3 {
                phi.operands.pop();
                phi.opcode = "COPY".into();
            }
        }
    }
}

/// Numbers the blocks in their order, as `llc` will.
pub(crate) fn renumber_blocks(function: &mut Function) {
    let ids: Vec<BlockId> = function.blocks.iter().map(|block| block.id).collect();
    rename_blocks(function, |old| ids.iter().position(|id| *id == old).map_or(old, |at| BlockId(at as u32)));
}

fn rename_blocks(function: &mut Function, rename: impl Fn(BlockId) -> BlockId) {
    for block in &mut function.blocks {
        block.id = rename(block.id);
        for (id, _) in block.successors.iter_mut().flatten() {
            *id = rename(*id);
        }
        for operand in block.instrs.iter_mut().flat_map(|instr| &mut instr.operands) {
            if let Operand::Block(id) = operand {
                *id = rename(*id);
            }
        }
    }
}

pub(crate) fn has_loop(function: &Function) -> bool {
    Graph::of(function).successors.iter().enumerate().any(|(at, next)| next.iter().any(|next| *next <= at))
}
