//! One `llc` with one set of flags on one target.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use waveproof_driver::blame::BlameError;
use waveproof_driver::llc::{Fault, Llc, LlcError, Transcript};
use waveproof_driver::prove::{Proof, Proved, Steps};
use waveproof_driver::trace::{Compile, Pair};
use waveproof_generate::ir::syntax::{Function, module_text};
use waveproof_isa::target::{Feature, Target};
use waveproof_refine::{Outcome, Step, Verdict};
use waveproof_search::Options;

use super::{essence, witness};
use crate::cause;
use crate::finding::{self, Finding, INPUT, Record, Release, Stage};

/// Stands for the guilty pass where none is known.
const WHOLE_COMPILE: &str = "llc";
/// It numbers its registers anew, so their values cannot be held against those before it.
const SELECTION_DAG: &str = "amdgpu-isel";
/// Words from the long names of the passes that select instructions.
const SELECTING: [&str; 6] = ["DAG->DAG", "IRTranslator", "Legalize", "Combiner", "RegBank", "InstructionSelect"];

#[derive(Clone)]
pub struct Trial {
    pub(crate) llc: Llc,
    pub(crate) target: Target,
    pub(crate) flags: Vec<String>,
    options: Options,
}

/// What became of one function, and for an alarm which step is at fault.
#[derive(Clone)]
pub(crate) struct Blamed {
    pub outcome: Outcome,
    pub pass: String,
    pub stage: Option<Stage>,
    pair: Option<[Arc<waveproof_mir::Function>; 2]>,
    /// For a pass of GlobalISel, the first opcode whose result it changes.
    first_wrong: Option<String>,
    /// See [`Proved::needs_steps`].
    pub(super) needs_steps: bool,
}

#[derive(Clone)]
pub(crate) struct Failure {
    pub function: Function,
    pub blamed: Blamed,
}

impl Blamed {
    fn of_fault(fault: &Fault) -> Blamed {
        let verdict = if fault.is_crash { Verdict::Crashed } else { Verdict::Unsupported };
        // The node or instruction that is named would make each function a cause of its own.
        let reason = fault.reason.split(": ").next().unwrap_or_default();
        let pass = fault.pass.as_deref().unwrap_or(WHOLE_COMPILE);
        let stage = SELECTING.iter().any(|word| pass.contains(word)).then_some(Stage::Selection);
        Blamed { pass: pass.to_owned(), stage, ..Blamed::of_outcome(Outcome::because(verdict, reason)) }
    }

    /// The instructions that the guilty step was given.
    pub(super) fn size(&self) -> usize {
        self.pair.as_ref().map_or(0, |[before, _]| before.instrs().count())
    }

    fn of_outcome(outcome: Outcome) -> Blamed {
        Blamed {
            outcome,
            pass: WHOLE_COMPILE.to_owned(),
            stage: None,
            pair: None,
            first_wrong: None,
            needs_steps: false,
        }
    }

    fn of_proof(Proved { record, whole, guilty, needs_steps }: Proved) -> Blamed {
        let stage = record.extra.get("stage").and_then(|stage| serde_json::from_value(stage.clone()).ok());
        // Only GlobalISel's passes keep the numbers of registers.
        let own = guilty.as_ref().filter(|_| stage != Some(Stage::Ir) && record.pass.as_deref() != Some(SELECTION_DAG));
        let selects = record.pass.as_deref() == Some("instruction-select");
        let example = own.and_then(|step| step.record.outcome.counterexample.as_ref());
        let first_wrong = example.and_then(|example| witness::first_wrong(example, selects));
        let pair = guilty.and_then(|guilty| guilty.pair).or(whole);
        Blamed {
            first_wrong,
            needs_steps,
            stage,
            pass: record.pass.unwrap_or_else(|| WHOLE_COMPILE.to_owned()),
            outcome: record.outcome,
            pair: pair.map(|Pair { before, after, .. }| [before, after]),
        }
    }
}

/// Sees the index and the result of each function, and may end the batch.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(usize, Blamed) -> Result<ControlFlow<()>, LlcError>;

impl Trial {
    pub fn new(llc: Llc, target: &Target, flags: Vec<String>, options: Options) -> Trial {
        Trial { target: target.with_release(llc.release()), llc, flags, options }
    }

    /// For the smaller forms of a failure. Where random tests found it, the solver would only spend its time proving
    /// the forms that have lost it.
    pub(super) fn for_forms_of(&self, failure: &Outcome) -> Trial {
        let mut trial = self.clone();
        if failure.step == Some(Step::Testing) {
            trial.options.resource_limit = 0;
        }
        trial
    }

    fn arguments(&self) -> Vec<String> {
        [Llc::target_args(&self.target), self.flags.clone()].concat()
    }

    pub(crate) fn transcript(&self, ir: &str) -> Result<Transcript, LlcError> {
        self.llc.transcript(&[self.arguments(), vec!["-o".to_owned(), "-".to_owned()]].concat(), ir)
    }

