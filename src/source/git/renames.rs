//! Follows a state file from one name to the next.
//!
//! Git guesses renames by likeness, for which it reads every file that a commit adds or deletes. But two stacks of one
//! module are alike, and a state after a large apply is not like itself. So a rename is told by content or by lineage.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::repository::{CommitFile, GitRepository};
use crate::sorting::Sorting;
use crate::terraform::json_object;

/// The file in the commit `to` that `path` in the commit `from` was renamed to. It works back in time too.
pub fn renamed(repository: &GitRepository, path: &str, from: &str, to: &str) -> Result<Option<CommitFile>> {
    let blob = repository.text(&["rev-parse", &format!("{from}:{path}")])?.trim().to_owned();
    let mut candidates = added_files(repository, from, to)?;
    candidates.retain(|file| is_backup(&file.path) == is_backup(path));
    candidates.order_by_key(|file| Path::new(&file.path).file_name() != Path::new(path).file_name());
    let Some(content) = repository.content(&blob)?.filter(|content| !content.is_empty()) else { return Ok(None) };
    if let Some(index) = candidates.iter().position(|file| file.blob == blob) {
        return Ok(Some(candidates.swap_remove(index)));
    }
    let Some(lineage) = lineage_of(&content) else { return Ok(None) };
    for file in candidates {
        let may_be_a_state =
            file.path.contains("tfstate") || Path::new(&file.path).extension() == Path::new(path).extension();
        if may_be_a_state && repository.content(&file.blob)?.as_deref().and_then(lineage_of).as_ref() == Some(&lineage)
        {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// Terraform keeps the state before the last under such a name, so that is no new home of the state.
pub fn is_backup(path: &str) -> bool {
    path.ends_with(".backup")
}

fn added_files(repository: &GitRepository, from: &str, to: &str) -> Result<Vec<CommitFile>> {
    let text = repository.text(&["diff-tree", "-r", "-z", "--no-renames", "--diff-filter=A", from, to])?;
    let fields: Vec<&str> = text.split('\0').collect();
    let mut files = Vec::new();
    for entry in fields.chunks_exact(2) {
        if let [_old_mode, _new_mode, _old_blob, blob, _status] = entry[0].split(' ').collect::<Vec<_>>()[..] {
            files.push(CommitFile { path: entry[1].to_owned(), blob: blob.to_owned() });
        }
    }
    Ok(files)
}

fn lineage_of(content: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct WithLineage {
        lineage: String,
    }
    let state: WithLineage = serde_json::from_slice(&json_object(content).ok()?).ok()?;
    Some(state.lineage).filter(|lineage| !lineage.is_empty())
}
