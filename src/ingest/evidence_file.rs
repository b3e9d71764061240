//! Stores one file of evidence.

use std::collections::BTreeSet;
use std::io::{self, Read};

use anyhow::{Context, Result};
use sha2::Digest;

use super::namesakes::{Known, full_path, look_up};
use super::scrub::evidence_redactor;
use crate::error::{hinted, one_line};
use crate::evidence::{Edition, Event, EvidenceReader, FileContent, Piece, Provenance, check_size};
use crate::secrets::Redactor;
use crate::sentence::{Text, text};
use crate::source::{Network, SourceSpec};
use crate::store::{Attribution, Chore, EVENTS_PER_PACK, EvidenceFile, Occasion, Review, Sha256, Store, TrailSpan};
use crate::terraform::Address;
use crate::time::{Period, Time};

#[derive(Clone, Default)]
pub struct EvidenceOptions {
    pub at: Option<Time>,
    /// The URL of the state that it all belongs to.
    pub state: Option<String>,
    /// `--commit`, `--actor` and the like.
    pub provenance: Provenance,
    /// Which CloudTrail events to keep.
    pub period: Period,
    /// Whether the files that are stored already are read again.
    pub reread: bool,
    pub network: Network,
    /// How to reach an `s3://` prefix.
    pub access: SourceSpec,
    pub refresh: Option<OwnRefresh>,
}

/// What tfhist knows of a refresh that it ran itself, and the plan's JSON does not say.
#[derive(Clone)]
pub struct OwnRefresh {
    pub refreshed: BTreeSet<Address>,
    /// The serial and lineage that it started from.
    pub base: Option<(u64, String)>,
}

impl OwnRefresh {
    fn complete(&self, plan: &mut Piece) {
        (plan.stands_alone, plan.base) = (true, self.base.clone());
        for (address, mention) in &mut plan.mentions {
            mention.refreshed = self.refreshed.contains(address);
        }
    }
}

#[derive(Default)]
pub struct Tally {
    /// The rows of the files that were added or were there already.
    pub files: Vec<i64>,
    pub added: usize,
    pub known: usize,
    pub read_again: usize,
    /// Files in a folder or under a prefix that are no evidence.
    pub skipped: usize,
    pub records: usize,
    pub events: usize,
    pub warnings: Vec<Text>,
    pub failures: Vec<anyhow::Error>,
}

/// How a file came to be added.
#[derive(Clone, Copy, PartialEq)]
pub enum Given {
    ByName,
    AsStream,
    /// In a folder or under a prefix, where it is no error for it to be something else.
    AmongOthers,
}

/// What a CI system says of the job that printed a log.
#[derive(Clone, Default)]
pub struct JobFacts {
    pub started: Option<Time>,
    pub provenance: Provenance,
}

pub struct Offer<'a> {
    pub name: &'a str,
    pub size: u64,
    pub given: Given,
    pub job: JobFacts,
}

impl<'a> Offer<'a> {
    pub fn new(name: &'a str, size: u64, given: Given) -> Self {
        Self { name, size, given, job: JobFacts::default() }
    }
}

pub struct Adder<'a> {
    pub store: &'a Store,
    pub options: &'a EvidenceOptions,
    pub tally: Tally,
    /// Whether the period left out events of the last file, which a wider one will want.
    pub was_cut: bool,
    /// The mark and the row of each local file that was read.
    pub(super) marks: Vec<(i64, i64)>,
    reader: EvidenceReader,
    redactor: Redactor,
}

impl<'a> Adder<'a> {
    pub fn new(store: &'a Store, options: &'a EvidenceOptions) -> Result<Self> {
        let redactor = evidence_redactor(store)?;
        let reader = EvidenceReader::new(redactor.blank());
        Ok(Self { store, options, tally: Tally::default(), was_cut: false, marks: Vec::new(), reader, redactor })
    }

