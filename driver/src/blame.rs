//! Finds the machine pass that miscompiles an IR module.
//!
//! One compile with dumps tells which pass instances change which functions. One more compile for each of those,
//! stopped there, gives the MIR; what a pass leaves is what the next one that changes anything starts from.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;
use waveproof_isa::target::Target;
use waveproof_mir::{Document, Source};
use waveproof_smt::{Options, Outcome, Prover, Verdict};

use crate::judge::{Judge, PassSpec, Transformed};
use crate::llc::{Llc, LlcError};
use crate::record::Record;
use crate::validate::Checked;

const SELECTORS: [&str; 3] = ["amdgpu-isel", "instruction-select", "reset-machine-function"];

/// Analyses that touch the function. The pass manager schedules them itself, so `llc` cannot stop at them.
const ANALYSES: [&str; 5] =
    ["livevars", "liveintervals", "livedebugvars", "slotindexes", "unreachable-mbb-elimination"];

/// The first release whose `-print-changed` covers machine passes.
const PRINTS_CHANGES: u32 = 16;

/// The `instance`th run of a pass in the pipeline, from 0, as `-stop-after` counts.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Step {
    pass: String,
    instance: u32,
    changed: BTreeSet<String>,
}

impl Step {
    fn stop(&self, when: &str) -> String {
        format!("-stop-{when}={},{}", self.pass, self.instance)
    }
}

/// One IR module and how to compile it.
pub struct Compile<'a> {
    pub llc: &'a Llc,
    pub target: &'a Target,
    /// Further flags, such as `-O3`.
    pub flags: &'a [String],
    pub file: &'a str,
    pub ir: &'a str,
}

impl Compile<'_> {
    /// Checks each machine pass after instruction selection on each function that it changes, in pipeline order.
    /// Each record has the pass's `instance`.
    pub fn check(&self, options: &Options) -> Result<Vec<Checked>, LlcError> {
        let Survey { steps, invalid, crash } = self.survey()?;
        let is_checked = |step: &Step| !ANALYSES.contains(&step.pass.as_str());
        let mut stops = Vec::new();
        let mut pairs = Vec::new();
        for (index, step) in steps.iter().enumerate().filter(|(_, step)| is_checked(step)) {
            if index == 0 || !is_checked(&steps[index - 1]) {
                stops.push(step.stop("before"));
            }
            stops.push(step.stop("after"));
            pairs.push((step, stops.len() - 2));
        }
        let snapshots: Vec<_> = stops.par_iter().map(|stop| self.snapshot(stop)).collect::<Result<_, _>>()?;
        let check =
            |&(step, at): &(&Step, usize)| self.check_step(step, &snapshots[at..at + 2], invalid.as_ref(), options);
        Ok(pairs.par_iter().flat_map(check).chain(crash).collect())
    }

    fn args(&self, more: &[&str]) -> Vec<String> {
        let more = more.iter().map(|arg| arg.to_string());
        Llc::target_args(self.target).into_iter().chain(self.flags.iter().cloned()).chain(more).collect()
    }

    fn survey(&self) -> Result<Survey, LlcError> {
        let dumps = if self.llc.release() >= PRINTS_CHANGES { "-print-changed" } else { "-print-after-all" };
        let compile = |verify| self.llc.compile(&self.args(&[dumps, verify, "-o", "-"]), self.ir);
        let mut finished = compile("-verify-machineinstrs=1")?;
        let mut invalid = None;
        if let Some(complaint) = finished.verifier_complaint() {
            invalid = read_dumps(&finished.stderr).last.map(|(function, step)| Invalid { function, step, complaint });
            finished = compile("-verify-machineinstrs=0")?;
        }
        let Dumps { steps, last } = read_dumps(&finished.stderr);
        if finished.status.success() {
            return Ok(Survey { steps, invalid, crash: None });
        }
        let Some((function, pass, reason)) = finished.crash().filter(|_| last.is_some()) else {
            return Err(self.llc.refused(finished.complaint().replace("<stdin>", self.file)));
        };
        let record = Record::new(self.file, function, self.target, Outcome::because(Verdict::Crashed, reason));
        let crash = Checked { record: record.with_pass(pass), target: self.target.clone(), before: None, after: None };
        Ok(Survey { steps, invalid, crash: Some(crash) })
    }

    /// The MIR at `stop`, or why there is none.
    fn snapshot(&self, stop: &str) -> Result<Result<String, String>, LlcError> {
        let finished = self.llc.compile(&self.args(&[stop, "-simplify-mir", "-o", "-"]), self.ir)?;
        Ok(if finished.status.success() { Ok(finished.stdout) } else { Err(finished.complaint()) })
    }

    fn check_step(
        &self,
        step: &Step,
        texts: &[Result<String, String>],
        invalid: Option<&Invalid>,
        options: &Options,
    ) -> Vec<Checked> {
        let judge = Judge::of_llc(self.llc.clone(), &PassSpec::Llc(step.pass.clone()), Vec::new(), self.target);
        let snapshots: Vec<_> = texts.iter().map(|text| text.as_deref().map(Snapshot::new)).collect();
        let check = |prover: &mut Prover, name: &String| {
            let read = |side: usize| snapshots[side].as_ref().map_err(|why| why.to_string())?.function(name);
            let (outcome, before, after) = match read(0).and_then(|before| Ok((before, read(1)?))) {
                Err(why) => (Outcome::because(Verdict::Unsupported, format!("llc: {why}")), None, None),
                Ok((before, after)) => {
                    let is_here = |at: &&Invalid| at.function == *name && at.step == (step.pass.clone(), step.instance);
                    let result = match invalid.filter(is_here) {
                        Some(at) => Transformed::Invalid { after: Some(after), reason: at.complaint.clone() },
                        None => Transformed::of(&before, after),
                    };
                    (judge.decide(prover, &before, &result), Some(before), result.into_after())
                }
            };
            let record = Record::new(self.file, name, self.target, outcome).with_pass(&step.pass);
            Checked { record: record.with("instance", step.instance), target: judge.target().clone(), before, after }
        };
        let checked = step.changed.par_iter().map_init(|| Prover::new(options.clone()), check);
        checked.filter(|checked| checked.record.outcome.verdict != Verdict::Unchanged).collect()
    }
}

