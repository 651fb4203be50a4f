//! Validates passes on existing MIR files, such as LLVM's own tests.

mod baseline;
mod flags;
mod run_line;
mod stronger;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

pub use baseline::{Baseline, BaselineError};
use rayon::prelude::*;
pub use run_line::PassRun;
use serde::Serialize;
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module, ParseError, Source};
use waveproof_smt::{Options, Outcome, Prover, Verdict};

use self::stronger::Variant;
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
}

/// A RUN line that is not checked.
#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    pub file: String,
    /// 0 for a file without any RUN line for `llc`.
    pub line: u32,
    #[serde(rename = "skipped")]
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct FileReport {
    pub checked: Vec<Checked>,
    pub skipped: Vec<Skipped>,
}

/// `path` if it is a file, or else the `.mir` files below it, sorted.
pub fn mir_files(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let entry = entry?;
        if !entry.path().is_dir() && (entry.depth() == 0 || entry.path().extension().is_some_and(|end| end == "mir")) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

#[derive(Clone, Debug)]
pub struct Validator {
    pub options: Options,
    /// Off, functions are checked only as written.
    pub strengthen: bool,
}

/// A file that has been read, and what is known of it so far.
struct TestFile<'a> {
    name: &'a str,
    source: Source<'a>,
    module: Module,
    /// By setting, function and output. Many files run one pass under both pass managers.
    settled: HashMap<(String, usize, String), Checked>,
}

impl<'a> TestFile<'a> {
    fn read(text: &'a str, name: &'a str) -> Result<TestFile<'a>, ParseError> {
        let source = Source::new(text, name);
        Ok(TestFile { name, module: source.module()?, source, settled: HashMap::new() })
    }
}

