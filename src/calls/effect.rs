//! What a call asks for, in the provider's terms.

use crate::terraform::{Path, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Create,
    Delete,
    /// The object stays, but the call changes what the provider finds it by.
    Lose,
    /// Null unsets the attribute.
    Set(Path, Value),
    /// Sets a list of blocks, as far as the request describes them. A field is null if it is unset, and absent if unknown.
    Blocks(Path, Value),
    /// Sets the attribute to a value that the record does not give, and that may be the one that it had.
    Hide(Path),
    /// Surely changes the attribute, to a value that the record does not give.
    Overwrite(Path),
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
            Self::Create | Self::Delete | Self::Lose => None,
            Self::Set(path, _) | Self::Blocks(path, _) | Self::Add(path, _) | Self::Remove(path, _) => Some(path),
            Self::Hide(path) | Self::Overwrite(path) => Some(path),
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
