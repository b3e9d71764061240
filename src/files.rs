//! Finds files, and writes those that only their owner may read.

use std::fs::DirEntry;
use std::fs::OpenOptions;
use std::io::BufWriter;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::error::hinted;
use crate::sorting::Sorting;

/// Makes `options` create its file with mode 0600, where files have modes.
pub fn private(options: &mut OpenOptions) -> &mut OpenOptions {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options
}

/// Has `fill` write a private file beside `path`, and moves it there only once it is whole.
pub fn replace_with(path: &Path, fill: impl FnOnce(&mut NamedTempFile) -> Result<()>) -> Result<()> {
    let mut file = NamedTempFile::new_in(folder_of(path)).map_err(|error| cannot_write(path, &error))?;
    fill(&mut file)?;
    file.as_file().sync_all()?;
    file.persist(path).map_err(|failed| cannot_write(path, &failed.error))?;
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn cannot_write(path: &Path, error: &std::io::Error) -> anyhow::Error {
    let kind = error.kind();
    let why = if kind == ErrorKind::NotFound { "its folder does not exist".into() } else { kind.to_string() };
    hinted(format!("cannot write {}: {why}", path.display()), "check that its folder exists and is writable")
}

/// A device or pipe, such as /dev/stdout, is written to and never replaced.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|target| !target.is_file() && !target.is_dir())
}

pub fn write_private(path: &Path, fill: Filler) -> Result<()> {
    if is_stream(path) {
        return buffered(&mut std::fs::File::create(path)?, fill);
    }
    replace_with(path, |file| buffered(file, fill))
}

/// For a file that holds no value from a state, and that a program of another user collects.
pub fn let_others_read(path: &Path) -> Result<()> {
    #[cfg(unix)]
    if !is_stream(path) {
        std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    }
    Ok(())
}

/// Writes all that a file is to hold.
pub type Filler<'a> = &'a dyn Fn(&mut dyn Write) -> Result<()>;

pub fn buffered(out: &mut dyn Write, fill: Filler) -> Result<()> {
    let mut out = BufWriter::new(out);
    fill(&mut out)?;
    Ok(out.flush()?)
}

/// Writes a private file whose bytes never have another name than `path`, so that no signal can leave a copy behind.
///
/// Linux writes a file that has no name, and names it once it is whole. Elsewhere, and on a file system that cannot do
/// that, it is written in place.
pub fn write_secret(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_stream(path) {
        return Ok(std::fs::write(path, bytes)?);
    }
    let write = || {
        #[cfg(target_os = "linux")]
        if write_unnamed(path, bytes)? {
            return Ok(());
        }
        write_in_place(path, bytes)
    };
    write().map_err(|error| cannot_write(path, &error))
}

/// Returns false if that cannot be done here.
#[cfg(target_os = "linux")]
fn write_unnamed(path: &Path, bytes: &[u8]) -> std::io::Result<bool> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let Ok(descriptor) = open(folder_of(path), flags, Mode::RUSR | Mode::WUSR) else { return Ok(false) };
    let mut file = std::fs::File::from(descriptor);
    file.write_all(bytes)?;
    file.sync_all()?;
    remove_if_there(path)?;
    let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(CWD, unnamed, CWD, path, AtFlags::SYMLINK_FOLLOW).is_ok())
}

fn write_in_place(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    // A file that is there may be readable by others.
    remove_if_there(path)?;
    let mut file = private(OpenOptions::new().write(true).create_new(true)).open(path)?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all());
    if written.is_err() {
        remove_if_there(path)?;
    }
    written
}

pub fn remove_if_there(path: &Path) -> std::io::Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Every file below `folder`, in name order. Hidden files and links to folders are left out.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    each_file_below(folder, &mut |entry| files.push(entry.path()))?;
    files.order_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(files)
}

/// The same files, in no particular order.
pub fn each_file_below(folder: &Path, visit: &mut dyn FnMut(&DirEntry)) -> Result<()> {
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
            let entry = entry?;
            match entry.file_type()? {
                _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
                kind if kind.is_dir() => folders.push(entry.path()),
                kind if kind.is_file() || entry.path().is_file() => visit(&entry),
                _ => {}
            }
        }
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_secret_file_is_private_and_alone_in_its_folder_however_it_is_written() {
        let writers: [fn(&Path); 2] =
            [|path| write_secret(path, b"new").unwrap(), |path| write_in_place(path, b"new").unwrap()];
        for write in writers {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("a.tfstate");
            std::fs::write(&path, "readable by all").unwrap();
            write(&path);
            assert_eq!(std::fs::read(&path).unwrap(), b"new");
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
            assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        }
    }
}
