//! `diagnose` and `status`: findings in full, or one line each.

use anstyle::Style;
use anyhow::Result;
use foldhash::HashMap;

use super::links::{Link, Spot, View};
use super::screen::{BOLD, DIM, GREEN, PLAIN, RED, Screen, YELLOW};
use super::tables::TableRow;
use crate::diagnose::{Finding, Kind, Moment, Severity, Standing};
use crate::query::{FindingsAnswer, StateStatus, StatusAnswer};
use crate::sentence::{Command, text};
use crate::sorting::Sorting;
use crate::text::{count, display_width, printable, shorten};
use crate::words;
use crate::words::{Story, Voice};

/// From this width on, a moment's note hangs beside its time, not below it.
const WIDE: usize = 110;
const LABEL: usize = 11;
const TIME: usize = 22;
/// The column of a finding's line that has its subject.
const SUBJECT: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Fullness {
    /// What is resolved or acknowledged gets one line, and so does the coverage.
    AnswerFirst,
    Everything,
}

const SUMMARY_LINES: usize = 2;

impl Screen {
    pub fn findings(&mut self, answer: &FindingsAnswer, fullness: Fullness, voice: &Voice) -> Result<()> {
        if let Some(actual) = answer.actual.as_ref().filter(|actual| actual.mismatch.is_none()) {
            self.say(words::agreement(actual, voice));
        }
        let is_told_in_full =
            |finding: &&Finding| fullness == Fullness::Everything || finding.standing() < Standing::Acknowledged;
        let (in_full, settled): (Vec<&Finding>, Vec<&Finding>) = answer.findings.iter().partition(is_told_in_full);
        in_full.iter().for_each(|finding| self.finding(&voice.tell(finding)));
        self.settled_findings(&settled, answer.coverage.states > 1, voice);
        self.latest_changes(answer)?;
        self.gap();
        for warning in words::hidden_dangers(&answer.hidden) {
            self.paragraph(0, YELLOW, warning);
        }
        let is_brief = fullness == Fullness::AnswerFirst && !answer.findings.is_empty();
        for warning in words::coverage_warnings(&answer.coverage).iter().filter(|_| is_brief) {
            self.paragraph(0, YELLOW, warning.whole());
        }
        self.paragraph(0, BOLD, words::verdict_on_findings(answer));
        self.hint(if is_brief {
            words::coverage_in_brief(&answer.coverage)
        } else {
            words::coverage_in_full(&answer.coverage)
        });
        if answer.findings.is_empty() && answer.coverage.has_no_evidence() {
            self.say(
                "Versions alone cannot show what was real. `tfhist investigate` fetches CloudTrail and CI logs, and \
                 `tfhist evidence add PATH` adds plans and logs that you have.",
            );
        }
        Ok(())
    }

    fn settled_findings(&mut self, findings: &[&Finding], names_states: bool, voice: &Voice) {
        let Some(first) = findings.first() else { return };
        self.gap();
        let has_acknowledged = findings.iter().any(|finding| finding.standing() == Standing::Acknowledged);
        let heading = if has_acknowledged { "Resolved or acknowledged." } else { "Resolved." };
        self.line(0, &[(GREEN, &heading), (DIM, &text!(" `tfhist diagnose {id}` shows one in full.", id = first.id))]);
        for own in by_state(findings) {
            if names_states {
                self.line(0, &[(BOLD, &own[0].state.unique())]);
            }
            self.finding_lines(&own, voice);
        }
    }

    fn latest_changes(&mut self, answer: &FindingsAnswer) -> Result<()> {
        if !answer.latest_changes.is_empty() {
            self.paragraph(0, BOLD, "The latest changes and deletions:");
        }
        for (history, at) in &answer.latest_changes {
            if answer.coverage.states > 1 {
                self.gap();
                self.line(0, &[(BOLD, &history.unique_name())]);
            }
            self.version("", history, *at);
            self.changed_addresses(4, &history.actions_at(*at)?, None);
        }
        Ok(())
    }

