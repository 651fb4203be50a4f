use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use waveproof_driver::explain::{explain, explain_compile};
use waveproof_driver::files::Input;
use waveproof_driver::judge::{check_pair_of, refuse_truncated};
use waveproof_driver::prove::{Compiled, Proved};
use waveproof_driver::record::Record;
use waveproof_isa::alias::IrModule;
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module, ParseError, Source, read_text};
use waveproof_refine::{Outcome, Verdict};
use waveproof_search::{Options, Prover};

use crate::args::{IrInput, TargetArgs, ToolArgs};
use crate::output::{Exit, Output};

/// Functions that are proved between two rounds of printing.
const CHUNK: usize = 256;

/// Prove that each function of AFTER refines the function of that name in BEFORE
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  waveproof check before.mir after.mir --mcpu gfx900
  waveproof check before.mir after.mir --mcpu gfx1100 --mattr=+wavefrontsize64 --json
  waveproof check kernel.ll selected.mir --mcpu gfx942")]
pub struct Args {
    /// The MIR that went into the pass, or the LLVM IR that was compiled
    #[arg(value_parser = crate::args::input())]
    before: PathBuf,
    /// The MIR that came out
    #[arg(value_parser = crate::args::input())]
    after: PathBuf,
    /// With LLVM IR: the flags of the compile that change what the IR means, such as -fp-contract=fast
    #[arg(last = true, value_name = "LLC-FLAG")]
    flags: Vec<String>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    let ir = match Input::read(&args.before)? {
        Input::Mir(text) => return against_mir(&args, &text, output),
        Input::Ir(ir) => ir,
        Input::Bitcode(bytes) => args.tools.llc()?.disassemble(&bytes, &args.before.to_string_lossy())?,
    };
    against_ir(&args, ir, output)
}

fn parse(text: &str, path: &Path, target: &Target) -> Result<Module, ParseError> {
    let name = path.to_string_lossy();
    let module = Module::parse(text, &name)?;
    refuse_truncated(text, &module, &name, target).map(|()| module)
}

fn read_after(args: &Args, target: &Target) -> Result<Module> {
    Ok(parse(&read_text(&args.after)?, &args.after, target)?)
}

fn against_ir(args: &Args, ir: String, output: &mut Output) -> Result<Exit> {
    let (after, options) = (read_after(args, &args.target.target()?)?, args.tools.prover_options()?);
    // The triple and the CPU decide where the arguments are, and the MIR says what it was compiled for.
    let mut target = args.target.or_triple_of(after.ir.as_deref().unwrap_or_default());
    let own_cpu = |function: &Function| function.ir.as_ref()?.attributes.get("target-cpu").cloned();
    target.mcpu = target.mcpu.or_else(|| after.functions.iter().find_map(own_cpu));
    let input = IrInput::new(&args.before, ir, args.tools.llc()?, &target, &args.flags)?;
    let compile = input.compile();
    let translation = compile.translate(compile.ir)?;
    let names = Source::defined_in(compile.ir);
    if translation.ir().is_none() {
        translation.function(&names[0]).map_err(|gap| anyhow!("{}: {gap}", compile.file))?;
    }

    let has_code = |function: &&Function| !function.blocks.is_empty();
    let mut outputs: HashMap<&str, &Function> =
        after.functions.iter().filter(has_code).map(|f| (&*f.name, f)).collect();
    let mut pairs = Vec::new();
    for name in &names {
        match outputs.remove(name.as_str()) {
            Some(code) => pairs.push(code),
            None => {
                output.error(format_args!("{}: function {name:?} is not in {}", compile.file, args.after.display()))
            }
        }
    }
    for function in after.functions.iter().filter(|function| outputs.contains_key(function.name.as_str())) {
        output.error(unpaired(function, &args.after, &args.before));
    }
    let module = after.ir.as_deref().map(IrModule::read);
    let check = |prover: &mut Prover, code: &Function| {
        let compiled = if translation.is_finished(code) { Compiled::Wholly } else { Compiled::Partly }(module.as_ref());
        let before = translation.function(&code.name);
        let outcome = match &before {
            Ok(before) => translation.check(prover, before, code, compiled),
            Err(gap) => Outcome::because(Verdict::Unsupported, gap),
        };
        let proved = Proved::from(Record::new(compile.file, &code.name, compile.target, outcome));
        let explanation = proved.record.outcome.counterexample.is_some().then(|| explain_compile(&proved, true));
        (proved.record, explanation)
    };
    Ok(check_all(&pairs, &options, output, |prover, code| check(prover, code)))
}

fn unpaired(function: &Function, here: &Path, there: &Path) -> String {
    format!("{}:{}: function {:?} is not in {}", here.display(), function.line, function.name, there.display())
}

fn against_mir(args: &Args, text: &str, output: &mut Output) -> Result<Exit> {
    ensure!(args.flags.is_empty(), "flags for llc apply only where the first file is LLVM IR");
    let (mut target, options) = (args.target.target()?, args.tools.prover_options()?);
    if args.tools.llc.is_some() {
        target = target.with_release(args.tools.llc()?.release());
    }
    let (before, after) = (parse(text, &args.before, &target)?, read_after(args, &target)?);
    let mut outputs: HashMap<&str, &Function> = after.functions.iter().map(|f| (f.name.as_str(), f)).collect();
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
    let is_shown = !output.json;
    Ok(check_all(&pairs, &options, output, |prover, (before, after)| {
        let outcome = check_pair_of(prover, before, after, &target, modules.each_ref().map(Option::as_ref));
        let explanation =
            (is_shown && outcome.verdict.is_alarm()).then(|| explain(before, Some(after), &outcome, true));
        (Record::new(args.before.to_string_lossy(), &before.name, &target, outcome), explanation)
    }))
}

/// Prints the record and the explanation that `check` gives each pair, in order, and then the totals.
fn check_all<T: Sync>(
    pairs: &[T],
    options: &Options,
    output: &mut Output,
    check: impl Fn(&mut Prover, &T) -> (Record, Option<String>) + Sync,
) -> Exit {
    let progress = output.progress(pairs.len() as u64);
    for chunk in pairs.chunks(CHUNK) {
        let checked = chunk.par_iter().map_init(|| Prover::new(options.clone()), &check).inspect(|_| progress.inc(1));
        for (record, explanation) in checked.collect::<Vec<_>>() {
            output.record(&record, explanation.as_deref());
        }
    }
    output.totals()
}
