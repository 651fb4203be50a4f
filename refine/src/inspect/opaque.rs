//! The operands of opaque instructions. What such an opcode accepts is known from its name, or else from the input.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::class::VectorKind;
use waveproof_isa::decode::{self, Family, ImageSizes, Marks, MatrixProduct, MatrixUnit, Opaque, Part};
use waveproof_isa::table::{self, Type};
use waveproof_isa::target::Feature;
use waveproof_machine::Program;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile, RegFlags, RegOperand};

use super::doubts::Doubt;
use super::operands::{Home, VGPR, home, is_inline_soffset, may_be};
use crate::{Outcome, Pair, Verdict};

pub(super) const DOUBTS: [Doubt; 2] = [
    (misplaces_sum, "the result or the accumulator of a matrix product is not where its opcode has it"),
    (missizes_coordinates, "the address of an image instruction does not fit its opcode"),
];

fn misplaces_sum(program: &Program<'_>, instr: &Instr) -> bool {
    let Some(product) = MatrixProduct::of(instr.opcode) else { return false };
    let is_in_other = |at: usize| {
        instr
            .operands
            .get(at)
            .and_then(|operand| home(program, operand))
            .is_some_and(|home| matches!(home, Home::Vector(own) if own != product.sums))
    };
    (product.is_two_address && decode::tied_accumulator(instr).is_none())
        || (product.unit == MatrixUnit::Mfma && (is_in_other(0) || is_in_other(3)))
}

fn missizes_coordinates(program: &Program<'_>, instr: &Instr) -> bool {
    let Some(ImageSizes { address: Some(count), is_split, .. }) = ImageSizes::of(instr.opcode) else { return false };
    let has_data = Marks::STORE.on(instr) || Marks::ATOMIC.on(instr);
    let sources = instr.explicit().iter().filter(|operand| matches!(home(program, operand), Some(Home::Vector(_))));
    let address = sources.filter(|operand| !is_def(operand)).skip(has_data.into());
    if address.clone().any(|part| home(program, part) != Some(VGPR)) {
        return true;
    }
    let parts = Vec::from_iter(address.filter_map(|part| dwords(program, part)));
    let most = if program.target.has(Feature::GFX10_3) { 13 } else { 5 };
    parts.iter().sum::<u16>() != count || (parts.len() > 1) != is_split || parts.len() > most
}

fn is_def(operand: &Operand) -> bool {
    operand.as_reg().is_some_and(RegOperand::is_def)
}

fn dwords(program: &Program<'_>, operand: &Operand) -> Option<u16> {
    Part::of(operand.as_reg()?, program.function).map(|part| part.span.len.div_ceil(2))
}

/// Whether `value` is inline at `at`.
fn is_inline(program: &Program<'_>, instr: &Instr, at: usize, value: i64) -> bool {
    let follows_source = instr.operands[..at].iter().any(|earlier| earlier.as_reg().is_some_and(|it| !it.is_def()));
    let ty = decode::source_type(instr.opcode, !follows_source);
    (-16..=64).contains(&value) || ty.is_some_and(|ty| table::is_inline(value, ty, program.target))
}

