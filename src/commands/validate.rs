use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use waveproof_driver::explain::explain;
use waveproof_driver::judge::{Judge, PassSpec};
use waveproof_driver::junit::{self, Case, Status};
use waveproof_driver::llc::Llc;
use waveproof_driver::record::{Record, Summary};
use waveproof_driver::validate::{Baseline, Change, Checked, FileReport, ValidateError, Validator, mir_files};
use waveproof_refine::Verdict;

use crate::args::{TargetArgs, ToolArgs, input};
use crate::output::{Exit, Output};
use crate::tables::Tables;

/// Run a pass on MIR files, such as LLVM's own tests, and check each function that it changes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof validate llvm/test/CodeGen/AMDGPU --llc build/bin/llc
  waveproof validate llvm/test/CodeGen/AMDGPU --llc build/bin/llc --against base/bin/llc
  waveproof validate input.mir --pass si-fold-operands --mcpu gfx900
  waveproof validate llvm/test/CodeGen/AMDGPU --write-baseline known.json
  waveproof validate llvm/test/CodeGen/AMDGPU --baseline known.json --junit results.xml")]
pub struct Args {
    /// MIR files, or folders to search for them; `-` is standard input
    #[arg(required = true, value_name = "PATH", value_parser = input())]
    paths: Vec<PathBuf>,
    /// An llc pass or list, or builtin:NAME[+FAULT] [default: those of each file's RUN lines]
    #[arg(long, value_name = "PASS")]
    pass: Option<PassSpec>,
    /// The llc without your patch. Check only the functions whose output differs, and fail only on what the patch broke
    #[arg(long, value_name = "OLD_LLC")]
    against: Option<PathBuf>,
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
    let against = args.against.as_deref().map(|old| old_build(old, &args, output)).transpose()?;
    let validator = Validator { options: args.tools.prover_options()?, strengthen: !args.no_strengthen, against };
    let check: Check = match &args.pass {
        Some(pass) => {
            let judge = Judge::new(pass, &args.target.target()?, || args.tools.llc())?;
            // An unknown pass is one error, and not one for each file.
            if !matches!(&args.paths[..], [only] if only.is_file()) {
                judge.probe()?;
            }
            Box::new(move |name, text| validator.pass(&judge, pass, name, text))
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

/// What `--against` found.
#[derive(Default)]
struct Patch {
    broken: u64,
    fixed: u64,
    /// The new build has no verdict.
    open: u64,
    /// Both builds have the same alarm.
    still_wrong: u64,
    identical: u64,
}

impl Patch {
    /// Counts a function, and says what to tell of it.
    fn add(&mut self, change: Change, verdict: Verdict) -> Option<&'static str> {
        let (count, news) = match change {
            Change::Broken => (&mut self.broken, "broken by the patch"),
            Change::Fixed => (&mut self.fixed, "fixed by the patch"),
            Change::Same if verdict.is_alarm() => (&mut self.still_wrong, "wrong with and without the patch"),
            Change::Same if verdict.is_accepted() => return None,
            Change::Same => (&mut self.open, "changed by the patch, and left open"),
        };
        *count += 1;
        Some(news)
    }

    fn print(&self, output: &mut Output) {
        let Patch { broken, fixed, open, still_wrong, identical } = *self;
        output.text(format_args!(
            "The builds differ on {} of {} functions: {broken} broken, {fixed} fixed, {still_wrong} wrong in both, \
             {open} left open",
            output.summary.functions,
            output.summary.functions + identical,
        ));
        let counts = [("broken", broken), ("fixed", fixed), ("open", open), ("identical", identical)];
        output.summary.extra.extend(counts.map(|(name, count)| (name.to_owned(), count.into())));
    }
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
    known_count: u64,
    verbose: bool,
    keeps_cases: bool,
    /// Of the records that the baseline does not list, without the alarms that the older build has too.
    new: Summary,
    all: Baseline,
    cases: Vec<Case>,
    tables: Tables,
    patch: Patch,
}

impl Results {
    fn add(&mut self, report: FileReport, output: &mut Output) {
        self.patch.identical += report.identical;
        for skipped in report.skipped {
            output.object(&skipped);
            if self.verbose {
                output.text(format_args!("{:11} {}:{}: {}", "skipped", skipped.file, skipped.line, skipped.reason));
            }
            self.tables.skip(skipped.reason);
        }
        for mut checked in report.checked {
            let (verdict, is_known) = (checked.record.outcome.verdict, self.known.knows(&checked.record));
            let is_old_alarm = verdict.is_alarm() && checked.change() == Some(Change::Same);
            let news = checked.change().and_then(|change| self.patch.add(change, verdict));
            if is_known {
                checked.record = checked.record.with("known", true);
                self.known_count += 1;
            } else if !is_old_alarm {
                self.new.add(verdict);
            }
            let is_new_alarm = verdict.is_alarm() && !is_known && !is_old_alarm;
            output.count(&checked.record);
            if is_new_alarm || self.verbose || news.is_some() {
                output.show(&checked.record, None);
                news.inspect(|news| output.text(format_args!("{:12}{news}", "")));
            }
            if is_new_alarm && !output.json {
                output.text(format_args!("\n{}", explanation(&checked, true)));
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
