//! Follows a state file from one name to the next.

use anyhow::Result;
use serde::Deserialize;

use super::repository::{Object, Repository, object};
use crate::terraform::json_object;

pub struct Rename {
    pub old: String,
    new: String,
    pub before: Object,
}

/// The name that the file has now, if it has been renamed.
pub fn current_name(repository: &Repository, path: &str) -> Result<String> {
    let mut names = vec![path.to_owned()];
    loop {
        let path = &names[names.len() - 1];
        let last = repository.text(&["rev-list", "--max-count=1", "HEAD", "--", path])?;
        let (last, parent) = (last.trim(), format!("{}^", last.trim()));
        if repository.has(&format!("HEAD:{path}"))? || last.is_empty() || !repository.has(&parent)? {
            return Ok(path.clone());
        }
        match find_rename(repository, &parent, last, |old, _| old == path)? {
            Some(rename) if !names.contains(&rename.new) => names.push(rename.new),
            _ => return Ok(path.clone()),
        }
    }
}

/// Git guesses renames by likeness, and two stacks of one module are alike. Their lineages are not.
pub fn find_rename(
    repository: &Repository,
    from: &str,
    to: &str,
    fits: impl Fn(&str, &str) -> bool,
) -> Result<Option<Rename>> {
    let text = repository.text(&["diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", from, to])?;
    let fields: Vec<&str> = text.split('\0').collect();
    let Some(&[_, old, new]) = fields.chunks_exact(3).find(|row| fits(row[1], row[2])) else { return Ok(None) };
    let (before, after) = (format!("{from}:{old}"), format!("{to}:{new}"));
    if lineage_of(repository, &before)?.zip(lineage_of(repository, &after)?).is_some_and(|(a, b)| a != b) {
        return Ok(None);
    }
    let answer = repository.run(&["cat-file", "--batch-check"], format!("{before}\n").as_bytes())?;
    let before = object(String::from_utf8_lossy(&answer).trim_end(), "blob");
    Ok(before.map(|before| Rename { old: old.to_owned(), new: new.to_owned(), before }))
}

fn lineage_of(repository: &Repository, file: &str) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct State {
        lineage: String,
    }
    let bytes = repository.run(&["cat-file", "blob", file], b"")?;
    let state = json_object(&bytes).ok().and_then(|json| serde_json::from_slice::<State>(&json).ok());
    Ok(state.map(|state| state.lineage))
}
