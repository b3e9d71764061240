//! The spans in which a state held one real object, under whatever address.

use std::rc::Rc;

use anyhow::Result;
use foldhash::HashSet;

use super::versions::History;
use crate::sorting::Sorting;
use crate::store::{Object, Position, Span};
use crate::terraform::{Instance, Path};
use crate::time::Time;

#[derive(Clone)]
pub struct Possession {
    pub id: String,
    /// Where it arrived, in the version at `from`.
    pub first: Object,
    pub from: Position,
    /// Where it was last, before the version at `until`.
    pub last: Object,
    pub until: Option<Position>,
}

impl Possession {
    pub fn span(&self) -> Span {
        Span { from: self.from, until: self.until }
    }
}

impl History<'_> {
    /// Of the managed object with this type and id, oldest first. A move within the state does not end one.
    pub fn possessions(&self, kind: &str, id: &str) -> Result<Vec<Possession>> {
        let mut parts = Vec::new();
        for address in self.store.owners(self.state.row, id)? {
            if !address.is_managed() || address.kind() != kind {
                continue;
            }
            if let Some(object) = self.object_at(&address)? {
                parts.extend(self.possessions_of(&object)?.into_iter().filter(|part| part.id == id));
            }
        }
        parts.order_by_key(|part| part.from);
        let mut joined: Vec<Possession> = Vec::new();
        for part in parts {
            match joined.last_mut().filter(|earlier| earlier.until.is_none_or(|until| part.from <= until)) {
                Some(earlier) if earlier.until.is_some_and(|until| part.until.is_none_or(|own| own > until)) => {
                    earlier.last = part.last;
                    earlier.until = part.until;
                }
                Some(_) => {}
                None => joined.push(part),
            }
        }
        Ok(joined)
    }

    /// The objects that one address has held, oldest first. Only the bodies that can have a new id are read.
    pub fn possessions_of(&self, object: &Object) -> Result<Vec<Possession>> {
        let id_changes = self.changes(object, &Path::default().key("id"), true)?;
        let id_changes: HashSet<Position> = id_changes.iter().map(|entry| entry.at).collect();
        let mut possessions = Vec::new();
        let mut open: Option<Possession> = None;
        let mut was_present = false;
        for (at, held) in self.tenure(object)?.iter().copied() {
            if held.is_some() && was_present && !id_changes.contains(&at) {
                continue;
            }
            was_present = held.is_some();
            let instance = held.map(|held| self.body(&object.address, held)).transpose()?;
            let id = instance.as_ref().and_then(|instance| instance.real_id());
            if open.as_ref().map(|open| open.id.as_str()) == id {
                continue;
            }
            possessions.extend(open.take().map(|ended| Possession { until: Some(at), ..ended }));
            open = id.map(|id| Possession {
                id: id.to_owned(),
                first: object.clone(),
                from: at,
                last: object.clone(),
                until: None,
            });
        }
        possessions.extend(open.map(|open| Possession { until: self.final_deletion(), ..open }));
        Ok(possessions)
    }

    /// The version that deleted the whole state, if no content has followed.
    fn final_deletion(&self) -> Option<Position> {
        self.last_readable()?.next().through(self.current()?).find(|at| self.versions[*at].is_wiped())
    }

    /// Whether the version that the source gives now has the object.
    pub fn has_now(&self, possession: &Possession) -> bool {
        self.current().is_some_and(|now| possession.span().contains(now))
    }

    pub fn arrival_time(&self, possession: &Possession) -> Time {
        self.versions[possession.from].time
    }

    pub fn departure_time(&self, possession: &Possession) -> Option<Time> {
        possession.until.map(|until| self.versions[until].time)
    }

    pub fn as_it_arrived(&self, possession: &Possession) -> Result<Rc<Instance>> {
        Ok(self.instance(&possession.first, possession.from)?.unwrap_or_default())
    }

    pub fn as_last_seen(&self, possession: &Possession) -> Result<Rc<Instance>> {
        let last = possession.until.unwrap_or(Position(self.versions.len())).previous().unwrap_or_default();
        Ok(self.instance(&possession.last, last)?.unwrap_or_default())
    }
}
