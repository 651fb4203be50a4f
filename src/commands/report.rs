use std::path::PathBuf;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use waveproof_harness::campaign::{is_campaign, read_ledger};
use waveproof_harness::corpus::Entry;
use waveproof_harness::finding::{self, Finding, Kind};
use waveproof_harness::report;

use crate::args::ToolArgs;
use crate::findings::{CompareArgs, KnownArgs, ReachArgs};
use crate::output::{Exit, Output};

/// Write Markdown for an upstream issue and a lit test for each finding, and one HTML page
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof report nightly --known corpus
  waveproof report corpus --compare llc-19 --compare llc-21 --out pages")]
pub struct Args {
    /// A campaign, a corpus, or one finding
    dir: PathBuf,
    /// Where to write [default: DIR/report]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    known: KnownArgs,
    #[command(flatten)]
    reach: ReachArgs,
    #[command(flatten)]
    compare: CompareArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let (llcs, options) = (args.compare.llcs(&args.tools)?, args.tools.prover_options()?);
    let folders = finding::search(&args.dir)?;
    let mut ledger = is_campaign(&args.dir).then(|| read_ledger(&args.dir)).transpose()?;
    ensure!(ledger.is_some() || !folders.is_empty(), "{}: holds no campaign and no finding", args.dir.display());
    ledger
        .iter()
        .flat_map(|ledger| &ledger.warnings)
        .for_each(|warning| output.note(format_args!("warning: {warning}")));
    // Without an `llc`, a crash is reported without its backtrace.
    let (known, llc) = (args.known.ids()?, std::sync::LazyLock::new(|| args.tools.llc().ok()));
    let load = |folder: &PathBuf| -> Result<Option<(String, Finding)>> {
        let mut entry = Entry::load(folder)?;
        if known.has(&entry.finding.record.id) {
            return Ok(None);
        }
        entry.compare(&llcs, &options)?;
        if entry.finding.kind() == Kind::Crash && !entry.finding.record.releases.is_empty() {
            llc.iter().try_for_each(|llc| entry.fetch_backtrace(llc))?;
        }
        Ok(Some((entry.name(), entry.finding)))
    };
    let loaded: Vec<_> = folders.par_iter().map(load).collect();
    let loaded: Vec<_> =
        loaded.into_iter().filter_map(|loaded| loaded.map_err(|error| output.error(error)).ok()).collect();
    let left_out = loaded.iter().filter(|loaded| loaded.is_none()).count();
    let mut findings: Vec<_> = loaded.into_iter().flatten().collect();
    args.reach.attach(findings.iter_mut().map(|(_, finding)| finding).collect(), &args.tools)?;
    ledger.iter_mut().for_each(|ledger| ledger.groups.retain(|group| !known.has(&group.finding.record.id)));
    let page = report::write(&args.out.clone().unwrap_or_else(|| args.dir.join("report")), &findings, ledger.as_ref())?;
    findings.iter().for_each(|(_, finding)| output.summary.add(finding.record.outcome.verdict));
    output.summary.extra.insert("page".to_owned(), page.to_string_lossy().into());
    output.summary.extra.insert("known".to_owned(), left_out.into());
    let known = if left_out > 0 { format!("; {left_out} known left out") } else { String::new() };
    let count = findings.len();
    output.text(format_args!("Wrote {}, and beside it the files for each finding ({count}{known})", page.display()));
    Ok(Exit::Accepted)
}
