//! Loads the table of calls, and looks up its rows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use foldhash::HashMap;
use serde::Deserialize;

use super::row::{Existence, Members, Row, Type};
use crate::evidence::Event;
use crate::terraform::Path;

/// Each file's name and text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/table_files.rs"));
/// The type of a row that fits every resource.
pub(super) const ANY_TYPE: &str = "*";

pub(super) static TABLE: LazyLock<Table> = LazyLock::new(Table::load);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    source: Sources,
    #[serde(rename = "api")]
    _api: String,
    #[serde(default)]
    types: BTreeMap<String, Type>,
    calls: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Sources {
    One(String),
    Several(Vec<String>),
}

#[derive(Default)]
pub(super) struct Table {
    pub types: HashMap<String, Type>,
    rows: Vec<Row>,
    /// Indexes into `rows`, by event source and operation.
    by_call: HashMap<(String, String), Vec<usize>>,
    by_type: HashMap<String, Vec<usize>>,
}

impl Table {
    /// The files are part of the program, and a test loads them all.
    fn load() -> Self {
        let mut table = Self::default();
        for (name, text) in FILES {
            table.add(toml::from_str(text).unwrap_or_else(|error| panic!("{name} is not a table of calls: {error}")));
        }
        for (index, row) in table.rows.iter_mut().enumerate() {
            let types = row.types.iter().filter_map(|kind| table.types.get(kind));
            let aliases: Vec<String> = types.flat_map(|known| known.aliases.clone()).collect();
            row.types.extend(aliases);
            for kind in &row.types {
                table.by_type.entry(kind.clone()).or_default().push(index);
            }
        }
        table
    }

    fn add(&mut self, file: File) {
        let sources = match file.source {
            Sources::One(source) => vec![source],
            Sources::Several(sources) => sources,
        };
        for (kind, mut known) in file.types {
            known.source = sources.first().cloned().unwrap_or_default();
            for alias in &known.aliases {
                self.types.insert(alias.clone(), Type { aliases: Vec::new(), ..known.clone() });
            }
            self.types.insert(kind, known);
        }
        for row in file.calls {
            for source in &sources {
                for name in &row.names {
                    self.by_call.entry((source.clone(), name.clone())).or_default().push(self.rows.len());
                }
            }
            self.rows.push(row);
        }
    }

    pub fn rows_for(&self, event: &Event) -> impl Iterator<Item = &Row> {
        let call = (event.service.clone(), operation_of(event).to_owned());
        self.by_call.get(&call).into_iter().flatten().map(|index| &self.rows[*index])
    }

    pub fn rows_about(&self, kind: &str) -> impl Iterator<Item = &Row> {
        self.by_type.get(kind).into_iter().flatten().map(|index| &self.rows[*index])
    }
}

/// Lambda and CloudFront end an event's name with the API's date: `DeleteFunction20150331`, `...2020_05_31`.
pub(super) fn operation_of(event: &Event) -> &str {
    let is_date = |rest: &str| rest.len() >= 8 && rest.chars().all(|c| c.is_ascii_digit() || c == '_' || c == 'v');
    let date = event.name.match_indices("20").find(|(start, _)| is_date(&event.name[*start..]));
    date.map_or(&event.name, |(start, _)| &event.name[..start])
}

/// Only the AWS provider's types are in the table, so another provider's do not make it load.
fn type_named(kind: &str) -> Option<&'static Type> {
    if kind.starts_with("aws_") { TABLE.types.get(kind) } else { None }
}

pub fn is_in_table(event: &Event) -> bool {
    TABLE.rows_for(event).next().is_some()
}

pub fn members_of(kind: &str, attribute: &Path) -> Option<&'static Members> {
    type_named(kind)?.members.get(attribute)
}

/// The other types that can manage this attribute.
pub fn managers_of(kind: &str, attribute: &Path) -> &'static [String] {
    let mut managed = type_named(kind).into_iter().flat_map(|known| &known.managed_by);
    managed.find(|(path, _)| path.overlaps(attribute)).map_or(&[], |(_, managers)| managers)
}

/// Whether `attribute` can have changed only because a call changed `other`. One that has a call of its own cannot, unless
/// the table says so.
pub fn may_follow(kind: &str, attribute: &Path, other: &Path) -> bool {
    let Some(known) = type_named(kind) else { return true };
    let is_declared =
        known.follows.get(attribute).is_some_and(|leaders| leaders.iter().any(|leader| leader.covers(other)));
    let sets_it = |row: &Row| row.attributes().any(|path| path.overlaps(attribute));
    is_declared || !TABLE.rows_about(kind).any(sets_it)
}

/// CloudTrail's name for the service, which an ARN does not always give.
pub fn event_source_of(kind: &str) -> Option<&'static str> {
    Some(&type_named(kind)?.source)
}

/// Whether the table would know the call that creates a resource of this type.
pub fn may_be_created(kind: &str) -> bool {
    TABLE.rows_about(kind).any(|row| row.effect == Some(Existence::Create))
}
