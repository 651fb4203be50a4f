//! How an instruction changes exec, as far as its text shows.

use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, Symbol};

use super::names::starts;

/// How an opcode makes a lane mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskOp {
    Move,
    Select,
    Or,
    Xor,
    XorAndSave,
    AndNot,
    /// It may set a bit that no source has.
    Negate,
    WholeQuads,
    /// `ENTER_STRICT_WWM` and `ENTER_STRICT_WQM`.
    Enter,
    EndCf,
    Other,
}

impl MaskOp {
    pub fn of(opcode: Symbol) -> MaskOp {
        cached!(opcode, MaskOp, |name: Symbol| match name.as_str() {
            "SI_END_CF" => MaskOp::EndCf,
            _ if name.starts_with("S_MOV_") => MaskOp::Move,
            _ if name.starts_with("S_CSELECT_") => MaskOp::Select,
            _ if name.starts_with("S_OR_") => MaskOp::Or,
            _ if name.starts_with("S_XOR_B") => MaskOp::Xor,
            _ if name.starts_with("S_XOR_") => MaskOp::XorAndSave,
            _ if name.starts_with("S_ANDN2_") => MaskOp::AndNot,
            _ if starts(&name, &["S_NOT_", "S_NAND_", "S_NOR_", "S_XNOR_", "S_ORN"]) => MaskOp::Negate,
            _ if name.starts_with("S_WQM_") => MaskOp::WholeQuads,
            _ if name.starts_with("ENTER_STRICT_") => MaskOp::Enter,
            _ => MaskOp::Other,
        })
    }

    /// Whether a lane of any one source may be in the result.
    pub fn takes_any_source(self) -> bool {
        use MaskOp::*;
        matches!(self, Move | Select | Or | Xor | XorAndSave | Enter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExecWrite {
    pub op: MaskOp,
    pub may_narrow: bool,
    /// It may turn on lanes that no mask of the function holds: by a constant, by a negation, or as helpers.
    pub may_add_lanes: bool,
}

impl ExecWrite {
    pub fn of(instr: &Instr) -> Option<ExecWrite> {
        let op = writes_exec(instr).then(|| MaskOp::of(instr.opcode))?;
        let may_add_lanes = matches!(op, MaskOp::Negate | MaskOp::WholeQuads | MaskOp::Enter)
            || (op.takes_any_source() && has_constant_lanes(instr));
        Some(ExecWrite { op, may_narrow: !matches!(op, MaskOp::Or | MaskOp::EndCf), may_add_lanes })
    }
}

/// Whether it lists a def of exec, or of a half.
pub fn writes_exec(instr: &Instr) -> bool {
    instr.regs().any(|def| def.is_def() && matches!(def.reg, Reg::Phys(PhysReg { file: RegFile::Exec, .. })))
}

fn has_constant_lanes(instr: &Instr) -> bool {
    instr.explicit().iter().filter_map(Operand::as_imm).any(|value| value != 0)
}

/// Whether its result is a constant with some lanes or a negation, which would add lanes if it went to exec.
pub fn makes_wide_mask(instr: &Instr) -> bool {
    let op = MaskOp::of(instr.opcode);
    (op == MaskOp::Negate || (op == MaskOp::Move && has_constant_lanes(instr))) && !writes_exec(instr)
}

/// Whether `instr` enters whole-wave or whole-quad mode, as the code from `si-wqm` on does.
pub fn turns_helpers_on(instr: &Instr) -> bool {
    let op = MaskOp::of(instr.opcode);
    op == MaskOp::Enter || (op == MaskOp::WholeQuads && writes_exec(instr))
}

/// Whether `instr` saves exec and enters whole-wave mode.
pub fn turns_all_lanes_on(instr: &Instr) -> bool {
    (instr.opcode == "ENTER_STRICT_WWM" || instr.opcode.starts_with("S_OR_SAVEEXEC"))
        && instr.operands.get(1) == Some(&Operand::Imm(-1))
}
