//! One run of `llc` as a person would start it, for those who show its output and not a verdict on it.

use super::failure::Kind;
use super::{Llc, LlcError};

/// What `llc` printed.
pub struct Transcript {
    pub output: String,
    pub log: String,
    pub fault: Option<Fault>,
}

/// Why `llc` failed.
pub struct Fault {
    /// It crashed or hung, and did not merely refuse its input or its own output.
    pub is_crash: bool,
    pub reason: String,
    /// By its long name.
    pub pass: Option<String>,
    pub function: Option<String>,
}

impl Llc {
    /// Runs `llc` on `input`, which `args` must not name.
    pub fn transcript(&self, args: &[String], input: &str) -> Result<Transcript, LlcError> {
        let finished = self.compile(args, input)?;
        let fault = (!finished.status.success()).then(|| finished.failure()).map(|failure| Fault {
            is_crash: matches!(failure.kind, Kind::Crash | Kind::Hang),
            pass: failure.pass.map(str::to_owned),
            function: failure.function.map(str::to_owned),
            reason: failure.reason,
        });
        Ok(Transcript { output: finished.stdout, log: finished.stderr, fault })
    }
}
