//! Makes a failing function smaller, while it stays valid and fails in the same way.
//!
//! Starting `llc` costs as much as a few hundred functions, so each round sends the candidates of all functions that
//! are being reduced in one batch. A value whose def is removed becomes an input, never `undef`.

mod edit;
mod search;
#[cfg(test)]
mod tests;

use search::Search;
use waveproof_isa::legality;
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module};
use waveproof_refine::{Outcome, Verdict};

use crate::finding::Finding;
use crate::surgery::repair::renumber;
use crate::trial::{Failure, Trial};
use waveproof_driver::judge::{JudgeError, Transformed};
use waveproof_driver::llc::HANG;

/// How many functions are reduced side by side. It bounds the size of a batch.
const SIDE_BY_SIDE: usize = 32;
/// A function on which a pass crashes is often close to one on which it hangs, and each hang costs a time limit. So its
/// candidates go in small batches, a round ends at a hang, and the search ends after so many.
const CRASH_BATCH: usize = 8;
const MAX_HANGS: usize = 12;

impl Trial {
    /// The first function of `module` that fails, reduced; of those called `name`, if it is given. Otherwise, the
    /// outcome of each.
    pub fn reduce(&self, module: &Module, name: Option<&str>) -> Result<Result<Finding, Vec<Outcome>>, JudgeError> {
        let whole = self.with_ir(module.ir.as_deref());
        let wanted = module.functions.iter().filter(|function| name.is_none_or(|name| name == function.name));
        let mut functions: Vec<Function> = wanted.cloned().collect();
        functions.iter_mut().for_each(renumber);
        let (mut prover, mut outcomes) = (self.quick_prover(), Vec::new());
        for (result, before) in whole.transform(&functions)?.into_iter().zip(functions) {
            let outcome = whole.decide(&mut prover, &before, &result);
            if !outcome.verdict.is_alarm() {
                outcomes.push(outcome);
                continue;
            }
            // Without the IR the file is shorter, and candidates can share a run of `llc`.
            let bare = self.attempt(&before).ok().filter(|bare| bare.outcome.verdict == outcome.verdict);
            let with_ir = Failure { before, after: result.into_after(), outcome };
            let (trial, mut failure) = bare.map_or((&whole, with_ir), |bare| (self, bare));
            reduce(trial, std::slice::from_mut(&mut failure), &|| false)?;
            return Ok(Ok(trial.finding(trial.polished(failure))));
        }
        Ok(Err(outcomes))
    }
}

/// Reduces each failure. A result depends on its own failure alone. Once `is_stopped`, it returns what it has.
pub(crate) fn reduce(trial: &Trial, failures: &mut [Failure], is_stopped: &dyn Fn() -> bool) -> Result<(), JudgeError> {
    let (crashes, others): (Vec<_>, Vec<_>) =
        failures.iter_mut().partition(|failure| failure.outcome.verdict == Verdict::Crashed);
    for crash in crashes {
        let mut hangs = 0;
        side_by_side(trial, vec![crash], |batch| until_a_hang(trial, batch, &mut hangs), is_stopped)?;
    }
    let (screened, verified) = others.into_iter().partition(|failure| trial.shows_on_screen(failure));
    side_by_side(trial, screened, |batch| trial.screen(batch), is_stopped)?;
    side_by_side(trial, verified, |batch| trial.transform(batch), is_stopped)
}

/// Candidates that are not tried count as unchanged.
fn until_a_hang(trial: &Trial, mut candidates: &[Function], hangs: &mut usize) -> Result<Vec<Transformed>, JudgeError> {
    let (mut results, count, earlier) = (Vec::new(), candidates.len(), *hangs);
    while !candidates.is_empty() && *hangs == earlier && *hangs < MAX_HANGS {
        let batch;
        (batch, candidates) = candidates.split_at(if *hangs > 0 { 1 } else { CRASH_BATCH.min(candidates.len()) });
        let tried = trial.transform(batch)?;
        *hangs +=
            tried.iter().filter(|result| matches!(result, Transformed::Crashed { reason } if reason == HANG)).count();
        results.extend(tried);
    }
    results.resize(count, Transformed::Unchanged);
    Ok(results)
}

fn side_by_side(
    trial: &Trial,
    mut failures: Vec<&mut Failure>,
    mut transform: impl FnMut(&[Function]) -> Result<Vec<Transformed>, JudgeError>,
    is_stopped: &dyn Fn() -> bool,
) -> Result<(), JudgeError> {
    let (mut searches, mut started) = (Vec::new(), 0);
    while !is_stopped() {
        while searches.len() < SIDE_BY_SIDE && started < failures.len() {
            searches.push((started, Search::new(&failures[started].before, trial.target())));
            started += 1;
        }
        if searches.is_empty() {
            break;
        }
        let batch: Vec<Function> = searches.iter().flat_map(|(_, search)| search.candidates()).collect();
        let mut tried = transform(&batch)?.into_iter().zip(batch);
        for (at, search) in &mut searches {
            let failure = &mut *failures[*at];
            let mut own: Vec<(Transformed, Function)> = tried.by_ref().take(search.len()).collect();
            let (mut outcomes, mut prover) = (vec![None; own.len()], trial.prover_for(&failure.outcome));
            let best = search.advance(|index| {
                let (result, before) = &own[index];
                let outcome = could_repeat(&failure.outcome, result).then(|| trial.decide(&mut prover, before, result));
                outcomes[index] = outcome.filter(|outcome| repeats(&failure.outcome, outcome));
                outcomes[index].is_some()
            });
            if let Some((index, outcome)) = best.and_then(|index| Some((index, outcomes[index].take()?))) {
                let (result, before) = own.swap_remove(index);
                *failure = Failure { before, after: result.into_after(), outcome };
            }
        }
        searches.retain(|(_, search)| search.len() > 0);
    }
    Ok(())
}

/// Whether `result` is worth a proof.
fn could_repeat(failure: &Outcome, result: &Transformed) -> bool {
    match result {
        Transformed::Changed(_) => failure.verdict == Verdict::Refuted,
        Transformed::Invalid { .. } | Transformed::Crashed { .. } => true,
        _ => false,
    }
}

fn repeats(failure: &Outcome, outcome: &Outcome) -> bool {
    outcome.verdict == failure.verdict
        && (outcome.verdict == Verdict::Refuted || outcome.reason == failure.reason)
        && outcome.relies_on.iter().all(|relied| failure.relies_on.contains(relied))
}

/// A built-in pass has no other verifier, and each function that `llc` rejects costs a start of it.
pub(crate) fn is_legal(function: &Function, target: &Target) -> bool {
    legality::violations(function, target).next().is_none()
}
