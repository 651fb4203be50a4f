//! Guesses which address of the input an address of the output is, from their values on a few states.

use std::cell::{OnceCell, RefCell};

use waveproof_isa::concrete::EntryState;
use waveproof_isa::value::{Domain, Id};
use waveproof_smt::graph::{Graph, Traits};

use crate::sampling::Sampler;
use crate::testing::Test;

const TESTS: usize = 3;

/// They are drawn when first needed.
pub(crate) type States = OnceCell<[EntryState; TESTS]>;

pub(crate) struct Alignment<'s> {
    graph: &'s Graph,
    states: &'s States,
    has_loops: bool,
    tests: RefCell<Vec<Test<'s>>>,
}

impl<'s> Alignment<'s> {
    pub fn new(graph: &'s Graph, states: &'s States, has_loops: bool) -> Alignment<'s> {
        Alignment { graph, states, has_loops, tests: RefCell::default() }
    }

    pub fn find(&self, addresses: &[Id], own: Id) -> Option<usize> {
        // Without a loop, an address at a fixed distance is that of a merged or split access.
        if !self.has_loops && addresses.iter().any(|&address| self.graph.distance(address, own).is_some()) {
            return None;
        }
        let (terms, tests) = (&*self.graph.terms(), &mut *self.tests.borrow_mut());
        let is_plain = |address: Id| !terms.has(address, Traits::CHOICE | Traits::POISON);
        if tests.is_empty() && addresses.iter().any(|&address| is_plain(address)) {
            let mut sampler = Sampler::new(terms, false, 1);
            let states = self.states.get_or_init(|| std::array::from_fn(|_| sampler.modest_state()));
            tests.extend(states.iter().map(|state| Test::new(state, terms.wave_size)));
        }
        let mut agrees = |address| tests.iter_mut().all(|test| test.agrees(terms, u64::MAX, address, own));
        addresses.iter().position(|&address| is_plain(address) && agrees(address))
    }
}
