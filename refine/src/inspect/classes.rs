//! The sizes and the subsets of a register file that an opcode fixes. The machine takes both from the operands.

use waveproof_isa::abi;
use waveproof_isa::class::{Bank, RegClass, VectorKind};
use waveproof_isa::decode::{Addressing, Exit, Family, ImageSizes, Indexed, Inert, Kind, Marks, Named, Part, Verb};
use waveproof_isa::table::{self, Accepts, Encoding, Traits};
use waveproof_isa::target::Feature;
use waveproof_machine::Program;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegOperand, Span};

use super::doubts::Doubt;
use super::leftovers::ties;
use super::operands::class_name;

pub(super) const DOUBTS: [Doubt; 11] = [
    (names_banked_vgpr, "assembly has a VGPR that needs the mode to select its bank"),
    (narrows_named, "a pair such as src_shared_base stands where there is no room for 64 bits"),
    (names_status, "an operand is the mode, or SCC outside a copy"),
    (needs_virtual, "an instruction has a fixed register or a part where the pass that lowers it needs a virtual one"),
    (has_loose_class, "a virtual register may be given one that its instruction cannot name"),
    (missizes_data, "the data or the result of an access do not fit its opcode"),
    (missizes_image, "the result of an image instruction does not fit its opcode"),
    (misaligns_scalars, "a tuple of scalar registers is misaligned"),
    (names_high_vgpr, "a short 16-bit instruction names a VGPR above 127"),
    (misplaces_indexed, "an indexed move has an operand in the wrong register file"),
    (misplaces_link, "a call lacks its return address, or a tail call's target may be restored before the jump"),
];

fn bits(program: &Program<'_>, reg: &RegOperand) -> Option<u32> {
    Part::of(reg, program.function).map(|part| part.span.bits())
}

/// Whether its explicit operands will go into the fields of an instruction.
fn is_encoded(instr: &Instr) -> bool {
    !matches!(
        Kind::of(instr.opcode),
        Kind::Kill | Kind::ImplicitDef | Kind::Nop | Kind::InlineAsm | Kind::Inert(Inert::Debug)
    )
}

fn names_status(_: &Program<'_>, instr: &Instr) -> bool {
    let is_status = |reg: &RegOperand| {
        reg.reg == PhysReg::MODE.into() || (reg.reg == PhysReg::SCC.into() && Kind::of(instr.opcode) != Kind::Copy)
    };
    instr.explicit().iter().filter_map(Operand::as_reg).any(is_status) && is_encoded(instr)
}

fn narrows_named(program: &Program<'_>, instr: &Instr) -> bool {
    let is_pair = |used: &RegOperand| matches!(used.reg, Reg::Named(name) if !["_reg", "_lo", "_hi"].iter().any(|end| name.ends_with(end)));
    let room = |at: usize| match table::form_of(instr, program.target) {
        Some(form) => Some(form.slots.get(at)?.scalar_bits()),
        None => bits(program, instr.regs().next().filter(|_| Kind::of(instr.opcode) == Kind::Copy)?),
    };
    let mut operands = instr.explicit().iter().enumerate();
    operands.any(|(at, operand)| operand.as_reg().is_some_and(is_pair) && room(at) != Some(64)) && is_encoded(instr)
}

/// Such a pass looks up the defs and uses of a register, or puts a copy into the one that is tied.
fn needs_virtual(program: &Program<'_>, instr: &Instr) -> bool {
    let is_plain = |reg: &RegOperand| reg.is_virtual() && !(reg.is_def() && reg.sub.is_some());
    match Kind::of(instr.opcode) {
        Kind::RegSequence | Kind::InsertSubreg | Kind::ExtractSubreg => !instr.regs().next().is_none_or(is_plain),
        Kind::Structured(_) | Kind::Indexed(Indexed::Extract | Indexed::Insert) => {
            !instr.explicit().iter().filter_map(Operand::as_reg).all(is_plain)
        }
        _ => ties(program, instr).any(|[def, source]| def.is_virtual() && !source.is_virtual()),
    }
}

