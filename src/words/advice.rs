//! What to do about a finding: its advice, and the commands that it suggests.

use super::story::Story;
use crate::diagnose::{Advice, FindingStatus, NextQuestion, Proof, Resending, Whereabouts};
use crate::sentence::{Command, Text, text};
use crate::terraform::{Address, Path};
use crate::text::some_of;
use crate::time::Window;
use crate::tolerances::CLOCK_SKEW;

const LISTED: usize = 3;
const EARLIER_VALUES: usize = 4;

impl Story<'_> {
    pub fn advice(&self) -> Option<Text> {
        let sentences = self.finding.advice.iter().map(|advice| self.piece_of_advice(advice));
        Some(Text::paragraph(sentences)).filter(|advice| !advice.is_empty())
    }

    /// The advice, unless all is over and nothing is in doubt.
    pub fn pressing_advice(&self) -> Option<Text> {
        self.advice().filter(|_| self.finding.status != FindingStatus::Resolved || self.finding.would_settle.is_some())
    }

    /// A command whose output would raise or dismiss it.
    pub fn would_settle(&self) -> Option<Command> {
        let target = |address: &Address| format!("-target={}", address.instance_text());
        Some(match self.finding.would_settle.as_ref()? {
            Proof::RefreshOf(address) => {
                self.finding.state.command(&["investigate", "--refresh", address.instance_text()])
            }
            Proof::RefreshOfAll => self.finding.state.command(&["investigate", "--refresh"]),
            Proof::Plan => self.plan_as_evidence(),
            Proof::PlanOf(address) => Command::new(&["terraform", "plan", &target(address)]),
            Proof::StateList => Command::new(&["terraform", "state", "list"]),
            Proof::Calls { service, region, during } => look_up(service, region.as_deref(), *during),
        })
    }

    pub fn recover(&self) -> Option<Command> {
        self.finding.can_be_recovered().then(|| self.finding.state.command(&["recover", &self.finding.id]))
    }

    /// The command that shows more.
    pub fn next(&self) -> Option<Command> {
        let state = &self.finding.state;
        Some(match self.finding.next.as_ref()? {
            NextQuestion::Diff(version) => state.command(&["diff", version]),
            NextQuestion::Show(version) => state.command(&["show", "--at", version]),
            NextQuestion::Trace(address, None) => state.command(&["trace", address.as_str()]),
            NextQuestion::Trace(address, Some(path)) => state.command(&["trace", address.as_str(), &path.to_string()]),
            NextQuestion::LogSince(time) => state.command(&["log", "--since", &time.whole_seconds().to_string()]),
        })
    }

    fn plan_as_evidence(&self) -> Command {
        let file = "next.tfplan";
        Command::new(&["terraform", "plan", &format!("-out={file}")])
            .and_then(Command::new(&["terraform", "show", "-json", file]))
            .pipe(self.finding.state.command(&["evidence", "add", "-"]))
    }

    fn acknowledge(&self, note: &str) -> Command {
        Command::new(&["tfhist", "ack", &self.finding.id, "--note", note])
    }

    fn piece_of_advice(&self, advice: &Advice) -> Text {
        let sentence = match advice {
            Advice::ApplyOrAcknowledge => {
                return text!(
                    "Put the value that you want in the configuration, and apply. Or keep this value, and mark the finding as \
                     reviewed with {ack}.",
                    ack = self.acknowledge("Kept")
                );
            }
            Advice::RecreateOrDrop => {
                "An apply creates it again, without any data that it held. If it should stay gone, take it out of the configuration."
            }
            Advice::ChangeCredential => {
                "No refresh reads this value back, so no plan will show the change. Give it a new value in the configuration, \
                 and apply."
            }
            Advice::IgnoreRoutine => {
                "If this caller is meant to own the value, add the attribute to ignore_changes and write an [[ignore]] rule."
            }
            Advice::AdoptOrIgnore => {
                "Another apply will not end this. Put the value in the configuration, or add the attribute to ignore_changes."
            }
            Advice::MendEntryByHand => {
                "No plan is known to undo this. Remove or restore the entry by hand, or manage it in the way that you manage \
                 the others."
            }
            Advice::RefreshAndRetry => {
                "Run `terraform apply -refresh-only`, remove the cause of the error, and apply again."
            }
            Advice::SendAgain { path, how, with_others } => {
                let rest = if *with_others { " That apply also tries the other values again." } else { "" };
                let how = how_to_send_again(*how);
                return format!("No refresh reads {path} back, and Terraform believes that it is set. {how}{rest}")
                    .into();
            }
            Advice::ApplyAgain => {
                "No refresh reads this value back. Apply again: that sends it once more, and records it."
            }
            Advice::RefreshOnly => {
                "Run `terraform apply -refresh-only`, so that the state and its outputs get the real value."
            }
            Advice::TryImport => "Try to import it, which fails if it does not exist. Or delete it by hand.",
            Advice::ImportOrDelete => "It exists outside the state, so import it, or delete it by hand.",
            Advice::ImportByResponse => {
                "The event's response in CloudTrail has the new id. Import it, or delete it by hand."
            }
            Advice::PushErroredState => {
                "Before the next apply, get errored.tfstate from that run's working directory, and run \
                 `terraform state push errored.tfstate`. If the file is gone, import what the run created."
            }
            Advice::TooLateToPush => {
                "Do not push errored.tfstate now: the state has been written since, and those writes would be lost. Import \
                 what the run created instead."
            }
            Advice::MatchTheApi => {
                "The API ignores or rewrites this setting. Make the configuration match it, or add it to ignore_changes."
            }
            Advice::KnownOnlyAfterApply => {
                "The value depends on something that is read only during the apply, such as a data source with depends_on."
            }
            Advice::FindUnstableInput => {
                "Look for an input whose order is not stable, or for two owners of this setting."
            }
            Advice::AddLogOf(version) => {
                return text!(
                    "The log of the run that wrote {version} would show which it was. Add it with `tfhist evidence add FILE`.",
                    version
                );
            }
            Advice::AddLog => "That run's log would give the error: add it with `tfhist evidence add FILE`.",
            Advice::NextApplyClears { is_deposed: true } => "The next apply destroys the old object.",
            Advice::NextApplyClears { is_deposed: false } => {
                let address = self.finding.address.as_deref().unwrap_or_default();
                return text!("The next apply replaces it; `terraform untaint {address}` keeps it.", address);
            }
            Advice::RestoreFirst => "Do not apply: Terraform would create everything again. Restore the state first.",
            Advice::RestoreOverOthers => {
                "Do not apply: Terraform would change or destroy the other state's objects. Restore the state."
            }
            Advice::OldObjectsUnmanaged => {
                "Resources that only the old state tracked may still exist, and Terraform no longer manages them."
            }
            Advice::Outdated { needs_refresh, unread } => return outdated(*needs_refresh, unread),
            Advice::FindWhoPurged => {
                return text!(
                    "Find out who did and why, and then acknowledge this finding with {ack}.",
                    ack = self.acknowledge("Reviewed")
                );
            }
            Advice::SeparateKeys => {
                "Give each configuration a backend key of its own, and run `terraform init -reconfigure` in the one whose \
                 resources this state does not hold now."
            }
            Advice::ChooseOneState => {
                "Choose the state that should keep it. In the other configuration, replace its resource block with a `removed` \
                 block that has `destroy = false`, and apply. Or delete the block and run `terraform state rm ADDRESS`. Do not \
                 only delete the block: the next apply would destroy the object."
            }
            Advice::AfterRemoval(whereabouts) => after_removal(*whereabouts),
            Advice::ChooseBetweenDuplicates => {
                "The state tracks new objects at these addresses now. If the old ones still exist, decide which to keep."
            }
            Advice::ApplyToRecreate => {
                "Apply again: that creates it, without any data that it held. Use a moved block for the next rename."
            }
            Advice::ChooseOneOwner => {
                "Manage the entries in one way: all in this list, or each as a resource of its own."
            }
            Advice::PointProviderBack => {
                "Do not apply. First decide which region and account are right, and set the provider to them. Both the old and the new objects cost money."
            }
            Advice::PlanAgainstNewId => {
                "Plan this state. If the plan keeps the old id, it is written into the configuration or a variable: change it there."
            }
            Advice::UnlockIfDead => "Make sure that the run is dead before you release its lock.",
            Advice::CheckSpelling(earlier) => {
                let values = some_of(earlier.iter().map(|value| self.values.show(&value.0)), EARLIER_VALUES);
                return text!("Check the spelling. Before that, it held {values}.", values);
            }
        };
        sentence.into()
    }
}

