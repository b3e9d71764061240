//! `perpetual-diff`: run after run plans and applies the same change, and the state never takes it.

use std::cmp::Reverse;

use crate::correlate::RunIndex;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Severity};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::{Advice, Contrast, Kind, Proof, Statement};
use crate::diff::Edit;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::Operation;
use crate::timeline::{Chronicle, Fact, FactKind, Fate, Streak, Told, streak_confidence};

/// Of a long series, the finding lists this many runs at each end.
const SHOWN: usize = 3;

/// The attributes of one resource that are applied in the same runs are one finding.
pub fn detect(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    for chronicle in case.timelines.chronicles() {
        let first_run = |streak: &&Streak| streak.attempts[0].slot.run;
        let mut streaks: Vec<&Streak> = chronicle.streaks.iter().collect();
        streaks.order_by_key(|streak| (first_run(streak), Reverse(streak.attempts.len())));
        for together in streaks.chunk_by(|a, b| first_run(a) == first_run(b)) {
            findings.push(describe(case, chronicle, together));
        }
    }
    findings
}

fn describe(case: &Case, chronicle: &Chronicle, streaks: &[&Streak]) -> Finding {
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
    finding.next = Some(case.trace_of(address, &edits[0].path, &[Some(at)]));
    finding.state_value = case.recorded.value(address, &edits[0].path, at);
    finding.began = first.window;
    finding.last_good = None;
    finding.blame_run(run);
    finding.caused_by_principal = None;
    finding.recorded_by = None;
    finding.contrast = Some(Contrast::Values { state: streak.state_value.clone(), real: streak.wanted.clone() });

    let runs = streak.attempts.len();
    for (index, attempt) in streak.attempts.iter().enumerate() {
        if index < SHOWN || index + SHOWN >= runs {
            let label = if attempt.value == Told::KnownAfterApply { Label::Planned } else { Label::Applied };
            finding.tell(case.at_fact(label, attempt, note_on(attempt)));
        }
    }
    if let Some(plan) = &streak.replanned {
        finding.tell(case.at_fact(Label::Planned, plan, Note::PlannedAgain));
    }
    if let Some(end) = &streak.ended_by {
        let run = apply_of(case, end.slot.run);
        case.resolve_by_run(&mut finding, run, case.in_run(Label::Resolved, run, Note::NoLongerPlanned));
    } else {
        finding.advice.push(if streak.wanted.is_some() { Advice::MatchTheApi } else { Advice::KnownOnlyAfterApply });
    }
    finding.say(Statement::SameChange { runs, applied: streak.applied() });
    finding.would_settle = Some(Proof::Plan);
    finding
}

fn note_on(attempt: &Fact) -> Note {
    match (attempt.kind, &attempt.value) {
        (_, Told::Unstated) => Note::UpdateLeftNoTrace,
        (FactKind::Tried(Fate::Worked), Told::KnownAfterApply) => Note::UpdateChangedNothing,
        (FactKind::Tried(Fate::Worked), _) => Note::ChangeUnrecorded,
        _ => Note::ChangePlanned,
    }
}

/// A plan ends the series, but the apply that follows is what writes a version.
fn apply_of(case: &Case, planner: RunIndex) -> RunIndex {
    let planned_on = case.runs[planner].base;
    let mut later = case.runs.iter().skip(planner.0).take_while(|(_, run)| run.base == planned_on);
    later.find(|(_, run)| run.is(Operation::Apply)).map_or(planner, |(index, _)| index)
}
