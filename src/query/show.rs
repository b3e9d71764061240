//! The resources as one version has them, and where reality differed at the time asked.

use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;

use super::inquiry::{Freshness, Inquiry, Secrets};
use super::reality::{Diverged, Reality, point_named};
use crate::diff::Change;
use crate::history::History;
use crate::store::{Explanation, Object, Position};
use crate::terraform::{Address, AddressPattern, Instance};

pub struct ShowQuestion {
    pub address: Option<AddressPattern>,
    pub at: String,
}

pub struct ShowAnswer<'a> {
    pub history: Rc<History<'a>>,
    pub at: Position,
    pub objects: Vec<Object>,
    pub is_addressed: bool,
    pub diverged: HashMap<Address, Vec<Diverged>>,
    /// What the version did to their attributes. It is empty until `find_changes`.
    pub changes: Vec<(Change, Explanation)>,
    pub freshness: Freshness,
}

impl<'a> Inquiry<'a> {
    pub fn show(&self, question: &ShowQuestion) -> Result<ShowAnswer<'a>> {
        let history = match &question.address {
            Some(pattern) => self.catalogue.holder(&self.states, pattern, &question.at, self.zone)?,
            None => Rc::new(self.catalogue.one_with(&self.states, None, &question.at)?),
        };
        let at = self.readable_version(&history, &question.at)?;
        let objects = history.present(question.address.as_ref(), at)?;
        let (point, until) = point_named(&history, at, &question.at, self.zone);
        let diagnosed = self.diagnosed(&history.state)?;
        let findings = diagnosed.findings_at(&Vec::from_iter(objects.iter().map(|object| object.address.as_str())))?;
        let (reality, mut diverged) = (Reality::new(&findings), HashMap::default());
        for object in objects.iter().filter(|object| reality.knows_of(&object.address)) {
            let held = history.instance(object, at)?.unwrap_or_default();
            diverged.insert(object.address.clone(), reality.diverged(history.differ(), &object.address, &held, point));
        }
        let freshness = Freshness::of([&history.state], until);
        Ok(ShowAnswer {
            history,
            at,
            objects,
            is_addressed: question.address.is_some(),
            diverged,
            changes: Vec::new(),
            freshness,
        })
    }
}

impl ShowAnswer<'_> {
    /// Returns the nearest earlier and later version in which one of its resources is present and has changed.
    pub fn find_changes(&mut self, inquiry: &Inquiry) -> Result<[Option<Position>; 2]> {
        let mut revisions = Vec::new();
        for object in &self.objects {
            revisions.extend(self.history.revisions_with(object)?);
        }
        let mut changes = self.history.changes_at(self.at)?;
        changes.retain(|change| !change.edit.noise && !change.edit.path.is_empty());
        let causes = inquiry.diagnosed(&self.history.state)?.causes(&self.history.versions[self.at])?;
        for change in changes {
            let explanation = causes.of(&change.address, &change.edit);
            self.changes.push((change, explanation));
        }
        let (earlier, later): (Vec<Position>, Vec<Position>) =
            revisions.into_iter().filter(|at| *at != self.at).partition(|at| *at < self.at);
        Ok([earlier.into_iter().max(), later.into_iter().min()])
    }

    /// In address order. All of them at once may not fit in memory.
    pub fn each_instance(
        &self,
        secrets: Secrets,
        mut visit: impl FnMut(&Address, &Instance, &[Diverged]) -> Result<()>,
    ) -> Result<()> {
        let mut revealer = secrets.revealer(&self.history)?;
        for object in &self.objects {
            let mut instance = self.history.instance(object, self.at)?.unwrap_or_default();
            if let Some(revealer) = &mut revealer {
                revealer.reveal(&mut Rc::make_mut(&mut instance).attributes, &object.address, self.at)?;
            }
            visit(&object.address, &instance, self.diverged.get(&object.address).map_or(&[], Vec::as_slice))?;
        }
        Ok(())
    }
}
