//! The attributes that providers declare sensitive, which states before Terraform 1.8 do not mark.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::terraform::{Address, Mode, Path};

static TABLE: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("sensitive_paths.txt").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split_once(' ')).collect()
});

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
