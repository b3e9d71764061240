//! The user's own SQL: read-only, and confined to the public views.

use std::sync::Mutex;

use anyhow::Result;
use rusqlite::functions::FunctionFlags;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;

use super::Store;
use crate::error::hinted;
use crate::terraform::Value;

/// No view reads these. They are refused by name because a common table expression can pose as a view.
const SECRET_TABLES: [&str; 8] = [
    "settings",
    "secret_keys",
    "secret_values",
    "secret_marks",
    "originals",
    "event_packs",
    "event_names",
    "event_spans",
];
const SECRET_COLUMNS: [&str; 4] = ["data", "digest", "exact", "content"];
const HINT: &str = "`tfhist sql` runs one SELECT over the views v1_states, v1_versions, v1_provenance, v1_changes, v1_resources, v1_locks, v1_evidence, v1_findings, v1_acknowledgements and v1_journal";

fn authorise(context: AuthContext) -> Authorization {
    let is_public =
        |name: &str| ["v1_", "sqlite_", "pragma_table_", "json_"].iter().any(|prefix| name.starts_with(prefix));
    let allowed = match context.action {
        AuthAction::Read { table_name, column_name } => {
            // `count(*)` over a view reads no column of its tables, and is not said to come from the view.
            let through_view = context.accessor.is_some_and(is_public) || column_name.is_empty();
            is_public(table_name)
                || (through_view && !SECRET_TABLES.contains(&table_name) && !SECRET_COLUMNS.contains(&column_name))
        }
        AuthAction::Pragma { pragma_name, .. } => pragma_name.starts_with("table_"),
        // SQLite asks this when it first sets up `json_each`; the connection cannot write in any case.
        AuthAction::Update { table_name, .. } => table_name.starts_with("sqlite_"),
        action => matches!(action, AuthAction::Select | AuthAction::Function { .. } | AuthAction::Recursive),
    };
    if allowed { Authorization::Allow } else { Authorization::Deny }
}

impl Store {
    /// The column names and rows of a query.
    pub fn query(self, sql: &str) -> Result<(Vec<String>, Vec<Vec<Value>>)> {
        let bodies = Mutex::new(BodyReader(self.second_connection()?));
        self.connection.create_scalar_function("attributes", 1, FunctionFlags::SQLITE_DETERMINISTIC, move |call| {
            let (body, bodies) = (call.get::<i64>(0)?, bodies.lock().unwrap_or_else(|poisoned| poisoned.into_inner()));
            bodies.attributes(body).map_err(|error| rusqlite::Error::UserFunctionError(error.into()))
        })?;
        self.connection.authorizer(Some(authorise));
        let failed = |error: rusqlite::Error| hinted(format!("the query failed: {error}"), HINT);
        let mut statement = self.connection.prepare(sql).map_err(failed)?;
        let columns: Vec<String> = statement.column_names().into_iter().map(str::to_owned).collect();
        if columns.is_empty() || !statement.readonly() {
            return Err(hinted("the query is not a SELECT", HINT));
        }
        let rows =
            statement.query_map([], |row| (0..columns.len()).map(|column| row.get_ref(column).map(value)).collect());
        let rows = rows.and_then(Iterator::collect).map_err(failed)?;
        Ok((columns, rows))
    }
}

/// A second connection, from which the `attributes` function reads what the query itself may not.
struct BodyReader(rusqlite::Connection);

impl BodyReader {
    fn attributes(&self, body: i64) -> Result<String> {
        let sql = "SELECT b.data, base.data FROM bodies b LEFT JOIN bodies base ON base.id = b.base WHERE b.id = ?";
        let (data, base): (Vec<u8>, Option<Vec<u8>>) =
            self.0.prepare_cached(sql)?.query_row([body], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(serde_json::to_string(&Store::parse_body(&super::content::unpack(&data, base.as_deref())?)?.attributes)?)
    }
}

fn value(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Integer(number) => Value::Number(number.to_string().into()),
        ValueRef::Real(number) if number.is_finite() => Value::Number(number.to_string().into()),
        ValueRef::Text(text) => Value::String(String::from_utf8_lossy(text).into()),
        ValueRef::Blob(bytes) => Value::from(hex::encode(bytes)),
        _ => Value::Null,
    }
}
