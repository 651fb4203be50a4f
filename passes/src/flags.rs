//! Whether SCC is live, and liveness flags that stay true when instructions move.

use waveproof_isa::decode::Footprint;
use waveproof_isa::flow::Graph;
use waveproof_isa::target::Target;
use waveproof_mir::{Block, Function, Instr, PhysReg, Reg, RegFlags};

const SCC: Reg = Reg::Phys(PhysReg::SCC);

/// Whether the value that SCC holds just before instruction `index` of a block may be read. Flags are not trusted,
/// and neither is a def that the opcode does not make.
pub(crate) fn is_scc_live(function: &Function, block: usize, index: usize, target: &Target) -> bool {
    for instr in &function.blocks[block].instrs[index..] {
        if Footprint::listed(instr, function).reads(PhysReg::SCC.into()) {
            return true;
        } else if Footprint::real(instr, function, target).writes(PhysReg::SCC.into()) {
            return false;
        }
    }
    let is_listed = |&next: &usize| function.blocks[next].liveins.iter().any(|live| live.0 == SCC);
    Graph::of(function).successors[block].iter().any(|next| !function.tracks_reg_liveness || is_listed(next))
}

/// Drops the flags that a new order of reads could make false. Defs of one physical register keep their order, so
/// `dead` stays there. On a virtual register it speaks of all the parts.
pub(crate) fn drop_stale_flags(block: &mut Block) {
    for operand in block.instrs.iter_mut().flat_map(Instr::regs_mut) {
        operand.flags.remove(RegFlags::KILLED);
        if matches!(operand.reg, Reg::Virt(_)) {
            operand.flags.remove(RegFlags::DEAD);
        }
    }
}
