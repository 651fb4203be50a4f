//! Whether a state is one on which the input is defined. Only those can refute.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::alias::{self, Apart, Base, Claim, Ordering};
use waveproof_isa::concrete::Location;
use waveproof_isa::decode::Named;
use waveproof_isa::hints::INVARIANT;
use waveproof_isa::value::{Input, Space, Val, ones};
use waveproof_machine::{Access, Event, EventKind, Program, Shape};
use waveproof_mir::{Operand, StackObject};

use super::compare::Traced;
use super::dispatch::LDS_BYTES;
use super::knowledge::lost_notes;
use crate::{Duties, Pair, Side};

/// The frame fits, vectors that are taken as scalars are uniform, and the hardware reaches every address.
pub(super) fn meets_requirements(input: &Traced<'_, '_>) -> bool {
    let claimed = input.run.uniformity.iter().filter(|uniform| uniform.is_claimed).map(|uniform| uniform.holds);
    let is_sound = |access: &Access| access.faults.iter().all(|(_, holds)| (access.lanes & *holds).known() == Some(0));
    input.layout.requirements.iter().copied().chain(claimed).all(|condition| condition.known() == Some(1))
        && input.run.accesses.iter().all(is_sound)
}

/// Whether it reaches beyond the LDS of every target, where a load gives 0 and a store is dropped.
pub(super) fn leaves_lds(input: &Traced<'_, '_>) -> bool {
    const LARGEST_LDS: u64 = 320 << 10;
    let in_lds = input.run.accesses.iter().filter(|access| access.space == Space::Local);
    in_lds.flat_map(|access| input.bytes(access)).any(|(_, location)| location.address >= LARGEST_LDS)
}

/// Each access is as aligned as its memory operands promise.
pub(super) fn keeps_alignments(input: &Traced<'_, '_>) -> bool {
    input.run.accesses.iter().filter(|access| access.start == 0).all(|access| {
        let alignment = access.claims.iter().map(|claim| claim.alignment).min().unwrap_or(1);
        input
            .bytes(access)
            .step_by(access.bytes as usize)
            .all(|(_, location)| location.address.is_multiple_of(alignment))
    })
}

/// No load finds a value outside its range, and no generic opcode has undefined behaviour.
pub(super) fn keeps_ranges(input: &Traced<'_, '_>) -> bool {
    input.run.definedness.iter().all(|defined| defined.holds.known() == Some(1))
}

/// The global variables are aligned and apart, and the output makes no use of an address or contents that the IR ties down.
pub(super) fn has_possible_symbols(pair: &Pair<'_>, input: &Traced<'_, '_>) -> bool {
    let Some(module) = pair.programs[0].module else { return true };
    let [ours, theirs] = pair.programs.each_ref().map(Program::symbols);
    let mut extents = Vec::new();
    for (name, variable) in ours.union(&theirs).filter_map(|name| Some((name, module.variable(name)?))) {
        let start = Val::input(input.values, 32, Input::Named { name: (*name).into(), dword: 0 });
        let start = input.values.at(start.id(), 0).value;
        let may_be_folded = variable.is_constant && !variable.is_external && !theirs.contains(name);
        if !start.is_multiple_of(variable.alignment) || (variable.is_tied && ours != theirs) || may_be_folded {
            return false;
        }
        extents
            .extend(variable.size.filter(|size| *size > 0).map(|size| (variable.address_space, start, start + size)));
    }
    extents.sort_unstable();
    extents.windows(2).all(|two| two[0].0 != two[1].0 || two[0].2 <= two[1].1)
}

