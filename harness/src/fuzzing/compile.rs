//! Generated IR through the front end of the prover.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use arbitrary::{Arbitrary, Unstructured};
use waveproof_driver::explain::explain;
use waveproof_driver::llc::{Llc, LlcError};
use waveproof_driver::prove::{Compiled, Proof, Steps};
use waveproof_driver::trace;
use waveproof_generate::ir::generate;
use waveproof_generate::ir::syntax::{Function, module_text, read};
use waveproof_isa::target::Target;
use waveproof_search::{Options, Prover};

use super::rewrite::TARGETS;

/// A compile that hangs may take all memory before long.
const LIMIT: Duration = Duration::from_secs(5);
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
    /// With the newest `llc` on `PATH`: the function survives printing, its translation refines itself, and the proof of
    /// its compile ends without a panic. An alarm on the compile is passed over, since `fuzz --ir` is what finds those.
    pub fn check(&self) -> Result<(), String> {
        static LLC: LazyLock<Result<Llc, LlcError>> = LazyLock::new(|| Ok(Llc::find(None)?.with_timeout(LIMIT)));
        let (llc, ir) = (LLC.as_ref().map_err(LlcError::to_string)?, module_text([&self.function].into_iter()));
        if module_text([&read(&ir).remove(0).map_err(|error| error.cause)?].into_iter()) != ir {
            return Err("it reads back as another function".to_owned());
        }
        let flags: Vec<String> = self.flags.iter().map(|flag| flag.to_string()).collect();
        let compile = trace::Compile { llc, target: self.target, flags: &flags, file: "f.ll", ir: &ir };
        let translation = compile.translate(&ir).map_err(|error| error.to_string())?;
        if let Ok(generic) = translation.function(&self.function.name) {
            let same = Compiled::Partly(translation.module());
            let outcome = translation.check(&mut Prover::new(Options::default()), &generic, &generic, same);
            if outcome.verdict.is_alarm() {
                return Err(format!("it does not refine itself\n{}", explain(&generic, None, &outcome, false)));
            }
        }
        Proof::new(&compile)
            .iter()
            .for_each(|proof| drop(proof.check(&self.function.name, &Options::default(), Steps::Never)));
        Ok(())
    }
}
