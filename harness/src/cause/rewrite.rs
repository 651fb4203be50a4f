//! What a pass did, in words without registers, constants, types or encodings.

use waveproof_isa::decode::{Kind, is_terminator};
use waveproof_isa::target::Target;
use waveproof_mir::{Instr, MemFlags, Operand, RegFile, RegOperand};

use super::diff::{Diff, Placed, same_register, same_result};
use super::family::{STRUCTURED, family, is_dpp, sort};
use super::{file, overlaps};
use crate::surgery::operands::reads;
use crate::surgery::operands::{self, Field};

/// Only the weightiest changes describe a rewrite. The others come and go with the registers and encodings at hand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    Slight,
    Plain,
    Telling,
    /// Says all, whichever of several idioms the pass took it from.
    Defining,
}

/// The weightiest changes: replacements, then removals, additions and motions, each from the end of the function.
pub(super) fn changes(diff: &Diff, has_promise: bool, target: &Target) -> (Weight, Vec<String>) {
    let has_twin = |instr: &Instr| {
        let mut others = diff.kept.iter().chain(&diff.replaced).map(|(old, _)| old.instr);
        others.any(|other| family(other) == family(instr) && !is_terminator(other) && same_sources(other, instr))
    };
    let is_constant =
        |instr: &Instr| instr.regs().all(|reg| reg.is_def() || file(reg) == Some(RegFile::Exec) && reg.is_implicit());
    let mut replaced = diff.replaced.clone();
    replaced.sort_by_key(|(old, _)| std::cmp::Reverse(old.order));
    let replacements = replaced.iter().map(|(old, new)| replacement(old.instr, new.instr, target));
    let removals = diff.removed.iter().rev().map(|old| match family(old.instr) {
        name if name == "move" => (Weight::Slight, "move removed".to_owned()),
        name if name == STRUCTURED => lowered(),
        // With a flag at fault, the kind of operation does not matter.
        _ if has_twin(old.instr) && has_promise => (Weight::Telling, "repeated operation removed".to_owned()),
        _ if has_twin(old.instr) => (Weight::Telling, format!("repeated {} removed", sort(old.instr))),
        name => (if is_constant(old.instr) { Weight::Slight } else { Weight::Telling }, format!("{name} removed")),
    });
    let additions = diff.added.iter().rev().map(|new| match family(new.instr) {
        name if name == "move" => (Weight::Slight, "move added".to_owned()),
        name if name == "swap" => (Weight::Telling, "move to swap".to_owned()),
        name => (Weight::Telling, format!("{name} added")),
    });
    let all: Vec<_> = replacements.chain(removals).chain(additions).chain(motions(diff)).collect();
    match all.iter().map(|(weight, _)| *weight).max() {
        Some(most) => (most, all.into_iter().filter(|(weight, _)| *weight == most).map(|(_, words)| words).collect()),
        None => (Weight::Slight, vec!["implicit operands or frame changed".to_owned()]),
    }
}

/// Whether `change` names no operation, so that with no side condition either it would fit many bugs.
pub(super) fn says_little(change: &str) -> bool {
    change.ends_with("re-encoded") || matches!(change, "operands replaced" | "constant folded in")
}

/// How the last instruction that was replaced differs from the one in its place. A bug that does not depend on the
/// operation gives the same words for all.
pub(super) fn detail(diff: &Diff) -> Option<String> {
    let (old, new) = diff.replaced.iter().max_by_key(|(old, _)| old.order).map(|(old, new)| (old.instr, new.instr))?;
    let stem = |instr: &Instr| instr.opcode.as_str().split('_').skip(1).find(|word| *word != "PK").unwrap_or_default();
    let order = |instr, other| -> Vec<_> {
        let shared = reads(instr).filter(|read| reads(other).any(|theirs| same_register(read, theirs)));
        shared.filter(|read| !read.is_implicit()).map(|read| (read.reg, read.sub)).collect()
    };
    Some(match () {
        () if stem(old) != stem(new) => format!("{} as {}", stem(old), stem(new)),
        () if order(old, new) != order(new, old) => "sources exchanged".to_owned(),
        () => "same operation".to_owned(),
    })
}