pub fn how_to_send_again(how: Resending) -> &'static str {
    match how {
        Resending::RaiseVersion => "Raise the number again, and apply.",
        Resending::NewSecret => "Give it a new value, and apply.",
        Resending::ThereAndBack => "Apply another value, and then the one that you want.",
    }
}

fn outdated(needs_refresh: bool, unread: &[Path]) -> Text {
    let mut advice = Text::from("The state is out of date.");
    if needs_refresh {
        advice.then("Refresh it, and put back the resources that it lost.");
    }
    if !unread.is_empty() {
        advice.then(format!(
            "No refresh reads {} back, so the next apply sends what the configuration has.",
            some_of(unread, LISTED)
        ));
    }
    advice
}

fn after_removal(whereabouts: Whereabouts) -> &'static str {
    match whereabouts {
        Whereabouts::Unreadable => "Do not apply. Renew the provider's credentials, and put these back into the state.",
        Whereabouts::StillExists | Whereabouts::StillConfigured | Whereabouts::PerhapsStillConfigured => {
            "Do not apply a plan that creates what still exists. Put it back into the state first."
        }
        Whereabouts::Displaced | Whereabouts::PerhapsDisplaced => {
            "Delete the old object by hand, or import it at another address."
        }
        Whereabouts::RemovedInBulk | Whereabouts::Unexplained => {
            "If that was a mistake, put the resources that still exist back into the state."
        }
    }
}

/// Adds the API calls that were made in a window as evidence.
fn look_up(service: &str, region: Option<&str>, during: Window) -> Command {
    // A resource filter misses the many calls that CloudTrail does not index by resource.
    let filter = match service {
        "" => "AttributeKey=ReadOnly,AttributeValue=false".to_owned(),
        _ => format!("AttributeKey=EventSource,AttributeValue={service}.amazonaws.com"),
    };
    let mut words: Vec<String> = ["aws", "cloudtrail", "lookup-events"].map(str::to_owned).into();
    if let Some(region) = region {
        words.extend(["--region".into(), region.into()]);
    }
    words.extend(["--lookup-attributes".into(), filter]);
    if let Some(earliest) = during.earliest {
        words.extend(["--start-time".into(), (earliest - CLOCK_SKEW).whole_seconds().to_string()]);
    }
    if let Some(latest) = during.latest {
        words.extend(["--end-time".into(), (latest + CLOCK_SKEW).whole_seconds().to_string()]);
    }
    words.extend(["--output".into(), "json".into()]);
    Command::new(&words).pipe(Command::new(&["tfhist", "evidence", "add", "-"]))
}
