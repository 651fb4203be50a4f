//! The control-flow edits of the reducer.

use waveproof_mir::{BlockId, Function, Instr, Operand};

pub(crate) fn is_phi(instr: &Instr) -> bool {
    instr.opcode == "PHI"
}

pub(crate) fn is_exit(instr: &Instr) -> bool {
    ["S_ENDPGM", "SI_RETURN", "S_SETPC_B64"].iter().any(|exit| instr.opcode.starts_with(exit))
}

/// An instruction whose implicit uses are results of the function.
pub(crate) fn is_observer(instr: &Instr) -> bool {
    is_exit(instr) || instr.opcode == "S_NOP"
}

pub(crate) fn is_branch(instr: &Instr) -> bool {
    targets(instr).next().is_some()
}

fn targets(instr: &Instr) -> impl Iterator<Item = BlockId> {
    let operands = if is_phi(instr) { &[] } else { instr.operands.as_slice() };
    operands.iter().filter_map(|operand| if let Operand::Block(id) = operand { Some(*id) } else { None })
}

/// The successors of each block, as indices, inferred as `llc` does where the text names none.
pub(crate) fn successors(function: &Function) -> Vec<Vec<usize>> {
    let blocks = &function.blocks;
    let index = |id: BlockId| blocks.iter().position(|block| block.id == id);
    let of_block = |at: usize| {
        let mut found: Vec<usize> = match &blocks[at].successors {
            Some(listed) => listed.iter().filter_map(|(id, _)| index(*id)).collect(),
            None => {
                let instrs = &blocks[at].instrs;
                let stops = instrs.last().is_some_and(|last| is_exit(last) || last.opcode == "S_BRANCH");
                let next = Some(at + 1).filter(|next| !stops && *next < blocks.len());
                instrs.iter().flat_map(targets).filter_map(index).chain(next).collect()
            }
        };
        found.sort_unstable();
        found.dedup();
        found
    };
    (0..blocks.len()).map(of_block).collect()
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
    let edges = successors(function);
    let predecessors = edges.iter().filter(|next| next.contains(&(at + 1))).count();
    if *edges.get(at)? != [at + 1] || predecessors != 1 {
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
    let edges = successors(function);
    let mut reached = vec![false; edges.len()];
    let mut work = vec![0];
    while let Some(at) = work.pop() {
        if !std::mem::replace(&mut reached[at], true) {
            work.extend(&edges[at]);
        }
    }
    let mut reached = reached.into_iter();
    function.blocks.retain(|_| reached.next().unwrap_or(false));
    repair_phis(function);
}

/// Drops the PHI entries of edges that are gone. A PHI with one entry left becomes a copy.
fn repair_phis(function: &mut Function) {
    let edges = successors(function);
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
    successors(function).iter().enumerate().any(|(at, next)| next.iter().any(|next| *next <= at))
}
