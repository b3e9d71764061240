//! An answer about many findings in one line. It claims no more than was seen, and every format puts the coverage beside it.

use super::coverage::number_of_spots;
use super::phrases::{ago, when};
use super::story::{Voice, title};
use crate::diagnose::{BlindSpotKind, Coverage, Finding, FindingStatus, Kind, Severity, Standing};
use crate::query::{AuditReport, FindingsAnswer, StatusAnswer};
use crate::sentence::{Text, text};
use crate::sorting::Sorting;
use crate::text::{count, some_of};
use crate::time::{Time, describe_duration};

const LISTED: usize = 3;

/// "3 findings: 1 open, 2 resolved."
fn tally(mut standings: Vec<Standing>) -> String {
    standings.order();
    let parts: Vec<String> =
        standings.chunk_by(|a, b| a == b).map(|same| format!("{} {}", same.len(), same[0])).collect();
    format!("{}: {}.", count(standings.len(), "finding"), parts.join(", "))
}

fn need_attention(findings: usize) -> String {
    format!("{} {} attention", count(findings, "finding"), if findings == 1 { "needs" } else { "need" })
}

pub fn verdict_on_findings(answer: &FindingsAnswer) -> String {
    match (answer.standings.is_empty(), answer.hidden.len()) {
        (false, _) => tally(answer.standings.clone()),
        (true, 0) => "No findings in what could be seen.".into(),
        (true, hidden) => format!("Nothing is proven, but --all lists {}.", count(hidden, "possible finding")),
    }
}

pub fn verdict_on_status(answer: &StatusAnswer) -> String {
    let pressing = answer.findings.iter().filter(|finding| finding.needs_attention()).count();
    let states = answer.states.iter().filter(|state| state.needs_attention).count();
    let all = count(answer.states.len(), "state");
    match (pressing, states) {
        (0, 0) => format!("Nothing needs attention in what could be seen of {all}."),
        (0, _) => format!("No finding needs attention, but look at {states} of {all}."),
        _ if answer.states.len() == 1 => format!("{}.", need_attention(pressing)),
        _ => format!("{}. Look at {states} of {all}.", need_attention(pressing)),
    }
}

/// What a calm status must not be read without.
pub fn limits_of_status(answer: &StatusAnswer) -> Text {
    let readings: Vec<Time> = answer.states.iter().filter_map(|state| state.overview.reality_read).collect();
    let mut limits = match (answer.states.len() - readings.len(), readings.iter().min()) {
        (0, Some(only)) if readings.len() == 1 => Text::words(format!("A refresh last read reality {}.", ago(*only))),
        (0, Some(oldest)) => Text::words(format!("The oldest of the states' last refreshes was {}.", ago(*oldest))),
        (_, None) => "No plan or log shows a refresh.".into(),
        (unread, _) => Text::words(format!("No plan or log shows a refresh of {}.", count(unread, "state"))),
    };
    match answer.cloudtrail_until {
        Some(last) => limits.then(format!("CloudTrail's last call was {}.", ago(last))),
        None => limits.then("With no CloudTrail, a change in the console can be missed."),
    }
    if !answer.hidden.is_empty() {
        limits.then(text!(
            "`tfhist diagnose --all` also lists {hidden}.",
            hidden = count(answer.hidden.len(), "possible finding")
        ));
    }
    limits
}

/// With no lock to prove it, a lost database is only a possible finding, and must not pass unnamed for that.
pub fn hidden_dangers(hidden: &[Finding]) -> Vec<Text> {
    let dangers = [
        (Kind::Forgotten, "may have left the state without being destroyed"),
        (Kind::ManagedTwice, "may be managed by two states at once"),
    ];
    let mut warnings = Vec::new();
    for (kind, danger) in dangers {
        let is_grave = |finding: &&Finding| {
            let is_open = finding.status == FindingStatus::Open && !finding.is_acknowledged();
            finding.kind == kind && finding.severity == Severity::High && is_open
        };
        let addresses = some_of(hidden.iter().filter(is_grave).flat_map(|finding| &finding.addresses), LISTED);
        if !addresses.is_empty() {
            warnings.push(text!(
                "{addresses} {danger}. Run `tfhist diagnose --all` before you apply.",
                addresses,
                danger
            ));
        }
    }
    warnings
}

/// A report's answer. It has no command, since its reader may have no tfhist.
pub struct Verdict {
    /// That of the most pressing finding.
    pub standing: Option<Standing>,
    pub headline: String,
    pub detail: Text,
}

