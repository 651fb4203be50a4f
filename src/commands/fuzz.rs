use std::cell::Cell;
use std::io::{ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::SIGINT;
use waveproof_driver::judge::{Judge, PassSpec};
use waveproof_harness::campaign::{Campaign, Compiles, Ledger, Originals, Run, Settings, Shard};
use waveproof_harness::known::Known;
use waveproof_harness::report::title;
use waveproof_harness::trial::Error;
use waveproof_refine::Verdict;

use crate::args::{TargetArgs, ToolArgs, duration};
use crate::findings::{CompareArgs, KnownArgs, compare_all, conclude};
use crate::output::{Exit, Output};

/// Where standard error is a log, how often it gets a line of progress.
const LOG_EVERY: Duration = Duration::from_secs(10);
/// Bounds on how long `llc` may take to start, whatever `--time` is.
const SHORTEST_START: Duration = Duration::from_secs(1);
const LONGEST_START: Duration = Duration::from_secs(120);

/// Generate functions, run a pass or a whole compile on them, and keep one reduced finding for each cause of failure
#[derive(clap::Args)]
#[command(after_help = "\
Without --count or --time, it runs until Ctrl-C. The same command with the same --out resumes.

Examples:
  waveproof fuzz --pass si-fold-operands --mcpu gfx900 --time 60s
  waveproof fuzz --ir --mcpu gfx942 --time 10m -- -O3
  waveproof fuzz --pass builtin:shrink --seed 1 --count 20000
  waveproof fuzz --time 8h --known corpus --out nightly")]
pub struct Args {
    /// An llc pass or list, builtin:NAME, or builtin:NAME+FAULT [default: all covered passes]
    #[arg(long, value_name = "PASS")]
    pass: Option<PassSpec>,
    /// Generate LLVM IR, and check its whole compile
    #[arg(long, conflicts_with = "pass")]
    ir: bool,
    /// The same seed and count give the same findings
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Test exactly this many functions, over all shards
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Stop after this long, such as 90s or 8h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    time: Option<Duration>,
    /// The campaign's folder [default: a new one under waveproof-out]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Keep failures as they were generated
    #[arg(long)]
    no_reduce: bool,
    /// Twist the functions of these .mir files, or with --ir .ll files, instead of generating new ones
    #[arg(long, value_name = "DIR")]
    mutate: Option<PathBuf>,
    /// Do part I of N of the work; `merge` joins the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    known: KnownArgs,
    #[command(flatten)]
    compare: CompareArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    tools: ToolArgs,
    /// With --ir, flags for llc [default: spread over both selectors and -O0 to -O3]
    #[arg(last = true, value_name = "LLC FLAGS", requires = "ir")]
    flags: Vec<String>,
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let start = Instant::now();
    let (known, others) = (args.known.ids()?, args.compare.llcs(&args.tools)?);
    let settings = Settings {
        pass: args.pass.as_ref().map(PassSpec::to_string),
        idioms: None,
        mcpu: args.target.mcpu.clone(),
        mtriple: args.target.mtriple.clone().unwrap_or(Settings::default().mtriple),
        mattr: args.target.mattr.join(","),
        seed: args.seed,
        reduce: !args.no_reduce,
        mutate: None,
        shard: args.shard.unwrap_or(Shard::WHOLE),
        options: args.tools.prover_options()?,
    };
    let campaign = if args.ir { on_ir(&args, settings, output)? } else { on_mir(&args, settings, output)? };
    let out = args.out.map_or_else(new_folder, Ok)?;

    // The first Ctrl-C asks for a stop and the summary. The second ends the process.
    let stop = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, Arc::clone(&stop))?;
    signal_hook::flag::register(SIGINT, Arc::clone(&stop))?;

    let jobs = rayon::current_num_threads();
    // Setting up counts, but may not take all the time.
    let time = args.time.map(|time| time.saturating_sub(start.elapsed()).max(time / 2));
    let run = Run { count: args.count, time, jobs, out: Some(&out), stop: Some(&stop) };
    let mut status = Status::new(output);
    let mut ledger = campaign.run(run, |ledger| status.show(ledger, &known, output))?;
    status.bar.finish_and_clear();
    output.note(status.line(&ledger));
    if !stop.load(Ordering::Relaxed) {
        compare_all(&mut ledger, &out, &others, &args.tools)?;
    }
    let exit = conclude(&ledger, &out, &known, output)?;
    if stop.load(Ordering::Relaxed) {
        output.note(format_args!("Interrupted. To resume, run the same command with --out {}", out.display()));
        return Ok(Exit::Interrupted);
    }
    Ok(exit)
}