/// A class has to be one that is allocated, and an ALU operand has to take all of its files.
fn has_loose_class(program: &Program<'_>, instr: &Instr) -> bool {
    let slots = table::form_of(instr, program.target).filter(|form| !form.is(Traits::PSEUDO)).into_iter();
    let is_either = |reg: &RegOperand| program.bank(reg) == Some(Bank::Vector(VectorKind::Either));
    !instr.regs().filter_map(|reg| class_name(program, reg)).all(RegClass::is_allocated)
        || slots.flat_map(|form| &form.slots).zip(&instr.operands).any(|(slot, operand)| {
            operand.as_reg().is_some_and(is_either) && !slot.accepts.contains(Accepts::VGPR | Accepts::AGPR)
        })
}

fn missizes_data(program: &Program<'_>, instr: &Instr) -> bool {
    let Kind::Memory(op) = Kind::of(instr.opcode) else { return false };
    let Some(operands) = op.operands(instr) else { return false };
    let is_not = |wanted: u32| move |reg: &RegOperand| bits(program, reg).is_some_and(|own| own != wanted);
    match op.verb {
        Verb::Load | Verb::Store if op.data.bytes < 4 => {
            let wanted = if Marks::TRUE16.on(instr) { 16 } else { 32 };
            operands.result.into_iter().chain(operands.data.iter().copied()).any(is_not(wanted))
        }
        Verb::Load | Verb::Store => {
            let is_pair = matches!(op.addressing, Addressing::Local { pair_stride: Some(_), .. });
            operands.data.iter().copied().any(is_not(8 * op.data.bytes))
                || operands.result.is_some_and(is_not((8 * op.data.bytes) << u32::from(is_pair)))
        }
        Verb::Atomic(name) => {
            let element = 8 * op.atomic_bytes();
            let data = element << u32::from(name.contains("CMPSWAP"));
            let is_tied = matches!(op.addressing, Addressing::Buffer(_) | Addressing::Scalar { .. });
            operands.result.is_some() != Marks::RETURNS.on(instr)
                || operands.data.iter().copied().any(is_not(data))
                || operands.result.is_some_and(is_not(if is_tied { data } else { element }))
        }
        _ => false,
    }
}

fn missizes_image(program: &Program<'_>, instr: &Instr) -> bool {
    let Some(dwords) = ImageSizes::of(instr.opcode).map(|sizes| u32::from(sizes.data)) else { return false };
    let result = || instr.regs().next().filter(|def| def.is_def() && !def.is_implicit());
    let mask = || instr.operands.iter().find_map(Operand::as_imm).filter(|mask| *mask > 15);
    let is_missized = |bits| bits != 32 * dwords || mask().is_some_and(|mask| mask.count_ones() > dwords);
    !Marks::ATOMIC.on(instr) && result().and_then(|def| bits(program, def)).is_some_and(is_missized)
}

/// A pair starts at an even register, and a longer tuple at a multiple of 4.
fn misaligns_scalars(program: &Program<'_>, instr: &Instr) -> bool {
    let is_odd = |span: Span| span.bits() > 32 && !span.start.is_multiple_of(if span.bits() == 64 { 4 } else { 8 });
    let is_scalar = |reg: &RegOperand| program.bank(reg) == Some(Bank::Scalar);
    let is_misaligned = |operand: &Operand| match operand {
        Operand::Reg(reg) => Part::of(reg, program.function).is_some_and(|part| is_odd(part.span)) && is_scalar(reg),
        Operand::SubReg(part) => is_odd(part.0) && instr.regs().next().is_some_and(is_scalar),
        _ => false,
    };
    !Kind::of(instr.opcode).is_inert() && instr.operands.iter().any(is_misaligned)
}

