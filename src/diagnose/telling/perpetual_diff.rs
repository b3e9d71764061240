//! `perpetual-diff`: run after run plans and applies the same change, and the state never takes it.

use std::cmp::Reverse;

use crate::correlate::{Position, RunIndex};
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Kind, Severity};
use crate::diff::Edit;
use crate::terraform::Operation;
use crate::text::count;
use crate::timeline::{Chronicle, Fact, FactKind, Fate, Streak, Told, streak_confidence};

/// Of a long series, the finding lists this many runs at each end.
const SHOWN: usize = 3;

/// The attributes of one resource that are applied in the same runs are one finding.
pub fn tell_all(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    for chronicle in case.timelines.chronicles() {
        let first_run = |streak: &&Streak| streak.attempts[0].slot.run;
        let mut streaks: Vec<&Streak> = chronicle.streaks.iter().collect();
        streaks.sort_by_key(|streak| (first_run(streak), Reverse(streak.attempts.len())));
        for together in streaks.chunk_by(|a, b| first_run(a) == first_run(b)) {
            findings.push(tell(case, chronicle, together));
        }
    }
    findings
}

fn tell(case: &Case, chronicle: &Chronicle, streaks: &[&Streak]) -> Finding {
    let (streak, first) = (streaks[0], &streaks[0].attempts[0]);
    let run = &case.runs[first.slot.run];
    let at = run.after().unwrap_or(Position::FIRST);
    let address = chronicle.resource.address_at(Some(at));
    let severity = if streak.wanted.is_some() { Severity::Medium } else { Severity::Low };
    let mut finding = case.finding(Kind::PerpetualDiff, severity, streak_confidence(streak), at);
    let edit_of = |streak: &&Streak| Edit {
        path: streak.unit.path().cloned().unwrap_or_default(),
        before: Some(streak.state_value.clone()),
        after: streak.wanted.clone(),
        noise: false,
    };
    let edits: Vec<Edit> = streaks.iter().map(edit_of).collect();
    case.about_edits(&mut finding, address, &edits.iter().collect::<Vec<_>>(), at);
    finding.next = Some(case.trace_command(address, &edits[0].path, &[Some(at)]));
    finding.state_value = case.recorded.value(address, &edits[0].path, at);
    finding.began = first.window;
    finding.last_good = None;
    finding.blame_run(run);
    finding.caused_by_principal = None;
    finding.recorded_by = None;
    let (from, to) = case.contrast(&edits[0], address);
    let change =
        if streak.wanted.is_some() { format!("{from} to {to}") } else { "a value \"known after apply\"".into() };
    let number = streak.attempts.len();
    for (index, attempt) in streak.attempts.iter().enumerate() {
        if index < SHOWN || index + SHOWN >= number {
            let label = if attempt.value == Told::KnownAfterApply { "planned" } else { "applied" };
            finding.tell(case.at_fact(label, attempt, &attempt_in_words(attempt, &change)));
        }
    }
    if let Some(plan) = &streak.replanned {
        finding.tell(case.at_fact("planned", plan, "planned once more"));
    }
    if let Some(end) = &streak.ended_by {
        let run = apply_of(case, end.slot.run);
        case.resolve_by_run(&mut finding, run, case.in_run("resolved", run, "this run no longer plans it".into()));
    } else {
        let advice = match streak.wanted {
            Some(_) => {
                "The API ignores or rewrites this setting. Make the configuration match it, or add it to ignore_changes."
            }
            None => {
                "The value depends on something that is read only during the apply, such as a data source with depends_on."
            }
        };
        finding.advice = Some(advice.into());
    }
    let verb = match streak.wanted {
        None => "planned",
        Some(_) if streak.applied() == number => "applied",
        Some(_) => "tried to apply",
    };
    let outcome = if streak.wanted.is_some() { "the state never recorded it" } else { "the state never holds a value" };
    let again = if number == 1 { " It was planned again." } else { "" };
    finding.summary = format!("{} {verb} the same change ({change}), and {outcome}.{again}", count(number, "run"));
    finding.would_settle = Some(case.plan_command(&[], "next.tfplan"));
    finding
}

fn attempt_in_words(attempt: &Fact, change: &str) -> String {
    match (attempt.kind, &attempt.value) {
        (_, Told::Unstated) => "updated the resource; the state did not change".into(),
        (FactKind::Tried(Fate::Worked), Told::KnownAfterApply) => "an update that turned out to change nothing".into(),
        (FactKind::Tried(Fate::Worked), _) => format!("changed it from {change}, and the state did not record that"),
        _ => format!("planned the change ({change}); the apply after it has no log"),
    }
}

/// A plan ends the series, but the apply that follows is what writes a version.
fn apply_of(case: &Case, planner: RunIndex) -> RunIndex {
    let planned_on = case.runs[planner].base;
    let mut later = case.runs.iter().skip(planner.0).take_while(|(_, run)| run.base == planned_on);
    later.find(|(_, run)| run.is(Operation::Apply)).map_or(planner, |(index, _)| index)
}
