//! Where, and during which span, a piece of text appeared: in the states, and else in the evidence.

use std::rc::Rc;

use anyhow::Result;
use serde::Serialize;

use super::inquiry::{Cut, Freshness, Inquiry};
use super::log::SHORTEST_COMMIT;
use crate::evidence::{Provenance, is_same_commit, short_commit};
use crate::history::{EvidenceMatch, History, InStates, Match, Needle, StateName, search_events, search_pieces};
use crate::sorting::Sorting;
use crate::store::{Position, State};
use crate::terraform::Address;
use crate::text::named_enum;
use crate::time::{Period, Time};

pub struct SearchQuestion {
    pub text: String,
    pub needle: Needle,
    pub period: Period,
    pub limit: Option<usize>,
    /// If a number is a whole value somewhere, the ids that happen to have its digits are not what a person meant.
    pub drops_digits_in_words: bool,
}

/// In each list, whole values come first.
pub struct SearchAnswer<'a> {
    pub matches: Vec<StateMatch<'a>>,
    pub cut: Option<Cut>,
    /// Each with its state, if that is known.
    pub in_evidence: Vec<(Option<StateName>, EvidenceMatch)>,
    pub cut_in_evidence: Option<Cut>,
    /// The runs and the calls from outside whose commit or people have the text. Newest first.
    pub in_runs: Vec<RunMatch>,
    pub cut_in_runs: Option<Cut>,
    pub dropped_digits: usize,
    pub states: usize,
    pub freshness: Freshness,
}

pub struct StateMatch<'a> {
    pub history: Rc<History<'a>>,
    pub found: Match,
    pub is_whole: bool,
}

#[derive(Serialize)]
pub struct RunMatch {
    #[serde(flatten)]
    pub state: StateName,
    pub time: Time,
    pub field: RunField,
    pub value: String,
    /// The run's last version.
    pub version_id: Option<String>,
    #[serde(skip)]
    pub short_id: Option<String>,
    /// Of a call.
    pub address: Option<Address>,
}

named_enum!(RunField {
    Commit = "commit", PullRequest = "pull_request", TriggeredBy = "triggered_by", Actor = "actor", ApprovedBy = "approved_by", Caller = "caller",
});

/// Less would be in every other name and commit.
const SHORTEST_NAME: usize = 3;

impl<'a> Inquiry<'a> {
    /// The resources whose addresses have the text, each at the last version that changed it.
    pub fn resources_named(&self, text: &str, limit: usize) -> Result<Vec<(Rc<History<'a>>, Address, Position)>> {
        let (states, mut found) = (self.holding(None)?, Vec::new());
        for (row, object) in self.store().objects_with_text_in_address(text)? {
            let Some(state) = states.iter().find(|state| state.row == row) else { continue };
            let history = self.history(state)?;
            let last = history.revisions_with(&object)?.into_iter().max();
            found.extend(last.map(|at| (history, object.address, at)));
            if found.len() == limit {
                break;
            }
        }
        Ok(found)
    }

    pub fn search(&self, question: &SearchQuestion) -> Result<SearchAnswer<'a>> {
        let (states, needle, period) = (self.holding(None)?, &question.needle, question.period);
        let (mut matches, mut known) = (Vec::new(), InStates::default());
        let clean = self.store().states_without(&[needle.probe])?;
        let suspects: Vec<&State> = states.iter().filter(|state| !clean.contains(&state.row)).collect();
        for state in &suspects {
            let history = self.history(state)?;
            for found in history.search(needle)? {
                if period.overlaps(Some(history.versions[found.from].time), found.until.map(|until| until.time - 1)) {
                    known.add(state.row, &found.address, &found.value);
                    matches.push(StateMatch {
                        history: history.clone(),
                        is_whole: needle.is_all_of(&found.value),
                        found,
                    });
                }
            }
        }
        let mut in_evidence = self.search_evidence(&states, &suspects, question, &known)?;

        let all = matches.len() + in_evidence.len();
        let has_whole_value = matches.iter().any(|found| found.is_whole) || in_evidence.iter().any(|found| found.whole);
        if question.drops_digits_in_words && has_whole_value {
            matches.retain(|found| !needle.is_only_digits_of(&found.found.value));
            in_evidence.retain(|found| !needle.is_only_digits_of(&found.value));
        }
        let dropped_digits = all - matches.len() - in_evidence.len();

