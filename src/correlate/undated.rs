//! Places a plan or log that has no time, by its content alone.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use super::agreement::{is_compatible, of_steps, starts_from};
use super::recorded::Recorded;
use super::run::Run;
use super::sightings::Sightings;
use crate::evidence::{Piece, Verb};
use crate::store::{Position, StoredPiece};

pub struct Undated<'a> {
    recorded: Recorded<'a>,
    sightings: Sightings<'a>,
    /// The runs that wrote, by their base and by each version that they wrote.
    by_base: HashMap<Option<Position>, Vec<usize>>,
    by_version: HashMap<Position, usize>,
}

impl<'a> Undated<'a> {
    /// Runs may be added afterwards, but not put in another order.
    pub fn new(recorded: Recorded<'a>, runs: &[Run], pieces: &[Rc<StoredPiece>]) -> Self {
        let undated = pieces.iter().filter(|stored| stored.time().is_none());
        let sightings = Sightings::new(recorded, undated.map(|stored| &stored.piece));
        let (mut by_base, mut by_version) = (HashMap::<_, Vec<usize>>::default(), HashMap::default());
        for (index, run) in runs.iter().enumerate().filter(|(_, run)| !run.wrote.is_empty()) {
            by_base.entry(run.base).or_default().push(index);
            by_version.extend(run.wrote.iter().map(|at| (*at, index)));
        }
        Self { recorded, sightings, by_base, by_version }
    }

    /// The newest version that a plan starts from.
    pub fn base_of_plan(&self, plan: &Piece) -> Option<Position> {
        let recorded = self.recorded;
        let possible = self.sightings.possible_bases(plan).unwrap_or_else(|| recorded.positions().collect());
        let fits =
            |at: &Position| recorded.versions[*at].is_readable() && starts_from(recorded, plan, *at) == Some(true);
        possible.into_iter().rev().find(fits)
    }

    /// The run that wrote what an apply's log did, if only one did.
    pub fn run_of_log(&self, runs: &[Run], log: &Piece) -> Option<usize> {
        if log.failed_to_save() {
            return None;
        }
        let recorded = self.recorded;
        // The oldest version differs from nothing in every resource, which bears out no update.
        let needs_a_base = log.refreshed_anything() || log.steps.iter().any(|step| step.verb != Verb::Create);
        let mut fitting = self.possible_runs(log).into_iter().filter(|index| {
            let run = &runs[*index];
            run.log.is_none()
                && is_compatible(log, run)
                && of_steps(recorded, log, run).is_full()
                && run.base.map_or(!needs_a_base, |base| starts_from(recorded, log, base) != Some(false))
        });
        let first = fitting.next()?;
        fitting.next().is_none().then_some(first)
    }

    /// Those that start from the log's values or, if it gives none, those that changed a resource that it has a step for.
    fn possible_runs(&self, log: &Piece) -> BTreeSet<usize> {
        if let Some(bases) = self.sightings.possible_bases(log) {
            let bases = bases.into_iter().map(Some).chain([None]);
            return bases.filter_map(|base| self.by_base.get(&base)).flatten().copied().collect();
        }
        let revisions = log.steps.iter().flat_map(|step| (self.recorded.revisions)(&step.address));
        revisions.filter_map(|at| self.by_version.get(&at)).copied().collect()
    }
}
