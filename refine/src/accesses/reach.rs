//! Memory and registers that the output may reach, and that no address of the machine shows.

use waveproof_machine::OpaqueLoad;
use waveproof_smt::graph::{FALSE, TRUE, Traits};

use crate::{Assumption, Obligations, Runs, Side};

impl<'d> Obligations<'d> {
    /// A scalar offset into scratch memory is a multiple of the wave size, or as far from one as the input's.
    pub(crate) fn skews(&mut self, runs: &Runs<'_, 'd>) {
        let graph = self.graph;
        let is_settled = |id| !graph.terms().has(id, Traits::CHOICE);
        let mut given = Vec::from_iter(runs.of(Side::Before).skews.iter().map(|(.., skew)| *skew));
        given.sort_unstable_by_key(|skew| skew.id());
        given.dedup_by_key(|skew| skew.id());
        let has_undefined = given.iter().any(|skew| !is_settled(skew.id()));
        given.retain(|skew| is_settled(skew.id()));
        for &(instr, lanes, skew) in &runs.of(Side::After).skews {
            if !has_undefined || is_settled(skew.id()) {
                let is_right = given.iter().fold(!lanes | skew.eq(0), |any, &old| any | skew.eq(old));
                self.source = ("the scalar offset of an access to scratch memory", Some(instr));
                self.push(TRUE, TRUE, is_right.id());
            }
        }
    }

    /// An indexed move writes outside its tuple only where one of the input does.
    pub(crate) fn strays(&mut self, runs: &Runs<'_, 'd>) {
        for &stray in &runs.of(Side::After).strays {
            if runs.pair.is_generic() {
                return self.assumes.push(Assumption::IndexInRange);
            }
            let excuse = runs.of(Side::Before).strays.iter().fold(stray.lit(0), |any, &old| any | old);
            self.source = ("whether an indexed move stays in its tuple", None);
            self.push((!excuse).id(), FALSE, stray.id());
        }
    }

    /// An opaque load is made only on the paths of the input's loads of the same value, or else of any of them.
    pub(crate) fn opaque_loads(&mut self, runs: &Runs<'_, 'd>) {
        let given = &runs.of(Side::Before).opaque_loads;
        for load in &runs.of(Side::After).opaque_loads {
            let is_twin = |old: &&OpaqueLoad| old.first_result == load.first_result;
            let has_twin = given.iter().any(|old| is_twin(&old));
            let twins = || given.iter().filter(|old| !has_twin || is_twin(old));
            let is_safe = |old: &OpaqueLoad| {
                let claims = runs.pair.programs[0].claims(old.instr);
                !claims.is_empty() && claims.iter().all(|claim| claim.is_dereferenceable)
            };
            let made = twins().fold(load.path.lit(0), |any, old| any | old.path);
            if !twins().any(is_safe) && (load.lanes & !made).known() != Some(0) {
                self.source = ("whether a load is made", Some(load.instr));
                self.push((!made).id(), FALSE, load.lanes.id());
            }
        }
    }
}
