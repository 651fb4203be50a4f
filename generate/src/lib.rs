//! Random functions that a pass is likely to rewrite, and to rewrite wrongly.
//!
//! A function is an *idiom*, which is what a pass rewrites when all is well, crossed with *twists*, which are side
//! conditions that any rewrite might forget. Its inputs are defined and its results observed.
//! This crate may not know of the prover or of `llc`.
//!
//! Internal: any release may change this crate. Depend on `waveproof` instead.

mod catalog;
mod check;
mod constants;
mod controls;
mod dice;
mod draft;
mod expand;
mod fill;
mod finish;
mod flags;
mod place;
mod profile;
mod rules;
mod shape;
mod stream;
mod twist;
mod webs;

use arbitrary::Unstructured;
use waveproof_isa::target::Target;
use waveproof_mir::{Block, Function, Instr, Operand};

use catalog::Catalog;
use draft::{Draft, Form};
pub use profile::{COVERED_PASSES, CoveredPass, Profile};
use stream::Favour;
pub use stream::{Feedback, Generator, Recipe};

/// Drafts that cannot be finished are rare, so this many in a row mean that the target has none of the idioms.
const ATTEMPTS: usize = 8;
const MOST_IDIOMS: usize = 6;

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
    if usable && !draft.twist(count, &Favour::even()).is_empty() && draft.finish().is_some() {
        draft.function
    } else {
        function.clone()
    }
}

fn empty_function(name: &str) -> Function {
    let blocks = vec![Block { instrs: vec![Instr::new("S_ENDPGM", vec![Operand::Imm(0)])], ..Block::default() }];
    Function { name: name.to_owned(), tracks_reg_liveness: true, blocks, ..Function::default() }
}

fn build(
    bytes: &mut Unstructured,
    profile: &Profile,
    catalog: &Catalog,
    favour: &Favour,
    name: &str,
) -> (Function, Recipe) {
    let mut draft = Draft::new(empty_function(name), Form::Ssa, catalog, bytes);
    draft.uniform_copies = profile.uniform_copies;
    for _ in 0..ATTEMPTS {
        if let Some(recipe) = draft.compose(profile, favour) {
            return (draft.function, recipe);
        }
        draft.function = empty_function(name);
        draft.dice.note_setback();
    }
    (draft.function, Recipe::default())
}

impl Draft<'_, '_> {
    fn compose(&mut self, profile: &Profile, favour: &Favour) -> Option<Recipe> {
        self.form = self.dice.pick(profile.forms);
        let (mut recipe, length) = (Recipe::default(), self.dice.pick(&[0, 5, 7, 8, 8, 9, 10, 11]));
        // Each idiom may read the results of those before it, so that one rewrite meets the output of another.
        while recipe.idioms.is_empty() || self.function.instrs().count() < length && recipe.idioms.len() < MOST_IDIOMS {
            recipe.idioms.push(self.append_idiom(profile.idioms, favour)?);
            let count = self.dice.pick(if recipe.twists.is_empty() { &[0, 1, 1, 1, 2, 2, 3] } else { &[0, 1, 1, 2] });
            recipe.twists.extend(self.twist(count, favour));
        }
        if profile.returns && self.dice.chance(30) {
            *self.function.blocks.last_mut()?.instrs.last_mut()? = Instr::new("SI_RETURN", Vec::new());
        } else if profile.returns && self.dice.chance(25) {
            self.info().is_entry_function = true;
        }
        self.finish()?;
        Some(recipe)
    }
}
