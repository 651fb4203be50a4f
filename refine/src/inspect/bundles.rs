//! What a bundle may hold and say. The machine runs its members one by one, and most passes see only its header.

use std::cell::LazyCell;

use waveproof_isa::abi;
use waveproof_isa::decode::{self, Branch, Effects, Family, Indexed, Inert, Kind, Named, Part};
use waveproof_isa::liveness::RegSet;
use waveproof_isa::table::{self, Traits};
use waveproof_machine::Program;
use waveproof_mir::{Instr, Operand, PhysReg, RegFlags, RegOperand};

use super::leftovers::ties;
use super::shape::Flaw;

pub(super) const FLAWS: [Flaw; 4] = [
    (headless, "a bundle has no header"),
    (hidden_members, "a bundle hides an instruction from the pass that has to rewrite it"),
    (unallocated_members, "a bundle hides from the allocator which registers must differ or be the same"),
    (false_headers, "a bundle's header has other memory operands than its members"),
];

/// Each bundle, and each other instruction by itself.
fn groups<'f>(program: &Program<'f>) -> impl Iterator<Item = &'f [Instr]> + use<'f> {
    program.function.blocks.iter().flat_map(|block| block.instrs.chunk_by(|_, next| next.in_bundle))
}

pub(super) fn bundles<'f>(program: &Program<'f>) -> impl Iterator<Item = (&'f Instr, &'f [Instr])> + use<'f> {
    groups(program).filter(|bundle| bundle.len() > 1).map(|bundle| (&bundle[0], &bundle[1..]))
}

pub(super) fn is_header(instr: &Instr) -> bool {
    Kind::of(instr.opcode) == Kind::Inert(Inert::Bundle)
}

/// Only its first instruction is emitted. The allocator copies the parts of one virtual register to another that way,
/// and takes the bundle apart itself.
fn headless<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let ends = |copy: &Instr| match copy.explicit() {
        [Operand::Reg(to), Operand::Reg(from)] if copy.opcode.ends_with("COPY") && to.sub == from.sub => {
            (to.is_virtual() && from.is_virtual() && to.sub.is_some()).then_some((copy.opcode, to.reg, from.reg))
        }
        _ => None,
    };
    let is_fine = |(first, rest): &(&Instr, &[Instr])| {
        is_header(first) || (ends(first).is_some() && rest.iter().all(|copy| ends(copy) == ends(first)))
    };
    bundles(program).filter(|bundle| !is_fine(bundle)).map(|(first, _)| first).collect()
}

fn hidden_members<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let members = bundles(program).filter(|(first, _)| is_header(first)).flat_map(|(_, members)| members);
    // `si-wqm` and `si-mode-register` see no member, and have yet to choose the lanes or the rounding of each.
    let switches_rounding = LazyCell::new(|| program.function.instrs().any(|instr| Named::OwnRounding.is(instr)));
    let may_round = |member: &Instr| member.regs().any(|used| used.reg == PhysReg::MODE.into()) && *switches_rounding;
    // `si-pre-emit-peephole` deletes a skip over code that seems to do nothing with no lane on.
    let skips =
        |instr: &Instr| matches!(Kind::of(instr.opcode), Kind::Branch(Branch::ExecZero(_)) | Kind::Structured(_));
    let has_skip = LazyCell::new(|| program.function.instrs().any(skips));
    let loses_skip = |member: &Instr| program.needs_skip(member) && *has_skip;
    members
        .filter(|member| {
            !is_final(program, member) || program.needs_helpers() || may_round(member) || loses_skip(member)
        })
        .collect()
}

/// To the allocator all reads of a bundle come before its writes, and nothing is tied. That is true of one plain
/// instruction with its waits, as selection bundles those for GWS.
fn unallocated_members<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let is_virtual = |member: &Instr| member.regs().any(RegOperand::is_virtual);
    let is_plain = |member: &Instr| {
        ties(program, member).next().is_none() && !member.regs().any(|def| def.flags.contains(RegFlags::EARLY_CLOBBER))
    };
    let hides = |members: &[Instr]| {
        let mut working = members.iter().filter(|member| !Kind::of(member.opcode).is_inert());
        members.iter().any(is_virtual) && !(working.next().is_none_or(is_plain) && working.next().is_none())
    };
    bundles(program).filter(|(first, members)| is_header(first) && hides(members)).map(|(first, _)| first).collect()
}

/// Whether `instr` is emitted as it stands, and its opcode says all that it does. That of assembly does not.
fn is_final(program: &Program<'_>, instr: &Instr) -> bool {
    let is_real = match Kind::of(instr.opcode) {
        Kind::Other(effects) => match table::lookup(instr.opcode, program.target) {
            Some(form) => !form.is(Traits::PSEUDO) && !form.is(Traits::IGNORES_EXEC),
            None if effects.acts_without_lanes() && instr.mem.is_empty() => Family::Lds.has(instr),
            None => !Family::None.has(instr) && !instr.opcode.contains("PSEUDO"),
        },
        Kind::Memory(_) | Kind::Nop | Kind::Kill | Kind::ImplicitDef => true,
        Kind::Inert(Inert::Debug | Inert::Wait | Inert::Timing | Inert::Hint) => true,
        Kind::Indexed(Indexed::Read | Indexed::Write | Indexed::ModeOn | Indexed::ModeOff) => true,
        Kind::ProgramCounter => !Named::GetPcPseudo.is(instr),
        _ => false,
    };
    is_real && !decode::is_terminator(instr) && !abi::has_frame_index(instr)
}

/// Liveness skips an `internal` use, whose value has to come from earlier in its bundle.
pub(super) fn false_internals<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let (function, mut found) = (program.function, Vec::new());
    for group in groups(program) {
        let mut defined = RegSet::default();
        for instr in group {
            let internal = instr.regs().filter(|used| used.flags.contains(RegFlags::INTERNAL) && !used.is_def());
            if internal.filter_map(|used| Part::of(used, function)).any(|used| !defined.meets(used)) {
                found.push(instr);
            }
            let defs = instr.regs().filter(|def| def.is_def() && group.len() > 1 && !Kind::of(instr.opcode).is_inert());
            defs.filter_map(|def| Part::whole(def.reg, function)).for_each(|def| defined.insert(def));
        }
    }
    found
}

/// A header may have no memory operand, or those of all its accesses.
fn false_headers<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let may_access = |member: &Instr| match Kind::of(member.opcode) {
        Kind::Other(effects) => effects != Effects::None && table::lookup(member.opcode, program.target).is_none(),
        kind => matches!(kind, Kind::Memory(_) | Kind::InlineAsm),
    };
    let is_true = |(header, members): &(&Instr, &[Instr])| {
        let is_listed = |member: &Instr| match &member.mem[..] {
            [] => !may_access(member),
            own => own.iter().all(|mem| header.mem.contains(mem)),
        };
        members.iter().all(is_listed) && header.mem.iter().all(|mem| members.iter().any(|it| it.mem.contains(mem)))
    };
    let promising = bundles(program).filter(|(first, _)| is_header(first) && !first.mem.is_empty());
    promising.filter(|bundle| !is_true(bundle)).map(|(header, _)| header).collect()
}
