//! What is to come back, and what the state holds now.

use std::cell::OnceCell;
use std::rc::Rc;

use anyhow::Result;

use crate::audit::Originals;
use crate::correlate::Position;
use crate::diagnose::{Finding, FindingStatus, Kind, Loss, Remedy, Tracking, diagnose};
use crate::error::hinted;
use crate::history::History;
use crate::terraform::{AddressPattern, Instance};
use crate::text::some_of;
use crate::timeline::Confidence;

pub struct Goal<'a> {
    pub history: &'a History<'a>,
    pub originals: Originals<'a>,
    pub finding: Option<&'a Finding>,
    /// The state's other open findings that have lost objects, oldest first. Empty until `find_others`.
    pub others: Vec<Finding>,
    /// The objects to put back.
    pub losses: Vec<Loss>,
    /// The older version that can be restored whole.
    pub whole: Option<Position>,
    /// Whether a state file is that version, and not the current one with the losses put back.
    pub wants_whole: bool,
    /// The version that the source gives now, if that has content.
    pub current: Option<Position>,
    /// The arguments that ask `tfhist recover` for this goal.
    arguments: Vec<String>,
    program: OnceCell<&'static str>,
}

/// Where a lost object stands in the current state.
pub enum Standing {
    Absent,
    /// It is tracked already, perhaps under another address.
    Tracked,
    /// Its address holds the object, with this id, that was destroyed to make way for it.
    BehindPredecessor(Option<String>),
    /// Another object has its address.
    Displaced(Option<String>),
}

impl<'a> Goal<'a> {
    fn new(history: &'a History<'a>, originals: Originals<'a>, arguments: Vec<String>) -> Self {
        let current = history.current().filter(|at| history.versions[*at].is_readable()).map(Position);
        let (losses, program) = (Vec::new(), OnceCell::new());
        Self {
            history,
            originals,
            finding: None,
            others: Vec::new(),
            losses,
            whole: None,
            wants_whole: false,
            current,
            arguments,
            program,
        }
    }

    pub fn of_finding(history: &'a History<'a>, originals: Originals<'a>, finding: &'a Finding) -> Result<Self> {
        let mut goal = Self::new(history, originals, vec![finding.id.clone()]);
        goal.finding = Some(finding);
        goal.losses = finding.losses.clone();
        match finding.remedy {
            Remedy::Restore(version) => {
                goal.whole = Some(version);
                // Somebody may have begun to build on the new lineage.
                goal.wants_whole =
                    finding.kind != Kind::LineageChange || goal.current == finding.first_bad.as_ref().map(|bad| bad.at);
                goal.losses = goal.lacked_of(version)?;
            }
            Remedy::Refresh { overwritten } => goal.whole = Some(overwritten),
            Remedy::Nothing | Remedy::PushErroredState => {
                goal.whole = goal.losses.iter().filter_map(|loss| loss.held_at).min()
            }
        }
        let mut losses = Vec::new();
        for loss in std::mem::take(&mut goal.losses) {
            if !matches!(goal.standing_of(&loss)?, Standing::Tracked) {
                losses.push(loss);
            }
        }
        goal.wants_whole |= goal.whole.is_some() && (losses.is_empty() || goal.current.is_none());
        goal.losses = losses;
        Ok(goal)
    }

    pub fn of_version(history: &'a History<'a>, originals: Originals<'a>, version: Position) -> Result<Self> {
        let mut goal = Self::new(history, originals, vec!["--to".into(), history.short_id(version.0)]);
        (goal.whole, goal.wants_whole) = (Some(version), true);
        goal.losses = goal.lacked_of(version)?;
        Ok(goal)
    }

    pub fn find_others(&mut self) -> Result<()> {
        self.others = diagnose(self.history, &[])?.findings;
        self.others.retain(|other| {
            let is_another = self.finding.is_none_or(|own| own.id != other.id);
            let needs_care = other.status == FindingStatus::Open && other.confidence != Confidence::Possible;
            is_another && needs_care && !other.losses.is_empty()
        });
        Ok(())
    }

