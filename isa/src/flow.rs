//! The control-flow graph, and its loops. Blocks are known by their place in the function.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use waveproof_mir::{BlockId, Function};

use crate::decode::{Kind, branch_targets};

/// The edges that the instructions make. A block without a last branch goes on to the next, unless its list of
/// successors leaves that out: so LLVM ends a block that is `unreachable`.
pub struct Graph {
    /// In order, without repeats.
    pub successors: Vec<SmallVec<[usize; 2]>>,
    pub predecessors: Vec<SmallVec<[usize; 2]>>,
    /// Where control goes from the end of each block.
    pub fallthrough: Vec<Option<usize>>,
    index: FxHashMap<BlockId, usize>,
}

/// Each block comes after its predecessors, except that a loop's head comes before the blocks that return to it.
pub enum Item {
    Block(usize),
    Loop(Loop),
}

pub struct Loop {
    pub head: usize,
    pub rest: Vec<Item>,
    /// The head and all the rest.
    pub blocks: Vec<usize>,
}

const MAX_LOOP_DEPTH: usize = 32;

impl Graph {
    pub fn of(function: &Function) -> Graph {
        let blocks = &function.blocks;
        let mut graph = Graph {
            successors: Vec::with_capacity(blocks.len()),
            predecessors: vec![SmallVec::new(); blocks.len()],
            fallthrough: Vec::with_capacity(blocks.len()),
            index: blocks.iter().enumerate().map(|(index, block)| (block.id, index)).collect(),
        };
        for (index, block) in blocks.iter().enumerate() {
            let end = block.instrs.iter().position(|instr| Kind::of(instr.opcode).ends_block());
            let reached = &block.instrs[..end.map_or(block.instrs.len(), |last| last + 1)];
            let mut successors: SmallVec<[usize; 2]> =
                reached.iter().flat_map(branch_targets).filter_map(|id| graph.index_of(id)).collect();
            let is_listed = |next: &usize| {
                block.successors.as_ref().is_none_or(|list| list.iter().any(|(id, _)| *id == blocks[*next].id))
            };
            let next = Some(index + 1).filter(|next| end.is_none() && *next < blocks.len()).filter(is_listed);
            successors.extend(next);
            successors.sort_unstable();
            successors.dedup();
            successors.iter().for_each(|&next| graph.predecessors[next].push(index));
            graph.successors.push(successors);
            graph.fallthrough.push(next);
        }
        graph
    }

    pub fn index_of(&self, id: BlockId) -> Option<usize> {
        self.index.get(&id).copied()
    }

    /// The blocks that can be reached from `starts` without entering `barrier`.
    pub fn reachable(&self, starts: impl IntoIterator<Item = usize>, barrier: Option<usize>) -> FxHashSet<usize> {
        let (mut seen, mut pending) = (FxHashSet::default(), Vec::from_iter(starts));
        while let Some(block) = pending.pop() {
            if Some(block) != barrier && seen.insert(block) {
                pending.extend(&self.successors[block]);
            }
        }
        seen
    }

    /// Whether every path from the entry to `block` passes through `dominator`.
    pub fn dominates(&self, dominator: usize, block: usize) -> bool {
        !self.reachable([0], Some(dominator)).contains(&block)
    }

    /// The blocks that can be reached, in the order of the text where the edges allow.
    pub fn reverse_postorder(&self) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), vec![false; self.successors.len()]);
        let mut stack = Vec::from_iter((!seen.is_empty()).then_some(0));
        while let Some(&block) = stack.last() {
            seen[block] = true;
            match self.successors[block].iter().rev().find(|&&next| !seen[next]) {
                Some(&next) => stack.push(next),
                None => order.extend(stack.pop()),
            }
        }
        order.reverse();
        order
    }

    /// The blocks that can be reached, split into loops and the blocks between them. `None` if they nest too deeply.
    pub fn items(&self) -> Option<Vec<Item>> {
        self.nest(&self.reverse_postorder(), 0)
    }

    fn nest(&self, blocks: &[usize], depth: usize) -> Option<Vec<Item>> {
        let mut unplaced: FxHashSet<usize> = blocks.iter().copied().collect();
        let mut items = Vec::new();
        for (position, &head) in blocks.iter().enumerate() {
            if !unplaced.contains(&head) {
                continue;
            }
            // All earlier components are placed, so what can still reach the head lies on a cycle with it.
            let (mut members, mut pending) = (FxHashSet::default(), vec![head]);
            while let Some(block) = pending.pop() {
                for &earlier in self.predecessors[block].iter().filter(|earlier| unplaced.remove(*earlier)) {
                    members.insert(earlier);
                    pending.push(earlier);
                }
            }
            unplaced.remove(&head);
            if members.is_empty() {
                items.push(Item::Block(head));
            } else if depth == MAX_LOOP_DEPTH {
                return None;
            } else {
                let own = blocks[position..].iter().copied().filter(|block| members.contains(block));
                let blocks = Vec::from_iter(own.take(members.len()));
                items.push(Item::Loop(Loop { head, rest: self.nest(&blocks[1..], depth + 1)?, blocks }));
            }
        }
        Some(items)
    }
}

/// The loops of `items`, each before those inside it.
pub fn loops(items: &[Item]) -> Vec<&Loop> {
    let nested = items.iter().filter_map(|item| if let Item::Loop(found) = item { Some(found) } else { None });
    nested.flat_map(|found| [found].into_iter().chain(loops(&found.rest))).collect()
}
