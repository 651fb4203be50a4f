//! Waits that guard no value, and that LLVM makes to work around the hardware.

use rustc_hash::FxHashSet;
use waveproof_isa::decode::waits::{Class, Counter, Vector};
use waveproof_isa::decode::{Branch, Family, Kind};
use waveproof_isa::target::{Feature, Generation};

use super::access::physical;
use super::fault::{Fault, Reason};
use super::flight::{self, Flight, Reading};
use super::hazard::Hazards;
use super::program::{Program, Step};

/// What must not be in flight at a step.
#[derive(Clone, Copy)]
enum Barred {
    /// A barrier that cannot back off keeps a fault from being handled.
    Anything,
    /// Up to gfx7, its end may corrupt VCCZ.
    Scalar,
    /// On gfx10.1, a scalar access may yet read a register that a vector instruction writes.
    ScalarReader,
}

/// A step of `after` that has lost the cover of such a wait.
pub(super) fn doubt(before: &Program, after: &Program) -> Option<Fault> {
    (!super::is_unfinished(before)).then_some(())?;
    let early = uncovered(before, after, exposed).filter(|_| Hazards::of(before, Reading::STRICT).own.is_none());
    early
        .map(|(step, flight)| Fault::early(Reason::CannotTell, after.steps[step].instr, "is reached", flight, after))
        .or_else(|| uncovered(before, after, turns).map(|(step, ())| Fault::unparted(after.steps[step].instr)))
}

/// The first that `find` gives for `after`, and not for `before`. Steps are paired by their rank among those that need a
/// cover.
fn uncovered<T>(
    before: &Program,
    after: &Program,
    find: fn(&Program, Reading) -> Vec<(usize, T)>,
) -> Option<(usize, T)> {
    let new = Some(find(after, Reading::STRICT)).filter(|new| !new.is_empty())?;
    let [needy, new_needy] = [before, after].map(|program| find(program, Reading::WITHOUT_WAITS));
    let rank = |all: &[(usize, T)], step| all.binary_search_by_key(&step, |(own, _)| *own).ok();
    let bare = FxHashSet::from_iter(find(before, Reading::STRICT).iter().map(|(step, _)| rank(&needy, *step)));
    new.into_iter().find(|(step, _)| needy.len() > bare.len() && !bare.contains(&rank(&new_needy, *step)))
}

/// On gfx10.1, `vscnt(0)` has to part an access to LDS from one to memory, either way round, if a branch lies between.
fn turns(program: &Program, reading: Reading) -> Vec<(usize, ())> {
    // What the last access may have been. The same bits above these say that a branch has followed it.
    const LDS: u8 = 1;
    const MEMORY: u8 = 2;
    const BRANCHED: u8 = 2;
    if program.generation != Generation::Gfx10 || program.target.has(Feature::GFX10_3) {
        return Vec::new();
    }
    let side = |step: &Step| match step.class {
        Class::Shared(_) => LDS,
        Class::Vector(kind) if kind != Vector::Flat => MEMORY,
        _ => 0,
    };
    let advance = |step: &Step, last: &mut u8| match side(step) {
        0 if !step.targets.is_empty() => *last |= (*last & (LDS | MEMORY)) << BRANCHED,
        0 if reading.waits && step.waits.iter().flatten().any(|wait| *wait == (Counter::Store, 0)) => *last = 0,
        0 => {}
        own => *last = own,
    };
    let join = |entry: &mut Option<u8>, last: &u8| entry.replace(entry.unwrap_or(0) | last) != *entry;
    let (entries, mut found) = (program.settle(vec![Some(0); program.blocks.len()], advance, join), Vec::new());
    for (block, mut last) in program.blocks.iter().zip(entries.into_iter().flatten()) {
        for (index, step) in block.steps.clone().map(|index| (index, &program.steps[index])) {
            found.extend((side(step) != 0 && (last >> BRANCHED) & !side(step) != 0).then_some((index, ())));
            advance(step, &mut last);
        }
    }
    found
}

fn barred(program: &Program, step: &Step) -> Option<Barred> {
    let (target, opcode) = (program.target, step.instr.opcode);
    match program.generation {
        Generation::Gfx10 => {
            (!target.has(Feature::GFX10_3) && Family::of(opcode) == Family::Vector).then_some(Barred::ScalarReader)
        }
        Generation::Gfx11 | Generation::Gfx12 => None,
        _ if step.class == Class::Barrier => (!target.has(Feature::GFX90A)).then_some(Barred::Anything),
        Generation::Gfx6 | Generation::Gfx7 => {
            matches!(Kind::of(opcode), Kind::Branch(Branch::VccZero(_))).then_some(Barred::Scalar)
        }
        _ => None,
    }
}

fn exposed(program: &Program, reading: Reading) -> Vec<(usize, Flight)> {
    let mut found = Vec::new();
    if program.steps.iter().all(|step| barred(program, step).is_none()) {
        return found;
    }
    let has_barrier = program.steps.iter().any(|step| matches!(barred(program, step), Some(Barred::Anything)));
    flight::for_each_step(
        program,
        reading,
        |step| has_barrier || step.class == Class::Scalar,
        |index, flights| {
            let step = &program.steps[index];
            let Some(barred) = barred(program, step) else { return };
            let is_barred = |flight: &&Flight| {
                let scalar = program.issuer(flight.access).filter(|issuer| issuer.class == Class::Scalar);
                match barred {
                    Barred::Anything => true,
                    Barred::Scalar => scalar.is_some(),
                    Barred::ScalarReader => scalar.is_some_and(|scalar| overwrites(step, scalar)),
                }
            };
            found.extend(flights.iter().find(is_barred).map(|&flight| (index, flight)));
        },
    );
    found
}

fn overwrites(writer: &Step, reader: &Step) -> bool {
    let mut written = writer.instr.regs().filter(|def| def.is_def()).filter_map(physical);
    written.any(|def| reader.instr.regs().filter_map(physical).any(|used| used.overlaps(def)))
}
