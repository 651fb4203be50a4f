//! Which opcodes a pass may bring into a function. The machine runs any at any time, but each pseudo-instruction has one
//! pass that expands it, and each other instruction needs an encoding.

use rustc_hash::FxHashSet;
use waveproof_isa::abi::{self, Stage};
use waveproof_isa::class::Bank;
use waveproof_isa::decode::waits::{self, Class, WaitForm};
use waveproof_isa::decode::{
    self, Branch, Effects, Exit, Family, Indexed, Inert, Kind, LaneControl, Marks, MemoryOp, Named, Opaque, Verb,
};
use waveproof_isa::table::{self, Form, Traits};
use waveproof_mir::{Instr, RegOperand};

use crate::{Duties, Outcome, Pair, Side, Verdict};

/// How long an opcode may still be brought in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Until {
    /// No machine pass makes it, or nothing is known of it.
    Selection,
    Allocation,
    Layout,
    /// `postrapseudos`.
    Expansion,
    End,
}

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let doubt = |reason| move |instr| Outcome::because(Verdict::Unknown, reason).at(instr);
    (late_opcode(pair)
        .or_else(|| first_gds_access(pair))
        .map(doubt("a new opcode that no later pass may expand or encode")))
    .or_else(|| late_frame_index(pair).map(doubt("a frame index is left after layout")))
    .or_else(|| late_register(pair).map(doubt("a virtual register is new after its allocation")))
}

/// Whether the input has what only `postrapseudos` and the passes behind it make. A program may have a wait of its own,
/// but then no pass after layout brings in a pseudo-instruction.
pub(crate) fn is_late(pair: &Pair<'_>) -> bool {
    let shows_it = |instr: &Instr| {
        waits::is_final(instr) || ["S_SETPC_B64_return", "S_DELAY_ALU", "S_CLAUSE"].contains(&instr.opcode.as_str())
    };
    pair.stages[0] == Stage::LaidOut && pair.function(Side::Before).instrs().any(shows_it)
}

fn late_opcode<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let mut seen = FxHashSet::from_iter(before.instrs().map(|instr| instr.opcode));

    let passed = match pair.stages[0] {
        _ if is_late(pair) => Until::Expansion,
        Stage::LaidOut => Until::Layout,
        _ if after.has_virtual_registers() => Until::Selection,
        _ => Until::Allocation,
    };
    after.instrs().find(|instr| seen.insert(instr.opcode) && until(instr, pair) <= passed)
}

fn until(instr: &Instr, pair: &Pair<'_>) -> Until {
    use LaneControl::*;
    let name = instr.opcode.as_str();
    let has_kill = || {
        pair.function(Side::Before)
            .instrs()
            .any(|old| matches!(Kind::of(old.opcode), Kind::Lanes(KillIf | KillUnlessCompare)))
    };
    let has_final_wait = || {
        !pair.duties.contains(Duties::LOWERS_MEMORY_MODEL) && pair.function(Side::Before).instrs().any(waits::is_final)
    };
    match Kind::of(instr.opcode) {
        Kind::Branch(Branch::Undefined) => Until::Selection,
        _ if matches!(name, "EH_LABEL" | "PSEUDO_PROBE") => Until::Selection,
        // Only `si-insert-waitcnts` gives this one an encoding.
        _ if Class::of(instr.opcode) == Class::Wait(WaitForm::LoadsToLds) && has_final_wait() => Until::Selection,
        Kind::Inert(Inert::Wait | Inert::Timing) | Kind::Other(Effects::Cache) => {
            if decode::orders_on(instr.opcode, pair.target) == Some(true) { Until::End } else { Until::Selection }
        }
        // A kill in the input shows that `si-wqm` is still to come.
        Kind::Lanes(KillIf | KillUnlessCompare) if decode::is_terminator(instr) && has_kill() => Until::Layout,
        Kind::Call if Named::LinkedCall.is(instr) => Until::Layout,
        Kind::Inert(Inert::CallFrame) => Until::Layout,
        _ if Named::WaterfallLoop.is(instr) => Until::Allocation,
        _ if Named::ReturnPseudo.is(instr) || Named::GetPcPseudo.is(instr) => Until::Expansion,
        // Selection turns `EXTRACT_SUBREG` into a copy, and no later pass does.
        Kind::Phi | Kind::RegSequence | Kind::InsertSubreg => Until::Allocation,
        // The allocator makes it, and `si-lower-wwm-copies` comes before the last VGPRs are allocated.
        Kind::Lanes(CopyAll) if !pair.function(Side::Before).has_virtual_registers() => Until::Selection,
        Kind::Spill { .. } | Kind::Lanes(CopyAll) => Until::Layout,
        Kind::Indexed(Indexed::InsertByM0 | Indexed::ExtractByMode | Indexed::InsertByMode) => Until::Expansion,
        Kind::Copy | Kind::Lanes(Enter(_) | Leave | EndUnlessScc) => Until::Expansion,
        Kind::Indexed(Indexed::Read | Indexed::Write | Indexed::ModeOn | Indexed::ModeOff) => Until::End,
        Kind::Inert(Inert::Debug | Inert::Bundle | Inert::Hint) | Kind::Kill | Kind::ImplicitDef | Kind::Nop => {
            Until::End
        }
        Kind::Memory(op) if !has_model(instr, op, pair) => Until::Selection,
        Kind::Branch(_) | Kind::Memory(_) | Kind::SetMode(_) | Kind::ProgramCounter => Until::End,
        Kind::Exit(Exit::EndProgram | Exit::Return | Exit::TailCall | Exit::Chain | Exit::Jump) => Until::End,
        Kind::Other(_) => match table::lookup(instr.opcode, pair.target) {
            Some(form) if form.is(Traits::TERMINATOR) => Until::Expansion,
            Some(form) if is_expanded_with_selection(form) => Until::Allocation,
            Some(form) if form.is(Traits::PSEUDO) => Until::Expansion,
            Some(_) => Until::End,
            None if is_made_by_passes(name) || is_other_form(instr, pair) => Until::End,
            None => Until::Selection,
        },
        _ => Until::Selection,
    }
}

