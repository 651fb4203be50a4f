//! Running the user's `llc`. Text goes through pipes, so no file is ever written.

mod batch;
mod failure;
mod process;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(crate) use batch::{Batch, Unit};
pub use failure::HANG;
pub(crate) use process::Finished;
#[doc(hidden)]
pub use process::end_with_us;
use waveproof_isa::target::Target;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LlcError {
    #[error("no `llc` or `llc-N` on PATH: install LLVM, or name one with --llc")]
    NotFound,
    #[error("cannot run {}: {cause}", path.display())]
    Start { path: PathBuf, cause: std::io::Error },
    #[error("{} is not llc: `--version` names no LLVM release", .0.display())]
    NotLlc(PathBuf),
    /// It refuses a pass, a CPU, a flag or the embedded IR, whatever the functions are.
    #[error("llc {release}: {message}")]
    Refused { release: u32, message: String },
    #[error("cannot read the output of llc: {0}")]
    Output(String),
}

/// An installed `llc`.
#[derive(Clone, Debug)]
pub struct Llc {
    path: PathBuf,
    release: u32,
    version: String,
    timeout: Duration,
    impatience: Option<Impatience>,
}

/// Shorter time limits, which hold once a run has outlasted the usual ones.
#[derive(Clone, Debug)]
struct Impatience {
    start: Duration,
    has_hung: Arc<AtomicBool>,
}

impl Llc {
    const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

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
            timeout: Llc::DEFAULT_TIMEOUT,
            impatience: None,
        };
        let answer = llc.run(&["--version"], "")?.stdout;
        let version = answer.split_once("LLVM version ").and_then(|(_, rest)| rest.split_whitespace().next());
        let release = version.and_then(|version| version.split('.').next()?.parse().ok());
        let (version, release) = version.zip(release).ok_or_else(|| LlcError::NotLlc(path.to_owned()))?;
        (llc.version, llc.release) = (version.to_owned(), release);
        Ok(llc)
    }

    /// How long one function may take before `llc` is taken to hang.
    pub fn with_timeout(self, timeout: Duration) -> Llc {
        Llc { timeout, ..self }
    }

    /// For a module of so many functions, each of which may take the whole time limit.
    pub(crate) fn for_functions(&self, count: usize) -> Llc {
        self.clone().with_timeout(self.timeout.saturating_mul(count.clamp(1, 1 << 16) as u32))
    }

    /// For short functions, given how long it takes on an empty one. That follows the kind of build.
    pub fn impatient(self, start: Duration) -> Llc {
        Llc { impatience: Some(Impatience { start, has_hung: Arc::default() }), ..self }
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

    /// Runs `llc` once, with `input` on its standard input.
    pub(crate) fn run(&self, args: &[impl AsRef<std::ffi::OsStr>], input: &str) -> Result<Finished, LlcError> {
        // The allowance for each byte of input is several times what `llc` needs for it.
        let (timeout, allowance) = match &self.impatience {
            Some(Impatience { start, has_hung }) if has_hung.load(Ordering::Relaxed) => {
                (self.timeout.min(*start * 10), *start / 30_000)
            }
            _ => (self.timeout, Duration::from_micros(10)),
        };
        let limit = timeout.saturating_add(allowance.saturating_mul(input.len() as u32));
        let finished = process::run(&self.path, args, input, limit)
            .map_err(|cause| LlcError::Start { path: self.path.clone(), cause })?;
        if let Some(impatience) = &self.impatience {
            impatience.has_hung.fetch_or(finished.timed_out, Ordering::Relaxed);
        }
        Ok(finished)
    }

    /// As [`Llc::run`], but a CPU or feature that `llc` does not know is an error, where it would only warn.
    pub(crate) fn compile(&self, args: &[impl AsRef<std::ffi::OsStr>], input: &str) -> Result<Finished, LlcError> {
        let finished = self.run(args, input)?;
        match finished.unknown_target() {
            Some(warning) => Err(self.refused(warning)),
            None => Ok(finished),
        }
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
