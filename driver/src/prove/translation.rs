//! LLVM IR as generic MIR, by LLVM's own translator, and the verdict on code that was compiled from it.

use std::sync::Arc;

use waveproof_isa::abi::{self, Frame, Stage};
use waveproof_isa::alias::IrModule;
use waveproof_isa::generic;
use waveproof_isa::target::{Feature, Target};
use waveproof_mir::{Function, InstrFlags, Operand};
use waveproof_refine::{Duties, NamedValue, Outcome, Setting, Verdict};
use waveproof_search::Prover;

use crate::judge::check_compiled;
use crate::llc::LlcError;
use crate::trace::{Compile, Gap, Snapshot};

const TRANSLATE: [&str; 7] = [
    "-global-isel",
    // A function that cannot be translated is marked, and the others go on.
    "-global-isel-abort=0",
    "-start-before=irtranslator",
    "-stop-after=irtranslator",
    "-simplify-mir",
    // Otherwise it folds constants, and poison among them.
    "-enable-cse-in-irtranslator=false",
    "-verify-machineinstrs=0",
];
/// Flags of the compile that choose or watch its pipeline.
const NOT_FOR_TRANSLATING: [&str; 8] =
    ["global-isel", "enable-new-pm", "new-reg-bank-select", "fast-isel", "verify-", "start-", "stop-", "print-"];
/// The work of a whole compile that its output does not show.
const WHOLE_COMPILE: Duties = (Duties::FINISHES.union(Duties::LOWERS_MEMORY_MODEL))
    .union(Duties::INSERTS_WAITS.union(Duties::LOWERS_HELPERS).union(Duties::COVERS_HAZARDS));

/// A module with no pass run on it.
pub struct Translation {
    snapshot: Result<Snapshot, Gap>,
    target: Target,
    /// `-fp-contract=fast` lets any product be fused.
    fuses_all: bool,
}

/// How far some code has been compiled, with the IR that it refers to.
#[derive(Clone, Copy)]
pub enum Compiled<'a> {
    /// Later passes will believe what it says.
    Partly(Option<&'a IrModule>),
    Wholly(Option<&'a IrModule>),
}

impl Compile<'_> {
    pub fn translate(&self, ir: &str) -> Result<Translation, LlcError> {
        let is_kept =
            |flag: &&String| !NOT_FOR_TRANSLATING.iter().any(|name| flag.trim_start_matches('-').starts_with(name));
        let flags = Vec::from_iter(self.flags.iter().filter(is_kept).cloned());
        let run = |ir: &str| {
            Compile { flags: &flags, ..*self }.run(&TRANSLATE, ir).map(|done| match done.status.success() {
                true => Ok(Snapshot::new(&done.stdout, TRANSLATE[3].to_owned())),
                false => Err(format!("llc cannot translate the module: {}", done.complaint())),
            })
        };
        let first = run(ir)?;
        let amended = first.as_ref().ok().and_then(|first| with_tested_defaults(first.ir.as_deref()?));
        let snapshot = amended.map_or(Ok(first), |amended| run(&amended))?;
        Ok(Translation {
            snapshot,
            target: self.target.with_release(self.llc.release()),
            fuses_all: flags.iter().any(|flag| flag.ends_with("-fp-contract=fast")),
        })
    }
}

impl Translation {
    pub fn ir(&self) -> Option<&Arc<str>> {
        self.snapshot.as_ref().ok()?.ir.as_ref()
    }

    pub fn module(&self) -> Option<&IrModule> {
        Some(self.snapshot.as_ref().ok()?.module()?)
    }

    pub fn function(&self, name: &str) -> Result<Function, Gap> {
        let mut function = self.snapshot.as_ref().map_err(String::clone)?.function(name)?;
        if function.other_keys.iter().any(|(key, value)| *key == "failedISel" && value.trim() == "true") {
            return Err("llc cannot translate the function into generic MIR".to_owned());
        }
        let products = function.blocks.iter_mut().flat_map(|block| &mut block.instrs).filter(|_| self.fuses_all);
        for instr in products.filter(|instr| matches!(instr.opcode.as_str(), "G_FMUL" | "G_FADD" | "G_FSUB")) {
            instr.flags |= InstrFlags::CONTRACT;
        }
        let facts = self.module().and_then(|module| module.facts(name));
        if let Some(promises) = facts.map(|facts| &facts.absolute_values).filter(|all| all.contains(&true)) {
            let instrs = function.blocks.iter_mut().flat_map(|block| &mut block.instrs);
            let all = Vec::from_iter(instrs.filter(|instr| instr.opcode == "G_ABS"));
            if all.len() != promises.len() {
                return Err("the calls of llvm.abs cannot be paired with their translations".to_owned());
            }
            all.into_iter()
                .zip(promises)
                .for_each(|(instr, is_promised)| instr.flags.set(InstrFlags::NSW, *is_promised));
        }
        Ok(function)
    }

