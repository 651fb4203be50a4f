use std::path::PathBuf;

use anyhow::{Context, anyhow};
use waveproof_driver::record::Record;
use waveproof_driver::validate::mir_files;
use waveproof_isa::legality;
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module, Symbol};
use waveproof_refine::waits;
use waveproof_refine::{Outcome, Verdict};

use crate::args::{TargetArgs, input};
use crate::output::{Exit, Output};

/// Check each instruction's operands, constant-bus use and implicit use of exec, without llc
#[derive(clap::Args)]
#[command(after_help = "\
Exits 1 if some instruction breaks a rule. With --json, each function that has one is reported as `invalid`.
With --waits, a function whose waits cannot be checked is `unsupported`, which exits 3.

Examples:
  waveproof verify after.mir --mcpu gfx900
  waveproof verify --waits final.mir --mcpu gfx942")]
pub struct Args {
    /// MIR files, or folders of them; `-` is standard input
    #[arg(required = true, value_name = "PATH", value_parser = input())]
    paths: Vec<PathBuf>,
    /// Also check that no wait is missing, in code that has been through si-insert-waitcnts
    #[arg(long)]
    waits: bool,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, output: &mut Output) -> anyhow::Result<Exit> {
    let target = args.target.target()?;
    let mut functions = 0;
    for path in &args.paths {
        let files = mir_files(path).with_context(|| format!("cannot read {}", path.display()));
        let none = || anyhow!("{}: no .mir file is below it", path.display());
        let files = files.and_then(|files| if files.is_empty() { Err(none()) } else { Ok(files) });
        for file in files.map_err(|error| output.error(error)).unwrap_or_default() {
            let module = Module::read(&file).map_err(|error| output.error(error)).unwrap_or_default();
            for function in &module.functions {
                functions += 1;
                verify(&file.to_string_lossy(), function, &target, args.waits, output);
            }
        }
    }
    let invalid = output.summary.findings;
    let unchecked = output.summary.functions - invalid;
    output.summary.functions = functions;
    let rest = if unchecked == 0 { String::new() } else { format!(", {unchecked} unsupported") };
    output.text(format_args!("{functions} function{}, {invalid} invalid{rest}", if functions == 1 { "" } else { "s" }));
    Ok(match (invalid, unchecked) {
        (0, 0) => Exit::Accepted,
        (0, _) => Exit::Undecided,
        _ => Exit::Alarm,
    })
}

fn verify(file: &str, function: &Function, target: &Target, with_waits: bool, output: &mut Output) {
    let features = function.ir.as_ref().and_then(|ir| ir.attributes.get("target-features"));
    let target = &features.map_or_else(|| target.clone(), |features| target.with_features(features));
    let (mut outcome, mut list) = (None, Vec::new());
    let mut report = |line: u32, opcode: Symbol, message: String| {
        output.text(format_args!("{file}:{line}: {opcode}: {message}"));
        list.push(serde_json::json!({ "line": line, "opcode": opcode.as_str(), "message": message }));
    };
    for (instr, violation) in legality::violations(function, target) {
        report(instr.line, instr.opcode, violation.to_string());
        outcome.get_or_insert_with(|| Outcome::because(Verdict::Invalid, violation.to_string()));
    }
    if with_waits && let Err(fault) = waits::check(function, target) {
        report(fault.line, fault.opcode, fault.to_string());
        let verdict = if fault.is_alarm() { Verdict::Invalid } else { Verdict::Unsupported };
        outcome.get_or_insert_with(|| Outcome::because(verdict, fault.reason.to_string()));
    }
    if let Some(outcome) = outcome {
        output.count(&Record::new(file, &function.name, target, outcome).with("violations", list));
    }
}
