//! The keys before `body`. Keys that have their default value are left out, since older releases may not know them.

use std::fmt::{self, Display, Formatter};

use super::Scalar;
use crate::newer::MODE_PREFIX;
use crate::{FrameInfo, Function, MachineInfo, OtherKeys, StackKind, StackObject};

pub(super) fn write(f: &mut Formatter, function: &Function) -> fmt::Result {
    writeln!(f, "name: {}", Scalar(&function.name))?;
    if function.tracks_reg_liveness {
        f.write_str("tracksRegLiveness: true\n")?;
    }
    for (key, value) in &function.other_keys {
        writeln!(f, "{key}:{}{value}", if value.starts_with([' ', '\n']) { "" } else { " " })?;
    }
    registers(f, function)?;
    if !function.liveins.is_empty() {
        f.write_str("liveins:\n")?;
    }
    for (reg, copy) in &function.liveins {
        write!(f, "  - {{ reg: '{reg}'")?;
        copy.iter().try_for_each(|copy| write!(f, ", virtual-reg: '{copy}'"))?;
        f.write_str(" }\n")?;
    }
    if function.frame != FrameInfo::default() {
        frame_info(f, &function.frame)?;
    }
    for (key, fixed) in [("fixedStack", true), ("stack", false)] {
        let mut objects = function.stack.iter().filter(|object| object.id.fixed == fixed).peekable();
        if objects.peek().is_some() {
            writeln!(f, "{key}:")?;
        }
        objects.try_for_each(|object| stack_object(f, object))?;
    }
    function.info.iter().try_for_each(|info| machine_info(f, info))
}

/// Classes stand in the body, so the table is needed only for what cannot stand there.
fn registers(f: &mut Formatter, function: &Function) -> fmt::Result {
    let is_needed = function.liveins.iter().any(|(_, copy)| copy.is_some())
        || function.vregs.values().any(|info| !info.other_keys.is_empty());
    if !is_needed {
        return Ok(());
    }
    f.write_str("registers:\n")?;
    for (reg, info) in function.vregs.iter().filter(|(_, info)| info.name.is_none()) {
        write!(f, "  - {{ id: {}, class: {}", reg.0, info.class)?;
        end_row(f, &info.other_keys)?;
    }
    Ok(())
}

fn end_row(f: &mut Formatter, keys: &OtherKeys) -> fmt::Result {
    keys.iter().try_for_each(|(key, value)| write!(f, ", {key}: {value}"))?;
    f.write_str(" }\n")
}

fn field(f: &mut Formatter, key: &str, value: Option<impl Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| writeln!(f, "  {key}: {value}"))
}

fn other_fields(f: &mut Formatter, keys: &OtherKeys) -> fmt::Result {
    keys.iter().try_for_each(|(key, value)| field(f, key, Some(value)))
}

fn frame_info(f: &mut Formatter, frame: &FrameInfo) -> fmt::Result {
    f.write_str("frameInfo:\n")?;
    field(f, "stackSize", Some(frame.stack_size).filter(|size| *size != 0))?;
    field(f, "maxAlignment", frame.max_alignment)?;
    field(f, "hasCalls", frame.has_calls.then_some(true))?;
    other_fields(f, &frame.other_keys)
}

fn stack_object(f: &mut Formatter, object: &StackObject) -> fmt::Result {
    write!(f, "  - {{ id: {}", object.id.id)?;
    object.name.iter().try_for_each(|name| write!(f, ", name: {}", Scalar(name)))?;
    match object.kind {
        StackKind::Default => write!(f, ", size: {}", object.size)?,
        StackKind::SpillSlot => write!(f, ", type: spill-slot, size: {}", object.size)?,
        StackKind::VariableSized => f.write_str(", type: variable-sized")?,
    }
    if object.offset != 0 {
        write!(f, ", offset: {}", object.offset)?;
    }
    object.alignment.iter().try_for_each(|bytes| write!(f, ", alignment: {bytes}"))?;
    if object.sgpr_spill {
        f.write_str(", stack-id: sgpr-spill")?;
    }
    object.local_offset.iter().try_for_each(|offset| write!(f, ", local-offset: {offset}"))?;
    end_row(f, &object.other_keys)
}

fn machine_info(f: &mut Formatter, info: &MachineInfo) -> fmt::Result {
    writeln!(f, "machineFunctionInfo:\n  isEntryFunction: {}", info.is_entry_function)?;
    field(f, "noSignedZerosFPMath", info.no_signed_zeros.then_some(true))?;
    for (key, reg) in [
        ("scratchRSrcReg", info.scratch_rsrc),
        ("frameOffsetReg", info.frame_offset),
        ("stackPtrOffsetReg", info.stack_pointer),
    ] {
        field(f, key, reg.map(|reg| format!("'{reg}'")))?;
    }
    if !info.wwm_reserved.is_empty() {
        f.write_str("  wwmReservedRegs:\n")?;
        info.wwm_reserved.iter().try_for_each(|reg| writeln!(f, "    - '{reg}'"))?;
    }
    let mut mode = info.mode;
    let (newer_modes, others): (OtherKeys, _) =
        info.other_keys.iter().cloned().partition(|(key, _)| key.starts_with(MODE_PREFIX));
    if mode != Default::default() || !newer_modes.is_empty() {
        f.write_str("  mode:\n")?;
        mode.fields().iter().filter(|(_, on)| !**on).try_for_each(|(key, _)| writeln!(f, "    {key}: false"))?;
        newer_modes.iter().try_for_each(|(key, value)| writeln!(f, "    {}: {value}", &key[MODE_PREFIX.len()..]))?;
    }
    other_fields(f, &others)
}
