//! The ways back, with those that lose nothing first.

use anyhow::Result;

use super::goal::Goal;
use super::import_blocks::import_blocks;
use super::sentences::{is_deposed, names, review};
use super::survey::Room;
use super::way::{Way, Ways};
use super::{accidents, put_back, restore, values};
use crate::diagnose::{Finding, Kind, Loss, Remedy};
use crate::error::one_line;
use crate::sentence::{Command, Text, text};
use crate::sorting::Sorting;
use crate::source::capabilities_of;
use crate::store::Position;
use crate::terraform::Address;
use crate::text::{count, some_of};
use crate::words::with_ids;

const LISTED: usize = 3;
const ONLY_THE_STATE: &str = "The push itself changes nothing real.";
const WHOSE_OBJECTS: &str = "First find out whose objects the current state has. If they belong here, a whole restore loses \
                             them. If they belong to another configuration, restore the whole version: every other way keeps \
                             them in this state, where the next apply destroys them.";
const IMPORT_FILE: &str = "tfhist-imports.tf";

/// Putting an instance back is exact and touches nothing real, so it comes before an import, which needs an apply and does not
/// bring back what no API returns. A whole older version comes last, unless the state as a whole is wrong or gone, and that
/// version drops nothing that belongs here.
/// `state_file` is the name that the commands give such a file.
pub fn ways(goal: &Goal, state_file: &str) -> Result<Ways> {
    let (mut ways, losses) = (Ways::default(), &goal.missing.losses);
    if losses.is_empty() {
        ways.closed.extend(goal.missing.cautions.0.iter().map(Text::words));
    }
    let remedy = goal.finding.map(|finding| finding.remedy).unwrap_or_default();
    if remedy == Remedy::PushErroredState {
        ways.open.push(push_errored_state(goal));
    }
    let is_wrong_as_a_whole = matches!(remedy, Remedy::Restore(_)) && goal.wants_whole;
    let version = goal.whole.filter(|version| is_wrong_as_a_whole || Some(*version) != goal.current);
    let restoring = version.map(|version| restore_whole(goal, version, state_file)).transpose()?;
    // After a swap, what a restore drops was never this state's.
    let is_swap = goal.finding.is_some_and(|finding| finding.kind == Kind::ContentSwap);
    let loses_objects = !is_swap && matches!(restoring, Some(Ok(Restoring { loses_objects: true, .. })));
    let restores_first = (is_wrong_as_a_whole && !loses_objects) || goal.current.is_none();
    let mut restore = restoring.map(|outcome| outcome.map(|restoring| restoring.way));
    if let Some(way) = restore.take_if(|_| restores_first) {
        ways.add(way);
    }
    if !restores_first && losses.iter().any(|loss| loss.held_at.is_some()) {
        let put_back = put_instances_back(goal, state_file)?;
        if put_back.is_err() && loses_objects {
            ways.open.extend(make_room(goal)?);
        }
        ways.add(put_back);
    }
    if !losses.is_empty() {
        ways.add(import(goal)?);
    }
    if is_wrong_as_a_whole && !restores_first && !ways.open.is_empty() {
        ways.open.iter_mut().for_each(|way| way.is_risky = true);
        ways.notes.push(WHOSE_OBJECTS.into());
    }
    let for_objects = ways.open.len();
    if let Some(finding) = goal.finding {
        values::add_ways(goal, finding, &mut ways)?;
        accidents::add_ways(goal, finding, &mut ways)?;
    }
    // A way for a value brings back no object, and a way for objects corrects no value.
    if !losses.is_empty() && ways.open.len() > for_objects {
        let for_one_part = ways.open.iter_mut().filter(|way| way.kind != "push-errored-state");
        for_one_part.for_each(|way| way.is_partial = true);
    }
    if let Some(way) = restore {
        ways.add(way);
    }
    if !ways.open.is_empty() && goal.finding.is_none_or(|finding| finding.kind != Kind::StaleLock) {
        ways.notes.extend(about_locking(goal)?);
    }
    Ok(ways)
}

