//! A finding: a small function on which a pass goes wrong, and how it is stored.
//!
//! Campaigns and corpora store findings alike: a folder `findings/NAME` with `before.mir`, `after.mir` and
//! `finding.json`, and with `input.ll` if some IR is known to reach it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use waveproof_driver::llc::{Llc, LlcError};
use waveproof_refine::{Outcome, Verdict};
use xxhash_rust::xxh3::xxh3_64;

use crate::store::{self, At, StoreError};

pub(crate) const FINDINGS: &str = "findings";
pub(crate) const RECORD: &str = "finding.json";
pub const BEFORE: &str = "before.mir";
pub(crate) const AFTER: &str = "after.mir";
pub const INPUT: &str = "input.ll";
const ASSEMBLY: &str = "output.s";

/// What `finding.json` holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// Follows from the pass and the cause, so it is the same in every campaign.
    pub id: String,
    /// The rewrite and the side conditions that the failure needs.
    pub cause: String,
    /// The cause in the words of whoever kept the finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub function: String,
    pub pass: String,
    /// The part of the compile that the pass belongs to, for a finding from IR.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    /// What `llc` compiles the IR with. Only a finding from IR has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub llc_flags: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mcpu: Option<String>,
    pub mtriple: String,
    pub mattr: String,
    /// The verdict under each major release of `llc` that was tried. Empty for a built-in pass.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub releases: BTreeMap<Release, Verdict>,
    /// Which build of each release that was, such as `22.1.8, build 1a2b3c4d`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub versions: BTreeMap<Release, String>,
    /// The verdicts of further builds of those releases.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub builds: Vec<Build>,
    /// The length of the input.
    pub instructions: usize,
    /// The opcodes that the pass rewrote.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub opcodes: BTreeSet<String>,
    /// How many functions of the campaign failed in this way.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub hits: u64,
    /// The number of the first of them, from 1.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub first_seen: u64,
    #[serde(flatten)]
    pub outcome: Outcome,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    Ir,
    Selection,
    Machine,
}

impl Stage {
    pub fn name(self) -> &'static str {
        ["ir", "selection", "machine"][self as usize]
    }
}

/// An entry of [`Record::versions`].
pub(crate) fn version(llc: &Llc) -> Result<String, LlcError> {
    Ok(format!("{}, build {:.8}", llc.version(), llc.build()?))
}

/// What one build of `llc` makes of a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Build {
    /// As the user named it.
    pub llc: String,
    pub version: String,
    /// Of the program and its libraries.
    pub digest: String,
    pub verdict: Verdict,
}

/// A major release of `llc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Release(pub u32);

impl From<Release> for String {
    fn from(release: Release) -> String {
        release.0.to_string()
    }
}

impl TryFrom<String> for Release {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Release, Self::Error> {
        text.parse().map(Release)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub record: Record,
    /// The input as MIR, with a RUN line.
    pub before: String,
    /// The pass's output as MIR, if there is one.
    pub after: Option<String>,
    /// LLVM IR whose compile shows the cause, with a RUN line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// What `llc` makes of the IR.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assembly: Option<String>,
    /// Of a crash. It has addresses that differ from run to run, so it is not stored.
    #[serde(skip)]
    pub backtrace: Option<String>,
}

/// In the order in which findings are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Miscompile,
    /// A miscompile that relies on something that LLVM may not promise.
    Disputable,
    InvalidOutput,
    Crash,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Miscompile => "miscompile",
            Kind::Disputable => "disputable",
            Kind::InvalidOutput => "invalid output",
            Kind::Crash => "crash",
        }
    }

    pub(crate) fn predicate(self) -> &'static str {
        match self {
            Kind::Miscompile | Kind::Disputable => "changes what this function computes",
            Kind::InvalidOutput => "turns this valid function into invalid MIR",
            Kind::Crash => "crashes or hangs on this valid function",
        }
    }
}

/// Such as `3 miscompiles, 1 crash`.
pub fn count_kinds<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let mut counts: BTreeMap<Kind, usize> = BTreeMap::new();
    findings.for_each(|finding| *counts.entry(finding.kind()).or_default() += 1);
    let plural = |kind, count| match (kind, count) {
        (Kind::Miscompile, 2..) => "s",
        (Kind::Crash, 2..) => "es",
        _ => "",
    };
    let parts = counts.into_iter().map(|(kind, count)| format!("{count} {}{}", kind.name(), plural(kind, count)));
    parts.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| "none".to_owned())
}

