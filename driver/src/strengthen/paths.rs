//! Makes control flow visible: every exit ends the program, and the way that a branch goes is observed.

use std::collections::BTreeSet;

use waveproof_isa::decode::{Branch, Kind, branch_targets};
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFlags, RegOperand};

use super::{is_barrier, is_debug, observer, overlap, start_of};

pub(super) fn end_exits(function: &mut Function) {
    let count = function.blocks.len();
    for (index, block) in function.blocks.iter_mut().enumerate() {
        let falls_off = block.successors.as_ref().map_or(index + 1 == count, Vec::is_empty);
        if falls_off && !block.instrs.iter().rfind(|instr| !is_debug(instr)).is_some_and(is_barrier) {
            block.instrs.push(Instr::new("S_ENDPGM", vec![Operand::Imm(0)]));
        }
    }
}

/// Starts each block that a uniform branch can choose with an observed constant of its own. A branch on exec gets
/// none, since it is optional.
pub(super) fn mark(function: &mut Function) {
    let mut chosen = BTreeSet::new();
    for (index, block) in function.blocks.iter().enumerate() {
        let is_uniform =
            |instr: &Instr| matches!(Kind::of(instr.opcode), Kind::Branch(Branch::Scc(_) | Branch::VccZero(_)));
        let Some(first) = block.instrs.iter().position(is_uniform) else { continue };
        chosen.extend(block.instrs[first..].iter().flat_map(branch_targets));
        if !block.instrs.last().is_some_and(is_barrier) {
            chosen.extend(function.blocks.get(index + 1).map(|next| next.id));
        }
    }
    let spare = spare_sgpr(function);
    for index in (0..function.blocks.len()).filter(|_| !chosen.is_empty()) {
        if !chosen.contains(&function.blocks[index].id) {
            continue;
        }
        let reg = if function.vregs.is_empty() { spare } else { Some(function.new_vreg("sreg_32").into()) };
        let Some(reg) = reg else { return };
        let result = Operand::Reg(RegOperand::new(reg, RegFlags::DEF));
        let block = &mut function.blocks[index];
        let at = start_of(block);
        block
            .instrs
            .splice(at..at, [Instr::new("S_MOV_B32", vec![result, Operand::Imm(index as i64)]), observer([reg])]);
    }
}

/// One that the function does not name and that no calling convention reserves or preserves.
fn spare_sgpr(function: &Function) -> Option<Reg> {
    let liveins = function.blocks.iter().flat_map(|block| &block.liveins).map(|live| live.0);
    let named: BTreeSet<Reg> = function.instrs().flat_map(Instr::regs).map(|r| r.reg).chain(liveins).collect();
    let mut candidates = (4..30).rev().map(|index| Reg::from(PhysReg::sgpr(index)));
    candidates.find(|candidate| !named.iter().any(|reg| overlap(*reg, *candidate)))
}
