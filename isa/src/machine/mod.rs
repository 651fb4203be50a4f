//! Runs a function over a value domain.

mod cells;
mod mode;
mod place;
mod wave;

pub use mode::{Denormals, FloatMode};
pub use wave::{Pieces, Wave};

/// Why a function is outside the model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("a float mode that is not modelled")]
    FloatMode,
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
