//! The keys that open OpenTofu's encrypted states.
//!
//! A state gives only a wrapped key. Which server unwraps it, and with what name, comes from the user alone.

mod kms;
mod openbao;
mod outage;
mod ring;

pub use ring::Keyring;
