//! What is to come back, and what had better not.

use std::cell::OnceCell;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::fate::Survival;
use super::sentences::{Cautions, names_with};
use super::survey::Survey;
use crate::audit::Originals;
use crate::diagnose::{Finding, FindingStatus, Kind, Loss, Remedy};
use crate::error::hinted;
use crate::history::History;
use crate::sentence::Command;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::{Address, AddressPattern};
use crate::text::some_of;
use crate::timeline::Confidence;

/// What the user's flags ask for.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    /// Only these instances, if there are any.
    pub addresses: &'a [AddressPattern],
    /// Also the objects that were destroyed, or that another state holds.
    pub all_objects: bool,
}

pub struct Goal<'a> {
    pub history: &'a History<'a>,
    pub originals: Originals<'a>,
    pub finding: Option<&'a Finding>,
    /// The state's other open findings that have lost objects, oldest first. Empty until `find_others`.
    pub others: Vec<Finding>,
    /// The objects that were asked for, and that the current state lacks.
    pub missing: Missing,
    /// The older version that can be restored whole.
    pub whole: Option<Position>,
    /// Whether a state file is that version, and not the current one with the losses put back.
    pub wants_whole: bool,
    /// The version that the source gives now, if that has content.
    pub current: Option<Position>,
    pub(super) survey: Survey<'a>,
    choice: Choice<'a>,
    /// The finding's id, or `--to` and the version.
    subject: Vec<String>,
    program: OnceCell<&'static str>,
}

/// Objects that the current state lacks, by whether they may come back.
#[derive(Default)]
pub struct Missing {
    pub losses: Vec<Loss>,
    /// Each with a sentence that says why.
    pub left_out: Vec<(Loss, String)>,
    pub(super) cautions: Cautions,
}

impl<'a> Goal<'a> {
    fn new(history: &'a History<'a>, originals: Originals<'a>, choice: Choice<'a>, subject: Vec<String>) -> Self {
        Self {
            history,
            originals,
            finding: None,
            others: Vec::new(),
            missing: Missing::default(),
            whole: None,
            wants_whole: false,
            current: history.current().filter(|at| history.versions[*at].is_readable()),
            survey: Survey::new(history),
            choice,
            subject,
            program: OnceCell::new(),
        }
    }

    pub fn of_finding(
        history: &'a History<'a>,
        originals: Originals<'a>,
        choice: Choice<'a>,
        finding: &'a Finding,
    ) -> Result<Self> {
        let mut goal = Self::new(history, originals, choice, vec![finding.id.clone()]);
        goal.finding = Some(finding);
        let lacked = match finding.remedy {
            Remedy::Restore(version) => goal.lacked_of(version)?,
            _ => goal.lost_by(finding)?,
        };
        goal.missing = goal.sort(goal.chosen(lacked)?)?;
        goal.note_returns(finding)?;
        let losses = &goal.missing.losses;
        match finding.remedy {
            Remedy::Restore(version) => {
                goal.whole = Some(version);
                // Somebody may have begun to build on the new lineage.
                goal.wants_whole =
                    finding.kind != Kind::LineageChange || goal.current == finding.first_bad.as_ref().map(|bad| bad.at);
            }
            Remedy::Refresh { overwritten } => goal.whole = Some(overwritten),
            Remedy::Nothing | Remedy::PushErroredState => {
                goal.whole = losses.iter().filter_map(|loss| loss.held_at).min()
            }
        }
        let is_about_values = losses.is_empty() && finding.losses.is_empty();
        goal.wants_whole |= goal.whole.is_some() && (is_about_values || goal.current.is_none());
        goal.wants_whole &= choice.addresses.is_empty();
        Ok(goal)
    }

    pub fn of_version(
        history: &'a History<'a>,
        originals: Originals<'a>,
        choice: Choice<'a>,
        version: Position,
    ) -> Result<Self> {
        let mut goal = Self::new(history, originals, choice, vec!["--to".into(), history.short_id(version)]);
        (goal.whole, goal.wants_whole) = (Some(version), choice.addresses.is_empty());
        goal.missing = goal.sort(goal.chosen(goal.lacked_of(version)?)?)?;
        Ok(goal)
    }

    /// `findings` are all of the state's.
    pub fn find_others(&mut self, findings: &[Finding]) {
        let is_other_loss = |other: &&Finding| {
            let is_another = self.finding.is_none_or(|own| own.id != other.id);
            let needs_care = other.status == FindingStatus::Open && other.confidence != Confidence::Possible;
            is_another && needs_care && !other.losses.is_empty()
        };
        self.others = findings.iter().filter(is_other_loss).cloned().collect();
    }

