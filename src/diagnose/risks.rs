//! What applying a plan would do that its own state's history speaks against.
//!
//! The plan joins the state's runs as one more, and the state is diagnosed with it. So the same sweep that explains an outage
//! says which changes from outside the plan would take back. Nothing is stored.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;

use super::case::{Case, with_case};
use super::diagnosis::find_all;
use super::finding::{Finding, FindingStatus, Remedy, Tellers};
use super::ids::{FindingKeys, give_ids};
use super::moment::VersionRef;
use super::statement::{Kind, Statement, WayOut};
use crate::correlate::RunIndex;
use crate::error::hinted;
use crate::evidence::{Call, Delta, Mention, Piece, Verb, is_same_commit};
use crate::history::History;
use crate::store::{Position, StoredPiece};
use crate::terraform::{Address, Path, Value};
use crate::text::named_enum;
use crate::time::{Time, Window};
use crate::timeline::{
    About, Cause, Chronicle, Confidence, Divergence, Doubt, Fact, FactKind, Layout, Told, Unit, confidence,
};
use crate::tolerances::{PROMPTLY, RECENT_APPLY};

named_enum!(RiskKind {
    StalePlan = "stale-plan",
    Undoes = "undoes",
    Recreates = "recreates",
    Breaks = "breaks",
    Reverts = "reverts",
    Unreliable = "unreliable",
});

pub struct Risk {
    pub kind: RiskKind,
    pub address: Option<Address>,
    pub attribute: Option<Path>,
    /// What is real, and what the plan makes of it.
    pub values: Option<(Value, Value)>,
    pub caused_by: Option<String>,
    /// It is not stored if only this plan shows it.
    pub finding: Option<Finding>,
    pub is_finding_stored: bool,
    pub ground: Ground,
}

/// What in the history speaks against it.
pub enum Ground {
    Outside { call: Option<Call>, when: Window },
    Left { when: Window, was_ever_saved: bool },
    UsedBy(Vec<(String, Address)>),
    Applied { time: Time, commit: String },
    WrongValue,
    NewerVersion(VersionRef),
}

impl Risk {
    pub fn new(kind: RiskKind, address: Option<&Address>, ground: Ground) -> Self {
        let address = address.cloned();
        Self {
            kind,
            address,
            attribute: None,
            values: None,
            caused_by: None,
            finding: None,
            is_finding_stored: false,
            ground,
        }
    }
}

#[derive(Default)]
pub struct PlanRisks {
    pub risks: Vec<Risk>,
    /// What it creates that left the state with nothing to show whether it was destroyed.
    pub perhaps_recreated: Vec<Address>,
}

/// `stored` are the state's findings without the plan.
pub fn risks_of_plan(history: &History, plan: StoredPiece, stored: &[Finding]) -> Result<PlanRisks> {
    let (piece, name, commit) = (plan.piece.clone(), plan.file.name.clone(), plan.provenance().commit);
    let runs = history.runs_with(plan)?;
    let Some(run) = runs.of_unstored_plan().filter(|run| runs[*run].base.is_some()) else {
        let cause = format!("{name} is older than the first known version of {}", history.state.name());
        return Err(hinted(cause, "make the plan again"));
    };
    with_case(history, &runs, None, |case| {
        let mut findings = find_all(case)?;
        give_ids(&mut findings, &mut FindingKeys::from_iter(history.store.finding_keys(history.state.row)?), &[]);
        let weighing = Weighing { case, run, plan: &piece, findings: &findings, stored };
        let mut found = weighing.recreations();
        found.risks.extend(weighing.staleness());
        found.risks.extend(weighing.undoings());
        found.risks.extend(weighing.undone_deletions(&found.risks));
        found.risks.extend(weighing.reversals(commit.as_deref()));
        found.risks.extend(weighing.unreliable_values());
        Ok(found)
    })?
}

struct Weighing<'a> {
    case: &'a Case<'a>,
    run: RunIndex,
    plan: &'a Piece,
    /// With the plan.
    findings: &'a [Finding],
    stored: &'a [Finding],
}

