//! Finds the machine pass that miscompiles an IR module, by a verdict on each step of its [`Trace`].

use rayon::prelude::*;
use waveproof_mir::Source;
use waveproof_refine::{Outcome, Verdict};
use waveproof_search::{Options, Prover};

use crate::judge::{Judge, PassSpec, Transformed};
use crate::llc::LlcError;
use crate::record::Record;
use crate::trace::{Compile, Crash, Pair, PassRun, Stage, Step, Trace};

/// What to check. An empty list stands for all.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    pub functions: &'a [String],
    pub passes: &'a [String],
}

impl Scope<'_> {
    fn has_function(&self, name: &str) -> bool {
        self.functions.is_empty() || self.functions.iter().any(|function| function == name)
    }

    fn has_run(&self, run: &PassRun) -> bool {
        run.stage == Stage::Machine && (self.passes.is_empty() || self.passes.contains(&run.pass))
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BlameError {
    #[error(transparent)]
    Llc(#[from] LlcError),
    #[error("{file}: no function `{name}` is compiled")]
    NoFunction { file: String, name: String },
    #[error("no machine pass `{name}` runs in this compile; these do: {known}")]
    NoPass { name: String, known: String },
}

/// A verdict on one step, or on a function that has no step to give one on.
pub struct Blamed {
    pub record: Record,
    pub run: Option<PassRun>,
    pub pair: Option<Pair>,
}

/// A compile whose steps can be checked.
pub struct Blame<'a> {
    compile: &'a Compile<'a>,
    scope: Scope<'a>,
    trace: Trace,
}

impl<'a> Blame<'a> {
    pub fn new(compile: &'a Compile<'a>, scope: Scope<'a>) -> Result<Blame<'a>, BlameError> {
        let blame = Blame { compile, scope, trace: compile.trace()? };
        let functions = blame.functions();
        if let Some(name) = scope.functions.iter().find(|name| !functions.contains(name)) {
            return Err(BlameError::NoFunction { file: compile.file.to_owned(), name: name.clone() });
        }
        let runs = blame.trace.passes().iter().filter(|run| run.stage == Stage::Machine && run.instance == 0);
        let known: Vec<&str> = runs.map(|run| run.pass.as_str()).filter(|pass| !pass.contains(' ')).collect();
        match scope.passes.iter().find(|name| !known.contains(&name.as_str())) {
            Some(name) if blame.trace.crash.is_none() => {
                Err(BlameError::NoPass { name: name.clone(), known: known.join(", ") })
            }
            _ => Ok(blame),
        }
    }

    /// Those in scope, in the order of the compile. After a crash, those that it did not reach come last.
    pub fn functions(&self) -> Vec<String> {
        let mut names: Vec<String> = self.trace.functions().map(str::to_owned).collect();
        // IR passes may drop a function, and the MIR's own module shows which are left.
        let ir = self.trace.ir().map_or(self.compile.ir, |ir| ir);
        let is_dumped: std::collections::HashSet<_> = self.trace.functions().collect();
        names.extend(Source::defined_in(ir).into_iter().filter(|name| !is_dumped.contains(name.as_str())));
        names.retain(|name| self.scope.has_function(name));
        names
    }

    /// The verdicts on one function, in pipeline order. There is at least one.
    pub fn check(&self, name: &str, options: &Options) -> Vec<Blamed> {
        let (steps, gap) = match self.trace.history(name) {
            Ok(history) => (history.steps, history.gap),
            Err(gap) => (Vec::new(), Some(gap)),
        };
        let steps: Vec<Step> = steps.into_iter().filter(|step| self.scope.has_run(&step.run)).collect();
        let shows_gap = steps.iter().any(|step| step.pair.as_ref().err() == gap.as_ref());
        let check = |prover: &mut Prover, step| self.check_step(prover, name, step);
        let mut all: Vec<Blamed> = steps.into_par_iter().map_init(|| Prover::new(options.clone()), check).collect();
        let invalid = self.trace.invalid.as_ref().filter(|it| it.function == name);
        // The verifier may reject what no step in scope made, such as the selector's output.
        if let Some(invalid) = invalid.filter(|_| self.scope.passes.is_empty())
            && let Some(run) = self.trace.passes().get(invalid.position)
            && !all.iter().any(|it| it.run.as_ref() == Some(run))
        {
            let at = all.partition_point(|it| it.run.as_ref().is_some_and(|it| it.position < run.position));
            let outcome = Outcome::because(Verdict::Invalid, &invalid.complaint);
            all.insert(at, self.blamed(name, outcome, Some(run.clone()), None));
        }
        match (self.trace.crash.as_ref().filter(|crash| crash.function == name), gap) {
            (Some(Crash { pass, reason, .. }), _) => {
                let crashed = self.blamed(name, Outcome::because(Verdict::Crashed, reason), None, None);
                all.push(Blamed { record: crashed.record.with_pass(pass), ..crashed });
            }
            (None, Some(gap)) if !shows_gap => {
                all.push(self.blamed(name, Outcome::because(Verdict::Unsupported, gap), None, None));
            }
            _ if all.is_empty() => all.push(self.blamed(name, Outcome::new(Verdict::Unchanged), None, None)),
            _ => {}
        }
        all
    }

    fn check_step(&self, prover: &mut Prover, name: &str, Step { run, pair }: Step) -> Blamed {
        let invalid = self.trace.invalid.as_ref().filter(|it| it.function == name && it.position == run.position);
        let outcome = match (&pair, invalid) {
            (Err(_), Some(invalid)) => Outcome::because(Verdict::Invalid, &invalid.complaint),
            (Err(gap), None) => Outcome::because(Verdict::Unsupported, gap),
            (Ok(Pair { before, after, ir }), _) => {
                let (llc, pass) = (self.compile.llc.clone(), PassSpec::Llc(run.pass.clone()));
                let judge = Judge::of_llc(llc, &pass, Vec::new(), self.compile.target).with_ir(ir.as_deref());
                let after = (**after).clone();
                let result = match invalid {
                    Some(invalid) => Transformed::Invalid { after: Some(after), reason: invalid.complaint.clone() },
                    None => Transformed::Changed(after),
                };
                let outcome = judge.decide(prover, before, &result);
                // A real function that shows nothing needs no stronger test: every goal of it has been met.
                if outcome.verdict == Verdict::Vacuous {
                    Outcome { verdict: Verdict::Proved, ..outcome }
                } else {
                    outcome
                }
            }
        };
        self.blamed(name, outcome, Some(run), pair.ok())
    }

    fn blamed(&self, name: &str, outcome: Outcome, run: Option<PassRun>, pair: Option<Pair>) -> Blamed {
        let stage = run.as_ref().map_or(Stage::Machine, |run| run.stage);
        let mut record = Record::new(self.compile.file, name, self.compile.target, outcome).with("stage", stage.name());
        if let Some(run) = &run {
            record = record.with_pass(&run.pass).with("instance", run.instance);
        }
        Blamed { record, run, pair }
    }
}
