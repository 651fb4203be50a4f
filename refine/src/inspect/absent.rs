//! Registers that a target may lack. LLVM has names for those of all targets, and its verifier accepts each on any.

use rustc_hash::FxHashSet;
use waveproof_isa::decode::{Inert, Kind};
use waveproof_isa::target::{Feature, Generation, Target};
use waveproof_machine::Program;
use waveproof_mir::{Instr, Operand, PhysReg, Reg, RegFile};

use super::operands::{AGPR, home};
use crate::{Outcome, Pair, Verdict};

/// What an operand counts on.
#[derive(PartialEq, Eq, Hash)]
enum Need {
    MoreOf(RegFile),
    /// A register that is not modelled, or a half of it.
    Named(&'static str),
    /// That the instruction can do without one.
    NoRegister,
}

/// Only the input can show that there is one beyond those that are known.
pub(super) fn objection(pair: &Pair<'_>) -> Option<Outcome> {
    let [before, after] = &pair.programs;
    let mut new = needs(after)
        .filter(|(_, need)| match need {
            Need::MoreOf(_) => true,
            // Selection makes these. Layout reads `$noreg` where a hand-written header has no offset for the wave.
            Need::Named(_) | Need::NoRegister => !pair.is_generic() && !pair.is_laid_out_by_pass(),
        })
        .peekable();
    new.peek()?;
    let given = FxHashSet::from_iter(needs(before).map(|(_, need)| need));
    let (instr, _) = new.find(|(_, need)| !given.contains(need))?;
    Some(Outcome::because(Verdict::Unknown, "a register that the target does not have").at(instr))
}

fn needs<'f>(program: &Program<'f>) -> impl Iterator<Item = (&'f Instr, Need)> {
    let need = move |operand: &Operand| match operand.as_reg()?.reg {
        Reg::Phys(PhysReg { file, span }) => {
            (span.end().div_ceil(2) > count(file, program.target)).then_some(Need::MoreOf(file))
        }
        Reg::Virt(_) => (count(RegFile::Agpr, program.target) == 0 && home(program, operand) == Some(AGPR))
            .then_some(Need::MoreOf(RegFile::Agpr)),
        Reg::Named(name) => Some(Need::Named(name.as_str().trim_end_matches("_lo").trim_end_matches("_hi"))),
        Reg::None => Some(Need::NoRegister),
    };
    let code = program.function.instrs().filter(|instr| Kind::of(instr.opcode) != Kind::Inert(Inert::Debug));
    // An implicit SGPR takes no field, but counts among those that a kernel asks for.
    let counts = move |it: &&Operand| !it.is_implicit() || need(it) == Some(Need::MoreOf(RegFile::Sgpr));
    code.flat_map(move |instr| instr.operands.iter().filter(counts).filter_map(move |it| Some((instr, need(it)?))))
}

fn count(file: RegFile, target: &Target) -> u16 {
    let generation = target.generation();
    match file {
        RegFile::Sgpr if generation >= Generation::Gfx10 => 106,
        RegFile::Sgpr if generation >= Generation::Gfx8 => 102,
        RegFile::Sgpr => 104,
        RegFile::Vgpr if !target.has(Feature::GFX1250) => 256,
        RegFile::Agpr if !target.has(Feature::MAI) => 0,
        RegFile::Ttmp if generation < Generation::Gfx9 => 12,
        RegFile::Null if generation < Generation::Gfx10 => 0,
        // From gfx10 it is a hardware register, which no operand can name. On gfx942 the hardware sets it.
        RegFile::FlatScratch
            if generation >= Generation::Gfx10
                || generation == Generation::Gfx6
                || target.has(Feature::ARCHITECTED_FLAT_SCRATCH) =>
        {
            0
        }
        _ => u16::MAX,
    }
}
