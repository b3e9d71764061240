//! What a change was, who really made it, and where its value came from.

use std::collections::{BTreeMap, BTreeSet};

use super::notation::short;
use super::phrases::when;
use super::values::given_part;
use crate::diagnose::{Alteration, Unrecorded, UnrecordedKind};
use crate::evidence::{Agent, Call};
use crate::history::{History, Reader, Upstream};
use crate::query::{DiffAnswer, Diverged, EndNote, ExplainedChange, StateDiff};
use crate::sentence::{Text, text};
use crate::store::{ChangeCause, Counts, Explanation};
use crate::terraform::{Address, Path, Value};
use crate::text::{count, shell_word, some_of};
use crate::timeline::Confidence;

const NAMES: usize = 4;
const TRAIT_CHARS: usize = 60;

/// For one instance's changes in one version.
pub fn causes_of_changes<'c>(changes: impl Iterator<Item = &'c ExplainedChange> + Clone) -> Vec<String> {
    let real = changes.filter(|own| own.change.address.is_managed() && !own.change.edit.noise);
    causes_in_words(real.clone().map(|own| (&own.change.edit.path, &own.explanation)), real.count())
}

/// A sentence for each cause that is not the run's own doing. `all` is how many changes stand above them.
pub fn causes_in_words<'c>(changes: impl IntoIterator<Item = (&'c Path, &'c Explanation)>, all: usize) -> Vec<String> {
    let mut by_cause = BTreeMap::<&Explanation, Vec<&Path>>::new();
    for (path, explanation) in changes {
        by_cause.entry(explanation).or_default().push(path);
    }
    let mut sentences = Vec::new();
    for (explanation, mut paths) in by_cause {
        let is_all = paths.len() == all;
        paths.retain(|path| !path.is_empty());
        paths.dedup();
        let what = if is_all || paths.is_empty() {
            "this change".into()
        } else {
            format!("the change to {}", some_of(paths, NAMES))
        };
        sentences.extend(cause_in_words(explanation, &what));
    }
    sentences
}

/// `None` where the version's own heading says all that is known.
fn cause_in_words(explanation: &Explanation, what: &str) -> Option<String> {
    let sentence = match (explanation.cause, &explanation.caused_by) {
        (ChangeCause::Failed, _) => format!("The run failed to make {what}, and saved it all the same."),
        (ChangeCause::Refreshed, Some(actor)) => format!("{actor} made {what} earlier. The run only recorded it."),
        (ChangeCause::Refreshed, None) => format!("The run did not make {what}. It only recorded it."),
        (ChangeCause::Echo, _) => format!("The run did not make {what}. It follows from a change to another resource."),
        (ChangeCause::Edited, _) if explanation.finding_id.is_some() => format!("Only the state has {what}."),
        _ => return explanation.finding_id.as_ref().map(|id| format!("See finding {id} about {what}.")),
    };
    Some(sentence + &explanation.finding_id.as_ref().map_or(String::new(), |id| format!(" See finding {id}.")))
}

pub fn call_behind(call: &Call, alteration: &Alteration) -> Text {
    text!(
        "{caller} changed {part}{attribute} {means}, with {name} at {time}. This version only recorded that change.",
        caller = call.caller,
        part = alteration.is_entry.then_some("an entry of "),
        attribute = alteration.attribute.as_ref().map(ToString::to_string),
        means = call.agent.means(),
        name = call.name,
        time = call.time
    )
}

/// What a resource was, by the attributes that say so best.
pub fn traits_in_words(traits: &[(String, Value)]) -> String {
    Vec::from_iter(traits.iter().map(|(name, value)| format!("{name} = {}", short(value, TRAIT_CHARS)))).join(", ")
}

pub fn unrecorded_title(change: &Unrecorded) -> &'static str {
    let is_by_terraform = change.call.as_ref().is_some_and(|call| call.agent == Agent::Terraform);
    match change.kind {
        UnrecordedKind::OutOfBand if is_by_terraform => "Changed by another Terraform run",
        UnrecordedKind::OutOfBand => "Changed outside Terraform",
        UnrecordedKind::PerpetualDiff => "Applied again and again, and never in the state",
        UnrecordedKind::Unpersisted => "Applied, but not saved in the state",
        UnrecordedKind::Applied => "Changed by an apply, with no change in the state",
    }
}

/// When, by whom and how.
pub fn unrecorded_in_words(change: &Unrecorded) -> Text {
    let actor = change.call.as_ref().map(|call| &call.caller).or(change.actor.as_ref());
    let who = actor.map(|actor| format!(", {}by {actor}", if change.is_actor_inferred { "possibly " } else { "" }));
    let how = change.call.as_ref().map(|call| format!(" ({} {})", call.name, call.agent.means()));
    let mut sentence =
        text!("{title} {when}{who}{how}.", title = unrecorded_title(change), when = when(change.when), who, how);
    if change.confidence == Confidence::Possible {
        sentence.then("The evidence does not prove it.");
    }
    sentence.then(change.finding_id.as_ref().map(|id| format!("See finding {id}.")));
    sentence
}

