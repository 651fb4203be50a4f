//! Accesses to LDS that pass a transfer in flight, because their memory operands may keep the two apart.

use rustc_hash::FxHashSet;
use waveproof_isa::alias::{self, Apart, Claim, IrModule};
use waveproof_mir::{Function, Instr, MemOperand};

use super::access;
use super::fault::{Fault, Reason};
use super::flight::{self, Reading};
use super::memory::{self, LdsUse};
use super::program::{Program, Step};

/// The first that is not shown to miss the transfer. `program` is that of `function`.
pub(super) fn doubt(program: &Program, function: &Function, module: Option<&IrModule>) -> Option<Fault> {
    let transfers = |step: &Step| program.accesses[step.accesses.clone()].iter().any(|it| it.access.lds.is_some());
    program.steps.iter().any(transfers).then_some(())?;
    let (mut found, mut seen) = (None, FxHashSet::default());
    flight::for_each_step(program, Reading::STRICT, transfers, |index, flights| {
        let step = &program.steps[index];
        let Some(later) = access::lds_use(step.instr, step.class, program.target) else { return };
        for &flight in flights {
            let held = program.accesses[flight.access].access.lds;
            if let Some((transfer, held)) = program.issuer(flight.access).zip(held)
                && (held, later) != (LdsUse::Read, LdsUse::Read)
                && found.is_none()
                && seen.insert(Vec::from_iter(transfer.instr.mem.iter().chain(&step.instr.mem).map(|mem| &*mem.text)))
                && !are_apart(transfer.instr, step.instr, program, function, module)
            {
                found = Some(Fault::early(Reason::CannotTell, step.instr, "accesses LDS", flight, program));
            }
        }
    });
    found
}

fn are_apart(
    transfer: &Instr,
    later: &Instr,
    program: &Program,
    function: &Function,
    module: Option<&IrModule>,
) -> bool {
    let claim = |mem: &MemOperand| Claim::of(mem, function, module);
    let Some(mut moved) = memory::moved(transfer).map(claim) else { return false };
    // Its size is that of one lane, and each lane has at least a dword.
    moved.bytes =
        moved.bytes.and_then(|bytes| bytes.max(4).checked_next_power_of_two()?.checked_mul(program.target.wave_size()));
    let reached = Vec::from_iter(later.mem.iter().filter(memory::may_be_lds).map(claim));
    (reached.is_empty() && !later.mem.is_empty()) || alias::apart(&[moved], &reached, true, module) == Apart::Yes
}
