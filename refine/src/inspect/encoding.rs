//! Instructions that pass LLVM's verifier and mean something to the machine, but that no later pass can expand or encode.

use std::ops::Range;

use waveproof_isa::abi;
use waveproof_isa::alias::{Base, address_space};
use waveproof_isa::decode::{self, Addressing, Kind, LaneControl, Part, SpillLanes, Verb};
use waveproof_isa::table::{self, Encoding, Role, Traits};
use waveproof_isa::target::{Feature, Generation};
use waveproof_machine::Program;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile};

use super::doubts::{Doubt, is_special};
use crate::{Duties, Outcome, Pair, Side, Verdict};

pub(super) const DOUBTS: [Doubt; 9] = [
    (understates_pair, "a pair of accesses has the memory operand of one"),
    (misstates_result, "the cache bits of an atomic say otherwise whether it has a result"),
    (spans_swizzled_elements, "a buffer access to scratch memory is wider than a dword"),
    (has_bank_conflict, "the halves of a dual instruction share a register bank"),
    (is_odd_copy, "a copy between registers that no instruction makes"),
    (overwrites_source, "the expansion of a pseudo-instruction overwrites a source before it reads it"),
    (moves_by_kill, "a KILL stands for a copy"),
    (is_odd_spill, "a spill of a special register, or without a true memory operand or base"),
    (lacks_means, "the target or the header lacks what the expansion of a spill or a whole-wave copy needs"),
];

/// LLVM takes two neighbouring elements for one access, as wide as its memory operand if it has just one. It then
/// holds the second apart from another access at that offset.
fn understates_pair(program: &Program<'_>, instr: &Instr) -> bool {
    let (Kind::Memory(op), [only]) = (Kind::of(instr.opcode), &instr.mem[..]) else { return false };
    let is_adjacent =
        op.operands(instr).is_some_and(|it| matches!(it.offsets[..], [first, second] if second == first + 1));
    let conflicts = |other: &Instr| {
        let meets = |theirs: &Range<i64>| {
            elements(instr).last().is_some_and(|ours| ours.start < theirs.end && theirs.start < ours.end)
        };
        let writes = op.writes() || matches!(Kind::of(other.opcode), Kind::Memory(op) if op.writes());
        writes && !std::ptr::eq(other, instr) && elements(other).iter().any(meets)
    };
    is_adjacent && only.bytes.is_some_and(|bytes| bytes < 2 * op.data.bytes) && program.function.instrs().any(conflicts)
}

/// The bytes of LDS that `instr` reaches, from its register.
fn elements(instr: &Instr) -> Vec<Range<i64>> {
    let Kind::Memory(op) = Kind::of(instr.opcode) else { return Vec::new() };
    let (Addressing::Local { pair_stride, .. }, Some(operands)) = (op.addressing, op.operands(instr)) else {
        return Vec::new();
    };
    // An atomic has no size here, and moves up to 8 bytes.
    let bytes = if op.data.bytes == 0 { 8 } else { i64::from(op.data.bytes) };
    let unit = pair_stride.map_or(1, |stride| i64::from(stride) * bytes);
    operands.offsets.iter().map(|offset| offset * unit..offset * unit + bytes).collect()
}

/// An input that has such an opcode itself is not for this target, and its output loses nothing by another.
pub(super) fn absent_opcode(pair: &Pair<'_>) -> Option<Outcome> {
    let first = |side| pair.function(side).instrs().find(|instr| !decode::may_exist(instr.opcode, pair.target));
    let is_excused = !pair.duties.contains(Duties::TRANSLATES) && first(Side::Before).is_some();
    let absent = first(Side::After).filter(|_| !is_excused)?;
    Some(Outcome::because(Verdict::Unknown, "an instruction that the target does not have").at(absent))
}

/// Outside LDS, the lowest cache bit is what asks for the old value.
fn misstates_result(_: &Program<'_>, instr: &Instr) -> bool {
    let Kind::Memory(op) = Kind::of(instr.opcode) else { return false };
    matches!(op.verb, Verb::Atomic(_))
        && !matches!(op.addressing, Addressing::Local { .. })
        && op.operands(instr).is_some_and(|operands| operands.result.is_some() != (operands.policy & 1 != 0))
}

