//! A map whose copies share what neither has changed.
//!
//! Every branch copies the registers and every join compares them. Both then cost what was written in between, and not
//! what the whole function has written so far.

use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};

const WAYS: usize = 16;
/// The entries of a table before it is split, by depth. A short function needs only the first table.
const CAPACITIES: [usize; 6] = [224, 28, 28, 28, 28, usize::MAX];

pub(crate) trait Key: Copy + Eq + Hash {
    /// The same for keys that are often written together. They share a table, so that few tables are copied.
    fn neighbourhood(self) -> impl Hash;
}

#[derive(Clone)]
pub(crate) struct SharedMap<K, V>(Rc<Node<K, V>>);

#[derive(Clone)]
enum Node<K, V> {
    Table(FxHashMap<K, V>),
    /// By a digit of the hash of the key's neighbourhood.
    Split(Box<[SharedMap<K, V>; WAYS]>),
}

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        SharedMap(Rc::new(Node::Table(FxHashMap::default())))
    }
}

fn digit(key: impl Key, depth: usize) -> usize {
    (FxBuildHasher.hash_one(key.neighbourhood()) >> (28 + 4 * depth)) as usize % WAYS
}

impl<K: Key, V: Copy + Eq> SharedMap<K, V> {
    pub fn get(&self, key: K) -> Option<V> {
        self.get_at(key, 0)
    }

    fn get_at(&self, key: K, depth: usize) -> Option<V> {
        match &*self.0 {
            Node::Table(table) => table.get(&key).copied(),
            Node::Split(parts) => parts[digit(key, depth)].get_at(key, depth + 1),
        }
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.insert_at(key, value, 0);
    }

    fn insert_at(&mut self, key: K, value: V, depth: usize) {
        let node = Rc::make_mut(&mut self.0);
        match node {
            Node::Split(parts) => parts[digit(key, depth)].insert_at(key, value, depth + 1),
            Node::Table(table) if table.len() < CAPACITIES[depth] => _ = table.insert(key, value),
            Node::Table(table) => {
                let mut parts = Box::<[Self; WAYS]>::default();
                for (key, value) in table.drain().chain([(key, value)]) {
                    parts[digit(key, depth)].insert_at(key, value, depth + 1);
                }
                *node = Node::Split(parts);
            }
        }
    }

    pub fn for_each(&self, visit: &mut impl FnMut(K, V)) {
        match &*self.0 {
            Node::Table(table) => table.iter().for_each(|(key, value)| visit(*key, *value)),
            Node::Split(parts) => parts.iter().for_each(|part| part.for_each(visit)),
        }
    }

    /// Each key that the two maps do not give the same value, with ours and theirs.
    pub fn differences(&self, other: &Self) -> Vec<(K, Option<V>, Option<V>)> {
        let mut found = Vec::new();
        self.differences_at(other, 0, &mut found);
        found
    }

    fn differences_at(&self, other: &Self, depth: usize, found: &mut Vec<(K, Option<V>, Option<V>)>) {
        match (&*self.0, &*other.0) {
            _ if Rc::ptr_eq(&self.0, &other.0) => {}
            (Node::Split(ours), Node::Split(theirs)) => {
                ours.iter().zip(&**theirs).for_each(|(ours, theirs)| ours.differences_at(theirs, depth + 1, found));
            }
            _ => {
                self.for_each(&mut |key, ours| {
                    let theirs = other.get_at(key, depth);
                    found.extend((theirs != Some(ours)).then_some((key, Some(ours), theirs)));
                });
                other.for_each(&mut |key, theirs| {
                    found.extend(self.get_at(key, depth).is_none().then_some((key, None, Some(theirs))));
                });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Key for u32 {
        fn neighbourhood(self) -> impl Hash {
            self / 8
        }
    }

    #[test]
    fn a_copy_differs_in_just_what_was_written_since() {
        for size in [0, 10, 223, 224, 225, 500, 20_000u32] {
            let mut ours = SharedMap::default();
            (0..size).for_each(|key| ours.insert(key, key));
            let mut theirs = ours.clone();
            (size..size + 300).for_each(|key| theirs.insert(key, 1));
            ours.insert(size / 2, u32::MAX);
            let mut found = ours.differences(&theirs);
            found.sort_unstable();
            let all = (0..size + 300).map(|key| (key, ours.get(key), theirs.get(key)));
            assert_eq!(found, Vec::from_iter(all.filter(|(_, ours, theirs)| ours != theirs)));
            assert_eq!(found.len(), if size == 0 { 300 } else { 301 });
        }
    }
}
