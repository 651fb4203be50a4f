//! Guesses which terms of the output equal one of the input, from their values on a few plain states.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use waveproof_isa::concrete::Concrete;
use waveproof_isa::value::{Domain, Id, Op};
use waveproof_smt::goal::Goal;
use waveproof_smt::graph::{Args, Head, Terms};
use waveproof_smt::merge::Guesses;

use crate::sampling::Sampler;

const STATES: usize = 6;
/// Narrower terms agree by chance.
const NARROWEST: u32 = 8;

pub(crate) fn guesses(terms: &Terms, goals: &[Goal], sampler: &mut Sampler) -> Guesses {
    let ours = terms.cone(goals.iter().flat_map(|goal| [goal.before, goal.path, goal.lanes]));
    let theirs = terms.cone(goals.iter().flat_map(|goal| [goal.after, goal.after_path]));
    let mut all = Vec::from_iter(ours.union(&theirs).copied());
    all.sort_unstable();
    let (mut digests, mut values) = (vec![Digest::default(); all.len()], vec![Id(0); terms.len()]);
    for _ in 0..STATES {
        let state = sampler.plain_state();
        let domain = Concrete::new(&state, terms.wave_size);
        for (&id, digest) in all.iter().zip(&mut digests) {
            let value = evaluate(terms, &domain, id, &values);
            values[id.0 as usize] = value;
            digest.add([0, 1].map(|lane| domain.at(value, lane).value));
        }
    }
    let keyed = all.iter().zip(digests).map(|(&id, digest)| {
        let is_telling = digest.varies && terms.width(id) >= NARROWEST;
        (id, is_telling.then(|| (terms.width(id), digest.hash)))
    });
    let (given, own): (Vec<_>, Vec<_>) = keyed.partition(|(id, _)| ours.contains(id));
    let oldest = FxHashMap::from_iter(given.into_iter().rev().filter_map(|(id, key)| Some((key?, id))));
    let own = own.into_iter().map(|(id, key)| (id, key.and_then(|key| oldest.get(&key).copied()))).collect();
    Guesses { given: ours, own }
}

/// Memory is an unknown function here, which costs no search of the stores.
fn evaluate(terms: &Terms, domain: &Concrete<'_>, id: Id, values: &[Id]) -> Id {
    let term = terms.term(id);
    let args: Args = term.args.iter().map(|arg| values[arg.0 as usize]).collect();
    match term.head {
        Head::Op(Op::Join) => {
            domain.constant(term.width, args.iter().map(|&arg| domain.at(arg, 0).value).fold(0, u64::wrapping_add))
        }
        Head::Op(Op::Load(_) | Op::Store(_)) => domain.apply(Op::Uninterpreted("memory".into()), term.width, &args),
        _ => term.value_in(domain, &args),
    }
}

#[derive(Clone, Copy, Default)]
struct Digest {
    hash: u64,
    first: Option<u64>,
    varies: bool,
}

impl Digest {
    fn add(&mut self, lanes: [u64; 2]) {
        self.hash = FxBuildHasher.hash_one((self.hash, lanes));
        self.varies |= *self.first.get_or_insert(lanes[0]) != lanes[0];
    }
}
