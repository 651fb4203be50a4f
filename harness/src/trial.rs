//! One pass on one target, and the way from a failing function to a finding.

use std::panic::{AssertUnwindSafe, catch_unwind};

use waveproof_isa::legality;
use waveproof_isa::target::{Target, TargetError};
use waveproof_mir::{Function, Instr, ParseError, module_text};
use waveproof_refine::{Outcome, Step, Verdict};
use waveproof_search::{Options, Prover};

use crate::cause;
use crate::finding::{self, Finding, Record, Release};
use crate::store::StoreError;
use waveproof_driver::judge::{Judge, JudgeError, Transformed};
use waveproof_driver::llc::{Llc, LlcError};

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

    /// Like [`Trial::transform`], with our own rules in place of `llc`'s verifier. They find fewer invalid outputs, but
    /// each costs nothing, where the verifier costs a start of `llc`.
    pub(crate) fn screen(&self, functions: &[Function]) -> Result<Vec<Transformed>, JudgeError> {
        let results = self.judge.unverified().transform(functions, 0)?;
        if self.judge.llc().is_none() {
            return Ok(results);
        }
        Ok(results.into_iter().zip(functions).map(|(result, before)| self.by_own_rules(before, result)).collect())
    }

    /// `result`, or what our own rules say against it.
    pub(crate) fn by_own_rules(&self, before: &Function, result: Transformed) -> Transformed {
        match result.after().and_then(|after| self.violation(after)) {
            Some((_, reason)) if self.violation(before).is_none() => {
                Transformed::Invalid { after: result.into_after(), reason }
            }
            _ => result,
        }
    }

    /// The first instruction that breaks one of our own rules, and the rule.
    pub(crate) fn violation<'f>(&'f self, function: &'f Function) -> Option<(&'f Instr, String)> {
        let found = legality::violations(function, self.target()).next().or_else(|| legality::killed_use(function));
        found.map(|(instr, violation)| (instr, violation.to_string()))
    }

    /// Whether [`Trial::screen`] is enough to see this failure.
    pub(crate) fn shows_on_screen(&self, Failure { after, outcome, .. }: &Failure) -> bool {
        let violation = || after.as_ref().and_then(|after| self.violation(after)).map(|(_, reason)| reason);
        outcome.verdict == Verdict::Refuted || (outcome.verdict == Verdict::Invalid && violation() == outcome.reason)
    }

    /// A fault in the prover costs one function, not the campaign.
    pub(crate) fn decide(&self, prover: &mut Prover, before: &Function, result: &Transformed) -> Outcome {
        catch_unwind(AssertUnwindSafe(|| self.judge.decide(prover, before, result))).unwrap_or_else(|_| {
            *prover = self.quick_prover();
            Outcome::because(Verdict::Unknown, "internal error: the prover panicked")
        })
    }

    /// A prover that takes the first counterexample it meets.
    pub(crate) fn quick_prover(&self) -> Prover {
        let mut options = self.options.clone();
        options.minimize = false;
        Prover::new(options)
    }

    /// A prover for the smaller forms of a failure. Where random tests found the failure they find it in those too, and
    /// the solver would only spend its time proving the forms that have lost it.
    pub(crate) fn prover_for(&self, failure: &Outcome) -> Prover {
        let mut options = self.options.clone();
        options.minimize = false;
        if failure.verdict != Verdict::Refuted || failure.step == Some(Step::Testing) {
            options.resource_limit = 0;
        }
        Prover::new(options)
    }

    /// What becomes of one function, which need not be a failure.
    pub(crate) fn attempt(&self, function: &Function) -> Result<Failure, JudgeError> {
        let result = self.transform(std::slice::from_ref(function))?.remove(0);
        let outcome = self.decide(&mut Prover::new(self.options.clone()), function, &result);
        Ok(Failure { before: function.clone(), after: result.into_after(), outcome })
    }

    /// The same failure, with the smallest counterexample that the prover finds, or in the words of `llc`'s verifier.
    pub(crate) fn polished(&self, failure: Failure) -> Failure {
        if failure.outcome.verdict == Verdict::Invalid && self.judge.llc().is_some() && self.shows_on_screen(&failure) {
            let verified = self.attempt(&failure.before).ok();
            return verified.filter(|verified| verified.outcome.verdict.is_alarm()).unwrap_or(failure);
        }
        let Some(after) = failure.after.clone().filter(|_| failure.outcome.counterexample.is_some()) else {
            return failure;
        };
        let mut prover = Prover::new(self.options.clone());
        let outcome = self.decide(&mut prover, &failure.before, &Transformed::Changed(after));
        if outcome.verdict == failure.outcome.verdict { Failure { outcome, ..failure } } else { failure }
    }

    pub(crate) fn finding(&self, Failure { before, after, outcome }: Failure) -> Finding {
        let target = self.target();
        let cause = cause::describe(&before, after.as_ref(), &outcome, target);
        let text = |function| module_text(self.ir.as_deref(), [function].into_iter());
        let version = |llc: &Llc| Some((Release(llc.release()), finding::version(llc).ok()?));
        let record = Record {
            id: finding::id(&self.pass, outcome.verdict, &cause),
            cause,
            title: None,
            function: before.name.clone(),
            pass: self.pass.clone(),
            stage: None,
            llc_flags: None,
            mcpu: target.cpu().map(str::to_owned),
            mtriple: target.mtriple().to_owned(),
            mattr: target.mattr().to_owned(),
            releases: self.judge.llc().map(|llc| (Release(llc.release()), outcome.verdict)).into_iter().collect(),
            versions: self.judge.llc().and_then(version).into_iter().collect(),
            builds: Vec::new(),
            instructions: before.instrs().count(),
            opcodes: cause::rewritten_opcodes(&before, after.as_ref()),
            hits: 0,
            first_seen: 0,
            outcome: Outcome { step: None, ..outcome },
        };
        let (before, after) = (self.run_line() + &text(&before), after.as_ref().map(text));
        Finding { record, before, after, input: None, assembly: None, backtrace: None }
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
