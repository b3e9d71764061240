//! OpenTofu's encrypted state: an envelope around AES-GCM, whose key comes from a passphrase, AWS KMS or OpenBao.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use aws_lc_rs::aead::{AES_128_GCM, AES_192_GCM, AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::pbkdf2;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::reader::json_object;
use super::{Header, Value};
use crate::sorting::Sorting;

/// The file chooses the count, so without a cap it could stall an ingest. OpenTofu's default is 600,000.
const MAX_ITERATIONS: u32 = 5_000_000;
/// Each one costs a key derivation or a request.
const MAX_KEY_PROVIDERS: usize = 4;
const RECENT_KEYS: usize = 32;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Locked {
    #[error("it is encrypted by OpenTofu; set TFHIST_PASSPHRASE and ingest again")]
    NoPassphrase,
    #[error(
        "it is encrypted by OpenTofu, and the passphrase does not open it; ingest again with the one it was written under, and with TFHIST_AAD if the method has an aad"
    )]
    WrongPassphrase,
    #[error(
        "it is encrypted by OpenTofu with the openbao key provider; set TFHIST_OPENBAO_KEY to its key_name, and BAO_ADDR and BAO_TOKEN, and ingest again"
    )]
    NoTransitKey,
    #[error("it is encrypted by OpenTofu with the {provider} key provider: {why}")]
    KeyRefused { provider: &'static str, why: String },
    #[error(
        "it is encrypted by OpenTofu, and its key alone does not open it; set TFHIST_AAD to the aad of its aes_gcm method, and ingest again"
    )]
    WrongAad,
    #[error(
        "it is encrypted by OpenTofu with {0}; tfhist opens only pbkdf2, aws_kms and openbao, so use `tofu state pull | tfhist ingest - --as NAME`"
    )]
    OtherProvider(String),
    #[error("it is encrypted by OpenTofu, and asks for more than the limit of 5,000,000 PBKDF2 iterations")]
    TooManyIterations,
    #[error("it is encrypted by OpenTofu, but its envelope is damaged")]
    Damaged,
}

impl Locked {
    /// Whether a later ingest, with other keys, may open it.
    pub fn may_open_later(&self) -> bool {
        !matches!(self, Self::OtherProvider(_) | Self::TooManyIterations | Self::Damaged)
    }
}

/// A data key that only a server can give back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum WrappedKey {
    AwsKms { blob: Vec<u8>, context: Vec<(String, String)> },
    OpenBao { ciphertext: String, associated_data: Option<String> },
}

impl WrappedKey {
    pub fn provider(&self) -> &'static str {
        match self {
            Self::AwsKms { .. } => "aws_kms",
            Self::OpenBao { .. } => "openbao",
        }
    }
}

/// What the user has that may open an envelope.
pub trait Keys {
    fn passphrase(&self) -> Option<String>;
    /// The method's additional authenticated data, which the envelope does not record.
    fn aad(&self) -> Option<Vec<u8>>;
    fn unwrap(&self, wrapped: &WrappedKey) -> Result<Zeroizing<Vec<u8>>, Locked>;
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

    /// Tries each key provider in turn. A state has two while its key is being changed, and either one opens it.
    pub fn open(&self, keys: &dyn Keys) -> Result<Vec<u8>, Locked> {
        let providers = self.providers()?;
        let sealed = self.0.text_of("encrypted_data").and_then(|data| BASE64_STANDARD.decode(data).ok());
        let (nonce, ciphertext) = sealed.as_deref().and_then(<[u8]>::split_first_chunk::<12>).ok_or(Locked::Damaged)?;
        // One history can have versions from before the `aad` was added.
        let aads: Vec<Vec<u8>> = keys.aad().into_iter().chain([Vec::new()]).collect();
        let mut faults = Vec::new();
        for provider in providers.iter().take(MAX_KEY_PROVIDERS) {
            let (key, if_wrong) = match provider {
                Provider::Pbkdf2(meta) => {
                    let passphrase = keys.passphrase().ok_or(Locked::NoPassphrase);
                    (passphrase.and_then(|passphrase| derive_once(&passphrase, meta)), Locked::WrongPassphrase)
                }
                Provider::Wrapped(wrapped) => (keys.unwrap(wrapped), Locked::WrongAad),
            };
            match key.map(|key| aads.iter().find_map(|aad| decrypt(&key, nonce, ciphertext, aad))) {
                Ok(Some(plaintext)) => return Ok(plaintext),
                Ok(None) => faults.push(if_wrong),
                Err(fault) => faults.push(fault),
            }
        }
        // What the user tried says more than what they did not.
        faults.order_by_key(|fault| matches!(fault, Locked::NoPassphrase | Locked::NoTransitKey));
        Err(faults.into_iter().next().unwrap_or(Locked::Damaged))
    }

