//! The checks of waits read the text, where all branches go both ways and accesses of a kind look alike. That is enough
//! for a wait that is always passed, if only waits have changed. Any other wait of the input needs one in the output that
//! is as strong, is passed on the same states, and comes after the same events and accesses.

use std::iter::repeat;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::decode::waits::Class;
use waveproof_isa::target::Target;
use waveproof_isa::value::{Id, Space, Val};
use waveproof_machine::{Access, Passed, Run};
use waveproof_mir::{Function, Instr};
use waveproof_smt::graph::TRUE;

use super::wait::{Counts, counts};
use crate::{Duties, Obligations, Outcome, Runs, Side, Verdict};

/// Which bytes, in which lanes, and whether they are written. An opaque load goes by its result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Access { space: Space, writes: bool, address: Id, lanes: Id },
    Opaque(Option<Id>),
}

impl Key {
    fn of(access: &Access<'_>) -> Key {
        Key::Access {
            space: access.space,
            writes: access.writes,
            address: access.address.id(),
            lanes: access.lanes.id(),
        }
    }

    /// What a counter sees of it.
    fn kind(self) -> Option<(Space, bool, Id)> {
        if let Key::Access { space, writes, lanes, .. } = self { Some((space, writes, lanes)) } else { None }
    }
}

fn counts_of(wait: &Instr, target: &Target) -> Option<Counts> {
    let Class::Wait(form) = Class::of(wait.opcode) else { return Some(Counts::new()) };
    counts(form, wait, target.generation())
}

/// The accesses from the `first` that may come before `wait`, each with whether it starts its instruction and whether others can see it.
fn earlier<'r>(
    run: &'r Run<'_>,
    first: usize,
    wait: &'r Passed<'_>,
    path: Val<'r>,
) -> impl Iterator<Item = (Key, bool, bool)> {
    let accesses = run.accesses[first.min(wait.accesses)..wait.accesses]
        .iter()
        .filter(move |access| (access.lanes & path).known() != Some(0));
    let loads = run.opaque_loads[..wait.opaque_loads].iter().filter(move |load| (load.path & path).known() != Some(0));
    let accesses =
        accesses.map(|access| (Key::of(access), access.start == 0, !super::memory::is_unshared(access.instr)));
    accesses.chain(loads.map(|load| (Key::Opaque(load.first_result), true, true)))
}

fn have_same_timeline<'d>(before: &Run<'d>, after: &Run<'d>) -> bool {
    fn timeline<'r>(run: &'r Run<'_>) -> impl PartialEq {
        let moment = |wait: &'r Passed| {
            (
                wait.instr.opcode,
                wait.instr.explicit(),
                wait.path.id(),
                wait.events.map(Val::id),
                wait.accesses,
                wait.opaque_loads,
            )
        };
        (
            Vec::from_iter(run.waits.iter().map(moment)),
            Vec::from_iter(run.accesses.iter().map(|access| (Key::of(access), access.start))),
            Vec::from_iter(run.opaque_loads.iter().map(|load| load.first_result)),
        )
    }
    timeline(before) == timeline(after)
}

fn differ_only_in_waits(before: &Function, after: &Function) -> bool {
    fn others(function: &Function) -> impl Iterator<Item = impl PartialEq> {
        let instrs =
            function.blocks.iter().enumerate().flat_map(|(at, block)| block.instrs.iter().map(move |it| (at, it)));
        instrs
            .filter(|(_, instr)| !matches!(Class::of(instr.opcode), Class::Wait(_)))
            .map(|(at, it)| (at, it.opcode, it.explicit()))
    }
    others(before).eq(others(after))
}

