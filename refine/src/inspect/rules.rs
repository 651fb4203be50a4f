//! Rules that one function keeps or breaks by itself, and that later passes count on.

use rustc_hash::FxHashSet;
use waveproof_isa::alias::Base;
use waveproof_isa::decode::{
    self, Footprint, Kind, Marks, MatrixProduct, MatrixUnit, Part, SpillLanes, branch_targets,
};
use waveproof_isa::legality::needs_exec_use;
use waveproof_isa::liveness::RegSet;
use waveproof_isa::table::{self, Traits};
use waveproof_isa::target::Feature;
use waveproof_machine::Program;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFlags, RegOperand, StackKind, StackObject};

use super::bundles::{bundles, is_header};
use super::likes::{those, unexcused};
use super::operands::{Home, home};
use crate::{Outcome, Pair, Verdict};

/// The instructions that break a rule, and the rule.
type Breaches<'f> = (Vec<&'f Instr>, &'static str);
type Rule = for<'f> fn(&Program<'f>) -> Breaches<'f>;

const OVERLAP: &str = "an early-clobber result overlaps a source";

const NO_SLOT: &str = "a spill goes to an object that is no spill slot";

const ALL: [Rule; 16] = [
    assembly_results,
    spill_opcodes,
    successors,
    terminators,
    kills_at_branches,
    bundle_headers,
    ties,
    early_clobbers,
    implicit_operands,
    dpp_sources,
    offsets,
    spill_sizes,
    spill_operands,
    spill_slots,
    spill_kinds,
    spill_bases,
];

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let judge = |rule: &Rule| {
        let (new, reason) = rule(&pair.programs[1]);
        let first = new.first().and_then(|_| unexcused(pair, |program| rule(program).0))?;
        let may_be_harmless = match reason {
            OVERLAP => {
                pair.is_generic()
                    || new.iter().all(|instr| sums_in_place(instr) || may_read_unset_part(&pair.programs[0], instr))
            }
            NO_SLOT => {
                let given = FxHashSet::from_iter(pair.programs[0].function.stack.iter().map(|object| object.id));
                new.iter().filter_map(|it| spilled(&pair.programs[1], it)).all(|(new, _)| !given.contains(&new.id))
            }
            _ => false,
        };
        let is_kept = rule(&pair.programs[0]).0.is_empty();
        let verdict = if is_kept && !may_be_harmless { Verdict::Invalid } else { Verdict::Unknown };
        Some(Outcome::because(verdict, reason).at(first))
    };
    ALL.iter().filter_map(judge).min_by_key(|objection| objection.verdict != Verdict::Invalid)
}

fn find<'f>(program: &Program<'f>, reason: &'static str, breaks: impl Fn(&Instr) -> bool) -> Breaches<'f> {
    (those(program, breaks), reason)
}

pub(super) fn physical(operand: &RegOperand) -> Option<PhysReg> {
    if let Reg::Phys(reg) = operand.reg { Some(reg) } else { None }
}

fn successors<'f>(program: &Program<'f>) -> Breaches<'f> {
    let branches = program.function.blocks.iter().filter_map(|block| {
        let listed = block.successors.as_ref()?;
        block.instrs.iter().find(|instr| branch_targets(instr).any(|id| listed.iter().all(|(own, _)| *own != id)))
    });
    (branches.collect(), "a branch goes to a block that is not listed as a successor")
}

/// The machine gives up such a value only on the way past the branch.
fn kills_at_branches<'f>(program: &Program<'f>) -> Breaches<'f> {
    let branches = program.lapses.iter().filter_map(|(&(block, position), lapses)| {
        let branch = &program.function.blocks[block].instrs[position.checked_sub(1)?];
        let is_needed = |target| {
            let index = program.graph.index_of(target);
            index.is_some_and(|index| lapses.iter().any(|lapse| program.liveness.live_in[index].meets(lapse.half)))
        };
        branch_targets(branch).any(is_needed).then_some(((block, position), branch))
    });
    let branches = std::collections::BTreeMap::from_iter(branches);
    (branches.into_values().collect(), "a branch gives up a register that its target needs")
}

/// Passes insert code before a block's first terminator, and take all after it for branches.
fn terminators<'f>(program: &Program<'f>) -> Breaches<'f> {
    let strays = program.function.blocks.iter().filter_map(|block| {
        let ends_body = |instr: &Instr| Kind::of(instr.opcode).transfers_control() || Marks::TERMINATOR.on(instr);
        let mut rest = block.instrs.iter().skip_while(|instr| !ends_body(instr) || instr.in_bundle);
        rest.find(|instr| {
            !decode::is_terminator(instr)
                && !matches!(Kind::of(instr.opcode), Kind::Inert(_) | Kind::Lanes(_) | Kind::Refused)
        })
    });
    (strays.collect(), "an ordinary instruction follows a branch")
}

