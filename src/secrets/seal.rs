//! Sealed originals: the exact bytes of a version, compressed against the one before and then encrypted.

use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use anyhow::{Context, Result, anyhow};
use zeroize::Zeroizing;

use super::FingerprintKey;
use crate::delta;
use crate::error::hinted;
use crate::terraform::Fingerprint;

pub const SEAL_KEY_VARIABLE: &str = "TFHIST_SEAL_KEY";

pub struct SealKey {
    cipher: Aes256Gcm,
    /// Stored, so that a wrong key is told from a damaged copy.
    pub id: Fingerprint,
}

impl SealKey {
    pub fn parse(text: &str) -> Result<Self> {
        let key = Zeroizing::new(hex::decode(text.trim()).unwrap_or_default());
        let cipher = Aes256Gcm::new_from_slice(&key).map_err(|_| {
            hinted(format!("{SEAL_KEY_VARIABLE} is not 64 hex digits"), "make a key with `openssl rand -hex 32`")
        })?;
        Ok(Self { cipher, id: FingerprintKey::new(&key).of_bytes(b"tfhist seal key") })
    }

    /// `sha256` is authenticated, so that one version's copy cannot pass for another's.
    pub fn seal(&self, original: &[u8], base: &[u8], sha256: &[u8]) -> Result<Vec<u8>> {
        let delta = delta::compress(original, base)?;
        let mut nonce = [0; 12];
        getrandom::fill(&mut nonce).map_err(|error| anyhow!("no random numbers: {error}"))?;
        let ciphertext = self.cipher.encrypt(&nonce.into(), Payload { msg: &delta, aad: sha256 });
        Ok([&nonce[..], &ciphertext.map_err(|_| anyhow!("could not encrypt an original"))?].concat())
    }

    pub fn open(&self, sealed: &[u8], base: &[u8], sha256: &[u8]) -> Result<Vec<u8>> {
        let damaged = "a sealed original is damaged";
        let (nonce, ciphertext) = sealed.split_first_chunk::<12>().context(damaged)?;
        let delta =
            self.cipher.decrypt(nonce.into(), Payload { msg: ciphertext, aad: sha256 }).ok().context(damaged)?;
        delta::decompress(&delta, base)
    }
}
