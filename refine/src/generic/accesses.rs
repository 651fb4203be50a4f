//! Holds the accesses of the output against those of a generic input.
//!
//! What may overlap comes from the input alone. The output may load more than the input only where that cannot trap.
//! Unless the compile is finished, later passes believe its memory operands, so those must say no more than the input's.

use std::mem::discriminant;

use rustc_hash::FxHashMap;
use waveproof_isa::abi;
use waveproof_isa::alias::{self, Apart, Base, Claim};
use waveproof_isa::decode::Kind;
use waveproof_isa::value::{Id, Space, Val, signed};
use waveproof_machine::{Access, Claims, Fault, join};
use waveproof_smt::graph::Traits;

use super::entry::ARGUMENT_ALIGNMENT;
use super::forms::Definitions;
use crate::accesses::{may_be_same_memory, rounds};
use crate::goals::Partner;
use crate::{Duties, Obligations, Outcome, Runs, Side, Verdict};

/// An access of the input, and how far above its address that of the output lies.
pub(super) type Neighbour<'r, 'd> = (&'r Access<'d>, i64);

/// More accesses than this are not compared two by two.
const MAX_PAIRED: usize = 2000;

const OVERSTATED: &str = "a memory operand says more than the input's";

pub(super) fn overlaps(access: &Access<'_>, (other, above): &Neighbour<'_, '_>) -> bool {
    -i64::from(access.bytes) < *above && *above < i64::from(other.bytes)
}

/// Whether both read or both write some byte, as their terms show.
pub(super) fn meets(access: &Access<'_>, other: &Access<'_>) -> bool {
    let distance = || access.address.domain().distance(access.address.id(), other.address.id());
    other.writes == access.writes
        && may_be_same_memory(access, other)
        && distance().is_some_and(|bits| overlaps(access, &(other, signed(bits, access.address.width()))))
}

/// What the input promises of the bytes of `access`, which stays as volatile and as atomic as it is.
pub(crate) fn inherited<'d>(input: &[Access<'d>], access: &Access<'d>) -> Claims {
    let (mut all, own) = (Vec::<Claim>::new(), access.claims.first());
    for other in input.iter().filter(|other| meets(access, other)) {
        if other.claims.is_empty() {
            all.clear();
            break;
        }
        let given = other.claims.iter().map(|claim| own.map_or(claim.clone(), |own| claim.ordered_as(own)));
        all.extend(Vec::from_iter(given.filter(|claim| !all.contains(claim))));
    }
    // A temporary of the output's own has no part in the input.
    let unvouched =
        |claim: &Claim| if claim.is_local() && access.space == Space::Private { claim.clone() } else { claim.bare() };
    if all.is_empty() { access.claims.iter().map(unvouched).collect() } else { all.into() }
}

/// The alignment that the input promises of the address of its neighbour.
pub(super) fn known_alignment((other, above): &Neighbour<'_, '_>) -> u64 {
    let promised = other.claims.iter().map(|claim| claim.alignment).min().unwrap_or(1);
    promised.min(1 << above.wrapping_add(other.start.into()).trailing_zeros().min(32))
}

/// The same, unless it is the promise of another access that the input may never come to.
pub(super) fn promised_for(access: &Access<'_>, found @ (other, above): &Neighbour<'_, '_>) -> u64 {
    let is_own = other.writes == access.writes && *above == 0;
    if is_own || (other.endings <= access.endings && other.stops.id() == access.stops.id()) {
        known_alignment(found)
    } else {
        1
    }
}

/// Whether a byte of an access is one of its neighbour's, or in an aligned block with those, and so in the same page.
fn is_in_page(byte: u32, (other, above): &Neighbour<'_, '_>) -> bool {
    let block = other.claims.iter().map(|claim| claim.alignment).min().unwrap_or(1).min(4096) as i64;
    let (theirs, ours) = (i64::from(other.start), above.wrapping_add(byte.into()));
    (0..other.bytes.into()).contains(&ours) || ours.wrapping_add(theirs).div_euclid(block) == theirs.div_euclid(block)
}

fn shares_page(access: &Access<'_>, found: &Neighbour<'_, '_>) -> bool {
    (0..access.bytes).any(|byte| is_in_page(byte, found))
}

