//! The control-flow graph, and an order in which to run its blocks.

use smallvec::SmallVec;
use waveproof_mir::{BlockId, Function, Instr, Operand};

use super::kind::{Branch, Kind};
use super::{Result, Unsupported};

/// Blocks are known by their place in the function.
pub(super) struct Graph {
    pub successors: Vec<SmallVec<[usize; 2]>>,
    /// Where control goes from the end of each block; `None` leaves the function.
    pub fallthrough: Vec<Option<usize>>,
    pub is_loop_head: Vec<bool>,
    /// The head of the innermost loop around each block.
    in_loop: Vec<Option<usize>>,
    pub order: Vec<Item>,
    index: rustc_hash::FxHashMap<BlockId, usize>,
}

/// Each block comes after its predecessors, except that a loop's head comes before the blocks that return to it.
pub(super) enum Item {
    Block(usize),
    Loop { head: usize, rest: Vec<Item> },
}

const MAX_LOOP_DEPTH: usize = 32;

impl Graph {
    pub fn of(function: &Function) -> Result<Graph> {
        let blocks = &function.blocks;
        let mut graph = Graph {
            successors: Vec::with_capacity(blocks.len()),
            fallthrough: Vec::with_capacity(blocks.len()),
            is_loop_head: vec![false; blocks.len()],
            in_loop: vec![None; blocks.len()],
            order: Vec::new(),
            index: blocks.iter().enumerate().map(|(index, block)| (block.id, index)).collect(),
        };
        for (index, block) in blocks.iter().enumerate() {
            let (mut successors, mut falls) = (SmallVec::new(), true);
            for instr in &block.instrs {
                let kind = Kind::of(instr.opcode);
                if kind.transfers_control() && !matches!(kind, Kind::Exit(_)) {
                    successors.push(graph.target(instr)?);
                }
                if matches!(kind, Kind::Exit(_) | Kind::Branch(Branch::Always)) {
                    falls = false;
                    break;
                }
            }
            let is_listed = |next: &usize| {
                block.successors.as_ref().is_none_or(|list| list.iter().any(|(id, _)| *id == blocks[*next].id))
            };
            let next = Some(index + 1).filter(|next| falls && *next < blocks.len()).filter(is_listed);
            successors.extend(next);
            successors.sort_unstable();
            successors.dedup();
            graph.successors.push(successors);
            graph.fallthrough.push(next);
        }
        graph.order = graph.nest(&graph.reverse_postorder(), 0)?;
        Ok(graph)
    }

    pub fn target(&self, branch: &Instr) -> Result<usize> {
        let id =
            branch.operands.iter().find_map(|operand| if let Operand::Block(id) = operand { Some(id) } else { None });
        id.and_then(|id| self.index.get(id)).copied().ok_or_else(|| Unsupported::new("a branch to no block"))
    }

    /// Whether a branch on an empty exec only jumps over code, as opposed to leaving or repeating a loop.
    pub fn is_optional_skip(&self, from: usize, to: usize) -> bool {
        let (mut seen, mut pending) = (
            vec![false; self.successors.len()],
            Vec::from_iter(self.successors[from].iter().copied().filter(|&next| next != to)),
        );
        seen[to] = pending.is_empty();
        while let Some(block) = pending.pop().filter(|_| !seen[to]) {
            if !std::mem::replace(&mut seen[block], true) {
                pending.extend(&self.successors[block]);
            }
        }
        seen[to]
            && !(self.is_loop_head[to] && to <= from)
            && (self.in_loop[from] == self.in_loop[to] || self.is_loop_head[to])
    }

    /// Keeps to the order of the text where the edges allow, so that two versions of a function run alike.
    fn reverse_postorder(&self) -> Vec<usize> {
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

    /// Splits `blocks`, which are in reverse postorder, into loops and the blocks between them.
    fn nest(&mut self, blocks: &[usize], depth: usize) -> Result<Vec<Item>> {
        if depth > MAX_LOOP_DEPTH {
            return Err(Unsupported::new("loops nested too deeply"));
        }
        let mut predecessors = rustc_hash::FxHashMap::<usize, Vec<usize>>::default();
        for &block in blocks {
            self.successors[block].iter().for_each(|&next| predecessors.entry(next).or_default().push(block));
        }
        let (mut items, mut placed) = (Vec::new(), vec![false; self.successors.len()]);
        for &head in blocks {
            if placed[head] {
                continue;
            }
            // All earlier components are placed, so what can still reach the head lies on a cycle with it.
            let (mut members, mut pending) = (Vec::new(), vec![head]);
            while let Some(block) = pending.pop() {
                for &earlier in predecessors.get(&block).into_iter().flatten() {
                    if !std::mem::replace(&mut placed[earlier], true) {
                        members.push(earlier);
                        pending.push(earlier);
                    }
                }
            }
            placed[head] = true;
            if members.is_empty() {
                items.push(Item::Block(head));
            } else {
                let rest: Vec<usize> =
                    blocks.iter().copied().filter(|block| *block != head && members.contains(block)).collect();
                self.is_loop_head[head] = true;
                members.iter().for_each(|&member| self.in_loop[member] = Some(head));
                items.push(Item::Loop { head, rest: self.nest(&rest, depth + 1)? });
            }
        }
        Ok(items)
    }
}