    /// The objects that the version holds and the current state does not.
    pub(super) fn lacked_of(&self, version: Position) -> Result<Vec<Loss>> {
        match self.current {
            Some(current) => self.survey.lacked(version, current),
            None => self.survey.objects_in(version),
        }
    }

    /// The finding's losses that have not come back, and the deposed objects that went with them.
    fn lost_by(&self, finding: &Finding) -> Result<Vec<Loss>> {
        let mut losses = finding.losses.clone();
        let instances: HashSet<(&str, Position)> =
            finding.losses.iter().filter_map(|loss| Some((loss.address.instance_text(), loss.held_at?))).collect();
        let overwritten = match finding.remedy {
            Remedy::Refresh { overwritten } if finding.kind != Kind::LostUpdate => Some(overwritten),
            _ => None,
        };
        let mut versions: Vec<Position> = instances.iter().map(|(_, at)| *at).chain(overwritten).collect();
        versions.order();
        versions.dedup();
        for version in versions {
            let mut objects = self.history.present(None, version)?;
            objects.retain(|object| {
                let went_too =
                    overwritten == Some(version) || instances.contains(&(object.address.instance_text(), version));
                object.address.deposed().is_some() && went_too
            });
            self.survey.tracking(|tracking| {
                losses.extend(objects.iter().map(|object| tracking.loss_of(&object.address, version)))
            })?;
        }
        match self.current {
            Some(current) => self.survey.untracked(losses, current),
            None => Ok(losses),
        }
    }

    /// Names the finding's losses that the current state has under another address and id.
    fn note_returns(&mut self, finding: &Finding) -> Result<()> {
        let Some(current) = self.current else { return Ok(()) };
        let places = finding.losses.iter().zip(self.survey.places(&finding.losses, current)?);
        let mut returned: Vec<(Loss, Address)> =
            places.filter_map(|(loss, place)| Some((loss.clone(), place?))).collect();
        returned.retain(|(loss, place)| loss.address != *place);
        self.missing.cautions.add(&returned, |number| {
            format!("tfhist leaves out {number} that this state has already: {}.", names_with(&returned, "is now"))
        });
        Ok(())
    }

    /// Those that the user's addresses name.
    fn chosen(&self, mut losses: Vec<Loss>) -> Result<Vec<Loss>> {
        if self.choice.addresses.is_empty() {
            return Ok(losses);
        }
        let mut by_instance = HashMap::<&str, Vec<&Loss>>::default();
        for loss in &losses {
            by_instance.entry(loss.address.instance_text()).or_default().push(loss);
        }
        let mut chosen = HashSet::<Address>::default();
        for pattern in self.choice.addresses {
            let found = match by_instance.get(pattern.as_str()) {
                Some(exact) => exact.clone(),
                None => pattern.select(losses.iter().collect(), |loss| &loss.address),
            };
            if found.is_empty() {
                return Err(self.why_not_lost(pattern, &losses));
            }
            chosen.extend(found.iter().map(|loss| loss.address.clone()));
        }
        losses.retain(|loss| chosen.contains(&loss.address));
        Ok(losses)
    }

    fn why_not_lost(&self, pattern: &AddressPattern, losses: &[Loss]) -> anyhow::Error {
        let choice = match losses {
            [] => "the current state lacks none of its objects".into(),
            losses => format!("choose among {}", some_of(losses.iter().map(|loss| &loss.address), 5)),
        };
        match (self.finding, self.whole) {
            (None, Some(version)) => match self.history.present(Some(pattern), version) {
                Ok(_) => hinted(
                    format!("the current state tracks {} already, or it is not a resource", pattern.as_str()),
                    choice,
                ),
                Err(error) => error,
            },
            _ => hinted(format!("the finding has lost no object at {}", pattern.as_str()), choice),
        }
    }

