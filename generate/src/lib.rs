//! Random functions that a pass is likely to rewrite, and to rewrite wrongly.
//!
//! A function is an *idiom*, which is what a pass rewrites when all is well, crossed with *twists*, which are side
//! conditions that any rewrite might forget. Its inputs are defined and its results observed.
//! This crate may not know of the prover or of `llc`.
//!
//! Internal: any release may change this crate. Depend on `waveproof` instead.

mod catalog;
mod check;
mod compose;
mod constants;
mod controls;
mod dice;
mod draft;
mod expand;
mod fill;
mod finish;
mod flags;
mod form;
pub mod ir;
mod place;
mod pressure;
mod profile;
mod rules;
mod shape;
mod stream;
mod twist;
mod webs;

use arbitrary::Unstructured;
use waveproof_isa::target::Target;
use waveproof_mir::Function;

use catalog::Catalog;
pub use compose::Recipe;
use compose::{Favour, build};
use draft::Draft;
use form::Form;
pub use profile::{COVERED_PASSES, CoveredPass, DEFAULT_PASSES, Profile};
pub use stream::{Feedback, Generator};

/// Builds a valid function from any bytes, even none. Fewer bytes give a smaller function.
pub fn generate(bytes: &mut Unstructured, profile: &Profile, target: &Target, name: &str) -> Function {
    build(bytes, profile, &Catalog::of(target), &Favour::even(), name).0
}

/// Applies a few twists to `function`. The result keeps its name, and is as valid as `function` was.
pub fn mutate(function: &Function, target: &Target, bytes: &mut Unstructured) -> Function {
    let catalog = Catalog::of(target);
    let mut draft = Draft::new(function.clone(), Form::of(function), &catalog, bytes);
    draft.forget_liveness();
    let count = 1 + draft.dice.below(3);
    let usable = !function.blocks.is_empty() && !function.instrs().any(|instr| instr.in_bundle);
    if usable && !draft.twist(count, &Favour::even().twists).is_empty() && draft.finish().is_some() {
        draft.function
    } else {
        function.clone()
    }
}
