//! What rules ask of an opcode besides its kind: its family, its marks, and which one it is.

use waveproof_mir::{Instr, Symbol};

use super::names::starts;

/// The group of encodings that an opcode belongs to, or is named after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// Scalar accesses too.
    Scalar,
    /// Matrix products too.
    Vector,
    Lds,
    Buffer,
    TypedBuffer,
    Image,
    Flat,
    Global,
    Scratch,
    Cluster,
    Tensor,
    /// `LDS_PARAM_LOAD` and `LDS_DIRECT_LOAD`.
    LdsDirect,
    Export,
    /// Only the compiler knows it.
    None,
}

impl Family {
    #[inline]
    pub fn of(opcode: Symbol) -> Family {
        cached!(opcode, Family, |name: Symbol| match name.split('_').next() {
            Some("S") => Family::Scalar,
            Some("V") => Family::Vector,
            Some("DS") => Family::Lds,
            Some("BUFFER") => Family::Buffer,
            Some("TBUFFER") => Family::TypedBuffer,
            Some("IMAGE") => Family::Image,
            Some("FLAT") => Family::Flat,
            Some("GLOBAL") => Family::Global,
            Some("SCRATCH") => Family::Scratch,
            Some("CLUSTER") => Family::Cluster,
            Some("TENSOR") => Family::Tensor,
            Some("LDS") => Family::LdsDirect,
            _ if name.starts_with("EXP") => Family::Export,
            _ => Family::None,
        })
    }

    pub fn has(self, instr: &Instr) -> bool {
        Family::of(instr.opcode) == self
    }
}

bitflags::bitflags! {
    /// What a word of its name says of an opcode, in any family.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Marks: u16 {
        /// It goes through a buffer descriptor, as a scalar access may too.
        const BUFFER = 1;
        const STORE = 1 << 1;
        const ATOMIC = 1 << 2;
        /// An atomic or a message with a result.
        const RETURNS = 1 << 3;
        /// It moves data between LDS and memory.
        const TRANSFER = 1 << 4;
        const PREFETCH = 1 << 5;
        /// It takes the way of a load, and reads no memory.
        const QUERY = 1 << 6;
        /// Those of the scheduler too.
        const BARRIER = 1 << 7;
        const TRAP = 1 << 8;
        /// Its 16-bit operands are halves of registers.
        const TRUE16 = 1 << 9;
        /// The form that does not run in helper lanes.
        const EXACT = 1 << 10;
        /// The form whose result is an early clobber.
        const EARLY_CLOBBER = 1 << 11;
        /// The form that stands among the terminators, and becomes an ordinary instruction.
        const TERMINATOR = 1 << 12;
        /// The form of a wait that `si-insert-waitcnts` may drop.
        const SOFT = 1 << 13;
    }
}

impl Marks {
    #[inline]
    pub fn of(opcode: Symbol) -> Marks {
        cached!(opcode, Marks, |name: Symbol| Marks::in_name(&name))
    }

    fn in_name(name: &str) -> Marks {
        const QUERIES: [&str; 6] =
            ["IMAGE_GET_", "S_GET_", "S_MEMTIME", "S_MEMREALTIME", "S_SENDMSG_RTN", "S_ATC_PROBE"];
        let marks = [
            (Marks::BUFFER, name.contains("BUFFER_")),
            (Marks::STORE, name.contains("_STORE")),
            (Marks::ATOMIC, name.contains("_ATOMIC_")),
            (Marks::RETURNS, name.contains("_RTN")),
            (Marks::TRANSFER, name.contains("_LDS")),
            (Marks::PREFETCH, name.contains("_PREFETCH")),
            (Marks::QUERY, starts(name, &QUERIES)),
            (Marks::BARRIER, name.contains("BARRIER")),
            (Marks::TRAP, name.contains("TRAP")),
            (Marks::TRUE16, name.contains("_t16")),
            (Marks::EXACT, name.ends_with("_exact")),
            (Marks::EARLY_CLOBBER, name.ends_with("_ec")),
            (Marks::TERMINATOR, name.ends_with("_term")),
            (Marks::SOFT, name.ends_with("_soft")),
        ];
        marks.into_iter().filter_map(|(mark, is_there)| is_there.then_some(mark)).collect()
    }

    /// Whether the opcode of `instr` has all of these.
    pub fn on(self, instr: &Instr) -> bool {
        Marks::of(instr.opcode).contains(self)
    }
}

/// The opcodes that several rules tell from the others of their kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    SpillToLane,
    WriteLane,
    /// A call that lists the register of its return address.
    LinkedCall,
    ReturnPseudo,
    GetPcPseudo,
    WaterfallLoop,
    /// `SI_PS_LIVE`, which LLVM takes for a constant.
    LiveAtEntry,
    Barrier,
    BarrierSignal,
    BarrierWait,
    GlobalWaveSync,
    /// `S_SENDMSG`, which gets no answer.
    Message,
    /// `S_WAIT_EVENT`: a wait until earlier waves on the same pixels have made their exports.
    WaitForTurn,
    GetRegister,
    /// A move of a constant to a VGPR or an AGPR.
    MoveToEither,
    GenericBranchIf,
    /// One that `si-mode-register` gives a rounding of its own, by writing the mode.
    OwnRounding,
}

impl Named {
    #[inline]
    pub fn of(opcode: Symbol) -> Option<Named> {
        cached!(opcode, Option<Named>, |name: Symbol| Some(match name.as_str() {
            "SI_SPILL_S32_TO_VGPR" => Named::SpillToLane,
            "V_WRITELANE_B32" => Named::WriteLane,
            "SI_CALL" => Named::LinkedCall,
            "SI_RETURN" => Named::ReturnPseudo,
            "S_GETPC_B64_pseudo" => Named::GetPcPseudo,
            "SI_WATERFALL_LOOP" => Named::WaterfallLoop,
            "SI_PS_LIVE" => Named::LiveAtEntry,
            "S_BARRIER" => Named::Barrier,
            "S_BARRIER_WAIT" => Named::BarrierWait,
            "S_SENDMSG" => Named::Message,
            "S_WAIT_EVENT" => Named::WaitForTurn,
            "G_BRCOND" => Named::GenericBranchIf,
            _ if name.starts_with("S_BARRIER_SIGNAL") => Named::BarrierSignal,
            _ if name.starts_with("DS_GWS_") => Named::GlobalWaveSync,
            _ if name.starts_with("S_GETREG") => Named::GetRegister,
            _ if name.starts_with("FPTRUNC_ROUND") || (name.starts_with("V_INTERP_P") && name.contains("_F16")) =>
                Named::OwnRounding,
            _ if name.starts_with("AV_") => Named::MoveToEither,
            _ => return None,
        }))
    }

    pub fn is(self, instr: &Instr) -> bool {
        Named::of(instr.opcode) == Some(self)
    }
}
