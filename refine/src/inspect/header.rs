//! Compares the headers of two functions. A key that is not listed here has to be the same on both sides.

use waveproof_isa::abi::{self, Stage};
use waveproof_mir::{Function, OtherKeys, Reg, StackKind};

use crate::layout::counterparts;
use crate::{Outcome, Pair, Side, Verdict};

/// Properties that `llc` works out, debug information, tuning, and what only records a pass's own work.
const HARMLESS: &[&str] = &[
    // The function.
    "alignment",
    "isSSA",
    "noPhis",
    "noVRegs",
    "legalized",
    "regBankSelected",
    "selected",
    "tracksDebugUserValues",
    "debugInstrRef",
    "debugValueSubstitutions",
    "failsVerification",
    "callSites",
    "calledGlobals",
    "machineMetadataNodes",
    "entry_values",
    // `frameInfo`. The stage that two of them give decides what the function owes its caller.
    "adjustsStack",
    "isCalleeSavedInfoValid",
    "maxCallFrameSize",
    "localFrameSize",
    "savePoint",
    "restorePoint",
    // `machineFunctionInfo`. What a pass does with the registers that it reserves is checked in the code.
    "occupancy",
    "memoryBound",
    "waveLimiter",
    "maxMemoryClusterDWords",
    "hasSpilledSGPRs",
    "hasSpilledVGPRs",
    "spillPhysVGPRs",
    "scavengeFI",
    "vgprForAGPRCopy",
    "sgprForEXECCopy",
    "longBranchReservedReg",
    "scratchReservedForDynamicVGPRs",
];

/// `llc` fills these in from the IR function where the text leaves them out.
const FILLED_IN: &[&str] = &[
    "argumentInfo",
    "maxKernArgAlign",
    "dynLDSAlign",
    "numKernargPreloadSGPRs",
    "isWholeWaveFunction",
    "dynamicVGPRBlockSize",
];

fn is_default(key: &str, value: &str) -> bool {
    match key {
        "returnsVoid" => value == "true",
        _ => matches!(value, "" | "false" | "0" | "[]" | "{}"),
    }
}

fn differing_key(before: &OtherKeys, after: &OtherKeys) -> Option<String> {
    let value = |keys, key: &str| {
        let text = abi::key(keys, key).filter(|value| !is_default(key, value));
        text.map(|text| text.replace([' ', '\n', '\'', '"'], ""))
    };
    let differs = |key: &&str| {
        let (old, new) = (abi::key(before, key), abi::key(after, key));
        let is_filled_in = FILLED_IN.contains(key)
            && (*key == "argumentInfo" || old.is_none() || new.is_none())
            && keeps_entries(old, new);
        old != new && !HARMLESS.contains(key) && !is_filled_in && value(before, key) != value(after, key)
    };
    before.iter().chain(after).map(|(key, _)| key.as_str()).find(differs).map(str::to_owned)
}

/// Whether each entry of the old value is in the new one, if there is one.
fn keeps_entries(old: Option<&str>, new: Option<&str>) -> bool {
    let bare = |text: &str| text.replace([' ', '\n', '\'', '"', '{'], "");
    let Some((old, new)) = old.map(bare).zip(new.map(bare)) else { return true };
    old.split_inclusive('}').all(|entry| new.contains(entry.trim_start_matches(',')) || entry == "}")
}

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let invalid = |reason: &str| Some(Outcome::because(Verdict::Invalid, reason));
    let is_entry = |function: &Function| function.info.as_ref().is_some_and(|info| info.is_entry_function);
    if is_entry(before) != is_entry(after) {
        return invalid("the header says otherwise whether it is an entry function");
    }
    // Without `hasCalls` the function gets no stack for its callees.
    if before.frame.has_calls
        && !after.frame.has_calls
        && after
            .instrs()
            .any(|instr| waveproof_isa::decode::Kind::of(instr.opcode) == waveproof_isa::decode::Kind::Call)
    {
        return invalid("a call in a function whose header says that it has none");
    }
    if let Some(fault) = stack_fault(pair) {
        return invalid(fault);
    }
    // Frame layout saves the lanes that are off only of the registers in this list.
    let is_written = |reg| after.instrs().any(|instr| crate::layout::writes(instr, Reg::Phys(reg)));
    let is_kept = |reg| abi::whole_wave_registers(after).any(|own| own == reg) || !is_written(reg);
    if pair.stages[1] < Stage::LaidOut && !abi::whole_wave_registers(before).all(is_kept) {
        return invalid("a whole-wave register is no longer reserved");
    }
    differing_header(before, after)
        .map(|key| Outcome::because(Verdict::Unknown, format!("the header key {key} differs")))
}

pub(super) fn differing_header(before: &Function, after: &Function) -> Option<String> {
    let none = OtherKeys::new();
    let [ours, theirs] = [before, after].map(|function| function.info.as_ref().map_or(&none, |info| &info.other_keys));
    let tables =
        [(&before.other_keys, &after.other_keys), (&before.frame.other_keys, &after.frame.other_keys), (ours, theirs)];
    tables.into_iter().find_map(|(before, after)| differing_key(before, after))
}

fn stack_fault(pair: &Pair<'_>) -> Option<&'static str> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let is_used = |id| pair.stages[0] == Stage::LaidOut || abi::stack_operands(after).any(|(used, _)| used == id);
    let objects = counterparts(before, after);
    // The size of a spill slot is checked against the spills into it.
    let mut variables = objects
        .iter()
        .filter(|(old, new)| (old.kind != StackKind::SpillSlot || pair.stages[0] == Stage::LaidOut) && is_used(new.id));
    if variables.any(|(old, new)| new.size < old.size || new.alignment.unwrap_or(1) < old.alignment.unwrap_or(1)) {
        return Some("a stack object is smaller or less aligned than before");
    }
    let mut in_block: Vec<_> = after
        .stack
        .iter()
        .filter_map(|object| Some((object.local_offset?, object)))
        .filter(|(_, object)| object.size > 0)
        .collect();
    in_block.sort_unstable_by_key(|(offset, _)| *offset);
    let is_misplaced = in_block.windows(2).any(|pair| pair[0].0.saturating_add_unsigned(pair[0].1.size) > pair[1].0)
        || in_block.iter().any(|(offset, object)| !offset.unsigned_abs().is_multiple_of(object.alignment.unwrap_or(1)));
    if is_misplaced && objects.iter().any(|(old, new)| old.local_offset != new.local_offset) {
        return Some("stack objects overlap or are misaligned in their block");
    }
    let has_moved = objects.iter().any(|(old, new)| old.offset != new.offset);
    (pair.stages[0] == Stage::LaidOut && (has_moved || after.frame.stack_size < before.frame.stack_size))
        .then_some("the frame changes after its layout")
}