/// Whether opaque arithmetic has room for the source at `at`, although the input has another kind there.
fn may_be_folded(program: &Program<'_>, instr: &Instr, at: usize) -> bool {
    let (operands, target) = (instr.explicit(), program.target);
    if instr.opcode.starts_with("V_INTERP") {
        // Selection leaves some scalars for `si-fix-sgpr-copies` to move.
        return home(program, &operands[at]) == Some(VGPR) && !is_def(&operands[at]);
    } else if is_def(&operands[at]) || !Family::Vector.has(instr) {
        let is_only_source = operands.iter().filter(|operand| !is_def(operand)).count() == 1;
        return Family::Scalar.has(instr) && is_only_source && !is_def(&operands[at]);
    } else if let Some(product) = MatrixProduct::of(instr.opcode) {
        // Only a scale and an accumulator may be constants.
        let is_sum = || Opaque::of(instr, program.function).accumulator.is_some_and(|(sum, _)| sum == at);
        let is_scale = |value| product.is_scaled && table::is_inline(value, Type::B32, target);
        return operands[at].as_imm().map_or(operands[at].as_reg().is_some(), |value| is_scale(value) || is_sum());
    }
    let is_literal = |operand: &Operand| {
        operand.as_imm().map_or(matches!(operand, Operand::Address(_)), |value| !is_inline(program, instr, at, value))
    };
    // One literal fits, and takes a place on the constant bus.
    let has_room = || {
        let scalars = operands.iter().filter(|it| !is_def(it) && home(program, it) == Some(Home::Scalar));
        target.has(Feature::GFX10)
            && scalars.count() < 2
            && operands.iter().filter(|it| is_literal(it)).all(|it| *it == operands[at])
    };
    match home(program, &operands[at]) {
        // Those that exchange lanes take the numbers of those from scalars.
        Some(Home::Vector(_)) => !instr.opcode.contains("LANE"),
        _ if instr.opcode.ends_with("_e32") => operands[..at].iter().all(is_def),
        _ => !instr.opcode.contains("dpp") && (!is_literal(&operands[at]) || has_room()),
    }
}

/// The scalar offset of a buffer access follows its descriptor.
fn is_inline_offset(program: &Program<'_>, instr: &Instr, at: usize) -> bool {
    Marks::BUFFER.on(instr)
        && is_inline_soffset(program, &instr.operands[at])
        && instr.operands[..at].last().and_then(|earlier| dwords(program, earlier)) == Some(4)
}

/// What tells an operand apart here.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Sort {
    home: Option<Home>,
    dwords: Option<u16>,
    is_def: bool,
    /// Whether it may be exec, M0 or the null register, which some fields cannot name, or take for another form.
    special: [bool; 3],
}

impl Sort {
    fn of(program: &Program<'_>, operand: &Operand) -> Sort {
        let special = operand.as_reg().map_or([false; 3], |it| {
            // Passes give sources of a dword the widest class, which each such field takes.
            let may_be = |special| {
                may_be(program, it, special) && (it.is_def() || !it.is_virtual() || dwords(program, operand) > Some(1))
            };
            [
                may_be(PhysReg::EXEC),
                it.is_def() && may_be(PhysReg::M0),
                matches!(it.reg, Reg::Phys(reg) if reg.file == RegFile::Null),
            ]
        });
        Sort { home: home(program, operand), dwords: dwords(program, operand), is_def: is_def(operand), special }
    }

    fn may_replace(self, old: Sort, has_one_file: bool) -> bool {
        let has_size = self.dwords.zip(old.dwords).is_none_or(|(new, old)| new == old);
        let has_file = match old.home.zip(self.home) {
            Some((Home::Vector(old), Home::Vector(new))) => old == new || old == VectorKind::Either || has_one_file,
            Some((old, new)) => old == new,
            None => old.home != Some(Home::Constant),
        };
        self.is_def == old.is_def
            && has_size
            && has_file
            && self.special.iter().zip(old.special).all(|(new, old)| old || !new)
    }
}

/// What the input shows of one opcode.
#[derive(Default)]
struct Usage {
    operands: FxHashSet<Vec<Sort>>,
    has_late_result: bool,
    has_own_result: bool,
    /// Those that all its instructions have.
    later_ties: Option<Vec<[usize; 2]>>,
}

/// The positions of each result but the first, and of a source in the same register.
fn later_ties(instr: &Instr) -> Vec<[usize; 2]> {
    let regs = || instr.explicit().iter().enumerate().filter_map(|(at, operand)| Some((at, operand.as_reg()?)));
    let sources = |def: &RegOperand| {
        let own = (def.reg, def.sub);
        regs().filter(move |(_, used)| !used.is_def() && (used.reg, used.sub) == own)
    };
    regs()
        .filter(|(_, def)| def.is_def())
        .skip(1)
        .flat_map(|(at, def)| sources(def).map(move |(from, _)| [at, from]))
        .collect()
}

fn has_early_result(instr: &Instr) -> bool {
    instr.regs().any(|def| def.flags.contains(RegFlags::EARLY_CLOBBER))
}

