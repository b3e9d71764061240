//! The ways back after a change from outside Terraform: to keep it, or to undo it.
//!
//! An apply undoes only what the configuration sets. A rule that somebody adds beside rules that are resources of their own is
//! set by nothing, so it takes the cloud's own command. That command is right for an inline rule too, and changes nothing else.

use std::collections::btree_map::{BTreeMap, Entry};

use anyhow::Result;

use super::change::{Shape, ValueChange, ValueSide, changes_of, configuration};
use super::counterparts::Counterparts;
use super::targets::{refresh_of, targeted, tracked};
use super::{aws, exposure};
use crate::calls::{Scope, managers_of};
use crate::diagnose::{Finding, Managed, Resending, is_open};
use crate::diff::same;
use crate::recover::goal::Goal;
use crate::recover::way::{Way, Ways};
use crate::sentence::{Command, text};
use crate::terraform::{Address, MapKey, Value};
use crate::text::some_of;
use crate::words::how_to_send_again;

const LISTED: usize = 3;
/// A type or an attribute with one of these in its name says who can reach what, or protects data.
const OF_SECURITY: [&str; 16] = [
    "security_group",
    "iam_",
    "policy",
    "acl",
    "public",
    "firewall",
    "ingress",
    "egress",
    "cidr",
    "route",
    "encrypt",
    "kms",
    "protection",
    "logging",
    "cloudtrail",
    "guardduty",
];
const NO_SAFEST_WAY: &str = "tfhist cannot tell whether this change is wanted, so neither way is safe by itself. To keep it may \
                             leave a hole open, and to undo it may take back an urgent fix. Ask whoever made it.";

/// One change, and what the current state has around it.
struct Situated<'a> {
    change: ValueChange<'a>,
    /// The attributes of its resource.
    resource: Value,
    /// Whether resources of their own manage this attribute, as `aws_route` does for a table.
    has_managers: bool,
    /// The one among them that has the earlier value, and so sets it again.
    owner: Option<Address>,
    /// Only where no such resource would make it a second time.
    cloud_command: Option<Command>,
}

pub fn add_ways(goal: &Goal, finding: &Finding, ways: &mut Ways) -> Result<()> {
    let (keep, undo, is_tightening);
    if finding.attribute.is_none() {
        let opens_access = is_any_open_to_all(goal, finding)?;
        (keep, undo) = (accept_deletion(goal, finding), vec![warned(create_again(goal, finding), opens_access)]);
        let grants = |address: &Address| ["security_group", "iam_"].iter().any(|word| address.kind().contains(word));
        is_tightening = opens_access || finding.addresses.iter().all(grants);
    } else {
        let changes = situate(goal, finding, ways)?;
        if changes.is_empty() {
            return Ok(());
        }
        (keep, undo) = (keep_change(goal, finding, &changes), undo_change(goal, &changes, ways));
        is_tightening = changes.iter().any(|one| exposure::is_opened_by_undo(&one.change))
            || changes.iter().all(|one| one.change.shape != Shape::Value && one.change.is_removal());
    }
    let mut names =
        finding.addresses.iter().map(Address::kind).chain(finding.attribute.iter().flat_map(|path| path.keys()));
    let is_only_a_tag = finding.attribute.as_ref().is_some_and(|path| path.root() == Some("tags"));
    let is_about_security = names.any(is_of_security) && !is_only_a_tag;
    // Whoever follows the first way without reading should end up with the door closed.
    let place_of_keep = if is_about_security && !is_tightening { undo.len() } else { 0 };
    let mut both = undo;
    both.insert(place_of_keep, keep);
    ways.open.append(&mut both);
    ways.notes.push(NO_SAFEST_WAY.into());
    ways.is_a_choice = true;
    Ok(())
}

