//! Where, and during which span, a piece of text appeared: in the states, and else in the evidence.

use std::rc::Rc;

use anyhow::Result;

use super::inquiry::{Cut, Freshness, Inquiry};
use crate::history::{EvidenceMatch, History, InStates, Match, Needle, StateName, search_events, search_pieces};
use crate::store::State;
use crate::time::Period;

pub struct SearchQuestion {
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
    pub dropped_digits: usize,
    pub states: usize,
    pub freshness: Freshness,
}

pub struct StateMatch<'a> {
    pub history: Rc<History<'a>>,
    pub found: Match,
    pub is_whole: bool,
}

impl<'a> Inquiry<'a> {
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
        matches.sort_by_key(|found| !found.is_whole);
        in_evidence = best(in_evidence, cut_in_evidence, |found| (found.whole, found.time));
        in_evidence.sort_by_key(|found| (!found.whole, found.time));
        let mut named = Vec::new();
        for found in in_evidence {
            let state = states.iter().find(|state| Some(state.row) == found.state);
            named.push((state.map(|state| self.catalogue.name_of(state)).transpose()?, found));
        }
        let freshness = Freshness::of(&states, period.until);
        Ok(SearchAnswer {
            matches,
            cut,
            in_evidence: named,
            cut_in_evidence,
            dropped_digits,
            states: states.len(),
            freshness,
        })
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
    numbered.sort_by_key(|(_, item)| rank(item));
    numbered.drain(..cut.all - cut.shown);
    numbered.sort_by_key(|(place, _)| *place);
    numbered.into_iter().map(|(_, item)| item).collect()
}
