//! Runs each `.mir` file below `tests/verdicts` as a test.
//!
//! A file names its targets in comments: `# mcpu: gfx900 gfx1100`, and perhaps `# mattr: +wavefrontsize64`. A
//! function whose name begins with `before` is an input. Each function after it is a rewrite of that input, and its
//! name begins with the verdict that it must get: `proved`, `refuted_swapped`, `unknown_moved`. A comment such as
//! `# expect: exec-not-zero` among a rewrite's keys must be part of its JSON result. Every function is also checked
//! against itself, unless `QUICK` is set. For a long function, the lines between `; repeat 100` and `; done` count so many
//! times.

mod common;

use std::path::Path;

use common::{brief, is_quick, options_for, trial};
use libtest_mimic::{Arguments, Failed};
use regex_lite::{Captures, Regex};
use waveproof_driver::explain::explain;
use waveproof_driver::judge::check_pair_of;
use waveproof_driver::validate::mir_files;
use waveproof_isa::alias::IrModule;
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module, Source, read_text};
use waveproof_refine::{Outcome, Verdict};
use waveproof_search::{Options, Prover};

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/verdicts");
    let mut files = mir_files(&root).expect("tests/verdicts is readable");
    // The slowest come last.
    files.sort_by_key(|path| path.starts_with(root.join("reviewed")));
    let trials = files.into_iter().map(|path| {
        let name = path.strip_prefix(&root).unwrap_or(&path).with_extension("").display().to_string();
        trial(name, move || run(&path))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn comments<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| Some(line.strip_prefix("# ")?.strip_prefix(key)?.strip_prefix(':')?.trim()))
}

fn unrolled(text: &str) -> String {
    let stretch = Regex::new(r"(?s); repeat (\d+)(\n.*?); done").expect("it is valid");
    stretch.replace_all(text, |found: &Captures| found[2].repeat(found[1].parse().expect("it is a count"))).into_owned()
}

fn run(path: &Path) -> Result<(), Failed> {
    let (text, name) = (unrolled(&read_text(path)?), path.to_string_lossy());
    let source = Source::new(&text, &name);
    let Module { ir, functions } = source.module()?;
    let (ir, mut failures) = (ir.as_deref().map(IrModule::read), Vec::new());
    let mut prover = Prover::new(Options::default());
    for cpu in comments(&text, "mcpu").next().ok_or("no `# mcpu:` line")?.split_whitespace() {
        let target = Target::new("amdgcn-amd-amdhsa", Some(cpu), comments(&text, "mattr").next().unwrap_or(""))?;
        let mut before = None;
        for (function, document) in functions.iter().zip(&source.documents) {
            let itself = (!is_quick()).then(|| prover.check(function, function, &target));
            if let Some(itself) = itself.filter(|outcome| outcome.verdict.is_alarm()) {
                failures.push(failure(cpu, "against itself", function, function, &itself));
            }
            if function.name.starts_with("before") {
                before = Some(function);
                continue;
            }
            let before = before.ok_or("the first function's name must begin with `before`")?;
            let expected: Verdict = serde_json::from_value(function.name.split('_').next().into())?;
            let prover = &mut Prover::new(options_for(expected));
            let outcome = check_pair_of(prover, before, function, &target, [ir.as_ref(); 2]);
            let json = serde_json::to_string(&outcome)?;
            if outcome.verdict != expected || !comments(document.text, "expect").all(|part| json.contains(part)) {
                failures.push(failure(cpu, &format!("against {}", before.name), before, function, &outcome));
            }
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}

fn failure(cpu: &str, what: &str, before: &Function, after: &Function, outcome: &Outcome) -> String {
    format!("{} {what} on {cpu}: {}\n{}", after.name, brief(outcome), explain(before, Some(after), outcome, false))
}
