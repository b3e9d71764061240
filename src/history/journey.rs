//! Follows resources from state to state.
//!
//! A *handover* is an object that leaves one state, and that another state got later than the first and keeps longer. The
//! two events can come in either order: `terraform import` is often run before `terraform state rm`. Each handover that
//! is found opens a *leg* in the other state, which is searched in turn, until nothing new appears.

use std::rc::Rc;

use anyhow::Result;

use super::catalogue::Catalogue;
use super::holding::Holding;
use super::trace::Stay;
use super::versions::History;
use crate::diff::Edit;
use crate::sorting::Sorting;
use crate::store::{Object, Position};
use crate::terraform::{AddressPattern, Path};
use crate::time::Time;
use crate::time_zone::Tz;
use crate::tolerances::HANDOVER;

/// An address that more states have held is that of a module which they all use.
const MOST_STATES_OF_ONE_RESOURCE: usize = 8;

pub struct Handover<'a> {
    pub from: Holding<'a>,
    pub to: Holding<'a>,
}

/// The part of a journey that lies in one state.
pub struct Leg<'a> {
    pub history: Rc<History<'a>>,
    pub stays: Vec<Stay>,
}

#[derive(Default)]
pub struct Journey<'a> {
    /// Those of the states that have held the address come first.
    pub legs: Vec<Leg<'a>>,
    pub handovers: Vec<Handover<'a>>,
}

impl<'a> Catalogue<'a> {
    /// Of what `pattern` names. It is an error for several states to have held it, unless it moved between them.
    pub fn journey(&self, names: &[String], pattern: &AddressPattern) -> Result<Journey<'a>> {
        let states = self.holding(names, Some(pattern))?;
        if states.is_empty() || states.len() > MOST_STATES_OF_ONE_RESOURCE {
            return Err(self.not_one(&states, Some(pattern)));
        }
        let mut journey = Journey::default();
        let mut waiting = Vec::new();
        for state in &states {
            let history = self.shared_history(state.row)?;
            let starts = history.whole_stays(&history.objects(Some(pattern))?);
            waiting.extend(journey.visit(&history, starts)?);
        }
        self.follow(&mut journey, waiting)?;
        let linked = journey.states_linked_to(states[0].row);
        if !states.iter().all(|state| linked.contains(&state.row)) {
            return Err(self.not_one(&states, Some(pattern)));
        }
        Ok(journey)
    }

    /// Of one real object, from the spans in which addresses held it.
    pub fn journey_of_object(&self, held: &[(i64, Stay)]) -> Result<Journey<'a>> {
        let (mut journey, mut waiting) = (Journey::default(), Vec::new());
        for of_state in held.chunk_by(|a, b| a.0 == b.0) {
            let stays = of_state.iter().map(|(_, stay)| stay.clone()).collect();
            waiting.extend(journey.visit(&self.shared_history(of_state[0].0)?, stays)?);
        }
        self.follow(&mut journey, waiting)?;
        Ok(journey)
    }

    /// The state to ask about what `pattern` names at a version. Of states that it moved between, that is the one
    /// which had it then.
    pub fn holder(
        &self,
        names: &[String],
        pattern: &AddressPattern,
        version: &str,
        zone: Tz,
    ) -> Result<Rc<History<'a>>> {
        let several = match self.one_with(names, Some(pattern), version) {
            Ok(history) => return Ok(Rc::new(history)),
            Err(several) => several,
        };
        if version != "latest" && Time::parse_argument(version, zone).is_none() {
            return Err(several);
        }
        let mut holders = Vec::new();
        for Leg { history, .. } in self.journey(names, pattern)?.legs {
            if history.resolve(version, zone).is_ok_and(|at| history.present(Some(pattern), at).is_ok()) {
                holders.push(history);
            }
        }
        holders.pop().filter(|_| holders.is_empty()).ok_or(several)
    }

    /// Each time that what one address has held came from another state, or went to one.
    pub(super) fn handovers_of(&self, history: &Rc<History<'a>>, object: &Object) -> Result<Vec<Handover<'a>>> {
        let mut journey = Journey::default();
        if self.store.has_several_states()? {
            let waiting = journey.visit(history, history.whole_stays(std::slice::from_ref(object)))?;
            self.follow(&mut journey, waiting)?;
        }
        Ok(journey.handovers)
    }

    fn follow(&self, journey: &mut Journey<'a>, mut waiting: Vec<(Rc<History<'a>>, Stay)>) -> Result<()> {
        if !self.store.has_several_states()? {
            return Ok(());
        }
        while let Some((history, stay)) = waiting.pop() {
            for handover in self.handovers_during(&history, &stay)? {
                if journey.handovers.iter().any(|known| known.is_same(&handover)) {
                    continue;
                }
                let Handover { from, to } = &handover;
                let before_leaving = from
                    .history
                    .stay_around(from.possession.last.clone(), handover.left_in().previous().unwrap_or_default())?;
                let after_arriving = to.history.stay_around(to.possession.first.clone(), to.possession.from)?;
                waiting.extend(journey.visit(&from.history, vec![before_leaving])?);
                waiting.extend(journey.visit(&to.history, vec![after_arriving])?);
                journey.handovers.push(handover);
            }
        }
        journey.handovers.order_by_key(|handover| handover.to.arrived());
        Ok(())
    }

    fn handovers_during(&self, history: &Rc<History<'a>>, stay: &Stay) -> Result<Vec<Handover<'a>>> {
        let mut handovers = Vec::new();
        if !stay.object.address.is_managed() {
            return Ok(handovers);
        }
        for id in self.store.ids_of(stay.object.row)? {
            if self.store.other_states_with_id(history.state.row, &id)?.is_empty() {
                continue;
            }
            for possession in history.possessions(stay.object.address.kind(), &id)? {
                if !possession.span().overlaps(stay.span) {
                    continue;
                }
                let elsewhere = self.holdings_elsewhere(history, &possession)?;
                let has_generated_id = history.as_it_arrived(&possession)?.has_generated_id();
                let own = Holding { history: history.clone(), possession };
                if let Some(from) = elsewhere.iter().rfind(|other| hands_over(other, &own, has_generated_id)) {
                    handovers.push(Handover { from: from.clone(), to: own.clone() });
                }
                if let Some(to) = elsewhere.iter().find(|other| hands_over(&own, other, has_generated_id)) {
                    handovers.push(Handover { from: own, to: to.clone() });
                }
            }
        }
        Ok(handovers)
    }
}

