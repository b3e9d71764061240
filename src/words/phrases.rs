//! The phrases that many sentences share: who did something, when, and to how much.

use crate::diagnose::{RunRecord, Writing};
use crate::evidence::{Agent, Call};
use crate::history::History;
use crate::sentence::{Text, text};
use crate::store::{ActorBasis, Position, Status, Version, Writer};
use crate::terraform::Operation;
use crate::text::count;
use crate::time::{SECOND, Time, Window, describe_duration};

/// " by dana", or nothing.
pub fn by(actor: Option<&str>) -> String {
    actor.map_or(String::new(), |actor| format!(" by {actor}"))
}

pub fn ago(time: Time) -> String {
    format!("{} ago", describe_duration((Time::now() - time).max(SECOND)))
}

/// "at TIME", as closely as it is known.
pub fn when(window: Window) -> Text {
    match (window.earliest, window.latest) {
        (Some(earliest), Some(latest)) if earliest.whole_seconds() != latest.whole_seconds() => {
            text!("between {earliest} and {latest}", earliest, latest)
        }
        (Some(_), Some(latest)) => text!("at {latest}", latest),
        (None, Some(latest)) => text!("by {latest}", latest),
        (Some(earliest), None) => text!("after {earliest}", earliest),
        (None, None) => "at an unknown time".into(),
    }
}

/// "apply by dana", as far as the writer is known.
pub fn writer_in_words(writer: &Writer, operation: Option<&Operation>) -> String {
    let deed = operation.map_or("written".into(), ToString::to_string);
    match (&writer.actor, &writer.candidates[..]) {
        (Some(actor), _) if writer.basis == ActorBasis::Git => format!("commit by {actor}"),
        (Some(actor), _) if writer.basis == ActorBasis::Calls => format!("apply with the credentials of {actor}"),
        (Some(actor), _) => format!("{deed} by {actor}"),
        (None, []) if operation.is_some() => format!("{deed}, writer unknown"),
        (None, []) => "writer unknown".into(),
        (None, candidates) => format!("writer unknown; it may be {}", candidates.join(" or ")),
    }
}

/// The same, where it stands above the version's changes, which may be other people's.
pub fn author_in_words(history: &History, at: Position) -> String {
    let Version { writer, after_gap, .. } = &history.versions[at];
    match writer.actor.as_ref().filter(|_| history.author(at).is_none()) {
        Some(actor) if *after_gap => format!("written by {actor} after a gap, so others may have made its changes"),
        Some(actor) => format!("the oldest known version, written by {actor}"),
        None => writer_in_words(writer, writer.operation.as_ref()),
    }
}

/// For a run that wrote no version.
pub fn runner_in_words(run: &RunRecord) -> String {
    match (&run.operation, &run.actor) {
        (_, Some(actor)) if run.is_by_credentials => format!("apply with the credentials of {actor}"),
        (Some(operation), Some(actor)) => format!("{operation} by {actor}"),
        (Some(operation), None) => format!("{operation} by an unknown actor"),
        (None, Some(actor)) => format!("by {actor}"),
        (None, None) => String::new(),
    }
}

/// Several people and jobs may run Terraform with the same credentials.
pub fn caller_in_words(call: &Call) -> String {
    if call.agent == Agent::Terraform { format!("credentials of {}", call.caller) } else { call.caller.clone() }
}

/// "apply, lock held by dev@laptop", in as many words as are known.
pub fn how_written(writing: &Writing) -> String {
    let names = writing.names.join(" or ");
    let who = match writing.basis {
        ActorBasis::CloudTrail => format!("written by {names}"),
        ActorBasis::Lock => format!("lock held by {names}"),
        ActorBasis::Ci | ActorBasis::Given => format!("run started by {names}"),
        ActorBasis::Calls => format!("with the credentials of {names}"),
        ActorBasis::Git => format!("the commit names {names} as its author"),
        ActorBasis::Ambiguous => format!("writer unknown; it may be {names}"),
        ActorBasis::None => "writer unknown".into(),
    };
    match &writing.operation {
        Some(operation) => format!("{operation}, {who}"),
        None => who,
    }
}

pub fn wiped(status: Status) -> &'static str {
    if status == Status::Empty { "emptied" } else { "deleted" }
}

pub fn number_of_resources(number: Option<usize>) -> String {
    number.map_or("an unknown number of resources".into(), |number| count(number, "resource"))
}
