//! Validates tests of LLVM IR. Each RUN line is one whole compile.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;
use waveproof_mir::{Document, Source};
use waveproof_refine::{Outcome, Verdict};
use waveproof_search::Options;

use super::run_line::{self, CompileRun, RunLine};
use super::{Checked, FileReport, Skipped, ValidateError, lit};
use crate::blame::{Blame, BlameError, Blamed, Scope};
use crate::explain::explain_compile;
use crate::llc::{Death, Llc, LlcError};
use crate::prove::{Proof, Proved, Steps};
use crate::record::Record;
use crate::trace::Compile;

/// How compiles are checked.
#[derive(Clone, Copy)]
pub struct Compiles<'a> {
    pub llc: &'a Llc,
    /// An older build. Only the functions whose finished code differs are checked.
    pub against: Option<&'a Llc>,
    pub options: &'a Options,
    pub steps: Steps,
    /// If there are any, their steps are checked in place of the whole compile.
    pub passes: &'a [String],
}

/// What became of a compile, before any proof.
#[derive(PartialEq)]
enum Emitted {
    /// The text of each function's finished code.
    Code(BTreeMap<String, String>),
    /// An ordinary error.
    Refused(String),
    Died(Death),
}

impl Emitted {
    fn of(compile: &Compile) -> Result<Emitted, LlcError> {
        let done = match compile.run(&[&compile.llc.last_stop(), "-simplify-mir"], compile.ir) {
            Err(LlcError::Refused { message, .. }) => return Ok(Emitted::Refused(message)),
            done => done?,
        };
        if let Some(death) = done.death() {
            return Ok(Emitted::Died(death));
        } else if !done.status.success() {
            compile.llc.check_refusal(&done)?;
            return Ok(Emitted::Refused(done.complaint().replace("<stdin>", compile.file)));
        }
        let entry = |document: &Document| Some((document.name()?, document.text.to_owned()));
        Ok(Emitted::Code(Source::new(done.mir()?, "<output>").documents.iter().filter_map(entry).collect()))
    }
}

