//! The one table from an opcode's name to its dealings with the counters.

use waveproof_mir::{Instr, Operand, Reg, RegFile, Symbol};

pub use super::counter::Counter;
use super::{Exit, Family, HardwareField, Indexed, Inert, Kind, Marks};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Emits no code, or code that touches no register.
    Nothing,
    /// Reads and writes its operands as it issues.
    Plain,
    /// The same, and any register of its implicit tuples.
    Indexed,
    Wait(WaitForm),
    /// Has a wait for `expcnt` as its last operand.
    Interpolate,
    Vector(Vector),
    /// A `DS_` instruction.
    Shared(Shared),
    Parameter,
    Scalar,
    Message,
    Export,
    /// A copy between LDS and memory on gfx1250.
    AsyncLoad,
    AsyncStore,
    Tensor,
    /// A cache operation, and the counter that tracks it.
    Cache(Option<Counter>),
    Barrier,
    Call,
    TailCall,
    Return,
    InlineAsm,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaitForm {
    /// `S_WAITCNT`.
    Packed,
    One(Counter),
    /// That counter in the high byte and `dscnt` in the low one.
    WithLds(Counter),
    Idle,
    /// What a fence asks of `si-insert-waitcnts`: to wait for the loads into LDS, if there are any.
    LoadsToLds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vector {
    /// A load if it has a result, and else a store.
    Plain,
    Flat,
    Sample,
    Bvh,
    ToLds,
    FromLds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shared {
    /// Its last immediate says whether it goes to GDS.
    Either,
    Lds,
    Gds,
    /// Moves data between lanes, and touches no byte of LDS.
    Lanes,
}

impl Class {
    pub fn of(opcode: Symbol) -> Class {
        cached!(opcode, Class, |opcode| counted(opcode).unwrap_or_else(|| uncounted(opcode)))
    }
}

/// Whether it is a request that `si-insert-waitcnts` has yet to turn into a wait, or to drop.
pub fn is_soft(opcode: Symbol) -> bool {
    Marks::of(opcode).contains(Marks::SOFT) || Class::of(opcode) == Class::Wait(WaitForm::LoadsToLds)
}

/// Whether it is a wait that no pass has yet to work out.
pub fn is_final(instr: &Instr) -> bool {
    Kind::of(instr.opcode) == Kind::Inert(Inert::Wait) && !is_soft(instr.opcode)
}

/// Whether it covers a hazard, or is or needs a wait that is not checked here. A move that changes nothing may do so.
pub fn is_timing(instr: &Instr) -> bool {
    const UNCHECKED: [&str; 4] = ["S_WAIT_XCNT", "S_BARRIER_LEAVE", "DS_GWS_", "S_BARRIER_SIGNAL_ISFIRST"];
    match (Kind::of(instr.opcode), instr.explicit()) {
        (Kind::SetMode(_), [_, Operand::Imm(field)]) => HardwareField(*field) == HardwareField::REPLAY_MODE,
        (Kind::Nop, count) => instr.regs().next().is_none() || matches!(count, [Operand::Imm(1..)]),
        (Kind::Other(_), [Operand::Reg(to), from]) if instr.opcode.contains("_MOV_") => {
            let is_itself = from.as_reg().is_some_and(|from| from.reg == to.reg);
            matches!(to.reg, Reg::Phys(reg) if reg.file == RegFile::Null || is_itself)
        }
        (kind, _) => kind == Kind::Inert(Inert::Timing) || UNCHECKED.iter().any(|name| instr.opcode.starts_with(name)),
    }
}

fn wait(name: &str) -> Option<WaitForm> {
    Some(match name.trim_end_matches("_soft") {
        "S_WAITCNT" => WaitForm::Packed,
        "S_WAITCNT_VMCNT" | "S_WAIT_LOADCNT" => WaitForm::One(Counter::Load),
        "S_WAITCNT_VSCNT" | "S_WAIT_STORECNT" => WaitForm::One(Counter::Store),
        "S_WAITCNT_LGKMCNT" | "S_WAIT_DSCNT" => WaitForm::One(Counter::Lds),
        "S_WAITCNT_EXPCNT" | "S_WAIT_EXPCNT" => WaitForm::One(Counter::Export),
        "S_WAIT_SAMPLECNT" => WaitForm::One(Counter::Sample),
        "S_WAIT_BVHCNT" => WaitForm::One(Counter::Bvh),
        "S_WAIT_KMCNT" => WaitForm::One(Counter::Scalar),
        "S_WAIT_ASYNCCNT" => WaitForm::One(Counter::Async),
        "S_WAIT_TENSORCNT" => WaitForm::One(Counter::Tensor),
        "S_WAIT_LOADCNT_DSCNT" => WaitForm::WithLds(Counter::Load),
        "S_WAIT_STORECNT_DSCNT" => WaitForm::WithLds(Counter::Store),
        "S_WAIT_IDLE" => WaitForm::Idle,
        "S_WAITCNT_lds_direct" => WaitForm::LoadsToLds,
        _ => return None,
    })
}

fn counted(opcode: Symbol) -> Option<Class> {
    use Family::{Buffer, Cluster, Flat, Global, Image, Scratch, TypedBuffer};
    let (name, family, marks) = (opcode.as_str(), Family::of(opcode), Marks::of(opcode));
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let is_vector = matches!(family, Buffer | TypedBuffer | Global | Scratch | Flat | Image | Cluster);
    if let Some(form) = wait(name) {
        return Some(Class::Wait(form));
    }
    Some(match name {
        "GLOBAL_INV" => Class::Cache(Some(Counter::Load)),
        "GLOBAL_WB" | "GLOBAL_WBINV" | "BUFFER_WBL2" => Class::Cache(Some(Counter::Store)),
        "WAVE_BARRIER" | "ATOMIC_FENCE" | "DS_NOP" | "ASYNCMARK" | "WAIT_ASYNCMARK" => Class::Nothing,
        // The manual does not say what `xcnt` protects.
        "S_WAIT_XCNT" | "S_WAIT_XCNT_soft" => Class::Nothing,
        _ if starts(&["BUFFER_WBINV", "BUFFER_INV", "BUFFER_GL0_INV", "BUFFER_GL1_INV"]) => Class::Cache(None),
        _ if starts(&["S_DCACHE_", "S_GL1_INV"]) => Class::Cache(Some(Counter::Scalar)),
        _ if marks.contains(Marks::PREFETCH) => Class::Plain,
        _ if starts(&["TENSOR_LOAD", "TENSOR_STORE"]) => Class::Tensor,
        _ if has(&["_LOAD_ASYNC_TO_LDS", "DS_ATOMIC_ASYNC_BARRIER"]) => Class::AsyncLoad,
        _ if has(&["_STORE_ASYNC_FROM_LDS"]) => Class::AsyncStore,
        _ if starts(&["IMAGE_SAMPLE", "IMAGE_GATHER", "IMAGE_GET_LOD", "IMAGE_MSAA_LOAD"]) => {
            Class::Vector(Vector::Sample)
        }
        _ if starts(&["IMAGE_BVH"]) => Class::Vector(Vector::Bvh),
        _ if is_vector && !has(&["_LOAD", "_STORE", "_ATOMIC", "_GET_RESINFO"]) => Class::Unknown,
        _ if is_vector && marks.contains(Marks::TRANSFER) => {
            Class::Vector(if marks.contains(Marks::STORE) { Vector::FromLds } else { Vector::ToLds })
        }
        _ if is_vector => Class::Vector(if family == Flat { Vector::Flat } else { Vector::Plain }),
        _ if super::loads_for_quad(opcode) => Class::Parameter,
        _ if starts(&["DS_GWS_", "DS_ORDERED_COUNT", "DS_ADD_GS_REG", "DS_SUB_GS_REG"]) => Class::Shared(Shared::Gds),
        _ if starts(&["DS_PERMUTE", "DS_BPERMUTE", "DS_SWIZZLE"]) => Class::Shared(Shared::Lanes),
        _ if starts(&["DS_BVH_STACK"]) => Class::Shared(Shared::Lds),
        _ if family == Family::Lds => Class::Shared(Shared::Either),
        _ if starts(&["S_LOAD_", "S_STORE_", "S_BUFFER_", "S_SCRATCH_", "S_ATOMIC_", "S_ATC_PROBE"])
            || starts(&["S_MEMTIME", "S_MEMREALTIME", "S_GET_WAVEID", "S_GET_BARRIER_STATE"]) =>
        {
            Class::Scalar
        }
        _ if starts(&["S_SENDMSG"]) => Class::Message,
        _ if name == "EXP" || starts(&["EXP_"]) => Class::Export,
        _ if name == "S_BARRIER" || starts(&["S_BARRIER_SIGNAL", "S_BARRIER_WAIT"]) => Class::Barrier,
        _ if starts(&["V_INTERP_"]) && has(&["_inreg"]) => Class::Interpolate,
        _ if starts(&["S_SWAPPC", "S_CALL_"]) => Class::Call,
        _ if starts(&["SI_TCRETURN", "SI_CS_CHAIN_TC"]) => Class::TailCall,
        _ if has(&["MOVREL", "SWAPREL"]) => Class::Indexed,
        _ if starts(&["SI_BLOCK_SPILL"]) => Class::Unknown,
        _ => return None,
    })
}

fn uncounted(opcode: Symbol) -> Class {
    match Kind::of(opcode) {
        Kind::Inert(Inert::Wait) => Class::Unknown,
        Kind::Inert(_) | Kind::Nop | Kind::Kill | Kind::ImplicitDef => Class::Nothing,
        // The hardware waits for everything before it ends a wave.
        Kind::Exit(Exit::EndProgram) => Class::Nothing,
        Kind::Exit(Exit::Return | Exit::WholeWaveReturn | Exit::Epilog) => Class::Return,
        Kind::Exit(Exit::TailCall | Exit::Chain) => Class::TailCall,
        Kind::Call => Class::Call,
        Kind::InlineAsm => Class::InlineAsm,
        Kind::Indexed(Indexed::Read | Indexed::Write) => Class::Indexed,
        Kind::Spill { .. } | Kind::Memory(_) | Kind::Generic => Class::Unknown,
        Kind::Other(_) | Kind::Refused if !["V_", "S_", "SI_"].iter().any(|unit| opcode.starts_with(unit)) => {
            Class::Unknown
        }
        _ => Class::Plain,
    }
}
