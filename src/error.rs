//! Errors that tell the user what to do next.

use crate::sentence::{Text, text};

/// A cause with a next step, which the CLI prints on a `hint:` line of its own.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Hinted {
    pub cause: String,
    pub hint: Text,
}

pub fn hinted(cause: impl Into<String>, hint: impl Into<Text>) -> anyhow::Error {
    Hinted { cause: cause.into(), hint: hint.into() }.into()
}

pub fn hint_of(error: &anyhow::Error) -> Option<&Text> {
    error.downcast_ref::<Hinted>().map(|hinted| &hinted.hint)
}

/// The cause and the next step on one line, for an error that is reported as a warning.
pub fn as_warning(error: &anyhow::Error) -> Text {
    let cause = format!("{error:#}");
    hint_of(error).map_or(Text::words(&cause), |hint| text!("{cause}; {hint}", cause, hint))
}

/// The same, to become a part of another error.
pub fn one_line(error: &anyhow::Error) -> String {
    as_warning(error).to_string()
}