/// A generic function passes on no poison where it may not, stays within its objects, and finds its globals well aligned.
pub(super) fn is_defined(pair: &Pair<'_>, input: &Traced<'_, '_>) -> bool {
    const BEST_ALIGNMENT: u64 = 256;
    let (program, number) = (&pair.programs[0], |value: Val| input.values.at(value.id(), 0).value);
    let symbol = |name: &str| number(Val::input(input.values, 32, Input::Named { name: name.into(), dword: 0 }));
    let start = &input.layout.starts[0];
    let objects = program.function.stack.iter();
    let objects = Vec::from_iter(objects.filter_map(|it| Some((number(*start.stack.addresses.get(&it.id)?), it.size))));
    let size = |name: &String| program.module?.variable(name)?.size.filter(|size| *size > 0);
    let variables = Vec::from_iter(start.variables.iter().map(|(name, at)| (*at, size(name).unwrap_or(1 << 15))));
    let has_casts = program.function.vregs.values().any(|info| info.ty.is_some_and(|ty| ty == "p3" || ty == "p5"));
    let is_in_bounds = |access: &Access| {
        let is_in =
            |extents: &[(u64, u64)], at: u64| extents.iter().any(|(start, size)| at.wrapping_sub(*start) < *size);
        let is_named = |claim: &Claim| !matches!(claim.base, Base::Pseudo(_));
        let is_own = access.claims.iter().all(Claim::is_local);
        input.bytes(access).all(|(_, Location { space, address, .. })| match space {
            // Passes take a flat pointer to be global unless the function has made it from another.
            Space::Local | Space::Private if access.space == Space::Flat && !has_casts => false,
            Space::Private if is_own => is_in(&objects, address),
            // A pointer that the function is given lies below its frame. A call's arguments lie above.
            Space::Private if access.claims.iter().all(is_named) => {
                is_in(&objects, address)
                    || address < input.layout.stack_pointer.map_or(0, |sp| number(sp) >> program.frame.scale)
            }
            Space::Local if !variables.is_empty() => is_in(&variables, address),
            Space::Local => address < 1 << 16,
            Space::Region => address < waveproof_isa::abi::reserved_bytes(pair.function(Side::After), "gdsSize"),
            _ => true,
        })
    };
    let passes_poison = |event: &Event| {
        let lanes = (0..pair.target.wave_size()).filter(|&lane| input.values.at(event.active.id(), lane).value == 1);
        let pieces =
            || event.operands.iter().filter(|it| it.shape == Shape::Vector).flat_map(|operand| &operand.pieces);
        let is_poison = |piece: &Val, lane| input.values.at(piece.id(), lane).free == ones(piece.width());
        matches!(event.kind, EventKind::Call | EventKind::Exit { .. }) && { lanes }
            .any(|lane| pieces().any(|piece| is_poison(piece, lane)))
    };
    !(program.facts.is_some_and(|facts| facts.passes_defined) && input.run.events.iter().any(passes_poison))
        && program.symbols().into_iter().all(|name| symbol(name).is_multiple_of(BEST_ALIGNMENT))
        && input.run.accesses.iter().all(is_in_bounds)
        && !crate::generic::doubts::may_reorder(input.run)
}

/// Whether a load finds a byte of a variable that has not been written since the last marker of its lifetime.
pub(super) fn reads_dead_variable(pair: &Pair<'_>, input: &Traced<'_, '_>) -> bool {
    if input.run.markers.is_empty() {
        return false;
    }
    let addresses = &input.layout.starts[0].stack.addresses;
    let extent = |it: &StackObject| Some((input.values.at(addresses.get(&it.id)?.id(), 0).value, (it.id, it.size)));
    let objects =
        BTreeMap::from_iter(pair.function(Side::Before).stack.iter().filter(|it| it.size > 0).filter_map(extent));
    // For each variable, how many of its markers have been passed. For each byte, how many had at its last store.
    let (mut passed, mut written) = (FxHashMap::<_, u32>::default(), FxHashMap::default());
    let mut markers = input.run.markers.iter().peekable();
    input.run.accesses.iter().enumerate().any(|(index, access)| {
        while let Some(marker) = markers.next_if(|marker| marker.accesses <= index) {
            if let Some(Operand::Stack(object)) = marker.instr.operands.first() {
                *passed.entry(*object).or_default() += 1;
            }
        }
        input.bytes(access).filter(|(_, at)| at.space == Space::Private).any(|(_, at)| {
            let object =
                objects.range(..=at.address).next_back().filter(|(start, (_, size))| at.address - *start < *size);
            let now = object.and_then(|(_, (id, _))| passed.get(id)).copied();
            if access.writes {
                written.insert(at, now);
            }
            written.get(&at).is_some_and(|then| *then != now)
        })
    })
}

