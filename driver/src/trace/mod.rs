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

pub(crate) use self::anchor::Snapshot;
use self::pipeline::{Pipeline, Role};
use crate::llc::{Finished, Llc, LlcError};

/// The first release whose `-print-changed` covers machine passes.
const PRINTS_CHANGES: u32 = 16;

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
    selected: Result<Snapshot, String>,
    /// Before the frame is laid out. It is taken only if some function has whole-wave registers.
    allocated: Option<Snapshot>,
    finished: Result<Snapshot, String>,
    pub invalid: Option<Invalid>,
    pub crash: Option<Crash>,
}

impl Compile<'_> {
    /// Runs `llc` three or four times. It is an error if no function reaches the machine passes.
    pub fn trace(&self) -> Result<Trace, LlcError> {
        let dumps = if self.llc.release() >= PRINTS_CHANGES { "-print-changed" } else { "-print-after-all" };
        let mut compiled = self.run(&[dumps, "-verify-machineinstrs=1"], self.ir)?;
        let mut invalid = None;
        if let Some(complaint) = compiled.verifier_complaint() {
            let last = Pipeline::read(&compiled.stderr).last;
            invalid = last.map(|(function, position)| Invalid { function, position, complaint });
            compiled = self.run(&[dumps, "-verify-machineinstrs=0"], self.ir)?;
        }
        let mut pipeline = Pipeline::read(&compiled.stderr);
        let crash = self.crash(&compiled, &pipeline)?;
        if pipeline.is_new_pass_manager {
            pipeline.rename(&self.run(&["-print-pipeline-passes"], "")?.stdout);
        }
        let selected = self.snapshot("after", pipeline.find(Role::FinalizeSelection))?;
        let finished = self.snapshot("after", pipeline.last_stop())?;
        let is_needed = finished.as_ref().map_or(true, Snapshot::has_whole_wave_registers);
        let allocated = if is_needed { self.snapshot("before", pipeline.find(Role::LayOutFrame))?.ok() } else { None };
        Ok(Trace { pipeline, selected, allocated, finished, invalid, crash })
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
    fn snapshot(&self, when: &str, run: Option<&PassRun>) -> Result<Result<Snapshot, String>, LlcError> {
        let Some(run) = run else { return Ok(Err("llc did not get far enough to print MIR".to_owned())) };
        // The new pass manager takes no instance where there is only one.
        let instance = if run.instance == 0 { String::new() } else { format!(",{}", run.instance) };
        let stop = format!("-stop-{when}={}{instance}", run.pass);
        let stopped = self.run(&[&stop, "-simplify-mir", "-verify-machineinstrs=0"], self.ir)?;
        Ok(if stopped.status.success() {
            Ok(Snapshot::new(&stopped.stdout, stop, run.position - usize::from(when == "before")))
        } else {
            Err(format!("llc gives no MIR at {stop}: {}", stopped.complaint()))
        })
    }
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
        let mut snapshots = [&self.selected, &self.finished].into_iter().flatten();
        snapshots.find(|snapshot| snapshot.ir.as_ref().is_some_and(|own| Arc::ptr_eq(own, ir)))?.module().cloned()
    }

    /// The module's IR as instruction selection saw it.
    pub fn ir(&self) -> Option<&Arc<str>> {
        self.selected.as_ref().ok()?.ir.as_ref()
    }
}
