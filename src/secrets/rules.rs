//! The user's `mask` and `reveal` patterns.

use serde::{Deserialize, Serialize};

use crate::terraform::{Address, Path};
use crate::text::wildcard_match;

/// A pattern names an attribute as `ADDRESS.ATTRIBUTE`, `TYPE.ATTRIBUTE` or `ATTRIBUTE`, with `*` for any text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub mask: Vec<String>,
    pub reveal: Vec<String>,
}

impl Rules {
    /// `Some(true)` to mask, `Some(false)` to reveal. Masking wins where both match.
    pub(super) fn verdict(&self, address: Option<&Address>, path: &Path) -> Option<bool> {
        if (self.mask.is_empty() && self.reveal.is_empty()) || path.is_empty() {
            return None;
        }
        let mut spellings = vec![path.to_string()];
        if let Some(address) = address {
            let local = format!("{}.{}", address.kind(), address.name());
            let owners = [address.instance_text(), &address.block(), &local, address.kind()];
            spellings.extend(owners.map(|owner| format!("{owner}.{path}")));
            // An address alone names everything in it, which is how an output is named.
            spellings.extend([address.instance_text().to_owned(), address.block()]);
        }
        let any = |patterns: &[String]| patterns.iter().any(|p| spellings.iter().any(|text| wildcard_match(p, text)));
        if any(&self.mask) { Some(true) } else { any(&self.reveal).then_some(false) }
    }
}
