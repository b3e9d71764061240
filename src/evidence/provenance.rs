//! Where a run came from.

use serde::{Deserialize, Serialize};
use url::Url;

/// Each field is `None` if it is not known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub commit: Option<String>,
    /// A URL.
    pub pipeline: Option<String>,
    pub triggered_by: Option<String>,
    pub approved_by: Option<String>,
    /// A URL. The journal's older digests are of JSON that lacks this field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
}

impl Provenance {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// With the other's fields where it has none of its own.
    pub fn or(&self, other: &Self) -> Self {
        let either = |own: &Option<String>, other: &Option<String>| own.clone().or_else(|| other.clone());
        Self {
            commit: either(&self.commit, &other.commit),
            pipeline: either(&self.pipeline, &other.pipeline),
            triggered_by: either(&self.triggered_by, &other.triggered_by),
            approved_by: either(&self.approved_by, &other.approved_by),
            pull_request: either(&self.pull_request, &other.pull_request),
        }
    }

    /// Without a user or a password. `None` unless it is a web address, since a report links to it.
    pub fn public_url(text: &str) -> Option<String> {
        let mut url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        url.set_username("").and(url.set_password(None)).ok()?;
        Some(url.into())
    }

    /// "commit cecf8a21, started by dana, approved by lee", if any of that is known.
    pub fn in_words(&self) -> Option<String> {
        let mut parts = Vec::new();
        parts.extend(self.commit.iter().map(|commit| format!("commit {}", short_commit(commit))));
        parts.extend(self.triggered_by.iter().map(|name| format!("started by {name}")));
        parts.extend(self.approved_by.iter().map(|name| format!("approved by {name}")));
        parts.extend(self.pull_request.iter().map(|url| format!("pull request {url}")));
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    pub(super) fn fields_mut(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.commit, &mut self.pipeline, &mut self.triggered_by, &mut self.approved_by, &mut self.pull_request]
            .into_iter()
            .flatten()
    }
}

/// Either can be shortened.
pub fn is_same_commit(a: &str, b: &str) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

pub fn short_commit(commit: &str) -> &str {
    &commit[..commit.floor_char_boundary(8)]
}
