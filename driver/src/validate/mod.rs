//! Validates passes and compiles on existing files, such as LLVM's own tests.

mod against;
mod baseline;
mod compiles;
mod flags;
mod lit;
mod run_line;
mod stronger;
mod work;

use std::collections::{HashMap, HashSet};

pub use against::Change;
pub use baseline::{Baseline, BaselineError};
pub use compiles::Compiles;
use rayon::prelude::*;
pub use run_line::{CompileRun, LlcCommand, NONE as NO_RUN_LINE, PassRun, first_compile};
use serde::Serialize;
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module, ParseError, Source};
use waveproof_refine::{Outcome, Verdict};
use waveproof_search::{Options, Prover};

use self::stronger::{Variant, Written};
pub use crate::files::mir_files;
use crate::judge::{Judge, JudgeError, PassSpec, Transformed, refuse_truncated};
use crate::llc::{Llc, LlcError, Unit};
use crate::record::Record;

/// Functions that go to `llc` at once, which needs some 200 KB for each.
const BATCH: usize = 500;
/// For built-in passes that make random choices.
const SEED: u64 = 0;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ValidateError {
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error("{file}: {cause}")]
    Judge { file: String, cause: JudgeError },
}

/// The verdict on one function and pass run.
#[derive(Clone, Debug)]
pub struct Checked {
    pub record: Record,
    pub target: Target,
    /// What the verdict is about: the function as written, or strengthened. Absent if the pass changed nothing.
    pub before: Option<Function>,
    pub after: Option<Function>,
    /// For an alarm of a whole compile, which is about more than one pair: its explanation, with ANSI styles.
    pub story: Option<String>,
}

/// A RUN line that is not checked.
#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    pub file: String,
    /// 0 where the whole file is skipped, as for want of a RUN line.
    pub line: u32,
    #[serde(rename = "skipped")]
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct FileReport {
    pub checked: Vec<Checked>,
    pub skipped: Vec<Skipped>,
    /// Functions and pass runs that are not checked, because the two builds give the same output.
    pub identical: u64,
}

#[derive(Clone, Debug)]
pub struct Validator {
    pub options: Options,
    /// Off, functions are checked only as written.
    pub strengthen: bool,
    /// An older build of `llc`. Only the functions on which it gives another output are checked.
    pub against: Option<Llc>,
}

impl FileReport {
    pub fn skipping(file: &str, line: u32, reason: impl Into<String>) -> FileReport {
        let skipped = vec![Skipped { file: file.to_owned(), line, reason: reason.into() }];
        FileReport { skipped, ..FileReport::default() }
    }

    fn joined(mut self, other: FileReport) -> FileReport {
        self.checked.extend(other.checked);
        self.skipped.extend(other.skipped);
        FileReport { identical: self.identical + other.identical, ..self }
    }
}

impl Checked {
    /// Notes the verdict of an older build.
    fn compared_with(self, earlier: &Checked) -> Checked {
        let (old, new) = (earlier.record.outcome.verdict, self.record.outcome.verdict);
        let record = self.record.with("change", Change::of(old, new).name()).with(OLD_VERDICT, old.name());
        Checked { record, ..self }
    }

    /// Present if the check was against an older build.
    pub fn change(&self) -> Option<Change> {
        let old = serde_json::from_value(self.record.extra.get(OLD_VERDICT)?.clone()).ok()?;
        Some(Change::of(old, self.record.outcome.verdict))
    }
}

const OLD_VERDICT: &str = "old_verdict";
/// The field of a record that lists the further flags of a compile. Only tests of IR have it.
pub const FLAGS: &str = "flags";

/// A file that has been read, and what is known of it so far.
struct TestFile<'a> {
    name: &'a str,
    source: Source<'a>,
    module: Module,
    /// By setting, function and output. Many files run one pass under both pass managers.
    settled: HashMap<(String, usize, String), Checked>,
    /// See [`FileReport::identical`].
    identical: u64,
}

