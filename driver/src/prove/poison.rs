//! Puts right what the translator loses of poison: it spells `poison` and `undef` alike, and merges some elements.

use std::collections::HashSet;

use waveproof_isa::generic;
use waveproof_mir::{Function, Instr, Operand, Reg};

/// The translator also pads arguments and results with undefined values of its own, and gives none of those to these.
fn takes_values_of_ir(instr: &Instr, constants: &HashSet<Reg>) -> bool {
    let is_constant = || instr.regs().any(|used| constants.contains(&used.reg));
    (instr.opcode == "G_BUILD_VECTOR" && is_constant())
        || matches!(instr.opcode.as_str(), "G_SHUFFLE_VECTOR" | "G_INSERT_VECTOR_ELT")
        || generic::name(instr) != instr.opcode.as_str()
}

/// For a function whose IR has no `undef`.
pub(super) fn mark(function: &mut Function) {
    let constants = function.instrs().filter(|instr| matches!(instr.opcode.as_str(), "G_CONSTANT" | "G_FCONSTANT"));
    let constants = HashSet::from_iter(constants.flat_map(Instr::regs).map(|def| def.reg));
    let uses = function.instrs().filter(|instr| takes_values_of_ir(instr, &constants)).flat_map(Instr::regs);
    let from_ir: HashSet<Reg> = uses.filter(|used| !used.is_def()).map(|used| used.reg).collect();
    for instr in function.blocks.iter_mut().flat_map(|block| &mut block.instrs) {
        if instr.opcode == "G_IMPLICIT_DEF" && instr.regs().all(|def| from_ir.contains(&def.reg)) {
            instr.opcode = generic::POISON.into();
        }
    }
}

/// A shader returns a short vector in an SGPR through a bitcast, which would spread one element's poison to the other.
pub(super) fn keep_elements(function: &mut Function) {
    let virtual_at =
        |instr: &Instr, index: usize| match instr.explicit().iter().filter_map(Operand::as_reg).nth(index)?.reg {
            Reg::Virt(reg) => Some(reg),
            _ => None,
        };
    for block in &mut function.blocks {
        for at in 2..block.instrs.len() {
            let [cast, read, copy] = &mut block.instrs[at - 2..=at] else { continue };
            let is_result = cast.opcode == "G_BITCAST"
                && generic::name(read) == "amdgcn.readfirstlane"
                && (copy.opcode == "COPY" && virtual_at(copy, 0).is_none())
                && (virtual_at(cast, 0), virtual_at(read, 0)) == (virtual_at(read, 1), virtual_at(copy, 1));
            let ty = virtual_at(cast, 1).filter(|_| is_result).and_then(|vector| function.vregs.get(&vector)?.ty);
            if ty.is_some_and(|ty| ty.starts_with('<')) {
                for reg in [virtual_at(cast, 0), virtual_at(read, 0)].into_iter().flatten() {
                    function.vregs.entry(reg).and_modify(|info| info.ty = ty);
                }
            }
        }
    }
}
