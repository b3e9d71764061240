//! OpenTofu's encrypted state: an envelope around AES-GCM, opened with a PBKDF2 passphrase.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use aes_gcm::aead::consts::U12;
use aes_gcm::aead::{Aead, KeyInit};
use aes_gcm::aes::Aes192;
use aes_gcm::{Aes128Gcm, Aes256Gcm, AesGcm};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256, Sha512};
use zeroize::Zeroizing;

use super::reader::json_object;
use super::{Header, Value};

/// The file chooses the count, so without a cap it could stall an ingest. OpenTofu's default is 600,000.
const MAX_ITERATIONS: u32 = 5_000_000;
/// Each one costs a key derivation. A state has two while its key is being changed.
const MAX_KEY_PROVIDERS: usize = 4;
const RECENT_KEYS: usize = 32;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Locked {
    #[error("it is encrypted by OpenTofu; set TFHIST_PASSPHRASE and ingest again")]
    NoPassphrase,
    #[error(
        "it is encrypted by OpenTofu, and the passphrase does not open it; ingest again with the one it was written under"
    )]
    WrongPassphrase,
    #[error(
        "it is encrypted by OpenTofu with {0}; tfhist opens only pbkdf2 passphrases, so use `tofu state pull | tfhist ingest - --as NAME`"
    )]
    OtherProvider(String),
    #[error("it is encrypted by OpenTofu, and asks for more than the limit of 5,000,000 PBKDF2 iterations")]
    TooManyIterations,
    #[error("it is encrypted by OpenTofu, but its envelope is damaged")]
    Damaged,
}

pub struct Envelope(Value);

impl Envelope {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        // Cheap enough to ask of every version: the key is at one end of the envelope, whatever the key order.
        let ends = [&bytes[..bytes.len().min(4096)], &bytes[bytes.len().saturating_sub(4096)..]];
        let plausible =
            !bytes.starts_with(b"{") || ends.iter().any(|end| memchr::memmem::find(end, b"\"encrypt").is_some());
        let json = plausible.then(|| json_object(bytes).ok())??;
        memchr::memmem::find(&json, b"\"encryption_version\"")?;
        let envelope: Value = serde_json::from_slice(&json).ok()?;
        envelope.get("encryption_version").is_some_and(|version| !version.is_empty()).then_some(Self(envelope))
    }

    /// The serial and lineage that the envelope shows in the clear.
    pub fn header(&self) -> Header {
        let field = |name| self.0.get(name).unwrap_or(&Value::Null);
        Header::new(field("serial"), field("lineage"), &Value::Null).unwrap_or_default()
    }

    pub fn open(&self, passphrase: Option<&str>) -> Result<Vec<u8>, Locked> {
        let providers = || self.0.get("meta").into_iter().flat_map(Value::entries);
        let decode = |meta: &Value| serde_json::from_slice::<Value>(&BASE64_STANDARD.decode(meta.as_str()?).ok()?).ok();
        // An alias can hide the provider's type from its name, so it is told by its fields.
        let derivations: Vec<Value> =
            providers().filter_map(|(_, meta)| decode(meta)).filter(|meta| meta.get("salt").is_some()).collect();
        if derivations.is_empty() {
            let kind = |name: &String| name.strip_prefix("key_provider.")?.split('.').next().map(str::to_owned);
            return Err(match providers().find_map(|(name, _)| kind(name)) {
                Some(kind) if kind == "pbkdf2" => Locked::Damaged,
                Some(kind) => Locked::OtherProvider(format!("the {kind} key provider")),
                None => Locked::OtherProvider("an unknown key provider".into()),
            });
        }
        let passphrase = passphrase.ok_or(Locked::NoPassphrase)?;
        let sealed = self.0.text_of("encrypted_data").and_then(|data| BASE64_STANDARD.decode(data).ok());
        let (nonce, ciphertext) = sealed.as_deref().and_then(<[u8]>::split_first_chunk::<12>).ok_or(Locked::Damaged)?;
        for meta in derivations.iter().take(MAX_KEY_PROVIDERS) {
            let key = derive_once(passphrase, meta)?;
            let opened = match key.len() {
                16 => decrypt::<Aes128Gcm>(&key, nonce, ciphertext),
                24 => decrypt::<AesGcm<Aes192, U12>>(&key, nonce, ciphertext),
                _ => decrypt::<Aes256Gcm>(&key, nonce, ciphertext),
            };
            if let Some(plaintext) = opened {
                return Ok(plaintext);
            }
        }
        Err(Locked::WrongPassphrase)
    }
}

type Derived = Result<Zeroizing<Vec<u8>>, Locked>;

/// A derivation is slow by design, and every version that one run writes has the same salt. Those versions are
/// neighbours, opened on several threads at once.
fn derive_once(passphrase: &str, meta: &Value) -> Derived {
    type Recent = VecDeque<([u8; 32], Arc<OnceLock<Derived>>)>;
    static RECENT: Mutex<Recent> = Mutex::new(VecDeque::new());
    let id: [u8; 32] = Sha256::new().chain_update(meta.to_string()).chain_update(passphrase).finalize().into();
    let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    let key = recent.iter().find(|(known, _)| *known == id).map(|(_, key)| key.clone()).unwrap_or_else(|| {
        let key = Arc::default();
        recent.push_front((id, Arc::clone(&key)));
        recent.truncate(RECENT_KEYS);
        key
    });
    drop(recent);
    key.get_or_init(|| derive(passphrase, meta)).clone()
}

fn derive(passphrase: &str, meta: &Value) -> Derived {
    let number = |name| meta.get(name)?.scalar_text()?.parse::<u128>().ok();
    let salt = meta.text_of("salt").and_then(|salt| BASE64_STANDARD.decode(salt).ok()).ok_or(Locked::Damaged)?;
    let iterations = u32::try_from(number("iterations").ok_or(Locked::Damaged)?).ok();
    let iterations = iterations.filter(|count| *count <= MAX_ITERATIONS).ok_or(Locked::TooManyIterations)?;
    let length = number("key_length").filter(|length| matches!(length, 16 | 24 | 32)).ok_or(Locked::Damaged)?;
    let mut key = Zeroizing::new(vec![0; length as usize]);
    match meta.text_of("hash_function") {
        Some("sha256") => pbkdf2::pbkdf2_hmac::<Sha256>(passphrase.as_bytes(), &salt, iterations, &mut key),
        Some("sha512") => pbkdf2::pbkdf2_hmac::<Sha512>(passphrase.as_bytes(), &salt, iterations, &mut key),
        _ => return Err(Locked::Damaged),
    }
    Ok(key)
}

fn decrypt<C: KeyInit + Aead>(key: &[u8], nonce: &[u8], ciphertext: &[u8]) -> Option<Vec<u8>> {
    C::new_from_slice(key).ok()?.decrypt(nonce.try_into().ok()?, ciphertext).ok()
}
