//! Finds the evidence in files, folders, standard input and S3 prefixes.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::Serialize;

use super::evidence_file::{Adder, EvidenceOptions, Given, Offer, Tally};
use super::packed::Packed;
use crate::error::hinted;
use crate::evidence::{Edition, MAX_FILE_BYTES};
use crate::files::each_file_below;
use crate::sorting::Sorting;
use crate::source::{S3, Source, SourceSpec, prefetch};
use crate::store::{Chore, EvidenceFile, Occasion, Store};

const COARSEST_FILE_TIME: Duration = Duration::from_secs(2);

/// One bad file does not stop the others: it ends up in `failures`.
pub fn add_evidence(store: &Store, inputs: &[String], options: &EvidenceOptions) -> Result<Tally> {
    let mut adder = Adder::new(store, options)?;
    for input in inputs {
        let outcome = adder.input(input);
        adder.note(outcome)?;
    }
    store.transaction(|| adder.marks.iter().try_for_each(|(mark, file)| store.note_unchanged_file(*mark, *file)))?;
    Ok(adder.tally)
}

pub fn remove_evidence(store: &Store, file: &EvidenceFile) -> Result<()> {
    store.remove_evidence_file(file, Occasion::Ordinary)?;
    store.set_due(Chore::Purge, true)?;
    if file.trail.is_some() { store.unsettle_all() } else { Ok(()) }
}