/// Most passes read only the header of a bundle.
fn bundle_headers<'f>(program: &Program<'f>) -> Breaches<'f> {
    let broken = headers_that_lack(program, |_, listed, part| !listed.meets(part) && !program.reserved.meets(part));
    (broken, "a bundle's header leaves out a register that the bundle reads or writes")
}

/// The headers that leave out a part of a register, or a reserved one that a member names.
pub(super) fn partial_headers<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    headers_that_lack(program, |member, listed, part| {
        let is_named = || member.regs().filter_map(|reg| Part::of(reg, program.function)).any(|own| own.overlaps(part));
        if program.reserved.meets(part) { !listed.meets(part) && is_named() } else { !listed.contains(part) }
    })
}

fn headers_that_lack<'f>(program: &Program<'f>, lacks: impl Fn(&Instr, &RegSet, Part) -> bool) -> Vec<&'f Instr> {
    let (function, target) = (program.function, program.target);
    let broken = bundles(program).filter(|(first, _)| is_header(first)).filter(|(header, members)| {
        let listed = |is_def| -> RegSet {
            let operands =
                header.regs().filter(|operand| operand.is_def() == is_def && (is_def || !operand.is_undef()));
            operands.filter_map(|operand| Part::of(operand, function)).collect()
        };
        let (mut known, defs) = (listed(false), listed(true));
        members.iter().any(|instr| {
            let Footprint { reads, writes } = Footprint::real(instr, function, target);
            let is_undefined = |part: Part| {
                let named = || instr.regs().filter(|it| Part::of(it, function).is_some_and(|own| own.overlaps(part)));
                named().any(RegOperand::is_undef) && named().all(|it| it.is_undef() || it.is_def())
            };
            let is_broken = reads.iter().any(|&part| lacks(instr, &known, part) && !is_undefined(part))
                || writes.iter().any(|&part| lacks(instr, &defs, part));
            writes.into_iter().for_each(|part| known.insert(part));
            is_broken
        })
    });
    broken.map(|(header, _)| header).collect()
}

/// The ALU table has its own ties. These are written in the text, or follow from the opcode.
fn ties<'f>(program: &Program<'f>) -> Breaches<'f> {
    find(program, "a tied operand is not in the register of its def", |instr| {
        let register = |index: usize| physical(instr.operands.get(index)?.as_reg()?);
        let written = instr
            .operands
            .iter()
            .enumerate()
            .filter_map(|(index, operand)| Some((usize::from(operand.as_reg()?.tied_def?), index)));
        let mut ties = written.chain(decode::tied_source(instr).map(|index| (0, index)));
        ties.any(|(def, used)| {
            register(def).zip(register(used)).is_some_and(|(def, used)| !Part::from(used).contains(def.into()))
        })
    })
}

fn early_clobbers<'f>(program: &Program<'f>) -> Breaches<'f> {
    find(program, OVERLAP, |instr| {
        let is_by_opcode = |def: &RegOperand| {
            let is_wide = || Part::of(def, program.function).is_some_and(|part| part.span.bits() > 128);
            match MatrixProduct::of(instr.opcode).map(|product| product.unit) {
                Some(MatrixUnit::Mfma) => decode::tied_source(instr).is_none() && is_wide(),
                unit => unit == Some(MatrixUnit::Wmma) || instr.opcode.starts_with("V_INTERP_P1_F32_16bank"),
            }
        };
        let is_early = |index: usize, def: &RegOperand| {
            def.flags.contains(RegFlags::EARLY_CLOBBER)
                || (index == 0 && (Marks::EARLY_CLOBBER.on(instr) || (def.is_def() && is_by_opcode(def))))
                || (index == 0
                    && def.is_def()
                    && table::lookup(instr.opcode, program.target).is_some_and(|form| form.is(Traits::EARLY_CLOBBER)))
        };
        let operands =
            || instr.operands.iter().enumerate().filter_map(|(index, operand)| Some((index, operand.as_reg()?)));
        let mut defs = operands().filter(|(index, def)| !def.is_implicit() && is_early(*index, def));
        let is_tied = |index: usize, used: &RegOperand| {
            used.tied_def.is_some()
                || decode::tied_source(instr) == Some(index)
                || table::form_of(instr, program.target)
                    .and_then(|form| form.slots.get(index))
                    .is_some_and(|slot| slot.tied.is_some())
        };
        defs.any(|(_, def)| {
            let mut sources = operands().filter(|(index, used)| {
                !used.is_def() && !used.is_implicit() && !used.is_undef() && !is_tied(*index, used)
            });
            let part = |reg| Part::of(reg, program.function);
            sources.any(|(_, used)| part(used).zip(part(def)).is_some_and(|(used, def)| used.overlaps(def)))
        })
    })
}

