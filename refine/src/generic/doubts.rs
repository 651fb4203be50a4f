//! Where the output may differ from generic MIR for a reason that is no fault. No refutation rests on these.

use waveproof_isa::alias::{Ordering, address_space};
use waveproof_isa::decode::{Exit, Kind};
use waveproof_isa::target::Feature;
use waveproof_isa::value::Space;
use waveproof_isa::{abi, generic};
use waveproof_machine::{Event, EventKind, Program, Run};
use waveproof_mir::{Function, Instr, MemFlags, RegFile, StackKind, StackObject};

use super::{entry, variables};
use crate::boundary::corresponds;
use crate::{Duties, Pair, Side};

/// The inputs that the hardware is asked for decide which register each is in.
pub(super) fn has_other_shader_inputs(pair: &Pair<'_>) -> bool {
    let inputs =
        |side| abi::key(&pair.function(side).info.as_ref()?.other_keys, "psInputAddr").filter(|mask| *mask != "0");
    inputs(Side::Before) != inputs(Side::After)
}

/// Why no state can refute the pair, if none can.
pub(crate) fn of_pair(pair: &Pair<'_>) -> Option<&'static str> {
    let [before, after] = &pair.programs;
    let variable = |name: &str| before.module.and_then(|module| module.variable(name));
    let is_local = |name: &&str| variable(name).is_some_and(variables::is_shared);
    let (ours, theirs) = (before.symbols(), after.symbols());
    let size = |name: &&str| variable(name).and_then(|variable| variable.size).unwrap_or(0);
    let locals = Vec::from_iter(ours.iter().copied().filter(is_local).filter(|name| !theirs.contains(name)));
    // An attribute may reserve GDS for no variable.
    let is_in_gds = |name: &&str| variable(name).is_some_and(|it| it.address_space == address_space::REGION);
    let reserved = [("ldsSize", true), ("gdsSize", locals.iter().any(is_in_gds))]
        .map(|(name, counts)| if counts { abi::reserved_bytes(after.function, name) } else { 0 });
    let [our_places, their_places] = variables::places(pair);
    let is_new = |name: &&str| {
        !ours.contains(name) && after.module.and_then(|module| module.variable(name)).is_some_and(variables::is_shared)
    };
    let is_placed = locals.iter().all(|name| our_places.contains_key(*name))
        && theirs.iter().copied().filter(is_new).all(|name| their_places.contains_key(name));
    let calls = |function: &Function| function.instrs().filter(|it| Kind::of(it.opcode) == Kind::Call).count();
    let is_translated = pair.duties.contains(Duties::TRANSLATES);
    // No state holds the initializer of a constant, and one load may be folded while another stays.
    let is_folded = |name: &&str| match variable(name) {
        _ if is_local(name) => false,
        Some(it) => it.is_constant && (!theirs.contains(name) || (is_translated && !it.is_external)),
        None => !theirs.contains(name),
    };
    let is_guess = locals.len() > 1 || (is_translated && reserved.iter().sum::<u64>() != locals.iter().map(size).sum());
    let returned = |function: &Function| {
        let exits = function.instrs().filter(|instr| Kind::of(instr.opcode) == Kind::Exit(Exit::Return));
        let results =
            exits.flat_map(Instr::regs).filter(|used| used.is_implicit()).flat_map(|used| abi::dwords(used.reg));
        results.filter(|reg| reg.file == RegFile::Vgpr).max_by_key(|reg| reg.span.start)
    };
    let orderings = |program: &Program| {
        let claims = program.function.instrs().flat_map(|instr| program.claims(instr).to_vec());
        claims.fold(Ordering::empty(), |all, claim| all | claim.ordering)
    };
    let doubts = [
        (!orderings(before).contains(orderings(after) & Ordering::ACQUIRE), "an access has a stronger ordering"),
        (
            is_translated && returned(before.function).is_some() != returned(after.function).is_some(),
            "only one side returns its result in memory",
        ),
        (
            is_translated
                && !abi::is_from_global_isel(after.function)
                && entry::result_address(before.function).is_some_and(|reg| reg.file == RegFile::Sgpr),
            "the selectors pass the address of an `inreg` result in different registers",
        ),
        (
            before
                .facts
                .is_some_and(|facts| facts.is_incomplete || (facts.has_limited_callee && calls(before.function) > 0)),
            "the IR rules out states in a way that is not read",
        ),
        (outlives_variable(before), "a variable is dead for a part of the function"),
        (has_other_shader_inputs(pair), "a pixel shader is given other inputs"),
        (!is_placed || (is_guess && their_places.is_empty()), "the places of variables in LDS are a guess"),
        (
            ours.iter().any(is_folded) || calls(before.function) > calls(after.function),
            "a callee or a constant may have been folded in",
        ),
        (is_translated && !has_clear_frame(pair), "the stack objects cannot be paired"),
    ];
    doubts.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}

/// Whether anything may see a variable after the end of its lifetime.
pub(crate) fn outlives_variable(program: &Program<'_>) -> bool {
    let mut later = program.function.instrs().skip_while(|instr| instr.opcode != "LIFETIME_END").peekable();
    let may_see = |instr: &Instr| {
        instr.opcode == "LIFETIME_START" || matches!(Kind::of(instr.opcode), Kind::Call | Kind::InlineAsm)
    };
    later.peek().is_some() && (program.loops > 0 || later.any(may_see))
}

/// Whether each variable of the input has its counterpart, or has been put into registers.
fn has_clear_frame(pair: &Pair<'_>) -> bool {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let pairs = entry::counterparts(before, after);
    let is_variable = |object: &&StackObject| !object.id.fixed && object.kind != StackKind::SpillSlot;
    let mut lost = before.stack.iter().filter(is_variable).filter(|it| pairs.iter().all(|(old, _)| old.id != it.id));
    lost.all(|old| after.stack.iter().filter(is_variable).all(|new| new.size < old.size))
}

/// Whether the events of a concrete run of the input may rightly come in another order or number.
pub(crate) fn may_reorder(run: &Run<'_>) -> bool {
    let effects = || run.events.iter().filter(|event| !matches!(event.kind, EventKind::Exit { .. }));
    // The two sides of a branch run in either order, and lanes come together where the compiler likes.
    run.has_diverged && effects().count() > 1
}

/// Whether `after` may rightly stand for other operations than `before`. An access that is too wide is split. Inline
/// assembly stays as it is, and in its place, and no volatile access is added.
pub(crate) fn may_respell(pair: &Pair<'_>, before: &Event<'_>, after: &Event<'_>) -> bool {
    let is_assembly = |event: &Event| event.instr.is_some_and(|instr| Kind::of(instr.opcode) == Kind::InlineAsm);
    let is_volatile = |event: &Event| {
        matches!(event.kind, EventKind::Access(_))
            && event.instr.is_some_and(|it| it.mem.iter().any(|mem| mem.flags.contains(MemFlags::VOLATILE)))
    };
    let is_exit = |event: &Event| matches!(event.kind, EventKind::Exit { .. });
    let size = |event: &Event| event.operands.get(1).and_then(|bytes| bytes.pieces[0].known());
    let is_private =
        |event: &Event| event.operands.first().and_then(|it| it.pieces[0].known()) == Some(Space::Private as u64);
    match before.kind {
        _ if !corresponds(before.kind, after.kind) => {
            let is_passed = is_assembly(before) && (is_exit(after) || matches!(after.kind, EventKind::Access(_)));
            !(is_passed || (is_exit(before) && (is_assembly(after) || is_volatile(after))))
        }
        EventKind::Access(name) if name != "load" && name != "store" && may_expand_updates(pair) => true,
        // An atomic access to scratch memory is made through a flat address there.
        EventKind::Access(_) if pair.target.has(Feature::GFX1250) && is_private(before) && !is_private(after) => true,
        EventKind::Access(_) => size(before) != size(after),
        _ => false,
    }
}

/// An atomic update may become a loop or a choice among kinds of memory, or be made by one lane for all.
fn may_expand_updates(pair: &Pair<'_>) -> bool {
    let counts_lanes = |instr: &Instr| instr.opcode.contains("MBCNT") || generic::name(instr).contains("mbcnt");
    let [before, after] = pair.programs.each_ref().map(|program| {
        let is_update =
            |instr: &&Instr| instr.mem.iter().any(|mem| mem.flags.contains(MemFlags::LOAD | MemFlags::STORE));
        (program.loops, program.function.instrs().filter(is_update).count())
    });
    before != after || pair.function(Side::After).instrs().any(counts_lanes)
}