    fn finding(&mut self, story: &Story) {
        let finding = story.finding;
        let standing = finding.standing();
        let standing_style = match standing {
            Standing::Open => RED,
            Standing::Unknown | Standing::Possible => YELLOW,
            Standing::Acknowledged | Standing::Resolved => GREEN,
        };
        let (severity, kind) =
            (finding.severity.as_str().to_uppercase(), format!("  {} ({})  ", finding.kind, finding.confidence));
        // A mismatch lasts only as long as the command, so nothing can refer to it.
        let id = (finding.kind != Kind::Mismatch).then(|| format!("  id {}", finding.id));
        self.gap();
        self.line(
            0,
            &[(colour_of(finding.severity).bold(), &severity), (BOLD, &kind), (standing_style, &standing), (DIM, &id)],
        );
        let subject = finding.address.iter().cloned().chain(finding.attribute.iter().map(ToString::to_string));
        let subject: String = subject.map(|part| part + "  ").collect();
        self.link(|| {
            Some(Link::to_trace(&finding.state, finding.main_address()?, finding.traced_attribute(), finding.time()))
        });
        self.hanging(2, 2, &[(BOLD, &subject), (DIM, &format!("in {}", finding.state.name))]);
        self.paragraph(2, PLAIN, story.summary());
        if finding.began.earliest.zip(finding.began.latest).is_some_and(|(earliest, latest)| earliest != latest) {
            self.paragraph(2, PLAIN, text!("It happened {when}.", when = words::when(finding.began)));
        }
        if let Some(words) = finding.provenance.in_words() {
            self.paragraph(2, PLAIN, format!("The run: {words}."));
        }
        finding.provenance.pipeline.iter().for_each(|url| self.unwrapped("  Its pipeline: ", url));
        self.gap();
        finding.evidence.iter().for_each(|moment| self.moment(story, moment));
        self.gap();
        if let Some(given) = &finding.acknowledgement {
            let lapse = (!finding.is_acknowledged()).then(|| format!(" (lapsed: it was {} then)", given.severity));
            let (by, time, note) = (&given.by, given.time, &given.note);
            self.paragraph(2, PLAIN, text!("Acknowledged by {by} at {time}{lapse}: {note}", by, time, lapse, note));
        }
        story.pressing_advice().iter().for_each(|advice| self.paragraph(2, PLAIN, advice));
        story.would_settle().iter().for_each(|command| self.command("  To check this: ", command));
        story.recover().iter().for_each(|command| self.command("  To recover: ", command));
        story.next().iter().for_each(|command| self.command("  Next: ", command));
    }

    fn moment(&mut self, story: &Story, moment: &Moment) {
        self.link(|| Link::of_moment(story.finding, moment));
        let label = format!("{:<LABEL$}", words::label_word(moment.label));
        let hang = 2 + LABEL + if self.width >= WIDE { TIME } else { 0 };
        let version = moment.version.as_ref().map(|version| match version.serial {
            Some(serial) => format!("{} (serial {serial})  ", version.short),
            None => format!("{}  ", version.short),
        });
        self.hanging(
            2,
            hang,
            &[
                (BOLD, &label),
                (PLAIN, &moment.time),
                (PLAIN, &"  "),
                (YELLOW, &version),
                (PLAIN, &story.moment(moment)),
            ],
        );
        moment.source.iter().for_each(|source| self.paragraph(hang, DIM, source));
    }

