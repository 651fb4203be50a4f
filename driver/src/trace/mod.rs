//! Each function of a module as it stands before and after every machine pass of one real compile.
//!
//! `llc` cannot print MIR without stopping, a stop costs a compile, and a stopped compile is not the real one: callers
//! no longer learn which registers their callees keep. So the code comes from the dumps of one whole compile, and
//! what dumps lack comes from two or three stopped compiles. Where a dump and MIR are of the same point they must
//! agree, or the steps that rest on them are withheld.

mod anchor;
mod header;
mod history;
mod pipeline;

use std::sync::Arc;

pub use history::{Gap, History, Pair, Step};
pub use pipeline::{PassRun, Stage};
use waveproof_isa::alias::IrModule;
use waveproof_isa::target::Target;
use waveproof_mir::Source;

use self::anchor::Placed;
pub(crate) use self::anchor::Snapshot;
use self::pipeline::{Pipeline, Role};
use crate::llc::{Finished, Llc, LlcError};

/// The first release whose `-print-changed` covers machine passes.
const PRINTS_CHANGES: u32 = 16;
/// Linux starts no program with an argument of 128 KB.
const LONGEST_ARGUMENT: usize = 100_000;

/// One IR module and how to compile it.
#[derive(Clone, Copy)]
pub struct Compile<'a> {
    pub llc: &'a Llc,
    pub target: &'a Target,
    /// Further flags, such as `-O3`.
    pub flags: &'a [String],
    pub file: &'a str,
    pub ir: &'a str,
}

/// Where and why `llc` crashed or hung.
pub struct Crash {
    pub function: String,
    /// By its long name.
    pub pass: String,
    pub reason: String,
}

/// The first output that `llc`'s verifier rejects.
pub struct Invalid {
    pub function: String,
    /// [`PassRun::position`] of the pass that made it.
    pub position: usize,
    pub complaint: String,
}

/// What one compile did. It holds text, and [`Trace::history`] reads one function of it.
pub struct Trace {
    pipeline: Pipeline,
    /// After `finalize-isel`.
    selected: Result<Placed, String>,
    /// Before the frame is laid out. It is taken only if some function has whole-wave registers.
    allocated: Option<Placed>,
    finished: Result<Placed, String>,
    pub invalid: Option<Invalid>,
    pub crash: Option<Crash>,
}

