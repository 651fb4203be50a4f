//! `fold-frame-or`: lays out the frame of a leaf function, and replaces its frame indexes.
//!
//! An object's address is the frame base plus its offset. The base is the stack register, shifted right by log2 of
//! the wave size under MUBUF scratch, and 0 in an entry function. All that is known of it is that it is a multiple
//! of 16.

mod faults;
mod fold;
mod layout;
mod materialize;

use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, InstrFlags, Operand};

use crate::Pass;
use crate::flags::{drop_stale_flags, is_scc_live};
use layout::{Layout, STACK_ALIGNMENT};

pub(crate) static PASS: Pass = Pass {
    name: "fold-frame-or",
    about: "replaces frame indexes, folding offsets into disjoint ORs, scalar adds and moves",
    faults: faults::ALL,
    run: |function, target, _| run(&CORRECT, function, target),
};

struct Rules {
    /// From the stack register to the base, under MUBUF scratch.
    wave_shift: fn(&Target) -> u32,
    /// Whether the base is known to have none of these bits.
    is_clear_in_base: fn(u32) -> bool,
    /// The flags of `base | sgpr`, inside `(base | sgpr) | offset`.
    inner_or_flags: InstrFlags,
    /// The flags of an instruction once a register stands for its frame index.
    kept_flags: fn(&Instr) -> InstrFlags,
    /// Whether computing an address must leave SCC as it is, given whether SCC is live there.
    saves_scc: fn(bool) -> bool,
}

const CORRECT: Rules = Rules {
    wave_shift: |target| target.wave_size().ilog2(),
    is_clear_in_base: |bits| u64::from(bits) < STACK_ALIGNMENT,
    inner_or_flags: InstrFlags::DISJOINT,
    kept_flags: |instr| instr.flags,
    saves_scc: |is_live| is_live,
};

/// One instruction with a frame index, and the code that takes its place.
struct Site<'a> {
    rules: &'a Rules,
    function: &'a Function,
    target: &'a Target,
    layout: &'a Layout,
    instr: &'a Instr,
    /// SCC must survive what is put before the instruction.
    keeps_scc: bool,
    is_scc_live_after: bool,
    code: &'a mut Vec<Instr>,
}

fn run(rules: &Rules, function: &mut Function, target: &Target) {
    let Some(layout) = Layout::of(function, target) else { return };
    let blocks = (0..function.blocks.len()).map(|block| rewritten(rules, function, target, &layout, block));
    let Some(blocks) = blocks.collect::<Option<Vec<_>>>() else { return };
    for (block, instrs) in function.blocks.iter_mut().zip(blocks) {
        block.instrs = instrs;
        drop_stale_flags(block);
    }
    layout.record(function);
}

fn has_frame_index(instr: &Instr) -> bool {
    instr.operands.iter().any(|operand| matches!(operand, Operand::Stack(_)))
}

/// `None` if a frame index stands where this pass cannot replace it.
fn rewritten(rules: &Rules, function: &Function, target: &Target, layout: &Layout, block: usize) -> Option<Vec<Instr>> {
    let mut code = Vec::new();
    for (index, instr) in function.blocks[block].instrs.iter().enumerate() {
        if !has_frame_index(instr) {
            code.push(instr.clone());
            continue;
        }
        let keeps_scc = (rules.saves_scc)(is_scc_live(function, block, index, target));
        let is_scc_live_after = is_scc_live(function, block, index + 1, target);
        let start = code.len();
        let mut site = Site { rules, function, target, layout, instr, keeps_scc, is_scc_live_after, code: &mut code };
        if site.fold().is_none() {
            site.code.truncate(start);
            site.materialize()?;
        }
    }
    Some(code)
}
