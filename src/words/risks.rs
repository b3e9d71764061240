//! What `check` says of a plan.

use std::collections::{BTreeMap, BTreeSet};

use super::phrases::{ago, by, when};
use super::story::Voice;
use super::values::ValueWords;
use crate::diagnose::{Contrast, Ground, Risk, RiskKind};
use crate::evidence::short_commit;
use crate::query::CheckAnswer;
use crate::sentence::{Text, text};
use crate::terraform::Value;
use crate::text::{count, some_of};

const LISTED: usize = 3;

/// "30 -> 4": what is real, and what the plan makes of it.
pub fn values_of_risk(risk: &Risk, voice: &Voice) -> Option<String> {
    let (real, wanted) = risk.values.clone().filter(|_| risk.kind != RiskKind::Unreliable)?;
    let words = ValueWords { differ: voice.differ, owners: &BTreeMap::new() };
    Some(match (&real, &wanted) {
        (Value::Map(_), Value::Null) => format!("removes {}", words.show(&real)),
        (Value::Null, Value::Map(_)) => format!("adds {}", words.show(&wanted)),
        _ => {
            let pair = words.pair(&Contrast::Values { state: real, real: Some(wanted) });
            format!("{} -> {}", pair.state, pair.real)
        }
    })
}

pub fn risk_in_words(risk: &Risk, voice: &Voice) -> Text {
    let who = by(risk.caused_by.as_deref());
    let deed = if risk.attribute.is_some() { "set" } else { "deleted" };
    match &risk.ground {
        Ground::Outside { call: Some(call), .. } => format!("It was {deed} {} {}, by {}.", call.agent.means(), ago(call.time), call.caller).into(),
        Ground::Outside { when: window, .. } => {
            let evidence = if who.is_empty() { " Nothing shows by whom." } else { "" };
            text!("It was {deed} outside Terraform {when}{who}.{evidence}", deed, when = when(*window), who, evidence)
        }
        Ground::Left { when: window, was_ever_saved: true } => {
            text!("It left the state {when}, and nothing shows that it was deleted. The plan creates it again.", when = when(*window))
        }
        Ground::Left { when: window, .. } => {
            text!("An apply{who} created it {when}, and did not save it. The plan creates it again.", who, when = when(*window))
        }
        Ground::UsedBy(users) => {
            let states: BTreeSet<&String> = users.iter().map(|(state, _)| state).collect();
            let verb = if states.len() == 1 { "uses" } else { "use" };
            let resources = some_of(users.iter().map(|(_, address)| address), LISTED);
            format!("The plan destroys it, and {} {verb} its id, in {resources}.", some_of(states, LISTED)).into()
        }
        Ground::Applied { time, commit } => format!(
            "It takes back what an apply{who} did {}, from commit {}. If that is not meant, merge that commit and plan again.",
            ago(*time), short_commit(commit)
        ).into(),
        Ground::WrongValue => {
            let words = ValueWords { differ: voice.differ, owners: &BTreeMap::new() };
            let values = risk.values.as_ref().map(|(real, recorded)| format!(": it says {}, and the real value is {}", words.show(recorded), words.show(real)));
            format!("The plan leaves this alone, but the state has it wrong{}.", values.unwrap_or_default()).into()
        }
        Ground::NewerVersion(version) => text!(
            "The state has changed since the plan was made. Its latest version was written at {time}{who}. Plan again.",
            time = version.time, who
        ),
    }
}

pub fn verdict_on_check(answer: &CheckAnswer) -> String {
    let changes = count(answer.plans.iter().map(|plan| plan.changes).sum(), "planned change");
    let states = some_of(answer.plans.iter().map(|plan| plan.state.unique()), LISTED);
    match answer.risks().count() {
        _ if answer.plans.is_empty() => {
            "Nothing was checked: the plan only creates, and no known state has had its resources.".into()
        }
        0 if answer.plans.iter().all(|plan| plan.changes == 0) => {
            format!("No risk found: the plan creates, updates and destroys nothing in {states}.")
        }
        0 => format!("No risk found in {changes} to {states}."),
        risks => format!("{} in {changes} to {states}.", count(risks, "risk")),
    }
}

/// How fresh its knowledge is, and what it left out.
pub fn limits_of_check(answer: &CheckAnswer) -> Text {
    let mut limits = Text::default();
    if let Some(as_of) = answer.freshness.as_of {
        let calls = answer
            .cloudtrail_until
            .map_or("no CloudTrail".into(), |last| format!("CloudTrail's last call {}", ago(last)));
        limits.then(format!("Last ingest {}; {calls}.", ago(as_of)));
    }
    let doubtful = some_of(answer.plans.iter().flat_map(|plan| &plan.perhaps_recreated), LISTED);
    if !doubtful.is_empty() {
        limits.then(format!(
            "It creates {doubtful}, which the state had before. No log shows whether the old object was destroyed."
        ));
    }
    if answer.silenced > 0 {
        limits.then(format!("Acknowledged or ignored: {}.", count(answer.silenced, "risk")));
    }
    if answer.unread_lines > 0 {
        limits.then(format!("{} of the plan could not be read.", count(answer.unread_lines, "line")));
    }
    if answer.of_new_states > 0 && !answer.plans.is_empty() {
        limits.then(format!("Not checked: {} of no known state.", count(answer.of_new_states, "plan")));
    }
    limits
}