        let (cut, cut_in_evidence) =
            (Cut::of(matches.len(), question.limit), Cut::of(in_evidence.len(), question.limit));
        matches = best(matches, cut, |own| (own.is_whole, own.history.versions[own.found.from].time));
        matches.order_by_key(|found| !found.is_whole);
        in_evidence = best(in_evidence, cut_in_evidence, |found| (found.whole, found.time));
        in_evidence.order_by_key(|found| (!found.whole, found.time));
        let mut named = Vec::new();
        for found in in_evidence {
            let state = states.iter().find(|state| Some(state.row) == found.state);
            named.push((state.map(|state| self.catalogue.name_of(state)).transpose()?, found));
        }
        let mut in_runs = self.search_runs(&states, question)?;
        let cut_in_runs = Cut::of(in_runs.len(), question.limit);
        in_runs.truncate(question.limit.unwrap_or(usize::MAX));
        let freshness = Freshness::of(&states, period.until);
        Ok(SearchAnswer {
            matches,
            cut,
            in_evidence: named,
            cut_in_evidence,
            in_runs,
            cut_in_runs,
            dropped_digits,
            states: states.len(),
            freshness,
        })
    }

    fn search_runs(
        &self,
        states: &[State],
        SearchQuestion { text, needle, period, .. }: &SearchQuestion,
    ) -> Result<Vec<RunMatch>> {
        let mut matches = Vec::new();
        let suspects = if text.len() < SHORTEST_NAME {
            Vec::new()
        } else {
            self.store().states_with_run_about(short_commit(text))?
        };
        for state in states.iter().filter(|state| suspects.contains(&state.row)) {
            let (history, diagnosed) = (self.history(state)?, self.diagnosed(state)?);
            let found = |time, field, value: &String| RunMatch {
                state: diagnosed.name.clone(),
                time,
                field,
                value: value.clone(),
                version_id: None,
                short_id: None,
                address: None,
            };
            for run in diagnosed.runs(*period)?.iter().filter(|run| period.overlaps(Some(run.started), Some(run.ended)))
            {
                let Provenance { commit, triggered_by, approved_by, pull_request, .. } = &run.provenance;
                let fields = [
                    (RunField::Commit, commit),
                    (RunField::PullRequest, pull_request),
                    (RunField::TriggeredBy, triggered_by),
                    (RunField::Actor, &run.actor),
                    (RunField::ApprovedBy, approved_by),
                ];
                let fits = |(field, value): &(RunField, &String)| match field {
                    RunField::Commit => text.len() >= SHORTEST_COMMIT && is_same_commit(value, &text.to_lowercase()),
                    _ => needle.find(value).is_some(),
                };
                if let Some((field, value)) =
                    fields.into_iter().filter_map(|(field, value)| Some((field, value.as_ref()?))).find(fits)
                {
                    let last = run.wrote.last().copied();
                    let (version_id, short_id) =
                        last.map(|at| (history.versions[at].id.clone(), history.short_id(at))).unzip();
                    matches.push(RunMatch { version_id, short_id, ..found(run.started, field, value) });
                }
            }
            for event in diagnosed.outside_calls(*period)? {
                if let Some(actor) = event.actor.as_ref().filter(|actor| needle.find(actor).is_some()) {
                    matches.push(RunMatch {
                        address: Some(event.address.clone()),
                        ..found(event.time, RunField::Caller, actor)
                    });
                }
            }
        }
        matches.order_by_key(|found| std::cmp::Reverse(found.time));
        Ok(matches)
    }

    /// Evidence that is of no known state is kept, since it may be of a selected one.
    fn search_evidence(
        &self,
        states: &[State],
        suspects: &[&State],
        question: &SearchQuestion,
        known: &InStates,
    ) -> Result<Vec<EvidenceMatch>> {
        let mut matches = search_events(self.store(), &question.needle, known)?;
        matches.retain(|found| found.state.is_none_or(|row| states.iter().any(|state| state.row == row)));
        for state in suspects.iter().map(|state| Some(state.row)).chain([None]) {
            matches.extend(search_pieces(self.store(), state, &question.needle, known)?);
        }
        matches.retain(|found| question.period.overlaps(found.time, found.time));
        Ok(matches)
    }
}

/// The items of the highest rank, in the order that they had.
fn best<T, R: Ord>(items: Vec<T>, cut: Option<Cut>, rank: impl Fn(&T) -> R) -> Vec<T> {
    let Some(cut) = cut else { return items };
    let mut numbered: Vec<(usize, T)> = items.into_iter().enumerate().collect();
    numbered.order_by_key(|(_, item)| rank(item));
    numbered.drain(..cut.all - cut.shown);
    numbered.order_by_key(|(place, _)| *place);
    numbered.into_iter().map(|(_, item)| item).collect()
}
