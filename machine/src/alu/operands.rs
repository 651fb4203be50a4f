//! An instruction's operands by role.

use waveproof_mir::{Instr, Operand, RegOperand};

use crate::{Result, Unsupported};
use waveproof_isa::table::{Form, Role, Row, Slot, SrcMods};

/// One operation of an instruction that fits its form.
#[derive(Clone, Copy)]
pub(super) struct Operands<'i> {
    pub instr: &'i Instr,
    pub form: &'i Form,
    pub row: &'static Row,
    /// This is the Y half of a dual instruction.
    pub second: bool,
}

impl<'i> Operands<'i> {
    pub fn get(self, role: Role) -> Option<(&'i Slot, &'i Operand)> {
        self.all().find(|(slot, _)| slot.role == role)
    }

    pub fn all(self) -> impl Iterator<Item = (&'i Slot, &'i Operand)> {
        self.form.slots.iter().zip(&self.instr.operands).filter(move |(slot, _)| slot.second == self.second)
    }

    pub fn has(self, role: Role) -> bool {
        self.get(role).is_some()
    }

    /// 0 if the form has no such field.
    pub fn field(self, role: Role) -> i64 {
        self.get(role).and_then(|(_, operand)| operand.as_imm()).unwrap_or(0)
    }

    pub fn mods(self, source: u8) -> SrcMods {
        SrcMods::from_bits_retain(self.field(Role::Mods(source)))
    }

    pub fn register(self, role: Role) -> Result<&'i RegOperand> {
        self.get(role).and_then(|(_, operand)| operand.as_reg()).ok_or_else(|| self.unsupported("a missing register"))
    }

    /// The lowest bit and the width of an SDWA selection.
    pub fn selection(self, role: Role) -> Result<(u32, u32)> {
        match self.field(role) {
            byte @ 0..=3 => Ok((8 * byte as u32, 8)),
            half @ 4..=5 => Ok((16 * (half as u32 - 4), 16)),
            6 => Ok((0, 32)),
            _ => Err(self.unsupported("an SDWA selection that does not exist")),
        }
    }

    pub fn unsupported(self, what: &str) -> Unsupported {
        Unsupported::new(format!("{} with {what}", self.row.name))
    }
}
