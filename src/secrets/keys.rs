//! Secrets that are `for_each` keys, and so part of an address.
//!
//! An address must be spelled alike in every version, plan and log, or one resource would read as two. So a key that is
//! once found to be secret is masked in the whole database, always by the same stand-in.

use foldhash::HashSet;

use super::FingerprintKey;
use crate::terraform::{Address, Fingerprint, MASKED_KEY_START};

/// Enough to keep apart the keys of one resource.
const STAND_IN_BYTES: usize = 6;

#[derive(Clone)]
pub struct SecretKeys {
    key: FingerprintKey,
    fingerprints: HashSet<Fingerprint>,
}

impl SecretKeys {
    pub fn new(key: FingerprintKey, fingerprints: impl IntoIterator<Item = Fingerprint>) -> Self {
        Self { key, fingerprints: fingerprints.into_iter().collect() }
    }

    /// Whether it is new.
    pub(super) fn insert(&mut self, fingerprint: Fingerprint) -> bool {
        self.fingerprints.insert(fingerprint)
    }

    pub fn is_empty(&self) -> bool {
        self.fingerprints.is_empty()
    }

    /// The address as the database spells it.
    pub fn mask(&self, address: &Address) -> Address {
        if self.is_empty() {
            return address.clone();
        }
        address.with_string_keys(|text| {
            let fingerprint = self.key.of_bytes(text.as_bytes());
            if !self.fingerprints.contains(&fingerprint) {
                return text.to_owned();
            }
            // A fingerprint is never printed, so the stand-in has a digest of it.
            let digest = self.key.of_bytes(&fingerprint);
            format!("{MASKED_KEY_START}{})", hex::encode(&digest[..STAND_IN_BYTES]))
        })
    }
}
