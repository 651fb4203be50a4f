//! A campaign on disk.
//!
//! `campaign.json` holds the plan, and `journal.jsonl` a line for each finished chunk. `findings/` follows from the
//! journal, and is written after it. A chunk whose line is cut short or damaged runs again.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::journal::{JOURNAL, Journal};
use super::ledger::{Entry, Group, Ledger};
use super::plan::{Plan, Shard};
use crate::finding::{self, FINDINGS};
use crate::store::{self, At, StoreError};

const PLAN: &str = "campaign.json";

/// Whether `folder` holds a campaign.
pub fn is_campaign(folder: &Path) -> bool {
    folder.join(PLAN).is_file()
}

fn read_plan(folder: &Path) -> Result<Plan, StoreError> {
    store::read_json(&folder.join(PLAN))
}

/// What the campaign in `folder` has found so far. It may still be running.
pub fn read_ledger(folder: &Path) -> Result<Ledger, StoreError> {
    let (journal, mut ledger) = (Journal::open(folder)?, Ledger::default());
    ledger.warnings.extend(journal.warnings());
    for line in journal.lines.values() {
        ledger.add(journal.read(line)?);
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

    /// Starts the campaign of `plan`, or takes up the one that is there. Gives the ledger up to the first chunk that
    /// has to run, and a journal of the finished chunks behind that one.
    pub(super) fn resume(path: &Path, plan: &Plan) -> Result<(Folder, Ledger, Journal), StoreError> {
        let folder = Folder::lock(path, plan)?;
        let (stored, mut journal, mut ledger) = (read_plan(path)?, Journal::open(path)?, Ledger::default());
        ledger.warnings.extend(stored.caveats(plan).map(|caveat| format!("{} {caveat}", path.display())));
        ledger.warnings.extend(journal.warnings());
        let wanted = |chunk: u64| plan.chunk(chunk, plan.count).map_or(0, |chunk| chunk.len);
        if journal.lines.iter().any(|(&chunk, line)| line.functions > wanted(chunk)) {
            return Err(StoreError::new(path, "already holds more functions than --count; choose another folder"));
        }
        // An earlier count or time may have ended inside a chunk.
        let (finished, unfinished) = std::mem::take(&mut journal.lines)
            .into_iter()
            .partition(|(chunk, line)| line.functions == wanted(*chunk) && !line.is_cut_short);
        journal.lines = finished;
        for line in unfinished.values() {
            for example in journal.read(line)?.sightings.into_iter().filter_map(|sighting| sighting.example) {
                // If a finished chunk has this finding too, it is written again.
                let _ = fs::remove_dir_all(finding::folder(path, &example.record.id));
            }
        }
        folder.journal.set_len(journal.lines.values().map(|line| line.end).max().unwrap_or(0)).at(path)?;
        while let Some(line) = journal.lines.remove(&plan.shard.chunk(ledger.chunks)) {
            ledger.add(journal.read(&line)?);
        }
        ledger.groups.iter().try_for_each(|group| folder.save(group))?;
        let updated = Plan { count: plan.count, build: plan.build.clone(), ..stored.clone() };
        if updated != stored {
            store::write_file(&path.join(PLAN), &store::to_json(&updated))?;
        }
        Ok((folder, ledger, journal))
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
    /// How many chunks no shard had. It is a lower bound if the campaign has no count.
    pub missing_chunks: u64,
}

/// Joins the shards of one campaign into a new folder, which then equals that of a single run.
pub fn merge(shards: &[PathBuf], out: &Path) -> Result<Merged, StoreError> {
    let plans = shards.iter().map(|shard| read_plan(shard)).collect::<Result<Vec<Plan>, _>>()?;
    let whole = |plan: &Plan| Plan { shard: Shard::WHOLE, ..plan.clone() };
    // A shard that names its build of `llc` can vouch for the others.
    let named = shards.iter().zip(&plans).min_by_key(|(_, plan)| plan.build.is_none());
    let (first, plan) = named.ok_or_else(|| StoreError::new(out, "nothing to merge"))?;
    let plan = Plan { count: plans.iter().filter_map(|plan| plan.count).max(), ..whole(plan) };
    let (mut journals, mut ledger) = (Vec::new(), Ledger::default());
    for (shard, own) in shards.iter().zip(&plans) {
        if let Some(difference) = whole(own).difference(&plan) {
            let cause = format!("is not the same campaign as {}: it has {difference}", first.display());
            return Err(StoreError::new(shard, cause));
        }
        let journal = Journal::open(shard)?;
        ledger.warnings.extend(own.caveats(&plan).map(|caveat| format!("{} {caveat}", shard.display())));
        ledger.warnings.extend(journal.warnings());
        journals.push(journal);
    }
    if is_campaign(out) {
        return Err(StoreError::new(out, "already holds a campaign; choose another folder"));
    }
    let mut folder = Folder::lock(out, &plan)?;
    let chunks: BTreeSet<u64> = journals.iter().flat_map(|journal| journal.lines.keys().copied()).collect();
    for chunk in &chunks {
        let copies = journals.iter().filter_map(|journal| Some((journal, journal.lines.get(chunk)?)));
        let fullest = copies.max_by_key(|(_, line)| (line.functions, !line.is_cut_short));
        let (journal, line) = fullest.expect("some journal has the chunk");
        let mut entry = journal.read(line)?;
        ledger.trim(&mut entry);
        folder.append(&entry)?;
        ledger.add(entry);
    }
    ledger.groups.iter().try_for_each(|group| folder.save(group))?;
    let end = chunks.last().map_or(0, |last| last.saturating_add(1));
    let later = match plan.count {
        Some(count) => plan.chunks(count).saturating_sub(end),
        // Each shard that is not here would have had a chunk among the next few.
        None => {
            let round = plans.iter().map(|plan| plan.shard.total()).max().unwrap_or(1).min(1 << 20);
            let is_foreign = |chunk: &u64| !plans.iter().any(|plan| plan.shard.has(*chunk));
            (end..end.saturating_add(round)).filter(is_foreign).count() as u64
        }
    };
    Ok(Merged { missing_chunks: end - ledger.chunks + later, ledger })
}
