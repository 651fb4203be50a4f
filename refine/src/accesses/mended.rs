//! Accesses that go wrong in the input. A run reads them as if they did not, so an output that mends one would pass for
//! the same.

use rustc_hash::FxHashSet;
use waveproof_isa::alias::Claim;
use waveproof_isa::value::Val;
use waveproof_machine::{Access, Fault};

use super::memory_op;
use crate::{Outcome, Runs, Side, Verdict};

/// One for an access that may go wrong, unless the output has one to its address that does so on the same states.
pub(super) fn objection(runs: &Runs<'_, '_>) -> Option<Outcome> {
    // What a stale load misses is compared with the rest of memory.
    let way = |access: &Access<'_>, &(fault, holds): &(Fault, Val<'_>)| {
        (access.address.id(), fault, (fault != Fault::Stale).then(|| holds.id()))
    };
    let faults = |side| {
        let all = runs.of(side).accesses.iter().flat_map(|access| access.faults.iter().map(move |it| (access, it)));
        all.filter(|(_, (_, holds))| holds.known() != Some(0))
    };
    let is_said_misaligned = |access: &Access<'_>| {
        let op = memory_op(access.instr);
        let is_less = |claim: &Claim| claim.alignment < u64::from(op.required_alignment(runs.pair.target));
        op.is_scalar() && access.claims.iter().any(is_less)
    };
    let mut suspects = faults(Side::Before)
        .filter(|(it, (fault, _))| *fault != Fault::Misaligned || is_said_misaligned(it))
        .peekable();
    suspects.peek()?;
    let kept = FxHashSet::from_iter(faults(Side::After).map(|(access, fault)| way(access, fault)));
    let (mended, _) = suspects.find(|(access, fault)| !kept.contains(&way(access, fault)))?;
    Some(Outcome::because(Verdict::Unknown, "an access that may go wrong in the input alone").at(mended.instr))
}
