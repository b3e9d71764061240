//! The states in a database, and the names that select them.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::History;
use super::version_list::{LateFailure, Versions};
use super::version_name::MIN_ID;
use super::versions::StateName;
use crate::error::hinted;
use crate::sentence::text;
use crate::sorting::Sorting;
use crate::store::{State, Store};
use crate::terraform::{Address, AddressPattern};
use crate::text::{closest, count, shell_word, some_of, wildcard_match};

const LISTED: usize = 5;

pub struct Catalogue<'a> {
    pub store: &'a Store,
    /// Not read for a question about a state that is named in full.
    all: OnceCell<AllStates>,
    shared: RefCell<HashMap<i64, Rc<History<'a>>>>,
    late_failure: Option<LateFailure>,
}

struct AllStates {
    states: Vec<State>,
    /// How many have each text as their name or key.
    uses_of_name: HashMap<String, usize>,
}

impl<'a> Catalogue<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, all: OnceCell::new(), shared: RefCell::default(), late_failure: None }
    }

    /// For questions. Its light and shared histories read their versions only as they are needed.
    pub fn reading_late(store: &'a Store, failure: &LateFailure) -> Self {
        Self { late_failure: Some(failure.clone()), ..Self::new(store) }
    }

    fn all(&self) -> Result<&[State]> {
        if let Some(all) = self.all.get() {
            return Ok(&all.states);
        }
        let (states, mut uses_of_name) = (self.store.states()?, HashMap::default());
        for state in &states {
            for name in state.alias.iter().chain([&state.key]) {
                *uses_of_name.entry(name.clone()).or_default() += 1;
            }
        }
        Ok(&self.all.get_or_init(|| AllStates { states, uses_of_name }).states)
    }

    /// The states that `names` select, or all of them when there is no name.
    pub fn select(&self, names: &[String]) -> Result<Vec<State>> {
        if names.is_empty() {
            return Ok(self.all()?.to_vec());
        }
        let mut chosen = Vec::new();
        for name in names {
            chosen.extend(self.named(name)?);
        }
        chosen.order_by(|a, b| (a.name(), &a.url).cmp(&(b.name(), &b.url)));
        chosen.dedup_by_key(|state| state.row);
        Ok(chosen)
    }

    fn named(&self, name: &str) -> Result<Vec<State>> {
        if name.is_empty() {
            return Err(hinted("a state's name is empty", "check the variable that it came from"));
        }
        let is_pattern = name.contains('*');
        let mut states = self.store.states_called(name)?;
        if states.is_empty() {
            states = self.store.states_with_key(name)?;
        }
        if states.is_empty() {
            states = self.named_in_part(name, is_pattern)?;
        }
        if states.is_empty() {
            let hint = match closest(name, self.all()?.iter().map(State::name)) {
                Some(meant) => text!("did you mean {meant}? `tfhist states` lists them", meant),
                None => "`tfhist states` lists them".into(),
            };
            return Err(hinted(format!("no state is named {name}"), hint));
        }
        if states.len() > 1 && !is_pattern {
            return Err(self.which(format!("--state {name} fits {}", count(states.len(), "state")), &states));
        }
        Ok(states)
    }

    fn named_in_part(&self, name: &str, is_pattern: bool) -> Result<Vec<State>> {
        let all = self.all()?;
        let readings: [&dyn Fn(&State) -> bool; 3] = [
            &|state| is_pattern && [state.name(), &state.key, &state.url].iter().any(|text| wildcard_match(name, text)),
            &|state| state.name().contains(name),
            &|state| state.url.contains(name),
        ];
        let mut found = readings.iter().map(|fits| all.iter().filter(|state| fits(state)).cloned().collect::<Vec<_>>());
        Ok(found.find(|states| !states.is_empty()).unwrap_or_default())
    }

    /// The selected states that have ever held an address that `pattern` names, if there is one.
    pub fn holding(&self, names: &[String], pattern: Option<&AddressPattern>) -> Result<Vec<State>> {
        let mut states = self.select(names)?;
        if let Some(pattern) = pattern.filter(|_| states.len() > 1) {
            let rows: HashSet<i64> = states.iter().map(|state| state.row).collect();
            let addresses = |prefix| -> Result<Vec<(i64, Address)>> {
                Ok(self
                    .store
                    .addresses_starting(prefix)?
                    .into_iter()
                    .filter(|(state, _)| rows.contains(state))
                    .collect())
            };
            let found = pattern.select(addresses(pattern.literal_prefix())?, |(_, address)| address);
            if found.is_empty() {
                let all: Vec<Address> = addresses("")?.into_iter().map(|(_, address)| address).collect();
                let cause = format!("no state has ever held {}", pattern.as_str());
                return Err(hinted(cause, super::suggest::address_hint(pattern, &all)));
            }
            let holders: HashSet<i64> = found.iter().map(|(state, _)| *state).collect();
            states.retain(|state| holders.contains(&state.row));
        }
        Ok(states)
    }

    /// The one state that a command is about: the one named, the only one there is, or the only one with the address.
    pub fn one(&self, names: &[String], pattern: Option<&AddressPattern>) -> Result<History<'a>> {
        let states = self.holding(names, pattern)?;
        match &states[..] {
            [state] => self.light_history(state),
            _ => Err(self.not_one(&states, pattern)),
        }
    }

    pub(super) fn not_one(&self, states: &[State], pattern: Option<&AddressPattern>) -> anyhow::Error {
        let several = count(states.len(), "state");
        match pattern {
            _ if states.is_empty() => hinted("the database holds no state", "run `tfhist ingest SOURCE` first"),
            Some(pattern) => self.which(format!("{several} have held {}", pattern.as_str()), states),
            None => self.which(format!("this command reads one state, and there are {several}"), states),
        }
    }

    /// Like `one`, where a version id that only one state has chooses that state too.
    pub fn one_with(&self, names: &[String], pattern: Option<&AddressPattern>, version: &str) -> Result<History<'a>> {
        let id = version.trim_start_matches("id:").split('~').next().unwrap_or_default();
        let is_worth_a_look = names.is_empty() && self.store.has_several_states()? && id.len() >= MIN_ID;
        match &(if is_worth_a_look { self.store.states_with_version(id)? } else { Vec::new() })[..] {
            [only] => self.light_history(&self.store.state(*only)?),
            _ => self.one(names, pattern),
        }
    }

    pub fn history(&self, state: &State) -> Result<History<'a>> {
        let versions = Versions::of(self.store, state.row, self.store.versions(state.row)?);
        History::new(self.store, state.clone(), self.name_of(state)?, versions)
    }

    /// For a question that may need few of its versions.
    pub fn light_history(&self, state: &State) -> Result<History<'a>> {
        let Some(failure) = &self.late_failure else { return self.history(state) };
        let versions = Versions::read_late(self.store, state.row, failure)?;
        History::new(self.store, state.clone(), self.name_of(state)?, versions)
    }

    pub fn name_of(&self, state: &State) -> Result<StateName> {
        let are_several = match self.all.get() {
            Some(all) => all.states.len() > 1,
            None => self.store.has_several_states()?,
        };
        Ok(StateName::new(state, are_several.then(|| self.selector(state).to_owned())))
    }

    /// The history of the state with this row, read once for all the links that lead to it.
    pub fn shared_history(&self, row: i64) -> Result<Rc<History<'a>>> {
        if let Some(history) = self.shared.borrow().get(&row) {
            return Ok(history.clone());
        }
        let history = Rc::new(self.light_history(&self.store.state(row)?)?);
        self.shared.borrow_mut().insert(row, history.clone());
        Ok(history)
    }

    /// A name that selects this state and no other. Its URL always does.
    pub fn selector<'s>(&self, state: &'s State) -> &'s str {
        let uses_of_key = match self.all.get() {
            Some(all) => all.uses_of_name.get(&state.key).copied(),
            None => self.store.count_uses_of_name(&state.key).ok(),
        };
        if state.alias.is_some() || uses_of_key == Some(1) { state.name() } else { &state.url }
    }

    fn which(&self, cause: String, states: &[State]) -> anyhow::Error {
        let flags = states.iter().map(|state| format!("--state {}", shell_word(self.selector(state))));
        hinted(cause, format!("choose one with {}", some_of(flags, LISTED)))
    }
}
