//! One verdict for the whole compile of each function.
//!
//! The IR is held against the finished code in one step. Only where that gives no proof is the compile followed step
//! by step: to prove it that way, to name the guilty step, or to say which steps are open.

mod crash;
mod fallback;
mod fold;
mod front;
mod inline;
mod poison;
mod translation;

use std::collections::HashSet;
use std::sync::Arc;

pub(crate) use front::{Front, IR_PASSES, Link};
pub use translation::{Compiled, Translation};

use rayon::prelude::*;
use waveproof_mir::{Function, Source};
use waveproof_refine::{Outcome, SOLVER_LIMIT, Verdict};
use waveproof_search::{Options, Prover};

use crate::blame::{Blame, BlameError, Blamed, Scope};
use crate::record::Record;
use crate::trace::{Compile, Gap, Pair, Snapshot, Stage};

/// The field of a record which says that LLVM's constant folder gives the IR's side of the counterexample too.
pub(crate) const FOLDED: &str = "confirmed_by_folder";

/// By how much the solver's limit is cut for steps that are not likely to matter.
const THRIFT: u32 = 20;

/// When a compile is followed step by step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steps {
    Never,
    /// To name the guilty step.
    OnAlarm,
    WithoutProof,
}

/// Is called once for each function that is done.
pub type Tick<'a> = &'a (dyn Fn() + Sync);

/// The verdict on one function.
pub struct Proved {
    pub record: Record,
    /// The translated IR and the finished code.
    pub whole: Option<Pair>,
    /// For an alarm: the first step at fault.
    pub guilty: Option<Blamed>,
    /// The IR against the finished code gave no verdict, so that any is owed to the steps of the compile.
    pub needs_steps: bool,
}

impl From<Record> for Proved {
    fn from(record: Record) -> Proved {
        Proved { record, whole: None, guilty: None, needs_steps: false }
    }
}

/// A compile whose functions can be checked.
pub struct Proof<'a> {
    compile: &'a Compile<'a>,
    translation: Arc<Translation>,
    /// An error if `llc` crashed.
    finished: Result<Arc<Snapshot>, Gap>,
    /// The functions that GlobalISel was asked for and could not compile.
    declined: HashSet<String>,
    /// The functions that are left in the IR at the end.
    kept: Option<HashSet<String>>,
    /// The steps up to a crash.
    crashed: Option<Blame<'a>>,
}

