//! The check of wait counts.
//!
//! A memory instruction only starts its access. A function is right if, on every path,
//!
//! - no register is read or written while an access has yet to write it, and none is written while an access has
//!   yet to read it;
//! - no byte of LDS is accessed while a transfer between LDS and memory may hold it;
//! - it takes its caller to have left anything in flight, and returns with only stores in flight.
//!
//! The output of a pass must also have completed, at each barrier, release, call and return, what the waits of its
//! input had. The rules for the counters are those of AMD's ISA manuals; `docs/waits.md` lists them.

mod access;
mod errata;
mod fault;
mod flight;
mod hazard;
mod kept;
mod memory;
mod order;
mod paths;
mod program;
mod queue;
mod release;
mod scalars;
mod transfers;
mod wait;

pub use fault::{Fault, Reason};
use flight::Reading;
use hazard::Hazards;
pub(crate) use order::overtaking;
use program::{Program, Step, has_caller};
pub(crate) use release::early_releases;
use waveproof_isa::alias::IrModule;
use waveproof_isa::decode::waits::{Class, is_soft};
use waveproof_isa::decode::{Branch, Family, Kind};
use waveproof_isa::flow::Graph;
use waveproof_isa::liveness::Liveness;
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, InstrFlags, Operand, Reg, RegFile, RegOperand};

use crate::Duties;

/// Checks that `function` has every wait that it needs. Ask [`Fault::is_alarm`] of an error.
pub fn check(function: &Function, target: &Target) -> Result<(), Fault> {
    if let Some(instr) = with_virtual_register(function) {
        let message = "the function has virtual registers, and waits are inserted after register allocation".into();
        return Err(Fault { message, ..Fault::cannot_tell(instr) });
    }
    complete(&Program::of(function, target, has_caller(function))).map_or(Ok(()), Err)
}

/// Checks the waits of a pass's output. Ask [`Fault::is_alarm`] of a fault.
///
/// `after` must pass [`check`] if `must_be_complete`, or if `before` passes it thanks to its waits. A pair with
/// virtual registers has no fault.
pub fn compare(before: &Function, after: &Function, target: &Target, must_be_complete: bool) -> Option<Fault> {
    compare_with(before, after, target, None, if must_be_complete { Duties::INSERTS_WAITS } else { Duties::empty() })
}

/// The same, where the memory operands of `before` refer to `module`.
pub(crate) fn compare_with(
    before: &Function,
    after: &Function,
    target: &Target,
    module: Option<&IrModule>,
    duties: Duties,
) -> Option<Fault> {
    let [must_be_complete, is_late] = [Duties::INSERTS_WAITS, Duties::FOLLOWS_WAITS].map(|duty| duties.contains(duty));
    if with_virtual_register(before).or_else(|| with_virtual_register(after)).is_some() {
        return None;
    }
    let is_wait = |instr: &Instr| matches!(Class::of(instr.opcode), Class::Wait(_) | Class::Interpolate);
    let may_lack_waits = !must_be_complete && !is_late && !before.instrs().any(is_wait);
    if may_lack_waits && !has_only_dead_loads(before) {
        return None;
    }
    // To a kernel without a header, `llc` gives one that says that it has a caller.
    let callers = (has_caller(before), has_caller(after) && (must_be_complete || has_caller(before)));
    let functions = [before, after];
    let (before, after) = (Program::of(before, target, callers.0), Program::of(after, target, callers.1));
    if may_lack_waits {
        return first_need(&before, &after);
    }
    // Any other pass is held to the waits of its input, in `order`.
    let race = || {
        must_be_complete.then_some(())?;
        transfers::doubt(&after, functions[1], module.filter(|_| has_same_nodes(functions)))
            .or_else(|| scalars::doubt(&after))
    };
    match if must_be_complete { complete(&after) } else { still_complete(&before, &after, is_late) } {
        Some(fault) if fault.is_alarm() => Some(fault),
        doubt => kept::lost_wait(&before, &after).or(doubt).or_else(race).or_else(|| errata::doubt(&before, &after)),
    }
}

/// Whether the memory operands name the same metadata. `llc` may have numbered it anew.
fn has_same_nodes(functions: [&Function; 2]) -> bool {
    let [ours, theirs] = functions.map(|function| {
        let fields = function.instrs().flat_map(|instr| &instr.mem).flat_map(|mem| mem.text.split(", "));
        fields.filter(|field| field.starts_with('!'))
    });
    ours.eq(theirs)
}

/// Whether it seems to be past the pass that inserts waits, and yet uses a result that may be in flight.
fn is_missing_waits(function: &Function, target: &Target) -> bool {
    with_virtual_register(function).is_none() && {
        let program = Program::of(function, target, false);
        !is_unfinished(&program) && Hazards::of(&program, Reading::STRICT).own.is_some()
    }
}

fn with_virtual_register(function: &Function) -> Option<&Instr> {
    function.instrs().find(|instr| instr.regs().any(RegOperand::is_virtual))
}

fn complete(program: &Program) -> Option<Fault> {
    judge(program, Hazards::first)
}

/// The fault that `select` picks among the hazards, if no unknown instruction can excuse it.
fn judge(program: &Program, select: impl Fn(Hazards) -> Option<Fault>) -> Option<Fault> {
    let unknown = program.steps.iter().find(|step| step.class == Class::Unknown);
    let fault = select(Hazards::of(program, Reading::STRICT));
    let may_excuse = |step: &&Step| {
        step.waits.is_none()
            || step.accesses.clone().any(|at| program.accesses[at].access.may_overtake(program.generation))
    };
    let doubt = if fault.is_some() { unknown.or(program.steps.iter().find(may_excuse)) } else { unknown };
    match doubt {
        Some(step) => select(Hazards::of(program, Reading::LENIENT)).or_else(|| Some(Fault::cannot_tell(step.instr))),
        None => fault,
    }
}

