//! Finds Azure credentials in the order of the `azurerm` backend, and puts them on a request.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use url::Url;
use zeroize::Zeroizing;

use super::entra::Entra;
use super::settings::{STORAGE, Settings};
use crate::error::hinted;
use crate::net::{Network, Request};
use crate::source::listing::ReadError;
use crate::source::spec::NamedBy;

const API_VERSION: &str = "2021-12-02";

pub enum AzureCredentials {
    AccountKey {
        account: String,
        key: Zeroizing<Vec<u8>>,
    },
    /// The query of a shared access signature.
    Sas(Zeroizing<String>),
    Entra(Box<Entra>),
}

impl AzureCredentials {
    /// Given none of these, the backend asks Resource Manager for the account key. That key can write, so tfhist does not.
    pub fn find(account: &str, settings: &Settings, server: &Url, named_by: NamedBy, network: Network) -> Result<Self> {
        if let Some(key) = settings.text("access_key") {
            let key = BASE64_STANDARD.decode(key.trim()).map_err(|_| {
                hinted(
                    "the storage account's key is not base64",
                    "set ARM_ACCESS_KEY to the key alone, not to a connection string",
                )
            })?;
            return Ok(Self::AccountKey { account: account.to_owned(), key: Zeroizing::new(key) });
        }
        // The key only signs. What follows is sent as it is.
        STORAGE.admit(server, named_by)?;
        if let Some(token) = settings.text("sas_token") {
            let query = token.trim().rsplit('?').next().unwrap_or_default();
            return Ok(Self::Sas(Zeroizing::new(query.to_owned())));
        }
        Ok(Self::Entra(Box::new(Entra::find(settings, server, network)?)))
    }

    pub fn authorise(&self, request: Request) -> Result<Request, ReadError> {
        let now = chrono::Utc::now().format("%a, %d %b %Y %T GMT").to_string();
        let mut request = request.with("x-ms-date", now).with("x-ms-version", API_VERSION);
        match self {
            Self::AccountKey { account, key } => {
                let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
                mac.update(text_to_sign(&request, account).as_bytes());
                let signature = BASE64_STANDARD.encode(mac.finalize().into_bytes());
                Ok(request.with("authorization", format!("SharedKey {account}:{signature}")))
            }
            Self::Sas(token) => {
                let query = request.url.query().map_or_else(|| token.to_string(), |own| format!("{own}&{}", **token));
                request.url.set_query(Some(&query));
                Ok(request)
            }
            Self::Entra(entra) => Ok(request.with_bearer(&entra.token()?.text)),
        }
    }

    /// What to do when they are not accepted at all.
    pub fn when_rejected(&self) -> &'static str {
        match self {
            Self::AccountKey { .. } => {
                "Azure rejected the account key; check ARM_ACCESS_KEY, the account's name and the clock"
            }
            Self::Sas(_) => {
                "Azure rejected the SAS token; check that ARM_SAS_TOKEN is whole, is for this container and has not expired"
            }
            Self::Entra(_) => "Azure rejected the Entra token; check that it is from the storage account's tenant",
        }
    }

    /// What to do when they lack a permission.
    pub fn when_denied(&self) -> &'static str {
        match self {
            Self::AccountKey { .. } => {
                "access denied; check ARM_ACCESS_KEY, and that the account's firewall lets this machine in"
            }
            Self::Sas(_) => "access denied: the SAS token needs the permissions read and list on the container",
            Self::Entra(_) => {
                "access denied: it needs the role Storage Blob Data Reader on the container, which Owner and Contributor \
                 do not include; or set ARM_ACCESS_KEY or ARM_SAS_TOKEN"
            }
        }
    }
}

/// Shared Key signs the verb, eleven standard headers that these requests never have, the `x-ms-` headers and the URL.
fn text_to_sign(request: &Request, account: &str) -> String {
    let mut text = format!("{}\n{}", request.method, "\n".repeat(11));
    let headers: BTreeMap<_, _> =
        request.headers.iter().filter(|(name, _)| name.starts_with("x-ms-")).cloned().collect();
    for (name, value) in headers {
        text += &format!("{name}:{value}\n");
    }
    text += &format!("/{account}{}", request.url.path());
    for (name, value) in request.url.query_pairs().collect::<BTreeMap<_, _>>() {
        text += &format!("\n{name}:{value}");
    }
    text
}
