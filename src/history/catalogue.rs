//! The states in a database, and the names that select them.

use anyhow::Result;
use foldhash::HashSet;

use super::History;
use super::version_name::MIN_ID;
use crate::error::hinted;
use crate::store::{State, Store};
use crate::terraform::{Address, AddressPattern};
use crate::text::{closest, count, shell_word, some_of, wildcard_match};

const LISTED: usize = 5;

pub struct Catalogue<'a> {
    pub store: &'a Store,
    pub all: Vec<State>,
}

impl<'a> Catalogue<'a> {
    pub fn new(store: &'a Store) -> Result<Self> {
        Ok(Self { store, all: store.states()? })
    }

    /// The states that `names` select, or all of them when there is no name.
    pub fn select(&self, names: &[String]) -> Result<Vec<&State>> {
        let mut chosen = HashSet::default();
        for name in names {
            chosen.extend(self.named(name)?.iter().map(|state| state.row));
        }
        Ok(self.all.iter().filter(|state| names.is_empty() || chosen.contains(&state.row)).collect())
    }

    fn named(&self, name: &str) -> Result<Vec<&State>> {
        if name.is_empty() {
            return Err(hinted("a state's name is empty", "check the variable that it came from"));
        }
        let is_pattern = name.contains('*');
        let readings: [&dyn Fn(&State) -> bool; 5] = [
            &|state| state.url == name || state.alias.as_deref() == Some(name),
            &|state| state.key == name,
            &|state| is_pattern && [state.name(), &state.key, &state.url].iter().any(|text| wildcard_match(name, text)),
            &|state| state.name().contains(name),
            &|state| state.url.contains(name),
        ];
        let mut found = readings.iter().map(|fits| self.all.iter().filter(|state| fits(state)).collect::<Vec<_>>());
        match found.find(|states| !states.is_empty()) {
            Some(states) if states.len() == 1 || is_pattern => Ok(states),
            Some(states) => Err(self.which(format!("--state {name} fits {}", count(states.len(), "state")), &states)),
            None => Err(hinted(
                format!("no state is named {name}"),
                match closest(name, self.all.iter().map(State::name)) {
                    Some(meant) => format!("did you mean {meant}? `tfhist states` lists them"),
                    None => "`tfhist states` lists them".into(),
                },
            )),
        }
    }

    /// The selected states that have ever held an address that `pattern` names, if there is one.
    pub fn holding(&self, names: &[String], pattern: Option<&AddressPattern>) -> Result<Vec<&State>> {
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
        let several = count(states.len(), "state");
        match (&states[..], pattern) {
            ([state], _) => self.history(state),
            ([], _) => Err(hinted("the database holds no state", "run `tfhist ingest SOURCE` first")),
            (_, Some(pattern)) => Err(self.which(format!("{several} have held {}", pattern.as_str()), &states)),
            (_, None) => Err(self.which(format!("this command reads one state, and there are {several}"), &states)),
        }
    }

    /// Like `one`, where a version id that only one state has chooses that state too.
    pub fn one_with(&self, names: &[String], pattern: Option<&AddressPattern>, version: &str) -> Result<History<'a>> {
        let id = version.trim_start_matches("id:").split('~').next().unwrap_or_default();
        let is_worth_a_look = names.is_empty() && self.all.len() > 1 && id.len() >= MIN_ID;
        match &(if is_worth_a_look { self.store.states_with_version(id)? } else { Vec::new() })[..] {
            [only] => self.history(&self.store.state(*only)?),
            _ => self.one(names, pattern),
        }
    }

    pub fn history(&self, state: &State) -> Result<History<'a>> {
        History::new(self.store, state.clone(), (self.all.len() > 1).then(|| self.selector(state).to_owned()))
    }

    /// A name that selects this state and no other.
    pub fn selector<'s>(&self, state: &'s State) -> &'s str {
        let is_rival = |other: &State| other.row != state.row && [other.name(), &other.key].contains(&state.name());
        if state.alias.is_none() && self.all.iter().any(is_rival) { &state.url } else { state.name() }
    }

    fn which(&self, cause: String, states: &[&State]) -> anyhow::Error {
        let flags = states.iter().map(|state| format!("--state {}", shell_word(self.selector(state))));
        hinted(cause, format!("choose one with {}", some_of(flags, LISTED)))
    }
}
