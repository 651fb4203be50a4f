//! Holds the IR in `tests/compiles` against the code that `llc` makes of it, as it is or with faults put in.
//!
//! Each `; llc:` line of a file is one test, and [`file`] says what else it holds. Without `-stop-after` the code counts
//! as finished, as it does for `prove`. With it, later passes will believe the code, as they may for `check`.

#[path = "../common/mod.rs"]
mod common;
mod file;

use std::io::Write;
use std::path::Path;
use std::process::Command;

use common::{brief, options_for, trial};
use file::{Batch, Case};
use libtest_mimic::{Arguments, Failed};
use waveproof_driver::llc::Llc;
use waveproof_driver::prove::{Compiled, Translation};
use waveproof_driver::trace::Compile;
use waveproof_isa::alias::IrModule;
use waveproof_isa::target::Target;
use waveproof_mir::{Document, Source, read_text};
use waveproof_refine::{Outcome, Verdict};
use waveproof_search::Prover;

fn main() {
    let llc = Llc::find(None).expect("llc is installed");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/compiles").read_dir();
    let mut paths = Vec::from_iter(folder.expect("tests/compiles is readable").flatten().map(|entry| entry.path()));
    paths.sort();
    let mut trials = Vec::new();
    for path in paths {
        let (text, name) = (read_text(&path).expect("it is text"), path.file_stem().unwrap_or_default().display());
        let lines = file::llc_lines(&text);
        assert!(!lines.is_empty(), "{name}: no `; llc:` line");
        for line in lines {
            let (llc, text, line) = (llc.clone(), text.clone(), line.to_owned());
            trials.push(trial(format!("{name} {line}"), move || run(&llc, &text, &line)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn run(llc: &Llc, text: &str, line: &str) -> Result<(), Failed> {
    if llc.skips_test_that_needs(22) {
        return Ok(());
    }
    let (batch, mut flags) = (Batch::read(text, line)?, Vec::from_iter(line.split(' ').map(str::to_owned)));
    let mut take =
        |key: &str| Some(flags.remove(flags.iter().position(|it| it.starts_with(key))?).split_off(key.len()));
    let (triple, cpu, features, stop) = (take("-mtriple="), take("-mcpu="), take("-mattr="), take("-stop-after="));
    let triple = triple.as_deref().unwrap_or("amdgcn-amd-amdhsa");
    let target = Target::new(triple, cpu.as_deref(), features.as_deref().unwrap_or(""))?;
    let compile = Compile { llc, target: &target, flags: &flags, file: "<test>", ir: &batch.ir };

    let translation = compile.translate(&batch.ir)?;
    let code = code_of(Compile { ir: &batch.source, ..compile }, stop.as_deref().unwrap_or("stack-frame-layout"))?;
    let output = Source::new(&code, "<output>");
    let module = output.ir().map(|ir| IrModule::read(&ir));
    let compiled = if stop.is_none() { Compiled::Wholly } else { Compiled::Partly }(module.as_ref());
    let failure = |case: &Case| {
        let why = check(case, &translation, &output, compiled).err()?;
        Some(format!("line {}, {}: {}", case.line, case.function, why.message().unwrap_or_default()))
    };
    let failures = Vec::from_iter(batch.cases.iter().filter_map(failure));
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}

fn code_of(compile: Compile<'_>, stop: &str) -> Result<String, Failed> {
    let mut input = tempfile::NamedTempFile::new()?;
    input.write_all(compile.ir.as_bytes())?;
    let mut command = Command::new(compile.llc.path());
    command.args(Llc::target_args(compile.target)).args(compile.flags).arg(format!("-stop-after={stop}"));
    let output = command.args(["-simplify-mir", "-o", "-"]).arg(input.path()).output()?;
    if output.status.success() {
        Ok(String::from_utf8(output.stdout)?)
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

fn check(case: &Case, translation: &Translation, output: &Source<'_>, compiled: Compiled<'_>) -> Result<(), Failed> {
    let is_its = |document: &&Document| document.name().is_some_and(|name| name == case.function);
    let right = output.documents.iter().find(is_its).ok_or("llc makes no code for it")?.text;
    let body = |text: &str| text[text.find("\nbody:").unwrap_or(0)..].to_owned();
    let text = case.altered(right).map_err(|why| format!("{why}{}", body(right)))?;
    let (after, mut options) = (output.parse(&Document { text: &text, line: 1 })?, options_for(case.verdict));
    options.minimize = false;
    let outcome = match translation.function(&case.function) {
        Ok(before) => translation.check(&mut Prover::new(options), &before, &after, compiled),
        Err(gap) => Outcome::because(Verdict::Unsupported, gap),
    };
    if outcome.verdict == case.verdict && serde_json::to_string(&outcome)?.contains(case.expected) {
        Ok(())
    } else {
        Err(format!("{}{}", brief(&outcome), body(&text)).into())
    }
}
