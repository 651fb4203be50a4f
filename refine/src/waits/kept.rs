//! The rule for a pair: what the input's waits had completed at a point where that shows, the output's have too.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::decode::Marks;
use waveproof_isa::decode::waits::{Class, Counter, Shared};
use waveproof_mir::{Operand, RegFlags, RegOperand, Symbol};

use super::access::Access;
use super::fault::{Fault, Reason};
use super::flight::{self, Flight, Reading};
use super::memory;
use super::program::{Block, Program, Step};
use super::queue::Queue;

/// Steps with one name stand for each other, in a function and across the pair.
type Name = usize;

/// An access that may be in flight at a point. The caller has no name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Open {
    point: Name,
    access: Option<Name>,
    counter: Counter,
}

pub(super) fn lost_wait(before: &Program, after: &Program) -> Option<Fault> {
    if !before.has_waits() || has_same_timeline(before, after) {
        return None;
    }
    let [old_names, new_names] = names(before, after);
    let open_before = |reading| {
        let mut all = FxHashSet::default();
        for_each_open(before, &old_names, reading, |open, _, _, _| _ = all.insert(open));
        all
    };
    let mut new = Vec::new();
    for_each_open(after, &new_names, Reading::LENIENT, |open, step, flight, reason| {
        new.push((open, step, flight, reason))
    });
    if new.is_empty() {
        return None;
    }
    // Not a full counter: that completes an access by accident, and a scheduler is free to undo it.
    let allowed = open_before(Reading::WAITS_ALONE);
    new.retain(|(open, ..)| !allowed.contains(open));
    if new.is_empty() {
        return None;
    }
    // An access that never came before the point in the input was moved or added, which is for other checks to judge.
    let reached = open_before(Reading::WITHOUT_WAITS);
    new.retain(|(open, ..)| reached.contains(open));
    let (_, step, flight, reason) = new.into_iter().min_by_key(|(.., reason)| *reason == Reason::CannotTell)?;
    let mut fault = Fault::early(reason, after.steps[step].instr, "is reached", flight, after);
    fault.message += ", as the input had";
    Some(if has_moved_waits(before, after) { Fault { reason: Reason::CannotTell, ..fault } } else { fault })
}

/// Whether the same waits stand in other blocks, under other branches. They may have gone with their paths.
fn has_moved_waits(before: &Program, after: &Program) -> bool {
    let waits = |program: &Program| {
        let count = |block: &Block| {
            program.steps[block.steps.clone()].iter().filter(|step| matches!(step.class, Class::Wait(_))).count()
        };
        Vec::from_iter(program.blocks.iter().map(count))
    };
    let others = |program: &Program| {
        let steps = program.steps.iter().filter(|step| !matches!(step.class, Class::Wait(_)));
        Vec::from_iter(steps.map(Text::of))
    };
    let (old, new) = (waits(before), waits(after));
    old != new && old.iter().sum::<usize>() == new.iter().sum() && others(before) != others(after)
}

/// Whether the pass left all waits, events and branches as they were, as most do.
fn has_same_timeline(before: &Program, after: &Program) -> bool {
    fn timeline<'a>(program: &'a Program, block: &'a Block) -> impl Iterator<Item = impl PartialEq> {
        let steps = program.steps[block.steps.clone()].iter();
        let counts = |step: &&Step| {
            is_event(step) || !step.targets.is_empty() || matches!(step.class, Class::Wait(_) | Class::Interpolate)
        };
        steps.filter(counts).map(|step| (Text::of(step), &step.instr.mem, &step.targets))
    }
    let is_same = |(old, new): (&Block, &Block)| {
        old.fallthrough == new.fallthrough && timeline(before, old).eq(timeline(after, new))
    };
    before.blocks.len() == after.blocks.len() && before.blocks.iter().zip(&after.blocks).all(is_same)
}

