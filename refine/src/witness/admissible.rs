//! Whether a state is one on which the input is defined. Only those can refute.

use rustc_hash::FxHashMap;
use waveproof_isa::alias::{self, Apart};
use waveproof_isa::concrete::Location;
use waveproof_isa::value::Space;
use waveproof_machine::Access;

use super::compare::Traced;
use crate::Pair;

/// The frame fits, vectors that are taken as scalars are uniform, and the hardware reaches every address.
pub(super) fn meets_requirements(input: &Traced<'_, '_>) -> bool {
    let claimed = input.run.uniformity.iter().filter(|uniform| uniform.is_claimed).map(|uniform| uniform.holds);
    let is_sound = |access: &Access| access.faults.iter().all(|(_, holds)| (access.lanes & *holds).known() == Some(0));
    input.layout.requirements.iter().copied().chain(claimed).all(|condition| condition.known() == Some(1))
        && input.run.accesses.iter().all(is_sound)
}

pub(super) fn constant_bytes(input: &Traced<'_, '_>) -> Vec<Location> {
    let constant = input.run.accesses.iter().filter(|access| access.is_constant());
    constant.flat_map(|access| input.bytes(access)).map(|(_, location)| location).collect()
}

/// No accesses overlap that are promised apart or that LLVM may know to be, no global one lies in an aperture, and none
/// reaches into a slot.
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
    let conflicts = |a: &Access, b: &Access| {
        let is_promised =
            || alias::apart(&a.claims, &b.claims, a.iteration == b.iteration, pair.programs[0].module) != Apart::No;
        (a.writes || b.writes) && !std::ptr::eq(a.instr, b.instr) && is_promised()
    };
    // In a long loop one byte is used many times by a few instructions.
    groups.into_iter().all(|mut users| {
        users.sort_unstable_by_key(|&index| std::ptr::from_ref(accesses[index].instr));
        users.dedup_by_key(|index| std::ptr::from_ref(accesses[*index].instr));
        !users.iter().enumerate().any(|(at, &a)| users[..at].iter().any(|&b| conflicts(&accesses[a], &accesses[b])))
    })
}
