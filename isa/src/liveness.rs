//! Which halves of which registers hold a value that is read later. Lanes play no part.

use rustc_hash::FxHashMap;
use waveproof_mir::{Function, Instr, Operand, PhysReg, RegOperand, Span, VReg};

use crate::decode::{Footprint, Part, Storage, is_phi};
use crate::flow::Graph;

/// A set of 16-bit halves of registers, 64 to a word.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RegSet(FxHashMap<(Storage, u16), u64>);

fn words(part: Part) -> impl Iterator<Item = ((Storage, u16), u64)> {
    let (start, end) = (part.span.start, part.span.end());
    (start / 64..end.div_ceil(64)).map(move |word| {
        let (low, high) = (start.saturating_sub(word * 64), (end - word * 64).min(64));
        ((part.storage, word), crate::value::ones((high - low).into()) << low)
    })
}

impl RegSet {
    pub fn insert(&mut self, part: Part) {
        words(part).for_each(|(key, bits)| *self.0.entry(key).or_default() |= bits);
    }

    pub fn remove(&mut self, part: Part) {
        for (key, bits) in words(part) {
            if let Some(held) = self.0.get_mut(&key) {
                *held &= !bits;
                if *held == 0 {
                    self.0.remove(&key);
                }
            }
        }
    }

    /// Whether some half of `part` is in the set.
    pub fn meets(&self, part: Part) -> bool {
        words(part).any(|(key, bits)| self.0.get(&key).is_some_and(|held| held & bits != 0))
    }

    pub fn contains(&self, part: Part) -> bool {
        words(part).all(|(key, bits)| self.0.get(&key).is_some_and(|held| held & bits == bits))
    }

    pub fn extend(&mut self, other: &RegSet) {
        other.0.iter().for_each(|(key, bits)| *self.0.entry(*key).or_default() |= bits);
    }

    /// Each half by itself, in order.
    pub fn halves(&self) -> Vec<Part> {
        let of_word = |(&(storage, word), &bits): (&(Storage, u16), &u64)| {
            let set = (0..64 - bits.leading_zeros() as u16).filter(move |bit| bits >> bit & 1 != 0);
            set.map(move |bit| Part { storage, span: Span { start: word * 64 + bit, len: 1 } })
        };
        let mut halves: Vec<Part> = self.0.iter().flat_map(of_word).collect();
        halves.sort_unstable();
        halves
    }

    /// The physical dwords of which the set holds a half, in order.
    pub fn dwords(&self) -> Vec<PhysReg> {
        let dword = |half: Part| match half.storage {
            Storage::File(file) => Some(PhysReg::tuple(file, half.span.start / 2, 1)),
            Storage::Virtual(_) => None,
        };
        let mut dwords: Vec<PhysReg> = self.halves().into_iter().filter_map(dword).collect();
        dwords.dedup();
        dwords
    }

    /// The virtual registers of which the set holds a half, in order.
    pub fn virtuals(&self) -> Vec<VReg> {
        let virtual_register = |(storage, _): &(Storage, u16)| match storage {
            Storage::Virtual(reg) => Some(*reg),
            Storage::File(_) => None,
        };
        let mut regs: Vec<VReg> = self.0.keys().filter_map(virtual_register).collect();
        regs.sort_unstable();
        regs.dedup();
        regs
    }

    /// From what is live after an instruction to what is live before it.
    pub fn step_back(&mut self, footprint: &Footprint) {
        footprint.writes.iter().for_each(|&part| self.remove(part));
        footprint.reads.iter().for_each(|&part| self.insert(part));
    }
}

impl FromIterator<Part> for RegSet {
    fn from_iter<I: IntoIterator<Item = Part>>(parts: I) -> RegSet {
        let mut set = RegSet::default();
        parts.into_iter().for_each(|part| set.insert(part));
        set
    }
}

