//! Names the cause of a failure, so that failures with one cause make one finding.
//!
//! A miscompile is nearly always a rewrite plus a side condition that it forgot. After reduction, whatever is left of
//! the input is needed for the failure, so the cause can be read off: what the pass did, without registers, constants,
//! types or encodings, and which side conditions are still there.

mod conditions;
mod diff;
mod family;
pub(crate) mod operands;

use std::collections::BTreeSet;

use conditions::{conditions, particulars};
use diff::{Diff, Placed, same_register, same_result};
pub(crate) use family::family;
use family::{is_dpp, sort};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, MemFlags, Operand, Reg, RegFile, RegOperand};
use waveproof_smt::{Outcome, Verdict};

use crate::reduce::{reads, slice};

/// A line such as `constant folded in, with clamp`. The functions must name their virtual registers alike.
pub(crate) fn describe(before: &Function, after: Option<&Function>, outcome: &Outcome, target: &Target) -> String {
    let reason = outcome.reason.as_deref().unwrap_or(outcome.verdict.name());
    let Some(after) = after else { return reason.to_owned() };
    let diff = Diff::new(before, after);
    let list = |words: BTreeSet<String>| words.into_iter().collect::<Vec<_>>().join(", ");
    let conditions = Some(conditions(before, &diff, target)).filter(|found| !found.is_empty());
    let conditions = list(conditions.unwrap_or_else(|| particulars(before, &diff, target)));
    let rewrite = list(rewrite(&diff, target));
    match outcome.verdict {
        Verdict::Refuted if conditions.is_empty() => rewrite,
        Verdict::Refuted => format!("{rewrite}; with {conditions}"),
        _ => format!("{reason}; {rewrite}"),
    }
}

/// A cheap guess at the cause of a failure that is not reduced: what happened to the code behind the wrong result.
pub(crate) fn guess(before: &Function, after: Option<&Function>, outcome: &Outcome, target: &Target) -> String {
    let place = outcome.counterexample.as_ref().map(|example| example.difference.place.as_str());
    match after.zip(place).and_then(|(after, place)| slice(before, after, place)) {
        Some((before, after)) => describe(&before, Some(&after), outcome, target),
        None => describe(before, after, outcome, target),
    }
}

/// The opcodes that the pass removed or replaced.
pub(crate) fn rewritten_opcodes(before: &Function, after: Option<&Function>) -> BTreeSet<String> {
    let diff = after.map(|after| Diff::new(before, after)).filter(|diff| diff.old().next().is_some());
    let instrs: Vec<&Instr> = diff.map_or_else(|| before.instrs().collect(), |diff| diff.old().collect());
    instrs.into_iter().map(|instr| instr.opcode.to_string()).collect()
}

fn rewrite(diff: &Diff, target: &Target) -> BTreeSet<String> {
    let has_twin = |instr: &Instr| diff.kept.iter().any(|(kept, _)| kept.instr.opcode == instr.opcode);
    let changes = diff.replaced.iter().map(|(old, new)| replacement(old.instr, new.instr, target));
    let removals = diff.removed.iter().map(|old| match family(old.instr) {
        name if name == "move" => (Weight::Slight, "move removed".to_owned()),
        _ if has_twin(old.instr) => (Weight::Telling, format!("repeated {} removed", sort(old.instr))),
        name => (Weight::Telling, format!("{name} removed")),
    });
    let additions = diff.added.iter().map(|new| match family(new.instr) {
        name if name == "move" => (Weight::Slight, "move added".to_owned()),
        name => (Weight::Telling, format!("{name} added")),
    });
    let all: Vec<_> = changes.chain(removals).chain(additions).chain(motions(diff)).collect();
    match all.iter().map(|(weight, _)| *weight).max() {
        Some(most) => all.into_iter().filter(|(weight, _)| *weight == most).map(|(_, words)| words).collect(),
        None => ["implicit operands or frame changed".to_owned()].into(),
    }
}

/// Only the weightiest changes describe a rewrite. The others come and go with the registers and encodings at hand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Slight,
    Plain,
    Telling,
    /// Says all, whichever of several idioms the pass took it from.
    Defining,
}

