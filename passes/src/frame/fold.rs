//! Merges an object's offset into the instruction that uses its address.

use waveproof_isa::table::Role;
use waveproof_mir::{InstrFlags, Operand, PhysReg, Reg, RegFile};

use super::Site;
use crate::operands::{alu_form, constant, extra_operands, register};

impl Site<'_> {
    /// `None` where no fold is right. The caller then discards what was emitted.
    pub(super) fn fold(&mut self) -> Option<()> {
        let instr = self.instr;
        let form = alu_form(instr, self.target).filter(|form| extra_operands(instr, form).next().is_none())?;
        let def = form.operand(instr, Role::Dst)?.clone();
        let (offset, other) = match &instr.explicit()[1..] {
            [only] => (self.layout.offset(only)?, None),
            [first, second] => match (self.layout.offset(first), self.layout.offset(second)) {
                (Some(offset), None) => (offset, Some(second)),
                (None, Some(offset)) => (offset, Some(first)),
                _ => return None,
            },
            _ => return None,
        };
        let is_disjoint = instr.flags.contains(InstrFlags::DISJOINT);
        match (form.base(), other) {
            ("S_MOV_B32", None) if !self.keeps_scc && offset != 0 => self.add_to_base("S_ADD_I32", def, offset),
            ("S_ADD_I32" | "S_ADD_U32", Some(&Operand::Imm(addend))) => {
                self.fold_add(form.base(), def, addend as u32, offset)
            }
            ("S_OR_B32", Some(&Operand::Imm(bits))) if is_disjoint => {
                self.fold_or(def, offset.wrapping_add(bits as u32))
            }
            ("S_OR_B32", Some(sgpr @ Operand::Reg(_))) if is_disjoint && offset != 0 => {
                self.split_or(def, sgpr, offset)
            }
            _ => None,
        }
    }

    fn add_to_base(&mut self, opcode: &str, def: Operand, addend: u32) -> Option<()> {
        let base = self.base(*self.layout.free_sgprs.first()?)?;
        self.emit(opcode, [def, base, constant(addend)])
    }

    /// The carry or overflow in SCC stays the same as long as the sum of the two constants has none.
    fn fold_add(&mut self, opcode: &str, def: Operand, addend: u32, offset: u32) -> Option<()> {
        let (sum, carries) = addend.overflowing_add(offset);
        let wraps =
            if opcode == "S_ADD_U32" { carries } else { (addend as i32).checked_add_unsigned(offset).is_none() };
        if wraps && self.is_scc_live_after {
            return None;
        }
        self.add_to_base(opcode, def, sum)
    }

    /// A disjoint OR is an add, so its result is `base + sum`. That is an OR again only if the base has none of the
    /// bits of `sum`.
    fn fold_or(&mut self, def: Operand, sum: u32) -> Option<()> {
        if (self.rules.is_clear_in_base)(sum) {
            let base = self.base(*self.layout.free_sgprs.first()?)?;
            return self.emit_or([def, constant(sum), base], InstrFlags::DISJOINT);
        }
        let result = def.as_reg().filter(|def| def.sub.is_none())?.reg;
        // The compare below may be the result's only reader, so the def keeps no `dead` flag.
        self.add_to_base("S_ADD_I32", register(result), sum)?;
        match result {
            _ if !self.is_scc_live_after => Some(()),
            // An OR sets SCC if its result is not zero, and an add does not.
            Reg::Phys(PhysReg { file: RegFile::Sgpr, .. }) => {
                self.emit("S_CMP_LG_U32", [register(result), constant(0)])
            }
            _ => None,
        }
    }

    /// `sgpr | (base + offset)` is `(base | sgpr) | offset` if adding the offset carries nothing. The address then
    /// has every bit of the base and of the offset, so `sgpr` shares none with either, and both ORs are disjoint.
    fn split_or(&mut self, def: Operand, sgpr: &Operand, offset: u32) -> Option<()> {
        let temporary = *self.layout.free_sgprs.first().filter(|_| (self.rules.is_clear_in_base)(offset))?;
        let base = self.base(temporary)?;
        self.emit_or([register(temporary), base, sgpr.clone()], self.rules.inner_or_flags)?;
        self.emit_or([def, register(temporary), constant(offset)], InstrFlags::DISJOINT)
    }

    fn emit_or(&mut self, operands: [Operand; 3], flags: InstrFlags) -> Option<()> {
        self.emit("S_OR_B32", operands)?;
        self.code.last_mut().map(|or| or.flags = flags)
    }
}
