//! The stored CloudTrail, as one state's runs and timelines see it.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use anyhow::Result;

use super::places::Place;
use super::versions::History;
use crate::calls::{self, Home, Scope};
use crate::correlate::CallLog;
use crate::evidence::Event;
use crate::spans::{TimeSpan, merged};
use crate::terraform::{Fingerprint, Instance};
use crate::time::{Time, Window};

pub struct StoredCalls<'a> {
    history: &'a History<'a>,
    /// For each account and region of the state, the times for which there is every write.
    complete: OnceCell<Vec<Vec<TimeSpan>>>,
}

impl<'a> StoredCalls<'a> {
    /// `None` if there is no CloudTrail.
    pub fn of(history: &'a History<'a>) -> Result<Option<Self>> {
        if !history.store.has_events()? {
            history.reliance.borrow_mut().note_trail_until(Time(i64::MAX));
            return Ok(None);
        }
        Ok(Some(Self { history, complete: OnceCell::new() }))
    }

    fn complete_times(&self) -> Result<Vec<Vec<TimeSpan>>> {
        let (places, all): (BTreeSet<Place>, _) =
            (self.history.places()?, self.history.store.trail_summary()?.complete);
        let mut by_place = Vec::new();
        for Place { account, region } in places {
            let own = all.iter().filter(|known| {
                account.as_ref().is_none_or(|own| *own == known.account) && region.as_ref() == Some(&known.region)
            });
            by_place.push(merged(own.map(|known| TimeSpan { from: known.from, to: known.to }).collect()));
        }
        Ok(by_place)
    }

    fn is_in_another_state(&self, held: &Instance) -> Result<bool> {
        let Some(id) = held.real_id() else { return Ok(false) };
        let store = self.history.store;
        for body in store.current_bodies_elsewhere(self.history.state.row, id)? {
            let other = store.body(body)?;
            if other.real_id() == Some(id) && other.arn() == held.arn() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_in_another_states_version(&self, call: &Event, during: TimeSpan, kinds: Option<&[String]>) -> Result<bool> {
        let store = self.history.store;
        self.history.reliance.borrow_mut().note_other_states_until(during.to);
        for (address, body) in store.changed_elsewhere(self.history.state.row, during)? {
            let kind = address.kind();
            let is_wanted = address.is_managed() && kinds.is_none_or(|kinds| kinds.iter().any(|own| own == kind));
            if !is_wanted || calls::event_source_of(kind) != Some(&call.service) {
                continue;
            }
            let Some(body) = body else { continue };
            let attributes = &store.body(body)?.attributes;
            let is_there = Home::new([Scope::of(attributes)]).admits(call, attributes);
            if is_there && calls::meaning(self.history.differ(), call, kind, attributes).is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl CallLog for StoredCalls<'_> {
    fn naming(&self, names: &[Fingerprint]) -> Vec<Event> {
        self.history.reliance.borrow_mut().note_names(names);
        self.history.or_nothing(self.history.store.events_naming(names))
    }

    fn by_terraform_during(&self, windows: &[Window]) -> Vec<Event> {
        for window in windows {
            self.history.reliance.borrow_mut().note_trail_until(window.latest.unwrap_or(Time(i64::MAX)));
        }
        self.history.or_nothing(self.history.store.terraform_events_during(windows))
    }

    fn is_complete_for(&self, span: TimeSpan) -> bool {
        self.history.reliance.borrow_mut().note_trail_until(span.to);
        let by_place = self.complete.get_or_init(|| self.history.or_nothing(self.complete_times()));
        !by_place.is_empty() && by_place.iter().all(|complete| span.without(complete).is_empty())
    }

    fn is_held_elsewhere(&self, held: &Instance) -> bool {
        self.history.or_nothing(self.is_in_another_state(held))
    }

    fn is_recorded_elsewhere(&self, call: &Event, during: TimeSpan, kinds: Option<&[String]>) -> bool {
        self.history.or_nothing(self.is_in_another_states_version(call, during, kinds))
    }
}
