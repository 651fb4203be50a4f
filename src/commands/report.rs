use std::path::PathBuf;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use waveproof_harness::campaign::{is_campaign, read_ledger};
use waveproof_harness::corpus::Entry;
use waveproof_harness::finding::{self, Finding};
use waveproof_harness::report;

use crate::args::ToolArgs;
use crate::findings::CompareArgs;
use crate::output::{Exit, Output};

/// Write Markdown for an upstream issue for each finding, and one HTML page
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof report nightly
  waveproof report corpus --compare llc-19 --compare llc-21 --out pages")]
pub struct Args {
    /// A campaign, a corpus, or one finding
    dir: PathBuf,
    /// Where to write [default: DIR/report]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    compare: CompareArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let (llcs, options) = (args.compare.llcs(&args.tools)?, args.tools.prover_options()?);
    let folders = finding::search(&args.dir)?;
    let ledger = is_campaign(&args.dir).then(|| read_ledger(&args.dir)).transpose()?;
    ensure!(ledger.is_some() || !folders.is_empty(), "{}: holds no campaign and no finding", args.dir.display());
    ledger
        .iter()
        .flat_map(|ledger| &ledger.warnings)
        .for_each(|warning| output.note(format_args!("warning: {warning}")));
    let load = |folder: &PathBuf| -> Result<(String, Finding)> {
        let mut entry = Entry::load(folder)?;
        entry.compare(&llcs, &options)?;
        Ok((entry.name(), entry.finding))
    };
    let loaded: Vec<_> = folders.par_iter().map(load).collect();
    let findings: Vec<_> =
        loaded.into_iter().filter_map(|loaded| loaded.map_err(|error| output.error(error)).ok()).collect();
    let page = report::write(&args.out.unwrap_or_else(|| args.dir.join("report")), &findings, ledger.as_ref())?;
    findings.iter().for_each(|(_, finding)| output.summary.add(finding.record.outcome.verdict));
    output.summary.extra.insert("page".to_owned(), page.to_string_lossy().into());
    output.text(format_args!("Wrote {}, and beside it Markdown for each finding ({})", page.display(), findings.len()));
    Ok(Exit::Accepted)
}
