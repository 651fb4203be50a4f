//! Finds the node for a term that has been asked for before. It is small, and holds no second copy of a node's term.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use waveproof_isa::value::Id;

use super::{Node, Term};

#[derive(Clone, Copy)]
pub(super) struct Digest(u32);

impl Digest {
    pub fn of(term: &Term) -> Digest {
        Digest(FxBuildHasher.hash_one(term) as u32)
    }

    /// The table takes bits from both ends.
    fn spread(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }
}

#[derive(Clone, Copy)]
enum Entry {
    Node(Id),
    /// By its place among the rewritten terms.
    Rewritten(u32),
}

pub(super) struct Table {
    entries: HashTable<(Digest, Entry)>,
    /// The terms that became another.
    rewritten: Vec<(Term, Id)>,
}

impl Table {
    pub fn with_capacity(terms: usize) -> Table {
        Table { entries: HashTable::with_capacity(terms), rewritten: Vec::with_capacity(terms / 2) }
    }

    pub fn get(&self, nodes: &[Node], digest: Digest, term: &Term) -> Option<Id> {
        let candidates = self.entries.iter_hash(digest.spread()).filter(|(own, _)| own.0 == digest.0);
        { candidates }.find_map(|(_, entry)| match *entry {
            Entry::Node(id) => (nodes[id.0 as usize].term == *term).then_some(id),
            Entry::Rewritten(at) => Some(&self.rewritten[at as usize]).filter(|(own, _)| own == term).map(|it| it.1),
        })
    }

    /// For a term that it does not have.
    pub fn add_node(&mut self, digest: Digest, id: Id) {
        self.add(digest, Entry::Node(id));
    }

    /// For a term that it does not have.
    pub fn add_rewritten(&mut self, digest: Digest, term: Term, id: Id) {
        self.add(digest, Entry::Rewritten(self.rewritten.len() as u32));
        self.rewritten.push((term, id));
    }

    fn add(&mut self, digest: Digest, entry: Entry) {
        self.entries.insert_unique(digest.spread(), (digest, entry), |(digest, _)| digest.spread());
    }
}