impl<'a> TestFile<'a> {
    fn read(text: &'a str, name: &'a str) -> Result<TestFile<'a>, ParseError> {
        let source = Source::new(text, name);
        Ok(TestFile { name, module: source.module()?, source, settled: HashMap::new(), identical: 0 })
    }

    /// One result for each function.
    fn transform(&self, judge: &Judge) -> Result<Vec<Transformed>, JudgeError> {
        // The pass gets the user's own text, in which even the order of the register table may matter.
        let units = self.module.functions.iter().zip(&self.source.documents).map(|(function, document)| {
            let lines = document.text.lines().flat_map(|line| [line.trim_end(), "\n"]);
            Unit { function, text: ["---\n"].into_iter().chain(lines).chain(["...\n"]).collect() }
        });
        let units: Vec<Unit> = units.collect();
        let batches: Result<Vec<_>, _> =
            units.par_chunks(BATCH).map(|units| judge.transform_units(units, SEED)).collect();
        Ok(batches?.into_iter().flatten().collect())
    }
}

impl Validator {
    /// Checks `text`, the contents of the file `name`, under each of its RUN lines.
    pub fn run_lines(&self, llc: &Llc, name: &str, text: &str) -> Result<FileReport, ValidateError> {
        let lines = run_line::read(text, &lit::Features::of(llc.banner()), LlcCommand::passes);
        let skip = |line, reason| Skipped { file: name.to_owned(), line, reason };
        let mut report = FileReport::default();
        if lines.is_empty() {
            Module::parse(text, name)?;
            report.skipped.push(skip(0, NO_RUN_LINE.to_owned()));
        }
        // The tests of llc's own errors are not valid MIR, and all their lines are skipped.
        let mut file = lines.iter().any(|line| line.run.is_ok()).then(|| TestFile::read(text, name)).transpose()?;
        let mut seen = HashSet::new();
        for line in lines {
            let checked = match (line.run, &mut file) {
                (Ok(run), Some(file)) if seen.insert((setting(&run), run.selection.clone())) => {
                    self.llc_run(llc, &run, file)
                }
                (Ok(_), _) => continue,
                (Err(reason), _) => {
                    report.skipped.push(skip(line.line, reason));
                    continue;
                }
            };
            match checked {
                Ok(checked) => report.checked.extend(
                    checked
                        .into_iter()
                        .map(|checked| Checked { record: checked.record.with("run_line", line.line), ..checked }),
                ),
                Err(JudgeError::Llc(refusal @ LlcError::Refused { .. })) => {
                    report.skipped.push(skip(line.line, refusal.to_string()))
                }
                Err(cause) => return Err(ValidateError::Judge { file: name.to_owned(), cause }),
            }
        }
        report.identical = file.map_or(0, |file| file.identical);
        Ok(report)
    }

    /// Checks `text` under one `llc` command.
    pub fn command(&self, llc: &Llc, run: &PassRun, name: &str, text: &str) -> Result<Vec<Checked>, ValidateError> {
        let checked = self.llc_run(llc, run, &mut TestFile::read(text, name)?);
        checked.map_err(|cause| ValidateError::Judge { file: name.to_owned(), cause })
    }

    /// Checks `text` under `judge`, which runs `pass`.
    pub fn pass(&self, judge: &Judge, pass: &PassSpec, name: &str, text: &str) -> Result<FileReport, ValidateError> {
        let mut file = TestFile::read(text, name)?;
        refuse_truncated(text, &file.module, name, judge.target())?;
        let old = self.against.as_ref().map(|old| Judge::new(pass, judge.target(), || Ok(old.clone())));
        let checked = old.transpose().and_then(|old| self.run(judge, old.as_ref(), pass, "", &mut file));
        let checked = checked.map_err(|cause| ValidateError::Judge { file: name.to_owned(), cause })?;
        Ok(FileReport { checked, skipped: Vec::new(), identical: file.identical })
    }

    fn llc_run(&self, llc: &Llc, run: &PassRun, file: &mut TestFile) -> Result<Vec<Checked>, JudgeError> {
        let flags = [&run.selection[..], &run.tuning].concat();
        let judge = |llc: &Llc| Judge::of_llc(llc.clone(), &run.pass, flags.clone(), &run.target);
        self.run(&judge(llc), self.against.as_ref().map(judge).as_ref(), &run.pass, &setting(run), file)
    }

