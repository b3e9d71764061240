//! The ways back, as they are shown.

use crate::sentence::{Command, Text};

pub struct Way {
    /// `push-errored-state`, `put-back`, `make-room`, `import`, `refresh`, `keep`, `undo`, `retry`, `restore`, `recreate`,
    /// `one-owner`, `follow` or `unlock`.
    pub kind: &'static str,
    pub title: String,
    /// What it changes, in sentences.
    pub effect: Text,
    /// Lines for the resource's block in the configuration.
    pub configuration: Option<String>,
    pub commands: Vec<Command>,
    /// Whether an object can be lost by it, or by the apply after it.
    pub(super) is_risky: bool,
    /// Whether it mends only a part of what is wrong.
    pub(super) is_partial: bool,
}

impl Way {
    pub(super) fn new(kind: &'static str, title: &str, effect: impl Into<Text>, commands: Vec<Command>) -> Self {
        Self {
            kind,
            title: title.to_owned(),
            effect: effect.into(),
            configuration: None,
            commands,
            is_risky: false,
            is_partial: false,
        }
    }
}

#[derive(Default)]
pub struct Ways {
    /// What to read before any of them.
    pub notes: Vec<String>,
    pub open: Vec<Way>,
    /// For each of the others, why it is not.
    pub closed: Vec<Text>,
    /// Whether they lead to opposite ends, so that none is the safest.
    pub(super) is_a_choice: bool,
}

impl Ways {
    /// What to say below two or more of them.
    pub fn how_to_choose(&self) -> &'static str {
        if self.is_a_choice {
            return "Either keep the change or undo it.";
        }
        match self.open.first() {
            Some(first) if first.is_risky => "Read what each way drops or leaves out before you choose.",
            Some(first) if first.is_partial => {
                "The first way loses nothing, but it does not mend everything by itself."
            }
            _ if self.open.iter().any(|way| way.is_risky || way.is_partial) => {
                "The first way loses nothing, and needs no other. Before you take another, read what it drops or leaves out."
            }
            _ => "The safest way is first, and one is enough.",
        }
    }

    pub(super) fn close(&mut self, reason: impl Into<Text>) {
        self.closed.push(reason.into());
    }

    pub(super) fn add(&mut self, way: Result<Way, impl Into<Text>>) {
        match way {
            Ok(way) => self.open.push(way),
            Err(reason) => self.close(reason),
        }
    }
}
