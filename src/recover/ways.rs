//! The ways back, the safest first.

use anyhow::Result;

use super::goal::Goal;
use super::import_blocks::import_blocks;
use super::state_file::{obstacle, what_a_restore_drops};
use super::value_ways;
use super::way::Way;
use crate::correlate::Position;
use crate::diagnose::{Command, Finding, Loss, Remedy, with_ids};
use crate::error::one_line;
use crate::text::{count, some_of};

const LISTED: usize = 3;
const STATE_FILE: &str = "recovered.tfstate";
const IMPORT_FILE: &str = "tfhist-imports.tf";

#[derive(Default)]
pub struct Ways {
    pub open: Vec<Way>,
    /// For each of the others, why it is not.
    pub closed: Vec<String>,
}

/// Putting an instance back is exact and touches nothing real, so it comes before an import, which needs an apply and does not
/// bring back what no API returns. A whole older version comes last, unless it drops nothing or is all that fits.
pub fn ways(goal: &Goal) -> Result<Ways> {
    let mut ways = Ways::default();
    let remedy = goal.finding.map(|finding| finding.remedy).unwrap_or_default();
    if remedy == Remedy::PushErroredState {
        ways.open.push(push_errored_state(goal));
    }
    let restores_first = matches!(remedy, Remedy::Restore(_)) && goal.wants_whole || goal.current.is_none();
    if let Some(version) = goal.whole.filter(|_| restores_first) {
        ways.add(restore(goal, version)?);
    }
    if !restores_first && goal.losses.iter().any(|loss| loss.held_at.is_some()) {
        ways.add(put_back(goal)?);
    }
    if !goal.losses.is_empty() {
        ways.add(import(goal)?);
    }
    ways.open.extend(goal.finding.map(|finding| value_ways::of(goal, finding)).unwrap_or_default());
    if let Some(version) = goal.whole.filter(|version| !restores_first && Some(*version) != goal.current) {
        ways.add(restore(goal, version)?);
    }
    Ok(ways)
}

impl Ways {
    fn add(&mut self, way: Result<Way, String>) {
        match way {
            Ok(way) => self.open.push(way),
            Err(reason) => self.closed.push(reason),
        }
    }
}

fn push_errored_state(goal: &Goal) -> Way {
    let effect = "The failed run wrote all that it did to errored.tfstate, in its working directory. Pushing that file \
                  changes nothing real. Do it before any other apply.";
    let commands = vec![goal.terraform(&["state", "push", "errored.tfstate"]), goal.terraform(&["plan"])];
    Way::new("push-errored-state", "Push errored.tfstate", effect.into(), commands)
}

fn push_commands(goal: &Goal, write: Vec<String>) -> Vec<Command> {
    vec![Command::new(&write), goal.terraform(&["state", "push", STATE_FILE]), goal.terraform(&["plan"])]
}

/// Why a state file cannot be made from this version, if so.
fn unavailable(goal: &Goal, version: Position) -> Option<String> {
    let error = goal.originals.text(version.0).err()?;
    let is_gone = goal.history.versions[version.0].departure.is_some();
    Some(if is_gone { error.to_string() } else { one_line(&error) })
}

fn put_back(goal: &Goal) -> Result<Result<Way, String>> {
    let mut sources: Vec<Position> = goal.losses.iter().filter_map(|loss| loss.held_at).collect();
    sources.dedup();
    let hindrance = obstacle(goal)?.map(|error| one_line(&error));
    if let Some(reason) = hindrance.or_else(|| sources.iter().find_map(|version| unavailable(goal, *version))) {
        return Ok(Err(format!("Putting the instances back is not possible: {reason}.")));
    }
    let mut effect = format!(
        "This adds {} to the current state, exactly as in version {}. Nothing real changes.",
        with_ids(&goal.losses),
        some_of(sources.iter().map(|version| goal.history.short_id(version.0)), LISTED)
    );
    effect += &about_predecessors(&goal.predecessors()?);
    // With `--to` alone, a state file is the whole version.
    let mut write = goal.command_to_write(STATE_FILE);
    if goal.wants_whole {
        write.extend(goal.losses.iter().flat_map(|loss| ["--address".to_owned(), loss.address.to_string()]));
    }
    let title = format!("Put {} back into the current state", count(goal.losses.len(), "instance"));
    Ok(Ok(Way::new("put-back", &title, effect, push_commands(goal, write))))
}

