//! The transit engine of OpenBao or Vault.

use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use ureq::tls::RootCerts;
use url::Url;
use zeroize::Zeroizing;

use crate::source::http::{Http, Request, encoded, roots_of, web_address};
use crate::source::listing::ReadError;
use crate::source::network::Network;
use crate::source::spec::variable;
use crate::source::token::secret_file;

pub struct OpenBao {
    http: Http,
    /// `MOUNT/decrypt/KEY`, as a policy names it.
    path: String,
    url: Url,
    token: Zeroizing<String>,
    /// A fault that every other key would meet too.
    outage: OnceLock<ReadError>,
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
        let url = web_address(&format!("{}/v1/{path}", server.trim_end_matches('/')), "BAO_ADDR")?;
        let of_login = || secret_file(&std::env::home_dir()?.join(".vault-token")).ok();
        let token = setting("TOKEN").map(Zeroizing::new).or_else(of_login);
        let token = token.ok_or(ReadError::Fatal("set BAO_TOKEN, or run `bao login`".into()))?;
        let http = match setting("CACERT") {
            Some(file) => Http::trusting("the transit server", network, roots_in(&file)?),
            None => Http::new("the transit server", network),
        };
        Ok(Self { http, path, url, token, outage: OnceLock::new() })
    }

    pub fn decrypt(&self, ciphertext: &str, associated_data: Option<&str>) -> Result<Zeroizing<Vec<u8>>, ReadError> {
        if let Some(outage) = self.outage.get() {
            return Err(outage.clone());
        }
        let mut body = json!({"ciphertext": ciphertext});
        if let Some(data) = associated_data {
            body["associated_data"] = json!(data);
        }
        let mut request = Request::post(self.url.clone(), "application/json", body.to_string());
        request = request.with("x-vault-token", self.token.trim());
        if let Some(namespace) = setting("NAMESPACE") {
            request = request.with("x-vault-namespace", namespace);
        }
        let answer = self.http.with_retries(|| self.http.send(&request));
        let answer = answer.map_err(|error| self.outage.get_or_init(|| error).clone())?;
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

fn roots_in(file: &str) -> Result<RootCerts, ReadError> {
    let pem =
        std::fs::read(file).map_err(|error| ReadError::Fatal(format!("cannot read BAO_CACERT, {file}: {error}")))?;
    Ok(roots_of(&pem))
}
