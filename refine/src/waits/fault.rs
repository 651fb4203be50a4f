//! What the checks report.

use waveproof_mir::{Instr, Symbol};

use super::flight::Flight;
use super::program::Program;

/// The kind of a fault. It names no register or line, so faults can be grouped by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Reason {
    #[error("missing wait before a register is read")]
    Read,
    #[error("missing wait before a register is overwritten")]
    Overwritten,
    #[error("missing wait before LDS is accessed")]
    Lds,
    #[error("missing wait at the start of a function")]
    Entry,
    #[error("missing wait before a barrier")]
    Barrier,
    #[error("missing wait before a release")]
    Release,
    #[error("missing wait after an atomic or volatile access")]
    Acquire,
    #[error("missing wait before a call")]
    Call,
    #[error("missing wait before a return")]
    Return,
    /// No fault was shown, and none was ruled out.
    #[error("the waits cannot be checked")]
    CannotTell,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Fault {
    pub reason: Reason,
    /// Names the access, the use and the counter.
    pub message: String,
    /// The instruction that comes too early, or the one whose counters are not known.
    pub opcode: Symbol,
    pub line: u32,
}

impl Fault {
    /// Whether a wait is missing, as opposed to [`Reason::CannotTell`].
    pub fn is_alarm(&self) -> bool {
        self.reason != Reason::CannotTell
    }

    pub(super) fn cannot_tell(instr: &Instr) -> Fault {
        let message = format!("it is not known what {} does to the counters", name(instr));
        Fault { reason: Reason::CannotTell, message, opcode: instr.opcode, line: instr.line }
    }

    pub(super) fn unparted(instr: &Instr) -> Fault {
        let message = format!("no vscnt(0) parts {} from an access of the other kind behind a branch", name(instr));
        Fault { message, ..Fault::cannot_tell(instr) }
    }

    /// `action` is what `instr` does too early, such as `reads $vgpr0`.
    pub(super) fn early(reason: Reason, instr: &Instr, action: &str, flight: Flight, program: &Program) -> Fault {
        let access = match program.issuer(flight.access) {
            Some(step) => name(step.instr),
            None => "an access of the caller".into(),
        };
        let counter = program.accesses[flight.access].access.counter.name(program.generation);
        let message =
            format!("{} {action} while {access} may be in flight; it needs {counter}({})", name(instr), flight.behind);
        Fault { reason, message, opcode: instr.opcode, line: instr.line }
    }
}

fn name(instr: &Instr) -> String {
    match instr.line {
        0 => instr.opcode.to_string(),
        line => format!("{} (line {line})", instr.opcode),
    }
}