fn about_predecessors(predecessors: &[Loss]) -> String {
    if predecessors.is_empty() {
        return String::new();
    }
    format!(" It takes {} out of the state: a replacement destroyed that earlier.", with_ids(predecessors))
}

fn import(goal: &Goal) -> Result<Result<Way, String>> {
    let file = import_blocks(goal)?;
    let write = Command::new(&goal.command_to_write(IMPORT_FILE));
    if file.imported.is_empty() {
        let mut reasons = vec![format!("For {}: {}", file.left_out[0], file.reasons[0])];
        if file.left_out.len() > 1 {
            let all = count(file.left_out.len(), "object");
            reasons.push(format!("`{write}` writes the reason and the id for each of the {all}, as comments."));
        }
        return Ok(Err(format!("No import block can be written. {}", reasons.join(" "))));
    }
    let mut effect = format!(
        "The apply reads {} from the provider, and fails if one no longer exists. Values that no API returns, such as \
         passwords, are not brought back. Apply only a plan that creates and destroys nothing.",
        some_of(&file.imported, LISTED)
    );
    if !file.left_out.is_empty() {
        effect += &format!(" It leaves out {}; the file's comments say why.", some_of(&file.left_out, LISTED));
    }
    let mut predecessors = goal.predecessors()?;
    predecessors.retain(|old| file.imported.contains(&old.address));
    effect += &about_predecessors(&predecessors);
    let mut commands = vec![write];
    commands.extend(predecessors.iter().map(|old| goal.terraform(&["state", "rm", old.address.as_str()])));
    commands.extend([goal.terraform(&["plan", "-out=import.tfplan"]), goal.terraform(&["apply", "import.tfplan"])]);
    Ok(Ok(Way::new("import", &format!("Import {}", count(file.imported.len(), "object")), effect, commands)))
}

fn restore(goal: &Goal, version: Position) -> Result<Result<Way, String>> {
    let name = goal.history.short_id(version.0);
    if let Some(reason) = unavailable(goal, version) {
        return Ok(Err(format!("Restoring the whole of {name} is not possible: {reason}.")));
    }
    let resources = count(goal.history.versions[version.0].resources, "resource");
    let cost = match what_a_restore_drops(goal, version)? {
        Some(cost) => {
            format!(
                "Check this first: {cost}. `{}` shows each value.",
                goal.history.command(&["diff", "latest", &name])
            )
        }
        None => "It drops no object, and no newer value.".into(),
    };
    let mut effect =
        format!("The state becomes what version {name} was, with {resources}. Nothing real changes. {cost}");
    for other in goal.others.iter().take(LISTED) {
        effect += &about_other_finding(goal, other, version)?;
    }
    let write = goal
        .history
        .command_words(&["recover", "--to", &name, "-o", STATE_FILE])
        .into_iter()
        .map(str::to_owned)
        .collect();
    Ok(Ok(Way::new("restore", &format!("Restore the whole of version {name}"), effect, push_commands(goal, write))))
}

/// Each restore replaces the whole state, so following two findings in turn would undo the first.
fn about_other_finding(goal: &Goal, other: &Finding, version: Position) -> Result<String> {
    let mut missing: Vec<&Loss> = other.losses.iter().collect();
    goal.tracking(|tracking| missing.retain(|loss| !tracking.is_tracked(loss, version)))?;
    let (lost, held) = (other.losses.len(), other.losses.len() - missing.len());
    let objects = format!("{} that the open finding {} ({}) lost", count(lost, "object"), other.id, other.kind);
    if missing.is_empty() {
        return Ok(format!(" This version also has the {objects}."));
    }
    let mut has_earlier_ones = true;
    for loss in &missing {
        let is_occupied = goal.history.instance_at(&loss.address, version.0)?.is_some();
        has_earlier_ones &= is_occupied && loss.held_at > Some(version);
    }
    let sentence = match held {
        0 => format!(" This version does NOT have the {objects}."),
        held => format!(" This version has {held} of the {objects}."),
    };
    if !has_earlier_ones {
        return Ok(sentence);
    }
    Ok(format!("{sentence} The missing ones were created later, and it has the earlier objects at their addresses."))
}
