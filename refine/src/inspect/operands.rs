//! Operands of the instructions outside the ALU table. The machine reads a value from wherever it is, and an encoding
//! has room for only some files, sizes and constants.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use waveproof_isa::class::{Bank, RegClass, VectorKind};
use waveproof_isa::decode::{
    self, Addressing, BufferAddress, Family, Indexed, Inert, Kind, LaneControl, Marks, MatrixProduct, MatrixUnit,
    MemoryOp, Named, Part,
};
use waveproof_isa::table::{self, Traits, Type};
use waveproof_isa::target::{Feature, Generation};
use waveproof_machine::Program;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegOperand, Symbol};

use super::doubts::Doubt;

pub(super) const DOUBTS: [Doubt; 14] = [
    (shares_result, "two results share a register"),
    (computes_in_agpr, "arithmetic outside the ALU table has a register that may be an AGPR"),
    (overloads_select, "V_SET_INACTIVE has more scalars or literals than the select that it becomes"),
    (misplaces_data, "the data of an access are in a register that it cannot name"),
    (misplaces_agpr, "an opaque access has an AGPR where it cannot name one"),
    (misplaces_address, "a part of an address is in a form that the access cannot encode"),
    (names_computed_register, "an access names a register that only arithmetic can read"),
    (misplaces_frame_index, "an access has a frame index where layout does not look for one"),
    (overflows_field, "a flag or the cache bits of an access do not fit their field"),
    (misaligns_tuple, "a tuple of vector registers may start at an odd one"),
    (overloads_sources, "an opaque vector instruction reads scalars or constants that it may not encode"),
    (steers_by_vector, "a scalar instruction has an operand that it cannot encode"),
    (spills_other_file, "a spill's opcode names another register file"),
    (hides_special_use, "an instruction does not list a special register that it reads"),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Home {
    Scalar,
    Vector(VectorKind),
    Constant,
}

const EXEC_HI: PhysReg = PhysReg::tuple(RegFile::Exec, 1, 1);

const NULL: PhysReg = PhysReg::tuple(RegFile::Null, 0, 2);
pub(super) const VGPR: Home = Home::Vector(VectorKind::Vgpr);
pub(super) const AGPR: Home = Home::Vector(VectorKind::Agpr);

fn file(program: &Program<'_>, reg: &RegOperand) -> Option<Home> {
    program.bank(reg).map(|bank| if let Bank::Vector(kind) = bank { Home::Vector(kind) } else { Home::Scalar })
}

/// `None` for a frame index, which passes for any register until it is replaced.
pub(super) fn home(program: &Program<'_>, operand: &Operand) -> Option<Home> {
    match operand {
        Operand::Reg(reg) => file(program, reg),
        Operand::Imm(_) | Operand::Address(_) => Some(Home::Constant),
        _ => None,
    }
}

pub(super) fn class_name(program: &Program<'_>, reg: &RegOperand) -> Option<Symbol> {
    let Reg::Virt(number) = reg.reg else { return None };
    Some(program.function.vregs.get(&number)?.class)
}

/// Whether `reg` overlaps M0, the null register or a part of exec, or its class lets it be coalesced with that.
pub(super) fn may_be(program: &Program<'_>, reg: &RegOperand, special: PhysReg) -> bool {
    match (reg.reg, class_name(program, reg).filter(|_| reg.sub.is_none())) {
        (Reg::Phys(own), _) => own.overlaps(special),
        // Such a class has each special register of its size that its name does not leave out.
        (_, Some(class)) if class.starts_with("sreg_32") || class.starts_with("sreg_64") => match special.file {
            RegFile::M0 => class.starts_with("sreg_32") && !class.contains("_xm0"),
            RegFile::Null => !class.contains("_xnull"),
            _ => !class.contains("_xexec") || (class.contains("_xexec_hi") && special != EXEC_HI),
        },
        _ => false,
    }
}

/// One bit says for all the data of a vector access that they are in AGPRs, and only from gfx90a. `untied` counts those
/// with a field of their own.
fn has_file_for(program: &Program<'_>, instr: &Instr, data: &[Option<Home>], untied: usize) -> bool {
    let has = |home| data.contains(&Some(home));
    // From LLVM 22, two of them need another opcode to be in AGPRs.
    let is_by_opcode = untied > 1
        && !(Marks::BUFFER.on(instr) || Family::Image.has(instr))
        && program.target.release().is_none_or(|release| release >= 22);
    let takes_agprs = program.target.has(Feature::GFX90A) && (!is_by_opcode || instr.opcode.ends_with("_agpr"));
    let is_mixed = has(Home::Scalar) || has(Home::Constant) || (has(AGPR) && has(VGPR));
    !is_mixed && (takes_agprs || !(has(AGPR) || has(Home::Vector(VectorKind::Either))))
}

/// The machine lets the last one win, and the hardware may mix them.
fn shares_result(program: &Program<'_>, instr: &Instr) -> bool {
    let results = || {
        let defs = instr.operands.iter().map_while(|it| it.as_reg().filter(|it| it.is_def() && !it.is_implicit()));
        defs.filter_map(|def| Part::of(def, program.function))
    };
    results().enumerate().skip(1).any(|(at, own)| results().take(at).any(|other| other.overlaps(own)))
}

fn misplaces_data(program: &Program<'_>, instr: &Instr) -> bool {
    let Kind::Memory(op) = Kind::of(instr.opcode) else { return false };
    let Some(operands) = op.operands(instr) else { return false };
    let data = || operands.result.into_iter().chain(operands.data.iter().copied());
    if !op.is_scalar() {
        let homes = data().map(|reg| file(program, reg)).chain(operands.kept.map(|kept| home(program, kept)));
        return !has_file_for(program, instr, &SmallVec::<[_; 4]>::from_iter(homes), data().count());
    }
    let may_be_special = |reg| may_be(program, reg, PhysReg::M0) || may_be(program, reg, PhysReg::EXEC);
    data().any(|reg| file(program, reg) != Some(Home::Scalar) || may_be_special(reg))
}

fn may_be_agpr(program: &Program<'_>, operand: &Operand) -> bool {
    matches!(home(program, operand), Some(AGPR | Home::Vector(VectorKind::Either)))
}

/// The factors and sums of an MFMA may be, and no scale or index.
fn computes_in_agpr(program: &Program<'_>, instr: &Instr) -> bool {
    let computes = || match Kind::of(instr.opcode) {
        Kind::Lanes(LaneControl::SetInactive | LaneControl::KillUnlessCompare) | Kind::Indexed(_) => true,
        _ => Family::Vector.has(instr) && decode::is_opaque(instr, program.target),
    };
    let is_matrix = |at: usize| match MatrixProduct::of(instr.opcode).map(|product| product.unit) {
        Some(MatrixUnit::Mfma) => at < 4,
        unit => unit == Some(MatrixUnit::SparseMfma) && at != 3,
    };
    instr.explicit().iter().enumerate().any(|(at, operand)| may_be_agpr(program, operand) && !is_matrix(at))
        && computes()
}

/// Its mask takes a place on the constant bus, and only from gfx10 is there a second.
fn overloads_select(program: &Program<'_>, instr: &Instr) -> bool {
    let Some(sources) = decode::set_inactive_sources(instr).filter(|_| instr.explicit().len() == 6) else {
        return false;
    };
    let is_free = |source: &&Operand| {
        home(program, source) == Some(VGPR)
            || source.as_imm().is_some_and(|value| table::is_inline(value, Type::B32, program.target))
    };
    let is_special = |mask| may_be(program, mask, PhysReg::M0) || may_be(program, mask, PhysReg::EXEC);
    instr.operands[5].as_reg().is_some_and(is_special)
        || [0, 5].map(|at| home(program, &instr.operands[at])) != [Some(VGPR), Some(Home::Scalar)]
        || sources.into_iter().filter(|source| !is_free(source)).count()
            > usize::from(program.target.has(Feature::GFX10))
}

/// No address has such a bit.
fn misplaces_agpr(program: &Program<'_>, instr: &Instr) -> bool {
    let operands = instr.explicit();
    let may_be_agpr = |operand: &Operand| may_be_agpr(program, operand);
    if !decode::is_opaque(instr, program.target) || Family::Vector.has(instr) || !operands.iter().any(may_be_agpr) {
        return false;
    }
    let (mut data, mut sources) = (Vec::new(), 0..);
    for (at, operand) in
        operands.iter().enumerate().filter(|(_, it)| matches!(home(program, it), Some(Home::Vector(_))))
    {
        // A source behind the fields holds what a load leaves of its result.
        let is_result =
            operand.as_reg().is_some_and(|it| it.is_def() || it.tied_def.is_some()) || at + 1 == operands.len();
        if is_result || sources.next().is_some_and(|rank| decode::is_data(instr.opcode, rank)) {
            data.push(home(program, operand));
        } else if may_be_agpr(operand) {
            return true;
        }
    }
    !has_file_for(program, instr, &data, data.len())
}

/// Until gfx12 the scalar offset of a buffer access may be an inline constant.
pub(super) fn is_inline_soffset(program: &Program<'_>, operand: &Operand) -> bool {
    program.target.generation() < Generation::Gfx12
        && operand.as_imm().is_some_and(|value| table::is_inline(value, Type::B32, program.target))
}

fn misplaces_address(program: &Program<'_>, instr: &Instr) -> bool {
    let Kind::Memory(op) = Kind::of(instr.opcode) else { return false };
    let Some(operands) = op.operands(instr) else { return false };
    let (vector_bits, scalar_bits) = match op.addressing {
        Addressing::Flat { saddr: false, .. } | Addressing::Buffer(BufferAddress::Both | BufferAddress::Pointer) => {
            (64, 32)
        }
        Addressing::Flat { .. } => (32, 64),
        _ => (32, 32),
    };
    let fits = |operand: &Operand, wanted, bits| {
        let part = operand.as_reg().and_then(|reg| Part::of(reg, program.function));
        home(program, operand).is_none_or(|own| own == wanted) && part.is_none_or(|part| part.span.bits() == bits)
    };
    let is_inline =
        |operand: &Operand| matches!(op.addressing, Addressing::Buffer(_)) && is_inline_soffset(program, operand);
    let base_bits = if matches!(op.addressing, Addressing::Scalar { buffer: false, .. }) { 64 } else { 128 };
    // In the base of a flat or scratch access, the null register stands for another form. So does `exec_hi`, and LLVM bars all of exec.
    let is_null = |part: &Operand| {
        part.as_reg().is_some_and(|it| {
            matches!(it.reg, Reg::Phys(PhysReg { file: RegFile::Null | RegFile::Exec, .. }))
                || (if scalar_bits == 32 {
                    may_be(program, it, EXEC_HI)
                } else {
                    may_be(program, it, NULL) && program.target.release().is_none_or(|release| release >= 22)
                })
        })
    };
    operands.vector.is_some_and(|part| !fits(part, VGPR, vector_bits))
        || (matches!(op.addressing, Addressing::Flat { .. } | Addressing::Scratch { .. })
            && operands.scalar.is_some_and(is_null))
        || operands.scalar.is_some_and(|part| !fits(part, Home::Scalar, scalar_bits) && !is_inline(part))
        || operands.resource.is_some_and(|base| !fits(&Operand::Reg(*base), Home::Scalar, base_bits))
}

/// Such as `src_shared_base`. The placeholders of the stack registers will be SGPRs.
fn names_computed_register(_: &Program<'_>, instr: &Instr) -> bool {
    let is_computed = |used: &RegOperand| matches!(used.reg, Reg::Named(name) if !name.ends_with("_reg"));
    (matches!(Kind::of(instr.opcode), Kind::Memory(_)) || !instr.mem.is_empty())
        && instr.explicit().iter().filter_map(Operand::as_reg).any(is_computed)
}

/// Layout takes one for the scalar base of a scratch access, or for the vector offset of a buffer access, whose scalar
/// offset it then overwrites.
fn misplaces_frame_index(program: &Program<'_>, instr: &Instr) -> bool {
    let is_index = |operand: &Operand| matches!(operand, Operand::Stack(_));
    let indexes = instr.operands.iter().filter(|operand| is_index(operand)).count();
    let Kind::Memory(op) = Kind::of(instr.opcode) else {
        return indexes > 0 && decode::is_opaque(instr, program.target);
    };
    let stands_for_frame = |offset: &Operand| match offset.as_reg() {
        // An entry function's frame starts at 0, and the offset stays.
        Some(base) => {
            [program.frame.stack_register, program.frame.frame_register].contains(&base.reg) && !program.frame.is_bottom
        }
        None => offset.as_imm() == Some(0),
    };
    let place = op.operands(instr).and_then(|operands| match op.addressing {
        Addressing::Scratch { .. } => operands.scalar,
        Addressing::Buffer(BufferAddress::Offset) if Family::Buffer.has(instr) => {
            operands.vector.filter(|_| operands.scalar.is_some_and(stands_for_frame))
        }
        _ => None,
    });
    indexes > usize::from(place.is_some_and(is_index))
}

/// The machine takes any number but 0 for a flag that is set, and the encoder its lowest bit.
fn overflows_field(program: &Program<'_>, instr: &Instr) -> bool {
    let Kind::Memory(op) = Kind::of(instr.opcode) else { return false };
    // Before gfx12, a scalar access has at most GLC and DLC.
    let cache_bits = if op.is_scalar() && program.target.generation() < Generation::Gfx12 { 0b101 } else { 0x7f };
    let flag = || instr.explicit().iter().rev().find_map(Operand::as_imm);
    op.operands(instr)
        .is_some_and(|it| it.policy & !cache_bits != 0 || ((it.gds || it.swizzled) && !matches!(flag(), Some(-1 | 1))))
}

fn misaligns_tuple(program: &Program<'_>, instr: &Instr) -> bool {
    let is_vector = |reg: &&RegOperand| matches!(file(program, reg), Some(Home::Vector(_)));
    let vectors = || instr.explicit().iter().filter_map(Operand::as_reg).filter(is_vector);
    // The address of an image and the data of GWS count as a tuple, even if they are one dword.
    let is_padded = Family::Image.has(instr) || Named::GlobalWaveSync.is(instr);
    let is_tuple = |reg: &RegOperand, part: Part| {
        part.span.bits() > 32 || (is_padded && vectors().next_back().is_some_and(|last| std::ptr::eq(last, reg)))
    };
    let is_odd = |reg: &RegOperand| {
        let is_loose = || class_name(program, reg).and_then(RegClass::of).is_some_and(|it| !it.aligned);
        Part::of(reg, program.function)
            .is_some_and(|part| is_tuple(reg, part) && (part.span.start % 4 != 0 || is_loose()))
    };
    // A copy or an `AV_` move is expanded by the dword where it has to be. The verifier's rules speak for the real ALU.
    let needs_even = || match Kind::of(instr.opcode) {
        Kind::Memory(_) | Kind::InlineAsm | Kind::Spill { .. } | Kind::Indexed(_) | Kind::Lanes(_) => true,
        Kind::Other(_) if Named::MoveToEither.is(instr) => false,
        Kind::Other(_) => table::lookup(instr.opcode, program.target).is_none_or(|form| form.is(Traits::PSEUDO)),
        _ => false,
    };
    program.target.aligned_vgprs() && needs_even() && vectors().any(is_odd)
}

/// A matrix product reads vectors, but for its scales and an inline accumulator. The others have the constant bus.
fn overloads_sources(program: &Program<'_>, instr: &Instr) -> bool {
    if !Family::Vector.has(instr) || !decode::is_opaque(instr, program.target) {
        return false;
    }
    let (target, operands) = (program.target, instr.explicit());
    let is_scalar = |reg: &&RegOperand| !reg.is_def() && file(program, reg) == Some(Home::Scalar);
    let scalars =
        FxHashSet::from_iter(operands.iter().filter_map(Operand::as_reg).filter(is_scalar).map(|it| (it.reg, it.sub)));
    if MatrixProduct::of(instr.opcode).is_none_or(|product| product.is_scaled) {
        return scalars.len() > if target.has(Feature::GFX10) { 2 } else { 1 };
    }
    let is_literal = |(at, bits): (usize, u32)| {
        let ty = if bits == 64 { Type::F64 } else { Type::B32 };
        // LLVM's `mfma-inline-literal-bug`.
        let takes_none = target.has(Feature::MAI) && !target.has(Feature::GFX90A);
        operands
            .get(at)
            .and_then(Operand::as_imm)
            .is_some_and(|value| takes_none || !table::is_inline(value, ty, target))
    };
    !scalars.is_empty()
        || operands.iter().filter_map(Operand::as_reg).count() < 3
        || decode::Opaque::of(instr, program.function).accumulator.is_some_and(is_literal)
}

/// Branches, calls and writes of hardware registers run in the scalar unit too.
fn steers_by_vector(program: &Program<'_>, instr: &Instr) -> bool {
    let is_scalar = match Kind::of(instr.opcode) {
        Kind::Exit(exit) => exit != decode::Exit::Epilog,
        Kind::Call | Kind::Structured(_) | Kind::SetMode(_) | Kind::ProgramCounter | Kind::SymbolAddress => true,
        Kind::Indexed(_) | Kind::Inert(Inert::Wait) => Family::Scalar.has(instr),
        _ => Family::Scalar.has(instr) && decode::is_opaque(instr, program.target),
    };
    let mut homes = instr.explicit().iter().map(|operand| home(program, operand));
    (instr.opcode.starts_with("S_SETREG_B32") && homes.clone().next() == Some(Some(Home::Constant)))
        || (is_scalar && homes.any(|home| matches!(home, Some(Home::Vector(_)))))
}

fn spills_other_file(program: &Program<'_>, instr: &Instr) -> bool {
    let Kind::Spill { .. } = Kind::of(instr.opcode) else { return false };
    match (instr.regs().next().and_then(|reg| file(program, reg)), decode::spilled_class(instr.opcode).0) {
        (Some(VGPR), Some(VectorKind::Agpr)) | (Some(AGPR), Some(VectorKind::Vgpr)) => true,
        (own, named) => own == Some(Home::Vector(VectorKind::Either)) && named != Some(VectorKind::Either),
    }
}

fn hides_special_use(program: &Program<'_>, instr: &Instr) -> bool {
    let uses_gds = |op: MemoryOp| op.operands(instr).is_some_and(|operands| operands.gds);
    let needed = match Kind::of(instr.opcode) {
        Kind::Memory(op) if uses_gds(op) => RegFile::M0,
        Kind::Memory(MemoryOp {
            addressing: Addressing::Flat { generic: true, .. } | Addressing::Scratch { .. },
            ..
        }) if !program.target.has(Feature::ARCHITECTED_FLAT_SCRATCH) => RegFile::FlatScratch,
        Kind::Indexed(Indexed::Read | Indexed::Write | Indexed::InsertByM0) => RegFile::M0,
        _ => return false,
    };
    !instr.regs().any(|used| !used.is_def() && matches!(used.reg, Reg::Phys(reg) if reg.file == needed))
}
