//! The result of running a pass, before any proof.

use waveproof_isa::target::{Feature, Target};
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
    pub(crate) fn of(before: &Function, after: Function) -> Transformed {
        if waveproof_refine::is_identical(before, &after) {
            Transformed::Unchanged
        } else {
            Transformed::Changed(after)
        }
    }

    /// From gfx12 there are no IEEE and DX10-clamp modes, and `llc` does not print back what the input says of them.
    pub(crate) fn ignoring_absent_modes(self, before: &Function, target: &Target) -> Transformed {
        let Transformed::Changed(after) = &self else { return self };
        let modes = |function: &Function| {
            let mode = function.info.as_ref().map(|info| info.mode).unwrap_or_default();
            (mode.ieee, mode.dx10_clamp)
        };
        if !target.has(Feature::GFX12) || modes(before) == modes(after) {
            return self;
        }
        let mut restored = after.clone();
        if let Some(info) = &mut restored.info {
            (info.mode.ieee, info.mode.dx10_clamp) = modes(before);
        }
        if waveproof_refine::is_identical(before, &restored) { Transformed::Unchanged } else { self }
    }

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
