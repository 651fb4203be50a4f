//! The steps of a check, cheapest first.

use std::path::PathBuf;
use std::time::Duration;

use waveproof_isa::target::Target;
use waveproof_mir::Function;

use crate::{Outcome, Verdict};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Wall-clock stop for one solver query, behind the resource limit.
    pub timeout: Duration,
    /// Z3's resource limit for one query. Unlike time, it gives the same verdict on every run.
    pub resource_limit: u32,
    /// How many times a loop's body may run.
    pub loop_bound: u32,
    /// Where to write each query as SMT-LIB.
    pub emit_smt: Option<PathBuf>,
    /// Off, every term goes to Z3 as the machine built it.
    pub simplify: bool,
    /// Off, a counterexample is reported as found, without the search for a smaller one.
    pub minimize: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            timeout: Duration::from_secs(10),
            resource_limit: 2_000_000,
            loop_bound: 3,
            emit_smt: None,
            simplify: true,
            minimize: true,
        }
    }
}

/// Checks pairs of functions. It is cheap to make and stays on one thread.
pub struct Prover {
    options: Options,
}

impl Prover {
    pub fn new(options: Options) -> Prover {
        Prover { options }
    }

    /// Does `after` refine `before`? The outcome does not depend on earlier checks.
    pub fn check(&mut self, _before: &Function, _after: &Function, _target: &Target) -> Outcome {
        Outcome::because(Verdict::Unknown, format!("no prover yet (bound {})", self.options.loop_bound))
    }
}
