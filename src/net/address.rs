//! Which addresses a secret can be sent to without being read on the way.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::{Host, Url};

use super::fault::NetFault;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// This machine or its metadata service, which no proxy can reach.
pub(super) fn is_local(url: &Url) -> bool {
    is_loopback(url) || matches!(url.host(), Some(Host::Ipv4(address)) if address.is_link_local())
}

pub fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

/// `what` names the setting for the error, which does not quote it.
pub fn web_address(text: &str, what: &str) -> Result<Url, NetFault> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| NetFault::lasting(format!("{what} is not an http or https URL"), "correct it"))
}

/// An address that a credential can be sent to.
pub fn private_address(text: &str, what: &str) -> Result<Url, NetFault> {
    let url = web_address(text, what)?;
    require_private(&url, what)?;
    Ok(url)
}

pub(super) fn require_private(url: &Url, what: &str) -> Result<(), NetFault> {
    if is_private(url) {
        return Ok(());
    }
    let cause = format!("{what} is not https, so no credential is sent there");
    Err(NetFault::lasting(cause, "use https, or a tunnel that ends at 127.0.0.1"))
}

/// For one part of a path or a query.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_and_loopback_are_private() {
        for url in ["https://vault.example", "http://127.0.0.1:8200", "http://localhost", "http://[::1]:80"] {
            assert!(private_address(url, "it").is_ok(), "{url}");
        }
        for url in ["http://vault.example", "http://localhost.example", "http://127.0.0.1@vault.example", "ftp://a"] {
            assert!(private_address(url, "it").is_err(), "{url}");
        }
    }
}
