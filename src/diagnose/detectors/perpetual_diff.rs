//! `perpetual-diff`: run after run plans and applies the same change, and the state never takes it.
//!
//! It is harmless, though tiresome, when the provider only spells the same value in another way.

use crate::correlate::{Attempt, Intent};
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity, Window};
use crate::diff::Edit;
use crate::evidence::{StepResult, Verb};
use crate::terraform::{Address, Path};
use crate::text::count;

/// Of a long series, the timeline shows this many runs at each end.
const SHOWN: usize = 3;

/// Consecutive applies of one change.
struct Streak<'a> {
    address: &'a Address,
    /// With no `after`, the value is planned as unknown; with no path, the logs give no attribute.
    edits: Vec<Edit>,
    is_unknown: bool,
    attempts: Vec<&'a Attempt>,
    /// A plan after the last apply that proposes it once more.
    replanned: Option<&'a Intent>,
    /// The first run that left it out.
    ended_by: Option<usize>,
}

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (address, dossier) in &case.runs.dossiers {
        // Attempts with values go first, so that they name the attribute for those without.
        let (valued, blind): (Vec<_>, Vec<_>) = dossier
            .attempts
            .iter()
            .filter(|attempt| may_have_worked(attempt))
            .partition(|attempt| attempt.plan().is_some());
        let mut told: Vec<(usize, Path)> = Vec::new();
        for attempt in valued.into_iter().chain(blind) {
            let Some((mut edits, is_unknown)) = unlanded(case, address, attempt) else { continue };
            let after = case.run(attempt.run).after().unwrap_or(0);
            edits.retain(|edit| !told.iter().any(|(run, path)| *run == attempt.run && path.overlaps(&edit.path)));
            edits.retain(|edit| edit.path.is_empty() || !claims.has_value(address, &edit.path, after));
            if edits.is_empty() {
                continue;
            }
            let streak = follow(
                case,
                Streak { address, edits, is_unknown, attempts: vec![attempt], replanned: None, ended_by: None },
            );
            if streak.attempts.len() + usize::from(streak.replanned.is_some()) >= 2 {
                told.extend(
                    streak
                        .attempts
                        .iter()
                        .flat_map(|attempt| streak.edits.iter().map(|edit| (attempt.run, edit.path.clone()))),
                );
                findings.push(describe(case, claims, &streak));
            }
        }
    }
    findings
}

fn may_have_worked(attempt: &Attempt) -> bool {
    attempt.result.is_none_or(|result| result == StepResult::Done)
}

/// The planned edits that an apply left out of the state, and whether their values were unknown.
pub fn unlanded(case: &Case, address: &Address, attempt: &Attempt) -> Option<(Vec<Edit>, bool)> {
    let (base, after) = case.run(attempt.run).effect(case.recorded)?;
    let is_update = attempt.verb == Verb::Update
        || attempt.plan().is_some_and(|plan| plan.verb == Verb::Replace && attempt.verb == Verb::Create);
    if !is_update {
        return None;
    }
    let Some(plan) = attempt.plan() else {
        let undoes_drift = case.runs.dossier(address).sighting_in(attempt.run).is_some();
        return (!undoes_drift && case.changes_between(address, base, after).is_empty())
            .then(|| (vec![Edit::default()], false));
    };
    let stays = |edit: &&Edit| match (&edit.before, edit.path.0.last()) {
        // A block that is added has no place of its own to look at.
        (None, Some(crate::terraform::Step::Index(_))) => case
            .changes_between(address, base, after)
            .iter()
            .all(|entry| entry.change.edit.path.root() != edit.path.root()),
        (before, _) => [base, after].iter().all(|at| {
            let held = case.recorded.value(address, &edit.path, *at);
            case.same(&held, before)
                || [&held, before].iter().all(|value| value.as_ref().is_none_or(|value| value.is_zero()))
        }),
    };
    let is_drifted = |edit: &&Edit| {
        case.runs.dossier(address).sighting_in(plan.run).is_some_and(|seen| seen.edit_at(&edit.path).is_some())
    };
    let known: Vec<Edit> = plan.edits.iter().filter(|edit| !is_drifted(edit)).filter(stays).cloned().collect();
    let is_only_reason = plan.verb == Verb::Update && plan.edits.is_empty() && plan.hidden.is_empty();
    let never_held = |path: &&Path| case.recorded.value(address, path, after).is_none_or(|value| value.is_empty());
    let unknown = plan
        .unknown
        .iter()
        .filter(|_| is_only_reason && case.changes_between(address, base, after).is_empty())
        .filter(never_held);
    let unknown: Vec<Edit> = unknown.map(|path| Edit { path: path.clone(), ..Edit::default() }).collect();
    [(known, false), (unknown, true)].into_iter().find(|(edits, _)| !edits.is_empty())
}