impl<'a> Proof<'a> {
    /// Runs `llc` twice. It is an error if `llc` refuses the module.
    pub fn new(compile: &'a Compile<'a>) -> Result<Proof<'a>, BlameError> {
        let mut proof = Proof::unfollowed(compile)?;
        if proof.finished.is_err() {
            proof.crashed = Some(proof.follow(&[])?);
        }
        Ok(proof)
    }

    /// `None` if the translation or the compile does not come to its end, which spares the search for the step that fails.
    pub fn unless_it_fails(compile: &'a Compile<'a>) -> Result<Option<Proof<'a>>, BlameError> {
        Ok(Some(Proof::unfollowed(compile)?).filter(|proof| proof.finished.is_ok() && proof.translation.ir().is_some()))
    }

    fn unfollowed(compile: &'a Compile<'a>) -> Result<Proof<'a>, BlameError> {
        let stop = compile.llc.last_stop();
        let (translation, compiled) =
            rayon::join(|| compile.translate(compile.ir), || fallback::run(compile, &[&stop, "-simplify-mir"]));
        let (translation, (compiled, declined)) = (Arc::new(translation?), compiled?);
        let mut proof =
            Proof { compile, translation, finished: Err(compiled.complaint()), declined, kept: None, crashed: None };
        if compiled.status.success() && compiled.stdout.contains("\nname:") {
            let finished = Snapshot::new(&compiled.stdout, stop);
            proof.kept = finished.ir.as_deref().map(|ir| Source::defined_in(ir).into_iter().collect());
            proof.finished = Ok(finished.into());
        }
        Ok(proof)
    }

    fn follow(&self, functions: &[String]) -> Result<Blame<'a>, BlameError> {
        let finished = self.finished.as_ref().ok().filter(|_| self.declined.is_empty());
        let trace = self.compile.trace_of(functions, finished)?;
        Ok(Blame::of_trace(self.compile, Scope::default(), trace).with_translation(self.translation.clone()))
    }

    /// Those that the module defines, in its order.
    pub fn functions(&self) -> Vec<String> {
        Source::defined_in(self.translation.ir().map_or(self.compile.ir, |ir| ir))
    }

    /// The finished code of a function.
    pub fn code(&self, name: &str) -> Result<Function, Gap> {
        self.finished.as_ref().map_err(String::clone)?.function(name)
    }

    pub fn check(&self, name: &str, options: &Options, steps: Steps) -> Proved {
        self.check_each(&[name.to_owned()], options, steps, &|| ()).remove(0)
    }

    /// All are checked in one step first, so that the compile is followed once, and only for those that need it.
    fn check_each(&self, names: &[String], options: &Options, steps: Steps, tick: Tick<'_>) -> Vec<Proved> {
        let is_followed = |name: &str, proved: &Proved| {
            let verdict = proved.record.outcome.verdict;
            let is_wanted = match steps {
                Steps::Never => false,
                Steps::OnAlarm => verdict.is_alarm(),
                Steps::WithoutProof => !verdict.is_accepted(),
            };
            (is_wanted || self.finished.is_err()) && self.without_code(name).is_none()
        };
        let direct = |name: &String| {
            let proved = self.at_once(name, options);
            if !is_followed(name, &proved) {
                tick();
            }
            proved
        };
        let mut all: Vec<Proved> = names.par_iter().map(direct).collect();
        let open = Vec::from_iter(names.iter().zip(&mut all).filter(|(name, proved)| is_followed(name, proved)));
        if open.is_empty() {
            return all;
        }
        let mut followed = None;
        let wanted = Vec::from_iter(open.iter().map(|(name, _)| name.to_string()));
        let blame = self.crashed.as_ref().map_or_else(|| followed.insert(self.follow(&wanted)).as_ref(), Ok);
        open.into_par_iter().for_each(|(name, proved)| {
            match blame {
                Ok(blame) => self.by_steps(blame, name, options, proved),
                Err(error) => {
                    let (verdict, reason) = (Verdict::Unsupported, error.to_string());
                    let all = serde_json::json!([{ "pass": "all passes", "verdict": verdict, "reason": reason }]);
                    proved.record.extra.insert("open".into(), all);
                }
            }
            tick();
        });
        all
    }

    fn without_code(&self, name: &str) -> Option<Outcome> {
        if self.declined.contains(name) {
            return Some(Outcome::because(Verdict::Unsupported, "llc: GlobalISel cannot compile it"));
        }
        let is_dropped = self.kept.as_ref().is_some_and(|kept| !kept.contains(name));
        is_dropped.then(|| Outcome::because(Verdict::Unchanged, "the compile drops it, and emits no code"))
    }

    /// The IR against the finished code.
    fn at_once(&self, name: &str, options: &Options) -> Proved {
        if let Some(outcome) = self.without_code(name) {
            return self.record(name, outcome).into();
        }
        let whole = self.translation.function(name).and_then(|before| {
            Ok(Pair { before: before.into(), after: self.code(name)?.into(), ir: self.translation.ir().cloned() })
        });
        let prover = &mut Prover::new(options.clone());
        let mut outcome = match &whole {
            Ok(pair) => self.check_code(prover, &pair.before, &pair.after),
            Err(gap) => Outcome::because(Verdict::Unsupported, gap),
        };
        let example =
            outcome.counterexample.as_ref().filter(|_| outcome.verdict == Verdict::Refuted && options.minimize);
        let is_confirmed =
            example.and_then(|example| fold::agrees(self.compile, &self.translation, name, example, prover));
        if is_confirmed == Some(false) {
            outcome = Outcome::because(Verdict::Unknown, "LLVM's constant folder and the model disagree about the IR");
        }
        let needs_steps = self.finished.is_ok() && !outcome.verdict.is_alarm() && !outcome.verdict.is_accepted();
        let mut proved = Proved { record: self.record(name, outcome), whole: whole.ok(), guilty: None, needs_steps };
        proved.record.extra.extend((is_confirmed == Some(true)).then(|| (FOLDED.into(), true.into())));
        proved
    }

    /// The verdict on finished code, such as [`Proof::code`] gives, against the translation of its function.
    pub fn check_code(&self, prover: &mut Prover, before: &Function, after: &Function) -> Outcome {
        let module = self.finished.as_ref().ok().and_then(|snapshot| snapshot.module());
        self.translation.check(prover, before, after, Compiled::Wholly(module.map(Arc::as_ref)))
    }

    fn record(&self, name: &str, outcome: Outcome) -> Record {
        Record::new(self.compile.file, name, self.compile.target, outcome)
    }

    fn by_steps(&self, blame: &Blame<'_>, name: &str, options: &Options, proved: &mut Proved) {
        let (direct, verdict) = (proved.record.outcome.clone(), |step: &Blamed| step.record.outcome.verdict);
        let is_wrong = direct.verdict == Verdict::Refuted;
        // With a counterexample in hand, those of the steps need not be small.
        let mut options = options.clone();
        options.minimize &= !is_wrong;
        // What the solver could not do for the whole, it seldom does for a part. And behind an open step, only an alarm
        // can still decide.
        let mut thrifty = options.clone();
        thrifty.resource_limit /= THRIFT;
        let options =
            if direct.reason.as_ref().is_some_and(|why| why.contains(SOLVER_LIMIT)) { &thrifty } else { &options };
        let mut steps = blame.check_until(name, [options, &thrifty], |step| verdict(step) == Verdict::Refuted);
        let guilty = match is_wrong {
            true => first_wrong(&mut steps, || blame.first_wrong(name, options)),
            false => steps.iter().position(|step| verdict(step).is_alarm()).map(|at| steps.remove(at)),
        };
        if let Some(guilty) = guilty {
            let outcome = if is_wrong { direct } else { guilty.record.outcome.clone() };
            let replaced = std::mem::replace(&mut proved.record, guilty.record.clone());
            proved.record.extra.extend(replaced.extra);
            (proved.record.outcome, proved.guilty) = (outcome, Some(guilty));
            return;
        }
        let is_machine = |step: &Blamed| step.stage == Stage::Machine;
        let front = Vec::from_iter(steps.iter().filter(|step| !is_machine(step)));
        if front.len() > 1
            && direct.verdict != Verdict::Unsupported
            && front.iter().any(|step| !verdict(step).is_accepted())
            && front.iter().any(|step| verdict(step) != Verdict::Unknown)
            && let Some(front) = blame.front_at_once(name, options).filter(|step| verdict(step).is_accepted())
        {
            steps.retain(is_machine);
            steps.push(front);
        }
        let open = Vec::from_iter(steps.iter().filter(|step| !verdict(step).is_accepted()).map(|step| &step.record));
        if open.is_empty() && !direct.verdict.is_alarm() {
            return proved.record.outcome = chained(&steps);
        }
        let entry = |record: &&Record| {
            let Outcome { verdict, reason, instruction, .. } = &record.outcome;
            let stage = record.extra.get("stage");
            serde_json::json!({ "pass": record.pass, "stage": stage, "verdict": verdict, "reason": reason, "instruction": instruction })
        };
        proved.record.extra.insert("open".into(), open.iter().map(entry).collect());
    }
}

