//! The versions and runs of every state, newest first, and the calls outside Terraform beside them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::comparison::{ChangeFilter, Comparison};
use super::inquiry::{Cut, Freshness, Inquiry};
use crate::diagnose::RunRecord;
use crate::evidence::{Provenance, is_same_commit};
use crate::history::{History, StateName, TraceEvent};
use crate::sorting::Sorting;
use crate::store::{Position, State, Version};
use crate::terraform::{AddressPattern, Path};
use crate::text::wildcard_match;
use crate::time::{Period, Time};

/// Either the stored commit or the one that is asked for can be as short as this.
pub(super) const SHORTEST_COMMIT: usize = 4;
/// What `--actor` calls a writer who is not known.
const UNKNOWN: &str = "unknown";

#[derive(Default)]
pub struct LogQuestion {
    pub actor: Option<String>,
    /// Its first digits.
    pub commit: Option<String>,
    pub address: Option<AddressPattern>,
    pub period: Period,
    /// Of versions.
    pub limit: Option<usize>,
}

#[derive(Default)]
pub struct LogAnswer<'a> {
    /// Newest first.
    pub entries: Vec<LogEntry<'a>>,
    pub cut: Option<Cut>,
    pub states: usize,
    /// The versions that fit, whatever the limit.
    pub versions: usize,
    /// The versions with no known writer that fit every filter but the actor.
    pub unknown_writers: usize,
    /// Those of them that the actor may have written.
    pub doubtful: usize,
    /// Everybody who wrote a version, if an actor was asked for and nothing fits.
    pub writers: BTreeSet<String>,
    /// Newest first. `None` unless the question is narrowed, and there is CloudTrail for it.
    pub outside_calls: Option<Vec<(StateName, TraceEvent)>>,
    pub has_cloudtrail: bool,
    pub freshness: Freshness,
}

/// A run, with those of its versions that are listed, newest first.
pub struct LogEntry<'a> {
    pub history: Rc<History<'a>>,
    pub run: Rc<RunRecord>,
    pub versions: Vec<Position>,
}

/// A version, or a run that wrote none.
struct LogItem<'a> {
    /// Never falls within a state, so that sorting by it keeps the bucket's order.
    order: Time,
    history: Rc<History<'a>>,
    run: Rc<RunRecord>,
    at: Option<Position>,
}

impl LogQuestion {
    pub fn wants_unknown_writers(&self) -> bool {
        self.actor.as_deref().is_some_and(|actor| actor.eq_ignore_ascii_case(UNKNOWN))
    }

    /// What one of its versions changed.
    pub fn patch<'a>(&self, history: &Rc<History<'a>>, at: Position) -> Result<Comparison<'a>> {
        Comparison::new(
            history,
            history.previous(at),
            at,
            &ChangeFilter { address: self.address.clone(), with_noise: false },
        )
    }

    fn is_actor(&self, name: &str) -> bool {
        self.actor
            .as_ref()
            .is_none_or(|wanted| wildcard_match(&format!("*{}*", wanted.to_lowercase()), &name.to_lowercase()))
    }

    fn has_commit(&self, provenance: &Provenance) -> bool {
        self.commit
            .as_ref()
            .is_none_or(|wanted| provenance.commit.as_ref().is_some_and(|own| is_same_commit(own, wanted)))
    }

    /// `others` are the actor's other names.
    fn fits(&self, actor: &Option<String>, others: &[&Option<String>]) -> bool {
        let mut names = others.iter().copied().chain([actor]).flatten();
        self.actor.is_none()
            || (self.wants_unknown_writers() && actor.is_none())
            || names.any(|name| self.is_actor(name))
    }
}

