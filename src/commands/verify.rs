use std::path::PathBuf;

use anyhow::Context;
use waveproof_driver::record::Record;
use waveproof_driver::validate::mir_files;
use waveproof_isa::legality;
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module};
use waveproof_smt::{Outcome, Verdict};

use crate::args::TargetArgs;
use crate::output::{Exit, Output};

/// Check each instruction's operands, constant-bus use and implicit use of exec, without llc
#[derive(clap::Args)]
#[command(after_help = "\
Exits 1 if some instruction breaks a rule. With --json, each function that has one is reported as `invalid`.

Example:
  waveproof verify after.mir --mcpu gfx900")]
pub struct Args {
    /// MIR files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, output: &mut Output) -> anyhow::Result<Exit> {
    let target = args.target.target()?;
    let mut functions = 0;
    for path in &args.paths {
        let files = mir_files(path).with_context(|| format!("cannot read {}", path.display()));
        for file in files.map_err(|error| output.error(error)).unwrap_or_default() {
            let module = Module::read(&file).map_err(|error| output.error(error)).unwrap_or_default();
            for function in &module.functions {
                functions += 1;
                verify(&file.to_string_lossy(), function, &target, output);
            }
        }
    }
    let invalid = output.summary.findings;
    output.summary.functions = functions;
    output.text(format_args!("{functions} function{}, {invalid} invalid", if functions == 1 { "" } else { "s" }));
    Ok(if invalid == 0 { Exit::Accepted } else { Exit::Alarm })
}

fn verify(file: &str, function: &Function, target: &Target, output: &mut Output) {
    let features = function.ir.as_ref().and_then(|ir| ir.attributes.get("target-features"));
    let target = &features.map_or_else(|| target.clone(), |features| target.with_features(features));
    let violations: Vec<_> = legality::violations(function, target).collect();
    let Some((_, first)) = violations.first() else { return };
    let mut list = Vec::new();
    for (instr, violation) in &violations {
        output.text(format_args!("{file}:{}: {}: {violation}", instr.line, instr.opcode));
        list.push(serde_json::json!({ "line": instr.line, "opcode": instr.opcode.as_str(), "message": violation.to_string() }));
    }
    let outcome = Outcome::because(Verdict::Invalid, first.to_string());
    output.count(&Record::new(file, &function.name, target, outcome).with("violations", list));
}
