//! What a rewrite may know of the IR behind its input, beyond the memory operands.

use rustc_hash::FxHashMap;
use waveproof_isa::alias::{Base, Claim};
use waveproof_isa::hints::Hints;
use waveproof_machine::Access;

use super::compare::Traced;
use crate::{Duties, Pair};

/// Whether the pass may use all that the IR and the ABI say. Those of `llc` do not, so there it excuses nothing.
pub(crate) fn is_unlimited(pair: &Pair<'_>) -> bool {
    !pair.duties.contains(Duties::IGNORES_IR) && !pair.is_generic()
}

pub(super) fn hints<'f>(pair: &Pair<'f>) -> Option<&'f Hints> {
    let input = &pair.programs[0];
    input.module.filter(|_| is_unlimited(pair))?.hints(&input.function.name)
}

/// Why no state can refute the pair, if the IR rules some out in a way that a replay does not follow.
pub(crate) fn doubt(pair: &Pair<'_>) -> Option<&'static str> {
    let (input, module) = (&pair.programs[0], pair.programs[0].module.filter(|_| is_unlimited(pair))?);
    let ranges = || input.function.instrs().flat_map(|it| &it.mem).filter(|mem| mem.text.contains("!range")).count();
    let is_telling = |name: &str| {
        module.hints(name[1..].trim_matches('"')).is_some_and(|callee| callee.tells_callers)
            || module.variable(name).is_some_and(|variable| variable.is_tied)
    };
    (hints(pair).is_some_and(|hints| hints.says_more || hints.ranges > ranges())
        || input.symbols().into_iter().any(is_telling))
    .then_some("the IR may rule out states")
}

/// The metadata that the IR has for accesses through the pointer of `claim`, and that `claim` lacks.
pub(crate) fn lost_notes<'a>(pair: &'a Pair<'_>, claim: &'a Claim) -> impl Iterator<Item = &'static str> {
    let pointer = if let Base::Value(name) = claim.base { Some(name) } else { None };
    let notes = pointer.and_then(|pointer| hints(pair)?.notes.get(pointer.as_str()));
    notes.into_iter().flatten().copied().filter(|kind| claim.note(kind).is_none())
}

/// Whether the input finds one IR pointer at two addresses.
pub(super) fn parts_pointer(pair: &Pair<'_>, input: &Traced<'_, '_>) -> bool {
    let mut pointers = FxHashMap::default();
    let is_elsewhere = |access: &Access| {
        // The pointer of a buffer is its descriptor.
        let ([claim], 0, None) = (&access.claims[..], access.start, access.attributes) else { return false };
        let Base::Value(name) = claim.base else { return false };
        if !name.starts_with('%') || claim.bytes.is_none() {
            return false;
        }
        input.bytes(access).step_by(access.bytes as usize).any(|(lane, at)| {
            let pointer = at.address.wrapping_sub(claim.offset as u64);
            *pointers.entry((name, access.iteration, lane)).or_insert(pointer) != pointer
        })
    };
    hints(pair).is_some() && input.run.accesses.iter().any(is_elsewhere)
}