impl<'a> Inquiry<'a> {
    pub fn log(&self, question: &LogQuestion) -> Result<LogAnswer<'a>> {
        let (states, period) = (self.holding(question.address.as_ref())?, question.period);
        let mut answer = LogAnswer {
            states: states.len(),
            has_cloudtrail: self.store().has_events_in(period)?,
            freshness: Freshness::of(&states, period.until),
            ..LogAnswer::default()
        };
        let is_filtered = question.actor.is_some() || question.address.is_some() || question.commit.is_some();
        let mut since = period.since;
        if let Some(limit) = question.limit.filter(|_| !is_filtered) {
            let rows = states.iter().map(|state| state.row).collect();
            since = self.store().time_of_nth_newest(&rows, period, limit.saturating_add(1))?.or(since);
        }
        let mut listed = Vec::new();
        let suspects = question
            .commit
            .as_ref()
            .map(|commit| self.store().states_with_run_about(&commit[..SHORTEST_COMMIT]))
            .transpose()?;
        for state in states.iter().filter(|state| suspects.as_ref().is_none_or(|rows| rows.contains(&state.row))) {
            self.list(state, question, Period { since, ..period }, &mut listed, &mut answer)?;
        }
        listed.order_by_key(|item| item.order);
        let versions: Vec<usize> = (0..listed.len()).filter(|index| listed[*index].at.is_some()).collect();
        answer.versions = versions.len();
        if since != period.since {
            (answer.versions, answer.unknown_writers) = self.count_writes(&states, period)?;
        }
        answer.cut = Cut::of(answer.versions, question.limit);
        if let Some(Cut { shown, .. }) = answer.cut {
            listed.drain(..versions.get(versions.len().saturating_sub(shown)).copied().unwrap_or(listed.len()));
        }
        if listed.is_empty() && question.actor.is_some() {
            for state in &states {
                answer.writers.extend(self.store().writers_of(state.row)?);
            }
        }
        listed.reverse();
        for group in listed.chunk_by(|a, b| Rc::ptr_eq(&a.run, &b.run)) {
            let versions = group.iter().filter_map(|item| item.at).collect();
            answer.entries.push(LogEntry { history: group[0].history.clone(), run: group[0].run.clone(), versions });
        }
        let is_narrowed = period != Period::default() || is_filtered;
        if answer.has_cloudtrail && is_narrowed && question.commit.is_none() {
            answer.outside_calls = Some(self.outside_calls(&states, question)?);
        }
        Ok(answer)
    }

    /// How many versions there are in the period, and how many of them have no known writer.
    fn count_writes(&self, states: &[State], period: Period) -> Result<(usize, usize)> {
        let (mut all, mut unknown) = (0, 0);
        for state in states {
            let (own, own_unknown) = match &self.diagnosed(state)?.tally {
                Some(tally) if period == Period::default() => (tally.versions, tally.versions_without_actor),
                _ => self.store().count_writes(state.row, period)?,
            };
            (all, unknown) = (all + own, unknown + own_unknown);
        }
        Ok((all, unknown))
    }

    /// Adds what the state has in `newest`, which is the question's period or its last part. Where the times are out of order,
    /// that includes what comes later in the bucket.
    fn list(
        &self,
        state: &State,
        question: &LogQuestion,
        newest: Period,
        listed: &mut Vec<LogItem<'a>>,
        answer: &mut LogAnswer,
    ) -> Result<()> {
        let (history, diagnosed, period) = (self.history(state)?, self.diagnosed(state)?, question.period);
        let (mut runs, end) = (diagnosed.runs(newest)?, Position(history.versions.len()));
        let after_bases = runs.iter().map(|run| run.base.map_or(Position::FIRST, Position::next));
        let written = history.versions.written_in(newest);
        let places: Vec<Position> = after_bases.chain(written).collect();
        let Some((first, mut last)) = places.iter().min().copied().zip(places.iter().max().copied()) else {
            return Ok(());
        };
        if newest != period {
            last = end;
            let oldest = first.through(last).filter_map(|at| Some(history.versions.get(at.0)?.time)).min();
            if oldest.is_some() && oldest < newest.since {
                runs = diagnosed.runs(Period { since: oldest.max(period.since), ..period })?;
            }
        }
        let runs: Vec<Rc<RunRecord>> = runs.into_iter().map(Rc::new).collect();
        let writers: HashMap<Position, &Rc<RunRecord>> =
            runs.iter().flat_map(|run| run.wrote.iter().map(move |at| (*at, run))).collect();
        let (mut touched, mut names) = (HashSet::default(), Vec::new());
        if let Some(pattern) = &question.address {
            let (changes, stays) = history.trace(&history.objects(Some(pattern))?, &Path::default(), false)?;
            touched.extend(changes.iter().map(|change| change.at));
            names.extend(stays.into_iter().map(|stay| stay.object.address));
        }

        let mut order = Time(i64::MIN);
        let is_notable =
            |run: &&Rc<RunRecord>| run.wrote.is_empty() && (!run.sources.is_empty() || run.can_change_something());
        let mut idle = runs.iter().filter(is_notable).peekable();
        for at in first.through(last) {
            while let Some(run) = idle.next_if(|run| run.base < Some(at)) {
                order = order.max(run.started);
                let is_about_address = question.address.is_none() || names.iter().any(|name| run.tried.contains(name));
                if period.contains(run.started)
                    && is_about_address
                    && question.has_commit(&run.provenance)
                    && question.fits(&run.actor, &[&run.provenance.triggered_by])
                {
                    listed.push(LogItem { order, history: history.clone(), run: run.clone(), at: None });
                }
            }
            let Some(Version { time, writer, .. }) = history.versions.get(at.0) else { break };
            order = order.max(*time);
            let is_wanted = period.contains(*time) && (question.address.is_none() || touched.contains(&at));
            let Some(run) = writers.get(&at).filter(|run| is_wanted && question.has_commit(&run.provenance)) else {
                continue;
            };
            if writer.actor.is_none() {
                answer.unknown_writers += 1;
                answer.doubtful += usize::from(writer.candidates.iter().any(|name| question.is_actor(name)));
            }
            if question.fits(&writer.actor, &[&writer.principal, &writer.provenance.triggered_by]) {
                listed.push(LogItem { order, history: history.clone(), run: Rc::clone(run), at: Some(at) });
            }
        }
        Ok(())
    }

    fn outside_calls(&self, states: &[State], question: &LogQuestion) -> Result<Vec<(StateName, TraceEvent)>> {
        let mut all = Vec::new();
        for state in states {
            let diagnosed = self.diagnosed(state)?;
            let mut calls = diagnosed.outside_calls(question.period)?;
            calls.retain(|event| {
                event.call().is_some_and(|call| question.is_actor(&call.actor) || question.is_actor(&call.principal))
            });
            if let Some(pattern) = question.address.as_ref().filter(|_| !calls.is_empty()) {
                let objects = self.history(state)?.objects(Some(pattern))?;
                calls.retain(|event| objects.iter().any(|object| object.address == event.address));
            }
            all.extend(calls.into_iter().map(|event| (diagnosed.name.clone(), event)));
        }
        all.order_by_key(|(_, event)| Reverse(event.time));
        Ok(all)
    }
}
