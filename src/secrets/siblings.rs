//! What the other members of a block say about the member that holds its value.
//!
//! Many APIs spell a setting as a block, such as `{name: DB_PASSWORD, value: ...}` or `{value: ..., sensitive: true}`. The
//! key `value` says nothing, so its label and its flags decide. Keys are compared in lower case and without separators.

use super::names::{Naming, holds_secrets, is_among};
use crate::terraform::{Map, Value};

/// The members that give the value a name.
const LABELS: &str = "name key path header variable";
/// These have a label and a value of their own, as in `optionName` or `header_value`.
const STEMS: &str = "header httpheader option parameter attribute variable setting property field env tag";
/// When one of these is true, the value is secret.
const FLAGS: &str = "sensitive issensitive secret issecret isvaluesecret masked ismasked secured secure issecure hidden concealed \
    encrypted writeonly";
const SECRET_TYPES: &str = "securestring secureobject secret secrettext sensitive encrypted concealed password";
/// With one of these types, the value only says where the secret is kept.
const REFERENCE_TYPES: &str = "parameterstore secretsmanager";
/// Beside a flag, these hold the value too.
const OTHER_HOLDERS: [&str; 3] = ["text", "content", "data"];
/// In a firewall's rule, these hold what a part of the request is compared with.
const MATCHED_TEXTS: [&str; 5] = ["searchstring", "searchstringbase64", "targetstring", "regexstring", "matchvalues"];
/// And these name that part.
const MATCHED_PARTS: [&str; 3] = ["fieldtomatch", "matchvariables", "selector"];
/// What a text must have, beside a secret's name, for any of this to apply.
pub const SIBLING_WORD: &str = "(?i:sensitive|masked|secure|concealed|encrypted|hidden|write_?only|header)";

#[derive(Clone, Copy)]
pub struct Siblings {
    label: Naming,
    is_header: bool,
    is_flagged: bool,
}

impl Siblings {
    /// `members` are the block's keys, each with its text if it is a scalar. `block` is the name that the block goes by.
    pub fn of<'a>(block: &str, members: impl Iterator<Item = (&'a str, Option<&'a str>)> + Clone) -> Self {
        let mut siblings = Self { label: Naming::Harmless, is_header: false, is_flagged: false };
        if !members.clone().any(|(key, _)| may_hold_value(key)) {
            return siblings;
        }
        siblings.is_header = is_about_headers(block);
        siblings.is_flagged = holds_secrets(block);
        let mut is_reference = false;
        for (key, text) in members {
            let Some(text) = text else { continue };
            let key = plain(key);
            if is_label(&key) {
                siblings.label = siblings.label.max(Naming::of(text));
                siblings.is_header |= key.contains("header");
            } else if key == "type" || key == "valuetype" {
                siblings.is_flagged |= is_among(SECRET_TYPES, &plain(text));
                is_reference |= is_among(REFERENCE_TYPES, &plain(text));
            } else if is_among(FLAGS, &key) {
                siblings.is_flagged |= text.eq_ignore_ascii_case("true");
            }
        }
        if is_reference {
            siblings.label = Naming::Harmless;
        }
        siblings
    }

    /// What the label says about this member. A header of any name can carry a shared secret.
    pub fn naming_of(self, key: &str) -> Naming {
        if self.is_header && (is_value_of_pair(key) || key == "values") {
            self.label.max(Naming::Doubtful)
        } else if is_value_of_pair(key) {
            self.label
        } else {
            Naming::Harmless
        }
    }

    /// Whether a flag says that this member is secret.
    pub fn flags(self, key: &str) -> bool {
        self.is_flagged && (is_value_of_pair(key) || OTHER_HOLDERS.contains(&key))
    }
}

/// What the part of a request that a firewall's rule looks at says about this member of the rule, as for a header's value.
pub fn naming_of_match(rule: &Map, key: &str) -> Naming {
    let is_likely = ["tring", "ase64", "alues"].iter().any(|ending| key.ends_with(ending));
    if !is_likely || !MATCHED_TEXTS.contains(&plain(key).as_str()) {
        return Naming::Harmless;
    }
    let parts = rule.iter().filter(|(name, _)| MATCHED_PARTS.contains(&plain(name).as_str()));
    let names = parts.flat_map(|(_, part)| Value::scalars(part)).filter(|name| !name.is_empty());
    names.map(|name| Naming::of(name).max(Naming::Doubtful)).max().unwrap_or(Naming::Harmless)
}

/// Whether this member of a block holds its value.
pub fn is_value_of_pair(key: &str) -> bool {
    key == "value"
        || key.ends_with("Value")
        || key.strip_suffix("_value").is_some_and(|stem| is_among(STEMS, &plain(stem)))
}

fn may_hold_value(key: &str) -> bool {
    is_value_of_pair(key) || key == "values" || OTHER_HOLDERS.contains(&key)
}

pub fn is_about_headers(name: &str) -> bool {
    ["header", "Header", "headers", "Headers"].iter().any(|ending| name.ends_with(ending))
}

pub fn is_label(key: &str) -> bool {
    let key = plain(key);
    let stem = key.strip_suffix("name").or(key.strip_suffix("key"));
    is_among(LABELS, &key) || stem.is_some_and(|stem| is_among(STEMS, stem))
}

fn plain(word: &str) -> String {
    word.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}
