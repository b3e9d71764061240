//! Finds files, and writes those that only their owner may read.

use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::error::hinted;

/// Makes `options` create its file with mode 0600, where files have modes.
pub fn private(options: &mut OpenOptions) -> &mut OpenOptions {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options
}

/// Has `fill` write a private file beside `path`, and moves it there only once it is whole.
pub fn replace_with(path: &Path, fill: impl FnOnce(&mut NamedTempFile) -> Result<()>) -> Result<()> {
    let cannot_write = |error: ErrorKind| {
        let error = if error == ErrorKind::NotFound { "its folder does not exist".into() } else { error.to_string() };
        hinted(format!("cannot write {}: {error}", path.display()), "check that its folder exists and is writable")
    };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = NamedTempFile::new_in(folder).map_err(|error| cannot_write(error.kind()))?;
    fill(&mut file)?;
    file.as_file().sync_all()?;
    file.persist(path).map_err(|failed| cannot_write(failed.error.kind()))?;
    Ok(())
}

pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    // Renaming over a device or pipe, such as /dev/stdout, would replace it.
    if path.metadata().is_ok_and(|target| !target.is_file() && !target.is_dir()) {
        return Ok(std::fs::write(path, bytes)?);
    }
    replace_with(path, |file| Ok(file.write_all(bytes)?))
}

/// Every file below `folder`, in name order. Hidden files and links to folders are left out.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
            let entry = entry?;
            match entry.file_type()? {
                _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
                kind if kind.is_dir() => folders.push(entry.path()),
                kind if kind.is_file() || entry.path().is_file() => files.push(entry.path()),
                _ => {}
            }
        }
    }
    files.sort();
    Ok(files)
}
