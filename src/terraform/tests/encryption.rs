//! OpenTofu's envelope opens with its passphrase, and otherwise says why not.

use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, KeyInit};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::Sha512;

use crate::terraform::encryption::{Envelope, Locked};

const STATE: &[u8] = br#"{"version":4,"serial":3}"#;

fn envelope(provider: &str, meta: &serde_json::Value) -> Envelope {
    let (mut key, nonce) = ([0; 32], [7; 12]);
    pbkdf2::pbkdf2_hmac::<Sha512>(b"right", b"salt", 2, &mut key);
    let ciphertext = Aes256Gcm::new(&key.into()).encrypt(&nonce.into(), STATE).unwrap();
    let envelope = json!({
        "serial": 3,
        "meta": {provider: BASE64_STANDARD.encode(meta.to_string())},
        "encrypted_data": BASE64_STANDARD.encode([&nonce[..], &ciphertext].concat()),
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
    assert_eq!(envelope.open(None), Err(Locked::NoPassphrase));
    assert_eq!(envelope.open(Some("right")).unwrap(), STATE);
    assert_eq!(envelope.open(Some("wrong")), Err(Locked::WrongPassphrase));
    assert!(Envelope::parse(STATE).is_none());
}

#[test]
fn what_cannot_be_opened_is_told_by_name() {
    let open = |provider, meta| envelope(provider, &meta).open(Some("right")).unwrap_err();
    assert_eq!(open("key_provider.pbkdf2.a", derivation(1 << 40)), Locked::TooManyIterations);
    assert_eq!(open("key_provider.pbkdf2.a", json!({})), Locked::Damaged);
    let kms = open("key_provider.aws_kms.a", json!({"ciphertext_blob": ""}));
    assert_eq!(kms, Locked::OtherProvider("the aws_kms key provider".into()));
}
