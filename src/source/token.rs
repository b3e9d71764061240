//! OAuth access tokens, fetched when they are first needed and again before they expire.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use zeroize::Zeroizing;

use super::listing::ReadError;
use crate::net::{Http, HttpAnswer, Request, private_address};
use crate::terraform::Value;

/// For a token that does not say how long it lasts. The Azure CLI's have at least five minutes left.
const SHORTEST_LIFE: Duration = Duration::from_secs(4 * 60);

#[derive(Clone)]
pub struct Token {
    pub text: Zeroizing<String>,
    renew_at: Instant,
}

impl Token {
    pub fn new(text: &str) -> Self {
        Self { text: Zeroizing::new(text.to_owned()), renew_at: Instant::now() + SHORTEST_LIFE }
    }

    /// From the answer of an OAuth token endpoint.
    pub fn of(answer: &Value) -> Option<Self> {
        let mut token = Self::new(answer.text_of("access_token")?);
        let seconds = answer.get("expires_in").and_then(|seconds| seconds.scalar_text()?.parse::<u32>().ok());
        if let Some(seconds) = seconds {
            token.renew_at = Instant::now() + Duration::from_secs(seconds.into()) * 3 / 4;
        }
        Some(token)
    }
}

#[derive(Default)]
pub struct TokenCache(Mutex<Option<Result<Token, ReadError>>>);

impl TokenCache {
    /// One thread fetches while the others wait. A failure is final, since `fetch` has had its retries.
    pub fn get(&self, fetch: impl FnOnce() -> Result<Token, ReadError>) -> Result<Token, ReadError> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Ok(token)) = &*known
            && token.renew_at <= Instant::now()
        {
            *known = None;
        }
        known.get_or_insert_with(|| fetch().map_err(|error| ReadError::Fatal(error.to_string()))).clone()
    }
}

pub fn post_form(http: &Http, server: &str, fields: &[(&str, &str)]) -> Result<HttpAnswer, ReadError> {
    let url = private_address(server, "the token server's address")?;
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    Ok(http.send_with_retries(&Request::post(url, "application/x-www-form-urlencoded", body))?)
}

/// The OAuth error code, or else the status. The description is left out, because it can quote what was sent.
pub fn refusal_code(answer: &HttpAnswer) -> String {
    let json = answer.json();
    let is_code = |code: &&str| code.len() <= 40 && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    json.text_of("error").filter(is_code).map_or_else(|| format!("status {}", answer.status), str::to_owned)
}

/// A file that holds a key or a token.
pub fn secret_file(path: &std::path::Path) -> std::io::Result<Zeroizing<String>> {
    let text = Zeroizing::new(std::io::read_to_string(crate::text::decoded(std::fs::File::open(path)?))?);
    Ok(Zeroizing::new(text.trim().to_owned()))
}
