//! Operands of the instructions in the ALU table. The machine reads a value from wherever it is, and LLVM's verifier
//! passes over much. Only what a slot is known to hold is accepted.

use rustc_hash::FxHashSet;
use waveproof_isa::class::{Bank, VectorKind};
use waveproof_isa::decode::Named;
use waveproof_isa::legality::constant_bus_limit;
use waveproof_isa::table::{self, Accepts, Encoding, Form, Role, Slot, Traits, Type};
use waveproof_machine::Program;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegOperand};

use super::doubts::Doubt;
use super::newcomers::is_expanded_with_selection;
use super::operands::may_be;

pub(super) const DOUBTS: [Doubt; 3] = [
    (misfits_slot, "an operand or a field of an ALU instruction cannot be encoded"),
    (misfits_expansion, "finalize-isel cannot expand a pseudo-instruction with these operands"),
    (reads_too_much, "an ALU instruction has more scalars or literals than it can encode"),
];

fn final_form(program: &Program<'_>, instr: &Instr) -> Option<&'static Form> {
    table::form_of(instr, program.target).filter(|form| !is_expanded_with_selection(form))
}

/// `finalize-isel` splits only virtual registers and numbers. It moves the sources of `V_ADD_U64_PSEUDO` to where they
/// have to be, and a vector source of a scalar add with a carry or of M0. The others go into the code as they are.
fn misfits_expansion(program: &Program<'_>, instr: &Instr) -> bool {
    let form = table::form_of(instr, program.target);
    let Some(form) = form.filter(|form| is_expanded_with_selection(form)) else { return false };
    let (is_vector, operands) = (form.is(Traits::VECTOR), || form.slots.iter().zip(instr.explicit()));
    let takes_vgprs = form.is(Traits::WRITES_M0) || (!is_vector && form.is(Traits::FLAG_IN));

    let is_literal = |(slot, operand): &(&Slot, &Operand)| match operand {
        Operand::Imm(value) => !(0..slot.ty.bits() / 32)
            .all(|dword| table::is_inline(i64::from((value >> (32 * dword)) as i32), Type::B32, program.target)),
        other => other.as_reg().is_none(),
    };
    let fits = |pair @ (slot, operand): (&Slot, &Operand)| match operand {
        Operand::Reg(reg) if form.is(Traits::BECOMES_COPY) && !reg.is_virtual() => {
            takes_register(program, form, slot, reg)
        }
        Operand::Reg(reg) if slot.role.is_def() => {
            reg.is_virtual() && reg.sub.is_none() && takes_register(program, form, slot, reg)
        }
        Operand::Reg(reg) => {
            let is_moved =
                takes_vgprs && reg.sub.is_none() && program.bank(reg) == Some(Bank::Vector(VectorKind::Vgpr));
            let is_kept_whole = slot.ty.bits() <= 32 && slot.role != Role::MaskSrc;
            (reg.is_virtual() || is_kept_whole) && (is_moved || takes_register(program, form, slot, reg))
        }
        _ if slot.role == Role::MaskSrc => false,
        Operand::Imm(_) => !is_literal(&pair) || slot.accepts.intersects(Accepts::LITERAL | Accepts::CONSTANT),
        _ => slot.ty.bits() <= 32,
    };
    !operands().all(fits) || (!is_vector && operands().filter(is_literal).count() > 1)
}

fn misfits_slot(program: &Program<'_>, instr: &Instr) -> bool {
    let Some(form) = final_form(program, instr) else { return false };
    let is_pseudo = form.is(Traits::PSEUDO);
    !form.slots.iter().zip(instr.explicit()).all(|(slot, operand)| match operand {
        Operand::Imm(value) if !slot.role.is_value() => fits_field(slot.role, *value),
        Operand::Reg(reg) => takes_register(program, form, slot, reg),
        Operand::Imm(value) if Named::MoveToEither.is(instr) => {
            (0..slot.ty.bits() / 32).all(|dword| table::is_inline(value >> (32 * dword), Type::B32, program.target))
        }
        // The rules of the verifier say which constants a real instruction takes.
        Operand::Imm(_) if !is_pseudo => !(slot.accepts - REGISTERS).is_empty(),
        Operand::Imm(value) => {
            slot.accepts.intersects(Accepts::LITERAL | Accepts::CONSTANT)
                || (slot.accepts.contains(Accepts::INLINE) && table::is_inline(*value, slot.ty, program.target))
        }
        // An expansion cannot split a symbol.
        Operand::Address(_) => {
            slot.accepts.intersects(Accepts::LITERAL | Accepts::CONSTANT) && !(is_pseudo && slot.ty.bits() > 32)
        }
        // Layout puts a constant or a register in its place.
        Operand::Stack(_) => {
            let has_room =
                matches!(form.encoding, Encoding::E32 | Encoding::E64) && slot.accepts.contains(Accepts::VGPR);
            (has_room || slot.accepts.contains(Accepts::LITERAL)) && slot.tied.is_none() && slot.ty.bits() <= 32
        }
        _ => false,
    })
}

/// All that `Accepts` says of registers.
const REGISTERS: Accepts = (Accepts::SGPR.union(Accepts::VGPR).union(Accepts::AGPR))
    .union(Accepts::HALF.union(Accepts::LOW128).union(Accepts::ALIGNED).union(Accepts::PLAIN_SGPR));

/// The encoder keeps the low bits of a field. Selection writes a flag that is set as -1.
fn fits_field(role: Role, value: i64) -> bool {
    let range = match role {
        Role::Clamp | Role::BoundCtrl | Role::FetchInactive => -1..=1,
        Role::DstUnused => 0..=2,
        Role::Omod => 0..=3,
        Role::RowMask | Role::BankMask => 0..=15,
        Role::Mods(_) => 0..=31,
        Role::Control => -128..=255,
        Role::Dpp8 => 0..=0xff_ffff,
        _ => return true,
    };
    range.contains(&value)
}

fn takes_register(program: &Program<'_>, form: &Form, slot: &Slot, reg: &RegOperand) -> bool {
    let files = match (reg.reg, program.bank(reg)) {
        (_, Some(Bank::Vector(VectorKind::Vgpr))) => Accepts::VGPR,
        (_, Some(Bank::Vector(VectorKind::Agpr))) => Accepts::AGPR,
        (_, Some(Bank::Vector(VectorKind::Either))) => Accepts::VGPR | Accepts::AGPR,
        (Reg::Virt(_), None) => return true,
        _ => Accepts::SGPR,
    };
    // Before LLVM 21 a lane may be read into M0.
    let is_barred = match (slot.role, form.base()) {
        (Role::MaskSrc, _) => may_be(program, reg, PhysReg::M0),
        (Role::Dst, "V_READFIRSTLANE_B32" | "V_READLANE_B32") => {
            may_be(program, reg, PhysReg::M0) && program.target.release().is_none_or(|release| release >= 21)
        }
        (Role::Dst, name) => name.starts_with("V_S_") && may_be(program, reg, PhysReg::EXEC),
        _ => false,
    };
    slot.accepts.contains(files) && !is_barred
}

/// The verifier counts all parts of a virtual register or of an implicit VCC as one, and neither a register such as
/// `src_shared_base` nor the literals of a pseudo-instruction or a scalar K form. Layout may turn a frame index into a
/// literal, and makes room for that only in an add.
fn reads_too_much(program: &Program<'_>, instr: &Instr) -> bool {
    let Some(form) = final_form(program, instr) else { return false };
    let sources = || {
        let all = form.slots.iter().zip(instr.explicit());
        all.filter(|(slot, _)| matches!(slot.role, Role::Src(_) | Role::MaskSrc))
    };
    let is_add = matches!(form.base(), "S_ADD_I32" | "S_ADD_U32" | "V_ADD_U32" | "V_ADD_CO_U32");
    let mut literals = sources().filter_map(|(slot, operand)| match operand {
        Operand::Imm(value) => {
            let is_inline = slot.accepts.contains(Accepts::INLINE) && table::is_inline(*value, slot.ty, program.target);
            (!is_inline).then_some(operand)
        }
        Operand::Stack(_) => (!is_add && slot.accepts.contains(Accepts::LITERAL)).then_some(operand),
        _ => matches!(operand, Operand::Address(_)).then_some(operand),
    });
    let literal = literals.next();
    let has_two = literals.any(|other| Some(other) != literal);
    if has_two || !form.is(Traits::VECTOR) {
        return has_two;
    }
    let is_scalar = |used: &&RegOperand| match used.reg {
        Reg::Phys(PhysReg { file: RegFile::Null, .. }) => false,
        Reg::Named(_) => true,
        _ => program.bank(used) == Some(Bank::Scalar),
    };
    let scalars = || sources().filter_map(|(_, operand)| operand.as_reg()).filter(is_scalar);
    let reads_vcc = form.implicit_uses.contains(&PhysReg::VCC);
    let is_miscounted = |used: &RegOperand| match used.reg {
        Reg::Named(_) => true,
        Reg::Phys(reg) => reads_vcc && reg.file == RegFile::Vcc && reg != program.target.vcc(),
        _ => scalars().any(|it| it.reg == used.reg && it.sub != used.sub),
    };
    (matches!(literal, Some(Operand::Stack(_))) || scalars().any(is_miscounted)) && {
        let others = usize::from(literal.is_some()) + usize::from(reads_vcc);
        let parts = FxHashSet::from_iter(scalars().map(|used| (used.reg, used.sub)));
        parts.len() + others > constant_bus_limit(form, program.target)
    }
}
