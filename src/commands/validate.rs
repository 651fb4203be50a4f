use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use waveproof_driver::explain::explain;
use waveproof_driver::judge::{Judge, PassSpec};
use waveproof_driver::junit::{self, Case, Status};
use waveproof_driver::record::{Record, Summary};
use waveproof_driver::validate::{Baseline, Checked, FileReport, ValidateError, Validator, mir_files};
use waveproof_smt::Verdict;

use crate::args::{TargetArgs, ToolArgs};
use crate::output::{Exit, Output};
use crate::tables::Tables;

/// Run a pass on MIR files, such as LLVM's own tests, and check each function that it changes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof validate llvm/test/CodeGen/AMDGPU --llc build/bin/llc
  waveproof validate input.mir --pass si-fold-operands --mcpu gfx900
  waveproof validate llvm/test/CodeGen/AMDGPU --write-baseline known.json
  waveproof validate llvm/test/CodeGen/AMDGPU --baseline known.json --junit results.xml")]
pub struct Args {
    /// MIR files, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// An llc pass or list, or builtin:NAME[+FAULT] [default: those of each file's RUN lines]
    #[arg(long, value_name = "PASS")]
    pass: Option<PassSpec>,
    /// Check functions only as written, without added inputs and uses
    #[arg(long)]
    no_strengthen: bool,
    /// Fail only on results that this file does not list
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write every alarm and open verdict to this file, as a baseline
    #[arg(long, value_name = "FILE")]
    write_baseline: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// List every function and every skipped RUN line, not only alarms
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

type Check<'a> = Box<dyn Fn(&str, &str) -> Result<FileReport, ValidateError> + Sync + 'a>;

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let validator = Validator { options: args.tools.prover_options()?, strengthen: !args.no_strengthen };
    let check: Check = match &args.pass {
        Some(pass) => {
            let judge = Judge::new(pass, &args.target.target()?, || args.tools.llc())?;
            // An unknown pass is one error, and not one for each file.
            judge.probe()?;
            Box::new(move |name, text| {
                Ok(FileReport { checked: validator.pass(&judge, pass, name, text)?, skipped: vec![] })
            })
        }
        None if args.target.mcpu.is_some() || !args.target.mattr.is_empty() => {
            bail!("--mcpu and --mattr need --pass; without it, the RUN lines name the target")
        }
        None => {
            let llc = args.tools.llc()?;
            Box::new(move |name, text| validator.run_lines(&llc, name, text))
        }
    };
    let known = args.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default();
    let files = find_files(&args.paths, output);
    let verbose = args.verbose || files.len() == 1;
    let mut results = Results { known, verbose, keeps_cases: args.junit.is_some(), ..Results::default() };

    let progress = output.progress(files.len() as u64);
    let check_file = |path: &Path| {
        let report =
            waveproof_mir::read_text(path).map_err(Into::into).and_then(|text| check(&path.to_string_lossy(), &text));
        progress.inc(1);
        report
    };
    in_order(&files, check_file, |path, report| match report {
        Ok(report) if args.paths.iter().any(|named| named == path) && report.skipped.iter().any(|s| s.line == 0) => {
            output.error(format_args!("{}: no RUN line runs llc; name a pass with --pass and --mcpu", path.display()));
        }
        Ok(report) => results.add(report, output),
        Err(error) => output.error(error),
    });
    progress.finish_and_clear();

    results.tables.print(output);
    output.totals();
    output.summary.extra.insert("skipped".into(), results.tables.skipped().into());
    if args.baseline.is_some() {
        let known = output.summary.functions - results.new.functions;
        output.text(format_args!("{known} in the baseline; new alarms: {}", results.new.findings));
        output.summary.extra.insert("known".into(), known.into());
    }
    if let Some(path) = &args.write_baseline {
        results.all.write(path)?;
    }
    if let Some(path) = &args.junit {
        junit::write(path, &results.cases).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(if output.summary.functions == 0 { Exit::Undecided } else { Exit::of(&results.new) })
}

fn find_files(paths: &[PathBuf], output: &mut Output) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in paths {
        match mir_files(path) {
            Ok(found) if found.is_empty() => output.error(format_args!("{}: no .mir file is below it", path.display())),
            Ok(found) => files.extend(found),
            Err(error) => output.error(error),
        }
    }
    files
}

/// Works on files in parallel, and hands their results to `take` in the order of `files`.
fn in_order<T: Send>(files: &[PathBuf], work: impl Fn(&Path) -> T + Sync, mut take: impl FnMut(&Path, T)) {
    let (sender, receiver) = mpsc::channel();
    let work = &work;
    std::thread::scope(|scope| {
        scope.spawn(move || {
            files.iter().enumerate().par_bridge().try_for_each(|(at, path)| sender.send((at, work(path))).ok())
        });
        let (mut early, mut next) = (BTreeMap::new(), 0);
        for (at, result) in receiver {
            early.insert(at, result);
            while let Some(result) = early.remove(&next) {
                take(&files[next], result);
                next += 1;
            }
        }
    });
}

#[derive(Default)]
struct Results {
    known: Baseline,
    verbose: bool,
    keeps_cases: bool,
    /// Of the records that the baseline does not list.
    new: Summary,
    all: Baseline,
    cases: Vec<Case>,
    tables: Tables,
}

impl Results {
    fn add(&mut self, report: FileReport, output: &mut Output) {
        for skipped in report.skipped {
            output.object(&skipped);
            if self.verbose {
                output.text(format_args!("{:11} {}:{}: {}", "skipped", skipped.file, skipped.line, skipped.reason));
            }
            self.tables.skip(skipped.reason);
        }
        for mut checked in report.checked {
            let (verdict, is_known) = (checked.record.outcome.verdict, self.known.knows(&checked.record));
            if is_known {
                checked.record = checked.record.with("known", true);
            } else {
                self.new.add(verdict);
            }
            let is_new_alarm = verdict.is_alarm() && !is_known;
            output.count(&checked.record);
            if is_new_alarm || self.verbose {
                output.show(&checked.record, is_new_alarm.then(|| explanation(&checked, true)).as_deref());
            }
            self.all.add(&checked.record);
            self.tables.add(&checked.record);
            if self.keeps_cases {
                self.cases.push(case(&checked, is_new_alarm));
            }
        }
    }
}

pub fn explanation(Checked { record, before, after, .. }: &Checked, color: bool) -> String {
    let text = before.as_ref().map_or(String::new(), |before| explain(before, after.as_ref(), &record.outcome, color));
    if record.extra.contains_key("strengthened") {
        format!("  Strengthened: inputs were defined and uses added before the pass ran.\n\n{text}")
    } else {
        text
    }
}

fn case(checked: &Checked, is_new_alarm: bool) -> Case {
    let Record { file, function, pass, mcpu, mattr, outcome, .. } = &checked.record;
    let message =
        [Some(outcome.verdict.name()), outcome.reason.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(": ");
    let run = [pass.as_deref().unwrap_or(""), mcpu.as_deref().unwrap_or(""), mattr].join(" ");
    let (status, detail) = match outcome.verdict {
        _ if is_new_alarm => (Status::Failed(message), explanation(checked, false)),
        Verdict::Proved | Verdict::Bounded | Verdict::Unchanged => (Status::Passed, String::new()),
        _ => (Status::Skipped(message), String::new()),
    };
    Case { suite: file.clone(), name: format!("{function} [{}]", run.trim_end()), status, detail }
}
