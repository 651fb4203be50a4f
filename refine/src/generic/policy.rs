//! The cache bits that the input asks for, and those that the output may not add.

use waveproof_isa::alias;
use waveproof_isa::decode::{self, Kind, Verb};
use waveproof_isa::target::{Generation, Target};
use waveproof_machine::Access;

use super::accesses::{Neighbour, meets, overlaps};
use crate::accesses::forms::Form;
use crate::{Obligations, Runs, Side};

const OTHER_BITS: &str = "an access has other cache bits";

/// The bits of an instruction, and whether it is swizzled. The lowest of an atomic only asks for the old value.
fn fields(access: &Access<'_>) -> Option<(i64, bool)> {
    let Kind::Memory(op) = Kind::of(access.instr.opcode) else { return None };
    let operands = op.operands(access.instr)?;
    Some((operands.policy & !i64::from(matches!(op.verb, Verb::Atomic(_))), operands.swizzled))
}

fn keeps(access: &Access<'_>, given: &Access<'_>) -> bool {
    let (policy, is_swizzled) = fields(access).unwrap_or_default();
    fields(given).is_none_or(|(own, swizzled)| own & !policy == 0 && (is_swizzled || !swizzled))
}

impl<'d> Obligations<'d> {
    /// Those that an intrinsic asks for are kept, by this access or by another of the same bytes, time and lanes.
    pub(super) fn cache_bits(&mut self, access: &Access<'d>, near: &[Neighbour<'_, 'd>], runs: &Runs<'_, 'd>) {
        let is_covering = |found: &&Neighbour<'_, 'd>| overlaps(access, found) && found.0.writes == access.writes;
        let mut given = Vec::from_iter(near.iter().filter(is_covering).map(|(other, _)| *other));
        let is_lost =
            |other: &Access| other.writes == access.writes && other.space == access.space && !keeps(access, other);
        let may_be_any = given.is_empty() && fields(access).is_some() && !access.is_constant();
        if (may_be_any && runs.of(Side::Before).accesses.iter().any(is_lost))
            || has_new_hint(access, &given, runs.pair.target)
        {
            return self.doubt(OTHER_BITS, access);
        }
        let is_timely = |other: &Access| other.epoch.id() == access.epoch.id();
        if given.iter().any(|other| is_timely(other)) {
            given.retain(|other| is_timely(other));
        }
        for other in given.into_iter().filter(|other| !keeps(access, other)) {
            let stands_in = |own: &&Access<'d>| is_timely(own) && keeps(own, other) && meets(own, other);
            let lanes = runs.of(Side::After).accesses.iter().filter(stands_in).map(|own| own.lanes);
            match lanes.reduce(|any, lanes| any | lanes) {
                Some(kept) => self.excused("the cache bits of an access", access, access.lanes & other.lanes, kept),
                None => self.doubt(OTHER_BITS, access),
            }
        }
    }
}

/// Whether `access` has a hint of gfx12 that is no mere hint, and that the input does not give: a last use, after which
/// a stored value may be dropped, or an atomic that puts off its wider scopes.
fn has_new_hint(access: &Access<'_>, given: &[&Access<'_>], target: &Target) -> bool {
    let has_it = |access: &Access| {
        let Kind::Memory(op) = Kind::of(access.instr.opcode) else { return false };
        let policy = Form::of(access).operands.policy;
        if op.writes() {
            matches!(op.verb, Verb::Atomic(_)) && policy & 0b100 != 0
        } else {
            decode::is_last_use_hint(policy)
        }
    };
    let is_marked = |other: &Access| other.claims.iter().any(|claim| claim.note(alias::LAST_USE).is_some());
    target.generation() == Generation::Gfx12
        && has_it(access)
        && (given.is_empty() || !given.iter().all(|other| has_it(other) || is_marked(other)))
}
