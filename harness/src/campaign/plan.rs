//! What a campaign tests: a sequence of chunks that follows from its settings alone.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Functions in a chunk. The generator takes feedback within a chunk and never across one.
pub const CHUNK: u64 = 1000;
/// The same for IR, where a function costs a whole compile.
pub const IR_CHUNK: u64 = 100;
/// A campaign over several passes or CPUs starts with a chunk this small for each, so that a short run meets all.
const FIRST_LOOK: u64 = 100;

/// One of several machines that share a campaign. They may be numbered from 0 or from 1: `N/N` is `0/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    index: u64,
    of: u64,
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 0, of: 1 };

    pub(super) fn total(self) -> u64 {
        self.of
    }

    pub(super) fn has(self, chunk: u64) -> bool {
        chunk.checked_rem(self.of) == Some(self.index)
    }

    /// The index of this shard's chunk number `turn`.
    pub(super) fn chunk(self, turn: u64) -> u64 {
        turn.saturating_mul(self.of).saturating_add(self.index)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let numbers: Option<(u64, u64)> =
            text.split_once('/').and_then(|(index, of)| Some((index.parse().ok()?, of.parse().ok()?)));
        match numbers {
            Some((index, of)) if of > 0 && index <= of => Ok(Shard { index: index % of, of }),
            _ => Err("expected I/N, such as 2/4, with I at most N".to_owned()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", if self.index == 0 { self.of } else { self.index }, self.of)
    }
}

/// A pass and the CPUs on which it is tested.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub pass: String,
    pub cpus: Vec<String>,
}

/// All that decides a campaign's results. A folder resumes, and shards merge, only with the same plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub waveproof: String,
    pub seed: u64,
    pub subjects: Vec<Subject>,
    pub mtriple: String,
    pub mattr: String,
    /// The version of `llc`, unless every pass is built in.
    pub llc: Option<String>,
    pub reduce: bool,
    /// A digest of the functions that are mutated.
    pub mutate: Option<String>,
    pub loop_bound: u32,
    pub resource_limit: u32,
    pub shard: Shard,
    /// Which build of `llc`. Like the fields below, it is absent from the folders of the first release.
    #[serde(default)]
    pub build: Option<String>,
    /// A digest of some generated functions.
    #[serde(default)]
    pub generator: Option<String>,
    /// That of the latest run. A later one may raise it.
    #[serde(default)]
    pub count: Option<u64>,
    /// Whether it compiles IR. Each subject is then a command line, and not a pass.
    #[serde(default)]
    pub ir: bool,
}

/// A run of functions for one pass and CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Chunk {
    pub index: u64,
    pub subject: usize,
    pub cpu: usize,
    pub seed: u64,
    /// The number of its first function in the whole campaign.
    pub first: u64,
    pub len: u64,
    pub is_first_look: bool,
}

impl Plan {
    /// How many small chunks come first.
    fn looks(&self) -> u64 {
        match self.subjects.as_slice() {
            [only] if only.cpus.len() == 1 => 0,
            [only] => only.cpus.len() as u64,
            all => all.len() as u64,
        }
    }

    fn chunk_length(&self) -> u64 {
        if self.ir { IR_CHUNK } else { CHUNK }
    }

    /// How many chunks a campaign of `count` functions has.
    pub(super) fn chunks(&self, count: u64) -> u64 {
        let early = count.min(self.looks() * FIRST_LOOK);
        early.div_ceil(FIRST_LOOK) + (count - early).div_ceil(self.chunk_length())
    }

    /// Chunk `index` of a campaign of `count` functions; `None` past its end.
    pub(super) fn chunk(&self, index: u64, count: Option<u64>) -> Option<Chunk> {
        let passes = self.subjects.len() as u64;
        let looks = self.looks();
        let first =
            index.saturating_sub(looks).checked_mul(self.chunk_length())?.checked_add(index.min(looks) * FIRST_LOOK)?;
        let left = count.unwrap_or(u64::MAX).saturating_sub(first);
        let subject = index.checked_rem(passes)? as usize;
        let cpu = (index / passes).checked_rem(self.subjects[subject].cpus.len() as u64)? as usize;
        let (seed, len) =
            (chunk_seed(self.seed, index), left.min(if index < looks { FIRST_LOOK } else { self.chunk_length() }));
        (len > 0).then_some(Chunk { index, subject, cpu, seed, first, len, is_first_look: index < looks })
    }

