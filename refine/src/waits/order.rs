//! A wait also orders: the source program may count on an access being done at any later effect.
//!
//! [`super::kept`] knows where that matters, and pairs steps by their text. This check asks it of every effect, and pairs
//! steps by their kind and rank, so it also serves where registers are virtual or renamed. It only raises a doubt.

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::decode::waits::{Class, Counter, Shared, Vector};
use waveproof_isa::decode::{self, Effects, Exit, HardwareField, Kind, ModeWrite};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr, Operand, Symbol};

use super::flight::{self, Flight, Reading};
use super::memory;
use super::program::{Program, Step, has_caller};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sort {
    /// Passes take an access without a memory operand to be ordered.
    Access { class: Class, has_result: bool, is_ordered: bool },
    /// By its opcode and its first operand, if that is a number.
    Effect(Symbol, Option<i64>),
}

/// The rank is 0 for all of a sort of which the two functions have not equally many.
type Name = (Sort, usize);
/// A step, and an access that may be in flight there on a counter.
type Open = (Name, Name, Counter);

impl Sort {
    /// `None` for a step that may pass a wait.
    fn of(step: &Step, target: &Target) -> Option<Sort> {
        let (instr, class) = (step.instr, step.class);
        let effect = Sort::Effect(instr.opcode, instr.operands.first().and_then(Operand::as_imm));
        match class {
            // From gfx11 the last export ends a pixel shader's ordered section.
            Class::Export if instr.opcode.ends_with("_DONE") => Some(effect),
            Class::Export | Class::Parameter | Class::Shared(Shared::Lanes) | Class::Nothing | Class::Wait(_) => None,
            Class::Call | Class::TailCall | Class::Return => Some(Sort::Effect("a call or return".into(), None)),
            _ if leaves_by_jump(step) || sets_hardware_register(instr) => Some(effect),
            Class::Barrier | Class::Message | Class::Cache(_) => Some(effect),
            Class::InlineAsm => decode::asm_has_effects(instr).then_some(effect),
            _ if !step.accesses.is_empty() => (!memory::is_unshared(instr)).then(|| Sort::Access {
                class,
                has_result: instr.regs().any(|def| def.is_def() && !def.is_implicit()),
                is_ordered: instr.mem.is_empty() || memory::is_ordered(instr) || class == Class::Shared(Shared::Gds),
            }),
            _ => (matches!(Kind::of(instr.opcode), Kind::Other(Effects::Any | Effects::Ordered))
                && !decode::is_modelled(instr.opcode, target))
            .then_some(effect),
        }
    }

    /// Two plain accesses may change places, so neither is before the other.
    fn is_plain(self) -> bool {
        matches!(self, Sort::Access { is_ordered: false, .. })
    }

    /// Whether only a wait orders the two: a transfer between LDS and memory with what may reach LDS, or an access that
    /// takes a way of its own to memory with another to memory, unless both are loads.
    fn races_with(self, other: Sort) -> bool {
        use Vector::{Flat, FromLds, Plain, ToLds};
        let (Sort::Access { class, has_result, .. }, Sort::Access { class: other, has_result: other_loads, .. }) =
            (self, other)
        else {
            return false;
        };
        let is_transfer = |class| {
            matches!(class, Class::Vector(ToLds | FromLds) | Class::AsyncLoad | Class::AsyncStore | Class::Tensor)
        };
        let is_by_own_way = !matches!(class, Class::Shared(_) | Class::Vector(Plain | Flat | ToLds | FromLds));
        (is_by_own_way && !matches!(other, Class::Shared(_)) && !(has_result && other_loads))
            || (is_transfer(class) && (is_transfer(other) || matches!(other, Class::Shared(_) | Class::Vector(Flat))))
    }

    fn stays_behind(self, access: Sort) -> bool {
        !self.is_plain() || !access.is_plain() || self.races_with(access) || access.races_with(self)
    }
}

/// Any but the mode.
fn sets_hardware_register(instr: &Instr) -> bool {
    Kind::of(instr.opcode) == Kind::SetMode(ModeWrite::SetReg)
        && !HardwareField::of(instr).is_some_and(HardwareField::is_in_mode)
}

/// A jump out of the function may be a return, but LLVM gives it no waits.
fn leaves_by_jump(step: &Step) -> bool {
    Kind::of(step.instr.opcode) == Kind::Exit(Exit::Jump) && step.targets.is_empty()
}