/// Whether the result is in the register of the last source. `None` for two virtual ones, which may yet become one.
fn shares_register(instr: &Instr) -> Option<bool> {
    let regs = Vec::from_iter(instr.explicit().iter().filter_map(Operand::as_reg));
    let [def, _, .., last] = regs[..] else { return None };
    let is_shared = (def.reg, def.sub) == (last.reg, last.sub);
    (def.is_def() && (is_shared || !def.is_virtual())).then_some(is_shared)
}

/// Each operand has to be of a sort that the input has there, and a last source that always shares the result's
/// register may be tied to it.
pub(super) fn unlike_the_input(pair: &Pair<'_>) -> Option<Outcome> {
    let [before, after] = &pair.programs;
    let (mut by_opcode, mut by_operation) = (FxHashMap::<_, Usage>::default(), FxHashMap::<_, FxHashSet<_>>::default());
    let (mut constants, is_ssa) =
        (FxHashSet::default(), LazyCell::new(|| super::leftovers::is_in_ssa(before.function)));
    for instr in before.function.instrs().filter(|instr| decode::is_opaque(instr, before.target)) {
        let given = instr.explicit().iter().enumerate().filter(|(_, it)| home(before, it) == Some(Home::Constant));
        constants.extend(given.map(|(at, constant)| (instr.opcode, at, constant)));
        let sorts = Vec::from_iter(instr.explicit().iter().map(|operand| Sort::of(before, operand)));
        // The forms of an image instruction hold the address in more or fewer operands.
        if !Family::Image.has(instr) {
            by_operation.entry(decode::operation(instr.opcode)).or_default().insert(sorts.clone());
        }
        let usage = by_opcode.entry(instr.opcode).or_default();
        usage.operands.insert(sorts);
        usage.has_late_result |= !has_early_result(instr);
        // A conversion that fills a part of its result ties the rest, which SSA form does not show.
        usage.has_own_result |=
            shares_register(instr).map_or(!(instr.opcode.starts_with("V_CVT_") && *is_ssa), |is_shared| !is_shared);
        let ties = later_ties(instr);
        usage.later_ties.get_or_insert(ties.clone()).retain(|tie| ties.contains(tie));
    }
    let has_other_operands = |instr: &Instr, given: &FxHashSet<Vec<Sort>>| {
        let given = || given.iter().filter(|old| old.len() == instr.explicit().len());
        let accumulator = Opaque::of(instr, after.function).accumulator.map(|(at, _)| at);
        let is_known = |(at, operand): (usize, &Operand)| {
            // Where the input has only constants, that may be a field.
            let is_source = accumulator == Some(at) || given().any(|old| old[at].home != Some(Home::Constant));
            // That one constant fits a source says nothing of another.
            let is_new = is_source
                && home(after, operand) == Some(Home::Constant)
                && !constants.contains(&(instr.opcode, at, operand));
            (!is_new
                && given().any(|old| Sort::of(after, operand).may_replace(old[at], pair.target.has(Feature::GFX90A))))
                || (is_source && (is_inline_offset(after, instr, at) || may_be_folded(after, instr, at)))
        };
        given().next().is_none() || !instr.explicit().iter().enumerate().all(is_known)
    };
    let is_unlike = |instr: &&Instr| match by_opcode.get(&instr.opcode) {
        Some(usage) => {
            let is_tied = !usage.has_own_result && !decode::is_matrix_product(instr.opcode);
            (is_tied && shares_register(instr) == Some(false))
                || usage.later_ties.iter().flatten().any(|tie| !later_ties(instr).contains(tie))
                || (!usage.has_late_result && !has_early_result(instr))
                || has_other_operands(instr, &usage.operands)
        }
        None => {
            by_operation.get(&decode::operation(instr.opcode)).is_some_and(|given| has_other_operands(instr, given))
        }
    };
    let instr = after.function.instrs().filter(|instr| decode::is_opaque(instr, after.target)).find(is_unlike)?;
    Some(Outcome::because(Verdict::Unknown, "an opaque instruction has an operand of another kind").at(instr))
}
