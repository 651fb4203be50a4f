//! What the two runs of a counterexample say of its cause.

use waveproof_refine::{Counterexample, NamedValue, TraceStep};

/// They read a wrong value in most reduced functions, and seldom make one.
const READERS: [&str; 4] = ["G_ADD", "G_XOR", "G_FADD", "G_FMUL"];
const MOVES: [&str; 5] = ["COPY", "G_ANYEXT", "G_ZEXT", "G_SEXT", "G_BUILD_VECTOR"];
/// Instructions that stand for many common operations, each with a matcher of its own.
const COMBINED: [&str; 8] =
    ["V_DOT4", "V_BITOP3", "V_PERM", "V_MAD_U64", "V_MAD_I64", "V_MED3", "V_MIN_LEGACY", "V_MAX_LEGACY"];

fn opcode(step: &TraceStep) -> Option<&str> {
    step.instruction.split(' ').find(|word| word.starts_with(|first: char| first.is_ascii_uppercase()))
}

/// Whether they differ in a digit that both define. Selection may widen a value, and makes a mask of a boolean.
fn differ(before: &str, after: &str) -> bool {
    match (before.strip_prefix("0x"), after.strip_prefix("0x")) {
        (Some(before), Some(after)) => {
            before.chars().rev().zip(after.chars().rev()).any(|(right, wrong)| right != wrong && right != '?')
        }
        (Some(before), None) => after == "undef" && !before.contains('?'),
        _ => matches!((before, after), ("0", "1") | ("1", "0")),
    }
}

fn value<'a>(run: &'a [TraceStep], register: &str) -> Option<&'a str> {
    run.iter().flat_map(|step| &step.results).find(|result| result.name == register).map(|result| result.value.as_str())
}

/// What defines a source of `step` that the pass has done away with, if `step` only hands its sources on.
fn folded_source<'a>(example: &'a Counterexample, step: &TraceStep) -> Option<&'a TraceStep> {
    let (_, sources) = step.instruction.split_once(opcode(step).filter(|opcode| MOVES.contains(opcode))?)?;
    let mut registers = sources.split([' ', ',']).filter(|word| word.starts_with('%'));
    let gone = registers.find(|register| value(&example.after, register).is_none())?;
    example.before.iter().find(|step| step.results.iter().any(|result| result.name == gone))
}

/// The first generic opcode whose result has another value after the pass. GlobalISel keeps the names of registers,
/// except those that it folds into their readers when it `selects` instructions.
pub(super) fn first_wrong(example: &Counterexample, selects: bool) -> Option<String> {
    let is_wrong =
        |right: &NamedValue| value(&example.after, &right.name).is_some_and(|other| differ(&right.value, other));
    let first = example.before.iter().find(|step| step.results.iter().any(is_wrong));
    let chain = std::iter::successors(first, |step| folded_source(example, step).filter(|_| selects));
    let first = opcode(chain.take(example.before.len()).last()?)?;
    let is_telling = first.starts_with("G_") && !first.starts_with("G_INTRINSIC") && !READERS.contains(&first);
    is_telling.then(|| first.to_owned())
}

/// The rarest of the combined instructions that the wrong code runs.
pub(super) fn combined(example: &Counterexample) -> Option<String> {
    let runs = |start: &&str| example.after.iter().filter_map(opcode).any(|opcode| opcode.starts_with(*start));
    COMBINED.into_iter().find(runs).map(str::to_owned)
}

/// A computed NaN has no fixed bits, and is shown as `opaque`.
pub(super) fn makes_nan(example: &Counterexample) -> bool {
    example.difference.after == "opaque"
}

#[cfg(test)]
mod tests {
    use super::differ;

    #[test]
    fn only_defined_digits_differ() {
        assert!(differ("0x0001", "0xffff0000") && differ("0x01", "undef") && differ("1", "0"));
        assert!(!differ("0x0001", "0xffff0001") && !differ("0x??01", "0x1201") && !differ("1", "0x00000010"));
    }
}
