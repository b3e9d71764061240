//! Is this plan safe to apply?

use std::collections::BTreeSet;

use anyhow::Result;

use super::inquiry::{Freshness, Inquiry};
use crate::diagnose::{
    Finding, Ground, Risk, RiskKind, borrows_name, is_copy_of, is_live_reference, outlives_its_resource, risks_of_plan,
};
use crate::error::hinted;
use crate::evidence::{Delta, Piece, Verb};
use crate::history::{History, Needle, StateName};
use crate::sorting::Sorting;
use crate::store::{Owner, Placement, State, StoredPiece};
use crate::terraform::Address;
use crate::time::Time;

pub struct CheckAnswer {
    pub plans: Vec<CheckedPlan>,
    /// The plans that only create, and are of no known state.
    pub of_new_states: usize,
    /// The risks that an acknowledgement or an `[[ignore]]` rule silences.
    pub silenced: usize,
    pub unread_lines: usize,
    /// The time of the last stored call.
    pub cloudtrail_until: Option<Time>,
    pub freshness: Freshness,
}

pub struct CheckedPlan {
    pub state: StateName,
    pub changes: usize,
    pub risks: Vec<Risk>,
    /// What it creates that left the state with nothing to show whether it was destroyed.
    pub perhaps_recreated: Vec<Address>,
}

impl CheckAnswer {
    pub fn risks(&self) -> impl Iterator<Item = (&StateName, &Risk)> {
        self.plans.iter().flat_map(|plan| plan.risks.iter().map(|risk| (&plan.state, risk)))
    }
}

