//! What a report says of approvals, and of what left the database.

use crate::query::{Apply, Approval, Exception};
use crate::sentence::{Text, text};
use crate::sorting::Sorting;
use crate::store::Removed;
use crate::text::count;

pub fn approval_in_words(approval: Approval) -> &'static str {
    match approval {
        Approval::ByAnother => "approved by another person",
        Approval::BySomebody => "approved, with no known author",
        Approval::Excepted(Exception::NotApproved) => "not approved",
        Approval::Excepted(Exception::SelfApproved) => "self-approved",
        Approval::Excepted(Exception::OutsideCi) => "outside CI",
        Approval::Excepted(Exception::NoEvidence) => "with no evidence",
        Approval::NotFetched => "with approvals not fetched",
    }
}

/// "18 applies: 11 approved by another person, 7 outside CI."
pub fn applies_in_sum(applies: &[Apply]) -> String {
    let mut approvals: Vec<Approval> = applies.iter().map(|apply| apply.approval).collect();
    approvals.order();
    let parts = approvals.chunk_by(|a, b| a == b).map(|same| format!("{} {}", same.len(), approval_in_words(same[0])));
    match applies.len() {
        0 => "No known run changed anything.".into(),
        all => format!("{}: {}.", count(all, "apply"), Vec::from_iter(parts).join(", ")),
    }
}

pub fn outside_changes_in_sum(changes: usize) -> String {
    match changes {
        0 => "No change outside Terraform is known.".into(),
        _ => format!("Outside Terraform: {} with no known approval.", count(changes, "change")),
    }
}

/// What the table of applies cannot say. It is empty if every apply has a verdict.
pub fn limits_of_approvals(applies: &[Apply]) -> String {
    let number = |approval| applies.iter().filter(|apply| apply.approval == approval).count();
    let mut limits = Vec::new();
    if let unfetched @ 1.. = number(Approval::NotFetched) {
        limits.push(format!(
            "Approvals were never fetched for {}, so this report cannot say whether they were approved.",
            count(unfetched, "apply")
        ));
    }
    if number(Approval::Excepted(Exception::NoEvidence)) > 0 {
        limits.push(
            "An apply with no evidence has no known commit or approver. It may have been approved all the same.".into(),
        );
    }
    if number(Approval::Excepted(Exception::OutsideCi)) > 0 {
        limits.push(
            "Outside CI means that no commit is known, and that the lock or the credentials have a person's name."
                .into(),
        );
    }
    if applies.iter().any(|apply| apply.run.log.is_none()) {
        limits.push("For an apply with no log, the list of what it changed can include what it only recorded.".into());
    }
    limits.join(" ")
}

pub fn removal_in_words(Removed { time, kind, name }: &Removed) -> Text {
    let what = if kind == "state" {
        format!("The state {name}, with all its history,")
    } else {
        format!("The evidence {name}")
    };
    text!("{what} was removed from the database at {time}.", what, time)
}
