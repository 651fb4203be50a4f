//! Whether an instruction of the output may stand for a generic access, beyond reaching the same bytes.

use rustc_hash::FxHashMap;
use waveproof_isa::alias::{self, Apart, Claim, Ordering};
use waveproof_isa::decode::{self, Kind, Verb};
use waveproof_isa::target::{Feature, Generation, Target};
use waveproof_isa::value::{Space, Val};
use waveproof_machine::{Access, Event, EventKind};
use waveproof_mir::{Function, Instr, InstrFlags, Operand, Reg};

use super::accesses::{Neighbour, known_alignment};
use crate::accesses::forms::{self, Form, Given};
use crate::accesses::may_be_same_memory;
use crate::{Duties, Runs, Side};

/// The instruction that defines each register of a generic function.
pub(super) struct Definitions<'f>(FxHashMap<Reg, &'f Instr>);

impl<'f> Definitions<'f> {
    pub fn of(function: &'f Function) -> Definitions<'f> {
        let defined = |instr: &'f Instr| Some((instr.regs().next().filter(|def| def.is_def())?.reg, instr));
        Definitions(function.instrs().filter_map(defined).collect())
    }

    fn of_operand(&self, instr: &Instr, index: usize) -> Option<&'f Instr> {
        self.0.get(&instr.operands.get(index)?.as_reg()?.reg).copied()
    }

    /// Whether the byte so far above the pointer of `access` is in the same object, as constant `inbounds` steps show.
    fn is_in_object(&self, access: &Access<'_>, above: i64) -> bool {
        const MAX_STEPS: usize = 16;
        let step_back = |&(pointer, at): &(Option<&'f Instr>, i64)| {
            let sum = pointer.filter(|it| it.opcode == "G_PTR_ADD" && it.flags.contains(InstrFlags::INBOUNDS))?;
            let constant = self.of_operand(sum, 2).filter(|it| it.opcode == "G_CONSTANT")?;
            let Operand::Other(text) = constant.operands.get(1)? else { return None };
            Some((self.of_operand(sum, 1), at.checked_sub(text.split_once(' ')?.1.parse().ok()?)?))
        };
        let first = access.instr.regs().take_while(|reg| reg.is_def()).count();
        let pointer = self.of_operand(access.instr, first + usize::from(access.instr.opcode == "G_STORE"));
        let known = std::iter::successors(Some((pointer, 0)), step_back).take(MAX_STEPS).map(|(_, at)| at);
        let (low, high) = known.fold((0, access.start.into()), |(low, high), at| (at.min(low), at.max(high)));
        (low..=high).contains(&above)
    }
}

/// Why `access` may not do what the accesses of the input do that it overlaps.
pub(super) fn doubt<'d>(
    access: &Access<'d>,
    covering: &[Neighbour<'_, 'd>],
    definitions: &Definitions<'_>,
    runs: &Runs<'_, 'd>,
) -> Option<&'static str> {
    let Kind::Memory(op) = Kind::of(access.instr.opcode) else { return None };
    let theirs = Form::of(access);
    let is_ordered = |other: &Access| other.claims.iter().any(|claim| !claim.ordering.is_empty());
    let alignment_by = |&(other, above): &Neighbour<'_, 'd>| known_alignment(&(other, above - i64::from(access.start)));
    let is_sure = |(other, _): &&Neighbour<'_, 'd>| {
        other.endings <= access.endings
            && other.stops.id() == access.stops.id()
            && (access.lanes & !other.lanes).known() == Some(0)
    };
    let promised = covering.iter().filter(is_sure).map(alignment_by).max().unwrap_or(1);
    let of_one = |found @ &(other, above): &Neighbour<'_, 'd>| {
        let start = theirs.offset() + i64::from(access.start) - above;
        // A register that points into the same object points into the same memory.
        let has_same_base =
            theirs.offset() == 0 || definitions.is_in_object(other, i64::from(other.start).wrapping_sub(start));
        let first = access.address - u64::from(access.start);
        let shown = (0..=4).rev().find(|&bits| bits == 0 || first.trunc(bits).known() == Some(0)).unwrap_or(0);
        let alignment = alignment_by(found).max(promised).max(1 << shown);
        let given = Given {
            bytes: if is_ordered(other) { 0 } else { alignment.min(16) as u32 },
            start: start + i64::from(!has_same_base),
            part: None,
            has_odd_part: theirs.offset() % i64::from(theirs.bytes().clamp(2, 4)) == 0,
        };
        (is_ordered(other) && theirs.operands.offsets.len() > 1)
            .then_some("an atomic access is made in two halves")
            .or_else(|| forms::doubt(&given, &theirs, above, alignment, runs.pair.target))
            .or_else(|| is_cached_volatile(other, &theirs, runs).then_some("a volatile load may be served by a cache"))
            .or_else(|| (op.is_scalar() && may_be_stale(other, runs)).then_some("a scalar load may find an old value"))
    };
    covering.iter().filter(|(other, _)| Kind::of(other.instr.opcode) == Kind::Generic).find_map(of_one)
}

