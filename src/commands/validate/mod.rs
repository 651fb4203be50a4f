mod results;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use waveproof_driver::files::{Input, Language, test_files};
use waveproof_driver::judge::{Judge, PassSpec};
use waveproof_driver::junit;
use waveproof_driver::llc::Llc;
use waveproof_driver::prove::Steps;
use waveproof_driver::validate::{Baseline, CompileRun, Compiles, FileReport, NO_RUN_LINE, Validator};

use self::results::Results;
pub use self::results::explanation;
use crate::args::{TargetArgs, ToolArgs, input};
use crate::output::{Exit, Output};

const NEEDS_PASS: &str = "--mcpu and --mattr need --pass; without it, the RUN lines of a MIR file name the target";

/// Check what llc does to tests of MIR or LLVM IR, such as LLVM's own
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof validate llvm/test/CodeGen/AMDGPU --llc build/bin/llc
  waveproof validate llvm/test/CodeGen/AMDGPU --llc build/bin/llc --against base/bin/llc
  waveproof validate input.mir --pass si-fold-operands --mcpu gfx900
  waveproof validate kernel.ll --mcpu gfx942 --llc build/bin/llc --against base/bin/llc
  waveproof validate llvm/test/CodeGen/AMDGPU --write-baseline known.json
  waveproof validate llvm/test/CodeGen/AMDGPU --baseline known.json --junit results.xml")]
pub struct Args {
    /// Files of MIR or LLVM IR, or folders to search for .mir and .ll files; `-` is standard input
    #[arg(required = true, value_name = "PATH", value_parser = input())]
    paths: Vec<PathBuf>,
    /// Search folders for this kind of file alone
    #[arg(long, value_name = "KIND")]
    only: Option<Only>,
    /// An llc pass or list, or builtin:NAME[+FAULT] [default: those of each file's RUN lines]
    #[arg(long, value_name = "PASS")]
    pass: Option<PassSpec>,
    /// The llc without your patch. Check only the functions whose output differs, and fail only on what the patch broke
    #[arg(long, value_name = "OLD_LLC")]
    against: Option<PathBuf>,
    /// Check functions only as written, without added inputs and uses
    #[arg(long)]
    no_strengthen: bool,
    /// Follow a compile of IR step by step only to name the step behind an alarm, and not in search of a proof
    #[arg(long)]
    no_steps: bool,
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

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Only {
    Mir,
    Ll,
}

/// Checks one file as the flags say.
struct Checker<'a> {
    args: &'a Args,
    validator: Validator,
    /// With `--pass`.
    judge: Option<Judge>,
    /// Absent for a built-in pass.
    llc: Option<Llc>,
}

impl Checker<'_> {
    fn check(&self, path: &Path) -> Result<FileReport> {
        let name = &path.to_string_lossy();
        match (Input::read(path)?, &self.llc, self.args.pass.as_ref().zip(self.judge.as_ref())) {
            (Input::Mir(text), _, Some((pass, judge))) => Ok(self.validator.pass(judge, pass, name, &text)?),
            (_, None, _) => Ok(FileReport::skipping(name, 0, "a built-in pass takes MIR, and this is LLVM IR")),
            (Input::Mir(_), _, None) if self.args.names_target() => bail!("{name}: {NEEDS_PASS}"),
            (Input::Mir(text), Some(llc), None) => Ok(self.validator.run_lines(llc, name, &text)?),
            (Input::Ir(ir), Some(llc), _) => self.compile(llc, name, &ir),
            (Input::Bitcode(bytes), Some(llc), _) => self.compile(llc, name, &llc.disassemble(&bytes, name)?),
        }
    }

    fn compile(&self, llc: &Llc, name: &str, ir: &str) -> Result<FileReport> {
        let (args, Validator { options, against, .. }) = (self.args, &self.validator);
        let list = args.pass.as_ref().map(PassSpec::to_string);
        let passes = Vec::from_iter(list.iter().flat_map(|list| list.split(',')).map(str::to_owned));
        let steps = if args.no_steps { Steps::OnAlarm } else { Steps::WithoutProof };
        let compiles = Compiles { llc, against: against.as_ref(), options, steps, passes: &passes };
        if !args.names_target() {
            return Ok(compiles.run_lines(name, ir)?);
        }
        let target = args.target.or_triple_of(ir).target().with_context(|| name.to_owned())?;
        Ok(compiles.command(&CompileRun { target, flags: Vec::new() }, name, ir)?)
    }
}

