//! Files what plans and logs say under the resource and the run that it is about.

use std::collections::BTreeMap;

use super::fact::Citation;
use super::inputs::Inputs;
use super::resource::{ResourceIndex, Resources};
use crate::correlate::{Run, RunIndex};
use crate::evidence::{Delta, Piece, Step};
use crate::store::{Position, StoredPiece};
use crate::terraform::Address;

/// A part of a plan or log, and the piece that it is from.
pub struct Cited<'a, T> {
    pub part: &'a T,
    pub stored: &'a StoredPiece,
}

impl<T> Cited<'_, T> {
    pub fn at_line(&self, line: Option<usize>) -> Citation {
        Citation { file: self.stored.file.name.as_str().into(), line }
    }
}

/// What one run's plan and log say about one resource.
#[derive(Default)]
pub struct RunNotes<'a> {
    pub drift: Option<Cited<'a, Delta>>,
    pub planned: Option<Cited<'a, Delta>>,
    /// Also those that destroy its deposed objects.
    pub steps: Vec<Cited<'a, Step>>,
}

pub type Dossier<'a> = BTreeMap<RunIndex, RunNotes<'a>>;

/// Adds a resource for each address that `is_wanted` accepts and that no version holds.
pub fn compile<'a>(
    inputs: Inputs<'a>,
    resources: &mut Resources,
    is_wanted: &dyn Fn(&Address) -> bool,
) -> BTreeMap<ResourceIndex, Dossier<'a>> {
    let mut clerk = Clerk { inputs, resources, is_wanted, dossiers: BTreeMap::new() };
    for (index, run) in inputs.runs.iter() {
        // The apply of a saved plan only repeats it, and a plan says more than the log that came with it.
        for stored in run.pieces().filter(|_| run.applies.is_none()) {
            for part in stored.piece.drift.iter().filter(|delta| delta.address.is_managed()) {
                if let Some(notes) = clerk.notes(index, &part.address, Some(&stored.piece)) {
                    notes.drift.get_or_insert(Cited { part, stored });
                }
            }
            for part in stored.piece.planned.iter().filter(|delta| delta.address.is_managed()) {
                if let Some(notes) = clerk.notes(index, &part.address, Some(&stored.piece)) {
                    notes.planned.get_or_insert(Cited { part, stored });
                }
            }
        }
        let Some(stored) = &run.log else { continue };
        for part in &stored.piece.steps {
            let planner = inputs.runs[inputs.runs.planner_of(index)].pieces().next();
            let address = part.address.with_deposed(None);
            if let Some(notes) = clerk.notes(index, &address, planner.map(|stored| &stored.piece)) {
                notes.steps.push(Cited { part, stored });
            }
        }
    }
    clerk.dossiers
}

struct Clerk<'a, 'r> {
    inputs: Inputs<'a>,
    resources: &'r mut Resources,
    is_wanted: &'r dyn Fn(&Address) -> bool,
    dossiers: BTreeMap<ResourceIndex, Dossier<'a>>,
}

impl<'a> Clerk<'a, '_> {
    fn notes(&mut self, run: RunIndex, address: &Address, plan: Option<&Piece>) -> Option<&mut RunNotes<'a>> {
        if !(self.is_wanted)(address) {
            return None;
        }
        let own_run = &self.inputs.runs[run];
        let former = plan.and_then(|plan| self.former_address(own_run, address, plan));
        let known = self.resources.holder(former.as_ref().unwrap_or(address), own_run.base);
        let resource = known.unwrap_or_else(|| self.resources.add(address, Position::FIRST));
        Some(self.dossiers.entry(resource).or_default().entry(run).or_default())
    }

    /// A plan with a `moved` block uses the new address, while the state still has the object at the old one.
    fn former_address(&self, run: &Run, address: &Address, plan: &Piece) -> Option<Address> {
        let (recorded, base) = (self.inputs.recorded, run.base?);
        let id = plan.mentions.get(address)?.id.as_str()?;
        if (recorded.instance)(address, base).is_some() {
            return None;
        }
        let has_the_object = |other: &Address| {
            let held = (recorded.instance)(other, base);
            other.kind() == address.kind() && held.is_some_and(|held| held.attributes.text_of("id") == Some(id))
        };
        // If the run refreshed the other address too, the two only share an id.
        (self.inputs.owners)(id).into_iter().find(|other| has_the_object(other) && !plan.refreshed(other))
    }
}
