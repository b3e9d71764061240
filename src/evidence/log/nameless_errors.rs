//! Finds the resource of an error that names none. The two are joined only where nothing else could be meant.

use std::collections::{BTreeMap, BTreeSet};

use crate::evidence::{Failure, Piece, Step, StepResult, Verb};

/// A step that cannot tell which of its block's errors is its own gets this many of them.
const MAX_SHARED_MESSAGES: usize = 5;
/// Each of a block's errors is searched for each step's id, so more would take too long.
const MAX_SEARCHED_ERRORS: usize = 500;

/// Where in the configuration an error says that it arose.
#[derive(Clone, PartialEq)]
pub enum ErrorPlace {
    Nowhere,
    Somewhere,
    /// In a resource's block. From 0.12 to 0.14, that is all that an error says of its instance.
    Block {
        kind: String,
        name: String,
    },
}

/// `nameless` has the index of each such failure, as often as it was printed.
pub fn name_failures(run: &mut Piece, nameless: &[(usize, ErrorPlace)]) {
    if !nameless.is_empty() {
        name_failures_in_blocks(run, nameless);
        name_lone_failure(run, nameless);
    }
}

/// Some errors have no place in the configuration, as when a deposed object cannot be destroyed. A CI system prints errors too,
/// so for any other step the error must have the resource's id, or be an API's answer.
fn name_lone_failure(run: &mut Piece, nameless: &[(usize, ErrorPlace)]) {
    let placeless: Vec<_> = nameless.iter().filter(|(_, place)| *place == ErrorPlace::Nowhere).collect();
    let ([step], [(index, _)]) = (&unexplained_steps(run)[..], &placeless[..]) else { return };
    let failure = &run.failures[*index];
    let is_answer_of_api = failure.message.to_lowercase().replace(' ', "").contains("statuscode:");
    let is_about_step = step.verb == Verb::Delete || is_answer_of_api || has_id_of(run, step, failure);
    if is_about_step && !failure.is_about_saving_state() && !failure.message.contains("state lock") {
        run.failures[*index].address = Some(step.address.clone());
    }
}

fn has_id_of(run: &Piece, step: &Step, failure: &Failure) -> bool {
    let id = run.mentions.get(&step.address).and_then(|mention| mention.id.as_str());
    id.is_some_and(|id| failure.message.contains(id))
}

fn unexplained_steps(run: &Piece) -> Vec<Step> {
    let is_unexplained =
        |step: &&Step| step.result == StepResult::Unfinished && run.failure_of(&step.address).is_none();
    run.steps.iter().filter(is_unexplained).cloned().collect()
}

#[derive(Default)]
struct BlockFailures<'a> {
    failures: Vec<usize>,
    steps: Vec<&'a Step>,
}

/// An error in a block belongs to a step of that block which never ended. Of several, it is the one whose id it has. If there
/// are as many errors as such steps, all have failed, and one that cannot tell which error is its own gets them all.
fn name_failures_in_blocks(run: &mut Piece, nameless: &[(usize, ErrorPlace)]) {
    let (steps, mut blocks) = (unexplained_steps(run), BTreeMap::<(&str, &str), BlockFailures>::new());
    for (index, place) in nameless {
        if let ErrorPlace::Block { kind, name } = place {
            blocks.entry((kind, name)).or_default().failures.push(*index);
        }
    }
    for step in &steps {
        if let Some(block) = blocks.get_mut(&(step.address.kind(), step.address.name())) {
            block.steps.push(step);
        }
    }
    let (mut named, mut used) = (Vec::new(), BTreeSet::new());
    for BlockFailures { mut failures, steps } in blocks.into_values() {
        let have_all_failed = failures.len() >= steps.len();
        failures.dedup();
        let searched = if failures.len() <= MAX_SEARCHED_ERRORS { &failures[..] } else { &[] };
        let mut are_shared = false;
        for step in steps {
            let mut own = searched.to_vec();
            own.retain(|index| has_id_of(run, step, &run.failures[*index]));
            used.extend(own.iter().copied());
            if own.is_empty() && have_all_failed {
                own.extend(failures.iter().take(MAX_SHARED_MESSAGES));
                are_shared = true;
            }
            let Some(first) = own.first() else { continue };
            let messages: Vec<&str> = own.iter().map(|index| run.failures[*index].message.as_str()).collect();
            let (address, line) = (Some(step.address.clone()), run.failures[*first].line);
            named.push(Failure { address, message: messages.join("\n"), line });
        }
        if are_shared {
            used.extend(failures);
        }
    }
    // The others keep their indexes, by which `nameless` knows them.
    let mut named = named.into_iter();
    for (index, failure) in used.into_iter().zip(named.by_ref()) {
        run.failures[index] = failure;
    }
    run.failures.extend(named);
}
