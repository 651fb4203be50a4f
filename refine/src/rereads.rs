//! Two reads of an undefined value need not agree. Tests read one `IMPLICIT_DEF` many times all the same, as they would
//! any input. A pass may keep that up, and may not start it.

use rustc_hash::FxHashSet;
use waveproof_machine::{Reread, Run};

use crate::{Runs, Side};

/// To trace a result to its sources takes as long as the function is.
const MAX_TRACED: usize = 64;

/// Whether the output reads such values again no more often than the input, and each time for a result that the input
/// also computes from that value.
pub(crate) fn are_given(runs: &Runs<'_, '_>) -> bool {
    let (before, after) = (runs.of(Side::Before), runs.of(Side::After));
    if after.rereads.is_empty() {
        return true;
    }
    let values = |run: &Run| FxHashSet::from_iter(run.rereads.iter().map(|read| read.undefined));
    let (repeated, given) = (values(before), FxHashSet::from_iter(&before.rereads));
    let computed = FxHashSet::from_iter(before.identities.iter().map(|(_, result)| *result));
    // The input may take several instructions for what the output does in one.
    let is_computed = |&&Reread { undefined, result }: &&Reread| {
        let result = result.filter(|result| repeated.contains(&undefined) && computed.contains(result));
        result.is_some_and(|result| runs.layout.domain().sources(vec![result]).contains(&undefined))
    };
    let new = Vec::from_iter(after.rereads.iter().filter(|read| !given.contains(read)));
    after.rereads.len() - values(after).len() <= before.rereads.len() - repeated.len()
        && new.len() <= MAX_TRACED
        && new.iter().all(is_computed)
}
