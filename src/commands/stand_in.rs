use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use waveproof_driver::files::Input;
use waveproof_driver::judge::JudgeError;
use waveproof_driver::llc::{Llc, LlcError};
use waveproof_driver::prove::Steps;
use waveproof_driver::validate::{Baseline, Compiles, FileReport, LlcCommand, ValidateError, Validator};
use waveproof_search::Options;

use super::validate::explanation;
use crate::args::ToolArgs;
use crate::output::{Exit, Output, headline};

/// Stand in for llc under lit: run it, then validate what it did
///
/// The output and a failing status are llc's own. If llc succeeds and a function gets an alarm, the alarm goes to
/// standard error and the status is 1, so the test fails.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  llvm-lit -D \"llc=waveproof llc --llc $PWD/build/bin/llc --log /tmp/verdicts.jsonl --\" llvm/test/CodeGen/AMDGPU")]
pub struct Args {
    /// The arguments of llc
    #[arg(last = true, value_name = "LLC-ARG")]
    args: Vec<OsString>,
    /// Append every verdict, and the reason for each input that is not checked, to this file as JSON Lines
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Fail only on alarms that this file does not list
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    tools: ToolArgs,
}

pub fn run(args: Args, output: &mut Output) -> Result<Exit> {
    // Standard output belongs to llc.
    output.json = false;
    let llc = args.tools.llc()?;
    let known = args.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default();
    let report = run_and_check(&llc, &args, &known)?;
    if let Some(path) = &args.log {
        let records = report.checked.iter().map(|each| serde_json::to_string(&each.record));
        let lines = records.chain(report.skipped.iter().map(serde_json::to_string));
        let lines = lines.map(|line| line.map(|line| line + "\n")).collect::<Result<String, _>>()?;
        // One write, so that tests that run side by side do not mix their lines.
        let file = std::fs::File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(lines.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let mut exit = Exit::Accepted;
    for alarm in
        report.checked.iter().filter(|each| each.record.outcome.verdict.is_alarm() && !known.knows(&each.record))
    {
        output.note(format_args!("{}\n\n{}", headline(&alarm.record), explanation(alarm, true)));
        exit = Exit::Alarm;
    }
    Ok(exit)
}

fn run_and_check(llc: &Llc, args: &Args, known: &Baseline) -> Result<FileReport> {
    let words: Vec<String> = args.args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let command = match LlcCommand::of_args(&words) {
        Ok(command) => command,
        Err(reason) => {
            return run_llc(llc, &args.args, None).map(|()| FileReport::skipping(&words.join(" "), 0, reason));
        }
    };
    let name = &command.input.clone().unwrap_or_else(|| "<stdin>".to_owned());
    let input = if command.input.is_some() {
        // The command may overwrite its input. What it reads from a pipe is gone if we read it first.
        let input = Some(Path::new(name)).filter(|path| path.is_file()).and_then(|path| Input::read(path).ok());
        run_llc(llc, &args.args, None)?;
        input
    } else {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes)?;
        run_llc(llc, &args.args, Some(&bytes))?;
        Input::of(bytes, Path::new(name)).ok()
    };
    let (options, skip) = (args.tools.prover_options()?, |reason: &str| Ok(FileReport::skipping(name, 0, reason)));
    match input {
        Some(Input::Mir(text)) => check_mir(llc, command, name, &text, options),
        Some(_) if !known.covers_ir => skip("the baseline is of MIR tests alone"),
        Some(Input::Ir(ir)) => check_ir(llc, command, name, &ir, &options),
        Some(Input::Bitcode(bytes)) => match llc.disassemble(&bytes, name) {
            Err(LlcError::Refused { message, .. }) => skip(&message),
            ir => check_ir(llc, command, name, &ir?, &options),
        },
        None => skip("the input cannot be read a second time"),
    }
}

fn check_mir(llc: &Llc, command: LlcCommand, name: &str, text: &str, options: Options) -> Result<FileReport> {
    let validator = Validator { options, strengthen: true, against: None };
    Ok(match command.passes().map(|run| validator.command(llc, &run, name, text)) {
        Err(reason) => FileReport::skipping(name, 0, reason),
        // The test is llc's to judge.
        Ok(Err(
            error @ (ValidateError::Parse(_)
            | ValidateError::Judge { cause: JudgeError::Llc(LlcError::Refused { .. }), .. }),
        )) => FileReport::skipping(name, 0, error.to_string()),
        Ok(checked) => FileReport { checked: checked?, ..FileReport::default() },
    })
}

fn check_ir(llc: &Llc, command: LlcCommand, name: &str, ir: &str, options: &Options) -> Result<FileReport> {
    let compiles = Compiles { llc, against: None, options, steps: Steps::WithoutProof, passes: &[] };
    Ok(match command.compile(ir) {
        Ok(run) => compiles.command(&run, name, ir)?,
        Err(reason) => FileReport::skipping(name, 0, reason),
    })
}

/// Runs the command as it was given. If it fails, this process ends in the same way, as `not --crash` expects.
fn run_llc(llc: &Llc, args: &[OsString], input: Option<&[u8]>) -> Result<()> {
    let mut command = Command::new(llc.path());
    command.args(args).stdin(if input.is_some() { Stdio::piped() } else { Stdio::inherit() });
    waveproof_driver::llc::end_with_us(&mut command);
    let mut child = command.spawn().with_context(|| format!("cannot run {}", llc.path().display()))?;
    // If llc stops reading, its status says why.
    let _ = child.stdin.take().zip(input).map(|(mut stdin, input)| stdin.write_all(input));
    match child.wait()?.code() {
        Some(0) => Ok(()),
        Some(code) => std::process::exit(code),
        None => std::process::abort(),
    }
}
