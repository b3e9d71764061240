//! The ways back, as they are shown.

use serde::Serialize;

use crate::diagnose::Command;

#[derive(Serialize)]
pub struct Way {
    /// `push-errored-state`, `put-back`, `import`, `refresh`, `keep`, `undo`, `retry` or `restore`.
    pub kind: &'static str,
    pub title: String,
    /// What it changes, in sentences.
    pub effect: String,
    /// Lines for the resource's block in the configuration.
    pub configuration: Option<String>,
    pub commands: Vec<Command>,
}

impl Way {
    pub(super) fn new(kind: &'static str, title: &str, effect: String, commands: Vec<Command>) -> Self {
        Self { kind, title: title.to_owned(), effect, configuration: None, commands }
    }
}

#[derive(Default)]
pub struct Ways {
    /// What to read before any of them.
    pub notes: Vec<String>,
    pub open: Vec<Way>,
    /// For each of the others, why it is not.
    pub closed: Vec<String>,
    /// Whether they lead to opposite ends, so that none is the safest.
    pub is_a_choice: bool,
}

impl Ways {
    pub(super) fn add(&mut self, way: Result<Way, String>) {
        match way {
            Ok(way) => self.open.push(way),
            Err(reason) => self.closed.push(reason),
        }
    }
}
