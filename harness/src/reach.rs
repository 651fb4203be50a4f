//! Searches for IR whose compile runs into the cause of a finding that has only MIR.

use std::collections::BTreeSet;

use waveproof_driver::llc::Llc;
use waveproof_search::Options;

use crate::campaign::{Campaign, Compiles, Run, Settings};
use crate::finding::Finding;
use crate::trial::Error;

/// Whether the same pass makes the same change in both, and with the same side condition if `wanted` names one.
fn is_same_cause(wanted: &Finding, found: &Finding) -> bool {
    let (wanted, found) = (&wanted.record, &found.record);
    (&wanted.pass, wanted.outcome.verdict, &wanted.cause) == (&found.pass, found.outcome.verdict, &found.cause)
}

/// Gives each of `findings` the input of one of `others` that has its cause, unless it has one.
pub fn attach<'a>(findings: &mut [&mut Finding], others: impl Iterator<Item = &'a Finding> + Clone) {
    for finding in findings.iter_mut().filter(|finding| finding.input.is_none()) {
        let found = others.clone().find(|other| other.is_from_ir() && is_same_cause(finding, other));
        finding.input = found.and_then(|found| found.input.clone());
    }
}

/// Runs a campaign of `count` functions of IR on each target that a finding without IR has.
pub fn search(
    findings: &mut [&mut Finding],
    count: u64,
    jobs: usize,
    llc: &Llc,
    options: &Options,
) -> Result<(), Error> {
    let open = findings.iter().filter(|finding| finding.input.is_none() && !finding.record.releases.is_empty());
    let targets: BTreeSet<_> =
        open.map(|it| (it.record.mtriple.clone(), it.record.mcpu.clone(), it.record.mattr.clone())).collect();
    for (mtriple, mcpu, mattr) in targets {
        let settings = Settings { mtriple, mcpu, mattr, options: options.clone(), ..Settings::default() };
        let compiles =
            Compiles { llc: llc.clone(), flags: vec!["-O2".to_owned()], timeout: None, originals: Vec::new() };
        let ledger =
            Campaign::of_ir(settings, compiles)?.run(Run { count: Some(count), jobs, ..Run::default() }, |_| ())?;
        attach(findings, ledger.groups.iter().flat_map(|group| [&group.finding].into_iter().chain(&group.variants)));
    }
    Ok(())
}
