//! What an answer looked at, what it could not see, and how to let it see more.

use super::phrases::{ago, by};
use crate::diagnose::{BlindSpot, BlindSpotKind, Coverage, Excerpt, TrailGap};
use crate::query::Freshness;
use crate::sentence::{Command, Text, text};
use crate::sorting::Sorting;
use crate::store::{Leaving, ObstacleKind, Version};
use crate::text::{count, some_of};
use crate::time::Time;

/// How many gaps or files are put into words. The JSON has them all.
const LISTED: usize = 3;

/// A fact, apart from what to do about it. A report's first screen has only the facts.
pub struct Remark {
    pub fact: Text,
    /// It may be empty.
    pub remedy: Text,
}

impl Remark {
    fn new(fact: impl Into<Text>, remedy: impl Into<Text>) -> Self {
        Self { fact: fact.into(), remedy: remedy.into() }
    }

    fn fact(fact: impl Into<Text>) -> Self {
        Self::new(fact, "")
    }

    pub fn whole(&self) -> Text {
        Text::paragraph([&self.fact, &self.remedy])
    }
}

pub fn coverage_in_full(coverage: &Coverage) -> Text {
    Text::paragraph(coverage_remarks(coverage).iter().map(Remark::whole))
}

/// Every limit is named, and none explained.
pub fn coverage_in_brief(coverage: &Coverage) -> Text {
    let counted =
        |number: usize, noun: &str, rest: &str| (number > 0).then(|| format!("{}{rest}", count(number, noun)));
    let trail = match (coverage.has_no_cloudtrail(), coverage.cloudtrail_gaps.is_empty()) {
        (true, _) => Some("no CloudTrail".to_owned()),
        (false, false) => Some("gaps in CloudTrail".to_owned()),
        (false, true) => None,
    };
    let limits = [
        counted(coverage.gaps, "gap", ""),
        counted(coverage.unreadable_versions, "unreadable version", ""),
        counted(coverage.truncated_states, "late start", ""),
        counted(coverage.runs_without_log, "run", " with no log"),
        trail,
        counted(coverage.unused_evidence, "piece", " of evidence unused"),
        counted(coverage.unread_log_lines, "unread log line", ""),
        counted(coverage.ignored_findings, "finding", " ignored"),
        counted(coverage.hidden_findings, "possible finding", ""),
    ];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    let limits = if limits.is_empty() { String::new() } else { format!("; {}", limits.join(", ")) };
    text!("Looked at {versions}{limits}. --all says more.", versions = versions_of_states(coverage), limits)
}

/// What must not be missed among the rest.
pub fn coverage_warnings(coverage: &Coverage) -> Vec<Remark> {
    let mut remarks = Vec::new();
    if let Some(first) = coverage.unused_failed_logs.first() {
        let logs = some_of(&coverage.unused_failed_logs, LISTED);
        remarks.push(Remark::new(
            text!("An apply failed in {logs}, and tfhist could not tell which run that was. It was not checked.", logs),
            text!("Add it again with `tfhist evidence add {first} --state STATE --at TIME`.", first),
        ));
    }
    for run in coverage.runs_under_way.iter().take(LISTED) {
        let fact = text!(
            "An apply{by} may still be going on in {state}: the state does not yet show all that it did until {time}. If it \
             was stopped, the state is wrong now.",
            by = by(run.actor.as_deref()),
            state = run.state,
            time = run.last_call
        );
        remarks.push(Remark::new(fact, "Ingest again later to find out."));
    }
    remarks
}

fn versions_of_states(coverage: &Coverage) -> String {
    let states = if coverage.states == 1 { String::new() } else { format!(" of {}", count(coverage.states, "state")) };
    count(coverage.versions, "version") + &states
}

pub fn coverage_remarks(coverage: &Coverage) -> Vec<Remark> {
    let gaps = if coverage.gaps == 0 { "no gaps".into() } else { count(coverage.gaps, "gap") };
    let (versions, period) = (versions_of_states(coverage), span(coverage.from, coverage.to));
    let mut remarks = vec![Remark::fact(text!("Looked at {versions}{period}, with {gaps}.", versions, period, gaps))];
    let mut state = |fact: String| remarks.push(Remark::fact(fact));
    if coverage.truncated_states > 0 {
        state(format!("The history of {} starts after its first version.", count(coverage.truncated_states, "state")));
    }
    if coverage.unreadable_versions > 0 {
        state(format!("{} could not be read.", count(coverage.unreadable_versions, "version")));
    }
    coverage.source_limits.iter().for_each(|limit| state(limit.to_string()));
    let (nameless, unlogged) = (coverage.versions_without_actor, coverage.runs_without_log);
    if nameless > 0 {
        state(format!("{} {} no known writer.", count(nameless, "version"), has_or_have(nameless)));
    }
    if unlogged > 0 {
        let (runs, has) = (count(coverage.runs, "run"), has_or_have(unlogged));
        state(format!("{unlogged} of {runs} {has} no log, so a failure in such a run can be missed."));
    } else if coverage.runs > 0 {
        state("Every run has a log.".into());
    }
    if !coverage.unfinished_logs.is_empty() {
        state(format!(
            "In {}, a change began, and the log does not say how it ended. The run was stopped, or the log lacks its errors.",
            some_of(&coverage.unfinished_logs, LISTED)
        ));
    }
    if coverage.plans > 0 {
        state(format!("Read {}.", count(coverage.plans, "plan")));
    }
    remarks.extend(cloudtrail_remarks(coverage));
    if coverage.unused_evidence > 0 {
        let fact = format!("{} of evidence could not be used.", count(coverage.unused_evidence, "piece"));
        remarks.push(Remark::new(fact, "`tfhist evidence list` says why."));
    }
    if coverage.unread_log_lines > 0 {
        let fact = format!("{} of the logs could not be read.", count(coverage.unread_log_lines, "line"));
        remarks.push(Remark::new(fact, "`tfhist evidence list` says where."));
    }
    if coverage.ignored_findings > 0 {
        remarks.push(Remark::fact(format!("Ignore rules silenced {}.", count(coverage.ignored_findings, "finding"))));
    }
    if coverage.hidden_findings > 0 {
        remarks.push(Remark::new(
            format!("Not listed: {}.", count(coverage.hidden_findings, "possible finding")),
            "Add --all.",
        ));
    }
    remarks.extend(coverage_warnings(coverage));
    remarks
}