/// What is real where the state is wrong. `limit` is for each value.
pub fn what_is_real(diverged: &Diverged, limit: usize) -> String {
    let list = |members: &[Value]| some_of(members.iter().map(|member| short(&given_part(member), limit)), NAMES);
    let fact = match (&diverged.attribute, &diverged.entries, &diverged.real_value) {
        (None, ..) => "It no longer exists".into(),
        (Some(path), [lacks, has], _) if !lacks.is_empty() && !has.is_empty() => {
            format!("{path} really has {} in place of {}", list(has), list(lacks))
        }
        (Some(path), [_, has], _) if !has.is_empty() => format!("{path} really also has {}", list(has)),
        (Some(path), [lacks, _], _) if !lacks.is_empty() => format!("{path} really lacks {}", list(lacks)),
        (Some(path), _, Some(Value::Null)) => format!("{path} is really unset"),
        (Some(path), _, Some(real)) => format!("{path} is really {}", short(real, limit)),
        (Some(path), _, None) => format!("{path} really has another value, which is not known"),
    };
    let doubt = if diverged.may_have_ended { ", unless a run has put that right" } else { "" };
    format!("{fact}{doubt}: {} {}.", diverged.kind, diverged.finding_id)
}

/// One link of the way that a value came from another state.
pub fn origin_of_value(attributes: &[&Path], link: &Upstream) -> Text {
    let subject = if link.step == 1 { some_of(attributes, NAMES) } else { "That value".into() };
    let verb = if link.inferred { "probably came" } else { "came" };
    let mut sentence = Text::words(format!("{subject} {verb} from {} of ", link.output));
    let (state, version) = (link.state.as_deref(), &link.version);
    let Some(state) = state.filter(|_| link.state_id.is_some()) else {
        sentence.add(format!("the state that {} reads. That state is not in the database.", link.through));
        sentence.then(state.map(|url| format!("Ingest {} to follow it.", shell_word(url))));
        return sentence;
    };
    sentence.add(format!("{state}."));
    let id = &version.short_id;
    sentence.then(match version.time {
        None => "The known versions of that state do not show when it got this value.".into(),
        Some(time) if version.at_or_before => {
            text!("It was set in or before version {id}, which is from {time}.", id, time)
        }
        Some(time) => {
            let who = version.actor.as_ref().map_or("; the writer is unknown".into(), |actor| format!(" by {actor}"));
            let run = version.provenance.in_words().map(|words| format!(" ({words})"));
            text!("It was set in version {id} at {time}{who}{run}.", id, time, who, run)
        }
    });
    sentence
}

/// `readers` are those of one state that got their values in one version.
pub fn what_was_read(readers: &[&Reader]) -> Text {
    let outputs: BTreeSet<_> = readers.iter().map(|reader| &reader.output).collect();
    let users: BTreeSet<_> = readers.iter().flat_map(|reader| &reader.used_by).collect();
    let values = if outputs.len() == 1 { "this value" } else { "these values" };
    let mut sentence = Text::words(format!("{} reads {}.", readers[0].reader_state, some_of(outputs, NAMES)));
    sentence.then(match readers[0].read_at {
        Some(time) => {
            text!("It got {values} in version {id} at {time}.", values, id = readers[0].read_in_short_id, time)
        }
        None => text!("None of its versions has {values}.", values),
    });
    if !users.is_empty() {
        sentence.then(format!("That probably changed {}.", some_of(users, NAMES)));
    }
    sentence
}

/// For instances of one type whose `schema_version` changed alike.
pub fn schema_change(addresses: &[&Address], before: u32, after: u32) -> String {
    let names = some_of(addresses, NAMES);
    if after < before {
        format!(
            "schema_version went down from {before} to {after} in {names}. An older provider wrote this version, or somebody \
             edited or restored it."
        )
    } else {
        format!(
            "schema_version went up from {before} to {after} in {names}. An older provider can no longer read this state."
        )
    }
}

/// It never says "no changes" where one was made outside the state.
pub fn diff_in_sum(answer: &DiffAnswer) -> Text {
    let mut counts = Counts::default();
    answer.comparisons().for_each(|comparison| comparison.add_counts(&mut counts));
    let changed = answer.parts.iter().filter(|part| part.has_other_content()).count();
    let outside: usize = answer.parts.iter().map(|part| part.only_outside().count()).sum();
    let mut sum = Text::default();
    if changed > 0 && answer.states > 1 {
        sum.then(format!("{changed} of {} states changed.", answer.states));
    }
    if counts.of_resources() > 0 {
        sum.then(format!("Resources: {} added, {} changed, {} removed.", counts.added, counts.changed, counts.removed));
    } else if answer.parts.iter().any(StateDiff::is_deletion) {
        sum.then("A whole state is gone.");
    } else if answer.comparisons().any(|comparison| !comparison.changes.is_empty()) {
        sum.then("No managed resource changed.");
    } else if outside > 0 || answer.comparisons().any(|comparison| !comparison.relabelled.is_empty()) {
        sum.then("No attribute changed in the state.");
    } else if answer.states > 1 {
        sum.then(format!("No changes in {}.", count(answer.states, "state")));
    } else {
        sum.then("No changes.");
    }
    if outside > 0 {
        sum.then(format!("Outside the state: {}.", count(outside, "change")));
    }
    sum
}

pub fn end_note(history: &History, note: EndNote) -> String {
    match note {
        EndNote::StartsLater => "Its known history starts later than that, so earlier changes are not shown.".into(),
        EndNote::WasEmpty => "It had no content at the first time.".into(),
        EndNote::Deleted { resources } => {
            format!("The whole state is missing or empty at the second time. Resources before: {resources}.")
        }
        EndNote::Unreadable(at) => {
            format!(
                "Version {} is {}, so its changes are not shown.",
                history.short_id(at),
                history.versions[at].status
            )
        }
    }
}
