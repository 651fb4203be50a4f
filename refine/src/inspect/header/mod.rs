//! Compares the headers of two functions.

mod keys;
mod references;
mod registers;
mod stack;

use waveproof_isa::abi;
use waveproof_isa::decode::{Kind, is_phi};
use waveproof_isa::target::{Generation, Target};
use waveproof_mir::{Function, Instr, ModeInfo};

use crate::{Outcome, Pair, Side, Verdict, layout};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    // Selection fills in most keys, and makes its own stack objects and reserved registers. `generic` checks those.
    let rewrite = Some(pair).filter(|pair| !pair.is_generic());
    let claim = false_claim(pair).map(|fault| Outcome::because(Verdict::Invalid, fault));
    if let Some(fault) = super::gravest([claim, rewrite.and_then(stack::fault), rewrite.and_then(registers::fault)]) {
        return Some(fault);
    } else if layout::lacks_flat_scratch(pair) {
        return Some(Outcome::because(Verdict::Unknown, "the flat scratch base is needed and is not set up"));
    }
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let occupied = rewrite.and_then(registers::occupied);
    let occupied = occupied.map(|key| format!("a value is kept in the register that {key} reserves"));
    let differing = || {
        let key = rewrite.and_then(|_| difference(before, after, pair.is_laid_out_by_pass()));
        key.or_else(|| other_convention(before, after)).or_else(|| other_mode(pair)).or_else(|| unfit(rewrite?))
    };
    let reason = occupied.or_else(|| Some(format!("the header key {} differs", differing()?)))?;
    Some(Outcome::because(Verdict::Unknown, reason))
}

/// A key whose new value may say something false of the code. `lays_out` if the pass gives the function its frame.
pub(super) fn difference<'f>(before: &'f Function, after: &'f Function, lays_out: bool) -> Option<&'f str> {
    (keys::differing(before, after, lays_out))
        .or((after.tracks_reg_liveness != before.tracks_reg_liveness).then_some("tracksRegLiveness"))
        .or_else(|| super::shape::false_property(after).filter(|key| super::shape::false_property(before) != Some(key)))
        .or_else(|| leaves_ssa_early(before, after).then_some("isSSA"))
        .or_else(|| disowns_phis(before, after).then_some("noPhis"))
        .or_else(|| skips_selection(before, after).then_some("selected"))
        .or_else(|| other_convention(before, after))
        .or_else(|| other_attribute(before, after))
        .or_else(|| references::broken(before, after))
        .or_else(|| layout::alters_skipped_block(before, after).then_some(keys::PRELOADED))
        .or_else(|| registers::differing(before, after, lays_out))
        .or_else(|| stack::differing(before, after, lays_out))
}

/// A key whose new value the target or the frame rules out.
fn unfit(pair: &Pair<'_>) -> Option<&'static str> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let [was, is] = [before, after].map(|function| abi::has_dynamic_vgprs(function, pair.target));
    (is && !was)
        .then_some(keys::DYNAMIC_VGPRS)
        .or_else(|| registers::lost_in_call(pair))
        .or_else(|| (!keeps_target(before, after, pair.target)).then_some("of the target"))
}

/// Whether what the output's attributes add to the input's is `target`, as `llc` writes it there.
pub(super) fn keeps_target(before: &Function, after: &Function, target: &Target) -> bool {
    let Some((old, new)) = before.ir.as_ref().zip(after.ir.as_ref()) else { return true };
    let added = |key: &str| {
        let [old, new] = [old, new].map(|ir| ir.attributes.get(key).map_or("", String::as_str));
        new.strip_prefix(old).unwrap_or(new).split(',').filter(|word| !word.is_empty())
    };
    added("target-cpu").all(|cpu| target.cpu() == Some(cpu))
        && added("target-features").all(|feature| target.mattr().split(',').any(|own| own == feature))
}

