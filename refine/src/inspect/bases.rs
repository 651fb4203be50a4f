//! What a memory operand says of the base that its address counts from, which no run reads.

use rustc_hash::FxHashMap;
use waveproof_mir::{Instr, MemBase, MemOperand};

use crate::{Outcome, Pair, Side, Verdict};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let instr = better_aligned(pair)?;
    Some(Outcome::because(Verdict::Unknown, "a memory operand's pointer is newly aligned").at(instr))
}

/// What a memory operand says of the alignment of its pointer, if that is not the alignment of the access.
pub(super) fn stated(mem: &MemOperand) -> Option<u64> {
    mem.text.split_once("basealign ")?.1.split([',', ')']).next()?.parse().ok()
}

/// LLVM works out the alignments of the parts of a split access from that of its pointer.
fn better_aligned<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let mut promising = pair
        .function(Side::After)
        .instrs()
        .filter(|instr| instr.mem.iter().any(|mem| stated(mem).is_some()))
        .peekable();
    promising.peek()?;
    let mut known = FxHashMap::<_, u64>::default();
    for instr in pair.function(Side::Before).instrs() {
        for (mem, claim) in instr.mem.iter().zip(pair.programs[0].claims(instr).iter()) {
            let best = known.entry(&mem.base).or_default();
            *best = stated(mem).unwrap_or(claim.alignment).max(*best);
        }
    }
    let mut of_objects = FxHashMap::default();
    for object in &pair.function(Side::After).stack {
        let best = known.get(&MemBase::Stack(object.id)).copied().max(object.alignment);
        of_objects.insert(MemBase::Stack(object.id), best.unwrap_or(1));
    }
    let is_new = |mem: &'f MemOperand| {
        of_objects.get(&mem.base).or_else(|| known.get(&mem.base)).is_some_and(|known| stated(mem) > Some(*known))
    };
    promising.find(|instr| instr.mem.iter().any(is_new))
}
