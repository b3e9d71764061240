//! Drift that nobody caused: attributes that are read-only or move by themselves, and values that an API rewrites.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::divergence::Divergence;
use super::fact::Doubt;
use crate::diff::{Differ, alike, as_time, canonical, is_free_text};
use crate::sorting::Sorting;
use crate::terraform::{Path, PathStep, Value};

/// These move by themselves even where a schema lets the configuration set them.
const SELF_MOVING: [&str; 8] = [
    "etag",
    "deployment_id",
    "fingerprint",
    "label_fingerprint",
    "resource_version",
    "generation",
    "revision",
    "version_id",
];
/// These are read-only in most providers. They count only for a type whose schema is not known.
const USUALLY_READ_ONLY: [&str; 4] = ["status", "state", "last_modified", "updated_at"];

/// Each resource type's read-only paths, separated by spaces.
static READ_ONLY: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("read_only_paths.txt").lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| line.split_once(' ').unwrap_or((line, ""))).collect()
});

/// `held` is the resource as the state had it, and `configured` its attributes that the configuration is known to set.
pub fn excuse(differ: Differ, kind: &str, held: &Value, configured: &[String], found: &Divergence) -> Option<Doubt> {
    let path = found.unit.path()?;
    let is_configured = configured.iter().any(|name| Some(name.as_str()) == path.root() && path.0.len() == 1);
    let is_clock = found.real_value.as_ref().and_then(as_time).is_some() && found.call.is_none();
    if is_read_only(kind, path) || (!is_configured && (is_clock || moves_by_itself(kind, path))) {
        return Some(Doubt::NobodySetsIt);
    }
    let real = found.real_value.as_ref()?;
    let is_respelled = (!real.is_container() && alike(differ, path, &found.state_value, real))
        || is_in_other_case(path, &found.state_value, real);
    (is_respelled || is_port_of_rule_for_all_protocols(held, path)).then_some(Doubt::Rewritten)
}

/// An API gives header names, host names and its own keywords back in its own case. It leaves a tag or a description alone.
pub fn is_in_other_case(path: &Path, stored: &Value, read: &Value) -> bool {
    let plain = |value: &Value| {
        let mut texts = Vec::new();
        for (inner, leaf) in canonical(value).leaves() {
            let name = inner.keys().collect::<Vec<_>>().join(".");
            // A marker has no text, and says something by its name.
            let scalars = if leaf.is_empty() { vec![""] } else { leaf.scalars() }.into_iter();
            texts.extend(scalars.map(|text| (name.clone(), text.trim().trim_end_matches('.').to_lowercase())));
        }
        texts.order();
        texts
    };
    let is_readable = |value: &Value| !value.holds_secret() && value.document().is_none();
    !is_free_text(path)
        && is_readable(stored)
        && is_readable(read)
        && !stored.is_unset()
        && plain(stored) == plain(read)
}

pub fn is_read_only(kind: &str, path: &Path) -> bool {
    let declared = READ_ONLY.get(kind).copied().unwrap_or_default();
    declared.split_terminator(' ').chain(["id", "arn"]).any(|read_only| {
        let mut keys = path.keys();
        read_only.split('.').all(|name| keys.next().is_some_and(|key| name == "*" || name == key))
    })
}

fn moves_by_itself(kind: &str, path: &Path) -> bool {
    // A key of a map, such as a tag, is the user's own.
    let is_map_key = matches!(&path.0[..], [.., PathStep::Key(_), PathStep::Key(_)]);
    let name = path.keys().next_back().unwrap_or_default();
    !is_map_key && (SELF_MOVING.contains(&name) || (!READ_ONLY.contains_key(kind) && USUALLY_READ_ONLY.contains(&name)))
}

/// EC2 drops the ports of such a rule.
fn is_port_of_rule_for_all_protocols(held: &Value, path: &Path) -> bool {
    let protocol = held.text_of("protocol").or(held.text_of("ip_protocol"));
    matches!(path.root(), Some("from_port" | "to_port")) && matches!(protocol, Some("-1" | "all"))
}
