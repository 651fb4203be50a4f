//! A finding as a test for LLVM's own suite, which fails as long as `llc` gives the wrong code.

use waveproof_mir::{Function, Instr};

use super::title::function;
use crate::finding::Finding;

/// The text of a lit test.
pub(super) struct Test {
    pub extension: &'static str,
    pub text: String,
}

/// `word` as one argument of a RUN line.
pub(crate) fn shell_word(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-=+,._:/".contains(letter));
    let word = word.replace(['\n', '\r'], " ").replace('%', "%%");
    if is_plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// A pattern of FileCheck that matches `text` and any other spacing of it.
fn literal(text: &str) -> String {
    let spaced = text.split_whitespace().collect::<Vec<_>>().join(" ");
    spaced.replace("{{", "{{[{][{]}}").replace("[[", r"{{\[\[}}")
}

/// The instruction as `llc` prints it, without its memory operands.
fn line(function: &Function, instr: &Instr) -> String {
    let order = function.instrs().position(|other| std::ptr::eq(other, instr)).unwrap_or_default();
    let body = function.display_body().to_string();
    let earlier = function.instrs().take(order).filter(|other| other.opcode == instr.opcode).count();
    let mut lines = body.lines().filter(|line| line.split_whitespace().any(|word| word == instr.opcode.as_str()));
    let own = lines.nth(earlier).unwrap_or(instr.opcode.as_str());
    literal(own.split(" :: ").next().unwrap_or(own))
}

/// Lets the virtual registers of a line have any numbers.
fn any_numbers(line: &str) -> String {
    let mut parts = line.split('%');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, part| match part.trim_start_matches(|letter: char| letter.is_ascii_digit()) {
        rest if rest.len() < part.len() => format!("{all}%{{{{[0-9]+}}}}{rest}"),
        _ => format!("{all}%{part}"),
    })
}

/// A fix is taken to leave the input alone. Only what the pass made is ruled out, if that can be told by itself.
fn mir_checks(before: &Function, after: &Function) -> Vec<String> {
    let lines = |function| -> Vec<String> { Function::instrs(function).map(|instr| line(function, instr)).collect() };
    let (old, new) = (lines(before), lines(after));
    let is_new_opcode = |instr: &Instr| before.instrs().all(|other| other.opcode != instr.opcode);
    let made: Vec<_> =
        after.instrs().zip(&new).filter(|(_, line)| !old.iter().any(|old| old.contains(*line))).collect();
    let is_telling = |instr: &Instr| is_new_opcode(instr) && !matches!(instr.opcode.as_str(), "IMPLICIT_DEF" | "COPY");
    match made.iter().rfind(|(instr, _)| is_telling(instr)) {
        Some((_, line)) => vec![format!("CHECK-NOT: {}", any_numbers(line.split(", implicit").next().unwrap_or(line)))],
        // The whole of the wrong code, line after line.
        None => vec![format!("CHECK-NOT: {}", whole(after))],
    }
}

fn whole(function: &Function) -> String {
    let body = function.display_body().to_string();
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with("successors:");
    let lines = body
        .lines()
        .filter(is_code)
        .skip_while(|line| line.trim_start().starts_with("bb.") || line.contains("liveins:"));
    // `llc` may print more of a block's label, and a list of successors behind it.
    let pattern = |line: &str| match line.trim().split_once(':').filter(|(label, _)| label.starts_with("bb.")) {
        Some((label, _)) => format!("{label}{{{{.*([[:space:]]+successors:.*)?}}}}"),
        None => literal(line),
    };
    lines.map(pattern).collect::<Vec<_>>().join("{{[[:space:]]+}}")
}

fn ir_checks(assembly: &str) -> Vec<String> {
    let is_opening = |line: &&str| line.trim_start().starts_with([';', '.']) || line.trim_start().starts_with("s_wait");
    let code: Vec<String> =
        assembly.lines().skip(1).skip_while(is_opening).filter(|line| !line.is_empty()).map(literal).collect();
    // With the last wait before it, so that a fix which only adds an instruction in front passes.
    let opening = assembly.lines().skip(1).take_while(is_opening).last().map(literal);
    vec![format!("CHECK-NOT: {}", opening.into_iter().chain(code).collect::<Vec<_>>().join("{{[[:space:]]+}}"))]
}

/// `None` for a pass that `llc` does not have.
pub(super) fn test(finding: &Finding) -> Option<Test> {
    let (extension, comment, source) = match &finding.input {
        Some(input) if finding.is_from_ir() => ("ll", ';', input),
        _ => ("mir", '#', &finding.before),
    };
    let (run, rest) = source.split_once('\n').filter(|(run, _)| run.starts_with(&format!("{comment} RUN: llc ")))?;
    let name = &finding.record.function;
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.".contains(letter));
    let mut checks = vec![match extension {
        _ if !is_plain => "CHECK: {{.}}".to_owned(),
        "ll" => format!("CHECK-LABEL: {{{{^}}}}{name}:"),
        _ => format!("CHECK-LABEL: name: {name}"),
    }];
    // Otherwise `llc` itself fails.
    if finding.record.outcome.counterexample.is_some() || finding.after.is_some() {
        checks.extend(match &finding.assembly {
            Some(assembly) if finding.is_from_ir() => ir_checks(assembly),
            _ => mir_checks(&function(&finding.before)?, &function(finding.after.as_ref()?)?),
        });
    }
    let title = super::title(finding).replace(['\n', '\r'], " ").replace(':', ",");
    let checks: String = checks.iter().map(|check| format!("{comment} {check}\n")).collect();
    let text = format!("{run} | FileCheck %s\n\n{comment} {title}\n\n{checks}\n{}", rest.trim_start());
    Some(Test { extension, text })
}
