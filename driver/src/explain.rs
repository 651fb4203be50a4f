//! A finding as text for a person.

use std::collections::HashSet;
use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use similar::{ChangeTag, TextDiff};
use waveproof_mir::Function;
use waveproof_refine::{Counterexample, NamedValue, Outcome, Reliance, TraceStep};

use crate::prove::Proved;

/// Results line up behind instructions up to this long.
const INSTRUCTION_WIDTH: usize = 88;
/// Lines of context around a change.
const CONTEXT: usize = 12;
/// Of a diff with more changed lines, only some are shown: those that the traces of a counterexample show.
const MOST_CHANGES: usize = 400;

/// The diff of the two functions and, for a refutation, the inputs, both traces and the difference. Without an
/// output, the input alone. With `color`, the text has ANSI styles.
pub fn explain(before: &Function, after: Option<&Function>, outcome: &Outcome, color: bool) -> String {
    let mut page = Page { text: String::new(), color };
    page.finding(before, after, outcome).expect("a string takes any text");
    page.text
}

/// An alarm of a whole compile: the state on which the IR and the finished code differ, then the guilty step's diff.
pub fn explain_compile(proved: &Proved, color: bool) -> String {
    let mut page = Page { text: String::new(), color };
    page.compile(proved).expect("a string takes any text");
    page.text.trim_start_matches('\n').to_owned()
}

struct Page {
    text: String,
    color: bool,
}

impl Page {
    fn line(&mut self, style: Style, text: impl fmt::Display) -> fmt::Result {
        let style = if self.color { style } else { Style::new() };
        writeln!(self.text, "{style}{text}{style:#}")
    }

    fn heading(&mut self, text: impl fmt::Display) -> fmt::Result {
        self.text.push('\n');
        self.line(Style::new().bold(), text)
    }

    fn finding(&mut self, before: &Function, after: Option<&Function>, outcome: &Outcome) -> fmt::Result {
        match after {
            Some(after) => self.diff(before, after, outcome)?,
            None => write!(self.text, "{}", before.display_body())?,
        }
        if let Some(counterexample) = &outcome.counterexample {
            self.counterexample(counterexample, [("Before", "before"), ("After", "after")])?;
        }
        for reliance in &outcome.relies_on {
            let why = match reliance {
                Reliance::InactiveLanes => "inactive lanes, which LLVM's liveness ignores",
                Reliance::MidBlockExecWrite => "a write to exec in mid-block, which some passes do not expect",
                Reliance::SignallingNan => "a signalling NaN, which LLVM often takes for a quiet one",
                Reliance::UndefinedBits => "bits beside a result, which LLVM leaves unspecified",
            };
            writeln!(self.text, "  Disputable: this relies on {why}.")?;
        }
        Ok(())
    }

    fn compile(&mut self, Proved { record, guilty, .. }: &Proved) -> fmt::Result {
        let is_whole = guilty.as_ref().is_none_or(|step| step.record.outcome != record.outcome);
        if let Some(example) = record.outcome.counterexample.as_ref().filter(|_| is_whole) {
            self.counterexample(example, [("The IR", "from the IR"), ("The code", "from the code")])?;
            if record.extra.contains_key(crate::prove::FOLDED) {
                writeln!(self.text, "  LLVM's constant folder agrees about the IR.")?;
            }
        }
        let Some((step, pair)) = guilty.as_ref().and_then(|step| Some((step, step.pair.as_ref()?))) else {
            return Ok(());
        };
        self.heading(format_args!("The first step at fault: {}", step.record.pass.as_deref().unwrap_or_default()))?;
        if is_whole {
            self.diff(&pair.before, &pair.after, &step.record.outcome)
        } else {
            self.finding(&pair.before, Some(&pair.after), &record.outcome)
        }
    }