impl Compile<'_> {
    /// Runs `llc` three or four times. It is an error if no function reaches the machine passes.
    pub fn trace(&self) -> Result<Trace, LlcError> {
        self.trace_of(&[], None)
    }

    /// The same, but it may follow only `functions`, if there are any. `finished` spares the compile up to its stop.
    pub(crate) fn trace_of(&self, functions: &[String], finished: Option<&Arc<Snapshot>>) -> Result<Trace, LlcError> {
        let (mut pipeline, invalid, crash) = match self.dumps_of(functions)? {
            Some(pipeline) => (pipeline, None, None),
            None => self.all_dumps()?,
        };
        if pipeline.is_new_pass_manager {
            pipeline.rename(&self.run(&["-print-pipeline-passes"], "")?.stdout);
        }
        let selected = self.snapshot("after", pipeline.find(Role::FinalizeSelection))?;
        let known = finished.and_then(|snapshot| {
            let run = pipeline.runs.iter().find(|run| stop_flag("after", run) == snapshot.stop)?;
            Some(Ok(Placed { snapshot: snapshot.clone(), position: run.position }))
        });
        let finished = known.map_or_else(|| self.snapshot("after", pipeline.last_stop()), Ok)?;
        let is_needed = finished.as_ref().map_or(true, |placed| placed.snapshot.has_whole_wave_registers());
        let allocated = if is_needed { self.snapshot("before", pipeline.find(Role::LayOutFrame))?.ok() } else { None };
        Ok(Trace { pipeline, selected, allocated, finished, invalid, crash })
    }

    fn dump_flag(&self) -> &'static str {
        if self.llc.release() >= PRINTS_CHANGES { "-print-changed" } else { "-print-after-all" }
    }

    /// Each dump takes `llc` a time that grows with the module, so it pays to ask for few. `None` if the compile fails,
    /// since it takes all dumps to say where.
    fn dumps_of(&self, functions: &[String]) -> Result<Option<Pipeline>, LlcError> {
        let filter = format!("-filter-print-funcs={}", functions.join(","));
        let is_few = (1..Source::defined_in(self.ir).len()).contains(&functions.len());
        if !is_few || filter.len() > LONGEST_ARGUMENT || functions.iter().any(|name| name.contains([',', '\0'])) {
            return Ok(None);
        }
        let compiled = self.run(&[self.dump_flag(), &filter, "-verify-machineinstrs=1"], self.ir)?;
        Ok(compiled.status.success().then(|| Pipeline::read(&compiled.stderr)).filter(|it| it.last.is_some()))
    }

    fn all_dumps(&self) -> Result<(Pipeline, Option<Invalid>, Option<Crash>), LlcError> {
        let mut compiled = self.run(&[self.dump_flag(), "-verify-machineinstrs=1"], self.ir)?;
        let mut invalid = None;
        if let Some(complaint) = compiled.verifier_complaint() {
            let last = Pipeline::read(&compiled.stderr).last;
            invalid = last.map(|(function, position)| Invalid { function, position, complaint });
            compiled = self.run(&[self.dump_flag(), "-verify-machineinstrs=0"], self.ir)?;
        }
        let pipeline = Pipeline::read(&compiled.stderr);
        let crash = self.crash(&compiled, &pipeline)?;
        Ok((pipeline, invalid, crash))
    }

    pub(crate) fn run(&self, more: &[&str], ir: &str) -> Result<Finished, LlcError> {
        let mut args = Llc::target_args(&self.target.with_release(self.llc.release()));
        args.extend(self.flags.iter().cloned());
        args.extend(more.iter().chain(&["-o", "-"]).map(|arg| arg.to_string()));
        self.llc.for_functions(Source::defined_in(self.ir).len()).compile(&args, ir)
    }

    fn crash(&self, compiled: &Finished, pipeline: &Pipeline) -> Result<Option<Crash>, LlcError> {
        let has_dumps = pipeline.last.is_some();
        if compiled.status.success() && has_dumps {
            return Ok(None);
        } else if compiled.status.success() {
            return Err(self.llc.refused(format!("{}: no machine code was dumped, so nothing is checked", self.file)));
        }
        let (function, pass, reason) = compiled.crash().filter(|_| has_dumps).ok_or_else(|| {
            let complaint = if compiled.timed_out { crate::llc::HANG.to_owned() } else { compiled.complaint() };
            self.llc.refused(complaint.replace("<stdin>", self.file))
        })?;
        Ok(Some(Crash { function: function.to_owned(), pass: pass.to_owned(), reason }))
    }

    /// The MIR at a pass, or why there is none.
    fn snapshot(&self, when: &str, run: Option<&PassRun>) -> Result<Result<Placed, String>, LlcError> {
        let Some(run) = run else { return Ok(Err("llc did not get far enough to print MIR".to_owned())) };
        let stop = stop_flag(when, run);
        let stopped = self.run(&[&stop, "-simplify-mir", "-verify-machineinstrs=0"], self.ir)?;
        Ok(if stopped.status.success() {
            let position = run.position - usize::from(when == "before");
            Ok(Placed { snapshot: Snapshot::new(&stopped.stdout, stop).into(), position })
        } else {
            Err(format!("llc gives no MIR at {stop}: {}", stopped.complaint()))
        })
    }
}

fn stop_flag(when: &str, run: &PassRun) -> String {
    // The new pass manager takes no instance where there is only one.
    let instance = if run.instance == 0 { String::new() } else { format!(",{}", run.instance) };
    format!("-stop-{when}={}{instance}", run.pass)
}

impl Trace {
    /// The functions that reached the machine passes, in the order of the compile.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.pipeline.functions.iter().map(|function| function.name.as_str())
    }

    /// Every run of a machine pass, in order.
    pub fn passes(&self) -> &[PassRun] {
        &self.pipeline.runs
    }

    /// What the IR of one of the steps says.
    pub(crate) fn module(&self, ir: &Arc<str>) -> Option<Arc<IrModule>> {
        let mut snapshots = [&self.selected, &self.finished].into_iter().flatten().map(|placed| &placed.snapshot);
        snapshots.find(|snapshot| snapshot.ir.as_ref().is_some_and(|own| Arc::ptr_eq(own, ir)))?.module().cloned()
    }

    /// The module's IR as instruction selection saw it.
    pub fn ir(&self) -> Option<&Arc<str>> {
        self.selected.as_ref().ok()?.snapshot.ir.as_ref()
    }
}
