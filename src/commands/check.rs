use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use waveproof_driver::explain::explain;
use waveproof_driver::judge::{check_pair_of, refuse_truncated};
use waveproof_driver::record::Record;
use waveproof_isa::alias::IrModule;
use waveproof_mir::{Function, Module, read_text};
use waveproof_search::Prover;

use crate::args::{TargetArgs, ToolArgs};
use crate::output::{Exit, Output};

/// Functions that are proved between two rounds of printing.
const CHUNK: usize = 256;

/// Prove that each function of AFTER refines the function of that name in BEFORE
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof check before.mir after.mir --mcpu gfx900
  waveproof check before.mir after.mir --mcpu gfx1100 --mattr=+wavefrontsize64 --json")]
pub struct Args {
    /// The MIR that went into the pass
    #[arg(value_parser = crate::args::input())]
    before: PathBuf,
    /// The MIR that came out
    #[arg(value_parser = crate::args::input())]
    after: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

pub fn run(args: Args, output: &mut Output) -> anyhow::Result<Exit> {
    let (mut target, options) = (args.target.target()?, args.tools.prover_options()?);
    if args.tools.llc.is_some() {
        target = target.with_release(args.tools.llc()?.release());
    }
    let read = |path: &Path| {
        let (text, name) = (read_text(path)?, path.to_string_lossy());
        let module = Module::parse(&text, &name)?;
        refuse_truncated(&text, &module, &name, &target).map(|()| module)
    };
    let (before, after) = (read(&args.before)?, read(&args.after)?);
    let mut outputs: HashMap<&str, &Function> = after.functions.iter().map(|f| (f.name.as_str(), f)).collect();
    let unpaired = |function: &Function, here: &PathBuf, there: &PathBuf| {
        format!("{}:{}: function {:?} is not in {}", here.display(), function.line, function.name, there.display())
    };
    let mut pairs = Vec::new();
    for function in &before.functions {
        match outputs.remove(function.name.as_str()) {
            Some(after) if after.blocks.is_empty() != function.blocks.is_empty() => {
                let (path, empty) =
                    if after.blocks.is_empty() { (&args.after, after) } else { (&args.before, function) };
                let (path, line, name) = (path.display(), empty.line, &empty.name);
                output.error(format_args!("{path}:{line}: function {name:?} has no body; is the file truncated?"));
            }
            Some(after) => pairs.push((function, after)),
            None => output.error(unpaired(function, &args.before, &args.after)),
        }
    }
    // `llc` prints a function without blocks for each one that only the IR defines.
    for function in after.functions.iter().filter(|f| outputs.contains_key(f.name.as_str()) && !f.blocks.is_empty()) {
        output.error(unpaired(function, &args.after, &args.before));
    }
    let modules = [&before, &after].map(|file| file.ir.as_deref().map(IrModule::read));
    let progress = output.progress(pairs.len() as u64);
    for chunk in pairs.chunks(CHUNK) {
        let check = |prover: &mut Prover, (before, after): &(&Function, &Function)| {
            progress.inc(1);
            check_pair_of(prover, before, after, &target, modules.each_ref().map(Option::as_ref))
        };
        let outcomes: Vec<_> = chunk.par_iter().map_init(|| Prover::new(options.clone()), check).collect();
        for ((before, after), outcome) in chunk.iter().zip(outcomes) {
            let is_shown = outcome.verdict.is_alarm() && !output.json;
            let explanation = is_shown.then(|| explain(before, Some(after), &outcome, true));
            let record = Record::new(args.before.to_string_lossy(), &before.name, &target, outcome);
            output.record(&record, explanation.as_deref());
        }
    }
    Ok(output.totals())
}