/// What is live into and out of each block.
pub struct Liveness {
    pub live_in: Vec<RegSet>,
    pub live_out: Vec<RegSet>,
}

impl Liveness {
    /// As LLVM sees it: by the operand lists.
    pub fn listed(function: &Function, graph: &Graph) -> Liveness {
        Liveness::of(function, graph, |instr| Footprint::listed(instr, function))
    }

    /// Shows `visit` each instruction, from the last to the first, with its listed operands and what is live behind it.
    pub fn walk_back<'f>(&self, function: &'f Function, mut visit: impl FnMut(&'f Instr, &Footprint, &RegSet)) {
        for (block, live) in function.blocks.iter().zip(&self.live_out).rev() {
            let mut live = live.clone();
            for instr in block.instrs.iter().rev() {
                let footprint = Footprint::listed(instr, function);
                visit(instr, &footprint, &live);
                live.step_back(&footprint);
            }
        }
    }

    pub fn of(function: &Function, graph: &Graph, footprint: impl Fn(&Instr) -> Footprint) -> Liveness {
        let blocks = &function.blocks;
        // Each block is read once: what it needs from before it, and what it writes.
        let summaries: Vec<(RegSet, RegSet)> = (blocks.iter())
            .map(|block| {
                let (mut needs, mut writes) = (RegSet::default(), RegSet::default());
                for footprint in block.instrs.iter().rev().map(&footprint) {
                    needs.step_back(&footprint);
                    footprint.writes.iter().for_each(|&part| writes.insert(part));
                }
                (needs, writes)
            })
            .collect();
        let phi_sources = |block: usize| {
            let sources = graph.successors[block].iter().flat_map(|&next| phi_sources(function, block, next));
            sources.filter(|source| !source.is_undef()).filter_map(|source| Part::of(source, function)).collect()
        };
        let mut live_out: Vec<RegSet> = (0..blocks.len()).map(phi_sources).collect();
        let mut live_in = vec![RegSet::default(); blocks.len()];
        let (mut pending, mut is_pending) = (Vec::from_iter(0..blocks.len()), vec![true; blocks.len()]);
        while let Some(block) = pending.pop() {
            is_pending[block] = false;
            graph.successors[block].iter().for_each(|&next| live_out[block].extend(&live_in[next]));
            let (needs, writes) = &summaries[block];
            let passed = live_out[block].0.iter().map(|(key, bits)| (*key, bits & !writes.0.get(key).unwrap_or(&0)));
            let mut live = RegSet(passed.filter(|(_, bits)| *bits != 0).collect());
            live.extend(needs);
            if live != live_in[block] {
                live_in[block] = live;
                let earlier = graph.predecessors[block].iter().copied();
                pending.extend(earlier.filter(|&earlier| !std::mem::replace(&mut is_pending[earlier], true)));
            }
        }
        Liveness { live_in, live_out }
    }
}

/// Adds to `at_end` of block `from` what block `to` needs at its start, and the sources among `merged` that its PHIs take
/// from there. Says whether that was anything new.
pub fn hand_back(
    function: &Function,
    [from, to]: [usize; 2],
    needed: &RegSet,
    merged: &[&RegOperand],
    at_end: &mut RegSet,
) -> bool {
    let old = at_end.clone();
    at_end.extend(needed);
    let fed = phi_sources(function, from, to).filter(|source| merged.contains(source));
    fed.filter_map(|source| Part::of(source, function)).for_each(|part| at_end.insert(part));
    *at_end != old
}

/// What the PHIs of block `to` read at the end of block `from`.
pub fn phi_sources(function: &Function, from: usize, to: usize) -> impl Iterator<Item = &RegOperand> {
    let from = Operand::Block(function.blocks[from].id);
    let phis = function.blocks[to].instrs.iter().take_while(|instr| is_phi(instr));
    phis.flat_map(|phi| phi.operands.windows(2)).filter(move |pair| pair[1] == from).filter_map(|pair| pair[0].as_reg())
}