/// What the pass did to the frame indices, if it removed them. That outweighs the spills and saves around it.
pub(super) fn frame_indices(diff: &Diff) -> Option<&'static str> {
    let has_frame_index = |instr: &&Instr| instr.operands.iter().any(|operand| matches!(operand, Operand::Stack(_)));
    let users = || diff.old().filter(has_frame_index);
    if users().next().is_none() || diff.made().any(|instr| has_frame_index(&instr)) {
        return None;
    }
    let is_add = |instr: &Instr| family(instr) == "add";
    Some(match users().any(is_add) {
        true if diff.made().any(is_add) => "frame index of add replaced",
        true => "add of a frame index removed",
        false => "frame index replaced",
    })
}

/// Whether an SDWA instruction now writes what another operation wrote from its result.
pub(super) fn selects_result(diff: &Diff) -> bool {
    let base = |instr: &Instr| instr.opcode.as_str().rsplit_once('_').map(|(base, _)| base);
    let mut made = diff.made().filter(|new| new.opcode.ends_with("_sdwa"));
    made.any(|new| diff.old().any(|old| same_result(old, new) && base(old) != base(new)))
}

/// The family of the last scalar operation that the pass rewrote, if it made vector operations in their place.
pub(super) fn vectorized(diff: &Diff) -> Option<String> {
    let is_operation = |instr: &Instr, unit| instr.opcode.starts_with(unit) && family(instr) != "move";
    let old = diff.removed.iter().chain(diff.replaced.iter().map(|(old, _)| old));
    let last = old.filter(|old| is_operation(old.instr, "S_")).max_by_key(|old| old.order)?;
    let is_new = diff.made().any(|new| new.opcode.starts_with("V_")) && !diff.old().any(|old| is_operation(old, "V_"));
    is_new.then(|| family(last.instr))
}

/// Whether two instructions read the same registers, in any order.
fn same_sources(a: &Instr, b: &Instr) -> bool {
    let has_all = |a, b| reads(a).all(|read| reads(b).any(|other| same_register(read, other)));
    has_all(a, b) && has_all(b, a)
}

fn lowered() -> (Weight, String) {
    (Weight::Defining, "control flow lowered".to_owned())
}

fn replacement(old: &Instr, new: &Instr, target: &Target) -> (Weight, String) {
    let (from, to) = (family(old), family(new));
    let gained = &operands::modifiers(new, target) - &operands::modifiers(old, target);
    let constants = |instr| operands::constants(instr, target);
    let is_new = |read: &RegOperand| !read.is_implicit() && !reads(old).any(|other| same_register(read, other));
    let (weight, words) = match () {
        () if from == STRUCTURED && to != STRUCTURED => return lowered(),
        () if to == "VOPD" && from != to => (Weight::Defining, "paired as VOPD"),
        () if from != to => return (Weight::Telling, format!("{from} to {to}")),
        () if old.opcode == new.opcode && constants(new) > constants(old) => (Weight::Plain, "constant folded in"),
        () if old.opcode == new.opcode && reads(new).any(|read| is_new(read) && file(read) == Some(RegFile::Exec)) => {
            (Weight::Plain, "operands replaced")
        }
        () if gained.contains(&Field::Clamp) => (Weight::Defining, "clamp folded in"),
        () if gained.contains(&Field::Omod) => (Weight::Defining, "omod folded in"),
        () if new.opcode.ends_with("_sdwa") => (Weight::Defining, "SDWA source select folded in"),
        () if is_dpp(new) && !is_dpp(old) => (Weight::Defining, "DPP folded in"),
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

fn conflict(first: Placed, second: Placed) -> Option<String> {
    let (first, second) = (first.instr, second.instr);
    let writes_exec = |instr: &Instr| instr.regs().any(|def| def.is_def() && file(def) == Some(RegFile::Exec));
    let mut pairs = first.regs().flat_map(|a| second.regs().map(move |b| (a, b)));
    let stores = |instr: &Instr| instr.mem.iter().any(|mem| mem.flags.contains(MemFlags::STORE));
    if writes_exec(first) != writes_exec(second) {
        let mover = if writes_exec(first) { second } else { first };
        let name = match family(mover).as_str() {
            _ if Kind::of(mover.opcode) == Kind::Copy => "copy",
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
