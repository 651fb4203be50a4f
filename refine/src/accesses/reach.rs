//! Memory and registers that the output may reach, and that no address of the machine shows.

use rustc_hash::FxHashSet;
use waveproof_isa::alias::{Base, Claim};
use waveproof_isa::decode::Kind;
use waveproof_machine::{Access, OpaqueLoad, Skew};
use waveproof_smt::graph::{FALSE, TRUE, Traits};

use crate::{Assumption, Obligations, Outcome, Runs, Side, Verdict};

impl<'d> Obligations<'d> {
    /// A scalar offset into scratch memory is a multiple of four times the wave size, or as far from one as the input's. Where
    /// that accesses the same address, only such an access counts.
    pub(crate) fn skews(&mut self, runs: &Runs<'_, 'd>) {
        let graph = self.graph;
        let is_settled = |id| !graph.terms().has(id, Traits::CHOICE);
        let mut given = Vec::from_iter(runs.of(Side::Before).skews.iter().map(|skew| skew.bits));
        given.sort_unstable_by_key(|skew| skew.id());
        given.dedup_by_key(|skew| skew.id());
        let has_undefined = given.iter().any(|skew| !is_settled(skew.id()));
        given.retain(|skew| is_settled(skew.id()));
        // They are read in the output's place, where no payload is picked.
        for old in runs.of(Side::Before).skews.iter().filter(|old| old.bits.known() != Some(0)) {
            [old.lanes.id(), old.bits.id()].into_iter().filter(|id| is_settled(*id)).for_each(|id| self.pin(id));
        }
        for &Skew { instr, lanes, address, bits: skew } in &runs.of(Side::After).skews {
            if skew.known() != Some(0) && (!has_undefined || is_settled(skew.id())) {
                let twins =
                    runs.of(Side::Before).skews.iter().filter(|old| {
                        old.address == address && is_settled(old.lanes.id()) && is_settled(old.bits.id())
                    });
                let made = twins.clone().fold(lanes.lit(0), |any, old| any | old.lanes);
                let is_kept = twins.fold(!made, |any, old| any | (old.lanes & skew.eq(old.bits)));
                let is_given = given.iter().fold(lanes.lit(0), |any, &old| any | skew.eq(old));
                let is_right = !lanes | skew.eq(0) | (is_given & is_kept);
                self.source = ("the scalar offset of an access to scratch memory", Some(instr));
                self.push(TRUE, TRUE, is_right.id());
            }
        }
    }

