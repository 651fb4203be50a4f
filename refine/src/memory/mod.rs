//! Spells sets of stores out by the byte, for goals in which the two functions store or load in different pieces.
//!
//! Lanes are threads, so a lane sees its own stores of the current epoch, over what memory held when that began.

mod stretch;

use rustc_hash::{FxHashMap, FxHashSet};
use waveproof_isa::value::{Id, Input, Op, Space};
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{Args, TRUE, Terms, Traits, deeper};

use self::stretch::Stretch;

/// More stores than this are not spelled out.
const MAX_STORES: usize = 80;
/// Nor are further loads, once those so far have seen so many stores in all.
const MAX_SEEN: usize = 1000;

#[derive(Clone, Copy)]
struct Store {
    space: Space,
    lanes: Id,
    address: Id,
    data: Id,
    epoch: Id,
    /// See [`layers`].
    layer: u32,
}

#[derive(Default)]
pub(crate) struct Speller {
    done: FxHashMap<Id, Id>,
    seen: usize,
}

/// The stores that `set` names. It includes those under them.
fn members(terms: &Terms, set: Id) -> Vec<Id> {
    if terms.args_of(Op::Join, set).is_some() { terms.term(set).args.to_vec() } else { vec![set] }
}

/// The stores of `sets`, each after those that it may overwrite. A term is younger than its arguments.
fn in_order(terms: &Terms, sets: Vec<Id>) -> Option<Vec<Id>> {
    let (mut found, mut pending) = (FxHashSet::default(), sets);
    while let Some(id) = pending.pop() {
        match terms.op(id)? {
            (Op::Join, _) => pending.extend(members(terms, id)),
            (Op::Store(_), [earlier, ..]) => pending.extend(found.insert(id).then_some(earlier)),
            _ => return None,
        }
        (found.len() <= MAX_STORES).then_some(())?;
    }
    let mut stores = Vec::from_iter(found);
    stores.sort_unstable();
    Some(stores)
}

/// Those of `stores` that the sets `pending` include.
fn under(terms: &Terms, mut pending: Vec<Id>, stores: &[Id]) -> Vec<Id> {
    let (oldest, mut found) = (stores.iter().min(), FxHashSet::default());
    while let Some(id) = pending.pop() {
        if oldest.is_some_and(|&oldest| oldest <= id) && found.insert(id) {
            match terms.op(id) {
                Some((Op::Store(_), [earlier, ..])) => pending.push(earlier),
                _ => pending.extend(members(terms, id)),
            }
        }
    }
    stores.iter().copied().filter(|store| found.contains(store)).collect()
}

/// For each of `stores`, which are in order: how often the space changes among the stores that it may overwrite. A flat
/// store may meet one to LDS or scratch, and the addresses do not tell. So only those of one layer are compared.
fn layers(terms: &Terms, stores: &[Id]) -> Vec<u32> {
    let mut layers = Vec::new();
    for &store in stores {
        let above = |earlier: Id| {
            let at = stores.binary_search(&earlier).expect("it is listed");
            layers[at] + u32::from(terms.term(earlier).head != terms.term(store).head)
        };
        let layer = members(terms, terms.term(store).args[0]).into_iter().map(above).max();
        layers.push(layer.unwrap_or(0));
    }
    layers
}

impl Speller {
    /// Goals that together imply `goal`. `None` if there is nothing to spell out, or too much.
    pub fn goals(&mut self, terms: &mut Terms, goal: Goal) -> Option<Vec<Goal>> {
        if !terms.is(goal.before, Op::is_memory) {
            let (before, after) = (self.value(terms, goal.before), self.value(terms, goal.after));
            return ((before, after) != (goal.before, goal.after)).then(|| vec![Goal { before, after, ..goal }]);
        }
        let sides = self.sides(terms, goal)?;
        // Where one side stores nothing, the other may not even store what is there: another thread may be using it.
        let untouched = terms.input(8, Input::Carried { key: u64::MAX, vector: true });
        let mut goals = Vec::new();
        for store in sides.iter().flatten() {
            // What is undefined in the place of a store of the output must not free the output.
            let is_open = |id| terms.has(id, Traits::POISON | Traits::CHOICE);
            let is_free = [store.lanes, store.address, store.epoch].into_iter().any(is_open);
            let is_given = |old: &Store| {
                (old.space, old.lanes, old.epoch) == (store.space, store.lanes, store.epoch)
                    && terms.base_and_offset(old.address).0 == terms.base_and_offset(store.address).0
            };
            let is_strict = is_free && !sides[0].iter().any(is_given);
            for index in 0..terms.width(store.data) / 8 {
                let at = Store { address: offset(terms, store.address, index), ..*store };
                let [before, after] = sides.each_ref().map(|stores| byte(terms, stores, at, untouched, false));
                let [before, after] = [before, after].map(|value| terms.assuming(store.lanes, value));
                goals.push(if is_strict {
                    let is_same = terms.equal(before, after);
                    Goal { lanes: TRUE, before: TRUE, after: terms.select(store.lanes, is_same, TRUE), ..goal }
                } else {
                    Goal { lanes: store.lanes, before, after, ..goal }
                });
            }
        }
        goals.dedup();
        Some(goals)
    }

    /// Fewer and smaller goals that imply one on memory, if both sides fill the same stretches in the same order.
    pub fn goals_in_step(&mut self, terms: &mut Terms, goal: Goal) -> Option<Vec<Goal>> {
        terms.is(goal.before, Op::is_memory).then_some(())?;
        let [ours, theirs] = self.sides(terms, goal)?.map(|stores| Stretch::all(terms, &stores));
        (ours.len() == theirs.len()).then_some(())?;
        let each = ours.iter().zip(&theirs).map(|(ours, theirs)| ours.goals(terms, theirs, goal));
        Some(each.collect::<Option<Vec<_>>>()?.concat())
    }

