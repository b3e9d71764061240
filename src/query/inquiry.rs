//! What every question is asked with, and what every answer says of its own limits.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use crate::audit::{Originals, Revealer};
use crate::diagnose::{Diagnosed, Finding, FindingRule, Focus};
use crate::error::hinted;
use crate::history::{Catalogue, History, Links};
use crate::secrets::seal::SealKey;
use crate::sentence::Text;
use crate::store::{Position, State, Store};
use crate::terraform::AddressPattern;
use crate::time::{Period, SECOND, Time};
use crate::time_zone::Tz;
use crate::tolerances::FRESH_INGEST;

const SHORTEST_ID: usize = 4;

pub struct Inquiry<'a> {
    pub catalogue: &'a Catalogue<'a>,
    pub links: Links<'a, 'a>,
    /// The names that select states. None selects all.
    pub states: Vec<String>,
    pub rules: TeamRules<'a>,
    pub zone: Tz,
    diagnosed: RefCell<HashMap<i64, Rc<Diagnosed<'a>>>>,
    /// Is told of a version that stands in for the one that was asked for.
    warn: &'a dyn Fn(Text),
}

/// What the config says of findings. It is applied on reading.
#[derive(Clone, Copy, Default)]
pub struct TeamRules<'a> {
    pub ignore: &'a [FindingRule],
    pub severity: &'a [FindingRule],
}

/// How far an answer's knowledge reaches.
#[derive(Clone, Default)]
pub struct Freshness {
    /// The oldest last ingest of its states.
    pub as_of: Option<Time>,
    /// The state that this is of, if there are several.
    pub state: Option<String>,
    /// Whether the question reaches past it.
    pub is_exceeded: bool,
}

impl Freshness {
    /// `until` is `None` for a question that reaches up to now.
    pub fn of<'s>(states: impl IntoIterator<Item = &'s State>, until: Option<Time>) -> Self {
        let states: Vec<&State> = states.into_iter().collect();
        let Some((as_of, oldest)) = states.iter().filter_map(|state| Some((state.last_ingest?, state.name()))).min()
        else {
            return Self::default();
        };
        let is_exceeded =
            until.map_or(Time::now() - as_of > FRESH_INGEST, |until| until.min(Time::now()) - as_of > SECOND);
        Self { as_of: Some(as_of), state: (states.len() > 1).then(|| oldest.to_owned()), is_exceeded }
    }
}

/// A list that a limit has shortened.
#[derive(Clone, Copy)]
pub struct Cut {
    pub shown: usize,
    pub all: usize,
}

impl Cut {
    pub fn of(all: usize, limit: Option<usize>) -> Option<Self> {
        limit.filter(|limit| *limit < all).map(|shown| Self { shown, all })
    }

    /// Keeps the end of a list that is oldest first.
    pub fn keep_newest<T>(items: &mut Vec<T>, limit: Option<usize>) -> Option<Self> {
        let cut = Self::of(items.len(), limit)?;
        items.drain(..cut.all - cut.shown);
        Some(cut)
    }
}

impl<'a> Inquiry<'a> {
    pub fn new(
        catalogue: &'a Catalogue<'a>,
        states: Vec<String>,
        rules: TeamRules<'a>,
        zone: Tz,
        warn: &'a dyn Fn(Text),
    ) -> Self {
        let links = Links::new(catalogue);
        Self { catalogue, links, states, rules, zone, diagnosed: RefCell::default(), warn }
    }

