//! Turns a resource's id or ARN into its address.

use anyhow::Result;
use foldhash::HashSet;

use super::catalogue::Catalogue;
use super::trace::Stay;
use crate::error::hinted;
use crate::sorting::Sorting;
use crate::store::{Position, Span, State};
use crate::terraform::{Address, AddressPattern};
use crate::text::{count, shell_word, some_of};
use crate::time::Time;

/// An id that more addresses have had, such as `default`, is no use in choosing one.
const MOST_CANDIDATES: usize = 200;

pub struct Identified {
    pub address: Address,
    pub states: Vec<State>,
    /// When the address ceased to hold the object, if it has.
    pub until: Option<Time>,
    /// Each span in which an address of those states held it, with the state's row.
    pub held: Vec<(i64, Stay)>,
}

struct IdHolder {
    state: State,
    address: Address,
    /// A bucket's policy and versioning have the bucket's id, but only the bucket has an ARN.
    has_arn: bool,
    stay: Stay,
    until: Option<Time>,
}

impl IdHolder {
    /// Higher is better.
    fn rank(&self) -> (bool, bool, Time) {
        (self.address.is_managed(), self.has_arn, self.until.unwrap_or(Time(i64::MAX)))
    }
}

impl Catalogue<'_> {
    /// `None` if `pattern` names an address, or if nothing in the selected states has had it as its id or ARN.
    pub fn identify(&self, names: &[String], pattern: &AddressPattern) -> Result<Option<Identified>> {
        let name = pattern.as_str();
        let mut objects = self.store.objects_called(name)?;
        if objects.is_empty() {
            return Ok(None);
        }
        let selected: HashSet<i64> = self.select(names)?.iter().map(|state| state.row).collect();
        let addresses = self.store.addresses_starting(pattern.literal_prefix())?;
        if addresses.iter().any(|(state, address)| selected.contains(state) && pattern.matches(address)) {
            return Ok(None);
        }
        objects.retain(|(state, _)| selected.contains(state));
        if objects.iter().any(|(_, object)| object.address.is_managed()) {
            objects.retain(|(_, object)| object.address.is_managed());
        }
        if objects.len() > MOST_CANDIDATES {
            let cause = format!("{} have had the id {name}", count(objects.len(), "resource"));
            return Err(hinted(cause, "give an address, or choose a state with --state"));
        }
        let mut candidates = Vec::new();
        for (state, object) in objects {
            let history = self.shared_history(state)?;
            // What was tried while the address stood empty led up to the next object.
            let mut empty_since = Position::FIRST;
            for possession in history.possessions_of(&object)? {
                let (from, until) = (empty_since.min(possession.from), possession.until.map(Position::next));
                empty_since = until.unwrap_or(possession.from);
                let held = history.as_last_seen(&possession)?;
                let first = history.as_it_arrived(&possession)?;
                if possession.id == name || held.arn() == Some(name) || first.arn() == Some(name) {
                    candidates.push(IdHolder {
                        state: history.state.clone(),
                        address: object.address.with_deposed(None),
                        has_arn: held.arn().is_some(),
                        // The version in which it left says how it did.
                        stay: Stay { object: object.clone(), span: Span { from, until } },
                        until: history.departure_time(&possession),
                    });
                }
            }
        }
        let Some(best) = candidates.iter().map(IdHolder::rank).max() else { return Ok(None) };
        let (candidates, former): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|found| found.rank() == best);
        let first = &candidates[0];
        if candidates.iter().any(|other| other.address != first.address) {
            return Err(self.several_owners(name, &candidates));
        }
        let (address, until) = (first.address.clone(), first.until);
        let is_the_same = |other: &&IdHolder| {
            other.address.kind() == address.kind() && candidates.iter().any(|found| found.state.row == other.state.row)
        };
        let all = candidates.iter().chain(former.iter().filter(is_the_same));
        let mut held: Vec<(i64, Stay)> = all.map(|found| (found.state.row, found.stay.clone())).collect();
        held.order_by_key(|(state, stay)| (*state, stay.span.from));
        Ok(Some(Identified { address, until, held, states: candidates.into_iter().map(|found| found.state).collect() }))
    }

    fn several_owners(&self, name: &str, candidates: &[IdHolder]) -> anyhow::Error {
        let choice = |candidate: &IdHolder| {
            let state = shell_word(self.selector(&candidate.state));
            format!("`{} --state {state}`", shell_word(candidate.address.as_str()))
        };
        hinted(
            format!("{name} belongs to {}", count(candidates.len(), "resource")),
            format!("give one of these in its place: {}", some_of(candidates.iter().map(choice), 5)),
        )
    }
}