/// From gfx11, the top bit of such a field selects the half.
fn names_high_vgpr(program: &Program<'_>, instr: &Instr) -> bool {
    let has_halves = Marks::TRUE16.on(instr) || instr.opcode.contains("_fake16");
    let Some(form) = has_halves.then(|| table::form_of(instr, program.target)).flatten() else { return false };
    let may_be_high = |reg: &RegOperand| match reg.reg {
        Reg::Phys(own) => own.file == RegFile::Vgpr && own.span.start / 2 >= 128,
        _ => {
            matches!(program.bank(reg), Some(Bank::Vector(_)))
                && class_name(program, reg).is_some_and(|class| !class.contains("lo128"))
        }
    };
    let mut operands = form.slots.iter().zip(&instr.operands);
    matches!(form.encoding, Encoding::E32 | Encoding::Dpp)
        && operands.any(|(slot, operand)| slot.ty.bits() == 16 && operand.as_reg().is_some_and(may_be_high))
}

/// Only `SI_INDIRECT_SRC` and `SI_INDIRECT_DST` serve an index that differs from lane to lane.
fn misplaces_indexed(program: &Program<'_>, instr: &Instr) -> bool {
    const VGPR: Bank = Bank::Vector(VectorKind::Vgpr);
    let wanted: &[Bank] = match Kind::of(instr.opcode) {
        Kind::Indexed(Indexed::Extract | Indexed::Insert) => &[VGPR, VGPR],
        _ if !Family::Vector.has(instr) => return false,
        Kind::Indexed(Indexed::ExtractByMode) => &[VGPR, VGPR, Bank::Scalar],
        Kind::Indexed(Indexed::InsertByMode) => &[VGPR, VGPR, VGPR, Bank::Scalar],
        Kind::Indexed(Indexed::Read | Indexed::InsertByM0) => &[VGPR, VGPR],
        Kind::Indexed(Indexed::Write) => &[VGPR],
        _ => return false,
    };
    let banks = || instr.explicit().iter().map(|operand| program.bank(operand.as_reg()?));
    // M0 takes a place on the constant bus, which before gfx10 has one.
    let is_source = |bank: Bank| bank == VGPR || (bank == Bank::Scalar && program.target.has(Feature::GFX10));
    let value = banks().nth(4).flatten().filter(|_| Kind::of(instr.opcode) == Kind::Indexed(Indexed::Insert));
    let writes_by_m0 = matches!(Kind::of(instr.opcode), Kind::Indexed(Indexed::Write | Indexed::InsertByM0));
    banks().zip(wanted).any(|(own, wanted)| own.is_some_and(|own| own != *wanted))
        || value.is_some_and(|own| own != VGPR)
        || (writes_by_m0 && !banks().nth(wanted.len()).flatten().is_none_or(is_source))
}

fn misplaces_link(program: &Program<'_>, instr: &Instr) -> bool {
    let Some(first) = instr.regs().next() else { return false };
    // LLVM's `CCR_SGPR_64` and `Gfx_CCR_SGPR_64`, which no epilogue restores.
    let (family, allowed) = if instr.opcode.ends_with("_GFX") { ("gfx_ccr_", 36..64) } else { ("ccr_", 0..30) };
    let is_barred = |reg: PhysReg| reg.file != RegFile::Sgpr || !allowed.contains(&(reg.span.start / 2));
    match Kind::of(instr.opcode) {
        Kind::Call => Named::LinkedCall.is(instr) && (!first.is_def() || first.is_implicit()),
        Kind::Exit(Exit::TailCall) => match class_name(program, first) {
            Some(class) => !class.starts_with(family),
            None => abi::dwords(first.reg).any(is_barred),
        },
        _ => false,
    }
}

fn names_banked_vgpr(_: &Program<'_>, instr: &Instr) -> bool {
    let is_banked = |reg: PhysReg| reg.file == RegFile::Vgpr && reg.span.start >= PhysReg::vgpr(256).span.start;
    Kind::of(instr.opcode) == Kind::InlineAsm && instr.regs().flat_map(|it| abi::dwords(it.reg)).any(is_banked)
}
