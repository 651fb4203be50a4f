//! Evaluates terms on a concrete entry state.

use rustc_hash::FxHashMap;
use waveproof_isa::concrete::{Bits, Concrete, EntryState};
use waveproof_isa::value::{Id, Op};
use waveproof_refine::{Differs, memory_difference};
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{Args, Terms, deeper};

pub(crate) struct Test<'s> {
    values: Concrete<'s>,
    evaluated: FxHashMap<Id, Id>,
}

impl<'s> Test<'s> {
    pub fn new(state: &'s EntryState, wave_size: u32) -> Test<'s> {
        Test { values: Concrete::new(state, wave_size), evaluated: FxHashMap::default() }
    }

    pub fn evaluate(&mut self, terms: &Terms, id: Id) -> Id {
        if let Some(&value) = self.evaluated.get(&id) {
            return value;
        }
        let term = terms.term(id);
        let args: Args = term.args.iter().map(|&arg| deeper(|| self.evaluate(terms, arg))).collect();
        let value = term.value_in(&self.values, &args);
        self.evaluated.insert(id, value);
        value
    }

    /// The lanes in which `condition` holds.
    pub fn lanes(&mut self, terms: &Terms, condition: Id) -> u64 {
        let value = self.evaluate(terms, condition);
        (0..terms.wave_size).map(|lane| self.values.at(value, lane).value << lane).sum()
    }

    /// Whether `after` can be `before` in all of `lanes`.
    pub fn agrees(&mut self, terms: &Terms, lanes: u64, before: Id, after: Id) -> bool {
        let (before, after) = (self.evaluate(terms, before), self.evaluate(terms, after));
        let agree = |ours: Bits, theirs: Bits| ((ours.value ^ theirs.value) | theirs.free) & !ours.free == 0;
        let mut each = (0..terms.wave_size).filter(|lane| lanes >> lane & 1 != 0);
        each.all(|lane| agree(self.values.at(before, lane), self.values.at(after, lane)))
    }

    pub fn meets(&mut self, terms: &Terms, requirements: &[Id]) -> bool {
        requirements.iter().all(|&requirement| self.lanes(terms, requirement).count_ones() == terms.wave_size)
    }

    /// The strongest way in which the two sides of `goal` differ in some lane.
    pub fn difference(&mut self, terms: &Terms, goal: Goal) -> Differs {
        let mut lanes = u64::MAX;
        for condition in [goal.path, goal.after_path, goal.lanes] {
            lanes &= self.lanes(terms, condition);
            if lanes == 0 {
                return Differs::No;
            }
        }
        let (before, after) = (self.evaluate(terms, goal.before), self.evaluate(terms, goal.after));
        if [goal.before, goal.after].iter().any(|&id| terms.is(id, Op::is_memory)) {
            let byte = memory_difference((&self.values, before), (&self.values, after), 0, |_| true);
            return if byte.is_some() { Differs::Surely } else { Differs::No };
        }
        let is_poisoned = goal.has_poison(terms);
        let in_lane = |lane| {
            let (before, after) = (self.values.at(before, lane), self.values.at(after, lane));
            match before.value ^ after.value {
                0 => Differs::No,
                _ if before.contradicted_by(after) != 0 => Differs::Surely,
                bits if bits & !before.free != 0 => Differs::InUnknownBits,
                _ if is_poisoned => Differs::No,
                _ => Differs::InFreeBits,
            }
        };
        (0..terms.wave_size).filter(|lane| lanes >> lane & 1 != 0).map(in_lane).max().unwrap_or(Differs::No)
    }
}
