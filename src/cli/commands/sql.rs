use anyhow::Result;
use clap::Args;

use crate::cli::{Context, Exit};
use crate::diagnose::save_diagnoses;
use crate::ingest::settle;
use crate::render::{Document, RowList};
use crate::store::Access;
use crate::terraform::Value;
use crate::text::{count, shorten};

/// Run one read-only SELECT over the v1_* views
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist sql 'SELECT actor, count(*) FROM v1_versions GROUP BY actor'
  tfhist sql \"SELECT name FROM pragma_table_info('v1_changes')\"

The views are v1_states, v1_versions, v1_provenance, v1_changes, v1_resources, v1_locks, v1_evidence, v1_findings,
v1_acknowledgements and v1_journal.")]
pub struct Sql {
    /// SQLite's SQL
    #[arg(allow_hyphen_values = true)]
    query: String,
}

/// A row as an object, with its fields in the query's order.
struct ResultRow<'a>(&'a [String], &'a [Value]);

impl serde::Serialize for ResultRow<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

impl Sql {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut store = context.open(Access::Read)?;
        if !store.undiagnosed_states()?.is_empty() {
            // The views have each change's cause, and a reader must leave the file alone.
            store = store.into_private_copy()?;
            settle(&store)?;
            save_diagnoses(&store)?;
        }
        if !context.states.is_empty() {
            context.warn("--state does not apply to sql; filter on the state column");
        }
        let (mut columns, rows) = store.query(&self.query)?;
        // A join can give two columns one name, and an object holds only one of them.
        for index in 0..columns.len() {
            if columns[..index].contains(&columns[index]) {
                columns[index] += &format!(":{}", index + 1);
            }
        }
        let document = || {
            Document::of(RowList::of("rows", &columns, rows.iter().map(|row| ResultRow(&columns, row)))?)
                .field("columns", &columns)
        };
        context.emit(document, |screen| {
            let (headers, limit) = (columns.iter().map(String::as_str).collect::<Vec<_>>(), screen.value_limit());
            let cell = |value: &Value| shorten(value.scalar_text().unwrap_or_default(), limit).into_owned();
            let cells: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
            screen.table_or_records(&headers, cells);
            screen.say(count(rows.len(), "row"));
            Ok(())
        })?;
        Ok(Exit::Done)
    }
}
