//! Generated IR through the whole of `llc`.

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use arbitrary::{Arbitrary, Unstructured};
use waveproof_driver::llc::Llc;
use waveproof_generate::ir::generate;
use waveproof_generate::ir::syntax::{Function, module_text, read};
use waveproof_isa::target::Target;
use waveproof_search::Options;

use super::rewrite::TARGETS;
use crate::ir::Trial;
use crate::known::Known;
use crate::report::markdown;
use crate::trial::Error;

const FLAGS: [&[&str]; 3] = [&["-O2"], &["-O0"], &["-global-isel", "-global-isel-abort=2"]];

/// A function of IR, a target and flags. `Debug` prints it as a file.
pub struct Compile {
    function: Function,
    target: &'static Target,
    flags: &'static [&'static str],
}

impl<'a> Arbitrary<'a> for Compile {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Compile> {
        let (target, flags) = (bytes.choose(&*TARGETS)?, *bytes.choose(&FLAGS)?);
        Ok(Compile { function: generate(bytes, target, "f"), target, flags })
    }
}

impl fmt::Debug for Compile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "; RUN: llc {} {} < %s", Llc::target_args(self.target).join(" "), self.flags.join(" "))?;
        out.write_str(&module_text([&self.function].into_iter()))
    }
}

impl Compile {
    /// Proves the compile by the newest `llc` on `PATH`. It fails if the prover panics, or on an alarm whose cause is
    /// not on record in `corpus`. Only the first call reads `corpus`.
    pub fn check(&self, corpus: &Path) -> Result<(), String> {
        static SETUP: OnceLock<Result<(Llc, Known), Error>> = OnceLock::new();
        let setup = SETUP.get_or_init(|| Ok((Llc::find(None)?, Known::read(&[corpus])?)));
        let (llc, known) = setup.as_ref().map_err(Error::to_string)?;
        let text = module_text([&self.function].into_iter());
        read(&text).remove(0).map_err(|error| error.cause)?;
        let flags = self.flags.iter().map(|flag| flag.to_string()).collect();
        match Trial::new(llc.clone(), self.target, flags, Options::default()).reduce(&text, "f.ll", None) {
            Ok(Ok(finding)) if !known.has(&finding.record.id) => Err(markdown(&finding)),
            Ok(Err(outcomes)) => {
                let mut reasons = outcomes.into_iter().filter_map(|outcome| outcome.reason);
                reasons.find(|reason| reason.starts_with("internal error")).map_or(Ok(()), Err)
            }
            other => other.map(drop).map_err(|error| error.to_string()),
        }
    }
}
