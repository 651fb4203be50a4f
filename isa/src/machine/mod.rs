//! Runs a function over a value domain.
//!
//! A run visits every block that control may reach, merges the states where paths join, and lists the [`Event`]s
//! at which the function can be observed. On the concrete domain every branch is decided, so the same code is an
//! ordinary interpreter.

mod access;
mod cells;
mod control;
mod event;
mod flow;
mod frame;
mod generic;
mod kind;
mod memory;
mod numbering;
mod opaque;
mod place;
mod preserved;
mod run;
mod stores;
mod wave;

pub use crate::mode::{Denormals, FloatMode};
pub use event::{Event, EventKind, Label, Observed, Shape};
pub use frame::Frame;
pub use kind::is_modelled;
pub use run::{ExecChange, Forget, Run, Settings, Side, Skips, Step, Written, run};
pub use wave::{Pieces, Wave};

/// Why a function is outside the model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("a float mode that is not modelled")]
    FloatMode,
    #[error("a copy between registers of different sizes")]
    Sizes,
    #[error("{0}")]
    Other(String),
}

impl Unsupported {
    /// `what` is short, and names no register or line, so that reasons can be counted.
    pub fn new(what: impl Into<String>) -> Unsupported {
        Unsupported::Other(what.into())
    }
}

pub type Result<T> = std::result::Result<T, Unsupported>;
