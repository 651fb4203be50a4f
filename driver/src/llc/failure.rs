//! What the standard error of a failed `llc` says.

use std::os::unix::process::ExitStatusExt;

use super::{Finished, LlcError};

/// The reason that a hang is given.
pub const HANG: &str = "llc hangs";
const OVERFLOW: &str = "llc prints far more than its input explains";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The reader or its verifier refused a function.
    BadInput,
    /// The verifier refused what a pass made.
    BadOutput,
    /// An ordinary diagnostic, such as running out of registers.
    Diagnostic,
    Crash,
    Hang,
}

pub(super) struct Failure<'a> {
    pub kind: Kind,
    /// Short and groupable.
    pub reason: String,
    /// Whether a pass was running, so that every function had been read.
    pub in_pass: bool,
    /// By its long name.
    pub pass: Option<&'a str>,
    pub function: Option<&'a str>,
    /// In the input.
    pub line: Option<usize>,
}

/// A crash or a hang, with as much as `llc` gave away.
#[derive(PartialEq, Eq)]
pub(crate) struct Death {
    pub function: Option<String>,
    /// By its long name.
    pub pass: Option<String>,
    pub reason: String,
}

/// What follows `marker` on the first line that has it.
fn after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    text.split_once(marker).and_then(|(_, rest)| rest.lines().next()).map(str::trim)
}

impl Finished {
    /// `llc` only warns of a CPU or feature that it does not know.
    pub(crate) fn unknown_target(&self) -> Option<&str> {
        let line = self.stderr.lines().find(|line| line.contains("' is not a recognized "))?;
        line.split(" (ignoring").next()
    }

    /// The output of a run that was to print MIR.
    pub(crate) fn mir(&self) -> Result<&str, LlcError> {
        let is_whole = self.stdout.trim_end().ends_with("\n...");
        if is_whole { Ok(&self.stdout) } else { Err(LlcError::Output("it is not MIR, or is cut short".to_owned())) }
    }

    /// `None` if `llc` succeeded or gave an ordinary error.
    pub(crate) fn death(&self) -> Option<Death> {
        // A wrapper script turns a signal into a status above 128.
        self.status.code().is_none_or(|code| code > 128).then(|| {
            let Failure { function, pass, reason, .. } = self.failure();
            Death { function: function.map(str::to_owned), pass: pass.map(str::to_owned), reason }
        })
    }

    /// One line that says why `llc` failed.
    pub(crate) fn complaint(&self) -> String {
        if self.overflowed {
            return OVERFLOW.to_owned();
        }
        let stated = ["LLVM ERROR: ", "error: "].iter().find_map(|marker| after(&self.stderr, marker));
        let first = self.stderr.lines().find(|line| !line.trim().is_empty());
        stated.or(first).map_or_else(|| self.status.to_string(), str::to_owned)
    }

    /// Whether GlobalISel has no rule for an instruction. It aborts, but a compile may fall back on SelectionDAG.
    pub(crate) fn has_given_up(&self) -> bool {
        !self.status.success() && after(&self.stderr, "LLVM ERROR: ").is_some_and(|why| why.contains("(in function: "))
    }

    pub(crate) fn verifier_complaint(&self) -> Option<String> {
        let failure = (!self.status.success()).then(|| self.failure())?;
        (failure.kind == Kind::BadOutput).then_some(failure.reason)
    }

    /// The function, the pass and the reason, if `llc` crashed or hung in a pass.
    pub(crate) fn crash(&self) -> Option<(&str, &str, String)> {
        let failure = Some(self.failure()).filter(|failure| matches!(failure.kind, Kind::Crash | Kind::Hang))?;
        Some((failure.function?, failure.pass?, failure.reason))
    }

    pub(super) fn failure(&self) -> Failure<'_> {
        let text = self.stderr.as_str();
        let running = text.lines().rev().find_map(|line| after(line, "Running pass ")?.rsplit_once(" function "));
        let pass = running.and_then(|(pass, _)| pass.split(['\'', '"']).nth(1));
        let mut failure = Failure {
            kind: Kind::Crash,
            reason: String::new(),
            in_pass: running.is_some(),
            function: running.map(|(_, name)| name.trim_matches(['\'', '"', '@'])),
            pass,
            line: None,
        };
        let place = pass.map_or(String::new(), |pass| format!(" in {pass}"));
        (failure.kind, failure.reason) = if self.overflowed {
            (Kind::Crash, OVERFLOW.to_owned())
        } else if self.timed_out {
            (Kind::Hang, HANG.to_owned())
        } else if let Some(complaint) = after(text, "*** Bad machine code: ") {
            failure.function = after(text, "- function: ");
            failure.in_pass |= text.contains("# After ") || text.contains("after pass");
            let kind = if failure.in_pass { Kind::BadOutput } else { Kind::BadInput };
            (kind, complaint.trim_end_matches([' ', '*']).to_owned())
        } else if self.has_given_up() {
            failure.function = after(text, "(in function: ").map(|name| name.trim_end_matches(')'));
            (Kind::Diagnostic, self.complaint().split(':').next().unwrap_or_default().to_owned())
        } else if let Some(assertion) = after(text, "Assertion ") {
            (Kind::Crash, format!("assertion {}", assertion.trim_end_matches('.')))
        } else if let Some(signal) = self.status.signal() {
            let stated = after(text, "LLVM ERROR: ").or_else(|| after(text, "UNREACHABLE "));
            (Kind::Crash, stated.map_or_else(|| format!("{}{place}", signal_name(signal)), without_details))
        } else if let Some((line, message)) = located_error(text) {
            failure.line = Some(line);
            (Kind::BadInput, message.to_owned())
        } else if text.contains("error: ") {
            failure.function =
                after(text, "in function ").and_then(|rest| rest.split([' ', '\'']).find(|s| !s.is_empty()));
            (Kind::Diagnostic, self.complaint().rsplit(": ").next().unwrap_or_default().to_owned())
        } else {
            (Kind::Crash, without_details(&self.complaint()))
        };
        failure
    }
}

/// Reads `error: <stdin>:12:7: message`, in either order of its first two parts.
fn located_error(text: &str) -> Option<(usize, &str)> {
    let (line, rest) = after(text, "<stdin>:").or_else(|| after(text, "YAML:"))?.split_once(':')?;
    Some((line.parse().ok()?, rest.split_once(": ")?.1.trim_start_matches("error: ")))
}

/// Drops the register that a message such as "Error while trying to spill SGPR4 from class ...: why" starts with.
fn without_details(message: &str) -> String {
    let general = message.split_once(": ").filter(|(start, _)| start.starts_with("Error while"));
    general.map_or(message, |(_, why)| why).to_owned()
}

fn signal_name(signal: i32) -> String {
    match signal {
        libc::SIGSEGV => "segmentation fault".to_owned(),
        libc::SIGABRT => "abort".to_owned(),
        libc::SIGKILL => "killed".to_owned(),
        _ => format!("signal {signal}"),
    }
}
