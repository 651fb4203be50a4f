//! Reading and writing the versioned files of findings, corpora and campaigns.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The version of every format that this module stores.
pub(crate) const VERSION: u32 = 1;

/// What is wrong with a stored file or folder.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct StoreError {
    path: PathBuf,
    cause: String,
}

impl StoreError {
    pub(crate) fn new(path: &Path, cause: impl ToString) -> StoreError {
        StoreError { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Names the file in an error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, StoreError>;
}

impl<T, E: ToString> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|cause| StoreError::new(path, cause))
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    record: T,
}

pub(crate) fn to_json(record: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(&Versioned { version: VERSION, record });
    json.expect("stored records have only string keys") + "\n"
}

pub(crate) fn read_text(path: &Path) -> Result<String, StoreError> {
    Ok(fs::read_to_string(path).at(path)?.trim_start_matches('\u{feff}').to_owned())
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, StoreError> {
    let text = read_text(path)?;
    match serde_json::from_str::<Versioned<()>>(&text).at(path)?.version {
        VERSION => serde_json::from_str(&text).at(path),
        other => Err(StoreError::new(path, format!("has version {other}, and this waveproof reads version {VERSION}"))),
    }
}

fn write_synced(path: &Path, text: &str) -> io::Result<()> {
    let mut file = fs::File::create(path)?;
    file.write_all(text.as_bytes())?;
    file.sync_data()
}

/// Writes a file that is always either its old self or whole.
pub fn write_file(path: &Path, text: &str) -> Result<(), StoreError> {
    waveproof_driver::files::write_whole(path, text.as_bytes()).at(path)
}

/// Writes a folder that is never seen with only some of its files. `draft` is a path on the same file system.
pub(crate) fn write_folder(path: &Path, draft: &Path, files: &[(String, String)]) -> Result<(), StoreError> {
    let write = || -> io::Result<()> {
        let new = draft.join("new");
        if draft.exists() {
            fs::remove_dir_all(draft)?;
        }
        fs::create_dir_all(&new)?;
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        files.iter().try_for_each(|(name, text)| write_synced(&new.join(name), text))?;
        if path.exists() {
            fs::rename(path, draft.join("old"))?;
        }
        fs::rename(new, path)
    };
    let written = write();
    written.and(fs::remove_dir_all(draft)).at(path)
}
