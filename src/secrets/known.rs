//! Recognises copies of a secret inside other text without keeping the secret.
//!
//! A log can arrive long after the state that held its secret was read, so the search must work from the database
//! alone. Each secret leaves its length, its fingerprint and a 20-bit anchor of its first eight bytes. A scan computes
//! the anchor at every position, and a fingerprint only where one matches.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::FingerprintKey;
use super::appearance::is_public_identifier;
use super::identities::is_name_within;
use crate::sieve::Probe;
use crate::sorting::Sorting;
use crate::terraform::Fingerprint;

pub const MIN_LENGTH: usize = 8;
const ANCHOR_BITS: u32 = 20;

/// Values that are marked sensitive in one place by accident of configuration, and mean nothing elsewhere.
const COMMON_WORDS: &str = "administrator application changeme database default development disabled external internal \
    kubernetes localhost mariadb optional password placeholder postgres postgresql production required sensitive \
    serviceaccount standard terraform undefined username";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KnownSecret {
    pub anchor: u32,
    pub length: u32,
    pub fingerprint: Fingerprint,
    /// It would give the secret away, so only the process that has seen that has it.
    #[serde(skip)]
    pub probe: Probe,
}

pub struct KnownSecrets {
    key: FingerprintKey,
    multiplier: u64,
    anchors: Vec<u64>,
    lengths: HashMap<u32, Vec<u32>>,
    fingerprints: HashSet<Fingerprint>,
    /// Those of them that are also the name of something, and so are not looked for.
    spared: HashSet<Fingerprint>,
    /// How often what is looked for has changed.
    changes: usize,
}

impl KnownSecrets {
    pub fn new(key: FingerprintKey) -> Self {
        let multiplier = u128::from_be_bytes(key.of_bytes(b"anchor")) as u64 | 1;
        Self {
            key,
            multiplier,
            anchors: Vec::new(),
            lengths: HashMap::default(),
            fingerprints: HashSet::default(),
            spared: HashSet::default(),
            changes: 0,
        }
    }

    pub fn changes(&self) -> usize {
        self.changes
    }

    fn anchor(&self, start: &[u8; MIN_LENGTH]) -> u32 {
        (u64::from_le_bytes(*start).wrapping_mul(self.multiplier) >> (64 - ANCHOR_BITS)) as u32
    }

    /// What to remember of `secret`: itself, and its spellings inside JSON and URLs.
    pub fn traces_of(&self, written: &str) -> Vec<KnownSecret> {
        let secret = written.trim();
        let common = COMMON_WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(secret));
        if secret.chars().count() < MIN_LENGTH || common || is_public_identifier(secret) {
            return Vec::new();
        }
        let quoted = serde_json::to_string(secret).unwrap_or_default();
        let json = &quoted[1..quoted.len() - 1];
        let go_json = json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
        let url: String = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let mut spellings = vec![secret, written, json, &go_json, &url];
        spellings.order();
        spellings.dedup();
        let trace = |spelling: &str| {
            let (anchor, length) = (self.anchor(spelling.as_bytes().first_chunk()?), spelling.len().try_into().ok()?);
            let probe = Probe::of(spelling);
            Some(KnownSecret { anchor, length, fingerprint: self.key.of_bytes(spelling.as_bytes()), probe })
        };
        spellings.into_iter().filter_map(trace).collect()
    }

    /// Whether the secret is new.
    pub fn insert(&mut self, secret: KnownSecret) -> bool {
        let anchor = secret.anchor % (1 << ANCHOR_BITS);
        self.anchors.resize(1 << (ANCHOR_BITS - 6), 0);
        self.anchors[anchor as usize / 64] |= 1 << (anchor % 64);
        let lengths = self.lengths.entry(anchor).or_default();
        if !lengths.contains(&secret.length) {
            lengths.push(secret.length);
        }
        let is_new = self.fingerprints.insert(secret.fingerprint);
        self.changes += usize::from(is_new);
        is_new
    }

    pub fn remove(&mut self, fingerprint: &Fingerprint) -> bool {
        let was_known = self.fingerprints.remove(fingerprint);
        self.changes += usize::from(was_known);
        was_known
    }

    pub fn is_empty(&self) -> bool {
        self.fingerprints.is_empty()
    }

    pub fn has(&self, fingerprint: &Fingerprint) -> bool {
        self.fingerprints.contains(fingerprint) && !self.spared.contains(fingerprint)
    }

    /// Whether `text` was masked somewhere, and is the name of something.
    pub fn is_spared(&self, text: &str) -> bool {
        self.spared.contains(&self.key.of_bytes(text.as_bytes()))
    }

    /// Whether `text` is a known secret and no more.
    pub fn is_all_of(&self, text: &str) -> bool {
        let text = text.trim().as_bytes();
        let lengths = text.first_chunk().and_then(|start| self.lengths.get(&self.anchor(start)));
        lengths.is_some_and(|lengths| lengths.iter().any(|length| *length as usize == text.len()))
            && self.has(&self.key.of_bytes(text))
    }

    /// Stops looking for the secrets that are this id, ARN or name, or a name inside it.
    pub fn spare_names_in(&mut self, identity: &str) {
        let names: Vec<_> =
            self.find(identity.as_bytes()).filter(|part| is_name_within(identity, part.clone())).collect();
        for name in names {
            for trace in self.traces_of(&identity[name]) {
                self.changes += usize::from(self.spared.insert(trace.fingerprint));
            }
        }
    }

    /// Where known secrets lie in `text`.
    pub fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let text = if self.anchors.is_empty() { &[] } else { text };
        let anchors = text.array_windows().map(|window| self.anchor(window)).enumerate();
        anchors.filter(|(_, anchor)| self.anchors[*anchor as usize / 64] >> (anchor % 64) & 1 == 1).flat_map(
            move |(start, anchor)| {
                self.lengths[&anchor]
                    .iter()
                    .map(move |length| start..start + *length as usize)
                    .filter(|range| text.get(range.clone()).is_some_and(|copy| self.has(&self.key.of_bytes(copy))))
            },
        )
    }
}
