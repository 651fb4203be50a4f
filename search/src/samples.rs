//! A few states on which a guess compares terms that are not the same. Most checks never need them.

use std::cell::OnceCell;

use waveproof_isa::concrete::EntryState;
use waveproof_isa::value::Id;
use waveproof_smt::graph::Terms;

use crate::sampling::Sampler;
use crate::testing::Test;

/// Outlives the tests on its states.
pub(crate) type States = OnceCell<Vec<EntryState>>;

#[derive(Clone, Copy)]
pub(crate) struct Draw {
    pub count: usize,
    pub seed: u64,
    pub state: fn(&mut Sampler) -> EntryState,
}

pub(crate) struct Samples<'s> {
    draw: Draw,
    states: &'s States,
    tests: Vec<Test<'s>>,
}

impl<'s> Samples<'s> {
    pub fn new(draw: Draw, states: &'s States) -> Samples<'s> {
        Samples { draw, states, tests: Vec::new() }
    }

    /// Whether `after` can be `before` on each state, in the lanes that `lanes` picks there.
    pub fn agree(&mut self, terms: &Terms, [before, after]: [Id; 2], lanes: impl Fn(&mut Test<'s>) -> u64) -> bool {
        if self.tests.is_empty() {
            let (Draw { count, seed, state }, states) = (self.draw, self.states);
            let mut sampler = Sampler::new(terms, false, seed);
            let states = states.get_or_init(|| (0..count).map(|_| state(&mut sampler)).collect());
            self.tests.extend(states.iter().map(|state| Test::new(state, terms.wave_size)));
        }
        self.tests.iter_mut().all(|test| {
            let lanes = lanes(test);
            test.agrees(terms, lanes, before, after)
        })
    }
}