/// Targets differ in their atomics and scalar stores, so a new one needs an access of the input that does the same.
fn has_model(instr: &Instr, op: MemoryOp, pair: &Pair<'_>) -> bool {
    let is_model = |old: &Instr| {
        matches!(Kind::of(old.opcode), Kind::Memory(own) if own.verb == op.verb && own.is_scalar() == op.is_scalar())
            && (!op.may_need_result() || Marks::RETURNS.on(old) == Marks::RETURNS.on(instr))
    };
    let is_rare = matches!(op.verb, Verb::Atomic(_)) || (op.is_scalar() && op.writes());
    !is_rare || pair.function(Side::Before).instrs().any(is_model)
}

fn first_gds_access<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let is_one = |instr: &&Instr| {
        let Kind::Memory(op) = Kind::of(instr.opcode) else { return false };
        Family::Lds.has(instr) && op.operands(instr).is_some_and(|it| it.gds)
    };
    let first = |side| pair.function(side).instrs().find(is_one);
    first(Side::After).filter(|_| first(Side::Before).is_none())
}

/// Whether it is a pseudo-instruction that `finalize-isel` expands.
pub(super) fn is_expanded_with_selection(form: &Form) -> bool {
    let is_late = || ["MOV_", "S_MUL_", "SI_SPILL_", "SI_RESTORE_"].iter().any(|word| form.name.contains(word));
    form.is(Traits::PSEUDO) && !form.is(Traits::TERMINATOR) && !is_late()
}

/// Every target has these.
fn is_made_by_passes(name: &str) -> bool {
    matches!(name, "S_SETPRIO" | "S_SENDMSG" | "EXP_DONE")
}

/// Whether the input has the same opaque operation under another opcode.
fn is_other_form(instr: &Instr, pair: &Pair<'_>) -> bool {
    let (before, name) = (pair.function(Side::Before), Opaque::of(instr, pair.function(Side::After)).name);
    before.instrs().any(|old| matches!(Kind::of(old.opcode), Kind::Other(_)) && Opaque::of(old, before).name == name)
}

/// SGPRs are allocated before they are saved, and from then on no pass needs the first virtual register of a bank.
fn late_register<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let first = |side: Side, is_scalar: bool| {
        let program = &pair.programs[side as usize];
        let is_of_bank = |reg: &RegOperand| reg.is_virtual() && (program.bank(reg) == Some(Bank::Scalar)) == is_scalar;
        program.function.instrs().find(|instr| instr.regs().any(is_of_bank))
    };
    (pair.stages[0] > Stage::Early).then_some(())?;
    [true, false].into_iter().find_map(|bank| first(Side::After, bank).filter(|_| first(Side::Before, bank).is_none()))
}

/// Only layout gives the frame a size.
fn late_frame_index<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let (before, after) = (pair.function(Side::Before), pair.function(Side::After));
    let is_laid_out = pair.stages[0] == Stage::LaidOut || after.frame.stack_size > before.frame.stack_size;
    after.instrs().find(|instr| is_laid_out && abi::has_frame_index(instr))
}
