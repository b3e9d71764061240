//! Finds the commits that changed a file, on every merged branch and under every earlier name.
//!
//! `git log --follow` loses the merges, and with `--first-parent` it gives a branch's work to whoever merged it. So the
//! commits of one name are listed at a time. Where a commit has the file and a parent does not, git is asked whether it was
//! renamed between the two, and that parent's history is then listed under the old name. All the commits are put in the order
//! of their dates, as far as their ancestry allows. Those that bring no content of their own are left out: a plain rename,
//! a merge that keeps the last content, and a cherry-pick of what another branch has.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::repository::Repository;
use crate::time::{SECOND, Time};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Object {
    pub id: String,
    pub size: u64,
}

pub struct Commit {
    pub id: String,
    /// When it was committed. An amended commit keeps an author's date from before its content.
    pub time: Time,
    pub author: String,
    /// `None` if it deleted the file.
    pub blob: Option<Object>,
    parents: Vec<Parent>,
}

struct Parent {
    id: String,
    has_file: bool,
}

pub struct Rename {
    pub old: String,
    pub new: String,
    is_plain: bool,
}

/// Oldest first. No two neighbours have the same content.
pub fn history_of(repository: &Repository, path: &str) -> Result<Vec<Commit>> {
    let (mut commits, mut plain_renames) = (Vec::new(), HashSet::default());
    let mut names = vec![("HEAD".to_owned(), path.to_owned())];
    let mut followed = 0;
    while let Some((start, path)) = names.get(followed).cloned() {
        followed += 1;
        let mut range = vec![start];
        let mut own = commits_of(repository, &range, &path)?;
        while let Some((commit, parent, rename)) = newest_rename(repository, &own, &path, &range)? {
            if rename.is_plain && commit.parents.len() == 1 {
                plain_renames.insert(commit.id.clone());
            }
            range.push(format!("^{parent}"));
            let earlier = (parent.to_owned(), rename.old);
            names.extend((!names.contains(&earlier)).then_some(earlier));
            own = commits_of(repository, &range, &path)?;
        }
        commits.extend(own);
    }
    if names.len() > 1 {
        let all = repository.text(&["rev-list", "--date-order", "HEAD"])?;
        let places: HashMap<&str, usize> = all.lines().zip(0..).collect();
        commits.sort_by_key(|commit| (places.get(commit.id.as_str()).copied(), commit.blob.is_none()));
        commits.dedup_by(|a, b| a.id == b.id);
    }
    commits.retain(|commit| !plain_renames.contains(&commit.id));
    commits.reverse();
    with_own_content(repository, commits)
}

fn with_own_content(repository: &Repository, oldest_first: Vec<Commit>) -> Result<Vec<Commit>> {
    let (mut kept, mut first_with) = (Vec::<Commit>::new(), HashMap::<Object, String>::default());
    let last = oldest_first.len().saturating_sub(1);
    for (index, commit) in oldest_first.into_iter().enumerate() {
        if commit.blob.as_ref() == kept.last().and_then(|before| before.blob.as_ref()) {
            continue;
        }
        if let Some(blob) = &commit.blob {
            let first = first_with.entry(blob.clone()).or_insert_with(|| commit.id.clone());
            if *first != commit.id && index != last && !repository.is_ancestor(first, &commit.id)? {
                continue;
            }
        }
        kept.push(commit);
    }
    Ok(kept)
}

/// With the parent that has the old name, if `range` does not leave that parent out yet.
fn newest_rename<'a>(
    repository: &Repository,
    commits: &'a [Commit],
    path: &str,
    range: &[String],
) -> Result<Option<(&'a Commit, &'a str, Rename)>> {
    for commit in commits.iter().filter(|commit| commit.blob.is_some()) {
        for parent in
            commit.parents.iter().filter(|parent| !parent.has_file && !range.contains(&format!("^{}", parent.id)))
        {
            if let Some(rename) =
                renames(repository, &[&parent.id, &commit.id])?.into_iter().find(|rename| rename.new == path)
            {
                return Ok(Some((commit, &parent.id, rename)));
            }
        }
    }
    Ok(None)
}

/// Between two commits, or between one and its only parent.
pub fn renames(repository: &Repository, commits: &[&str]) -> Result<Vec<Rename>> {
    let command = ["diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", "--no-commit-id"];
    let text = repository.text(&[&command[..], commits].concat())?;
    let fields: Vec<&str> = text.split('\0').collect();
    let rename = |row: &[&str]| Rename { is_plain: row[0] == "R100", old: row[1].to_owned(), new: row[2].to_owned() };
    Ok(fields.chunks_exact(3).map(rename).collect())
}

/// Newest first, and never a commit before one of its children.
fn commits_of(repository: &Repository, range: &[String], path: &str) -> Result<Vec<Commit>> {
    let mut command = vec!["rev-list", "--full-history", "--simplify-merges", "--date-order", "--encoding=UTF-8"];
    command.push("--format=%H %ct %an <%ae>");
    command.extend(range.iter().map(String::as_str).chain(["--", path]));
    let (mut commits, mut questions) = (Vec::new(), String::new());
    for line in repository.text(&command)?.lines().filter(|line| !line.starts_with("commit ")) {
        let [id, seconds, author] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { continue };
        let time = Time(seconds.parse::<i64>().unwrap_or(0).saturating_mul(SECOND));
        commits.push(Commit { id: id.to_owned(), time, author: author.to_owned(), blob: None, parents: Vec::new() });
        questions += &format!("{id}:{path}\n{id}^1\n{id}^1:{path}\n{id}^2\n{id}^2:{path}\n");
    }
    let answers = repository.run(&["cat-file", "--batch-check"], questions.as_bytes())?;
    let answers = String::from_utf8_lossy(&answers);
    let answers: Vec<&str> = answers.lines().collect();
    for (commit, answers) in commits.iter_mut().zip(answers.chunks_exact(5)) {
        commit.blob = object(answers[0], "blob");
        if commit.blob.is_none() {
            fail_if_only_unreadable(repository, &commit.id, path)?;
        }
        for pair in answers[1..].chunks_exact(2) {
            let has_file = object(pair[1], "blob").is_some();
            commit.parents.extend(object(pair[0], "commit").map(|parent| Parent { id: parent.id, has_file }));
        }
    }
    Ok(commits)
}

/// Reads a line of `git cat-file --batch-check`.
fn object(answer: &str, kind: &str) -> Option<Object> {
    match answer.split(' ').collect::<Vec<_>>()[..] {
        [id, own_kind, size] if own_kind == kind => Some(Object { id: id.to_owned(), size: size.parse().ok()? }),
        _ => None,
    }
}

/// Content that the clone lacks is reported as missing too, and must not be taken for a deletion.
fn fail_if_only_unreadable(repository: &Repository, commit: &str, path: &str) -> Result<()> {
    let entry = repository.text(&["ls-tree", commit, "--", path])?;
    if let [_, "blob", id, ..] = entry.split_whitespace().collect::<Vec<_>>()[..] {
        repository.text(&["cat-file", "-s", id])?;
    }
    Ok(())
}
