//! Keyed digests of values.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::terraform::{Address, Fingerprint, Instance, Value};

/// Random for each database, so that fingerprints cannot be compared between two or looked up in a table.
#[derive(Clone)]
pub struct FingerprintKey(Hmac<Sha256>);

impl FingerprintKey {
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
    }

    fn digest(&self, tag: u8, feed: impl FnOnce(&mut Hmac<Sha256>)) -> Fingerprint {
        let mut mac = self.0.clone();
        mac.update(&[tag]);
        feed(&mut mac);
        let mut fingerprint = Fingerprint::default();
        fingerprint.copy_from_slice(&mac.finalize().into_bytes()[..size_of::<Fingerprint>()]);
        fingerprint
    }

    pub fn of_bytes(&self, bytes: &[u8]) -> Fingerprint {
        self.digest(b's', |mac| mac.update(bytes))
    }

    /// A tree of digests, in which a masked value contributes what it would have in the clear. Masking more of a
    /// value later therefore changes neither its fingerprint nor the journal.
    pub fn of_value(&self, value: &Value) -> Fingerprint {
        match value {
            Value::Secret(fingerprint) | Value::Document(fingerprint, _) | Value::Text(fingerprint, _) => *fingerprint,
            // These are most of a state's leaves, and a digest would not hide them from three guesses.
            Value::Null => [0; 16],
            Value::Bool(flag) => [1 + u8::from(*flag); 16],
            Value::Number(digits) => self.digest(b'n', |mac| mac.update(digits.as_bytes())),
            Value::String(text) => self.of_bytes(text.as_bytes()),
            Value::List(items) => {
                self.digest(b'l', |mac| items.iter().for_each(|item| mac.update(&self.of_value(item))))
            }
            Value::Map(map) => self.digest(b'm', |mac| {
                for (key, value) in map {
                    mac.update(&(key.len() as u32).to_be_bytes());
                    mac.update(key.as_bytes());
                    mac.update(&self.of_value(value));
                }
            }),
        }
    }

    pub fn of_instance(&self, address: &Address, instance: &Instance) -> Fingerprint {
        self.digest(b'i', |mac| {
            mac.update(&self.of_value(&instance.attributes));
            mac.update(&[u8::from(instance.tainted), u8::from(instance.flat)]);
            mac.update(address.as_str().as_bytes());
        })
    }

    /// Equality that sees through masking.
    pub fn same(&self, a: &Value, b: &Value) -> bool {
        a == b || ((a.holds_secret() || b.holds_secret()) && self.of_value(a) == self.of_value(b))
    }
}
