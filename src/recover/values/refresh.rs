//! The ways back where reality is as Terraform left it, and the state says otherwise.

use anyhow::Result;
use foldhash::HashSet;

use super::change::{ValueChange, ValueSide, changes_of, configuration};
use super::targets::{refresh_of, targeted, tracked};
use crate::diagnose::{Finding, Resending, changes_unread_value};
use crate::recover::goal::Goal;
use crate::recover::way::{Way, Ways};
use crate::store::Position;
use crate::terraform::{Address, Path, Value};
use crate::text::some_of;
use crate::words::how_to_send_again;

const LISTED: usize = 3;

pub fn after_failure(goal: &Goal, finding: &Finding, ways: &mut Ways) {
    let mut changes: Vec<ValueChange> = finding.open_values.iter().flat_map(changes_of).collect();
    let addresses = tracked(finding);
    if finding.has_only_unread_values() {
        ways.close(no_refresh_reads(&unread_paths(finding)));
    } else {
        let mut way = refresh(goal, &addresses, &unread_paths(finding));
        way.effect.then("The next plan tries the update again, unless you put the real value into the configuration.");
        let read: Vec<&ValueChange> = changes.iter().filter(|change| !change.open.is_unread).collect();
        ways.open.push(Way { configuration: configuration(&read, ValueSide::Real), ..way });
    }
    let mut effect = String::from("Remove the cause of the error first. This changes the real resource.");
    match changes.iter().find(|change| change.open.is_unread) {
        Some(unread) => {
            let how = how_to_send_again(Resending::of(unread.path, &unread.recorded));
            effect +=
                &format!(" Terraform believes that {} is set, so it sends nothing as things stand. {how}", unread.path);
        }
        None => {
            effect += " If the plan shows no change, the provider does not read this value back: apply the old value, and \
                       then the new one.";
        }
    }
    // Of the values that the state wrongly has already, only a counter has a next one that can be named.
    changes.retain_mut(|change| !change.open.is_unread || raise_counter(change));
    let way = Way::new("retry", "Try the update again", effect, vec![targeted(goal, &["apply"], &addresses)]);
    ways.open.push(Way { configuration: configuration(&Vec::from_iter(&changes), ValueSide::Recorded), ..way });
}

/// Returns false if it is no counter of a write-only attribute.
fn raise_counter(change: &mut ValueChange) -> bool {
    let is_counter = change.path.keys().any(|name| name.contains("_wo_"));
    let number = change.recorded.scalar_text().and_then(|digits| digits.parse::<u64>().ok());
    let Some(number) = number.filter(|_| is_counter) else { return false };
    change.recorded = Value::Number(number.saturating_add(1).to_string().into());
    true
}

pub fn after_unsaved_change(goal: &Goal, finding: &Finding, ways: &mut Ways) {
    let addresses = tracked(finding);
    if addresses.is_empty() {
        return;
    }
    if finding.has_only_unread_values() {
        ways.close(no_refresh_reads(&unread_paths(finding)));
        let effect = "This sends the configuration's value to the real resource once more, and the state records it.";
        ways.open.push(Way::new("retry", "Apply again", effect, vec![targeted(goal, &["apply"], &addresses)]));
    } else {
        ways.open.push(refresh(goal, &addresses, &unread_paths(finding)));
    }
}

pub fn after_overwrite(goal: &Goal, finding: &Finding, overwritten: Position, ways: &mut Ways) -> Result<()> {
    let addresses = tracked(finding);
    let Some(current) = goal.current.filter(|_| !addresses.is_empty()) else { return Ok(()) };
    let concerned: HashSet<&Address> = addresses.iter().copied().collect();
    let mut changes = goal.history.compare(Some(overwritten), current)?;
    changes.retain(|change| concerned.contains(&change.address) && !change.edit.noise);
    let unread = changes.iter().filter(|change| changes_unread_value(change));
    let unread: Vec<&Path> = unread.map(|change| &change.edit.path).collect();
    if !unread.is_empty() && unread.len() == changes.len() {
        ways.close(no_refresh_reads(&unread));
    } else {
        ways.open.push(refresh(goal, &addresses, &unread));
    }
    Ok(())
}

fn refresh(goal: &Goal, addresses: &[&Address], unread: &[&Path]) -> Way {
    let mut effect =
        format!("The state records the real values of {}. Nothing real changes.", some_of(addresses, LISTED));
    if !unread.is_empty() {
        effect += &format!(" It does not correct {}, which no refresh reads back.", some_of(unread, LISTED));
    }
    Way::new("refresh", "Refresh the state", effect, vec![refresh_of(goal, addresses)])
}

fn unread_paths(finding: &Finding) -> Vec<&Path> {
    finding.open_values.iter().filter(|open| open.is_unread).filter_map(|open| open.unit.path()).collect()
}

fn no_refresh_reads(paths: &[&Path]) -> String {
    format!("A refresh would change nothing, because the provider never reads {} back.", some_of(paths, LISTED))
}
