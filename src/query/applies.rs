//! Was every change approved? One row for each run that changed something.
//!
//! An exception accuses somebody, so each needs evidence. What is merely unknown is `no-evidence`, or has no exception.

use std::collections::BTreeSet;

use anyhow::Result;

use super::report::AuditReport;
use crate::diagnose::{Excerpt, Finding, LogState, RunRecord};
use crate::evidence::Provenance;
use crate::sorting::Sorting;
use crate::store::Writer;
use crate::terraform::Address;
use crate::text::named_enum;

/// A lock's holder or a caller with one of these words in its name is taken for a machine, and so for nobody's own apply.
const WORDS_OF_MACHINES: &str = "ci cd cicd runner runneradmin runners agent pipeline build builder deploy deployer automation bot svc \
    service jenkins atlantis gitlab github githubactions actions buildkite circleci codebuild awscodebuild vsts vssadministrator \
    azdevops teamcity semaphore travis bitbucket drone concourse tekton argo harness bamboo spacelift scalr env tfc terraform \
    terragrunt root ubuntu ec ip vm vmss job pod worker admin administrator nobody";
/// A host's name with this many digits was made up by a scheduler.
const DIGITS_OF_A_GENERATED_HOST: usize = 4;

named_enum!(Exception {
    NotApproved = "not-approved",
    SelfApproved = "self-approved",
    OutsideCi = "outside-ci",
    NoEvidence = "no-evidence",
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Approval {
    ByAnother,
    /// Nothing says who started it.
    BySomebody,
    Excepted(Exception),
    /// It has a commit, and nobody has asked who approved that.
    NotFetched,
}

impl Approval {
    pub fn exception(self) -> Option<Exception> {
        if let Self::Excepted(exception) = self { Some(exception) } else { None }
    }
}

pub struct Apply<'r, 'a> {
    pub part: &'r Excerpt<'a>,
    pub run: &'r RunRecord,
    pub approval: Approval,
    /// The report's.
    findings: &'r [Finding],
}

impl Apply<'_, '_> {
    /// What it changed itself, of what the report is about. What it only recorded is left out.
    pub fn addresses(&self) -> Result<BTreeSet<Address>> {
        let Self { part, run, .. } = self;
        let mut addresses: BTreeSet<Address> = run.unrecorded.union(&run.tried).cloned().collect();
        for at in run.wrote.iter().copied().filter(|_| run.log != Some(LogState::Whole) || run.tried.is_empty()) {
            let causes = part.diagnosed.causes(&part.history.versions[at])?;
            let mut changes = part.history.changes_at(at)?;
            changes.retain(|change| {
                !change.edit.noise
                    && change.address.is_managed()
                    && causes.of(&change.address, &change.edit).cause.may_be_the_runs()
            });
            addresses.extend(changes.into_iter().map(|change| change.address.with_deposed(None)));
        }
        // To undo a change that the state never had leaves no trace in a version.
        for finding in self.findings.iter().filter(|finding| finding.state.row == part.history.state.row) {
            if finding.undone_by.as_ref().is_some_and(|undoing| undoing.run_started == run.started) {
                addresses.extend(finding.addresses.iter().cloned());
            }
        }
        addresses.retain(|address| part.has_address(address));
        Ok(addresses)
    }
}

impl<'a> AuditReport<'a> {
    /// Oldest first.
    pub fn applies(&self) -> Vec<Apply<'_, 'a>> {
        let mut applies = Vec::new();
        for part in &self.parts {
            for run in &part.runs {
                let versions = || run.wrote.iter().map(|at| &part.history.versions[*at]);
                let has_stepped = run.log.is_some() && !run.tried.is_empty();
                let has_written = versions().any(|version| version.counts.of_resources() > 0 || !version.is_readable());
                if has_written || has_stepped || !run.only_calls.is_empty() {
                    let writer = versions().next().map(|version| &version.writer);
                    applies.push(Apply {
                        part,
                        run,
                        findings: &self.findings,
                        approval: approval_of(
                            run,
                            writer,
                            self.states_with_given_approver.contains(&part.history.state.row),
                        ),
                    });
                }
            }
        }
        applies.order_by_key(|apply| apply.run.started);
        applies
    }
}

/// `has_given_approver`: the team gives this state's approvers by a flag, so a commit that came without one had none.
fn approval_of(run: &RunRecord, writer: Option<&Writer>, has_given_approver: bool) -> Approval {
    let Provenance { commit, pipeline, triggered_by, approved_by, .. } = &run.provenance;
    // Whoever approves a pull request often merges it too, and so starts the run.
    let proposer = run.review.as_ref().and_then(|review| review.author.as_ref()).or(triggered_by.as_ref());
    let was_asked = run.review.is_some() || (run.is_commit_given && has_given_approver);
    match (approved_by, proposer) {
        (Some(_), None) => Approval::BySomebody,
        (Some(names), Some(proposer)) if names.split(", ").all(|name| name.eq_ignore_ascii_case(proposer)) => {
            Approval::Excepted(Exception::SelfApproved)
        }
        (Some(_), Some(_)) => Approval::ByAnother,
        (None, _) if commit.is_some() && was_asked => Approval::Excepted(Exception::NotApproved),
        (None, _) if commit.is_some() => Approval::NotFetched,
        (None, _) if pipeline.is_none() && triggered_by.is_none() && is_by_a_person(run, writer) => {
            Approval::Excepted(Exception::OutsideCi)
        }
        (None, _) => Approval::Excepted(Exception::NoEvidence),
    }
}

/// A role's session can have any name, so credentials are a person's only if they are a user's or a sign-in's.
fn is_by_a_person(run: &RunRecord, writer: Option<&Writer>) -> bool {
    let Some(actor) = run.actor.as_ref().or(writer.and_then(|writer| writer.actor.as_ref())) else { return false };
    let principal = writer.and_then(|writer| writer.principal.as_deref()).unwrap_or_default();
    let is_personal = actor.contains('@') || principal.contains(":user/") || principal.contains("/AWSReservedSSO_");
    is_personal && !is_a_machines_name(&actor.to_lowercase())
}

fn is_a_machines_name(name: &str) -> bool {
    let host = name.split_once('@').map_or("", |(_, host)| host);
    let is_generated = host.matches(|c: char| c.is_ascii_digit()).count() >= DIGITS_OF_A_GENERATED_HOST;
    let mut words = name.split(|c: char| !c.is_alphabetic());
    name.starts_with('@') || is_generated || words.any(|word| WORDS_OF_MACHINES.split(' ').any(|known| known == word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Review;

    fn run(actor: &str, commit: bool, approved_by: Option<&str>) -> RunRecord {
        let provenance = Provenance {
            commit: commit.then(|| "7224f997".into()),
            triggered_by: commit.then(|| actor.into()),
            approved_by: approved_by.map(str::to_owned),
            ..Provenance::default()
        };
        RunRecord { actor: Some(actor.into()), provenance, ..RunRecord::default() }
    }

    #[test]
    fn nobody_is_accused_without_evidence() {
        let exception = |run: &RunRecord| approval_of(run, None, false).exception();
        let reviewed = |author: &str, run| RunRecord { review: Some(Review { author: Some(author.into()) }), ..run };
        assert_eq!(approval_of(&run("alice", true, None), None, true), Approval::NotFetched);
        assert_eq!(exception(&reviewed("alice", run("alice", true, None))), Some(Exception::NotApproved));
        assert_eq!(exception(&run("gina", true, Some("Gina"))), Some(Exception::SelfApproved));
        assert_eq!(exception(&run("gina", true, Some("frank, gina"))), None);
        assert_eq!(exception(&reviewed("alice", run("frank", true, Some("frank")))), None);
        assert_eq!(exception(&run("priya@priya-laptop", false, None)), Some(Exception::OutsideCi));
        for machine in [
            "runner@fv-az12",
            "root@3f2a",
            "ec2-user@ip-10-0-0-1",
            "session-1767",
            "fv-az1\\runneradmin@fv-az1",
            "AzDevOps@vmss1",
            "travis@travis",
            "@tf",
            "app@tf-7f9c5d-x2x",
        ] {
            assert_eq!(exception(&run(machine, false, None)), Some(Exception::NoEvidence), "{machine}");
        }
    }
}
