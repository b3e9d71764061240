//! The sentences of a finding's summary: one arm for each `Statement`.

use super::accidents::{fight, undone_by};
use super::phrases::{by, how_written, number_of_resources, wiped};
use super::story::{Story, with_ids};
use super::values::ValuePair;
use crate::diagnose::{Contrast, Finding, Harm, Kind, Label, Loss, Statement, Together, WayOut, Whereabouts};
use crate::diff::Action;
use crate::evidence::{Agent, Call};
use crate::sentence::{Text, text};
use crate::terraform::Address;
use crate::text::{count, some_of};
use crate::time::describe_duration;
use crate::timeline::{Cause, Confidence, Doubt};
use crate::tolerances::MANY_RESOURCES;

const LISTED: usize = 3;
const LISTED_IN_TURNS: usize = 4;

impl Story<'_> {
    pub(super) fn statement(&self, statement: &Statement) -> Text {
        let (finding, ValuePair { state, real, change }) = (self.finding, &self.pair);
        let lasted = self.lasted();
        let sentence = match statement {
            Statement::OtherResources(together) => self.other_resources(*together),
            Statement::SideEffects => self.side_effects(),
            Statement::Doubt(doubt, cause) => return why_in_doubt(*doubt, *cause).into(),
            Statement::Contradicted(cause) => contradiction(*cause).into(),
            Statement::MayBeEchoOf(relative) => format!("It may only be a result of the change to {relative}."),
            Statement::NotEndedFor(names) => format!("Nothing shows that this has ended for {}.", some_of(names, LISTED)),
Statement::DoesHarm(harm) => format!("That {}.", harm_in_words(*harm)),
Statement::SeverityByConfig => "A [[severity]] rule in the config sets its severity.".into(),
            Statement::ProbablyUnmanaged => "It probably exists, unmanaged.".into(),
            Statement::LostNewerValues if finding.addresses.is_empty() => "No resource differs.".into(),
            Statement::LostNewerValues => {
                let (number, names) = (count(finding.addresses.len(), "resource"), some_of(&finding.addresses, LISTED));
                format!("The state lost the newer values of {number}: {names}.")
            }

            Statement::ChangedBy { call, is_sure } => {
                let verb = if *is_sure { "changed" } else { "probably changed" };
                format!("{} {verb} this {}, {change}.{}", call.caller, call.agent.means(), other_run(call))
            }
            Statement::ChangedOutside => format!("This was changed outside Terraform, {change}."),
            Statement::ChangedByNoKnownApply => format!("This changed {change}, and no apply is known to have set it."),
            Statement::Routine { call, times } => format!(
                "{} changed this {times} times in a row {}. The state had {state} at first, and the last change was to {real}.",
                call.caller,
                call.agent.means()
            ),
            Statement::DeletedBy(call) => {
                let verb = if finding.confidence > Confidence::Possible { "deleted" } else { "probably deleted" };
                let (caller, means) = (&call.caller, call.agent.means());
                format!("{caller} {verb} this resource {means} while the state still tracked it.{}", other_run(call))
            }
            Statement::DeletedOutside => "This resource was deleted outside Terraform while the state still tracked it.".into(),
            Statement::NotConfigured => "Plans proposed no change to it, because it is not set in the configuration.".into(),
            Statement::RecordedLater => {
                format!("A later run{} saved it in the state, but did not make the change.", by(finding.recorded_by.as_deref()))
            }
            Statement::OnlyInCloudTrail => "Only CloudTrail shows it: no plan or version has.".into(),
            Statement::NeverRecorded => "The state never recorded this value.".into(),
            Statement::PutBackBy(call) => {
                format!("Then {} put the earlier value back, which the state shows only after a refresh.", call.caller)
            }
Statement::UndoneByApply => return finding.undone_by.as_ref().map(undone_by).unwrap_or_default(),
            Statement::KeepsReturning(times) => format!("It keeps coming back after applies undo it: {times} times so far."),
            Statement::ApplyWithoutLogMeanwhile => {
                "An apply with no log ran in that time, and can also have made the change without saving it.".into()
            }
            Statement::UpdatedToWhatItHeld => "An apply updated this resource to the values that the state already had. So it \
                probably undid a change made outside Terraform. Its log gives no values."
                .into(),

            Statement::UpdateFailed => {
                let is_guess = finding.confidence < Confidence::Confirmed && !self.lacks_real_value();
                let certainty = if is_guess { "probably " } else { "" };
                format!("An update failed, but the state said {state} {lasted} while the real value was {certainty}{real}.")
            }
            Statement::TrustedByApplies(applies) => format!("{} ran with that wrong value.", count(*applies, "apply")),

            Statement::KeptOldValue => format!("An apply changed this {change}, but the state kept the old value {lasted}."),
            Statement::LeftByUnfinishedApply => {
                format!("An apply that is not known to have finished left {state} in the state, and a later refresh read {real}.")
            }
            Statement::KeptDestroyed => format!("An apply destroyed this resource, but the state kept it {lasted}."),
            Statement::CreatedUnsaved { id } => {
                let named = id.as_ref().map_or(String::new(), |id| format!(" as {id}"));
                format!("An apply created this resource{named}, but did not save it in the state.")
            }
            Statement::NotReadBack => "The provider could not read it back after creating it.".into(),
            Statement::RefusedAsExisting => "The next attempt to create it failed with \"already exists\".".into(),
            Statement::AddressReused => "A later apply gave its address to another object.".into(),
            Statement::CreatedByCall { kind } => self.created_by_call(kind),
            Statement::MayBeAnotherStates => "The call may also have been another state's.".into(),
            Statement::HalfCreated => "An apply did not finish creating this resource, and the next one failed with \"already \
                exists\". The first probably created it, and the state does not have it."
                .into(),
            Statement::StateUnsaved { created, changed } => state_unsaved(created, changed),
            Statement::OutputMovedAlone(output) => format!(
                "{output} went {change}, while this attribute, which it seems to mirror, stayed. An apply may have changed \
                 it without saving that in the state."
            ),

            Statement::SameChange { runs, applied } => self.same_change(*runs, *applied),
            Statement::SameUpdate { runs } => format!(
                "{} updated this resource, and the state did not change. Their logs do not say what they set.",
                count(*runs, "run")
            ),
            Statement::WentBack => format!(
                "The state said {state} {lasted} and then went back to {real}. A failed update, a change from outside that \
                 was overwritten, and a deliberate revert all look like this."
            ),
            Statement::ReadEarlierValue => format!(
                "The state said {state} {lasted}, and a refresh read the earlier {real}. Either the update failed and was \
                 recorded anyway, or someone undid it outside Terraform."
            ),
            Statement::SecretsStayed(paths) => format!(
                "The same write changed {}, which no refresh reads back. If the update failed, that may never have been set.",
                some_of(paths, LISTED)
            ),
            Statement::Flapped(times) => format!("The value went back and forth {times} times between {state} and {real}."),

            Statement::Wiped { status, resources } => {
                let (verb, resources) = (wiped(*status), number_of_resources(*resources));
                format!("The state was {verb} while it tracked {resources}, and the key had no state {lasted}.")
            }
            Statement::NotRestored => "It was not restored then: a new state with another lineage was written.".into(),
            Statement::SerialsMissing => "But the source records no deletions, and serials are missing here. More likely the \
                state was overwritten, and those versions have been removed."
                .into(),
            Statement::LeftGit { status, resources, untracking } => {
                let (verb, resources) = (wiped(*status), number_of_resources(*resources));
                format!("A commit {verb} the state file while it tracked {resources}. But {}.", untracking.whereabouts())
            }
            Statement::NewLineage { old, new } => {
                let [old, new] = [old, new].map(|held| held.map_or("unread content".into(), |held| count(held, "resource")));
                format!(
                    "The state was replaced by an unrelated one, which has another lineage. The new state has {new}, and the \
                     old one had {old}."
                )
            }
            Statement::Leftovers(objects) => {
                format!("What only the unrelated state tracked may still exist, unmanaged: {}.", with_ids(objects))
            }
            Statement::KeptEveryObject => "The state has a new lineage, and still tracks every object that it tracked before.".into(),
            Statement::NotTrackedByNewState(objects) => format!("The new state does not track {}.", with_ids(objects)),

            Statement::Overwrote { version, is_other_branch, action, lost_id } => {
                let outcome = self.outcome_of_overwrite(*action, lost_id.as_deref());
                if *is_other_branch {
                    format!("Two branches changed the state. This one does not build on version {version}, {outcome}.")
                } else {
                    format!(
                        "A run overwrote version {version} without having read it, {outcome}. One of the two writers ignored \
                         the lock, or there was none."
                    )
                }
            }
            Statement::MayBeMerged => "The next version changed that again, and may be the merge that kept both.".into(),
            Statement::SameSerial => "New content was written without raising the serial.".into(),
            Statement::MayBeEditByHand => "No resource's change was dropped, so it may be an edit by hand.".into(),
            Statement::ParentUnknown => "The version that both started from is not known, so neither is what was lost.".into(),
            Statement::Dropped(objects) if finding.kind == Kind::Rollback => format!("It dropped {}.", with_ids(objects)),
            Statement::Dropped(objects) => format!("That dropped {}, which probably still exists.", with_ids(objects)),
            Statement::RolledBack { restored, from, to } => {
                let what = restored.as_ref().map_or("An older state".into(), |old| format!("The content of version {old}"));
                format!("{what} was written over newer content, and the serial went from {from} to {to}.")
            }

            Statement::PurgedFromMiddle(versions) => format!(
                "Somebody deleted {} from the middle of the history: {}. A lifecycle rule would have removed the older \
                 versions first. The current state is not affected.",
                count(versions.len(), "version"),
                some_of(versions, LISTED)
            ),
            Statement::PurgedNewest { versions, current } => {
                let newest = if versions.len() == 1 { "version".into() } else { count(versions.len(), "version") };
                let names = some_of(versions, LISTED);
                format!("Somebody deleted the newest {newest} from the source: {names}. That made {current} current again.")
            }
            Statement::PurgedAll { versions, resources } => format!(
                "Somebody deleted the state from the source with its whole history ({}), while it tracked {}.",
                count(*versions, "version"),
                count(*resources, "resource")
            ),
            Statement::CommitsLeftBranch(commits) => format!(
                "The checked-out branch no longer has these commits, as after a squash merge: {}. The current state is not \
                 affected.",
                some_of(commits, LISTED)
            ),
            Statement::NoBranchHasThem => "No branch has those commits any more. In git, a reset or a force push does this.".into(),
            Statement::UndoneIsUnknown => "What that undid is not known, because one of the two versions cannot be read.".into(),
            Statement::NoLongerTracked(objects) => format!("The state no longer tracks {}.", with_ids(objects)),
            Statement::WasRepairOf(kind) => format!("That was the repair of a {kind} finding."),

            Statement::Unfinished { is_deposed: true } => format!(
                "An apply did not finish. Its replacement was created, but the old object was not destroyed. It stayed so {lasted}."
            ),
            Statement::Unfinished { is_deposed: false } => format!(
                "An apply did not finish. The object was created, but its set-up failed, so Terraform marked it as tainted. \
                 It stayed so {lasted}."
            ),
            Statement::TookTurns { times, one, other } => format!(
                "Two sets of resources took turns in this state, changing places {times} times. One has {}. The other has {}. \
                 Two configurations probably use the same backend key, so that each apply destroys what the other one made.",
                some_of(one, LISTED_IN_TURNS),
                some_of(other, LISTED_IN_TURNS)
            ),
            Statement::Swapped { source, lost } => return self.swapped(source.as_deref(), lost),
            Statement::Removed { whereabouts, way, objects, left_nothing } => {
                return removal(*whereabouts, *way, objects, *left_nothing);
            }
            Statement::ManagedTwice { state, identity } => self.managed_twice(state, identity),

            Statement::DestroyedItsOwn { as_address } => self.destroyed_its_own(as_address),
            Statement::Fight { other, removals, recreations } => fight(other, *removals, *recreations),
            Statement::DroppedButExists(objects) => format!(
                "A refresh did not find {}, and dropped it. Creating it again was refused because it already exists. So the \
                 refresh was wrong, and nobody deleted it.",
                with_ids(objects)
            ),
            Statement::LookedElsewhere { old, new, objects } => format!(
                "One refresh found nothing of what the state had in {old}, and the apply created it all again in {new}. The \
                 run looked in the wrong place, so the old objects probably still exist, unmanaged: {}.",
                with_ids(objects)
            ),
            Statement::HoldsDeadName { name, state, address, was_replaced } => {
                self.holds_dead_name(name, (state, address), *was_replaced)
            }
            Statement::LockLeft { since, operation, begun, activity } => {
                return self.lock_left(*since, operation.as_ref(), begun, *activity);
            }

            Statement::NeverHeld { holes, since, writing } => {
                let caveat = match holes {
                    0 => String::new(),
                    _ => format!(" that can be seen; the history has {}", count(*holes, "hole")),
                };
                format!(
                    "The state never held {} in any version{caveat}. It has said {state} since it was last written, in \
                     version {since} ({}).",
                    self.given_value(),
                    how_written(writing)
                )
            }
            Statement::LastHeld { next, writing, recorded } => format!(
                "The last version that held {} is {}. The next, {next} ({}), recorded {}.",
                self.given_value(),
                finding.last_good.as_ref().map_or("", |good| &good.short),
                how_written(writing),
                self.values.show(&recorded.0)
            ),
            Statement::NoVersionRecordedIt => "If the value given is right, reality changed without any version recording it.".into(),
            Statement::WentBackUnrecorded => {
                "The evidence shows that the change succeeded, so reality went back later, and no version has recorded that.".into()
            }
            Statement::FailedOrUndone => "Either that change never took effect, or it was undone later outside Terraform.".into(),
            Statement::BorneOut(Cause::Outside, Some(call)) => format!("CloudTrail shows that {} set the value given.", call.caller),
            Statement::BorneOut(Cause::Outside | Cause::Reverted, _) => "A refresh read the value given too.".into(),
            Statement::BorneOut(Cause::FailedApply, _) => "The evidence shows that this update failed.".into(),
            Statement::BorneOut(Cause::Unpersisted, _) => "An apply set the value given, and the state did not follow.".into(),
        };
        sentence.into()
    }

    pub(super) fn lacks_real_value(&self) -> bool {
        matches!(self.finding.contrast, Some(Contrast::Values { real: None, .. }))
    }

    /// That of `--actual`. A secret is not repeated.
    pub(super) fn given_value(&self) -> &str {
        if self.lacks_real_value() { "the value given" } else { &self.pair.real }
    }

    /// Empty if there are none.
    fn other_resources(&self, together: Together) -> String {
        let Finding { address, addresses, .. } = self.finding;
        let others: Vec<&Address> =
            addresses.iter().filter(|other| Some(other.as_str()) != address.as_deref()).collect();
        if others.is_empty() {
            return String::new();
        }
        let lead = match together {
            Together::Run => "The same happened in that run to",
            Together::Call => "The same call changed",
            Together::Refresh => "The same refresh found this in",
            Together::Overwrite => "It also dropped that version's changes to",
        };
        format!("{lead} {}: {}.", count(others.len(), "other resource"), some_of(others, LISTED))
    }

    /// Empty if there are none.
    fn side_effects(&self) -> String {
        let paths = some_of(&self.finding.side_effects, LISTED);
        match self.finding.kind {
            _ if paths.is_empty() => paths,
            Kind::FailedApply => format!("The same write changed {paths}, which may be wrong too."),
            Kind::Unpersisted => format!("The same happened to {paths}."),
            _ => format!("{paths} changed too."),
        }
    }

    fn created_by_call(&self, kind: &str) -> String {
        let mut sentence = format!(
            "Terraform created a resource of the type {kind} while an apply of this state was under way, but the apply did not \
             save it in the state."
        );
        if self.finding.addresses.len() > 1 {
            sentence += &format!(" It was meant for {}.", some_of(&self.finding.addresses, LISTED));
        }
        sentence
    }

    /// What a perpetual diff keeps planning.
    pub(super) fn wanted_change(&self) -> String {
        if self.lacks_real_value() {
            return "a value \"known after apply\"".into();
        }
        format!("{} to {}", self.pair.state, self.pair.real)
    }

    fn same_change(&self, runs: usize, applied: usize) -> String {
        let (verb, outcome) = if self.lacks_real_value() {
            ("planned", "the state never holds a value")
        } else if applied == runs {
            ("applied", "the state never recorded it")
        } else {
            ("tried to apply", "the state never recorded it")
        };
        let again = if runs == 1 { " It was planned again." } else { "" };
        format!("{} {verb} the same change ({}), and {outcome}.{again}", count(runs, "run"), self.wanted_change())
    }

    fn outcome_of_overwrite(&self, action: Option<Action>, lost_id: Option<&str>) -> String {
        let outcome = match action {
            None => {
                return format!("so the state said {} although {} had been applied", self.pair.state, self.pair.real);
            }
            Some(Action::Delete) => "and so dropped this resource, which probably still exists",
            Some(Action::Create) => "and so brought back this resource, which had been removed",
            Some(_) => "and so put back this resource as it was before",
        };
        lost_id.map_or(outcome.into(), |id| format!("{outcome} (the lost id is {id})"))
    }

    fn swapped(&self, source: Option<&str>, lost: &[Loss]) -> Text {
        let how = match source {
            Some(other) => text!("The new ones are those of {other}, so that state was written over this one.", other),
            None if self.finding.confidence > Confidence::Possible => {
                "`state push` wrote it, so it is probably another state with an edited header.".into()
            }
            None => "Another state may have been written over this one, or an apply with no log replaced them.".into(),
        };
        text!(
            "One write gave most resources other ids, although the lineage stayed the same. {how} The state lost {lost}.",
            how,
            lost = with_ids(lost)
        )
    }

    fn managed_twice(&self, there: &str, identity: &str) -> String {
        let Finding { addresses, other_addresses, evidence, ended, .. } = self.finding;
        let verb = if ended.latest.is_some() { "managed" } else { "manages" };
        let mut sentence = match &other_addresses[..] {
            [theirs] => format!("The state {there} {verb} the same object, {identity}, as {theirs}."),
            many => format!(
                "The state {there} {verb} {} that this state has too: {}.",
                count(many.len(), "object"),
                some_of(addresses, LISTED_IN_TURNS)
            ),
        };
        let began = evidence.iter().find(|moment| moment.label == Label::Second).map(|moment| moment.time);
        sentence += &match began.zip(ended.latest) {
            Some((began, ended)) => format!(" Both held it for {}.", describe_duration(ended - began)),
            None => {
                " An apply in one state can undo the changes of the other, and a destroy deletes it for both.".into()
            }
        };
        if self.finding.confidence == Confidence::Possible {
            sentence += " This may be a move between the states that is not finished yet.";
        }
        sentence
    }
}

