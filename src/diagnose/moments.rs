//! The lines of a finding's own timeline.

use super::case::Case;
use super::finding::{Finding, Moment, Order};
use crate::correlate::{Position, RunIndex};
use crate::evidence::Event;
use crate::source::TimeBasis;
use crate::store::ActorBasis;
use crate::text::shorten;
use crate::time::Window;
use crate::timeline::{Fact, FactSource};

const ERROR_CHARS: usize = 400;

impl Case<'_> {
    /// "apply, lock held by dev@laptop", in as many words as are known.
    pub fn written(&self, at: Position) -> String {
        let writer = &self.versions[at].writer;
        let actor = writer.actor.as_deref().unwrap_or_default();
        let who = match writer.basis {
            ActorBasis::CloudTrail => format!("written by {actor}"),
            ActorBasis::Lock => format!("lock held by {actor}"),
            ActorBasis::Ci | ActorBasis::Given => format!("run started by {actor}"),
            ActorBasis::Calls => format!("with the credentials of {actor}"),
            ActorBasis::Git => format!("the commit names {actor} as its author"),
            ActorBasis::Ambiguous => {
                format!("writer unknown; it may be {}", writer.candidates.join(" or "))
            }
            ActorBasis::None => "writer unknown".into(),
        };
        match self.runs.writer_of(at).operation() {
            Some(operation) => format!("{operation}, {who}"),
            None => who,
        }
    }

    pub fn at_version(&self, label: &'static str, at: Position, note: String) -> Moment {
        let (time, version) = (self.versions[at].time, Some(self.version(at)));
        Moment { label, time, version, note, source: None, order: Order::of_version(at) }
    }

    /// A version, what it held, and who wrote it.
    pub fn at_write(&self, label: &'static str, at: Position, what: &str) -> Moment {
        let when = if self.versions[at].time_basis == TimeBasis::AtOrBefore { ", at this time or earlier" } else { "" };
        self.at_version(label, at, format!("{what}{when}; {}", self.written(at)))
    }

    /// Cites the run's plan or log.
    pub fn in_run(&self, label: &'static str, run: RunIndex, note: String) -> Moment {
        let run = &self.runs[run];
        let source = run.sources().next().map(str::to_owned);
        Moment { label, time: run.started, version: None, note, source, order: Order::after(run.base) }
    }

    /// A call speaks for itself. Any other fact has `note`, and a step its error too.
    pub fn at_fact(&self, label: &'static str, fact: &Fact, note: &str) -> Moment {
        let note = match &fact.source {
            FactSource::Call(event) => call_in_words(event, event.error.as_deref()),
            FactSource::Step(_, report) => match &report.error {
                Some(error) => format!("{note}: {}", shorten(error, ERROR_CHARS)),
                None => note.to_owned(),
            },
            FactSource::Version(_) | FactSource::File(_) | FactSource::Run => note.to_owned(),
        };
        let of_run = || self.runs.all.get(fact.slot.run.0)?.sources().next().map(str::to_owned);
        let source = fact.citation().or_else(of_run);
        Moment { label, time: fact.time, version: None, note, source, order: Order::after(fact.base) }
    }

    pub fn at_event(&self, label: &'static str, event: &Event) -> Moment {
        let (note, source) = (call_in_words(event, event.error.as_deref()), Some(format!("event {}", event.id)));
        let order = Order::after(self.recorded.current_at(event.time - 1));
        Moment { label, time: event.time, version: None, note, source, order }
    }

    /// A version that is current again, as of the ingest that found the one at `deleted` gone.
    pub fn at_purge(&self, deleted: Position, survivor: Position, noticed: Window) -> Moment {
        let note = "current again, because the newer versions were deleted".into();
        let moment = self.at_version("resolved", survivor, note);
        Moment { time: noticed.latest.unwrap_or(moment.time), order: Order::after(Some(deleted)), ..moment }
    }

    /// Adds the line for the last good version, if there is one.
    pub fn tell_last_good(&self, finding: &mut Finding, what: String) {
        if let Some(good) = &finding.last_good {
            finding.tell(self.at_version("last good", good.at, what));
        }
    }

    /// Ends a finding at a version.
    pub fn resolve(&self, finding: &mut Finding, at: Position, what: &str) {
        finding.end(Window::at(self.versions[at].time), Some(self.version(at)));
        finding.tell(self.at_write("resolved", at, what));
    }

    /// Ends a finding with a run, which need not have written a version.
    pub fn resolve_by_run(&self, finding: &mut Finding, run: RunIndex, mut moment: Moment) {
        moment.version = self.runs[run].wrote.last().map(|at| self.version(*at));
        if moment.version.is_none() {
            moment.note += "; it wrote no version";
        }
        finding.end(Window::at(moment.time), moment.version.clone());
        finding.tell(moment);
    }
}

pub fn call_in_words(event: &Event, error: Option<&str>) -> String {
    let outcome = error.map_or(String::new(), |error| format!(", failed: {}", shorten(error, ERROR_CHARS)));
    format!("{} by {} {}{outcome}", event.name, event.caller(), event.agent.means())
}
