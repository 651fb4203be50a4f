//! Compares the headers of two functions. A key that is not listed here has to be the same on both sides.

use waveproof_isa::abi::{self, Stage};
use waveproof_isa::decode::{Exit, Kind, SpillLanes, Verb};
use waveproof_mir::{Function, Instr, MachineInfo, OtherKeys, Reg, RegFlags, StackKind, StackObject};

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
        && after.instrs().any(|instr| Kind::of(instr.opcode) == Kind::Call)
    {
        return invalid("a call in a function whose header says that it has none");
    }
    if let Some(key) = occupied_register(pair) {
        return Some(Outcome::because(
            Verdict::Unknown,
            format!("a value is kept in the register that {key} reserves"),
        ));
    }
    if let Some(instr) = newly_renamable(before, after) {
        return Some(
            Outcome::because(Verdict::Invalid, "a register of the calling convention is marked renamable").at(instr),
        );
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

/// A later pass may overwrite these registers at any time. The passes that use one leave nothing in it for long, and
/// take a pseudo-instruction away when they do.
fn occupied_register(pair: &Pair<'_>) -> Option<&'static str> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let is_pseudo = |instr: &&Instr| {
        matches!(Kind::of(instr.opcode), Kind::Copy | Kind::Spill { .. }) || instr.opcode == "WWM_COPY"
    };
    let expands = pair.is_laid_out_by_pass()
        || after.instrs().filter(is_pseudo).count() < before.instrs().filter(is_pseudo).count();
    ["vgprForAGPRCopy", "sgprForEXECCopy", "longBranchReservedReg"].into_iter().filter(|_| !expands).find(|key| {
        let writes =
            |function: &Function, reg| function.instrs().filter(|instr| crate::layout::writes(instr, reg)).count();
        let reads = |function: &Function, reg| {
            let uses = function.instrs().flat_map(Instr::regs).filter(|used| !used.is_def());
            uses.filter(|used| matches!((used.reg, reg), (Reg::Phys(a), Reg::Phys(b)) if a.overlaps(b))).count()
        };
        abi::header_register(before, key).is_some_and(|reg| {
            writes(after, reg) > 0 && writes(before, reg) == 0 && reads(after, reg) > reads(before, reg)
        })
    })
}

/// The other side of a call or return finds such a register by its name, so no later pass may be told to rename it.
pub(super) fn newly_renamable<'f>(before: &Function, after: &'f Function) -> Option<&'f Instr> {
    let marks = |instr: &&Instr| {
        let is_boundary = matches!(Kind::of(instr.opcode), Kind::Call | Kind::Exit(Exit::Return | Exit::TailCall));
        is_boundary && instr.regs().any(|reg| reg.is_implicit() && reg.flags.contains(RegFlags::RENAMABLE))
    };
    let is_implicit_virtual =
        |instr: &Instr| instr.regs().any(|reg| reg.is_implicit() && matches!(reg.reg, Reg::Virt(_)));
    after.instrs().find(marks).filter(|_| !before.instrs().any(|instr| marks(&instr) || is_implicit_virtual(instr)))
}

pub(super) fn differing_header(before: &Function, after: &Function) -> Option<String> {
    let none = OtherKeys::new();
    let [ours, theirs] = [before, after].map(|function| function.info.as_ref().map_or(&none, |info| &info.other_keys));
    let tables =
        [(&before.other_keys, &after.other_keys), (&before.frame.other_keys, &after.frame.other_keys), (ours, theirs)];
    tables
        .into_iter()
        .find_map(|(before, after)| differing_key(before, after))
        .or_else(|| new_claim(before, after).map(str::to_owned))
}

