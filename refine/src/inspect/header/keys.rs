//! How a pass may change each key that is kept as text. One that is not listed here has to stay as it is.

use waveproof_isa::abi;
use waveproof_mir::{Function, OtherKeys, PhysReg};

#[derive(Clone, Copy)]
enum Change {
    None,
    Any,
    /// It may become true.
    Set,
    Cleared,
    /// A size, which may grow. Frame layout works it out anew.
    Growth,
    /// Only frame layout sets it.
    Layout,
    /// It may be given where it was not, as `llc` does from the IR function.
    FilledIn,
    /// A table, which may gain entries.
    Entries,
    /// Nodes of metadata, which `llc` numbers anew.
    Numbers,
}

pub(super) const PRELOADED: &str = "numKernargPreloadSGPRs";
pub(super) const DYNAMIC_VGPRS: &str = "dynamicVGPRBlockSize";
const MERGED_WAVE_OFFSET: PhysReg = PhysReg::sgpr(5);
const WHOLE_WAVE: &str = "isWholeWaveFunction";

fn allowed(key: &str) -> Change {
    match key {
        // Properties that `llc` works out, debug information, and tuning.
        "alignment" | "isSSA" | "noPhis" | "noVRegs" | "legalized" | "regBankSelected" | "selected"
        | "failsVerification" | "callSites" | "calledGlobals" => Change::Any,
        "tracksDebugUserValues" | "debugValueSubstitutions" | "entry_values" => Change::Any,
        "occupancy" | "memoryBound" | "waveLimiter" | "maxMemoryClusterDWords" => Change::Any,
        "debug-info-variable" | "debug-info-expression" | "debug-info-location" => Change::Any,
        // These have checks of their own.
        "scavengeFI" | "spillPhysVGPRs" => Change::Any,
        _ if abi::TEMPORARY_KEYS.contains(&key) => Change::Any,
        "adjustsStack" | "isCalleeSavedInfoValid" | "hasSpilledSGPRs" | "hasSpilledVGPRs" | "isAliased" => Change::Set,
        // It is allowed only with its calling convention.
        WHOLE_WAVE => Change::FilledIn,
        "isImmutable" => Change::Cleared,
        "maxCallFrameSize" | "localFrameSize" => Change::Growth,
        "scratchReservedForDynamicVGPRs" => Change::Layout,
        "maxKernArgAlign" | "dynLDSAlign" | PRELOADED | DYNAMIC_VGPRS | "callee-saved-register" => Change::FilledIn,
        "argumentInfo" => Change::Entries,
        "machineMetadataNodes" => Change::Numbers,
        _ => Change::None,
    }
}

/// Without spaces and quotes. `None` for the value that the key has where it is left out.
fn value(keys: &OtherKeys, key: &str) -> Option<String> {
    let is_default = |value: &&str| match key {
        "returnsVoid" => *value == "true",
        // Left out, it stands for the list of the calling convention.
        "calleeSavedRegisters" => false,
        "maxCallFrameSize" => *value == "4294967295",
        "maxKernArgAlign" | "dynLDSAlign" => matches!(*value, "0" | "1"),
        _ => matches!(*value, "" | "false" | "0" | "[]" | "{}"),
    };
    abi::key(keys, key).filter(|value| !is_default(value)).map(|text| text.replace([' ', '\n', '\'', '"'], ""))
}

