//! Folds a move of a constant into source 0, the only one that takes a literal.

use waveproof_isa::decode::Part;
use waveproof_isa::table::{Encoding, Form, Role, Type};
use waveproof_mir::{Function, Instr, Operand, PhysReg, Reg};

use super::Context;
use crate::dependence::Dependences;
use crate::operands::{alu_form, constant, is_same_register, is_vgpr};

impl Context<'_> {
    /// `instr`, which stands at `index`, with a constant for one of its sources, and the register that this was.
    pub(super) fn with_constant(self, instr: &Instr, block: usize, index: usize) -> Option<(Instr, Reg)> {
        let form = alu_form(instr, self.target).filter(|form| form.encoding == Encoding::E32)?;
        let earlier = &self.function.blocks[block].instrs[..index];
        self.fold_first(instr, form, earlier).or_else(|| {
            let (commuted, form) = self.commuted(instr, form)?;
            self.fold_first(&commuted, form, earlier)
        })
    }

    fn fold_first(self, instr: &Instr, form: &Form, earlier: &[Instr]) -> Option<(Instr, Reg)> {
        // The constants of other types are not simply the register's bits.
        let index = form.index(Role::Src(0)).filter(|&index| matches!(form.slots[index].ty, Type::B32 | Type::F32))?;
        let (source, value) =
            (instr.operands[index].as_reg()?.reg, self.moved_constant(&instr.operands[index], earlier)?);
        let mut new = instr.clone();
        new.operands[index] = constant(value);
        let keeps_vgpr = form.operand(&new, Role::Src(1)).is_none_or(|second| is_vgpr(second, self.function));
        (keeps_vgpr && self.is_legal(&new, form)).then_some((new, source))
    }

    /// The constant that one of the `earlier` instructions has left in the active lanes of `source`.
    fn moved_constant(self, source: &Operand, earlier: &[Instr]) -> Option<u32> {
        let part = Part::of(source.as_reg()?, self.function)?;
        for instr in earlier.iter().rev() {
            let dependences = Dependences::of(instr, self.function, self.target)?;
            if dependences.writes(part) {
                let is_move = matches!(instr.opcode.as_str(), "S_MOV_B32" | "S_MOVK_I32" | "V_MOV_B32_e32");
                let [def, Operand::Imm(value)] = instr.explicit() else { return None };
                let slot = alu_form(instr, self.target)?.slot(Role::Src(0))?;
                return (is_move && is_same_register(def, source))
                    .then(|| slot.constant_bits(*value, self.target) as u32);
            }
            if dependences.writes(PhysReg::EXEC) && is_vgpr(source, self.function) {
                return None;
            }
        }
        None
    }
}

/// Removes the moves into those of the `folded` virtual registers that nothing else names any more.
pub(super) fn erase_unused(function: &mut Function, folded: &[Reg]) {
    for &reg in folded.iter().filter(|reg| matches!(reg, Reg::Virt(_))) {
        if function.instrs().flat_map(Instr::regs).filter(|operand| operand.reg == reg).count() == 1 {
            let is_plain_def = |instr: &Instr| instr.regs().filter(|def| def.is_def()).map(|def| def.reg).eq([reg]);
            function.blocks.iter_mut().for_each(|block| block.instrs.retain(|instr| !is_plain_def(instr)));
        }
    }
}