impl<'d> Obligations<'d> {
    pub(crate) fn generic_accesses(&mut self, runs: &Runs<'_, 'd>, partner: Partner<'_, 'd>) {
        let (before, after, graph) = (runs.of(Side::Before), runs.of(Side::After), self.graph);
        let split = |address: Val<'d>| graph.terms_mut().base_and_offset(address.id());
        let mut by_base = FxHashMap::<Id, Vec<(&Access<'d>, u64)>>::default();
        for access in &before.accesses {
            let (base, offset) = split(access.address);
            by_base.entry(base).or_default().push((access, offset));
        }
        let function = runs.pair.function(Side::After);
        let segment = abi::preloaded(function, "kernargSegmentPtr").map(|reg| join(&runs.layout.given(reg)));
        let size = abi::kernel_arguments(function, runs.pair.target).map_or(0, |(start, size)| start + size);
        let definitions = Definitions::of(runs.pair.function(Side::Before));
        let mut vouched = Vec::new();
        for access in &after.accesses {
            (self.path, self.after_path) = self.after_cuts(runs, access.cuts);
            let (base, offset) = split(access.address);
            let others = by_base.get(&base).into_iter().flatten().filter(|(it, _)| may_be_same_memory(access, it));
            let distance = |theirs| signed(offset.wrapping_sub(theirs), access.address.width());
            let mut near = Vec::from_iter(others.map(|&(other, theirs)| (other, distance(theirs))));
            let is_argument = !access.writes
                && segment.is_some_and(|segment| split(segment).0 == base)
                && offset.saturating_add(access.bytes.into()) <= size.next_multiple_of(ARGUMENT_ALIGNMENT);
            let is_safe = is_argument
                || access.writes
                || !can_trap(access)
                || crate::accesses::sets_up_scratch(runs.layout, access);
            if !is_safe && !near.iter().any(|found| shares_page(access, found)) {
                let is_alike = |other: &&Access<'d>| !other.writes && may_be_same_memory(access, other);
                let candidates = Vec::from_iter(before.accesses.iter().filter(is_alike));
                let found = partner(access, &candidates).and_then(|index| candidates.get(index));
                if let Some(&other) = found {
                    let said = std::mem::replace(&mut self.source, ("the address of an access", Some(access.instr)));
                    self.value_where(other.lanes, access.lanes, other.address.id(), access.address.id());
                    (self.source, near) = (said, vec![(other, 0)]);
                }
            }
            self.hardware_faults(access, &near, runs);
            self.cache_bits(access, &near, runs);
            let covering = Vec::from_iter(near.iter().copied().filter(|found| overlaps(access, found)));
            vouched.extend(rounds::vouched(runs.pair, access, &covering));
            if let Some(reason) = super::forms::doubt(access, &covering, &definitions, runs).filter(|_| !is_argument) {
                self.doubt(reason, access);
            }
            self.alignment(access, &near, runs);
            if !is_safe {
                self.is_mapped(access, &near);
            }
            if access.space == Space::Global
                && !covering.is_empty()
                && covering.iter().all(|(other, _)| other.space == Space::Flat)
            {
                self.doubt("a flat address is taken to be global", access);
            }
            if !runs.pair.duties.contains(Duties::FINISHES) && !is_argument {
                self.promises(access, &runs.pair.programs[1].claims(access.instr), &near);
            }
        }
        (self.path, self.after_path) = self.within_bound(runs);
        self.apart_in_rounds(runs.pair, &vouched);
        if !runs.pair.duties.contains(Duties::FINISHES) {
            self.independence(runs);
        }
    }

    pub(super) fn doubt(&mut self, reason: &str, access: &Access<'d>) {
        self.object(Outcome::because(Verdict::Unknown, reason).at(access.instr));
    }

    /// Requires that `condition` of the output holds only where `excuse` of the input does.
    pub(super) fn excused(&mut self, what: &'static str, access: &Access<'d>, condition: Val<'d>, excuse: Val<'d>) {
        self.source = (what, Some(access.instr));
        self.only_where(condition, excuse);
    }

    fn hardware_faults(&mut self, access: &Access<'d>, near: &[Neighbour<'_, 'd>], runs: &Runs<'_, 'd>) {
        let Kind::Memory(op) = Kind::of(access.instr.opcode) else { return };
        let never = access.lanes.lit(0);
        let lanes_where = |test: &dyn Fn(&Neighbour<'_, 'd>) -> Val<'d>| {
            near.iter().fold(never, |any, found| any | (found.0.lanes & test(found)))
        };
        for &(fault, holds) in &access.faults {
            let required = u64::from(op.required_alignment(runs.pair.target));
            let excuse = match fault {
                Fault::Misaligned => lanes_where(&|found| never.lit((promised_for(access, found) >= required).into())),
                Fault::Stale | Fault::Offset => never,
                // No object lies in the upper half of LDS or scratch memory.
                Fault::NegativeBase => lanes_where(&|(other, _)| other.address.sign()),
                Fault::BeyondLimit => {
                    let size = abi::reserved_bytes(runs.pair.function(Side::Before), "gdsSize");
                    let limit = if access.space == Space::Region { size } else { 1 << 31 };
                    lanes_where(&|(other, _)| other.address.uge(limit.saturating_sub(u64::from(other.bytes) - 1)))
                }
            };
            let is_for_wave = fault == Fault::Misaligned && op.is_scalar();
            let excuse = if is_for_wave && (access.lanes & !excuse).known() != Some(0) { excuse.any() } else { excuse };
            self.excused("whether the hardware reaches an address", access, access.lanes & holds, excuse);
        }
    }

