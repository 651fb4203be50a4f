//! Concrete memory: the bytes that a set of stores leaves behind.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Arena, Bits};
use crate::value::{Id, Space, ones};

/// The place of one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub space: Space,
    /// Whose scratch it is; 0 in the shared spaces.
    pub lane: u32,
    pub address: u64,
}

impl Location {
    /// Byte `index` of the access that `lane` makes at `address`.
    pub fn new(space: Space, lane: u32, address: u64, index: u32) -> Location {
        let address = address.wrapping_add(index.into()) & ones(if space == Space::Global { 64 } else { 32 });
        Location { space, lane: if space == Space::Private { lane } else { 0 }, address }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Byte {
    pub bits: Bits,
    /// The lane that wrote it.
    pub lane: u32,
    pub epoch: u64,
}

#[derive(Clone, Default)]
pub(super) struct Set {
    /// How many words of ones come before `members`. In a replay that is nearly all.
    full: usize,
    /// A bit for each store, by its place in time.
    members: Vec<u64>,
    /// Whether it is in doubt where they went.
    pub doubt: Bits,
}

impl Set {
    fn word(&self, index: usize) -> u64 {
        index.checked_sub(self.full).map_or(u64::MAX, |index| self.members.get(index).copied().unwrap_or(0))
    }

    fn contains(&self, store: usize) -> bool {
        self.word(store / 64) >> (store % 64) & 1 != 0
    }

    fn insert(&mut self, store: usize) {
        self.members.resize(self.members.len().max(store / 64 + 1 - self.full), 0);
        self.members[store / 64 - self.full] |= 1 << (store % 64);
        let filled = self.members.iter().take_while(|&&word| word == u64::MAX).count();
        self.members.drain(..filled);
        self.full += filled;
    }
}

#[derive(Default)]
pub(super) struct Stores {
    sets: FxHashMap<Id, Set>,
    /// The value that stands for each store, and for the earlier ones that it is ordered after.
    tokens: Vec<Id>,
    /// What each store wrote at each place, oldest first.
    writes: FxHashMap<Location, SmallVec<[(usize, Byte); 1]>>,
    /// How many writes have been made or looked through.
    work: std::cell::Cell<usize>,
}

/// A set that was not recorded is an effect that is not modelled.
static UNKNOWN: Set = Set { full: 0, members: Vec::new(), doubt: Bits { value: 0, free: 0, opaque: 1 } };

impl Stores {
    /// A run that has done this much is given up, so that a replay takes a bounded time.
    pub(super) fn is_spent(&self) -> bool {
        self.work.get() > 1_500_000
    }

    pub(super) fn is_written(&self, location: Location) -> bool {
        self.writes.contains_key(&location)
    }

    pub(super) fn set(&self, id: Id) -> &Set {
        self.sets.get(&id).unwrap_or(&UNKNOWN)
    }

    pub(super) fn join(&mut self, id: Id, parts: &[Id]) {
        let full = parts.iter().map(|&part| self.set(part).full).max().unwrap_or(0);
        let mut union = Set { full, members: vec![0; self.tokens.len().div_ceil(64) - full], doubt: Bits::exact(0) };
        for part in parts.iter().map(|&part| self.set(part)) {
            union.members.iter_mut().zip(full..).for_each(|(word, index)| *word |= part.word(index));
            union.doubt = union.doubt.union(part.doubt);
        }
        self.sets.insert(id, union);
    }

    pub(super) fn store(
        &mut self,
        arena: &Arena,
        id: Id,
        args: &[Id],
        wave_size: u32,
        locate: impl Fn(u32, u64, u32) -> Location,
    ) {
        let (mut set, store) = (self.set(args[0]).clone(), self.tokens.len());
        set.insert(store);
        for lane in 0..wave_size {
            let [active, address, data, epoch] = [1, 2, 3, 4].map(|index| arena.at(args[index], lane));
            set.doubt =
                set.doubt.union(active).union(if active == Bits::exact(0) { active } else { address.union(epoch) });
            for index in (0..arena.width(args[3]) / 8).filter(|_| active.value == 1) {
                let byte = Byte { bits: data.map(|bits| bits >> (8 * index) & 0xff), lane, epoch: epoch.value };
                self.writes.entry(locate(lane, address.value, index)).or_default().push((store, byte));
                *self.work.get_mut() += 1;
            }
        }
        *self.work.get_mut() += 4;
        self.tokens.push(id);
        self.sets.insert(id, set);
    }

    /// What `set` leaves at `location`, and whether `reader` is among the lanes that wrote it in its last epoch.
    /// Lanes are threads, so nothing says which of several that write in one epoch is last.
    pub(super) fn byte(&self, set: &Set, location: Location, reader: u32) -> Option<(Byte, bool)> {
        let all = self.writes.get(&location)?;
        self.work.set(self.work.get() + all.len() + 4);
        let writes = || all.iter().rev().filter(|(store, _)| set.contains(*store));
        let epoch = writes().map(|(_, byte)| byte.epoch).max()?;
        let (mut last, mut result) = ([None; 64], None::<Byte>);
        for &(store, byte) in writes().filter(|(_, byte)| byte.epoch == epoch) {
            let later = *last[byte.lane as usize].get_or_insert(store);
            if later == store || !self.set(self.tokens[later]).contains(store) {
                result = Some(result.map_or(byte, |first| Byte { bits: either(first.bits, byte.bits), ..first }));
            }
        }
        Some((result?, last[reader as usize].is_some()))
    }

    pub(super) fn written(&self, set: Id) -> impl Iterator<Item = (Location, Byte)> {
        self.writes.keys().filter_map(move |&location| Some((location, self.byte(self.set(set), location, 0)?.0)))
    }
}

/// Nothing says which of two lanes wins, nor which of two stores that promised not to overlap.
fn either(a: Bits, b: Bits) -> Bits {
    Bits { value: a.value, free: a.free | b.free, opaque: a.opaque | b.opaque | (a.value ^ b.value) }
}
