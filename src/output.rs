//! Standard output as text or JSON Lines, errors, progress, and the exit status.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use waveproof_driver::record::{Record, Summary};
use waveproof_driver::validate::FLAGS;
use waveproof_refine::Verdict;

/// What a shell reports for a program that SIGPIPE ended.
const CLOSED_PIPE: i32 = 141;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Accepted = 0,
    Alarm = 1,
    BadInput = 2,
    Undecided = 3,
    /// What a shell reports after Ctrl-C.
    Interrupted = 130,
}

impl Exit {
    pub fn of(summary: &Summary) -> Exit {
        if summary.count(Verdict::is_alarm) > 0 {
            Exit::Alarm
        } else if summary.count(Verdict::is_accepted) < summary.functions {
            Exit::Undecided
        } else {
            Exit::Accepted
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(exit as u8)
    }
}

/// A command prints through this and returns its [`Exit`]. With `--json`, the summary line is then added for it.
pub struct Output {
    pub json: bool,
    /// [`Output::record`] counts into it. A command that counts by itself may replace it.
    pub summary: Summary,
    had_error: bool,
    progress: ProgressBar,
}

impl Output {
    pub fn new(json: bool) -> Output {
        Output { json, summary: Summary::default(), had_error: false, progress: ProgressBar::hidden() }
    }

    /// Prints a line for a person, and nothing with `--json`. ANSI styles are dropped where colour is off.
    pub fn text(&self, line: impl Display) {
        if !self.json {
            self.write(&format!("{line}\n"));
        }
    }

    /// Prints an object with `--json`, and nothing without.
    pub fn object(&self, value: &impl Serialize) {
        if self.json {
            self.write(&(serde_json::to_string(value).expect("keys are strings") + "\n"));
        }
    }

    /// Prints `text` as it is, in either mode.
    pub fn write(&self, text: &str) {
        if let Err(error) = self.progress.suspend(|| anstream::stdout().lock().write_all(text.as_bytes())) {
            if error.kind() == ErrorKind::BrokenPipe {
                std::process::exit(CLOSED_PIPE);
            }
            self.note(format_args!("error: cannot write the output: {error}"));
            std::process::exit(Exit::BadInput as i32);
        }
    }

    /// Prints a line on standard error.
    pub fn note(&self, line: impl Display) {
        // There is nowhere left to report that standard error is closed.
        let _ = self.progress.suspend(|| writeln!(anstream::stderr(), "{line}"));
    }

    /// Reports input that cannot be used. The command goes on, and exits 2 in the end.
    pub fn error(&mut self, message: impl Display) {
        let style = AnsiColor::Red.on_default().bold();
        self.note(format_args!("{style}error:{style:#} {message:#}"));
        self.had_error = true;
    }

    /// Starts a progress bar on standard error, which shows only on a terminal.
    pub fn progress(&mut self, length: u64) -> ProgressBar {
        let style = ProgressStyle::with_template("{elapsed:>4} [{bar:30}] {pos}/{len} {wide_msg}");
        self.progress = ProgressBar::new(length).with_style(style.expect("a valid template").progress_chars("=> "));
        self.progress.clone()
    }

    /// Counts `record` and prints it: as an object, or as one line followed by `explanation`.
    pub fn record(&mut self, record: &Record, explanation: Option<&str>) {
        self.count(record);
        self.show(record, explanation);
    }

    /// Counts `record`, and prints it only with `--json`.
    pub fn count(&mut self, record: &Record) {
        self.summary.add(record.outcome.verdict);
        self.object(record);
    }

    /// Prints `record` for a person, without counting it.
    pub fn show(&self, record: &Record, explanation: Option<&str>) {
        if self.json {
            return;
        }
        self.text(headline(record));
        if let Some(explanation) = explanation {
            self.text(format_args!("\n{explanation}"));
        }
    }

    /// Prints the counts of verdicts for a person, and returns the status that they call for.
    pub fn totals(&self) -> Exit {
        let functions = self.summary.functions;
        self.totals_of(&format!("{functions} function{}", if functions == 1 { "" } else { "s" }))
    }

    /// As [`Output::totals`], where `subject` says what was counted.
    pub fn totals_of(&self, subject: &str) -> Exit {
        self.progress.finish_and_clear();
        let counts = self.summary.verdicts.iter().map(|(verdict, count)| {
            let style = verdict_style(*verdict);
            format!("{style}{count} {}{style:#}", verdict.name())
        });
        if self.summary.functions > 0 {
            self.text(format_args!("{subject}: {}", counts.collect::<Vec<_>>().join(", ")));
        }
        Exit::of(&self.summary)
    }

    pub fn close(mut self, result: anyhow::Result<Exit>) -> Exit {
        self.progress.finish_and_clear();
        let exit = result.unwrap_or_else(|error| {
            self.error(error);
            Exit::BadInput
        });
        self.object(&serde_json::json!({ "summary": self.summary }));
        if self.had_error { Exit::BadInput } else { exit }
    }
}

/// A record as one line for a person.
pub fn headline(record: &Record) -> String {
    let (verdict, style) = (record.outcome.verdict, verdict_style(record.outcome.verdict));
    let mut line = format!("{style}{:11}{style:#} {}: {}", verdict.name(), record.file, record.function.escape_debug());
    if record.pass.is_some() || record.extra.contains_key(FLAGS) {
        line += &format!(" [{}]", setting(record));
    }
    if let Some(reason) = &record.outcome.reason {
        line += &format!(": {reason}");
    }
    if let Some(instruction) = &record.outcome.instruction {
        line += &format!(", at `{}`", instruction.trim());
    }
    if let Some(states) = record.outcome.tested {
        line += &format!(" (no difference on {states} states)");
    }
    if let Ok(serde_json::Value::Array(names)) = serde_json::to_value(&record.outcome.assumes)
        && !names.is_empty()
    {
        line += &format!(" (assumes {})", names.iter().filter_map(|name| name.as_str()).collect::<Vec<_>>().join(", "));
    }
    line
}

/// The pass, the target and the flags of a record.
pub fn setting(record: &Record) -> String {
    let flags = record.extra.get(FLAGS).and_then(|flags| flags.as_array()).into_iter().flatten();
    let run = [record.pass.as_deref(), record.mcpu.as_deref(), Some(&record.mattr)].into_iter();
    let parts = run.chain(flags.map(|flag| flag.as_str())).flatten().filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(" ")
}

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Unchanged => Style::new(),
        _ if verdict.is_accepted() => AnsiColor::Green.on_default(),
        _ if verdict.is_alarm() => AnsiColor::Red.on_default().bold(),
        _ => AnsiColor::Yellow.on_default(),
    }
}
