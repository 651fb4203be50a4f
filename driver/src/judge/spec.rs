//! The name of a pass, as a user gives it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// They are about timing and other waves, which the model does not have.
const TIMING_PASSES: [&str; 8] = [
    "post-RA-hazard-rec",
    "amdgpu-wait-sgpr-hazards",
    "si-insert-waitcnts",
    "amdgpu-insert-delay-alu",
    "si-insert-hard-clauses",
    "si-memory-legalizer",
    "amdgpu-set-wave-priority",
    "amdgpu-release-vgprs",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum PassSpec {
    /// A pass of `llc`, or several with commas between them.
    Llc(String),
    /// `NAME` or `NAME+FAULT`, without `builtin:`.
    Builtin(String),
}

impl PassSpec {
    pub(crate) fn has_timing_pass(&self) -> bool {
        matches!(self, PassSpec::Llc(list) if list.split([',', '(', ')', '.']).any(|name| TIMING_PASSES.contains(&name)))
    }
}

impl FromStr for PassSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<PassSpec, String> {
        let is_name = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic());
        match text.strip_prefix("builtin:") {
            Some(name) if is_name(name) => Ok(PassSpec::Builtin(name.to_owned())),
            None if text.split(',').all(is_name) => Ok(PassSpec::Llc(text.to_owned())),
            _ => Err(format!("`{text}` is not a pass: expected llc's names with commas, or builtin:NAME[+FAULT]")),
        }
    }
}

impl fmt::Display for PassSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            PassSpec::Llc(list) => f.write_str(list),
            PassSpec::Builtin(name) => write!(f, "builtin:{name}"),
        }
    }
}

impl TryFrom<String> for PassSpec {
    type Error = String;

    fn try_from(text: String) -> Result<PassSpec, String> {
        text.parse()
    }
}

impl From<PassSpec> for String {
    fn from(spec: PassSpec) -> String {
        spec.to_string()
    }
}
