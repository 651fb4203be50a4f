//! Sorts opcodes by the part of the machine that runs them. Names outside the ALU table are matched here, once.

use std::cell::RefCell;

use ustr::UstrMap;
use waveproof_mir::Symbol;

use super::access::MemoryOp;
use crate::table;
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Changes nothing that the model holds: debug information, waits, scheduling hints.
    Inert,
    Copy,
    Kill,
    RegSequence,
    InsertSubreg,
    ExtractSubreg,
    ImplicitDef,
    Phi,
    /// Observes its implicit uses and gives its implicit defs new values.
    Nop,
    Branch(Branch),
    Structured(Structured),
    Exit(Exit),
    Memory(MemoryOp),
    Spill {
        save: bool,
        scalar: bool,
    },
    SetMode(ModeWrite),
    InlineAsm,
    Call,
    /// In the ALU table, or else opaque in the way given.
    Other(Effects),
    /// Its meaning depends on passes that run later, or it changes what other instructions mean.
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Branch {
    Always,
    Scc(bool),
    VccZero(bool),
    ExecZero(bool),
    /// `SI_BR_UNDEF`.
    Undefined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Structured {
    If,
    Else,
    IfBreak,
    Loop,
    EndCf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    EndProgram,
    /// To a caller, which expects its registers back.
    Return,
    /// To code that is appended to a shader.
    Epilog,
    /// A tail call or indirect jump, whose explicit operands say where to.
    Jump {
        preserves: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ModeWrite {
    Round,
    Denormal,
    SetReg,
}

/// What an opaque instruction may do besides computing its defs from its uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effects {
    None,
    ReadsMemory,
    /// Something outside memory, such as an export or a message.
    Ordered,
    Any,
}

impl Kind {
    pub fn of(opcode: Symbol) -> Kind {
        thread_local!(static KNOWN: RefCell<UstrMap<Kind>> = RefCell::default());
        KNOWN.with_borrow_mut(|known| *known.entry(opcode).or_insert_with(|| Kind::from_name(&opcode)))
    }

    /// Whether control may leave the block here.
    pub fn transfers_control(self) -> bool {
        use Structured::*;
        matches!(self, Kind::Branch(_) | Kind::Exit(_) | Kind::Structured(If | Else | Loop))
    }

    fn from_name(name: &str) -> Kind {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match name {
            "COPY" | "PRED_COPY" => Kind::Copy,
            "KILL" => Kind::Kill,
            "REG_SEQUENCE" => Kind::RegSequence,
            "INSERT_SUBREG" => Kind::InsertSubreg,
            "EXTRACT_SUBREG" => Kind::ExtractSubreg,
            "IMPLICIT_DEF" | "INIT_UNDEF" => Kind::ImplicitDef,
            "PHI" => Kind::Phi,
            "S_NOP" | "FAKE_USE" => Kind::Nop,
            "S_BRANCH" => Kind::Branch(Branch::Always),
            "S_CBRANCH_SCC0" => Kind::Branch(Branch::Scc(false)),
            "S_CBRANCH_SCC1" => Kind::Branch(Branch::Scc(true)),
            "S_CBRANCH_VCCZ" => Kind::Branch(Branch::VccZero(true)),
            "S_CBRANCH_VCCNZ" => Kind::Branch(Branch::VccZero(false)),
            "S_CBRANCH_EXECZ" => Kind::Branch(Branch::ExecZero(true)),
            "S_CBRANCH_EXECNZ" | "SI_WATERFALL_LOOP" => Kind::Branch(Branch::ExecZero(false)),
            "SI_BR_UNDEF" => Kind::Branch(Branch::Undefined),
            "SI_IF" => Kind::Structured(Structured::If),
            "SI_ELSE" => Kind::Structured(Structured::Else),
            "SI_IF_BREAK" => Kind::Structured(Structured::IfBreak),
            "SI_LOOP" => Kind::Structured(Structured::Loop),
            "SI_END_CF" => Kind::Structured(Structured::EndCf),
            "S_ENDPGM" | "S_ENDPGM_SAVED" => Kind::Exit(Exit::EndProgram),
            "SI_RETURN" | "S_SETPC_B64_return" | "S_SETPC_B64_return_gfx" => Kind::Exit(Exit::Return),
            "SI_RETURN_TO_EPILOG" => Kind::Exit(Exit::Epilog),
            "SI_TCRETURN" | "SI_TCRETURN_GFX" => Kind::Exit(Exit::Jump { preserves: true }),
            "S_SETPC_B64" | "SI_TCRETURN_CHAIN" => Kind::Exit(Exit::Jump { preserves: false }),
            "S_ROUND_MODE" => Kind::SetMode(ModeWrite::Round),
            "S_DENORM_MODE" => Kind::SetMode(ModeWrite::Denormal),
            "INLINEASM" => Kind::InlineAsm,
            "SI_CALL" | "SI_CALL_ISEL" => Kind::Call,
            "BUNDLE"
            | "CFI_INSTRUCTION"
            | "EH_LABEL"
            | "PSEUDO_PROBE"
            | "IGLP_OPT"
            | "S_CLAUSE"
            | "S_DELAY_ALU"
            | "S_INST_PREFETCH"
            | "SI_MASKED_UNREACHABLE" => Kind::Inert,
            "WQM" | "SOFT_WQM" | "WWM" | "WWM_COPY" | "SUBREG_TO_REG" | "INLINEASM_BR" => Kind::Refused,
            "SI_SPILL_S32_TO_VGPR" => Kind::Other(Effects::None),
            _ if starts(&["SI_CS_CHAIN_TC"]) => Kind::Exit(Exit::Jump { preserves: false }),
            _ if starts(&["S_SETREG"]) => Kind::SetMode(ModeWrite::SetReg),
            _ if starts(&["DBG_", "LIFETIME_", "S_WAITCNT", "S_WAIT_", "SCHED_", "ADJCALLSTACK", "V_NOP_"]) => {
                Kind::Inert
            }
            _ if starts(&["STRICT_W", "ENTER_", "EXIT_", "V_SET_INACTIVE", "SI_SPILL_WWM", "S_SET_GPR_IDX", "G_"])
                || starts(&[
                    "S_CBRANCH",
                    "SI_INIT_EXEC",
                    "SI_INIT_WHOLE",
                    "SI_WHOLE_WAVE",
                    "S_SUBVECTOR",
                    "S_SET_VGPR",
                ])
                || starts(&["SI_NON_UNIFORM", "SI_BLOCK_SPILL", "S_SWAPPC", "S_CALL", "S_ADD_PC", "S_RFE"]) =>
            {
                Kind::Refused
            }
            _ if starts(&["SI_SPILL_"]) => {
                Kind::Spill { save: name.ends_with("_SAVE"), scalar: starts(&["SI_SPILL_S"]) }
            }
            _ => MemoryOp::from_name(name).map_or_else(|| Kind::Other(effects(name)), Kind::Memory),
        }
    }
}

/// When in doubt this says more, which can only cost a proof.
fn effects(name: &str) -> Effects {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let writes = ["STORE", "ATOMIC", "_LDS"].iter().any(|word| name.contains(word));
    if starts(&["V_", "DS_SWIZZLE", "DS_PERMUTE", "DS_BPERMUTE", "SI_INDIRECT_", "S_INDIRECT_", "SI_PC_ADD_REL"])
        || starts(&["S_GETPC", "S_QUADMASK", "S_WQM", "S_BITREPLICATE", "S_MOVREL", "GET_GROUPSTATICSIZE"])
    {
        Effects::None
    } else if !writes && (name.contains("_LOAD_") || starts(&["IMAGE_", "DS_READ"])) {
        Effects::ReadsMemory
    } else if starts(&["EXP", "S_SENDMSG", "S_GETREG", "S_SLEEP", "S_SETPRIO", "SI_KILL", "SI_DEMOTE", "SI_PS_LIVE"]) {
        Effects::Ordered
    } else {
        Effects::Any
    }
}

/// Whether the machine knows what `opcode` does on `target`, as opposed to treating it as opaque or refusing it.
pub fn is_modelled(opcode: Symbol, target: &Target) -> bool {
    match Kind::of(opcode) {
        Kind::Other(_) => table::lookup(opcode, target).is_some(),
        Kind::InlineAsm | Kind::Call | Kind::Refused => false,
        _ => true,
    }
}
