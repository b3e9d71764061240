//! What changed between two versions of a state, or in every state between two times: in the state, and outside it.

use std::rc::Rc;

use anyhow::Result;

use super::comparison::{ChangeFilter, Comparison};
use super::inquiry::{Freshness, Inquiry};
use super::reality::point_named;
use crate::diagnose::Unrecorded;
use crate::history::History;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::Path;
use crate::time::{Period, SECOND, Time};
use crate::timeline::Confidence;

pub struct DiffQuestion {
    /// `[FROM] TO`, or nothing for the latest version.
    pub versions: Vec<String>,
    pub filter: ChangeFilter,
}

pub struct DiffAnswer<'a> {
    /// Of one state always. Of several, those in which something happened, the last written last.
    pub parts: Vec<StateDiff<'a>>,
    /// How many were asked about.
    pub states: usize,
    pub freshness: Freshness,
}

pub struct StateDiff<'a> {
    pub history: Rc<History<'a>>,
    /// An end is `None` if the state did not exist then.
    pub from: Option<Position>,
    pub to: Option<Position>,
    /// `None` if nothing was written, or nothing is left.
    pub comparison: Option<Comparison<'a>>,
    pub was_written: bool,
    pub notes: Vec<EndNote>,
    /// The changes to real resources in that time, oldest first.
    pub outside: Vec<Unrecorded>,
}

/// What the ends of a comparison do not show.
#[derive(Clone, Copy, PartialEq)]
pub enum EndNote {
    StartsLater,
    WasEmpty,
    Deleted { resources: usize },
    Unreadable(Position),
}

/// One end of a comparison that means the same in every state.
#[derive(Clone, Copy)]
enum Bound {
    At(Time),
    Latest,
}

impl Bound {
    fn time(self) -> Option<Time> {
        if let Self::At(time) = self { Some(time) } else { None }
    }

    fn current(self, history: &History) -> Option<Position> {
        self.time().map_or_else(|| history.current(), |time| history.version_at(time))
    }
}

impl<'a> DiffAnswer<'a> {
    pub fn comparisons(&self) -> impl Iterator<Item = &Comparison<'a>> {
        self.parts.iter().filter_map(|part| part.comparison.as_ref())
    }

    pub fn hidden_noise(&self) -> usize {
        self.comparisons().map(|comparison| comparison.hidden_noise).sum()
    }
}

impl StateDiff<'_> {
    pub fn is_deletion(&self) -> bool {
        self.notes.iter().any(|note| matches!(note, EndNote::Deleted { .. }))
    }

    /// Those that the compared versions do not show.
    pub fn only_outside(&self) -> impl Iterator<Item = &Unrecorded> {
        let is_shown = |at: Position| Some(at) > self.from && Some(at) <= self.to;
        self.outside.iter().filter(move |change| !change.recorded_in.is_some_and(is_shown))
    }

    pub fn has_other_content(&self) -> bool {
        self.is_deletion() || self.comparison.as_ref().is_some_and(|comparison| !comparison.is_empty())
    }

    pub fn differs(&self) -> bool {
        self.has_other_content() || self.only_outside().any(|change| change.confidence > Confidence::Possible)
    }
}

