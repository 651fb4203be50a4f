//! Finding and reading input files, and writing results so that a full disk loses nothing.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use waveproof_mir::{ParseError, Source};

/// The language of a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Mir,
    Ir,
}

impl Language {
    /// What the end of a file's name says.
    pub fn of_name(path: &Path) -> Option<Language> {
        match path.extension()?.to_str()? {
            "mir" => Some(Language::Mir),
            "ll" => Some(Language::Ir),
            _ => None,
        }
    }
}

/// The contents of an input file.
pub enum Input {
    Mir(String),
    Ir(String),
    Bitcode(Vec<u8>),
}

impl Input {
    pub fn read(path: &Path) -> Result<Input, ParseError> {
        Input::of(waveproof_mir::read_bytes(path)?, path)
    }

    /// The contents decide, so that a pipe needs no name. The name counts only for text without a function.
    pub fn of(bytes: Vec<u8>, path: &Path) -> Result<Input, ParseError> {
        const BITCODE: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];
        if BITCODE.iter().any(|magic| bytes.starts_with(magic)) {
            return Ok(Input::Bitcode(bytes));
        }
        let text = waveproof_mir::decode_text(&bytes, &path.to_string_lossy())?;
        let is_yaml = text.lines().any(|line| line.starts_with("---"));
        let is_ir =
            !is_yaml && (Language::of_name(path) == Some(Language::Ir) || !Source::defined_in(&text).is_empty());
        Ok(if is_ir { Input::Ir(text) } else { Input::Mir(text) })
    }
}

/// The triple that a module of IR names, if it is one of AMDGPU.
pub fn own_triple(ir: &str) -> Option<&str> {
    let own = ir.lines().find_map(|line| line.trim_start().strip_prefix("target triple")?.split('"').nth(1));
    own.filter(|triple| triple.starts_with("amdg"))
}

/// `path` if it is a file, or else the `.mir` files below it, sorted. Symbolic links are followed.
pub fn mir_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    test_files(path, &[Language::Mir])
}

/// The same, for the files of any of `languages`.
pub fn test_files(path: &Path, languages: &[Language]) -> io::Result<Vec<PathBuf>> {
    let is_test = |path: &Path| Language::of_name(path).is_some_and(|language| languages.contains(&language));
    // The pipe of a process substitution has a link to nowhere.
    if fs::metadata(path).is_ok_and(|data| !data.is_dir()) {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() && is_test(entry.path()) => files.push(entry.into_path()),
            Ok(_) => {}
            // What lies behind a link to a folder above is found anyway.
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => match error.path().filter(|link| error.depth() > 0 && link.is_symlink() && !link.exists()) {
                // Whoever reads the file reports the broken link.
                Some(link) => files.extend(is_test(link).then(|| link.to_owned())),
                None => return Err(error.into()),
            },
        }
    }
    Ok(files)
}

/// Writes a file that is always either its old self or whole.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    // A device or a pipe cannot be replaced.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let permissions = old.map_or(fs::Permissions::from_mode(0o666), |old| old.permissions());
    let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(&path))?;
    draft.as_file_mut().write_all(bytes)?;
    draft.as_file().sync_data()?;
    draft.persist(&path).map(drop).map_err(|error| error.error)
}
