//! What selection leaves for the passes after it to lower. The machine gives each form the meaning that it has until
//! then, so a pass may add one only if the input shows that the lowering is still to come.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use waveproof_isa::abi;
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{self, Kind, LaneControl};
use waveproof_isa::table;
use waveproof_machine::Program;
use waveproof_mir::{Function, Instr, PhysReg, Reg, RegOperand};

use super::likes::{those, unexcused};
use super::newcomers::is_expanded_with_selection;
use crate::{Outcome, Pair, Verdict};

/// In the order of the pipeline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lowering {
    /// `si-fix-sgpr-copies`.
    Copies,
    /// `si-i1-copies`.
    LaneBits,
    /// `finalize-isel`.
    Pseudos,
    /// `phi-node-elimination` and `twoaddressinstruction`.
    Ssa,
}

const ALL: [Lowering; 4] = [Lowering::Copies, Lowering::LaneBits, Lowering::Pseudos, Lowering::Ssa];

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let before = &pair.programs[0];
    let is_ssa = is_in_ssa(before.function);
    let is_shown = |lowering| lowering == Lowering::Ssa || !awaiting(before, lowering).is_empty();
    let mut done = ALL.into_iter().take_while(|&lowering| !(is_ssa && is_shown(lowering)));
    let added = done.find_map(|lowering| unexcused(pair, |program| awaiting(program, lowering)))?;
    Some(Outcome::because(Verdict::Unknown, "a new instruction needs a pass that may have run already").at(added))
}

pub(super) fn is_in_ssa(function: &Function) -> bool {
    let mut defined = FxHashSet::default();
    let instrs = function.instrs().filter(|instr| !Kind::of(instr.opcode).is_inert());
    let mut defs = instrs.flat_map(Instr::regs).filter(|def| def.is_def() && def.is_virtual());
    abi::key(&function.other_keys, "isSSA") != Some("false")
        && defs.all(|def| def.sub.is_none() && defined.insert(def.reg))
}

fn awaiting<'f>(program: &Program<'f>, lowering: Lowering) -> Vec<&'f Instr> {
    let saved = OnceCell::new();
    let converts_scc = |copy: &Instr| {
        let only_saves = |held: &RegOperand| saved.get_or_init(|| saves_of_scc(program.function)).contains(&held.reg);
        copies_scc(copy)
            && !abi::is_from_global_isel(program.function)
            && !copy.regs().filter(|it| it.is_virtual()).all(only_saves)
    };
    those(program, |instr| {
        let kind = Kind::of(instr.opcode);
        instr.regs().any(RegOperand::is_virtual)
            && match lowering {
                Lowering::Copies => {
                    (kind.is_move() || marks_lanes(kind)) && (narrows(program, instr) || converts_scc(instr))
                }
                Lowering::LaneBits => instr.regs().any(|reg| program.bank(reg) == Some(Bank::LaneBit)),
                Lowering::Pseudos => {
                    table::lookup(instr.opcode, program.target).is_some_and(is_expanded_with_selection)
                }
                Lowering::Ssa => (kind.is_move() && kind != Kind::Copy) || is_untied(program, instr),
            }
    })
}

/// Whether `si-fix-sgpr-copies` has yet to move the users of some scalar to the vector unit.
pub(super) fn has_vectors_as_scalars(program: &Program<'_>) -> bool {
    program.function.instrs().any(|instr| Kind::of(instr.opcode).is_move() && narrows(program, instr))
}

/// Their lowering writes the result in steps, and may overwrite a source.
pub(super) fn shared_results<'f>(program: &Program<'f>) -> Vec<&'f Instr> {
    let mut found = awaiting(program, Lowering::Ssa);
    let code = program.function.instrs().take_while(|_| !found.is_empty()).filter(|it| !Kind::of(it.opcode).is_inert());
    let (mut defined, defs) =
        (FxHashSet::default(), code.flat_map(Instr::regs).filter(|it| it.is_def() && it.is_virtual()));
    let shared = FxHashSet::from_iter(defs.map(|def| def.reg).filter(|reg| !defined.insert(*reg)));
    found.retain(|instr| instr.regs().any(|it| it.is_def() && shared.contains(&it.reg)));
    found
}

/// Whether it will become a copy.
fn marks_lanes(kind: Kind) -> bool {
    matches!(kind, Kind::Lanes(LaneControl::Needs(_) | LaneControl::SoftQuad | LaneControl::CopyAll))
}

/// Whether it moves a vector into a scalar.
fn narrows(program: &Program<'_>, instr: &Instr) -> bool {
    let mut banks = instr.regs().filter(|reg| !reg.is_implicit()).map(|reg| program.bank(reg));
    banks.next() == Some(Some(Bank::Scalar)) && banks.any(|bank| matches!(bank, Some(Bank::Vector(_))))
}

fn copies_scc(instr: &Instr) -> bool {
    Kind::of(instr.opcode) == Kind::Copy && instr.regs().take(2).any(|own| own.reg == PhysReg::SCC.into())
}

/// The registers in which `si-wqm` saves SCC. Any other copy turns SCC into a lane mask or back, and a later one gives
/// only 1 or 0.
fn saves_of_scc(function: &Function) -> FxHashSet<Reg> {
    let named = |by_copy: bool| {
        let instrs = function.instrs().filter(|it| copies_scc(it) == by_copy && !Kind::of(it.opcode).is_inert());
        FxHashSet::from_iter(instrs.flat_map(Instr::regs).map(|operand| operand.reg))
    };
    if function.instrs().any(decode::turns_helpers_on) { &named(true) - &named(false) } else { FxHashSet::default() }
}

/// Each def of `instr` with the source that is tied to it.
pub(super) fn ties<'i>(program: &Program<'_>, instr: &'i Instr) -> impl Iterator<Item = [&'i RegOperand; 2]> {
    let form = table::form_of(instr, program.target);
    instr.operands.iter().enumerate().filter_map(move |(index, operand)| {
        let source = operand.as_reg()?;
        let def = (source.tied_def.map(usize::from))
            .or_else(|| form?.slots.get(index)?.tied.map(usize::from))
            .or_else(|| (decode::tied_source(instr) == Some(index)).then_some(0))?;
        Some([instr.operands.get(def)?.as_reg()?, source])
    })
}

fn is_untied(program: &Program<'_>, instr: &Instr) -> bool {
    ties(program, instr).any(|[def, source]| (def.reg, def.sub) != (source.reg, source.sub))
}
