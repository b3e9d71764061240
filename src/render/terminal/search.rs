//! `search`: whole values first, and in each half the states before the evidence.

use super::screen::{BOLD, CYAN, DIM, GREEN, PLAIN, Screen};
use crate::history::{EvidenceMatch, Needle, StateName};
use crate::query::{SearchAnswer, StateMatch};
use crate::sentence::text;
use crate::terraform::{Path, Value};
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
        if answer.dropped_digits > 0 {
            self.gap();
            self.hint(format!(
                "Not shown: {} with these digits inside a longer word; JSON has them.",
                count(answer.dropped_digits, "value")
            ));
        }
        if matches.is_empty() && in_evidence.is_empty() {
            self.say(text!(
                "No value holds that text in {states}, or in the evidence. Addresses, people, secrets and unread versions are \
                 not searched. For what a person did, run `tfhist log --actor NAME`.",
                states = count(answer.states, "state")
            ));
        }
    }
}

struct SearchView<'v> {
    needle: &'v Needle,
    names_states: bool,
}

impl SearchView<'_> {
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
