//! What is known about one state's secrets, and the only way to make content fit for the store.

use std::ops::Deref;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::contents::{Contents, Ground};
use super::identities::is_identity;
use super::known::{KnownSecret, KnownSecrets};
use super::walk::{Guide, Survey};
use super::{FingerprintKey, Rules, text};
use crate::terraform::{Address, Fingerprint, HIDDEN, Instance, Path, Value};

/// Content that has been through a [`Redactor`]. The store accepts nothing else.
pub struct Redacted<T>(T);

impl<T> Redacted<T> {
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> Deref for Redacted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Evidence says which of its parts can hold secrets by masking them.
pub trait Redact {
    fn mask_with(&mut self, redactor: &Redactor);
}

/// What is known about secrets, in a form that is safe to store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Knowledge {
    /// A resource block, and a path that was marked sensitive in it.
    pub marks: Vec<(String, Path)>,
    pub values: Vec<KnownSecret>,
}

impl Knowledge {
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty() && self.values.is_empty()
    }
}

pub struct Redactor {
    key: FingerprintKey,
    rules: Rules,
    marks: HashMap<String, Vec<Path>>,
    known: KnownSecrets,
    learned: Knowledge,
    /// The secrets that this run has met itself, as opposed to those that the database knew of.
    confirmed: HashSet<Fingerprint>,
}

impl Redactor {
    pub fn new(key: FingerprintKey, rules: Rules, knowledge: Knowledge) -> Self {
        let known = KnownSecrets::new(key.clone());
        let (marks, learned, confirmed) = Default::default();
        let mut redactor = Self { key, rules, marks, known, learned, confirmed };
        redactor.absorb(knowledge);
        redactor.confirmed.clear();
        redactor.take_learned();
        redactor
    }

    /// A redactor with the same key and rules that knows nothing yet.
    pub fn blank(&self) -> Self {
        Self::new(self.key.clone(), self.rules.clone(), Knowledge::default())
    }

    pub fn absorb(&mut self, knowledge: Knowledge) {
        for (block, path) in knowledge.marks {
            let paths = self.marks.entry(block.clone()).or_default();
            if !paths.contains(&path) {
                paths.push(path.clone());
                self.learned.marks.push((block, path));
            }
        }
        self.confirmed.extend(knowledge.values.iter().map(|value| value.fingerprint));
        self.learned.values.extend(knowledge.values.into_iter().filter(|value| self.known.insert(*value)));
    }

    /// What has been learned since this was last asked.
    pub fn take_learned(&mut self) -> Knowledge {
        std::mem::take(&mut self.learned)
    }

    /// Remembers the marks and secrets of `attributes`, so that their copies are found.
    pub fn learn(&mut self, address: &Address, attributes: &Value, marks: &[Path]) {
        self.learn_marks(address, marks);
        let survey = self.survey(Some(address), &Path::default(), attributes);
        self.absorb(self.traces_of(&survey.contents));
    }

    /// The same, and returns all that `attributes` teach, whether it is new or not.
    pub fn lesson_of(&mut self, address: &Address, attributes: &Value, marks: &[Path]) -> Knowledge {
        self.learn_marks(address, marks);
        let mut lesson = self.traces_of(&self.survey(Some(address), &Path::default(), attributes).contents);
        lesson.marks = marks.iter().map(|path| (address.block(), path.clone())).collect();
        lesson
    }

    /// Learns from stored content, and says whether more of it is to be masked now.
    pub fn review(&mut self, address: &Address, stored: &Value) -> bool {
        let survey = self.survey(Some(address), &Path::default(), stored);
        self.absorb(self.traces_of(&survey.contents));
        survey.masks_anything()
    }

    /// Remembers the secrets in a plan's variable or output, which belongs to no resource.
    pub fn learn_variable(&mut self, name: &str, value: &Value, sensitive: bool) {
        let mut contents = self.survey(None, &Path::default().key(name), value).contents;
        if sensitive {
            contents.add(value, Ground::Marked);
        }
        self.absorb(self.traces_of(&contents));
    }

    /// Forgets the values in `attributes` that earlier rules took for secrets, and returns their fingerprints. One that
    /// is a secret elsewhere is learned again there.
    pub fn unlearn(&mut self, address: &Address, attributes: &Value) -> Vec<Fingerprint> {
        let harmless = self.survey(Some(address), &Path::default(), attributes).contents.harmless;
        let mut forgotten: Vec<Fingerprint> =
            harmless.iter().flat_map(|text| self.known.traces_of(text)).map(|trace| trace.fingerprint).collect();
        forgotten.retain(|fingerprint| !self.confirmed.contains(fingerprint) && self.known.remove(fingerprint));
        forgotten
    }

    /// Leaves a resource's id, ARN or name readable, even where a secret that is known by now has the same text.
    pub fn spare(&mut self, address: &Address, identity: &str) {
        if is_identity(address, identity) {
            self.known.spare_names_in(identity);
        }
    }

    pub fn finds_copy_in(&self, text: &str) -> bool {
        self.known.find(text.as_bytes()).next().is_some()
    }

    pub fn knows_values(&self) -> bool {
        !self.known.is_empty()
    }

    fn learn_marks(&mut self, address: &Address, marks: &[Path]) {
        let marks = marks.iter().map(|path| (address.block(), path.clone())).collect();
        self.absorb(Knowledge { marks, values: Vec::new() });
    }

    fn traces_of(&self, contents: &Contents) -> Knowledge {
        let values = contents.secrets.iter().flat_map(|secret| self.known.traces_of(secret)).collect();
        Knowledge { marks: Vec::new(), values }
    }

    /// Masks a value that lies at `path`.
    pub fn mask(&self, address: Option<&Address>, path: &Path, value: &mut Value) {
        self.survey(address, path, value).apply(path, value);
    }

    pub fn instance(&self, address: &Address, mut instance: Instance) -> Redacted<Instance> {
        self.mask(Some(address), &Path::default(), &mut instance.attributes);
        Redacted(instance)
    }

    pub fn evidence<T: Redact>(&self, mut evidence: T) -> Redacted<T> {
        evidence.mask_with(self);
        Redacted(evidence)
    }

    /// Replaces the secrets in a message, keeping the words around them.
    pub fn mask_text(&self, message: &mut String) {
        let found = text::find(message, &|bytes| self.known.find(bytes).collect());
        for range in found.ranges.into_iter().rev() {
            message.replace_range(range, HIDDEN);
        }
    }

    fn survey(&self, address: Option<&Address>, path: &Path, value: &Value) -> Survey {
        let marks = address.filter(|_| !self.marks.is_empty()).and_then(|address| self.marks.get(&address.block()));
        let marks = marks.map_or(&[][..], Vec::as_slice);
        Survey::of(Guide { key: &self.key, rules: &self.rules, known: &self.known, address, marks }, path, value)
    }
}
