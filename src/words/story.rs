//! One finding in words.

use std::collections::BTreeMap;

use super::phrases::how_written;
use super::values::{ValuePair, ValueWords};
use crate::diagnose::{Actual, Contrast, Finding, Kind, Label, Loss, Statement};
use crate::diff::Differ;
use crate::sentence::{Audience, Text, text};
use crate::text::some_of;
use crate::time::describe_duration;

const LISTED_OBJECTS: usize = 3;

/// Whom sentences are for, and what it takes to tell two values apart.
#[derive(Clone)]
pub struct Voice<'a> {
    pub audience: Audience,
    pub differ: Differ<'a>,
}

impl<'a> Voice<'a> {
    pub fn spell(&self, text: &Text) -> String {
        text.spell(&self.audience)
    }

    pub fn tell(&self, finding: &'a Finding) -> Story<'a> {
        let values = ValueWords { differ: self.differ, owners: &finding.owners };
        let pair = finding.contrast.as_ref().map(|contrast| values.pair(contrast));
        Story { finding, values, pair: pair.unwrap_or_default() }
    }
}

pub struct Story<'a> {
    pub finding: &'a Finding,
    pub(super) values: ValueWords<'a>,
    pub(super) pair: ValuePair,
}

impl Story<'_> {
    pub fn summary(&self) -> Text {
        Text::paragraph(self.finding.summary.iter().map(|statement| self.statement(statement)))
    }

    /// Its values in a few words, if they are short enough for that.
    pub fn gist(&self) -> Option<String> {
        let Some(Contrast::Values { real: Some(_), .. }) = &self.finding.contrast else { return None };
        let ValuePair { state, real, .. } = &self.pair;
        match self.finding.kind {
            _ if state == real => None,
            Kind::FailedApply | Kind::LostUpdate | Kind::Mismatch => Some(format!("{state}, really {real}")),
            Kind::OutOfBand | Kind::Unpersisted | Kind::PerpetualDiff => Some(format!("{state} -> {real}")),
            _ => None,
        }
    }

    /// "for 3 h 12 min", or "from then on" while it lasts.
    pub(super) fn lasted(&self) -> String {
        let Finding { began, ended, evidence, .. } = self.finding;
        // The main value's end is told even where the finding goes on for another.
        let own_end = evidence.iter().rfind(|moment| moment.label == Label::Resolved).map(|moment| moment.time);
        let Some((began, end)) = began.latest.zip(ended.latest.or(own_end)) else { return "from then on".into() };
        let bound = if ended.earliest == ended.latest { "" } else { "up to " };
        format!("for {bound}{}", describe_duration((end - began).max(0)))
    }
}

/// What happened, as a heading.
pub fn title(finding: &Finding) -> &'static str {
    let is_deletion = |statement: &Statement| matches!(statement, Statement::DeletedBy(_) | Statement::DeletedOutside);
    match finding.kind {
        Kind::StateDeleted => "The state was deleted",
        Kind::LineageChange => "Replaced by an unrelated state",
        Kind::Rollback => "Rolled back to older content",
        Kind::LostUpdate => "One write undid another",
        Kind::MassRemoval => "Many resources left the state",
        Kind::Forgotten => "Dropped from the state",
        Kind::VersionPurged => "Versions were deleted",
        Kind::ContentSwap => "Overwritten with other objects",
        Kind::SharedKey => "Two configurations share one state",
        Kind::ManagedTwice => "Managed by two states",
        Kind::PartialApply => "An apply did not finish",
        Kind::FailedApply => "A failed update was saved",
        Kind::PerpetualDiff => "The same change in every run",
        Kind::Unpersisted => "Applied, but not saved",
        Kind::Flapping => "Keeps changing back and forth",
        Kind::OutOfBand if finding.summary.iter().any(is_deletion) => "Deleted outside Terraform",
        Kind::OutOfBand => "Changed outside Terraform",
        Kind::Reverted => "Changed, and changed back",
        Kind::SelfDeleted => "Deleted by its own apply",
        Kind::Conflict => "Two resources manage one entry",
        Kind::StaleReference => "Refers to a destroyed object",
        Kind::StaleLock => "Locked by a run that has gone quiet",
        Kind::Mismatch => "Differs from the value given",
    }
}

/// The address and the attribute. It is empty for a finding about the whole state.
pub fn subject(finding: &Finding) -> String {
    let attribute = finding.attribute.iter().map(ToString::to_string);
    Vec::from_iter(finding.address.iter().cloned().chain(attribute)).join(" ")
}

/// "aws_instance.web (id i-1)".
pub fn object_name(loss: &Loss) -> String {
    match &loss.id {
        Some(id) => format!("{} (id {id})", loss.address),
        None => loss.address.to_string(),
    }
}

pub fn with_ids<'a>(losses: impl IntoIterator<Item = &'a Loss>) -> String {
    some_of(losses.into_iter().map(object_name), LISTED_OBJECTS)
}

/// The answer to `--actual`.
pub fn agreement(actual: &Actual, voice: &Voice) -> Text {
    if let Some(mismatch) = &actual.mismatch {
        return voice.tell(mismatch).summary();
    }
    let values = ValueWords { differ: voice.differ, owners: &BTreeMap::new() };
    let given = actual.value.as_ref().map_or("the value given".into(), |value| values.show(value));
    let (version, written) = (&actual.last_written.short, how_written(&actual.writing));
    text!("The state agrees: it has held {given} since version {version} ({written}).", given, version, written)
}