    /// At least one.
    fn providers(&self) -> Result<Vec<Provider>, Locked> {
        let entries = || self.0.get("meta").into_iter().flat_map(Value::entries);
        let decode = |meta: &Value| serde_json::from_slice::<Value>(&BASE64_STANDARD.decode(meta.as_str()?).ok()?).ok();
        let mut providers: Vec<Provider> = entries().filter_map(|(_, meta)| Provider::of(decode(meta)?)).collect();
        // A passphrase needs no request.
        providers.order_by_key(|provider| matches!(provider, Provider::Wrapped(_)));
        if !providers.is_empty() {
            return Ok(providers);
        }
        let kind = |name: &str| name.strip_prefix("key_provider.")?.split('.').next().map(str::to_owned);
        Err(match entries().find_map(|(name, _)| kind(name)) {
            Some(kind) if matches!(&*kind, "pbkdf2" | "aws_kms" | "openbao") => Locked::Damaged,
            Some(kind) => Locked::OtherProvider(format!("the {kind} key provider")),
            None => Locked::OtherProvider("an unknown key provider".into()),
        })
    }
}

enum Provider {
    Pbkdf2(Value),
    Wrapped(WrappedKey),
}

impl Provider {
    /// An alias can hide the provider's type from its name, so it is told by its fields.
    fn of(meta: Value) -> Option<Self> {
        let bytes = |name| BASE64_STANDARD.decode(meta.text_of(name)?).ok().filter(|bytes| !bytes.is_empty());
        if meta.get("salt").is_some() {
            return Some(Self::Pbkdf2(meta));
        }
        if let Some(blob) = bytes("ciphertext_blob") {
            let pairs = meta.get("encryption_context").into_iter().flat_map(Value::entries);
            let context =
                pairs.filter_map(|(name, value)| Some((name.to_string(), value.as_str()?.to_owned()))).collect();
            return Some(Self::Wrapped(WrappedKey::AwsKms { blob, context }));
        }
        // `gcp_kms` has a field of the same name.
        let ciphertext = String::from_utf8(bytes("ciphertext")?).ok().filter(|text| text.starts_with("vault:"))?;
        let associated_data = meta.text_of("associated_data").filter(|data| !data.is_empty()).map(str::to_owned);
        Some(Self::Wrapped(WrappedKey::OpenBao { ciphertext, associated_data }))
    }
}

type DerivedKey = Result<Zeroizing<Vec<u8>>, Locked>;

/// A derivation is slow by design, and every version that one run writes has the same salt. Those versions are
/// neighbours, opened on several threads at once.
fn derive_once(passphrase: &str, meta: &Value) -> DerivedKey {
    type Recent = VecDeque<([u8; 32], Arc<OnceLock<DerivedKey>>)>;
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

fn derive(passphrase: &str, meta: &Value) -> DerivedKey {
    let number = |name| meta.get(name)?.scalar_text()?.parse::<u128>().ok();
    let salt = meta.text_of("salt").and_then(|salt| BASE64_STANDARD.decode(salt).ok()).ok_or(Locked::Damaged)?;
    let iterations = u32::try_from(number("iterations").ok_or(Locked::Damaged)?).ok();
    let iterations = iterations.filter(|count| *count <= MAX_ITERATIONS).ok_or(Locked::TooManyIterations)?;
    let length = number("key_length").filter(|length| matches!(length, 16 | 24 | 32)).ok_or(Locked::Damaged)?;
    let mut key = Zeroizing::new(vec![0; length as usize]);
    let algorithm = match meta.text_of("hash_function") {
        Some("sha256") => pbkdf2::PBKDF2_HMAC_SHA256,
        Some("sha512") => pbkdf2::PBKDF2_HMAC_SHA512,
        _ => return Err(Locked::Damaged),
    };
    pbkdf2::derive(algorithm, NonZero::new(iterations).ok_or(Locked::Damaged)?, &salt, passphrase.as_bytes(), &mut key);
    Ok(key)
}

fn decrypt(key: &[u8], nonce: &[u8], ciphertext: &[u8], aad: &[u8]) -> Option<Vec<u8>> {
    let algorithm = match key.len() {
        16 => &AES_128_GCM,
        24 => &AES_192_GCM,
        _ => &AES_256_GCM,
    };
    let cipher = LessSafeKey::new(UnboundKey::new(algorithm, key).ok()?);
    let mut text = ciphertext.to_vec();
    let length =
        cipher.open_in_place(Nonce::try_assume_unique_for_key(nonce).ok()?, Aad::from(aad), &mut text).ok()?.len();
    text.truncate(length);
    Some(text)
}
