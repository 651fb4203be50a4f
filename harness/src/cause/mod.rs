//! Names the cause of a failure, so that failures with one cause make one finding.
//!
//! A miscompile is nearly always a rewrite plus a side condition that it forgot. After reduction, whatever is left of
//! the input is needed for the failure, so the cause can be read off: what the pass did, without registers, constants,
//! types or encodings, and which side conditions are still there.

mod complaint;
mod conditions;
mod diff;
mod family;
mod rewrite;
mod title;

use std::collections::BTreeSet;

use conditions::{Condition, conditions, particulars};
use diff::Diff;
pub(crate) use family::family;
use rewrite::Weight;
pub(crate) use title::title;
use waveproof_isa::decode::Kind;
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, Operand, Reg, RegFile, RegOperand};
use waveproof_refine::{Outcome, Verdict};

use crate::surgery::slice::slice;

/// A line such as `constant folded in; with clamp`. The functions must name their virtual registers alike.
///
/// It names one change and one side condition. Reduction cannot remove all that is incidental, and each further word
/// would multiply the findings that one bug gives.
pub(crate) fn describe(before: &Function, after: Option<&Function>, outcome: &Outcome, target: &Target) -> String {
    let reason = complaint::kind(outcome.reason.as_deref().unwrap_or(outcome.verdict.name()));
    let Some(after) = after else { return reason.to_owned() };
    let diff = Diff::new(before, after);
    if diff.old().any(is_self_copy) {
        // What goes wrong next depends on the register's other uses.
        return "copy of a register to itself rewritten".to_owned();
    }
    let (frame_indices, vectorized) = (rewrite::frame_indices(&diff), rewrite::vectorized(&diff));
    if frame_indices.is_none() && vectorized.is_some() && diff.old().any(has_physical_result) {
        return "scalar operation with a physical result moved to the vector unit".to_owned();
    }
    let condition = conditions(before, after, &diff, target).first().copied();
    let (weight, mut changes) = rewrite::changes(&diff, condition == Some(Condition::Promise), target);
    let is_refuted = outcome.verdict == Verdict::Refuted;
    let change = match (frame_indices, vectorized) {
        // A kill flag goes stale in whatever else the pass does to its instruction.
        _ if reason == complaint::STALE_KILL => return reason.to_owned(),
        (Some(_), _) if !is_refuted || condition == Some(Condition::ExecWrite) => "frame index replaced".to_owned(),
        (Some(words), _) => words.to_owned(),
        (_, Some(family)) if is_refuted && !condition.is_some_and(Condition::is_of_surroundings) => {
            return format!("scalar {family} moved to the vector unit");
        }
        (_, Some(_)) => "scalar operation moved to the vector unit".to_owned(),
        _ if rewrite::selects_result(&diff) => "SDWA result select folded in".to_owned(),
        _ if !is_refuted && (weight < Weight::Telling || diff.old().next().is_none()) => return reason.to_owned(),
        _ => changes.remove(0),
    };
    match condition.map(|condition| condition.name().to_owned()).or_else(|| particulars(before, &diff, target).pop()) {
        _ if !is_refuted => format!("{reason}; {change}"),
        Some(condition) => format!("{change}; with {condition}"),
        None => match rewrite::detail(&diff).filter(|_| rewrite::says_little(&change)) {
            Some(detail) => format!("{change} ({detail})"),
            None => change,
        },
    }
}

/// A cheap guess at the cause of a failure that is not reduced: all that happened to the code behind the wrong result.
/// It tells more failures apart than [`describe`] does, since only those that it tells apart are reduced.
pub(crate) fn guess(before: &Function, after: &Function, outcome: &Outcome, target: &Target) -> String {
    let place = outcome.counterexample.as_ref().map(|example| example.difference.place.as_str());
    let sliced = place.and_then(|place| slice(before, after, place));
    let (before, after) = sliced.as_ref().map_or((before, after), |(before, after)| (before, after));
    let diff = Diff::new(before, after);
    let conditions = conditions(before, after, &diff, target);
    let particulars =
        BTreeSet::from_iter(particulars(before, &diff, target).into_iter().filter(|_| conditions.is_empty()));
    let changes = match (rewrite::frame_indices(&diff), rewrite::vectorized(&diff)) {
        (Some(words), _) => BTreeSet::from([words.to_owned()]),
        (_, Some(family)) => BTreeSet::from([family]),
        _ => BTreeSet::from_iter(rewrite::changes(&diff, false, target).1),
    };
    let detail = rewrite::detail(&diff).filter(|_| changes.iter().any(|change| rewrite::says_little(change)));
    format!(
        "{changes:?} {conditions:?} {particulars:?} {}{}",
        rewrite::selects_result(&diff),
        detail.unwrap_or_default()
    )
}

/// The opcodes that the pass removed or replaced.
pub(crate) fn rewritten_opcodes(before: &Function, after: Option<&Function>) -> BTreeSet<String> {
    let diff = after.map(|after| Diff::new(before, after)).filter(|diff| diff.old().next().is_some());
    let instrs: Vec<&Instr> = diff.map_or_else(|| before.instrs().collect(), |diff| diff.old().collect());
    instrs.into_iter().map(|instr| instr.opcode.to_string()).collect()
}

fn has_physical_result(instr: &Instr) -> bool {
    let is_physical = |def: &RegOperand| def.is_def() && !def.is_implicit() && file(def).is_some();
    family(instr) != "move" && instr.regs().any(is_physical)
}

fn is_self_copy(instr: &Instr) -> bool {
    let names = |at: usize| instr.operands.get(at).and_then(Operand::as_reg).map(|operand| (operand.reg, operand.sub));
    Kind::of(instr.opcode) == Kind::Copy && matches!(names(0), Some((Reg::Virt(_), _))) && names(0) == names(1)
}

fn file(operand: &RegOperand) -> Option<RegFile> {
    if let Reg::Phys(reg) = operand.reg { Some(reg.file) } else { None }
}

fn overlaps(a: &RegOperand, b: &RegOperand) -> bool {
    match (a.reg, b.reg) {
        (Reg::Phys(a), Reg::Phys(b)) => a.overlaps(b),
        (Reg::Virt(_), _) => a.reg == b.reg && a.sub.zip(b.sub).is_none_or(|(a, b)| a.0.overlaps(b.0)),
        _ => false,
    }
}
