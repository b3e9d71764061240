//! What plans and logs say about each address: what was intended, what was attempted, and what a refresh saw.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use super::edits::{anchored, edits_of, same_schema};
use super::{Recorded, Run};
use crate::diff::Edit;
use crate::evidence::{Delta, Event, Failure, Shown, StepResult, Verb};
use crate::store::StoredPiece;
use crate::terraform::{Address, Path, Value};
use crate::time::Time;

#[derive(Clone, Debug, PartialEq)]
pub struct Citation {
    file: String,
    line: Option<usize>,
}

impl Citation {
    pub fn new(stored: &StoredPiece, line: Option<usize>) -> Self {
        Self { file: stored.file.name.clone(), line }
    }
}

impl From<&Event> for Citation {
    fn from(event: &Event) -> Self {
        Self { file: format!("event {}", event.id), line: None }
    }
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// A planned change.
pub struct Intent {
    pub run: usize,
    pub verb: Verb,
    pub source: Citation,
    /// False for a `-json` log, which names the resource and no more.
    pub has_values: bool,
    /// From what the refresh read, which need not be what the state held.
    pub edits: Vec<Edit>,
    pub unknown: Vec<Path>,
    pub hidden: Vec<Path>,
}

impl Intent {
    pub fn edit_at(&self, path: &Path) -> Option<&Edit> {
        self.edits.iter().find(|edit| edit.path.overlaps(path))
    }

    /// Whether the attribute is planned to change, or might be for all that the evidence shows.
    pub fn may_change(&self, path: &Path) -> bool {
        !self.has_values
            || self.edit_at(path).is_some()
            || self.hidden.iter().any(|hidden| hidden.root() == path.root())
    }
}

/// One resource's step in an apply.
pub struct Attempt {
    pub run: usize,
    pub verb: Verb,
    /// `None` when the run has no log, and is only supposed to have applied the plan before it.
    pub result: Option<StepResult>,
    pub time: Time,
    pub source: Citation,
    pub error: Option<String>,
    pub intent: Option<Rc<Intent>>,
}

impl Attempt {
    pub fn succeeded(&self) -> bool {
        self.result == Some(StepResult::Done)
    }

    /// Its intent, if that gives values.
    pub fn plan(&self) -> Option<&Intent> {
        self.intent.as_deref().filter(|intent| intent.has_values)
    }
}

/// Drift: a refresh read something other than what the state held.
pub struct Sighting {
    pub run: usize,
    pub base: usize,
    pub source: Citation,
    pub is_gone: bool,
    /// From the state's value to the real one. Empty when the evidence gives no values.
    pub edits: Vec<Edit>,
    /// The attributes that the configuration sets, where a plan says.
    pub configured: Option<Vec<String>>,
}

impl Sighting {
    pub fn is_configured(&self, path: &Path) -> bool {
        self.configured.iter().flatten().any(|name| Some(name.as_str()) == path.root())
    }

    pub fn edit_at(&self, path: &Path) -> Option<&Edit> {
        self.edits.iter().find(|edit| edit.path.overlaps(path))
    }
}

/// Each list is in the order of the runs.
#[derive(Default)]
pub struct Dossier {
    pub intents: Vec<Rc<Intent>>,
    pub attempts: Vec<Attempt>,
    pub sightings: Vec<Sighting>,
}

impl Dossier {
    pub fn attempts_in(&self, run: usize) -> &[Attempt] {
        let first = self.attempts.partition_point(|attempt| attempt.run < run);
        &self.attempts[first..self.attempts.partition_point(|attempt| attempt.run <= run)]
    }

    pub fn intent_in(&self, run: usize) -> Option<&Rc<Intent>> {
        self.intents.get(self.intents.partition_point(|intent| intent.run < run)).filter(|intent| intent.run == run)
    }