/// Takes the step that made a function wrong out of `steps`. `bisect` gives the first whose output is refuted against the
/// IR.
fn first_wrong(steps: &mut Vec<Blamed>, bisect: impl FnOnce() -> Option<Blamed>) -> Option<Blamed> {
    let verdict = |step: &Blamed| step.record.outcome.verdict;
    let position = |step: &Blamed| step.run.as_ref().map(|run| run.position);
    let is_open = |step: &Blamed| !verdict(step).is_accepted() && !verdict(step).is_alarm();
    // A step may break a rule long before one changes a value.
    let refuted = steps.iter().position(|step| verdict(step) == Verdict::Refuted);
    // A step that is open may already be wrong, and a later one only bring that to light.
    let found = refuted.is_none_or(|at| steps[..at].iter().any(is_open)).then(bisect).flatten();
    let Some(found) = found.filter(|found| refuted.is_none_or(|at| position(found) < position(&steps[at]))) else {
        return Some(steps.remove(refuted?));
    };
    let proved = steps.iter().position(|step| position(step) == position(&found) && verdict(step).is_accepted());
    Some(proved.and_then(|at| steps[..at].iter().rposition(is_open)).map_or(found, |at| steps.remove(at)))
}

/// The verdict of steps that are all accepted.
fn chained(steps: &[Blamed]) -> Outcome {
    let outcomes = || steps.iter().map(|step| &step.record.outcome);
    let mut assumes = Vec::from_iter(outcomes().flat_map(|outcome| outcome.assumes.iter().copied()));
    assumes.sort_unstable();
    assumes.dedup();
    let bounded = outcomes().find(|outcome| outcome.verdict == Verdict::Bounded).cloned();
    Outcome { assumes, ..bounded.unwrap_or_else(|| Outcome::new(Verdict::Proved)) }
}
