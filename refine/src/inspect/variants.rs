//! Opcodes that the machine runs alike, and that differ in what they tell later passes or in which targets have them.

use rustc_hash::FxHashSet;
use waveproof_isa::decode::{self, Family, HardwareField, Kind, LaneControl, Marks, ModeWrite, Named, Verb};
use waveproof_machine::Program;
use waveproof_mir::Instr;

use super::doubts::{Doubt, marks};
use super::likes::{those, unexcused, unmarked};
use super::rules::physical;
use crate::{Outcome, Pair, Side, Verdict};

pub(super) const DOUBTS: [Doubt; 1] =
    [(hides_side_effect, "a write of a hardware register is taken for one of the float mode")];

/// With XNACK, a load that spans two pages may write a part of its result and then run again.
fn may_overwrite_base(program: &Program<'_>, instr: &Instr) -> bool {
    let (Kind::Memory(op), target) = (Kind::of(instr.opcode), program.target) else { return false };
    // The loads of preloaded arguments are added last, with no memory operand.
    let is_apart = || {
        let fixed = instr.regs().map(physical).collect::<Option<Vec<_>>>().filter(|_| instr.mem.is_empty());
        fixed.is_some_and(|all| all.iter().skip(1).all(|source| !source.overlaps(all[0])))
    };
    op.is_scalar()
        && op.data.bytes > 4
        && target.may_have_xnack()
        && target.release().is_none_or(|release| release >= 20)
        && !Marks::EARLY_CLOBBER.on(instr)
        && !is_apart()
        && !matches!(&program.claims(instr)[..], [only] if only.alignment >= op.data.bytes.into())
}

/// The `_mode` forms have no side effects, and are for the rounding and denormal fields alone.
fn hides_side_effect(_: &Program<'_>, instr: &Instr) -> bool {
    let is_float_mode = |field: HardwareField| field.is_in_mode() && field.bits().end <= 8;
    Kind::of(instr.opcode) == Kind::SetMode(ModeWrite::SetReg)
        && instr.opcode.ends_with("_mode")
        && !HardwareField::of(instr).is_some_and(is_float_mode)
}

/// Whether an instruction of some family has that family's mark. `None` for all others.
type Mark = fn(&Instr) -> Option<bool>;

/// It keeps a store out of helper lanes.
fn exact(instr: &Instr) -> Option<bool> {
    (Marks::BUFFER | Marks::STORE).on(instr).then(|| Marks::EXACT.on(instr))
}

/// It keeps the query from being moved or merged across a demotion.
fn live_mask(instr: &Instr) -> Option<bool> {
    (Kind::of(instr.opcode) == Kind::Lanes(LaneControl::LiveMask)).then(|| !Named::LiveAtEntry.is(instr))
}

/// It shows the allocator where its copies and spills may go, and which values fill the whole wave.
fn exec_write(instr: &Instr) -> Option<bool> {
    match Kind::of(instr.opcode) {
        Kind::Lanes(LaneControl::Enter(_) | LaneControl::Leave) => Some(true),
        Kind::Other(_) | Kind::Copy if decode::writes_exec(instr) => Some(decode::is_terminator(instr)),
        _ => None,
    }
}

pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let doubt = |reason| move |instr| Outcome::because(Verdict::Unknown, reason).at(instr);
    (lost_mark(pair).map(doubt("an opcode no longer tells later passes what it did")))
        .or_else(|| unguarded_load(pair).map(doubt("a scalar load that may be replayed can overwrite its own address")))
        .or_else(|| new_atomic(pair).map(doubt("an atomic operation that the target may not have")))
        .or_else(|| other_relaxation(pair).map(doubt("another label or relaxation of the memory model")))
        .or_else(|| unselected_call(pair).map(doubt("a call has the form that only selection expands")))
}

fn lost_mark<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let is_unallocated = pair.function(Side::After).has_virtual_registers();
    let families = [exact as Mark, live_mask].into_iter().chain(is_unallocated.then_some(exec_write as Mark));
    families.into_iter().find_map(|mark| unmarked(pair, |_, instr| Some(((), mark(instr)?))))
}

/// The loads that frame layout adds read the runtime's tables, and are among what is assumed of the scratch set-up.
fn unguarded_load<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let unguarded = unexcused(pair, |program| those(program, |instr| may_overwrite_base(program, instr)));
    unguarded.filter(|_| !pair.is_laid_out_by_pass())
}

/// Targets differ in which float atomics they have for each kind of memory, and in whether those give a result.
fn new_atomic<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let atomics = |side| {
        pair.function(side).instrs().filter_map(|instr| {
            let Kind::Memory(op) = Kind::of(instr.opcode) else { return None };
            let Verb::Atomic(name) = op.verb else { return None };
            let is_optional = name.contains('F') || name.contains("CSUB") || name.contains("COND");
            is_optional.then(|| (instr, (Family::of(instr.opcode), name), Marks::RETURNS.on(instr)))
        })
    };
    let given = FxHashSet::from_iter(atomics(Side::Before).map(|(_, operation, returns)| (operation, returns)));
    let is_new = |&(_, operation, returns): &(_, _, bool)| {
        !given.contains(&(operation, true)) && !given.contains(&(operation, returns))
    };
    atomics(Side::After).find(is_new).map(|(instr, ..)| instr)
}

/// A mark has to be one that the input has, a label has to stay, and a fence has to keep its own mark.
fn other_relaxation<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let [given, kept] =
        [Side::Before, Side::After].map(|side| FxHashSet::from_iter(pair.function(side).instrs().flat_map(marks)));
    let loses_label = |instr: &&Instr| marks(instr).any(|mark| !mark.starts_with("mmra") && !kept.contains(&mark));
    let fences = |side| {
        let all = pair.function(side).instrs().filter(|it| Kind::of(it.opcode) == Kind::Other(decode::Effects::Fence));
        all.map(|fence| (fence, marks(fence).next()))
    };
    let mut pairs = fences(Side::Before).zip(fences(Side::After));
    (pair.function(Side::After).instrs().find(|instr| marks(instr).any(|mark| !given.contains(&mark))))
        .or_else(|| pair.function(Side::Before).instrs().find(loses_label))
        .or_else(|| pairs.find(|((_, old), (_, new))| new.is_some() && old != new).map(|(_, (fence, _))| fence))
}

fn unselected_call<'f>(pair: &Pair<'f>) -> Option<&'f Instr> {
    let calls = |side| pair.function(side).instrs().filter(|instr| instr.opcode == "SI_CALL_ISEL");
    calls(Side::After).nth(calls(Side::Before).count())
}
