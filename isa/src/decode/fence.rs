//! The operands of `ATOMIC_FENCE`, in LLVM's numberings of orderings and scopes.

use waveproof_mir::Instr;

use super::{Effects, Kind};
use crate::alias::Ordering;

const ACQUIRE: i64 = 4;
const RELEASE: i64 = 5;
const ACQUIRE_RELEASE: i64 = 6;
/// Only the narrowest and the widest scope have fixed numbers.
const SINGLE_THREAD: i64 = 0;
const SYSTEM: i64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence {
    ordering: i64,
    scope: i64,
}

impl Fence {
    pub fn of(instr: &Instr) -> Option<Fence> {
        (Kind::of(instr.opcode) == Kind::Other(Effects::Fence)).then_some(())?;
        Some(Fence { ordering: instr.operands.first()?.as_imm()?, scope: instr.operands.get(1)?.as_imm()? })
    }

    /// [`Ordering::ACQUIRE`] or [`Ordering::RELEASE`], if it does just one of the two.
    pub fn one_way(self) -> Option<Ordering> {
        match self.ordering {
            ACQUIRE => Some(Ordering::ACQUIRE),
            RELEASE => Some(Ordering::RELEASE),
            _ => None,
        }
    }

    pub fn only_releases(self) -> bool {
        self.ordering == RELEASE
    }

    pub fn is_for_one_thread(self) -> bool {
        self.scope == SINGLE_THREAD
    }

    pub fn is_for_the_system(self) -> bool {
        self.scope == SYSTEM
    }

    /// Whether it may order all that `other` does.
    pub fn may_cover(self, other: Fence) -> bool {
        (self.ordering == other.ordering || self.ordering >= other.ordering.max(ACQUIRE_RELEASE))
            && (self.scope == other.scope || (other.scope != SYSTEM && self.scope != SINGLE_THREAD))
    }
}
