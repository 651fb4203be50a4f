//! Concrete memory: the bytes that a set of stores leaves behind.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Arena, Bits};
use crate::value::{Id, Op, Space, ones};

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
    store: Id,
}

#[derive(Default)]
pub(super) struct Stores {
    sets: FxHashMap<Id, (Op, SmallVec<[Id; 4]>)>,
}

impl Stores {
    pub(super) fn record(&mut self, id: Id, op: Op, args: &[Id]) {
        self.sets.insert(id, (op, args.into()));
    }

    /// Everything in `set`, oldest first. A member that is not recorded is an effect that is not modelled.
    fn members(&self, set: Id) -> BTreeSet<Id> {
        let (mut members, mut pending) = (BTreeSet::new(), vec![set]);
        while let Some(id) = pending.pop() {
            match self.sets.get(&id) {
                _ if !members.insert(id) => {}
                Some((Op::Join, parts)) => pending.extend(parts),
                Some((_, args)) => pending.push(args[0]),
                None => {}
            }
        }
        members
    }

    /// Whether it is in doubt where the stores of `set` went.
    pub(super) fn doubt(&self, arena: &Arena, set: Id, wave_size: u32) -> Bits {
        let mut doubt = Bits::exact(0);
        for id in self.members(set) {
            match self.sets.get(&id) {
                None => doubt.opaque = 1,
                Some((Op::Join, _)) => {}
                Some((_, args)) => {
                    for lane in (0..wave_size).filter(|&lane| arena.at(args[1], lane) != Bits::exact(0)) {
                        doubt = doubt.union(arena.at(args[1], lane)).union(arena.at(args[2], lane));
                    }
                }
            }
        }
        doubt
    }

    pub(super) fn written(&self, arena: &Arena, set: Id, wave_size: u32) -> BTreeMap<Location, Byte> {
        let mut bytes = BTreeMap::<Location, Byte>::new();
        for store in self.members(set) {
            let Some((Op::Store(space), args)) = self.sets.get(&store) else { continue };
            let (active, address, data) = (args[1], args[2], args[3]);
            let mut earlier = None;
            for lane in (0..wave_size).filter(|&lane| arena.at(active, lane).value == 1) {
                for index in 0..arena.width(data) / 8 {
                    let location = Location::new(*space, lane, arena.at(address, lane).value, index);
                    let mut bits = arena.at(data, lane).map(|bits| bits >> (8 * index) & 0xff);
                    // Nothing says which of two lanes wins, nor which of two stores that promised not to overlap.
                    if let Some(old) = bytes.get(&location)
                        && !earlier.get_or_insert_with(|| self.members(args[0])).contains(&old.store)
                    {
                        bits.opaque |= old.bits.opaque | (old.bits.value ^ bits.value);
                        bits.free |= old.bits.free;
                    }
                    bytes.insert(location, Byte { bits, lane, store });
                }
            }
        }
        bytes
    }
}