/// A file name made of `text`, which cannot name another folder.
pub fn slug(text: &str) -> String {
    let words =
        text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-");
    slug.truncate(100);
    if slug.is_empty() { "unnamed".to_owned() } else { slug }
}

/// The detail of a cause, which stands in parentheses at its end, adds four digits.
pub(crate) fn id(pass: &str, verdict: Verdict, cause: &str) -> String {
    let (cause, detail) = cause.split_once(" (").filter(|_| verdict == Verdict::Refuted).unwrap_or((cause, ""));
    let digest = xxh3_64(format!("{pass}\n{}\n{cause}", verdict.name()).as_bytes());
    let detail = if detail.is_empty() { String::new() } else { format!("-{:04x}", xxh3_64(detail.as_bytes()) as u16) };
    format!("{:.80}-{:08x}{detail}", slug(pass.trim_start_matches("builtin:")), digest as u32)
}

pub(crate) fn without_detail(id: &str) -> &str {
    id.rsplit_once('-').filter(|(_, detail)| detail.len() == 4).map_or(id, |(start, _)| start)
}

impl Finding {
    pub fn kind(&self) -> Kind {
        match self.record.outcome.verdict {
            Verdict::Crashed => Kind::Crash,
            Verdict::Invalid => Kind::InvalidOutput,
            _ if self.record.outcome.relies_on.is_empty() => Kind::Miscompile,
            _ => Kind::Disputable,
        }
    }

    pub fn title(&self) -> &str {
        self.record.title.as_deref().unwrap_or(&self.record.cause)
    }

    /// Whether it was found by compiling IR, and not by running one pass on MIR.
    pub fn is_from_ir(&self) -> bool {
        self.record.llc_flags.is_some()
    }

    /// The file that reproduces it.
    pub fn file(&self) -> &'static str {
        if self.is_from_ir() { INPUT } else { BEFORE }
    }

    /// Findings are listed by kind, and those that no IR is known to reach come behind the others.
    pub(crate) fn order(&self) -> (Kind, bool) {
        (self.kind(), self.input.is_none())
    }

    pub fn cpu(&self) -> &str {
        self.record.mcpu.as_deref().unwrap_or("the default CPU")
    }

    /// Of two examples of a cause, the lower is the better one.
    pub(crate) fn rank(&self) -> (Kind, usize) {
        (self.kind(), self.record.instructions)
    }

    /// Writes `root/findings/NAME`, whole or not at all, and returns that folder.
    pub fn save(&self, root: &Path, name: &str, variants: &[Finding]) -> Result<PathBuf, StoreError> {
        let mut files =
            vec![(RECORD.to_owned(), store::to_json(&self.record)), (BEFORE.to_owned(), self.before.clone())];
        // After a crash there is no output, and the file says so.
        files.push((AFTER.to_owned(), self.after.clone().unwrap_or_else(|| NO_OUTPUT.to_owned())));
        let optional = [(INPUT, &self.input), (ASSEMBLY, &self.assembly)];
        files.extend(optional.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text.clone()?))));
        files.extend((1..).zip(variants).map(|(at, variant)| match &variant.input {
            Some(input) if variant.is_from_ir() => (format!("variant-{at}.ll"), input.clone()),
            _ => (format!("variant-{at}.mir"), variant.before.clone()),
        }));
        let folder = folder(root, name);
        store::write_folder(&folder, &root.join(".partial"), &files)?;
        Ok(folder)
    }

    pub fn load(folder: &Path) -> Result<Finding, StoreError> {
        let record: Record = store::read_json(&folder.join(RECORD))?;
        let after = Some(store::read_text(&folder.join(AFTER))?).filter(|text| text.trim() != NO_OUTPUT.trim());
        let read = |name, is_due| (is_due || folder.join(name).exists()).then(|| store::read_text(&folder.join(name)));
        let (input, assembly) =
            (read(INPUT, record.llc_flags.is_some()).transpose()?, read(ASSEMBLY, false).transpose()?);
        Ok(Finding { record, before: store::read_text(&folder.join(BEFORE))?, after, input, assembly, backtrace: None })
    }
}

const NO_OUTPUT: &str = "# The pass gave no output.\n";

pub fn folder(root: &Path, name: &str) -> PathBuf {
    root.join(FINDINGS).join(slug(name))
}

/// The folders of all findings at or under `root`, in the order of their names.
pub fn search(root: &Path) -> Result<Vec<PathBuf>, StoreError> {
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    std::fs::read_dir(root).at(root)?;
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
    {
        let entry = entry.at(root)?;
        found.extend(entry.path().parent().filter(|_| entry.file_name() == RECORD).map(Path::to_owned));
    }
    Ok(found)
}
