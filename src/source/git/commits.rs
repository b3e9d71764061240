//! Finds the commits that changed a file, on every merged branch and under every earlier name.
//!
//! `git log --follow` loses the merges, and with `--first-parent` it gives a branch's work to whoever merged it. So the
//! commits of one name are listed at a time. Where a commit has the file and a parent does not, it may have been
//! renamed between the two, and that parent's history is then listed under the old name. All the commits are put in the order
//! of their dates, as far as their ancestry allows. Those that bring no content of their own are left out: a plain rename,
//! a merge that keeps the last content, and a cherry-pick of what another branch has. Where a merge kept one side's file and
//! dropped the other's, the side that it kept comes last, as the write that wins does in a bucket.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::renames::renamed;
use super::repository::{CommitFile, GitObject, GitRepository, object};
use crate::sorting::Sorting;
use crate::time::{SECOND, Time};

pub struct Commit {
    pub id: String,
    /// When it was committed. An amended commit keeps an author's date from before its content.
    pub time: Time,
    pub author: String,
    /// The name under which it has the file, or deleted it.
    pub path: String,
    /// `None` if it deleted the file.
    pub blob: Option<GitObject>,
    parents: Vec<Parent>,
}

impl Commit {
    /// The content that it changed. A merge has none.
    pub fn base(&self) -> Option<&GitObject> {
        match &self.parents[..] {
            [only] => only.blob.as_ref(),
            _ => None,
        }
    }
}

struct Parent {
    id: String,
    blob: Option<GitObject>,
}

/// The name that the file has now, if it has been renamed.
pub fn current_name(repository: &GitRepository, path: &str) -> Result<String> {
    let (mut name, mut earlier_names) = (path.to_owned(), Vec::new());
    while !repository.has(&format!("HEAD:{name}"))? {
        let Some(next) = next_name(repository, &name)?.filter(|next| !earlier_names.contains(next)) else { break };
        earlier_names.push(std::mem::replace(&mut name, next));
    }
    Ok(name)
}

/// For a name that no file has now. A merge can rename too, as when it takes in another repository.
fn next_name(repository: &GitRepository, path: &str) -> Result<Option<String>> {
    for commit in commits_of(repository, &["HEAD".to_owned()], path)? {
        if commit.blob.is_some() {
            break;
        }
        for parent in commit.parents.iter().filter(|parent| parent.blob.is_some()) {
            if let Some(file) = renamed(repository, path, &parent.id, &commit.id)? {
                return Ok(Some(file.path));
            }
        }
    }
    Ok(None)
}

/// Oldest first. No two neighbours have the same content.
pub fn history_of(repository: &GitRepository, path: &str) -> Result<Vec<Commit>> {
    let (mut commits, mut before_rename) = (Vec::new(), HashMap::default());
    let mut names = vec![("HEAD".to_owned(), path.to_owned())];
    let mut followed = 0;
    while let Some((start, path)) = names.get(followed).cloned() {
        followed += 1;
        let mut range = vec![start];
        let mut own = commits_of(repository, &range, &path)?;
        while let Some((commit, parent, old)) = newest_rename(repository, &own, &path, &range)? {
            before_rename.insert((commit.id.clone(), parent.to_owned()), repository.blob(&old.blob)?);
            range.push(format!("^{parent}"));
            let earlier = (parent.to_owned(), old.path);
            if !names.contains(&earlier) {
                names.push(earlier);
            }
            own = commits_of(repository, &range, &path)?;
        }
        commits.extend(own);
    }
    if names.len() > 1 {
        let all = repository.text(&["rev-list", "--date-order", "HEAD"])?;
        let places: HashMap<&str, usize> = all.lines().zip(0..).collect();
        commits.order_by_key(|commit| (places.get(commit.id.as_str()).copied(), commit.blob.is_none()));
        commits.dedup_by(|a, b| a.id == b.id);
    }
    for commit in &mut commits {
        for parent in commit.parents.iter_mut().filter(|parent| parent.blob.is_none()) {
            parent.blob = before_rename.remove(&(commit.id.clone(), parent.id.clone())).flatten();
        }
    }
    commits.retain(|commit| commit.blob.is_none() || commit.base() != commit.blob.as_ref());
    commits.reverse();
    for index in 0..commits.len() {
        put_kept_side_last(repository, &mut commits[..=index])?;
    }
    with_own_content(repository, commits)
}

/// For the last of the commits, if that is a merge.
fn put_kept_side_last(repository: &GitRepository, commits: &mut [Commit]) -> Result<()> {
    let Some((merge, earlier)) = commits.split_last_mut() else { return Ok(()) };
    let (kept, dropped) = match &merge.parents[..] {
        [first, second] if first.blob == merge.blob => (first, second),
        [first, second] if second.blob == merge.blob => (second, first),
        _ => return Ok(()),
    };
    let side = repository.text(&["rev-list", &kept.id, &format!("^{}", dropped.id)])?;
    let side: HashSet<&str> = side.lines().collect();
    earlier.order_by_key(|commit| side.contains(commit.id.as_str()));
    Ok(())
}

fn with_own_content(repository: &GitRepository, oldest_first: Vec<Commit>) -> Result<Vec<Commit>> {
    let (mut kept, mut first_with) = (Vec::<Commit>::new(), HashMap::<GitObject, String>::default());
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
    repository: &GitRepository,
    commits: &'a [Commit],
    path: &str,
    range: &[String],
) -> Result<Option<(&'a Commit, &'a str, CommitFile)>> {
    let is_open = |parent: &&Parent| parent.blob.is_none() && !range.contains(&format!("^{}", parent.id));
    for commit in commits.iter().filter(|commit| commit.blob.is_some()) {
        for parent in commit.parents.iter().filter(is_open) {
            if let Some(old) = renamed(repository, path, &commit.id, &parent.id)? {
                return Ok(Some((commit, &parent.id, old)));
            }
        }
    }
    Ok(None)
}

/// Newest first, and never a commit before one of its children.
fn commits_of(repository: &GitRepository, range: &[String], path: &str) -> Result<Vec<Commit>> {
    let mut command = vec!["rev-list", "--full-history", "--simplify-merges", "--date-order", "--encoding=UTF-8"];
    command.push("--format=%H %ct %an <%ae>");
    command.extend(range.iter().map(String::as_str).chain(["--", path]));
    let (mut commits, mut questions) = (Vec::new(), String::new());
    for line in repository.text(&command)?.lines().filter(|line| !line.starts_with("commit ")) {
        let [id, seconds, author] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { continue };
        let time = Time(seconds.parse::<i64>().unwrap_or(0).saturating_mul(SECOND));
        let (author, path) = (author.to_owned(), path.to_owned());
        questions += &format!("{id}:{path}\n{id}^1\n{id}^1:{path}\n{id}^2\n{id}^2:{path}\n");
        commits.push(Commit { id: id.to_owned(), time, author, path, blob: None, parents: Vec::new() });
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
            let blob = object(pair[1], "blob");
            commit.parents.extend(object(pair[0], "commit").map(|parent| Parent { id: parent.id, blob }));
        }
    }
    Ok(commits)
}

/// Content that the clone lacks is reported as missing too, and must not be taken for a deletion.
fn fail_if_only_unreadable(repository: &GitRepository, commit: &str, path: &str) -> Result<()> {
    let entry = repository.text(&["ls-tree", commit, "--", path])?;
    if let [_, "blob", id, ..] = entry.split_whitespace().collect::<Vec<_>>()[..] {
        repository.text(&["cat-file", "-s", id])?;
    }
    Ok(())
}
