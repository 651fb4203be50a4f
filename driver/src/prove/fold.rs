//! A second opinion on a counterexample: what LLVM's constant folder makes of the IR for its arguments.

use waveproof_isa::decode::Kind;
use waveproof_isa::facts::Argument;
use waveproof_mir::{Function, Source};
use waveproof_refine::{Counterexample, Verdict};
use waveproof_search::Prover;

use super::fallback::emptied;
use super::{Compiled, Translation};
use crate::trace::Compile;

/// The one pass of `llc`'s pipeline that folds whatever it can.
const FOLD: [&str; 3] = ["-O2", "-start-before=early-cse", "-stop-after=early-cse"];
/// What is left of a function that returns a constant, with its unused arguments.
const CONSTANT: [&str; 14] = [
    "G_TRUNC",
    "G_MERGE_VALUES",
    "G_CONCAT_VECTORS",
    "G_ASSERT_ZEXT",
    "G_ASSERT_SEXT",
    "G_CONSTANT",
    "G_FCONSTANT",
    "G_IMPLICIT_DEF",
    "G_BUILD_VECTOR",
    "G_UNMERGE_VALUES",
    "G_BITCAST",
    "G_ANYEXT",
    "G_ZEXT",
    "G_SEXT",
];

/// Whether the folder gives a value that the model allows. `None` if it does not get to a constant.
pub(super) fn agrees(
    compile: &Compile<'_>,
    source: &Translation,
    name: &str,
    example: &Counterexample,
    prover: &mut Prover,
) -> Option<bool> {
    let (compile, ir) = (Compile { flags: &[], ..*compile }, source.ir()?);
    let given =
        with_arguments(&emptied(ir, |other| other != name), name, &source.module()?.facts(name)?.arguments, example)?;
    let folded = Source::new(&compile.run(&FOLD, &given).ok()?.stdout, "<output>").ir()?;
    let folded = compile.translate(&folded).ok()?.function(name).ok().filter(returns_constant)?;
    let given = compile.translate(&given).ok()?;
    let verdict = given.check(prover, &given.function(name).ok()?, &folded, Compiled::Partly(None)).verdict;
    (verdict.is_accepted() || verdict == Verdict::Refuted).then_some(verdict.is_accepted())
}

fn returns_constant(function: &Function) -> bool {
    let is_plain = |kind: Kind| kind.is_exit() || kind.is_inert() || kind == Kind::Copy;
    function.instrs().all(|instr| CONSTANT.contains(&instr.opcode.as_str()) || is_plain(Kind::of(instr.opcode)))
}

/// `ir` with constants for the arguments of the function `name`.
fn with_arguments(ir: &str, name: &str, arguments: &[Argument], example: &Counterexample) -> Option<String> {
    let given = |argument: &Argument| {
        let shown = example.inputs.iter().find(|input| input.name.strip_prefix("argument ") == Some(&argument.name))?;
        let pieces = shown.value.trim_matches(['(', ')']).rsplit(", ").map(|piece| piece.trim_start_matches("0x"));
        let digits =
            Some(String::from_iter(pieces)).filter(|all| all.chars().all(|digit| digit.is_ascii_hexdigit()))?;
        Some((argument.name.clone(), constant(&argument.ty, &digits)?))
    };
    let constants = Vec::from_iter(arguments.iter().filter_map(given));
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "%-$._".contains(letter);
    let (mut text, mut is_inside, mut is_changed) = (String::new(), false, false);
    for line in ir.lines() {
        is_inside &= line.trim() != "}";
        for word in line.split_inclusive(|letter| !is_in_name(letter)) {
            let bare = word.trim_end_matches(|letter| !is_in_name(letter));
            let constant = constants.iter().find(|(name, _)| is_inside && name == bare);
            is_changed |= constant.is_some();
            text.extend([constant.map_or(bare, |(_, constant)| constant), &word[bare.len()..]]);
        }
        text.push('\n');
        is_inside |= Source::defined_in(line).iter().any(|defined| defined == name);
    }
    is_changed.then_some(text)
}

/// The integer, float or vector of the type `ty` whose bits are these hexadecimal digits.
fn constant(ty: &str, digits: &str) -> Option<String> {
    if let Some((count, element)) = ty.trim_matches(['<', '>']).split_once(" x ") {
        let each = Some(digits.len().checked_div(count.parse().ok()?)?)
            .filter(|each| *each > 0 && bits(element) == Some(4 * each))?;
        let elements = (0..digits.len() / each).rev().map(|index| constant(element, &digits[index * each..][..each]));
        let elements = elements.map(|value| Some(format!("{element} {}", value?))).collect::<Option<Vec<_>>>()?;
        return Some(format!("<{}>", elements.join(", ")));
    }
    Some(format!("bitcast (i{} u0x{digits} to {ty})", bits(ty)?))
}

fn bits(ty: &str) -> Option<usize> {
    match ty {
        "half" | "bfloat" => Some(16),
        "float" => Some(32),
        "double" => Some(64),
        _ => ty.strip_prefix('i')?.parse().ok(),
    }
}
