//! Guesses which address of the input an address of the output is, from their values on a few states.

use std::cell::RefCell;

use waveproof_isa::value::{Domain, Id};
use waveproof_smt::graph::{Graph, Traits};

use crate::samples::{Draw, Samples, States};
use crate::sampling::Sampler;

const DRAW: Draw = Draw { count: 3, seed: 1, state: Sampler::modest_state };

pub(crate) struct Alignment<'s> {
    graph: &'s Graph,
    has_loops: bool,
    samples: RefCell<Samples<'s>>,
}

impl<'s> Alignment<'s> {
    pub fn new(graph: &'s Graph, states: &'s States, has_loops: bool) -> Alignment<'s> {
        Alignment { graph, has_loops, samples: Samples::new(DRAW, states).into() }
    }

    pub fn find(&self, addresses: &[Id], own: Id) -> Option<usize> {
        // Without a loop, an address at a fixed distance is that of a merged or split access.
        if !self.has_loops && addresses.iter().any(|&address| self.graph.distance(address, own).is_some()) {
            return None;
        }
        let (terms, samples) = (&*self.graph.terms(), &mut *self.samples.borrow_mut());
        let is_plain = |address: Id| !terms.has(address, Traits::CHOICE | Traits::POISON);
        addresses.iter().position(|&address| is_plain(address) && samples.agree(terms, [address, own], |_| u64::MAX))
    }
}
