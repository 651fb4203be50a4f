//! Finding input files, and writing results so that a full disk loses nothing.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// `path` if it is a file, or else the `.mir` files below it, sorted. Symbolic links are followed.
pub fn mir_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    let is_mir = |path: &Path| path.extension().is_some_and(|end| end == "mir");
    // The pipe of a process substitution has a link to nowhere.
    if fs::metadata(path).is_ok_and(|data| !data.is_dir()) {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() && is_mir(entry.path()) => files.push(entry.into_path()),
            Ok(_) => {}
            // What lies behind a link to a folder above is found anyway.
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => match error.path().filter(|link| error.depth() > 0 && link.is_symlink() && !link.exists()) {
                // Whoever reads the file reports the broken link.
                Some(link) => files.extend(is_mir(link).then(|| link.to_owned())),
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
