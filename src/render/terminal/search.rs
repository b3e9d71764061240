//! `search`: whole values first, and in each half the states before the evidence.

use std::rc::Rc;

use super::links::{Link, Spot, View};
use super::screen::{BOLD, CYAN, DIM, GREEN, PLAIN, Screen, YELLOW};
use crate::evidence::short_commit;
use crate::history::{EvidenceMatch, History, Needle, StateName};
use crate::query::{RunField, RunMatch, SearchAnswer, StateMatch};
use crate::sentence::{Command, text};
use crate::store::Position;
use crate::terraform::{Address, Path, Value};
use crate::text::{count, shorten, some_of};

/// How much of a long value is shown before the match.
const CONTEXT: usize = 20;
/// A busy trail can name one value in thousands of calls.
const EVIDENCE_SHOWN: usize = 30;

impl Screen {
    pub fn search(&mut self, answer: &SearchAnswer, needle: &Needle) {
        let SearchAnswer { matches, in_evidence, .. } = answer;
        let view = SearchView { needle, names_states: answer.states > 1 };
        let (whole, partial) = matches.split_at(matches.partition_point(|found| found.is_whole));
        let (whole_in_evidence, partial_in_evidence) =
            in_evidence.split_at(in_evidence.partition_point(|(_, found)| found.whole));
        view.in_states(self, whole);
        view.in_evidence(self, "Only in plans, logs or CloudTrail:", whole_in_evidence);
        if whole.len() + whole_in_evidence.len() > 0 && !partial.is_empty() {
            self.gap();
            self.paragraph(0, CYAN, "As a part of a longer value:");
        }
        view.in_states(self, partial);
        view.in_evidence(self, "Only in plans, logs or CloudTrail, as a part of a longer value:", partial_in_evidence);
        view.in_runs(self, &answer.in_runs);
        if answer.dropped_digits > 0 {
            self.gap();
            self.hint(format!(
                "Not shown: {} with these digits inside a longer word; {}.",
                count(answer.dropped_digits, "value"),
                self.way_to_the_rest()
            ));
        }
        if matches.is_empty() && in_evidence.is_empty() && answer.in_runs.is_empty() {
            self.gap();
            self.say(text!(
                "No value, commit or person has that text in {states}, or in the evidence. {unsearched} and unread versions \
                 are not searched.",
                states = count(answer.states, "state"),
                unsearched = self.way_to_more("Addresses, secrets", "Secrets")
            ));
        }
    }

    pub fn named_resources(&mut self, resources: &[(Rc<History>, Address, Position)]) {
        if !resources.is_empty() {
            self.paragraph(0, CYAN, "In the names of resources:");
        }
        for (history, address, at) in resources {
            self.link(|| Some(Link::to_resource(history, *at, address)));
            self.line(2, &[(PLAIN, address), (DIM, &format!("  in {}", history.unique_name()))]);
        }
        self.gap();
    }
}

struct SearchView<'v> {
    needle: &'v Needle,
    names_states: bool,
}