    pub fn store(&self) -> &'a Store {
        self.catalogue.store
    }

    /// Those of the selected states that have held the address, if there is one.
    pub(super) fn holding(&self, address: Option<&AddressPattern>) -> Result<Vec<State>> {
        self.catalogue.holding(&self.states, address)
    }

    pub fn history(&self, state: &State) -> Result<Rc<History<'a>>> {
        self.catalogue.light_history(state).map(Rc::new)
    }

    pub(super) fn focus(&self, state: &State, period: Period, patterns: &[&AddressPattern]) -> Result<Focus<'a>> {
        Focus::new(self.history(state)?, self.diagnosed(state)?, period, patterns)
    }

    pub fn diagnosed(&self, state: &State) -> Result<Rc<Diagnosed<'a>>> {
        if let Some(known) = self.diagnosed.borrow().get(&state.row) {
            return Ok(known.clone());
        }
        let mut diagnosed = Diagnosed::of(self.catalogue, state)?;
        diagnosed.severity_rules = self.rules.severity;
        let diagnosed = Rc::new(diagnosed);
        self.diagnosed.borrow_mut().insert(state.row, diagnosed.clone());
        Ok(diagnosed)
    }

    pub fn readable_version(&self, history: &History, name: &str) -> Result<Position> {
        let (at, warning) = history.resolve_readable(name, self.zone)?;
        warning.map(Text::words).into_iter().for_each(self.warn);
        Ok(at)
    }

    pub(super) fn is_ignored(&self, state: &State, finding: &Finding) -> bool {
        self.rules.ignore.iter().any(|rule| rule.matches(state, finding))
    }

    /// The one finding, ignored or not, that has or had an id which starts so.
    pub fn finding(&self, start: &str) -> Result<(State, Finding)> {
        let mut rows = self.store().undiagnosed_states()?;
        rows.extend(self.store().states_with_finding_key(start)?);
        let mut states = self.catalogue.select(&self.states)?;
        states.retain(|state| rows.contains(&state.row) && start.len() >= SHORTEST_ID);
        let (mut by_id, mut by_former_id, mut was_known) = (Vec::new(), Vec::new(), false);
        for state in states {
            let diagnosed = self.diagnosed(&state)?;
            let keys = diagnosed.keys()?;
            let ids: HashSet<&String> =
                keys.iter().filter(|(key, _)| key.starts_with(start)).map(|(_, id)| id).collect();
            was_known |= !ids.is_empty();
            for finding in diagnosed.findings()?.iter().filter(|finding| ids.contains(&finding.id)) {
                if finding.id.starts_with(start) { &mut by_id } else { &mut by_former_id }
                    .push((state.clone(), finding.clone()));
            }
        }
        let mut found = if by_id.is_empty() { by_former_id } else { by_id };
        if found.len() > 1 {
            return Err(hinted(format!("several findings have an id that starts with {start}"), "give more of it"));
        }
        let cause = if was_known {
            format!("no finding has the id {start} any more: later versions or evidence have dismissed it")
        } else {
            format!("no finding has the id {start}")
        };
        found.pop().ok_or_else(|| hinted(cause, "`tfhist diagnose --all` lists them"))
    }

    /// An object that two states manage is one finding, which a question about either state must show.
    pub(super) fn told_elsewhere(&self, state: &State, selected: &[State]) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for row in self
            .diagnosed(state)?
            .overview
            .later_managers
            .iter()
            .filter(|row| selected.iter().all(|own| own.row != **row))
        {
            let other = self.store().state(*row)?;
            let is_shared = |finding: &&Finding| {
                finding.other_state_id.as_ref() == Some(&state.url) && !self.is_ignored(&other, finding)
            };
            findings.extend(self.diagnosed(&other)?.findings()?.iter().filter(is_shared).cloned());
        }
        Ok(findings)
    }
}

/// Whether secrets are put back into an answer.
#[derive(Clone, Copy)]
pub enum Secrets<'a> {
    Masked,
    Shown(Option<&'a SealKey>),
}

impl<'a> Secrets<'a> {
    pub fn revealer(self, history: &'a History) -> Result<Option<Revealer<'a>>> {
        let Self::Shown(seal_key) = self else { return Ok(None) };
        Ok(Some(Revealer::new(Originals::new(history, seal_key)?)))
    }
}