impl<'a> Inquiry<'a> {
    pub fn diff(&self, question: &DiffQuestion) -> Result<DiffAnswer<'a>> {
        let (address, last) =
            (question.filter.address.as_ref(), question.versions.last().map_or("latest", String::as_str));
        let ends = self.ends(question);
        if let Some((from, to)) = ends {
            let states = self.holding(address)?;
            if states.len() > 1 {
                let mut parts = Vec::new();
                for state in &states {
                    let part = self.between_ends(self.history(state)?, from, to, question)?;
                    parts.extend((part.was_written || !part.outside.is_empty()).then_some(part));
                }
                parts.order_by_key(|part| part.to.map(|to| part.history.versions[to].time));
                return Ok(DiffAnswer {
                    parts,
                    states: states.len(),
                    freshness: Freshness::of(&states, period_between(from, to).until),
                });
            }
        }
        let history = Rc::new(self.catalogue.one_with(
            &self.states,
            address,
            question.versions.first().map_or(last, String::as_str),
        )?);
        let has_no_content = |end: Bound| match end.current(&history) {
            Some(at) => history.versions[at].is_wiped(),
            None => end.time().is_none() && !history.versions.is_empty(),
        };
        let (part, until) = match ends {
            Some((from, to)) if has_no_content(from) || has_no_content(to) => {
                (self.between_ends(history.clone(), from, to, question)?, period_between(from, to).until)
            }
            _ => self.between_versions(history.clone(), question, last == "latest" && has_no_content(Bound::Latest))?,
        };
        Ok(DiffAnswer { parts: vec![part], states: 1, freshness: Freshness::of([&history.state], until) })
    }

    /// Both arguments, if each means the same in every state.
    fn ends(&self, question: &DiffQuestion) -> Option<(Bound, Bound)> {
        let [from, to] = &question.versions[..] else { return None };
        let end = |name: &str, start: Option<Time>| match name {
            "latest" => Some(Bound::Latest),
            _ => Time::parse_end(name, self.zone, start).map(Bound::At),
        };
        Some((end(from, None)?, end(to, Time::parse_argument(from, self.zone))?))
    }

    /// Also returns the time up to which the question reaches.
    fn between_versions(
        &self,
        history: Rc<History<'a>>,
        question: &DiffQuestion,
        is_gone: bool,
    ) -> Result<(StateDiff<'a>, Option<Time>)> {
        let mut names: Vec<String> = question.versions.clone();
        if let Some((_, Bound::At(time))) = self.ends(question).filter(|_| names[1].contains(':')) {
            names[1] = time.to_string();
        }
        let version_end = |name: &str| {
            let at = self.readable_version(&history, name)?;
            Ok::<_, anyhow::Error>((at, point_named(&history, at, name, self.zone).1.map_or(Bound::Latest, Bound::At)))
        };
        let (to, until) = version_end(names.last().map_or("latest", String::as_str))?;
        let (from, since) = match &names[..] {
            [first, _] => version_end(first).map(|(at, since)| (Some(at), since))?,
            _ => (
                history.previous(to),
                Bound::At(history.previous(to).map_or(Time::default(), |at| history.versions[at].time)),
            ),
        };
        let notes = Vec::from_iter(is_gone.then_some(EndNote::Deleted { resources: history.versions[to].resources }));
        let comparison = Some(Comparison::new(&history, from, to, &question.filter)?);
        let period = period_between(since, until);
        let outside = self.outside_changes(&history, period, question)?;
        Ok((StateDiff { history, from, to: Some(to), comparison, was_written: true, notes, outside }, period.until))
    }

    fn between_ends(
        &self,
        history: Rc<History<'a>>,
        from: Bound,
        to: Bound,
        question: &DiffQuestion,
    ) -> Result<StateDiff<'a>> {
        let outside = self.outside_changes(&history, period_between(from, to), question)?;
        let (first, last) = (from.current(&history), to.current(&history));
        let mut notes = Vec::new();
        if first == last {
            return Ok(StateDiff {
                history,
                from: first,
                to: last,
                comparison: None,
                was_written: false,
                notes,
                outside,
            });
        }
        let (mut from, to) = (content_at(&history, first, &mut notes), content_at(&history, last, &mut notes));
        if first.is_none() && history.starts_late() {
            from = history.positions().find(|at| history.versions[*at].is_readable());
            notes.push(EndNote::StartsLater);
        } else if from.is_none() && to.is_some() {
            notes.push(EndNote::WasEmpty);
        }
        if let (Some(from), None) = (from, to) {
            notes.push(EndNote::Deleted { resources: history.versions[from].resources });
        }
        let comparison = to.map(|to| Comparison::new(&history, from, to, &question.filter)).transpose()?;
        Ok(StateDiff { history, from, to, comparison, was_written: true, notes, outside })
    }

    /// What is only possible is listed if it was asked for by its address.
    fn outside_changes(&self, history: &History, period: Period, question: &DiffQuestion) -> Result<Vec<Unrecorded>> {
        let mut changes = self.diagnosed(&history.state)?.unrecorded(period)?;
        // A run's change that ends as the period begins is what the first version was written for.
        changes.retain(|change| {
            change.call.is_some() || change.when.latest.is_none_or(|latest| Some(latest.whole_seconds()) > period.since)
        });
        match &question.filter.address {
            Some(pattern) => {
                let (_, stays) = history.trace(&history.objects(Some(pattern))?, &Path::default().key("id"), false)?;
                changes.retain_mut(|change| {
                    change.narrow(|address| stays.iter().any(|stay| stay.object.address == *address))
                });
            }
            None => changes.retain(|change| change.confidence > Confidence::Possible),
        }
        Ok(changes)
    }
}

/// Either may be the earlier.
fn period_between(from: Bound, to: Bound) -> Period {
    match (from.time(), to.time()) {
        (Some(from), Some(to)) if from != to => {
            Period { since: Some(from.min(to)), until: Some(from.max(to).whole_seconds() + SECOND) }
        }
        (Some(since), None) | (None, Some(since)) => Period { since: Some(since), until: None },
        _ => Period { since: Some(Time(i64::MAX)), until: Some(Time(i64::MIN)) },
    }
}

fn content_at(history: &History, at: Option<Position>, notes: &mut Vec<EndNote>) -> Option<Position> {
    let at = at.filter(|at| !history.versions[*at].is_wiped())?;
    if !history.versions[at].is_readable() {
        notes.push(EndNote::Unreadable(at));
    }
    history.readable_at(at)
}
