//! A campaign on disk.
//!
//! `campaign.json` holds the plan, and `journal.jsonl` a line for each finished chunk. `findings/` follows from the
//! journal, and is written after it. A line that a kill or a full disk cut short is dropped, and its chunk runs again.

use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use super::ledger::{Entry, Group, Ledger};
use super::plan::{Plan, Shard};
use crate::finding::FINDINGS;
use crate::store::{self, At, StoreError};

const PLAN: &str = "campaign.json";
const JOURNAL: &str = "journal.jsonl";

/// Reads the whole lines of a journal.
struct Entries {
    path: PathBuf,
    file: BufReader<File>,
    line: u64,
    /// The bytes of the lines read.
    length: u64,
}

impl Entries {
    fn open(folder: &Path) -> Result<Entries, StoreError> {
        let path = folder.join(JOURNAL);
        Ok(Entries { file: BufReader::new(File::open(&path).at(&path)?), path, line: 0, length: 0 })
    }

    fn next(&mut self) -> Result<Option<Entry>, StoreError> {
        let mut line = Vec::new();
        self.file.read_until(b'\n', &mut line).at(&self.path)?;
        if !line.ends_with(b"\n") {
            return Ok(None);
        }
        self.line += 1;
        self.length += line.len() as u64;
        serde_json::from_slice(&line).map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: impl std::fmt::Display) -> StoreError {
        StoreError::new(&self.path, format!("line {}: {cause}", self.line))
    }
}

/// Whether `folder` holds a campaign.
pub fn is_campaign(folder: &Path) -> bool {
    folder.join(PLAN).is_file()
}

fn read_plan(folder: &Path) -> Result<Plan, StoreError> {
    store::read_json(&folder.join(PLAN))
}

/// What the campaign in `folder` has found so far. It may still be running.
pub fn read_ledger(folder: &Path) -> Result<Ledger, StoreError> {
    let (mut entries, mut ledger) = (Entries::open(folder)?, Ledger::default());
    while let Some(entry) = entries.next()? {
        ledger.add(entry).map_err(|cause| entries.error(cause))?;
    }
    Ok(ledger)
}

/// A campaign's folder, locked for writing.
pub(super) struct Folder {
    path: PathBuf,
    journal: File,
}

impl Folder {
    fn lock(path: &Path, plan: &Plan) -> Result<Folder, StoreError> {
        fs::create_dir_all(path).at(path)?;
        let journal = File::options().create(true).append(true).open(path.join(JOURNAL)).at(path)?;
        // Some network file systems cannot lock at all, which is no reason to refuse them.
        if let Err(TryLockError::WouldBlock) = journal.try_lock() {
            return Err(StoreError::new(path, "another campaign is running in this folder"));
        }
        if !is_campaign(path) {
            if path.join(FINDINGS).exists() {
                return Err(StoreError::new(path, "holds findings that are not a campaign's; choose another folder"));
            }
            store::write_file(&path.join(PLAN), &store::to_json(plan))?;
        } else if let Some(difference) = read_plan(path)?.difference(plan) {
            return Err(StoreError::new(path, format!("holds a campaign with {difference}; choose another folder")));
        }
        fs::create_dir_all(path.join(FINDINGS)).at(path)?;
        Ok(Folder { path: path.to_owned(), journal })
    }

    /// Starts a campaign of `count` functions, or takes up the one that is there.
    pub(super) fn resume(path: &Path, plan: &Plan, count: Option<u64>) -> Result<(Folder, Ledger), StoreError> {
        let folder = Folder::lock(path, plan)?;
        let (mut entries, mut ledger, mut length) = (Entries::open(path)?, Ledger::default(), 0);
        while let Some(entry) = entries.next()? {
            let wanted = plan.chunk(entry.chunk, count).map_or(0, |chunk| chunk.len);
            if entry.chunk != plan.shard.chunk(ledger.chunks) {
                return Err(StoreError::new(path, "was merged from shards with gaps; resume the shards instead"));
            } else if entry.tally.functions() > wanted {
                return Err(StoreError::new(path, "already holds more functions than --count; choose another folder"));
            } else if entry.tally.functions() < wanted {
                // An earlier, smaller count ended inside this chunk.
                break;
            }
            ledger.add(entry).map_err(|cause| entries.error(cause))?;
            length = entries.length;
        }
        folder.journal.set_len(length).at(&entries.path)?;
        ledger.groups.iter().try_for_each(|group| folder.save(group))?;
        Ok((folder, ledger))
    }

    pub(super) fn append(&mut self, entry: &Entry) -> Result<(), StoreError> {
        let path = self.path.join(JOURNAL);
        let mut line = serde_json::to_vec(entry).at(&path)?;
        line.push(b'\n');
        self.journal.write_all(&line).at(&path)
    }

    pub(super) fn save(&self, group: &Group) -> Result<(), StoreError> {
        group.finding.save(&self.path, &group.finding.record.id, &group.variants).map(drop)
    }
}

/// What [`merge`] made.
pub struct Merged {
    pub ledger: Ledger,
    /// How many chunks before the last one no shard had.
    pub missing_chunks: u64,
}

/// Joins the shards of one campaign into a new folder, which then equals that of a single run.
pub fn merge(shards: &[PathBuf], out: &Path) -> Result<Merged, StoreError> {
    let whole = |folder: &Path| read_plan(folder).map(|plan| Plan { shard: Shard::WHOLE, ..plan });
    let first = shards.first().ok_or_else(|| StoreError::new(out, "nothing to merge"))?;
    let plan = whole(first)?;
    let mut sources = Vec::new();
    for shard in shards {
        if let Some(difference) = whole(shard)?.difference(&plan) {
            let cause = format!("is not the same campaign as {}: it has {difference}", first.display());
            return Err(StoreError::new(shard, cause));
        }
        let mut entries = Entries::open(shard)?;
        sources.push((entries.next()?, entries));
    }
    if is_campaign(out) {
        return Err(StoreError::new(out, "already holds a campaign; choose another folder"));
    }
    let mut folder = Folder::lock(out, &plan)?;
    let (mut ledger, mut end) = (Ledger::default(), 0);
    // Of two copies of a chunk, the longer one comes first.
    let order = |entry: &Entry| (entry.chunk, std::cmp::Reverse(entry.tally.functions()));
    let earliest = |(head, _): &&mut (Option<Entry>, Entries)| head.as_ref().map(order);
    while let Some((head, entries)) = sources.iter_mut().filter(|(head, _)| head.is_some()).min_by_key(earliest) {
        let Some(mut entry) = std::mem::replace(head, entries.next()?).filter(|entry| entry.chunk >= end) else {
            continue;
        };
        end = entry.chunk + 1;
        ledger.trim(&mut entry);
        folder.append(&entry)?;
        ledger.add(entry).map_err(|cause| entries.error(cause))?;
    }
    ledger.groups.iter().try_for_each(|group| folder.save(group))?;
    Ok(Merged { missing_chunks: end - ledger.chunks, ledger })
}
