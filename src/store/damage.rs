//! Tells a damaged database from other failures.

use rusqlite::ErrorCode;

/// Something in the database cannot be decoded.
#[derive(Debug, thiserror::Error)]
#[error("{0} in the database is damaged")]
pub struct Damage(pub &'static str);

/// Whether an error means that the database holds what tfhist did not write.
pub fn is_damage(error: &anyhow::Error) -> bool {
    let is_damaged_row = |error: &rusqlite::Error| match error.sqlite_error_code() {
        Some(code) => {
            matches!(code, ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
                || error.to_string().starts_with("no such")
        }
        None => true,
    };
    error.is::<Damage>()
        || error.is::<rusqlite::types::FromSqlError>()
        || error.downcast_ref().is_some_and(is_damaged_row)
}