    /// `open` is called once for each pass over the content.
    pub fn file<R: Read>(&mut self, offer: Offer, open: impl Fn() -> io::Result<R>) -> Result<()> {
        let (store, name) = (self.store, offer.name);
        self.was_cut = false;
        let cannot_read = || format!("cannot read {name}");
        check_size(open().with_context(cannot_read)?, offer.size).map_err(|error| refusal(name, &error))?;
        let offered = EvidenceFile {
            name: name.to_owned(),
            full_path: full_path(name),
            sha256: open().and_then(digest).with_context(cannot_read)?,
            named_time: offer.job.started.or(Time::in_file_name(name.rsplit(['/', '\\']).next().unwrap_or(name))),
            attribution: Attribution {
                given: self.options.provenance.clone(),
                from_ci: offer.job.provenance,
                review: None,
            },
            given_time: self.options.at,
            given_state: self.options.state.clone(),
            ..EvidenceFile::default()
        };
        let (file, old) = match look_up(store, &offered, offer.given == Given::AsStream)? {
            Known::New(copy) => (EvidenceFile { copy, ..offered }, None),
            Known::Same(old) => (self.corrected(&old, &offered), Some(old)),
            Known::Copy(old) => {
                self.warn_of_copy(name, &old)?;
                (self.corrected(&old, &offered), Some(old))
            }
        };
        let period = file.trail.map_or(self.options.period, |trail| widened(trail.period, self.options.period));
        if let Some(old) = &old
            && !self.options.reread
            && is_read_in_full(store, old, period)?
        {
            if file != *old {
                store.transaction(|| store.save_evidence_file(&file, Occasion::Ordinary))?;
            }
            self.was_cut = file.trail.is_some_and(|trail| trail.period != Period::default());
            self.tally.files.push(file.row);
            self.tally.known += 1;
            return Ok(());
        }
        let outcome = store.transaction(|| {
            let Some(old) = &old else { return self.store_content(file, open()?, period, Occasion::Ordinary) };
            store.remove_evidence_file(old, Occasion::ReadAgain)?;
            if self.options.reread {
                store.set_due(Chore::Purge, true)?;
            }
            self.store_content(file, open()?, period, Occasion::ReadAgain)
        });
        match outcome {
            Err(error) if Store::is_failure(&error) => return Err(error),
            Err(error) if error.is::<NotEvidence>() && offer.given == Given::AmongOthers => self.tally.skipped += 1,
            Err(error) => return Err(refusal(name, &error)),
            Ok(()) if old.is_some() && self.options.reread => self.tally.read_again += 1,
            Ok(()) => self.tally.added += 1,
        }
        Ok(())
    }

    /// Replaces what a CI system says of a stored file.
    pub fn attribute(&self, row: i64, from_ci: Provenance, review: Option<Review>) -> Result<()> {
        let Some(mut file) = self
            .store
            .evidence_file(row)?
            .filter(|file| (&file.attribution.from_ci, &file.attribution.review) != (&from_ci, &review))
        else {
            return Ok(());
        };
        (file.attribution.from_ci, file.attribution.review) = (from_ci, review);
        self.store.transaction(|| self.store.save_evidence_file(&file, Occasion::Ordinary))
    }

    /// The stored file, with what the flags or its CI system say of it now.
    fn corrected(&mut self, old: &EvidenceFile, offered: &EvidenceFile) -> EvidenceFile {
        if let (Some(was), Some(now)) = (&old.given_state, &self.options.state)
            && was != now
        {
            self.tally.warnings.push(
                format!(
                    "{} has moved from the state {was} to {now}; if both runs printed it, add it under a name for each",
                    old.name
                )
                .into(),
            );
        }
        let given_state = self.options.state.clone().or(old.given_state.clone());
        let attribution = Attribution {
            given: offered.attribution.given.or(&old.attribution.given),
            from_ci: offered.attribution.from_ci.or(&old.attribution.from_ci),
            review: old.attribution.review.clone(),
        };
        EvidenceFile { attribution, given_time: self.options.at.or(old.given_time), given_state, ..old.clone() }
    }

