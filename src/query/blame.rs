//! For each attribute, the version that last changed it, and who really made that change.

use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;

use super::inquiry::{Freshness, Inquiry, Secrets};
use super::reality::{Diverged, Reality, point_named};
use crate::diagnose::{Alteration, Unrecorded};
use crate::diff::Edit;
use crate::evidence::Call;
use crate::history::{Blamed, History, Upstream};
use crate::store::{ChangeCause, Explanation};
use crate::terraform::{Address, AddressPattern, Path, Value};
use crate::time::Period;

pub struct BlameQuestion {
    pub address: AddressPattern,
    pub attribute: Option<Path>,
    pub at: String,
}

pub struct BlameAnswer<'a> {
    /// That of the version asked about.
    pub history: Rc<History<'a>>,
    pub instances: Vec<BlamedInstance<'a>>,
    pub freshness: Freshness,
}

pub struct BlamedInstance<'a> {
    pub address: Address,
    pub lines: Vec<BlameLine<'a>>,
    pub diverged: Vec<Diverged>,
}

pub struct BlameLine<'a> {
    pub blamed: Blamed<'a>,
    pub explanation: Explanation,
    /// The outputs of other states that the value came from.
    pub came_from: Vec<Upstream>,
    /// The calls that changed the attribute or its set, if its version only recorded that.
    pub calls: Vec<(Call, Alteration)>,
}

impl<'a> Inquiry<'a> {
    pub fn blame(&self, question: &BlameQuestion, secrets: Secrets) -> Result<BlameAnswer<'a>> {
        let history = self.catalogue.holder(&self.states, &question.address, &question.at, self.zone)?;
        let at = self.readable_version(&history, &question.at)?;
        let objects = history.present(Some(&question.address), at)?;
        if let Some(attribute) = &question.attribute {
            history.check_attribute(&history.whole_stays(&objects), attribute)?;
        }
        let is_wanted = |path: &Path| question.attribute.as_ref().is_none_or(|attribute| attribute.overlaps(path));
        let (point, until) = point_named(&history, at, &question.at, self.zone);
        let diagnosed = self.diagnosed(&history.state)?;
        let findings = diagnosed.findings_at(&Vec::from_iter(objects.iter().map(|object| object.address.as_str())))?;
        let reality = Reality::new(&findings);
        let (mut revealer, mut instances) = (secrets.revealer(&history)?, Vec::new());
        let mut unrecorded = HashMap::<i64, Vec<Unrecorded>>::default();
        for object in objects {
            let mut lines = Vec::new();
            for mut blamed in
                self.catalogue.blame(&history, &object, at)?.into_iter().filter(|blamed| is_wanted(&blamed.attribute))
            {
                let (state, edit) = (
                    &blamed.history.state,
                    Edit { path: blamed.place.clone(), after: Some(Value::Null), ..Edit::default() },
                );
                let explanation =
                    self.diagnosed(state)?.causes(&blamed.history.versions[blamed.at])?.of(&blamed.address, &edit);
                if explanation.cause != ChangeCause::Applied && !unrecorded.contains_key(&state.row) {
                    unrecorded.insert(state.row, self.diagnosed(state)?.unrecorded(Period::default())?);
                }
                let changes = unrecorded.get(&state.row).filter(|_| explanation.cause != ChangeCause::Applied);
                let calls = changes.map(|changes| calls_behind(&blamed, &explanation, changes)).unwrap_or_default();
                let came_from = self.links.came_from_as_blamed(&object.address, &blamed)?;
                if let Some(revealer) = &mut revealer {
                    revealer.reveal(&mut blamed.value, &object.address, at)?;
                }
                lines.push(BlameLine { blamed, explanation, came_from, calls });
            }
            let held = history.instance(&object, at)?.unwrap_or_default();
            let mut diverged = reality.diverged(history.differ(), &object.address, &held, point);
            diverged.retain(|found| found.attribute.as_ref().is_none_or(is_wanted));
            instances.push(BlamedInstance { address: object.address, lines, diverged });
        }
        drop(revealer);
        Ok(BlameAnswer { freshness: Freshness::of([&history.state], until), history, instances })
    }
}

/// Only a call that states the new value counts.
fn calls_behind(blamed: &Blamed, explanation: &Explanation, changes: &[Unrecorded]) -> Vec<(Call, Alteration)> {
    let is_theirs = |change: &&Unrecorded| explanation.caused_by.is_none() || change.actor == explanation.caused_by;
    let is_about_it = |alteration: &&Alteration| {
        alteration.address.as_ref() == Some(&blamed.address)
            && alteration.attribute.as_ref().is_some_and(|attribute| attribute.overlaps(&blamed.attribute))
    };
    let mut calls = Vec::new();
    for change in changes
        .iter()
        .filter(|change| change.recorded_in == Some(blamed.at) && !change.is_actor_inferred)
        .filter(is_theirs)
    {
        calls.extend(change.call.clone().zip(change.alterations.iter().find(is_about_it).cloned()));
    }
    calls
}
