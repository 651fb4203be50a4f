//! What has to be proved of two terms.

use waveproof_isa::value::Id;

use crate::graph::{FALSE, TRUE, Terms, Traits};

/// `before` must equal `after` in each lane where all three conditions hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Goal {
    /// A uniform condition of the input function.
    pub path: Id,
    /// A uniform condition of the output function.
    pub after_path: Id,
    /// A condition of the input function on the lane.
    pub lanes: Id,
    pub before: Id,
    pub after: Id,
}

impl Goal {
    /// That `before` equals `after` in every lane of every state.
    pub fn equal(before: Id, after: Id) -> Goal {
        Goal { path: TRUE, after_path: TRUE, lanes: TRUE, before, after }
    }

    /// Whether the input's value, or its being observed, may be poison.
    pub fn has_poison(&self, terms: &Terms) -> bool {
        terms.has(self.before, Traits::POISON) || terms.has(self.lanes, Traits::POISON)
    }

    pub fn is_met(&self) -> bool {
        self.before == self.after || [self.path, self.after_path, self.lanes].contains(&FALSE)
    }
}