/// The scalar cache sees no vector store. The machine knows of those since the last event, and these are the others.
fn may_be_stale<'d>(load: &Access<'d>, runs: &Runs<'_, 'd>) -> bool {
    let (input, program) = (runs.of(Side::Before), &runs.pair.programs[0]);
    let earlier = || input.accesses.iter().take_while(|other| !std::ptr::eq(*other, load));
    let (position, may_precede) = (earlier().count(), |path: Val<'d>| (load.lanes & path).known() != Some(0));
    // What a `noalias` argument points to is changed only by code that is given the pointer.
    let is_unshared = load.claims.iter().any(Claim::is_unshared);
    let may_store = |event: &Event| match event.instr {
        Some(asm) if Kind::of(asm.opcode) == Kind::InlineAsm => {
            !is_unshared || decode::asm_values(asm).iter().any(|value| value.as_reg().is_some_and(|reg| !reg.is_def()))
        }
        _ => matches!(event.kind, EventKind::Opaque(_)) && !event.memory.is_empty() && !is_unshared,
    };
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
        && (!is_entry
            || has_calls
            || (events.any(|event| is_inside(event.kind)) && earlier().any(may_clobber))
            || (!is_unshared && earlier().any(|other| acquires(other) && may_precede(other.lanes)))
            || input.events.iter().filter(|event| event.accesses <= position && may_precede(event.path)).any(may_store))
}

/// Whether what other work-groups have stored has to be seen after it. An update of LDS only orders the wave's own.
fn acquires(access: &Access<'_>) -> bool {
    let is_narrow =
        |claim: &Claim| claim.scope.is_some_and(|it| ["single", "wave", "work"].iter().any(|own| it.contains(own)));
    let reaches = |claim: &Claim| !access.writes || (access.space != Space::Local && !is_narrow(claim));
    access.claims.iter().any(|claim| claim.ordering.contains(Ordering::ACQUIRE) && reaches(claim))
}

/// Whether finished code lacks the cache bits that take a volatile load past the nearest caches.
fn is_cached_volatile(ours: &Access<'_>, theirs: &Form<'_, '_>, runs: &Runs<'_, '_>) -> bool {
    let needed = match runs.pair.target.generation() {
        Generation::Gfx12 => 0b1_1000,
        _ if runs.pair.target.has(Feature::GFX940) => 0b1_0001,
        _ => 1,
    };
    runs.pair.duties.contains(Duties::LOWERS_MEMORY_MODEL)
        && matches!((theirs.op.verb, ours.space), (Verb::Load, Space::Global | Space::Flat))
        && !(theirs.op.is_scalar() || ours.writes || ours.is_constant())
        && ours.claims.iter().any(|claim| claim.is_volatile && claim.ordering.is_empty())
        && theirs.operands.policy & needed != needed
}

/// Whether a vector access to `space`, other than LDS, works at any address. Elsewhere low bits are dropped.
pub(super) fn allows_misalignment(space: Space, target: &Target) -> bool {
    let has_mode = target.has_unaligned_mode();
    match space {
        Space::Global => has_mode && target.generation() >= Generation::Gfx7,
        _ => {
            has_mode
                && (target.generation() >= Generation::Gfx9 || target.mattr().contains("+unaligned-scratch-access"))
        }
    }
}