fn replacement(old: &Instr, new: &Instr, target: &Target) -> (Weight, String) {
    let (from, to) = (family(old), family(new));
    let gained = &operands::modifiers(new, target) - &operands::modifiers(old, target);
    let constants = |instr| operands::constants(instr, target);
    let has_frame_index = |instr: &Instr| instr.operands.iter().any(|operand| matches!(operand, Operand::Stack(_)));
    let is_new = |read: &RegOperand| !read.is_implicit() && !reads(old).any(|other| same_register(read, other));
    let (weight, words) = match () {
        () if from != to && !has_frame_index(old) => return (Weight::Telling, format!("{from} to {to}")),
        () if from != to && from != "move" => return (Weight::Defining, format!("{from} of a frame index to {to}")),
        () if has_frame_index(old) && !has_frame_index(new) => {
            let user = if matches!(from.as_str(), "add" | "move") { from } else { sort(old) };
            return (Weight::Defining, format!("frame index of {user} replaced"));
        }
        () if new.opcode.ends_with("_sdwa") && same_result(old, new) => {
            (Weight::Defining, "SDWA source select folded in")
        }
        () if new.opcode.ends_with("_sdwa") => (Weight::Defining, "SDWA result select folded in"),
        () if is_dpp(new) && !is_dpp(old) => (Weight::Defining, "DPP folded in"),
        () if gained.contains("clamp") => (Weight::Defining, "clamp folded in"),
        () if gained.contains("omod") => (Weight::Defining, "omod folded in"),
        () if !old.flags.contains(new.flags) => (Weight::Telling, "flag added"),
        () if constants(new) > constants(old) => (Weight::Plain, "constant folded in"),
        () if reads(new).any(is_new) || old.opcode == new.opcode => (Weight::Plain, "operands replaced"),
        // Each scalar family has a short form, and code, of its own. Vector operations share theirs.
        () if new.opcode.starts_with("S_") => return (Weight::Plain, format!("scalar {from} re-encoded")),
        () => (Weight::Plain, "re-encoded"),
    };
    (weight, words.to_owned())
}

/// Instructions that changed blocks, or passed one that they conflict with.
fn motions(diff: &Diff) -> Vec<(Weight, String)> {
    let mut found = Vec::new();
    let pairs = || diff.kept.iter().chain(&diff.replaced);
    let is_only_motion = diff.old().chain(diff.made()).next().is_none();
    for (old, new) in pairs().filter(|(old, new)| is_only_motion && old.block != new.block) {
        found.push((
            Weight::Plain,
            format!("{} moved to another block", sort(if old.order < new.order { old } else { new }.instr)),
        ));
    }
    if found.is_empty() {
        let weight = if is_only_motion { Weight::Plain } else { Weight::Slight };
        for (first, first_now) in pairs() {
            let passed = pairs().filter(|(second, now)| first.order < second.order && now.order < first_now.order);
            found.extend(passed.filter_map(|(second, _)| conflict(*first, *second)).map(|words| (weight, words)));
        }
    }
    found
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

fn conflict(first: Placed, second: Placed) -> Option<String> {
    let (first, second) = (first.instr, second.instr);
    let writes_exec = |instr: &Instr| instr.regs().any(|def| def.is_def() && file(def) == Some(RegFile::Exec));
    let mut pairs = first.regs().flat_map(|a| second.regs().map(move |b| (a, b)));
    let stores = |instr: &Instr| instr.mem.iter().any(|mem| mem.flags.contains(MemFlags::STORE));
    if writes_exec(first) != writes_exec(second) {
        let mover = if writes_exec(first) { second } else { first };
        let name = match family(mover).as_str() {
            _ if mover.opcode == "COPY" => "copy",
            "lane read" => "lane read",
            _ => "operation",
        };
        Some(format!("{name} moved across a write of exec"))
    } else if let Some((a, b)) = pairs.find(|(a, b)| (a.is_def() || b.is_def()) && overlaps(a, b)) {
        let access = |operand: &RegOperand| if operand.is_def() { "write" } else { "read" };
        Some(format!("{} moved above a {} of the same register", access(b), access(a)))
    } else {
        let both = !first.mem.is_empty() && !second.mem.is_empty();
        (both && (stores(first) || stores(second))).then(|| "memory accesses swapped".to_owned())
    }
}