fn on_mir(args: &Args, settings: Settings, output: &Output) -> Result<Campaign> {
    let mutate = args.mutate.as_deref().map(Originals::read).transpose()?;
    mutate.iter().flat_map(|tests| &tests.unreadable).for_each(|cause| output.note(format_args!("left out {cause}")));
    let settings = Settings { mutate, ..settings };
    let llc = (!matches!(args.pass, Some(PassSpec::Builtin(_)))).then(|| args.tools.llc()).transpose()?;
    // An `llc` that hangs from the start must not outlast --time either.
    let limit = Cell::new(args.time.filter(|time| args.tools.timeout.is_none_or(|timeout| timeout > *time)));
    Ok(Campaign::new(settings, |pass, target| {
        let llc = || llc.clone().map_or_else(|| args.tools.llc(), Ok);
        let judge = Judge::new(&pass.parse().map_err(Error::Usage)?, target, llc)?;
        limit.take().map_or(Ok(()), |time| judge.starts_within(time.clamp(SHORTEST_START, LONGEST_START)))?;
        Ok(judge)
    })?)
}

fn on_ir(args: &Args, settings: Settings, output: &Output) -> Result<Campaign> {
    let (originals, unreadable) = args.mutate.as_deref().map(Compiles::read_originals).transpose()?.unwrap_or_default();
    unreadable.iter().for_each(|cause| output.note(format_args!("left out {cause}")));
    // An `llc` that hangs from the start must not outlast --time either.
    let limit =
        args.time.filter(|_| args.tools.timeout.is_none()).map(|time| time.clamp(SHORTEST_START, LONGEST_START));
    let llc = limit.into_iter().fold(args.tools.llc()?, |llc, limit| llc.with_timeout(limit));
    Ok(Campaign::of_ir(settings, Compiles { llc, flags: args.flags.clone(), timeout: args.tools.timeout, originals })?)
}

/// A folder that no campaign has used, so that nothing is resumed by surprise.
fn new_folder() -> Result<PathBuf> {
    let root = Path::new("waveproof-out");
    let context = || format!("cannot create a folder in {}; name one with --out", root.display());
    let mut number = std::fs::create_dir_all(root).and_then(|()| root.read_dir()).with_context(context)?.count();
    loop {
        number += 1;
        let folder = root.join(format!("run-{number}"));
        match std::fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => return made.map(|()| folder).with_context(context),
        }
    }
}

/// Throughput and new findings, on standard error.
struct Status {
    bar: ProgressBar,
    start: Instant,
    logged: Instant,
    /// The functions that earlier runs tested.
    resumed: Option<u64>,
    announced: usize,
    warned: usize,
}

impl Status {
    fn new(output: &mut Output) -> Status {
        let bar = output.progress(0);
        bar.set_style(ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("a valid template"));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Status { bar, start: Instant::now(), logged: Instant::now(), resumed: None, announced: 0, warned: 0 }
    }

    fn line(&self, ledger: &Ledger) -> String {
        let total = ledger.total();
        let (functions, findings) = (total.functions(), ledger.groups.len());
        let rate = (functions - self.resumed.unwrap_or(0)) as f64 / self.start.elapsed().as_secs_f64();
        let changed = total.count(|verdict| verdict != Verdict::Unchanged);
        let wrong = total.count(Verdict::is_alarm);
        format!("{functions} functions, {rate:.0} a second; {changed} changed, {wrong} wrong; findings: {findings}")
    }

    fn show(&mut self, ledger: &Ledger, known: &Known, output: &Output) {
        ledger.warnings[self.warned..].iter().for_each(|warning| output.note(format_args!("warning: {warning}")));
        self.warned = ledger.warnings.len();
        if self.resumed.is_none() {
            let functions = ledger.total().functions();
            (self.resumed, self.announced) = (Some(functions), ledger.groups.len());
            if functions > 0 {
                output.note(format_args!("resuming after {functions} functions"));
            }
        }
        let found = ledger.groups[self.announced..].iter().map(|group| &group.finding);
        for finding in found.filter(|finding| !known.has(&finding.record.id)) {
            output.note(format_args!("found {} ({}): {}", finding.record.id, finding.kind().name(), title(finding)));
        }
        self.announced = ledger.groups.len();
        self.bar.set_message(self.line(ledger));
        if !std::io::stderr().is_terminal() && self.logged.elapsed() >= LOG_EVERY {
            self.logged = Instant::now();
            output.note(self.line(ledger));
        }
    }
}
