//! What the fields and sources of an instruction are, from the opcode table.

use std::collections::BTreeSet;

use waveproof_isa::decode::{Effects, Kind};
use waveproof_isa::table::{self, Role, SrcMods};
use waveproof_isa::target::Target;
use waveproof_mir::{Instr, RegOperand};

pub(crate) fn reads(instr: &Instr) -> impl Iterator<Item = &RegOperand> {
    instr.regs().filter(|reg| !reg.is_def() && !reg.is_undef())
}

/// The value of operand `at` that does least.
pub(crate) fn plain_value(instr: &Instr, at: usize, target: &Target) -> i64 {
    table::form_of(instr, target).and_then(|form| form.slots.get(at)).map_or(0, |slot| slot.default.into())
}

/// Whether operand `at` may be any number without making the instruction meaningless.
pub(crate) fn is_number(instr: &Instr, at: usize, target: &Target) -> bool {
    // The numbers of these describe other operands, or name a register or a field of one.
    let is_described = matches!(
        Kind::of(instr.opcode),
        Kind::InlineAsm
            | Kind::SetMode(_)
            | Kind::Spill { .. }
            | Kind::Call
            | Kind::Lanes(_)
            | Kind::Indexed(_)
            | Kind::SymbolAddress
            | Kind::Refused
            | Kind::Other(Effects::Ordered)
    );
    match table::form_of(instr, target) {
        Some(form) => form.slots.get(at).is_some_and(|slot| slot.role.is_value()),
        None => !is_described,
    }
}

/// Whether operand `at` is a field of the opcode table, such as clamp.
pub(crate) fn is_field(instr: &Instr, at: usize, target: &Target) -> bool {
    table::form_of(instr, target).and_then(|form| form.slots.get(at)).is_some_and(|slot| !slot.role.is_value())
}

/// Whether operand `at` makes SDWA keep the rest of the destination, which an implicit operand then supplies.
pub(crate) fn preserves(instr: &Instr, at: usize, target: &Target) -> bool {
    let form = table::form_of(instr, target).filter(|form| form.index(Role::DstUnused) == Some(at));
    form.is_some_and(|form| form.field(instr, Role::DstUnused) == 2)
}

/// How many sources are not registers.
pub(crate) fn constants(instr: &Instr, target: &Target) -> usize {
    let slots = table::form_of(instr, target).map(|form| &form.slots);
    let is_source = |at: usize| slots.is_none_or(|slots| matches!(slots[at].role, Role::Src(_)));
    instr.explicit().iter().enumerate().filter(|(at, operand)| is_source(*at) && operand.as_reg().is_none()).count()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Field {
    SourceModifier,
    OpSel,
    Omod,
    Clamp,
    DstSel,
    SrcSel,
}

impl Field {
    pub(crate) fn name(self) -> &'static str {
        ["a source modifier", "op_sel", "omod", "clamp", "dst_sel", "src_sel"][self as usize]
    }
}

/// The fields that do something.
pub(crate) fn modifiers(instr: &Instr, target: &Target) -> BTreeSet<Field> {
    let mut found = BTreeSet::new();
    let slots = table::form_of(instr, target).into_iter().flat_map(|form| &form.slots);
    for (slot, operand) in slots.zip(&instr.operands) {
        let odd = operand.as_imm().map_or(0, |value| value ^ i64::from(slot.default));
        let halves = (SrcMods::OP_SEL | SrcMods::OP_SEL_HI).bits();
        found.extend(match slot.role {
            _ if odd == 0 => None,
            Role::Mods(_) if odd & !halves != 0 => Some(Field::SourceModifier),
            Role::Mods(_) => Some(Field::OpSel),
            Role::Clamp => Some(Field::Clamp),
            Role::Omod => Some(Field::Omod),
            Role::SrcSel(_) => Some(Field::SrcSel),
            Role::DstSel | Role::DstUnused => Some(Field::DstSel),
            _ => None,
        });
    }
    found
}
