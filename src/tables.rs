//! The closing tables of a run over many functions: verdicts by pass, and the commonest reasons for none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use waveproof_driver::record::{Record, Summary};
use waveproof_refine::Verdict;

use crate::output::Output;

const REASONS_SHOWN: usize = 10;
const PASS_WIDTH: usize = 56;

type Column = (&'static str, fn(Verdict) -> bool);
const COLUMNS: [Column; 6] = [
    ("unchanged", |verdict| verdict == Verdict::Unchanged),
    ("proved", |verdict| verdict == Verdict::Proved),
    ("bounded", |verdict| verdict == Verdict::Bounded),
    ("alarms", Verdict::is_alarm),
    ("vacuous", |verdict| verdict == Verdict::Vacuous),
    ("undecided", |verdict| matches!(verdict, Verdict::Unsupported | Verdict::Unknown)),
];

#[derive(Default)]
pub struct Tables {
    /// By place in the pipeline, where there is one, and then by name.
    passes: BTreeMap<(usize, String), Summary>,
    undecided: BTreeMap<String, u64>,
    skipped: BTreeMap<String, u64>,
}

impl Tables {
    pub fn add(&mut self, record: &Record) {
        self.add_step(record, None);
    }

    /// Gives the pass run at `position` of a pipeline a row of its own.
    pub fn add_step(&mut self, record: &Record, position: Option<usize>) {
        let verdict = record.outcome.verdict;
        let row = (position.unwrap_or(usize::MAX), record.pass.clone().unwrap_or_default());
        self.passes.entry(row).or_default().add(verdict);
        if !verdict.is_accepted() && !verdict.is_alarm() {
            let reason = record.outcome.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
            *self.undecided.entry(format!("{}{reason}", verdict.name())).or_default() += 1;
        }
    }

    pub fn skip(&mut self, reason: String) {
        *self.skipped.entry(reason).or_default() += 1;
    }

    pub fn skipped(&self) -> u64 {
        self.skipped.values().sum()
    }

    pub fn print(&self, output: &Output) {
        let bold = anstyle::Style::new().bold();
        if let Some(width) = self.passes.keys().map(|(_, pass)| pass.len().clamp(4, PASS_WIDTH)).max() {
            let headings: String = COLUMNS.iter().map(|(heading, _)| format!("{heading:>10}")).collect();
            output.text(format_args!("\n{bold}{:width$}{headings}{bold:#}", "pass"));
            for ((_, pass), summary) in &self.passes {
                let counts: String =
                    COLUMNS.iter().map(|(_, select)| format!("{:10}", summary.count(select))).collect();
                output.text(format_args!("{pass:width$.width$}{counts}"));
            }
        }
        for (heading, reasons) in [("No verdict", &self.undecided), ("Skipped RUN lines", &self.skipped)] {
            let mut commonest: Vec<_> = reasons.iter().collect();
            commonest.sort_by_key(|(_, count)| Reverse(**count));
            if !commonest.is_empty() {
                output.text(format_args!("\n{bold}{heading}{bold:#}"));
            }
            for (reason, count) in commonest.iter().take(REASONS_SHOWN) {
                output.text(format_args!("{count:6}  {reason}"));
            }
            let others: u64 = commonest.iter().skip(REASONS_SHOWN).map(|(_, count)| **count).sum();
            if others > 0 {
                output.text(format_args!("{others:6}  for other reasons"));
            }
        }
        output.text("");
    }
}
