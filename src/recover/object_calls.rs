//! The calls that CloudTrail has about one object, whether or not a state held it at the time.

use anyhow::Result;

use crate::calls::{self, Effect, Home, NameIndex, Scope};
use crate::diagnose::Managed;
use crate::evidence::Event;
use crate::history::History;
use crate::sorting::Sorting;
use crate::time::Time;

pub struct ObjectCalls {
    /// `None` if there is no CloudTrail.
    home: Option<Home>,
}

impl ObjectCalls {
    pub fn of(history: &History) -> Result<Self> {
        if !history.store.has_events()? {
            return Ok(Self { home: None });
        }
        let arns = history.store.arns(history.state.row)?;
        Ok(Self { home: Some(Home::new(arns.iter().filter_map(|arn| Scope::of_arn(arn)))) })
    }

    /// Those that succeeded after `since`, oldest first, each with what it surely did.
    pub fn after(&self, history: &History, object: &Managed, since: Time) -> Result<Vec<(Event, Vec<Effect>)>> {
        let (kind, attributes) = (object.address.kind(), &object.instance.attributes);
        let Some(home) = self.home.as_ref().filter(|_| kind.starts_with("aws")) else { return Ok(Vec::new()) };
        let mut names = NameIndex::new(history.differ());
        names.learn(&(), kind, attributes);
        let mut found = Vec::new();
        for event in history.store.events_naming(&names.names())? {
            if event.time <= since || event.error.is_some() || !home.admits(&event, attributes) {
                continue;
            }
            let Some(mut meaning) = calls::meaning(history.differ(), &event, kind, attributes) else { continue };
            meaning.effects.retain(|effect| !meaning.unproven.contains(effect));
            found.push((event, meaning.effects));
        }
        found.order_by_key(|(event, _)| event.time);
        Ok(found)
    }
}
