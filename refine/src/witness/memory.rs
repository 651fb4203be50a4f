//! Finds a byte that two concrete runs have left different at an event.

use rustc_hash::FxHashSet;
use waveproof_isa::abi;
use waveproof_isa::alias::Base;
use waveproof_isa::concrete::{Bits, Concrete, Location};
use waveproof_isa::value::{Domain, Id, Space};
use waveproof_machine::{Access, EventKind, Seen};

use super::compare::{Contradiction, Sides, Traced, contradiction, in_lane};
use super::show;
use crate::Side;

impl<'a, 'b> Sides<'_, 'a, 'b> {
    /// After the function its variables are dead. A callee sees one only if it has been given a way to.
    pub(super) fn memory(
        &self,
        ours: &Seen<'a>,
        theirs: &Seen<'b>,
        hides_variables: bool,
        is_call: bool,
    ) -> Option<Contradiction> {
        let (before, after) = (self.before.values, self.after.values);
        let may_escape = is_call && self.latitude.may_expose_variables;
        let events = &self.before.run.events;
        let now = || events.iter().position(|event| event.memory.iter().any(|seen| std::ptr::eq(seen, ours)));
        let so_far = &events[..may_escape.then(now).flatten().map_or(0, |at| at + 1)];
        let is_passed = |start: u64, size: u64| {
            let mut passed = so_far
                .iter()
                .filter(|event| event.kind == EventKind::Call)
                .flat_map(|call| &call.operands)
                .flat_map(|operand| &operand.pieces);
            passed.any(|piece| before.at(piece.id(), 0).value.wrapping_sub(start) < size && start != 0)
        };
        let is_hidden = |location: Location| {
            let contains = |&(start, size): &(waveproof_isa::value::Val, u64)| {
                let start = before.at(start.id(), 0).value;
                location.address.wrapping_sub(start) < size && !is_passed(start, size)
            };
            hides_variables && location.space == Space::Private && self.before.layout.variables.iter().any(contains)
        };
        // A kernel's scratch memory ends with it, and LDS with the last wave of its group. A store of the output that goes
        // astray still counts.
        let input = self.pair.function(Side::Before);
        let ends_here = match ours.space {
            Space::Private => input.info.as_ref().is_some_and(|info| info.is_entry_function),
            Space::Local => self.pair.is_one_wave() && abi::calling_convention(input) == "amdgpu_kernel",
            _ => false,
        };
        let is_dead =
            (ends_here && hides_variables && !is_call) || (ours.space == Space::Local && self.latitude.never_reads_lds);
        let left = (is_dead && !after.is_in_doubt(theirs.stores.id())).then(|| after.written(theirs.stores.id()));
        let is_dropped = |location: Location| left.as_ref().is_some_and(|left| !left.contains_key(&location));
        // No one reads the arguments of a callee once the function has returned.
        let is_outgoing =
            |access: &&Access| access.claims.iter().any(|claim| claim.base == Base::Pseudo("stack".into()));
        let outgoing = self.before.run.accesses.iter().take_while(|_| hides_variables && !is_call).filter(is_outgoing);
        let outgoing = FxHashSet::from_iter(outgoing.flat_map(|access| self.before.bytes(access)).map(|(_, at)| at));
        let counts = |location: Location| {
            location.space == ours.space
                && !is_hidden(location)
                && !is_dropped(location)
                && !outgoing.contains(&location)
        };
        let epoch = ours.epoch.known().filter(|epoch| theirs.epoch.known() == Some(*epoch))?;
        let Some((location, lane, old, new)) =
            memory_difference((before, ours.stores.id()), (after, theirs.stores.id()), epoch, counts)
        else {
            return self.misplaced_store(ours, theirs, epoch, counts);
        };
        Some(in_lane(
            contradiction("memory differs", show::location(location), show::bits(old, 8), show::bits(new, 8)),
            lane,
        ))
    }

    /// A byte that only one side writes, with a value that is not modelled. If neither reads it, it may have held another.
    fn misplaced_store(
        &self,
        ours: &Seen<'a>,
        theirs: &Seen<'b>,
        epoch: u64,
        counts: impl Fn(Location) -> bool,
    ) -> Option<Contradiction> {
        let (before, after) = (self.before, self.after);
        let is_sure = |side: &Traced, stores| !side.values.is_in_doubt(stores) && side.run.opaque_loads.is_empty();
        (is_sure(before, ours.stores.id()) && is_sure(after, theirs.stores.id())).then_some(())?;
        let (old, new) = (before.values.written(ours.stores.id()), after.values.written(theirs.stores.id()));
        let lost = old.iter().filter(|(at, byte)| byte.bits.free == 0 && !new.contains_key(at));
        let added =
            new.iter().filter(|(at, _)| !old.contains_key(at) && before.values.held(**at, epoch, None).free == 0);
        let (location, byte) =
            lost.chain(added).find(|(at, byte)| byte.bits.opaque != 0 && byte.epoch == epoch && counts(**at))?;
        let may_read = |side: &Traced| {
            side.run.accesses.iter().filter(|access| !access.writes).any(|load| {
                let is_lost = |lane| {
                    side.values.at(load.lanes.id(), lane) != Bits::exact(0)
                        && !side.values.at(load.address.id(), lane).is_exact()
                };
                (0..side.values.wave_size()).any(is_lost) || side.bytes(load).any(|(_, at)| at == *location)
            })
        };
        let [was, is] = [&old, &new].map(|bytes| if bytes.contains_key(location) { "written" } else { "not written" });
        (!may_read(before) && !may_read(after))
            .then(|| in_lane(contradiction("memory differs", show::location(*location), was, is), byte.lane))
    }
}

/// A byte that `counts` on which two sets of stores surely differ in `epoch`: where, a lane that wrote it, and its values.
pub fn memory_difference(
    before: (&Concrete<'_>, Id),
    after: (&Concrete<'_>, Id),
    epoch: u64,
    counts: impl Fn(Location) -> bool,
) -> Option<(Location, u32, Bits, Bits)> {
    if before.0.is_in_doubt(before.1) || after.0.is_in_doubt(after.1) {
        return None;
    }
    let (source, target) = (before.0.written(before.1), after.0.written(after.1));
    source.iter().chain(&target).filter(|(location, _)| counts(**location)).find_map(|(location, byte)| {
        let [old, new] = [&source, &target].map(|bytes| before.0.held(*location, epoch, bytes.get(location).copied()));
        (old.contradicted_by(new) != 0).then_some((*location, byte.lane, old, new))
    })
}
