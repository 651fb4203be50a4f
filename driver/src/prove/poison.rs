//! Tells the IR's `poison` from `undef` again. The translator spells both `G_IMPLICIT_DEF`.

use std::collections::HashSet;

use waveproof_isa::generic;
use waveproof_mir::{Function, Instr, Reg};

/// The translator also pads arguments and results with undefined values of its own, and gives none of those to these.
fn takes_values_of_ir(instr: &Instr) -> bool {
    matches!(instr.opcode.as_str(), "G_SHUFFLE_VECTOR" | "G_INSERT_VECTOR_ELT")
        || generic::name(instr) != instr.opcode.as_str()
}

/// For a function whose IR has no `undef`.
pub(super) fn mark(function: &mut Function) {
    let uses = function.instrs().filter(|instr| takes_values_of_ir(instr)).flat_map(Instr::regs);
    let from_ir: HashSet<Reg> = uses.filter(|used| !used.is_def()).map(|used| used.reg).collect();
    for instr in function.blocks.iter_mut().flat_map(|block| &mut block.instrs) {
        if instr.opcode == "G_IMPLICIT_DEF" && instr.regs().all(|def| from_ir.contains(&def.reg)) {
            instr.opcode = generic::POISON.into();
        }
    }
}