/// Of resources that were deleted: whether one is a rule, a route or a policy that let everybody in.
fn is_any_open_to_all(goal: &Goal, finding: &Finding) -> Result<bool> {
    goal.survey.tracking(|tracking| {
        finding.addresses.iter().filter(|address| is_of_security(address.kind())).any(|address| {
            let revisions = (tracking.recorded.revisions)(address);
            let last = revisions.into_iter().rev().find_map(|at| tracking.managed(address, at));
            last.is_some_and(|held| is_open(&held.instance.attributes))
        })
    })
}

fn is_of_security(name: &str) -> bool {
    OF_SECURITY.iter().any(|word| name.contains(word))
}

fn warned(mut way: Way, opens_access: bool) -> Way {
    if opens_access {
        way.effect = text!("{warning} {effect}", warning = exposure::WARNING, effect = way.effect);
    }
    way
}

/// Leaves out, and tells of, what Terraform has taken over or changed again since.
fn situate<'a>(goal: &Goal, finding: &'a Finding, ways: &mut Ways) -> Result<Vec<Situated<'a>>> {
    let Some(current) = goal.current else { return Ok(Vec::new()) };
    let objects = goal.history.present(None, current)?;
    let (mut situated, mut settled, mut overtaken) = (Vec::new(), Vec::new(), Vec::new());
    let mut lists = BTreeMap::new();
    for open in &finding.open_values {
        let Some(path) = open.unit.path() else { continue };
        let changes = changes_of(open);
        let held = goal.history.instance_at(&open.address, current)?;
        let Some(held) = held.filter(|_| !changes.is_empty()) else {
            settled.push(format!("{path} of {}", open.address));
            continue;
        };
        let kinds = managers_of(open.address.kind(), path);
        let mut managers = Vec::new();
        for object in objects.iter().filter(|object| kinds.iter().any(|kind| kind == object.address.kind())) {
            let Some(instance) = goal.history.instance(object, current)? else { continue };
            if held.names().any(|(name, _)| instance.attributes.scalars().contains(&name)) {
                managers.push(Managed { address: object.address.clone(), instance });
            }
        }
        for change in changes {
            let manager_with = |value: &Value| managers.iter().find(|manager| manages(goal, manager, &change, value));
            if change.is_addition() && change.real.as_ref().and_then(manager_with).is_some() {
                settled.push(change.name());
                continue;
            }
            let owner = manager_with(&change.recorded).map(|manager| manager.address.clone());
            // An owner shows that the configuration still wants the entry.
            if owner.is_none() && change.shape != Shape::Value && !change.is_addition() {
                let counterparts = match lists.entry((&open.address, path)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => place.insert(Counterparts::of(goal, finding, &change, current)?),
                };
                if counterparts.have_overtaken(&change.recorded) {
                    overtaken.push(change.name());
                    continue;
                }
            }
            let cloud_command = aws::undo(&change, &held.attributes).filter(|_| owner.is_none());
            let (resource, has_managers) = (held.attributes.clone(), !managers.is_empty());
            situated.push(Situated { change, resource, has_managers, owner, cloud_command });
        }
    }
    if !settled.is_empty() {
        let names = some_of(settled, LISTED);
        ways.close(format!("Terraform has changed {names} since, so the earlier value is not offered."));
    }
    if !overtaken.is_empty() {
        overtaken.dedup();
        ways.close(format!(
            "No undo is offered for what was removed from {}. The rules for its port, or the entry that took its place, have \
             changed again since, so it could give access that was ended on purpose.",
            some_of(overtaken, LISTED)
        ));
    }
    Ok(situated)
}

/// Whether the resource stands for this entry or document. It has other names for the fields, so only their values count.
fn manages(goal: &Goal, manager: &Managed, change: &ValueChange, value: &Value) -> bool {
    let attributes = &manager.instance.attributes;
    if change.shape == Shape::Value {
        let is_it = |(_, own): (&MapKey, &Value)| same(goal.history.differ(), own, value);
        return value.document().is_some() && attributes.entries().any(is_it);
    }
    let direction = attributes.text_of("type").filter(|kind| kind.ends_with("gress"));
    if direction.is_some_and(|direction| Some(direction) != change.path.root()) {
        return false;
    }
    let mut wanted = value.scalars();
    wanted.retain(|text| !matches!(*text, "" | "-1" | "true" | "false") && !text.trim_start().starts_with('{'));
    let own = attributes.scalars();
    !wanted.is_empty() && wanted.iter().all(|text| own.contains(text))
}

