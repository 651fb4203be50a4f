//! Running the user's `llc`. Text goes through pipes, so no file is ever written.

mod batch;
mod build;
mod failure;
mod patience;
mod process;
mod transcript;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub(crate) use batch::{Batch, Unit};
pub(crate) use failure::Death;
pub use failure::HANG;
use patience::{Job, Patience};
pub(crate) use process::Finished;
#[doc(hidden)]
pub use process::end_with_us;
pub use transcript::{Fault, Transcript};
use waveproof_isa::target::Target;

use crate::files::Input;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LlcError {
    #[error("no `llc` or `llc-N` on PATH: install LLVM, or name one with --llc")]
    NotFound,
    #[error("cannot run {}: {cause}", path.display())]
    Start { path: PathBuf, cause: std::io::Error },
    #[error("{} is not llc: `--version` names no LLVM release", .0.display())]
    NotLlc(PathBuf),
    /// It fails whatever it is given, as while it is being linked.
    #[error("{} does not start: {message}", path.display())]
    Broken { path: PathBuf, message: String },
    /// It refuses a pass, a CPU, a flag or the embedded IR, whatever the functions are.
    #[error("llc {release}: {message}")]
    Refused { release: u32, message: String },
    #[error("cannot read the output of llc: {0}")]
    Output(String),
}