    /// The stores of each side, in order, but for those that cannot tell the two apart.
    fn sides(&mut self, terms: &mut Terms, goal: Goal) -> Option<[Vec<Store>; 2]> {
        let named = [goal.before, goal.after].map(|set| members(terms, set));
        let is_common = |store: &Id| named.iter().all(|side| side.contains(store));
        let [ours, theirs] =
            named.each_ref().map(|side| in_order(terms, side.iter().copied().filter(|it| !is_common(it)).collect()));
        let mut sides = [ours?, theirs?];
        // What lies under a common store is on both sides, even if only one has a store of its own on top of it.
        let shared = under(terms, named[0].iter().copied().filter(is_common).collect(), &sides.concat());
        for side in &mut sides {
            side.extend(&shared);
            side.sort_unstable();
            side.dedup();
        }
        Some(sides.map(|ids| {
            let layered = layers(terms, &ids).into_iter().zip(ids);
            Vec::from_iter(layered.map(|(layer, id)| Store { layer, ..self.store(terms, id) }))
        }))
    }

    fn store(&mut self, terms: &mut Terms, id: Id) -> Store {
        let (Some((Op::Store(space), _)), args) = (terms.op(id), terms.term(id).args.clone()) else {
            unreachable!("it is a store")
        };
        let [lanes, address, data, epoch] = [1, 2, 3, 4].map(|index| self.value(terms, args[index]));
        Store {
            space,
            lanes,
            address: terms.assuming(lanes, address),
            data: terms.assuming(lanes, data),
            epoch,
            layer: 0,
        }
    }

    /// `id`, with each load made a choice among the stores that it sees.
    fn value(&mut self, terms: &mut Terms, id: Id) -> Id {
        let Some((op, _)) = terms.op(id).filter(|(op, _)| !op.is_memory()) else { return id };
        if let Some(&done) = self.done.get(&id) {
            return done;
        }
        let (old, width) = (terms.term(id).args.clone(), terms.width(id));
        let args: Args = old.iter().map(|&arg| deeper(|| self.value(terms, arg))).collect();
        let stores =
            if let Op::Load(space) = op { in_order(terms, vec![args[0]]).map(|ids| (space, ids)) } else { None };
        let result = match stores.filter(|_| self.seen < MAX_SEEN) {
            Some((space, ids)) => {
                self.seen += ids.len();

                let stores: Vec<Store> = ids.into_iter().map(|id| deeper(|| self.store(terms, id))).collect();
                let (none, mut bytes) = (terms.make(Op::Join, 64, &[]), Vec::new());
                for index in 0..width / 8 {
                    let address = offset(terms, args[1], index);
                    let held = terms.make(op, 8, &[none, address, args[2]]);
                    let at = Store { space, lanes: TRUE, address, data: held, epoch: args[2], layer: 0 };
                    bytes.push(byte(terms, &stores, at, held, terms.is_uniform(id)));
                }
                // A flat load may also see stores to other memory, whose addresses cannot be compared with its own.
                let is_plain = stores.iter().all(|store| store.space == space);
                if is_plain {
                    bytes.into_iter().reduce(|low, high| terms.concat(high, low)).expect("a byte")
                } else {
                    terms.make(op, width, &args)
                }
            }
            None if args == old => id,
            None => terms.make(op, width, &args),
        };
        self.done.insert(id, result);
        result
    }
}

fn offset(terms: &mut Terms, address: Id, bytes: impl Into<i64>) -> Id {
    let bytes = terms.constant(terms.width(address), bytes.into() as u64);
    terms.binary(Op::Add, address, bytes)
}

/// What `stores` leave in the space and layer, at the address and in the epoch of `at`, over `under`. A load that
/// `is_shared` has one term for all lanes, so it also stands for what a lane was handed by the one that made it.
fn byte(terms: &mut Terms, stores: &[Store], at: Store, under: Id, is_shared: bool) -> Id {
    let mut value = under;
    for store in stores.iter().filter(|store| (store.space, store.layer) == (at.space, at.layer)) {
        let (same_epoch, distance) =
            (terms.equal(store.epoch, at.epoch), terms.binary(Op::Sub, at.address, store.address));
        let is_made = terms.and(store.lanes, same_epoch);
        for index in 0..terms.width(store.data) / 8 {
            let (wanted, byte) =
                (terms.constant(terms.width(distance), index.into()), terms.extract(store.data, 8 * index, 8));
            let is_here = terms.equal(distance, wanted);
            let is_hit = terms.and(is_made, is_here);
            if is_shared && !terms.is_uniform(is_hit) {
                value = of_any_lane(terms, is_hit, byte, value);
            }
            value = terms.select(is_hit, byte, value);
        }
    }
    value
}

/// `value` as the first lane has it in which `condition` holds, or `otherwise` if there is none.
fn of_any_lane(terms: &mut Terms, condition: Id, value: Id, otherwise: Id) -> Id {
    let (mask, zero) = (terms.ballot(condition), terms.constant(terms.wave_size, 0));
    let (is_empty, first) = (terms.equal(mask, zero), terms.make(Op::FirstLane, terms.wave_size.ilog2(), &[mask]));
    let found = terms.make(Op::AtLane, terms.width(value), &[value, first]);
    terms.select(is_empty, otherwise, found)
}
