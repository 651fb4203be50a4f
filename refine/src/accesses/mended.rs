//! Accesses that go wrong in the input. A run reads them as if they did not, so an output that mends one would pass for
//! the same.

use rustc_hash::FxHashMap;
use waveproof_isa::alias::Claim;
use waveproof_machine::{Access, Fault};

use super::memory_op;
use crate::{Outcome, Runs, Side, Verdict};

pub(super) fn objection(runs: &Runs<'_, '_>) -> Option<Outcome> {
    let may = |access: &Access<'_>, fault| access.faults.iter().any(|it| it.0 == fault && it.1.known() != Some(0));
    let is_said_misaligned = |access: &Access<'_>| {
        let op = memory_op(access.instr);
        let is_less = |claim: &Claim| claim.alignment < u64::from(op.required_alignment(runs.pair.target));
        op.is_scalar() && may(access, Fault::Misaligned) && access.claims.iter().any(is_less)
    };
    let is_suspect = |access: &&Access<'_>| is_said_misaligned(access) || may(access, Fault::BeyondLimit);
    let suspects = Vec::from_iter(runs.of(Side::Before).accesses.iter().filter(is_suspect));
    // For each address of the output: whether a scalar access is made to it, and whether M0 limits one.
    let mut kept = FxHashMap::<_, (bool, bool)>::default();
    for access in runs.of(Side::After).accesses.iter().take_while(|_| !suspects.is_empty()) {
        let (is_scalar, is_limited) = kept.entry(access.address.id()).or_default();
        *is_scalar |= memory_op(access.instr).is_scalar();
        *is_limited |= may(access, Fault::BeyondLimit);
    }
    let mended = suspects.into_iter().find(|access| match kept.get(&access.address.id()) {
        Some(&(is_scalar, is_limited)) => !is_scalar && !is_limited,
        None => is_said_misaligned(access),
    })?;
    Some(Outcome::because(Verdict::Unknown, "an access that may go wrong in the input alone").at(mended.instr))
}
