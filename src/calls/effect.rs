//! What a call asks for, in the provider's terms.

use crate::terraform::{Path, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Create,
    Delete,
    /// Null unsets the attribute.
    Set(Path, Value),
    /// Sets the attribute to a value that the record does not give.
    Hide(Path),
    Add(Path, Value),
    Remove(Path, Value),
}

impl Effect {
    /// Whether it gives the resource another name than the one that calls know it by.
    pub fn renames(&self, held: &Value) -> bool {
        let Self::Set(path, name) = self else { return false };
        matches!(path.root(), Some("identifier" | "cluster_identifier")) && held.at(&path.0).as_ref() != Some(name)
    }

    /// `None` for the whole resource.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Create | Self::Delete => None,
            Self::Set(path, _) | Self::Hide(path) | Self::Add(path, _) | Self::Remove(path, _) => Some(path),
        }
    }
}

/// All that one call asks of one resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meaning {
    pub effects: Vec<Effect>,
    /// Those of the effects that rest on the spelling of names alone, and so are no proof on their own.
    pub unproven: Vec<Effect>,
    /// The change can wait for a maintenance window.
    pub is_deferred: bool,
}
