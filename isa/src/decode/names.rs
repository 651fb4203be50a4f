//! From an opcode's name to its kind.

use super::{
    Branch, Effects, Exit, Helpers, Indexed, Inert, Kind, LaneControl, MemoryOp, ModeWrite, SpillLanes, Structured,
};

pub(super) fn starts(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

pub(super) fn is_marked_terminator(name: &str) -> bool {
    name.ends_with("_term") || name.ends_with("_TERMINATOR") || matches!(name, "SI_DEMOTE_I1" | "G_BR" | "G_BRCOND")
}

pub(super) fn kind(name: &str) -> Kind {
    const REFUSED: [&str; 11] = [
        "SUBREG_TO_REG",
        "INLINEASM_BR",
        "S_CBRANCH",
        "S_SET_GPR_IDX",
        "S_SUBVECTOR",
        "S_SET_VGPR",
        "SI_NON_UNIFORM",
        "SI_BLOCK_SPILL",
        "S_CALL",
        "S_ADD_PC",
        "S_RFE",
    ];
    let known = (inert(name).map(Kind::Inert))
        .or_else(|| control(name))
        .or_else(|| lane_control(name).map(Kind::Lanes))
        .or_else(|| indexed(name).map(Kind::Indexed));
    known.unwrap_or_else(|| match name {
        "COPY" | "PRED_COPY" => Kind::Copy,
        "KILL" => Kind::Kill,
        "REG_SEQUENCE" => Kind::RegSequence,
        "INSERT_SUBREG" => Kind::InsertSubreg,
        "EXTRACT_SUBREG" => Kind::ExtractSubreg,
        "IMPLICIT_DEF" | "INIT_UNDEF" => Kind::ImplicitDef,
        "PHI" | "G_PHI" => Kind::Phi,
        "S_NOP" | "FAKE_USE" => Kind::Nop,
        "S_ROUND_MODE" => Kind::SetMode(ModeWrite::Round),
        "S_DENORM_MODE" => Kind::SetMode(ModeWrite::Denormal),
        "INLINEASM" => Kind::InlineAsm,
        "S_GETPC_B64" | "S_GETPC_B64_pseudo" => Kind::ProgramCounter,
        "SI_PC_ADD_REL_OFFSET" | "SI_PC_ADD_REL_OFFSET64" => Kind::SymbolAddress,
        "SI_SPILL_S32_TO_VGPR" => Kind::Other(Effects::None),
        _ if name.starts_with("S_SETREG") => Kind::SetMode(ModeWrite::SetReg),
        _ if name.starts_with("G_") => Kind::Generic,
        _ if starts(name, &REFUSED) || ["MOVREL", "SWAPREL", "_LD_SCALE"].iter().any(|it| name.contains(it)) => {
            Kind::Refused
        }
        _ if name.starts_with("SI_SPILL_") => {
            let lanes = match &name["SI_SPILL_".len()..] {
                rest if rest.starts_with("WWM") => SpillLanes::All,
                rest if rest.starts_with('S') => SpillLanes::Scalar,
                _ => SpillLanes::Active,
            };
            Kind::Spill { save: name.contains("_SAVE"), lanes }
        }
        _ => MemoryOp::from_name(name).map_or_else(|| Kind::Other(Effects::from_name(name)), Kind::Memory),
    })
}

fn inert(name: &str) -> Option<Inert> {
    Some(match name {
        "BUNDLE" => Inert::Bundle,
        "CFI_INSTRUCTION" | "EH_LABEL" | "PSEUDO_PROBE" => Inert::Debug,
        "IGLP_OPT" | "SI_MASKED_UNREACHABLE" => Inert::Hint,
        "S_CLAUSE" | "S_DELAY_ALU" | "S_INST_PREFETCH" | "S_SET_INST_PREFETCH_DISTANCE" | "S_WAITCNT_DEPCTR" => {
            Inert::Timing
        }
        "S_WAIT_EVENT" => return None,
        _ if name.starts_with("DBG_") => Inert::Debug,
        _ if name.starts_with("LIFETIME_") => Inert::Lifetime,
        _ if name.starts_with("ADJCALLSTACK") => Inert::CallFrame,
        _ if name.starts_with("SCHED_") => Inert::Hint,
        _ if starts(name, &["V_NOP_", "DS_NOP"]) => Inert::Timing,
        _ if starts(name, &["S_WAITCNT", "S_WAIT_"]) => Inert::Wait,
        _ => return None,
    })
}

fn control(name: &str) -> Option<Kind> {
    Some(match name {
        "S_BRANCH" | "G_BR" => Kind::Branch(Branch::Always),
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
        "SI_WHOLE_WAVE_FUNC_RETURN" => Kind::Exit(Exit::WholeWaveReturn),
        "SI_RETURN_TO_EPILOG" => Kind::Exit(Exit::Epilog),
        "SI_TCRETURN" | "SI_TCRETURN_GFX" => Kind::Exit(Exit::TailCall),
        "SI_TCRETURN_CHAIN" | "SI_CS_CHAIN_TC_W32" | "SI_CS_CHAIN_TC_W64" => Kind::Exit(Exit::Chain),
        "S_SETPC_B64" => Kind::Exit(Exit::Jump),
        "SI_CALL" | "SI_CALL_ISEL" | "G_SI_CALL" => Kind::Call,
        _ if starts(name, &["SI_CS_CHAIN_TC", "SI_TCRETURN", "S_SWAPPC"]) => Kind::Refused,
        _ => return None,
    })
}

fn lane_control(name: &str) -> Option<LaneControl> {
    Some(match name {
        "WQM" => LaneControl::Needs(Helpers::Quad),
        "STRICT_WQM" => LaneControl::Needs(Helpers::StrictQuad),
        "STRICT_WWM" | "WWM" => LaneControl::Needs(Helpers::Wave),
        "SOFT_WQM" => LaneControl::SoftQuad,
        "ENTER_STRICT_WWM" => LaneControl::Enter(Helpers::Wave),
        "ENTER_STRICT_WQM" => LaneControl::Enter(Helpers::StrictQuad),
        "EXIT_STRICT_WWM" | "EXIT_STRICT_WQM" => LaneControl::Leave,
        "V_SET_INACTIVE_B32" | "V_SET_INACTIVE_B64" => LaneControl::SetInactive,
        "WWM_COPY" => LaneControl::CopyAll,
        "SI_INIT_EXEC" | "SI_INIT_EXEC_LO" => LaneControl::InitExec,
        "SI_INIT_EXEC_FROM_INPUT" => LaneControl::InitExecFromInput,
        "SI_INIT_WHOLE_WAVE" | "SI_WHOLE_WAVE_FUNC_SETUP" => LaneControl::InitWholeWave,
        "SI_KILL_I1_PSEUDO" | "SI_KILL_I1_TERMINATOR" => LaneControl::KillIf,
        "SI_KILL_F32_COND_IMM_PSEUDO" | "SI_KILL_F32_COND_IMM_TERMINATOR" => LaneControl::KillUnlessCompare,
        "SI_DEMOTE_I1" => LaneControl::Demote,
        "SI_LIVE_MASK" | "SI_PS_LIVE" => LaneControl::LiveMask,
        "SI_EARLY_TERMINATE_SCC0" => LaneControl::EndUnlessScc,
        _ => return None,
    })
}

fn indexed(name: &str) -> Option<Indexed> {
    Some(match name {
        "S_SET_GPR_IDX_ON" => Indexed::ModeOn,
        "S_SET_GPR_IDX_OFF" => Indexed::ModeOff,
        "V_MOV_B32_indirect_read" | "S_MOVRELS_B32" | "S_MOVRELS_B64" | "V_MOVRELS_B32_e32" => Indexed::Read,
        "V_MOV_B32_indirect_write" | "S_MOVRELD_B32" | "S_MOVRELD_B64" | "V_MOVRELD_B32_e32" => Indexed::Write,
        _ if name.starts_with("SI_INDIRECT_SRC_") => Indexed::Extract,
        _ if name.starts_with("SI_INDIRECT_DST_") => Indexed::Insert,
        _ if name.contains("_INDIRECT_REG_WRITE_MOVREL_") => Indexed::InsertByM0,
        _ if name.starts_with("V_INDIRECT_REG_READ_GPR_IDX_") => Indexed::ExtractByMode,
        _ if name.starts_with("V_INDIRECT_REG_WRITE_GPR_IDX_") => Indexed::InsertByMode,
        _ => return None,
    })
}
