//! Attribute, variable and key names that say their value is a secret.
//!
//! A name is cut into words. It is secret if it ends in a word such as `password`, or if only a stage or an encoding
//! follows that word. A word that describes the secret, as in `password_length`, makes it harmless. For any other name
//! that has such a word, the value decides.

use std::sync::LazyLock;

use regex::Regex;

use super::appearance::{is_about_secret, is_account_or_host, is_public_identifier, looks_generated};

/// Matched without separators, so that `PGPASSWORD` and `apiKey` fit too.
const SECRET_ENDINGS: &str = "password passwd passphrase secret token credential credentials apikey privatekey secretkey \
    secretkeybase accesskey accountkey masterkey sharedkey clientkey authkey signingkey signerkey licensekey licencekey \
    encryptionkey appkey applicationkey subscriptionkey hmackey jwtkey connectionstring kubeconfig authorization \
    dockerconfigjson requirepass masterauth storepass keypass rootpw bindpw dbpass adminpass rootpass userpass \
    apikeys vaultsecretid approlesecretid otlpheaders";
/// Too short to trust unless they are a word of their own.
const SECRET_WORDS: &str = "pass pwd pw psk";
/// Secret only if the value looks it.
const DOUBTFUL_WORDS: &str = "auth pat salt pepper seckey creds cookie hmac passwords tokens";
/// Idempotency and paging tokens.
const HARMLESS_ENDINGS: &str = "clienttoken requesttoken creationtoken idempotencytoken nexttoken changetoken locktoken proxypass fastcgipass uwsgipass";
/// Say which secret it is or how it is encoded, and not that the value is something else.
const VARIANTS: &str = "pkcs pem openssh base b json plaintext plain hash value string data raw wo hex encoded v \
    prod production prd dev development stage staging stg test qa uat sandbox live local \
    old new current previous next primary secondary backup admin root master ro rw readonly";
/// After a secret's word, these say that the value is about the secret.
const DESCRIPTIONS: &str = "name names id ids arn arns ref refs reference key keys path paths file files dir directory \
    url urls uri endpoint host port region type types kind mode method source provider store manager engine backend \
    version versions prefix suffix header field param parameter env var namespace label labels annotations template \
    length size min max minimum count limit ttl age days seconds lifetime validity timeout expiry expires expiration \
    policy policies rotation enabled required algorithm encryption format regex pattern issuer audience scope scopes \
    user username account role alias description stdin fingerprint checksum sha digest etag location bucket command";
/// A name that starts with one of these is a switch, or refers to a secret that is kept elsewhere.
const SWITCHES: &str = "no ask skip use enable disable allow require manage generate is has existing";
/// Before `secret`, these usually name a Kubernetes Secret.
const KINDS_OF_SECRET_OBJECT: &str = "tls pull cert certs certificate ca config credentials env from k8s kubernetes";
/// Before `key`, these make it a name, a lookup key or a public key.
const HARMLESS_KEYS: &str = "public pub publishable site ssh host kms cmk partition sort hash range foreign unique shard \
    cache object s3 bucket state tag label annotation topology selector idempotency project config map lookup \
    index row group password username user id name type data source file path message header parameter metric";
/// A name that starts with one of these and ends in one of the holders says outright that it holds secrets.
const SECRET_ADJECTIVES: [&str; 3] = ["secret_", "sensitive_", "secure_"];
const HOLDERS: &str = "value values content text data payload body vars variables settings parameters binding";
/// Maps whose keys are free, and whose values are all secret.
const SECRET_MAPS: [&str; 4] = ["passwords", "secrets", "tokens", "api_keys"];

/// What a name says about its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    Harmless,
    /// Secret if it looks generated.
    Doubtful,
    /// Secret unless it is short, or looks like a file's name.
    Likely,
    Secret,
}