/// Whether no key has changed that only a target can judge.
pub(super) fn needs_no_target(before: &Function, after: &Function) -> bool {
    let [old, new] = [before, after].map(|function| abi::key(&function.info.as_ref()?.other_keys, keys::DYNAMIC_VGPRS));
    old == new || matches!(new, None | Some("0"))
}

/// The passes that take a function out of SSA form refuse one that says that it has left it. The first of them lowers the
/// PHIs, and leaves the rest to the second.
fn leaves_ssa_early(before: &Function, after: &Function) -> bool {
    let is_unlowered = |it: &&Instr| matches!(Kind::of(it.opcode), Kind::Phi | Kind::RegSequence | Kind::InsertSubreg);
    let count = |function: &Function| function.instrs().filter(is_unlowered).count();
    before.claims_ssa
        && abi::key(&after.other_keys, "isSSA") == Some("false")
        && !after.claims_no_phis
        && count(after) >= count(before).max(1)
}

/// A function that may have PHIs may not have fixed registers that are live into a later block.
fn disowns_phis(before: &Function, after: &Function) -> bool {
    let may_have = |it: &Function| abi::key(&it.other_keys, "noPhis") == Some("false");
    let has = |it: &Function| it.instrs().any(is_phi);
    may_have(after)
        && !may_have(before)
        && !has(before)
        && !has(after)
        && after.blocks.iter().skip(1).any(|block| !block.liveins.is_empty())
}

/// `si-fix-sgpr-copies` leaves a function alone that GlobalISel has selected, and that takes only a legalized one.
fn skips_selection(before: &Function, after: &Function) -> bool {
    abi::is_from_global_isel(after)
        && !abi::is_from_global_isel(before)
        && !before.vregs.is_empty()
        && abi::key(&before.other_keys, "legalized") != Some("true")
}

fn other_convention(before: &Function, after: &Function) -> Option<&'static str> {
    let (old, new) = before.ir.as_ref().zip(after.ir.as_ref())?;
    (old.calling_convention != new.calling_convention).then_some("of the calling convention")
}

/// Later passes read the attributes of the IR function. Only passes on IR change them, and `llc` adds its target.
fn other_attribute<'f>(before: &'f Function, after: &'f Function) -> Option<&'f str> {
    let is_translation = before.vregs.values().any(|info| info.ty.is_some());
    let (old, new) = before.ir.as_ref().zip(after.ir.as_ref()).filter(|_| !is_translation)?;
    let is_kept = |key: &String| match (old.attributes.get(key), new.attributes.get(key)) {
        (None, Some(_)) => key == "target-cpu" || key == "target-features",
        (Some(old), Some(new)) if key == "target-features" => new.starts_with(old.as_str()),
        (old, new) => old == new,
    };
    old.attributes.keys().chain(new.attributes.keys()).find(|key| !is_kept(key)).map(String::as_str)
}

fn false_claim(pair: &Pair<'_>) -> Option<&'static str> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    if abi::is_entry(before) != abi::is_entry(after) {
        return Some("the header says otherwise whether it is an entry function");
    }
    // Without `hasCalls` the function gets no stack for its callees.
    let is_due = before.frame.has_calls || (pair.is_generic() && !pair.programs[1].is_generic);
    (is_due && !after.frame.has_calls && layout::has_call(after))
        .then_some("a call in a function whose header says that it has none")
}

/// The mode also reaches what the machine does not run, such as a sampler or a float atomic.
fn other_mode(pair: &Pair<'_>) -> Option<&'static str> {
    let (old, new) = pair.function(Side::Before).info.as_ref().zip(pair.function(Side::After).info.as_ref())?;
    // From gfx12 two of its bits do not exist, and `llc` does not read their keys.
    let is_recent = pair.target.generation() >= Generation::Gfx12;
    let real = |mode| if is_recent { ModeInfo { ieee: true, dx10_clamp: true, ..mode } } else { mode };
    (real(old.mode) != real(new.mode))
        .then_some("mode")
        .or((new.no_signed_zeros && !old.no_signed_zeros).then_some("noSignedZerosFPMath"))
}
