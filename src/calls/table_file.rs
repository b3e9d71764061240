//! The files of the table of calls. Each is parsed when something in it is first asked for.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::row::{Row, Type};

/// The written files come first.
pub(super) static LISTINGS: &[TableSource] = include!(concat!(env!("OUT_DIR"), "/listings.rs"));
static PARSED: [OnceLock<TableFile>; LISTINGS.len()] = [const { OnceLock::new() }; LISTINGS.len()];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tier {
    Written,
    Derived,
}

/// What `build.rs` found in a file.
pub(super) struct TableSource {
    pub path: &'static str,
    pub tier: Tier,
    pub sources: &'static [&'static str],
    /// With their aliases, and `*` if a row is for any type.
    pub types: &'static [&'static str],
    text: &'static str,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TableToml {
    #[serde(rename = "source")]
    _source: IgnoredAny,
    #[serde(rename = "api")]
    _api: IgnoredAny,
    #[serde(default)]
    types: BTreeMap<String, Type>,
    calls: Vec<Row>,
}

#[derive(Default)]
pub(super) struct TableFile {
    pub types: HashMap<String, Type>,
    rows: Vec<Row>,
    /// Indexes into `rows`.
    by_operation: HashMap<String, Vec<usize>>,
    by_type: HashMap<String, Vec<usize>>,
}

impl TableFile {
    /// `index` is the file's place in `LISTINGS`. The files are part of the program, and a test parses them all.
    pub fn at(index: usize) -> &'static Self {
        PARSED[index].get_or_init(|| {
            let TableSource { path, tier, text, .. } = &LISTINGS[index];
            let document =
                toml::from_str(text).unwrap_or_else(|error| panic!("{path} is not a table of calls: {error}"));
            Self::new(document, *tier)
        })
    }

    fn new(document: TableToml, tier: Tier) -> Self {
        let mut file = Self::default();
        for (index, mut row) in document.calls.into_iter().enumerate() {
            let known: Vec<&Type> = row.types.iter().filter_map(|kind| document.types.get(kind)).collect();
            if tier == Tier::Derived && row.identity.is_none() {
                // The written tier can describe the same type, by parameters that this call does not have.
                row.identity = known.first().map(|known| known.identity.clone());
            }
            row.types.extend(known.iter().flat_map(|known| known.aliases.clone()));
            for kind in &row.types {
                file.by_type.entry(kind.clone()).or_default().push(index);
            }
            for name in &row.names {
                file.by_operation.entry(name.clone()).or_default().push(index);
            }
            file.rows.push(row);
        }
        for (kind, known) in document.types {
            for alias in &known.aliases {
                file.types.insert(alias.clone(), known.clone());
            }
            file.types.insert(kind, known);
        }
        file
    }

    pub fn rows_for(&self, operation: &str) -> impl Iterator<Item = &Row> + use<'_> {
        self.by_operation.get(operation).into_iter().flatten().map(|index| &self.rows[*index])
    }

    pub fn rows_about(&self, kind: &str) -> impl Iterator<Item = &Row> + use<'_> {
        self.by_type.get(kind).into_iter().flatten().map(|index| &self.rows[*index])
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_file_parses_and_holds_what_its_listing_says() {
        for (index, listing) in LISTINGS.iter().enumerate() {
            let file = TableFile::at(index);
            let types: BTreeSet<&str> = file.types.keys().chain(file.by_type.keys()).map(String::as_str).collect();
            assert_eq!(Vec::from_iter(types), listing.types, "{}", listing.path);

            let document: toml::Table = toml::from_str(listing.text).unwrap();
            let sources = document["source"].as_array().cloned().unwrap_or_else(|| vec![document["source"].clone()]);
            let sources: Vec<&str> = sources.iter().filter_map(toml::Value::as_str).collect();
            assert_eq!(sources, listing.sources, "{}", listing.path);
        }
    }
}