    /// Sets aside what was destroyed, and what would have a second owner.
    pub(super) fn sort(&self, lacked: Vec<Loss>) -> Result<Missing> {
        let mut missing = Missing::default();
        let (mut destroyed, mut held, mut perhaps_held) = (Vec::new(), Vec::new(), Vec::new());
        for loss in lacked {
            let mut objection = None;
            match self.survey.fate_of(&loss)? {
                Survival::MayExist => {}
                Survival::Destroyed(evidence) => {
                    objection = Some(format!("It was destroyed, as {evidence} shows."));
                    destroyed.push((loss.clone(), evidence));
                }
                Survival::HeldBy(holder) => {
                    objection = Some(format!("It is now {holder}."));
                    held.push((loss.clone(), holder));
                }
                Survival::PerhapsHeldBy(holder) => perhaps_held.push((loss.clone(), holder)),
            }
            match objection.filter(|_| !self.choice.all_objects) {
                Some(reason) => missing.left_out.push((loss, reason)),
                None => missing.losses.push(loss),
            }
        }
        let twins = self.twins_among(&missing.losses)?;
        let (cautions, all_objects) = (&mut missing.cautions, self.choice.all_objects);
        let verb = if all_objects { "--all-objects brings back" } else { "tfhist leaves out" };
        cautions.add(&destroyed, |number| {
            format!(
                "{verb} {number} that the evidence shows as destroyed: {}. No state file and no import makes such an object \
                 exist again. An apply creates a new, empty one, and its data comes back only from a backup of your own.",
                names_with(&destroyed, "in")
            )
        });
        cautions.add(&held, |number| {
            let escape = if all_objects { "" } else { " If the other state is only an unused copy, add --all-objects." };
            format!(
                "{verb} {number} that another state holds now: {}. With two owners, an apply in either can destroy it for \
                 both. To take one back, first run `state rm` there, and ingest.{escape}",
                names_with(&held, "is")
            )
        });
        cautions.add(&perhaps_held, |number| {
            let names = names_with(&perhaps_held, "may be");
            format!("Check {number} first, and leave out with --address what another state has taken over: {names}.")
        });
        cautions.add(&twins, |number| {
            format!(
                "That version has {number} at two addresses: {}. Before you apply, run `state rm` on each of those addresses \
                 that the configuration lacks.",
                names_with(&twins, "is also")
            )
        });
        Ok(missing)
    }

    /// Each object that would come back at two addresses, with the second.
    fn twins_among(&self, losses: &[Loss]) -> Result<Vec<(Loss, Address)>> {
        let addresses: HashSet<&Address> = losses.iter().map(|loss| &loss.address).collect();
        self.survey.tracking(|tracking| {
            let twin_of = |loss: &Loss| {
                let twin = tracking.other_place_at(loss, loss.held_at?)?;
                (loss.address < twin && addresses.contains(&twin)).then(|| (loss.clone(), twin))
            };
            losses.iter().filter_map(twin_of).collect()
        })
    }

    /// Why there is no file to write, where no object is to come back.
    pub(super) fn nothing_to_bring_back(&self) -> anyhow::Error {
        if self.missing.cautions.0.is_empty() {
            return hinted("no object is missing from the current state", "run it without -o to see the ways back");
        }
        hinted("none of the missing objects can come back", self.missing.cautions.text())
    }

    /// The `tfhist recover` that writes this goal's objects to a file.
    pub(super) fn command_to_write(&self, file: &str) -> Command {
        let addresses = self.choice.addresses.iter().map(AddressPattern::as_str);
        self.recover_command(&self.subject, addresses, Some(file))
    }

    /// The `tfhist recover` that lists this goal's ways.
    pub(super) fn command_to_explain(&self) -> Command {
        self.recover_command(&self.subject, self.choice.addresses.iter().map(AddressPattern::as_str), None)
    }

    /// The same as `command_to_write`, where a state file would otherwise be the whole version.
    pub(super) fn command_to_put_back(&self, file: &str) -> Command {
        if !self.wants_whole {
            return self.command_to_write(file);
        }
        let mut addresses: Vec<&str> = self.missing.losses.iter().map(|loss| loss.address.instance_text()).collect();
        addresses.dedup();
        self.recover_command(&self.subject, addresses, Some(file))
    }

    pub(super) fn command_to_restore(&self, version: Position, file: &str) -> Command {
        self.recover_command(&["--to".into(), self.history.short_id(version)], [], Some(file))
    }

    fn recover_command<'w>(
        &self,
        subject: &'w [String],
        addresses: impl IntoIterator<Item = &'w str>,
        file: Option<&'w str>,
    ) -> Command {
        let mut words = vec!["recover"];
        words.extend(subject.iter().map(String::as_str));
        words.extend(addresses.into_iter().flat_map(|address| ["--address", address]));
        words.extend(self.choice.all_objects.then_some("--all-objects"));
        words.extend(file.into_iter().flat_map(|file| ["-o", file]));
        self.history.command(&words)
    }

    /// A command of Terraform's, or of OpenTofu's.
    pub fn terraform(&self, arguments: &[&str]) -> Command {
        Command::new(&[&[self.program()], arguments].concat())
    }

    /// `tofu` if the newest original that can be had is encrypted or names OpenTofu's registry, and else `terraform`.
    fn program(&self) -> &'static str {
        self.program.get_or_init(|| {
            let versions = self.current.into_iter().chain(self.whole);
            let bytes = versions.into_iter().find_map(|at| self.originals.bytes(at).ok()).unwrap_or_default();
            let has = |sign: &str| memchr::memmem::find(&bytes, sign.as_bytes()).is_some();
            if has("\"encryption_version\"") || has("provider[\\\"registry.opentofu.org/") {
                "tofu"
            } else {
                "terraform"
            }
        })
    }
}
