//! What a campaign knows: the sum of its chunks, taken in order.
//!
//! Each failure has a *key*, a cheap guess at its cause. The first failure with a key is reduced, and its cause stands
//! for all later ones. "First" is by place in the campaign, not by time, so jobs and shards do not change the result.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use waveproof_refine::{Outcome, Step, Verdict};

use crate::finding::{Finding, without_detail};

/// How many other examples a finding keeps.
const VARIANTS: usize = 6;

/// Counts of what became of some functions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub verdicts: BTreeMap<Verdict, u64>,
    /// The step of the prover that decided.
    pub steps: BTreeMap<Step, u64>,
    /// Why functions got no verdict.
    pub undecided: BTreeMap<String, u64>,
}

impl Tally {
    pub fn functions(&self) -> u64 {
        self.verdicts.values().sum()
    }

    pub fn count(&self, is_wanted: impl Fn(Verdict) -> bool) -> u64 {
        self.verdicts.iter().filter(|(verdict, _)| is_wanted(**verdict)).map(|(_, count)| count).sum()
    }

    pub(crate) fn note(&mut self, outcome: &Outcome) {
        *self.verdicts.entry(outcome.verdict).or_default() += 1;
        if let Some(step) = outcome.step {
            *self.steps.entry(step).or_default() += 1;
        }
        if !outcome.verdict.is_accepted() && !outcome.verdict.is_alarm() {
            let reason = outcome.reason.as_deref().unwrap_or(outcome.verdict.name());
            *self.undecided.entry(reason.to_owned()).or_default() += 1;
        }
    }

    fn add(&mut self, other: &Tally) {
        fn sum<K: Ord + Clone>(into: &mut BTreeMap<K, u64>, from: &BTreeMap<K, u64>) {
            from.iter().for_each(|(key, count)| *into.entry(key.clone()).or_default() += count);
        }
        sum(&mut self.verdicts, &other.verdicts);
        sum(&mut self.steps, &other.steps);
        sum(&mut self.undecided, &other.undecided);
    }
}

/// The failures of one chunk that share a key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub key: u64,
    pub hits: u64,
    /// The first of them, reduced. Absent where an earlier chunk has the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub example: Option<Finding>,
}

/// The results of one chunk: a line of the journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub chunk: u64,
    pub pass: String,
    pub tally: Tally,
    /// Wall-clock time since the entry before it.
    pub seconds: f64,
    pub sightings: Vec<Sighting>,
    /// Time ran out in this chunk, so its examples may not be reduced.
    #[serde(default, rename = "cut_short", skip_serializing_if = "std::ops::Not::not")]
    pub is_cut_short: bool,
}

/// The failures that have one cause.
#[derive(Clone, Debug)]
pub struct Group {
    /// The best example.
    pub finding: Finding,
    /// Examples with other opcodes, which show how far the cause reaches, or that it is really two.
    pub variants: Vec<Finding>,
    /// How long the campaign had run when it met the first.
    pub seconds: f64,
}

impl Group {
    /// Whether the example changed what is on file.
    fn offer(&mut self, mut example: Finding) -> bool {
        let is_better = example.rank() < self.finding.rank();
        if is_better {
            (example.record.hits, example.record.first_seen) =
                (self.finding.record.hits, self.finding.record.first_seen);
            example.record.id.clone_from(&self.finding.record.id);
            std::mem::swap(&mut example, &mut self.finding);
            self.variants.retain(|variant| variant.record.opcodes != self.finding.record.opcodes);
        }
        let is_like = |kept: &Finding| kept.record.opcodes == example.record.opcodes;
        let is_variant =
            self.variants.len() < VARIANTS && !is_like(&self.finding) && !self.variants.iter().any(is_like);
        if is_variant {
            self.variants.push(example);
        }
        is_better || is_variant
    }
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub passes: BTreeMap<String, Tally>,
    /// In the order in which they were found.
    pub groups: Vec<Group>,
    pub seconds: f64,
    /// What the user should know of how these results came about.
    pub warnings: Vec<String>,
    /// Failures that belong to no finding, because their example was in a chunk that is missing.
    pub lost: u64,
    pub(super) chunks: u64,
    /// The group of each key.
    pub(super) keys: FxHashMap<u64, usize>,
}

impl Ledger {
    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.passes.values().for_each(|tally| total.add(tally));
        total
    }

    /// Miscompiles first, then disputable ones, invalid output and crashes.
    pub fn ranked(&self) -> Vec<&Finding> {
        let mut findings: Vec<&Finding> = self.groups.iter().map(|group| &group.finding).collect();
        findings.sort_by_key(|finding| finding.order());
        findings
    }

    /// Drops the examples of keys that an earlier chunk has, which a job or shard reduced without knowing it.
    pub(super) fn trim(&self, entry: &mut Entry) {
        for sighting in entry.sightings.iter_mut().filter(|sighting| self.keys.contains_key(&sighting.key)) {
            sighting.example = None;
        }
    }

    /// Adds the next chunk, and returns the groups whose examples changed.
    pub(super) fn add(&mut self, entry: Entry) -> Vec<usize> {
        if entry.is_cut_short {
            self.warnings.push("time ran out in the first chunk, so findings may not be reduced".to_owned());
        }
        self.chunks += 1;
        self.seconds += entry.seconds;
        self.passes.entry(entry.pass).or_default().add(&entry.tally);
        let mut changed = Vec::new();
        for Sighting { key, hits, example } in entry.sightings {
            let group = match (self.keys.get(&key), example) {
                (Some(group), _) => *group,
                (None, Some(example)) => self.file(example, &mut changed),
                (None, None) => {
                    self.lost += hits;
                    continue;
                }
            };
            self.keys.insert(key, group);
            self.groups[group].finding.record.hits += hits;
        }
        changed.sort_unstable();
        changed.dedup();
        changed
    }

    fn file(&mut self, example: Finding, changed: &mut Vec<usize>) -> usize {
        let ids = [example.record.id.as_str(), without_detail(&example.record.id)];
        let at = self.groups.iter().position(|group| ids.contains(&group.finding.record.id.as_str()));
        let at = at.unwrap_or(self.groups.len());
        let is_changed = match self.groups.get_mut(at) {
            Some(group) => group.offer(example),
            None => {
                self.groups.push(Group { finding: example, variants: Vec::new(), seconds: self.seconds });
                true
            }
        };
        changed.extend(is_changed.then_some(at));
        at
    }
}
