//! Gives an envelope the keys that the user has, and asks for each wrapped key once.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use zeroize::Zeroizing;

use super::kms::Kms;
use super::openbao::OpenBao;
use crate::source::listing::ReadError;
use crate::source::network::Network;
use crate::source::spec::{SourceSpec, variable};
use crate::terraform::encryption::{Keys, Locked, WrappedKey};

type Unwrapped = Result<Zeroizing<Vec<u8>>, ReadError>;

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

    fn ask(&self, wrapped: &WrappedKey, transit_key: &str) -> Unwrapped {
        match wrapped {
            WrappedKey::AwsKms { blob, context } => {
                let callers = self.kms.get_or_init(|| Kms::for_callers(&self.spec, self.network));
                let mut outcome = Err(ReadError::Missing);
                for kms in callers.as_ref().map_err(Clone::clone)? {
                    outcome = kms.decrypt(blob, context);
                    if !matches!(outcome, Err(ReadError::Denied(_))) {
                        break;
                    }
                }
                outcome
            }
            WrappedKey::OpenBao { ciphertext, associated_data } => {
                let server = self.openbao.get_or_init(|| OpenBao::new(transit_key, self.network));
                server.as_ref().map_err(Clone::clone)?.decrypt(ciphertext, associated_data.as_deref())
            }
        }
    }
}

impl Keys for Keyring {
    fn passphrase(&self) -> Option<String> {
        variable(self.spec.passphrase_env.as_deref().unwrap_or("TFHIST_PASSPHRASE"))
    }

    /// A list of byte values, as in OpenTofu's configuration, or else the text itself.
    fn aad(&self) -> Option<Vec<u8>> {
        let text = variable(self.spec.aad_env.as_deref().unwrap_or("TFHIST_AAD"))?;
        let numbers = text.trim().strip_prefix('[').and_then(|list| list.strip_suffix(']'));
        let numbers = numbers.map(|list| list.split(',').map(str::trim).filter(|number| !number.is_empty()));
        let bytes = numbers.and_then(|numbers| numbers.map(|number| number.parse().ok()).collect());
        Some(bytes.unwrap_or(text.into_bytes()))
    }

    fn unwrap(&self, wrapped: &WrappedKey) -> Result<Zeroizing<Vec<u8>>, Locked> {
        let transit_key = match wrapped {
            WrappedKey::OpenBao { .. } => self.transit_key().ok_or(Locked::NoTransitKey)?,
            WrappedKey::AwsKms { .. } => String::new(),
        };
        let key =
            self.unwrapped.lock().unwrap_or_else(PoisonError::into_inner).entry(wrapped.clone()).or_default().clone();
        let key = key.get_or_init(|| self.ask(wrapped, &transit_key)).clone();
        key.map_err(|error| Locked::KeyRefused { provider: wrapped.provider(), why: error.to_string() })
    }
}