    /// An address in scratch memory leaves its base out. So the input may have only one base of each size, and the output
    /// has to keep to it, but for its spills.
    pub(crate) fn one_scratch_base(&mut self, runs: &Runs<'_, 'd>) {
        let graph = self.graph;
        let outside_slots = |side, dwords| {
            let run = runs.of(side);
            let spills = FxHashSet::from_iter(run.slot_accesses.iter().map(|access| std::ptr::from_ref(access.instr)));
            let all = run.scratch_bases.iter().chain(run.flat_bases.iter().filter(|_| side == Side::Before));
            let bases =
                all.filter(|(instr, _, base)| base.len() == dwords && !spills.contains(&std::ptr::from_ref(*instr)));
            Vec::from_iter(bases.map(|(instr, _, base)| (*instr, Vec::from_iter(base.iter().map(|it| it.id())))))
        };
        for dwords in [2, 4] {
            let mut given = outside_slots(Side::Before, dwords);
            given.retain(|(_, base)| base.iter().all(|&id| !graph.terms().has(id, Traits::CHOICE)));
            let Some((_, first)) = given.first() else { continue };
            if let Some((instr, _)) = given.iter().find(|(_, base)| base != first) {
                let reason = "scratch memory is reached through more than one base";
                return self.object(Outcome::because(Verdict::Unknown, reason).at(instr));
            }
            for (instr, base) in outside_slots(Side::After, dwords).into_iter().filter(|(_, base)| base != first) {
                self.source = ("the base of scratch memory", Some(instr));
                first.iter().zip(base).for_each(|(&ours, theirs)| self.push(TRUE, ours, theirs));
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

    /// The hardware reaches a spill slot, and the memory operand says where in which.
    pub(crate) fn slot_accesses(&mut self, runs: &Runs<'_, 'd>) {
        let is_misdescribed = |side: Side, access: &Access<'d>| {
            let is_true = |claim: &Claim| {
                let Base::Stack(named) = claim.base else { return true };
                let start = runs.layout.starts[side as usize].stack.addresses.get(&named);
                let address = access.address.assuming(access.lanes);
                let offset = start.and_then(|start| address.domain().distance(address.id(), start.id()));
                let within = offset.and_then(|offset| offset.checked_add_signed(claim.offset.checked_neg()?));
                within
                    .is_some_and(|within| claim.bytes.is_none_or(|all| within + u64::from(access.bytes) <= all.into()))
            };
            let claims = runs.pair.programs[side as usize].claims(access.instr);
            let start = access.address.assuming(access.lanes) - u64::from(access.start);
            let is_aligned =
                |claim: &Claim| claim.alignment <= 4 || start.trunc(claim.alignment.ilog2().min(31)).known() == Some(0);
            !claims.iter().all(|claim| claim.may_be_of_slot() && is_true(claim) && is_aligned(claim))
        };
        let [ours, mut theirs] = [Side::Before, Side::After]
            .map(|side| runs.of(side).slot_accesses.iter().filter(move |access| is_misdescribed(side, access)));
        if let Some(access) = theirs.nth(ours.count()) {
            let reason = "the memory operand of a spill says something that is not so";
            self.object(Outcome::because(Verdict::Unknown, reason).at(access.instr));
        }
        let faults = |side| {
            let accesses = runs.of(side).slot_accesses.iter();
            accesses
                .flat_map(|access| access.faults.iter().map(move |(_, holds)| (access.instr, access.lanes & *holds)))
        };
        let excuse = faults(Side::Before).map(|(_, fault)| fault).reduce(|any, fault| any | fault);
        for (instr, fault) in faults(Side::After).filter(|(_, fault)| fault.known() != Some(0)) {
            self.source = ("whether the hardware reaches a spill slot", Some(instr));
            self.push(excuse.map_or(TRUE, |excuse| (!excuse).id()), FALSE, fault.id());
        }
    }

    /// The input's loads that speak for an opaque load of the output: those of the same value, or else through the same
    /// descriptor. Failing that, `spare` gives one, and the descriptors have to be shown equal.
    fn vouching<'r>(
        &mut self,
        load: &OpaqueLoad<'d>,
        given: &'r [OpaqueLoad<'d>],
        spare: &mut Vec<&'r OpaqueLoad<'d>>,
    ) -> Vec<&'r OpaqueLoad<'d>> {
        let twins = Vec::from_iter(given.iter().filter(|old| old.first_result == load.first_result));
        if !twins.is_empty() {
            return twins;
        }
        let is_alike = |old: &OpaqueLoad| old.text == load.text;
        let is_same = |old: &&OpaqueLoad| is_alike(old) && old.descriptor == load.descriptor;
        let same = Vec::from_iter(given.iter().filter(is_same));
        let fits = |old: &&OpaqueLoad| is_alike(old) && old.descriptor.len() == load.descriptor.len();
        let Some(at) = spare.iter().position(fits).filter(|_| same.is_empty()) else { return same };
        let (old, said) = (spare.remove(at), self.say_something);
        self.source = ("the descriptor of a load", Some(load.instr));
        for (&ours, &theirs) in old.descriptor.iter().zip(&load.descriptor) {
            self.value_where(load.lanes.lit(1), old.lanes | load.lanes, ours, theirs);
        }
        self.say_something = said;
        vec![old]
    }

    /// An opaque load is made only as late as, and on the paths of, the input's loads that speak for it.
    pub(crate) fn opaque_loads(&mut self, runs: &Runs<'_, 'd>) {
        let (given, loads) = (&runs.of(Side::Before).opaque_loads, &runs.of(Side::After).opaque_loads);
        let is_spare = |old: &&OpaqueLoad| loads.iter().all(|load| load.descriptor != old.descriptor);
        let mut spare = Vec::from_iter(given.iter().filter(is_spare));
        for load in loads {
            let vouching = self.vouching(load, given, &mut spare);
            let twins = || vouching.iter().copied();
            let is_safe = |old: &OpaqueLoad| {
                let claims = runs.pair.programs[0].claims(old.instr);
                (!claims.is_empty() && claims.iter().all(|claim| claim.is_dereferenceable))
                    && (old.loops_left <= load.loops_left || !self.may_change_in_loop(runs, &old.descriptor))
            };
            // LLVM moves assembly without effects past what may not come back.
            let may_rise = runs.pair.is_generic() || Kind::of(load.instr.opcode) == Kind::InlineAsm;
            let as_early = |old: &OpaqueLoad<'d>| match may_rise || old.stops.id() == load.stops.id() {
                true => old.path,
                false => old.path & load.stops.uge(old.stops),
            };
            let made = twins().fold(load.path.lit(0), |any, old| any | (as_early(old) & old.last_round));
            // Assembly may hold scalar instructions, which run with no lane on.
            let lanes = if load.text.is_some() { load.path } else { load.lanes } & load.last_round;
            if !twins().any(is_safe) {
                self.source = ("whether a load is made", Some(load.instr));
                self.only_where(lanes, made);
            }
        }
    }
}
