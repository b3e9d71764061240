//! Requests to the services that have no SDK here. No redirect is followed, and no error quotes a URL, which can hold a token.

use std::io::{ErrorKind, Read};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::Agent;
use ureq::http::{HeaderMap, Method, Request as HttpRequest};
use ureq::tls::{RootCerts, TlsConfig};
use url::{Host, Url};

use super::certificates::CaBundle;
use super::listing::ReadError;
use super::network::{Network, stalled, with_retries};
use crate::terraform::Value;

/// For a page of a listing, a token or an error.
const MAX_ANSWER_BYTES: u64 = 64 << 20;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// A successful answer's body is read up to here.
    pub limit: u64,
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, headers: Vec::new(), body: Vec::new(), limit: MAX_ANSWER_BYTES }
    }

    pub fn post(url: Url, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { method: Method::POST, body: body.into(), ..Self::get(url) }.with("content-type", content_type)
    }

    pub fn with(mut self, header: &str, value: impl Into<String>) -> Self {
        self.headers.push((header.to_owned(), value.into()));
        self
    }

    pub fn with_bearer(self, token: &str) -> Self {
        self.with("authorization", format!("Bearer {}", token.trim()))
    }
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn is_success(&self) -> bool {
        matches!(self.status, 200 | 206)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.header("retry-after")?.parse().ok().map(Duration::from_secs)
    }

    /// Null if it is no JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub struct Http {
    service: &'static str,
    patience: Duration,
    usual: Agent,
    /// For this machine and its metadata service, which no proxy can reach.
    direct: Agent,
}

impl Http {
    pub fn new(service: &'static str, network: Network) -> Self {
        Self::trusting(service, network, None)
    }

    pub fn trusting(service: &'static str, network: Network, bundle: Option<&CaBundle>) -> Self {
        let roots = bundle.map_or(RootCerts::PlatformVerifier, CaBundle::with_system_roots);
        let patience = Some(network.timeout);
        let config = || {
            Agent::config_builder()
                .http_status_as_error(false)
                .max_redirects(0)
                .max_idle_connections(network.concurrency)
                .max_idle_connections_per_host(network.concurrency)
                .user_agent(concat!("tfhist/", env!("CARGO_PKG_VERSION")))
                .tls_config(TlsConfig::builder().root_certs(roots.clone()).build())
                .timeout_resolve(patience)
                .timeout_connect(patience)
                .timeout_per_read(patience)
        };
        let (usual, direct) = (config().build().new_agent(), config().proxy(None).build().new_agent());
        Self { service, patience: network.timeout, usual, direct }
    }

    pub fn with_retries<T>(&self, attempt: impl FnMut() -> Result<T, ReadError>) -> Result<T, ReadError> {
        with_retries(self.patience, attempt)
    }

    pub fn send_with_retries(&self, request: &Request) -> Result<Answer, ReadError> {
        self.with_retries(|| self.send(request))
    }

    /// One attempt. An answer that asks for another is an error.
    pub fn send(&self, request: &Request) -> Result<Answer, ReadError> {
        let service = self.service;
        let mut builder = HttpRequest::builder().method(&request.method).uri(request.url.as_str());
        for (name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        let agent = if is_local(&request.url) { &self.direct } else { &self.usual };
        let sent = match request.method {
            Method::GET => builder.body(()).map(|built| agent.run(built)),
            _ => builder.body(&request.body[..]).map(|built| agent.run(built)),
        };
        let sent = sent.map_err(|_| {
            ReadError::Fatal(format!(
                "a token or address for {service} has characters that cannot be sent; copy it again"
            ))
        })?;
        let (head, body) = sent.map_err(|error| self.fault(error))?.into_parts();
        let mut answer = Answer { status: head.status.as_u16(), headers: head.headers, body: Vec::new() };
        let limit = if answer.is_success() { request.limit } else { MAX_ANSWER_BYTES };
        if let Err(error) = body.into_reader().take(limit).read_to_end(&mut answer.body) {
            return Err(match ureq::Error::from(error) {
                ureq::Error::Timeout(_) => stalled(service, self.patience),
                _ => ReadError::Failed("the download was cut short; try again".into()),
            });
        }
        if !matches!(answer.status, 408 | 429 | 500..) {
            return Ok(answer);
        }
        let cause = format!("{service} answered {}; try again later", answer.status);
        let retry_after = answer.retry_after();
        if answer.status == 429 || retry_after.is_some() || answer.header("x-ms-error-code") == Some("ServerBusy") {
            return Err(ReadError::Throttled { cause, retry_after });
        }
        Err(ReadError::Failed(cause))
    }

    fn fault(&self, error: ureq::Error) -> ReadError {
        let service = self.service;
        let cause = match error {
            ureq::Error::Timeout(_) => return stalled(service, self.patience),
            ureq::Error::Io(error) if error.kind() == ErrorKind::TimedOut => return stalled(service, self.patience),
            ureq::Error::Io(error) => error.to_string(),
            ureq::Error::Rustls(error) => error.to_string(),
            ureq::Error::HostNotFound => "its host name is not known".into(),
            ureq::Error::ConnectProxyFailed(_) => "the proxy refused".into(),
            _ => "there was no answer in HTTP".into(),
        };
        if cause.contains("certificate") {
            let hint = "it must be issued for this host, by an authority that the system or SSL_CERT_FILE trusts";
            return ReadError::Fatal(format!("the certificate of {service} is not trusted ({cause}); {hint}"));
        }
        ReadError::Failed(format!("cannot reach {service} ({cause}); check the network and the endpoint"))
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn is_local(url: &Url) -> bool {
    is_loopback(url) || matches!(url.host(), Some(Host::Ipv4(address)) if address.is_link_local())
}

/// Whether a secret can go there without being read on the way.
pub fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

/// `what` names the setting for the error, which does not quote it.
pub fn web_address(text: &str, what: &str) -> Result<Url, ReadError> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| ReadError::Fatal(format!("{what} is not an http or https URL; correct it")))
}

/// An address that a credential can be sent to.
pub fn private_address(text: &str, what: &str) -> Result<Url, ReadError> {
    let url = web_address(text, what)?;
    if !is_private(&url) {
        return Err(ReadError::Fatal(format!("{what} is not https, so no credential is sent there")));
    }
    Ok(url)
}

/// For one part of a path or a query.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}
