//! `t = x; x = y; y = t` becomes `t = x; x, y = swap y, x`.

use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg, RegFile};

use crate::dependence::Dependences;
use crate::operands::{build, register};

/// Returns whether it made a swap. The first move stays, because `t` may be read later, in any lane.
pub(super) fn form_swaps(function: &mut Function, block: usize, target: &Target) -> bool {
    let count = function.blocks[block].instrs.len();
    let mut first = 0;
    while first < function.blocks[block].instrs.len() {
        if let Some((second, third, swap)) = find_swap(function, &function.blocks[block].instrs[first..], target) {
            function.blocks[block].instrs[first + second] = swap;
            function.blocks[block].instrs.remove(first + third);
        }
        first += 1;
    }
    function.blocks[block].instrs.len() < count
}

/// The places of the other two moves, if `instrs` starts with the first, and the swap that replaces them.
fn find_swap(function: &Function, instrs: &[Instr], target: &Target) -> Option<(usize, usize, Instr)> {
    let (t, x) = vgpr_move(&instrs[0])?;
    // The next instruction that `stops`, if neither `t` nor exec changes on the way.
    let next = |from: usize, stops: &dyn Fn(&Dependences) -> bool| {
        let nodes = instrs[from + 1..].iter().map_while(|instr| Dependences::of(instr, function, target));
        let mut quiet = nodes.take_while(|other| !other.writes(t) && !other.writes(PhysReg::EXEC));
        Some(from + 1 + quiet.position(|other| stops(&other))?)
    };
    let second = next(0, &|other| other.writes(x))?;
    let (_, y) = vgpr_move(&instrs[second]).filter(|&(to, y)| to == x && y != t)?;
    let third = next(second, &|other| other.reads(y) || other.writes(y))?;
    let swap = build("V_SWAP_B32", [x, y, y, x].map(register), target)?;
    (vgpr_move(&instrs[third])? == (y, t)).then_some((second, third, swap))
}

/// The destination and the source of a plain move between two VGPRs.
fn vgpr_move(instr: &Instr) -> Option<(PhysReg, PhysReg)> {
    let vgpr = |operand: &Operand| match operand.as_reg().filter(|operand| !operand.is_undef())?.reg {
        Reg::Phys(reg) if reg.file == RegFile::Vgpr && reg.span.bits() == 32 => Some(reg),
        _ => None,
    };
    match (instr.opcode.as_str(), instr.operands.as_slice()) {
        _ if instr.in_bundle => None,
        ("COPY", [to, from]) | ("V_MOV_B32_e32", [to, from, _]) => {
            vgpr(to).zip(vgpr(from)).filter(|(to, from)| to != from)
        }
        _ => None,
    }
}
