//! The format of the table of calls. `table/README.md` explains each field.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::spelling::Spelling;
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
    pub account_wide: bool,
    pub optional: Vec<String>,
    pub aliases: Vec<String>,
    pub ignore_case: bool,
    pub members: BTreeMap<Path, Members>,
    pub managed_by: BTreeMap<Path, Vec<String>>,
    pub follows: BTreeMap<Path, Vec<Path>>,
    pub blocks: Translation,
    pub blocks_like: Option<String>,
}

/// Where a type's blocks differ from the API's structures by more than the spelling of names.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Translation {
    pub fields: BTreeMap<String, String>,
    pub values: BTreeMap<String, BTreeMap<String, Value>>,
    pub skip: Vec<String>,
    pub if_configured: Vec<String>,
    pub maps: Vec<String>,
    pub markers: Vec<String>,
    pub complete: Vec<String>,
    pub filled: Vec<String>,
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
    Lose,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Member {
    Scalar(String),
    Block(BTreeMap<String, String>),
}

/// The parameters of a call that names a setting in one, and gives its value in another.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pair {
    pub key: String,
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Row {
    pub types: Vec<String>,
    pub names: Vec<String>,
    pub identity: Option<Identity>,
    pub unless: Identity,
    pub each: Option<String>,
    pub when: BTreeMap<String, Value>,
    pub when_held: BTreeMap<Path, bool>,
    pub only: Vec<String>,
    pub effect: Option<Existence>,
    pub set: BTreeMap<Path, String>,
    pub pair: Option<Pair>,
    pub keyed: BTreeMap<Path, String>,
    pub translate: BTreeMap<Path, BTreeMap<String, Value>>,
    pub read_as: BTreeMap<Path, Spelling>,
    pub blocks: BTreeMap<Path, String>,
    pub hidden: BTreeMap<Path, String>,
    pub overwrites: BTreeMap<Path, String>,
    pub add: BTreeMap<Path, Member>,
    pub remove: BTreeMap<Path, Member>,
    pub edit: BTreeMap<Path, Member>,
    pub map: Option<Path>,
    pub tag: Option<String>,
    pub untag: Option<String>,
    pub retag: Option<String>,
    pub deferred_unless: Option<String>,
}

impl Row {
    /// The attributes that the call can change, apart from tags.
    pub fn attributes(&self) -> impl Iterator<Item = &Path> {
        let whole =
            [&self.set, &self.keyed, &self.blocks, &self.hidden, &self.overwrites].into_iter().flat_map(BTreeMap::keys);
        let by_member = [&self.add, &self.remove, &self.edit].into_iter().flat_map(BTreeMap::keys);
        whole.chain(by_member).chain(&self.map)
    }
}
