//! What selection leaves for the passes after it to lower. The machine gives each form the meaning that it has until
//! then, so a pass may add one only if the input shows that the lowering is still to come.

use rustc_hash::FxHashSet;
use waveproof_isa::abi;
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{self, Kind};
use waveproof_isa::table;
use waveproof_machine::Program;
use waveproof_mir::{Function, Instr, PhysReg, Reg, RegOperand};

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
    let [before, after] = &pair.programs;
    let is_ssa = is_in_ssa(before.function);
    let is_shown = |lowering| lowering == Lowering::Ssa || awaiting(before, lowering).next().is_some();
    let mut done = ALL.into_iter().take_while(|&lowering| !(is_ssa && is_shown(lowering)));
    let added = done.find_map(|lowering| awaiting(after, lowering).nth(awaiting(before, lowering).count()))?;
    Some(Outcome::because(Verdict::Unknown, "a new instruction needs a pass that may have run already").at(added))
}

fn is_virtual(operand: &RegOperand) -> bool {
    matches!(operand.reg, Reg::Virt(_))
}

fn is_in_ssa(function: &Function) -> bool {
    let mut defined = FxHashSet::default();
    let instrs = function.instrs().filter(|instr| !Kind::of(instr.opcode).is_inert());
    let mut defs = instrs.flat_map(Instr::regs).filter(|def| def.is_def() && is_virtual(def));
    abi::key(&function.other_keys, "isSSA") != Some("false")
        && defs.all(|def| def.sub.is_none() && defined.insert(def.reg))
}

fn awaiting<'f>(program: &Program<'f>, lowering: Lowering) -> impl Iterator<Item = &'f Instr> {
    program.function.instrs().filter(move |instr| {
        let kind = Kind::of(instr.opcode);
        instr.regs().any(is_virtual)
            && match lowering {
                Lowering::Copies => kind.is_move() && (narrows(program, instr) || converts_scc(program, instr)),
                Lowering::LaneBits => instr.regs().any(|reg| program.bank(reg) == Some(Bank::LaneBit)),
                Lowering::Pseudos => {
                    table::lookup(instr.opcode, program.target).is_some_and(is_expanded_with_selection)
                }
                Lowering::Ssa => (kind.is_move() && kind != Kind::Copy) || is_untied(program, instr),
            }
    })
}

/// Whether it moves a vector into a scalar.
fn narrows(program: &Program<'_>, instr: &Instr) -> bool {
    let mut banks = instr.regs().filter(|reg| !reg.is_implicit()).map(|reg| program.bank(reg));
    banks.next() == Some(Some(Bank::Scalar)) && banks.any(|bank| matches!(bank, Some(Bank::Vector(_))))
}

/// Whether it turns SCC into a lane mask or back. A later copy of SCC is 1 or 0, which is enough for `si-wqm` to save
/// and restore it.
fn converts_scc(program: &Program<'_>, copy: &Instr) -> bool {
    let function = program.function;
    let copies_scc =
        |it: &Instr| Kind::of(it.opcode) == Kind::Copy && it.regs().take(2).any(|own| own.reg == PhysReg::SCC.into());
    let only_saves = |held: &RegOperand| {
        let users = function.instrs().filter(|instr| instr.regs().any(|own| own.reg == held.reg));
        users.filter(|user| !Kind::of(user.opcode).is_inert()).all(copies_scc)
            && function.instrs().any(decode::turns_helpers_on)
    };
    copies_scc(copy) && !abi::is_from_global_isel(function) && !copy.regs().filter(|it| is_virtual(it)).all(only_saves)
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
    ties(program, instr).any(|[def, source]| (def.reg, def.sub) != (source.reg, source.sub) && !source.is_undef())
}
