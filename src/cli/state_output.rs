//! Writes the files of `recover` and `export`, which hold secrets and are easily given the name of a state.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use crate::error::hinted;
use crate::files::write_secret;
use crate::store::Store;
use crate::terraform::looks_like_state;

/// A state says in this many bytes what it is.
const START_BYTES: u64 = 64 << 10;

/// A state file that is there already may have no other copy, so only `force` replaces one.
pub fn write(path: &Path, bytes: &[u8], force: bool) -> Result<()> {
    if Store::is_at(path) {
        return Err(hinted(format!("{} is a database", path.display()), "give -o another name"));
    }
    if !force && holds_another_state(path, bytes).with_context(|| format!("cannot read {}", path.display()))? {
        return Err(hinted(
            format!("{} holds another state, which may have no other copy, so nothing was written", path.display()),
            "give -o another name, or replace the file with --force",
        ));
    }
    write_secret(path, bytes)
}

/// A damaged state is known by its name alone.
fn holds_another_state(path: &Path, bytes: &[u8]) -> std::io::Result<bool> {
    let Some(size) = path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len()) else {
        return Ok(false);
    };
    if size == 0 || (size == bytes.len() as u64 && std::fs::read(path)? == bytes) {
        return Ok(false);
    }
    let mut start = Vec::new();
    File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
    let is_named_so = path.file_name().is_some_and(|name| name.to_string_lossy().contains(".tfstate"));
    Ok(is_named_so || looks_like_state(&start))
}

/// `recovered.tfstate`, or else the first such name that is free. A list of commands that is pasted whole would otherwise
/// go on to push the file that is there.
pub fn free_name() -> String {
    let (mut name, mut number) = (String::from("recovered.tfstate"), 1);
    while Path::new(&name).exists() {
        number += 1;
        name = format!("recovered-{number}.tfstate");
    }
    name
}