impl Verdict {
    pub fn of(report: &AuditReport, voice: &Voice) -> Self {
        let standings: Vec<Standing> = report.findings.iter().map(Finding::standing).collect();
        let standing = standings.iter().min().copied();
        let alike = standings.iter().filter(|other| Some(**other) == standing).count();
        let pressing = report.findings.iter().filter(|finding| finding.needs_attention()).count();
        let first = count(alike, "finding");
        let headline = match (standing, report.subject()) {
            (Some(standing), Some(finding)) => format!("{}: {standing}", title(finding)),
            (None, _) if report.coverage.versions == 0 => "No versions to look at in this period".into(),
            (None, _) => "No findings in what could be seen".into(),
            _ if pressing > 0 => need_attention(pressing),
            (Some(Standing::Possible), _) => format!("{first} to confirm or dismiss"),
            (Some(Standing::Acknowledged), _) => format!("{first} acknowledged, but not resolved"),
            _ => format!("{first}, {}", if alike == 1 { "resolved" } else { "all resolved" }),
        };
        let mut detail = match report.subject() {
            Some(finding) => Text::paragraph([voice.tell(finding).summary(), course_of(finding)]),
            None if pressing > 0 || alike < standings.len() => tally(standings).into(),
            None => "Where there is no evidence, the state may still differ from reality. See the coverage.".into(),
        };
        let left_out = [
            (report.coverage.hidden_findings, "possible finding"),
            (report.coverage.ignored_findings, "ignored finding"),
            (report.other_findings, "other finding"),
        ];
        let left_out: Vec<_> =
            left_out.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun)).collect();
        if !left_out.is_empty() {
            detail.then(format!("Not listed: {}.", left_out.join(", ")));
        }
        if report.question.period.until.is_some() && standing.is_some() {
            detail.then("Each status is the one at the last ingest, not at the end of the period.");
        }
        Self { standing, headline, detail }
    }
}

/// For a post-mortem: when it began, how long it lasted, and the pull request that caused it.
fn course_of(finding: &Finding) -> Text {
    let mut course = text!("It began {when}.", when = when(finding.began));
    course.then(match finding.began.latest.zip(finding.ended.latest) {
        Some((began, ended)) => {
            let bound =
                if finding.began.earliest == finding.began.latest && finding.ended.earliest == finding.ended.latest {
                    ""
                } else {
                    "about "
                };
            format!("It lasted {bound}{}.", describe_duration((ended - began).max(0)))
        }
        None if finding.status == FindingStatus::Open => "It had not ended at the last ingest.".into(),
        None => "Nothing shows when it ended.".into(),
    });
    course.then(finding.provenance.in_words().map(|words| format!("The run that caused it: {words}.")));
    course
}

/// Whether a report's list of changes is complete, said no more firmly than the evidence allows.
pub struct Completeness {
    pub headline: String,
    /// What else limits the list, a sentence or two each.
    pub limits: Vec<Text>,
}

impl Completeness {
    pub fn of(report: &AuditReport) -> Self {
        let mut kinds: Vec<BlindSpotKind> = report.blind_spots().map(|(_, spot)| spot.kind).collect();
        kinds.order();
        let mut spots: Vec<String> =
            kinds.chunk_by(|a, b| a == b).map(|same| number_of_spots(same[0], same.len())).collect();
        spots.extend(
            (!report.removals.is_empty())
                .then(|| format!("{} from the database", count(report.removals.len(), "removal"))),
        );
        let headline = if !spots.is_empty() {
            format!("The list of changes may be incomplete: {}.", spots.join(", "))
        } else if report.versions().next().is_none() {
            "No version was written in this period, up to the last ingest.".to_owned()
        } else {
            "The history has no gaps, and every known run has a log.".to_owned()
        };
        let mut limits = vec![outside_terraform(&report.coverage).into()];
        if report.unlisted_possible_changes > 0 {
            let changes = count(report.unlisted_possible_changes, "possible change");
            limits.push(text!("The list leaves out {changes} that the evidence does not prove. Add `--all`.", changes));
        }
        limits.extend(report.coverage.source_limits.iter().map(|limit| Text::from(*limit)));
        limits.extend(commits_and_approvers(report));
        if let Some(time) =
            report.freshness.as_of.filter(|as_of| report.period.until.is_none_or(|until| until > *as_of))
        {
            limits.push(text!("Versions written after the ingest at {time} may be missing.", time));
        }
        Self { headline, limits }
    }
}

fn outside_terraform(coverage: &Coverage) -> &'static str {
    if coverage.cloudtrail_intervals.is_empty() {
        "There is no CloudTrail for this report. A change outside Terraform is listed only if a refresh showed it."
    } else if !coverage.cloudtrail_gaps.is_empty() {
        "CloudTrail is missing for some accounts, regions or times. There, a change outside Terraform is listed only if \
         a refresh showed it."
    } else {
        "A change outside Terraform is listed only if a refresh showed it, or if CloudTrail has a call that tfhist can \
         match to a resource and a value."
    }
}

fn commits_and_approvers(report: &AuditReport) -> Option<Text> {
    let (mut versions, mut commits, mut approvers) = (0, 0, 0);
    for (part, at) in report.versions() {
        let provenance = &part.history.versions[at].writer.provenance;
        versions += 1;
        commits += usize::from(provenance.commit.is_some());
        approvers += usize::from(provenance.approved_by.is_some());
    }
    match (versions, commits + approvers) {
        (0, _) => None,
        (_, 0) => Some(
            "No version has a known commit or approver. `tfhist evidence fetch github OWNER/REPO` gets them from CI."
                .into(),
        ),
        _ => Some(
            format!(
                "The commit is known for {commits} of {}, and the approver for {approvers}.",
                count(versions, "version")
            )
            .into(),
        ),
    }
}