    fn is_same_release(&self, other: &Plan) -> bool {
        (&self.waveproof, &self.generator) == (&other.waveproof, &other.generator)
    }

    /// What may differ between this campaign and `other`, without keeping them apart.
    pub(super) fn caveats(&self, other: &Plan) -> impl Iterator<Item = &'static str> {
        let generator = match (&self.generator, &other.generator) {
            _ if self.is_same_release(other) => None,
            (Some(ours), Some(theirs)) if ours != theirs => {
                Some("was made with another generator, so it will not equal a fresh campaign with its seed")
            }
            _ => Some("was made by another release of waveproof, whose generator and prover may differ"),
        };
        let is_unsure = self.build.is_none() && other.build.is_some();
        generator.into_iter().chain(is_unsure.then_some("does not say which build of llc it tested"))
    }

    /// The first setting that keeps the plans apart, for an error message.
    pub(super) fn difference(&self, other: &Plan) -> Option<String> {
        let may_differ = |name: &str| match name {
            "waveproof" | "generator" | "count" => true,
            // Each release has its own defaults.
            "loop_bound" | "resource_limit" => !self.is_same_release(other),
            "build" => self.build.is_none() || other.build.is_none() || self.llc != other.llc,
            _ => false,
        };
        let fields = |plan| serde_json::to_value(plan).ok().and_then(|value| value.as_object().cloned());
        let mut pairs = fields(self)?.into_iter().zip(fields(other)?);
        let ((name, ours), (_, theirs)) = pairs.find(|(ours, theirs)| ours != theirs && !may_differ(&ours.0))?;
        Some(match name.as_str() {
            "build" => format!("another build of llc ({ours}, not {theirs})"),
            "ir" => (if self.ir { "LLVM IR, not MIR" } else { "MIR, not LLVM IR" }).to_owned(),
            "subjects" if self.ir => "other flags or CPUs".to_owned(),
            "subjects" => "other passes or CPUs".to_owned(),
            "shard" => format!("shard {}, not {}", self.shard, other.shard),
            _ => format!("{name} {ours}, not {theirs}"),
        })
    }
}

/// The generator's seed for a chunk of the campaign with this seed.
pub fn chunk_seed(seed: u64, index: u64) -> u64 {
    xxh3_64_with_seed(&index.to_le_bytes(), seed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_cover_the_count_once_and_meet_every_pass_early() {
        let subject = |pass: &str| Subject { pass: pass.to_owned(), cpus: vec!["gfx900".into(), "gfx1030".into()] };
        let plan = Plan {
            waveproof: String::new(),
            seed: 1,
            subjects: ["a", "b", "c"].map(subject).into(),
            mtriple: String::new(),
            mattr: String::new(),
            llc: None,
            reduce: true,
            mutate: None,
            loop_bound: 1,
            resource_limit: 1,
            shard: Shard::WHOLE,
            build: None,
            generator: None,
            count: None,
            ir: false,
        };
        let chunks = (0..).map_while(|index| plan.chunk(index, Some(1342)));
        let chunks: Vec<_> = chunks.map(|chunk| (chunk.subject, chunk.cpu, chunk.first, chunk.len)).collect();
        assert_eq!(chunks, [(0, 0, 0, 100), (1, 0, 100, 100), (2, 0, 200, 100), (0, 1, 300, 1000), (1, 1, 1300, 42)]);
        assert_eq!([0, 101, 1300, 1342].map(|count| plan.chunks(count)), [0, 2, 4, 5]);
    }

    #[test]
    fn shards_count_from_zero_or_one() {
        assert_eq!("4/4".parse::<Shard>(), "0/4".parse());
        assert_eq!("2/4".parse::<Shard>().unwrap().chunk(3), 14);
        assert!(["5/4", "0/0", "1", "-1/4"].iter().all(|text| text.parse::<Shard>().is_err()));
    }
}