/// Whether an access that is not volatile touches a byte of a volatile or atomic load.
pub(super) fn shares_volatile_bytes(input: &Traced<'_, '_>) -> bool {
    let is_volatile = |access: &&Access| access.claims.iter().any(|claim| claim.is_volatile);
    let is_event = |access: &&Access| is_volatile(access) || access.claims.iter().any(|it| !it.ordering.is_empty());
    let loads = input.run.accesses.iter().filter(is_event).filter(|access| !access.writes);
    let loaded = FxHashMap::from_iter(loads.flat_map(|load| input.bytes(load).map(move |(_, at)| (at, load.instr))));
    let mut others = input.run.accesses.iter().filter(|access| !loaded.is_empty() && !is_volatile(access));
    others.any(|other| {
        input.bytes(other).any(|(_, at)| loaded.get(&at).is_some_and(|it| !std::ptr::eq(*it, other.instr)))
    })
}

/// Whether nothing ever writes what `access` reads.
fn is_read_only(pair: &Pair<'_>, access: &Access<'_>) -> bool {
    let is_unwritten = |claim: &Claim| {
        claim.may_be_unwritten(pair.programs[0].module) || lost_notes(pair, claim).any(|kind| kind == INVARIANT)
    };
    !access.writes && access.claims.iter().any(is_unwritten)
}

fn says(access: &Access<'_>, note: &str) -> bool {
    access.claims.iter().any(|claim| claim.note(note).is_some())
}

/// Those that others leave alone.
pub(super) fn constant_bytes(pair: &Pair<'_>, input: &Traced<'_, '_>) -> Vec<Location> {
    let is_constant = |access: &&Access| {
        access.is_constant()
            || access.claims.iter().any(Claim::is_unshared)
            || is_read_only(pair, access)
            || (says(access, alias::NOT_CLOBBERED) && access.epoch.known() != Some(0))
    };
    input.run.accesses.iter().filter(is_constant).flat_map(|access| input.bytes(access)).map(|(_, at)| at).collect()
}

/// Whether the output does without a byte of which more is known than a state shows: what a constant variable holds, or
/// that LDS has no such address.
pub(super) fn may_know_bytes(pair: &Pair<'_>, input: &Traced<'_, '_>, output: &Traced<'_, '_>) -> bool {
    let bytes = |side: &Traced, counts: &dyn Fn(&Access) -> bool| {
        let accesses = side.run.accesses.iter().filter(|access| counts(access));
        FxHashSet::from_iter(accesses.flat_map(|access| side.bytes(access)).map(|(_, at)| at))
    };
    let is_local = |access: &Access| access.space == Space::Local;
    let (ours, theirs) = (bytes(input, &is_local), bytes(output, &is_local));
    let is_cut = |at: &Location| theirs.contains(&Location { address: at.address % LDS_BYTES, ..*at });
    let has_contents =
        |claim: &Claim| claim.globals(pair.programs[0].module).any(|it| it.is_constant && !it.is_external);
    let known = bytes(input, &|access| access.claims.iter().any(has_contents));
    let is_folded = || {
        let (ours, theirs) = (bytes(input, &|access| !access.writes), bytes(output, &|access| !access.writes));
        !known.is_subset(&theirs) && theirs.is_subset(&ours)
    };
    ours.difference(&theirs).any(is_cut) || (!known.is_empty() && is_folded())
}

