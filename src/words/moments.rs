//! The lines of a finding's own timeline: one arm for each `Note`.

use super::phrases::{by, how_written, number_of_resources, wiped};
use super::story::Story;
use super::values::{ValuePair, is_long};
use crate::diagnose::{Kind, Label, Moment, Note, Progress};
use crate::evidence::{Call, Verb};
use crate::text::{shorten, some_of};

const ERROR_CHARS: usize = 400;
const REQUEST_CHARS: usize = 200;
const ADDRESSES: usize = 2;

/// JSON keeps the names that scripts know.
pub fn label_word(label: Label) -> &'static str {
    match label {
        Label::LastGood => "last good",
        Label::Recorded => "recorded",
        Label::Used => "used",
        Label::Possibly => "possibly",
        other => other.as_str(),
    }
}

impl Story<'_> {
    pub fn moment(&self, moment: &Moment) -> String {
        let mut words = self.note(&moment.note);
        if let Some(error) = &moment.error {
            if !words.is_empty() {
                words += ": ";
            }
            words += &shorten(error, ERROR_CHARS);
        }
        if let Some(writing) = &moment.writing {
            if writing.may_be_earlier {
                words += ", at this time or earlier";
            }
            words += &format!("; {}", how_written(writing));
        }
        if moment.is_unwritten {
            words += "; it wrote no version";
        }
        words
    }

    /// The state's value and the real one. The summary shows them, so the timeline only refers to one that is long.
    fn named_values(&self) -> [&str; 2] {
        let names = match self.finding.kind {
            Kind::Mismatch => return [&self.pair.state, self.given_value()],
            Kind::FailedApply | Kind::LostUpdate => ["the wrong value", "the real value"],
            Kind::Reverted => ["the later value", "the earlier value"],
            Kind::Flapping => ["the first value", "the second value"],
            _ => ["the old value", "the new value"],
        };
        let ValuePair { state, real, .. } = &self.pair;
        let state = if is_long(state) && !self.lacks_real_value() { names[0] } else { state };
        [state, if is_long(real) { names[1] } else { real }]
    }

    fn note(&self, note: &Note) -> String {
        let [state, real] = self.named_values();
        let words = match note {
            Note::StateValue => state,
            Note::RealValue => real,
            Note::Value(value) => &self.values.show(&value.0),
            Note::Entry(member) => &self.values.entry(&member.0),
            Note::AnotherValue => "another value",
            Note::StillStateValue { beside_output: None } => &format!("still {state}"),
            Note::StillStateValue { beside_output: Some(output) } => &format!("still {state}, and {output} is {real}"),
            Note::LastFlip { is_back } => &format!("{}, the last flip", if *is_back { state } else { real }),
            Note::LeftFor(value) => &format!("left {real} for {}, and came back later", self.values.show(&value.0)),
            Note::NewValueRecorded => "the state recorded the new value",
            Note::Resources(number) => &number_of_resources(*number),
            Note::Holds(addresses) => &format!("holds {}", some_of(addresses, ADDRESSES)),
            Note::Lineage(name) => &format!("lineage {name}"),
            Note::Tracked => "the state has the resource",
            Note::NotTracked => "the state no longer has the resource",
            Note::Replaced => "the resource was replaced",
            Note::LeftTheState => "the resource left the state",
            Note::Tainted => "tainted",
            Note::Deposed(key) => &format!("deposed object {key}"),
            Note::Cleared => "it is no longer tainted or deposed",
            Note::Got(address) => &format!("this state got {address}"),
            Note::GotElsewhere { state, version, address } => &format!("version {version} of {state} got {address}"),
            Note::LeftElsewhere { state, version } => &format!("version {version} of {state} no longer has it"),

            Note::Wiped(status) => &format!("the object was {}", wiped(*status)),
            Note::WrittenAgain => "a state was written again",
            Note::LineageBack => "the earlier lineage came back",
            Note::BeforeThatRun => "the state before that run",
            Note::WithNoFinding => "the last version with no finding",
            Note::Overwritten => "the content that was overwritten",
            Note::OtherContent => "other content",
            Note::OlderContent => "older content",
            Note::ContentThatCameBack => "the content that came back",
            Note::OwnObjects => "this state's own objects",
            Note::OtherObjects => "other objects",
            Note::ObjectsBack => "the state has its objects again, with the same ids",
            Note::NewObjects => "the addresses are back, but as new objects",
            Note::CaughtUp => "the state has caught up",
            Note::KeptOnlyHere => "gone from the source, and kept in this database",
            Note::CurrentAgain => "current again, because the newer versions were deleted",

            Note::Call(call) => &call_in_words(call),
            Note::CallWith(call, request) => {
                &format!("{}, with {}", call_in_words(call), shorten(&request.0.to_string(), REQUEST_CHARS))
            }
            Note::Error => "",
            Note::Step(verb, progress) => &step_in_words(*verb, *progress),
            Note::FailedAgain => "it failed again",
            Note::LaterRunFailed => "a later run failed on it",
            Note::PlannedCreation(address) => &format!("a run planned to create {address}"),
            Note::PlannedAgain => "planned once more",
            Note::NoLongerPlanned => "this run no longer plans it",
            Note::UpdateLeftNoTrace => "updated the resource; the state did not change",
            Note::UpdateChangedNothing => "an update that turned out to change nothing",
            Note::ChangeUnrecorded => &format!("changed it from {state} to {real}, and the state did not record that"),
            Note::ChangePlanned => {
                &format!("planned the change ({}); the apply after it has no log", self.wanted_change())
            }
            Note::RanWithWrongValue { actor } => {
                &format!("an apply{} ran while the state had the wrong value", by(actor.as_deref()))
            }
            Note::CreatedAgain => "an apply created the resource again",
            Note::RetrySucceeded => "a retry succeeded",
            Note::RestoredByApply => "an apply restored the earlier value",
            Note::SetByApply => "an apply set another value",
            Note::ReadRealValue => &format!("a refresh read {real}"),
            Note::Read(value) => &format!("a refresh read {}", self.values.show(&value.0)),
            Note::ReadAgain { runs } => &format!("a refresh read the same again; {runs} runs read it in total"),
            Note::ReadWhatWasHeld => "a refresh read what the state held",
            Note::ReadSomethingElse => "a refresh read something other than the state held",
            Note::NotFound => "a refresh did not find it",
            Note::Adopted => "the configuration now accepts this value",

            Note::HandedOver => "another state took the resource over, with this change",
            Note::ApplyWithoutLog => "an apply with no log may have corrected it",
            Note::NoDriftFound => "a refresh found no drift, but it may not read this attribute",
            Note::SetMayBeAdopted => {
                "an apply changed this set and kept the change, so the configuration may accept it"
            }
            Note::DestroyedAs(address) => &format!("the apply destroyed it, as {address}"),
            Note::RemovesEntryOf { other, is_applied: true } => &format!("an apply removed the entry of {other}"),
            Note::RemovesEntryOf { other, is_applied: false } => {
                &format!("a run planned to remove the entry of {other}")
            }
            Note::NoLongerManaged(address) => &format!("{address} left the state"),
            Note::DestroyedElsewhere { state, address } => &format!("{address} in {state} no longer has that id"),
            Note::HoldsName => "this state has the id",
            Note::NoLongerHoldsName => "this state no longer has the id",
            Note::LockTaken => "the lock was taken",
            Note::LockReleased => "the lock was released",
            Note::UpdateMayHaveCorrected => "this update may have corrected it",
        };
        words.to_owned()
    }
}

fn step_in_words(verb: Verb, progress: Progress) -> String {
    let step = match verb {
        Verb::Create => "creation",
        Verb::Delete => "deletion",
        Verb::Replace => "replacement",
        other => other.as_str(),
    };
    let outcome = match progress {
        Progress::Planned => "was planned; no log shows whether it was made",
        Progress::Unfinished => "began, and the log ends before it does",
        Progress::Failed => "failed",
        Progress::Succeeded => "succeeded",
    };
    format!("the {step} {outcome}")
}

fn call_in_words(call: &Call) -> String {
    let outcome =
        call.error.as_ref().map_or(String::new(), |error| format!(", failed: {}", shorten(error, ERROR_CHARS)));
    format!("{} by {} {}{outcome}", call.name, call.caller, call.agent.means())
}
