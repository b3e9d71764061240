//! `mass-removal`: many instances left the state at once, without moving.
//!
//! It is innocent when they were destroyed on purpose, or handed to another state.

use crate::correlate::is_deletion;
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Moment, Severity};
use crate::diff::Action;
use crate::evidence::Verb;
use crate::history::Entry;
use crate::terraform::{Address, Path, is_real_id};
use crate::text::{count, some_of};

const MANY: usize = 5;

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, run) in case.runs.all.iter().enumerate() {
        let changes =
            run.wrote.iter().filter(|at| !claims.has_version(**at)).flat_map(|at| case.changes_at(*at).iter().copied());
        // A slow replacement is absent from the versions that are written in the middle of it.
        let stays_gone = |entry: &&Entry| {
            case.changes_between(&entry.change.address, entry.at, run.after().unwrap_or(entry.at)).is_empty()
        };
        let removed =
            changes.filter(|entry| entry.change.action == Action::Delete && entry.change.address.is_managed());
        let removed: Vec<&Entry> = removed.filter(stays_gone).collect();
        if removed.len() >= MANY {
            removed
                .iter()
                .for_each(|entry| claims.add(case, &entry.change.address, &Path::default(), entry.at, Some(entry.at)));
            findings.push(describe(case, index, &removed));
        }
    }
    findings
}

fn describe(case: &Case, run: usize, removed: &[&Entry]) -> Finding {
    let (at, addresses) = (removed[0].at, removed.iter().map(|entry| entry.change.address.clone()).collect::<Vec<_>>());
    let asked_for = |address: &Address| {
        let dossier = case.runs.dossier(address);
        let destroyed = dossier
            .attempts_in(run)
            .iter()
            .find(|attempt| attempt.verb == Verb::Delete && (attempt.succeeded() || attempt.result.is_none()));
        let forgotten = dossier.intent_in(case.runs.planner_of(run)).filter(|intent| intent.verb == Verb::Forget);
        destroyed.map(|attempt| attempt.source.to_string()).or(forgotten.map(|intent| intent.source.to_string()))
    };
    let sources: Option<Vec<String>> = addresses.iter().map(asked_for).collect();
    let during = case.run(run).started.whole_seconds()..=case.run(run).ended;
    let was_called = |address: &&Address| {
        case.trail
            .of(address)
            .iter()
            .any(|event| event.error.is_none() && during.contains(&event.time) && is_deletion(event, address))
    };
    let called = addresses.iter().filter(was_called).count();
    let may_exist = sources.is_none() && called * 2 <= removed.len();
    let (confidence, how) = match sources {
        _ if case.versions[at].operation_is("state-rm") => {
            (Confidence::Confirmed, "`state rm` removed them, so they probably still exist, unmanaged.")
        }
        Some(_) => (Confidence::Possible, "The run's plan or log shows that it was asked to remove them."),
        None if called * 2 > removed.len() => (
            Confidence::Likely,
            "CloudTrail shows Terraform destroying them; no plan or log shows that this was meant.",
        ),
        None => (Confidence::Likely, "No log says whether they were destroyed or only forgotten."),
    };
    let mut finding = case.finding(Kind::MassRemoval, Severity::High, confidence, at);
    finding.address = Address::common_parent(&addresses);
    let number = count(removed.len(), "resource");
    finding.summary = format!("{number} left the state at once. {how}");
    case.tell_last_good(&mut finding, format!("holds {}", some_of(&addresses, 2)));
    finding.tell(Moment {
        source: sources.and_then(|sources| sources.into_iter().next()),
        ..case.at_write("removed", at, &number)
    });

    let id = Path::default().key("id");
    let returns = removed
        .iter()
        .map(|entry| Some((*entry, case.changes_between(&entry.change.address, entry.at, usize::MAX).first()?.at)));
    if let Some(returns) = returns.collect::<Option<Vec<_>>>() {
        let is_the_same = |(entry, back): &(&Entry, usize)| {
            let old = case.recorded.value(&entry.change.address, &id, entry.at - 1);
            old.as_ref().and_then(|old| old.as_str()).is_none_or(is_real_id)
                && old == case.recorded.value(&entry.change.address, &id, *back)
        };
        let back = returns.iter().map(|(_, back)| *back).max().unwrap_or(at);
        if returns.iter().all(is_the_same) {
            case.resolve(&mut finding, back, "all are back, with the same ids");
        } else {
            finding.tell(case.at_write("recreated", back, "the addresses are back, but as new objects"));
        }
    }
    finding.would_settle = Some(case.trail_command(&addresses[0], at - 1, case.run(run).started, case.run(run).ended));
    finding.advice =
        may_exist.then(|| "The last good version has their ids: import those that still exist, or delete them.".into());
    finding.next = Some(case.export_command(case.recorded.previous(at).unwrap_or(at)));
    finding.members = addresses;
    finding
}
