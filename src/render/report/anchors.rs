//! The ids of what a page lists. What was left out has none, so no link leads nowhere.

use foldhash::HashMap;
use serde::Serialize;

use crate::history::History;
use crate::store::Position;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LinkTarget {
    /// By position.
    Version(Position),
    /// By its place among its part's runs.
    Run(usize),
    /// By its place among the report's unrecorded changes.
    Change(usize),
}

/// Each key starts with a state's id.
#[derive(Default)]
pub struct Anchors<'a>(HashMap<(&'a str, LinkTarget), String>);

impl<'a> Anchors<'a> {
    pub fn add_version(&mut self, state_id: &'a str, at: Position, number: usize) {
        self.0.insert((state_id, LinkTarget::Version(at)), format!("version-{number}"));
    }

    pub fn add_run(&mut self, state_id: &'a str, index: usize, number: usize) {
        self.0.insert((state_id, LinkTarget::Run(index)), format!("run-{number}"));
    }

    pub fn add_change(&mut self, state_id: &'a str, index: usize) {
        self.0.insert((state_id, LinkTarget::Change(index)), format!("change-{index}"));
    }

    pub fn version(&self, state_id: &str, at: Position) -> Option<String> {
        self.0.get(&(state_id, LinkTarget::Version(at))).cloned()
    }

    pub fn run(&self, state_id: &str, index: usize) -> Option<String> {
        self.0.get(&(state_id, LinkTarget::Run(index))).cloned()
    }

    pub fn change(&self, state_id: &str, index: usize) -> Option<String> {
        self.0.get(&(state_id, LinkTarget::Change(index))).cloned()
    }

    pub fn link_to_version(&self, history: &History, at: Position) -> VersionLink {
        VersionLink { id: history.short_id(at), anchor: self.version(&history.state.url, at) }
    }
}

#[derive(Serialize)]
pub struct VersionLink {
    id: String,
    anchor: Option<String>,
}
