//! One event is one finding: joins what a detector found for each of several resources.

use super::finding::{Finding, FindingStatus};
use crate::text::some_of;

/// The most pressing one speaks for all, and the others' ids go on naming it. There must be at least one.
pub fn join(mut findings: Vec<Finding>, lead: &str) -> Finding {
    let is_resolved = |finding: &Finding| finding.status == FindingStatus::Resolved;
    let ids: Vec<String> = findings.iter().map(|finding| finding.id.clone()).collect();
    findings
        .sort_by_key(|finding| (is_resolved(finding), std::cmp::Reverse((finding.confidence, finding.ended.latest))));
    let mut joined = findings.remove(0);
    if findings.is_empty() {
        return joined;
    }
    joined.summary += &format!(" {lead} {}.", some_of(findings.iter().flat_map(|other| &other.addresses), 3));
    for other in findings {
        joined.other_ids.extend(other.other_ids);
        joined.addresses.extend(other.addresses);
        joined.losses.extend(other.losses);
    }
    joined.addresses.sort_unstable();
    // Which one speaks changes as they are resolved, and the id must not.
    joined.id = ids[0].clone();
    joined.other_ids.extend(ids);
    joined
}
