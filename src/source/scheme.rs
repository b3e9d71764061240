//! How a backend presents itself to the rest of `source/`.

use anyhow::Result;

use super::capabilities::Capabilities;
use super::listing::Source;
use super::spec::SourceSpec;
use crate::net::Network;
use crate::terraform::backend::Backend;

/// The backend is that of the spec's working directory, and can hold credentials.
type Open = fn(&SourceSpec, Network, Option<&Backend>) -> Result<Box<dyn Source>>;

pub struct Scheme {
    /// What its URLs start with.
    pub prefix: &'static str,
    pub capabilities: &'static Capabilities,
    pub open: Open,
    pub backend: Option<BackendType>,
}

/// The Terraform backend that keeps states in a source.
pub struct BackendType {
    pub name: &'static str,
    /// Where a workspace's state is, if the settings say so.
    pub locate: fn(&Backend, &str) -> Option<Location>,
    /// Adds the backend's other settings to a spec, where the user has given none. No credential is among them.
    pub configure: fn(&Backend, SourceSpec) -> SourceSpec,
}

#[derive(PartialEq)]
pub struct Location {
    /// The URL of the bucket or container, with its last slash.
    pub root: String,
    pub key: String,
}

impl Location {
    pub fn url(&self) -> String {
        format!("{}{}", self.root, self.key)
    }
}