#[derive(Debug, thiserror::Error)]
pub enum IrError {
    #[error(transparent)]
    Unreadable(#[from] waveproof_mir::ParseError),
    #[error(transparent)]
    Llc(#[from] LlcError),
}

/// An installed `llc`.
#[derive(Clone, Debug)]
pub struct Llc {
    path: PathBuf,
    release: u32,
    version: String,
    /// All that `--version` printed.
    banner: Arc<str>,
    build: Arc<OnceLock<String>>,
    patience: Patience,
}

impl Llc {
    /// The `llc` at `path`, or else the newest on `PATH`.
    pub fn find(path: Option<&Path>) -> Result<Llc, LlcError> {
        if let Some(path) = path {
            return Llc::at(path);
        }
        let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        let files = folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        let mut numbered: Vec<(u32, PathBuf)> = files
            .filter_map(|file| Some((file.file_name().to_str()?.strip_prefix("llc-")?.parse().ok()?, file.path())))
            .collect();
        numbered.sort_by_key(|(release, _)| std::cmp::Reverse(*release));
        let numbered = numbered.iter().find_map(|(_, path)| Llc::at(path).ok());
        let plain = Llc::at(Path::new("llc")).ok();
        numbered.into_iter().chain(plain).max_by_key(Llc::release).ok_or(LlcError::NotFound)
    }

    fn at(path: &Path) -> Result<Llc, LlcError> {
        let mut llc = Llc {
            path: path.to_owned(),
            release: 0,
            version: String::new(),
            banner: "".into(),
            build: Arc::default(),
            patience: Patience::default(),
        };
        let answer = llc.run(&["--version"], "")?.stdout;
        let version = answer.split_once("LLVM version ").and_then(|(_, rest)| rest.split_whitespace().next());
        let release = version.and_then(|version| version.split('.').next()?.parse().ok());
        let (version, release) = version.zip(release).ok_or_else(|| LlcError::NotLlc(path.to_owned()))?;
        (llc.version, llc.release, llc.banner) = (version.to_owned(), release, answer.as_str().into());
        Ok(llc)
    }

    /// How long one function may take before `llc` is taken to hang. Without this, a batch gets ten seconds, and a
    /// function that outlasts them two minutes on its own.
    pub fn with_timeout(self, timeout: Duration) -> Llc {
        Llc { patience: self.patience.at_most(timeout), ..self }
    }

    /// For a module of so many functions, each of which may take the whole time limit.
    pub(crate) fn for_functions(&self, count: usize) -> Llc {
        Llc { patience: self.patience.clone().for_functions(count), ..self.clone() }
    }

    /// For runs in which a hang is no verdict, and so is not worth the wait.
    pub(crate) fn hasty(self) -> Llc {
        Llc { patience: self.patience.usual(), ..self }
    }

    /// For short functions, given how long it takes on an empty one. After one real hang, the limits are much shorter.
    pub(crate) fn impatient(self, start: Duration) -> Llc {
        Llc { patience: self.patience.for_short_functions(start), ..self }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The major release, such as 22.
    pub fn release(&self) -> u32 {
        self.release
    }

    /// Such as `22.1.8`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// For tests: whether this is older than `release`. If so, it says that the running test is skipped.
    #[doc(hidden)]
    pub fn skips_test_that_needs(&self, release: u32) -> bool {
        if self.release < release {
            let (thread, found) = (std::thread::current(), self.release);
            let test = thread.name().unwrap_or("a test");
            // Unlike `eprintln!`, this is not captured by the test runner.
            let _ = writeln!(std::io::stderr(), "SKIPPED {test}: it needs llc {release}, and this is llc {found}");
        }
        self.release < release
    }

    pub(crate) fn banner(&self) -> &str {
        &self.banner
    }

    /// A digest of the program and of its LLVM libraries, which tells two builds of one version apart.
    pub fn build(&self) -> Result<&str, LlcError> {
        if let Some(build) = self.build.get() {
            return Ok(build);
        }
        let mut command = self.command(&["--version"]);
        command.envs([build::TRACE]);
        let trace = self.start(command, b"", Job::Batch)?.stderr;
        let digest = build::digest(&self.path, &trace).map_err(|cause| self.cannot_start(cause))?;
        Ok(self.build.get_or_init(|| digest))
    }

    fn command(&self, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&self.path);
        command.args(args);
        command
    }

    fn start(&self, command: Command, input: &[u8], job: Job) -> Result<Finished, LlcError> {
        let limits = self.patience.limits(job, input.len());
        let finished = process::run(command, input, limits).map_err(|cause| self.cannot_start(cause))?;
        if finished.timed_out {
            self.patience.note_timeout(job);
        }
        // These are the statuses of a shell or a loader that could not start the program.
        if matches!(finished.status.code(), Some(126 | 127)) { Err(self.broken(&finished)) } else { Ok(finished) }
    }

    /// The text of a module of IR. This `llc` writes out one that is bitcode.
    pub fn read_ir(&self, path: &Path) -> Result<String, IrError> {
        match Input::read(path)? {
            Input::Mir(text) | Input::Ir(text) => Ok(text),
            Input::Bitcode(bytes) => Ok(self.disassemble(&bytes, &path.to_string_lossy())?),
        }
    }

    /// Bitcode as text. `file` names it in errors.
    pub fn disassemble(&self, bitcode: &[u8], file: &str) -> Result<String, LlcError> {
        let flags = ["-global-isel", "-start-before=irtranslator", "-stop-before=irtranslator", "-o", "-"];
        let printed = self.start(self.command(&flags), bitcode, Job::Compile)?;
        let ir = waveproof_mir::Source::new(&printed.stdout, "<output>").ir().filter(|_| printed.status.success());
        ir.ok_or_else(|| self.refused(printed.complaint().replace("<stdin>", file)))
    }

    /// The flag that stops a compile behind every pass that changes code.
    pub(crate) fn last_stop(&self) -> String {
        const HAS_FRAME_LAYOUT: u32 = 17;
        let last = if self.release >= HAS_FRAME_LAYOUT { "stack-frame-layout" } else { "branch-relaxation" };
        format!("-stop-after={last}")
    }

    /// Fails unless `failed` is an ordinary error. Some callers skip what is refused, so `llc` must still work.
    pub(crate) fn check_refusal(&self, failed: &Finished) -> Result<(), LlcError> {
        let works = failed.status.code() == Some(1) && self.run(&["--version"], "")?.status.success();
        if works { Ok(()) } else { Err(self.broken(failed)) }
    }

    /// Runs `llc` once, with `input` on its standard input.
    pub(crate) fn run(&self, args: &[impl AsRef<OsStr>], input: &str) -> Result<Finished, LlcError> {
        self.start(self.command(args), input.as_bytes(), Job::Compile)
    }

    /// As [`Llc::run`], but a CPU or feature that `llc` does not know is an error, where it would only warn. So is
    /// MIR that is cut short.
    pub(crate) fn compile(&self, args: &[impl AsRef<OsStr>], input: &str) -> Result<Finished, LlcError> {
        let finished = self.compile_as(Job::Compile, args, input)?;
        // A function without its last instructions would observe nothing, and so be proved.
        if finished.status.success() && finished.stdout.contains("\nbody: ") {
            finished.mir()?;
        }
        Ok(finished)
    }

    fn compile_as(&self, job: Job, args: &[impl AsRef<OsStr>], input: &str) -> Result<Finished, LlcError> {
        let finished = self.start(self.command(args), input.as_bytes(), job)?;
        match finished.unknown_target() {
            Some(warning) => Err(self.refused(warning)),
            None => Ok(finished),
        }
    }

    fn cannot_start(&self, cause: std::io::Error) -> LlcError {
        LlcError::Start { path: self.path.clone(), cause }
    }

    fn broken(&self, finished: &Finished) -> LlcError {
        LlcError::Broken { path: self.path.clone(), message: finished.complaint() }
    }

    pub(crate) fn refused(&self, message: impl Into<String>) -> LlcError {
        LlcError::Refused { release: self.release, message: message.into() }
    }

    /// The flags that select `target`.
    pub fn target_args(target: &Target) -> Vec<String> {
        let cpu = target.cpu().map(|cpu| format!("-mcpu={cpu}"));
        let features = Some(target.mattr()).filter(|list| !list.is_empty()).map(|list| format!("-mattr={list}"));
        [format!("-mtriple={}", target.triple_for_llc())].into_iter().chain(cpu).chain(features).collect()
    }
}