fn other_run(call: &Call) -> &'static str {
    match call.agent {
        Agent::Terraform => {
            " The call came from a Terraform run that wrote nothing to this state, such as another stack's."
        }
        _ => "",
    }
}

fn state_unsaved(created: &[Loss], changed: &[Address]) -> String {
    let mut sentence =
        String::from("An apply could not save its state, and wrote errored.tfstate in its working directory instead.");
    if !created.is_empty() {
        sentence += &format!(" It had created {}.", with_ids(created));
    }
    if !changed.is_empty() {
        sentence += &format!(" It had changed or destroyed {}.", some_of(changed, LISTED));
    }
    sentence
}

fn removal(whereabouts: Whereabouts, way: WayOut, objects: &[Loss], left_nothing: bool) -> Text {
    let (it, it_was, it_exists) = match objects.len() {
        1 => ("it", "it was", "It probably still exists"),
        _ => ("them", "they were", "They probably still exist"),
    };
    let (number, names) = (count(objects.len(), "resource"), with_ids(objects));
    let how = match way {
        WayOut::StateRm => text!("`state rm` removed {names} from the state.", names),
        WayOut::WithoutCall => {
            text!("{names} left the state, and CloudTrail has no call that deleted {it}.", names, it)
        }
        WayOut::Unknown => text!("{names} left the state.", names),
    };
    let after_how = |rest: String| text!("{how} {rest}", how, rest);
    let doubt = format!("No log says whether {it_was} destroyed or only forgotten.");
    match whereabouts {
        Whereabouts::StillExists => {
            after_how(format!("Creating {it} again failed with \"already exists\", so {it_was} not destroyed."))
        }
        Whereabouts::Unreadable => Text::words(format!(
            "Every resource of the {} provider left the state in a run that was refused access: {names}. The provider treated \
             the refusal as if they had been deleted. {it_exists}.",
            objects[0].address.provider()
        )),
        Whereabouts::RemovedInBulk if way == WayOut::WithoutCall => Text::words(format!(
            "{number} left the state at once, and CloudTrail has no call that deleted them. {it_exists}, unmanaged."
        )),
        Whereabouts::RemovedInBulk => {
            text!(
                "{number} left the state at once. `state rm` removed them, so they probably still exist, unmanaged.",
                number
            )
        }
        Whereabouts::StillConfigured => after_how(format!(
            "The configuration still has {it}, so Terraform planned to create {it} again. {it_exists}."
        )),
        Whereabouts::Displaced => Text::words(format!(
            "An apply created a new object at the address of {names}, and did not destroy the old one. {it_exists}, unmanaged."
        )),
        Whereabouts::PerhapsDisplaced => Text::words(format!(
            "An apply created a new object at the address of {names}, and its log shows no destruction. The old one still \
             exists, unless the plan that was applied had found it deleted."
        )),
        Whereabouts::PerhapsStillConfigured if way != WayOut::Unknown => {
            after_how(format!("Some runs later, Terraform planned to create {it} again. {it_exists}."))
        }
        Whereabouts::PerhapsStillConfigured => after_how(format!("A later run planned to create {it} again. {doubt}")),
        Whereabouts::Unexplained if way != WayOut::Unknown => {
            after_how(format!("{it_exists}, unmanaged. That is often on purpose."))
        }
        Whereabouts::Unexplained if left_nothing => {
            text!("All {number} left the state, as they do in a `terraform destroy`. {doubt}", number, doubt)
        }
        Whereabouts::Unexplained if objects.len() >= MANY_RESOURCES => {
            text!("{number} left the state at once. {doubt}", number, doubt)
        }
        Whereabouts::Unexplained => after_how(doubt),
    }
}

