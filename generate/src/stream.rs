//! A seeded stream of functions, varied as a swarm and steered by feedback.

use std::sync::Arc;

use arbitrary::Unstructured;
use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use waveproof_isa::target::Target;
use waveproof_mir::Function;

use super::catalog::Catalog;
use super::compose::{Favour, NEUTRAL, Recipe, build};
use super::profile::Profile;
use super::rules::LIBRARY;

/// What became of a generated function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feedback {
    Unchanged,
    /// The pass made a rewrite that it had made before.
    SeenRewrite,
    NewRewrite,
    /// The pass failed in a way that is already on record.
    KnownFinding,
}

/// A stream of functions that depends only on its seed and on the feedback that it is given.
pub struct Generator {
    profile: Profile,
    catalog: Arc<Catalog>,
    favour: Favour,
    rng: ChaCha8Rng,
}

fn vary(factors: &mut [u32], rng: &mut ChaCha8Rng) {
    factors.iter_mut().for_each(|factor| *factor = *factor * [1, 2, 2, 4][rng.random_range(0..4)] / 2);
}

impl Generator {
    /// The seed also decides which idioms and twists this stream favours, so use one for each chunk of a campaign.
    pub fn new(profile: &Profile, target: &Target, seed: u64) -> Generator {
        let (mut rng, mut favour) = (ChaCha8Rng::seed_from_u64(seed), Favour::even());
        // Leaving twists out makes the pairs of those that remain common. No idiom is left out altogether.
        favour.twists.iter_mut().for_each(|factor| *factor *= [0, 1, 1, 2][rng.random_range(0..4)]);
        let (first, further) = favour.rules.split_at_mut(LIBRARY.first_further);
        vary(first, &mut rng);
        vary(further, &mut ChaCha8Rng::seed_from_u64(!seed));
        Generator { profile: *profile, catalog: Catalog::of(target), favour, rng }
    }

    pub fn next(&mut self, name: &str) -> (Function, Recipe) {
        let mut bytes = [0; 2048];
        self.rng.fill_bytes(&mut bytes);
        build(&mut Unstructured::new(&bytes), &self.profile, &self.catalog, &self.favour, name)
    }

    /// Steers later functions towards recipes that gave new rewrites, and away from what is known.
    pub fn reward(&mut self, recipe: &Recipe, feedback: Feedback) {
        let step = match feedback {
            Feedback::NewRewrite => 2,
            Feedback::SeenRewrite => return,
            Feedback::Unchanged => -1,
            Feedback::KnownFinding => -3,
        };
        let nudge = |factor: &mut u32| *factor = factor.saturating_add_signed(step).clamp(NEUTRAL / 4, NEUTRAL * 3);
        recipe.idioms.iter().for_each(|&idiom| nudge(&mut self.favour.rules[idiom]));
        recipe.twists.iter().for_each(|&twist| nudge(&mut self.favour.twists[twist]));
    }
}
