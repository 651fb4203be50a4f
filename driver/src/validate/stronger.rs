//! Finds, for each function that a pass changes, the strongest variant on which the pass does the same work.

use waveproof_mir::Function;
use waveproof_refine::{Outcome, Verdict};
use waveproof_search::Prover;

use super::work::Work;
use crate::judge::{Judge, JudgeError, PassSpec, Transformed, target_of};
use crate::llc::HANG;
use crate::strengthen::Recipe;

/// A strengthened function and what the pass made of it.
pub(super) struct Variant {
    pub before: Function,
    pub result: Transformed,
    /// How many of the instructions that the pass makes of the original it does not make of this one.
    missing: usize,
    /// Whether a proof of this variant may stand for the original.
    can_prove: bool,
}

/// A function as written, what the pass made of it, and the verdict on that.
pub(super) struct Written<'a> {
    pub before: &'a Function,
    pub after: &'a Function,
    pub verdict: Verdict,
}

struct Search<'a> {
    original: &'a Function,
    wanted: Work,
    /// The prover has shown that the original's output refines it, if only because nothing is observed.
    is_cleared: bool,
    tried: Vec<Function>,
    found: Vec<Variant>,
    is_over: bool,
}

/// Gives the variants of each function that are valid and still
/// changed, those closest to the original rewrite first.
pub(super) fn variants(
    judge: &Judge,
    pass: &PassSpec,
    written: &[Written],
    seed: u64,
) -> Result<Vec<Vec<Variant>>, JudgeError> {
    let start = |&Written { before: original, after, verdict }| Search {
        original,
        wanted: Work::of(original, after),
        is_cleared: matches!(verdict, Verdict::Proved | Verdict::Vacuous),
        tried: Vec::new(),
        found: Vec::new(),
        is_over: false,
    };
    let mut searches: Vec<Search> = written.iter().map(start).collect();
    for recipe in Recipe::for_pass(pass) {
        let (mut open, mut candidates) = (Vec::new(), Vec::new());
        for search in searches.iter_mut().filter(|search| !search.is_over) {
            let candidate = recipe.apply(search.original, &target_of(search.original, judge.target()));
            if !search.tried.iter().chain([search.original]).any(|tried| tried.same_instructions(&candidate)) {
                open.push(search);
                candidates.push(candidate);
            }
        }
        let results = judge.hasty().transform(&candidates, seed)?;
        for ((search, before), result) in open.into_iter().zip(candidates).zip(results) {
            search.tried.push(before.clone());
            // Another variant would take as long.
            search.is_over = matches!(&result, Transformed::Crashed { reason } if reason == HANG);
            let Some(after) = result.after() else { continue };
            let made = Work::of(&before, after);
            // An added use can itself make the output invalid, so such a variant counts only if no other does.
            let missing =
                if matches!(result, Transformed::Changed(_)) { search.wanted.missing_from(&made) } else { usize::MAX };
            // An added use can keep the pass from the very step that is wrong, such as deleting an atomic.
            let can_prove = search.is_cleared || made.is_same_as(&search.wanted);
            search.is_over = missing == 0 && can_prove;
            search.found.insert(
                search.found.partition_point(|found| found.missing <= missing),
                Variant { before, result, missing, can_prove },
            );
        }
    }
    Ok(searches.into_iter().map(|search| search.found).collect())
}

/// The variant whose verdict says more than the one on the function as written, if there is one.
pub(super) fn best<'v>(
    judge: &Judge,
    prover: &mut Prover,
    written: Verdict,
    variants: &'v [Variant],
) -> Option<(&'v Variant, Outcome)> {
    let (mut best, mut has_looked) = (None, false);
    for variant in variants {
        // The closest variant may show a fault even if it cannot give a proof.
        if has_looked && !variant.can_prove {
            continue;
        }
        let outcome = judge.decide(prover, &variant.before, &variant.result);
        let says_more = match outcome.verdict {
            Verdict::Vacuous => continue,
            Verdict::Refuted => return Some((variant, outcome)),
            Verdict::Proved | Verdict::Bounded => variant.can_prove,
            Verdict::Unsupported | Verdict::Unknown => written == Verdict::Vacuous,
            // Invalid output may be the fault of an added use.
            Verdict::Unchanged | Verdict::Invalid | Verdict::Crashed => false,
        };
        (best, has_looked) = (says_more.then_some((variant, outcome)), true);
        if variant.can_prove {
            break;
        }
    }
    best
}
