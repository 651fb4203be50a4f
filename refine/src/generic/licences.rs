//! The fast-math flags that allow later passes another result. They give no poison, so no value shows a wrong one.

use rustc_hash::FxHashMap;
use waveproof_isa::{generic, table};
use waveproof_machine::Identity;
use waveproof_mir::{Instr, InstrFlags};

use crate::{Duties, Obligations, Outcome, Pair, Runs, Side, Verdict};

const LICENCES: InstrFlags =
    InstrFlags::CONTRACT.union(InstrFlags::REASSOC).union(InstrFlags::AFN).union(InstrFlags::ARCP);

/// For a flag that the input has nowhere.
pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let before = &pair.programs[0];
    let given = InstrFlags::from_iter(before.function.instrs().map(|instr| before.flags(instr)));
    let instr = pair.function(Side::After).instrs().find(|instr| !given.contains(instr.flags & LICENCES))?;
    Some(Outcome::because(Verdict::Unknown, "a new fast-math flag").at(instr))
}

/// Those that the output has, and that some arithmetic of the input lacks.
pub(crate) fn partial(pair: &Pair<'_>) -> InstrFlags {
    if !pair.is_generic() || pair.duties.contains(Duties::FINISHES) {
        return InstrFlags::empty();
    }
    let used = LICENCES & InstrFlags::from_iter(pair.function(Side::After).instrs().map(|instr| instr.flags));
    let arithmetic = pair.function(Side::Before).instrs().filter(|instr| !used.is_empty() && may_round(instr, pair));
    arithmetic.map(|instr| used - pair.programs[0].flags(instr)).collect()
}

fn may_round(instr: &Instr, pair: &Pair<'_>) -> bool {
    const FLOAT: [&str; 6] = ["G_F", "G_STRICT_", "G_VECREDUCE_", "G_AMDGPU_F", "G_AMDGPU_RCP", "amdgcn."];
    // These round nothing, or only convert.
    const EXEMPT: [&str; 8] = ["G_FNEG", "G_FABS", "G_FC", "G_FMIN", "G_FMAX", "G_FPEXT", "G_FPT", "G_FFLOOR"];
    let name = generic::name(instr);
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    table::lookup(instr.opcode, pair.target).is_some_and(|form| form.is_float())
        || (starts(&FLOAT) && generic::may_take_floats(instr) && (!starts(&EXEMPT) || name == "G_FCOS"))
}

impl<'d> Obligations<'d> {
    /// An instruction with such a flag gives the value of arithmetic of the input, all of which has the flag.
    pub(crate) fn licences(&mut self, runs: &Runs<'_, 'd>) {
        let (pair, mut given) = (runs.pair, FxHashMap::default());
        if pair.partial_licences.is_empty() {
            return;
        }
        for &Identity { instr, value, .. } in
            runs.of(Side::Before).identities.iter().filter(|it| may_round(it.instr, pair))
        {
            *given.entry(value).or_insert(LICENCES) &= pair.programs[0].flags(instr);
        }
        let is_moved = |Identity { instr, value, .. }: &&Identity| {
            let granted = given.get(value).copied().unwrap_or(InstrFlags::empty());
            !granted.contains(instr.flags & pair.partial_licences) && may_round(instr, pair)
        };
        if let Some(Identity { instr, .. }) = runs.of(Side::After).identities.iter().find(is_moved) {
            let reason = "a fast-math flag that the same operation of the input may lack";
            self.object(Outcome::because(Verdict::Unknown, reason).at(instr));
        }
    }
}
