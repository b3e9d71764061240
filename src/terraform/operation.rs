//! The command that a lock was taken for.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::sentence::fills_as_displayed;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    Plan,
    /// Also `destroy` and `apply -refresh-only`.
    Apply,
    Refresh,
    StateRm,
    StatePush,
    /// Terraform's list is open-ended.
    Other(String),
}

impl Operation {
    pub fn named(name: &str) -> Self {
        match name {
            "plan" => Self::Plan,
            "apply" => Self::Apply,
            "refresh" => Self::Refresh,
            "state-rm" => Self::StateRm,
            "state-push" => Self::StatePush,
            other => Self::Other(other.to_owned()),
        }
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Plan => "plan",
            Self::Apply => "apply",
            Self::Refresh => "refresh",
            Self::StateRm => "state-rm",
            Self::StatePush => "state-push",
            Self::Other(name) => name,
        }
    }

    /// Whether it writes exactly one version, at once, and changes nothing real.
    pub fn edits_state(&self) -> bool {
        self.as_str().starts_with("state-") || self.as_str().ends_with("taint")
    }
}

/// As a person would name the command.
impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_str() {
            "other" => f.write_str("import or a similar command"),
            name => f.write_str(&name.replacen("state-", "state ", 1)),
        }
    }
}

impl Serialize for Operation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Operation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::named(&String::deserialize(deserializer)?))
    }
}

fills_as_displayed!(Operation);
