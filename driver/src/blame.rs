//! Finds the step that miscompiles an IR module, by a verdict on each step of its [`Trace`].

use std::sync::Arc;

use rayon::prelude::*;
use waveproof_mir::{Function, Source};
use waveproof_refine::{Duties, Outcome, Verdict};
use waveproof_search::{Options, Prover};

use crate::judge::{Judge, PassSpec, Transformed};
use crate::llc::LlcError;
use crate::prove::{Front, IR_PASSES, Link, Translation};
use crate::record::Record;
use crate::trace::{Compile, Crash, Gap, Pair, PassRun, Stage, Step, Trace};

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

    fn has_pass(&self, name: &str) -> bool {
        self.passes.is_empty() || self.passes.iter().any(|pass| pass == name)
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BlameError {
    #[error(transparent)]
    Llc(#[from] LlcError),
    #[error("{file}: no function `{name}` is compiled")]
    NoFunction { file: String, name: String },
    #[error("no pass `{name}` runs in this compile; these do: {known}")]
    NoPass { name: String, known: String },
}

/// A verdict on one step, or on a function that has no step to give one on.
pub struct Blamed {
    pub record: Record,
    pub stage: Stage,
    /// For a step that leaves MIR.
    pub run: Option<PassRun>,
    pub pair: Option<Pair>,
}

/// A compile whose steps can be checked.
pub struct Blame<'a> {
    compile: &'a Compile<'a>,
    scope: Scope<'a>,
    trace: Trace,
    front: Front<'a>,
}

impl<'a> Blame<'a> {
    pub fn new(compile: &'a Compile<'a>, scope: Scope<'a>) -> Result<Blame<'a>, BlameError> {
        let blame = Blame::of_trace(compile, scope, compile.trace_of(scope.functions, None)?);
        let functions = blame.functions();
        if let Some(name) = scope.functions.iter().find(|name| !functions.contains(name)) {
            return Err(BlameError::NoFunction { file: compile.file.to_owned(), name: name.clone() });
        }
        let runs = blame.trace.passes().iter().filter(|run| run.instance == 0);
        let known: Vec<&str> = [IR_PASSES]
            .into_iter()
            .chain(runs.map(|run| run.pass.as_str()))
            .filter(|pass| !pass.contains(' '))
            .collect();
        match scope.passes.iter().find(|name| !known.contains(&name.as_str())) {
            Some(name) if blame.trace.crash.is_none() => {
                Err(BlameError::NoPass { name: name.clone(), known: known.join(", ") })
            }
            _ => Ok(blame),
        }
    }

    pub(crate) fn of_trace(compile: &'a Compile<'a>, scope: Scope<'a>, trace: Trace) -> Blame<'a> {
        Blame { compile, scope, front: Front::new(compile, trace.ir().cloned()), trace }
    }

    pub(crate) fn with_translation(self, source: Arc<Translation>) -> Blame<'a> {
        Blame { front: self.front.with_source(source), ..self }
    }

    pub(crate) fn crash(&self) -> Option<&Crash> {
        self.trace.crash.as_ref()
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
        self.check_until(name, [options; 2], |_| false)
    }

    /// The same, but it may end after a verdict that `is_enough`. The second options are for the steps that come after
    /// one without a proof.
    pub(crate) fn check_until(
        &self,
        name: &str,
        [options, later]: [&Options; 2],
        is_enough: impl Fn(&Blamed) -> bool,
    ) -> Vec<Blamed> {
        let (mut all, steps, gap) = match self.trace.history(name) {
            Ok(history) => (self.check_front(name, history.first, options), history.steps, history.gap),
            Err(gap) => (Vec::new(), Vec::new(), Some(gap)),
        };
        let steps: Vec<Step> = steps.into_iter().filter(|step| self.scope.has_pass(&step.run.pass)).collect();
        let shows_gap = steps.iter().any(|step| step.pair.as_ref().err() == gap.as_ref());
        let check = |prover: &mut Prover, step| self.check_step(prover, name, step);
        for some in steps.chunks(4 * rayon::current_num_threads()) {
            if all.iter().any(&is_enough) {
                return all;
            }
            let options =
                if all.iter().all(|step| step.record.outcome.verdict.is_accepted()) { options } else { later };
            all.par_extend(some.par_iter().cloned().map_init(|| Prover::new(options.clone()), check));
        }
        let invalid = self.trace.invalid.as_ref().filter(|it| it.function == name);
        // The verifier may reject what no step in scope made, such as the selector's output.
        if let Some(invalid) = invalid.filter(|_| self.scope.passes.is_empty())
            && let Some(run) = self.trace.passes().get(invalid.position)
            && !all.iter().any(|it| it.run.as_ref() == Some(run))
        {
            let at = all.partition_point(|it| it.run.as_ref().is_none_or(|it| it.position < run.position));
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

    /// The passes on IR, and what first makes MIR of their output. GlobalISel's translator is trusted.
    fn check_front(&self, name: &str, first: Result<Arc<Function>, Gap>, options: &Options) -> Vec<Blamed> {
        let prover = &mut Prover::new(options.clone());
        let on_ir = self.scope.has_pass(IR_PASSES).then(|| self.front.ir_passes(prover, name));
        let on_ir = on_ir.filter(|link| link.outcome.verdict != Verdict::Unchanged);
        let selector =
            self.trace.passes().first().filter(|run| run.pass != "irtranslator" && self.scope.has_pass(&run.pass));
        let selection = selector.map(|run| {
            let prepared = self.front.prepared();
            self.linked(name, Front::link(prover, &run.pass, &prepared, first, &prepared), Some(run))
        });
        on_ir.map(|link| self.linked(name, link, None)).into_iter().chain(selection).collect()
    }

    /// The function after each step, with the pass that made it.
    fn states(&self, name: &str) -> Vec<(PassRun, Arc<Function>)> {
        let Ok(history) = self.trace.history(name) else { return Vec::new() };
        let first = self.trace.passes().first().cloned().zip(history.first.ok());
        first
            .into_iter()
            .chain(history.steps.into_iter().filter_map(|step| Some((step.run, step.pair.ok()?.after))))
            .collect()
    }

    fn against_source(&self, name: &str, (run, after): &(PassRun, Arc<Function>), options: &Options) -> Blamed {
        let (source, prepared, prover) =
            (self.front.source(), self.front.prepared(), &mut Prover::new(options.clone()));
        self.linked(name, Front::link(prover, &run.pass, &source, Ok(after.clone()), &prepared), Some(run))
    }

    /// All that comes before the machine passes, as one step.
    pub(crate) fn front_at_once(&self, name: &str, options: &Options) -> Option<Blamed> {
        let selected = self.states(name).into_iter().rfind(|(run, _)| run.stage == Stage::Selection)?;
        Some(self.against_source(name, &selected, options))
    }

    /// The first step after which the code is refuted against the IR, for a fault that no step shows by itself.
    pub(crate) fn first_wrong(&self, name: &str, options: &Options) -> Option<Blamed> {
        let (states, options) = (self.states(name), &{
            let mut quick = options.clone();
            quick.minimize = false;
            quick
        });
        let is_right = |state: &_| self.against_source(name, state, options).record.outcome.verdict != Verdict::Refuted;
        let first = states.partition_point(is_right);
        let mut blamed = self.against_source(name, states.get(first)?, options);
        if let Some((pair, earlier)) = blamed.pair.as_mut().zip(first.checked_sub(1)) {
            pair.before = states[earlier].1.clone();
        }
        Some(blamed)
    }

    fn linked(&self, name: &str, Link { pass, instance, outcome, pair }: Link, run: Option<&PassRun>) -> Blamed {
        let stage = run.map_or(Stage::Ir, |run| run.stage);
        let record = Record::new(self.compile.file, name, self.compile.target, outcome).with("stage", stage.name());
        let record = record.with_pass(pass).with("instance", run.map_or(instance, |run| run.instance as usize));
        Blamed { record, stage, run: run.cloned(), pair }
    }

    fn check_step(&self, prover: &mut Prover, name: &str, Step { run, pair }: Step) -> Blamed {
        let invalid = self.trace.invalid.as_ref().filter(|it| it.function == name && it.position == run.position);
        let outcome = match (&pair, invalid) {
            (Err(_), Some(invalid)) => Outcome::because(Verdict::Invalid, &invalid.complaint),
            (Err(gap), None) => Outcome::because(Verdict::Unsupported, gap),
            (Ok(Pair { before, after, ir }), _) => {
                let (llc, pass) = (self.compile.llc.clone(), PassSpec::Llc(run.pass.clone()));
                let judge = Judge::of_llc(llc, &pass, Vec::new(), self.compile.target)
                    .with_module(ir.as_ref().and_then(|ir| self.trace.module(ir)));
                let judge = judge.with_duties(self.duties_at(&run));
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

    fn duties_at(&self, run: &PassRun) -> Duties {
        let inserts_waits = |run: &PassRun| PassSpec::Llc(run.pass.clone()).duties().contains(Duties::INSERTS_WAITS);
        let mut duties = Duties::empty();
        duties.set(Duties::SELECTS, run.stage == Stage::Selection);
        duties.set(Duties::FOLLOWS_WAITS, self.trace.passes()[..run.position].iter().any(inserts_waits));
        duties
    }

    fn blamed(&self, name: &str, outcome: Outcome, run: Option<PassRun>, pair: Option<Pair>) -> Blamed {
        let stage = run.as_ref().map_or(Stage::Machine, |run| run.stage);
        let mut record = Record::new(self.compile.file, name, self.compile.target, outcome).with("stage", stage.name());
        if let Some(run) = &run {
            record = record.with_pass(&run.pass).with("instance", run.instance);
        }
        Blamed { record, stage, run, pair }
    }
}
