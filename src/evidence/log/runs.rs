//! The runs in one stream of a log, as the line readers build them up.

use super::nameless_errors::{ErrorPlace, name_failures};
use crate::evidence::{Failure, Invocation, Outcome, Piece, PieceKind, Step, StepResult, Unread, Verb, Zone};
use crate::terraform::{Address, Mode, Value};
use crate::time::Time;

/// The runs of one stream of output. The two line readers add to the current one.
pub struct LogRuns {
    pub finished: Vec<Piece>,
    pub current: Piece,
    /// Whether the current run has said anything that only Terraform says.
    recognised: bool,
    /// Whether a line of it could not be read, so that it may have had more steps than it shows.
    is_damaged: bool,
    /// Its failures that name no resource, each as often as it was printed.
    nameless: Vec<(usize, ErrorPlace)>,
    /// What could not be read, and is not counted in a run yet.
    pub unread: Unread,
    pub line: Option<usize>,
    pub time: Option<Time>,
    pub zone: Zone,
}

impl Default for LogRuns {
    fn default() -> Self {
        Self {
            finished: Vec::new(),
            current: Piece::new(PieceKind::Log),
            recognised: false,
            is_damaged: false,
            nameless: Vec::new(),
            unread: Unread::default(),
            line: None,
            time: None,
            zone: Zone::Stated,
        }
    }
}

impl LogRuns {
    /// The current run, which the current line is now part of.
    pub fn run(&mut self) -> &mut Piece {
        self.recognised = true;
        self.current.line = self.current.line.or(self.line);
        if self.current.started.is_none() {
            (self.current.started, self.current.zone) = (self.time, self.zone);
        }
        self.current.ended = self.time.or(self.current.ended);
        &mut self.current
    }

    pub fn is_started(&self) -> bool {
        self.recognised
    }

    /// Whether the current run has done anything but announce itself.
    pub fn has_begun_work(&self) -> bool {
        let run = &self.current;
        !run.mentions.is_empty() || !run.failures.is_empty() || run.outcome != Outcome::CutShort
    }

    /// Drops a command that is no plan or apply.
    pub fn discard_run(&mut self) {
        self.recognised = false;
        self.end_run();
    }

    pub fn is_under_way(&self, address: &Address) -> bool {
        let mut open = self.current.steps.iter().rev().filter(|step| step.result == StepResult::Unfinished);
        open.any(|step| step.address.instance_text() == address.instance_text())
    }

    pub fn end_run(&mut self) {
        let mut run = std::mem::replace(&mut self.current, Piece::new(PieceKind::Log));
        let nameless = std::mem::take(&mut self.nameless);
        name_failures(&mut run, &nameless);
        run.conclude();
        if std::mem::take(&mut self.is_damaged) && run.outcome == Outcome::Succeeded {
            run.outcome = Outcome::CutShort;
        }
        if std::mem::take(&mut self.recognised) {
            self.finished.push(Piece { unread: std::mem::take(&mut self.unread), ..run });
        }
    }

    /// The current line may have told of a step, and cannot be read.
    pub fn note_damage(&mut self) {
        self.is_damaged = true;
        self.unread.note(self.line, 1);
    }

    pub fn add_failure(&mut self, failure: Failure, place: ErrorPlace) {
        let failures = &mut self.current.failures;
        // Terragrunt repeats the errors in its own summary.
        let seen = failures.iter().position(|seen| seen.address == failure.address && seen.message == failure.message);
        if failure.address.is_none() && (seen.is_none() || matches!(place, ErrorPlace::Block { .. })) {
            self.nameless.push((seen.unwrap_or(failures.len()), place));
        }
        if seen.is_none() {
            failures.push(failure);
        }
    }

    /// For when the run goes on to say that it is complete. Errors of no place were then the text of a warning, or
    /// another program's.
    pub fn dismiss_placeless_failures(&mut self) -> bool {
        let run = &mut self.current;
        let placeless = self.nameless.iter().filter(|(_, place)| *place == ErrorPlace::Nowhere).count();
        let is_all_done = run.applied && run.steps.iter().all(|step| step.result == StepResult::Done);
        let can_dismiss = placeless > 0 && placeless == run.failures.len() && is_all_done && !run.failed_to_save();
        if can_dismiss {
            run.failures.clear();
            self.nameless.clear();
        }
        can_dismiss
    }

    pub fn add_invocation(&mut self, invocation: Invocation) {
        let invocation = Invocation { time: self.time, line: self.line, ..invocation };
        invocation.add_to(&mut self.run().invocations);
    }

    pub fn start_step(&mut self, address: Address, verb: Verb, id: Option<&str>) {
        let (time, line) = (self.time, self.line);
        let run = self.run();
        run.mention(&address, id);
        if address.mode() == Mode::Managed {
            (run.applied, run.outcome) = (true, Outcome::CutShort);
            run.steps.push(Step { address, verb, result: StepResult::Unfinished, id: Value::Null, time, line });
        }
    }

    /// The ending names a deposed object without its key, and a log cut at the top may lack the start.
    pub fn end_step(&mut self, address: Address, verb: Verb, id: Option<&str>, result: StepResult) {
        let is_open = |step: &Step| {
            step.result == StepResult::Unfinished
                && step.verb == verb
                && step.address.instance_text() == address.instance_text()
        };
        let open = self.current.steps.iter().rposition(is_open);
        if open.is_none() {
            self.start_step(address.clone(), verb, id);
        }
        let (time, line) = (self.time, self.line);
        let run = self.run();
        run.mention(&address, id);
        let index = open.unwrap_or(run.steps.len().saturating_sub(1));
        if let Some(step) = run.steps.get_mut(index).filter(|_| address.mode() == Mode::Managed) {
            (step.result, step.time, step.line) = (result, time, line);
            step.id = id.filter(|_| verb == Verb::Create).map(Value::from).unwrap_or_default();
        }
    }
}
