//! What a patch changed: the results of two builds of `llc` on one function.

use waveproof_mir::Function;
use waveproof_refine::Verdict;

use crate::judge::Transformed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// The new build has an alarm that the old one lacks.
    Broken,
    /// The old build has an alarm, and the new one is accepted.
    Fixed,
    Same,
}

impl Change {
    pub fn of(old: Verdict, new: Verdict) -> Change {
        if new.is_alarm() && new != old {
            Change::Broken
        } else if old.is_alarm() && new.is_accepted() {
            Change::Fixed
        } else {
            Change::Same
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Change::Broken => "broken",
            Change::Fixed => "fixed",
            Change::Same => "same",
        }
    }
}

/// Whether two builds did anything differently, be it only a flag.
pub(super) fn differ(old: &Transformed, new: &Transformed) -> bool {
    let text = |result: &Transformed| result.after().map(Function::to_string);
    std::mem::discriminant(old) != std::mem::discriminant(new) || text(old) != text(new)
}