/// An instruction of `after` at which an access may be in flight that the waits of `before` had completed.
pub(crate) fn overtaking<'f>(before: &'f Function, after: &'f Function, target: &'f Target) -> Option<&'f Instr> {
    before.instrs().find(|instr| matches!(Class::of(instr.opcode), Class::Wait(_)))?;
    let [before, after] = [before, after].map(|function| Program::of(function, target, has_caller(before)));
    let ([old_names, new_names], changed) = names([&before, &after]);
    if timeline(&before, &old_names).eq(timeline(&after, &new_names)) {
        return None;
    }
    let open_before = |reading| {
        let mut all = FxHashSet::default();
        for_each_open(&before, &old_names, reading, |open, _| _ = all.insert(open));
        all
    };
    let (allowed, mut new) = (open_before(Reading::WAITS_ALONE), Vec::new());
    for_each_open(&after, &new_names, Reading::STRICT, |open, step| {
        new.extend((!allowed.contains(&open)).then_some((open, step)))
    });
    // An access that never came before the step in the input was moved or added, which is for other checks to judge.
    let reached = if new.is_empty() { FxHashSet::default() } else { open_before(Reading::WITHOUT_WAITS) };
    // A step of a sort whose number has changed may be any other such step in a new form.
    let blurred = |&(point, access, counter): &Open| {
        let kept = |name: Name| (!changed.contains(&name.0)).then_some(name);
        (kept(point), kept(access).map(|access| (access, counter)))
    };
    let completed = FxHashSet::from_iter(reached.difference(&allowed).map(blurred));
    let early = new.into_iter().find(|(open, _)| completed.contains(&blurred(open)));
    early.map(|(_, step)| after.steps[step].instr).or_else(|| {
        let completed =
            &left_open(&before, Reading::WITHOUT_WAITS, true) - &left_open(&before, Reading::WAITS_ALONE, true);
        let is_lost = !completed.is_disjoint(&left_open(&after, Reading::STRICT, false));
        after.steps.last().filter(|_| is_lost).map(|step| step.instr)
    })
}

/// With the sorts of which the two have not equally many.
fn names(programs: [&Program; 2]) -> ([Vec<Option<Name>>; 2], FxHashSet<Sort>) {
    let mut counts = [FxHashMap::<Sort, usize>::default(), FxHashMap::default()];
    let mut names = [0, 1].map(|side| {
        let mut ranked = |sort| (sort, *counts[side].entry(sort).and_modify(|last| *last += 1).or_default());
        let sorts = programs[side].steps.iter().map(|step| Sort::of(step, programs[side].target));
        Vec::from_iter(sorts.map(|sort| sort.map(&mut ranked)))
    });
    let sorts = counts.iter().flat_map(FxHashMap::keys).copied();
    let changed = FxHashSet::from_iter(sorts.filter(|sort| counts[0].get(sort) != counts[1].get(sort)));
    names.iter_mut().flatten().flatten().filter(|(sort, _)| changed.contains(sort)).for_each(|(_, rank)| *rank = 0);
    (names, changed)
}

/// All that the dataflow depends on.
fn timeline<'a>(program: &'a Program, names: &'a [Option<Name>]) -> impl Iterator<Item = impl PartialEq> {
    program.blocks.iter().map(|block| {
        let steps = block.steps.clone().map(|index| (&program.steps[index], names[index]));
        let counted = steps.filter(|(step, name)| {
            name.is_some()
                || !step.accesses.is_empty()
                || !step.targets.is_empty()
                || matches!(step.class, Class::Wait(_) | Class::Interpolate)
        });
        let moments = counted.map(|(step, name)| (name, step.class, &step.waits, &step.targets));
        (Vec::from_iter(moments), block.fallthrough)
    })
}

fn for_each_open(program: &Program, names: &[Option<Name>], reading: Reading, mut visit: impl FnMut(Open, usize)) {
    let is_named = |step: &Step| Sort::of(step, program.target).is_some();
    let caller = (Sort::Effect("the caller".into(), None), 0);
    flight::for_each_step(program, reading, is_named, |index, flights| {
        let Some(point) = names[index] else { return };
        for issued in flights.iter().map(|flight| &program.accesses[flight.access]) {
            // The reading of registers is nothing that another wave sees.
            let access = issued
                .step
                .map_or(Some(caller), |step| names[step])
                .filter(|_| issued.access.counter != Counter::Export);
            if let Some(access) = access.filter(|access| point.0.stays_behind(access.0)) {
                visit((point, access, issued.access.counter), index);
            }
        }
    });
}

/// The counters on which something may be in flight where control falls off the end into an epilog or jumps out, or with
/// `at_returns` at a return. Each is with whether that has yet to write a register.
fn left_open(program: &Program, reading: Reading, at_returns: bool) -> FxHashSet<(Counter, bool)> {
    let of = |flight: &Flight| {
        let access = &program.accesses[flight.access].access;
        let has_result = !access.results.is_empty();
        (has_result || !access.sources.is_empty()).then_some((access.counter, has_result))
    };
    let mut open = FxHashSet::from_iter(flight::at_end(program, reading).iter().filter_map(of));
    let leaves = |step: &Step| leaves_by_jump(step) || (at_returns && step.class == Class::Return);
    if program.steps.iter().any(leaves) {
        let visit = |index: usize, flights: &[Flight]| {
            open.extend(flights.iter().filter(|_| leaves(&program.steps[index])).filter_map(of));
        };
        flight::for_each_step(program, reading, |_| true, visit);
    }
    open
}
