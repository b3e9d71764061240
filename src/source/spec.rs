//! A source as the user names it: a `[[source]]` entry, or an argument with its flags.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text::wildcard_match;

/// Stored in the database as it is, so it names credentials and never holds one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceSpec {
    pub url: String,
    pub name: Option<String>,
    #[serde(default)]
    pub include: Vec<String>,
    #[serde(default)]
    pub exclude: Vec<String>,
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    pub external_id: Option<String>,
    pub session_name: Option<String>,
    pub source_identity: Option<String>,
    #[serde(default)]
    pub session_tags: BTreeMap<String, String>,
    #[serde(default)]
    pub transitive_tag_keys: BTreeSet<String>,
    pub ca_bundle: Option<PathBuf>,
    pub impersonate_service_account: Option<String>,
    pub region: Option<String>,
    pub endpoint: Option<String>,
    /// Used when neither `endpoint` nor the environment names one. It keeps a remembered source that was reached
    /// through AWS_ENDPOINT_URL from being looked for on AWS.
    pub default_endpoint: Option<String>,
    #[serde(skip)]
    pub endpoint_named_by: NamedBy,
    /// Whether the bucket's name goes into the path, and not into the host. By default it does on a server that is not AWS's.
    pub use_path_style: Option<bool>,
    pub use_fips_endpoint: Option<bool>,
    pub use_dualstack_endpoint: Option<bool>,
    /// As in the backend: `url` names a key, which is also looked for in each workspace below this prefix.
    pub workspace_key_prefix: Option<String>,
    pub passphrase_env: Option<String>,
    pub aad_env: Option<String>,
    pub kms_region: Option<String>,
    pub kms_profile: Option<String>,
    /// `[MOUNT/]NAME`.
    pub openbao_key: Option<String>,
    pub sse_customer_key_env: Option<String>,
    #[serde(default)]
    pub requester_pays: bool,
    /// The working directory that `url` was found in. Credentials in its backend are read from there when needed.
    pub working_directory: Option<PathBuf>,
}

/// Where a source's endpoint comes from, which decides whether it is given a token.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum NamedBy {
    /// A config, or a backend's settings.
    #[default]
    File,
    Database,
    Flag,
}

/// An environment variable that is set and not empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl SourceSpec {
    /// The endpoint, unless it is the cloud's own.
    pub fn server(&self) -> Option<&str> {
        self.endpoint.as_deref().or(self.default_endpoint.as_deref())
    }

    /// Two entries for one bucket with different filters are both remembered.
    pub fn identity(&self) -> String {
        [std::slice::from_ref(&self.url), &self.include, &self.exclude].concat().join(" ")
    }

    pub fn admits(&self, key: &str) -> bool {
        let any = |patterns: &[String]| patterns.iter().any(|pattern| wildcard_match(pattern, key));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
    }

    /// This spec, with whatever `flags` sets taking precedence.
    pub fn overridden_by(self, flags: &Self) -> Self {
        let flags = flags.clone();
        Self {
            name: flags.name.or(self.name),
            include: if flags.include.is_empty() { self.include } else { flags.include },
            exclude: [self.exclude, flags.exclude].concat(),
            profile: flags.profile.or(self.profile),
            role_arn: flags.role_arn.or(self.role_arn),
            external_id: flags.external_id.or(self.external_id),
            session_name: flags.session_name.or(self.session_name),
            source_identity: flags.source_identity.or(self.source_identity),
            session_tags: self.session_tags.into_iter().chain(flags.session_tags).collect(),
            transitive_tag_keys: self.transitive_tag_keys.into_iter().chain(flags.transitive_tag_keys).collect(),
            ca_bundle: flags.ca_bundle.or(self.ca_bundle),
            region: flags.region.or(self.region),
            endpoint_named_by: if flags.endpoint.is_some() { flags.endpoint_named_by } else { self.endpoint_named_by },
            endpoint: flags.endpoint.or(self.endpoint),
            use_path_style: flags.use_path_style.or(self.use_path_style),
            use_fips_endpoint: flags.use_fips_endpoint.or(self.use_fips_endpoint),
            use_dualstack_endpoint: flags.use_dualstack_endpoint.or(self.use_dualstack_endpoint),
            requester_pays: flags.requester_pays || self.requester_pays,
            ..self
        }
    }

    /// Only what says who the caller is to AWS, for a call to another service than the source's.
    pub fn aws_caller(&self) -> Self {
        let own = self.clone();
        Self {
            profile: own.profile,
            role_arn: own.role_arn,
            external_id: own.external_id,
            session_name: own.session_name,
            source_identity: own.source_identity,
            session_tags: own.session_tags,
            transitive_tag_keys: own.transitive_tag_keys,
            ca_bundle: own.ca_bundle,
            ..Self::default()
        }
    }

    /// Where the relative paths in a backend's settings start.
    pub(super) fn base_folder(&self) -> &Path {
        self.working_directory.as_deref().unwrap_or(Path::new(""))
    }

    /// The bucket or account in `url`, and the path after it.
    pub(super) fn location(&self) -> (&str, &str) {
        let rest = self.url.split_once("://").map_or(&*self.url, |(_, rest)| rest);
        rest.split_once('/').unwrap_or((rest, ""))
    }
}
