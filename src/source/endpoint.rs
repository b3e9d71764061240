//! Which server a source is on, and whether that server may be given a bearer token.
//!
//! Whoever holds a bearer token can use it. A config, a backend's settings and a database all come with a checkout or from
//! somebody else, so none of them alone can send one anywhere but to the cloud itself. A flag or a variable has to name
//! any other server. Such a server is then noted in the user's home, so that the database can lead to it again.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use url::Url;

use super::spec::{NamedBy, SourceSpec, variable};
use crate::error::hinted;
use crate::net::is_private;

const TRUSTED_SERVERS: &str = "TFHIST_TRUSTED_SERVERS";

/// The spec, with the environment's endpoint in place of a remembered one.
pub fn with_endpoints(spec: &SourceSpec, in_environment: Option<String>) -> Result<SourceSpec> {
    let mut spec = spec.clone();
    spec.endpoint = spec.endpoint.map(checked_endpoint).transpose()?;
    spec.default_endpoint = in_environment.or(spec.default_endpoint).map(checked_endpoint).transpose()?;
    Ok(spec)
}

/// An endpoint is stored and printed, so it must hold no credential.
fn checked_endpoint(endpoint: String) -> Result<String> {
    let hint = "give credentials through the environment or a profile";
    if endpoint.contains('@') {
        return Err(hinted("the endpoint holds a user name or password", hint));
    }
    if endpoint.contains('?') {
        return Err(hinted("the endpoint has a query, which can hold a token", hint));
    }
    Ok(with_scheme(&endpoint))
}

fn with_scheme(server: &str) -> String {
    if server.contains("://") { server.to_owned() } else { format!("https://{server}") }
}

/// Whether `text` has the same scheme, host and port.
pub fn names_server(text: &str, server: &Url) -> bool {
    Url::parse(&with_scheme(text.trim())).is_ok_and(|named| named.origin() == server.origin())
}

/// The servers that may be given one kind of token.
pub struct TokenAudience {
    /// Every host below these domains is the cloud's own.
    pub domains: &'static [&'static str],
    /// The variables that name such a server.
    pub variables: &'static [&'static str],
}

/// Why a server gets no token.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Withheld {
    #[error("{0} is not https, so no token or key is sent there; use https, or a tunnel that ends at 127.0.0.1")]
    InTheClear(String),
    #[error("only a file names {0}, so no token or key is sent there; if you trust it, set {TRUSTED_SERVERS}={0}")]
    NamedByFile(String),
}

impl TokenAudience {
    pub fn admit(&self, server: &Url, named_by: NamedBy) -> Result<(), Withheld> {
        let origin = server.origin().ascii_serialization();
        if !is_private(server) {
            return Err(Withheld::InTheClear(origin));
        }
        if self.is_clouds_own(server) {
            return Ok(());
        }
        if named_by == NamedBy::Flag || self.is_in_environment(server) {
            // With no home to write to, a later command asks for the variable.
            let _ = note(&origin);
            return Ok(());
        }
        if named_by == NamedBy::Database && is_noted(&origin) { Ok(()) } else { Err(Withheld::NamedByFile(origin)) }
    }

    fn is_clouds_own(&self, server: &Url) -> bool {
        let host = server.domain().unwrap_or_default();
        self.domains.iter().any(|domain| host.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.')))
    }

    fn is_in_environment(&self, server: &Url) -> bool {
        let trusted = variable(TRUSTED_SERVERS).unwrap_or_default();
        trusted.split([',', ' ']).any(|text| names_server(text, server))
            || self.variables.iter().filter_map(|name| variable(name)).any(|text| names_server(&text, server))
    }
}

/// It has one origin to a line.
fn notes_file() -> Option<PathBuf> {
    let folder = variable("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?;
    Some(folder.join("tfhist/servers"))
}

fn is_noted(origin: &str) -> bool {
    let notes = notes_file().and_then(|path| fs::read_to_string(path).ok());
    notes.unwrap_or_default().lines().any(|line| line == origin)
}

fn note(origin: &str) -> io::Result<()> {
    let Some(path) = notes_file().filter(|_| !is_noted(origin)) else { return Ok(()) };
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    OpenOptions::new().create(true).append(true).open(path)?.write_all(format!("{origin}\n").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_can_name_only_the_clouds_own_hosts_and_nothing_can_name_one_without_https() {
        let audience = TokenAudience { domains: &["cloud.example"], variables: &[] };
        let admit = |url: &str, named_by| audience.admit(&Url::parse(url).unwrap(), named_by);
        assert!(admit("https://storage.cloud.example/v1", NamedBy::File).is_ok());
        for url in ["https://notcloud.example", "https://a.cloud.example.test", "https://a.test/.cloud.example"] {
            assert!(matches!(admit(url, NamedBy::File), Err(Withheld::NamedByFile(_))), "{url}");
        }
        for url in ["http://storage.cloud.example", "http://emulator.test:4443"] {
            assert!(matches!(admit(url, NamedBy::Flag), Err(Withheld::InTheClear(_))), "{url}");
        }
    }
}
