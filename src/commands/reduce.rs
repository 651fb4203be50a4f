use std::path::PathBuf;

use anyhow::{Result, ensure};
use waveproof_driver::judge::{Judge, PassSpec};
use waveproof_harness::corpus::Entry;
use waveproof_harness::finding::Finding;
use waveproof_harness::ir;
use waveproof_harness::report::title;
use waveproof_harness::trial::Trial;
use waveproof_mir::Module;
use waveproof_refine::Outcome;

use crate::args::{TargetArgs, ToolArgs};
use crate::findings::record;
use crate::output::{Exit, Output};

/// Print a smaller function on which a pass or a compile fails in the same way
#[derive(clap::Args)]
#[command(after_help = "\
As in other commands, the exit status is 1 when a function fails.

Examples:
  waveproof reduce big.mir --pass si-fold-operands --mcpu gfx900 > small.mir
  waveproof reduce big.ll --mcpu gfx942 -- -O3 > small.ll
  waveproof reduce tests.mir --function add_clamp --pass si-fold-operands --mcpu gfx900 --out found")]
pub struct Args {
    /// The input of the pass, or without --pass LLVM IR
    #[arg(value_parser = crate::args::input())]
    file: PathBuf,
    /// An llc pass or list, builtin:NAME, or builtin:NAME+FAULT
    #[arg(long, value_name = "PASS")]
    pass: Option<PassSpec>,
    /// The function to reduce [default: the first that fails]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Also save the result as a finding, under DIR/findings
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    tools: ToolArgs,
    /// For LLVM IR, flags for llc
    #[arg(last = true, value_name = "LLC FLAGS", conflicts_with = "pass")]
    flags: Vec<String>,
}

/// The finding, or else the outcome of each function.
fn reduce(args: &Args) -> Result<Result<Finding, Vec<Outcome>>> {
    let (name, file) = (args.function.as_deref(), args.file.display());
    let (target, options) = (args.target.target()?, args.tools.prover_options()?);
    let Some(pass) = &args.pass else {
        ensure!(args.file.extension().is_none_or(|extension| extension != "mir"), "{file}: MIR needs --pass");
        let trial = ir::Trial::new(args.tools.llc()?, &target, args.flags.clone(), options);
        return Ok(trial.reduce(&waveproof_mir::read_text(&args.file)?, &file.to_string(), name)?);
    };
    let module = Module::read(&args.file)?;
    let is_there = name.is_none_or(|name| module.functions.iter().any(|function| function.name == name));
    ensure!(is_there, "{file}: no function is called {:?}", name.unwrap_or_default());
    Ok(Trial::new(pass, Judge::new(pass, &target, || args.tools.llc())?, options).reduce(&module, name)?)
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let file = args.file.display();
    let finding = match reduce(&args)? {
        Ok(finding) => finding,
        Err(outcomes) => {
            outcomes.iter().for_each(|outcome| output.summary.add(outcome.verdict));
            let why = outcomes.iter().find_map(|outcome| outcome.reason.as_deref());
            let why = why.map(|reason| format!(" ({reason})")).unwrap_or_default();
            output
                .note(format_args!("{file}: nothing to reduce, since no function is refuted, invalid or crashed{why}"));
            return Ok(Exit::of(&output.summary));
        }
    };
    let saved = args.out.as_deref().map(|out| finding.save(out, &finding.record.id, &[])).transpose()?;
    let entry = Entry { folder: saved.clone().unwrap_or_default(), finding };
    let stored = &entry.finding.record;
    let (key, text) = entry.finding.input.as_deref().map_or(("mir", entry.finding.before.as_str()), |ir| ("ir", ir));
    let mut line = record(&entry, stored.outcome.clone())?.with(key, text);
    if saved.is_none() {
        line.file = file.to_string();
    }
    output.count(&line);
    output.text(text.trim_end());
    output.note(format_args!(
        "{}, in {} instructions: {}",
        stored.outcome.verdict.name(),
        stored.instructions,
        title(&entry.finding)
    ));
    saved.iter().for_each(|folder| output.note(format_args!("Saved in {}", folder.display())));
    Ok(Exit::Alarm)
}
