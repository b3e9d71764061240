//! The attributes that providers declare sensitive, which states before Terraform 1.8 do not mark.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::names::Naming;
use crate::terraform::{Address, Mode, Path};

static TABLE: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("sensitive_paths.txt").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split_once(' ')).collect()
});

/// Whether an attribute of this type of resource is a secret by its nature, whatever a state or the user marks.
pub fn is_credential(kind: &str, path: &Path) -> bool {
    let declared = Declared(TABLE.get(kind).copied().unwrap_or_default());
    declared.covers(path) || path.keys().next_back().is_some_and(|name| Naming::of(name) == Naming::Secret)
}

/// The sensitive paths of one resource type, separated by spaces.
#[derive(Clone, Copy, Default)]
pub struct Declared(&'static str);

impl Declared {
    pub fn of(address: &Address) -> Self {
        let paths = match address.mode() {
            Mode::Managed => TABLE.get(address.kind()),
            Mode::Data => TABLE.get(format!("data.{}", address.kind()).as_str()),
            Mode::Output => None,
        };
        Self(paths.copied().unwrap_or_default())
    }

    pub fn covers(self, path: &Path) -> bool {
        self.0.split_terminator(' ').any(|declared| {
            let mut keys = path.keys();
            declared.split('.').all(|name| keys.next().is_some_and(|key| name == "*" || name == key))
        })
    }
}
