use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use waveproof_driver::judge::JudgeError;
use waveproof_driver::llc::{Llc, LlcError};
use waveproof_driver::validate::{Baseline, PassRun, ValidateError, Validator};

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
    /// Append every verdict to this file as JSON Lines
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
    let words: Vec<String> = args.args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let Ok((run, input)) = PassRun::of_args(&words) else {
        return run_llc(&llc, &args.args, None).map(|()| Exit::Accepted);
    };
    let (name, text) = match input {
        Some(path) => {
            // The command may overwrite its input.
            let text = waveproof_mir::read_text(Path::new(&path));
            run_llc(&llc, &args.args, None)?;
            (path, text.unwrap_or_default())
        }
        None => {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes)?;
            run_llc(&llc, &args.args, Some(&bytes))?;
            ("<stdin>".to_owned(), String::from_utf8_lossy(&bytes).into_owned())
        }
    };
    let validator = Validator { options: args.tools.prover_options()?, strengthen: true, against: None };
    let checked = match validator.command(&llc, &run, &name, &text) {
        // The test may be one of LLVM IR, and is llc's to judge.
        Err(
            ValidateError::Parse(_) | ValidateError::Judge { cause: JudgeError::Llc(LlcError::Refused { .. }), .. },
        ) => Vec::new(),
        result => result?,
    };
    if let Some(path) = &args.log {
        let lines: Result<String, _> =
            checked.iter().map(|each| serde_json::to_string(&each.record).map(|line| line + "\n")).collect();
        let lines = lines?;
        // One write, so that tests that run side by side do not mix their lines.
        let file = std::fs::File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(lines.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let mut exit = Exit::Accepted;
    for alarm in checked.iter().filter(|each| each.record.outcome.verdict.is_alarm() && !known.knows(&each.record)) {
        output.note(format_args!("{}\n\n{}", headline(&alarm.record), explanation(alarm, true)));
        exit = Exit::Alarm;
    }
    Ok(exit)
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
