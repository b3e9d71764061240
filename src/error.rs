//! Errors that tell the user what to do next.

/// A cause with a next step, which the CLI prints on a `hint:` line of its own.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Hinted {
    pub cause: String,
    pub hint: String,
}

pub fn hinted(cause: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Hinted { cause: cause.into(), hint: hint.into() }.into()
}

pub fn hint_of(error: &anyhow::Error) -> Option<&str> {
    error.downcast_ref::<Hinted>().map(|hinted| hinted.hint.as_str())
}

/// The cause and the next step on one line, for an error that is reported as a warning.
pub fn one_line(error: &anyhow::Error) -> String {
    match hint_of(error) {
        Some(hint) => format!("{error:#}; {hint}"),
        None => format!("{error:#}"),
    }
}
