//! What the cargo-fuzz targets do. Each has a type that is made from the fuzzer's bytes, prints as what it tests,
//! and has a `check` whose `Err` explains a failure.

mod compile;
mod reader;
mod rewrite;
mod selfcheck;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

pub use compile::Compile;
pub use reader::MirText;
pub use rewrite::{Case, ExecUses, FoldFrameOr, Pipeline, Remat, Schedule, Shrink, Subject};
pub use selfcheck::{Instruction, Terms};

/// The environment variable that switches on a seeded fault, such as `shrink+ignores-clamp`.
const FAULT_VARIABLE: &str = "WAVEPROOF_FAULT";

/// Runs `check` with the fault that the environment names, if any.
///
/// # Panics
/// With the explanation, if the check fails. That is how libFuzzer learns of it.
pub fn run(check: impl FnOnce(Option<&str>) -> Result<(), String>) {
    static FAULT: LazyLock<Option<String>> =
        LazyLock::new(|| std::env::var_os(FAULT_VARIABLE).map(|name| name.to_string_lossy().into_owned()));
    if let Err(explanation) = check(FAULT.as_deref().filter(|name| !name.is_empty())) {
        panic!("{explanation}");
    }
}

/// Whether `fault` is switched on, for a target that has only the one called `own`.
fn is_on(fault: Option<&str>, own: &str) -> Result<bool, String> {
    match fault {
        Some(other) if other != own => {
            Err(format!("{FAULT_VARIABLE}: this target has only `{own}`, and not `{other}`"))
        }
        _ => Ok(fault.is_some()),
    }
}
