//! Built-in rewrites of machine functions, each with seeded faults. This crate may not know of the prover.
//!
//! Internal: any release may change this crate. Depend on `waveproof` instead.
//!
//! A pass asks its `Rules`, a table of functions, for each decision that a patch could get wrong. A seeded fault is
//! the same pass with one of those replaced, and lives in the `faults.rs` beside it.
//!
//! ```
//! use waveproof_passes::Builtin;
//!
//! let pass: Builtin = "shrink+ignores-clamp".parse().unwrap();
//! assert_eq!(pass.pass().name, "shrink");
//! ```

mod dependence;
mod exec_uses;
mod flags;
mod frame;
mod operands;
mod remat;
mod schedule;
mod shrink;

use std::fmt;
use std::str::FromStr;

pub use dependence::depends_on_exec;
use waveproof_isa::target::Target;
use waveproof_mir::Function;

type Rewrite = fn(&mut Function, &Target, u64);

/// A correct rewrite.
#[derive(Debug)]
pub struct Pass {
    pub name: &'static str,
    pub about: &'static str,
    pub faults: &'static [Fault],
    run: Rewrite,
}

/// A mistake that can be switched on in a pass.
#[derive(Debug)]
pub struct Fault {
    pub name: &'static str,
    pub about: &'static str,
    /// A CPU on which the mistake shows.
    pub mcpu: &'static str,
    run: Rewrite,
}

pub static PASSES: &[&Pass] = &[&shrink::PASS, &frame::PASS, &schedule::PASS, &remat::PASS, &exec_uses::PASS];

/// A pass with or without one of its faults, named `NAME` or `NAME+FAULT`.
#[derive(Clone, Copy, Debug)]
pub struct Builtin {
    pass: &'static Pass,
    fault: Option<&'static Fault>,
}

impl Builtin {
    pub fn pass(&self) -> &'static Pass {
        self.pass
    }

    pub fn fault(&self) -> Option<&'static Fault> {
        self.fault
    }

    /// The result depends on the instructions, the target and the seed, and not on the function's name.
    pub fn run(&self, function: &mut Function, target: &Target, seed: u64) {
        self.fault.map_or(self.pass.run, |fault| fault.run)(function, target, seed);
    }
}

impl From<&'static Pass> for Builtin {
    fn from(pass: &'static Pass) -> Builtin {
        Builtin { pass, fault: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownName(String);

impl FromStr for Builtin {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Builtin, UnknownName> {
        let (name, fault) = text.split_once('+').map_or((text, None), |(name, fault)| (name, Some(fault)));
        let pass = *PASSES.iter().find(|pass| pass.name == name).ok_or_else(|| {
            let known: Vec<_> = PASSES.iter().map(|pass| pass.name).collect();
            UnknownName(format!("unknown built-in pass `{name}`: expected one of {}", known.join(", ")))
        })?;
        let find = |wanted| {
            pass.faults.iter().find(|fault| fault.name == wanted).ok_or_else(|| {
                let known: Vec<_> = pass.faults.iter().map(|fault| fault.name).collect();
                UnknownName(format!("`{name}` has no fault `{wanted}`: expected one of {}", known.join(", ")))
            })
        };
        Ok(Builtin { pass, fault: fault.map(find).transpose()? })
    }
}

impl fmt::Display for Builtin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.pass.name)?;
        self.fault.map_or(Ok(()), |fault| write!(f, "+{}", fault.name))
    }
}
