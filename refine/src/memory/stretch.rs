//! Stores in a row that lie at known distances. Only the bytes that they leave count, and not their order or widths.

use std::collections::BTreeMap;

use waveproof_isa::value::{Id, Op, signed};
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{TRUE, Terms};

use super::{Store, offset};

/// Far less than any space, so that two distances never wrap round to one address.
const FARTHEST: u64 = 1 << 12;
const DWORD: usize = 4;

pub(super) struct Stretch {
    first: Store,
    /// By their distance from the address of `first`.
    bytes: BTreeMap<i64, Id>,
}

impl Stretch {
    pub fn all(terms: &mut Terms, stores: &[Store]) -> Vec<Stretch> {
        let mut all = Vec::<Stretch>::new();
        for &store in stores {
            let distance = all.last().and_then(|last| last.distance(terms, store));
            all.extend(distance.is_none().then(|| Stretch { first: store, bytes: BTreeMap::new() }));
            let bytes = &mut all.last_mut().expect("there is one").bytes;
            for index in 0..terms.width(store.data) / 8 {
                bytes.insert(distance.unwrap_or(0) + i64::from(index), terms.extract(store.data, 8 * index, 8));
            }
        }
        all
    }

    /// `None` if `store` does not belong here.
    fn distance(&self, terms: &mut Terms, store: Store) -> Option<i64> {
        let kind = |it: Store| (it.space, it.layer, it.lanes, it.epoch);
        (kind(self.first) == kind(store)).then_some(())?;
        let difference = terms.binary(Op::Sub, store.address, self.first.address);
        Some(signed(terms.known(difference)?, terms.width(difference))).filter(|it| it.unsigned_abs() < FARTHEST)
    }

    fn start(&self) -> i64 {
        self.bytes.keys().next().copied().unwrap_or(0)
    }

    fn shape(&self) -> impl Iterator<Item = i64> {
        self.bytes.keys().map(|distance| distance - self.start())
    }

    /// Its lowest address, and its bytes in dwords.
    fn values(&self, terms: &mut Terms) -> Vec<Id> {
        let mut values = vec![offset(terms, self.first.address, self.start())];
        for bytes in Vec::from_iter(self.bytes.values().copied()).chunks(DWORD) {
            values.extend(bytes.iter().copied().reduce(|low, high| terms.concat(high, low)));
        }
        values
    }

    /// The goals on which `theirs` of the output leaves the same, on the paths of `goal`. `None` if it has another shape.
    pub fn goals(&self, terms: &mut Terms, theirs: &Stretch, goal: Goal) -> Option<Vec<Goal>> {
        let (old, new) = (self.first, theirs.first);
        ((old.space, old.layer) == (new.space, new.layer) && self.shape().eq(theirs.shape())).then_some(())?;
        let mut goals = vec![
            Goal { before: old.lanes, after: new.lanes, lanes: TRUE, ..goal },
            Goal { before: old.epoch, after: new.epoch, lanes: old.lanes, ..goal },
        ];
        for (before, after) in self.values(terms).into_iter().zip(theirs.values(terms)) {
            let [before, after] = [before, after].map(|value| terms.assuming(old.lanes, value));
            goals.push(Goal { before, after, lanes: old.lanes, ..goal });
        }
        Some(goals)
    }
}
