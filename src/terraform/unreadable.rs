//! Why some bytes are not a state. No message quotes them: they may hold secrets.

use serde_json::error::Category;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("it is empty")]
    Empty,
    #[error("{0}")]
    Json(String),
    #[error("it has other text before the JSON, which starts on line {0}")]
    Chatter(usize),
    #[error("it is a plan, not a state")]
    Plan,
    #[error("it is a working directory's backend pointer, not a state")]
    BackendPointer,
    #[error("it is in the binary state format that Terraform 0.7 dropped")]
    Binary,
    #[error("it has state format {0}, and this tfhist reads formats 1 to 4")]
    FutureFormat(String),
    #[error("it is JSON, but has no state format version")]
    NotAState,
    #[error("it is not a valid state: {0}")]
    Invalid(String),
    #[error("it is over the limit of 2 GiB for one state")]
    TooLarge,
    #[error("it is encrypted by OpenTofu")]
    Encrypted,
    #[error(
        "it is a Git LFS pointer, and not the state; save each version with `git lfs smudge`, and ingest that folder"
    )]
    LfsPointer,
    #[error("it has the markers of a git conflict that was not resolved")]
    Conflict,
    #[error(
        "it is encrypted with {0}, which tfhist does not open; decrypt each version into a folder, and ingest that"
    )]
    EncryptedWith(&'static str),
}

impl Unreadable {
    pub fn next_step(&self) -> &'static str {
        match self {
            Self::Plan => "add it with `tfhist evidence add FILE`",
            Self::BackendPointer => "ingest the working directory that holds `.terraform` instead",
            Self::Chatter(_) => {
                "remove what a wrapper printed first, or run `terraform state pull` without the wrapper"
            }
            Self::FutureFormat(_) => "upgrade tfhist",
            Self::Binary => "upgrade it with Terraform 0.6.16 first",
            Self::Encrypted => "set TFHIST_PASSPHRASE",
            Self::Conflict => "check out one side of the conflict",
            Self::LfsPointer => "for the current version alone, run `git lfs pull`",
            Self::EncryptedWith(_) => "or pipe one decrypted version to `tfhist ingest - --as NAME`",
            Self::TooLarge => "split the state",
            _ => "check the file, or fetch the state again with `terraform state pull`",
        }
    }
}

impl From<serde_json::Error> for Unreadable {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(json_fault(&error))
    }
}

/// serde_json's own message can quote a value, so only its kind and place are used.
pub fn json_fault(error: &serde_json::Error) -> String {
    let place = format!("line {}, column {}", error.line(), error.column());
    match error.classify() {
        Category::Io => format!("it could not be read: {error}"),
        Category::Eof => format!("its JSON is cut short at {place}"),
        Category::Syntax if error.to_string().starts_with("recursion limit") => {
            "it is nested deeper than the limit of 128 levels".into()
        }
        Category::Syntax => format!("it is not valid JSON at {place}"),
        // The fault was found after the parse, so it has no place.
        Category::Data if error.line() == 0 => "a field is missing or has the wrong type".into(),
        Category::Data => format!("a field is missing or has the wrong type at {place}"),
    }
}
