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
    /// Whether a pattern names this attribute, or one that holds it.
    pub fn names(pattern: &str, address: &Address, path: &Path) -> bool {
        let mut ancestors = (1..=path.0.len()).map(|length| Path(path.0[..length].to_vec()));
        ancestors.any(|path| spellings(Some(address), &path).iter().any(|text| wildcard_match(pattern, text)))
    }

    /// `Some(true)` to mask, `Some(false)` to reveal. Masking wins where both match.
    pub(super) fn verdict(&self, address: Option<&Address>, path: &Path) -> Option<bool> {
        if (self.mask.is_empty() && self.reveal.is_empty()) || path.is_empty() {
            return None;
        }
        let spellings = spellings(address, path);
        let any = |patterns: &[String]| patterns.iter().any(|p| spellings.iter().any(|text| wildcard_match(p, text)));
        if any(&self.mask) { Some(true) } else { any(&self.reveal).then_some(false) }
    }
}

fn spellings(address: Option<&Address>, path: &Path) -> Vec<String> {
    let mut spellings = vec![path.to_string()];
    if let Some(address) = address {
        let local = format!("{}.{}", address.kind(), address.name());
        let owners = [address.instance_text(), &address.block(), &local, address.kind()];
        spellings.extend(owners.map(|owner| format!("{owner}.{path}")));
        // An address alone names everything in it, which is how an output is named.
        spellings.extend([address.instance_text().to_owned(), address.block()]);
    }
    spellings
}
