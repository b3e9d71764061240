//! Terraform's and OpenTofu's own model and file formats.
//!
//! [`StateReader`] turns the bytes of successive versions into [`Instance`]s, one per [`Address`], whatever the
//! format. Attributes are [`Value`]s, reached by [`Path`]s. Nothing here is redacted yet.

mod address;
pub mod backend;
mod cursor;
pub mod encryption;
mod flatmap;
mod import_id;
mod instance;
mod list;
mod lock;
mod map;
mod operation;
mod path;
mod pattern;
mod reader;
pub mod show_json;
mod split;
mod syntax;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod unreadable;
mod value;
pub mod value_json;
mod version3;
pub mod version4;

pub use address::{Address, Key, MASKED_KEY_START, Mode, REMOTE_STATE};
pub use cursor::Cursor;
pub use import_id::{ImportId, import_id};
pub use instance::{Instance, Marked, is_real_id, is_reference};
pub use lock::LockInfo;
pub use map::{Map, MapKey};
pub use operation::Operation;
pub use path::{Path, PathStep};
pub use pattern::AddressPattern;
pub use reader::{Header, MAX_STATE_BYTES, StateReader, VersionReading, json_object, looks_like_state, read_whole};
pub use syntax::take_quoted;
pub use unreadable::{Unreadable, json_fault};
pub use value::{Fingerprint, HIDDEN, List, Value};
pub use value_json::stored;
