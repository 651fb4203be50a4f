//! The state that a concrete run starts from.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::Location;
use crate::value::{Input, ones};

/// A value that a run reads and does not compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Variable {
    Input(Input),
    /// What an event such as `S_NOP 0, implicit-def %0` defines.
    Fresh {
        event: u32,
        result: u16,
        vector: bool,
    },
}

impl Variable {
    pub fn is_vector(self) -> bool {
        match self {
            Variable::Input(input) => input.is_vector(),
            Variable::Fresh { vector, .. } => vector,
        }
    }
}

/// What memory holds at entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fill {
    #[default]
    Zero,
    /// A fixed scramble of the address and this seed.
    Noise(u64),
}

/// A variable that is not set is 0, except exec, which has all lanes on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EntryState {
    /// One number for all lanes, or one for each.
    pub values: BTreeMap<Variable, Vec<u64>>,
    pub memory: Fill,
}

impl EntryState {
    pub fn set(&mut self, input: Input, lanes: impl Into<Vec<u64>>) {
        self.values.insert(Variable::Input(input), lanes.into());
    }

    pub fn get(&self, variable: Variable, width: u32, lane: u32) -> u64 {
        let unset = if variable == Variable::Input(Input::Exec) { u64::MAX } else { 0 };
        let value = self.values.get(&variable).and_then(|lanes| lanes.get(lane as usize).or(lanes.first()));
        value.map_or(unset, |&value| value) & ones(width)
    }

    pub(super) fn byte(&self, location: Location) -> u8 {
        match self.memory {
            Fill::Zero => 0,
            Fill::Noise(seed) => (FxBuildHasher.hash_one((seed, location)) >> 40) as u8,
        }
    }
}