/// Whether it is an allocated MFMA whose result is its accumulator alone, which is encoded as the two-address form is.
fn sums_in_place(instr: &Instr) -> bool {
    let regs = Vec::from_iter(instr.explicit().iter().filter_map(Operand::as_reg).map(physical));
    MatrixProduct::of(instr.opcode).is_some_and(|product| product.unit == MatrixUnit::Mfma)
        && matches!(regs[..], [Some(to), Some(a), Some(b), Some(sum)] if to == sum && !to.overlaps(a) && !to.overlaps(b))
}

/// Whether the like of `instr` reads a virtual tuple that is written in parts. The allocator gives one that is never
/// written to any other value.
fn may_read_unset_part(input: &Program<'_>, instr: &Instr) -> bool {
    let is_partial = |reg: Reg| {
        input.function.instrs().flat_map(Instr::regs).any(|def| def.reg == reg && def.is_def() && def.is_undef())
    };
    let mut operands = input.function.instrs().filter(|old| old.opcode == instr.opcode).flat_map(Instr::regs);
    operands.any(|used| !used.is_def() && used.is_virtual() && is_partial(used.reg))
}

/// Liveness and scheduling know only the operands that are listed.
fn implicit_operands<'f>(program: &Program<'f>) -> Breaches<'f> {
    let live_part = |reg| if reg == PhysReg::EXEC { program.target.exec() } else { reg };
    find(program, "an implicit operand that the opcode has is not listed", |instr| {
        lacks_implicit_operand(program, instr, live_part)
    })
}

/// Whether it does not list the `needed` part of a register that its opcode reads or writes.
pub(super) fn lacks_implicit_operand(
    program: &Program<'_>,
    instr: &Instr,
    needed: impl Fn(PhysReg) -> PhysReg,
) -> bool {
    let is_listed = |reg: PhysReg, is_def| {
        let needed = Part::from(if reg == PhysReg::VCC { program.target.vcc() } else { needed(reg) });
        instr
            .regs()
            .any(|own| own.is_def() == is_def && physical(own).is_some_and(|own| Part::from(own).contains(needed)))
    };
    let Some(form) = table::lookup(instr.opcode, program.target) else {
        let exec = needs_exec_use(instr.opcode, program.target).then_some(PhysReg::EXEC);
        let mut uses = decode::implicit_use(Kind::of(instr.opcode), program.target).into_iter().chain(exec);
        return uses.any(|reg| !is_listed(reg, false));
    };
    let mut uses = form
        .implicit_uses
        .iter()
        .filter(|reg| **reg != PhysReg::MODE || program.target.release().is_none_or(|release| release >= 22));
    uses.any(|&reg| !is_listed(reg, false)) || form.implicit_defs.iter().any(|&reg| !is_listed(reg, true))
}

/// LLVM's verifier lets any target have a scalar there, and its assembler only those from gfx11.5.
fn dpp_sources<'f>(program: &Program<'f>) -> Breaches<'f> {
    find(program, "the second source of a DPP instruction is not a VGPR", |instr| {
        let is_scalar = |source: &Operand| home(program, source).is_some_and(|home| !matches!(home, Home::Vector(_)));
        !program.target.has(Feature::GFX11_5)
            && table::form_of(instr, program.target)
                .filter(|form| matches!(form.encoding, table::Encoding::E64Dpp | table::Encoding::PackedDpp))
                .and_then(|form| form.operand(instr, table::Role::Src(1)))
                .is_some_and(is_scalar)
    })
}

fn offsets<'f>(program: &Program<'f>) -> Breaches<'f> {
    find(program, "an offset does not fit its field", |instr| {
        let Kind::Memory(op) = Kind::of(instr.opcode) else { return false };
        let range = op.offset_range(program.target);
        op.operands(instr).is_some_and(|operands| operands.offsets.iter().any(|offset| !range.contains(offset)))
    })
}

