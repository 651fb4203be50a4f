//! Findings for people: Markdown for an upstream issue, and one HTML page for a campaign.

mod filter;
mod html;
mod lit;
mod markdown;
mod title;

use std::path::{Path, PathBuf};

pub(crate) use lit::shell_word;
pub use markdown::markdown;
use similar::{ChangeTag, TextDiff};
pub(crate) use title::symptom;
pub use title::title;
use waveproof_refine::{Counterexample, Difference, Reliance};

use crate::campaign::Ledger;
use crate::finding::{self, Finding, Stage};
use crate::store::{self, At, StoreError};

const NOT_ON_A_GPU: &str = "It was not run on a GPU: the values come from a model of the instruction set.";
const NOT_REACHED: &str = "No LLVM IR is known whose compile makes this MIR.";
const UNDEFINED_DIGITS: &str =
    "A `?` stands for a hexadecimal digit with bits that are undefined, and may be anything.";

/// Writes `NAME.md` and a lit test for each finding, and `index.html`, whose path it returns.
pub fn write(out: &Path, findings: &[(String, Finding)], ledger: Option<&Ledger>) -> Result<PathBuf, StoreError> {
    std::fs::create_dir_all(out).at(out)?;
    for (name, finding) in findings {
        store::write_file(&out.join(format!("{}.md", finding::slug(name))), &markdown(finding))?;
        if let Some(test) = lit::test(finding) {
            store::write_file(&out.join(format!("{}.{}", finding::slug(name), test.extension)), &test.text)?;
        }
    }
    let mut findings: Vec<&Finding> = findings.iter().map(|(_, finding)| finding).collect();
    findings.sort_by_key(|finding| (finding.order(), &finding.record.pass));
    let page = out.join("index.html");
    store::write_file(&page, &html::page(&findings, ledger))?;
    Ok(page)
}

fn heading(finding: &Finding) -> String {
    format!("{}: {}", finding.record.pass, title(finding))
}

/// A pass that is run on MIR is a machine pass.
fn stage(finding: &Finding) -> Option<Stage> {
    if finding.is_from_ir() { finding.record.stage } else { Some(Stage::Machine) }
}

/// Selection and the passes on IR leave nothing to compare line by line.
fn has_diff(finding: &Finding) -> bool {
    let is_selector = matches!(finding.record.pass.as_str(), "amdgpu-isel" | "instruction-select");
    finding.after.is_some() && !is_selector && matches!(stage(finding), Some(Stage::Selection | Stage::Machine))
}

fn has_undefined_digits(example: &Counterexample) -> bool {
    let results = example.before.iter().chain(&example.after).flat_map(|step| &step.results);
    let mut values = results.map(|result| &result.value).chain([&example.difference.before, &example.difference.after]);
    values.any(|value| value.contains('?'))
}

/// What the two traces of a counterexample are of.
fn sides(finding: &Finding) -> [&'static str; 2] {
    if finding.is_from_ir() { ["the IR, as generic MIR", "the finished code"] } else { ["before", "after"] }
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

fn difference(finding: &Finding, difference: &Difference) -> String {
    let Difference { place, lane, before, after, .. } = difference;
    let lane = lane.map(|lane| format!(" in lane {lane}")).unwrap_or_default();
    match finding.is_from_ir() {
        true => format!("{place}{lane} is {before} by the IR, and {after} by the code."),
        false => format!("{place}{lane} is {before} before the pass and {after} after it."),
    }
}

/// The IR of a finding, its wrong code and the witness, for a terminal.
pub fn synopsis(finding: &Finding) -> String {
    let witness = finding.record.outcome.counterexample.as_ref().map(|example| {
        let inputs: String =
            example.inputs.iter().map(|input| format!("  {} = {}\n", input.name, input.value)).collect();
        format!("Inputs (all others are 0)\n{inputs}\n{}\n", difference(finding, &example.difference))
    });
    [&finding.input, &finding.assembly, &witness].into_iter().flatten().cloned().collect::<Vec<_>>().join("\n")
}

/// Such as `Wrong in llc 21, 22 (22.1.8, build 5e6f7a8b). Right in llc 19, build/bin/llc (22.1.8, build 1a2b3c4d).`
pub fn releases(finding: &Finding) -> Option<String> {
    let list = |label: &str, is_wanted: fn(waveproof_refine::Verdict) -> bool| {
        let releases = finding.record.releases.iter().filter(|(_, verdict)| is_wanted(**verdict));
        let exact = |release| finding.record.versions.get(release).map(|it| format!(" ({it})")).unwrap_or_default();
        let releases: Vec<String> = releases.map(|(release, _)| format!("{}{}", release.0, exact(release))).collect();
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