impl Naming {
    pub fn of(name: &str) -> Self {
        if holds_secrets(name) {
            return Self::Secret;
        }
        // Most names have none of the words, and this test allocates nothing.
        static ANY_WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(SECRET_WORD).expect("a valid pattern"));
        if !ANY_WORD.is_match(name) || name == "PWD" {
            return Self::Harmless;
        }
        let words = words_of(name);
        if words.len() > 1 && (is_among(SWITCHES, &words[0]) || words.iter().any(|word| word == "existing")) {
            return Self::Harmless;
        }
        let is_variable = !name.contains(char::is_lowercase);
        for length in (1..=words.len()).rev() {
            let (stem, suffix) = words.split_at(length);
            let Some(naming) = Self::of_ending(stem, is_variable) else { continue };
            let is_variant = |word: &String| is_among(VARIANTS, word) || word.starts_with(|c: char| c.is_ascii_digit());
            if suffix.iter().all(is_variant) {
                return naming;
            }
            if suffix.iter().any(|word| is_among(DESCRIPTIONS, word)) {
                return Self::Harmless;
            }
            return naming.min(if is_variable && naming == Self::Secret { Self::Likely } else { Self::Doubtful });
        }
        Self::Harmless
    }

    /// `None` if the last word says nothing either way.
    fn of_ending(words: &[String], is_variable: bool) -> Option<Self> {
        let (last, earlier) = words.split_last()?;
        let joined = words.concat();
        let qualifier = earlier.iter().rfind(|word| word.len() > 1).map_or("", String::as_str);
        let ends_with_any = |endings: &str| endings.split(' ').any(|ending| joined.ends_with(ending));
        if ends_with_any(HARMLESS_ENDINGS) {
            Some(Self::Harmless)
        } else if last == "secret" && is_among(KINDS_OF_SECRET_OBJECT, qualifier) {
            Some(Self::Doubtful)
        } else if ends_with_any(SECRET_ENDINGS) || is_among(SECRET_WORDS, last) {
            Some(Self::Secret)
        } else if is_among(DOUBTFUL_WORDS, last) {
            Some(Self::Doubtful)
        } else if last != "key" {
            None
        } else if earlier.is_empty() || is_among(HARMLESS_KEYS, qualifier) || joined.ends_with("s3key") {
            Some(Self::Harmless)
        } else if qualifier == "routing" {
            // It is a credential at PagerDuty, and a topic in a message queue.
            Some(Self::Doubtful)
        } else {
            Some(if is_variable { Self::Likely } else { Self::Doubtful })
        }
    }

    /// Whether a value with such a name is a secret.
    pub fn hides(self, value: &str) -> bool {
        let is_secret = match self {
            Self::Harmless => false,
            Self::Doubtful => looks_generated(value) && !is_account_or_host(value),
            Self::Likely => looks_generated(value) || (value.len() >= 8 && !value.contains(['/', '.', ' '])),
            Self::Secret => true,
        };
        is_secret && !is_public_identifier(value) && !is_about_secret(value)
    }
}

/// Every name that is not harmless has one of these in it.
pub const SECRET_WORD: &str = "(?i-u)pass|pw|psk|secret|sensitive_|secure_|token|key|cred|auth|salt|pepper|connection_?string|kubeconfig|dockerconfig|cookie|hmac|otlp|[_-]pat\\b";

/// `words` are separated by spaces.
pub fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// In lower case. A word ends at a separator, before a capital that follows a small letter, and around digits.
fn words_of(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for c in name.chars() {
        let starts_word = !previous.is_ascii_alphanumeric()
            || (c.is_ascii_uppercase() && previous.is_ascii_lowercase())
            || c.is_ascii_digit() != previous.is_ascii_digit();
        previous = c;
        match words.last_mut() {
            _ if !c.is_ascii_alphanumeric() => {}
            Some(word) if !starts_word => word.push(c.to_ascii_lowercase()),
            _ => words.push(c.to_ascii_lowercase().to_string()),
        }
    }
    words
}

pub fn is_secret_map(name: &str) -> bool {
    SECRET_MAPS.iter().any(|ending| name.ends_with(ending)) || holds_secrets(name)
}

/// Such as `sensitive_content` or `secure_environment_variables`.
pub fn holds_secrets(name: &str) -> bool {
    SECRET_ADJECTIVES.iter().any(|adjective| name.starts_with(adjective))
        && name.rsplit('_').next().is_some_and(|last| is_among(HOLDERS, last))
}

/// Whether the member `secret` of a block with this name is the name of a secret that is kept elsewhere.
pub fn refers_to_secret(block: &str) -> bool {
    is_among(
        "secret secret_ref secretRef secret_key_ref secretKeyRef secret_environment_variables secret_volumes",
        block,
    )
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
            ("DB_PASSWORD_PROD", "DB_PASSWORD_FILE"),
            ("DB_PASSWORD_ORDERS", "DB_PASSWORD_SECRET_ARN"),
            ("API_TOKEN_V2", "TOKEN_URL_PROD"),
            ("STRIPE_KEY", "STRIPE_PUBLISHABLE_KEY"),
            ("APP_KEY", "PARTITION_KEY"),
            ("signer_key", "s3_key"),
            ("adminPassword", "adminPasswordKey"),
            ("jwtSecret", "existingSecret"),
            ("cookieSecret", "imagePullSecret"),
            ("requirepass", "proxy_pass"),
        ] {
            assert!(Naming::of(secret).hides("lettersonly"), "{secret}");
            assert!(!Naming::of(look_alike).hides("lettersonly"), "{look_alike}");
        }
    }

    #[test]
    fn under_a_doubtful_name_the_value_decides() {
        for name in ["stripe_key", "tlsSecret", "auth", "token_for_reports", "GITHUB_PAT"] {
            assert!(Naming::of(name).hides("k7Lm2Qp9Xw4z"), "{name}");
            assert!(!Naming::of(name).hides("orders-prod-2"), "{name}");
        }
    }
}
