//! Guesses which access of the input one of the output stands for, where their addresses are other terms.

use std::ptr;

use rustc_hash::FxHashMap;
use waveproof_machine::Access;
use waveproof_refine::{Runs, Side};
use waveproof_smt::graph::Terms;

use crate::samples::{Draw, Samples, States};
use crate::sampling::Sampler;

const DRAW: Draw = Draw { count: 2, seed: 1, state: Sampler::scattered_state };
/// Among so many, the place alone says too little.
const MANY_CANDIDATES: usize = 16;
/// How many accesses one may have passed.
const REACH: usize = 500;

/// The weightiest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    agrees: bool,
    is_claimed: bool,
    has_same_lanes: bool,
    is_in_place: bool,
}

pub(crate) struct Partners<'s, 'r, 'd> {
    runs: &'r Runs<'r, 'd>,
    samples: Samples<'s>,
    /// For the nth load or store of the output, that of the input.
    places: FxHashMap<*const Access<'d>, *const Access<'d>>,
}

impl<'s, 'r, 'd> Partners<'s, 'r, 'd> {
    pub fn new(runs: &'r Runs<'r, 'd>, states: &'s States) -> Partners<'s, 'r, 'd> {
        Partners { runs, samples: Samples::new(DRAW, states), places: FxHashMap::default() }
    }

    pub fn find(&mut self, terms: &Terms, access: &Access<'d>, candidates: &[&Access<'d>]) -> Option<usize> {
        if self.places.is_empty() {
            self.pair_in_order();
        }
        let place = self.places.get(&ptr::from_ref(access));
        let place = place.and_then(|&place| candidates.iter().position(|other| ptr::eq(*other, place)));
        let mut merit = |index: usize| {
            let other = candidates[index];
            let agrees = self.samples.agree(terms, [other.address.id(), access.address.id()], |test| {
                Some(test.lanes(terms, other.lanes.id())).filter(|&lanes| lanes != 0).unwrap_or(u64::MAX)
            });
            let is_claimed =
                !access.instr.mem.is_empty() && other.instr.mem == access.instr.mem && other.start == access.start;
            let is_in_place = place == Some(index) && (agrees || is_claimed || candidates.len() < MANY_CANDIDATES);
            Merit { agrees, is_claimed, has_same_lanes: other.lanes.id() == access.lanes.id(), is_in_place }
        };
        // No other can do better.
        let is_best =
            |merit: Merit| merit.agrees && merit.has_same_lanes && merit.is_claimed != access.instr.mem.is_empty();
        place.filter(|&index| is_best(merit(index))).or_else(|| {
            let middle = place.unwrap_or(0);
            let near = middle.saturating_sub(REACH)..candidates.len().min(middle + REACH);
            let (index, best) = near.rev().map(|index| (index, merit(index))).max_by_key(|it| it.1)?;
            (best.agrees || best.is_claimed || best.is_in_place).then_some(index)
        })
    }

    fn pair_in_order(&mut self) {
        for writes in [false, true] {
            let all =
                |side| self.runs.of(side).accesses.iter().filter(move |it| it.writes == writes).map(ptr::from_ref);
            self.places.extend(all(Side::After).zip(all(Side::Before)));
        }
    }
}
