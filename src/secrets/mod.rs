//! Finds secrets and replaces them with keyed fingerprints before anything is stored.
//!
//! A [`Redactor`] knows one state's secrets: the paths that any version marked, and the values seen so far. It also
//! applies the provider schemas, names, shapes and the user's rules. What it learns from one instance can expose
//! another, so callers first `learn` from everything they have, `spare` the identities, and then mask it.

mod appearance;
mod contents;
mod fingerprint;
mod identities;
mod keys;
mod known;
mod masked_text;
mod names;
mod redactor;
mod rules;
mod schema;
pub mod seal;
mod siblings;
#[cfg(test)]
mod tests;
mod text;
mod walk;

pub use fingerprint::FingerprintKey;
pub use keys::SecretKeys;
pub use known::KnownSecret;
pub use redactor::{Knowledge, Redactable, Redacted, Redactor, Studied};
pub use rules::Rules;
pub use schema::is_credential;
pub use text::each_wrapped_text;
