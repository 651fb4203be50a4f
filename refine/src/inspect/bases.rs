//! What an output says of the bases that its addresses count from, which no run reads.

use rustc_hash::FxHashMap;
use waveproof_isa::abi::{self, BASE_POINTER, Stage};
use waveproof_isa::decode::Kind;
use waveproof_machine::Program;
use waveproof_mir::{Instr, MemBase, MemOperand, PhysReg, Reg, RegOperand};

use crate::{Outcome, Pair, Side, Verdict, layout};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let doubt = |reason, instr| Outcome::because(Verdict::Unknown, reason).at(instr);
    (moved_frame(pair).map(|instr| doubt("a register that frame indexes will count from is written", instr)))
        .or_else(|| better_aligned(pair).map(|instr| doubt("a memory operand's pointer is newly aligned", instr)))
}

/// Until layout a frame index is a whole address, which will then be made from these registers. The output may write
/// no more of each than the input does.
fn moved_frame<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let Program { function, frame, reserved, .. } = &pair.programs[1];
    let is_reserved = |reg: &Reg| matches!(reg, Reg::Phys(reg) if reserved.contains((*reg).into()));
    let of_indexes = [Some(frame.stack_register), frame.descriptor, Some(BASE_POINTER.into()).filter(is_reserved)];
    let has_indexes = abi::stack_operands(function).next().is_some();
    // The epilogue counts from the frame register too.
    let of_frame = Some(frame.frame_register).filter(|reg| is_reserved(reg) || (has_indexes && !frame.is_bottom));
    let bases = of_indexes.into_iter().filter(|_| has_indexes).chain([of_frame]).flatten();
    // Calls are given a copy of the descriptor, and the stack may be restored from one. Such a copy may be split.
    let writers = |side, dword: PhysReg, by_copy: bool| {
        pair.function(side).instrs().filter(move |instr| match Kind::of(instr.opcode) {
            Kind::Inert(_) | Kind::Call | Kind::Nop | Kind::InlineAsm => false,
            Kind::Copy | Kind::Spill { .. } => {
                let fills = |def: &RegOperand| def.is_def() && abi::dwords(def.reg).any(|own| own == dword);
                by_copy && is_reserved(&dword.into()) && instr.regs().next().is_some_and(fills)
            }
            _ => !by_copy && layout::writes(instr, dword.into()),
        })
    };
    let added =
        |(dword, by_copy)| writers(Side::After, dword, by_copy).nth(writers(Side::Before, dword, by_copy).count());
    (pair.stages[1] < Stage::LaidOut).then_some(())?;
    bases.flat_map(abi::dwords).flat_map(|dword| [(dword, false), (dword, true)]).find_map(added)
}

/// What a memory operand says of the alignment of its pointer, if that is not the alignment of the access.
pub(super) fn stated(mem: &MemOperand) -> Option<u64> {
    mem.text.split_once("basealign ")?.1.split([',', ')']).next()?.parse().ok()
}

/// LLVM works out the alignments of the parts of a split access from that of its pointer.
fn better_aligned<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let name = |mem: &'f MemOperand| if let MemBase::Ir(name) = &mem.base { Some(name) } else { None };
    let mut promising = pair
        .function(Side::After)
        .instrs()
        .filter(|instr| instr.mem.iter().any(|mem| stated(mem).is_some()))
        .peekable();
    promising.peek()?;
    let mut known = FxHashMap::<_, u64>::default();
    for instr in pair.function(Side::Before).instrs() {
        for (mem, claim) in instr.mem.iter().zip(pair.programs[0].claims(instr).iter()) {
            let best = known.entry(name(mem)).or_default();
            *best = stated(mem).unwrap_or(claim.alignment).max(*best);
        }
    }
    let is_new = |mem: &'f MemOperand| {
        name(mem).is_some() && known.get(&name(mem)).is_some_and(|known| stated(mem) > Some(*known))
    };
    promising.find(|instr| instr.mem.iter().any(is_new))
}
