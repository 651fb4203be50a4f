//! Whether SCC is live, and liveness flags that stay true when instructions move.

use waveproof_isa::table;
use waveproof_isa::target::Target;
use waveproof_mir::{Block, Function, Instr, Operand, PhysReg, Reg, RegFlags};

const SCC: Reg = Reg::Phys(PhysReg::SCC);

/// Whether the value that SCC holds just before instruction `index` of a block may be read. Flags are not trusted,
/// and neither is a def that the opcode does not make.
pub(crate) fn is_scc_live(function: &Function, block: usize, index: usize, target: &Target) -> bool {
    for instr in &function.blocks[block].instrs[index..] {
        if instr.regs().any(|read| read.reg == SCC && !read.is_def() && !read.is_undef()) {
            return true;
        }
        let is_written = match table::lookup(instr.opcode, target) {
            Some(form) => form.implicit_defs.contains(&PhysReg::SCC),
            None => instr.opcode != "BUNDLE" && instr.regs().any(|def| def.reg == SCC && def.is_def()),
        };
        if is_written {
            return false;
        }
    }
    successors(function, block)
        .any(|next| !function.tracks_reg_liveness || next.liveins.iter().any(|live| live.0 == SCC))
}

fn successors(function: &Function, index: usize) -> impl Iterator<Item = &Block> {
    let block = &function.blocks[index];
    let stops = |last: &Instr| matches!(last.opcode.as_str(), "S_BRANCH" | "S_ENDPGM" | "SI_RETURN");
    let follows = move |(at, next): &(usize, &Block)| match &block.successors {
        Some(listed) => listed.iter().any(|(id, _)| *id == next.id),
        None => {
            let branches = |instr: &Instr| instr.opcode != "PHI" && instr.operands.contains(&Operand::Block(next.id));
            (*at == index + 1 && !block.instrs.last().is_some_and(stops)) || block.instrs.iter().any(branches)
        }
    };
    function.blocks.iter().enumerate().filter(follows).map(|(_, next)| next)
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
