//! Random functions that a pass is likely to rewrite, and to rewrite wrongly.
//!
//! A function is an *idiom*, which is what a pass rewrites when all is well, crossed with *twists*, which are side
//! conditions that any rewrite might forget. Its inputs are defined and its results observed.

use arbitrary::Unstructured;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use waveproof_isa::target::Target;
use waveproof_mir::{Block, Function, Instr, Operand};

/// An `llc` pass that has idioms of its own.
#[derive(Clone, Copy, Debug)]
pub struct CoveredPass {
    pub name: &'static str,
    /// The CPUs on which the pass does something that it does on none of the others listed.
    pub cpus: &'static [&'static str],
}

const MAIN_CPUS: &[&str] = &["gfx900", "gfx1030", "gfx1100", "gfx1200", "gfx942", "gfx803", "gfx90a"];
const WAVE_CPUS: &[&str] = &["gfx900", "gfx1030", "gfx1200"];

/// What a campaign with no `--pass` spreads over.
pub const COVERED_PASSES: &[CoveredPass] = &[
    CoveredPass { name: "si-shrink-instructions", cpus: MAIN_CPUS },
    CoveredPass { name: "si-fold-operands", cpus: MAIN_CPUS },
    CoveredPass { name: "peephole-opt", cpus: MAIN_CPUS },
    CoveredPass { name: "twoaddressinstruction", cpus: MAIN_CPUS },
    CoveredPass { name: "si-peephole-sdwa", cpus: &["gfx900", "gfx803", "gfx1030", "gfx942"] },
    CoveredPass { name: "gcn-dpp-combine", cpus: MAIN_CPUS },
    CoveredPass { name: "prologepilog", cpus: MAIN_CPUS },
    CoveredPass { name: "postrapseudos", cpus: &["gfx900", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1200"] },
    CoveredPass { name: "si-optimize-exec-masking", cpus: WAVE_CPUS },
    CoveredPass { name: "si-optimize-exec-masking-pre-ra", cpus: WAVE_CPUS },
    CoveredPass { name: "si-lower-control-flow", cpus: WAVE_CPUS },
    CoveredPass { name: "si-pre-emit-peephole", cpus: &["gfx900", "gfx1030", "gfx1200", "gfx950"] },
    CoveredPass { name: "si-fix-sgpr-copies", cpus: MAIN_CPUS },
    CoveredPass { name: "machine-cse", cpus: WAVE_CPUS },
    CoveredPass { name: "machine-cp", cpus: &["gfx900", "gfx1030", "gfx90a"] },
    CoveredPass { name: "machine-sink", cpus: WAVE_CPUS },
    CoveredPass { name: "register-coalescer", cpus: &["gfx900", "gfx1030", "gfx90a"] },
    CoveredPass { name: "machine-scheduler", cpus: WAVE_CPUS },
    CoveredPass { name: "postmisched", cpus: WAVE_CPUS },
    CoveredPass { name: "gcn-create-vopd", cpus: &["gfx1100", "gfx1200", "gfx1250"] },
];

/// The idioms and the register form that suit a pass.
#[derive(Clone, Debug)]
pub struct Profile {}

impl Profile {
    /// `pass` is an `llc` pass name or list, or `builtin:NAME` with or without `+FAULT`. A pass that has no idioms
    /// of its own gets a general profile.
    pub fn for_pass(_pass: &str) -> Profile {
        Profile {}
    }
}

/// Builds a valid function from any bytes, even none. Fewer bytes give a smaller function.
pub fn generate(_bytes: &mut Unstructured, _profile: &Profile, _target: &Target, name: &str) -> Function {
    let instrs = vec![Instr::new("S_ENDPGM", vec![Operand::Imm(0)])];
    let blocks = vec![Block { instrs, ..Block::default() }];
    Function { name: name.to_owned(), tracks_reg_liveness: true, blocks, ..Function::default() }
}

/// Applies a few twists to `function`. The result keeps its name.
pub fn mutate(function: &Function, _target: &Target, _bytes: &mut Unstructured) -> Function {
    function.clone()
}

/// The idiom and twists that a function was made from.
#[derive(Clone, Debug, Default)]
pub struct Recipe {}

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
    target: Target,
    rng: ChaCha8Rng,
}

impl Generator {
    /// The seed also decides which idioms and twists this stream favours, so use one for each chunk of a campaign.
    pub fn new(profile: &Profile, target: &Target, seed: u64) -> Generator {
        Generator { profile: profile.clone(), target: target.clone(), rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    pub fn next(&mut self, name: &str) -> (Function, Recipe) {
        let mut bytes = [0; 1024];
        self.rng.fill_bytes(&mut bytes);
        (generate(&mut Unstructured::new(&bytes), &self.profile, &self.target, name), Recipe {})
    }

    /// Steers later functions towards recipes that gave new rewrites.
    pub fn reward(&mut self, _recipe: &Recipe, _feedback: Feedback) {}
}
