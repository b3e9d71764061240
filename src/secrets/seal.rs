//! Sealed originals: the exact bytes of a version, compressed against the one before and then encrypted.

use anyhow::{Context, Result, anyhow};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use zeroize::Zeroizing;

use super::FingerprintKey;
use crate::delta;
use crate::error::hinted;
use crate::terraform::Fingerprint;

pub const SEAL_KEY_VARIABLE: &str = "TFHIST_SEAL_KEY";

pub struct SealKey {
    cipher: LessSafeKey,
    /// Stored, so that a wrong key is told from a damaged copy.
    pub id: Fingerprint,
}

impl SealKey {
    pub fn parse(text: &str) -> Result<Self> {
        let key = Zeroizing::new(hex::decode(text.trim()).unwrap_or_default());
        let cipher = UnboundKey::new(&AES_256_GCM, &key).map(LessSafeKey::new).map_err(|_| {
            hinted(format!("{SEAL_KEY_VARIABLE} is not 64 hex digits"), "make a key with `openssl rand -hex 32`")
        })?;
        Ok(Self { cipher, id: FingerprintKey::new(&key).of_bytes(b"tfhist seal key") })
    }

    /// `sha256` is authenticated, so that one version's copy cannot pass for another's.
    pub fn seal(&self, original: &[u8], base: &[u8], sha256: &[u8]) -> Result<Vec<u8>> {
        let mut sealed = delta::compress(original, base)?;
        let mut nonce = [0; NONCE_LEN];
        getrandom::fill(&mut nonce).map_err(|error| anyhow!("no random numbers: {error}"))?;
        self.cipher
            .seal_in_place_append_tag(Nonce::from(&nonce), Aad::from(sha256), &mut sealed)
            .map_err(|_| anyhow!("could not encrypt an original"))?;
        Ok([&nonce[..], &sealed].concat())
    }

    pub fn open(&self, sealed: &[u8], base: &[u8], sha256: &[u8]) -> Result<Vec<u8>> {
        let damaged = "a sealed original is damaged";
        let (nonce, ciphertext) = sealed.split_first_chunk::<NONCE_LEN>().context(damaged)?;
        let mut buffer = ciphertext.to_vec();
        let delta = self.cipher.open_in_place(Nonce::from(nonce), Aad::from(sha256), &mut buffer);
        delta::decompress(delta.ok().context(damaged)?, base)
    }
}
