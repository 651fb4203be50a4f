//! What the input promises of an address, for an output that has dropped or respelled its memory operands.

use rustc_hash::FxHashMap;
use waveproof_isa::alias::Claim;
use waveproof_isa::value::{Id, Space};
use waveproof_machine::{Access, Claims, Run};

use super::vouchers::PROMISE;
use super::{Checker, Covering, is_reached};

/// What holds of every access that a run makes to the same bytes: by space, address, size and whether it writes.
pub(crate) struct Heritage(FxHashMap<(Space, Id, u32, bool), Claims>);

fn key(access: &Access<'_>) -> (Space, Id, u32, bool) {
    (access.space, access.address.id(), access.bytes, access.writes)
}

impl Heritage {
    pub fn of(run: &Run<'_>) -> Heritage {
        let mut known = FxHashMap::<_, Claims>::default();
        for access in &run.accesses {
            let either = |earlier: &mut Claims| {
                let is_new = access.claims.iter().any(|claim| !earlier.contains(claim));
                if earlier.is_empty() || access.claims.is_empty() {
                    *earlier = Claims::default();
                } else if is_new {
                    *earlier = earlier.iter().chain(access.claims.iter()).cloned().collect();
                }
            };
            known.entry(key(access)).and_modify(either).or_insert_with(|| access.claims.clone());
        }
        Heritage(known)
    }

    /// An access with a memory operand of its own stays as volatile and as atomic as that says.
    pub fn claims(&self, access: &Access<'_>) -> Option<Claims> {
        let given = self.0.get(&key(access))?;
        if access.claims.is_empty() {
            return Some(given.clone());
        }
        let each = given.iter().flat_map(|claim| access.claims.iter().map(|own| claim.ordered_as(own)));
        Some(each.collect())
    }
}

impl<'r, 'd> Checker<'_, 'r, 'd> {
    /// A promise holds only where its access is made, so `access` may inherit it only there.
    pub(super) fn inheritance(&mut self, access: &Access<'d>, covering: &[Covering<'r, 'd>]) {
        let [input, output] = &self.runs.pair.programs;
        let holds_anywhere = |claim: &Claim| claim.is_constant && claim.is_dereferenceable;
        if access.claims == output.claims(access.instr)
            || (access.claims.iter().all(holds_anywhere)
                && !self.obligations.may_change_in_loop(self.runs, &[access.address.id()]))
        {
            return;
        }
        let givers = covering.iter().filter(|(other, _)| key(other) == key(access));
        let mut made =
            givers.fold(access.lanes.lit(0), |any, (other, _)| any | (other.lanes & is_reached(access, other)));
        // Helper lanes have addresses of their own, which are as good as the others'.
        if input.needs_helpers() && (access.lanes & !made).known() != Some(0) {
            made = made | (made.any() & !self.at_entry());
        }
        self.only_where(PROMISE, access, access.lanes, made);
    }
}