impl Inquiry<'_> {
    pub fn check(&self, plans: Vec<StoredPiece>) -> Result<CheckAnswer> {
        let unread_lines = plans.iter().map(|plan| plan.piece.unread.lines).sum();
        let (mut checked, mut states, mut of_new_states, mut silenced) = (Vec::new(), Vec::new(), 0, 0);
        for plan in plans {
            let Some(state) = self.state_of_plan(&plan)? else {
                of_new_states += 1;
                continue;
            };
            let (history, changes) = (self.catalogue.history(&state)?, plan.piece.planned.len());
            let mut risks = self.objects_that_others_need(&history, &plan.piece)?;
            let mut own = risks_of_plan(&history, plan, self.diagnosed(&state)?.findings()?)?;
            risks.append(&mut own.risks);
            let is_silenced = |risk: &mut Risk| {
                risk.finding.as_ref().is_some_and(Finding::is_acknowledged)
                    || self.rules.ignore.iter().any(|rule| rule.matches_risk(&state, risk))
            };
            silenced += risks.extract_if(.., is_silenced).count();
            risks.order_by(|a, b| (a.kind, &a.address).cmp(&(b.kind, &b.address)));
            checked.push(CheckedPlan {
                state: history.name.clone(),
                changes,
                risks,
                perhaps_recreated: own.perhaps_recreated,
            });
            states.push(state);
        }
        let (cloudtrail_until, freshness) = (self.store().trail_summary()?.last, Freshness::of(&states, None));
        Ok(CheckAnswer { plans: checked, of_new_states, silenced, unread_lines, cloudtrail_until, freshness })
    }

    /// `None` for the first plan of a new state.
    fn state_of_plan(&self, plan: &StoredPiece) -> Result<Option<State>> {
        let (name, attachment) = (&plan.file.name, &plan.attachment);
        let mut selected = self.holding(None)?;
        match attachment.state {
            Some(row) if self.states.is_empty() || selected.iter().any(|state| state.row == row) => {
                return self.store().state(row).map(Some);
            }
            Some(row) => {
                let cause =
                    format!("{name} is a plan of {}, which --state does not name", self.store().state(row)?.name());
                return Err(hinted(cause, "leave out --state, or give the right plan"));
            }
            None if selected.len() == 1 && (!self.states.is_empty() || plan.piece.mentions.is_empty()) => {
                return Ok(selected.pop());
            }
            None => {}
        }
        let piece = &plan.piece;
        let is_new = |address: &Address| {
            piece.planned.iter().any(|delta| delta.address == *address && delta.verb == Verb::Create)
        };
        let only_creates =
            !piece.planned.is_empty() && piece.mentions.keys().filter(|address| address.is_managed()).all(is_new);
        if only_creates && (attachment.placement != Placement::Ambiguous || !self.has_lost_any(&selected, piece)?) {
            return Ok(None);
        }
        let cause = format!("cannot tell which state {name} is a plan of: {}", attachment.reason);
        Err(hinted(cause, "name it with --state, or run `tfhist ingest` on it first"))
    }

    /// A state that still holds what a plan creates, with no refresh, is not that plan's state.
    fn has_lost_any(&self, states: &[State], plan: &Piece) -> Result<bool> {
        for state in states {
            let history = self.history(state)?;
            let (mut knows_any, mut holds_any) = (false, false);
            for delta in &plan.planned {
                let Some(object) = history.object_at(&delta.address)? else { continue };
                knows_any = true;
                if let Some(now) = history.current().and_then(|at| history.readable_at(at)) {
                    holds_any |= history.instance(&object, now)?.is_some();
                }
            }
            if knows_any && !holds_any {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn objects_that_others_need(&self, history: &History, plan: &Piece) -> Result<Vec<Risk>> {
        let Some(now) = history.last_readable() else { return Ok(Vec::new()) };
        let ends = |delta: &&Delta| matches!(delta.verb, Verb::Delete | Verb::Replace);
        let doomed: BTreeSet<&Address> = plan.planned.iter().filter(ends).map(|delta| &delta.address).collect();
        let mut risks = Vec::new();
        for address in doomed.iter().copied() {
            let Some(held) = history.instance_at(address, now)? else { continue };
            if outlives_its_resource(address, &held) {
                continue;
            }
            // A bucket's name is unique in the world. Any other name repeats in dev and prod.
            let id = held.real_id().filter(|_| held.has_generated_id() || address.kind() == "aws_s3_bucket");
            let mut users = BTreeSet::new();
            for name in id.into_iter().chain(held.full_identity()).collect::<BTreeSet<_>>() {
                // A policy has the ARN of what it is attached to, which stays.
                let mut owners = self.store().owners_of_name(name)?;
                owners.retain(|owner| owner.state != history.state.row || !doomed.contains(&owner.object.address));
                let is_its_parent = |owner: &Owner| {
                    owner.head.is_some() && address.kind().starts_with(&format!("{}_", owner.object.address.kind()))
                };
                if !owners.iter().any(is_its_parent) && !borrows_name(address, name) {
                    users.extend(self.users_elsewhere(history, name)?);
                }
            }
            if !users.is_empty() {
                risks.push(Risk::new(RiskKind::Breaks, Some(address), Ground::UsedBy(users.into_iter().collect())));
            }
        }
        Ok(risks)
    }

    /// The managed resources of other states that hold the name now.
    fn users_elsewhere(&self, history: &History, name: &str) -> Result<Vec<(String, Address)>> {
        let (needle, mut users) = (Needle::new(name)?, Vec::new());
        let clean = self.store().states_without(&[needle.probe])?;
        for state in
            self.store().states()?.iter().filter(|state| state.row != history.state.row && !clean.contains(&state.row))
        {
            let other = self.history(state)?;
            let newest = other.versions.last().zip(history.versions.last());
            if newest.is_some_and(|(theirs, own)| theirs.shares_lineage(own)) || is_copy_of(&other, history) {
                // It was left behind when the backend changed.
                continue;
            }
            for found in other.search(&needle)? {
                let attribute = found.attribute.root().unwrap_or_default();
                let needs_it = ["id", "arn"].contains(&attribute) || is_live_reference(&found.address, attribute);
                if found.until.is_none() && found.address.is_managed() && needs_it && needle.is_all_of(&found.value) {
                    users.push((other.unique_name().to_owned(), found.address));
                }
            }
        }
        Ok(users)
    }
}
