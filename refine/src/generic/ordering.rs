//! What the text of finished code has to show of the input's fences. The rest is assumed.

use waveproof_isa::decode::{Effects, Kind, Marks, Named};
use waveproof_isa::table;
use waveproof_isa::target::Generation;
use waveproof_machine::Program;
use waveproof_mir::{Instr, Operand};

use crate::{Duties, Outcome, Pair, Side, Verdict, waits};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    pair.duties.contains(Duties::LOWERS_MEMORY_MODEL).then_some(())?;
    let unknown = |reason| Outcome::because(Verdict::Unknown, reason);
    (unmarked_fence(pair).map(|fence| unknown("a fence that the output's text does not show").at(fence))).or_else(
        || Some(unknown("an access to LDS may be in flight at a barrier after a release").at(early_barrier(pair)?)),
    )
}

/// Once fences are lowered nothing stands for them. One beside a barrier needs nothing: no access passes that.
fn unmarked_fence<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let program: &Program = &pair.programs[0];
    let is_fence = |instr: &Instr| Kind::of(instr.opcode) == Kind::Other(Effects::Fence);
    let acts = |instr: &&Instr| match Kind::of(instr.opcode) {
        Kind::Generic => !instr.mem.is_empty(),
        Kind::Other(effects) => effects != Effects::None && table::lookup(instr.opcode, pair.target).is_none(),
        kind => matches!(kind, Kind::Memory(_) | Kind::Call | Kind::InlineAsm),
    };
    let is_barrier = |instr: Option<&&Instr>| instr.is_some_and(|instr| Marks::BARRIER.on(instr));
    program.function.blocks.iter().find_map(|block| {
        let actions = Vec::from_iter(block.instrs.iter().filter(acts));
        let is_alone = |&(at, instr): &(usize, &&Instr)| {
            is_fence(instr) && !is_barrier(actions[..at].last()) && !is_barrier(actions.get(at + 1))
        };
        actions.iter().enumerate().find(is_alone).map(|(_, instr)| *instr)
    })
}

/// The output must have completed at its barriers what it would if it waited for LDS before each.
fn early_barrier(pair: &Pair<'_>) -> Option<String> {
    let (after, target) = (pair.function(Side::After), pair.target);
    // A work-group that may be split over compute units has no LDS.
    pair.programs[0].facts.filter(|facts| facts.releases_at_barriers && !target.mattr().contains("+tgsplit"))?;
    let (opcode, counts) = match target.generation() {
        Generation::Gfx12 => ("S_WAIT_DSCNT", 0),
        Generation::Gfx11 => ("S_WAITCNT", 0xfc07),
        _ => ("S_WAITCNT", 0xc07f),
    };
    let mut waiting = after.clone();
    for block in &mut waiting.blocks {
        for instr in std::mem::take(&mut block.instrs) {
            let is_arrival = Named::Barrier.is(&instr) || Named::BarrierSignal.is(&instr);
            block.instrs.extend(is_arrival.then(|| Instr::new(opcode, vec![Operand::Imm(counts)])));
            block.instrs.push(instr);
        }
    }
    Some(waits::compare(&waiting, after, target, false)?.message)
}
