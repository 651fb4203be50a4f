//! Whether what an access of the output promises follows from what an access of the input does.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use waveproof_isa::alias::{Apart, Base, Claim, LAST_USE, NOT_CLOBBERED, address_space, by_objects};
use waveproof_isa::decode::{self, Addressing, Effects, Kind, MemoryOperands, Verb};
use waveproof_isa::value::{Id, Input, Space};
use waveproof_machine::Access;
use waveproof_mir::{Instr, MemFlags};
use waveproof_smt::graph::Head;

use super::forms::{self, Form};
use super::{Checker, Covering, memory_op};
use crate::{Assumption, Duties, Side, Verdict};

impl<'r, 'd> Checker<'_, 'r, 'd> {
    /// Whether what `access` says, in its operands and in `claims`, follows from what `other` says.
    pub(super) fn follows(
        &mut self,
        access: &Access<'d>,
        claims: &[Claim],
        (other, above): Covering<'r, 'd>,
        whole: &[Vec<Covering<'r, 'd>>],
    ) -> Result<(), (Verdict, &'static str)> {
        let (our_form, their_form) = (Form::of(other), Form::of(access));
        let ((our_op, ours), (their_op, theirs)) =
            ((our_form.op, &our_form.operands), (their_form.op, &their_form.operands));
        if ours.swizzled && (!theirs.swizzled || their_form.bytes() > our_form.bytes().max(4)) {
            return Err((Verdict::Invalid, "accesses to a swizzled buffer are merged"));
        }
        let alignment = claims.iter().map(|claim| claim.alignment).min().unwrap_or(1);
        if let Some(reason) = forms::doubt(&our_form.given(), &their_form, above, alignment, self.runs.pair.target) {
            return Err((Verdict::Unknown, reason));
        }
        if forms::needs_unaligned_mode(&our_form, &their_form, above, alignment, self.runs.pair.target) {
            return Err((Verdict::Unknown, "a wider access may be misaligned"));
        }
        if our_form.has_descriptor() != their_form.has_descriptor()
            || other.attributes.zip(access.attributes).is_some_and(|(old, new)| old.id() != new.id())
        {
            return Err((Verdict::Unknown, "a buffer descriptor has other attributes"));
        }
        if other.writes != access.writes {
            if !claims.is_empty()
                && claims.iter().all(|claim| claim.bytes.is_some_and(|bytes| bytes < their_op.data.bytes))
            {
                return Err((Verdict::Invalid, "a memory operand is smaller than its access"));
            }
            let promises = claims.iter().any(|claim| claim.is_constant);
            if promises {
                return Err((Verdict::Invalid, "a memory operand is invariant, and the input's is not"));
            }
            // What is true of a load need not follow from what a store says.
            let follows = self.operands_follow(access, claims, (other, above), whole);
            return follows.map_err(|(_, reason)| (Verdict::Unknown, reason));
        }
        if our_op.data.bytes != their_op.data.bytes && other.event.is_some() {
            return Err((Verdict::Unknown, "a volatile or atomic access is made in other pieces"));
        }
        if decode::loses_exact(other.instr, access.instr) {
            return Err((Verdict::Unknown, "a store is no longer kept out of helper lanes"));
        }
        let says = |instr: &Instr, flag| instr.mem.iter().any(|mem| mem.flags.contains(flag));
        let is_lost = |flag| !access.instr.mem.is_empty() && says(other.instr, flag) && !says(access.instr, flag);
        let loads = !access.writes || matches!(their_op.verb, Verb::Atomic(_));
        if (access.writes && is_lost(MemFlags::STORE)) || (loads && is_lost(MemFlags::LOAD)) {
            return Err((Verdict::Invalid, "a memory operand no longer says that it loads or stores"));
        }
        if is_lost(MemFlags::VOLATILE) && says(access.instr, MemFlags::ATOMIC) {
            return Err((Verdict::Invalid, "an atomic access is no longer volatile"));
        }
        if let Some(reason) = self.demands.lost(self.runs.pair, other, access) {
            return Err((Verdict::Unknown, reason));
        }
        let is_ordered = other.claims.iter().any(|claim| claim.is_volatile || !claim.ordering.is_empty());
        // In an atomic, the lowest bit asks for the old value.
        let returns = i64::from(
            matches!((our_op.verb, their_op.verb), (Verb::Atomic(_), Verb::Atomic(_)))
                && !matches!(our_op.addressing, Addressing::Local { .. }),
        );
        let is_consistent = |operands: &MemoryOperands| (operands.policy & 1 != 0) == operands.result.is_some();
        if returns != 0 && is_consistent(ours) && !is_consistent(theirs) {
            return Err((Verdict::Invalid, "an atomic's return bit does not fit its opcode"));
        }
        if (ours.policy ^ theirs.policy) & !returns != 0 {
            let is_lowered = self.runs.pair.duties.contains(Duties::LOWERS_MEMORY_MODEL);
            // An atomic for less than the whole system may have had more bits than its scope needs.
            let may_need_less = || {
                other.claims.iter().all(|claim| {
                    !claim.is_volatile
                        && (claim.is_within_group() || (claim.scope.is_some() && theirs.policy & !returns != 0))
                })
            };
            match forms::lost_policy(&our_form, &their_form, self.runs.pair.target) & !returns {
                0 => self.obligations.assumes.push(Assumption::MemoryModel),
                // The bits stand for what the memory operand says, and the pass works them out from that.
                _ if is_lowered && ours.policy & !returns == 0 => {}
                _ if is_lowered => return Err((Verdict::Unknown, "an access has other cache bits")),
                lost if is_ordered
                    && !may_need_less()
                    && lost & !(ours.policy & forms::hints(self.runs.pair.target)) != 0 =>
                {
                    return Err((Verdict::Invalid, "a volatile or atomic access loses a cache bit"));
                }
                _ => return Err((Verdict::Unknown, "an access has other cache bits")),
            }
        }
        self.operands_follow(access, claims, (other, above), whole)
    }

    /// The same, of the memory operands alone.
    fn operands_follow(
        &mut self,
        access: &Access<'d>,
        claims: &[Claim],
        (other, above): Covering<'r, 'd>,
        whole: &[Vec<Covering<'r, 'd>>],
    ) -> Result<(), (Verdict, &'static str)> {
        let their_op = memory_op(access.instr);
        let [ours, theirs] = [other, access].map(|it| Form::of(it).start_in_operand());
        let place =
            Placed { ours: ours + above, theirs, is_first: theirs == 0 && above >= 0, given: other, access, whole };
        let own = self.runs.pair.programs[0].claims(other.instr);
        if own.is_empty() {
            // LLVM takes an access without a memory operand for volatile and atomic. That is nothing to scratch memory.
            return match claims.is_empty() || (other.space == Space::Private && self.is_evident(access, claims)) {
                true => Ok(()),
                false => Err((Verdict::Unknown, "a memory operand where the input has none")),
            };
        }
        // A later pass may act on any one memory operand.
        let given = || whole.iter().flatten().flat_map(|(other, _)| other.claims.iter());
        let says_no_more = |claim: &Claim| {
            claim.notes.iter().all(|(kind, _)| given().any(|given| given.note(kind).is_some()))
                && (!matches!(claim.base, Base::Value(_))
                    || given().any(|given| (given.base, given.offset) == (claim.base, claim.offset)))
                && given().any(|given| given.alignment >= claim.alignment)
                && given()
                    .any(|given| claim.bytes.is_none() || claim.bytes >= given.bytes.min(Some(their_op.data.bytes)))
                && given().any(|given| claim.ordering.is_empty() || claim.includes_scope_of(given))
                && given().any(|given| given.is_constant || !claim.is_constant)
                && given().any(|given| given.is_dereferenceable || !claim.is_dereferenceable)
                && given().any(|given| given.address_space.zip(claim.address_space).is_none_or(|(old, new)| old == new))
        };
        let has_more = || {
            let sources = FxHashSet::from_iter(
                whole.iter().flatten().map(|(other, _)| (std::ptr::from_ref(other.instr), other.instr.mem.len())),
            );
            claims.len() > sources.iter().map(|(_, count)| count).sum::<usize>()
                && claims
                    .iter()
                    .any(|claim| !claim.notes.is_empty() && !given().any(|given| given.notes == claim.notes))
        };
        if claims.len() > 1 && (!claims.iter().all(says_no_more) || has_more()) {
            return Err((Verdict::Unknown, "one of several memory operands says more than the input's"));
        }
        let largest = || given().filter_map(|given| given.bytes).fold(4 * whole.len() as u32, u32::max);
        if claims.iter().any(|claim| claim.is_dereferenceable && claim.bytes > Some(largest())) {
            return Err((Verdict::Unknown, "a memory operand says that more is dereferenceable"));
        }
        // Nothing says which of a pair's memory operands is that of an element.
        let is_split = is_pair(other.instr) && own.len() > claims.len();
        let followed = own.iter().filter(|_| !claims.is_empty()).try_for_each(|given| {
            let mut results = claims.iter().map(|claim| self.implies(given, claim, &place)).collect::<Vec<_>>();
            if results.iter().any(Result::is_ok) { Ok(()) } else { results.swap_remove(0) }
        });
        followed.map_err(|(verdict, reason)| (if is_split { Verdict::Unknown } else { verdict }, reason))
    }

    /// Whether `claims` promise nothing but what the opcode and the address of `access` show.
    pub(super) fn is_evident(&self, access: &Access<'d>, claims: &[Claim]) -> bool {
        claims.iter().all(|claim| {
            let start = Form::of(access).start_in_operand();
            !(claim.is_constant || claim.is_dereferenceable)
                && claim.notes.is_empty()
                && claim.address_space.is_none_or(|space| space == address_space::FLAT || names(space, access.space))
                && takes_in(claim, start, access)
                && (start > 0 || shows_alignment(access, claim.alignment))
                && (claim.base == Base::None || self.is_where_it_says(access, start, claim))
        })
    }

    /// Whether `claim` names a stack object, and the bytes that begin at `start` of it are in that object, at its offset.
    fn is_where_it_says(&self, access: &Access<'d>, start: i64, claim: &Claim) -> bool {
        let Base::Stack(id) = claim.base else { return false };
        let (address, objects) = (access.address, &self.runs.pair.function(Side::After).stack);
        let base = self.runs.layout.starts[1].stack.addresses.get(&id).filter(|base| base.width() == address.width());
        let offset = base.and_then(|base| (address - *base).known());
        offset.is_some_and(|offset| {
            offset == claim.offset.wrapping_add(start) as u64
                && objects.iter().any(|object| object.id == id && offset + u64::from(access.bytes) <= object.size)
        })
    }

    fn implies(
        &mut self,
        given: &Claim,
        claim: &Claim,
        place: &Placed<'_, 'r, 'd>,
    ) -> Result<(), (Verdict, &'static str)> {
        let check = |holds: bool, reason| if holds { Ok(()) } else { Err((Verdict::Invalid, reason)) };
        if claim.is_constant && !given.is_constant {
            let may_be_true = given.may_be_read_only()
                || given.may_be_unwritten(self.runs.pair.programs[0].module)
                || self.may_be_known(given, place.access)
                || (given.is_unshared() && self.may_be_attributed(given, |it| it.is_unchanging));
            let verdict = if may_be_true { Verdict::Unknown } else { Verdict::Invalid };
            return Err((verdict, "a memory operand is invariant, and the input's is not"));
        }
        if claim.is_dereferenceable && !given.is_dereferenceable {
            // Within an object of known size, or where no load faults, it may be true all the same.
            let is_object = matches!(claim.base, Base::Stack(_))
                || !super::may_trap(place.access)
                || Form::of(place.access).has_descriptor()
                || matches!(claim.base, Base::Value(name) if name.starts_with('@'))
                || given.is_derived_from_variable()
                || self.may_be_known(given, place.access)
                || self.may_be_attributed(given, |it| it.is_dereferenceable);
            let verdict = if is_object { Verdict::Unknown } else { Verdict::Invalid };
            return Err((verdict, "a memory operand is dereferenceable, and the input's is not"));
        }
        if !claim.ordering.contains(given.ordering) {
            // A new fence may order what the access did.
            let [old, new] = self.runs.pair.counts(&|it| Kind::of(it.opcode) == Kind::Other(Effects::Fence));
            let may_be_right = place.access.space == Space::Private || (new > old && !claim.ordering.is_empty());
            let verdict = if may_be_right { Verdict::Unknown } else { Verdict::Invalid };
            return Err((verdict, "an atomic access has a weaker ordering"));
        }
        if !given.ordering.is_empty() && !claim.includes_scope_of(given) {
            // The legalizer narrows the scope to those who can reach the memory.
            let is_far = matches!(place.access.space, Space::Global | Space::Flat)
                && !(self.runs.pair.is_one_wave() && given.is_within_group())
                && given.loses_by_scope_of(claim);
            return Err((
                if is_far { Verdict::Invalid } else { Verdict::Unknown },
                "an atomic access has another scope",
            ));
        }
        if !claim.on_failure.contains(given.on_failure) {
            return Err((Verdict::Unknown, "a compare-and-swap that fails has a weaker ordering"));
        }
        let is_beside = |other: &Access<'d>| claim.address_space.is_some_and(|space| names(space, other.space));
        let may_be_true =
            || given.address_space == Some(address_space::FLAT) && self.is_tied_to(place.access.address, is_beside);
        same_space(given, claim, place)
            .map_err(|(verdict, why)| (if may_be_true() { Verdict::Unknown } else { verdict }, why))?;
        let was_true = || {
            place.whole.iter().flatten().all(|(other, _)| {
                let form = Form::of(other);
                let is_true = |given: &Claim| {
                    takes_in(given, form.start_in_operand(), other)
                        && given.bytes.is_none_or(|bytes| bytes >= form.op.data.bytes)
                };
                other.claims.iter().all(is_true)
            })
        };
        // An input that understates its own access is no measure of what is false.
        let doubted = |(verdict, reason)| (if was_true() { verdict } else { Verdict::Unknown }, reason);
        let is_large = takes_in(claim, place.theirs, place.access) || (claim.bytes >= given.bytes && !was_true());
        check(is_large, "a memory operand is smaller than its access").map_err(doubted)?;
        if place.is_first {
            self.is_aligned(given, claim.alignment, place).map_err(doubted)?;
        }
        self.same_place(given, claim, place)?;
        for &(kind, value) in &claim.notes {
            // Whether a load is the last of its bytes is not worked out.
            if kind == LAST_USE && given.note(&kind).is_none() {
                return Err((Verdict::Unknown, "a load is marked as the last use of its memory"));
            }
            let Some(old) = given.note(&kind) else {
                let is_entry =
                    self.runs.pair.function(Side::Before).info.as_ref().is_some_and(|it| it.is_entry_function);
                let may_be_true = (kind == NOT_CLOBBERED && (is_entry || given.is_constant))
                    || self.may_be_known(given, place.access)
                    || self.may_be_shown(kind, place.given);
                let verdict = if may_be_true { Verdict::Unknown } else { Verdict::Invalid };
                return Err((verdict, "a memory operand has metadata or a flag that the input's lacks"));
            };
            let (forward, backward) = (self.metadata[0].get(&old), self.metadata[1].get(&value));
            let is_other = old != value && self.runs.pair.duties.contains(Duties::KEEPS_METADATA);
            if is_other || forward.is_some_and(|new| *new != value) || backward.is_some_and(|first| *first != old) {
                return Err((Verdict::Unknown, "a memory operand has other metadata"));
            }
            // The output has been run with the input's metadata, in which its own numbers mean something else.
            if old != value && self.has_misread(place.access) {
                return Err((Verdict::Unknown, "a memory operand has other metadata"));
            }
            self.metadata[0].insert(old, value);
            self.metadata[1].insert(value, old);
        }
        Ok(())
    }

    /// Whether the address has `alignment`: by `given`, by its own term, or by an access to a later part of it.
    fn is_aligned(
        &self,
        given: &Claim,
        alignment: u64,
        place: &Placed<'_, 'r, 'd>,
    ) -> Result<(), (Verdict, &'static str)> {
        let (Access { address, instr, lanes, .. }, op) = (place.access, memory_op(place.access.instr));
        let promises = |other: &Access<'d>| {
            let distance = || address.domain().distance(address.id(), other.address.id());
            (other.start, other.address.width()) == (0, address.width())
                && other.claims.iter().map(|claim| claim.alignment).min() >= Some(alignment)
                && distance().is_some_and(|bytes| bytes.is_multiple_of(alignment))
        };
        let mut later_parts = place.whole.iter().skip(1).flatten();
        // Of two parts that cannot both be so aligned, nothing says which is right.
        let contradicts = |(other, _): &Covering<'r, 'd>| {
            let distance = address.domain().distance(address.id(), other.address.id());
            let own = other.claims.iter().map(|claim| claim.alignment).min().unwrap_or(1);
            other.start == 0
                && other.lanes.id() == lanes.id()
                && distance.is_some_and(|bytes| !bytes.is_multiple_of(own.min(alignment)))
        };
        let is_needed = op.required_alignment(self.runs.pair.target) > 4;
        if is_needed && later_parts.clone().any(contradicts) {
            return Err((Verdict::Unknown, "the alignments of merged accesses contradict each other"));
        }
        if alignment <= given.alignment.min(1 << place.ours.trailing_zeros().min(32))
            || shows_alignment(place.access, alignment)
            || later_parts.any(|(other, _)| {
                other.lanes.id() == lanes.id()
                    && super::is_reached(place.access, other).known() == Some(1)
                    && promises(other)
            })
        {
            return Ok(());
        }
        // It may follow from a branch or from an access elsewhere, or speak of a pair as a whole.
        let is_tested = || {
            let terms = self.obligations.graph.terms();
            let tested = terms.cone([lanes.id()]);
            terms
                .cone([address.id()])
                .iter()
                .any(|id| matches!(terms.term(*id).head, Head::Input(Input::Reg { .. })) && tested.contains(id))
        };
        let is_seen_false = || {
            let low = address.trunc(alignment.ilog2().min(32)).id();
            crate::witness::is_seen_misaligned(self.runs.pair, &self.obligations.graph.terms(), low)
        };
        let may_be_true = (is_pair(instr) && instr.mem.len() == 1)
            || self.runs.pair.doubt.is_some()
            || is_tested()
            || (crate::witness::is_unlimited(self.runs.pair) && self.is_tied_to_aligned(*address))
            || given.is_derived_from_variable()
            || self.may_be_attributed(given, |it| it.alignment >= Some(alignment))
            || matches!(given.base, Base::Value(name) if self.runs.pair.programs[0].module.and_then(|ir| ir.variable(&name)).is_some_and(|it| it.alignment >= alignment))
            || self.runs.of(Side::Before).accesses.iter().any(promises)
            || !is_seen_false();
        let verdict = if may_be_true { Verdict::Unknown } else { Verdict::Invalid };
        Err((verdict, "a memory operand has a larger alignment than is known"))
    }

    /// Whether the numbers in the memory operands of `access` may have kept it apart from another.
    fn has_misread(&self, access: &Access<'d>) -> bool {
        let output = &self.runs.pair.programs[1];
        self.has_stores && output.aliasing.is_some() && Rc::ptr_eq(&access.claims, &output.claims(access.instr))
    }

    fn same_place(
        &self,
        given: &Claim,
        claim: &Claim,
        place: &Placed<'_, 'r, 'd>,
    ) -> Result<(), (Verdict, &'static str)> {
        let is_given = |(other, _): &Covering| other.claims.iter().any(|given| given.base == claim.base);
        let is_at_offset = given.offset.wrapping_add(place.ours) == claim.offset.wrapping_add(place.theirs);
        match (given.base, claim.base) {
            (_, Base::None) => Ok(()),
            // To alias analysis `poison` overlaps nothing, and neither does constant memory.
            (_, Base::Constant) if claim.is_constant || given.base == Base::Constant => Ok(()),
            _ if self.is_where_it_says(place.access, place.theirs, claim) => Ok(()),
            (old, Base::Stack(id)) if old == claim.base && self.is_renumbered(id) => {
                Err((Verdict::Unknown, "a memory operand names another object"))
            }
            (old, new) if old == new && is_at_offset => Ok(()),
            (Base::Stack(old), Base::Stack(new))
                if is_at_offset && self.address_of(old, Side::Before) == self.address_of(new, Side::After) =>
            {
                Ok(())
            }
            // A merged access counts from the pointer of its first part, which may not lead into another object.
            _ if !place.is_first && place.whole[0].iter().any(is_given) && by_objects(given, claim) != Apart::Yes => {
                Ok(())
            }
            (old, new) if old == new => Err((Verdict::Invalid, "a memory operand has the wrong offset")),
            _ => Err((Verdict::Unknown, "a memory operand names another object")),
        }
    }

    /// Whether the input's `object` has another number in the output.
    fn is_renumbered(&self, object: waveproof_mir::StackRef) -> bool {
        let [before, after] = [Side::Before, Side::After].map(|side| self.runs.pair.function(side));
        self.address_of(object, Side::Before) != self.address_of(object, Side::After)
            && crate::layout::counterparts(before, after).iter().any(|(old, new)| old.id == object && new.id != object)
    }

    fn address_of(&self, object: waveproof_mir::StackRef, side: Side) -> Option<Id> {
        self.runs.layout.starts[side as usize].stack.addresses.get(&object).map(|address| address.id())
    }
}