fn addresses<'s>(changes: &[&'s Situated]) -> Vec<&'s Address> {
    changes.iter().map(|one| one.change.address()).collect()
}

fn names(changes: &[&Situated]) -> String {
    let mut names: Vec<String> = changes.iter().map(|one| one.change.name()).collect();
    names.dedup();
    some_of(names, LISTED)
}

/// For the changes that the resource's own block can have.
fn lines_for(changes: &[&Situated], side: ValueSide) -> Option<String> {
    let inline = changes.iter().filter(|one| !one.is_managed_apart() && !one.change.open.is_unread);
    configuration(&inline.map(|one| &one.change).collect::<Vec<_>>(), side)
}

impl Situated<'_> {
    fn is_managed_apart(&self) -> bool {
        self.owner.is_some() || (self.has_managers && self.change.shape != Shape::Value)
    }

    /// Whether the attribute is a list that the configuration may well leave to other resources, or to nobody.
    fn may_be_left_alone(&self) -> bool {
        let change = &self.change;
        let can_be_apart = !managers_of(change.address().kind(), change.path).is_empty();
        change.shape != Shape::Value && can_be_apart && change.open.is_configured != Some(true)
    }

    fn is_beyond_any_apply(&self) -> bool {
        let change = &self.change;
        let is_not_set = change.open.is_configured == Some(false) && change.path.root() != Some("tags");
        self.owner.is_none()
            && (self.is_managed_apart() || (is_not_set && change.is_addition() && change.shape != Shape::Value))
    }
}

/// What to know before a line goes into the configuration.
fn advice_on_editing(changes: &[&Situated]) -> String {
    let mut advice = String::new();
    if changes.iter().any(|one| one.may_be_left_alone() && !one.is_managed_apart()) {
        advice += " If the resource's block does not have this list yet, do not start one: an apply would then remove every \
                   entry that is not in it.";
    }
    if changes.iter().any(|one| !one.change.address().modules().is_empty() && !one.is_managed_apart()) {
        advice += " The resource is in a module, so the value may come from one of the module's inputs.";
    }
    advice
}

fn keep_change(goal: &Goal, finding: &Finding, changes: &[Situated]) -> Way {
    if changes.iter().all(|one| one.change.open.is_unread) {
        let effect = "No refresh reads this value back, so the state goes on with the earlier one, and no plan shows it. Put \
                      the real value into the configuration before that value is next applied. This only marks the finding as \
                      reviewed.";
        let review = goal.history.command(&["ack", &finding.id, "--note", "Kept on purpose"]);
        return Way::new("keep", "Keep the change", effect, vec![review]);
    }
    let all = Vec::from_iter(changes);
    let apart: Vec<&Situated> = changes.iter().filter(|one| one.is_managed_apart()).collect();
    let mut effect = String::from("The real resource stays as it is now, and the state records that.");
    if apart.len() < all.len() {
        effect += " Put the real value into the configuration. The plan should then show no change.";
    }
    if !apart.is_empty() {
        effect += &format!(
            " Resources of their own manage {}, so add, import, edit or remove one of those to match. Do not set it in this \
             resource's block: an apply would then remove what they manage.",
            names(&apart)
        );
    }
    effect += &advice_on_editing(&all);
    let mut targets = addresses(&all);
    targets.extend(changes.iter().filter_map(|one| one.owner.as_ref()));
    let commands = vec![refresh_of(goal, &targets), targeted(goal, &["plan"], &targets)];
    Way { configuration: lines_for(&all, ValueSide::Real), ..Way::new("keep", "Keep the change", effect, commands) }
}