impl Compiles<'_> {
    /// Checks `ir`, the contents of the file `name`, under each of its RUN lines.
    pub fn run_lines(&self, name: &str, ir: &str) -> Result<FileReport, ValidateError> {
        let mut lines = run_line::read(ir, &lit::Features::of(self.llc.banner()), |command| command.compile(ir));
        if lines.is_empty() {
            return Ok(FileReport::skipping(name, 0, run_line::NONE));
        }
        let mut seen = HashSet::new();
        lines.retain(|line| line.run.iter().all(|run| seen.insert((Llc::target_args(&run.target), run.flags.clone()))));
        let check = |RunLine { line, run }: RunLine<CompileRun>| {
            let mut report = match run {
                Ok(run) => self.command(&run, name, ir)?,
                Err(reason) => FileReport::skipping(name, line, reason),
            };
            report.skipped.iter_mut().for_each(|skipped: &mut Skipped| skipped.line = line);
            report.checked.iter_mut().for_each(|it| _ = it.record.extra.insert("run_line".into(), line.into()));
            Ok(report)
        };
        let reports: Result<Vec<_>, ValidateError> = lines.into_par_iter().map(check).collect();
        Ok(reports?.into_iter().fold(FileReport::default(), FileReport::joined))
    }

    /// Checks `ir` under one `llc` command. If `llc` refuses that, it is skipped as line 0.
    pub fn command(&self, run: &CompileRun, name: &str, ir: &str) -> Result<FileReport, ValidateError> {
        if Source::defined_in(ir).is_empty() {
            return Ok(FileReport::skipping(name, 0, "no function of LLVM IR is defined"));
        }
        let compile = Compile { llc: self.llc, target: &run.target, flags: &run.flags, file: name, ir };
        let report = match self.against {
            Some(llc) => self.compare(&compile, &Compile { llc, ..compile }),
            None => self.check(&compile, None).map(|checked| FileReport { checked, ..FileReport::default() }),
        };
        match report {
            Ok(mut report) => {
                let records = report.checked.iter_mut().map(|checked| &mut checked.record);
                records.for_each(|record| _ = record.extra.insert(super::FLAGS.into(), run.flags.clone().into()));
                Ok(report)
            }
            Err(refusal @ LlcError::Refused { .. }) => Ok(FileReport::skipping(name, 0, refusal.to_string())),
            Err(cause) => Err(ValidateError::Judge { file: name.to_owned(), cause: cause.into() }),
        }
    }

    fn compare(&self, new: &Compile, old: &Compile) -> Result<FileReport, LlcError> {
        let (ours, theirs) = rayon::join(|| Emitted::of(new), || Emitted::of(old));
        let (mut names, mut identical) = (Source::defined_in(new.ir), 0);
        match (ours?, theirs?) {
            (Emitted::Code(ours), Emitted::Code(theirs)) => {
                let added = Vec::from_iter(ours.keys().filter(|name| !names.contains(name)).cloned());
                names.extend(added);
                identical = names.extract_if(.., |name| ours.get(name) == theirs.get(name)).count() as u64;
            }
            (Emitted::Refused(message), Emitted::Refused(_)) => return Err(new.llc.refused(message)),
            (Emitted::Died(ours), Emitted::Died(theirs)) if ours == theirs => {
                return Err(new.llc.refused(format!("both builds crash: {}", ours.reason)));
            }
            _ => {}
        }
        // A line that only one build refuses differs in every function.
        let check = |compile: &Compile, steps| match (Compiles { steps, ..*self }).check(compile, Some(&names)) {
            Err(LlcError::Refused { message, .. }) => {
                let outcome = Outcome::because(Verdict::Unsupported, format!("llc: {message}"));
                Ok(names.iter().map(|name| bare(compile, name, outcome.clone())).collect())
            }
            checked => checked,
        };
        let ours = check(new, self.steps)?;
        // Steps cost most, and those of the old build can change the status only by excusing an alarm.
        let has_alarm = ours.iter().any(|checked| checked.record.outcome.verdict.is_alarm());
        let theirs = check(old, if has_alarm { self.steps } else { Steps::Never })?;
        let checked = ours.into_iter().zip(theirs).map(|(ours, theirs)| ours.compared_with(&theirs)).collect();
        Ok(FileReport { checked, skipped: Vec::new(), identical })
    }

    /// The verdicts on every function, or else exactly one on each of `wanted`.
    fn check(&self, compile: &Compile, wanted: Option<&[String]>) -> Result<Vec<Checked>, LlcError> {
        let checked = match wanted {
            Some([]) => Ok(Vec::new()),
            _ if self.passes.is_empty() => self.whole(compile, wanted),
            _ => self.steps_of_passes(compile, wanted),
        };
        match checked {
            Ok(checked) => Ok(checked),
            // A crash before the first machine pass leaves no step to follow, and must not pass for a refusal.
            Err(BlameError::Llc(refusal @ LlcError::Refused { .. })) => match Emitted::of(compile)? {
                Emitted::Died(death) => {
                    let names = wanted.map_or_else(|| Source::defined_in(compile.ir), <[_]>::to_vec);
                    let culprit = death.function.as_ref().filter(|function| names.contains(function));
                    Ok(names.iter().map(|name| after_crash(compile, name, culprit, &death)).collect())
                }
                _ => Err(refusal),
            },
            Err(BlameError::Llc(error)) => Err(error),
            Err(BlameError::NoPass { name, .. }) => {
                Err(compile.llc.refused(format!("no pass `{name}` runs in this compile")))
            }
            Err(other) => Err(compile.llc.refused(other.to_string())),
        }
    }

    fn whole(&self, compile: &Compile, wanted: Option<&[String]>) -> Result<Vec<Checked>, BlameError> {
        let proof = Proof::new(compile)?;
        let checked = |proved: Proved| {
            let story = proved.record.outcome.verdict.is_alarm().then(|| explain_compile(&proved, true));
            Checked { record: proved.record, target: compile.target.clone(), before: None, after: None, story }
        };
        let names = wanted.map_or_else(|| proof.functions(), <[_]>::to_vec);
        Ok(proof.check_all(&names, self.options, self.steps, &|| ()).into_iter().map(checked).collect())
    }

    fn steps_of_passes(&self, compile: &Compile, wanted: Option<&[String]>) -> Result<Vec<Checked>, BlameError> {
        let blame = Blame::new(compile, Scope { functions: &[], passes: self.passes })?;
        let checked = |Blamed { mut record, pair, .. }: Blamed| {
            record.pass.get_or_insert_with(|| self.passes.join(","));
            let shown = pair.filter(|_| record.outcome.verdict.is_alarm());
            let (before, after) = shown.map(|pair| ((*pair.before).clone(), (*pair.after).clone())).unzip();
            Checked { record, target: compile.target.clone(), before, after, story: None }
        };
        let check = |name: &String| {
            let mut steps = blame.check(name, self.options);
            if wanted.is_some() {
                steps.sort_by_key(|step| mildness(step.record.outcome.verdict));
                steps.truncate(1);
            }
            steps.into_iter().map(checked)
        };
        Ok(wanted.map_or_else(|| blame.functions(), <[_]>::to_vec).par_iter().flat_map_iter(check).collect())
    }
}

/// Orders alarms first, then open verdicts.
fn mildness(verdict: Verdict) -> impl Ord {
    (!verdict.is_alarm(), verdict.is_accepted(), verdict == Verdict::Unchanged)
}

fn bare(compile: &Compile, name: &str, outcome: Outcome) -> Checked {
    let record = Record::new(compile.file, name, compile.target, outcome);
    Checked { record, target: compile.target.clone(), before: None, after: None, story: None }
}

/// Without a culprit, the crash counts against every function.
fn after_crash(compile: &Compile, name: &str, culprit: Option<&String>, death: &Death) -> Checked {
    if culprit.is_some_and(|culprit| culprit != name) {
        return bare(compile, name, Outcome::because(Verdict::Unsupported, "llc crashes on another function"));
    }
    let mut checked = bare(compile, name, Outcome::because(Verdict::Crashed, &death.reason));
    checked.record.pass.clone_from(&death.pass);
    checked
}
