//! The alarms and open verdicts that are already known, so that CI fails only on new ones.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use waveproof_refine::Verdict;

use crate::record::Record;

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
#[error("{path}: {cause}")]
pub struct BaselineError {
    path: String,
    cause: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    /// Without its folder, so that a baseline holds for any checkout.
    file: String,
    function: String,
    pass: Option<String>,
    mcpu: Option<String>,
    mattr: String,
    /// Of a compile from IR.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    flags: Vec<String>,
    verdict: Verdict,
}

impl Entry {
    fn of(record: &Record) -> Entry {
        Entry {
            file: Path::new(&record.file).file_name().unwrap_or_default().to_string_lossy().into_owned(),
            function: record.function.clone(),
            pass: record.pass.clone(),
            mcpu: record.mcpu.clone(),
            mattr: record.mattr.clone(),
            flags: record.extra.get(super::FLAGS).and_then(|list| Vec::deserialize(list).ok()).unwrap_or_default(),
            verdict: record.outcome.verdict,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baseline {
    version: u32,
    /// Whether the run that wrote it looked at tests of IR. If not, it knows none of their results.
    #[serde(default)]
    pub covers_ir: bool,
    known: BTreeSet<Entry>,
}

impl Default for Baseline {
    fn default() -> Baseline {
        Baseline { version: VERSION, covers_ir: true, known: BTreeSet::new() }
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline, BaselineError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let fail = |cause: String| BaselineError { path: path.display().to_string(), cause };
        let text = waveproof_mir::read_text(path).map_err(|error| fail(error.message))?;
        let malformed = |error| fail(format!("not a baseline: {error}"));
        match serde_json::from_str::<Versioned>(&text).map_err(malformed)?.version {
            VERSION => serde_json::from_str(&text).map_err(malformed),
            version => {
                Err(fail(format!("baseline version {version} is unknown; this release reads version {VERSION}")))
            }
        }
    }

    pub fn write(&self, path: &Path) -> Result<(), BaselineError> {
        let text = serde_json::to_string_pretty(self).expect("keys are strings") + "\n";
        crate::files::write_whole(path, text.as_bytes())
            .map_err(|error| BaselineError { path: path.display().to_string(), cause: error.to_string() })
    }

    /// Keeps `record` unless it is accepted.
    pub fn add(&mut self, record: &Record) {
        if !record.outcome.verdict.is_accepted() {
            self.known.insert(Entry::of(record));
        }
    }

    pub fn knows(&self, record: &Record) -> bool {
        self.known.contains(&Entry::of(record))
    }
}