/// Holds `after` to each rule that `before` keeps, unless it keeps them by accident. `is_late` rules that out.
fn still_complete(before: &Program, after: &Program, is_late: bool) -> Option<Fault> {
    if is_unfinished(before) {
        return None;
    }
    let strict = Hazards::of(before, Reading::STRICT);
    // The input may be right only thanks to a wait in assembly, and then still needs its other waits.
    let is_on_trust = strict.own.is_some();
    let broken = if is_on_trust { Hazards::of(before, Reading::LENIENT) } else { strict };
    if broken.own.is_some() {
        return None;
    }
    let new = |hazards: Hazards| {
        hazards
            .own
            .or(hazards.entry.filter(|_| broken.entry.is_none()))
            .or(hazards.exit.filter(|_| broken.exit.is_none()))
    };
    if is_on_trust {
        return new(Hazards::of(after, Reading::LENIENT)).map(|fault| Fault { reason: Reason::CannotTell, ..fault });
    }
    // Code that would pass without its waits may be finished or not: its loads may just be unused.
    let is_accident = || !is_late && new(Hazards::of(before, Reading::WITHOUT_WAITS)).is_none();
    let fault = judge(after, new).filter(|_| !(may_be_early(before, after) && is_accident()))?;
    // A flat access without a memory operand seems to need both counters.
    let bare = |program: &Program| {
        program.steps.iter().filter(|step| Family::Flat.has(step.instr) && step.instr.mem.is_empty()).count()
    };
    let is_unsure =
        may_be_early(before, after) || is_accident() || has_false_paths(before, after) || bare(after) > bare(before);
    Some(if is_unsure { Fault { reason: Reason::CannotTell, ..fault } } else { fault })
}

/// Whether the text of the output may have paths that no wave takes: by a new branch, by two on one condition, or by one on
/// a constant.
fn has_false_paths(before: &Program, after: &Program) -> bool {
    let condition = |instr: &Instr| match Kind::of(instr.opcode) {
        Kind::Branch(Branch::Scc(_)) => Some(RegFile::Scc),
        Kind::Branch(Branch::VccZero(_)) => Some(RegFile::Vcc),
        Kind::Branch(Branch::ExecZero(_)) => Some(RegFile::Exec),
        _ => None,
    };
    let branches = |program: &Program| program.steps.iter().filter_map(|step| condition(step.instr)).count();
    let mut tested = Vec::new();
    let is_settled = |instr: &Instr| {
        let is_def = |file: RegFile| {
            instr.regs().any(|def| def.is_def() && matches!(def.reg, Reg::Phys(reg) if reg.file == file))
        };
        tested.retain(|file| !is_def(*file));
        let is_again = condition(instr).is_some_and(|file| tested.contains(&file));
        tested.extend(condition(instr));
        is_again || (instr.opcode.starts_with("S_CMP") && instr.explicit().iter().all(|it| it.as_imm().is_some()))
    };
    branches(after) > branches(before) || after.steps.iter().map(|step| step.instr).any(is_settled)
}

/// Whether it has an access with a result, and lists no use of any such result.
fn has_only_dead_loads(function: &Function) -> bool {
    let loads = |instr: &Instr| {
        matches!(Class::of(instr.opcode), Class::Vector(_) | Class::Scalar | Class::Shared(_))
            && instr.regs().any(RegOperand::is_def)
    };
    let mut are_dead = function.instrs().any(loads);
    if are_dead {
        Liveness::listed(function, &Graph::of(function)).walk_back(function, |instr, footprint, live| {
            are_dead &= !(loads(instr) && footprint.writes.iter().any(|part| live.meets(*part)));
        });
    }
    are_dead
}

/// An input that has no wait and needs none may be finished. Then no pass will add the wait that the output needs.
fn first_need(before: &Program, after: &Program) -> Option<Fault> {
    let need = |program| Hazards::of(program, Reading::STRICT).own;
    (!is_unfinished(before) && !may_be_early(before, after) && need(before).is_none()).then_some(())?;
    need(after).map(|fault| Fault { reason: Reason::CannotTell, ..fault })
}

/// Whether the input bears a mark of the passes before `si-insert-waitcnts`, which leave waits to it.
fn is_unfinished(before: &Program) -> bool {
    let is_early = |instr: &Instr| {
        let has_frame_index = instr.operands.iter().any(|operand| matches!(operand, Operand::Stack(_)));
        is_soft(instr.opcode) || has_frame_index && Class::of(instr.opcode) != Class::Nothing
    };
    before.steps.iter().any(|step| is_early(step.instr))
}

/// After that pass no prologue is built, and the only accesses added are null exports.
fn may_be_early(before: &Program, after: &Program) -> bool {
    let frame = |program: &Program| {
        let flags = InstrFlags::FRAME_SETUP | InstrFlags::FRAME_DESTROY;
        program.steps.iter().filter(|step| step.instr.flags.intersects(flags)).count()
    };
    let accesses = |program: &Program| {
        program
            .steps
            .iter()
            .filter(|step| matches!(step.class, Class::Vector(_) | Class::Scalar | Class::Shared(_)))
            .count()
    };
    frame(after) > frame(before) || accesses(after) > accesses(before)
}
