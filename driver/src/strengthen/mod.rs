//! Makes a test function say something, before the pass sees it.
//!
//! LLVM's tests are written for FileCheck: their inputs are often undefined and their results unused, so any rewrite
//! would refine them. Strengthening need not keep a function's meaning. It must leave valid MIR on which the pass
//! still does its work, and the caller checks both.

mod inputs;
mod paths;
mod results;
mod sequences;
mod spills;

use waveproof_isa::decode::{Inert, Kind, is_phi, is_terminator};
use waveproof_isa::target::Target;
use waveproof_mir::{Block, Function, Instr, Operand, Reg, RegFlags, RegOperand};

use crate::judge::PassSpec;

/// Which results get a use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Observe {
    /// Carries, flags and values that are overwritten too.
    Everything,
    /// The main result of each instruction, if it lasts to the end of its block.
    MainResults,
    /// No result, but exec at the exits if the function writes it.
    Exec,
}

#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    define_inputs: bool,
    observe: Observe,
    mark_paths: bool,
}

/// Strongest first. Each step can stop a rewrite: a pass may need a carry to be unused or an input undefined.
pub const RECIPES: [Recipe; 5] = [
    Recipe { define_inputs: true, observe: Observe::Everything, mark_paths: true },
    Recipe { define_inputs: true, observe: Observe::MainResults, mark_paths: true },
    Recipe { define_inputs: false, observe: Observe::MainResults, mark_paths: true },
    Recipe { define_inputs: true, observe: Observe::Exec, mark_paths: true },
    Recipe { define_inputs: true, observe: Observe::MainResults, mark_paths: false },
];

impl Recipe {
    /// Those that suit `pass`. si-fix-sgpr-copies may count on its input being what instruction selection makes, where
    /// the SCC of an addition has no use but as a carry.
    pub fn for_pass(pass: &PassSpec) -> &'static [Recipe] {
        &RECIPES[usize::from(pass.to_string().contains("si-fix-sgpr-copies"))..]
    }

    pub fn apply(self, function: &Function, target: &Target) -> Function {
        let mut function = function.clone();
        if target.wave_size() == 32 {
            function.narrow_implicit_vcc();
        }
        sequences::name_indices(&mut function);
        paths::end_exits(&mut function);
        if self.define_inputs {
            spills::pair(&mut function);
            inputs::define(&mut function);
        }
        results::observe(&mut function, target, self.observe);
        if self.mark_paths {
            paths::mark(&mut function);
        }
        function
    }
}

/// An `S_NOP` with an implicit operand for each of `regs`.
fn nop(regs: impl IntoIterator<Item = RegOperand>) -> Instr {
    let implicit =
        |operand: RegOperand| Operand::Reg(RegOperand { flags: operand.flags | RegFlags::IMPLICIT, ..operand });
    Instr::new("S_NOP", std::iter::once(Operand::Imm(0)).chain(regs.into_iter().map(implicit)).collect())
}

/// Gives each of `regs` an arbitrary value, the same in the input and the output.
fn definer(regs: impl IntoIterator<Item = Reg>) -> Instr {
    nop(regs.into_iter().map(|reg| RegOperand::new(reg, RegFlags::DEF)))
}

fn observer(regs: impl IntoIterator<Item = Reg>) -> Instr {
    nop(regs.into_iter().map(|reg| RegOperand::new(reg, RegFlags::empty())))
}

fn overlap(a: Reg, b: Reg) -> bool {
    if let (Reg::Phys(a), Reg::Phys(b)) = (a, b) { a.overlaps(b) } else { a == b }
}

fn covers(outer: Reg, inner: Reg) -> bool {
    match (outer, inner) {
        (Reg::Phys(outer), Reg::Phys(inner)) => outer.file == inner.file && outer.span.contains(inner.span),
        _ => outer == inner,
    }
}

fn is_debug(instr: &Instr) -> bool {
    Kind::of(instr.opcode) == Kind::Inert(Inert::Debug)
}

/// Control never reaches the next instruction.
fn is_barrier(instr: &Instr) -> bool {
    Kind::of(instr.opcode).ends_block()
}

/// The first place in `block` for an ordinary instruction.
fn start_of(block: &Block) -> usize {
    block.instrs.iter().take_while(|instr| is_phi(instr)).count()
}

/// The last place in `block` for an ordinary instruction.
fn end_of(block: &Block) -> usize {
    block.instrs.iter().position(is_terminator).map_or(block.instrs.len(), |at| bundle_start(block, at))
}

fn bundle_start(block: &Block, at: usize) -> usize {
    block.instrs[..=at].iter().rposition(|instr| !instr.in_bundle).unwrap_or(0)
}

#[cfg(test)]
mod tests;