/// A name can be used again for a new object, so an object that has no other id must arrive soon.
fn hands_over(from: &Holding, to: &Holding, has_generated_id: bool) -> bool {
    let Some(left) = from.left() else { return false };
    let is_soon = (to.arrived() - left).abs() <= HANDOVER;
    to.arrived() > from.arrived() && to.left().is_none_or(|later| later > left) && (is_soon || has_generated_id)
}

impl<'a> Journey<'a> {
    /// Fails unless what was followed has had the attribute, in any of the states.
    pub fn check_attribute(&self, attribute: &Path) -> Result<()> {
        let check = |leg: &Leg| leg.history.check_attribute(&leg.stays, attribute);
        if self.legs[1..].iter().any(|leg| check(leg).is_ok()) { Ok(()) } else { check(&self.legs[0]) }
    }

    /// Adds the stays, and those that moves within the state lead to. Returns the ones that are new.
    fn visit(&mut self, history: &Rc<History<'a>>, starts: Vec<Stay>) -> Result<Vec<(Rc<History<'a>>, Stay)>> {
        history.versions.read_all();
        let mut stays = history.stays_from(starts)?;
        match self.legs.iter_mut().find(|leg| leg.history.state.row == history.state.row) {
            Some(leg) => {
                stays.retain(|stay| !leg.stays.iter().any(|known| known.covers(stay)));
                leg.stays.extend(stays.iter().cloned());
            }
            None => self.legs.push(Leg { history: history.clone(), stays: stays.clone() }),
        }
        Ok(stays.into_iter().map(|stay| (history.clone(), stay)).collect())
    }

    fn states_linked_to(&self, start: i64) -> Vec<i64> {
        let mut linked = vec![start];
        for _ in &self.legs {
            for handover in &self.handovers {
                let ends = [&handover.from, &handover.to].map(|end| end.history.state.row);
                if ends.iter().filter(|end| linked.contains(end)).count() == 1 {
                    linked.extend(ends);
                }
            }
        }
        linked
    }
}

impl Handover<'_> {
    /// The first version of the old state that lacks the object.
    pub fn left_in(&self) -> Position {
        self.from.possession.until.expect("a handover starts with a departure")
    }

    /// The last version of the old state that has the object, as of its arrival in the new one.
    pub fn taken_from(&self) -> Position {
        let first = self.from.possession.from;
        let mut held = first.through(self.left_in()).filter(|at| *at < self.left_in());
        held.rfind(|at| self.from.history.versions[*at].time <= self.to.arrived()).unwrap_or(first)
    }

    /// What the new state holds differently from the old one.
    pub fn differences(&self) -> Result<Vec<Edit>> {
        let (from, to) = (&self.from, &self.to);
        let before = match from.history.instance(&from.possession.last, self.taken_from())? {
            Some(instance) => instance,
            None => from.history.as_last_seen(&from.possession)?,
        };
        let after = to.history.as_it_arrived(&to.possession)?;
        Ok(to.history.differ().values(&before.attributes, &after.attributes))
    }

    fn is_same(&self, other: &Self) -> bool {
        let key = |holding: &Holding| (holding.possession.first.row, holding.possession.from);
        key(&self.from) == key(&other.from) && key(&self.to) == key(&other.to)
    }
}
