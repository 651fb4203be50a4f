//! An acquire lets earlier accesses sink below it, and a release lets later ones rise above it. A replay has other waves
//! act right at the event, so what it shows after such a move refutes nothing.

use rustc_hash::FxHashSet;
use waveproof_isa::alias::Ordering;
use waveproof_isa::concrete::Location;
use waveproof_isa::decode::{Fence, is_signal, is_wait_for_signal};
use waveproof_machine::{Access, Event, Program};

use super::compare::Traced;
use crate::Pair;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Down,
    Up,
}

type At<'s, 'r, 'd> = (&'s Traced<'r, 'd>, &'s Event<'d>);

/// The one way in which accesses may pass `event`, if there is one.
fn way(program: &Program<'_>, event: &Event<'_>) -> Option<Way> {
    let instr = event.instr?;
    let ordering = match Fence::of(instr) {
        Some(fence) => fence.one_way()?,
        _ if is_signal(instr) => Ordering::RELEASE,
        _ if is_wait_for_signal(instr) => Ordering::ACQUIRE,
        _ => program.claims(instr).iter().fold(Ordering::empty(), |all, claim| all | claim.ordering),
    };
    match (ordering.contains(Ordering::ACQUIRE), ordering.contains(Ordering::RELEASE)) {
        (true, false) => Some(Way::Down),
        (false, true) => Some(Way::Up),
        _ => None,
    }
}

/// Whether the output has moved an access past the event in the direction that its ordering allows.
pub(super) fn is_passed(pair: &Pair<'_>, before: At<'_, '_, '_>, after: At<'_, '_, '_>) -> bool {
    match way(&pair.programs[0], before.1) {
        _ if before.1.instr.is_some_and(is_signal) && before.1.kind != after.1.kind => false,
        Some(Way::Down) => {
            comes_later(before, after, &pair.programs[1], Way::Down) || is_forwarded(pair, before, after)
        }
        Some(Way::Up) => comes_later(after, before, &pair.programs[0], Way::Up),
        None => false,
    }
}

/// Whether some byte is accessed before the event in `first`, and in `second`, a run of `program`, only after it and
/// before any event that is not `open` in the same way.
fn comes_later(first: At<'_, '_, '_>, second: At<'_, '_, '_>, program: &Program<'_>, open: Way) -> bool {
    let (early, late) = (bytes(second.0, so_far(second)), bytes(second.0, behind(second, program, open)));
    bytes(first.0, so_far(first)).difference(&early).any(|byte| late.contains(byte))
}

/// Whether the output no longer loads, behind an acquire, a byte that the input stores ahead of it. With no release in
/// between, a wave that overwrote the byte would race with that store.
fn is_forwarded(pair: &Pair<'_>, before: At<'_, '_, '_>, after: At<'_, '_, '_>) -> bool {
    let [input, output] = &pair.programs;
    let earlier = before.0.run.events.iter().take_while(|event| !std::ptr::eq(*event, before.1));
    let start = earlier.filter(|event| is_wall(input, event, Way::Down)).last().map_or(0, |wall| wall.accesses);
    let stored = bytes(before.0, &so_far(before)[start..]);
    let [old, new] =
        [bytes(before.0, behind(before, input, Way::Down)), bytes(after.0, behind(after, output, Way::Down))];
    old.difference(&new).any(|&(writes, location)| !writes && stored.contains(&(true, location)))
}

/// Whether no access may pass `event` in the way that is `open`.
fn is_wall(program: &Program<'_>, event: &Event<'_>, open: Way) -> bool {
    way(program, event).map_or(!event.memory.is_empty(), |way| way != open)
}

fn so_far<'r, 'd>((side, event): At<'_, 'r, 'd>) -> &'r [Access<'d>] {
    &side.run.accesses[..event.accesses]
}

/// The accesses from the event up to the next wall.
fn behind<'r, 'd>((side, event): At<'_, 'r, 'd>, program: &Program<'_>, open: Way) -> &'r [Access<'d>] {
    let mut later = side.run.events.iter().skip_while(|other| !std::ptr::eq(*other, event)).skip(1);
    let end = later.find(|other| is_wall(program, other, open)).map_or(side.run.accesses.len(), |wall| wall.accesses);
    &side.run.accesses[event.accesses..end]
}

/// Each with whether it is written.
fn bytes(side: &Traced<'_, '_>, accesses: &[Access<'_>]) -> FxHashSet<(bool, Location)> {
    let plain = accesses.iter().filter(|access| access.claims.iter().all(|claim| claim.ordering.is_empty()));
    plain.flat_map(|access| side.bytes(access).map(|(_, location)| (access.writes, location))).collect()
}
