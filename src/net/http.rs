//! Requests to the services that have no SDK here.

use std::io::{self, ErrorKind, Read};
use std::time::{Duration, Instant};

use ureq::http::{HeaderMap, Method, Request as HttpRequest};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};
use url::Url;

use super::address::{is_local, require_private};
use super::certificates::CaBundle;
use super::clock::{ServerClock, retry_after, wait_until};
use super::fault::{NetFault, Retry};
use super::limits::{AnswerSize, Meter, Network, TIMEOUTS_FOR_A_DOWNLOAD};
use super::retry::{Retriable, with_retries};
use crate::terraform::Value;
use crate::time::Time;

const MAX_REDIRECTS: usize = 5;

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    body: Vec<u8>,
    /// Then it goes only over HTTPS, or to this machine.
    has_secret: bool,
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, headers: Vec::new(), body: Vec::new(), has_secret: false }
    }

    pub fn post(url: Url, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { method: Method::POST, body: body.into(), ..Self::get(url) }.with("content-type", content_type)
    }

    pub fn with(mut self, header: &str, value: impl Into<String>) -> Self {
        self.headers.push((header.to_owned(), value.into()));
        self
    }

    pub fn with_secret(self, header: &str, value: impl Into<String>) -> Self {
        Self { has_secret: true, ..self.with(header, value) }
    }

    pub fn with_bearer(self, token: &str) -> Self {
        self.with_secret("authorization", format!("Bearer {}", token.trim()))
    }

    /// The GET that a redirect asks for. Another origin gets none of the headers, and so cannot lead them back either.
    fn redirected(self, location: &str) -> Result<Self, NetFault> {
        let is_as_safe = |next: &Url| next.scheme() == "https" || next.scheme() == self.url.scheme();
        let Some(url) = self.url.join(location).ok().filter(is_as_safe) else {
            return Err(NetFault::lasting(
                "it redirected to a URL that is not secure",
                "check the server and any proxy",
            ));
        };
        Ok(if url.origin() == self.url.origin() { Self { url, ..self } } else { Self::get(url) })
    }
}

/// An answer whose body has not been read yet.
pub struct Incoming {
    service: &'static str,
    timeout: Duration,
    /// Its body is empty.
    pub head: HttpAnswer,
    body: Body,
}

impl Incoming {
    /// Reads all of it, whatever its status.
    pub fn document(mut self) -> Result<HttpAnswer, NetFault> {
        let body = self.read(AnswerSize::Document, |reader| all_of(reader, u64::MAX))?;
        Ok(HttpAnswer { body, ..self.head })
    }

    /// Reads a successful answer up to `limit`. An answer that asks for another attempt is an error.
    pub fn download(mut self, limit: u64) -> Result<HttpAnswer, NetFault> {
        let service = self.service;
        if !self.head.is_success() {
            return self.document()?.unless_passing_fault(service);
        }
        let body = self.read(AnswerSize::Download, |reader| all_of(reader, limit))?;
        Ok(HttpAnswer { body, ..self.head })
    }

    /// `consume` must stop at a limit of its own.
    pub fn stream<T>(mut self, consume: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> Result<T, NetFault> {
        self.read(AnswerSize::Download, consume)
    }

    fn read<T>(
        &mut self,
        content: AnswerSize,
        consume: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T, NetFault> {
        let meter = Meter::start(self.service, self.timeout, content);
        let outcome = consume(&mut MeteredReader { reader: self.body.as_reader(), meter });
        outcome.map_err(|error| match error.downcast::<NetFault>() {
            Ok(fault) => fault,
            Err(error) => match ureq::Error::from(error) {
                ureq::Error::Timeout(_) => NetFault::stalled(self.service),
                _ => NetFault::passing("the download was cut short", "try again"),
            },
        })
    }
}

fn all_of(reader: &mut dyn Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

struct MeteredReader<R> {
    reader: R,
    meter: Meter,
}

impl<R: Read> Read for MeteredReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        if length > 0 {
            self.meter.count(length, Instant::now()).map_err(io::Error::other)?;
        }
        Ok(length)
    }
}

pub struct HttpAnswer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl HttpAnswer {
    pub fn is_success(&self) -> bool {
        matches!(self.status, 200 | 206)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(self.header("retry-after"), self.header("date"))
    }

    /// `time` is on the server's clock.
    pub fn wait_until(&self, time: Time) -> Duration {
        wait_until(time, self.header("date"))
    }

    /// Whether it can be the start of an object of this size. A server may ignore a range and send the whole.
    pub fn is_part_of(&self, size: u64) -> bool {
        self.status == 206 || self.header("content-length").is_none_or(|length| length.parse() == Ok(size))
    }