fn spill_sizes<'f>(program: &Program<'f>) -> Breaches<'f> {
    find(program, "a spill is larger than its slot", |instr| {
        let (Kind::Spill { lanes, .. }, [Operand::Reg(reg), Operand::Stack(slot), rest @ ..]) =
            (Kind::of(instr.opcode), instr.explicit())
        else {
            return false;
        };
        let offset = rest.get(1).and_then(Operand::as_imm).filter(|_| lanes != SpillLanes::Scalar).unwrap_or(0);
        let end = Part::of(reg, program.function).map_or(0, |part| offset + 2 * i64::from(part.span.len));
        program.function.stack.iter().any(|object| object.id == *slot && (object.size as i64) < end)
    })
}

/// Later passes tell spills apart by their memory operands.
fn spill_operands<'f>(program: &Program<'f>) -> Breaches<'f> {
    find(program, "a spill's memory operand names another slot", |instr| {
        let (Kind::Spill { .. }, Some(Operand::Stack(slot))) = (Kind::of(instr.opcode), instr.operands.get(1)) else {
            return false;
        };
        program
            .claims(instr)
            .iter()
            .any(|claim| claim.is_constant || matches!(claim.base, Base::Stack(named) if named != *slot))
    })
}

/// No two results of inline assembly share a register, and nothing that it clobbers early is an input.
fn assembly_results<'f>(program: &Program<'f>) -> Breaches<'f> {
    find(program, "operands of inline assembly share a register", |instr| {
        let values = if Kind::of(instr.opcode) == Kind::InlineAsm { decode::asm_values(instr) } else { Vec::new() };
        let registers = Vec::from_iter(values.into_iter().filter_map(Operand::as_reg).enumerate());
        registers.iter().filter(|(_, def)| def.is_def()).any(|(at, def)| {
            let conflicts = |other: &RegOperand| {
                other.is_def()
                    || (def.flags.contains(RegFlags::EARLY_CLOBBER) && other.tied_def.is_none() && !other.is_undef())
            };
            let overlaps = |other: &RegOperand| physical(def).zip(physical(other)).is_some_and(|(a, b)| a.overlaps(b));
            registers.iter().any(|(index, other)| index != at && conflicts(other) && overlaps(other))
        })
    })
}

fn spill_opcodes<'f>(program: &Program<'f>) -> Breaches<'f> {
    find(program, "a spill's register does not fit its opcode", |instr| {
        let (Kind::Spill { lanes, .. }, Some(reg)) = (Kind::of(instr.opcode), instr.regs().next()) else {
            return false;
        };
        let (_, bits) = decode::spilled_class(instr.opcode);
        let is_vector = matches!(program.bank(reg), Some(waveproof_isa::class::Bank::Vector(_)));
        is_vector == (lanes == SpillLanes::Scalar)
            || Part::of(reg, program.function).is_some_and(|part| Some(part.span.bits()) != bits)
    })
}

/// The object that `instr` spills to or restores from, and whether that is of an SGPR.
fn spilled<'f>(program: &Program<'f>, instr: &Instr) -> Option<(&'f StackObject, bool)> {
    let (Kind::Spill { lanes, .. }, Some(Operand::Stack(slot))) = (Kind::of(instr.opcode), instr.operands.get(1))
    else {
        return None;
    };
    Some((program.function.stack.iter().find(|object| object.id == *slot)?, lanes == SpillLanes::Scalar))
}

/// The machine keeps spills apart from memory.
fn spill_slots<'f>(program: &Program<'f>) -> Breaches<'f> {
    find(program, NO_SLOT, |instr| {
        spilled(program, instr).is_some_and(|(object, _)| object.kind != StackKind::SpillSlot && !object.id.fixed)
    })
}

/// It also keeps those of SGPRs apart from the others.
fn spill_kinds<'f>(program: &Program<'f>) -> Breaches<'f> {
    let all = program.function.instrs().filter_map(|instr| spilled(program, instr));
    let scalar = FxHashSet::from_iter(all.filter(|(_, is_scalar)| *is_scalar).map(|(object, _)| object.id));
    find(program, "a vector is spilled to a slot for SGPRs", |instr| {
        spilled(program, instr)
            .is_some_and(|(object, is_scalar)| !is_scalar && (object.sgpr_spill || scalar.contains(&object.id)))
    })
}

fn spill_bases<'f>(program: &Program<'f>) -> Breaches<'f> {
    let is_other = |base: &RegOperand| {
        matches!(base.reg, Reg::Phys(_))
            && ![program.frame.stack_register, program.frame.frame_register].contains(&base.reg)
    };
    find(program, "a spill's base is not the stack register", |instr| {
        spilled(program, instr).is_some_and(|(_, is_scalar)| !is_scalar)
            && instr.operands.get(2).and_then(Operand::as_reg).is_some_and(is_other)
    })
}
