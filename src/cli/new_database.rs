//! Looks after a database that this run has made: it stays out of git, and goes again if it holds nothing.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;

use super::context::Context;
use crate::store::{Access, Store};

impl Context {
    /// Neither is worth failing a command that has done its work.
    pub fn look_after_new_database(&self, may_remove: bool) {
        if may_remove
            && Store::open(&self.database, Access::Write, || ()).and_then(Store::remove_if_empty).unwrap_or(false)
        {
            return;
        }
        match keep_out_of_git(&self.database) {
            Ok(Some(list)) => {
                self.note(format!("Added {} to {list}, so that git ignores it.", self.database.display()))
            }
            Ok(None) => {}
            Err(error) => {
                self.warn(format!("cannot make git ignore {} ({error}); add it to .gitignore", self.database.display()))
            }
        }
    }
}

/// Adds it to the repository's own list, which is never committed. Returns that list, unless git would not have seen the file.
fn keep_out_of_git(database: &Path) -> Result<Option<String>> {
    let database = database.canonicalize()?;
    let (Some(folder), Some(name)) = (database.parent(), database.file_name()) else { return Ok(None) };
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command
            .args(["-c", "core.fsmonitor=false"])
            .args(arguments)
            .current_dir(folder)
            .stdin(Stdio::null())
            .output()
            .ok()
    };
    let Some(place) =
        git(&["rev-parse", "--show-prefix", "--git-path", "info/exclude"]).filter(|output| output.status.success())
    else {
        return Ok(None);
    };
    let (name, place) = (name.to_string_lossy(), String::from_utf8(place.stdout)?);
    let is_ignored = |end: &str| {
        git(&["check-ignore", "-q", "--", &format!("{name}{end}")]).is_some_and(|output| output.status.success())
    };
    let Some((prefix, list)) = place.trim_end().split_once('\n').filter(|_| !(is_ignored("") && is_ignored("-wal")))
    else {
        return Ok(None);
    };
    let literal: String = format!("{prefix}{name}")
        .chars()
        .flat_map(|c| "\\*?[".contains(c).then_some('\\').into_iter().chain([c]))
        .collect();
    let path = folder.join(list);
    std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
    let mut file = OpenOptions::new().append(true).create(true).open(path)?;
    writeln!(file, "\n/{literal}\n/{literal}-wal\n/{literal}-shm\n/{literal}.lock")?;
    Ok(Some(list.to_owned()))
}
