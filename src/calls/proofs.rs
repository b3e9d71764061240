//! What the lab has seen each call do, under the real provider. The lines are in `proven/`.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::effect::Effect;
use crate::terraform::Path;

pub(super) static PROOFS: LazyLock<Proofs> =
    LazyLock::new(|| Proofs::parse(include_str!(concat!(env!("OUT_DIR"), "/proofs.txt"))));

/// By type and call: `create`, `delete` or attributes.
pub(super) struct Proofs(HashMap<&'static str, HashMap<&'static str, Vec<&'static str>>>);

impl Proofs {
    pub fn parse(text: &'static str) -> Self {
        let mut proofs = Self(HashMap::default());
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            if let [kind, operation, what] = line.split_whitespace().collect::<Vec<_>>()[..] {
                proofs.0.entry(kind).or_default().entry(operation).or_default().push(what);
            }
        }
        proofs
    }

    fn of(&self, kind: &str, operation: &str) -> &[&'static str] {
        self.0.get(kind).and_then(|calls| calls.get(operation)).map_or(&[], Vec::as_slice)
    }

    pub fn show(&self, kind: &str, operation: &str, effect: &Effect) -> bool {
        match effect.path() {
            Some(path) => self.show_change(kind, operation, path),
            None if *effect == Effect::Create => self.of(kind, operation).contains(&"create"),
            None => self.of(kind, operation).contains(&"delete"),
        }
    }

    pub fn show_change(&self, kind: &str, operation: &str, attribute: &Path) -> bool {
        self.of(kind, operation).iter().filter_map(|what| Path::parse(what)).any(|proven| proven.covers(attribute))
    }
}
