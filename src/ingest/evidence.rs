//! Finds the evidence in files, folders, standard input and S3 prefixes.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, anyhow};

use super::evidence_file::{Adder, EvidenceOptions, Given, Offer, Tally};
use super::packed::Packed;
use crate::error::hinted;
use crate::evidence::MAX_FILE_BYTES;
use crate::files::files_below;
use crate::source::{S3, Source, SourceSpec, prefetch};
use crate::store::{Chore, EvidenceFile, Store};

/// One bad file does not stop the others: it ends up in `failures`.
pub fn add_evidence(store: &Store, inputs: &[String], options: &EvidenceOptions) -> Result<Tally> {
    let mut adder = Adder::new(store, options)?;
    for input in inputs {
        let outcome = adder.input(input);
        adder.note(outcome)?;
    }
    Ok(adder.tally)
}

pub fn remove_evidence(store: &Store, file: &EvidenceFile) -> Result<()> {
    store.remove_evidence_file(file)?;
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
            for file in files_below(path)? {
                let outcome = self.local_file(&file, Given::AmongOthers);
                self.note(outcome)?;
            }
            Ok(())
        } else if path.is_file() {
            self.local_file(path, Given::ByName)
        } else {
            self.stream(input)
        }
    }

    fn local_file(&mut self, path: &Path, given: Given) -> Result<()> {
        let size = path.metadata().map_or(0, |file| file.len());
        self.file(Offer::new(&path.display().to_string(), size, given), || File::open(path))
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
        let EvidenceOptions { at, state, provenance, period, reread, network, access } = self.options;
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