/// What can stop Terraform from writing this state, or let two runs write it at once.
fn about_locking(goal: &Goal) -> Result<Option<String>> {
    let history = goal.history;
    if let Some(lock) = history.store.locks(history.state.row)?.pop() {
        let who = lock.info.and_then(|info| info.who).map_or(String::new(), |who| format!(" by {who}"));
        return Ok(lock.released.is_none().then(|| {
            format!(
                "At the last ingest, this state was locked{who}, since {}. Let that run end, and ingest again. Only if it is \
                 dead, run `force-unlock` with the id that Terraform prints. Never use -lock=false.",
                lock.taken.whole_seconds()
            )
        }));
    }
    let was_changed_by_hand = goal.current.is_none()
        || goal.finding.is_some_and(|finding| matches!(finding.remedy, Remedy::Restore(_) | Remedy::Refresh { .. }));
    let note = "This state has no lock files, so first make sure that no run is under way. If its locks are in DynamoDB, \
                Terraform may say that the state does not have the expected content. Then set the `Digest` of the lock table's \
                item that ends in -md5 to the value that it prints, or delete that item if it prints none.";
    Ok((was_changed_by_hand && capabilities_of(&history.state.url).may_lock_in_dynamodb).then(|| note.to_owned()))
}

fn push_errored_state(goal: &Goal) -> Way {
    let effect = "The failed run wrote all that it did to errored.tfstate, in its working directory. Pushing that file \
                  changes nothing real. Do it before any other apply.";
    let commands = vec![goal.terraform(&["state", "push", "errored.tfstate"]), goal.terraform(&["plan"])];
    Way::new("push-errored-state", "Push errored.tfstate", effect, commands)
}

fn push_commands(goal: &Goal, write: Command, file: &str) -> Vec<Command> {
    vec![write, goal.terraform(&["state", "push", file]), goal.terraform(&["plan"])]
}

/// Why a state file cannot be made from this version, if so.
fn unavailable(goal: &Goal, version: Position) -> Option<String> {
    let error = goal.originals.text(version).err()?;
    let is_gone = goal.history.versions[version].departure.is_some();
    Some(if is_gone { error.to_string() } else { one_line(&error) })
}

fn put_instances_back(goal: &Goal, file: &str) -> Result<Result<Way, String>> {
    let impossible = |reason: String| {
        Ok(Err(format!("Putting the instances back is not possible: {}.", reason.trim_end_matches('.'))))
    };
    let plan = match put_back::put_back(goal)? {
        Ok(plan) => plan,
        Err(obstacle) => return impossible(one_line(&obstacle)),
    };
    let losses = &goal.missing.losses;
    let mut sources: Vec<Position> = losses.iter().filter_map(|loss| loss.held_at).collect();
    sources.order();
    sources.dedup();
    if let Some(reason) = sources.iter().find_map(|version| unavailable(goal, *version)) {
        return impossible(reason);
    }
    let mut effect = vec![format!(
        "This adds {} to the current state, as in version {}.",
        with_ids(losses),
        some_of(sources.iter().map(|version| goal.history.short_id(*version)), LISTED)
    )];
    effect.extend(plan.cautions.0);
    effect.extend([ONLY_THE_STATE.into(), review(plan.has_deposed)]);
    let title = format!("Put {} back into the current state", count(losses.len(), "instance"));
    let commands = push_commands(goal, goal.command_to_put_back(file), file);
    let way = Way::new("put-back", &title, effect.join(" "), commands);
    Ok(Ok(Way { is_risky: losses.iter().any(is_deposed), ..way }))
}

/// Where newer objects have taken the addresses, both old and new can be kept. `None` if none has.
fn make_room(goal: &Goal) -> Result<Option<Way>> {
    let mut occupants = Vec::new();
    for loss in &goal.missing.losses {
        if let Room::Taken(occupant) = goal.survey.room_for(loss, goal.current)? {
            // Two objects cannot have one name, so the lost one is gone.
            if goal.survey.managed(loss)?.has_import_name_of(&goal.survey.managed(&occupant)?) {
                continue;
            }
            occupants.push(occupant);
        }
    }
    // No command moves a deposed object by itself.
    if occupants.is_empty() || occupants.iter().any(is_deposed) {
        return Ok(None);
    }
    let effect = format!(
        "This keeps both the lost objects and the newer ones at their addresses: {}. First give each newer one a block of \
         its own in the configuration, under the name below, or the next apply destroys it. Point whatever must go on using \
         it at that block. Do not apply until the lost objects are back. The last command then shows how to put them back.",
        names(&occupants)
    );
    let move_aside = |newer: &Loss| goal.terraform(&["state", "mv", newer.address.as_str(), &aside(&newer.address)]);
    let mut commands: Vec<Command> = occupants.iter().map(move_aside).collect();
    commands.extend([Command::new(&["tfhist", "ingest"]), goal.command_to_explain()]);
    let way = Way::new("make-room", "Move the newer objects aside, to make room for the lost ones", effect, commands);
    Ok(Some(Way { is_partial: true, ..way }))
}

