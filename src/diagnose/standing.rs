//! Where findings stand, in the words that the terminal and the report share.

use super::finding::{Finding, FindingStatus};
use crate::text::{count, named_enum};
use crate::timeline::Confidence;

named_enum!(
    /// Where a finding stands, the most pressing first.
    Standing {
        Open = "open",
        Unknown = "may be open",
        Possible = "unconfirmed",
        Acknowledged = "acknowledged",
        Resolved = "resolved",
    }
);

impl Standing {
    pub fn of(finding: &Finding) -> Self {
        match finding.status {
            FindingStatus::Resolved => Self::Resolved,
            _ if finding.acknowledged => Self::Acknowledged,
            _ if finding.confidence == Confidence::Possible => Self::Possible,
            FindingStatus::Unknown => Self::Unknown,
            FindingStatus::Open => Self::Open,
        }
    }
}

/// "3 findings: 1 open, 2 resolved."
pub fn tally(findings: &[Finding]) -> String {
    let mut standings: Vec<Standing> = findings.iter().map(Standing::of).collect();
    standings.sort();
    let parts: Vec<String> =
        standings.chunk_by(|a, b| a == b).map(|same| format!("{} {}", same.len(), same[0])).collect();
    format!("{}: {}.", count(findings.len(), "finding"), parts.join(", "))
}
