//! What a check concludes.

use serde::{Deserialize, Serialize};

/// The last three never come from the prover: they describe a run of a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Proved,
    Bounded,
    Refuted,
    Vacuous,
    Unsupported,
    Unknown,
    Unchanged,
    Invalid,
    Crashed,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Proved => "proved",
            Verdict::Bounded => "bounded",
            Verdict::Refuted => "refuted",
            Verdict::Vacuous => "vacuous",
            Verdict::Unsupported => "unsupported",
            Verdict::Unknown => "unknown",
            Verdict::Unchanged => "unchanged",
            Verdict::Invalid => "invalid",
            Verdict::Crashed => "crashed",
        }
    }

    /// The pass did nothing wrong.
    pub fn is_accepted(self) -> bool {
        matches!(self, Verdict::Proved | Verdict::Bounded | Verdict::Unchanged)
    }

    /// The pass did something wrong.
    pub fn is_alarm(self) -> bool {
        matches!(self, Verdict::Refuted | Verdict::Invalid | Verdict::Crashed)
    }
}

/// Something that LLVM relies on by design, and that a proof used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Assumption {
    ExecNotZero,
    SkipBranchOptional,
    UniformCopy,
    CopyAllLanes,
    EntryScratchSetup,
    LanesAreThreads,
    OpaqueActiveLanes,
    Hazards,
    MemoryModel,
    CalleeMask,
    CanonicalPointers,
    IndexInRange,
    TypedRange,
    InputAccessesWork,
    FreeResultsAgree,
    NoBranchOnPoison,
}

/// Something that makes a refutation disputable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reliance {
    InactiveLanes,
    MidBlockExecWrite,
    UndefinedBits,
    SignallingNan,
}

/// The step of the prover that decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Terms,
    Testing,
    OneLane,
    AllLanes,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    /// Short and groupable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumes: Vec<Assumption>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relies_on: Vec<Reliance>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counterexample: Option<Box<Counterexample>>,
    /// Without a proof: the instruction that stood in the way, or that breaks a rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instruction: Option<String>,
    /// Without a verdict: the number of states on which no difference showed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tested: Option<u32>,
    #[serde(skip)]
    pub step: Option<Step>,
}

impl Outcome {
    pub fn new(verdict: Verdict) -> Outcome {
        let (reason, assumes, relies_on, counterexample, instruction, tested, step) = Default::default();
        Outcome { verdict, reason, assumes, relies_on, counterexample, instruction, tested, step }
    }

    pub fn because(verdict: Verdict, reason: impl Into<String>) -> Outcome {
        Outcome { reason: Some(reason.into()), ..Outcome::new(verdict) }
    }

    /// The same, with the instruction that it is about.
    pub fn at(self, instruction: impl ToString) -> Outcome {
        let mut text = instruction.to_string();
        // A callee's own mask names thousands of registers.
        if let Some((head, rest)) = text.split_once("CustomRegMask(") {
            text = format!("{head}CustomRegMask(...){}", rest.split_once(')').map_or("", |(_, tail)| tail));
        }
        Outcome { instruction: Some(text), ..self }
    }
}

impl From<waveproof_machine::Unsupported> for Outcome {
    fn from(why: waveproof_machine::Unsupported) -> Outcome {
        Outcome { instruction: why.instruction, ..Outcome::because(Verdict::Unsupported, why.reason) }
    }
}

/// An entry state on which the two functions differ, replayed on the interpreter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counterexample {
    pub wave_size: u32,
    /// The inputs that matter; all others are 0. Vector values are those of the lanes named.
    pub inputs: Vec<NamedValue>,
    pub before: Vec<TraceStep>,
    pub after: Vec<TraceStep>,
    pub difference: Difference,
}

/// A register or other place, and its value in hexadecimal, `undef`, `poison` or `opaque`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedValue {
    pub name: String,
    pub value: String,
}

/// An executed instruction and what it wrote; for vector registers, in the lane that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TraceStep {
    pub instruction: String,
    pub results: Vec<NamedValue>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// The register as the input function names it, or a memory address, or an effect.
    pub place: String,
    /// The lane that `before` and `after` show; `None` for a scalar.
    pub lane: Option<u32>,
    /// The lanes that were active where the difference is observed.
    pub active_lanes: Vec<u32>,
    /// Every lane that differs; empty for a scalar.
    pub differing_lanes: Vec<u32>,
    pub before: String,
    pub after: String,
}
