//! One chunk: generate, transform, prove, and reduce what looks new.

use std::hash::{Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use waveproof_mir::{Function, Instr};
use waveproof_refine::Verdict;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::ledger::{Entry, Sighting, Tally};
use super::plan::Chunk;
use super::source::Source;
use super::suspects::Suspects;
use crate::surgery::repair::renumber;
use crate::trial::{Failure, Trial};
use crate::{cause, reduce};
use waveproof_driver::judge::{JudgeError, Transformed};
use waveproof_driver::llc::HANG;
use waveproof_generate::Feedback;

/// Functions in one run of `llc`. Feedback reaches the generator between batches.
const BATCH: u64 = 500;
/// A stop that comes while `llc` runs the very first batch still lets this many of its functions be checked.
const SMALLEST_DRAFT: u64 = 20;

/// Sees each batch of inputs, and what the pass made of them.
pub(crate) type Tap<'a> = &'a mut dyn FnMut(&[Function], &[Transformed]);

/// The earliest chunk that is known to have each key.
#[derive(Default)]
pub(super) struct Claims(Mutex<FxHashMap<u64, u64>>);

impl Claims {
    pub(super) fn settled(keys: impl Iterator<Item = u64>) -> Claims {
        Claims(Mutex::new(keys.map(|key| (key, 0)).collect()))
    }

    /// Whether `chunk` may be the first with `key`, and so has to reduce an example.
    pub(super) fn claim(&self, key: u64, chunk: u64) -> bool {
        let mut claims = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_first = claims.get(&key).is_none_or(|earliest| chunk < *earliest);
        if is_first {
            claims.insert(key, chunk);
        }
        is_first
    }
}

pub(super) struct Work<'a> {
    pub chunk: Chunk,
    pub pass: &'a str,
    pub trial: &'a Trial,
    pub source: Source<'a>,
    pub reduce: bool,
    /// Given where invalid outputs are common.
    pub suspects: Option<&'a Suspects>,
    pub claims: &'a Claims,
    pub is_stopped: &'a dyn Fn() -> bool,
    /// Is shown what has been found so far, now and then and at a stop.
    pub draft: Option<&'a dyn Fn(Entry)>,
}

impl Work<'_> {
    /// `None` if it was stopped.
    pub(super) fn run(mut self, tap: Tap) -> Result<Option<Entry>, JudgeError> {
        let (chunk, trial) = (self.chunk, self.trial);
        let mut prover = trial.quick_prover();
        let (mut tally, mut rewrites) = (Tally::default(), FxHashSet::default());
        let mut sightings: Vec<Sighting> = Vec::new();
        // The failures to reduce, and for each its sighting and the number of its function.
        let (mut failures, mut origins) = (Vec::new(), Vec::new());
        let end = chunk.first + chunk.len;
        for start in (chunk.first..end).step_by(BATCH as usize) {
            let numbers = start + 1..=end.min(start + BATCH);
            let (mut batch, recipes): (Vec<_>, Vec<_>) =
                numbers.clone().map(|number| self.source.next(&format!("f{number}"))).unzip();
            batch.iter_mut().for_each(renumber);
            let results = self.suspects.map_or_else(|| trial.transform(&batch), |it| it.transform(trial, &batch))?;
            tap(&batch, &results);
            let results = results.into_iter().zip(batch);
            for (((result, before), recipe), number) in results.zip(recipes).zip(numbers) {
                if (self.is_stopped)() && (self.draft.is_none() || tally.functions() >= SMALLEST_DRAFT) {
                    self.hand_in(&tally, &sightings, &failures, &origins);
                    return Ok(None);
                }
                let outcome = trial.decide(&mut prover, &before, &result);
                tally.note(&outcome);
                let mut feedback = match result.after() {
                    Some(after) if rewrites.insert(rewrite_hash(&before, after)) => Feedback::NewRewrite,
                    Some(_) => Feedback::SeenRewrite,
                    None => Feedback::Unchanged,
                };
                if outcome.verdict.is_alarm() {
                    let failure = Failure { before, after: result.into_after(), outcome };
                    let key = self.key(&failure);
                    if let Some(sighting) = sightings.iter_mut().find(|sighting| sighting.key == key) {
                        sighting.hits += 1;
                        feedback = Feedback::KnownFinding;
                    } else {
                        if self.claims.claim(key, chunk.index) {
                            failures.push(failure);
                            origins.push((sightings.len(), number));
                        }
                        sightings.push(Sighting { key, hits: 1, example: None });
                    }
                }
                self.source.reward(recipe, feedback);
            }
            self.hand_in(&tally, &sightings, &failures, &origins);
        }
        if self.reduce {
            reduce::reduce(trial, &mut failures, self.is_stopped)?;
        }
        if (self.is_stopped)() {
            self.hand_in(&tally, &sightings, &failures, &origins);
            return Ok(None);
        }
        let polish = |failure| if self.reduce { trial.polished(failure) } else { failure };
        Ok(Some(self.entry(tally, sightings, failures.into_iter().map(polish), &origins)))
    }

    fn hand_in(&self, tally: &Tally, sightings: &[Sighting], failures: &[Failure], origins: &[(usize, u64)]) {
        if let Some(draft) = self.draft {
            let entry = self.entry(tally.clone(), sightings.to_vec(), failures.iter().cloned(), origins);
            draft(Entry { is_cut_short: true, ..entry });
        }
    }

    fn entry(
        &self,
        tally: Tally,
        mut sightings: Vec<Sighting>,
        failures: impl Iterator<Item = Failure>,
        origins: &[(usize, u64)],
    ) -> Entry {
        for (failure, &(at, number)) in failures.zip(origins) {
            let mut finding = self.trial.finding(failure);
            finding.record.first_seen = number;
            sightings[at].example = Some(finding);
        }
        let pass = self.pass.to_owned();
        Entry { chunk: self.chunk.index, pass, tally, seconds: 0.0, sightings, is_cut_short: false }
    }

    /// Keys change each time the campaign grows eightfold, so that one cause does not hide another with its key for good.
    fn key(&self, Failure { before, after, outcome }: &Failure) -> u64 {
        let target = self.trial.target();
        let guess = match (after, after.as_ref().and_then(|after| self.trial.violation(after))) {
            (Some(after), _) if outcome.verdict == Verdict::Refuted => cause::guess(before, after, outcome, target),
            (_, Some((instr, rule))) => format!("{}: {rule}", cause::family(instr)),
            (_, None) => format!(
                "{:?} on {:?}",
                outcome.reason,
                target.cpu().filter(|_| self.reduce && outcome.reason.as_deref() != Some(HANG))
            ),
        };
        let text = format!("{}\n{}\n{}\n{guess}", self.pass, outcome.verdict.name(), outcome.relies_on.is_empty());
        let era = if self.reduce { (self.chunk.first / 8000).checked_ilog(8).map_or(0, |era| era + 1) } else { 0 };
        xxh3_64_with_seed(text.as_bytes(), era.into())
    }
}

/// What the pass did, as the difference of two sums over opcodes and kinds of operand. What it left alone cancels out.
fn rewrite_hash(before: &Function, after: &Function) -> u64 {
    let shape = |instr: &Instr| {
        let mut hasher = FxHasher::default();
        instr.opcode.as_str().hash(&mut hasher);
        instr.operands.iter().for_each(|operand| operand.as_reg().is_some().hash(&mut hasher));
        hasher.finish()
    };
    let sum = |function: &Function| function.instrs().map(shape).fold(0, u64::wrapping_add);
    sum(after).wrapping_sub(sum(before))
}
