//! A finding as the text of an upstream issue.

use std::fmt::Write;

use waveproof_refine::{Counterexample, NamedValue, TraceStep};

use super::{
    Change, NOT_ON_A_GPU, NOT_REACHED, UNDEFINED_DIGITS, complaint, difference, has_diff, has_undefined_digits,
    heading, lit, releases, reliance, sides,
};
use crate::finding::Finding;

fn longest_backticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}

/// Text that stays text inside a line.
fn code(text: &str) -> String {
    let fence = "`".repeat(longest_backticks(text) + 1);
    let pad = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{pad}{}{pad}{fence}", text.replace(['\n', '\r'], " "))
}

fn block(language: &str, text: &str) -> String {
    let fence = "`".repeat((longest_backticks(text) + 1).max(3));
    format!("{fence}{language}\n{}\n{fence}\n\n", text.trim_end())
}

fn escaped(text: &str) -> String {
    let mut out = String::new();
    for letter in text.replace(['\n', '\r'], " ").chars() {
        out.extend("\\`*_[]<>&#|!~$@".contains(letter).then_some('\\').into_iter().chain([letter]));
    }
    out
}

fn values(values: &[NamedValue]) -> String {
    values.iter().map(|named| format!("{} = {}", named.name, named.value)).collect::<Vec<_>>().join(", ")
}

fn trace(steps: &[TraceStep]) -> String {
    let width = steps.iter().map(|step| step.instruction.len()).max().unwrap_or(0);
    let line = |step: &TraceStep| match step.results.as_slice() {
        [] => format!("{}\n", step.instruction),
        results => format!("{:width$}  ; {}\n", step.instruction, values(results)),
    };
    steps.iter().map(line).collect()
}

fn counterexample(finding: &Finding, example: &Counterexample) -> String {
    let inputs: String = example.inputs.iter().map(|input| format!("{} = {}\n", input.name, input.value)).collect();
    let mut out = match inputs.as_str() {
        "" => "### Counterexample\n\nWith every input 0:\n\n".to_owned(),
        inputs => format!("### Counterexample\n\nWith these inputs, and all others 0:\n\n{}", block("", inputs)),
    };
    out += &block("", &difference(finding, &example.difference));
    if has_undefined_digits(example) {
        let _ = write!(out, "{UNDEFINED_DIGITS}\n\n");
    }
    let [before, after] = sides(finding);
    let traces = format!("; {before}\n{}\n; {after}\n{}", trace(&example.before), trace(&example.after));
    out + "<details><summary>The result of each instruction</summary>\n\n" + &block("", &traces) + "</details>\n\n"
}

/// Markdown whose first line is the title of the issue.
pub fn markdown(finding: &Finding) -> String {
    let record = &finding.record;
    let mut out = format!("# \\[AMDGPU\\] {}\n\n", escaped(&heading(finding)));
    let _ = write!(out, "{} on {} {}.", code(&record.pass), code(finding.cpu()), finding.kind().predicate());
    if let Some(reason) = complaint(finding) {
        let _ = write!(out, " Reason: {}.", code(reason));
    }
    if let Some(releases) = releases(finding) {
        let _ = write!(out, " {}", escaped(&releases));
    }
    out += "\n\n### Reproducer\n\n";
    if !finding.is_from_ir() {
        out += &block("llvm", &finding.before);
        out += if finding.input.is_some() { "The compile of this IR runs into the same cause:" } else { NOT_REACHED };
        out += "\n\n";
    }
    out.extend(finding.input.iter().map(|input| block("llvm", input)));
    out.extend(finding.assembly.iter().map(|code| format!("### The wrong code\n\n{}", block("asm", code))));
    out.extend(finding.backtrace.iter().map(|log| format!("### Backtrace\n\n{}", block("", log))));
    if has_diff(finding) {
        let line = |(change, text): (Change, String)| format!("{}{text}\n", change.sign());
        out += "### What the pass does\n\n";
        out += &block("diff", &super::diff(finding).into_iter().map(line).collect::<String>());
    }
    if let Some(example) = &record.outcome.counterexample {
        out += &counterexample(finding, example);
    }
    for relied in &record.outcome.relies_on {
        let _ = write!(out, "**This may be disputed.** {}\n\n", reliance(*relied));
    }
    if let Some(test) = lit::test(finding) {
        out +=
            "### Test\n\nIt fails as long as `llc` does this. With the fix, replace its checks by generated ones.\n\n";
        out += &block("llvm", &test.text);
    }
    let _ = writeln!(out, "Found by waveproof as {}. {NOT_ON_A_GPU}", code(&record.id));
    out
}
