//! Adds files, folders, standard input and S3 prefixes of evidence to the store.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use sha2::Digest;

use super::scrub::evidence_redactor;
use crate::error::{hinted, one_line};
use crate::evidence::{self, Content, Edition, Event, MAX_FILE_BYTES, Piece};
use crate::secrets::Redactor;
use crate::source::{Network, S3, Source, SourceSpec, files_below, prefetch};
use crate::store::{Chore, EVENTS_PER_PACK, EvidenceFile, Sha256, Store, TrailSpan};
use crate::time::{Period, Time};

pub struct EvidenceOptions {
    pub at: Option<Time>,
    /// The URL of the state that it all belongs to.
    pub state: Option<String>,
    /// Which CloudTrail events to keep.
    pub period: Period,
    pub network: Network,
    /// How to reach an `s3://` prefix.
    pub access: SourceSpec,
}

#[derive(Default)]
pub struct Tally {
    /// The rows of the files that were added or were there already.
    pub files: Vec<i64>,
    pub added: usize,
    pub known: usize,
    /// Files in a folder or under a prefix that are no evidence.
    pub skipped: usize,
    pub records: usize,
    pub events: usize,
    pub failures: Vec<anyhow::Error>,
}

struct Adder<'a> {
    store: &'a Store,
    options: &'a EvidenceOptions,
    redactor: Redactor,
    tally: Tally,
    /// Whether the period left out events of the last file, which a wider one will want.
    was_cut: bool,
}

