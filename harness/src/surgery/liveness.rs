//! Which parts of which registers hold a value that is read later.

use std::collections::BTreeMap;

use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile, RegOperand, Span, VReg};

use super::flow::{is_phi, successors};
use super::inputs::halves;

/// A virtual register, or one dword of a physical one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cell {
    Virt(VReg),
    Phys(RegFile, u16),
}

/// A set of 16-bit halves of registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Halves(BTreeMap<Cell, u64>);

fn mask(span: Span) -> u64 {
    let ones = u64::MAX.checked_shr(64u32.saturating_sub(span.len.into())).unwrap_or(0);
    ones.checked_shl(span.start.into()).unwrap_or(0)
}

fn cells(function: &Function, operand: &RegOperand) -> impl Iterator<Item = (Cell, u64)> + use<> {
    let (mut virt, mut phys) = (None, None);
    match operand.reg {
        Reg::Virt(reg) => {
            let span = operand.sub.map_or_else(|| Span { start: 0, len: halves(function, reg) }, |sub| sub.0);
            virt = Some((Cell::Virt(reg), mask(span)));
        }
        Reg::Phys(PhysReg { file, span }) => {
            phys = Some((span.start..span.end()).map(move |half| (Cell::Phys(file, half / 2), 1 << (half % 2))));
        }
        Reg::Named(_) | Reg::None => {}
    }
    virt.into_iter().chain(phys.into_iter().flatten())
}

impl Halves {
    pub(crate) fn insert(&mut self, function: &Function, operand: &RegOperand) {
        for (cell, bits) in cells(function, operand) {
            *self.0.entry(cell).or_default() |= bits;
        }
    }

    pub(crate) fn remove(&mut self, function: &Function, operand: &RegOperand) {
        for (cell, bits) in cells(function, operand) {
            if let Some(held) = self.0.get_mut(&cell) {
                *held &= !bits;
                if *held == 0 {
                    self.0.remove(&cell);
                }
            }
        }
    }

    pub(crate) fn overlaps(&self, function: &Function, operand: &RegOperand) -> bool {
        cells(function, operand).any(|(cell, bits)| self.0.get(&cell).is_some_and(|held| held & bits != 0))
    }

    fn extend(&mut self, other: &Halves) {
        for (cell, bits) in &other.0 {
            *self.0.entry(*cell).or_default() |= bits;
        }
    }

    /// The virtual registers of which this set holds a part that `other` lacks.
    pub(crate) fn virtuals_beyond(&self, other: &Halves) -> Vec<VReg> {
        let beyond = self.0.iter().filter(|(cell, bits)| *bits & !other.0.get(cell).unwrap_or(&0) != 0);
        beyond.filter_map(|(cell, _)| if let Cell::Virt(reg) = cell { Some(*reg) } else { None }).collect()
    }

    /// The physical dwords of which this set holds a part.
    pub(crate) fn dwords(&self) -> impl Iterator<Item = PhysReg> {
        self.0.keys().filter_map(|cell| match cell {
            Cell::Phys(file, dword) => Some(PhysReg::tuple(*file, *dword, 1)),
            Cell::Virt(_) => None,
        })
    }

    /// From what is live after `instr` to what is live before it. A PHI reads in its predecessors.
    pub(crate) fn step_back(&mut self, function: &Function, instr: &Instr) {
        for def in instr.regs().filter(|reg| reg.is_def()) {
            self.remove(function, def);
        }
        for read in reads(instr).filter(|_| !is_phi(instr)) {
            self.insert(function, read);
        }
    }
}

pub(crate) fn reads(instr: &Instr) -> impl Iterator<Item = &RegOperand> {
    instr.regs().filter(|reg| !reg.is_def() && !reg.is_undef())
}

/// What is live into and out of each block. An `undef` def of a subregister does not end the life of the other
/// parts, so every part that is read and never written is live into the function.
pub(crate) struct Liveness {
    pub live_in: Vec<Halves>,
    pub live_out: Vec<Halves>,
}

impl Liveness {
    pub(crate) fn of(function: &Function) -> Liveness {
        let edges = successors(function);
        let empty = vec![Halves::default(); edges.len()];
        let mut this = Liveness { live_in: empty.clone(), live_out: empty };
        loop {
            let mut changed = false;
            for (at, block) in function.blocks.iter().enumerate().rev() {
                let mut live = Halves::default();
                for &next in &edges[at] {
                    live.extend(&this.live_in[next]);
                    let phis = function.blocks[next].instrs.iter().filter(|instr| is_phi(instr));
                    for entry in phis.flat_map(|phi| phi.operands.windows(2)) {
                        match entry {
                            [Operand::Reg(reg), Operand::Block(id)] if *id == block.id && !reg.is_undef() => {
                                live.insert(function, reg);
                            }
                            _ => {}
                        }
                    }
                }
                this.live_out[at] = live.clone();
                block.instrs.iter().rev().for_each(|instr| live.step_back(function, instr));
                changed |= live != this.live_in[at];
                this.live_in[at] = live;
            }
            if !changed || edges.iter().enumerate().all(|(at, next)| next.iter().all(|next| *next > at)) {
                return this;
            }
        }
    }
}