impl Weighing<'_> {
    fn because_of(&self, finding: &Finding, risk: Risk) -> Risk {
        let stored = self.stored.iter().find(|stored| stored.id == finding.id);
        Risk { finding: Some(stored.unwrap_or(finding).clone()), is_finding_stored: stored.is_some(), ..risk }
    }

    fn plans(&self, verb: Verb, address: &Address) -> bool {
        self.plan.planned.iter().any(|delta| delta.verb == verb && delta.address == *address)
    }

    fn planned_facts<'c>(&self, chronicle: &'c Chronicle) -> impl Iterator<Item = &'c Rc<Fact>> {
        chronicle.facts.iter().filter(|fact| fact.slot.run == self.run && fact.kind == FactKind::Planned)
    }

    /// A plan's text has no time, but it shows the ids that its state had.
    fn staleness(&self) -> Option<Risk> {
        let (case, run) = (self.case, &self.case.runs[self.run]);
        let now = case.history.last_readable()?;
        let has_changed_since = run
            .base?
            .next()
            .through(now)
            .any(|at| case.versions[at].time > run.started + PROMPTLY && !case.changes_at(at).is_empty());
        let is_outdated = |(address, mention): (&Address, &Mention)| {
            let Some(id) = mention.id.as_str().filter(|_| mention.refreshed && address.is_managed()) else {
                return false;
            };
            let has_it =
                |owner: &Address| (case.recorded.instance)(owner, now).is_some_and(|held| held.real_id() == Some(id));
            let owners = case.owners(id);
            owners.contains(address) && !owners.iter().any(has_it)
        };
        let is_new_to_it = |delta: &Delta| {
            let is_unseen = self.plan.refreshed_anything() && !self.plan.refreshed(&delta.address);
            delta.verb == Verb::Create && is_unseen && (case.recorded.instance)(&delta.address, now).is_some()
        };
        let is_stale = has_changed_since
            || self.plan.mentions.iter().any(is_outdated)
            || self.plan.planned.iter().any(is_new_to_it);
        is_stale.then(|| Risk {
            caused_by: case.author(now),
            ..Risk::new(RiskKind::StalePlan, None, Ground::NewerVersion(case.version(now)))
        })
    }

    fn undoings(&self) -> Vec<Risk> {
        let (told, mut risks) = (Tellers::new(self.findings), Vec::new());
        for chronicle in self.case.timelines.chronicles() {
            let mut seen = BTreeSet::new();
            for found in chronicle.divergences.iter().filter(|found| self.is_standing_change_from_outside(found)) {
                let Some(finding) = told.teller_of(found).filter(|finding| finding.kind == Kind::OutOfBand) else {
                    continue;
                };
                let Some(plan) = self.planned_facts(chronicle).find(|plan| self.takes_back(plan, found)) else {
                    continue;
                };
                // A change that the configuration took over may be changed again like any other.
                let was_adopted = self
                    .stored
                    .iter()
                    .any(|stored| stored.id == finding.id && stored.status == FindingStatus::Resolved);
                if (was_adopted && found.recorded_in.is_some()) || !seen.insert((&finding.id, found.unit.path())) {
                    continue;
                }
                let ground =
                    Ground::Outside { call: found.event().map(|event| Call::from(&**event)), when: found.began };
                let values = match (&found.real_value, &plan.value) {
                    (Some(real), Told::Value(wanted)) if found.unit != Unit::Existence => {
                        Some((real.clone(), wanted.clone()))
                    }
                    _ => None,
                };
                let caused_by = found.event().map(|event| event.actor.clone()).or(finding.caused_by.clone());
                let risk = Risk::new(RiskKind::Undoes, Some(chronicle.address_for(plan)), ground);
                risks.push(
                    self.because_of(finding, Risk { attribute: found.unit.path().cloned(), values, caused_by, ..risk }),
                );
            }
        }
        risks
    }

    /// To create what the plan's own refresh looked for shows a deletion, whichever version the plan started from.
    fn undone_deletions(&self, known: &[Risk]) -> Vec<Risk> {
        let mut risks = Vec::new();
        for Delta { address, .. } in self.plan.planned.iter().filter(|delta| delta.verb == Verb::Create) {
            let is_told = known.iter().any(|risk| risk.address.as_ref() == Some(address));
            // To create it again is the way back from Terraform's own accidents.
            let is_an_accident = self.findings.iter().any(|finding| {
                matches!(finding.kind, Kind::SelfDeleted | Kind::Conflict | Kind::Unpersisted)
                    && finding.addresses.contains(address)
            });
            // A runner's files are gone at each plan, and a rotating time goes by design.
            let is_real = !["local", "time"].contains(&address.provider());
            if self.plan.refreshed(address) && is_real && !is_told && !is_an_accident {
                let when = Window { earliest: None, latest: Some(self.case.runs[self.run].started) };
                risks.push(Risk::new(RiskKind::Undoes, Some(address), Ground::Outside { call: None, when }));
            }
        }
        risks
    }

    /// What an apply with no log may have done, or failed to do, is no change from outside.
    fn is_standing_change_from_outside(&self, found: &Divergence) -> bool {
        let is_standing =
            found.origin().slot.run <= self.run && found.ended_by.as_ref().is_none_or(|end| end.slot.run > self.run);
        let is_proven = confidence(found) > Confidence::Possible || (found.call.is_some() && found.is_witnessed());
        let may_be_an_applys = matches!(found.doubt, Some(Doubt::MayBeFailure | Doubt::MayBePlanned));
        found.cause == Cause::Outside && is_standing && is_proven && !may_be_an_applys
    }

    /// Once the state has recorded the change, a third value is an ordinary change that follows it.
    fn takes_back(&self, plan: &Fact, found: &Divergence) -> bool {
        let is_same =
            |wanted: &Value, other: &Option<Value>| other.is_some() && self.case.same(&Some(wanted.clone()), other);
        match (&plan.about, &plan.value) {
            (About::Unit(unit), Told::Value(wanted)) if *unit == found.unit => {
                let is_as_before =
                    is_same(wanted, &found.displaced) || is_same(wanted, &Some(found.state_value.clone()));
                !is_same(wanted, &found.real_value) && (is_as_before || found.recorded_in.is_none())
            }
            (About::Within(path), Told::Hidden) => {
                found.recorded_in.is_none() && found.unit.path().is_some_and(|own| own.overlaps(path))
            }
            _ => false,
        }
    }

    fn recreations(&self) -> PlanRisks {
        let mut found = PlanRisks::default();
        for address in self.plan.planned.iter().filter(|delta| delta.verb == Verb::Create).map(|delta| &delta.address) {
            let has_lost_it = |finding: &&Finding| {
                let was_held = |at| (self.case.recorded.instance)(address, at).is_some();
                finding.losses.iter().any(|loss| loss.address == *address)
                    || matches!(finding.remedy, Remedy::Restore(at) if was_held(at))
            };
            let Some(finding) = self.findings.iter().filter(has_lost_it).max_by_key(|finding| finding.confidence)
            else {
                continue;
            };
            let was_not_destroyed =
                |statement: &Statement| matches!(statement, Statement::Removed { way, .. } if *way != WayOut::Unknown);
            if finding.confidence == Confidence::Possible && !finding.summary.iter().any(was_not_destroyed) {
                found.perhaps_recreated.push(address.clone());
                continue;
            }
            let ground = Ground::Left { when: finding.began, was_ever_saved: finding.kind != Kind::Unpersisted };
            let caused_by = finding.caused_by.clone().filter(|_| finding.confidence > Confidence::Possible);
            found.risks.push(
                self.because_of(finding, Risk { caused_by, ..Risk::new(RiskKind::Recreates, Some(address), ground) }),
            );
        }
        found
    }

    /// A branch that lacks a commit takes back all that this commit's apply did, as far as that still stands.
    fn reversals(&self, own_commit: Option<&str>) -> Vec<Risk> {
        let (case, planned) = (self.case, &self.case.runs[self.run]);
        let mut risks = Vec::new();
        for (index, run) in
            case.runs.iter().take(self.run.0).filter(|(_, run)| planned.started - run.ended <= RECENT_APPLY)
        {
            let Some(commit) = run
                .provenance
                .commit
                .as_ref()
                .filter(|commit| !own_commit.is_some_and(|own| is_same_commit(own, commit)))
            else {
                continue;
            };
            let (Some(before), Some(&after)) = (run.base, run.wrote.last()) else { continue };
            let mut changed: BTreeSet<&Address> =
                run.wrote.iter().flat_map(|at| case.changes_at(*at)).map(|own| &own.change.address).collect();
            changed.retain(|address| {
                let is_its_doing = run.log.is_none() || case.runs.has_step_for(index, address);
                let stands = case.next_change(address, after).is_none_or(|next| Some(next) > planned.base);
                address.is_managed() && address.deposed().is_none() && is_its_doing && stands
            });
            let reversal = |address: &&Address| {
                let ground = Ground::Applied { time: run.ended, commit: commit.clone() };
                let risk = Risk {
                    caused_by: run.actor().map(str::to_owned),
                    ..Risk::new(RiskKind::Reverts, Some(address), ground)
                };
                self.reversal(address, (before, after), risk)
            };
            risks.extend(changed.iter().map(reversal).collect::<Option<Vec<Risk>>>().into_iter().flatten());
        }
        risks
    }

    fn reversal(&self, address: &Address, (before, after): (Position, Position), risk: Risk) -> Option<Risk> {
        let (old, new) = match [before, after].map(|at| (self.case.recorded.instance)(address, at)) {
            [None, Some(_)] => return self.plans(Verb::Delete, address).then_some(risk),
            [Some(_), None] => return self.plans(Verb::Create, address).then_some(risk),
            [old, new] => old.zip(new)?,
        };
        let chronicle = self.case.timelines.chronicle_of(address, after)?;
        // To take back what a failed apply recorded, or what a run only read, mends the state.
        if chronicle.divergences.iter().any(|found| found.recorded_in.is_some_and(|at| before < at && at <= after)) {
            return None;
        }
        let mut layout = Layout::new(self.case.recorded.differ, address.kind());
        layout.learn(&old.attributes);
        layout.learn(&new.attributes);
        let mut taken_back = Vec::new();
        for change in layout.changes(&old.attributes, &new.attributes) {
            match self
                .planned_facts(chronicle)
                .find(|plan| plan.about == About::Unit(change.unit.clone()))
                .map(|plan| &plan.value)
            {
                Some(Told::Value(wanted)) if self.case.same(&Some(wanted.clone()), &Some(change.before.clone())) => {
                    taken_back.push(change)
                }
                Some(_) => return None,
                None => {}
            }
        }
        let first = taken_back.into_iter().next()?;
        Some(Risk { attribute: first.unit.path().cloned(), values: Some((first.after, first.before)), ..risk })
    }

    /// A refresh corrects any other wrong value before the plan is made, although a plan's text does not show that.
    fn unreliable_values(&self) -> Vec<Risk> {
        let mut risks = Vec::new();
        let is_open =
            |finding: &&Finding| finding.status != FindingStatus::Resolved && finding.confidence > Confidence::Possible;
        for finding in self.stored.iter().filter(is_open) {
            for open in finding.open_values.iter().filter(|open| open.is_unread || finding.kind == Kind::FailedApply) {
                let Some(path) = open.unit.path().filter(|_| !open.is_outdated && self.has_looked_at(&open.address))
                else {
                    continue;
                };
                if !self.is_aware_of(&open.address, path) {
                    let risk = Risk::new(RiskKind::Unreliable, Some(&open.address), Ground::WrongValue);
                    let values = open.real.clone().map(|real| (real, open.recorded.clone()));
                    risks.push(self.because_of(
                        finding,
                        Risk { attribute: Some(path.clone()), values, caused_by: finding.caused_by.clone(), ..risk },
                    ));
                }
            }
        }
        risks
    }

    /// A plan with `-target` still lists the others in its prior state.
    fn has_looked_at(&self, address: &Address) -> bool {
        let is_compared = self.plan.mentions.get(address).is_some_and(|mention| mention.refreshed || mention.unchanged);
        is_compared || self.plan.planned.iter().any(|delta| delta.address == *address)
    }

    /// Whether the plan has read another value than the state's, changes it, or makes another object.
    fn is_aware_of(&self, address: &Address, path: &Path) -> bool {
        let touches_it = |delta: &Delta| {
            let root = path.root().unwrap_or_default();
            let is_hidden = delta.hidden.iter().chain(&delta.unknown).any(|own| own.overlaps(path));
            delta.address == *address
                && (delta.verb != Verb::Update || is_hidden || delta.before.get(root) != delta.after.get(root))
        };
        self.plan.drift.iter().chain(&self.plan.planned).any(touches_it)
    }
}