    /// One line each, with as many of its details as fit.
    fn finding_lines(&mut self, findings: &[&Finding], voice: &Voice) {
        let row = |finding: &&Finding| {
            let mut subject = words::subject(finding);
            if !matches!(finding.standing(), Standing::Open | Standing::Resolved) {
                subject = format!("{subject} ({})", finding.standing());
            }
            let cells = vec![
                format!("{:<6}", finding.severity.as_str().to_uppercase()),
                finding.id.clone(),
                finding.kind.to_string(),
                subject,
            ];
            TableRow { style: if finding.needs_attention() { colour_of(finding.severity) } else { PLAIN }, cells }
        };
        let mut rows: Vec<TableRow> = findings.iter().map(row).collect();
        if rows.is_empty() {
            return;
        }
        let room = self.room_for_column(2, &rows, SUBJECT);
        for (TableRow { cells, .. }, finding) in rows.iter_mut().zip(findings) {
            let who = finding.caused_by.as_ref().map(|actor| format!("by {actor}"));
            for detail in [voice.tell(finding).gist(), finding.time().map(words::ago), who].into_iter().flatten() {
                let longer = format!("{}  {detail}", cells[SUBJECT]);
                if display_width(&printable(&longer)) <= room {
                    cells[SUBJECT] = longer;
                }
            }
            cells[SUBJECT] = cells[SUBJECT].trim_start().to_owned();
        }
        self.link(|| Some(Link::to_finding(findings[0])));
        self.table_with_notes(2, &rows, SUBJECT, |screen, index| {
            if screen.is_browsed() {
                let summary = voice.spell(&voice.tell(findings[index]).summary());
                screen.paragraph(4, DIM, shorten(&summary, SUMMARY_LINES * (screen.width - 8)).into_owned());
            }
            screen.link(|| findings.get(index + 1).map(|next| Link::to_finding(next)))
        });
    }

    pub fn status(&mut self, answer: &StatusAnswer, voice: &Voice) {
        let mut states: Vec<&StateStatus> =
            answer.states.iter().filter(|state| state.needs_attention || state.open_findings > 0).collect();
        let is_calm = states.iter().all(|state| !state.needs_attention);
        self.paragraph(0, if is_calm { GREEN.bold() } else { BOLD }, words::verdict_on_status(answer));
        let is_of = |finding: &Finding, state: &StateStatus| {
            let is_told_here = finding.other_state_id.as_ref() == Some(&state.name.url)
                && answer.states.iter().all(|own| own.name.row != finding.state.row);
            finding.state.row == state.name.row || is_told_here
        };
        states.order_by_cached_key(|state| {
            answer.findings.iter().position(|finding| is_of(finding, state)).unwrap_or(usize::MAX)
        });
        if let ([only], []) = (&answer.states[..], &states[..]) {
            states.push(only);
        }
        self.gap();
        for state in states {
            self.link(|| Some(link_to_state(state)));
            self.line(0, &[(BOLD, &state.name.unique()), (DIM, &format!("  {}", words::last_apply(&state.overview)))]);
            self.finding_lines(&Vec::from_iter(answer.findings.iter().filter(|finding| is_of(finding, state))), voice);
            words::troubles_of_state(state).iter().for_each(|trouble| self.paragraph(2, YELLOW, trouble));
        }
        self.gap();
        words::hidden_dangers(&answer.hidden).iter().for_each(|warning| self.paragraph(0, YELLOW, warning));
        self.hint(words::limits_of_status(answer));
        if self.is_browsed() {
            self.gap();
            self.finding_lines(&Vec::from_iter(&answer.hidden), voice);
        } else if let Some(first) = answer.findings.first() {
            self.command("Next: ", &Command::new(&["tfhist", "diagnose", &first.id]));
        }
    }

    /// Every state, whether it needs attention or not.
    pub fn state_list(&mut self, answer: &StatusAnswer) {
        for state in &answer.states {
            let findings =
                (state.open_findings > 0).then(|| format!("  {}", count(state.open_findings, "open finding")));
            self.link(|| Some(link_to_state(state)));
            self.line(
                0,
                &[
                    (BOLD, &state.name.unique()),
                    (RED, &findings),
                    (DIM, &format!("  {}", words::last_apply(&state.overview))),
                ],
            );
        }
    }
}

fn link_to_state(state: &StateStatus) -> Link {
    Link { view: View::Resource(Spot::latest(Some(state.name.clone())), None), state: state.name.row, time: None }
}

fn colour_of(severity: Severity) -> Style {
    match severity {
        Severity::High => RED,
        Severity::Medium => YELLOW,
        Severity::Low => PLAIN,
    }
}

/// The states come in the order of their first findings.
fn by_state<'f>(findings: &[&'f Finding]) -> Vec<Vec<&'f Finding>> {
    let (mut groups, mut places) = (Vec::<Vec<&Finding>>::new(), HashMap::<i64, usize>::default());
    for finding in findings {
        let place = *places.entry(finding.state.row).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(finding);
    }
    groups
}
