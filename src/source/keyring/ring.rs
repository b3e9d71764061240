//! Gives an envelope the keys that the user has, and asks for each wrapped key once.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use zeroize::Zeroizing;

use super::kms::Kms;
use super::openbao::OpenBao;
use crate::net::Network;
use crate::source::listing::ReadError;
use crate::source::spec::{SourceSpec, variable};
use crate::terraform::encryption::{Keys, Locked, WrappedKey};

type DataKey = Zeroizing<Vec<u8>>;
type Unwrapped = Result<DataKey, Locked>;

pub struct Keyring {
    spec: SourceSpec,
    network: Network,
    kms: OnceLock<Result<Vec<Kms>, ReadError>>,
    openbao: OnceLock<Result<OpenBao, ReadError>>,
    /// Every run makes a new data key, and all the versions that it writes share it.
    unwrapped: Mutex<HashMap<WrappedKey, Arc<OnceLock<Unwrapped>>>>,
}

impl Keyring {
    pub fn new(spec: &SourceSpec, network: Network) -> Self {
        Self {
            spec: spec.clone(),
            network,
            kms: OnceLock::new(),
            openbao: OnceLock::new(),
            unwrapped: Mutex::default(),
        }
    }

    /// Whether a version that stayed locked for this reason would stay so again, and is not worth a download.
    pub fn still_lacks(&self, reason: &str) -> bool {
        let is = |locked: Locked| locked.to_string() == reason;
        let needs_passphrase = is(Locked::NoPassphrase) || is(Locked::WrongPassphrase);
        (needs_passphrase && self.passphrase().is_none()) || (is(Locked::NoTransitKey) && self.transit_key().is_none())
    }

    fn transit_key(&self) -> Option<String> {
        self.spec.openbao_key.clone().or_else(|| variable("TFHIST_OPENBAO_KEY"))
    }

    fn ask(&self, wrapped: &WrappedKey) -> Unwrapped {
        let answer = match wrapped {
            WrappedKey::AwsKms { blob, context } => self.ask_kms(blob, context),
            WrappedKey::OpenBao { ciphertext, associated_data } => {
                let transit_key = self.transit_key().ok_or(Locked::NoTransitKey)?;
                match self.openbao.get_or_init(|| OpenBao::new(&transit_key, self.network)) {
                    Ok(server) => server.decrypt(ciphertext, associated_data.as_deref()),
                    Err(error) => Err(error.clone()),
                }
            }
        };
        answer.map_err(|error| Locked::KeyRefused { provider: wrapped.provider(), why: error.to_string() })
    }

    /// The next caller is tried only when one is denied.
    fn ask_kms(&self, blob: &[u8], context: &[(String, String)]) -> Result<DataKey, ReadError> {
        let callers = self.kms.get_or_init(|| Kms::for_callers(&self.spec, self.network));
        let callers = callers.as_ref().map_err(Clone::clone)?;
        let mut outcome = callers[0].decrypt(blob, context);
        for next in &callers[1..] {
            if let Err(ReadError::Denied(_)) = outcome {
                outcome = next.decrypt(blob, context);
            }
        }
        outcome
    }
}

impl Keys for Keyring {
    fn passphrase(&self) -> Option<String> {
        variable(self.spec.passphrase_env.as_deref().unwrap_or("TFHIST_PASSPHRASE"))
    }

    /// A list of byte values, as in OpenTofu's configuration, or else the text itself.
    fn aad(&self) -> Option<Vec<u8>> {
        let text = variable(self.spec.aad_env.as_deref().unwrap_or("TFHIST_AAD"))?;
        Some(byte_list(&text).unwrap_or(text.into_bytes()))
    }

    fn unwrap(&self, wrapped: &WrappedKey) -> Unwrapped {
        let mut known = self.unwrapped.lock().unwrap_or_else(PoisonError::into_inner);
        let key = known.entry(wrapped.clone()).or_default().clone();
        // Other keys are asked for meanwhile.
        drop(known);
        key.get_or_init(|| self.ask(wrapped)).clone()
    }
}

/// Reads `[1, 2, 3]`.
fn byte_list(text: &str) -> Option<Vec<u8>> {
    let list = text.trim().strip_prefix('[')?.strip_suffix(']')?;
    let numbers = list.split(',').map(str::trim).filter(|number| !number.is_empty());
    numbers.map(|number| number.parse().ok()).collect()
}
