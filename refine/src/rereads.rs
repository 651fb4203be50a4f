//! Two reads of an undefined value need not agree. Tests read one `IMPLICIT_DEF` many times all the same, as they would
//! any input. A pass may keep that up, and may not start it.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::abi;
use waveproof_isa::decode::Kind;
use waveproof_isa::value::Id;
use waveproof_machine::{Combination, Repeats, Reread};
use waveproof_mir::{Instr, Reg, RegOperand};

use crate::{Runs, Side};

/// To trace a result to its sources takes as long as the function is.
const MAX_TRACED: usize = 64;

/// Whether the output reads such values again no more often than the input, and reads one, or brings two of its reads
/// together, only for a result that the input also computes from that value.
pub(crate) fn are_given(runs: &Runs<'_, '_>) -> bool {
    let (before, after) = (&runs.of(Side::Before).repeats, &runs.of(Side::After).repeats);
    if after.reads.is_empty() {
        return true;
    }
    let values = |repeats: &Repeats| FxHashSet::from_iter(repeats.reads.iter().map(|read| read.undefined));
    let (ours, theirs) = (values(before), values(after));
    let tracer = Tracer::new(runs, &theirs);
    let identities = runs.of(Side::Before).identities.iter().map(|it| it.value);
    let computed = FxHashSet::from_iter(identities.chain(before.combinations.iter().filter_map(|it| it.result)));
    // The input may take several instructions for what the output does in one.
    let are_computed = |undefined: &[Id], result: Option<Id>| {
        let sources = tracer.undefined_in(Vec::from_iter(result.filter(|result| computed.contains(result))));
        undefined.iter().all(|id| ours.contains(id) && sources.contains(id))
    };
    let (reads, combinations) = (FxHashSet::from_iter(&before.reads), FxHashSet::from_iter(&before.combinations));
    let is_renamed = renames_addresses(runs);
    let is_old =
        |read: &Reread| reads.contains(read) || (read.is_address && (is_renamed || ours.contains(&read.undefined)));
    let new = Vec::from_iter(after.reads.iter().filter(|read| !is_old(read)).copied());
    let mut others = Vec::from_iter(after.combinations.iter().filter(|it| !combinations.contains(it)));
    if tracer.undefined_in(others.iter().flat_map(|it| it.sources.clone()).collect()).is_empty() {
        others.clear();
    }
    let is_given = |combination: &&Combination| {
        let (mut met, result) = (tracer.meeting_in(combination), combination.result);
        met.retain(|&undefined| !reads.contains(&Reread { undefined, result, is_address: false }));
        are_computed(&met, result)
    };
    let [old_bytes, new_bytes] = [Side::Before, Side::After].map(|side| revisited(runs, side));
    (new_bytes.len() <= old_bytes.len() || tracer.undefined_in(new_bytes).is_empty())
        && after.reads.len() - theirs.len() <= before.reads.len() - ours.len()
        && new.len().max(others.len()) <= MAX_TRACED
        && new.iter().all(|read| are_computed(&[read.undefined], read.result))
        && others.iter().all(is_given)
}

/// The address of each byte that is loaded for some use, and that has been stored or so loaded before.
fn revisited(runs: &Runs<'_, '_>, side: Side) -> Vec<Id> {
    let instrs = runs.pair.function(side).instrs().filter(|instr| !Kind::of(instr.opcode).is_inert());
    let parts = |operand: &RegOperand| abi::dwords(operand.reg).map(Reg::from).chain([operand.reg]);
    let used = FxHashSet::from_iter(instrs.flat_map(Instr::regs).filter(|it| !it.is_def()).flat_map(parts));
    let is_used = |def: &RegOperand| def.is_def() && parts(def).any(|part| used.contains(&part));
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    for access in runs.of(side).accesses.iter().filter(|it| it.writes || it.instr.regs().any(is_used)) {
        let bytes = (0..access.bytes).map(|byte| (access.address + u64::from(byte)).id());
        found.extend(bytes.filter(|&byte| !seen.insert(byte) && !access.writes));
    }
    found
}

/// Whether the two make the same accesses, with such values in the same addresses but for their names. An `undef` flag
/// gives a new name.
fn renames_addresses(runs: &Runs<'_, '_>) -> bool {
    let [ours, theirs] = [Side::Before, Side::After].map(|side| {
        let (run, mut firsts) = (runs.of(side), FxHashMap::default());
        let reads = run.repeats.addresses.iter().enumerate();
        let pattern = Vec::from_iter(reads.map(|(at, &(access, id))| (access, *firsts.entry(id).or_insert(at))));
        (pattern, Vec::from_iter(run.accesses.iter().map(|access| access.instr.opcode)))
    });
    ours == theirs
}

struct Tracer<'r, 'a, 'd> {
    runs: &'r Runs<'a, 'd>,
    repeated: &'r FxHashSet<Id>,
    /// Those of them that go into a store or an address, and so perhaps into any of `loaded`.
    stored: Vec<Id>,
    loaded: FxHashSet<Id>,
}

impl<'r, 'a, 'd> Tracer<'r, 'a, 'd> {
    fn new(runs: &'r Runs<'a, 'd>, repeated: &'r FxHashSet<Id>) -> Self {
        let (output, domain) = (runs.of(Side::After), runs.layout.domain());
        let repeated_in =
            |values| Vec::from_iter(domain.sources(values).into_iter().filter(|id| repeated.contains(id)));
        let mut stored = repeated_in(output.repeats.stored.clone());
        let addressed = repeated_in(output.accesses.iter().map(|access| access.address.id()).collect());
        let loads = output.accesses.iter().skip_while(|access| !access.writes && addressed.is_empty());
        let loaded = domain.sources(loads.filter_map(|access| Some(access.value?.id())).collect());
        stored.extend(addressed);
        Tracer { runs, repeated, stored, loaded: FxHashSet::from_iter(loaded) }
    }

    fn undefined_in(&self, values: Vec<Id>) -> FxHashSet<Id> {
        let sources = self.runs.layout.domain().sources(values);
        let stored = if sources.iter().any(|id| self.loaded.contains(id)) { &self.stored[..] } else { &[] };
        sources.iter().filter(|id| self.repeated.contains(id)).chain(stored).copied().collect()
    }

    /// The values that go into more than one source of `combination`.
    fn meeting_in(&self, combination: &Combination) -> Vec<Id> {
        let mut seen = FxHashSet::default();
        let all = combination.sources.iter().flat_map(|&source| self.undefined_in(vec![source]));
        all.filter(|&id| !seen.insert(id)).collect()
    }
}
