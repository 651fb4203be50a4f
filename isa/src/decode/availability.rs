//! Which targets have the instructions that are modelled. LLVM's verifier does not check that.

use waveproof_mir::Symbol;

use super::{Addressing, BufferAddress, Effects, Family, Indexed, Inert, Kind, Marks, MemoryOp, ModeWrite, Verb};
use crate::table;
use crate::target::Generation::*;
use crate::target::{Feature, Target};

/// False only if `target` surely lacks `opcode`.
pub fn may_exist(opcode: Symbol, target: &Target) -> bool {
    let generation = target.generation();
    match Kind::of(opcode) {
        _ if table::lookup(opcode, target).is_some_and(|form| !form.encodable) => false,
        _ if opcode.contains("_VBUFFER") && generation < Gfx12 => false,
        Kind::Memory(op) => {
            has_addressing(op, opcode, target) && has_size(op, opcode, target) && has_float_add(op, opcode, target)
        }
        Kind::Inert(Inert::Wait | Inert::Timing) | Kind::Other(Effects::Cache) => {
            orders_on(opcode, target) != Some(false)
        }
        Kind::SetMode(ModeWrite::Round | ModeWrite::Denormal) => generation >= Gfx10,
        Kind::Indexed(Indexed::ModeOn | Indexed::ModeOff | Indexed::ExtractByMode | Indexed::InsertByMode) => {
            matches!(generation, Gfx8 | Gfx9)
        }
        Kind::Indexed(_) if Family::of(opcode) == Family::Vector && opcode.contains("MOVREL") => generation != Gfx9,
        Kind::Other(_) if opcode.contains("_vgprcd") => target.has(Feature::GFX90A),
        Kind::Other(_) if super::is_matrix_product(opcode) => {
            !opcode.contains(if target.wave_size() == 32 { "_w64" } else { "_w32" })
        }
        _ => true,
    }
}

/// Whether `target` has a wait, a cache operation or a timing instruction. `None` if that is not known.
pub fn orders_on(opcode: Symbol, target: &Target) -> Option<bool> {
    let (generation, is_gfx940, is_gfx1250) =
        (target.generation(), target.has(Feature::GFX940), target.has(Feature::GFX1250));
    let within = |first, last| (first..=last).contains(&generation);
    Some(match opcode.trim_end_matches("_soft") {
        "S_WAITCNT_lds_direct" | "S_DCACHE_INV" | "S_ICACHE_INV" | "V_NOP_e32" | "V_NOP_e64" => true,
        "S_WAITCNT" => !is_gfx1250,
        "S_WAITCNT_VMCNT" | "S_WAITCNT_VSCNT" | "S_WAITCNT_EXPCNT" | "S_WAITCNT_LGKMCNT" => within(Gfx10, Gfx11),
        "S_WAIT_LOADCNT" | "S_WAIT_STORECNT" | "S_WAIT_DSCNT" | "S_WAIT_KMCNT" => generation >= Gfx12,
        "S_WAIT_LOADCNT_DSCNT" | "S_WAIT_STORECNT_DSCNT" => generation >= Gfx12,
        "S_WAIT_SAMPLECNT" | "S_WAIT_BVHCNT" | "S_WAIT_EXPCNT" => generation >= Gfx12 && !is_gfx1250,
        "S_WAIT_ASYNCCNT" | "S_WAIT_TENSORCNT" | "S_WAIT_XCNT" => is_gfx1250,
        "S_WAIT_IDLE" | "S_CLAUSE" | "S_WAITCNT_DEPCTR" => generation >= Gfx10,
        "S_DELAY_ALU" => generation >= Gfx11,
        "DS_NOP" => generation >= Gfx7,
        // It may hang gfx10.1.
        "S_INST_PREFETCH" => target.has(Feature::GFX10_3) && generation <= Gfx11,
        "BUFFER_GL0_INV" | "BUFFER_GL1_INV" | "S_GL1_INV" => within(Gfx10, Gfx11),
        "BUFFER_WBINVL1_SC" => generation == Gfx6,
        "BUFFER_WBINVL1" => generation <= Gfx9 && !is_gfx940,
        "BUFFER_WBINVL1_VOL" => within(Gfx7, Gfx9) && !is_gfx940,
        "BUFFER_WBL2" => target.has(Feature::GFX90A),
        "BUFFER_INVL2" => target.has(Feature::GFX90A) && !is_gfx940,
        "BUFFER_INV" => is_gfx940,
        "GLOBAL_INV" | "GLOBAL_WB" | "GLOBAL_WBINV" => generation >= Gfx12,
        "S_DCACHE_INV_VOL" => within(Gfx7, Gfx9),
        "S_DCACHE_WB" => within(Gfx8, Gfx10),
        "S_DCACHE_WB_VOL" => within(Gfx8, Gfx9),
        _ => return None,
    })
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
        Addressing::Scalar { offset: false, .. } => generation < Gfx12,
        Addressing::Scalar { .. } => generation == Gfx7 || !super::has_literal_offset(opcode),
        Addressing::Buffer(BufferAddress::Pointer) => generation <= Gfx7,
        Addressing::Buffer(_) | Addressing::Local { .. } => true,
    }
}

fn has_size(op: MemoryOp, opcode: Symbol, target: &Target) -> bool {
    let since = match (op.addressing, op.data.bytes) {
        _ if Marks::of(opcode).contains(Marks::TRUE16) => Gfx11,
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
        "ATOMIC_ADD_F32" if Family::of(opcode) == Family::Flat => Feature::GFX940 | Feature::GFX11,
        "ATOMIC_ADD_F32" if Marks::of(opcode).contains(Marks::RETURNS) => Feature::GFX90A | Feature::GFX11,
        "ATOMIC_ADD_F32" => Feature::MAI | Feature::GFX11,
        _ => return true,
    };
    target.features().intersects(features)
}
