//! The ways back from what Terraform did to itself.

use anyhow::Result;

use super::goal::Goal;
use super::way::{Way, Ways};
use crate::diagnose::{Finding, LockActivity, Statement};
use crate::sentence::{Command, Text};
use crate::source::capabilities_of;
use crate::terraform::{Address, Operation, Path};
use crate::text::some_of;

pub fn add_ways(goal: &Goal, finding: &Finding, ways: &mut Ways) -> Result<()> {
    for statement in &finding.summary {
        match statement {
            Statement::DestroyedItsOwn { .. } => ways.open.push(recreate(goal)),
            Statement::Fight { other, .. } => choose_an_owner(goal, finding, other, ways),
            Statement::HoldsDeadName { name, state, address, was_replaced } => {
                ways.open.push(follow(goal, name, &format!("{address} in {state}"), *was_replaced));
            }
            Statement::LookedElsewhere { old, new, .. } => ways.notes.push(format!(
                "If {new} is the right place, delete the old objects in {old} by hand, and acknowledge this finding. If {old} is, \
                 set the provider back to it before you follow a way below. Then delete the new objects in {new} by hand: with \
                 the provider set back, Terraform cannot see them."
            )),
            Statement::LockLeft { operation, begun, activity, .. } => unlock(goal, operation.as_ref(), begun, *activity, ways)?,
            _ => {}
        }
    }
    Ok(())
}

fn plan_and_apply(goal: &Goal) -> Vec<Command> {
    vec![goal.terraform(&["plan", "-out=repair.tfplan"]), goal.terraform(&["apply", "repair.tfplan"])]
}

fn recreate(goal: &Goal) -> Way {
    let effect = "The refresh finds it gone, and the apply creates it from the configuration. Data that it held does not come \
                  back. Do not restore an older state: that has the old address, and the apply would delete it again.";
    Way::new("recreate", "Create it again", effect, plan_and_apply(goal))
}

/// Deleting the part's block alone would destroy the entry.
fn choose_an_owner(goal: &Goal, finding: &Finding, part: &Address, ways: &mut Ways) {
    let whole = finding.address.as_deref().unwrap_or_default();
    let attribute = finding.attribute.as_ref().and_then(Path::root).unwrap_or_default();
    let effect = format!(
        "Add this to {whole}. Terraform then leaves the whole list alone, also the entries that the block has now. The apply \
         creates the entry of {part} if it is missing."
    );
    let configuration = Some(format!("lifecycle {{\n  ignore_changes = [{attribute}]\n}}"));
    ways.open.push(Way {
        configuration,
        ..Way::new("one-owner", &format!("Leave the entry to {part}"), effect, plan_and_apply(goal))
    });
    let effect = format!(
        "First copy the entry of {part} into {attribute} of {whole}, and delete the block of {part}. The first command makes \
         Terraform forget it. Without that, the apply would destroy the entry."
    );
    let commands = [vec![goal.terraform(&["state", "rm", part.as_str()])], plan_and_apply(goal)].concat();
    ways.open.push(Way::new("one-owner", &format!("Leave the entry to {whole}"), effect, commands));
}

fn follow(goal: &Goal, name: &str, owner: &str, was_replaced: bool) -> Way {
    let source = if was_replaced {
        format!(
            "If this state reads the id of {owner} from an output or a data source, the plan has the new one. If not, replace {name} in the configuration first."
        )
    } else {
        format!(
            "Nothing has taken the place of {owner}. First take {name} out of this configuration, or create the object again there."
        )
    };
    let effect = format!("{source} Read the plan: a new id can force a replacement.");
    Way {
        is_risky: true,
        ..Way::new("follow", "Apply this state with an id that exists", effect, plan_and_apply(goal))
    }
}

/// Releasing the lock of a run that still lives lets two runs write at once. That of a plan is harmless.
fn unlock(
    goal: &Goal,
    operation: Option<&Operation>,
    begun: &[Address],
    activity: LockActivity,
    ways: &mut Ways,
) -> Result<()> {
    let history = goal.history;
    let Some(lock) = history.store.locks(history.state.row)?.pop() else { return Ok(()) };
    let holder = lock.who().unwrap_or("its holder");
    let is_plan = operation == Some(&Operation::Plan);
    let mut effect = Text::words(match activity {
        _ if is_plan => "This is safe: the lock is a plan's, and a plan writes no state.".to_owned(),
        LockActivity::SilentSince(_) => format!(
            "This is probably safe: the run has long made no call and written nothing. An apply that waits for a \"yes\" is as \
             quiet, so first ask {holder}, or see that the job has ended."
        ),
        LockActivity::Unknown | LockActivity::LastKnownCall(_) => format!(
            "This is not known to be safe: the run may still be making calls. First ask {holder}, or see that the job has ended. \
             If it lives, two runs would write the state, and one would lose its changes."
        ),
    });
    if !is_plan {
        let subject = if begun.is_empty() { "something".into() } else { some_of(begun, 3) };
        effect
            .then(format!("The run may have changed {subject} without saving that, so read the next plan with care."));
    }
    let own_id = lock.info.as_ref().and_then(|info| info.id.clone());
    let id =
        if capabilities_of(&history.state.url).unlocks_by_version { Some(lock.version_id.clone()) } else { own_id };
    let commands = match id.filter(|id| !id.starts_with('-')) {
        Some(id) => vec![goal.terraform(&["force-unlock", &id]), goal.terraform(&["plan"])],
        None => {
            effect.then("The plan fails and prints the lock's id. Give that to force-unlock.");
            vec![goal.terraform(&["plan"])]
        }
    };
    ways.open.push(Way { is_risky: !is_plan, ..Way::new("unlock", "Release the lock", effect, commands) });
    Ok(())
}
