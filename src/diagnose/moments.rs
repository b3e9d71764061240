//! The lines of a finding's timeline.

use super::case::Case;
use super::finding::{Finding, FindingStatus, Moment};
use crate::correlate::{Attempt, Citation, Sighting, current_at};
use crate::evidence::Event;
use crate::store::ActorBasis;
use crate::text::shorten;

const ERROR_CHARS: usize = 400;

impl Case<'_> {
    /// "apply, lock held by dev@laptop", in as many words as are known.
    pub fn written(&self, at: usize) -> String {
        let writer = &self.versions[at].writer;
        let actor = writer.actor.as_deref().unwrap_or_default();
        let who = match writer.basis {
            ActorBasis::CloudTrail => format!("written by {actor}"),
            ActorBasis::Lock => format!("lock held by {actor}"),
            ActorBasis::Ambiguous => {
                format!("writer unknown, though {} held a lock then", writer.candidates.join(" and "))
            }
            ActorBasis::None => "writer unknown".into(),
        };
        self.runs.writer_of(at).operation().map_or(who.clone(), |operation| format!("{operation}, {who}"))
    }

    pub fn at_version(&self, label: &'static str, at: usize, note: String) -> Moment {
        Moment {
            label,
            time: self.versions[at].time,
            version: Some(self.version(at)),
            note,
            source: None,
            order: (Some(at), false),
        }
    }

    /// A version, what it held, and who wrote it.
    pub fn at_write(&self, label: &'static str, at: usize, what: &str) -> Moment {
        self.at_version(label, at, format!("{what}; {}", self.written(at)))
    }

    /// Cites the run's plan or log, unless there is a closer `source`.
    pub fn in_run(&self, label: &'static str, run: usize, note: String, source: Option<String>) -> Moment {
        let run = self.run(run);
        let source = source.or_else(|| run.sources().next().map(str::to_owned));
        Moment { label, time: run.started, version: None, note, source, order: (run.base, true) }
    }

    pub fn at_attempt(&self, label: &'static str, attempt: &Attempt, note: &str) -> Moment {
        let note = match &attempt.error {
            Some(error) => format!("{note}: {}", shorten(error, ERROR_CHARS)),
            None => note.to_owned(),
        };
        Moment { time: attempt.time, ..self.in_run(label, attempt.run, note, Some(attempt.source.to_string())) }
    }

    pub fn at_sighting(&self, seen: &Sighting, what: &str) -> Moment {
        self.in_run("observed", seen.run, format!("a refresh read {what}"), Some(seen.source.to_string()))
    }

    pub fn at_event(&self, label: &'static str, event: &Event) -> Moment {
        let outcome =
            event.error.as_ref().map_or(String::new(), |error| format!(", failed: {}", shorten(error, ERROR_CHARS)));
        let note = format!("{} by {} {}{outcome}", event.name, event.actor, event.agent.means());
        let base = current_at(self.versions, event.time - 1);
        Moment {
            label,
            time: event.time,
            version: None,
            note,
            source: Some(Citation::from(event).to_string()),
            order: (base, true),
        }
    }

    /// Adds the line for the last good version, if there is one.
    pub fn tell_last_good(&self, finding: &mut Finding, what: String) {
        finding.evidence.extend(finding.last_good.as_ref().map(|good| self.at_version("last good", good.at, what)));
    }

    /// An apply after run `after` that left no log can have mended it without any version showing that.
    pub fn doubt_after(&self, finding: &mut Finding, after: usize) {
        let mut later = self.runs.all.iter().enumerate().skip(after.saturating_add(1));
        if let Some((index, _)) = later.find(|(_, run)| run.is_apply() && run.log.is_none()) {
            finding.status = FindingStatus::Unknown;
            finding.tell(self.in_run("perhaps", index, "an apply with no log may have mended it".into(), None));
        }
    }

    /// Ends a finding at a version.
    pub fn resolve(&self, finding: &mut Finding, at: usize, what: &str) {
        finding.end(None, self.versions[at].time, Some(self.version(at)));
        finding.tell(self.at_write("resolved", at, what));
    }

    /// Ends a finding with a run, which need not have written a version.
    pub fn resolve_by_run(&self, finding: &mut Finding, run: usize, moment: Moment) {
        let written = self.run(run).wrote.last().map(|at| self.version(*at));
        let note = if written.is_some() { moment.note } else { format!("{}; it wrote no version", moment.note) };
        finding.end(None, moment.time, written.clone());
        finding.tell(Moment { version: written, note, ..moment });
    }
}