fn for_each_open(
    program: &Program,
    names: &[Name],
    reading: Reading,
    mut visit: impl FnMut(Open, usize, Flight, Reason),
) {
    let is_shared = |step: &Step| step.class != Class::Shared(Shared::Lanes) && !memory::is_unshared(step.instr);
    flight::for_each_step(program, reading, is_shared, |index, flights| {
        let step = &program.steps[index];
        if flights.is_empty() || !is_event(step) {
            return;
        }
        let point = point(step);
        let follows = !step.accesses.is_empty() && is_shared(step);
        for &flight in flights {
            let (issued, issuer) = (&program.accesses[flight.access], program.issuer(flight.access));
            let reason = match point {
                // The reading of registers is nothing that another wave sees.
                _ if !issued.access.sources.is_empty() && !issuer.is_some_and(|step| step.class == Class::Export) => {
                    continue;
                }
                Some(reason) => reason,
                // What an export starts may read what the wave has stored.
                None if step.class == Class::Export && issued.access.counter == Counter::Store => Reason::Release,
                None if follows && issuer.is_some_and(|step| memory::is_ordered(step.instr)) => Reason::Acquire,
                _ => continue,
            };
            let may_not_matter = is_implied(program, step, &issued.access)
                || !is_seen(&issued.access, issuer)
                || (reason == Reason::Release && memory::is_unordered(step.instr))
                || (reason == Reason::Acquire && issuer.is_some_and(|step| memory::is_unordered(step.instr)));
            let reason = if may_not_matter { Reason::CannotTell } else { reason };
            let access = issued.step.map(|step| names[step]);
            visit(Open { point: names[index], access, counter: issued.access.counter }, index, flight, reason);
        }
    });
}

/// Whether it is known that others can tell when `access` is done. `expcnt` counts only the traffic of registers, and a
/// query reads no memory.
fn is_seen(access: &Access, issuer: Option<&Step>) -> bool {
    access.counter != Counter::Export && issuer.is_none_or(|step| !Marks::QUERY.on(step.instr))
}

/// Whether `earlier` is done before `step` shows, also without a wait: a callee waits on entry, and LDS works in order.
fn is_implied(program: &Program, step: &Step, earlier: &Access) -> bool {
    match (step.class, &program.accesses[step.accesses.clone()]) {
        (Class::Call | Class::TailCall, _) => earlier.counter.is_drained_by_callee(),
        (Class::Shared(_), [only]) => [only.access.queue, earlier.queue] == [Some(Queue::Lds); 2],
        _ => false,
    }
}

/// Whether other waves or functions may count on earlier accesses from this step on.
fn point(step: &Step) -> Option<Reason> {
    match step.class {
        Class::Barrier => Some(Reason::Barrier),
        Class::Call | Class::TailCall => Some(Reason::Call),
        Class::Return => Some(Reason::Return),
        Class::Cache(_) | Class::Message => Some(Reason::Release),
        _ => memory::may_release(step.instr).then_some(Reason::Release),
    }
}

fn is_event(step: &Step) -> bool {
    use Class::*;
    !step.accesses.is_empty() || matches!(step.class, Barrier | Call | TailCall | Return | Cache(_))
}

/// An instruction without what passes change in passing: flags, implicit operands and memory operands.
#[derive(PartialEq, Eq, Hash)]
struct Text(Symbol, Vec<Operand>);

impl Text {
    fn of(step: &Step) -> Text {
        let bare = |operand: &Operand| match operand {
            Operand::Reg(reg) => Operand::Reg(RegOperand::new(reg.reg, reg.flags & RegFlags::DEF)),
            other => other.clone(),
        };
        Text(step.instr.opcode, step.instr.explicit().iter().map(bare).collect())
    }
}

/// Where both have the same events in the same blocks, each event has a name of its own. Otherwise events that read
/// alike share one, which can only hide a fault: an access is then allowed wherever its like was in flight.
fn names(before: &Program, after: &Program) -> [Vec<Name>; 2] {
    let mut texts = FxHashMap::default();
    let mut names = [before, after].map(|program| {
        let mut name = |step: &Step| {
            let next = texts.len();
            *texts.entry(Text::of(step)).or_insert(next)
        };
        program.steps.iter().map(|step| if is_event(step) { name(step) } else { Name::MAX }).collect::<Vec<_>>()
    });
    if outline(before, &names[0]) == outline(after, &names[1]) {
        for names in &mut names {
            names.iter_mut().filter(|name| **name != Name::MAX).enumerate().for_each(|(place, name)| *name = place);
        }
    }
    names
}

/// The events and the successors of each block.
fn outline(program: &Program, names: &[Name]) -> Vec<(Vec<Name>, Vec<usize>)> {
    let blocks = program.blocks.iter().map(|block| {
        let events = names[block.steps.clone()].iter().copied().filter(|&name| name != Name::MAX).collect();
        let targets = program.steps[block.steps.clone()].iter().flat_map(|step| step.targets.iter().copied());
        let mut successors: Vec<usize> = targets.chain(block.fallthrough).collect();
        successors.sort_unstable();
        (events, successors)
    });
    blocks.collect()
}
