//! The state that a concrete run starts from.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use waveproof_mir::{PhysReg, RegFile};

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
    /// The same, but each stretch of 4 GB holds one kind of [`Elements`].
    Arrays(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elements {
    SmallIntegers,
    /// Of modest size, as an f32 and as two halves.
    Floats,
    /// Small integers as f16, of which a matrix product is exact.
    WholeHalves,
    Noise,
}

impl Elements {
    /// What [`Fill::Arrays`] has at the addresses with this high dword.
    pub fn of(seed: u64, stretch: u64) -> Elements {
        match scramble(seed, stretch) % 6 {
            0 | 1 => Elements::SmallIntegers,
            2 | 3 => Elements::Floats,
            4 => Elements::WholeHalves,
            _ => Elements::Noise,
        }
    }
}

fn scramble(seed: u64, index: u64) -> u32 {
    (FxBuildHasher.hash_one((seed, index, seed)) >> 16) as u32
}

/// A variable that is not set is 0, except exec, which has all lanes on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EntryState {
    /// One number for all lanes, or one for each.
    pub values: BTreeMap<Variable, Vec<u64>>,
    /// The bytes that differ from `memory`.
    pub bytes: BTreeMap<Location, u8>,
    pub memory: Fill,
    /// With a seed, other waves and callees overwrite all the memory that they may.
    pub others: Option<u64>,
}

impl EntryState {
    pub fn set(&mut self, input: Input, lanes: impl Into<Vec<u64>>) {
        self.values.insert(Variable::Input(input), lanes.into());
    }

    /// Sets a register of whole dwords, at most two of them, to one value or to one for each lane.
    pub fn set_register(&mut self, reg: PhysReg, lanes: &[u64], wave_size: u32) {
        for (index, dword) in (reg.span.start / 2..reg.span.end().div_ceil(2)).take(2).enumerate() {
            let part = |value: &u64| value >> (32 * index) & ones(32);
            if reg.file == RegFile::Exec && u32::from(dword) * 32 < wave_size {
                let (old, at) = (self.get(Variable::Input(Input::Exec), wave_size, 0), dword * 32);
                self.set(Input::Exec, [old & !(ones(32) << at) | lanes.first().map_or(0, part) << at]);
            } else {
                self.set(Input::Reg { file: reg.file, dword }, Vec::from_iter(lanes.iter().map(part)));
            }
        }
    }

    pub fn get(&self, variable: Variable, width: u32, lane: u32) -> u64 {
        let unset = if variable == Variable::Input(Input::Exec) { u64::MAX } else { 0 };
        let value = self.values.get(&variable).and_then(|lanes| lanes.get(lane as usize).or(lanes.first()));
        value.map_or(unset, |&value| value) & ones(width)
    }

    pub fn byte(&self, location: Location) -> u8 {
        let fill = || match self.memory {
            Fill::Zero => 0,
            Fill::Noise(seed) => noise(seed, location),
            Fill::Arrays(seed) => element(seed, location),
        };
        self.bytes.get(&location).copied().unwrap_or_else(fill)
    }
}

fn element(seed: u64, location: Location) -> u8 {
    let random = scramble(seed, location.address / 4);
    let dword = match Elements::of(seed, location.address >> 32) {
        Elements::SmallIntegers => random % 24,
        Elements::Floats => (random & 0x83ff_83ff) + 0x3e00_3e00,
        Elements::WholeHalves => {
            const ONE_TO_FOUR: [u32; 4] = [0x3c00, 0x4000, 0x4200, 0x4400];
            ONE_TO_FOUR[random as usize & 3] << 16 | ONE_TO_FOUR[random as usize >> 2 & 3] | random & 0x8000_8000
        }
        Elements::Noise => return noise(seed, location),
    };
    dword.to_le_bytes()[location.address as usize % 4]
}

/// Whole dwords are corner cases now and then.
pub(super) fn noise(seed: u64, location: Location) -> u8 {
    let noise = FxBuildHasher.hash_one((seed, location.space, location.lane, location.address / 4));
    let dword =
        [u32::MAX, u32::MAX, 0, 1 << 31].get((noise >> 8) as usize % 12).copied().unwrap_or((noise >> 24) as u32);
    dword.to_le_bytes()[location.address as usize % 4]
}
