//! The steps of a compile before its machine passes: the passes on IR, and instruction selection.
//!
//! The IR at each point is translated into generic MIR. All the passes on IR are first taken as one step, and are told
//! apart only where that step is refuted.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use waveproof_mir::{Function, Source};
use waveproof_refine::{Outcome, Verdict, is_identical};
use waveproof_search::Prover;

use super::{Compiled, Translation};
use crate::trace::{Compile, Gap, Pair};

/// The name of the step that stands for all passes on IR.
pub(crate) const IR_PASSES: &str = "ir-passes";

type Translated = Result<Arc<Translation>, Gap>;

/// A pass on IR, and how often it has run before.
type IrRun = (String, usize);

/// A verdict on one step.
pub(crate) struct Link {
    pub pass: String,
    pub instance: usize,
    pub outcome: Outcome,
    pub pair: Option<Pair>,
}

pub(crate) struct Front<'a> {
    compile: &'a Compile<'a>,
    /// The IR as instruction selection saw it.
    prepared_ir: Option<Arc<str>>,
    source: OnceLock<Translated>,
    prepared: OnceLock<Translated>,
    runs: OnceLock<Vec<IrRun>>,
    /// After each of those.
    between: Mutex<HashMap<usize, Translated>>,
}

impl<'a> Front<'a> {
    pub fn new(compile: &'a Compile<'a>, prepared_ir: Option<Arc<str>>) -> Front<'a> {
        let (source, prepared, runs, between) = Default::default();
        Front { compile, prepared_ir, source, prepared, runs, between }
    }

    pub fn with_source(self, source: Arc<Translation>) -> Front<'a> {
        Front { source: Ok(source).into(), ..self }
    }

    fn translate(&self, ir: &str) -> Translated {
        self.compile.translate(ir).map(Arc::new).map_err(|error| error.to_string())
    }

    pub fn source(&self) -> Translated {
        self.source.get_or_init(|| self.translate(self.compile.ir)).clone()
    }

    pub fn prepared(&self) -> Translated {
        let ir = || self.prepared_ir.as_deref().ok_or("llc did not get far enough to print MIR");
        self.prepared.get_or_init(|| self.translate(ir()?)).clone()
    }

    /// `from`'s translation of the function against `after`, which refers to the IR of `to`.
    pub fn link(
        prover: &mut Prover,
        pass: &str,
        from: &Translated,
        after: Result<Arc<Function>, Gap>,
        to: &Translated,
    ) -> Link {
        let checked = from.clone().and_then(|from| {
            let after = after?;
            let before = from.function(&after.name)?;
            let module = to.as_ref().ok().and_then(|to| to.module());
            let is_same = is_identical(&before, &after) && before.instrs().all(|instr| instr.mem.is_empty());
            let outcome = match is_same {
                true => Outcome::new(Verdict::Unchanged),
                false => from.check(prover, &before, &after, Compiled::Partly(module)),
            };
            Ok((outcome, Some(Pair { before: before.into(), after, ir: from.ir().cloned() })))
        });
        let (outcome, pair) = checked.unwrap_or_else(|gap| (Outcome::because(Verdict::Unsupported, gap), None));
        Link { pass: pass.to_owned(), instance: 0, outcome, pair }
    }

    fn between(prover: &mut Prover, pass: &str, name: &str, [from, to]: [&Translated; 2]) -> Link {
        Front::link(prover, pass, from, to.clone().and_then(|to| to.function(name)).map(Arc::new), to)
    }

    /// All passes on IR, or else the first after which the function is wrong.
    pub fn ir_passes(&self, prover: &mut Prover, name: &str) -> Link {
        let source = self.source();
        let all = Front::between(prover, IR_PASSES, name, [&source, &self.prepared()]);
        if all.outcome.verdict != Verdict::Refuted {
            return all;
        }
        let runs = self.runs.get_or_init(|| self.list_runs());
        let mut up_to = |index: usize| Front::between(prover, &runs[index].0, name, [&source, &self.after(index)]);
        let first =
            Vec::from_iter(0..runs.len()).partition_point(|&index| up_to(index).outcome.verdict != Verdict::Refuted);
        let Some((pass, instance)) = runs.get(first) else { return all };
        let (whole, earlier) = (up_to(first), first.checked_sub(1).map_or(source.clone(), |index| self.after(index)));
        let own = Front::between(prover, pass, name, [&earlier, &self.after(first)]);
        Link { instance: *instance, ..if own.outcome.verdict == Verdict::Refuted { own } else { whole } }
    }

    /// Those that change some function, and after which `llc` can stop.
    fn list_runs(&self) -> Vec<IrRun> {
        let dumps = self.compile.run(&["-print-after-all", "-stop-after=si-annotate-control-flow"], self.compile.ir);
        let (text, mut runs) = (dumps.map(|dumps| dumps.stderr).unwrap_or_default(), Vec::<IrRun>::new());
        let listing = self.compile.run(&["-debug-pass=Arguments", "-stop-after=si-annotate-control-flow"], "");
        let listing = listing.map(|listing| listing.stderr).unwrap_or_default();
        let passes = listing.lines().next().unwrap_or_default().split(" -").skip(1);
        for pass in passes.filter(|pass| *pass != "verify" && text.contains(&format!(" ({pass}) ***"))) {
            runs.push((pass.to_owned(), runs.iter().filter(|(earlier, _)| earlier == pass).count()));
        }
        runs
    }

    fn after(&self, index: usize) -> Translated {
        let (pass, instance) = &self.runs.get().expect("they are listed")[index];
        let make = || {
            let stopped = self.compile.run(&[&format!("-stop-after={pass},{instance}")], self.compile.ir);
            let ir = Source::new(&stopped.map_err(|error| error.to_string())?.stdout, "<output>").ir();
            self.translate(&ir.ok_or_else(|| format!("llc gives no IR after {pass}"))?)
        };
        self.between.lock().expect("no holder panics").entry(index).or_insert_with(make).clone()
    }
}
