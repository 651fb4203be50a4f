//! Runs one function over a value domain.
//!
//! Internal: any release may change this crate. Depend on `waveproof` instead.
//!
//! A run starts from a given state, visits every block that control may reach, merges the states where paths join, and
//! lists the [`Event`]s at which the function can be observed and the [`Access`]es that it makes. A loop is unrolled,
//! or run once from a state that stands for every iteration. On the concrete domain every branch is decided, so the
//! same code is an ordinary interpreter. This crate may not know that the function has a partner.

mod address;
mod alu;
mod arithmetic;
mod assembly;
mod bases;
mod beliefs;
mod calls;
mod cells;
mod control;
mod endless;
mod errata;
mod event;
mod generic;
mod hardware;
mod helpers;
mod indexed;
mod lanes;
mod loops;
mod memory;
mod moves;
mod opaque;
mod operands;
mod place;
mod program;
mod rejoins;
mod run;
mod settings;
mod shared_map;
mod signals;
mod skips;
mod stores;
mod symbols;
mod typed;
mod undefined;
mod unplaced;
mod waterfall;
mod wave;

pub use address::{BUFFER_ADDRESS, BUFFER_ELEMENT};
pub use arithmetic::Computed;
pub use cells::{Cells, Lanes};
pub use event::{Event, EventKind, Label, Observed, Seen, Shape, Stream};
pub use generic::{WorkItems, argument_field};
pub use opaque::POISON_FLAGS;
pub use place::{Cell, Holder};
pub use program::Program;
pub use run::{Defined, ExecChange, Identity, OpaqueLoad, Passed, Run, Skew, Step, Written, run};
pub use settings::{Forget, Head, Ignored, Inheritance, Liberties, Loops, Readdressing, Settings, Skips, Stack, Start};
pub use stores::{Access, Claims, Fault};
pub use undefined::{Combination, Repeats, Reread};
pub use wave::{Pieces, Uniformity, join, split};
use waveproof_mir::Instr;

/// Why a function is outside the model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Unsupported {
    /// Short, and names no register or line, so that reasons can be counted.
    pub reason: String,
    pub instruction: Option<String>,
}

impl Unsupported {
    pub fn new(reason: impl Into<String>) -> Unsupported {
        Unsupported { reason: reason.into(), instruction: None }
    }

    pub fn at(self, instr: &Instr) -> Unsupported {
        Unsupported { instruction: self.instruction.or_else(|| Some(instr.to_string())), ..self }
    }
}

pub type Result<T> = std::result::Result<T, Unsupported>;
