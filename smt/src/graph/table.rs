//! Finds the node for a term that has been asked for before. It holds no second copy of a node's term.
//!
//! The first few terms whose newest argument is one node are kept with that node. A run works on neighbouring nodes, so
//! in a long function those are in the cache, where a slot of one large hash table is not.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use waveproof_isa::value::Id;

use super::{Node, Term};

const SLOTS_OF_A_NODE: usize = 4;

/// Where to look for a term.
#[derive(Clone, Copy)]
pub(super) struct Key {
    digest: u32,
    newest: Option<Id>,
}

impl Key {
    pub fn of(term: &Term) -> Key {
        Key { digest: FxBuildHasher.hash_one(term) as u32, newest: term.args.iter().copied().max() }
    }
}

/// The hash table takes bits from both ends.
fn spread(digest: u32) -> u64 {
    u64::from(digest) << 32 | u64::from(digest)
}

#[derive(Clone, Copy)]
enum Entry {
    Node(Id),
    /// By its place among the rewritten terms.
    Rewritten(u32),
}

/// With the digest of its term.
type Slot = (u32, Entry);

pub(super) struct Table {
    /// For each node.
    near: Vec<[Option<Slot>; SLOTS_OF_A_NODE]>,
    /// The terms that have no argument, or whose newest had no room.
    far: HashTable<Slot>,
    /// The terms that became another.
    rewritten: Vec<(Term, Id)>,
}

impl Table {
    pub fn with_capacity(terms: usize) -> Table {
        let (near, far) = (Vec::with_capacity(terms), HashTable::with_capacity(terms / 2));
        Table { near, far, rewritten: Vec::with_capacity(terms / 2) }
    }

    pub fn get(&self, nodes: &[Node], key: Key, term: &Term) -> Option<Id> {
        let holds = |&(digest, entry): &Slot| match entry {
            _ if digest != key.digest => None,
            Entry::Node(id) => (nodes[id.0 as usize].term == *term).then_some(id),
            Entry::Rewritten(at) => Some(&self.rewritten[at as usize]).filter(|(own, _)| own == term).map(|it| it.1),
        };
        for slot in key.newest.map_or(&[][..], |newest| &self.near[newest.0 as usize]) {
            if let Some(id) = holds(slot.as_ref()?) {
                return Some(id);
            }
        }
        self.far.iter_hash(spread(key.digest)).find_map(holds)
    }

    /// For a term that it does not have, and the next node.
    pub fn add_node(&mut self, key: Key, id: Id) {
        self.near.push(Default::default());
        self.add(key, Entry::Node(id));
    }

    /// For a term that it does not have.
    pub fn add_rewritten(&mut self, key: Key, term: Term, id: Id) {
        self.add(key, Entry::Rewritten(self.rewritten.len() as u32));
        self.rewritten.push((term, id));
    }

    fn add(&mut self, Key { digest, newest }: Key, entry: Entry) {
        match newest.and_then(|newest| self.near[newest.0 as usize].iter_mut().find(|slot| slot.is_none())) {
            Some(free) => *free = Some((digest, entry)),
            None => drop(self.far.insert_unique(spread(digest), (digest, entry), |(digest, _)| spread(*digest))),
        }
    }
}
