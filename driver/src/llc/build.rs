//! Tells builds of `llc` apart. Before and after a patch, they report the same version.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

/// Makes glibc's loader name each program and library that starts, also behind a wrapper script.
pub(super) const TRACE: (&str, &str) = ("LD_DEBUG", "libs");

/// A digest of `program` and of the parts of LLVM that `trace` names. Where they are installed makes no difference.
pub(super) fn digest(program: &Path, trace: &str) -> io::Result<String> {
    let is_llvm = |path: &&Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.contains("LLVM") || name.starts_with("llc")
    };
    let named = trace.lines().filter_map(|line| {
        let (_, path) = line.split_once("calling init: ").or_else(|| line.split_once("initialize program: "))?;
        Some(Path::new(path))
    });
    let mut files: BTreeSet<PathBuf> = named.filter(is_llvm).filter_map(|path| locate(path).ok()).collect();
    files.insert(locate(program)?);
    let digests = files.iter().map(|file| digest_of(file)).collect::<io::Result<BTreeSet<u64>>>()?;
    Ok(format!("{:016x}", digests.into_iter().fold(0, u64::wrapping_add)))
}

fn locate(program: &Path) -> io::Result<PathBuf> {
    which::which(program).unwrap_or_else(|_| program.to_owned()).canonicalize()
}

fn digest_of(path: &Path) -> io::Result<u64> {
    let mut hasher = Xxh3::new();
    io::copy(&mut io::BufReader::with_capacity(1 << 18, File::open(path)?), &mut hasher)?;
    Ok(hasher.digest())
}
