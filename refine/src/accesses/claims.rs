//! Whether what an access of the output promises follows from what an access of the input does.

use waveproof_isa::alias::{Base, Claim, LAST_USE, address_space};
use waveproof_isa::decode::{Addressing, MemoryOp, MemoryOperands, Verb};
use waveproof_isa::facts::Argument;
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
        if ours.swizzled && (!theirs.swizzled || their_form.bytes() > our_form.bytes().max(4)) {
            return Err((Verdict::Invalid, "accesses to a swizzled buffer are merged"));
        }
        let alignment = claims.iter().map(|claim| claim.alignment).min().unwrap_or(1);
        if let Some(reason) = forms::doubt(&our_form.given(), &their_form, above, alignment, self.runs.pair.target) {
            return Err((Verdict::Unknown, reason));
        }
        if forms::needs_unaligned_mode(&our_form, &their_form, alignment, self.runs.pair.target) {
            return Err((Verdict::Unknown, "a wider access may be misaligned"));
        }
        if our_op.data.bytes != their_op.data.bytes && other.claims.iter().any(|claim| !claim.ordering.is_empty()) {
            return Err((Verdict::Unknown, "an atomic access is made in other pieces"));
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
        if other.attributes.zip(access.attributes).is_some_and(|(old, new)| old.id() != new.id()) {
            return Err((Verdict::Unknown, "a buffer descriptor has other attributes"));
        }
        if (ours.policy ^ theirs.policy) & !returns != 0 {
            let is_lowered = self.runs.pair.duties.contains(Duties::LOWERS_MEMORY_MODEL);
            match forms::lost_policy(&our_form, &their_form, self.runs.pair.target) & !returns {
                0 => self.obligations.assumes.push(Assumption::MemoryModel),
                // The bits stand for what the memory operand says, and the pass works them out from that.
                _ if is_lowered && ours.policy & !returns == 0 => {}
                _ if is_lowered => return Err((Verdict::Unknown, "an access has other cache bits")),
                _ if is_ordered => return Err((Verdict::Invalid, "a volatile or atomic access loses a cache bit")),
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
        let (our_op, their_op) = (memory_op(other.instr), memory_op(access.instr));
        // Each element of a pair has a memory operand of its own, in either order.
        let start = |access: &Access, op: MemoryOp| {
            i64::from(access.start % op.data.bytes.max(access.bytes).max(if op.data.bytes == 0 { u32::MAX } else { 1 }))
        };
        let place = Placed { ours: start(other, our_op) + above, theirs: start(access, their_op), access, whole };
        let own = self.runs.pair.programs[0].claims(other.instr);
        if own.is_empty() {
            let space = match access.space {
                Space::Global => Some(address_space::GLOBAL),
                Space::Local => Some(address_space::LOCAL),
                Space::Private => Some(address_space::PRIVATE),
                _ => None,
            };
            let promises = |claim: &Claim| {
                let is_elsewhere =
                    claim.address_space.is_some_and(|own| own != address_space::FLAT && Some(own) != space);
                let is_unfit = claim.bytes.is_some_and(|bytes| bytes < their_op.data.bytes)
                    || claim.alignment > u64::from(their_op.data.bytes.min(4));
                claim.is_constant
                    || claim.is_dereferenceable
                    || !claim.notes.is_empty()
                    || is_elsewhere
                    || (is_unfit && !matches!(claim.base, Base::Stack(_)))
            };
            let is_vouched =
                |claim: &Claim| claim.base == Base::None || self.is_where_it_says(&place, claim) == Some(true);
            return match claims.iter().all(|claim| !promises(claim) && is_vouched(claim)) {
                true => Ok(()),
                false => Err((Verdict::Unknown, "a memory operand where the input has none")),
            };
        }
        // A later pass may act on any one memory operand.
        let given = || whole.iter().flatten().flat_map(|(other, _)| other.claims.iter());
        let says_no_more = |claim: &Claim| {
            claim.notes.iter().all(|(kind, _)| given().any(|given| given.note(kind).is_some()))
                && given().any(|given| given.alignment >= claim.alignment)
                && given()
                    .any(|given| claim.bytes.is_none() || claim.bytes >= given.bytes.min(Some(their_op.data.bytes)))
                && given().any(|given| claim.ordering.is_empty() || claim.includes_scope_of(given))
                && given().any(|given| given.is_constant || !claim.is_constant)
                && given().any(|given| given.is_dereferenceable || !claim.is_dereferenceable)
                && given().any(|given| given.address_space.zip(claim.address_space).is_none_or(|(old, new)| old == new))
        };
        if claims.len() > 1 && !claims.iter().all(says_no_more) {
            return Err((Verdict::Unknown, "one of several memory operands says more than the input's"));
        }
        let largest = given().filter_map(|given| given.bytes).fold(4 * whole.len() as u32, u32::max);
        if claims.iter().any(|claim| claim.is_dereferenceable && claim.bytes > Some(largest)) {
            return Err((Verdict::Unknown, "a memory operand says that more is dereferenceable"));
        }
        own.iter().filter(|_| !claims.is_empty()).try_for_each(|given| {
            let mut results = claims.iter().map(|claim| self.implies(given, claim, &place)).collect::<Vec<_>>();
            if results.iter().any(Result::is_ok) { Ok(()) } else { results.swap_remove(0) }
        })
    }

    /// For a claim about a stack object whose distance from the address is known.
    fn is_where_it_says(&self, place: &Placed<'_, 'r, 'd>, claim: &Claim) -> Option<bool> {
        let Base::Stack(object) = claim.base else { return None };
        let start = self.runs.layout.starts[1]
            .stack
            .addresses
            .get(&object)
            .filter(|start| start.width() == place.access.address.width())?;
        Some((place.access.address - *start).known()? == claim.offset.wrapping_add(place.theirs) as u32 as u64)
    }

    fn implies(
        &mut self,
        given: &Claim,
        claim: &Claim,
        place: &Placed<'_, 'r, 'd>,
    ) -> Result<(), (Verdict, &'static str)> {
        let check = |holds: bool, reason| if holds { Ok(()) } else { Err((Verdict::Invalid, reason)) };
        if claim.is_constant && !given.is_constant {
            let may_be_true = given.is_unshared() && self.may_be_attributed(given, |it| it.is_unchanging);
            let verdict = if may_be_true { Verdict::Unknown } else { Verdict::Invalid };
            return Err((verdict, "a memory operand is invariant, and the input's is not"));
        }
        if claim.is_dereferenceable && !given.is_dereferenceable {
            // Within an object of known size it may be true all the same.
            let is_object = matches!(claim.base, Base::Stack(_))
                || matches!(claim.base, Base::Value(name) if name.starts_with('@'))
                || self.may_be_attributed(given, |it| it.is_dereferenceable);
            let verdict = if is_object { Verdict::Unknown } else { Verdict::Invalid };
            return Err((verdict, "a memory operand is dereferenceable, and the input's is not"));
        }
        check(claim.ordering.contains(given.ordering), "an atomic access has a weaker ordering")?;
        check(given.ordering.is_empty() || claim.includes_scope_of(given), "an atomic access has another scope")?;
        let is_global = |space| matches!(space, address_space::GLOBAL | address_space::CONSTANT);
        let spaces = given.address_space.zip(claim.address_space);
        let is_by_opcode = |space| {
            matches!(
                (space, memory_op(place.access.instr).addressing, place.access.space),
                (address_space::LOCAL, Addressing::Local { .. }, Space::Local)
                    | (address_space::PRIVATE, Addressing::Scratch { .. }, _)
            )
        };
        let is_known_global =
            |space| is_global(space) && place.whole.iter().flatten().any(|(other, _)| other.space == Space::Global);
        check(
            spaces.is_none_or(|(ours, theirs)| {
                ours == theirs || theirs == address_space::FLAT || is_known_global(theirs) || is_by_opcode(theirs)
            }),
            "a memory operand has another address space",
        )?;
        let covers = |claim: &Claim, start: i64| {
            claim.bytes.is_none_or(|bytes| start + i64::from(place.access.bytes) <= bytes.into())
        };
        let was_true = place.whole.iter().flatten().all(|(other, _)| {
            other.claims.iter().all(|given| {
                given.bytes.is_none_or(|bytes| {
                    (if memory_op(other.instr).data.bytes == 0 { other.start } else { other.start % bytes.max(1) })
                        + other.bytes
                        <= bytes
                }) && given.bytes.unwrap_or(u32::MAX) >= memory_op(other.instr).data.bytes
            })
        });
        check(covers(claim, place.theirs) || !was_true, "a memory operand is smaller than its access")?;
        if place.theirs == 0 && was_true {
            self.is_aligned(given, claim.alignment, place)?;
        }
        self.same_place(given, claim, place)?;
        for &(kind, value) in &claim.notes {
            // Whether a load is the last of its bytes is not worked out.
            if kind == LAST_USE && given.note(&kind).is_none() {
                return Err((Verdict::Unknown, "a load is marked as the last use of its memory"));
            }
            let old = given
                .note(&kind)
                .ok_or((Verdict::Invalid, "a memory operand has metadata or a flag that the input's lacks"))?;
            let (forward, backward) = (self.metadata[0].get(&old), self.metadata[1].get(&value));
            let is_other = old != value && self.runs.pair.duties.contains(Duties::KEEPS_METADATA);
            if is_other || forward.is_some_and(|new| *new != value) || backward.is_some_and(|first| *first != old) {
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
        if alignment <= given.alignment.min(1 << place.ours.trailing_zeros().min(32))
            || address.trunc(alignment.ilog2().clamp(1, 32)).known() == Some(0)
            || later_parts.any(|(other, _)| other.lanes.id() == lanes.id() && promises(other))
        {
            return Ok(());
        }
        // It may follow from a branch or from an access elsewhere, or speak of a pair as a whole.
        let is_pair = matches!(op.addressing, Addressing::Local { pair_stride: Some(_), .. });
        let is_tested = || {
            let terms = self.obligations.graph.terms();
            let tested = terms.cone([lanes.id()]);
            terms
                .cone([address.id()])
                .iter()
                .any(|id| matches!(terms.term(*id).head, Head::Input(Input::Reg { .. })) && tested.contains(id))
        };
        let may_be_true = (is_pair && instr.mem.len() == 1)
            || is_tested()
            || self.may_be_attributed(given, |it| it.alignment >= Some(alignment))
            || matches!(given.base, Base::Value(name) if self.runs.pair.programs[0].module.and_then(|ir| ir.variable(&name)).is_some_and(|it| it.alignment >= alignment))
            || self.runs.of(Side::Before).accesses.iter().any(promises);
        let verdict = if may_be_true { Verdict::Unknown } else { Verdict::Invalid };
        Err((verdict, "a memory operand has a larger alignment than is known"))
    }

    /// Whether `given` names an IR value, and an argument from which that may derive has an attribute.
    fn may_be_attributed(&self, given: &Claim, has: impl Fn(&Argument) -> bool) -> bool {
        let input = &self.runs.pair.programs[0];
        let facts = input.module.and_then(|module| module.facts(&input.function.name));
        matches!(given.base, Base::Value(_)) && facts.is_some_and(|facts| facts.arguments.iter().any(has))
    }

    fn same_place(
        &self,
        given: &Claim,
        claim: &Claim,
        place: &Placed<'_, 'r, 'd>,
    ) -> Result<(), (Verdict, &'static str)> {
        let is_given = |(other, _): &Covering| other.claims.iter().any(|given| given.base == claim.base);
        match claim.base {
            Base::None => Ok(()),
            // To alias analysis `poison` overlaps nothing, and neither does constant memory.
            Base::Constant if claim.is_constant || given.base == Base::Constant => Ok(()),
            _ if self.is_where_it_says(place, claim) == Some(true) => Ok(()),
            _ if given.base == claim.base
                && given.offset.wrapping_add(place.ours) == claim.offset.wrapping_add(place.theirs) =>
            {
                Ok(())
            }
            // A merged access counts from the pointer of its first part.
            _ if place.theirs > 0 && place.whole[0].iter().any(is_given) => Ok(()),
            _ if given.base == claim.base => Err((Verdict::Invalid, "a memory operand has the wrong offset")),
            Base::Stack(new)
                if matches!(given.base, Base::Stack(old) if self.address_of(old, Side::Before) == self.address_of(new, Side::After))
                    && given.offset == claim.offset =>
            {
                Ok(())
            }
            _ => Err((Verdict::Unknown, "a memory operand names another object")),
        }
    }

    fn address_of(&self, object: waveproof_mir::StackRef, side: Side) -> Option<Id> {
        self.runs.layout.starts[side as usize].stack.addresses.get(&object).map(|address| address.id())
    }
}

/// Where the bytes of an access lie from the start of the input's element and of its own.
struct Placed<'a, 'r, 'd> {
    ours: i64,
    theirs: i64,
    access: &'a Access<'d>,
    /// What covers each part of its instruction.
    whole: &'a [Vec<Covering<'r, 'd>>],
}
