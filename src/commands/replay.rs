use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use waveproof_driver::junit::{self, Case, Status};
use waveproof_driver::llc::Llc;
use waveproof_harness::corpus::{Entry, Replayed};
use waveproof_harness::finding;

use crate::args::ToolArgs;
use crate::findings::record;
use crate::output::{Exit, Output};

/// Check each finding of a corpus against the verdict that it expects of this llc release
#[derive(clap::Args)]
#[command(after_help = "\
The exit status is 0 if every verdict is the expected one, 1 if not, and 3 if entries could not be run.
A release without a verdict of its own is compared with the newest one recorded.

Examples:
  waveproof replay
  waveproof replay corpus --llc llc-19 --junit replay.xml")]
pub struct Args {
    /// A corpus, a campaign, or one finding
    #[arg(default_value = "corpus")]
    dir: PathBuf,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    tools: ToolArgs,
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let (folders, options) = (finding::search(&args.dir)?, args.tools.prover_options()?);
    ensure!(!folders.is_empty(), "{}: holds no finding", args.dir.display());
    // A corpus of built-in passes needs no `llc`.
    let found: OnceLock<Llc> = OnceLock::new();
    let llc = || found.get().cloned().map_or_else(|| args.tools.llc().map(|llc| found.get_or_init(|| llc).clone()), Ok);
    let progress = output.progress(folders.len() as u64);
    let replay = |folder: &Path| -> Result<(Entry, Replayed)> {
        let entry = Entry::load(folder)?;
        let replayed = entry.replay(llc, &options).with_context(|| folder.display().to_string())?;
        Ok((entry, replayed))
    };
    let results: Vec<_> = folders.par_iter().map(|folder| replay(folder)).inspect(|_| progress.inc(1)).collect();
    let is_overdue = |result: &Result<_>| matches!(result, Ok((_, Replayed::Refused { is_too_old: false, .. })));
    let has_unchecked = results.iter().any(is_overdue);
    let mut cases = Vec::new();
    for (folder, result) in folders.iter().zip(results) {
        let (suite, name, status) = match result {
            Ok((entry, replayed)) => (entry.finding.record.pass.clone(), entry.name(), show(&entry, replayed, output)?),
            Err(error) => {
                output.error(&error);
                ("unreadable".to_owned(), folder.display().to_string(), Status::Failed(format!("{error:#}")))
            }
        };
        cases.push(Case { suite, name, status, detail: folder.display().to_string() });
    }
    if let Some(path) = &args.junit {
        junit::write(path, &cases).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let count = |is_wanted: fn(&Status) -> bool| cases.iter().filter(|case| is_wanted(&case.status)).count();
    let (failed, skipped) =
        (count(|status| matches!(status, Status::Failed(_))), count(|status| matches!(status, Status::Skipped(_))));
    output.summary.findings = failed as u64;
    output.summary.extra.insert("skipped".to_owned(), skipped.into());
    output.text(format_args!("{} as expected, {failed} not, {skipped} skipped", cases.len() - failed - skipped));
    Ok(if failed > 0 {
        Exit::Alarm
    } else if has_unchecked || skipped == cases.len() {
        Exit::Undecided
    } else {
        Exit::Accepted
    })
}

fn show(entry: &Entry, replayed: Replayed, output: &mut Output) -> Result<Status> {
    let name = entry.name().escape_debug().to_string();
    let (expected, borrowed_from, outcome) = match replayed {
        Replayed::Ran { expected, borrowed_from, outcome } => (expected, borrowed_from, outcome),
        Replayed::Refused { message: why, .. } => {
            output.object(
                &serde_json::json!({ "file": entry.folder.join(finding::BEFORE).to_string_lossy(), "skipped": why }),
            );
            output.text(format_args!("skipped     {name}: {why}"));
            return Ok(Status::Skipped(why));
        }
    };
    let (got, reason) =
        (outcome.verdict, outcome.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default());
    let record = record(entry, outcome)?.with("expected", expected.name());
    output.count(&borrowed_from.iter().fold(record, |record, release| record.with("compared_with", release.0)));
    let source = borrowed_from.map(|release| format!(", as in llc {}", release.0)).unwrap_or_default();
    // Two builds of a release may be right in different ways.
    if got == expected || (got.is_accepted() && expected.is_accepted()) {
        output.text(format_args!("as expected {name}: {}{source}", got.name()));
        return Ok(Status::Passed);
    }
    let message = format!("{}{reason}, expected {}{source}", got.name(), expected.name());
    output.text(format_args!("DIFFERS     {name}: {message}"));
    Ok(Status::Failed(message))
}