fn follow<'a>(case: &'a Case, mut streak: Streak<'a>) -> Streak<'a> {
    let (address, dossier, first) = (streak.address, case.runs.dossier(streak.address), streak.attempts[0]);
    let main = streak.edits[0].clone();
    let is_same = |edit: &Edit| edit.path == main.path && case.same(&edit.after, &main.after);
    let proposes = |intent: &Intent| {
        !intent.has_values
            || main.path.is_empty()
            || intent.edits.iter().any(is_same)
            || (streak.is_unknown && intent.unknown.contains(&main.path))
    };
    let repeats = |attempt: &&Attempt| {
        may_have_worked(attempt)
            && unlanded(case, address, attempt)
                .is_some_and(|(edits, _)| edits.iter().any(|edit| edit.path.is_empty() || is_same(edit)))
    };
    let until = case
        .run(first.run)
        .after()
        .and_then(|after| case.departure(address, &main.path, after))
        .map_or(usize::MAX, |departure| departure.at);
    for (index, run) in case.runs.all.iter().enumerate().skip(first.run + 1) {
        let planner = case.run(case.runs.planner_of(index));
        let intent = dossier.intent_in(case.runs.planner_of(index)).filter(|intent| proposes(intent));
        let was_considered =
            planner.pieces().any(|stored| stored.piece.mentions.contains_key(address)) && !planner.has_failed();
        if let Some(attempt) = dossier.attempts_in(index).iter().find(repeats) {
            (streak.replanned, streak.ended_by) = (None, None);
            streak.attempts.push(attempt);
        } else if run.wrote.contains(&until) {
            streak.ended_by = Some(index);
            break;
        } else if intent.is_some() {
            streak.replanned = intent.map(|intent| &**intent).filter(|intent| intent.has_values).or(streak.replanned);
        } else if was_considered || (run.whole_log().is_some() && !run.has_failed()) {
            // A plan ends it for now, but the apply that follows is what writes a version.
            streak.ended_by =
                streak.ended_by.filter(|earlier| case.run(*earlier).is_apply() || !run.is_apply()).or(Some(index));
            // A log that does not name the resource may be of a run with -target, so the series can still go on.
            if was_considered && run.is_apply() {
                break;
            }
        }
    }
    // The runs just before may have done the same, with logs that give no values.
    let earlier = dossier.attempts.iter().rev().filter(|attempt| attempt.run < first.run);
    let earlier: Vec<_> =
        earlier.take_while(|attempt| attempt.plan().is_none() && !main.path.is_empty() && repeats(attempt)).collect();
    streak.attempts.splice(..0, earlier.into_iter().rev());
    streak
}

fn describe(case: &Case, claims: &mut Claims, streak: &Streak) -> Finding {
    let (address, main, first) = (streak.address, &streak.edits[0], streak.attempts[0]);
    let at = case.run(first.run).after().unwrap_or(0);
    let confidence = match streak.attempts.iter().filter(|attempt| attempt.succeeded()).count() {
        applied if applied < 2 || main.path.is_empty() => Confidence::Possible,
        2 => Confidence::Likely,
        _ => Confidence::Confirmed,
    };
    let mut finding = case.finding(
        Kind::PerpetualDiff,
        if streak.is_unknown { Severity::Low } else { Severity::Medium },
        confidence,
        at,
    );
    let (from, to) = case.contrast(main, address);
    let change = match main.path.is_empty() {
        true => "an update whose attributes the logs do not give".into(),
        false if streak.is_unknown => "a value \"known after apply\"".into(),
        false => format!("{from} to {to}"),
    };
    if main.path.is_empty() {
        case.about_resource(&mut finding, address.as_str());
    } else {
        case.about_edits(&mut finding, address, &streak.edits.iter().collect::<Vec<_>>(), at);
        finding.state_value = case.recorded.value(address, &main.path, at);
    }
    (finding.began, finding.last_good) = (Window::at(first.time), None);
    (finding.caused_by, finding.recorded_by) = (case.run(first.run).actor().map(str::to_owned), None);
    let number = streak.attempts.len();
    for (_, attempt) in
        streak.attempts.iter().enumerate().filter(|(index, _)| *index < SHOWN || index + SHOWN >= number)
    {
        let note = match (attempt.plan(), attempt.result) {
            (Some(_), None) => format!("planned {change}; the apply after it has no log"),
            (Some(_), _) => format!("applied {change}; the state did not take it"),
            (None, _) => "updated it; the state did not change".into(),
        };
        finding.tell(case.at_attempt("applied", attempt, &note));
    }
    finding.evidence.extend(
        streak.replanned.map(|intent| {
            case.in_run("planned", intent.run, "planned once more".into(), Some(intent.source.to_string()))
        }),
    );
    if let Some(run) = streak.ended_by {
        case.resolve_by_run(
            &mut finding,
            run,
            case.in_run("resolved", run, "this run no longer plans it".into(), None),
        );
    }
    let outcome = if streak.is_unknown { "the state never holds a value" } else { "the state never took it" };
    let again = if number == 1 { ", and it was planned again" } else { "" };
    let verb = if streak.attempts.iter().all(|attempt| attempt.succeeded()) { "applied" } else { "set out to apply" };
    finding.summary = format!("{} {verb} the same change, {change}, and {outcome}{again}.", count(number, "run"));
    finding.would_settle = Some(format!(
        "terraform plan -out=next.tfplan && terraform show -json next.tfplan | {}",
        case.history.command(&["evidence", "add", "-"])
    ));
    finding.advice = streak.ended_by.is_none().then(|| {
        "The API ignores or rewrites this setting. Make the configuration match it, or add it to ignore_changes.".into()
    });
    let upto = streak.ended_by.and_then(|run| case.run(run).after());
    streak
        .edits
        .iter()
        .filter(|edit| !edit.path.is_empty())
        .for_each(|edit| claims.add(case, address, &edit.path, at, upto));
    finding
}