impl Args {
    fn names_target(&self) -> bool {
        self.target.mcpu.is_some() || !self.target.mattr.is_empty()
    }
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let against = args.against.as_deref().map(|old| old_build(old, &args, output)).transpose()?;
    let validator = Validator { options: args.tools.prover_options()?, strengthen: !args.no_strengthen, against };
    let known = args.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default();
    let files = find_files(&args, &known, output);
    let has_mir = files.iter().any(|file| Language::of_name(file) == Some(Language::Mir));
    ensure!(args.pass.is_some() || !args.names_target() || !has_mir, NEEDS_PASS);
    let judge = match &args.pass {
        Some(pass) => Some(Judge::new(pass, &args.target.target()?, || args.tools.llc())?),
        None => None,
    };
    // An unknown pass is one error, and not one for each file.
    judge.iter().filter(|_| has_mir && files.len() > 1).try_for_each(Judge::probe)?;
    let llc = judge.as_ref().map_or_else(|| args.tools.llc().map(Some), |judge| Ok(judge.llc().cloned()))?;
    let checker = Checker { args: &args, validator, judge, llc };

    let (verbose, mut all) = (args.verbose || files.len() == 1, Baseline::default());
    all.covers_ir = args.only.map_or(known.covers_ir, |only| only == Only::Ll);
    let mut results = Results { known, all, verbose, keeps_cases: args.junit.is_some(), ..Results::default() };
    let progress = output.progress(files.len() as u64);
    let check_file = |path: &Path| {
        let report = checker.check(path);
        progress.inc(1);
        report
    };
    in_order(&files, check_file, |path, report| {
        let is_named = args.paths.iter().any(|named| named == path);
        let unused = report.iter().flat_map(|report| &report.skipped).find(|skipped| is_named && skipped.line == 0);
        match (unused.map(|skipped| skipped.reason.clone()), report) {
            (Some(reason), _) => {
                let flags = if is_ir(path) { "a target with --mcpu" } else { "a pass with --pass and --mcpu" };
                let advice = if reason == NO_RUN_LINE { format!("; name {flags}") } else { String::new() };
                output.error(format_args!("{}: {reason}{advice}", path.display()));
            }
            (None, Ok(report)) => results.add(report, output),
            (None, Err(error)) => output.error(error),
        }
    });
    progress.finish_and_clear();

    results.tables.print(output);
    output.totals();
    output.summary.extra.insert("skipped".into(), results.tables.skipped().into());
    if args.baseline.is_some() {
        let known = results.known_count;
        output.text(format_args!("{known} in the baseline; new alarms: {}", results.new.findings));
        output.summary.extra.insert("known".into(), known.into());
    }
    if args.against.is_some() {
        results.patch.print(output);
    }
    if let Some(path) = &args.write_baseline {
        results.all.write(path)?;
    }
    if let Some(path) = &args.junit {
        junit::write(path, &results.cases).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(if output.summary.functions + results.patch.identical == 0 { Exit::Undecided } else { Exit::of(&results.new) })
}

fn old_build(path: &Path, args: &Args, output: &Output) -> Result<Llc> {
    ensure!(!matches!(args.pass, Some(PassSpec::Builtin(_))), "--against needs a pass of llc, not a built-in one");
    let (old, new) = (args.tools.llc_at(Some(path))?, args.tools.llc()?);
    if old.build()? == new.build()? {
        let (old, new) = (old.path().display(), new.path().display());
        output.note(format_args!("warning: {old} and {new} are the same build of llc"));
    }
    Ok(old)
}

/// Folders are searched for tests of IR unless the user, or a baseline that knows nothing of them, says otherwise.
fn find_files(args: &Args, known: &Baseline, output: &mut Output) -> Vec<PathBuf> {
    let languages: &[Language] = match args.only {
        Some(Only::Mir) => &[Language::Mir],
        Some(Only::Ll) => &[Language::Ir],
        None => &[Language::Mir, Language::Ir],
    };
    let mut files = Vec::new();
    for path in &args.paths {
        match test_files(path, languages) {
            Ok(found) if found.is_empty() => {
                let kind = args.only.map_or(".mir or .ll", |only| if only == Only::Mir { ".mir" } else { ".ll" });
                output.error(format_args!("{}: no {kind} file is below it", path.display()));
            }
            Ok(found) => files.extend(found),
            Err(error) => output.error(error),
        }
    }
    if args.only.is_none() && !known.covers_ir {
        let count = files.extract_if(.., |file| is_ir(file) && !args.paths.contains(file)).count();
        if count > 0 {
            output.note(format_args!(
                "warning: .ll files left out: {count}. The baseline is of MIR tests alone; write a new one to check them"
            ));
        }
    }
    files
}

fn is_ir(path: &Path) -> bool {
    Language::of_name(path) == Some(Language::Ir) || path.extension().is_some_and(|end| end == "bc")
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
