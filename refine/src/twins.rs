//! Holds what an instruction of the output promises against the instructions of the input that do the same.
//!
//! Two instructions do the same if they have one operation, and give the same term or are the same event. Where the
//! input has none such, only the checks of [`crate::inspect`] apply.

use rustc_hash::FxHashMap;
use waveproof_isa::decode::Kind;
use waveproof_mir::Instr;

use crate::{Obligations, Outcome, Runs, Side, Verdict, inspect};

impl<'d> Obligations<'d> {
    pub(crate) fn twins(&mut self, runs: &Runs<'_, 'd>) {
        let (pair, mut given) = (runs.pair, FxHashMap::<_, Vec<&Instr>>::default());
        let is_asm = |instr: &Instr| Kind::of(instr.opcode) == Kind::InlineAsm;
        let promises = |instr: &Instr| {
            !inspect::unmodelled_flags(instr, pair).is_empty() || !instr.mem.is_empty() || is_asm(instr)
        };
        for &(instr, identity) in runs.of(Side::After).identities.iter().filter(|(instr, _)| promises(instr)) {
            if given.is_empty() {
                runs.of(Side::Before)
                    .identities
                    .iter()
                    .for_each(|&(instr, identity)| given.entry(identity).or_default().push(instr));
            }
            let vouches = |twin: &&Instr| {
                twin.flags.contains(inspect::unmodelled_flags(instr, pair))
                    && inspect::covers(pair, twin, instr)
                    && (!is_asm(instr) || inspect::is_same_assembly(pair, twin, instr))
            };
            let is_twin = |other: &&Instr| inspect::operation(other, pair) == inspect::operation(instr, pair);
            let twins = Vec::from_iter(given.get(&identity).into_iter().flatten().copied().filter(is_twin));
            // Where several have become one, it may promise only what they all do.
            let are_merged = || {
                let is_plainer = |other: &Instr| {
                    !other.flags.contains(inspect::unmodelled_flags(instr, pair))
                        || other.mem != instr.mem
                        || is_asm(other)
                };
                let left = runs
                    .of(Side::After)
                    .identities
                    .iter()
                    .filter(|(other, own)| *own == identity && is_twin(other) && is_plainer(other));
                left.count() < twins.iter().filter(|twin| !vouches(twin)).count()
            };
            if !twins.iter().all(vouches) && (!twins.iter().any(vouches) || are_merged()) {
                let reason = "a flag, memory operand or constraint that the same instruction of the input lacks";
                return self.object(Outcome::because(Verdict::Unknown, reason).at(instr));
            }
        }
    }
}
