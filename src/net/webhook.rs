//! Posts a message, signed as Standard Webhooks has it if there is a secret. The URL is a secret too, and no error quotes it.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use url::Url;

use super::{Http, NetFault, Network, Request, private_address};
use crate::time::{SECOND, Time};

const SERVICE: &str = "the receiver";

pub struct Webhook {
    url: Url,
    key: Option<Vec<u8>>,
}

impl Webhook {
    /// Each setting comes with the name of its variable.
    pub fn new((name, url): (&str, &str), secret: Option<(&str, &str)>) -> Result<Self, NetFault> {
        let decoded = |(name, secret): (&str, &str)| {
            BASE64_STANDARD.decode(secret.trim().trim_start_matches("whsec_")).map_err(|_| {
                NetFault::lasting(format!("{name} is not in base64"), "make a secret with `openssl rand -base64 32`")
            })
        };
        Ok(Self { url: private_address(url, name)?, key: secret.map(decoded).transpose()? })
    }

    /// `id` is the same whenever this message is sent again.
    pub fn post(&self, id: &str, body: &str, network: Network) -> Result<(), NetFault> {
        let http = Http::new(SERVICE, network);
        let answer = http.with_retries(|| {
            let timestamp = (Time::now().0 / SECOND).to_string();
            let mut request = Request::post(self.url.clone(), "application/json", body).with("webhook-id", id);
            if let Some(key) = &self.key {
                request = request.with("webhook-signature", signature(key, id, &timestamp, body));
            }
            http.send(&request.with("webhook-timestamp", timestamp))
        })?;
        match answer.status {
            200..300 => Ok(()),
            status => Err(NetFault::lasting(format!("{SERVICE} answered {status}"), "check its URL and its secret")),
        }
    }
}

fn signature(key: &[u8], id: &str, timestamp: &str, body: &str) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.update(format!("{id}.{timestamp}.{body}").as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
}