impl Adder<'_> {
    fn note(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if Store::is_failure(&error) => return Err(error),
            outcome => self.tally.failures.extend(outcome.err()),
        }
        Ok(())
    }

    fn input(&mut self, input: &str) -> Result<()> {
        let path = Path::new(input);
        if input.starts_with("s3://") {
            self.bucket(input)
        } else if path.is_dir() {
            self.folder(path)
        } else if path.is_file() {
            self.local_file(path, Given::ByName)
        } else {
            self.stream(input)
        }
    }

    /// Most of a folder that is added every night is as it was, so those files are set aside in one quick pass.
    fn folder(&mut self, folder: &Path) -> Result<()> {
        let (mut files, mut others) = (Vec::new(), Vec::new());
        each_file_below(folder, &mut |entry| {
            let path = entry.path();
            files.push((entry.metadata().ok().and_then(|file| self.mark_of(&path, &file)), path));
        })?;
        // In this order, each look-up reads the pages that the one before it read.
        files.order_by_cached_key(|(mark, _)| *mark);
        self.store.transaction(|| {
            for (mark, path) in files {
                match self.unchanged_file(mark)? {
                    Some(row) => self.note_as_known(row),
                    None => others.push(path),
                }
            }
            Ok(())
        })?;
        others.order_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        self.store.in_batches(&others, |file| {
            let outcome = self.local_file(file, Given::AmongOthers);
            self.note(outcome)
        })
    }

    fn unchanged_file(&self, mark: Option<i64>) -> Result<Option<i64>> {
        mark.map_or(Ok(None), |mark| self.store.unchanged_file(mark))
    }

    fn note_as_known(&mut self, file: i64) {
        self.tally.files.push(file);
        self.tally.known += 1;
    }

    fn local_file(&mut self, path: &Path, given: Given) -> Result<()> {
        let (name, metadata) = (path.display().to_string(), path.metadata().ok());
        let mark = metadata.as_ref().and_then(|file| self.mark_of(path, file));
        if let Some(row) = self.unchanged_file(mark)? {
            self.note_as_known(row);
            return Ok(());
        }
        let (files, warnings) = (self.tally.files.len(), self.tally.warnings.len());
        self.file(Offer::new(&name, metadata.map_or(0, |file| file.len()), given), || File::open(path))?;
        if !self.was_cut && self.tally.warnings.len() == warnings {
            self.marks.extend(mark.zip(self.tally.files.get(files).copied()));
        }
        Ok(())
    }

    /// All that decides what adding a local file does, apart from its bytes. A file has none while its time of change is too
    /// recent to show the next change.
    fn mark_of(&self, path: &Path, file: &Metadata) -> Option<i64> {
        let EvidenceOptions { at, state, provenance, reread, .. } = self.options;
        let modified = file.modified().ok()?;
        if *reread || modified.elapsed().is_ok_and(|age| age < COARSEST_FILE_TIME) {
            return None;
        }
        let editions = (Edition::OF_PLANS_AND_LOGS, Edition::OF_EVENTS);
        let facts = (
            path.file_name()?.to_str()?,
            file.len(),
            modified,
            identity_of(path, file),
            at,
            state,
            provenance,
            editions,
        );
        Some(u128::from_le_bytes(self.store.key.of_bytes(&serde_json::to_vec(&facts).ok()?)) as i64)
    }

    fn stream(&mut self, input: &str) -> Result<()> {
        let name = if input == "-" { "standard input" } else { input };
        let missing =
            |error| hinted(format!("cannot read {input}: {error}"), "give a file, a folder, s3://BUCKET/PREFIX or -");
        let pipe: Box<dyn Read> =
            if input == "-" { Box::new(io::stdin()) } else { Box::new(File::open(input).map_err(missing)?) };
        let Some(packed) = Packed::read(pipe)? else {
            let hint = "save CloudTrail records to a file and add that; a plan or log may be no larger";
            return Err(hinted(format!("{name} is over the limit of 1 GiB for a pipe"), hint));
        };
        self.file(Offer::new(name, packed.size, Given::AsStream), || packed.open())
    }

    fn bucket(&mut self, url: &str) -> Result<()> {
        let EvidenceOptions { at, state, provenance, period, reread, network, access, .. } = self.options;
        let source = S3::open(&SourceSpec { url: url.to_owned(), ..access.clone() }, *network, None)?;
        let (listing, mut objects) = (source.list()?, Vec::new());
        if listing.keys.is_empty() {
            return Err(hinted(format!("there is nothing under {url}"), "check the prefix"));
        }
        for listed in &listing.keys {
            let Some(entry) = listed.entries.last().filter(|entry| !entry.is_delete_marker) else { continue };
            let mut mark = serde_json::to_string(&(&entry.etag, at, state))?;
            if !provenance.is_empty() {
                mark += &serde_json::to_string(provenance)?;
            }
            if !reread && self.store.was_seen(&listed.url, &mark)? {
                self.tally.known += 1;
            } else if !period.overlaps(None, Some(entry.time)) {
                // An object cannot hold events from after it was written.
                self.tally.skipped += 1;
            } else if entry.size > MAX_FILE_BYTES {
                self.tally.warnings.push(format!("{} is over the limit of 1 GiB, and was not read", listed.url).into());
                self.tally.skipped += 1;
            } else {
                objects.push((listed, entry, mark));
            }
        }
        let sizes: Vec<u64> = objects.iter().map(|(_, entry, _)| entry.size).collect();
        let download = |index: usize| source.read(&objects[index].0.key, objects[index].1, None);
        prefetch(&sizes, network.concurrency, download, |queue| {
            objects.iter().try_for_each(|(listed, entry, mark)| {
                let given = if listed.url == url { Given::ByName } else { Given::AmongOthers };
                let offer = Offer::new(&listed.url, entry.size, given);
                let bytes = queue.next().map_err(|error| anyhow!("cannot read {}: {error}", listed.url));
                let outcome = bytes.and_then(|bytes| self.file(offer, || Ok(&bytes[..])));
                let outcome =
                    outcome.and_then(|()| if self.was_cut { Ok(()) } else { self.store.mark_seen(&listed.url, mark) });
                self.note(outcome)
            })
        })
    }
}

/// The same however its folder is spelled, and another for a file that was put in its place with the same size and time.
#[cfg(unix)]
fn identity_of(_path: &Path, file: &Metadata) -> impl Serialize {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino(), file.ctime(), file.ctime_nsec())
}

#[cfg(not(unix))]
fn identity_of(path: &Path, file: &Metadata) -> impl Serialize {
    (path.canonicalize().ok(), file.created().ok())
}