    /// Makes it about these instances alone.
    pub fn narrow(&mut self, patterns: &[AddressPattern]) -> Result<()> {
        let mut chosen = Vec::<Loss>::new();
        for pattern in patterns {
            let mut found = pattern.select(self.losses.clone(), |loss| &loss.address);
            if found.is_empty() {
                return Err(self.why_not_lost(pattern));
            }
            found.retain(|loss| chosen.iter().all(|other| other.address != loss.address));
            chosen.append(&mut found);
            self.arguments.extend(["--address".into(), pattern.as_str().to_owned()]);
        }
        if !patterns.is_empty() {
            (self.losses, self.wants_whole) = (chosen, false);
        }
        Ok(())
    }

    fn why_not_lost(&self, pattern: &AddressPattern) -> anyhow::Error {
        let choice = match &self.losses[..] {
            [] => "the current state lacks none of its objects".into(),
            losses => format!("choose among {}", some_of(losses.iter().map(|loss| &loss.address), 5)),
        };
        match (self.finding, self.whole) {
            (None, Some(version)) => match self.history.present(Some(pattern), version.0) {
                Ok(_) => hinted(
                    format!("the current state tracks {} already, or it is not a resource", pattern.as_str()),
                    choice,
                ),
                Err(error) => error,
            },
            _ => hinted(format!("the finding has lost no object at {}", pattern.as_str()), choice),
        }
    }

    pub fn tracking<T>(&self, work: impl FnOnce(Tracking) -> T) -> Result<T> {
        self.history.with_recorded(|recorded| work(Tracking { history: self.history, recorded }))
    }

    /// The objects that the version holds and the current state does not.
    fn lacked_of(&self, version: Position) -> Result<Vec<Loss>> {
        if let Some(current) = self.current {
            return self.tracking(|tracking| tracking.losses_between(version, current));
        }
        let mut objects = self.history.present(None, version.0)?;
        objects.retain(|object| object.address.is_managed() && object.address.deposed().is_none());
        self.tracking(|tracking| objects.iter().map(|object| tracking.loss_of(&object.address, version)).collect())
    }

    pub fn instance_of(&self, loss: &Loss) -> Result<Option<Rc<Instance>>> {
        loss.held_at.map_or(Ok(None), |at| self.history.instance_at(&loss.address, at.0))
    }

    pub fn standing_of(&self, loss: &Loss) -> Result<Standing> {
        let Some(current) = self.current else { return Ok(Standing::Absent) };
        let occupant = self.history.instance_at(&loss.address, current.0)?;
        let id = occupant.as_ref().and_then(|occupant| occupant.real_id()).map(str::to_owned);
        self.tracking(|tracking| {
            if tracking.is_tracked(loss, current) {
                Standing::Tracked
            } else if occupant.is_none() {
                Standing::Absent
            } else if tracking.holds_predecessor(loss, current) {
                Standing::BehindPredecessor(id)
            } else {
                Standing::Displaced(id)
            }
        })
    }

    /// The destroyed objects that the current state holds where the lost ones belong.
    pub fn predecessors(&self) -> Result<Vec<Loss>> {
        let mut predecessors = Vec::new();
        for loss in &self.losses {
            if let Standing::BehindPredecessor(id) = self.standing_of(loss)? {
                predecessors.push(Loss { id, ..Loss::at(&loss.address) });
            }
        }
        Ok(predecessors)
    }

    /// The words of the `tfhist recover` that writes this goal to a file.
    pub fn command_to_write(&self, file: &str) -> Vec<String> {
        let arguments: Vec<&str> =
            ["recover"].into_iter().chain(self.arguments.iter().map(String::as_str)).chain(["-o", file]).collect();
        self.history.command_words(&arguments).into_iter().map(str::to_owned).collect()
    }

    /// `tofu` if the newest original that can be had is encrypted or names OpenTofu's registry, and else `terraform`.
    pub fn program(&self) -> &'static str {
        self.program.get_or_init(|| {
            let versions = self.current.into_iter().chain(self.whole);
            let bytes = versions.into_iter().find_map(|at| self.originals.bytes(at.0).ok()).unwrap_or_default();
            let has = |sign: &str| memchr::memmem::find(&bytes, sign.as_bytes()).is_some();
            if has("\"encryption_version\"") || has("provider[\\\"registry.opentofu.org/") {
                "tofu"
            } else {
                "terraform"
            }
        })
    }
}
