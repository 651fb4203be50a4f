//! Which targets have the instructions that are modelled. LLVM's verifier does not check that.

use waveproof_mir::Symbol;

use super::{Addressing, BufferAddress, Indexed, Inert, Kind, MemoryOp, ModeWrite, Verb};
use crate::table;
use crate::target::Generation::*;
use crate::target::{Feature, Target};

/// False only if `target` surely lacks `opcode`.
pub fn may_exist(opcode: Symbol, target: &Target) -> bool {
    let generation = target.generation();
    match Kind::of(opcode) {
        _ if table::lookup(opcode, target).is_some_and(|form| !form.encodable) => false,
        Kind::Memory(op) => {
            has_addressing(op, opcode, target) && has_size(op, opcode, target) && has_float_add(op, opcode, target)
        }
        _ if opcode == "S_WAITCNT" => !target.has(Feature::GFX1250),
        _ if opcode == "S_DELAY_ALU" => generation >= Gfx11,
        _ if ["S_CLAUSE", "S_WAITCNT_DEPCTR", "S_INST_PREFETCH"].contains(&opcode.as_str()) => generation >= Gfx10,
        Kind::Inert(Inert::Wait) => has_wait(opcode.trim_end_matches("_soft"), target),
        Kind::SetMode(ModeWrite::Round | ModeWrite::Denormal) => generation >= Gfx10,
        Kind::Indexed(Indexed::ModeOn | Indexed::ExtractByMode | Indexed::InsertByMode) => {
            matches!(generation, Gfx8 | Gfx9)
        }
        Kind::Indexed(_) if opcode.starts_with("V_") && opcode.contains("MOVREL") => generation != Gfx9,
        Kind::Other(_) if opcode.contains("_vgprcd") => target.has(Feature::GFX90A),
        _ => true,
    }
}

fn has_wait(name: &str, target: &Target) -> bool {
    match name {
        "S_WAIT_IDLE" => target.generation() >= Gfx10,
        "S_WAIT_ASYNCCNT" | "S_WAIT_TENSORCNT" | "S_WAIT_XCNT" => target.has(Feature::GFX1250),
        _ if name.starts_with("S_WAIT_") => target.generation() >= Gfx12,
        _ if name.starts_with("S_WAITCNT_") && name.ends_with("CNT") => matches!(target.generation(), Gfx10 | Gfx11),
        _ => true,
    }
}

fn has_addressing(op: MemoryOp, opcode: Symbol, target: &Target) -> bool {
    let generation = target.generation();
    match op.addressing {
        Addressing::Flat { generic: true, saddr: true } => target.has(Feature::GFX1250),
        Addressing::Flat { generic, .. } => generation >= if generic { Gfx7 } else { Gfx9 },
        Addressing::Scratch { vaddr: true, saddr: true } => generation >= Gfx11 || target.has(Feature::GFX940),
        Addressing::Scratch { vaddr: false, saddr: false } => {
            target.has(Feature::GFX10_3) || generation >= Gfx11 || target.has(Feature::GFX940)
        }
        Addressing::Scratch { .. } | Addressing::Local { reads_m0: false, .. } => generation >= Gfx9,
        Addressing::Scalar { soffset: true, offset: true, .. } => generation >= Gfx9,
        Addressing::Scalar { .. } => generation == Gfx7 || !super::has_literal_offset(opcode),
        Addressing::Buffer(BufferAddress::Pointer) => generation <= Gfx7,
        Addressing::Buffer(_) | Addressing::Local { .. } => true,
    }
}

fn has_size(op: MemoryOp, opcode: Symbol, target: &Target) -> bool {
    let since = match (op.addressing, op.data.bytes) {
        _ if opcode.contains("_t16") => Gfx11,
        _ if op.data.half.is_some() => Gfx9,
        (Addressing::Scalar { .. }, 1 | 2 | 12) => Gfx12,
        (Addressing::Local { .. }, 12 | 16) | (Addressing::Buffer(_), 12) => Gfx7,
        _ => Gfx6,
    };
    target.generation() >= since
}

fn has_float_add(op: MemoryOp, opcode: Symbol, target: &Target) -> bool {
    let Verb::Atomic(name) = op.verb else { return true };
    let features = match name.as_str() {
        "ADD_F32" => Feature::GFX8,
        "ADD_F64" | "ATOMIC_ADD_F64" => Feature::GFX90A | Feature::GFX1250,
        "ATOMIC_ADD_F32" if opcode.starts_with("FLAT") => Feature::GFX940 | Feature::GFX11,
        "ATOMIC_ADD_F32" if opcode.contains("_RTN") => Feature::GFX90A | Feature::GFX11,
        "ATOMIC_ADD_F32" => Feature::MAI | Feature::GFX11,
        _ => return true,
    };
    target.features().intersects(features)
}
