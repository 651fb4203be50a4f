//! Waits that guard no value, and that LLVM makes to work around the hardware.

use rustc_hash::FxHashSet;
use waveproof_isa::decode::{Branch, Kind};
use waveproof_isa::target::{Feature, Generation};

use super::access::physical;
use super::fault::{Fault, Reason};
use super::flight::{self, Flight, Reading};
use super::hazard::Hazards;
use super::opcode::Class;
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
    let new = Some(exposed(after, Reading::STRICT)).filter(|new| !new.is_empty())?;
    // Steps are paired by their rank among those that need a cover.
    let [needy, new_needy] = [before, after].map(|program| exposed(program, Reading::WITHOUT_WAITS));
    let rank = |all: &[(usize, Flight)], step| all.binary_search_by_key(&step, |(own, _)| *own).ok();
    let bare = FxHashSet::from_iter(exposed(before, Reading::STRICT).iter().map(|(step, _)| rank(&needy, *step)));
    let (step, flight) = new.into_iter().find(|(step, _)| !bare.contains(&rank(&new_needy, *step)))?;
    let had_cover = needy.len() > bare.len() && Hazards::of(before, Reading::STRICT).own.is_none();
    had_cover.then(|| Fault::early(Reason::CannotTell, after.steps[step].instr, "is reached", flight, after))
}

fn barred(program: &Program, step: &Step) -> Option<Barred> {
    let (target, opcode) = (program.target, step.instr.opcode);
    match program.generation {
        Generation::Gfx10 => {
            (!target.has(Feature::GFX10_3) && opcode.starts_with("V_")).then_some(Barred::ScalarReader)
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
