//! Fuzz and prove your own AMDGPU machine pass, written in Rust.
//!
//! A pass is a function that edits a [`mir::Function`]. [`Fuzz`] gives it generated functions, proves that each
//! output refines its input, and reduces those that do not. [`check`] judges one rewrite. Neither needs `llc`.
//!
//! ```
//! use waveproof::{Fuzz, Target, mir::Function};
//!
//! /// Wrong: a subtraction is not commutative.
//! fn swap_sources(function: &mut Function, _: &Target) {
//!     let instrs = function.blocks.iter_mut().flat_map(|block| &mut block.instrs);
//!     instrs.filter(|instr| instr.opcode == "V_SUB_CO_U32_e64").for_each(|sub| sub.operands.swap(2, 3));
//! }
//!
//! let report = Fuzz::new("swap", swap_sources).idioms_of("si-fold-operands").cpu("gfx900").count(500).run()?;
//! assert!(!report.findings.is_empty());
//! # Ok::<(), waveproof::Error>(())
//! ```
//!
//! `examples/own_pass.rs` is a longer example.

#![warn(missing_docs)]

use std::collections::BTreeMap;
use std::sync::Arc;

use waveproof_driver::judge::{Judge, check_pair};
use waveproof_harness::campaign::{Campaign, Run, Settings};
pub use waveproof_harness::finding::Finding;
pub use waveproof_harness::report::markdown;
pub use waveproof_harness::trial::Error;
pub use waveproof_isa::target::Target;
/// The syntax tree of Machine IR, with its reader and printer.
pub use waveproof_mir as mir;
pub use waveproof_refine::{Outcome, Verdict};
use waveproof_search::{Options, Prover};

/// Does `after` refine `before`? This is what `waveproof check` says of the pair.
pub fn check(before: &mir::Function, after: &mir::Function, target: &Target) -> Outcome {
    check_pair(&mut Prover::new(Options::default()), before, after, target)
}

type Pass = dyn Fn(&mut mir::Function, &Target) + Send + Sync;

/// A campaign on a pass of your own. The same settings give the same [`Report`].
#[must_use]
pub struct Fuzz {
    pass: Arc<Pass>,
    settings: Settings,
    count: u64,
}

/// What a [`Fuzz`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// How many functions got each verdict.
    pub verdicts: BTreeMap<Verdict, u64>,
    /// One reduced example for each cause of failure, miscompiles first.
    pub findings: Vec<Finding>,
}

impl Fuzz {
    /// `name` labels the findings. The pass's output must depend only on its arguments. A panic in it is a finding.
    pub fn new(name: &str, pass: impl Fn(&mut mir::Function, &Target) + Send + Sync + 'static) -> Fuzz {
        Fuzz {
            pass: Arc::new(pass),
            settings: Settings { pass: Some(name.to_owned()), ..Settings::default() },
            count: 10_000,
        }
    }

    /// Generates what this `llc` pass rewrites, such as `si-fold-operands`. By default, a general mix.
    pub fn idioms_of(mut self, pass: &str) -> Fuzz {
        self.settings.idioms = Some(pass.to_owned());
        self
    }

    /// Tests one GPU, such as `gfx900`. By default, several generations.
    pub fn cpu(mut self, cpu: &str) -> Fuzz {
        self.settings.mcpu = Some(cpu.to_owned());
        self
    }

    /// Target features, such as `+wavefrontsize64`.
    pub fn features(mut self, features: &str) -> Fuzz {
        features.clone_into(&mut self.settings.mattr);
        self
    }

    /// By default, 0.
    pub fn seed(mut self, seed: u64) -> Fuzz {
        self.settings.seed = seed;
        self
    }

    /// How many functions to test. By default, 10,000.
    pub fn count(mut self, count: u64) -> Fuzz {
        self.count = count;
        self
    }

    /// Runs on all cores, and writes no file.
    ///
    /// # Errors
    /// If the CPU is unknown.
    pub fn run(self) -> Result<Report, Error> {
        let campaign = Campaign::new(self.settings, |_, target| {
            let pass = Arc::clone(&self.pass);
            Ok(Judge::in_process(
                move |function: &mut mir::Function, target: &Target, _| pass(function, target),
                target,
            ))
        })?;
        let jobs = std::thread::available_parallelism().map_or(1, usize::from);
        let ledger = campaign.run(Run { count: Some(self.count), jobs, ..Run::default() }, |_| ())?;
        Ok(Report { verdicts: ledger.total().verdicts, findings: ledger.ranked().into_iter().cloned().collect() })
    }
}
