//! The result of running a pass, before any proof.

use waveproof_mir::Function;

/// What a pass did with one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Transformed {
    Unchanged,
    Changed(Function),
    /// The output is not valid MIR. It is absent where `llc` cannot print it.
    Invalid {
        after: Option<Function>,
        reason: String,
    },
    /// The pass crashed or hung.
    Crashed {
        reason: String,
    },
    /// The input is not valid MIR, which is no fault of the pass.
    Rejected {
        reason: String,
    },
    /// `llc` gave an ordinary error, such as running out of registers.
    Declined {
        reason: String,
    },
}

impl Transformed {
    /// The output, where there is one that differs from the input.
    pub fn after(&self) -> Option<&Function> {
        match self {
            Transformed::Changed(after) | Transformed::Invalid { after: Some(after), .. } => Some(after),
            _ => None,
        }
    }

    pub fn into_after(self) -> Option<Function> {
        match self {
            Transformed::Changed(after) | Transformed::Invalid { after: Some(after), .. } => Some(after),
            _ => None,
        }
    }
}
