//! `journal.jsonl`: a line for each finished chunk. Of two lines for one chunk, the later one counts.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::ledger::Entry;
use crate::store::{At, StoreError};

pub(super) const JOURNAL: &str = "journal.jsonl";

/// Where a chunk's line is, and how much of the chunk it holds.
#[derive(Clone, Copy)]
pub(super) struct Line {
    start: u64,
    pub end: u64,
    pub functions: u64,
    pub is_cut_short: bool,
}

/// An index of the lines that can be read. The entries stay on disk, since there may be millions.
pub(super) struct Journal {
    path: PathBuf,
    file: File,
    pub lines: BTreeMap<u64, Line>,
    /// The numbers of the whole lines that cannot be read.
    damaged: Vec<u64>,
}

impl Journal {
    pub fn open(folder: &Path) -> Result<Journal, StoreError> {
        let path = folder.join(JOURNAL);
        let file = File::open(&path).at(&path)?;
        let (mut lines, mut damaged) = (BTreeMap::new(), Vec::new());
        let (mut reader, mut text, mut start) = (BufReader::new(&file), Vec::new(), 0);
        for number in 1.. {
            text.clear();
            let end = start + reader.read_until(b'\n', &mut text).at(&path)? as u64;
            // A kill or a full disk may have cut the last line short.
            if !text.ends_with(b"\n") {
                break;
            }
            match serde_json::from_slice(&text) {
                Ok(Entry { chunk, tally, is_cut_short, .. }) => {
                    lines.insert(chunk, Line { start, end, functions: tally.functions(), is_cut_short });
                }
                Err(_) => damaged.push(number),
            }
            start = end;
        }
        Ok(Journal { path, file, lines, damaged })
    }

    pub fn read(&self, line: &Line) -> Result<Entry, StoreError> {
        let mut text = vec![0; (line.end - line.start) as usize];
        self.file.read_exact_at(&mut text, line.start).at(&self.path)?;
        serde_json::from_slice(&text).at(&self.path)
    }

    /// A warning for each damaged line.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.damaged.iter().map(|line| format!("{}: line {line} is damaged, and is left out", self.path.display()))
    }
}
