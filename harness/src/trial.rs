//! One pass on one target, and the way from a failing function to a finding.

use waveproof_isa::target::{Target, TargetError};
use waveproof_mir::{Function, Module, ParseError, module_text};
use waveproof_smt::{Options, Outcome, Prover};

use crate::finding::{self, Finding, Record, Release};
use crate::judge::{Judge, JudgeError, Transformed};
use crate::llc::{Llc, LlcError};
use crate::store::StoreError;
use crate::{cause, reduce};

/// What stops a campaign, a reduction or a replay.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Judge(#[from] JudgeError),
    #[error(transparent)]
    Llc(#[from] LlcError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error("{0}")]
    Usage(String),
}

/// A function on which a pass went wrong. Both sides name their virtual registers alike.
#[derive(Clone)]
pub(crate) struct Failure {
    pub before: Function,
    pub after: Option<Function>,
    pub outcome: Outcome,
}

#[derive(Clone)]
pub struct Trial {
    pass: String,
    pub(crate) judge: Judge,
    options: Options,
    ir: Option<String>,
}

impl Trial {
    /// `pass` is the name under which findings are filed.
    pub fn new(pass: impl ToString, judge: Judge, options: Options) -> Trial {
        Trial { pass: pass.to_string(), judge, options, ir: None }
    }

    pub(crate) fn with_ir(&self, ir: Option<&str>) -> Trial {
        Trial { judge: self.judge.with_ir(ir), ir: ir.map(str::to_owned), ..self.clone() }
    }

    pub(crate) fn target(&self) -> &Target {
        self.judge.target()
    }

    /// A built-in pass always gets the same seed, so that its input alone reproduces a finding.
    pub(crate) fn transform(&self, functions: &[Function]) -> Result<Vec<Transformed>, JudgeError> {
        self.judge.transform(functions, 0)
    }

    /// A prover that takes the first counterexample it meets.
    pub(crate) fn quick_prover(&self) -> Prover {
        let mut options = self.options.clone();
        options.minimize = false;
        Prover::new(options)
    }

    /// What becomes of one function, which need not be a failure.
    pub(crate) fn attempt(&self, function: &Function) -> Result<Failure, JudgeError> {
        let result = self.transform(std::slice::from_ref(function))?.remove(0);
        let outcome = self.judge.decide(&mut Prover::new(self.options.clone()), function, &result);
        Ok(Failure { before: function.clone(), after: result.into_after(), outcome })
    }

    /// The first function of `module` that fails, reduced; of those called `name`, if it is given. Otherwise, the
    /// outcome of each.
    pub fn reduce(&self, module: &Module, name: Option<&str>) -> Result<Result<Finding, Vec<Outcome>>, JudgeError> {
        let whole = self.with_ir(module.ir.as_deref());
        let wanted = module.functions.iter().filter(|function| name.is_none_or(|name| name == function.name));
        let mut functions: Vec<Function> = wanted.cloned().collect();
        functions.iter_mut().for_each(reduce::renumber);
        let (mut prover, mut outcomes) = (self.quick_prover(), Vec::new());
        for (result, before) in whole.transform(&functions)?.into_iter().zip(functions) {
            let outcome = whole.judge.decide(&mut prover, &before, &result);
            if !outcome.verdict.is_alarm() {
                outcomes.push(outcome);
                continue;
            }
            // Without the IR the file is shorter, and candidates can share a run of `llc`.
            let bare = self.attempt(&before).ok().filter(|bare| bare.outcome.verdict == outcome.verdict);
            let with_ir = Failure { before, after: result.into_after(), outcome };
            let (trial, mut failure) = bare.map_or((&whole, with_ir), |bare| (self, bare));
            reduce::reduce(trial, std::slice::from_mut(&mut failure), &|| false)?;
            return Ok(Ok(trial.finding(trial.polished(failure))));
        }
        Ok(Err(outcomes))
    }

    /// The same failure, with the smallest counterexample that the prover finds.
    pub(crate) fn polished(&self, failure: Failure) -> Failure {
        let Some(after) = failure.after.clone().filter(|_| failure.outcome.counterexample.is_some()) else {
            return failure;
        };
        let mut prover = Prover::new(self.options.clone());
        let outcome = self.judge.decide(&mut prover, &failure.before, &Transformed::Changed(after));
        if outcome.verdict == failure.outcome.verdict { Failure { outcome, ..failure } } else { failure }
    }

    pub(crate) fn finding(&self, Failure { before, after, outcome }: Failure) -> Finding {
        let target = self.target();
        let cause = cause::describe(&before, after.as_ref(), &outcome, target);
        let text = |function| module_text(self.ir.as_deref(), [function].into_iter());
        let record = Record {
            id: finding::id(&self.pass, outcome.verdict, &cause),
            cause,
            title: None,
            function: before.name.clone(),
            pass: self.pass.clone(),
            mcpu: target.cpu().map(str::to_owned),
            mtriple: target.mtriple().to_owned(),
            mattr: target.mattr().to_owned(),
            releases: self.judge.llc().map(|llc| (Release(llc.release()), outcome.verdict)).into_iter().collect(),
            instructions: before.instrs().count(),
            opcodes: cause::rewritten_opcodes(&before, after.as_ref()),
            hits: 0,
            first_seen: 0,
            outcome: Outcome { step: None, ..outcome },
        };
        Finding { record, before: self.run_line() + &text(&before), after: after.as_ref().map(text) }
    }

    fn run_line(&self) -> String {
        let (pass, flags) = (&self.pass, Llc::target_args(self.target()));
        if self.judge.llc().is_some() {
            format!("# RUN: llc {} -run-pass={pass} -verify-machineinstrs -o - %s\n", flags.join(" "))
        } else if pass.starts_with("builtin:") {
            format!("# RUN: waveproof validate %s --pass={pass} -{}\n", flags.join(" -"))
        } else {
            String::new()
        }
    }
}
