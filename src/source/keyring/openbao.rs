//! The transit engine of OpenBao or Vault.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use url::Url;
use zeroize::Zeroizing;

use super::outage::Outage;
use crate::error::one_line;
use crate::net::{CaBundle, Http, Network, Request, encoded, private_address};
use crate::source::listing::ReadError;
use crate::source::spec::variable;
use crate::source::token::secret_file;

pub struct OpenBao {
    http: Http,
    /// `MOUNT/decrypt/KEY`, as a policy names it.
    path: String,
    url: Url,
    token: Zeroizing<String>,
    outage: Outage,
}

/// As with OpenBao's own client, `VAULT_ADDR` stands in for `BAO_ADDR`.
fn setting(name: &str) -> Option<String> {
    variable(&format!("BAO_{name}")).or_else(|| variable(&format!("VAULT_{name}")))
}

impl OpenBao {
    /// `key` is `[MOUNT/]NAME`.
    pub fn new(key: &str, network: Network) -> Result<Self, ReadError> {
        let (mount, name) = key.trim_matches('/').rsplit_once('/').unwrap_or(("transit", key));
        let parts: Vec<String> = mount.split('/').chain(["decrypt", name]).map(encoded).collect();
        let path = parts.join("/");
        let server = setting("ADDR").ok_or(ReadError::Fatal("set BAO_ADDR to the server's address".into()))?;
        let url = private_address(&format!("{}/v1/{path}", server.trim_end_matches('/')), "BAO_ADDR")?;
        let of_login = || secret_file(&std::env::home_dir()?.join(".vault-token")).ok();
        let token = setting("TOKEN").map(Zeroizing::new).or_else(of_login);
        let token = token.ok_or(ReadError::Fatal("set BAO_TOKEN, or run `bao login`".into()))?;
        let http = Http::trusting("the transit server", network, ca_bundle()?.as_ref());
        Ok(Self { http, path, url, token, outage: Outage::default() })
    }

    pub fn decrypt(&self, ciphertext: &str, associated_data: Option<&str>) -> Result<Zeroizing<Vec<u8>>, ReadError> {
        let mut body = json!({"ciphertext": ciphertext});
        if let Some(data) = associated_data {
            body["associated_data"] = json!(data);
        }
        let mut request = Request::post(self.url.clone(), "application/json", body.to_string());
        request = request.with_secret("x-vault-token", self.token.trim());
        if let Some(namespace) = setting("NAMESPACE") {
            request = request.with("x-vault-namespace", namespace);
        }
        let answer = self.outage.unless_known(|| Ok(self.http.send_with_retries(&request)?))?;
        let (json, path) = (answer.json(), &self.path);
        let key = json.get("data").and_then(|data| BASE64_STANDARD.decode(data.text_of("plaintext")?).ok());
        key.map(Zeroizing::new).ok_or_else(|| {
            ReadError::Denied(match answer.status {
                401 | 403 => format!("access denied: the token has expired, or lacks `update` on {path}"),
                400 => format!("{path} does not decrypt it; check the key's name, and its min_decryption_version"),
                404 => format!("the server has no {path}; give the key as MOUNT/NAME, and check BAO_NAMESPACE"),
                status => format!("the transit server answered {status}; check BAO_ADDR"),
            })
        })
    }
}

fn ca_bundle() -> Result<Option<CaBundle>, ReadError> {
    let Some(path) = setting("CACERT") else { return Ok(None) };
    let bundle = CaBundle::read(Path::new(&path), "BAO_CACERT names a PEM file of certificates");
    bundle.map(Some).map_err(|error| ReadError::Fatal(one_line(&error)))
}