impl SearchView<'_> {
    fn in_runs(&self, screen: &mut Screen, matches: &[RunMatch]) {
        let Some(first) = matches.first() else { return };
        screen.gap();
        screen.paragraph(0, CYAN, "In commits and people:");
        for RunMatch { state, time, field, value, short_id, address, .. } in matches.iter().take(EVIDENCE_SHOWN) {
            let what = match field {
                RunField::Commit => format!("a run of commit {}", short_commit(value)),
                RunField::PullRequest => format!("a run of {value}"),
                RunField::TriggeredBy | RunField::Actor => format!("a run by {value}"),
                RunField::ApprovedBy => format!("a run that {value} approved"),
                RunField::Caller => format!("a call by {value} about {}", address.as_ref().map_or("", Address::as_str)),
            };
            screen.link(|| match (short_id, address) {
                (Some(id), _) => Some(Link {
                    view: View::Version(Spot { state: Some(state.clone()), version: id.clone() }),
                    state: state.row,
                    time: Some(*time),
                }),
                (None, address) => Some(Link::to_trace(state, address.as_ref()?, None, Some(*time))),
            });
            let (version, place) = (
                short_id.as_ref().map(|id| format!("  {id}")),
                self.names_states.then(|| format!("  in {}", state.unique())),
            );
            screen.hanging(2, 6, &[(PLAIN, time), (PLAIN, &format!("  {what}")), (YELLOW, &version), (DIM, &place)]);
        }
        if matches.len() > EVIDENCE_SHOWN {
            screen.hint(format!(
                "Not shown: {}; {}.",
                count(matches.len() - EVIDENCE_SHOWN, "older one"),
                screen.way_to_the_rest()
            ));
        }
        match first.field {
            RunField::Commit => {
                screen.command("Next: ", &Command::new(&["tfhist", "log", "-p", "--commit", &first.value]))
            }
            RunField::TriggeredBy | RunField::Actor | RunField::Caller => {
                screen.command("Next: ", &Command::new(&["tfhist", "log", "--actor", &first.value]))
            }
            RunField::PullRequest | RunField::ApprovedBy => {}
        }
    }

    fn heading(&self, screen: &mut Screen, subject: &str, state: Option<&StateName>) {
        let place = state.filter(|_| self.names_states).map(|state| format!("  in {}", state.unique()));
        screen.line(0, &[(BOLD, &subject), (DIM, &place)]);
    }

    fn value(&self, screen: &mut Screen, attribute: &Path, value: &Value) {
        let (text, limit) = (value.to_string(), screen.value_limit());
        let place = self.needle.find(&text).filter(|at| *at > limit / 2 && text.len() > limit);
        let start = place.map_or(0, |at| text.floor_char_boundary(at - CONTEXT));
        let value = format!("{}{}", if start > 0 { "…" } else { "" }, shorten(&text[start..], limit));
        screen.hanging(2, 6, &[(PLAIN, &format!("{attribute} = {value}"))]);
    }

    fn in_states(&self, screen: &mut Screen, matches: &[StateMatch]) {
        for group in
            matches.chunk_by(|a, b| (a.history.state.row, &a.found.address) == (b.history.state.row, &b.found.address))
        {
            self.heading(screen, group[0].found.address.as_str(), Some(&group[0].history.name));
            for StateMatch { history, found, .. } in group {
                screen.link(|| Some(Link::to_resource(history, found.from, &found.address)));
                self.value(screen, &found.attribute, &found.value);
                let from = text!(
                    "{time} ({id}) to ",
                    time = history.versions[found.from].time,
                    id = history.short_id(found.from)
                );
                let (style, until) = found.until.map_or((GREEN, "now".into()), |until| {
                    let cause = if until.at > found.from {
                        history.short_id(until.at)
                    } else {
                        "deleted from the source".into()
                    };
                    (DIM, text!("{time} ({cause})", time = until.time, cause))
                });
                screen.line(4, &[(DIM, &from), (style, &until)]);
            }
        }
    }

    fn in_evidence(&self, screen: &mut Screen, heading: &'static str, matches: &[(Option<StateName>, EvidenceMatch)]) {
        if !matches.is_empty() {
            screen.gap();
            screen.paragraph(0, CYAN, heading);
        }
        let hidden = matches.len().saturating_sub(EVIDENCE_SHOWN);
        for (state, found) in &matches[hidden..] {
            let subject = match (&found.address, &found.candidates[..]) {
                (Some(address), _) => address.to_string(),
                (None, []) => "(no known resource)".into(),
                (None, candidates) => format!("A call that names {}", some_of(candidates, 3)),
            };
            self.heading(screen, &subject, state.as_ref());
            self.value(screen, &found.attribute, &found.value);
            let time = found.time.map_or("no time".into(), |time| text!("{time}", time));
            screen.line(
                4,
                &[(DIM, &time), (PLAIN, &format!("  {}", found.note)), (DIM, &format!("  [{}]", found.source))],
            );
        }
        if hidden > 0 {
            screen.hint(format!("Not shown: {hidden} older ones. Add --until, or use --format json."));
        }
    }
}