/// Scratch memory is swizzled by the dword, unless a feature says otherwise.
fn spans_swizzled_elements(program: &Program<'_>, instr: &Instr) -> bool {
    let Kind::Memory(op) = Kind::of(instr.opcode) else { return false };
    let is_scratch = || {
        let resource = op.operands(instr).and_then(|operands| Some(operands.resource?.reg));
        let claims = program.claims(instr);
        let mut spaces = claims.iter().filter_map(|claim| claim.address_space).peekable();
        match spaces.peek() {
            None => resource.is_some() && resource == program.frame.descriptor,
            Some(_) => spaces.any(|space| space == address_space::PRIVATE),
        }
    };
    matches!(op.addressing, Addressing::Buffer(_))
        && op.data.bytes > 4
        && is_scratch()
        && !program.target.mattr().contains(&format!("+max-private-element-size-{}", op.data.bytes.next_power_of_two()))
        && !program.target.mattr().contains("+max-private-element-size-16")
}

/// The results must be an even and an odd register, and like sources must differ modulo 4, or the third modulo 2. From
/// gfx12 two moves may share a bank. gfx1250 allows one register twice, and its long form any results and four banks.
fn has_bank_conflict(program: &Program<'_>, instr: &Instr) -> bool {
    let target = program.target;
    let Some(form) = table::form_of(instr, target).filter(|form| form.encoding == Encoding::Dual) else { return false };
    let vgpr = |role, second| {
        let index = form.slots.iter().position(|slot| slot.role == role && slot.second == second)?;
        match instr.operands.get(index)?.as_reg()?.reg {
            Reg::Phys(PhysReg { file: RegFile::Vgpr, span }) => Some(span.start / 2),
            _ => None,
        }
    };
    let both = |role| vgpr(role, false).zip(vgpr(role, true));
    let are_moves = target.has(Feature::GFX12) && instr.opcode.matches("MOV_B32").count() == 2;
    let is_long = instr.opcode.contains("_e96");
    let conflicts = |source| {
        let banks = if source == 2 && !is_long { 2 } else { 4 };
        both(Role::Src(source))
            .is_some_and(|(x, y)| x % banks == y % banks && !(x == y && target.has(Feature::GFX1250)))
    };
    // The allocator knows nothing of banks.
    instr.regs().any(|operand| operand.is_virtual())
        || both(Role::Dst).is_some_and(|(x, y)| x == y || (x % 2 == y % 2 && !is_long))
        || (!are_moves && (0..3).any(conflicts))
}

/// All but the copies between physical registers that LLVM expands, and to code that writes nothing else.
fn is_odd_copy(program: &Program<'_>, instr: &Instr) -> bool {
    use RegFile::*;
    let [Operand::Reg(to), Operand::Reg(from)] = instr.explicit() else { return false };
    let (Kind::Copy, Reg::Phys(to), Reg::Phys(from)) = (Kind::of(instr.opcode), to.reg, from.reg) else { return false };
    let (generation, is_vector) = (program.target.generation(), |reg: PhysReg| matches!(reg.file, Vgpr | Agpr));
    let is_low = |reg: PhysReg| reg.span.start.is_multiple_of(2);
    let is_expanded = match (to.file, from.file) {
        _ if to == from => true,
        (Mode, _) | (_, Mode) => false,
        (_, Scc) => !is_vector(to) && to.span.len > 1,
        (Scc, _) => !is_vector(from) && (from.span.len == 2 || (from.span.len == 4 && generation >= Generation::Gfx8)),
        (Vcc, Vgpr) => to == program.target.vcc() && from.span.len == 2,
        _ if is_vector(from) && !is_vector(to) => false,
        _ if to.span.len.max(2) != from.span.len.max(2) => false,
        _ if to.span.len > 1 && from.span.len > 1 => true,
        // A half moves by SDWA, or between the 16-bit registers of gfx11.
        (Vgpr, Vgpr) if program.target.true16() => true,
        (Vgpr, Vgpr) => program.target.has(Feature::SDWA),
        (Vgpr, Sgpr) if is_low(from) => {
            generation >= Generation::Gfx9 && (program.target.has(Feature::SDWA) || program.target.true16())
        }
        // Any other becomes a move of the whole register.
        _ => to.span.len > 1 && is_low(from),
    };
    !is_expanded
}