/// One bad file does not stop the others: it ends up in `failures`.
pub fn add_evidence(store: &Store, inputs: &[String], options: &EvidenceOptions) -> Result<Tally> {
    let mut adder =
        Adder { store, options, redactor: evidence_redactor(store)?, tally: Tally::default(), was_cut: false };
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
        if input.starts_with("s3://") {
            return self.bucket(input);
        } else if Path::new(input).is_dir() {
            for file in files_below(Path::new(input))? {
                let outcome = self.file(&file.display().to_string(), false, || File::open(&file));
                self.note(outcome)?;
            }
            return Ok(());
        } else if Path::new(input).is_file() {
            return self.file(input, true, || File::open(input));
        }
        // A pipe can be read once, and a temporary file would hold its secrets in the clear.
        let (name, mut bytes) = (if input == "-" { "standard input" } else { input }, Vec::new());
        let missing =
            |error| hinted(format!("cannot read {input}: {error}"), "give a file, a folder, s3://BUCKET/PREFIX or -");
        let pipe: Box<dyn Read> =
            if input == "-" { Box::new(io::stdin()) } else { Box::new(File::open(input).map_err(missing)?) };
        if pipe.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
            return Err(hinted(
                format!("{name} is over the limit of 1 GiB for a pipe"),
                "save it to a file and add that",
            ));
        }
        self.file(name, true, || Ok(&bytes[..]))
    }

    fn bucket(&mut self, url: &str) -> Result<()> {
        let source =
            S3::open(&SourceSpec { url: url.to_owned(), ..self.options.access.clone() }, self.options.network)?;
        let (listing, mut objects) = (source.list()?, Vec::new());
        let EvidenceOptions { at, state, period, network, .. } = self.options;
        for listed in &listing.keys {
            let Some(entry) = listed.entries.last().filter(|entry| !entry.is_delete_marker) else { continue };
            let mark = serde_json::to_string(&(&entry.etag, at, state))?;
            match self.store.was_seen(&listed.url, &mark)? {
                true => self.tally.known += 1,
                // An object cannot hold events from after it was written.
                false if !period.overlaps(None, Some(entry.time)) || entry.size > MAX_FILE_BYTES => {
                    self.tally.skipped += 1
                }
                false => objects.push((listed, entry, mark)),
            }
        }
        if listing.keys.is_empty() {
            return Err(hinted(format!("there is nothing under {url}"), "check the prefix"));
        }
        let sizes: Vec<u64> = objects.iter().map(|(_, entry, _)| entry.size).collect();
        let download = |index: usize| source.read(&objects[index].0.key, objects[index].1, None);
        prefetch(&sizes, network.concurrency, download, |queue| {
            objects.iter().try_for_each(|(listed, _, mark)| {
                let bytes = queue.next().map_err(|error| anyhow!("cannot read {}: {error}", listed.url));
                let outcome = bytes.and_then(|bytes| self.file(&listed.url, listed.url == url, || Ok(&bytes[..])));
                let outcome =
                    outcome.and_then(|()| if self.was_cut { Ok(()) } else { self.store.mark_seen(&listed.url, mark) });
                self.note(outcome)
            })
        })
    }

    /// `is_named` says that the user gave this very file, so that it is an error for it to be something else.
    fn file<R: Read>(&mut self, name: &str, is_named: bool, open: impl Fn() -> io::Result<R>) -> Result<()> {
        let (store, options) = (self.store, self.options);
        let sha256 = open().and_then(digest).with_context(|| format!("cannot read {name}"))?;
        let mut period = options.period;
        self.was_cut = false;
        let known = store.evidence_file(&sha256)?;
        if let Some(old) = known.as_ref().and_then(|file| file.trail).map(|trail| trail.period) {
            period = Period {
                since: old.since.min(period.since),
                until: old.until.zip(period.until).map(|(a, b)| a.max(b)),
            };
        }
        let given_time = options.at.or(known.as_ref().and_then(|old| old.given_time));
        let given_state = options.state.clone().or(known.as_ref().and_then(|old| old.given_state.clone()));
        if let Some(old) = &known
            && is_read_in_full(store, old, period)?
        {
            let file = EvidenceFile { given_time, given_state, ..old.clone() };
            if file != *old {
                store.transaction(|| store.save_evidence_file(&file))?;
            }
            self.was_cut = file.trail.is_some_and(|trail| trail.period != Period::default());
            self.tally.files.push(file.row);
            self.tally.known += 1;
            return Ok(());
        }
        let file = match &known {
            Some(old) => EvidenceFile { given_time, given_state, ..old.clone() },
            None => EvidenceFile {
                name: name.to_owned(),
                sha256,
                named_time: Time::in_file_name(name.rsplit(['/', '\\']).next().unwrap_or(name)),
                given_time,
                given_state,
                ..EvidenceFile::default()
            },
        };
        let outcome = store.transaction(|| {
            known.map_or(Ok(()), |partly_read| store.remove_evidence_file(&partly_read))?;
            self.store_content(file, open()?, period)
        });
        match outcome {
            Err(error) if Store::is_failure(&error) => Err(error),
            Err(error) if error.is::<NotEvidence>() && !is_named => {
                self.tally.skipped += 1;
                Ok(())
            }
            Err(error) => Err(hinted(
                format!("cannot add {name}: {}", one_line(&error)),
                "evidence is a plan file, `terraform show -json PLAN`, a plan or apply log, or CloudTrail records, each saved whole",
            )),
            Ok(()) => Ok(()),
        }
    }

    fn store_content(&mut self, mut file: EvidenceFile, input: impl Read, period: Period) -> Result<()> {
        let store = self.store;
        file.row = store.start_evidence_file(&file.name, &file.sha256)?;
        let (mut pack, mut span, mut names_versions) = (Vec::new(), TrailSpan::default(), false);
        let keep = |event: Event| {
            self.was_cut |= !period.contains(event.time);
            if period.contains(event.time) {
                span.events += 1;
                (span.first, span.last) =
                    (span.first.into_iter().chain([event.time]).min(), span.last.max(Some(event.time)));
                names_versions |= event.version_id.is_some();
                pack.push(self.redactor.evidence(event));
            }
            if pack.len() == EVENTS_PER_PACK { store.add_events(file.row, &std::mem::take(&mut pack)) } else { Ok(()) }
        };
        match evidence::read(input, &self.redactor.blank(), keep)? {
            Content::Other(what) => return Err(NotEvidence(what).into()),
            Content::Trail(records) => {
                if !pack.is_empty() {
                    store.add_events(file.row, &pack)?;
                }
                if names_versions {
                    store.unsettle_all()?;
                }
                (self.tally.records, self.tally.events) =
                    (self.tally.records + records, self.tally.events + span.events);
                file.trail = Some(TrailSpan { period: if self.was_cut { period } else { Period::default() }, ..span });
            }
            Content::Pieces(pieces) => {
                self.learn_from(&pieces)?;
                pieces.into_iter().try_for_each(|piece| store.add_piece(file.row, &self.redactor.evidence(piece)))?;
            }
        }
        store.save_evidence_file(&file)?;
        self.tally.files.push(file.row);
        self.tally.added += 1;
        Ok(())
    }

    fn learn_from(&mut self, pieces: &[Piece]) -> Result<()> {
        for piece in pieces {
            self.redactor.absorb(piece.secrets.clone());
        }
        let learned = self.redactor.take_learned();
        if !learned.is_empty() {
            self.store.set_due(Chore::ScrubEvidence, true)?;
        }
        if !learned.values.is_empty() {
            self.store.spare_identities(&mut self.redactor, None)?;
        }
        for piece in pieces {
            piece.spare_own_ids(&mut self.redactor);
        }
        Ok(())
    }
}

/// Whether reading a stored file again would keep nothing more: not for a wider period, and not by a better reader.
fn is_read_in_full(store: &Store, file: &EvidenceFile, period: Period) -> Result<bool> {
    let Some(trail) = file.trail else {
        let pieces = store.pieces_of_file(file.row)?;
        return Ok(pieces.iter().all(|stored| stored.piece.edition >= Edition::OF_PLANS_AND_LOGS));
    };
    if trail.period != period {
        return Ok(false);
    }
    let Some(first_pack) = store.packs_of(file.row)?.first().copied() else { return Ok(true) };
    Ok(store.all_events_in(first_pack)?.iter().all(|event| event.edition >= Edition::OF_EVENTS))
}

#[derive(Debug, thiserror::Error)]
#[error("it is {0}")]
struct NotEvidence(&'static str);

fn digest(mut input: impl Read) -> io::Result<Sha256> {
    let (mut hasher, mut buffer) = (sha2::Sha256::new(), vec![0; 64 << 10]);
    loop {
        match input.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().into()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