impl Validator {
    /// Checks `text`, the contents of the file `name`, under each of its RUN lines.
    pub fn run_lines(&self, llc: &Llc, name: &str, text: &str) -> Result<FileReport, ValidateError> {
        let lines = run_line::read(text);
        let skip = |line, reason| Skipped { file: name.to_owned(), line, reason };
        let mut report = FileReport::default();
        if lines.is_empty() {
            Module::parse(text, name)?;
            report.skipped.push(skip(0, "no RUN line runs llc".to_owned()));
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
        Ok(report)
    }

    /// Checks `text` under one `llc` command.
    pub fn command(&self, llc: &Llc, run: &PassRun, name: &str, text: &str) -> Result<Vec<Checked>, ValidateError> {
        let checked = self.llc_run(llc, run, &mut TestFile::read(text, name)?);
        checked.map_err(|cause| ValidateError::Judge { file: name.to_owned(), cause })
    }

    /// Checks `text` under `judge`, which runs `pass`.
    pub fn pass(&self, judge: &Judge, pass: &PassSpec, name: &str, text: &str) -> Result<Vec<Checked>, ValidateError> {
        let mut file = TestFile::read(text, name)?;
        refuse_truncated(text, &file.module, name, judge.target())?;
        let checked = self.run(judge, pass, "", &mut file);
        checked.map_err(|cause| ValidateError::Judge { file: name.to_owned(), cause })
    }

    fn llc_run(&self, llc: &Llc, run: &PassRun, file: &mut TestFile) -> Result<Vec<Checked>, JudgeError> {
        let judge = Judge::of_llc(llc.clone(), &run.pass, [&run.selection[..], &run.tuning].concat(), &run.target);
        self.run(&judge, &run.pass, &setting(run), file)
    }

    fn run(
        &self,
        judge: &Judge,
        pass: &PassSpec,
        setting: &str,
        file: &mut TestFile,
    ) -> Result<Vec<Checked>, JudgeError> {
        let judge = judge.with_ir(file.module.ir.as_deref());
        let functions = &file.module.functions;
        // The pass gets the user's own text, in which even the order of the register table may matter.
        let units = functions.iter().zip(&file.source.documents).map(|(function, document)| {
            let lines = document.text.lines().flat_map(|line| [line.trim_end(), "\n"]);
            Unit { function, text: ["---\n"].into_iter().chain(lines).chain(["...\n"]).collect() }
        });
        let units: Vec<Unit> = units.collect();
        let batches: Result<Vec<_>, _> =
            units.par_chunks(BATCH).map(|units| judge.transform_units(units, SEED)).collect();
        let results: Vec<Transformed> = batches?.into_iter().flatten().collect();

        let key = |index: usize| match &results[index] {
            Transformed::Changed(after) if !judge.is_timing() => Some((setting.to_owned(), index, after.to_string())),
            _ => None,
        };
        let keys: Vec<_> = (0..results.len()).map(key).collect();
        let is_new = |index: &usize| keys[*index].as_ref().is_some_and(|key| !file.settled.contains_key(key));
        let fresh: Vec<usize> = (0..results.len()).filter(|index| self.strengthen && is_new(index)).collect();
        let pairs: Vec<_> =
            fresh.iter().filter_map(|&index| Some((&functions[index], results[index].after()?))).collect();
        let variants: Result<Vec<_>, _> =
            pairs.par_chunks(BATCH).map(|pairs| stronger::variants(&judge, pass, pairs, SEED)).collect();
        let variants: HashMap<usize, Vec<Variant>> = fresh.into_iter().zip(variants?.into_iter().flatten()).collect();

        let check = |prover: &mut Prover, index: usize| {
            let mut checked =
                keys[index].as_ref().and_then(|key| file.settled.get(key)).cloned().unwrap_or_else(|| {
                    let variants = variants.get(&index).map_or(&[][..], Vec::as_slice);
                    decide(&judge, prover, file.name, (&functions[index], &results[index]), variants)
                });
            checked.record.pass = Some(pass.to_string());
            checked
        };
        let prover = || Prover::new(self.options.clone());
        let checked: Vec<Checked> = (0..results.len()).into_par_iter().map_init(prover, check).collect();
        file.settled.extend(keys.into_iter().zip(&checked).filter_map(|(key, checked)| Some((key?, checked.clone()))));
        Ok(checked)
    }
}

/// All that a run depends on, but for its passes.
fn setting(run: &PassRun) -> String {
    [Llc::target_args(&run.target), run.tuning.clone()].concat().join(" ")
}

/// Checks the function as written and strengthened, and keeps the verdict that says more.
fn decide(
    judge: &Judge,
    prover: &mut Prover,
    file: &str,
    written: (&Function, &Transformed),
    variants: &[Variant],
) -> Checked {
    let mut chosen = (written, judge.decide(prover, written.0, written.1), false);
    for Variant { before, result, .. } in if chosen.1.verdict.is_alarm() { &[] } else { variants } {
        let outcome = judge.decide(prover, before, result);
        if outcome.verdict != Verdict::Vacuous {
            if says_more(&outcome, &chosen.1) {
                chosen = ((before, result), outcome, true);
            }
            break;
        }
    }
    let ((before, result), outcome, is_strengthened) = chosen;
    let is_unchanged = outcome.verdict == Verdict::Unchanged;
    let record = Record::new(file, &before.name, judge.target(), outcome);
    Checked {
        record: if is_strengthened { record.with("strengthened", true) } else { record },
        target: judge.target().clone(),
        before: (!is_unchanged).then(|| before.clone()),
        after: result.after().cloned(),
    }
}

fn says_more(strengthened: &Outcome, written: &Outcome) -> bool {
    match strengthened.verdict {
        Verdict::Refuted | Verdict::Proved | Verdict::Bounded => true,
        Verdict::Unsupported | Verdict::Unknown => written.verdict == Verdict::Vacuous,
        // Invalid output may be the fault of an added use.
        Verdict::Vacuous | Verdict::Unchanged | Verdict::Invalid | Verdict::Crashed => false,
    }
}
