//! What the file tests share.
//!
//! With `QUICK` set, the first failure ends the run, and the solver gives up early on what is to be `unknown`.

use libtest_mimic::{Failed, Trial};
use waveproof_refine::{Outcome, Verdict};
use waveproof_search::Options;

const STACK_BYTES: usize = 64 << 20;

pub fn is_quick() -> bool {
    std::env::var_os("QUICK").is_some()
}

pub fn trial(name: String, run: impl FnOnce() -> Result<(), Failed> + Send + 'static) -> Trial {
    Trial::test(name.clone(), || {
        let thread = std::thread::Builder::new().name(name).stack_size(STACK_BYTES).spawn(run)?;
        let result = thread.join().unwrap_or_else(|_| Err("panicked".into()));
        if let Some(failed) = result.as_ref().err().filter(|_| is_quick()) {
            eprintln!("{}", failed.message().unwrap_or_default());
            std::process::exit(1);
        }
        result
    })
}

pub fn options_for(expected: Verdict) -> Options {
    let mut options = Options::default();
    if expected == Verdict::Unknown && is_quick() {
        options.resource_limit /= 10;
    }
    options
}

pub fn brief(outcome: &Outcome) -> String {
    serde_json::to_string(&Outcome { counterexample: None, ..outcome.clone() }).unwrap_or_default()
}
