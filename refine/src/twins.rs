//! Holds what an instruction of the output promises against the instructions of the input that do the same.
//!
//! Two instructions do the same if they have one operation, and give the same term or are the same event. One on
//! another path counts only if there is none on its own. Where the input has none such, only the checks of
//! [`crate::inspect`] apply.

use rustc_hash::FxHashMap;
use waveproof_isa::decode::{self, Effects, Kind};
use waveproof_isa::value::Val;
use waveproof_machine::Identity;
use waveproof_mir::Instr;

use crate::{Obligations, Outcome, Runs, Side, Verdict, inspect};

impl<'d> Obligations<'d> {
    pub(crate) fn twins(&mut self, runs: &Runs<'_, 'd>) {
        let (pair, mut given) = (runs.pair, FxHashMap::<_, Vec<_>>::default());
        let is_asm = |instr: &Instr| Kind::of(instr.opcode) == Kind::InlineAsm;
        let relaxation = |instr: &'d Instr| {
            inspect::marks(instr)
                .find(|mark| mark.starts_with("mmra"))
                .filter(|_| Kind::of(instr.opcode) == Kind::Other(Effects::Fence))
        };
        let promises = |instr: &'d Instr| {
            !inspect::unmodelled_flags(instr, pair).is_empty()
                || !instr.mem.is_empty()
                || is_asm(instr)
                || relaxation(instr).is_some()
        };
        for &Identity { instr, value, path } in runs.of(Side::After).identities.iter().filter(|it| promises(it.instr)) {
            if given.is_empty() {
                runs.of(Side::Before)
                    .identities
                    .iter()
                    .for_each(|old| given.entry(old.value).or_default().push((old.instr, old.path)));
            }
            let vouches = |twin: &&'d Instr| {
                twin.flags.contains(inspect::unmodelled_flags(instr, pair))
                    && inspect::covers(pair, twin, instr)
                    && relaxation(instr).is_none_or(|mark| relaxation(twin) == Some(mark))
                    && !decode::loses_exact(twin, instr)
                    && (!is_asm(instr) || inspect::is_same_assembly(pair, twin, instr))
            };
            let is_twin = |other: &&Instr| inspect::operation(other, pair) == inspect::operation(instr, pair);
            let all = given.get(&value).into_iter().flatten().filter(|(other, _)| is_twin(other));
            let meets = |theirs: Val<'d>| (theirs & path).known() != Some(0);
            let is_moved = !all.clone().any(|(_, theirs)| meets(*theirs));
            let twins = Vec::from_iter(all.filter(|(_, theirs)| is_moved || meets(*theirs)).map(|(twin, _)| *twin));
            // Where several have become one, it may promise only what they all do.
            let are_merged = || {
                let is_plainer = |other: &Instr| {
                    !other.flags.contains(inspect::unmodelled_flags(instr, pair))
                        || other.mem != instr.mem
                        || is_asm(other)
                };
                let left = runs.of(Side::After).identities.iter().filter(|other| {
                    other.value == value
                        && (is_moved || meets(other.path))
                        && is_twin(&other.instr)
                        && is_plainer(other.instr)
                });
                left.count() < twins.iter().filter(|twin| !vouches(twin)).count()
            };
            if !twins.iter().all(vouches) && (!twins.iter().any(vouches) || are_merged()) {
                let reason = "a flag, memory operand or constraint that the same instruction of the input lacks";
                return self.object(Outcome::because(Verdict::Unknown, reason).at(instr));
            }
        }
    }
}
