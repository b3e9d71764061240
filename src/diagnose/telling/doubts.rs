//! Why a finding is no surer than it is, in a sentence.

use crate::diagnose::folding::Strand;
use crate::timeline::{Cause, Confidence, Doubt};

/// It starts with a space, or is empty.
pub fn doubt(strand: Strand) -> String {
    let found = strand.first;
    if strand.confidence > Confidence::Possible
        && !matches!(found.doubt, Some(Doubt::MayBeFailure | Doubt::MayBePlanned))
    {
        return String::new();
    }
    let sentence = match (found.doubt, found.cause) {
        (Some(Doubt::Deferred), _) => {
            "The change may have been waiting for a maintenance window, so the state may have been right."
        }
        (_, Cause::Outside) if found.contradicted_by.is_some() => {
            "The next refresh read another value, so the call may not have changed this."
        }
        (_, Cause::FailedApply) if found.contradicted_by.is_some() => {
            "The next refresh found no drift, so the update may have taken effect after all."
        }
        (_, _) if found.contradicted_by.is_some() => {
            "The next refresh found no drift, so the API may have ignored the change."
        }
        (None, _) => return String::new(),
        (Some(Doubt::Guessed), _) => {
            "What this call changes was worked out from the names of its parameters, and nothing has borne that out."
        }
        (Some(Doubt::Supposed), _) => "No log shows this step, so it may also be a change from outside Terraform.",
        (Some(Doubt::NoValue), Cause::Outside) => {
            "The evidence does not give the value, so it may be the same as before."
        }
        (Some(Doubt::NoValue), _) => {
            "The log does not say what the update set, so this may also be a change from outside Terraform."
        }
        (Some(Doubt::VersionsUnsure), _) => {
            "Nothing proves which versions that run started from and wrote. If it was recent, run `tfhist ingest` again."
        }
        (Some(Doubt::NoRefreshShown), _) => "No log shows that the run only refreshed this resource.",
        (Some(Doubt::WhoseRun), _) => "With no locks from that time, it may also have been a run of this state.",
        (Some(Doubt::StateDistrusted), _) => {
            "The state's value may not have been real before: it was restored or left by an unfinished run, or the resource was deleted since."
        }
        (Some(Doubt::OutcomeUnknown), _) => {
            "Terraform stopped waiting for the answer, so the update may still have been made."
        }
        (Some(Doubt::MayBeDrift), _) => {
            "The same run found drift in this resource, so it may only have recorded what it read."
        }
        (Some(Doubt::MayBeFailure), _) => {
            "This is also the value from before an apply with no log, so that apply may have failed to change it instead."
        }
        (Some(Doubt::MayBePlanned), _) => {
            "A plan had proposed this value, so an apply with no log may have set it and failed to save it."
        }
        (Some(Doubt::MayBeResent), _) => {
            "This is also the value from before an apply with no log. If that apply failed, the call only repeated it."
        }
        (Some(Doubt::NobodySetsIt), _) => {
            "This attribute is read-only or changes by itself, so probably nobody set it."
        }
        (Some(Doubt::Rewritten), _) => "The API is known to rewrite this value, so probably nobody set it.",
        (Some(Doubt::MayBeEcho), _) => {
            let relative = found.echoes.as_ref().map(ToString::to_string).unwrap_or_default();
            return format!(" It may only be a result of the change to {relative}.");
        }
    };
    format!(" {sentence}")
}