fn undo_change(goal: &Goal, changes: &[Situated], ways: &mut Ways) -> Vec<Way> {
    let (mut by_cloud, mut by_apply, mut by_hand) = (Vec::new(), Vec::new(), Vec::new());
    for one in changes {
        let is_offered_both_ways = one.change.open.is_configured == Some(true) && !one.is_beyond_any_apply();
        if one.cloud_command.is_some() {
            by_cloud.push(one);
            by_apply.extend(is_offered_both_ways.then_some(one));
        } else if one.is_beyond_any_apply() {
            by_hand.push(one);
        } else {
            by_apply.push(one);
        }
    }
    let mut undo = Vec::new();
    for (part, way) in [(&by_cloud, undo_by_cloud as fn(&Goal, &[&Situated]) -> Way), (&by_apply, undo_by_apply)] {
        if part.is_empty() {
            continue;
        }
        let opens_access = part.iter().any(|one| exposure::is_opened_by_undo(&one.change));
        let mut way = warned(way(goal, part), opens_access);
        if part.len() < changes.len() {
            way.effect.then(format!("This undoes only the change to {}, so the rest needs its own step.", names(part)));
        }
        undo.push(way);
    }
    if !by_hand.is_empty() {
        ways.close(format!(
            "No apply would undo the change to {}, because the configuration does not set that entry. tfhist has no command \
             for it either. Undo it in the cloud's console or with its own tool, and then refresh the state.",
            names(&by_hand)
        ));
    }
    undo
}

fn undo_by_cloud(goal: &Goal, changes: &[&Situated]) -> Way {
    let mut effect = String::from(
        "This changes the real resource. It takes back only the entry that changed, and leaves the others as they are today.",
    );
    if changes.iter().all(|one| one.is_beyond_any_apply()) {
        effect += " No apply would do that, because the configuration does not set this entry.";
    }
    let account = Scope::of(&changes[0].resource).account;
    let account = if account.is_empty() { "the resource's account".into() } else { format!("the account {account}") };
    effect += &format!(" Use credentials for {account}.");
    let mut commands: Vec<Command> = changes.iter().filter_map(|one| one.cloud_command.clone()).collect();
    commands.push(refresh_of(goal, &addresses(changes)));
    Way::new("undo", "Undo the change with the AWS CLI", effect, commands)
}

fn undo_by_apply(goal: &Goal, changes: &[&Situated]) -> Way {
    let mut effect = String::from("This changes the real resource back. Approve only a plan that does nothing else.");
    let (unread, read): (Vec<&Situated>, Vec<&Situated>) = changes.iter().partition(|one| one.change.open.is_unread);
    if let Some(Situated { change, .. }) = unread.first() {
        let how = how_to_send_again(Resending::of(change.path, &change.recorded));
        effect += &format!(" No refresh reads {} back, so Terraform sees nothing to undo. {how}", change.path);
    }
    if read.iter().any(|one| one.owner.is_none() && one.cloud_command.is_none()) {
        effect += " Terraform undoes only a value that the configuration sets, and that is not in ignore_changes. If the plan \
                   shows no change, undo it in the cloud's console: tfhist has no command of the cloud's for this value.";
    }
    effect += &advice_on_editing(changes);
    let targets: Vec<&Address> = changes.iter().map(|one| one.owner.as_ref().unwrap_or(one.change.address())).collect();
    let way = Way::new("undo", "Undo the change with an apply", effect, vec![targeted(goal, &["apply"], &targets)]);
    Way { configuration: lines_for(changes, ValueSide::Recorded), ..way }
}

fn accept_deletion(goal: &Goal, finding: &Finding) -> Way {
    let effect = "Take the resource out of the configuration, and let the state drop it. Nothing real changes.";
    Way::new("keep", "Accept the deletion", effect, vec![refresh_of(goal, &tracked(finding))])
}

fn create_again(goal: &Goal, finding: &Finding) -> Way {
    let effect = "This creates a new object from the configuration. Data that the old one held comes back only from a backup of \
                  your own, so restore that first and import it if you have one. Approve only a plan that does nothing else.";
    Way::new("undo", "Create it again", effect, vec![targeted(goal, &["apply"], &tracked(finding))])
}
