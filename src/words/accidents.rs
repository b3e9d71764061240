//! The longer sentences about what Terraform did to itself.

use super::phrases::by;
use super::story::Story;
use crate::diagnose::{FindingStatus, LockActivity, Undoing};
use crate::sentence::{Text, text};
use crate::terraform::{Address, Operation};
use crate::text::{count, some_of};
use crate::time::Time;
use crate::timeline::Confidence;

const LISTED: usize = 3;

impl Story<'_> {
    pub(super) fn destroyed_its_own(&self, as_address: &Address) -> String {
        let verb = if self.finding.confidence == Confidence::Confirmed { "deleted" } else { "probably deleted" };
        let reason = if self.finding.address.as_deref() == Some(as_address.instance_text()) {
            "It destroyed the old object of a replacement, and the new one has the same name.".to_owned()
        } else {
            format!("It destroyed {as_address}, which was the same object. A rename with no `moved` block does that.")
        };
        format!(
            "This state's own apply{} {verb} this resource, and the state kept it. {reason}",
            by(self.finding.caused_by.as_deref())
        )
    }

    pub(super) fn holds_dead_name(&self, name: &str, (state, address): (&str, &Address), was_replaced: bool) -> String {
        let finding = self.finding;
        let holds = if finding.status == FindingStatus::Resolved {
            format!("held {name} {}", self.lasted())
        } else {
            format!("holds {name}")
        };
        let doubt = if finding.confidence == Confidence::Confirmed { "" } else { "probably " };
        let (deed, who) = (if was_replaced { "replaced" } else { "destroyed" }, by(finding.caused_by.as_deref()));
        let mut sentence =
            format!("This {holds}. That was {address} in {state}, until a run of that state{who} {doubt}{deed} it.");
        let others: Vec<&Address> =
            finding.addresses.iter().filter(|own| Some(own.as_str()) != finding.address.as_deref()).collect();
        if !others.is_empty() {
            sentence += &format!(" The same is true of {}.", some_of(others, LISTED));
        }
        sentence
    }

    pub(super) fn lock_left(
        &self,
        since: Time,
        operation: Option<&Operation>,
        begun: &[Address],
        activity: LockActivity,
    ) -> Text {
        let purpose = operation.map(|operation| format!(" for {operation}"));
        let who = by(self.finding.caused_by.as_deref());
        let mut sentences = text!("The state was locked{who}{purpose} at {since}.", who, purpose, since);
        sentences.then(match self.finding.status {
            FindingStatus::Resolved => {
                format!("It stayed locked {}, far longer than its runs usually take.", self.lasted())
            }
            _ => "It was still locked at the last ingest, long after its runs usually end. No other run can start."
                .into(),
        });
        sentences.then(match begun {
            [] => "Nothing shows that the run had begun to change anything.".into(),
            begun => format!("The run had begun to change {}.", some_of(begun, LISTED)),
        });
        sentences.then(match activity {
            LockActivity::Unknown => "CloudTrail does not cover that time, so the run may have made calls.".into(),
            LockActivity::SilentSince(None) => "CloudTrail shows no call from it.".into(),
            LockActivity::SilentSince(Some(time)) => text!("It has made no call since {time}.", time),
            LockActivity::LastKnownCall(time) => {
                text!("Its last known call was at {time}, but CloudTrail may lack later ones.", time)
            }
        });
        sentences
    }
}

pub fn fight(other: &Address, removals: usize, recreations: usize) -> String {
    let course = match (removals, recreations) {
        (0, _) => "A plan proposes to remove it, and the apply after that would create it again.".to_owned(),
        (_, 0) => format!("{} removed it, and the next will create it again.", count(removals, "apply")),
        _ => format!(
            "This state's own applies remove and create it in turn: {} so far.",
            count(removals + recreations, "turn")
        ),
    };
    format!("This list and {other} manage the same entry. {course}")
}

pub fn undone_by(Undoing { time, actor, provenance, .. }: &Undoing) -> Text {
    let run = provenance.in_words().map(|words| format!(" ({words})"));
    text!("It was undone by an apply{who} at {time}{run}.", who = by(actor.as_deref()), time, run)
}
