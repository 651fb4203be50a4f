//! A title that names the operation and what went wrong with it.

use waveproof_generate::ir::syntax::{self, Float, Type};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module};
use waveproof_refine::{Difference, Verdict};

use crate::cause;
use crate::finding::{BEFORE, Finding, Stage};
use crate::ir::essence;

const PLUMBING: [&str; 3] = ["S_ENDPGM", "S_BRANCH", "COPY"];
const WRONG: &str = "gives a wrong value";

fn float_symptom(format: Float, before: u128, after: u128) -> &'static str {
    let (ones, sign) = (Type::Float(format).ones(), 1 << (format.bits() - 1));
    let (before, after) = (before & ones, after & ones);
    let (right, wrong) = (format.decode(before), format.decode(after));
    let is_denormal = |bits: u128| (1..1 << format.fraction_bits()).contains(&(bits & !sign));
    match () {
        () if right.is_nan() && !wrong.is_nan() => "gives a number for a NaN",
        () if wrong.is_nan() && !right.is_nan() => "gives a NaN for a number",
        () if before ^ after == sign && right == 0.0 => "gives the wrong zero",
        () if before ^ after == sign => "gives the wrong sign",
        () if is_denormal(before) && wrong == 0.0 => "flushes a denormal",
        () if is_denormal(after) && right == 0.0 => "keeps a denormal",
        () if before.abs_diff(after) == 1 => "rounds wrongly",
        () => WRONG,
    }
}

/// `ty` is that of the place that differs, if it is known.
pub(crate) fn symptom(Difference { place, before, after, .. }: &Difference, ty: Option<&Type>) -> &'static str {
    let bits = |text: &str| u128::from_str_radix(&text.strip_prefix("0x")?.replace('?', "0"), 16).ok();
    match (bits(before), bits(after), ty.filter(|ty| ty.bits() <= 32 && !ty.is_vector()).and_then(Type::float)) {
        _ if !place.starts_with(['$', '%']) => "changes what is stored or done",
        _ if after == "poison" => "gives poison",
        _ if after == "undef" || after.contains('?') && !before.contains('?') => "leaves bits undefined",
        (Some(before), Some(after), Some(format)) => float_symptom(format, before, after),
        (_, Some(0), _) => "wrongly gives 0",
        (Some(before), Some(after), _) if (before ^ after).trailing_zeros() >= 16 => "gives wrong high bits",
        _ => WRONG,
    }
}

pub(super) fn function(mir: &str) -> Option<Function> {
    Module::parse(mir, BEFORE).ok()?.functions.pop()
}

fn composed(finding: &Finding) -> Option<String> {
    let (record, outcome) = (&finding.record, &finding.record.outcome);
    let source = finding.input.as_deref().filter(|_| finding.is_from_ir()).and_then(|ir| syntax::read(ir).pop()?.ok());
    let symptom = match &outcome.counterexample {
        Some(example) => symptom(&example.difference, source.as_ref().map(syntax::Function::result_type)),
        None => outcome.reason.as_deref()?,
    };
    if let Some(source) = source.filter(|_| record.stage != Some(Stage::Machine)) {
        let mut names: Vec<&str> = essence::telling(&source).map(syntax::Instr::operation).collect();
        let first = essence::telling(&source).last()?;
        let ty = first.operands.iter().map(|operand| &operand.ty).find(|ty| ty.width() > 1).unwrap_or(&first.ty);
        names.dedup();
        names.truncate(4);
        let colon = if outcome.verdict == Verdict::Refuted { "" } else { ":" };
        return Some(format!("{} on {ty}{colon} {symptom}", names.join(" of ")));
    }
    let Some(after) = &finding.after else {
        let opcodes: Vec<&str> =
            record.opcodes.iter().map(String::as_str).filter(|name| !PLUMBING.contains(name)).collect();
        return (!opcodes.is_empty()).then(|| format!("{symptom}, on {}", opcodes.join(", ")));
    };
    let target = Target::new(&record.mtriple, record.mcpu.as_deref(), &record.mattr).ok()?;
    Some(cause::title(&function(&finding.before)?, &function(after)?, outcome, &target, symptom))
}

/// That of whoever kept the finding, or else one that is read off from it.
pub fn title(finding: &Finding) -> String {
    finding.record.title.clone().or_else(|| composed(finding)).unwrap_or_else(|| finding.record.cause.clone())
}