    /// The first of `functions` that `llc` does not compile, and why.
    pub(super) fn first_fault(&self, functions: &[Function]) -> Result<Option<(usize, Blamed)>, LlcError> {
        let text = module_text(functions.iter());
        let Some(fault) = (!functions.is_empty()).then(|| self.transcript(&text)).transpose()?.and_then(|it| it.fault)
        else {
            return Ok(None);
        };
        if functions.len() == 1 {
            return Ok(Some((0, Blamed::of_fault(&fault))));
        }
        // The passes on IR see all functions before the first is selected, so those before the one named are not clear.
        let named = functions.iter().position(|function| Some(&function.name) == fault.function.as_ref());
        let cuts = named.map_or([functions.len() / 2; 2], |at| [at, at + 1]);
        for part in [0..cuts[0], cuts[0]..cuts[1], cuts[1]..functions.len()] {
            if let Some((at, blamed)) = self.first_fault(&functions[part.clone()])? {
                return Ok(Some((part.start + at, blamed)));
            }
        }
        Ok(None)
    }

    fn compile<'a>(&'a self, ir: &'a str) -> Compile<'a> {
        Compile { llc: &self.llc, target: &self.target, flags: &self.flags, file: INPUT, ir }
    }

    fn unminimized(&self) -> Options {
        let mut options = self.options.clone();
        options.minimize = false;
        options
    }

    /// A fault in the prover costs one function, not the campaign.
    fn decide(proof: &Proof, name: &str, options: &Options, steps: Steps) -> Blamed {
        let panicked =
            |_| Blamed::of_outcome(Outcome::because(Verdict::Unknown, "internal error: the prover panicked"));
        catch_unwind(AssertUnwindSafe(|| proof.check(name, options, steps))).map_or_else(panicked, Blamed::of_proof)
    }

