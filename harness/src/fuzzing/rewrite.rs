//! Generated functions through built-in passes.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use arbitrary::{Arbitrary, Unstructured};
use waveproof_isa::target::Target;
use waveproof_mir::{Function, Module, module_text};
use waveproof_passes::Builtin;
use waveproof_refine::Outcome;
use waveproof_search::{Options, Prover};

use super::FAULT_VARIABLE;
use crate::known::Known;
use crate::trial::{Error, Trial};
use waveproof_driver::explain::explain;
use waveproof_driver::judge::{Judge, Judged, PassSpec};
use waveproof_driver::llc::Llc;
use waveproof_generate::{Profile, generate};

/// Between them: both wave sizes, both kinds of scratch, packed f32, and 16-bit registers.
pub(super) static TARGETS: LazyLock<[Target; 8]> = LazyLock::new(|| {
    let targets = [
        ("gfx900", ""),
        ("gfx1030", ""),
        ("gfx1100", ""),
        ("gfx942", ""),
        ("gfx1200", ""),
        ("gfx803", ""),
        ("gfx90a", ""),
        ("gfx1100", "+wavefrontsize64"),
    ];
    targets.map(|(cpu, mattr)| Target::new("amdgcn-amd-amdhsa", Some(cpu), mattr).expect("a known CPU"))
});

const LLC_SHRINK: &str = "si-shrink-instructions";

/// The passes that a fuzz target is about.
pub trait Subject {
    const PASSES: &[&str];
    /// How many of them may run one after another.
    const LENGTHS: std::ops::RangeInclusive<u8> = 1..=1;
}

macro_rules! subjects {
    ($($subject:ident = $name:literal),*) => {
        $(
            #[doc = concat!("`builtin:", $name, "`.")]
            pub struct $subject;

            impl Subject for $subject {
                const PASSES: &[&str] = &[$name];
            }
        )*

        /// Several built-in passes, in any order.
        pub struct Pipeline;

        impl Subject for Pipeline {
            const PASSES: &[&str] = &[$($name),*];
            const LENGTHS: std::ops::RangeInclusive<u8> = 2..=5;
        }
    };
}

subjects!(
    Shrink = "shrink",
    FoldFrameOr = "fold-frame-or",
    Schedule = "schedule",
    Remat = "remat",
    ExecUses = "exec-uses"
);

/// A function, a target, and the passes to run. `Debug` prints it as a MIR file.
pub struct Case<S> {
    function: Function,
    target: &'static Target,
    passes: Vec<&'static str>,
    subject: PhantomData<S>,
}

impl<'a, S: Subject> Arbitrary<'a> for Case<S> {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Case<S>> {
        let target = bytes.choose(&*TARGETS)?;
        let length = bytes.int_in_range(S::LENGTHS)?;
        let passes = (0..length).map(|_| bytes.choose(S::PASSES).copied()).collect::<Result<Vec<_>, _>>()?;
        let profile = Profile::for_pass(&format!("builtin:{}", bytes.choose(&passes)?));
        Ok(Case { function: generate(bytes, &profile, target, "f"), target, passes, subject: PhantomData })
    }
}

impl<S> fmt::Debug for Case<S> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "# builtin:{} on {}",
            self.passes.join(", then builtin:"),
            Llc::target_args(self.target).join(" ")
        )?;
        f.write_str(&module_text(None, [&self.function].into_iter()))
    }
}

impl<S: Subject> Case<S> {
    /// Checks each pass against its own input, so that a failure names the guilty one.
    pub fn check(&self, fault: Option<&str>) -> Result<(), String> {
        let faulty = fault.map(Self::faulty_pass).transpose()?;
        let (mut prover, mut function) = (Prover::new(Options::default()), self.function.clone());
        for name in &self.passes {
            let correct = || name.parse().expect("a built-in pass");
            let pass = faulty.filter(|faulty| faulty.pass().name == *name).unwrap_or_else(correct);
            let judged = Judge::in_process(pass, self.target).judge(&mut prover, std::slice::from_ref(&function), 0);
            let Judged { after, outcome } = judged.map_err(|error| error.to_string())?.remove(0);
            if outcome.verdict.is_alarm() {
                return Err(self.failure(&format!("builtin:{pass}"), &function, after.as_ref(), &outcome));
            }
            function = after.unwrap_or(function);
        }
        Ok(())
    }

    fn faulty_pass(name: &str) -> Result<Builtin, String> {
        let pass: Builtin =
            name.trim_start_matches("builtin:").parse().map_err(|error| format!("{FAULT_VARIABLE}: {error}"))?;
        if pass.fault().is_none() || !S::PASSES.contains(&pass.pass().name) {
            return Err(format!("{FAULT_VARIABLE}: expected PASS+FAULT for {}, not `{name}`", S::PASSES.join(" or ")));
        }
        Ok(pass)
    }

    fn failure(&self, pass: &str, before: &Function, after: Option<&Function>, outcome: &Outcome) -> String {
        let (flags, reason) = (Llc::target_args(self.target).join(" "), outcome.reason.as_deref().unwrap_or(""));
        format!("{} [{pass} {flags}] {reason}\n\n{}", outcome.verdict.name(), explain(before, after, outcome, false))
    }
}

impl Case<Shrink> {
    /// Checks `builtin:shrink`, and then `si-shrink-instructions` of the newest `llc` on `PATH`. A failure of `llc`
    /// whose cause is on record in `corpus` is passed over. Only the first call reads `corpus`.
    pub fn check_with_llc(&self, fault: Option<&str>, corpus: &Path) -> Result<(), String> {
        static SETUP: OnceLock<Result<(Llc, Known), Error>> = OnceLock::new();
        self.check(fault)?;
        let setup = SETUP.get_or_init(|| Ok((Llc::find(None)?, Known::read(&[corpus])?)));
        let (llc, known) = setup.as_ref().map_err(Error::to_string)?;
        let judge = Judge::new(&PassSpec::Llc(LLC_SHRINK.into()), self.target, || Ok(llc.clone()));
        let trial = Trial::new(LLC_SHRINK, judge.map_err(|error| error.to_string())?, Options::default());
        let module = Module { ir: None, functions: vec![self.function.clone()] };
        match trial.reduce(&module, None).map_err(|error| error.to_string())? {
            Ok(finding) if !known.has(&finding.record.id) => {
                let failure = trial.attempt(&self.function).map_err(|error| error.to_string())?;
                let explanation = self.failure(LLC_SHRINK, &failure.before, failure.after.as_ref(), &failure.outcome);
                Err(format!("{explanation}\nReduced ({}):\n{}", finding.record.id, finding.before))
            }
            _ => Ok(()),
        }
    }
}
