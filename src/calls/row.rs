//! The format of the table of calls. `table/README.md` explains each field.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::terraform::{Path, Value};

/// Attributes and the parameters that must equal them, the most selective first.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "toml::Table")]
pub(super) struct Identity(pub Vec<(String, String)>);

impl From<toml::Table> for Identity {
    fn from(table: toml::Table) -> Self {
        let text = |parameter: toml::Value| parameter.as_str().unwrap_or_default().to_owned();
        Self(table.into_iter().map(|(attributes, parameter)| (attributes, text(parameter))).collect())
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Type {
    pub identity: Identity,
    pub aliases: Vec<String>,
    pub ignore_case: bool,
    pub members: BTreeMap<Path, Members>,
    pub managed_by: BTreeMap<Path, Vec<String>>,
    pub follows: BTreeMap<Path, Vec<Path>>,
    #[serde(skip)]
    pub source: String,
}

/// How the members of a set of blocks are told apart.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Members {
    pub key: Vec<String>,
    pub spread: Vec<String>,
    pub ignore: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Existence {
    Create,
    Delete,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Member {
    Scalar(String),
    Block(BTreeMap<String, String>),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Row {
    pub types: Vec<String>,
    pub names: Vec<String>,
    pub identity: Option<Identity>,
    pub each: Option<String>,
    pub when: BTreeMap<String, Value>,
    pub effect: Option<Existence>,
    pub set: BTreeMap<Path, String>,
    pub translate: BTreeMap<Path, BTreeMap<String, Value>>,
    pub hidden: BTreeMap<Path, String>,
    pub add: BTreeMap<Path, Member>,
    pub remove: BTreeMap<Path, Member>,
    pub tag: Option<String>,
    pub untag: Option<String>,
    pub retag: Option<String>,
    pub deferred_unless: Option<String>,
}

impl Row {
    /// The attributes that the call can change, apart from tags.
    pub fn attributes(&self) -> impl Iterator<Item = &Path> {
        self.set.keys().chain(self.hidden.keys()).chain(self.add.keys()).chain(self.remove.keys())
    }
}
