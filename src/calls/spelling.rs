//! The values that a provider does not hold as the API takes them.

use serde::Deserialize;

use super::parameters::Parameters;
use crate::terraform::Value;

/// How Route 53 spells `*`.
pub(super) const WILDCARD: &str = "\\052";

/// `table/README.md` describes each.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Spelling {
    AliasTarget,
    Arn,
    DefaultIsEmpty,
    MinusOneIsOff,
    QuotedText,
    Revision,
    SourceGroup,
    StorageLimit,
    Version,
}

impl Spelling {
    /// What a refresh would read after a request for `given`, if that is sure. `old` is the attribute in `held`.
    pub fn read_back(self, given: Value, old: &Value, held: &Value, parameters: &Parameters) -> Option<Value> {
        let (text, old_text) = (given.scalar_text().unwrap_or_default(), old.scalar_text().unwrap_or_default());
        let off = Value::Number("0".into());
        match self {
            Self::AliasTarget => alias_target(text, old_text),
            Self::Arn => (text.is_empty() || (text.starts_with("arn:") && !text.contains(":alias/"))).then_some(given),
            Self::DefaultIsEmpty if given.scalars() == ["Default"] && old.scalars() != ["Default"] => Some(Value::Null),
            Self::DefaultIsEmpty => Some(given),
            Self::MinusOneIsOff => Some(if text == "-1" && old_text != "-1" { off } else { given }),
            Self::QuotedText => {
                let texts: Option<Vec<Value>> = given.elements().into_iter().map(unquoted).collect();
                Some(Value::List(texts?.into()))
            }
            Self::Revision => (has_revision(text) && has_revision(old_text)).then_some(given),
            Self::SourceGroup => {
                let is_self =
                    held.get("self") == Some(&Value::Bool(true)) && held.text_of("security_group_id") == Some(text);
                let has_account = old_text.ends_with(&format!("/{text}"));
                Some(if is_self || has_account { old.clone() } else { given })
            }
            Self::StorageLimit => {
                let size = parameters.value("allocatedStorage").or_else(|| held.get("allocated_storage").cloned())?;
                Some(if size.scalar_text() == Some(text) { off } else { given })
            }
            Self::Version => is_comparable_version(text, old_text).then_some(given),
        }
    }
}

/// The console puts `dualstack.` before a load balancer's name, which only some versions of the provider keep.
fn alias_target(given: &str, old: &str) -> Option<Value> {
    let name = given.trim_end_matches('.').to_lowercase().replace(WILDCARD, "*");
    let differs_by_prefix =
        name != old && name.trim_start_matches("dualstack.") == old.trim_start_matches("dualstack.");
    (!name.is_empty() && !differs_by_prefix).then_some(Value::from(name))
}

/// Text in several parts, or with escapes, is spelled in more than one way.
fn unquoted(text: &Value) -> Option<Value> {
    let inner = text.as_str()?.strip_prefix('"')?.strip_suffix('"')?;
    (inner.is_ascii() && !inner.contains(['"', '\\'])).then(|| inner.into())
}

/// A family alone stands for its latest revision.
fn has_revision(name: &str) -> bool {
    name.rsplit_once(':').is_some_and(|(_, revision)| revision.parse::<u32>().is_ok())
}

/// The state can hold only the start of a version, as `15` or `6.x`, and either side can say `LATEST`.
fn is_comparable_version(given: &str, old: &str) -> bool {
    let is_number = |version: &str| version.starts_with(|first: char| first.is_ascii_digit());
    let is_fuller = given.strip_prefix(old.trim_end_matches(".x")).is_some_and(|rest| rest.starts_with('.'));
    is_number(given) && is_number(old) && !is_fuller
}