    /// An intrinsic is its instruction at any address. A generic access has to reach its bytes.
    fn alignment(&mut self, access: &Access<'d>, near: &[Neighbour<'_, 'd>], runs: &Runs<'_, 'd>) {
        let is_generic = |other: &Access| Kind::of(other.instr.opcode) == Kind::Generic;
        let Kind::Memory(op) = Kind::of(access.instr.opcode) else { return };
        // An access with no neighbour may stand for an intrinsic of its kind, or for one through an undefined address.
        let may_excuse = |other: &Access| match Kind::of(other.instr.opcode) {
            Kind::Memory(own) => discriminant(&own.addressing) == discriminant(&op.addressing),
            _ => self.graph.terms().has(other.address.id(), Traits::CHOICE),
        };
        if op.is_scalar()
            || access.start > 0
            || access.bytes < 2
            || matches!(access.space, Space::Local | Space::Region)
            || super::forms::allows_misalignment(access.space, runs.pair.target)
            || !near.iter().all(|(other, _)| is_generic(other))
            || (near.is_empty() && runs.of(Side::Before).accesses.iter().any(may_excuse))
        {
            return;
        }
        let bytes = access.bytes.min(4);
        let promising = near.iter().filter(|found| promised_for(access, found) >= bytes.into());
        let excuse = promising.fold(access.lanes.lit(0), |any, (other, _)| any | other.lanes);
        let is_misaligned = access.lanes & access.address.trunc(bytes.ilog2()).ne(0);
        self.excused("whether the hardware reaches an address", access, is_misaligned, excuse);
    }