    /// Whether `after` refines `before`, which is one of this module's functions.
    pub fn check(&self, prover: &mut Prover, before: &Function, after: &Function, compiled: Compiled<'_>) -> Outcome {
        if self.passes_half_otherwise(before, after) {
            return Outcome::because(
                Verdict::Unsupported,
                "the translator and SelectionDAG pass a half in different ways",
            );
        }
        let mut before = before.clone();
        let facts = self.module().and_then(|module| module.facts(&before.name));
        if facts.is_some_and(|facts| !facts.has_undef) {
            super::poison::mark(&mut before);
        }
        if facts.is_some_and(|facts| facts.returns_halves) {
            super::poison::keep_elements(&mut before);
        }
        let inlined = super::inline::inlined(&before, after, |callee| {
            self.module()?.facts(callee).filter(|facts| !facts.is_replaceable).and_then(|_| self.function(callee).ok())
        });
        let before = inlined.as_ref().unwrap_or(&before);
        let setting =
            |duties| Setting { target: &self.target, module: self.module(), duties: duties | Duties::TRANSLATES };
        let mut outcome = match compiled {
            Compiled::Partly(module) => check_compiled(prover, before, after, setting(Duties::empty()), module),
            Compiled::Wholly(module) => {
                let mut duties = WHOLE_COMPILE;
                let mut operands = after.instrs().flat_map(|instr| &instr.operands);
                duties.set(Duties::PROPAGATES_MASKS, operands.any(|operand| matches!(operand, Operand::RegMask(_))));
                duties.set(
                    Duties::SETS_PRIORITY,
                    before.instrs().all(|instr| generic::name(instr) != "amdgcn.s.setprio"),
                );
                check_compiled(prover, before, &as_it_runs(after), setting(duties), module)
            }
        };
        self.name_arguments(before, &mut outcome);
        // A real function that shows nothing needs no stronger test: every goal of it has been met.
        match outcome.verdict {
            Verdict::Vacuous => Outcome { verdict: Verdict::Proved, reason: None, ..outcome },
            _ => outcome,
        }
    }

    /// Up to LLVM 22, SelectionDAG passes it as a float where there are no 16-bit instructions.
    fn passes_half_otherwise(&self, before: &Function, after: &Function) -> bool {
        let is_old = self.target.release().is_none_or(|release| release <= 22)
            && !self.target.of_function(before).has(Feature::GFX8);
        let is_generic = abi::is_from_global_isel(after) || after.vregs.values().any(|info| info.class == "_");
        is_old
            && !is_generic
            && self.module().and_then(|module| module.facts(&before.name)).is_some_and(|facts| facts.passes_half)
    }

    /// Whether nothing but printing is left to do to `function`, as far as its text shows.
    pub fn is_finished(&self, function: &Function) -> bool {
        Frame::of(function, &self.target).stage == Stage::LaidOut
            && function.instrs().any(|it| it.opcode.starts_with("S_WAIT"))
    }

    /// Puts the IR's arguments, as the lane that differs has them, before a counterexample's registers.
    fn name_arguments(&self, function: &Function, outcome: &mut Outcome) -> Option<()> {
        let (facts, example) = (self.module()?.facts(&function.name)?, outcome.counterexample.as_mut()?);
        let named = |(number, argument): (usize, &waveproof_isa::facts::Argument)| {
            let mut results = example.before.iter().flat_map(|step| &step.results);
            let result = results.find(|result| result.name == format!("%{number}"))?;
            Some(NamedValue { name: format!("argument {}", argument.name), value: result.value.clone() })
        };
        let arguments = Vec::from_iter(facts.arguments.iter().enumerate().filter_map(named));
        example.inputs.splice(..0, arguments);
        Some(())
    }
}

/// The translator leaves out the last test of a `switch` whose default starts with `unreachable`, and with it the
/// undefined behaviour. So that gets an instruction before it. `ir` is as `llc` prints it.
fn with_tested_defaults(ir: &str) -> Option<String> {
    let starts_with = |line: &str, opcode| line.trim_start().split([' ', ',']).next() == Some(opcode);
    let has = |opcode| ir.lines().any(|line| starts_with(line, opcode));
    let amend = |(number, line)| match starts_with(line, "unreachable") {
        true => format!("  %waveproof.unreached.{number} = add i32 0, 0\n{line}\n"),
        false => format!("{line}\n"),
    };
    (has("switch") && has("unreachable") && !ir.contains("%waveproof.unreached."))
        .then(|| ir.lines().enumerate().map(amend).collect())
}

/// Finished code, without the flags that only passes read.
fn as_it_runs(function: &Function) -> Function {
    let mut function = function.clone();
    for instr in function.blocks.iter_mut().flat_map(|block| &mut block.instrs) {
        instr.flags &= InstrFlags::FRAME_SETUP | InstrFlags::FRAME_DESTROY;
    }
    function.info.iter_mut().for_each(|info| info.no_signed_zeros = false);
    function
}