fn cloudtrail_remarks(coverage: &Coverage) -> Vec<Remark> {
    let (events, has_gaps) = (coverage.cloudtrail_events, !coverage.cloudtrail_gaps.is_empty());
    if coverage.has_no_cloudtrail() && !has_gaps {
        return vec![Remark::fact(match coverage.plans {
            0 => "With no plans and no CloudTrail, changes made outside Terraform can be missed.",
            _ => "With no CloudTrail, nothing says who changed things outside Terraform.",
        })];
    }
    let mut remarks = Vec::new();
    if events > 0 || !has_gaps {
        let period = span(coverage.cloudtrail_from, coverage.cloudtrail_to);
        remarks.push(Remark::fact(text!("CloudTrail has {writes}{period}.", writes = count(events, "write"), period)));
    }
    if events == 0 && !has_gaps && coverage.runs > 0 {
        remarks.push(Remark::fact("It has none of Terraform's own calls either, so check the account and the region."));
    }
    if !coverage.assumed_accounts.is_empty() {
        remarks.push(Remark::fact(format!(
            "A state does not name its AWS account. tfhist assumed that it is {}, whose CloudTrail it has.",
            some_of(&coverage.assumed_accounts, LISTED)
        )));
    }
    remarks.extend(gap_remarks(&coverage.cloudtrail_gaps));
    if coverage.plans == 0 {
        remarks.push(Remark::fact("With no plans, drift that CloudTrail does not show can be missed."));
    }
    remarks
}

fn gap_remarks(gaps: &[TrailGap]) -> Vec<Remark> {
    let mut gaps: Vec<&TrailGap> = gaps.iter().collect();
    gaps.order_by_key(|gap| (gap.reason == ObstacleKind::TooOld, gap.reason, &gap.detail, *gap));
    gaps.dedup();
    let mut remarks = Vec::new();
    for alike in gaps[..gaps.len().min(LISTED)].chunk_by(|a, b| (a.reason, &a.detail) == (b.reason, &b.detail)) {
        let facts = Text::paragraph(alike.iter().map(|gap| missing_trail(gap)));
        remarks.push(Remark::new(facts, remedy_for_gap(alike[0].reason, &alike[0].detail)));
    }
    if gaps.len() > LISTED {
        remarks.push(Remark::new(
            format!("Not listed: {}.", count(gaps.len() - LISTED, "more gap")),
            "--format json has them.",
        ));
    }
    if !gaps.is_empty() {
        remarks.push(Remark::fact(
            "Where CloudTrail is missing, a change outside Terraform can be missed, or have no known author.",
        ));
    }
    remarks
}

fn missing_trail(gap: &TrailGap) -> Text {
    let account = gap.account.as_ref().map(|account| format!(" of account {account}"));
    let region = gap.region.as_ref().map(|region| format!(" in {region}"));
    text!(
        "The CloudTrail{account}{region} is missing{period}.",
        account,
        region,
        period = span(Some(gap.from), Some(gap.to))
    )
}

/// The cause of a gap in CloudTrail, and what to do about it.
pub fn remedy_for_gap(kind: ObstacleKind, detail: &str) -> Text {
    let again = Command::new(&["tfhist", "evidence", "fetch", "cloudtrail"]);
    match kind {
        ObstacleKind::TooOld => {
            "CloudTrail's event history has only 90 days. For older events, add a trail's files with \
            `tfhist evidence add s3://BUCKET/AWSLogs/ACCOUNT/CloudTrail/REGION/`."
                .into()
        }
        ObstacleKind::Denied if !detail.is_empty() => {
            text!("Access was denied: {detail}. Then run {again}.", detail, again)
        }
        ObstacleKind::Denied => text!("Access was denied. Allow cloudtrail:LookupEvents, and run {again}.", again),
        ObstacleKind::Budget => {
            text!("The look-up stopped at its budget of {detail}. Run {again} to go on from there.", detail, again)
        }
        ObstacleKind::OtherAccount => text!(
            "The credentials are for account {detail}. Run {again} with the --profile or --role-arn of the resources' account.",
            detail,
            again
        ),
        ObstacleKind::UnknownAccount => text!(
            "The look-up found nothing, and STS did not say which account the credentials are for ({detail}). Allow access to \
             STS, and run {again}.",
            detail,
            again
        ),
        ObstacleKind::Failed => text!("The look-up failed: {detail}. Run {again} to try again.", detail, again),
        ObstacleKind::NotFetched => text!("Run {again} to fetch it.", again),
    }
}