    /// A load is made only where the input touches its page, or knows that it could.
    fn is_mapped(&mut self, access: &Access<'d>, near: &[Neighbour<'_, 'd>]) {
        let is_scalar = matches!(Kind::of(access.instr.opcode), Kind::Memory(op) if op.is_scalar());
        let is_safe = |other: &&Access| !other.claims.is_empty() && other.claims.iter().all(|it| it.is_dereferenceable);
        let never = access.lanes.lit(0);
        let is_as_early = |other: &Access<'d>| {
            if other.stops.id() == access.stops.id() { !never } else { access.stops.uge(other.stops) }
        };
        // Its first and last byte may lie in two pages, unless it is scalar and so aligned.
        let mut is_made = !never;
        for byte in [0, access.bytes - 1] {
            let vouches =
                |found: &&Neighbour| if is_scalar { shares_page(access, found) } else { is_in_page(byte, found) };
            let vouching = Vec::from_iter(near.iter().filter(vouches).map(|(other, _)| *other));
            if vouching.is_empty() {
                return self.doubt("an access that the input does not make", access);
            } else if !vouching.iter().any(is_safe) {
                let made = vouching.iter().fold(never, |any, other| any | (other.lanes & is_as_early(other)));
                is_made = is_made & self.for_address(access, made);
            }
        }
        self.excused("whether a load is made", access, access.lanes, is_made);
    }

    /// What some lanes know of a uniform address, all do.
    fn for_address(&self, access: &Access<'d>, knowing: Val<'d>) -> Val<'d> {
        let is_uniform = self.graph.terms().is_uniform(access.address.id());
        if is_uniform && (access.lanes & !knowing).known() != Some(0) { knowing.any() } else { knowing }
    }

    /// What one memory operand says of its own bytes.
    fn promises(&mut self, access: &Access<'d>, claims: &[Claim], near: &[Neighbour<'_, 'd>]) {
        let covering =
            || near.iter().filter(|found| overlaps(access, found)).flat_map(|(other, _)| other.claims.iter());
        let in_page =
            || near.iter().filter(|found| shares_page(access, found)).flat_map(|(other, _)| other.claims.iter());
        let is_dereferenceable = match covering().next() {
            Some(_) => covering().all(|given| given.is_dereferenceable),
            None => in_page().all(|given| given.is_dereferenceable),
        };
        let overstates = |claim: &Claim| {
            (claim.is_constant && !covering().all(|given| given.is_constant))
                || (claim.is_dereferenceable && can_trap(access) && !is_dereferenceable)
                || covering().any(|given| {
                    !given.ordering.is_empty() && (given.ordering, given.scope) != (claim.ordering, claim.scope)
                })
                || (claim.note("!range").is_some()
                    && covering()
                        .any(|given| (given.note("!range"), given.bytes) != (claim.note("!range"), claim.bytes)))
        };
        if claims.iter().any(overstates) {
            self.doubt(OVERSTATED, access);
        }
        let is_on_stack = |claim: &Claim| matches!(claim.base, Base::Stack(_)) || claim.is_local();
        for claim in claims.iter().filter(|claim| access.start == 0 && claim.alignment > 1 && !is_on_stack(claim)) {
            self.promised_alignment(access, claim.alignment, near);
        }
    }

    /// The input's accesses of the same bytes all promise as much, or else some access does in the same lanes.
    fn promised_alignment(&mut self, access: &Access<'d>, alignment: u64, near: &[Neighbour<'_, 'd>]) {
        let is_misaligned = access.address.trunc(alignment.ilog2().min(31)).ne(0);
        let least = near.iter().filter(|found| overlaps(access, found)).map(known_alignment).min();
        if is_misaligned.known() == Some(0) || least >= Some(alignment) {
            return;
        }
        let promising = near.iter().filter(|found| known_alignment(found) >= alignment).map(|(other, _)| other.lanes);
        let Some(lanes) = promising.reduce(|any, lanes| any | lanes) else { return self.doubt(OVERSTATED, access) };
        let excuse = self.for_address(access, lanes);
        self.excused("the alignment that an access promises", access, access.lanes & is_misaligned, excuse);
    }

    /// Accesses that the output's memory operands keep apart are apart by the input's, or by their addresses.
    fn independence(&mut self, runs: &Runs<'_, 'd>) {
        let (accesses, [before, after]) = (&runs.of(Side::After).accesses, &runs.pair.programs);
        let own = Vec::from_iter(accesses.iter().map(|access| after.claims(access.instr)));
        let stores = accesses.iter().zip(&own).filter(|(store, _)| store.writes);
        for (store, claims) in stores {
            let is_unfounded = |(other, theirs): &(&Access<'d>, &Claims)| {
                let distance = || self.graph.terms_mut().base_and_offset(store.address.id()).0;
                let has_same_base = || distance() == self.graph.terms_mut().base_and_offset(other.address.id()).0;
                may_be_same_memory(store, other)
                    && !std::ptr::eq(store.instr, other.instr)
                    && !theirs.iter().all(|claim| claim.is_constant)
                    && alias::apart(claims, theirs, true, after.module) == Apart::Yes
                    && alias::apart(&store.claims, &other.claims, true, before.module) != Apart::Yes
                    && (!has_same_base()
                        || (store.address - other.address)
                            .known()
                            .is_none_or(|bits| overlaps(store, &(other, signed(bits, store.address.width())))))
            };
            if accesses.len() > MAX_PAIRED || accesses.iter().zip(&own).any(|other| is_unfounded(&other)) {
                return self.doubt("memory operands keep apart what the input's do not", store);
            }
        }
    }
}

fn can_trap(access: &Access<'_>) -> bool {
    match Kind::of(access.instr.opcode) {
        Kind::Memory(_) => crate::accesses::can_trap(access),
        _ => matches!(access.space, Space::Global | Space::Flat),
    }
}
