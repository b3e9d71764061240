//! Runs `git` in a repository.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use anyhow::Result;

use crate::error::hinted;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GitObject {
    pub id: String,
    pub size: u64,
}

/// Reads a line of `git cat-file --batch-check`.
pub fn object(answer: &str, kind: &str) -> Option<GitObject> {
    match answer.split(' ').collect::<Vec<_>>()[..] {
        [id, own_kind, size] if own_kind == kind => Some(GitObject { id: id.to_owned(), size: size.parse().ok()? }),
        _ => None,
    }
}

/// A file of a commit.
pub struct CommitFile {
    /// From the repository's root.
    pub path: String,
    pub blob: String,
}

pub struct GitRepository {
    pub root: PathBuf,
}

impl GitRepository {
    /// The repository whose work tree has `folder`.
    pub fn around(folder: &Path) -> Result<Self> {
        let here = Self { root: folder.to_owned() };
        let root = here.text(&["rev-parse", "--show-toplevel"])?;
        Ok(Self { root: Path::new(root.trim_end_matches('\n')).canonicalize()? })
    }

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.text(&["rev-parse", "--is-shallow-repository"])?.trim() == "true")
    }

    /// Whether it was cloned with a filter, so that it may lack the content of old commits.
    pub fn is_partial(&self) -> Result<bool> {
        Ok(self
            .attempt(&["config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"], b"")?
            .status
            .success())
    }

    /// Whether git knows a name such as `HEAD` or `HEAD:PATH`.
    pub fn has(&self, name: &str) -> Result<bool> {
        Ok(self.attempt(&["rev-parse", "--quiet", "--verify", name], b"")?.status.success())
    }

    pub fn blob(&self, id: &str) -> Result<Option<GitObject>> {
        let answer = self.run(&["cat-file", "--batch-check"], format!("{id}\n").as_bytes())?;
        Ok(object(String::from_utf8_lossy(&answer).trim_end(), "blob"))
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(self.attempt(&["merge-base", "--is-ancestor", older, newer], b"")?.status.success())
    }

    /// Whether any branch has the commit, here or on a remote.
    pub fn is_on_a_branch(&self, commit: &str) -> Result<bool> {
        let branches = self.text(&["for-each-ref", "--count=1", "--contains", commit, "refs/heads", "refs/remotes"])?;
        Ok(!branches.is_empty())
    }

    /// As after `git clone --single-branch`.
    pub fn fetches_only_some_branches(&self) -> Result<bool> {
        let wanted = self.attempt(&["config", "--get-regexp", r"^remote\..*\.fetch$"], b"")?.stdout;
        Ok(!wanted.is_empty() && !wanted.contains(&b'*'))
    }

    /// `None` if the clone lacks it.
    pub fn content(&self, blob: &str) -> Result<Option<Vec<u8>>> {
        let output = self.attempt(&["cat-file", "blob", blob], b"")?;
        Ok(output.status.success().then_some(output.stdout))
    }

    /// This reads no file's content.
    pub fn files_of(&self, commit: &str) -> Result<Vec<CommitFile>> {
        let mut files = Vec::new();
        for entry in self.text(&["ls-tree", "-r", "-z", commit])?.split('\0') {
            if let Some((about, path)) = entry.split_once('\t')
                && let [_, "blob", blob] = about.split(' ').collect::<Vec<_>>()[..]
            {
                files.push(CommitFile { path: path.to_owned(), blob: blob.to_owned() });
            }
        }
        Ok(files)
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(arguments, b"")?).into_owned())
    }

    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.attempt(arguments, input)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let (folder, said) = (self.root.display(), String::from_utf8_lossy(&output.stderr));
        Err(if said.contains("not a git repository") {
            hinted(format!("{folder} is not in a git repository"), "give the path of a state file in a clone")
        } else if said.contains("dubious ownership") {
            let hint = "run tfhist as its owner, or add it to git's safe.directory";
            hinted(format!("git does not trust the repository at {folder}, which another user owns"), hint)
        } else if self.is_partial()? {
            let hint = "clone it again without --filter; tfhist does not fetch";
            hinted(format!("{folder} is a partial clone, which lacks the content of old commits"), hint)
        } else {
            let cause = said.lines().next().unwrap_or_default().trim_start_matches("fatal: ");
            hinted(format!("git cannot read {folder}: {cause}"), "check it with `git fsck`, or clone it again")
        })
    }

    /// With its input and its output piped.
    pub fn start(&self, arguments: &[&str], errors: Stdio) -> Result<Child> {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.root).args(["--no-pager", "--no-replace-objects", "--literal-pathspecs"]);
        // A fetch would run the transport that the repository's configuration names.
        command.args(["-c", "core.fsmonitor=false", "-c", "protocol.allow=never"]).args(arguments);
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "").env("LC_ALL", "C");
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors).spawn();
        spawned.map_err(|error| hinted(format!("cannot run git: {error}"), "install git, and put it on the PATH"))
    }

    pub fn attempt(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let mut child = self.start(arguments, Stdio::piped())?;
        let stdin = child.stdin.take();
        // It answers while it reads, so one thread could not do both. If it stops reading, its status says why.
        Ok(std::thread::scope(|scope| {
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output()
        })?)
    }
}
