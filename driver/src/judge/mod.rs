//! Runs a pass on functions and gives each a verdict.
//!
//! [`Judge::transform`] and [`Judge::decide`] are separate, so that a caller can skip proofs or overlap them with
//! the next batch. [`Judge::judge`] does both.

mod names;
mod pair;
mod spec;
mod truncation;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use pair::{check_compiled, target_of};
pub use pair::{check_pair, check_pair_of};
pub use spec::PassSpec;
pub use truncation::refuse_truncated;
use waveproof_isa::alias::IrModule;
use waveproof_isa::target::Target;
use waveproof_mir::Function;
use waveproof_passes::Builtin;
use waveproof_refine::{Duties, Outcome, Setting};
use waveproof_search::Prover;

use crate::llc::{Batch, Llc, LlcError, Unit};
pub use crate::transformed::Transformed;

/// A rewrite that runs in this process. Any closure of this shape is one.
pub trait Pass: Send + Sync {
    /// The same function, target and seed must give the same result.
    fn run(&self, function: &mut Function, target: &Target, seed: u64);
}

impl<F: Fn(&mut Function, &Target, u64) + Send + Sync> Pass for F {
    fn run(&self, function: &mut Function, target: &Target, seed: u64) {
        self(function, target, seed);
    }
}

impl Pass for Builtin {
    fn run(&self, function: &mut Function, target: &Target, seed: u64) {
        Builtin::run(self, function, target, seed);
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JudgeError {
    #[error(transparent)]
    Llc(#[from] LlcError),
    #[error("{0}")]
    Builtin(String),
}

#[derive(Clone, Debug)]
pub struct Judged {
    /// The output, where there is one that differs from the input.
    pub after: Option<Function>,
    pub outcome: Outcome,
}

#[derive(Clone)]
enum Engine {
    Llc { llc: Llc, args: Vec<String> },
    InProcess(Arc<dyn Pass>),
}

/// A pass and a target. It is cheap to clone and may be shared between threads.
#[derive(Clone)]
pub struct Judge {
    engine: Engine,
    target: Target,
    duties: Duties,
    verifies: bool,
    ir: Option<Arc<str>>,
    module: Option<Arc<IrModule>>,
}

impl Judge {
    /// `llc` is called only if the pass needs it.
    pub fn new(
        pass: &PassSpec,
        target: &Target,
        llc: impl FnOnce() -> Result<Llc, LlcError>,
    ) -> Result<Judge, JudgeError> {
        match pass {
            PassSpec::Llc(list) => Ok(Judge::of_llc(llc()?, pass, vec![format!("-run-pass={list}")], target)),
            PassSpec::Builtin(name) => match name.parse::<Builtin>() {
                Ok(pass) => Ok(Judge::in_process(pass, target)),
                Err(error) => Err(JudgeError::Builtin(error.to_string())),
            },
        }
    }

    pub fn in_process(pass: impl Pass + 'static, target: &Target) -> Judge {
        Judge {
            engine: Engine::InProcess(Arc::new(pass)),
            target: target.clone(),
            duties: Duties::IGNORES_IR,
            verifies: true,
            ir: None,
            module: None,
        }
    }

    /// `flags` select the passes that `pass` names, and set their options.
    pub(crate) fn of_llc(llc: Llc, pass: &PassSpec, flags: Vec<String>, target: &Target) -> Judge {
        let target = target.with_release(llc.release());
        let args = Llc::target_args(&target).into_iter().chain(flags).collect();
        Judge {
            engine: Engine::Llc { llc, args },
            target,
            duties: pass.duties(),
            verifies: true,
            ir: None,
            module: None,
        }
    }

    /// For functions that refer to the embedded IR of their [`waveproof_mir::Module`].
    pub fn with_ir(&self, ir: Option<&str>) -> Judge {
        Judge { ir: ir.map(Arc::from), module: ir.map(IrModule::read).map(Arc::new), ..self.clone() }
    }

    /// Only for [`Judge::decide`], with IR that has been read already.
    pub(crate) fn with_module(self, module: Option<Arc<IrModule>>) -> Judge {
        Judge { module, ..self }
    }

    /// For a pass in a real compile, where its place tells more than its name.
    pub(crate) fn with_duties(self, more: Duties) -> Judge {
        Judge { duties: self.duties | more, ..self }
    }

    /// Leaves out `llc`'s verifier of outputs, which ends the process at each invalid one.
    pub fn unverified(&self) -> Judge {
        Judge { verifies: false, ..self.clone() }
    }

    /// See [`Llc::impatient`].
    pub fn impatient(&self, start: Duration) -> Judge {
        self.with_llc(|llc| llc.impatient(start))
    }

    /// See [`Llc::hasty`].
    pub fn hasty(&self) -> Judge {
        self.with_llc(Llc::hasty)
    }

    fn with_llc(&self, change: impl FnOnce(Llc) -> Llc) -> Judge {
        let Engine::Llc { llc, args } = self.engine.clone() else { return self.clone() };
        Judge { engine: Engine::Llc { llc: change(llc), args }, ..self.clone() }
    }

    /// With the release of `llc`, if one runs the pass.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Fails now if `llc` does not know the pass or the target.
    pub fn probe(&self) -> Result<(), JudgeError> {
        if let Engine::Llc { llc, args } = &self.engine {
            Batch::probe(llc, args)?;
        }
        Ok(())
    }

    /// Fails if `llc` takes longer than `limit` on no function at all.
    pub fn starts_within(&self, limit: Duration) -> Result<(), JudgeError> {
        if let Engine::Llc { llc, args } = &self.engine {
            Batch::starts_within(llc, args, limit)?;
        }
        Ok(())
    }

    pub fn llc(&self) -> Option<&Llc> {
        if let Engine::Llc { llc, .. } = &self.engine { Some(llc) } else { None }
    }

    /// Runs the pass, and gives one result for each function. Names may repeat. A result depends on its function
    /// and on `seed`, which only a pass in this process uses, and not on the rest of the batch.
    pub fn transform(&self, functions: &[Function], seed: u64) -> Result<Vec<Transformed>, JudgeError> {
        if let Engine::InProcess(pass) = &self.engine {
            return Ok(functions.iter().map(|function| self.run_in_process(&**pass, function, seed)).collect());
        }
        let mut names = HashSet::new();
        if functions.iter().all(|function| names.insert(&function.name)) {
            return self.transform_units(&functions.iter().map(Unit::printed).collect::<Vec<_>>(), seed);
        }
        if self.ir.is_some() {
            let alone = functions.iter().map(|function| self.transform_units(&[Unit::printed(function)], seed));
            return Ok(alone.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect());
        }
        let rename = |(index, function): (usize, &Function)| Function { name: format!("f{index}"), ..function.clone() };
        let mut results = self.transform(&functions.iter().enumerate().map(rename).collect::<Vec<_>>(), seed)?;
        for (result, function) in results.iter_mut().zip(functions) {
            if let Transformed::Changed(after) | Transformed::Invalid { after: Some(after), .. } = result {
                after.name.clone_from(&function.name);
            }
        }
        Ok(results)
    }

    pub(crate) fn transform_units(&self, units: &[Unit], seed: u64) -> Result<Vec<Transformed>, JudgeError> {
        match &self.engine {
            Engine::Llc { llc, args } => {
                let results = Batch::run(llc, args, self.ir.as_deref(), units, self.verifies)?.into_iter().zip(units);
                let is_same = |before: &Function, after: &Function| {
                    pair::is_reprinted(before, after, &target_of(before, &self.target), self.module.as_deref())
                };
                let settle = |(result, unit): (_, &Unit)| match result {
                    Transformed::Changed(after) if is_same(unit.function, &after) => Transformed::Unchanged,
                    result => result,
                };
                Ok(results.map(settle).collect())
            }
            Engine::InProcess(pass) => {
                Ok(units.iter().map(|unit| self.run_in_process(&**pass, unit.function, seed)).collect())
            }
        }
    }

    fn run_in_process(&self, pass: &dyn Pass, before: &Function, seed: u64) -> Transformed {
        let target = pair::target_of(before, &self.target);
        let mut after = before.clone();
        let result = match catch_unwind(AssertUnwindSafe(|| pass.run(&mut after, &target, seed))) {
            Err(panic) => {
                let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                Transformed::Crashed { reason: format!("panic: {}", message.unwrap_or("no message")) }
            }
            Ok(()) if pair::is_same(before, &after, &target, self.module.as_deref()) => return Transformed::Unchanged,
            Ok(()) => match pair::illegality(&after, &target) {
                Some(reason) => Transformed::Invalid { after: Some(after), reason },
                None => return Transformed::Changed(after),
            },
        };
        pair::illegality(before, &target).map_or(result, |reason| Transformed::Rejected { reason })
    }

    /// The verdict on what [`Judge::transform`] made of `before`. Only a result with an output costs a proof.
    pub fn decide(&self, prover: &mut Prover, before: &Function, result: &Transformed) -> Outcome {
        pair::decide(
            prover,
            before,
            result,
            Setting { target: &self.target, module: self.module.as_deref(), duties: self.duties },
        )
    }

    /// Transforms and decides each function.
    pub fn judge(&self, prover: &mut Prover, functions: &[Function], seed: u64) -> Result<Vec<Judged>, JudgeError> {
        let results = functions.iter().zip(self.transform(functions, seed)?);
        let judge = |(before, result): (&Function, Transformed)| Judged {
            outcome: self.decide(prover, before, &result),
            after: result.into_after(),
        };
        Ok(results.map(judge).collect())
    }
}
