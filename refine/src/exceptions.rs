//! The flags of float exceptions are no part of the state, but under `strictfp` a caller or a callee may read them. So
//! there both functions have to do the same arithmetic, in the same lanes and between the same events.

use rustc_hash::FxHashSet;
use waveproof_mir::{Instr, InstrFlags, PhysReg};

use crate::{Obligations, Outcome, Runs, Side, Verdict};

fn is_float(instr: &Instr) -> bool {
    instr.regs().any(|used| used.reg == PhysReg::MODE.into())
}

impl<'d> Obligations<'d> {
    pub(crate) fn exceptions(&mut self, runs: &Runs<'_, 'd>) {
        let unmatched = |side, other, may_stand_in: fn(&Instr) -> bool| {
            let theirs = runs.of(other).computed.iter().filter(|(instr, _)| may_stand_in(instr));
            let theirs = FxHashSet::from_iter(theirs.map(|(_, result)| result));
            let may_raise = |instr: &Instr| is_float(instr) && !instr.flags.contains(InstrFlags::NOFPEXCEPT);
            runs.of(side).computed.iter().find(|(instr, result)| may_raise(instr) && !theirs.contains(result))
        };
        // One half of a new dual instruction may be no float operation.
        let added = || unmatched(Side::After, Side::Before, |_| true);
        if let Some((instr, _)) = unmatched(Side::Before, Side::After, is_float).or_else(added) {
            let reason = "an operation that may raise a float exception is lost, new or moved under strictfp";
            self.object(Outcome::because(Verdict::Unknown, reason).at(instr));
        }
    }
}
