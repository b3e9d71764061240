//! Every commit of one state file, as a source.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::blobs::BlobReader;
use super::commits::{Commit, current_name, history_of};
use super::repository::GitRepository;
use super::untracking::untracking_by;
use crate::error::{hinted, one_line};
use crate::source::capabilities::{Capabilities, Recognition};
use crate::source::listing::{Claim, Listed, ListedVersion, Listing, ListingScope, ReadError, Source, TimeBasis};
use crate::source::scheme::Scheme;
use crate::source::spec::SourceSpec;
use crate::terraform::looks_like_state;

const PREFIX: &str = "git:";
const CAPABILITIES: Capabilities = Capabilities {
    is_remote: false,
    is_versioned: true,
    has_locks: false,
    may_lock_in_dynamodb: false,
    unlocks_by_version: false,
    names_writers: true,
    recognition: Recognition::Commit,
    blind_spot: Some(
        "Git has only what was committed. A version's time is that of its commit, which is some time after the run, and its \
         writer is the author that the commit names, who need not have run Terraform.",
    ),
    on_unknown_writers: "In git, the oldest version of a shallow clone has no known writer.",
};

pub const SCHEME: Scheme = Scheme {
    prefix: PREFIX,
    capabilities: &CAPABILITIES,
    open: |spec, _, _| Ok(Box::new(CommittedState::open(spec)?)),
    backend: None,
};

struct CommittedState {
    spec: SourceSpec,
    repository: GitRepository,
    blobs: BlobReader,
    /// The path that was given, from the repository's root and with slashes.
    key: String,
    /// The same, unless the file has been renamed since.
    path: String,
}

impl CommittedState {
    fn open(spec: &SourceSpec) -> Result<Self> {
        let given = spec.url.strip_prefix(PREFIX).unwrap_or(&spec.url);
        if given.is_empty() || given.starts_with("//") || given.contains('\n') {
            let hint = "clone the repository, and write git:PATH with the path of the state file in that clone";
            return Err(hinted("a git: source is a file on this machine", hint));
        }
        let mut file = std::path::absolute(given)?;
        if file.is_dir() {
            file.push("terraform.tfstate");
        }
        // The file, and its folder too, may have been deleted since.
        let folder = file.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(Path::new("/"));
        let (below, folder) = (file.strip_prefix(folder)?, folder.canonicalize()?);
        let file = folder.join(below);
        let repository = GitRepository::around(&folder).with_context(|| format!("cannot read {}", file.display()))?;
        let parts: Vec<_> = file.strip_prefix(&repository.root)?.iter().map(|part| part.to_string_lossy()).collect();
        let spec = SourceSpec { url: format!("{PREFIX}{}", file.display()), ..spec.clone() };
        let key = parts.join("/");
        let path = if repository.has("HEAD")? { current_name(&repository, &key)? } else { key.clone() };
        Ok(Self { spec, key, path, repository, blobs: BlobReader::default() })
    }

    fn file(&self) -> PathBuf {
        self.repository.root.join(&self.path)
    }

    /// Oldest first.
    fn entries(&self) -> Result<Vec<ListedVersion>> {
        if !self.repository.has("HEAD")? {
            return Ok(Vec::new());
        }
        history_of(&self.repository, &self.path)?.into_iter().map(|commit| self.entry(commit)).collect()
    }

    fn entry(&self, commit: Commit) -> Result<ListedVersion> {
        let entry = ListedVersion::new(&commit.id, commit.time, TimeBasis::Commit);
        let base = commit.base().map(|base| base.id.clone());
        let untracking = untracking_by(&self.repository, &commit)?;
        let claim = Some(Claim::Commit { id: commit.id, author: commit.author, base, untracking });
        Ok(match commit.blob {
            Some(blob) => ListedVersion { etag: blob.id, size: blob.size, claim, ..entry },
            None => ListedVersion { is_delete_marker: true, claim, ..entry },
        })
    }
}

impl Source for CommittedState {
    fn capabilities(&self) -> &'static Capabilities {
        &CAPABILITIES
    }

    fn list(&self) -> Result<Listing> {
        let (mut entries, root) = (self.entries()?, self.repository.root.display());
        let mut listing = Listing { scope: Some(ListingScope::default()), ..Listing::default() };
        if entries.is_empty() {
            let hint = "check the path and the branch; a file that is not committed can be ingested without `git:`";
            return Err(hinted(format!("no commit in {root} has the file {}", self.path), hint));
        }
        if let Some(Claim::Commit { id, untracking: Some(untracking), .. }) = &entries[entries.len() - 1].claim {
            listing.warnings.push(format!(
                "the history of {} ends with commit {id:.8}: {}. Ingest it from there to see what happened since",
                self.path,
                untracking.whereabouts()
            ));
        }
        if self.repository.is_shallow()? {
            listing.scope = None;
            listing.warnings.push(format!(
                "{root} is a shallow clone, so older versions are missing; run `git fetch --unshallow`, and ingest again"
            ));
            // The oldest commit of such a clone seems to add every file, whoever wrote it.
            entries[0].claim = None;
        }
        if self.has_unlisted_write() {
            listing.warnings.push(format!("{} has changes that are not committed, and they were not read", self.path));
        }
        let (url, key) = (self.spec.url.clone(), self.key.clone());
        listing.keys.push(Listed { url, key, entries, is_certain: true, ..Listed::default() });
        Ok(listing)
    }

    fn versions_of(&self, _key: &str) -> Result<Vec<ListedVersion>> {
        self.entries()
    }

    fn read(&self, _key: &str, entry: &ListedVersion, _limit: Option<u64>) -> Result<Vec<u8>, ReadError> {
        if entry.etag.is_empty() || !entry.etag.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(ReadError::Missing);
        }
        let content = self.blobs.content(&self.repository, &entry.etag);
        content.map_err(|error| ReadError::Fatal(one_line(&error)))?.ok_or(ReadError::Missing)
    }

    /// A filter, such as git-crypt's, or other line ends make the file differ from its commit without any write.
    fn has_unlisted_write(&self) -> bool {
        let committed = self.repository.run(&["cat-file", "blob", &format!("HEAD:{}", self.path)], b"");
        let (Ok(committed), Ok(current)) = (committed, std::fs::read(self.file())) else { return false };
        let without_returns = |bytes: Vec<u8>| bytes.into_iter().filter(|byte| *byte != b'\r');
        looks_like_state(&committed) && !without_returns(committed).eq(without_returns(current))
    }

    fn may_still_have(&self, commit: &str) -> Result<bool> {
        let is_id = !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_id {
            return Ok(false);
        }
        if !self.repository.has(&format!("{commit}^{{commit}}"))? {
            return self.repository.fetches_only_some_branches();
        }
        self.repository.is_on_a_branch(commit)
    }

    fn spec(&self) -> &SourceSpec {
        &self.spec
    }
}