    /// With no time to go by, a copy cannot be told from another run that printed the same.
    fn warn_of_copy(&mut self, name: &str, old: &EvidenceFile) -> Result<()> {
        let is_undated = self.store.pieces_of_file(old.row)?.iter().any(|stored| stored.time().is_none());
        if is_undated && name != old.name {
            self.tally.warnings.push(text!(
                "{name} has the same bytes as {old} and no time, so it is treated as a copy; \
                 if it is another run, use `tfhist evidence add {name} --at TIME` or --state",
                name,
                old = old.name
            ));
        }
        Ok(())
    }

    fn store_content(
        &mut self,
        mut file: EvidenceFile,
        input: impl Read,
        period: Period,
        occasion: Occasion,
    ) -> Result<()> {
        let store = self.store;
        file.row = store.start_evidence_file(&file)?;
        let (mut pack, mut span) = (Vec::new(), TrailSpan::default());
        let keep = |event: Event| {
            self.was_cut |= !period.contains(event.time);
            if period.contains(event.time) {
                span.add(event.time);
                pack.push(self.redactor.evidence(event));
            }
            if pack.len() == EVENTS_PER_PACK { store.add_events(file.row, &std::mem::take(&mut pack)) } else { Ok(()) }
        };
        let (mut pieces, records) = match self.reader.read(input, keep)? {
            FileContent::Other(what) => return Err(NotEvidence(what).into()),
            FileContent::Trail(records) => (Vec::new(), records),
            FileContent::Pieces(pieces) => (pieces, 0),
            FileContent::Mixed(pieces, records) => (pieces, records),
        };
        if records > 0 {
            if !pack.is_empty() {
                store.add_events(file.row, &pack)?;
            }
            (self.tally.records, self.tally.events) = (self.tally.records + records, self.tally.events + span.events);
            file.trail = Some(TrailSpan { period: if self.was_cut { period } else { Period::default() }, ..span });
        }
        if let Some(refresh) = &self.options.refresh {
            pieces.iter_mut().for_each(|plan| refresh.complete(plan));
        }
        if !pieces.is_empty() {
            self.learn_from(&pieces)?;
            pieces.into_iter().try_for_each(|piece| store.add_piece(file.row, &self.redactor.evidence(piece)))?;
        }
        store.save_evidence_file(&file, occasion)?;
        self.tally.files.push(file.row);
        Ok(())
    }

    fn learn_from(&mut self, pieces: &[Piece]) -> Result<()> {
        for piece in pieces {
            self.redactor.absorb(piece.secrets.clone());
        }
        let learned = self.redactor.take_learned();
        if !learned.is_empty() {
            self.store.note_lessons_for_evidence(learned.marks.len() + learned.keys.len(), &learned.values)?;
        }
        if !learned.values.is_empty() {
            self.store.spare_identities(&mut self.redactor, None)?;
        }
        for piece in pieces {
            piece.spare_own_ids(&mut self.redactor);
            piece.teach_keys(&mut self.redactor);
        }
        self.store.add_secret_keys(&self.redactor.take_learned().keys)
    }
}

fn refusal(name: &str, error: &anyhow::Error) -> anyhow::Error {
    hinted(
        format!("cannot add {name}: {}", one_line(error)),
        "evidence is a plan file, `terraform show -json PLAN`, a plan or apply log, or CloudTrail records, each saved whole",
    )
}

/// The shortest period that covers both.
fn widened(a: Period, b: Period) -> Period {
    Period { since: a.since.min(b.since), until: a.until.zip(b.until).map(|(a, b)| a.max(b)) }
}

/// Whether reading a stored file again would keep nothing more: not for a wider period, and not by a better reader.
fn is_read_in_full(store: &Store, file: &EvidenceFile, period: Period) -> Result<bool> {
    if store.pieces_of_file(file.row)?.iter().any(|stored| stored.piece.edition < Edition::OF_PLANS_AND_LOGS) {
        return Ok(false);
    }
    let Some(trail) = file.trail else { return Ok(true) };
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
