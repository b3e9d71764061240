//! OpenTofu's envelope opens with its passphrase, and otherwise says why not.

use aes_gcm::aead::consts::U12;
use aes_gcm::aead::{Aead, KeyInit};
use aes_gcm::aes::Aes192;
use aes_gcm::{Aes128Gcm, Aes256Gcm, AesGcm};
use aws_lc_rs::pbkdf2;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use zeroize::Zeroizing;

use crate::terraform::encryption::{Envelope, Keys, Locked, WrappedKey};

const STATE: &[u8] = br#"{"version":4,"serial":3}"#;

/// It refuses every wrapped key, and quotes what it was asked.
struct Passphrase(Option<&'static str>);

impl Keys for Passphrase {
    fn passphrase(&self) -> Option<String> {
        self.0.map(str::to_owned)
    }

    fn aad(&self) -> Option<Vec<u8>> {
        None
    }

    fn unwrap(&self, wrapped: &WrappedKey) -> Result<Zeroizing<Vec<u8>>, Locked> {
        Err(Locked::KeyRefused { provider: wrapped.provider(), why: format!("{wrapped:?}") })
    }
}

fn envelope(provider: &str, meta: &serde_json::Value) -> Envelope {
    let (mut key, nonce) = ([0; 32], [7; 12]);
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA512, 2.try_into().unwrap(), b"salt", b"right", &mut key);
    let ciphertext = match meta["key_length"].as_u64() {
        Some(16) => Aes128Gcm::new_from_slice(&key[..16]).unwrap().encrypt(&nonce.into(), STATE),
        Some(24) => AesGcm::<Aes192, U12>::new_from_slice(&key[..24]).unwrap().encrypt(&nonce.into(), STATE),
        _ => Aes256Gcm::new(&key.into()).encrypt(&nonce.into(), STATE),
    };
    let envelope = json!({
        "serial": 3,
        "meta": {provider: BASE64_STANDARD.encode(meta.to_string())},
        "encrypted_data": BASE64_STANDARD.encode([&nonce[..], &ciphertext.unwrap()].concat()),
        "encryption_version": "v0",
    });
    Envelope::parse(envelope.to_string().as_bytes()).unwrap()
}

fn derivation(iterations: u64) -> serde_json::Value {
    json!({"salt": BASE64_STANDARD.encode("salt"), "iterations": iterations, "hash_function": "sha512", "key_length": 32})
}

#[test]
fn only_the_right_passphrase_opens_it() {
    let envelope = envelope("an-alias", &derivation(2));
    assert_eq!(envelope.header().serial, Some(3));
    assert_eq!(envelope.open(&Passphrase(None)), Err(Locked::NoPassphrase));
    assert_eq!(envelope.open(&Passphrase(Some("right"))).unwrap(), STATE);
    assert_eq!(envelope.open(&Passphrase(Some("wrong"))), Err(Locked::WrongPassphrase));
    assert!(Envelope::parse(STATE).is_none());
}

#[test]
fn a_key_of_each_length_opens_it() {
    for length in [16, 24, 32] {
        let mut meta = derivation(2);
        meta["key_length"] = length.into();
        assert_eq!(envelope("an-alias", &meta).open(&Passphrase(Some("right"))).unwrap(), STATE);
    }
}

#[test]
fn what_cannot_be_opened_is_told_by_name() {
    let open = |provider, meta| envelope(provider, &meta).open(&Passphrase(Some("right"))).unwrap_err();
    assert_eq!(open("key_provider.pbkdf2.a", derivation(1 << 40)), Locked::TooManyIterations);
    assert_eq!(open("key_provider.pbkdf2.a", json!({})), Locked::Damaged);
    assert_eq!(open("key_provider.aws_kms.a", json!({"ciphertext_blob": ""})), Locked::Damaged);
    let google = open("key_provider.gcp_kms.a", json!({"ciphertext": BASE64_STANDARD.encode("opaque")}));
    assert_eq!(google, Locked::OtherProvider("the gcp_kms key provider".into()));
}

#[test]
fn a_wrapped_key_is_known_by_its_fields_and_nothing_else_is_taken_from_the_state() {
    let asked_for = |meta| match envelope("an-alias", &meta).open(&Passphrase(None)) {
        Err(Locked::KeyRefused { why, .. }) => why,
        other => panic!("{other:?}"),
    };
    let kms = json!({"ciphertext_blob": "AQI=", "encryption_context": {"team": "a"}, "endpoint": "http://elsewhere"});
    assert_eq!(asked_for(kms), r#"AwsKms { blob: [1, 2], context: [("team", "a")] }"#);
    let transit = json!({"ciphertext": BASE64_STANDARD.encode("vault:v1:x"), "address": "http://elsewhere"});
    assert_eq!(asked_for(transit), r#"OpenBao { ciphertext: "vault:v1:x", associated_data: None }"#);
}
