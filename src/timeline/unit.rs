//! The parts of a resource that change on their own.

use serde::{Deserialize, Serialize};

use crate::terraform::{Path, Value, stored};

/// A *subject* is one unit of one resource. Opening port 22 and closing port 443 are two subjects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Unit {
    /// Its value is true, or null when the resource is gone.
    Existence,
    /// A scalar, a list of scalars, a map's key or a document. Its value is null when it is unset.
    Attribute(Path),
    /// One block in a set of blocks. Its value is the block, or null when the set lacks it.
    Member {
        set: Path,
        #[serde(with = "stored")]
        key: Value,
    },
}

pub const EXISTS: Value = Value::Bool(true);

impl Unit {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Existence => None,
            Self::Attribute(path) | Self::Member { set: path, .. } => Some(path),
        }
    }

    /// The set that it is a member of.
    pub fn set(&self) -> Option<&Path> {
        match self {
            Self::Member { set, .. } => Some(set),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct UnitChange {
    pub unit: Unit,
    pub before: Value,
    pub after: Value,
}