pub(super) fn differing<'f>(before: &'f Function, after: &'f Function, lays_out: bool) -> Option<&'f str> {
    static NONE: OtherKeys = OtherKeys::new();
    let tables = |function: &'f Function| {
        [&function.other_keys, &function.frame.other_keys, function.info.as_ref().map_or(&NONE, |it| &it.other_keys)]
    };
    let is_whole_wave = |function| value(tables(function)[2], WHOLE_WAVE).is_some();
    if is_whole_wave(after) && !is_whole_wave(before) && abi::calling_convention(after) != "amdgpu_gfx_whole_wave" {
        return Some(WHOLE_WAVE);
    }
    let preloaded = |function| value(tables(function)[2], PRELOADED);
    if before.info.is_some() && preloaded(before).is_none() && preloaded(after).is_some() {
        return Some(PRELOADED);
    }
    if before.info.is_some()
        && (overlapping_arguments(after) > overlapping_arguments(before) || gains_argument(before, after))
    {
        return Some("argumentInfo");
    }
    tables(before).into_iter().zip(tables(after)).find_map(|(old, new)| differing_in(old, new, lays_out))
}

fn argument_names(function: &Function) -> impl Iterator<Item = &str> {
    let listed = function.info.as_ref().and_then(|info| abi::key(&info.other_keys, "argumentInfo")).unwrap_or_default();
    let names = listed.split('}').filter_map(|entry| entry.split(':').next()?.split([' ', '\n', '{', ',']).next_back());
    names.filter(|name| !name.is_empty())
}

/// The dispatch packs an entry function's arguments, so a new one moves the others. `llc` fills in only those of a
/// callee, and the scratch offset of a merged shader.
fn gains_argument(before: &Function, after: &Function) -> bool {
    let convention = abi::calling_convention(before);
    let is_merged_offset = |name| {
        name == "privateSegmentWaveByteOffset"
            && matches!(convention, "amdgpu_hs" | "amdgpu_gs")
            && abi::preloaded(after, name) == Some(MERGED_WAVE_OFFSET)
    };
    argument_names(after)
        .filter(|name| argument_names(before).all(|old| old != *name))
        .any(|name| !waveproof_mir::is_known_argument(name) || (abi::is_dispatched(before) && !is_merged_offset(name)))
}

/// Only the work-item IDs share a register.
fn overlapping_arguments(function: &Function) -> usize {
    let names = argument_names(function).filter(|name| !name.starts_with("workItemID"));
    let registers = Vec::from_iter(names.filter_map(|name| abi::preloaded(function, name)));
    registers.iter().enumerate().filter(|(at, reg)| registers[..*at].iter().any(|other| other.overlaps(**reg))).count()
}

pub(super) fn differing_in<'k>(before: &'k OtherKeys, after: &'k OtherKeys, lays_out: bool) -> Option<&'k str> {
    let is_allowed = |key: &&str| {
        let size = |text: String| text.parse::<u64>().ok();
        match (allowed(key), value(before, key), value(after, key)) {
            (_, old, new) if old == new => true,

            (Change::Any, ..) | (Change::Cleared, _, None) => true,
            (Change::Set | Change::Growth | Change::FilledIn | Change::Entries, None, _) => true,
            (Change::Layout, None, _) => lays_out,
            (Change::Growth, Some(old), Some(new)) => {
                size(new) >= size(old) || (lays_out && *key == "maxCallFrameSize")
            }
            (Change::Entries, Some(old), Some(new)) => keeps_entries(&old, &new),
            (Change::Numbers, Some(old), Some(new)) => !redefines_node(&old, &new),
            (Change::Numbers, ..) => true,
            _ => false,
        }
    };
    let keys = before.iter().chain(after).map(|(key, _)| key.as_str());
    keys.filter(|key| abi::key(before, key) != abi::key(after, key)).find(|key| !is_allowed(key))
}

fn keeps_entries(old: &str, new: &str) -> bool {
    let (old, new) = (old.replace('{', ""), new.replace('{', ""));
    old.split_inclusive('}').all(|entry| new.contains(entry.trim_start_matches(',')) || entry == "}")
}

/// Whether a memory operand could name a node by the same number on both sides, and mean another.
fn redefines_node(old: &str, new: &str) -> bool {
    let nodes = |list| str::split(list, "-!").filter_map(|node| node.split_once('='));
    nodes(old).any(|(number, old)| nodes(new).any(|(own, new)| own == number && old != new))
}
