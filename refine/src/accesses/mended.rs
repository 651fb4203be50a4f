//! Accesses that go wrong in the input. A run reads them as if they did not, so an output that mends one would pass for
//! the same.

use rustc_hash::FxHashSet;
use waveproof_isa::value::Val;
use waveproof_machine::{Access, Fault};

use super::memory_op;
use crate::{Assumption, Obligations, Outcome, Runs, Side, Verdict};

impl Obligations<'_> {
    /// Each needs one in the output that goes wrong at its address on the same states. What both then do is assumed.
    pub(super) fn mended_accesses(&mut self, runs: &Runs<'_, '_>) {
        // What a stale load misses is compared with the rest of memory.
        let way = |access: &Access<'_>, &(fault, holds): &(Fault, Val<'_>)| {
            (access.address.id(), fault, (fault != Fault::Stale).then(|| holds.id()))
        };
        let faults = |side| {
            let all = runs.of(side).accesses.iter().flat_map(|access| access.faults.iter().map(move |it| (access, it)));
            all.filter(|(_, (_, holds))| holds.known() != Some(0))
        };
        let is_said_misaligned = |access: &Access<'_>| {
            let needed = memory_op(access.instr).required_alignment(runs.pair.target);
            access.claims.iter().any(|claim| claim.alignment < needed.into())
        };
        let mut suspects = faults(Side::Before)
            .filter(|(it, (fault, _))| *fault != Fault::Misaligned || is_said_misaligned(it))
            .peekable();
        if suspects.peek().is_none() {
            return;
        }
        self.assumes.push(Assumption::InputAccessesWork);
        let kept = FxHashSet::from_iter(faults(Side::After).map(|(access, fault)| way(access, fault)));
        if let Some((mended, _)) = suspects.find(|(access, fault)| !kept.contains(&way(access, fault))) {
            self.object(
                Outcome::because(Verdict::Unknown, "an access that may go wrong in the input alone").at(mended.instr),
            );
        }
    }
}