    fn run(
        &self,
        judge: &Judge,
        old: Option<&Judge>,
        pass: &PassSpec,
        setting: &str,
        file: &mut TestFile,
    ) -> Result<Vec<Checked>, JudgeError> {
        let judge = judge.with_ir(file.module.ir.as_deref());
        let Some(old) = old.map(|old| old.with_ir(file.module.ir.as_deref())) else {
            let results: Vec<_> = file.transform(&judge)?.into_iter().enumerate().collect();
            return self.check(&judge, pass, setting, file, &results);
        };
        // A patch may add or remove a pass or a flag. A line that only one build refuses differs in every function.
        let declined = |message: String| vec![Transformed::Declined { reason: message }; file.module.functions.len()];
        let (results, old_results) = match rayon::join(|| file.transform(&judge), || file.transform(&old)) {
            (Ok(new), Err(JudgeError::Llc(LlcError::Refused { message, .. }))) => (new, declined(message)),
            (Err(JudgeError::Llc(LlcError::Refused { message, .. })), Ok(old)) => (declined(message), old),
            (new, old) => (new?, old?),
        };
        let pairs = results.into_iter().zip(old_results).enumerate();
        let (results, old_results): (Vec<_>, Vec<_>) = pairs
            .filter(|(_, (new, old))| against::differ(old, new))
            .map(|(index, (new, old))| ((index, new), (index, old)))
            .unzip();
        file.identical += (file.module.functions.len() - results.len()) as u64;
        let earlier = self.check(&old, pass, &format!("old {setting}"), file, &old_results)?;
        let pairs = self.check(&judge, pass, setting, file, &results)?.into_iter().zip(&earlier);
        Ok(pairs.map(|(checked, earlier)| checked.compared_with(earlier)).collect())
    }

    /// Gives a verdict on each of `results`, which come with the positions of their functions.
    fn check(
        &self,
        judge: &Judge,
        pass: &PassSpec,
        setting: &str,
        file: &mut TestFile,
        results: &[(usize, Transformed)],
    ) -> Result<Vec<Checked>, JudgeError> {
        let key = |(index, result): &(usize, Transformed)| match result {
            Transformed::Changed(after) => Some((setting.to_owned(), *index, after.to_string())),
            _ => None,
        };
        let keys: Vec<_> = results.iter().map(key).collect();
        let settled = |at: usize| file.settled.get(keys[at].as_ref()?);
        let written = |at: usize| (&file.module.functions[results[at].0], &results[at].1);
        let prover = || Prover::new(self.options.clone());

        let as_written = |prover: &mut Prover, at: usize| {
            let (before, result) = written(at);
            let decide = || checked(judge, file.name, before, result, judge.decide(prover, before, result));
            settled(at).cloned().unwrap_or_else(decide)
        };
        let mut all: Vec<Checked> = (0..results.len()).into_par_iter().map_init(prover, as_written).collect();

        let is_fresh = |at: &usize| self.strengthen && keys[*at].is_some() && settled(*at).is_none();
        let open = (0..results.len()).filter(is_fresh).filter_map(|at| {
            let ((before, result), verdict) = (written(at), all[at].record.outcome.verdict);
            Some((at, Written { before, after: result.after()?, verdict })).filter(|_| !verdict.is_alarm())
        });
        let (places, open): (Vec<_>, Vec<_>) = open.unzip();
        let variants: Result<Vec<_>, _> =
            open.par_chunks(BATCH).map(|open| stronger::variants(judge, pass, open, SEED)).collect();
        let variants: Vec<Vec<Variant>> = variants?.into_iter().flatten().collect();
        let strengthened = |prover: &mut Prover, (written, variants): (&Written, &Vec<Variant>)| {
            let (variant, outcome) = stronger::best(judge, prover, written.verdict, variants)?;
            let checked = checked(judge, file.name, &variant.before, &variant.result, outcome);
            Some(Checked { record: checked.record.with("strengthened", true), ..checked })
        };
        let better: Vec<_> = open.par_iter().zip(&variants).map_init(prover, strengthened).collect();
        for (at, better) in places.into_iter().zip(better).filter_map(|(at, better)| Some((at, better?))) {
            all[at] = better;
        }

        all.iter_mut().for_each(|checked| checked.record.pass = Some(pass.to_string()));
        file.settled.extend(keys.into_iter().zip(&all).filter_map(|(key, checked)| Some((key?, checked.clone()))));
        Ok(all)
    }
}

/// All that a run depends on, but for its passes.
fn setting(run: &PassRun) -> String {
    [Llc::target_args(&run.target), run.tuning.clone()].concat().join(" ")
}

fn checked(judge: &Judge, file: &str, before: &Function, result: &Transformed, outcome: Outcome) -> Checked {
    Checked {
        before: (outcome.verdict != Verdict::Unchanged).then(|| before.clone()),
        after: result.after().cloned(),
        record: Record::new(file, &before.name, judge.target(), outcome),
        target: judge.target().clone(),
        story: None,
    }
}
