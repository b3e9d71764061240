//! What is known about one state's secrets, and the only way to make content fit for the store.

use std::ops::Deref;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::appearance::{is_account_or_host, is_public_identifier, looks_generated, may_be_credential};
use super::contents::{Contents, Ground};
use super::identities::is_identity;
use super::known::{KnownSecret, KnownSecrets};
use super::schema::{SensitivePaths, TypeName, is_credential};
use super::text::Found;
use super::walk::{Guide, SecretPlaces};
use super::{FingerprintKey, Rules, SecretKeys, text};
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
pub trait Redactable {
    fn mask_with(&mut self, redactor: &Redactor);
}

/// What is known about secrets, in a form that is safe to store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Knowledge {
    /// A resource block, and a path that was marked sensitive in it.
    pub marks: Vec<(String, Path)>,
    pub values: Vec<KnownSecret>,
    /// The `for_each` keys that are secret. They hold for every state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<Fingerprint>,
}

impl Knowledge {
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty() && self.values.is_empty() && self.keys.is_empty()
    }
}

/// An instance that a [`Redactor`] has learned from. Unless it learns more in between, it need not search it again to mask it.
pub struct Studied {
    address: Address,
    instance: Instance,
    places: SecretPlaces,
    /// The redactor's count of changes when it found the places.
    changes: usize,
}

impl Studied {
    pub fn instance(&self) -> &Instance {
        &self.instance
    }
}

pub struct Redactor {
    key: FingerprintKey,
    rules: Rules,
    marks: HashMap<String, Vec<Path>>,
    mark_count: usize,
    known: KnownSecrets,
    keys: SecretKeys,
    learned: Knowledge,
    /// The secrets that this run has met itself, as opposed to those that the database knew of.
    confirmed: HashSet<Fingerprint>,
}