    fn diff(&mut self, before: &Function, after: &Function, outcome: &Outcome) -> fmt::Result {
        let (mut before, mut after) = (code(before), code(after));
        let own = [own_lines(&before, &after), own_lines(&after, &before)];
        let count = own[0].len() + own[1].len();
        if count > MOST_CHANGES {
            let traces = outcome.counterexample.iter().flat_map(|example| example.before.iter().chain(&example.after));
            let traced = HashSet::<&str>::from_iter(traces.map(|step| gist(&step.instruction)));
            let is_shown = |line: &&str| traced.is_empty() || traced.contains(gist(line));
            [before, after] = own.map(|lines| lines.into_iter().filter(is_shown).take(MOST_CHANGES / 8).collect());
            self.line(Style::new().dimmed(), format_args!("   {count} lines differ, among them:"))?;
        }
        let diff = TextDiff::from_lines(&before, &after);
        for (index, group) in diff.grouped_ops(CONTEXT).iter().enumerate() {
            if index > 0 {
                self.line(Style::new().dimmed(), "   ...")?;
            }
            for change in group.iter().flat_map(|op| diff.iter_changes(op)) {
                let style = match change.tag() {
                    ChangeTag::Delete => AnsiColor::Red.on_default(),
                    ChangeTag::Insert => AnsiColor::Green.on_default(),
                    ChangeTag::Equal => Style::new(),
                };
                self.line(style, format!("{}{}", change.tag(), change.value()).trim_end())?;
            }
        }
        Ok(())
    }

    /// Each side has a heading, and a word that follows its value.
    fn counterexample(&mut self, example: &Counterexample, [ours, theirs]: [(&str, &str); 2]) -> fmt::Result {
        let difference = &example.difference;
        self.heading(if example.inputs.is_empty() { "Inputs: all 0" } else { "Inputs (all others are 0)" })?;
        for input in &example.inputs {
            writeln!(self.text, "  {}", assignment(input))?;
        }
        let lane = difference.lane.map_or(String::new(), |lane| format!(", lane {lane}"));
        let lengths = example.before.iter().chain(&example.after).map(|step| step.instruction.len());
        let width = lengths.filter(|length| *length <= INSTRUCTION_WIDTH).max().unwrap_or(0);
        for (side, trace) in [(ours.0, &example.before), (theirs.0, &example.after)] {
            self.heading(format_args!("{side}{lane}"))?;
            trace.iter().try_for_each(|step| self.step(step, width))?;
        }
        self.heading("Difference")?;
        let (place, before, after) = (&difference.place, &difference.before, &difference.after);
        self.line(
            AnsiColor::Red.on_default(),
            format_args!("  {place}{lane}: {before} {}, {after} {}", ours.1, theirs.1),
        )?;
        if !difference.differing_lanes.is_empty() {
            let (differing, active) = (ranges(&difference.differing_lanes), ranges(&difference.active_lanes));
            writeln!(self.text, "  lanes that differ: {differing}; active: {active}, of {}", example.wave_size)?;
        }
        Ok(())
    }

    fn step(&mut self, step: &TraceStep, width: usize) -> fmt::Result {
        if step.results.is_empty() {
            return writeln!(self.text, "  {}", step.instruction);
        }
        write!(self.text, "  {:width$}  ", step.instruction)?;
        let results: Vec<String> = step.results.iter().map(assignment).collect();
        self.line(AnsiColor::Cyan.on_default(), format_args!("; {}", results.join(", ")))
    }
}

/// The body without its lists of successors, which `llc` prints or leaves out as it likes.
fn code(function: &Function) -> String {
    function
        .display_body()
        .to_string()
        .split_inclusive('\n')
        .filter(|line| !line.starts_with("    successors:"))
        .collect()
}

/// Those that `other` lacks.
fn own_lines<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let other = HashSet::<&str>::from_iter(other.split_inclusive('\n'));
    text.split_inclusive('\n').filter(|line| !other.contains(line)).collect()
}

/// What a line of a body has in common with that of a trace, which shows no register class.
fn gist(line: &str) -> &str {
    line.split_once(" = ").map_or(line, |(_, rest)| rest).trim()
}

fn assignment(value: &NamedValue) -> String {
    format!("{} = {}", value.name, value.value)
}

/// `0-3, 7` for 0, 1, 2, 3, 7.
fn ranges(lanes: &[u32]) -> String {
    let runs = lanes.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    if lanes.is_empty() { "none".to_owned() } else { runs.collect::<Vec<_>>().join(", ") }
}
