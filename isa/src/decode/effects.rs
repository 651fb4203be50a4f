//! What an instruction that is not modelled may do besides computing its defs from its uses.

use waveproof_mir::{Instr, Operand, Symbol};

use super::names::starts;
use super::{Family, MatrixProduct};

/// When in doubt the decoder says more, which can only cost a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effects {
    None,
    /// An image or formatted load.
    ReadsMemory,
    /// It reads LDS, such as an interpolation does.
    ReadsLds,
    /// It reads or writes memory for each active lane, and does nothing for the others.
    LaneMemory,
    Export,
    /// A message or a barrier: others may read what was stored before it, and store what is read after it.
    Signal,
    /// `ATOMIC_FENCE`.
    Fence,
    /// A write-back or an invalidation, which is what a fence becomes.
    Cache,
    /// `S_SETPRIO`.
    Priority,
    /// It reads a clock or a hardware register, or sleeps. Memory has no part in it.
    Ordered,
    Any,
}

impl Effects {
    pub(super) fn from_name(name: &str) -> Effects {
        const PURE: [&str; 8] = [
            "V_",
            "DS_SWIZZLE",
            "DS_PERMUTE",
            "DS_BPERMUTE",
            "S_QUADMASK",
            "S_WQM",
            "S_BITREPLICATE",
            "GET_GROUPSTATICSIZE",
        ];
        const CACHE: [&str; 8] =
            ["BUFFER_WB", "BUFFER_INV", "BUFFER_GL", "GLOBAL_INV", "GLOBAL_WB", "S_DCACHE_", "S_GL1_INV", "S_ICACHE_"];
        const PER_LANE: [&str; 6] = ["BUFFER_", "TBUFFER_", "IMAGE_", "GLOBAL_", "FLAT_", "SCRATCH_"];
        let writes = ["STORE", "ATOMIC", "_LDS"].iter().any(|word| name.contains(word));
        match name {
            "ATOMIC_FENCE" => Effects::Fence,
            _ if starts(name, &["V_ILLEGAL", "V_CLREXCP", "V_PIPEFLUSH"]) => Effects::Any,
            // It loses what was stored.
            _ if name.starts_with("S_DCACHE_DISCARD") => Effects::Any,
            _ if starts(name, &["V_INTERP_P1", "V_INTERP_P2_F32", "V_INTERP_P2_F16", "V_INTERP_MOV"])
                && !name.contains("inreg") =>
            {
                Effects::ReadsLds
            }
            _ if starts(name, &PURE) || name.starts_with("FPTRUNC_") => Effects::None,
            _ if starts(name, &CACHE) => Effects::Cache,
            _ if starts(name, &["LDS_PARAM_LOAD", "LDS_DIRECT_LOAD", "DS_PARAM_LOAD", "DS_DIRECT_LOAD"])
                || starts(name, &["DS_READ", "DS_LOAD_TR"]) =>
            {
                Effects::ReadsLds
            }
            // These read global memory through a descriptor, which keeps them from faulting.
            _ if !writes && starts(name, &["IMAGE_", "BUFFER_LOAD_", "TBUFFER_LOAD_"]) => Effects::ReadsMemory,
            _ if starts(name, &PER_LANE) => Effects::LaneMemory,
            _ if name.starts_with("EXP") => Effects::Export,
            _ if starts(name, &["S_SENDMSG_RTN", "S_GETREG", "S_SLEEP", "S_MEMTIME", "S_MEMREALTIME"]) => {
                Effects::Ordered
            }
            _ if starts(name, &["S_SENDMSG", "S_BARRIER", "WAVE_BARRIER", "DS_GWS_"]) => Effects::Signal,
            _ if name.starts_with("S_SETPRIO") => Effects::Priority,
            _ => Effects::Any,
        }
    }

    pub fn acts_without_lanes(self) -> bool {
        matches!(self, Effects::Export | Effects::Signal | Effects::Any)
    }
}

/// Whether the wave may never go on from this opaque effect.
pub fn may_end_wave(instr: &Instr) -> bool {
    const DEBUG_TRAP: Operand = Operand::Imm(3);
    ["TRAP", "ENDPGM", "V_ILLEGAL", "S_SETKILL"].iter().any(|word| instr.opcode.contains(word))
        && instr.operands.first() != Some(&DEBUG_TRAP)
}

pub fn is_matrix_product(opcode: Symbol) -> bool {
    MatrixProduct::of(opcode).is_some()
}

/// The name of what an opaque opcode does, without the parts that only say how its operands are encoded.
pub fn operation(opcode: Symbol) -> Symbol {
    let marks: &[&str] = match Family::of(opcode) {
        _ if is_matrix_product(opcode) => &["_twoaddr", "_threeaddr", "_mac", "_vgprcd", "_e64", "_w32", "_w64"],
        Family::Buffer | Family::TypedBuffer => &["_exact", "_VBUFFER"],
        Family::Image => &["_nsa", "_nortn"],
        _ => return opcode,
    };
    marks.iter().fold(opcode.to_string(), |name, mark| name.replace(mark, "")).into()
}
