//! Findings for people: Markdown for an upstream issue, and one HTML page for a campaign.

mod html;
mod markdown;

use std::path::{Path, PathBuf};

pub use markdown::markdown;
use similar::{ChangeTag, TextDiff};
use waveproof_refine::{Difference, Reliance};

use crate::campaign::Ledger;
use crate::finding::{self, Finding};
use crate::store::{self, At, StoreError};

const NOT_ON_A_GPU: &str = "It was not run on a GPU: the values come from a model of the instruction set.";

/// Writes `NAME.md` for each finding, and `index.html`, whose path it returns.
pub fn write(out: &Path, findings: &[(String, Finding)], ledger: Option<&Ledger>) -> Result<PathBuf, StoreError> {
    std::fs::create_dir_all(out).at(out)?;
    for (name, finding) in findings {
        store::write_file(&out.join(format!("{}.md", finding::slug(name))), &markdown(finding))?;
    }
    let mut findings: Vec<&Finding> = findings.iter().map(|(_, finding)| finding).collect();
    findings.sort_by_key(|finding| (finding.kind(), &finding.record.pass));
    let page = out.join("index.html");
    store::write_file(&page, &html::page(&findings, ledger))?;
    Ok(page)
}

fn heading(finding: &Finding) -> String {
    format!("{}: {}", finding.record.pass, finding.title())
}

/// What the verifier or the crash said. For a refutation, the counterexample says it better.
fn complaint(finding: &Finding) -> Option<&str> {
    finding.record.outcome.reason.as_deref().filter(|_| finding.record.outcome.counterexample.is_none())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Kept,
    Removed,
    Added,
}

impl Change {
    fn sign(self) -> char {
        match self {
            Change::Kept => ' ',
            Change::Removed => '-',
            Change::Added => '+',
        }
    }
}

/// The lines of the two bodies.
fn diff(finding: &Finding) -> Vec<(Change, String)> {
    fn body(text: &str) -> Vec<&str> {
        let lines = text.lines().skip_while(|line| !line.starts_with("body:")).skip(1);
        lines.filter_map(|line| line.strip_prefix("  ")).filter(|line| !line.trim().is_empty()).collect()
    }
    let (before, after) = (body(&finding.before), body(finding.after.as_ref().unwrap_or(&finding.before)));
    let diff = TextDiff::from_slices(&before, &after);
    let change = |tag| match tag {
        ChangeTag::Equal => Change::Kept,
        ChangeTag::Delete => Change::Removed,
        ChangeTag::Insert => Change::Added,
    };
    diff.iter_all_changes().map(|line| (change(line.tag()), line.value().to_owned())).collect()
}

fn difference(difference: &Difference) -> String {
    let Difference { place, lane, before, after, .. } = difference;
    let lane = lane.map(|lane| format!(" in lane {lane}")).unwrap_or_default();
    format!("{place}{lane} is {before} before the pass and {after} after it.")
}

/// Such as `Wrong in llc 21, 22. Right in llc 19, build/bin/llc (22.1.8, build 1a2b3c4d).`
pub fn releases(finding: &Finding) -> Option<String> {
    let list = |label: &str, is_wanted: fn(waveproof_refine::Verdict) -> bool| {
        let releases = finding.record.releases.iter().filter(|(_, verdict)| is_wanted(**verdict));
        let releases: Vec<String> = releases.map(|(release, _)| release.0.to_string()).collect();
        let builds = finding.record.builds.iter().filter(|build| is_wanted(build.verdict));
        let builds = builds.map(|build| format!("{} ({}, build {:.8})", build.llc, build.version, build.digest));
        let releases = (!releases.is_empty()).then(|| format!("llc {}", releases.join(", ")));
        let names: Vec<String> = releases.into_iter().chain(builds).collect();
        (!names.is_empty()).then(|| format!("{label} {}.", names.join(", ")))
    };
    let lists = [
        list("Wrong in", |verdict| verdict.is_alarm()),
        list("Right in", |verdict| verdict.is_accepted()),
        list("Undecided in", |verdict| !verdict.is_alarm() && !verdict.is_accepted()),
    ];
    lists.into_iter().flatten().reduce(|all, next| format!("{all} {next}"))
}

fn reliance(reliance: Reliance) -> &'static str {
    match reliance {
        Reliance::InactiveLanes => {
            "It relies on the values of inactive lanes being kept, which LLVM's liveness does not track."
        }
        Reliance::SignallingNan => "It relies on a signalling NaN, which LLVM often takes for a quiet one.",
        Reliance::UndefinedBits => {
            "It relies on bits beside a result, such as the high half of an f16, which LLVM leaves unspecified."
        }
        Reliance::MidBlockExecWrite => {
            "It relies on a write of exec in the middle of a block, which some passes do not expect."
        }
    }
}