struct Survey {
    /// Those that change something.
    steps: Vec<Step>,
    /// The first output that the verifier rejects.
    invalid: Option<Invalid>,
    crash: Option<Checked>,
}

struct Invalid {
    function: String,
    step: (String, u32),
    complaint: String,
}

struct Snapshot<'a> {
    source: Source<'a>,
    documents: HashMap<String, Document<'a>>,
}

impl<'a> Snapshot<'a> {
    fn new(text: &'a str) -> Snapshot<'a> {
        let source = Source::new(text, "<output>");
        let documents = source.documents.iter().filter_map(|document| Some((document.name()?, *document))).collect();
        Snapshot { source, documents }
    }

    fn function(&self, name: &str) -> Result<waveproof_mir::Function, String> {
        let document = self.documents.get(name).ok_or("the function is missing from the output")?;
        self.source.parse(document).map_err(|error| format!("unreadable output: {}", error.message))
    }
}

struct Dumps {
    /// In pipeline order, after instruction selection.
    steps: Vec<Step>,
    /// The function and step of the last dump.
    last: Option<(String, (String, u32))>,
}

/// What is known of one function while its dumps are read.
#[derive(Default)]
struct Progress<'a> {
    position: usize,
    runs: HashMap<&'a str, u32>,
    is_selected: bool,
    code: String,
}

fn read_dumps(stderr: &str) -> Dumps {
    let mut functions = HashMap::<&str, Progress>::new();
    let mut steps = std::collections::BTreeMap::<usize, Step>::new();
    let mut last = None;
    for dump in stderr.split("*** IR Dump After ").skip(1) {
        let (heading, text) = dump.split_once('\n').unwrap_or((dump, ""));
        let code = text.strip_prefix("# Machine code for function ").and_then(|text| text.split_once('\n'));
        let Some((pass, name)) = pass_and_function(heading, code.map(|(title, _)| title)) else { continue };
        let progress = functions.entry(name).or_default();
        let instance = *progress.runs.entry(pass).and_modify(|runs| *runs += 1).or_default();
        progress.position += 1;
        last = Some((name.to_owned(), (pass.to_owned(), instance)));
        let code = code.map(|(_, code)| essence(code)).filter(|code| *code != progress.code);
        if SELECTORS.contains(&pass) {
            progress.is_selected = true;
        } else if code.is_some() && progress.is_selected {
            let step = || Step { pass: pass.to_owned(), instance, changed: BTreeSet::new() };
            steps.entry(progress.position).or_insert_with(step).changed.insert(name.to_owned());
        }
        if let Some(code) = code {
            progress.code = code;
        }
    }
    Dumps { steps: steps.into_values().collect(), last }
}

/// Reads `Name (pass) on f omitted because no change ***`, or `Name (pass) ...` above a dump titled `f: properties`.
fn pass_and_function<'a>(heading: &'a str, title: Option<&'a str>) -> Option<(&'a str, &'a str)> {
    let (pass, rest) = heading.split_once(") on ").or_else(|| heading.split_once(") ***"))?;
    let name = match title {
        Some(title) => title.rsplit_once(':')?.0,
        None => rest.strip_suffix(" omitted because no change ***")?,
    };
    Some((pass.rsplit_once('(')?.1, name))
}

/// A dump without its slot indexes and liveness flags.
fn essence(code: &str) -> String {
    let code = code.split("# End machine code").next().unwrap_or(code);
    let lines = code.lines().flat_map(|line| line.split_once('\t').map_or(line, |(_, rest)| rest).split_whitespace());
    lines.filter(|word| !matches!(*word, "killed" | "dead" | "renamable")).collect()
}
