//! The checks of waits read the text, where all branches go both ways and accesses of a kind look alike. The runs show
//! what those miss: on which states a wait is passed, and which access is which.

use rustc_hash::FxHashMap;
use waveproof_isa::target::Target;
use waveproof_isa::value::Val;
use waveproof_machine::{Access, Run};
use waveproof_mir::Instr;
use waveproof_smt::graph::{FALSE, TRUE};

use super::opcode::Class;
use crate::{Duties, Obligations, Outcome, Runs, Side, Verdict};

/// Whether it leaves the latest accesses in flight, so that their order counts.
fn is_partial(wait: &Instr, target: &Target) -> bool {
    let Class::Wait(form) = Class::of(wait.opcode) else { return false };
    super::wait::counts(form, wait, target.generation()).is_none_or(|counts| counts.iter().any(|(_, count)| *count > 0))
}

/// An access of `after` that comes later than one of its kind which it came before.
fn exchanged<'r, 'd>(before: &Run<'d>, after: &'r Run<'d>) -> Option<&'r Access<'d>> {
    let key = |access: &Access| (access.space, access.writes, access.address.id());
    let is_shared = |access: &&Access| access.start == 0 && !super::memory::is_unshared(access.instr);
    let mut places = FxHashMap::<_, Vec<usize>>::default();
    for (place, access) in Vec::from_iter(before.accesses.iter().filter(is_shared).enumerate()).into_iter().rev() {
        places.entry(key(access)).or_default().push(place);
    }
    let mut latest = FxHashMap::<_, (usize, Val)>::default();
    after.accesses.iter().filter(is_shared).find(|access| {
        let Some(place) = places.get_mut(&key(access)).and_then(Vec::pop) else { return false };
        let last = latest.insert((access.space, access.writes), (place, access.lanes));
        last.is_some_and(|(later, lanes)| later > place && (lanes & access.lanes).known() != Some(0))
    })
}

impl<'d> Obligations<'d> {
    pub(crate) fn waits(&mut self, runs: &Runs<'_, 'd>) {
        let (before, after, target) = (runs.of(Side::Before), runs.of(Side::After), runs.pair.target);
        let is_counted = |wait: &Instr| matches!(Class::of(wait.opcode), Class::Wait(_));
        let mut by_text = FxHashMap::<_, (&Instr, [Option<Val<'d>>; 2])>::default();
        for (side, run) in [before, after].into_iter().enumerate() {
            for &(wait, path) in run.waits.iter().filter(|(wait, _)| is_counted(wait)) {
                let paths = &mut by_text.entry((wait.opcode, wait.explicit())).or_insert((wait, [None; 2])).1;
                paths[side] = Some(paths[side].map_or(path, |others| others | path));
            }
        }
        let count = |side, wait: &Instr| {
            let all = runs.pair.function(side).instrs();
            all.filter(|other| (other.opcode, other.explicit()) == (wait.opcode, wait.explicit())).count()
        };
        // One that is simply gone shows in the text. The pass that inserts waits merges them, and moves no branch.
        let may_merge = runs.pair.duties.contains(Duties::INSERTS_WAITS);
        for (wait, [old, new]) in by_text.into_values().filter(|_| !may_merge) {
            let (Some(old), new) = (old, new.map_or(FALSE, Val::id)) else { continue };
            if (old & !Val::of(self.graph, new)).known() != Some(0)
                && count(Side::After, wait) >= count(Side::Before, wait)
            {
                self.source = ("whether a wait is passed", Some(wait));
                self.push(old.id(), TRUE, new);
            }
        }
        if before.waits.iter().any(|(wait, _)| is_partial(wait, target))
            && let Some(access) = exchanged(before, after)
        {
            let reason = "two accesses change places, and a wait may complete only the first";
            self.object(Outcome::because(Verdict::Unknown, reason).at(access.instr));
        }
    }
}