impl<'d> Obligations<'d> {
    pub(crate) fn waits(&mut self, runs: &Runs<'_, 'd>) {
        let (before, after, pair) = (runs.of(Side::Before), runs.of(Side::After), runs.pair);
        if before.waits.is_empty() || pair.duties.contains(Duties::INSERTS_WAITS) {
            return;
        }
        if let Some(wait) = before.waits.iter().find(|wait| counts_of(wait.instr, pair.target).is_none()) {
            return self
                .object(Outcome::because(Verdict::Unknown, "a wait whose count is in a register").at(wait.instr));
        }
        // Which wait a use of a result needs shows only in a function that has them all.
        let conditional = before.waits.iter().find(|wait| wait.path.id() != TRUE);
        if let Some(wait) = conditional.filter(|_| super::is_missing_waits(pair.function(Side::Before), pair.target)) {
            return self.object(
                Outcome::because(Verdict::Unknown, "a wait on one path, where another misses it").at(wait.instr),
            );
        }
        if have_same_timeline(before, after) {
            return;
        }
        let is_rest_same = differ_only_in_waits(pair.function(Side::Before), pair.function(Side::After));
        let keys = |run: &Run| {
            let opaque = run.opaque_loads.iter().map(|load| Key::Opaque(load.first_result));
            Vec::from_iter(run.accesses.iter().map(Key::of).chain(opaque))
        };
        // A new first block may load the kernel's arguments.
        let is_prologue =
            |access: &&Access| runs.layout.preloaded.is_some() && crate::accesses::sets_up_scratch(runs.layout, access);
        let prologue = after.accesses.iter().take_while(is_prologue).count();
        let (all_old, all_new) = (keys(before), keys(after).split_off(prologue));
        let made = &FxHashSet::from_iter(all_old.iter().copied()) & &FxHashSet::from_iter(all_new.iter().copied());
        let is_alike = |(a, b): (&Key, &Key)| a == b || (a.kind() == b.kind() && !made.contains(a));
        let are_alike = |old: &[Key], new: &[Key]| old.len() == new.len() && old.iter().zip(new).all(is_alike);
        // In a loop, what follows a wait also comes before it.
        let keeps_loops = pair.programs[0].loops == 0 || are_alike(&all_old, &all_new);
        for (rank, old) in before.waits.iter().enumerate().filter(|(_, old)| !is_rest_same || old.path.id() != TRUE) {
            let needed = counts_of(old.instr, pair.target).unwrap_or_default();
            let is_as_strong = |new: &&Passed| {
                let given = counts_of(new.instr, pair.target).unwrap_or_default();
                needed.iter().all(|(counter, count)| given.iter().any(|(own, most)| own == counter && most <= count))
            };
            // One that leaves the latest accesses in flight counts on how many follow each.
            let is_partial = needed.iter().any(|(_, count)| *count > 0);
            let completes_same = |new: &&Passed<'d>| {
                let path = old.path & new.path;
                let (ours, theirs) = (|| earlier(before, 0, old, path), || earlier(after, prologue, new, path));
                if is_partial {
                    let starts = |(key, is_first, _): (Key, bool, bool)| is_first.then_some(key);
                    let (ours, theirs) =
                        (Vec::from_iter(ours().filter_map(starts)), Vec::from_iter(theirs().filter_map(starts)));
                    return keeps_loops && are_alike(&ours, &theirs);
                }
                let mut surplus = FxHashMap::<Key, i64>::default();
                for ((key, _, is_shared), sign) in ours().zip(repeat(1)).chain(theirs().zip(repeat(-1))) {
                    *surplus.entry(key).or_default() += if is_shared { sign } else { 0 };
                }
                // One that only one function makes cannot be followed, but as many must come before the wait.
                let (known, renamed): (Vec<_>, Vec<_>) = surplus.into_iter().partition(|(key, _)| made.contains(key));
                known.iter().all(|(_, count)| *count == 0) && renamed.iter().map(|(_, count)| count).sum::<i64>() == 0
            };
            let mut missed = if needed.is_empty() { old.path.lit(0) } else { old.path };
            // Its like is most often at about the same rank.
            for new in
                after.waits.iter().cycle().skip(rank.saturating_sub(2)).take(after.waits.len()).filter(is_as_strong)
            {
                if (missed & new.path).known() != Some(0) && completes_same(&new) {
                    let counts = old.events.iter().zip(new.events);
                    missed = missed & !counts.fold(new.path, |all, (old, new)| all & old.eq(new));
                }
            }
            if missed.known() != Some(0) {
                self.source = ("whether a wait is passed after the same accesses", Some(old.instr));
                self.push(TRUE, TRUE, (!missed).id());
            }
        }
    }
}
