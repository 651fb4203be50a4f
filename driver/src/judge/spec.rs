//! The name of a pass, as a user gives it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use waveproof_refine::Duties;

/// The passes whose purpose the text of a pair does not show.
const DUTIES: [(&str, Duties); 9] = [
    ("reg-usage-propagation", Duties::PROPAGATES_MASKS),
    ("post-RA-hazard-rec", Duties::COVERS_HAZARDS),
    ("amdgpu-wait-sgpr-hazards", Duties::COVERS_HAZARDS),
    ("si-insert-waitcnts", Duties::INSERTS_WAITS),
    ("si-memory-legalizer", Duties::LOWERS_MEMORY_MODEL),
    ("amdgpu-set-wave-priority", Duties::SETS_PRIORITY),
    ("si-late-branch-lowering", Duties::LOWERS_EPILOG),
    ("si-wqm", Duties::LOWERS_HELPERS),
    ("twoaddressinstruction", Duties::LEAVES_SSA),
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
    pub(crate) fn duties(&self) -> Duties {
        let PassSpec::Llc(list) = self else { return Duties::IGNORES_IR };
        let is_run = |pass: &str| list.split([',', '(', ')', '.', '#']).any(|name| name == pass);
        DUTIES.into_iter().filter(|(pass, _)| is_run(pass)).fold(Duties::IGNORES_IR, |all, (_, duty)| all | duty)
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
