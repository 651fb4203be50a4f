use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;
use waveproof_driver::blame::Compile;
use waveproof_driver::record::Record;
use waveproof_smt::Verdict;

use super::validate::explanation;
use crate::args::{TargetArgs, ToolArgs};
use crate::output::{Exit, Output, verdict_style};
use crate::tables::Tables;

/// Compile LLVM IR, check each machine pass that changes a function, and name the first one at fault
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof blame kernel.ll --mcpu gfx803
  waveproof blame kernel.ll --mcpu gfx1100 --llc build/bin/llc -- -O3 -global-isel")]
pub struct Args {
    /// A module of LLVM IR, as text
    #[arg(value_name = "FILE.ll")]
    file: PathBuf,
    /// Further flags for llc
    #[arg(last = true, value_name = "LLC-FLAG")]
    flags: Vec<String>,
    /// List the passes that are proved, too
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

pub fn run(mut args: Args, output: &mut Output) -> Result<Exit> {
    let (file, ir) = (args.file.to_string_lossy(), waveproof_mir::read_text(&args.file)?);
    if ir.lines().any(|line| line.starts_with("body:")) {
        bail!("{file}: this is MIR, not LLVM IR; `waveproof validate` takes MIR");
    } else if !ir.lines().any(|line| line.trim_start().starts_with("define ")) {
        bail!("{file}: no function of LLVM IR is defined in it");
    }
    let own_triple = ir.lines().find_map(|line| line.trim_start().strip_prefix("target triple")?.split('"').nth(1));
    args.target.mtriple =
        args.target.mtriple.or(own_triple.filter(|triple| triple.starts_with("amdg")).map(str::to_owned));
    let (target, llc) = (args.target.target()?, args.tools.llc()?);
    let compile = Compile { llc: &llc, target: &target, flags: &args.flags, file: &file, ir: &ir };

    let (mut tables, mut blamed, mut guilty) = (Tables::default(), HashSet::new(), Vec::<Record>::new());
    for checked in compile.check(&args.tools.prover_options()?)? {
        let (record, verdict) = (&checked.record, checked.record.outcome.verdict);
        output.count(record);
        tables.add(record);
        if args.verbose || !verdict.is_accepted() {
            output.show(record, verdict.is_alarm().then(|| explanation(&checked, true)).as_deref());
        }
        if verdict.is_alarm() && blamed.insert(record.function.clone()) {
            guilty.push(checked.record);
        }
    }
    tables.print(output);
    let exit = output.totals();
    let style = verdict_style(Verdict::Refuted);
    for Record { function, pass, extra, outcome, .. } in &guilty {
        let (function, pass) = (function.escape_debug(), pass.as_deref().unwrap_or_default());
        let stop =
            extra.get("instance").map_or(String::new(), |at| format!("; its input is at -stop-before={pass},{at}"));
        output.text(format_args!(
            "{function}: {style}{pass}{style:#} is the first pass {}{stop}",
            outcome.verdict.name()
        ));
    }
    if guilty.is_empty() {
        output.text("No machine pass is shown to be at fault.");
    }
    let named = |record: &Record| json!({ "function": record.function, "pass": record.pass, "instance": record.extra.get("instance") });
    output.summary.extra.insert("blamed".into(), guilty.iter().map(named).collect());
    Ok(exit)
}
