//! Attribute, variable and key names that say their value is a secret.
//!
//! Only the end of a name counts: `master_password` is a secret and `password_length` is not.

const SECRET_ENDINGS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "credentials",
    "apikey",
    "privatekey",
    "secretkey",
    "secretkeybase",
    "accesskey",
    "accountkey",
    "masterkey",
    "sharedkey",
    "clientkey",
    "authkey",
    "signingkey",
    "licensekey",
    "encryptionkey",
    "connectionstring",
    "kubeconfig",
    "authorization",
];
/// Too short to trust unless they are a word of their own.
const SECRET_WORDS: &[&str] = &["pass", "pwd", "psk"];
/// Say how a secret is encoded, not what it is.
const ENCODINGS: &[&str] =
    &["pkcs8", "pem", "openssh", "base64", "b64", "json", "plaintext", "hash", "value", "string", "data", "raw", "wo"];
/// Idempotency and paging tokens.
const HARMLESS_ENDINGS: &[&str] =
    &["clienttoken", "requesttoken", "creationtoken", "idempotencytoken", "nexttoken", "changetoken", "locktoken"];
/// Maps whose keys are free, and whose values are all secret.
const SECRET_MAPS: &[&str] = &["passwords", "secrets", "tokens", "api_keys"];

pub fn is_secret_name(name: &str) -> bool {
    let squeezed: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    let mut stem = squeezed.as_str();
    loop {
        if SECRET_ENDINGS.iter().any(|ending| stem.ends_with(ending)) {
            return !HARMLESS_ENDINGS.iter().any(|ending| stem.ends_with(ending));
        }
        match ENCODINGS.iter().find_map(|encoding| stem.strip_suffix(encoding)) {
            Some(shorter) => stem = shorter,
            None => break,
        }
    }
    let last_word = name.rsplit(['_', '-', '.']).next().unwrap_or(name);
    SECRET_WORDS.iter().any(|word| last_word.eq_ignore_ascii_case(word)) && name != "PWD"
}

pub fn is_secret_map(name: &str) -> bool {
    SECRET_MAPS.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_has_a_look_alike_that_stays_visible() {
        for (secret, look_alike) in [
            ("master_password", "password_length"),
            ("client_secret", "secret_name"),
            ("secret_string", "secret_id"),
            ("GITHUB_TOKEN", "http_tokens"),
            ("authToken", "clientRequestToken"),
            ("private_key_pem_pkcs8", "public_key_pem"),
            ("secret_access_key", "access_key_id"),
            ("encryption_key", "kms_key_id"),
            ("x-api-key", "api_key_source"),
            ("DB_PASS", "bypass"),
            ("primary_connection_string", "query_string"),
        ] {
            assert!(is_secret_name(secret), "{secret}");
            assert!(!is_secret_name(look_alike), "{look_alike}");
        }
    }
}
