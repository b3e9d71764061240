//! Which state each `terraform_remote_state` reads.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;

use super::matching::{atoms, is_distinctive};
use crate::history::catalogue::Catalogue;
use crate::history::versions::History;
use crate::source::{Location, capabilities_of, locate};
use crate::store::{Object, Position, RemoteStateRow, State, Store};
use crate::terraform::backend::{Backend, DEFAULT_WORKSPACE};
use crate::terraform::{Address, Instance, Value};
use crate::tolerances::MOST_LOOK_ALIKES;

/// The data sources that read a state, each with the row of its own state.
type ReadersByState = HashMap<i64, Vec<(i64, Object)>>;

pub struct Links<'c, 'a> {
    pub(super) catalogue: &'c Catalogue<'a>,
    data_sources: RefCell<HashMap<i64, Rc<Vec<Object>>>>,
    readers: RefCell<Option<ReadersByState>>,
}

/// What one data source held in a version, and before that version's run.
pub(super) struct Reading {
    pub object: Object,
    pub now: Rc<Instance>,
    pub before: Option<Rc<Instance>>,
}

impl<'c, 'a> Links<'c, 'a> {
    pub fn new(catalogue: &'c Catalogue<'a>) -> Self {
        Self { catalogue, data_sources: RefCell::default(), readers: RefCell::default() }
    }

    pub fn reads_other_states(&self, history: &History) -> Result<bool> {
        Ok(!self.data_sources(history)?.is_empty())
    }

    fn data_sources(&self, history: &History) -> Result<Rc<Vec<Object>>> {
        let row = history.state.row;
        if !self.data_sources.borrow().contains_key(&row) {
            self.data_sources.borrow_mut().insert(row, Rc::new(history.store.remote_states_in(row)?));
        }
        Ok(self.data_sources.borrow()[&row].clone())
    }

    pub(super) fn readings(&self, history: &History, at: Position) -> Result<Vec<Reading>> {
        let mut readings = Vec::new();
        for object in self.data_sources(history)?.iter() {
            let Some(now) = history.instance(object, at)? else { continue };
            let before = match history.previous(versions_of_run(history, at).0) {
                Some(base) => history.instance(object, base)?,
                None => None,
            };
            readings.push(Reading { object: object.clone(), now, before });
        }
        Ok(readings)
    }

    /// The names of the states that read this one now.
    pub fn states_reading(&self, state: &State) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for (row, _) in self.data_sources_reading(state)? {
            names.insert(self.catalogue.store.state(row)?.name().to_owned());
        }
        Ok(names)
    }

    /// The data sources that read this state now, each with the row of its own state.
    pub(super) fn data_sources_reading(&self, state: &State) -> Result<Vec<(i64, Object)>> {
        let store = self.catalogue.store;
        if self.readers.borrow().is_none() {
            let mut readers = ReadersByState::default();
            for RemoteStateRow { state: row, object, body, location } in store.current_remote_states()? {
                let mut producer = location.map_or(Ok(None), |location| state_at(store, row, &location))?;
                if producer.is_none() {
                    producer = self.producer(row, &*store.body(body)?)?;
                }
                if let Some(producer) = producer {
                    readers.entry(producer).or_default().push((row, object));
                }
            }
            self.readers.replace(Some(readers));
        }
        Ok(self.readers.borrow().iter().filter_map(|readers| readers.get(&state.row)).flatten().cloned().collect())
    }

    /// The row of the state that a data source in the state `reader` reads, if the database has it.
    pub(super) fn producer(&self, reader: i64, data_source: &Instance) -> Result<Option<i64>> {
        match located_producer(self.catalogue.store, reader, data_source)? {
            Some(row) => Ok(Some(row)),
            None => self.only_state_with_outputs(reader, data_source),
        }
    }

    /// A state that was ingested from files does not say where it is kept, so it is known by its outputs.
    fn only_state_with_outputs(&self, reader: i64, data_source: &Instance) -> Result<Option<i64>> {
        let outputs = outputs_of(data_source);
        let telling = outputs.entries().find(|(_, value)| atoms(value).into_iter().any(is_distinctive));
        let Some((name, _)) = telling else { return Ok(None) };
        let candidates = self.catalogue.store.states_with_address(&Address::output(name))?;
        if candidates.len() > MOST_LOOK_ALIKES {
            return Ok(None);
        }
        let mut found = Vec::new();
        for row in candidates.into_iter().filter(|row| *row != reader) {
            let history = self.catalogue.shared_history(row)?;
            let mut has_all = !is_in_a_bucket(&history.state.url);
            for (name, value) in outputs.entries() {
                has_all = has_all && output_values(&history, name)?.iter().any(|(_, held)| held == value);
            }
            found.extend(has_all.then_some(row));
        }
        Ok(found.pop().filter(|_| found.is_empty()))
    }
}

/// The row of the state that is where a data source's settings say, if the database has it.
pub fn located_producer(store: &Store, reader: i64, data_source: &Instance) -> Result<Option<i64>> {
    location(data_source).map_or(Ok(None), |location| state_at(store, reader, &location))
}

/// Where the data sources of a state's newest version say that other states are, by body.
pub fn current_locations(store: &Store, state: i64) -> Result<Vec<(i64, Location)>> {
    let mut locations = Vec::new();
    for body in store.current_remote_state_bodies(state)? {
        locations.extend(location(&*store.body(body)?).map(|location| (body, location)));
    }
    Ok(locations)
}

fn state_at(store: &Store, reader: i64, location: &Location) -> Result<Option<i64>> {
    if let Some(row) = store.state_with_origin(&location.url())? {
        return Ok(Some(row));
    }
    let mut same_key = store.urls_of_states_with_key(&location.key)?;
    same_key.retain(|(row, url)| *row != reader && !is_in_a_bucket(url));
    Ok(if let [(only, _)] = same_key[..] { Some(only) } else { None })
}

fn is_in_a_bucket(url: &str) -> bool {
    capabilities_of(url).is_remote
}

/// Where a data source's settings say that the state is.
pub(super) fn location(data_source: &Instance) -> Option<Location> {
    let workspace = data_source.attributes.text_of("workspace").filter(|name| !name.is_empty());
    locate(&Backend::of_data_source(&data_source.attributes)?, workspace.unwrap_or(DEFAULT_WORKSPACE))
}

pub(super) fn outputs_of(data_source: &Instance) -> &Value {
    static NONE: Value = Value::Null;
    data_source.attributes.get("outputs").unwrap_or(&NONE)
}

/// Each value that an output has had, with the version that set it. It is null while the output is absent.
pub(super) fn output_values(history: &History, name: &str) -> Result<Vec<(Position, Value)>> {
    let Some(object) = history.object_at(&Address::output(name))? else { return Ok(Vec::new()) };
    let mut values = Vec::new();
    for (at, _) in history.tenure(&object)?.iter() {
        let held = history.instance(&object, *at)?;
        values.push((*at, held.and_then(|held| held.attributes.get("value").cloned()).unwrap_or_default()));
    }
    Ok(values)
}

/// The first and the last. A long apply saves several times: first what it read, and later the resources that used it.
pub(super) fn versions_of_run(history: &History, at: Position) -> (Position, Position) {
    let lock = history.versions[at].writer.lock;
    let is_same_run = |other: &Position| lock.is_some() && history.versions[*other].writer.lock == lock;
    let first = Position::FIRST.through(at).rev().take_while(is_same_run).last().unwrap_or(at);
    let last = history.positions().skip(at.0).take_while(is_same_run).last().unwrap_or(at);
    (first, last)
}