    pub fn sighting_in(&self, run: usize) -> Option<&Sighting> {
        self.sightings.get(self.sightings.partition_point(|seen| seen.run < run)).filter(|seen| seen.run == run)
    }
}

pub fn compile(recorded: Recorded, runs: &[Run]) -> BTreeMap<Address, Dossier> {
    let mut dossiers = BTreeMap::<Address, Dossier>::new();
    for (index, run) in runs.iter().enumerate() {
        // The apply of a saved plan only repeats it, and a plan says more than the log that came with it.
        for stored in run.pieces().filter(|_| run.applies.is_none()) {
            for delta in &stored.piece.drift {
                let dossier = dossiers.entry(delta.address.clone()).or_default();
                if dossier.sighting_in(index).is_none()
                    && (run.plan.is_none() || delta.shown != Shown::Nothing || delta.verb == Verb::Delete)
                {
                    dossier.sightings.extend(sighting(recorded, index, run, stored, delta));
                }
            }
            for delta in &stored.piece.planned {
                let dossier = dossiers.entry(delta.address.with_deposed(None)).or_default();
                if dossier.intent_in(index).is_none() {
                    let intent = intent(recorded, index, run, stored, delta);
                    if delta.shown == Shown::Changes && run.plan.is_none() && dossier.sighting_in(index).is_none() {
                        dossier.sightings.extend(implied_sighting(recorded, run, &delta.address, &intent));
                    }
                    dossier.intents.push(Rc::new(intent));
                }
            }
        }
        add_attempts(&mut dossiers, runs, index);
    }
    dossiers
}

fn sighting(recorded: Recorded, index: usize, run: &Run, stored: &StoredPiece, delta: &Delta) -> Option<Sighting> {
    let base = run.base.filter(|base| recorded.versions[*base].is_readable())?;
    let held = (recorded.instance)(&delta.address, base)?;
    let edits = edits_of(recorded.differ, delta).into_iter();
    let edits: Vec<Edit> =
        edits.filter_map(|edit| anchored(recorded.differ, edit, &held.attributes, delta.shown)).collect();
    let is_upgrade = delta.shown == Shown::Everything && !held.flat && !same_schema(&held.attributes, &delta.after);
    let says_something =
        delta.shown == Shown::Nothing || !delta.hidden.is_empty() || (!edits.is_empty() && !is_upgrade);
    let (source, configured) = (Citation::new(stored, delta.line), delta.configured.clone());
    says_something.then_some(Sighting {
        run: index,
        base,
        source,
        is_gone: delta.verb == Verb::Delete,
        edits,
        configured,
    })
}

fn intent(recorded: Recorded, index: usize, run: &Run, stored: &StoredPiece, delta: &Delta) -> Intent {
    let held = run.base.and_then(|base| (recorded.instance)(&delta.address, base));
    let anchor = |edit: Edit| {
        held.as_ref()
            .and_then(|held| anchored(recorded.differ, edit.clone(), &held.attributes, delta.shown))
            .unwrap_or(edit)
    };
    Intent {
        run: index,
        verb: delta.verb,
        source: Citation::new(stored, delta.line),
        has_values: delta.shown != Shown::Nothing,
        edits: edits_of(recorded.differ, delta).into_iter().map(anchor).collect(),
        unknown: delta.unknown.clone(),
        hidden: delta.hidden.clone(),
    }
}

/// A human plan hides most drift, but a change that starts from another value than the state's gives it away.
fn implied_sighting(recorded: Recorded, run: &Run, address: &Address, intent: &Intent) -> Option<Sighting> {
    let (base, _) = run.effect(recorded).filter(|_| run.refreshed(address))?;
    let drifted = |edit: &Edit| {
        let (held, real) = (recorded.value(address, &edit.path, base)?, edit.before.clone()?);
        let is_plain = |value: &Value| value.scalar_text().is_some() && !value.is_empty();
        let differs = is_plain(&held) && is_plain(&real) && held.scalar_text() != real.scalar_text();
        (differs && !edit.path.has_index()).then(|| Edit {
            path: edit.path.clone(),
            before: Some(held),
            after: Some(real),
            noise: false,
        })
    };
    let edits: Vec<Edit> = intent.edits.iter().filter_map(drifted).collect();
    let source = intent.source.clone();
    (!edits.is_empty()).then_some(Sighting { run: intent.run, base, source, is_gone: false, edits, configured: None })
}

fn add_attempts(dossiers: &mut BTreeMap<Address, Dossier>, runs: &[Run], index: usize) {
    let (run, planned_in) = (&runs[index], runs[index].applies.unwrap_or(index));
    let Some(stored) = &run.log else {
        let plan = run.applies.and_then(|planner| runs[planner].plan.as_ref().or(runs[planner].log.as_ref()));
        for delta in plan.iter().flat_map(|stored| &stored.piece.planned) {
            let dossier = dossiers.entry(delta.address.with_deposed(None)).or_default();
            if let Some(intent) = dossier.intent_in(planned_in).cloned() {
                let (verb, source, time) = (intent.verb, intent.source.clone(), run.ended);
                dossier.attempts.push(Attempt {
                    run: index,
                    verb,
                    result: None,
                    time,
                    source,
                    error: None,
                    intent: Some(intent),
                });
            }
        }
        return;
    };
    for step in &stored.piece.steps {
        let dossier = dossiers.entry(step.address.with_deposed(None)).or_default();
        let failure = stored.piece.failure_of(&step.address).filter(|_| step.result != StepResult::Done);
        // An error in destroying a deposed object names no address.
        let sole_failure = stored
            .piece
            .failures
            .first()
            .filter(|_| step.result == StepResult::Errored && stored.piece.failures.len() == 1);
        let failure = failure.or(sole_failure);
        dossier.attempts.push(Attempt {
            run: index,
            verb: step.verb,
            result: Some(step.result),
            time: step.time.map_or(run.ended, |time| time + run.skew),
            source: Citation::new(stored, failure.and_then(|failure| failure.line).or(step.line)),
            error: failure.map(Failure::gist),
            intent: dossier.intent_in(planned_in).cloned(),
        });
    }
}