/// It starts with a space, or is empty.
fn span(from: Option<Time>, to: Option<Time>) -> Text {
    match from.zip(to) {
        Some((from, to)) if from.whole_seconds() == to.whole_seconds() => text!(" at {from}", from),
        Some((from, to)) => text!(" from {from} to {to}", from, to),
        None => Text::default(),
    }
}

fn has_or_have(number: usize) -> &'static str {
    if number == 1 { "has" } else { "have" }
}

/// `None` unless the question reaches past the last ingest.
pub fn staleness(freshness: &Freshness) -> Option<Text> {
    let as_of = freshness.as_of.filter(|_| freshness.is_exceeded)?;
    Some(text!(
        "The last ingest{state} was {age}, at {as_of}. `tfhist ingest` fetches what is newer.",
        state = freshness.state.as_ref().map(|state| format!(" of {state}")),
        age = ago(as_of),
        as_of
    ))
}

/// "2 runs with no log"
pub fn number_of_spots(kind: BlindSpotKind, number: usize) -> String {
    match kind {
        BlindSpotKind::Gap => count(number, "gap"),
        BlindSpotKind::Purged => count(number, "purged version"),
        BlindSpotKind::Unreadable => count(number, "unreadable version"),
        BlindSpotKind::LateStart => format!("{} with no known beginning", count(number, "state")),
        BlindSpotKind::RunWithoutLog => format!("{} with no log", count(number, "run")),
    }
}

pub fn what_is_missing(excerpt: &Excerpt, spot: &BlindSpot) -> String {
    if let Some(run) = spot.run.map(|index| &excerpt.runs[index]) {
        let what = run.operation.as_ref().map_or(String::new(), |operation| format!(" ({operation})"));
        return format!("A run by {}{what} has no log.", run.actor.as_deref().unwrap_or("an unknown actor"));
    }
    let (history, first, last) = (&excerpt.history, spot.versions[0], spot.versions[spot.versions.len() - 1]);
    let (version, id) = (&history.versions[first], history.short_id(first));
    match (spot.kind, version.header.serial) {
        (BlindSpotKind::Gap, _) => {
            format!(
                "Between versions {id} and {}, {}.",
                history.short_id(last),
                cause_of_gap(&Vec::from_iter(first.through(last).map(|at| history.versions[at].clone())))
            )
        }
        (BlindSpotKind::Purged, _) => {
            let was_current = version.departure.is_some_and(|departure| departure.manner == Leaving::Withdrawn);
            let when = if was_current { " while it was the current version" } else { "" };
            let copy = if version.is_readable() { " The database still has its content." } else { "" };
            format!("Version {id} was deleted from the source{when}.{copy}")
        }
        (BlindSpotKind::LateStart, Some(serial)) => {
            format!("The oldest known version, {id}, has serial {serial}. Earlier changes are not known.")
        }
        (BlindSpotKind::LateStart, None) => {
            format!("The oldest known version, {id}, has no known serial. There may have been earlier versions.")
        }
        (BlindSpotKind::Unreadable | BlindSpotKind::RunWithoutLog, _) => {
            let reason = version.detail.as_deref().unwrap_or(version.status.as_str());
            format!("Version {id} could not be read: {}.", reason.trim_end_matches('.'))
        }
    }
}

/// `versions` run from the readable one before the gap to the readable one after it.
fn cause_of_gap(versions: &[Version]) -> String {
    let (earlier, later) = (&versions[0], &versions[versions.len() - 1]);
    let between = &versions[1..versions.len() - 1];
    let mut causes = Vec::new();
    if between.iter().any(Version::is_wiped) {
        causes.push("the state was deleted or emptied".to_owned());
    }
    if between.iter().any(|version| !version.is_wiped()) {
        causes.push("there are versions that could not be read".to_owned());
    }
    if !later.shares_lineage(earlier) {
        causes.push("a state with another lineage took its place".to_owned());
    }
    if let Some((from, to)) = earlier.header.serial.zip(later.header.serial)
        && later.serial_step(earlier).is_some_and(|step| step > between.len() as i128 + 1)
    {
        causes.push(format!("the serial jumps from {from} to {to}, so versions are probably missing"));
    }
    if causes.is_empty() && earlier.is_purged() {
        causes.push("the earlier one was deleted from the source, so the later one does not build on it".to_owned());
    }
    if causes.is_empty() {
        causes.push("versions may be missing".to_owned());
    }
    causes.join(", and ")
}
