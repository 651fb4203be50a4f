//! What an output says of the bases that its addresses count from, which no run reads.

use rustc_hash::FxHashMap;
use waveproof_isa::abi::{self, BASE_POINTER, Stage};
use waveproof_isa::decode::Kind;
use waveproof_machine::Program;
use waveproof_mir::{Instr, MemBase, MemOperand};

use crate::{Outcome, Pair, Side, Verdict, layout};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let doubt = |reason, instr| Outcome::because(Verdict::Unknown, reason).at(instr);
    (moved_frame(pair).map(|instr| doubt("a register that frame indexes will count from is written", instr)))
        .or_else(|| better_aligned(pair).map(|instr| doubt("a memory operand's pointer is newly aligned", instr)))
}

/// Until layout a frame index is a whole address, which will then be made from these registers.
fn moved_frame<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let writes = |program: &Program<'f>| {
        let frame = &program.frame;
        let moves = |instr: &&Instr| match Kind::of(instr.opcode) {
            Kind::Inert(_) | Kind::Call | Kind::Nop | Kind::InlineAsm => false,
            _ if program.reserved.contains(BASE_POINTER.into()) && layout::writes(instr, BASE_POINTER.into()) => true,
            // Calls are given a copy of the descriptor, and the stack may be restored from one.
            Kind::Copy | Kind::Spill { .. } => false,
            _ => [Some(frame.stack_register), frame.descriptor]
                .into_iter()
                .flatten()
                .any(|reg| layout::writes(instr, reg)),
        };
        Vec::from_iter(program.function.instrs().filter(moves))
    };
    (pair.stages[1] < Stage::LaidOut && abi::stack_operands(pair.function(Side::After)).next().is_some())
        .then_some(())?;
    writes(&pair.programs[1]).get(writes(&pair.programs[0]).len()).copied()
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
