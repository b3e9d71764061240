//! What a `-json` log shows on its own. It names no attribute, so these findings are about a whole resource, and `possible`.

use std::rc::Rc;

use crate::correlate::RunIndex;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Severity};
use crate::diagnose::moment::{Label, Note, Progress};
use crate::diagnose::statement::{Kind, NextQuestion, Proof, Statement};
use crate::evidence::Verb;
use crate::store::Position;
use crate::time::Window;
use crate::timeline::{About, Chronicle, Confidence, Doubt, Fact, FactKind, Fate, Told};

const LISTED: usize = 3;

pub fn detect(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    for chronicle in case.timelines.chronicles() {
        let mut repeated: Vec<&Fact> = Vec::new();
        for in_run in chronicle.facts.chunk_by(|a, b| a.slot.run == b.slot.run) {
            let update = traceless_update(case, chronicle, in_run);
            let drift = in_run.iter().find(|fact| fact.kind == FactKind::Read && fact.about == About::Resource);
            match (update, drift) {
                (Some(update), None) if update.doubt == Some(Doubt::NoValue) => {
                    repeated.push(update);
                    continue;
                }
                (Some(update), Some(drift)) => findings.push(undone_drift(case, chronicle, drift, update)),
                _ if in_run.iter().all(|fact| !matches!(fact.kind, FactKind::Tried(_) | FactKind::Recorded(_))) => {
                    continue;
                }
                _ => {}
            }
            findings.extend(repeated_update(case, chronicle, &std::mem::take(&mut repeated)));
        }
        findings.extend(repeated_update(case, chronicle, &repeated));
    }
    findings
}

/// An update with no values that succeeded, left the state as it was, and has no part in any other finding.
fn traceless_update<'a>(case: &Case, chronicle: &Chronicle, in_run: &'a [Rc<Fact>]) -> Option<&'a Fact> {
    let is_blind = |fact: &&Rc<Fact>| {
        fact.kind == FactKind::Tried(Fate::Worked)
            && fact.value == Told::Unstated
            && matches!(fact.about, About::Within(_))
    };
    let update = in_run.iter().find(is_blind)?;
    let run = update.slot.run;
    if !case.runs[run].is_wholly_recorded(case.recorded) {
        return None;
    }
    let is_recorded = in_run.iter().any(|fact| matches!(fact.kind, FactKind::Recorded(_)));
    (!is_recorded && !is_told(chronicle, run)).then_some(update)
}

fn is_told(chronicle: &Chronicle, run: RunIndex) -> bool {
    let of_divergences = chronicle.divergences.iter().flat_map(|found| found.ended_by.iter().chain([found.origin()]));
    let of_streaks = chronicle.streaks.iter().flat_map(|streak| &streak.attempts);
    of_divergences.chain(of_streaks).any(|fact| fact.slot.run == run)
}

/// An update that leaves the state as it was can only have put reality back.
fn undone_drift(case: &Case, chronicle: &Chronicle, drift: &Fact, update: &Fact) -> Finding {
    let (address, base) = (chronicle.address_for(update), update.base.unwrap_or(Position::FIRST));
    let mut finding = case.finding(Kind::OutOfBand, Severity::Medium, Confidence::Possible, base);
    case.about_resource(&mut finding, address);
    let earlier = &chronicle.facts[..chronicle.facts.partition_point(|fact| fact.slot.run < update.slot.run)];
    let last_touched =
        earlier.iter().rfind(|fact| matches!(fact.kind, FactKind::Recorded(_) | FactKind::Tried(Fate::Worked)));
    finding.began =
        Window { earliest: last_touched.and_then(|fact| fact.window.earliest), latest: drift.window.latest };
    finding.last_good = Some(case.version(base));
    finding.blame_nobody();
    finding.recorded_by = None;
    finding.say(Statement::UpdatedToWhatItHeld);
    for call in chronicle.calls_in(finding.began, update.slot.run).rev().take(LISTED) {
        finding.tell(case.at_call(Label::Possibly, call));
    }
    finding.tell(case.at_fact(Label::Observed, drift, Note::ReadSomethingElse));
    case.resolve_by_run(
        &mut finding,
        update.slot.run,
        case.at_fact(Label::Resolved, update, Note::Step(Verb::Update, Progress::Succeeded)),
    );
    finding.would_settle = Some(case.calls_about(address, base, finding.began));
    finding.next = Some(NextQuestion::Trace(address.clone(), None));
    finding
}

fn repeated_update(case: &Case, chronicle: &Chronicle, updates: &[&Fact]) -> Option<Finding> {
    let [first, .., last] = updates else { return None };
    let (address, run) = (chronicle.address_for(first), &case.runs[first.slot.run]);
    let mut finding = case.finding(Kind::PerpetualDiff, Severity::Medium, Confidence::Possible, run.after()?);
    case.about_resource(&mut finding, address);
    finding.began = first.window;
    finding.last_good = None;
    finding.blame_run(run);
    finding.recorded_by = None;
    finding.say(Statement::SameUpdate { runs: updates.len() });
    for update in updates.iter().take(LISTED) {
        finding.tell(case.at_fact(Label::Applied, update, Note::UpdateLeftNoTrace));
    }
    let mut later = case.runs.iter().skip(last.slot.run.0 + 1);
    if let Some((index, _)) = later.find(|(_, run)| run.whole_log().is_some() && !run.has_failed()) {
        case.resolve_by_run(&mut finding, index, case.in_run(Label::Resolved, index, Note::NoLongerPlanned));
    }
    finding.would_settle = Some(Proof::Plan);
    finding.next = Some(NextQuestion::Trace(address.clone(), None));
    Some(finding)
}
