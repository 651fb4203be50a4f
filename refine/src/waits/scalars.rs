//! Stores that may overtake a scalar load of the same address, which takes another way to memory.

use waveproof_isa::decode::waits::Class;
use waveproof_mir::{MemBase, MemFlags, MemOperand};

use super::fault::{Fault, Reason};
use super::flight::{self, Reading};
use super::memory;
use super::program::{Program, Step};

/// The first whose memory operand names the place that such a load reads.
pub(super) fn doubt(program: &Program) -> Option<Fault> {
    let may_be_late = |step: &Step| step.class == Class::Scalar && !memory::is_unshared(step.instr);
    program.steps.iter().any(may_be_late).then_some(())?;
    let mut found = None;
    flight::for_each_step(program, Reading::STRICT, may_be_late, |index, flights| {
        let later = program.steps[index].instr;
        let is_overwritten = |read: &MemOperand| {
            let mut stores = later.mem.iter().filter(|mem| mem.flags.contains(MemFlags::STORE));
            read.flags.contains(MemFlags::LOAD)
                && read.base != MemBase::Unknown
                && stores.any(|mem| (&mem.base, mem.offset) == (&read.base, read.offset))
        };
        let mut passed = flights.iter().filter(|flight| {
            program.issuer(flight.access).is_some_and(|load| load.instr.mem.iter().any(is_overwritten))
        });
        if let Some(&flight) = passed.next().filter(|_| found.is_none()) {
            found = Some(Fault::early(Reason::CannotTell, later, "writes memory", flight, program));
        }
    });
    found
}