/// No accesses overlap that are promised apart or that the pass may have known to be, no global one lies in an
/// aperture, and none reaches into a slot.
pub(super) fn keeps_promises(pair: &Pair<'_>, input: &Traced<'_, '_>) -> bool {
    let accesses = &input.run.accesses;
    let mut users = FxHashMap::<Location, Vec<usize>>::default();
    for (index, access) in accesses.iter().enumerate() {
        for (lane, location) in input.bytes(access) {
            let is_in_slot = |&(_, start, size): &(_, waveproof_isa::value::Val, u64)| {
                location.address.wrapping_sub(input.values.at(start.id(), 0).value) < size
            };
            let is_astray = match location.space {
                Space::Global => input.values.locate(Space::Flat, lane, location.address, 0).space != Space::Global,
                _ if access.space == Space::Flat && says(access, "!noalias.addrspace") => true,
                Space::Private => input.layout.starts.iter().any(|start| start.stack.slots.iter().any(is_in_slot)),
                _ => false,
            };
            if is_astray {
                return false;
            }
            let earlier = users.entry(location).or_default();
            if earlier.last() != Some(&index) {
                earlier.push(index);
            }
        }
    }
    let mut groups: Vec<Vec<usize>> = users.into_values().filter(|users| users.len() > 1).collect();
    groups.sort_unstable();
    groups.dedup();
    // Whatever its alias analysis knows, a pass can make no use of it across a barrier, nor to exchange two
    // volatile or atomic accesses.
    let barriers = input.run.events.iter().filter(|event| event.instr.is_some_and(is_barrier));
    let barriers = Vec::from_iter(barriers.map(|event| event.accesses));
    let phase = |index: usize| barriers.partition_point(|&before| before <= index);
    let conflicts = |a: usize, b: usize| {
        let is_parted = phase(a) != phase(b) && matches!(accesses[a].space, Space::Local | Space::Global);
        let (a, b) = (&accesses[a.min(b)], &accesses[a.max(b)]);
        // In IR the flag is the compile's own conclusion, which is what is checked.
        let is_unclobbered = !pair.is_generic() && says(b, alias::NOT_CLOBBERED);
        let is_unwritten = is_read_only(pair, a) || is_read_only(pair, b) || is_unclobbered;
        let is_ordered = |access: &Access| {
            access.claims.iter().any(|it| it.is_volatile || it.ordering.contains(Ordering::MONOTONIC))
        };
        // IR computes its own addresses, so those in one object meet only if they really can.
        let is_computed = pair.duties.contains(Duties::TRANSLATES)
            && a.claims.iter().all(|ours| b.claims.iter().all(|theirs| ours.is_beside(theirs)));
        let least =
            if is_parted || is_computed || (is_ordered(a) && is_ordered(b)) { Apart::Yes } else { Apart::Maybe };
        let is_promised =
            || alias::apart(&a.claims, &b.claims, a.iteration == b.iteration, pair.programs[0].module) >= least;
        let has_lost_note = || a.claims.iter().chain(b.claims.iter()).any(|it| lost_notes(pair, it).next().is_some());
        (a.writes || b.writes) && !std::ptr::eq(a.instr, b.instr) && (is_unwritten || is_promised() || has_lost_note())
    };
    // In a long loop one byte is used many times by a few instructions.
    groups.into_iter().all(|mut users| {
        let key = |&index: &usize| (std::ptr::from_ref(accesses[index].instr), phase(index));
        users.sort_unstable_by_key(key);
        users.dedup_by_key(|index| key(index));
        !users.iter().enumerate().any(|(at, &a)| users[..at].iter().any(|&b| conflicts(a, b)))
    })
}

/// One that waits for the other waves.
fn is_barrier(instr: &waveproof_mir::Instr) -> bool {
    Named::Barrier.is(instr) || Named::BarrierWait.is(instr)
}
