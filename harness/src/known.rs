//! The findings that do not fail a run.

use std::collections::BTreeSet;
use std::path::Path;

use crate::corpus::Entry;
use crate::finding;
use crate::store::{self, StoreError};
use crate::trial::Error;

#[derive(Default)]
pub struct Known(BTreeSet<String>);

impl Known {
    /// The IDs of the findings under each folder, and those that each text file lists.
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Known, Error> {
        let mut ids = BTreeSet::new();
        for path in paths.iter().map(AsRef::as_ref) {
            if path.is_dir() {
                for folder in finding::search(path)? {
                    let entry = Entry::load(&folder)?;
                    ids.extend([entry.current_id()?, entry.finding.record.id]);
                }
                continue;
            }
            for (number, line) in (1..).zip(store::read_text(path)?.lines()) {
                match line.split('#').next().unwrap_or_default().trim() {
                    "" => {}
                    id if finding::slug(id) == id => drop(ids.insert(id.to_owned())),
                    other => {
                        let cause = format!("line {number}: {other:?} is not a finding's ID");
                        return Err(StoreError::new(path, cause).into());
                    }
                }
            }
        }
        Ok(Known(ids))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// An ID from before causes had details stands for all of its details.
    pub fn has(&self, id: &str) -> bool {
        self.0.contains(id) || self.0.contains(finding::without_detail(id))
    }
}