    /// Null if it is no JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// An answer that asks for another attempt becomes an error.
    pub fn unless_passing_fault(self, service: &str) -> Result<Self, NetFault> {
        if !matches!(self.status, 408 | 429 | 500..) {
            return Ok(self);
        }
        let wait = self.retry_after();
        let is_throttled = matches!(self.status, 429 | 503) || wait.is_some();
        let retry = if is_throttled { Retry::Throttled(wait) } else { Retry::Soon };
        Err(NetFault { cause: format!("{service} answered {}", self.status), hint: "try again later", retry })
    }
}

pub struct Http {
    service: &'static str,
    pub timeout: Duration,
    pub clock: ServerClock,
    usual: Agent,
    /// It uses no proxy.
    direct: Agent,
}

impl Http {
    pub fn new(service: &'static str, network: Network) -> Self {
        Self::trusting(service, network, None)
    }

    pub fn trusting(service: &'static str, network: Network, bundle: Option<&CaBundle>) -> Self {
        let roots = bundle.map_or(RootCerts::PlatformVerifier, CaBundle::with_system_roots);
        let timeout = network.timeout;
        let config = || {
            Agent::config_builder()
                .http_status_as_error(false)
                .max_redirects(0)
                .max_idle_connections(network.concurrency)
                .max_idle_connections_per_host(network.concurrency)
                .user_agent(concat!("tfhist/", env!("CARGO_PKG_VERSION")))
                .tls_config(TlsConfig::builder().root_certs(roots.clone()).build())
                .timeout_resolve(Some(timeout))
                .timeout_connect(Some(timeout))
                .timeout_per_write(Some(timeout))
                .timeout_recv_response(Some(timeout))
                .timeout_per_read(Some(timeout))
                // The meter does not see compressed bytes that unpack to nothing.
                .timeout_recv_body(Some(timeout * TIMEOUTS_FOR_A_DOWNLOAD))
        };
        let (usual, direct) = (config().build().new_agent(), config().proxy(None).build().new_agent());
        Self { service, timeout, clock: ServerClock::default(), usual, direct }
    }

    pub fn with_retries<T, E: Retriable>(&self, attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
        with_retries(self.timeout, attempt)
    }

    pub fn send_with_retries(&self, request: &Request) -> Result<HttpAnswer, NetFault> {
        self.with_retries(|| self.send(request))
    }

    /// One attempt at a document. An answer that asks for another is an error.
    pub fn send(&self, request: &Request) -> Result<HttpAnswer, NetFault> {
        self.open(request)?.document()?.unless_passing_fault(self.service)
    }

    /// One attempt at a GET, through any redirects.
    pub fn follow(&self, mut request: Request) -> Result<Incoming, NetFault> {
        for _ in 0..=MAX_REDIRECTS {
            let incoming = self.open(&request)?;
            match incoming.head.header("location") {
                Some(location) if (300..400).contains(&incoming.head.status) => {
                    request = request.redirected(location)?
                }
                _ => return Ok(incoming),
            }
        }
        Err(NetFault::lasting("it redirected too often", "check the server and any proxy"))
    }

    /// One attempt, up to the headers. No redirect is followed.
    pub fn open(&self, request: &Request) -> Result<Incoming, NetFault> {
        let service = self.service;
        if request.has_secret {
            require_private(&request.url, &format!("the address of {service}"))?;
        }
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
            let cause = format!("a token or address for {service} has characters that cannot be sent");
            NetFault::lasting(cause, "copy it again")
        })?;
        let (parts, body) = sent.map_err(|error| self.fault(error))?.into_parts();
        let head = HttpAnswer { status: parts.status.as_u16(), headers: parts.headers, body: Vec::new() };
        // The storage that a redirect leads to can have another clock, and an answer from there says nothing of time.
        if request.has_secret {
            self.clock.note(head.header("date"));
        }
        Ok(Incoming { service, timeout: self.timeout, head, body })
    }

    fn fault(&self, error: ureq::Error) -> NetFault {
        let service = self.service;
        let cause = match error {
            ureq::Error::Timeout(_) => return NetFault::stalled(service),
            ureq::Error::Io(error) if error.kind() == ErrorKind::TimedOut => return NetFault::stalled(service),
            ureq::Error::Io(error) => error.to_string(),
            ureq::Error::Rustls(error) => error.to_string(),
            ureq::Error::HostNotFound => "its host name is not known".into(),
            ureq::Error::ConnectProxyFailed(_) => "the proxy refused".into(),
            _ => "there was no answer in HTTP".into(),
        };
        if cause.contains("certificate") {
            let hint = "it must be issued for this host, by an authority that the system or SSL_CERT_FILE trusts";
            return NetFault::lasting(format!("the certificate of {service} is not trusted ({cause})"), hint);
        }
        NetFault::passing(format!("cannot reach {service} ({cause})"), "check the network and the endpoint")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_keeps_the_token_only_while_it_stays_at_home() {
        let request = || Request::get(Url::parse("https://api.example/a").unwrap()).with_bearer("token");
        assert_eq!(request().redirected("/b").unwrap().headers.len(), 1);
        for elsewhere in ["https://files.example/b", "https://api.example:8443/b"] {
            let away = request().redirected(elsewhere).unwrap();
            assert!(away.headers.is_empty());
            assert!(away.redirected("https://api.example/c").unwrap().headers.is_empty());
        }
        assert!(request().redirected("http://api.example/b").is_err());
    }
}
