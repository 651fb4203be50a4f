//! Flags and printing that the commands on findings share.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use waveproof_driver::explain::explain;
use waveproof_driver::llc::Llc;
use waveproof_driver::record::Record;
use waveproof_harness::campaign::Ledger;
use waveproof_harness::corpus::Entry;
use waveproof_harness::finding::{self, BEFORE, Finding, count_kinds};
use waveproof_harness::known::Known;
use waveproof_harness::{reach, report};
use waveproof_mir::{Function, Module};
use waveproof_refine::Outcome;

use crate::args::ToolArgs;
use crate::output::{Exit, Output};

/// How many new findings are shown in full. The others get a line.
const SHOWN_IN_FULL: usize = 3;

#[derive(clap::Args)]
pub struct KnownArgs {
    /// Findings that do not fail the run: a corpus, a campaign, or a file of IDs. May be repeated
    #[arg(long, value_name = "PATH")]
    known: Vec<PathBuf>,
}

impl KnownArgs {
    pub fn ids(&self) -> Result<Known> {
        Ok(Known::read(&self.known)?)
    }
}

#[derive(clap::Args)]
pub struct CompareArgs {
    /// Also try each finding on this llc, to say which builds are wrong. May be repeated
    #[arg(long, value_name = "LLC")]
    compare: Vec<PathBuf>,
}

impl CompareArgs {
    pub fn llcs(&self, tools: &ToolArgs) -> Result<Vec<Llc>> {
        self.compare.iter().map(|path| Ok(tools.llc_at(Some(path))?)).collect()
    }
}

#[derive(clap::Args)]
pub struct ReachArgs {
    /// Compile N functions of IR on the CPU of each finding that has only MIR, and attach one with the same cause
    #[arg(long, value_name = "N")]
    reach: Option<u64>,
    /// Attach IR from the findings under DIR, such as a campaign of `fuzz --ir`. May be repeated
    #[arg(long, value_name = "DIR")]
    reach_from: Vec<PathBuf>,
}

impl ReachArgs {
    /// Attaches what IR it finds to `findings`.
    pub fn attach(&self, mut findings: Vec<&mut Finding>, tools: &ToolArgs) -> Result<()> {
        for root in &self.reach_from {
            let others: Result<Vec<Finding>, _> = finding::search(root)?.iter().map(|it| Finding::load(it)).collect();
            reach::attach(&mut findings, others?.iter());
        }
        if let Some(count) = self.reach {
            reach::search(&mut findings, count, rayon::current_num_threads(), &tools.llc()?, &tools.prover_options()?)?;
        }
        Ok(())
    }
}

/// Notes in each finding of a campaign what `llcs` make of it.
pub fn compare_all(ledger: &mut Ledger, out: &Path, llcs: &[Llc], tools: &ToolArgs) -> Result<()> {
    let options = tools.prover_options()?;
    ledger.groups.par_iter_mut().filter(|_| !llcs.is_empty()).try_for_each(|group| {
        let mut entry =
            Entry { folder: finding::folder(out, &group.finding.record.id), finding: group.finding.clone() };
        entry.compare(llcs, &options)?;
        entry.save_record()?;
        group.finding = entry.finding;
        Ok(())
    })
}

/// The line of output for a stored finding.
pub fn record(entry: &Entry, outcome: Outcome) -> Result<Record> {
    let stored = &entry.finding.record;
    let record = Record::new(
        entry.folder.join(entry.finding.file()).to_string_lossy(),
        &stored.function,
        &entry.target()?,
        outcome,
    );
    let record = record.with_pass(&stored.pass).with("id", stored.id.as_str()).with("cause", entry.finding.title());
    let mut record = record.with("title", report::title(&entry.finding));
    record.extra.extend(stored.stage.map(|stage| ("stage".to_owned(), stage.name().into())));
    record.extra.extend(stored.llc_flags.clone().map(|flags| ("llc_flags".to_owned(), flags.into())));
    let record =
        if stored.builds.is_empty() { record } else { record.with("builds", serde_json::to_value(&stored.builds)?) };
    Ok(record.with("instructions", stored.instructions).with("releases", serde_json::to_value(&stored.releases)?))
}

fn explanation(finding: &Finding) -> Option<String> {
    if finding.is_from_ir() {
        return Some(report::synopsis(finding));
    }
    let function = |text: &str| -> Option<Function> { Module::parse(text, BEFORE).ok()?.functions.pop() };
    let after = finding.after.as_deref().and_then(function);
    Some(explain(&function(&finding.before)?, after.as_ref(), &finding.record.outcome, true))
}

/// Prints the findings and the totals of the campaign in `out`. A finding that is not `known` is an alarm.
pub fn conclude(ledger: &Ledger, out: &Path, known: &Known, output: &mut Output) -> Result<Exit> {
    let (findings, mut new) = (ledger.ranked(), 0);
    for finding in &findings {
        let (stored, is_known) = (&finding.record, known.has(&finding.record.id));
        let entry = Entry { folder: finding::folder(out, &stored.id), finding: (*finding).clone() };
        let record = record(&entry, stored.outcome.clone())?.with("hits", stored.hits).with("known", is_known);
        output.object(&record);
        output.show(&record, None);
        let known = if is_known { ", known" } else { "" };
        output.text(format_args!(
            "{:12}{} ({}, met {}x{known})",
            "",
            report::title(finding),
            finding.kind().name(),
            stored.hits
        ));
        if let Some(releases) = report::releases(finding).filter(|_| stored.releases.len() + stored.builds.len() > 1) {
            output.text(format_args!("{:12}{releases}", ""));
        }
        new += usize::from(!is_known);
        if let Some(text) = (!is_known && new <= SHOWN_IN_FULL && !output.json).then(|| explanation(finding)).flatten()
        {
            output.text(format_args!("\n{text}"));
        }
    }
    let total = ledger.total();
    output.summary.functions = total.functions();
    output.summary.findings = findings.len() as u64;
    output.summary.verdicts.clone_from(&total.verdicts);
    let extra = serde_json::json!({ "new": new, "out": out.to_string_lossy(), "steps": total.steps, "undecided": total.undecided });
    output.summary.extra = serde_json::from_value(extra)?;
    output.totals();
    let mut reasons: Vec<_> = total.undecided.iter().collect();
    reasons.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    for (reason, count) in reasons.into_iter().take(3) {
        output.text(format_args!("  {count} undecided: {reason}"));
    }
    let news = if known.is_empty() { String::new() } else { format!("; {new} new") };
    output.text(format_args!("Findings: {}{news}. Saved in {}", count_kinds(findings.into_iter()), out.display()));
    if ledger.lost > 0 {
        output.note(format_args!("warning: {} failures have no finding, since a damaged chunk held it", ledger.lost));
    }
    Ok(if new > 0 || ledger.lost > 0 { Exit::Alarm } else { Exit::Accepted })
}