/// A key that a pass may change, where the new value says something of the code that may be false.
fn new_claim(before: &Function, after: &Function) -> Option<&'static str> {
    let is_used = |reg: Reg| {
        before
            .instrs()
            .flat_map(Instr::regs)
            .any(|used| matches!((used.reg, reg), (Reg::Phys(a), Reg::Phys(b)) if a.overlaps(b)))
    };
    // Frame layout picks these registers. A test that uses the usual one loses what it holds.
    let gains_frame = after.frame.stack_size > before.frame.stack_size
        || abi::stack_operands(before).count() > abi::stack_operands(after).count();
    let takes_used = |key: &&str| {
        before.info.is_some()
            && !gains_frame
            && abi::header_register(after, key)
                .is_some_and(|reg| abi::header_register(before, key) != Some(reg) && is_used(reg))
    };
    let infos = before.info.as_ref().zip(after.info.as_ref());
    let has_moved = infos.is_some_and(|(ours, theirs)| {
        let [ours, theirs] = [ours, theirs].map(|info| [info.stack_pointer, info.frame_offset, info.scratch_rsrc]);
        let is_entry = before.info.as_ref().is_some_and(|info| info.is_entry_function);
        // Frame layout moves an entry function's descriptor down.
        ours.into_iter()
            .zip(theirs)
            .take(if is_entry { 2 } else { 3 })
            .any(|regs| matches!(regs, (Some(Reg::Phys(a)), Some(Reg::Phys(b))) if a != b))
    });
    let has_float_atomic = || {
        before.instrs().any(|instr| matches!(Kind::of(instr.opcode), Kind::Memory(op) if matches!(op.verb, Verb::Atomic(name) if name.contains('F'))))
    };
    let scavenges_variable =
        infos.and_then(|(_, theirs)| abi::key(&theirs.other_keys, "scavengeFI")).is_some_and(|slot| {
            let is_it = |object: &&StackObject| {
                slot.strip_prefix("%stack.").and_then(|rest| rest.split('.').next()?.parse().ok()) == Some(object.id.id)
                    && !object.id.fixed
            };
            after
                .stack
                .iter()
                .find(is_it)
                .is_some_and(|object| abi::stack_operands(after).any(|(used, _)| used == object.id))
        });
    let block = |function: &Function| {
        abi::key(&function.frame.other_keys, "localFrameSize").and_then(|size| size.parse::<u64>().ok()).unwrap_or(0)
    };
    let is_other_object = |(old, new): &(&StackObject, &StackObject)| {
        let has = |object: &StackObject, key| abi::key(&object.other_keys, key) == Some("true");
        (old.kind, old.sgpr_spill) != (new.kind, new.sgpr_spill)
            || (has(new, "isImmutable") && !has(old, "isImmutable"))
            || (has(old, "isAliased") && !has(new, "isAliased"))
    };
    let is_referenced =
        |(_, new): &&(&StackObject, &StackObject)| abi::stack_operands(after).any(|(used, _)| used == new.id);
    let keeps_ids = before.stack.iter().map(|object| object.id).eq(after.stack.iter().map(|object| object.id));
    let claims = [
        (after.tracks_reg_liveness && !before.tracks_reg_liveness, "tracksRegLiveness"),
        (has_moved, "of a stack register"),
        (infos.is_some_and(|(ours, theirs)| ours.mode != theirs.mode) && has_float_atomic(), "mode"),
        (scavenges_variable, "scavengeFI"),
        (block(after) < block(before), "localFrameSize"),
        (
            keeps_ids
                && before
                    .stack
                    .iter()
                    .zip(&after.stack)
                    .any(|objects| is_referenced(&&objects) && is_other_object(&objects)),
            "of a stack object",
        ),
    ];
    let spills_sgpr =
        || after.instrs().any(|instr| matches!(Kind::of(instr.opcode), Kind::Spill { lanes: SpillLanes::Scalar, .. }));
    let has_spilled = |info: &MachineInfo| abi::key(&info.other_keys, "hasSpilledSGPRs") == Some("true");
    if infos.is_some_and(|(ours, theirs)| has_spilled(ours) && !has_spilled(theirs)) && spills_sgpr() {
        return Some("hasSpilledSGPRs");
    }
    let reserved = ["vgprForAGPRCopy", "sgprForEXECCopy", "longBranchReservedReg"].into_iter().find(takes_used);
    reserved.or(claims.into_iter().find_map(|(is_new, key)| is_new.then_some(key)))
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
