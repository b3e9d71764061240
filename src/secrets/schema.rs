//! The attributes that providers declare sensitive, which states before Terraform 1.8 do not mark.
//!
//! The table has the most used providers. For any other, a type's name stands in for its schema.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::names::{Naming, is_among};
use crate::terraform::{Address, Mode, Path, Value};

static TABLE: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("sensitive_paths.txt").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split_once(' ')).collect()
});

/// On a type that is named like a secret, these attributes hold that secret.
const PLAIN_HOLDERS: &str =
    "value values string_value content content_base64 data raw result plaintext text payload computed map";
/// The providers of password managers. All that an item of theirs holds is secret, apart from its titles and links.
const PASSWORD_MANAGERS: &str = "onepassword bitwarden lastpass keeper secretsmanager";
const ITEM_HOLDERS: &str = "note note_value notes value text hidden content content_base64";

/// Whether an attribute of this type of resource is a secret by its nature, whatever a state or the user marks.
pub fn is_credential(kind: &str, path: &Path) -> bool {
    let declared = SensitivePaths(TABLE.get(kind).copied().unwrap_or_default());
    declared.covers(path) || path.keys().next_back().is_some_and(|name| Naming::of(name) == Naming::Secret)
}

/// The sensitive paths of one resource type, separated by spaces.
#[derive(Clone, Copy, Default)]
pub struct SensitivePaths(&'static str);

impl SensitivePaths {
    pub fn of(address: &Address) -> Self {
        let paths = match address.mode() {
            Mode::Managed => TABLE.get(address.kind()),
            Mode::Data => TABLE.get(format!("data.{}", address.kind()).as_str()),
            Mode::Output => None,
        };
        Self(paths.copied().unwrap_or_default())
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(self, path: &Path) -> bool {
        self.0.split_terminator(' ').any(|declared| {
            let mut keys = path.keys();
            declared.split('.').all(|name| keys.next().is_some_and(|key| name == "*" || name == key))
        })
    }
}

/// What the name of a type, such as `datadog_api_key`, says about its plain attributes.
#[derive(Clone, Copy)]
pub struct TypeName {
    of_value: Naming,
    of_key: Naming,
    is_of_password_manager: bool,
}

impl TypeName {
    pub fn of(kind: &str) -> Self {
        let (provider, noun) = kind.split_once('_').unwrap_or_default();
        let noun = noun.trim_end_matches('s').trim_end_matches("_version").trim_end_matches("_item");
        let is_secret_file = provider == "sops" || noun.contains("sensitive");
        let of_value = if is_secret_file { Naming::Secret } else { Naming::of(noun) };
        // An API key's `key` is the secret. A stored secret's `key` is more often its name.
        let most_for_key = if noun.contains("secret") { Naming::Doubtful } else { Naming::Likely };
        Self {
            of_value,
            of_key: of_value.min(most_for_key),
            is_of_password_manager: is_among(PASSWORD_MANAGERS, provider),
        }
    }

    pub fn has_secret(self) -> bool {
        self.of_value != Naming::Harmless || self.is_of_password_manager
    }

    /// Whether `value`, which lies at `path`, is that secret or a part of it.
    pub fn covers(self, path: &Path, value: &Value) -> bool {
        if !self.has_secret() {
            return false;
        }
        if self.is_of_password_manager && path.keys().next_back().is_some_and(|name| is_among(ITEM_HOLDERS, name)) {
            return true;
        }
        let naming = match path.root() {
            Some("key") => self.of_key,
            Some(attribute) if is_among(PLAIN_HOLDERS, attribute) => self.of_value,
            _ => return false,
        };
        naming == Naming::Secret || (path.0.len() == 1 && value.as_str().is_some_and(|text| naming.hides(text)))
    }
}
