//! Builds the timelines of a state's resources.

use std::collections::{BTreeMap, BTreeSet};

use super::call_matching::CallMatcher;
use super::chronicle::Chronicle;
use super::divergence::Cause;
use super::dossier::{self, Dossier};
use super::echo::{Echo, EchoFinder};
use super::fact::{Doubt, FactKind};
use super::inputs::Inputs;
use super::lost_creation::{self, LostCreation};
use super::referrers::Referrers;
use super::resource::{Resource, ResourceIndex, Resources};
use crate::calls::managers_of;
use crate::correlate::CallLog;
use crate::evidence::Agent;
use crate::spans::TimeSpan;
use crate::store::Position;
use crate::terraform::{Address, Operation};
use crate::tolerances::USUAL_RUN;

pub enum Wanted<'a> {
    All,
    Addresses(&'a BTreeSet<Address>),
}

pub struct Timelines {
    resources: Resources,
    /// Only for the resources that there is evidence about. A state alone cannot differ from reality.
    chronicles: BTreeMap<ResourceIndex, Chronicle>,
    pub lost_creations: Vec<LostCreation>,
}

impl Timelines {
    pub fn new(inputs: Inputs, calls: Option<&dyn CallLog>, wanted: Wanted) -> Self {
        let mut resources = Resources::new(inputs.changes);
        let is_wanted = |address: &Address| match wanted {
            Wanted::All => true,
            Wanted::Addresses(addresses) => addresses.contains(address),
        };
        let dossiers = dossier::compile(inputs, &mut resources, &is_wanted);
        let referrers = Referrers::new(inputs, &resources);
        let (mut matched, mut lost_creations) = (BTreeMap::new(), Vec::new());
        if let Some(calls) = calls {
            let matcher = CallMatcher::new(inputs, &resources, &dossiers);
            matched = matcher.match_all(calls.naming(&matcher.names()), &referrers);
            if matches!(wanted, Wanted::All) {
                lost_creations = lost_creation::find(inputs, matcher.home(), &matched, &|windows| {
                    calls.by_terraform_during(windows)
                });
            }
        }
        let (no_dossier, mut chronicles) = (Dossier::new(), BTreeMap::new());
        for (index, resource) in resources.iter() {
            let (dossier, calls) = (dossiers.get(&index), matched.remove(&index).unwrap_or_default());
            if dossier.is_some() || !calls.is_empty() || was_changed_by_a_refresh(inputs, resource) {
                chronicles.insert(index, Chronicle::new(inputs, resource, dossier.unwrap_or(&no_dossier), &calls));
            }
        }
        drop_echoes(inputs, &resources, &referrers, &mut chronicles);
        if let Some(calls) = calls {
            chronicles.values_mut().for_each(|chronicle| drop_echoes_of_other_states(chronicle, calls));
        }
        for (number, found) in chronicles.values_mut().flat_map(|chronicle| &mut chronicle.divergences).enumerate() {
            found.number = number;
        }
        Self { resources, chronicles, lost_creations }
    }

    pub fn chronicles(&self) -> impl Iterator<Item = &Chronicle> {
        self.chronicles.values()
    }

    /// Of the resource that the address stands for in the version at `at`.
    pub fn chronicle_of(&self, address: &Address, at: Position) -> Option<&Chronicle> {
        self.chronicles.get(&self.resources.holder(address, Some(at))?)
    }
}

/// Whether a version that changed it was written by a run that is known to have done no more than it logged.
fn was_changed_by_a_refresh(inputs: Inputs, resource: &Resource) -> bool {
    resource.changes(inputs.changes).any(|changed| {
        let run = inputs.runs.writer_of(changed.at);
        run.whole_log().is_some() || run.is(Operation::Refresh)
    })
}

/// One state often has a security group or a role, and another its rules or policies. Those are no drift of the first, unless
/// it sets out to undo them.
fn drop_echoes_of_other_states(chronicle: &mut Chronicle, calls: &dyn CallLog) {
    let kind = chronicle.resource.kind();
    let echoes = chronicle.divergences.extract_if(.., |found| {
        let is_undone = found.is_contested || found.end().is_some_and(|end| matches!(end.kind, FactKind::Tried(_)));
        let managers = found.unit.path().map_or(&[][..], |path| managers_of(kind, path));
        let Some(call) = found.event().filter(|call| call.agent == Agent::Terraform && !managers.is_empty()) else {
            return false;
        };
        let during = TimeSpan::holding(call.time, call.time + USUAL_RUN);
        found.cause == Cause::Outside && !is_undone && calls.is_recorded_elsewhere(call, during, Some(managers))
    });
    chronicle.echoes.extend(echoes);
}

fn drop_echoes(
    inputs: Inputs,
    resources: &Resources,
    referrers: &Referrers,
    chronicles: &mut BTreeMap<ResourceIndex, Chronicle>,
) {
    let finder = EchoFinder { inputs, resources, referrers, chronicles };
    let mut echoes = Vec::new();
    for (index, chronicle) in chronicles.iter() {
        for (number, found) in chronicle.divergences.iter().enumerate() {
            let has_proven_call = found.call.is_some() && found.doubt != Some(Doubt::NoValue);
            let is_unexplained = matches!(found.cause, Cause::Outside | Cause::Reverted) && !has_proven_call;
            if is_unexplained && !found.is_contested && !found.readings.is_empty() {
                echoes.extend(finder.echo(*index, found).map(|echo| (*index, number, echo)));
            }
        }
    }
    for (index, number, echo) in echoes.into_iter().rev() {
        let Some(chronicle) = chronicles.get_mut(&index) else { continue };
        match echo {
            Echo::Sure => chronicle.echoes.push(chronicle.divergences.remove(number)),
            // That nobody sets it says more.
            Echo::Perhaps(_) if chronicle.divergences[number].doubt == Some(Doubt::NobodySetsIt) => {}
            Echo::Perhaps(relative) => {
                let found = &mut chronicle.divergences[number];
                found.doubt = Some(Doubt::MayBeEcho);
                found.echoes = Some(relative);
            }
        }
    }
}
