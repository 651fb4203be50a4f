//! The message that frees the VGPRs also gives up the wave's scratch memory, so no store to that may be in flight.

use waveproof_isa::alias::address_space::{FLAT, PRIVATE};
use waveproof_isa::decode::{self, Addressing, Kind};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr};

use super::flight::{self, Reading};
use super::program::{Program, Step};

/// The messages that come too early.
pub(crate) fn early_releases<'f>(function: &'f Function, target: &'f Target) -> Vec<&'f Instr> {
    let mut found = Vec::new();
    if function.instrs().any(|instr| decode::frees_vgprs(instr, target)) {
        let program = Program::of(function, target, false);
        flight::for_each_step(&program, Reading::STRICT, stores_to_scratch, |index, flights| {
            let instr = program.steps[index].instr;
            found.extend((decode::frees_vgprs(instr, target) && !flights.is_empty()).then_some(instr));
        });
    }
    found
}

fn stores_to_scratch(step: &Step) -> bool {
    let Kind::Memory(op) = Kind::of(step.instr.opcode) else { return step.instr.opcode.starts_with("SCRATCH_STORE") };
    let mut spaces = step.instr.mem.iter().map(|mem| mem.address_space.unwrap_or(FLAT));
    let may_be_private = step.instr.mem.is_empty() || spaces.any(|space| matches!(space, FLAT | PRIVATE));
    let is_flat = matches!(op.addressing, Addressing::Flat { generic: true, .. });
    op.writes()
        && !step.instr.regs().any(|def| def.is_def() && !def.is_implicit())
        && (matches!(op.addressing, Addressing::Scratch { .. }) || (is_flat && may_be_private))
}
