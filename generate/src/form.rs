//! SSA, virtual or physical registers.

use waveproof_mir::{Function, Instr, Reg};

/// The stage of compilation whose registers a function has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Ssa,
    /// Virtual registers that may be written again, or in parts.
    Virtual,
    Physical,
}

impl Form {
    pub fn of(function: &Function) -> Form {
        let defs = function.instrs().flat_map(Instr::regs).filter(|reg| reg.is_def());
        let mut virtual_defs: Vec<_> = defs.filter(|def| matches!(def.reg, Reg::Virt(_))).collect();
        virtual_defs.sort_by_key(|def| def.reg);
        let redefined = virtual_defs.windows(2).any(|pair| pair[0].reg == pair[1].reg);
        if function.vregs.is_empty() {
            Form::Physical
        } else if redefined || virtual_defs.iter().any(|def| def.sub.is_some()) {
            Form::Virtual
        } else {
            Form::Ssa
        }
    }
}
