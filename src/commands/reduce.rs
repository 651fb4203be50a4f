use std::path::PathBuf;

use anyhow::{Result, ensure};
use waveproof_driver::judge::{Judge, PassSpec};
use waveproof_harness::corpus::Entry;
use waveproof_harness::trial::Trial;
use waveproof_mir::Module;

use crate::args::{TargetArgs, ToolArgs};
use crate::findings::record;
use crate::output::{Exit, Output};

/// Print a smaller function on which a pass fails in the same way
#[derive(clap::Args)]
#[command(after_help = "\
As in other commands, the exit status is 1 when a function fails.

Examples:
  waveproof reduce big.mir --pass si-fold-operands --mcpu gfx900 > small.mir
  waveproof reduce tests.mir --function add_clamp --pass si-fold-operands --mcpu gfx900 --out found")]
pub struct Args {
    /// The input of the pass
    #[arg(value_parser = crate::args::input())]
    file: PathBuf,
    /// An llc pass or list, builtin:NAME, or builtin:NAME+FAULT
    #[arg(long, value_name = "PASS")]
    pass: PassSpec,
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
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let (module, name, file) = (Module::read(&args.file)?, args.function.as_deref(), args.file.display());
    let is_there = name.is_none_or(|name| module.functions.iter().any(|function| function.name == name));
    ensure!(is_there, "{file}: no function is called {:?}", name.unwrap_or_default());
    let judge = Judge::new(&args.pass, &args.target.target()?, || args.tools.llc())?;
    let finding = match Trial::new(&args.pass, judge, args.tools.prover_options()?).reduce(&module, name)? {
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
    let (stored, text) = (&entry.finding.record, entry.finding.before.as_str());
    let mut line = record(&entry, stored.outcome.clone())?.with("mir", text);
    if saved.is_none() {
        line.file = file.to_string();
    }
    output.count(&line);
    output.text(text.trim_end());
    output.note(format_args!(
        "{}, in {} instructions: {}",
        stored.outcome.verdict.name(),
        stored.instructions,
        stored.cause
    ));
    saved.iter().for_each(|folder| output.note(format_args!("Saved in {}", folder.display())));
    Ok(Exit::Alarm)
}
