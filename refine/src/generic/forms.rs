//! Whether an instruction of the output may stand for a generic access, beyond reaching the same bytes.

use waveproof_isa::alias::{self, Apart};
use waveproof_isa::decode::Kind;
use waveproof_machine::{Access, EventKind};
use waveproof_mir::{Instr, InstrFlags};

use super::accesses::{Neighbour, known_alignment, may_be_same_memory};
use crate::accesses::forms::{self, Form, Given};
use crate::{Runs, Side};

/// Why `access` may not do what the accesses of the input do that it overlaps.
pub(super) fn doubt(access: &Access<'_>, covering: &[Neighbour<'_, '_>], runs: &Runs<'_, '_>) -> Option<&'static str> {
    let Kind::Memory(op) = Kind::of(access.instr.opcode) else { return None };
    let (theirs, function) = (Form::of(access), runs.pair.function(Side::Before));
    let is_ordered = |other: &Access| other.claims.iter().any(|claim| !claim.ordering.is_empty());
    let of_one = |found @ &(other, above): &Neighbour| {
        // The bytes before the offset are then in the same object, and so in the same memory.
        let pointer =
            other.instr.regs().filter(|used| !used.is_def()).nth(usize::from(other.instr.opcode == "G_STORE"));
        let defines_pointer = |instr: &&Instr| instr.regs().next().map(|def| def.reg) == pointer.map(|used| used.reg);
        let is_in_bounds =
            || function.instrs().find(defines_pointer).is_some_and(|def| def.flags.contains(InstrFlags::INBOUNDS));
        let start = theirs.offset() + i64::from(access.start) - above;
        let has_same_base = start == other.start.into() || theirs.offset() == 0 || is_in_bounds();
        let alignment = known_alignment(&(found.0, above - i64::from(access.start)));
        let given = Given {
            bytes: if is_ordered(other) { 0 } else { alignment.min(16) as u32 },
            start: start + i64::from(!has_same_base),
            has_odd_part: theirs.offset() % 4 == 0,
            repeats: false,
        };
        (is_ordered(other) && theirs.operands.offsets.len() > 1)
            .then_some("an atomic access is made in two halves")
            .or_else(|| forms::doubt(&given, &theirs, above, alignment, runs.pair.target))
            .or_else(|| (op.is_scalar() && may_be_stale(other, runs)).then_some("a scalar load may find an old value"))
    };
    covering.iter().filter(|(other, _)| Kind::of(other.instr.opcode) == Kind::Generic).find_map(of_one)
}

/// The scalar cache sees no vector store. The machine knows of those since the last event, and these are the others.
fn may_be_stale(load: &Access<'_>, runs: &Runs<'_, '_>) -> bool {
    let (input, program) = (runs.of(Side::Before), &runs.pair.programs[0]);
    let mut earlier = input.accesses.iter().take_while(|other| !std::ptr::eq(*other, load));
    let may_clobber = |store: &Access| {
        store.writes
            && may_be_same_memory(store, load)
            && alias::apart(&store.claims, &load.claims, true, program.module) != Apart::Yes
    };
    let mut events = input.events.iter().filter(|event| !event.memory.is_empty());
    let is_inside = |kind| !matches!(kind, EventKind::Exit { .. } | EventKind::Bound);
    let has_calls = load.stops.known() != Some(0) && input.events.iter().any(|event| event.kind == EventKind::Call);
    let is_entry = program.function.info.as_ref().is_some_and(|info| info.is_entry_function);
    !load.writes
        && !load.is_constant()
        && (!is_entry || has_calls || (events.any(|event| is_inside(event.kind)) && earlier.any(may_clobber)))
}