impl Redactor {
    pub fn new(key: FingerprintKey, rules: Rules, knowledge: Knowledge) -> Self {
        let known = KnownSecrets::new(key.clone());
        let keys = SecretKeys::new(key.clone(), []);
        let (marks, learned, confirmed) = Default::default();
        let mut redactor = Self { key, rules, marks, mark_count: 0, known, keys, learned, confirmed };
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
                self.mark_count += 1;
                self.learned.marks.push((block, path));
            }
        }
        self.confirmed.extend(knowledge.values.iter().map(|value| value.fingerprint));
        self.learned.values.extend(knowledge.values.into_iter().filter(|value| self.known.insert(*value)));
        self.learned.keys.extend(knowledge.keys.into_iter().filter(|key| self.keys.insert(*key)));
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

    /// The same, for an instance that [`Self::studied`] will mask.
    pub fn study(&mut self, address: &Address, instance: Instance, marks: &[Path]) -> Studied {
        self.learn_marks(address, marks);
        let changes = self.changes();
        let mut places = self.survey(Some(address), &Path::default(), &instance.attributes);
        self.absorb(self.traces_of(&std::mem::take(&mut places.contents)));
        Studied { address: address.clone(), instance, places, changes }
    }

    /// It grows with everything that can make a search find other places.
    fn changes(&self) -> usize {
        self.mark_count + self.known.changes()
    }

    /// The same as `learn`, and returns all that `attributes` teach, whether it is new or not.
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

    pub fn keys(&self) -> &SecretKeys {
        &self.keys
    }

    /// Whether `learn_keys` can find anything in the address.
    pub fn suspects_key_of(&self, address: &Address) -> bool {
        address.string_keys().any(|key| !self.find_in(key).ranges.is_empty())
    }

    /// Remembers which of the address's `for_each` keys are secret. Identities must have been spared by now.
    ///
    /// A key names a resource, so a copy of a marked word is not enough. The key must have a secret's shape, or hold a known
    /// secret that looks like a credential, or be this very resource's credential.
    pub fn learn_keys(&mut self, address: &Address, attributes: &Value) {
        for key in address.string_keys() {
            let Found { ranges, secrets } = self.find_in(key);
            if ranges.is_empty() {
                continue;
            }
            let fingerprint = self.key.of_bytes(key.as_bytes());
            let has_credential = ranges.iter().any(|range| may_be_credential(&key[range.clone()]));
            let is_own_credential = attributes
                .leaves()
                .iter()
                .any(|(path, leaf)| is_credential(address.kind(), path) && self.key.of_value(leaf) == fingerprint);
            if !secrets.is_empty() || has_credential || is_own_credential {
                let lesson = self.traces_of(&Contents { secrets, ..Contents::default() });
                self.absorb(Knowledge { keys: vec![fingerprint], ..lesson });
            }
        }
    }

    /// The secrets known here that lie in `value`, for another state that has the same value.
    pub fn secrets_in(&self, value: &Value) -> Vec<String> {
        let mut secrets = Vec::new();
        for (_, leaf) in value.leaves() {
            for member in leaf.elements() {
                if let Some(document) = member.document() {
                    secrets.extend(self.secrets_in(&document));
                }
                let Some(text) = member.readable_text() else { continue };
                // A secret can lie inside another, or inside base64.
                let copies = self.known.find(text.as_bytes()).chain(self.find_in(&text).ranges);
                secrets.extend(
                    copies.filter_map(|copy| text.get(copy)).filter(|copy| !copy.contains(HIDDEN)).map(str::to_owned),
                );
            }
        }
        secrets
    }

    /// The same, without those that can be a name or a setting which this state only happens to keep as a secret.
    pub fn generated_secrets_in(&self, value: &Value) -> Vec<String> {
        let mut secrets = self.secrets_in(value);
        secrets.retain(|secret| looks_generated(secret));
        secrets
    }

    pub fn learn_secrets(&mut self, secrets: Vec<String>) {
        self.absorb(self.traces_of(&Contents { secrets, ..Contents::default() }));
    }

    /// Remembers the credentials in a value that a call gave to an attribute, if that attribute is masked.
    pub fn learn_credentials(&mut self, address: &Address, path: &Path, value: &Value) {
        let mut secrets = self.survey(Some(address), path, value).contents.secrets;
        // A sentence, a list or a document can be spelled otherwise in the state, so it is not looked for as a whole.
        let is_one_word = |text: &str| !text.contains(|c: char| c.is_whitespace() || ",\"".contains(c));
        secrets.retain(|secret| may_be_credential(secret) && is_one_word(secret));
        self.learn_secrets(secrets);
    }

    /// Whether the text is an id, a host or another name that stays readable outside the attribute where it is marked.
    pub fn is_identity(&self, text: &str) -> bool {
        is_public_identifier(text) || is_account_or_host(text) || self.known.is_spared(text)
    }

    /// Whether an attribute of this resource can be secret for another reason than its name or its value.
    pub fn may_mask_by_place(&self, address: &Address) -> bool {
        !self.rules.mask.is_empty()
            || !SensitivePaths::of(address).is_empty()
            || TypeName::of(address.kind()).has_secret()
            || self.marks.contains_key(&address.block())
    }

    pub fn finds_copy_in(&self, text: &str) -> bool {
        self.known.find(text.as_bytes()).next().is_some()
    }

    pub fn knows_values(&self) -> bool {
        !self.known.is_empty()
    }

    pub fn learn_marks(&mut self, address: &Address, marks: &[Path]) {
        let marks = marks.iter().map(|path| (address.block(), path.clone())).collect();
        self.absorb(Knowledge { marks, ..Knowledge::default() });
    }

    fn traces_of(&self, contents: &Contents) -> Knowledge {
        let values = contents.secrets.iter().flat_map(|secret| self.known.traces_of(secret)).collect();
        Knowledge { values, ..Knowledge::default() }
    }

    /// Masks a value that lies at `path`.
    pub fn mask(&self, address: Option<&Address>, path: &Path, value: &mut Value) {
        self.survey(address, path, value).apply(path, value);
    }

    pub fn instance(&self, address: &Address, mut instance: Instance) -> Redacted<Instance> {
        self.mask(Some(address), &Path::default(), &mut instance.attributes);
        Redacted(instance)
    }

    pub fn studied(&self, Studied { address, mut instance, places, changes }: Studied) -> Redacted<Instance> {
        if changes != self.changes() {
            return self.instance(&address, instance);
        }
        places.apply(&Path::default(), &mut instance.attributes);
        Redacted(instance)
    }

    pub fn evidence<T: Redactable>(&self, mut evidence: T) -> Redacted<T> {
        evidence.mask_with(self);
        Redacted(evidence)
    }

    /// Replaces the secrets in a message, keeping the words around them.
    pub fn mask_text(&self, message: &mut String) {
        for range in self.find_in(message).ranges.into_iter().rev() {
            message.replace_range(range, HIDDEN);
        }
    }

    fn find_in(&self, text: &str) -> Found {
        text::find(text, &|bytes| self.known.find(bytes).collect())
    }

    fn survey(&self, address: Option<&Address>, path: &Path, value: &Value) -> SecretPlaces {
        let marks = address.filter(|_| !self.marks.is_empty()).and_then(|address| self.marks.get(&address.block()));
        let marks = marks.map_or(&[][..], Vec::as_slice);
        SecretPlaces::of(Guide { key: &self.key, rules: &self.rules, known: &self.known, address, marks }, path, value)
    }
}
