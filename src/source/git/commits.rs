//! Finds the commits that changed a file, on every merged branch and under every earlier name.
//!
//! `git log --follow` loses the merges, and with `--first-parent` it gives a branch's work to whoever merged it. So the
//! commits of one name are listed at a time, newest first. Where the file first appears, git is asked whether that commit
//! renamed it, and the search goes on from there with the old name.

use anyhow::Result;

use super::repository::Repository;
use crate::time::{SECOND, Time};

#[derive(Clone, PartialEq)]
pub struct Blob {
    pub id: String,
    pub size: u64,
}

pub struct Commit {
    pub id: String,
    /// When it was committed. An amended commit keeps an author's date from before its content.
    pub time: Time,
    pub author: String,
    /// `None` if it deleted the file.
    pub blob: Option<Blob>,
}

/// Oldest first. No two neighbours have the same content.
pub fn history_of(repository: &Repository, path: &str) -> Result<Vec<Commit>> {
    let mut newest_first = Vec::new();
    let mut next = Some(("HEAD".to_owned(), path.to_owned()));
    while let Some((start, path)) = next.take() {
        let mut commits = commits_of(repository, &start, &path)?.into_iter().peekable();
        while let Some(commit) = commits.next() {
            let is_added = commit.blob.is_some() && commits.peek().is_none_or(|older| older.blob.is_none());
            if is_added {
                let rename = renames_in(repository, &commit.id)?.into_iter().find(|(_, new)| *new == path);
                next = rename.map(|(old, _)| (format!("{}^", commit.id), old));
            }
            newest_first.push(commit);
            if next.is_some() {
                break;
            }
        }
    }
    let mut commits: Vec<Commit> = newest_first.into_iter().rev().skip_while(|commit| commit.blob.is_none()).collect();
    commits.dedup_by(|later, earlier| later.blob == earlier.blob);
    Ok(commits)
}

/// Each old path with its new one.
pub fn renames_in(repository: &Repository, commit: &str) -> Result<Vec<(String, String)>> {
    let text = repository.text(&[
        "diff-tree",
        "-r",
        "-z",
        "-M",
        "--diff-filter=R",
        "--name-status",
        "--no-commit-id",
        commit,
    ])?;
    let fields: Vec<&str> = text.split('\0').collect();
    Ok(fields.chunks_exact(3).map(|rename| (rename[1].to_owned(), rename[2].to_owned())).collect())
}

/// Newest first, and never a commit before one of its children.
fn commits_of(repository: &Repository, start: &str, path: &str) -> Result<Vec<Commit>> {
    let order = ["rev-list", "--full-history", "--simplify-merges", "--date-order", "--encoding=UTF-8"];
    let text = repository.text(&[&order[..], &["--format=%H %ct %an <%ae>", start, "--", path]].concat())?;
    let mut commits = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with("commit ")) {
        let [id, seconds, author] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { continue };
        let time = Time(seconds.parse::<i64>().unwrap_or(0).saturating_mul(SECOND));
        commits.push(Commit { id: id.to_owned(), time, author: author.to_owned(), blob: None });
    }
    let names: String = commits.iter().map(|commit| format!("{}:{path}\n", commit.id)).collect();
    let answers = repository.run(&["cat-file", "--batch-check"], names.as_bytes())?;
    for (commit, answer) in commits.iter_mut().zip(String::from_utf8_lossy(&answers).lines()) {
        if let [id, "blob", size] = answer.split(' ').collect::<Vec<_>>()[..] {
            commit.blob = Some(Blob { id: id.to_owned(), size: size.parse()? });
        } else {
            fail_if_only_unreadable(repository, &commit.id, path)?;
        }
    }
    Ok(commits)
}

/// Content that the clone lacks is reported as missing too, and must not be taken for a deletion.
fn fail_if_only_unreadable(repository: &Repository, commit: &str, path: &str) -> Result<()> {
    let entry = repository.text(&["ls-tree", commit, "--", path])?;
    if let [_, "blob", id, ..] = entry.split_whitespace().collect::<Vec<_>>()[..] {
        repository.text(&["cat-file", "-s", id])?;
    }
    Ok(())
}
