//! The objects of the JSON Lines output.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use waveproof_isa::target::Target;
use waveproof_refine::{Outcome, Verdict};

/// The verdict on one function and pass run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    pub file: String,
    pub function: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mcpu: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub mattr: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Fields that only some commands have.
    #[serde(flatten)]
    pub extra: serde_json::Map<String, serde_json::Value>,
}

impl Record {
    pub fn new(file: impl Into<String>, function: impl Into<String>, target: &Target, outcome: Outcome) -> Record {
        Record {
            file: file.into(),
            function: function.into(),
            pass: None,
            mcpu: target.cpu().map(str::to_owned),
            mattr: target.mattr().to_owned(),
            outcome,
            extra: serde_json::Map::new(),
        }
    }

    pub fn with_pass(self, pass: impl ToString) -> Record {
        Record { pass: Some(pass.to_string()), ..self }
    }

    pub fn with(mut self, key: &str, value: impl Into<serde_json::Value>) -> Record {
        self.extra.insert(key.to_owned(), value.into());
        self
    }
}

/// The last line of every command.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub functions: u64,
    pub verdicts: BTreeMap<Verdict, u64>,
    pub findings: u64,
    /// Fields that only some commands have.
    #[serde(flatten)]
    pub extra: serde_json::Map<String, serde_json::Value>,
}

impl Summary {
    /// Counts one function, and an alarm as a finding.
    pub fn add(&mut self, verdict: Verdict) {
        self.functions += 1;
        *self.verdicts.entry(verdict).or_default() += 1;
        self.findings += u64::from(verdict.is_alarm());
    }

    /// How many functions have a verdict that `select` accepts.
    pub fn count(&self, select: impl Fn(Verdict) -> bool) -> u64 {
        self.verdicts.iter().filter(|(verdict, _)| select(**verdict)).map(|(_, count)| count).sum()
    }
}
