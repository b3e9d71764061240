//! One way back.

use serde::Serialize;

use super::goal::Goal;
use crate::diagnose::Command;

#[derive(Serialize)]
pub struct Way {
    /// `push-errored-state`, `put-back`, `import`, `refresh`, `keep`, `undo`, `retry` or `restore`.
    pub kind: &'static str,
    pub title: String,
    /// What it changes, in sentences.
    pub effect: String,
    /// A line for the resource's block in the configuration.
    pub configuration: Option<String>,
    pub commands: Vec<Command>,
}

impl Way {
    pub(super) fn new(kind: &'static str, title: &str, effect: String, commands: Vec<Command>) -> Self {
        Self { kind, title: title.to_owned(), effect, configuration: None, commands }
    }
}

impl Goal<'_> {
    /// A command of Terraform's, or of OpenTofu's.
    pub fn terraform(&self, arguments: &[&str]) -> Command {
        Command::new(&[&[self.program()], arguments].concat())
    }
}
