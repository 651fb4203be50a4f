//! Implicit operands outside the ALU table. The machine reads what is listed, by position; the hardware finds its
//! registers by name, and later passes know of no others.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::class::Bank;
use waveproof_isa::decode::{self, Footprint, Inert, Kind, Part, Storage};
use waveproof_isa::table::{self, Traits};
use waveproof_machine::Program;
use waveproof_mir::{Instr, PhysReg, Reg, RegFile, RegOperand, Symbol};

use super::likes::unmarked;
use crate::{Outcome, Pair, Side, Verdict, layout};

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let doubt = |reason| move |instr| Outcome::because(Verdict::Unknown, reason).at(instr);
    let changes_lanes = || pair.function(Side::After).instrs().any(|instr| layout::writes(instr, PhysReg::EXEC.into()));
    (lost_fixed_register(pair).map(doubt("an instruction no longer lists a register that its opcode may fix")))
        .or_else(|| lost_exec(pair).filter(|_| changes_lanes()).map(doubt("a vector copy no longer lists exec")))
        .or_else(|| {
            lost_kept_lanes(pair)
                .filter(|_| changes_lanes())
                .map(doubt("a vector write no longer says that it keeps the other lanes"))
        })
}

/// The special registers that `instr` lists and that its opcode may fix, and whether each is a def.
fn fixed_registers(instr: &Instr, pair: &Pair<'_>) -> FxHashSet<(RegFile, bool)> {
    let kind = Kind::of(instr.opcode);
    let has_own_rules = match kind {
        Kind::Inert(inert) => inert != Inert::CallFrame,
        Kind::Other(_) => table::lookup(instr.opcode, pair.target).is_some(),
        Kind::Kill | Kind::ImplicitDef | Kind::Nop | Kind::Exit(_) | Kind::Call | Kind::InlineAsm => true,
        _ => kind.is_move(),
    };
    let fixed = |operand: &RegOperand| {
        let Reg::Phys(PhysReg { file, .. }) = operand.reg else { return None };
        (!matches!(file, RegFile::Vgpr | RegFile::Agpr | RegFile::Sgpr | RegFile::Ttmp))
            .then_some((file, operand.is_def()))
    };
    instr.regs().filter(|operand| operand.is_implicit() && !has_own_rules).filter_map(fixed).collect()
}

/// What all instructions of the input with one opcode list is taken to belong to that opcode.
fn lost_fixed_register<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let mut common = FxHashMap::<Symbol, FxHashSet<_>>::default();
    for instr in pair.function(Side::Before).instrs() {
        let own = fixed_registers(instr, pair);
        common.entry(instr.opcode).and_modify(|all| all.retain(|reg| own.contains(reg))).or_insert(own);
    }
    let lacks = |instr: &&Instr| {
        common.get(&instr.opcode).is_some_and(|all| !all.is_empty() && !all.is_subset(&fixed_registers(instr, pair)))
    };
    pair.function(Side::After).instrs().find(lacks)
}

/// A def that an opcode always makes, even where the input has no such instruction.
pub(super) fn hides_def(_: &Program<'_>, instr: &Instr) -> bool {
    decode::implicit_defs(Kind::of(instr.opcode))
        .iter()
        .any(|&file| !instr.regs().any(|def| def.is_def() && matches!(def.reg, Reg::Phys(reg) if reg.file == file)))
}

/// To LLVM, `S_CMOV_B32` always writes its result, so the def before it is dead, and a virtual one may move.
pub(super) fn hides_old_value(program: &Program<'_>, instr: &Instr) -> bool {
    let form = table::lookup(instr.opcode, program.target);
    form.is_some_and(|form| form.is(Traits::READS_DST) && !form.is(Traits::VECTOR)) && {
        let Footprint { reads, writes } = Footprint::listed(instr, program.function);
        let is_kept = |result: &Part| program.reserved.contains(*result) || reads.iter().any(|it| it.contains(*result));
        !writes.first().is_some_and(|result| matches!(result.storage, Storage::File(_)) && is_kept(result))
    }
}

fn vector_result<'i>(program: &Program<'_>, instr: &'i Instr) -> Option<&'i RegOperand> {
    instr.regs().next().filter(|def| def.is_def() && matches!(program.bank(def), Some(Bank::Vector(_))))
}

/// After allocation, only that operand keeps a copy from sinking past a write of exec.
fn lost_exec<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    (!pair.function(Side::Before).has_virtual_registers()).then_some(())?;
    unmarked(pair, |program, instr| {
        let is_exec = |used: &RegOperand| matches!(used.reg, Reg::Phys(reg) if reg.file == RegFile::Exec);
        let lists_exec = instr.regs().any(|used| used.is_implicit() && is_exec(used));
        let def = vector_result(program, instr).filter(|_| lists_exec || Kind::of(instr.opcode) == Kind::Copy)?;
        Some((def.reg, lists_exec))
    })
}

/// To liveness a write kills all lanes, unless the instruction also lists the register as a use.
fn lost_kept_lanes<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    unmarked(pair, |program, instr| {
        let def = vector_result(program, instr)?;
        let part = Part::of(def, program.function)?;
        let keeps = |used: &RegOperand| {
            used.is_implicit()
                && !used.is_def()
                && !used.is_undef()
                && used.tied_def.is_none()
                && Part::of(used, program.function).is_some_and(|own| own.overlaps(part))
        };
        // Virtual registers are numbered anew, so their opcode stands for them.
        let key = if def.is_virtual() { Err(instr.opcode) } else { Ok(def.reg) };
        Some((key, instr.regs().any(keeps)))
    })
}