fn contradiction(cause: Cause) -> &'static str {
    match cause {
        Cause::Outside => "The next refresh read another value, so the call may not have changed this.",
        Cause::FailedApply => "The next refresh found no drift, so the update may have taken effect after all.",
        Cause::Unpersisted | Cause::Reverted => {
            "The next refresh found no drift, so the API may have ignored the change."
        }
    }
}

fn why_in_doubt(doubt: Doubt, cause: Cause) -> &'static str {
    match doubt {
        Doubt::Deferred => {
            "The change may have been waiting for a maintenance window, so the state may have been right."
        }
        Doubt::Guessed => {
            "What this call changes was worked out from the names of its parameters, and nothing has borne that out."
        }
        Doubt::Supposed => "No log shows this step, so it may also be a change from outside Terraform.",
        Doubt::NoValue if cause == Cause::Outside => {
            "The evidence does not give the value, so it may be the same as before."
        }
        Doubt::NoValue => {
            "The log does not say what the update set, so this may also be a change from outside Terraform."
        }
        Doubt::VersionsUnsure => {
            "Nothing proves which versions that run started from and wrote. If it was recent, run `tfhist ingest` again."
        }
        Doubt::NoRefreshShown => "No log shows that the run only refreshed this resource.",
        Doubt::WhoseRun => "With no locks from that time, it may also have been a run of this state.",
        Doubt::StateDistrusted => {
            "The state's value may not have been real before: it was restored or left by an unfinished run, or the resource \
             was deleted since."
        }
        Doubt::OutcomeUnknown => "Terraform stopped waiting for the answer, so the update may still have been made.",
        Doubt::MayBeDrift => "The same run found drift in this resource, so it may only have recorded what it read.",
        Doubt::MayBeFailure => {
            "This is also the value from before an apply with no log, so that apply may have failed to change it instead."
        }
        Doubt::MayBePlanned => {
            "A plan had proposed this value, so an apply with no log may have set it and failed to save it."
        }
        Doubt::MayBeResent => {
            "This is also the value from before an apply with no log. If that apply failed, the call only repeated it."
        }
        Doubt::NobodySetsIt => "This attribute is read-only or changes by itself, so probably nobody set it.",
        Doubt::Rewritten => "The API is known to rewrite this value, so probably nobody set it.",
        Doubt::MayBeEcho => "It may only be a result of a change to another resource.",
    }
}

fn harm_in_words(harm: Harm) -> &'static str {
    match harm {
        Harm::OpensAccess => "opens access to anybody, or takes away a guard against it",
        Harm::GrantsEverything => "grants every permission",
        Harm::StopsLogging => "turns off logging",
        Harm::StopsEncryption => "turns off encryption",
        Harm::StopsBackups => "turns off backups",
        Harm::AllowsDeletion => "turns off the protection against deletion",
    }
}