fn is_pair(instr: &Instr) -> bool {
    matches!(memory_op(instr).addressing, Addressing::Local { pair_stride: Some(_), .. })
}

/// Whether `claim` is large enough for the bytes of `access`, which begin at `start` of it.
fn takes_in(claim: &Claim, start: i64, access: &Access<'_>) -> bool {
    claim.bytes.is_none_or(|bytes| start + i64::from(access.bytes) <= bytes.into())
}

fn shows_alignment(access: &Access<'_>, alignment: u64) -> bool {
    alignment <= 1 || access.address.trunc(alignment.ilog2().min(32)).known() == Some(0)
}

/// Whether LLVM's address space is that memory.
fn names(address_space: u32, space: Space) -> bool {
    use self::address_space::*;
    matches!(
        (address_space, space),
        (GLOBAL | CONSTANT, Space::Global)
            | (LOCAL, Space::Local)
            | (REGION, Space::Region)
            | (PRIVATE, Space::Private)
    )
}

fn same_space(given: &Claim, claim: &Claim, place: &Placed<'_, '_, '_>) -> Result<(), (Verdict, &'static str)> {
    let Some(space) = claim.address_space.filter(|space| *space != address_space::FLAT) else { return Ok(()) };
    let spaces = || place.whole.iter().flatten().map(|(other, _)| other.space);
    let is_apart_from_global = matches!(space, address_space::LOCAL | address_space::REGION | address_space::PRIVATE);
    match given.address_space {
        own if own == Some(space) || spaces().any(|own| names(space, own)) => Ok(()),
        // Buffers lie in global memory.
        Some(own)
            if own != address_space::FLAT && !is_apart_from_global && spaces().all(|own| own == Space::Global) =>
        {
            Err((Verdict::Unknown, "a memory operand has another address space"))
        }
        Some(_) => Err((Verdict::Invalid, "a memory operand has another address space")),
        // The text leaves it to the type of an IR value.
        None if !is_apart_from_global && spaces().any(|own| own == Space::Global) => Ok(()),
        None => Err((Verdict::Unknown, "a memory operand may have another address space")),
    }
}

/// Where the bytes of an access lie from the start of the input's element and of its own.
struct Placed<'a, 'r, 'd> {
    ours: i64,
    theirs: i64,
    /// Whether the input's access has the first byte that the output's memory operand describes.
    is_first: bool,
    given: &'a Access<'d>,
    access: &'a Access<'d>,
    /// What covers each part of its instruction.
    whole: &'a [Vec<Covering<'r, 'd>>],
}