/// A pseudo-instruction of 64 bits may become two instructions, of which the first writes the low dword.
fn overwrites_source(program: &Program<'_>, instr: &Instr) -> bool {
    let part = |operand| Part::of(operand, program.function);
    let is_pseudo = || table::lookup(instr.opcode, program.target).is_some_and(|form| form.is(Traits::PSEUDO));
    let Some(result) = instr.regs().next().filter(|def| def.is_def() && is_pseudo()).and_then(part) else {
        return false;
    };
    let sources = instr.explicit().iter().filter_map(Operand::as_reg).filter(|used| !used.is_def() && !used.is_undef());
    result.span.bits() > 32
        && sources.filter_map(part).any(|used| used.overlaps(result) && used.span.start < result.span.start)
}

/// It emits no code, so it copies only if the allocator gives both the same register.
fn moves_by_kill(_: &Program<'_>, instr: &Instr) -> bool {
    let [Operand::Reg(to), Operand::Reg(from)] = instr.explicit() else { return false };
    Kind::of(instr.opcode) == Kind::Kill
        && to.is_def()
        && matches!(to.reg, Reg::Virt(_))
        && (to.reg, to.sub) != (from.reg, from.sub)
        && !from.is_undef()
}

/// The expansion of a spill reads its memory operand, and works with exec. One that goes to an AGPR loses its offset.
fn is_odd_spill(program: &Program<'_>, instr: &Instr) -> bool {
    let Kind::Spill { lanes, .. } = Kind::of(instr.opcode) else { return false };
    let claims = program.claims(instr);
    // A hand-written function gives none of its spills one.
    let has_operand = |other: &Instr| matches!(Kind::of(other.opcode), Kind::Spill { .. }) && !other.mem.is_empty();
    let bytes = instr.regs().next().and_then(|reg| Part::of(reg, program.function)).map(|part| part.span.bits() / 8);
    instr.regs().next().is_some_and(is_special)
        || instr.explicit().get(2).and_then(Operand::as_reg).is_some_and(|base| base.is_virtual())
        || claims.iter().any(|claim| claim.bytes.is_some() && claim.bytes < bytes)
        || (claims.is_empty() && lanes != SpillLanes::Scalar && program.function.instrs().any(has_operand))
        || instr.explicit().get(3).and_then(Operand::as_imm).is_some_and(|offset| offset != 0)
        || claims.iter().any(|claim| !claim.may_be_of_slot() || (claim.base != Base::None && claim.offset != 0))
}

fn lacks_means(program: &Program<'_>, instr: &Instr) -> bool {
    let (function, target) = (program.function, program.target);
    let lacks_temporary = || function.info.is_some() && abi::header_register(function, abi::EXEC_COPY_KEY).is_none();
    let Kind::Spill { lanes, .. } = Kind::of(instr.opcode) else {
        return Kind::of(instr.opcode) == Kind::Lanes(LaneControl::CopyAll) && lacks_temporary();
    };
    // A hand-written header lists no arguments at all.
    let lists_arguments =
        || function.info.as_ref().is_some_and(|info| abi::key(&info.other_keys, "argumentInfo").is_some());
    let lacks_scratch = || {
        abi::is_entry(function)
            && !target.has(Feature::ARCHITECTED_FLAT_SCRATCH)
            && lists_arguments()
            && abi::preloaded(function, "privateSegmentWaveByteOffset").is_none()
    };
    (lanes == SpillLanes::All && lacks_temporary())
        || (lanes != SpillLanes::Scalar && lacks_scratch())
        || (decode::spilled_class(instr.opcode).1 == Some(16) && !(target.flat_scratch() && target.true16()))
}