    /// As [`Trial::check`], but `llc` runs once less, so a crash in printing the assembly goes unseen.
    pub(super) fn check_values(&self, functions: &[Function], visit: Visit) -> Result<ControlFlow<()>, LlcError> {
        let (text, options) = (module_text(functions.iter()), self.unminimized());
        let compile = self.compile(&text);
        if let Ok(Some(proof)) = Proof::unless_it_fails(&compile) {
            for (at, function) in functions.iter().enumerate() {
                if visit(at, Trial::decide(&proof, &function.name, &options, Steps::Never))?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            return Ok(ControlFlow::Continue(()));
        }
        self.check(functions, visit)
    }

    /// Holds each function against its finished code, in order. Their names must differ.
    pub(crate) fn check(&self, functions: &[Function], visit: Visit) -> Result<ControlFlow<()>, LlcError> {
        let (mut faults, mut start) = (vec![None; functions.len()], 0);
        while let Some((at, blamed)) = self.first_fault(&functions[start..])? {
            faults[start + at] = Some(blamed);
            start += at + 1;
        }
        self.check_compiled(functions, &faults, 0, visit)
    }

    fn check_compiled(
        &self,
        functions: &[Function],
        faults: &[Option<Blamed>],
        first: usize,
        visit: Visit,
    ) -> Result<ControlFlow<()>, LlcError> {
        let text = module_text(functions.iter().zip(faults).filter(|(_, fault)| fault.is_none()).map(|(it, _)| it));
        let (compile, options) = (self.compile(&text), self.unminimized());
        // One function that fails must not take the verdicts of the others along.
        let proof =
            if functions.len() > 1 { Proof::unless_it_fails(&compile).transpose() } else { Some(Proof::new(&compile)) };
        let proof = match proof {
            Some(Err(BlameError::Llc(error @ (LlcError::Start { .. } | LlcError::Broken { .. })))) => {
                return Err(error);
            }
            Some(proof) if proof.is_ok() || functions.len() == 1 => proof,
            _ => {
                let half = functions.len() / 2;
                return match self.check_compiled(&functions[..half], &faults[..half], first, visit)? {
                    ControlFlow::Break(()) => Ok(ControlFlow::Break(())),
                    _ => self.check_compiled(&functions[half..], &faults[half..], first + half, visit),
                };
            }
        };
        for (at, (function, fault)) in functions.iter().zip(faults).enumerate() {
            let blamed = fault.clone().unwrap_or_else(|| match &proof {
                Ok(proof) => Trial::decide(proof, &function.name, &options, Steps::Never),
                Err(error) => Blamed::of_outcome(Outcome::because(Verdict::Unsupported, error.to_string())),
            });
            if visit(first + at, blamed)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// What `prove` says of one function of `ir`. It is an error if `llc` refuses the module.
    pub(crate) fn blame(&self, ir: &str, name: &str) -> Result<Blamed, LlcError> {
        match self.transcript(ir)?.fault {
            Some(fault) if fault.is_crash => return Ok(Blamed::of_fault(&fault)),
            _ => {}
        }
        let compile = self.compile(ir);
        match Proof::new(&compile) {
            Ok(proof) => Ok(Trial::decide(&proof, name, &self.options, Steps::WithoutProof)),
            Err(BlameError::Llc(error)) => Err(error),
            Err(error) => Ok(Blamed::of_outcome(Outcome::because(Verdict::Unsupported, error.to_string()))),
        }
    }

    /// `None` if the function does not fail on its own.
    pub(crate) fn failure(&self, function: &Function) -> Result<Option<Failure>, LlcError> {
        match self.blame(&module_text([function].into_iter()), &function.name) {
            Ok(blamed) if blamed.outcome.verdict.is_alarm() => Ok(Some(Failure { function: function.clone(), blamed })),
            Ok(_) | Err(LlcError::Refused { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The function as a file, with the command that compiles it.
    pub(crate) fn reproducer(&self, function: &Function) -> String {
        let words: Vec<String> = self.arguments().iter().map(|word| crate::report::shell_word(word)).collect();
        format!("; RUN: llc {} < %s\n\n{}", words.join(" "), module_text([function].into_iter()))
    }

    /// Without 16-bit instructions, SelectionDAG sends all operations on halves through the same conversions.
    fn promotes_half(&self, Failure { function, blamed }: &Failure) -> bool {
        blamed.pass == SELECTION_DAG && !self.target.has(Feature::GFX8) && essence::has_half(function)
    }

    /// Whether its cause is told from something else than the operations that reduction leaves.
    pub(crate) fn is_located(&self, failure: &Failure) -> bool {
        let blamed = &failure.blamed;
        blamed.stage == Some(Stage::Machine) || blamed.first_wrong.is_some() || self.promotes_half(failure)
    }

    pub(crate) fn cause(&self, failure @ Failure { function, blamed }: &Failure) -> String {
        let (outcome, is_dag) = (&blamed.outcome, blamed.pass == SELECTION_DAG);
        match (&blamed.pair, &blamed.first_wrong, outcome.counterexample.as_ref()) {
            (Some([before, after]), ..) if blamed.stage == Some(Stage::Machine) => {
                cause::describe(before, Some(after), outcome, &self.target)
            }
            (_, Some(opcode), Some(_)) => opcode.clone(),
            // A wrong PHI may show only in another lane than the one that is traced.
            (.., Some(_)) if blamed.stage == Some(Stage::Selection) && !is_dag && essence::only_joins(function) => {
                "G_PHI".to_owned()
            }
            (.., Some(example)) if self.promotes_half(failure) => {
                let kind = if witness::makes_nan(example) { "a NaN" } else { "a number" };
                format!("half computed as float ({kind})")
            }
            (.., Some(example)) if is_dag && essence::is_common(function) => match witness::combined(example) {
                Some(instruction) => format!("selected as {instruction}"),
                // A choice among floats has many rewrites, which go wrong on different values.
                None if function.instrs().any(|instr| instr.opcode == "fcmp") => {
                    let symptom = crate::report::symptom(&example.difference, Some(function.result_type()));
                    format!("{} ({symptom})", essence::cause(function, outcome))
                }
                None => essence::cause(function, outcome),
            },
            _ => essence::cause(function, outcome),
        }
    }

    pub(crate) fn finding(&self, failure: Failure) -> Result<Finding, LlcError> {
        let (cause, target) = (self.cause(&failure), &self.target);
        let Failure { function, blamed: Blamed { outcome, pass, stage, pair, .. } } = failure;
        let (input, release) = (self.reproducer(&function), Release(self.llc.release()));
        let assembly = pair.is_some().then(|| self.transcript(&input)).transpose()?;
        let [before, after] = [0, 1].map(|side| pair.as_ref().map(|pair| pair[side].to_string()));
        let record = Record {
            id: finding::id(&pass, outcome.verdict, &cause),
            cause,
            title: None,
            function: function.name.clone(),
            pass,
            stage,
            llc_flags: Some(self.flags.clone()),
            mcpu: target.cpu().map(str::to_owned),
            mtriple: target.mtriple().to_owned(),
            mattr: target.mattr().to_owned(),
            releases: [(release, outcome.verdict)].into(),
            versions: [(release, finding::version(&self.llc)?)].into(),
            builds: Vec::new(),
            instructions: function.instrs().count(),
            opcodes: essence::operations(&function).into_iter().map(str::to_owned).collect(),
            hits: 0,
            first_seen: 0,
            outcome: Outcome { step: None, ..outcome },
        };
        Ok(Finding {
            record,
            before: before.unwrap_or_else(|| format!("# The input is {INPUT}.\n")),
            after,
            input: Some(input),
            assembly: assembly.and_then(|transcript| body(&transcript.output, &function.name)),
            backtrace: None,
        })
    }
}

/// The lines of `assembly` from a function's label to its end.
fn body(assembly: &str, name: &str) -> Option<String> {
    let label = format!("{name}:");
    let lines = assembly.lines().skip_while(|line| !line.starts_with(&label));
    let is_code = |line: &&str| !line.starts_with(".Lfunc_end") && !line.trim_start().starts_with(".section");
    Some(lines.take_while(is_code).map(|line| format!("{}\n", line.trim_end())).collect())
        .filter(|body: &String| !body.is_empty())
}