/// The same instance of a resource whose name ends in `_newer`.
fn aside(address: &Address) -> String {
    let (text, resource) = (address.as_str(), format!("{}.{}", address.kind(), address.name()));
    let end = text.find(&format!("{resource}[")).map_or(text.len(), |start| start + resource.len());
    format!("{}_newer{}", &text[..end], &text[end..])
}

fn import(goal: &Goal) -> Result<Result<Way, Text>> {
    let file = import_blocks(goal)?;
    let write = goal.command_to_write(IMPORT_FILE);
    if file.imported.is_empty() {
        let mut reason =
            Text::words(format!("No import block can be written. For {}: {}", file.left_out[0], file.reasons[0]));
        if file.left_out.len() > 1 {
            let all = count(file.left_out.len(), "object");
            reason.then(text!("{write} writes the reason and the id for each of the {all}, as comments.", write, all));
        }
        return Ok(Err(reason));
    }
    let mut effect = format!(
        "The apply reads {} from the provider, and fails if one no longer exists. Values that no API returns, such as \
         passwords, are not brought back. Apply only a plan that creates and destroys nothing.",
        some_of(&file.imported, LISTED)
    );
    if !file.left_out.is_empty() {
        effect += &format!(" It leaves out {}; the file's comments say why.", some_of(&file.left_out, LISTED));
    }
    for caution in &file.cautions.0 {
        effect += &format!(" {caution}");
    }
    let mut commands = vec![write];
    commands.extend(file.stale.iter().map(|old| goal.terraform(&["state", "rm", old.address.as_str()])));
    commands.extend([goal.terraform(&["plan", "-out=import.tfplan"]), goal.terraform(&["apply", "import.tfplan"])]);
    let way = Way::new("import", &format!("Import {}", count(file.imported.len(), "object")), effect, commands);
    Ok(Ok(Way { is_partial: file.imported.len() < goal.missing.losses.len(), ..way }))
}

struct Restoring {
    way: Way,
    loses_objects: bool,
}

fn restore_whole(goal: &Goal, version: Position, file: &str) -> Result<Result<Restoring, String>> {
    let name = goal.history.short_id(version);
    if let Some(reason) = unavailable(goal, version) {
        return Ok(Err(format!("Restoring the whole of {name} is not possible: {reason}.")));
    }
    let plan = restore::restore(goal, version)?;
    if plan.is_emptied {
        return Ok(Err(format!("Restoring the whole of {name} is not possible: none of its objects can come back.")));
    }
    if !plan.left_out.is_empty() && plan.restored.is_empty() && !plan.has_older_values {
        return Ok(Err(format!("Restoring the whole of {name} would bring nothing back.")));
    }
    let resources = count(goal.history.versions[version].resources, "resource");
    let mut effect = text!("The state becomes what version {name} was, which had {resources}.", name, resources);
    if plan.cautions.0.is_empty() {
        effect.then("It drops no object, and no newer value.");
    } else {
        let diff = goal.history.command(&["diff", "latest", &name]);
        effect.then(text!("{cautions} {diff} shows each value.", cautions = plan.cautions.text(), diff));
    }
    for other in goal.others.iter().take(LISTED) {
        effect.add(about_other_finding(goal, other, version)?);
    }
    effect.then(format!("{ONLY_THE_STATE} {}", review(plan.has_deposed)));
    let commands = push_commands(goal, goal.command_to_restore(version, file), file);
    let is_risky = plan.loses_objects || plan.restored.iter().any(is_deposed);
    let is_partial = !goal.survey.untracked(goal.missing.losses.clone(), version)?.is_empty();
    let way = Way::new("restore", &format!("Restore the whole of version {name}"), effect, commands);
    Ok(Ok(Restoring { way: Way { is_risky, is_partial, ..way }, loses_objects: plan.loses_objects }))
}

/// Each restore replaces the whole state, so following two findings in turn would undo the first.
fn about_other_finding(goal: &Goal, other: &Finding, version: Position) -> Result<String> {
    let mut missing: Vec<&Loss> = other.losses.iter().collect();
    goal.survey.tracking(|tracking| missing.retain(|loss| !tracking.is_tracked(loss, version)))?;
    let (lost, held) = (other.losses.len(), other.losses.len() - missing.len());
    let objects = format!("{} that the open finding {} ({}) lost", count(lost, "object"), other.id, other.kind);
    if missing.is_empty() {
        return Ok(format!(" This version also has the {objects}."));
    }
    let mut has_earlier_ones = true;
    for loss in &missing {
        let is_occupied = goal.history.instance_at(&loss.address, version)?.is_some();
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
