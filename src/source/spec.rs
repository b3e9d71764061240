//! A source as the user names it: a `[[source]]` entry, or an argument with its flags.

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
    pub region: Option<String>,
    pub endpoint: Option<String>,
    /// Used when neither `endpoint` nor the environment names one. It keeps a remembered source that was reached
    /// through AWS_ENDPOINT_URL from being looked for on AWS.
    pub default_endpoint: Option<String>,
    /// As in the backend: `url` names a key, which is also looked for in each workspace below this prefix.
    pub workspace_key_prefix: Option<String>,
    pub passphrase_env: Option<String>,
    pub sse_customer_key_env: Option<String>,
    #[serde(default)]
    pub requester_pays: bool,
}

impl SourceSpec {
    pub fn is_s3(&self) -> bool {
        self.url.starts_with("s3://")
    }

    /// The endpoint, unless it is AWS's own.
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
            region: flags.region.or(self.region),
            endpoint: flags.endpoint.or(self.endpoint),
            requester_pays: flags.requester_pays || self.requester_pays,
            ..self
        }
    }

    pub fn passphrase(&self) -> Option<String> {
        std::env::var(self.passphrase_env.as_deref().unwrap_or("TFHIST_PASSPHRASE"))
            .ok()
            .filter(|text| !text.is_empty())
    }
}
