//! The message that frees the VGPRs also gives up the wave's scratch memory, so no store to that may be in flight.

use waveproof_isa::alias::address_space::{FLAT, PRIVATE};
use waveproof_isa::decode::waits::{Class, Counter};
use waveproof_isa::decode::{self, Addressing, Family, Kind, Marks};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Instr};

use super::flight::{self, Flight, Reading};
use super::program::{Program, Step, has_caller, mentions};

/// The messages that come too early.
pub(crate) fn early_releases<'f>(function: &'f Function, target: &'f Target) -> Vec<&'f Instr> {
    let mut found = Vec::new();
    if function.instrs().any(|instr| decode::frees_vgprs(instr, target)) {
        let program = Program::of(function, target, has_caller(function));
        let is_store = |flight: &Flight| program.accesses[flight.access].access.counter == Counter::Store;
        let hides_store =
            program.steps.iter().any(|step| step.class == Class::Unknown || mentions(step.instr, "_store"));
        flight::for_each_step(&program, Reading::STRICT, stores_to_scratch, |index, flights| {
            let instr = program.steps[index].instr;
            found.extend(
                (decode::frees_vgprs(instr, target) && (hides_store || flights.iter().any(is_store))).then_some(instr),
            );
        });
    }
    found
}

fn stores_to_scratch(step: &Step) -> bool {
    let Kind::Memory(op) = Kind::of(step.instr.opcode) else {
        return step.class == Class::Call || (Family::Scratch.has(step.instr) && Marks::STORE.on(step.instr));
    };
    let mut spaces = step.instr.mem.iter().map(|mem| mem.address_space.unwrap_or(FLAT));
    let may_be_private = step.instr.mem.is_empty() || spaces.any(|space| matches!(space, FLAT | PRIVATE));
    let is_flat = matches!(op.addressing, Addressing::Flat { generic: true, .. });
    op.writes()
        && !step.instr.regs().any(|def| def.is_def() && !def.is_implicit())
        && (matches!(op.addressing, Addressing::Scratch { .. }) || (is_flat && may_be_private))
}
