//! The runs in one stream of a log, as the line readers build them up.

use super::piece::{Failure, Outcome, Piece, PieceKind, Step, StepResult, Verb};
use crate::terraform::{Address, Mode, Value};
use crate::time::Time;

/// The runs of one stream of output. The two line readers add to the current one.
pub struct LogRuns {
    pub finished: Vec<Piece>,
    pub current: Piece,
    /// Whether the current run has said anything that only Terraform says.
    recognised: bool,
    /// Whether a line of it could not be read, so that it may have had more steps than it shows.
    pub is_damaged: bool,
    /// Which of its failures name neither a resource nor a place in the configuration.
    placeless: Vec<usize>,
    pub line: Option<usize>,
    pub time: Option<Time>,
}

impl Default for LogRuns {
    fn default() -> Self {
        Self {
            finished: Vec::new(),
            current: Piece::new(PieceKind::Log),
            recognised: false,
            is_damaged: false,
            placeless: Vec::new(),
            line: None,
            time: None,
        }
    }
}

impl LogRuns {
    /// The current run, which the current line is now part of.
    pub fn run(&mut self) -> &mut Piece {
        self.recognised = true;
        self.current.line = self.current.line.or(self.line);
        self.current.started = self.current.started.or(self.time);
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
        name_failed_deletion(&mut run, &std::mem::take(&mut self.placeless));
        for index in 0..run.steps.len() {
            // In a human log a failed step prints no ending, only an error that names it.
            if run.steps[index].result == StepResult::Unfinished && run.failure_of(&run.steps[index].address).is_some()
            {
                run.steps[index].result = StepResult::Errored;
            }
        }
        if !run.failures.is_empty() || run.steps.iter().any(|step| step.result == StepResult::Errored) {
            run.outcome = Outcome::Failed;
        }
        if std::mem::take(&mut self.is_damaged) && run.outcome == Outcome::Succeeded {
            run.outcome = Outcome::CutShort;
        }
        if std::mem::take(&mut self.recognised) {
            self.finished.push(run);
        }
    }

    pub fn add_failure(&mut self, failure: Failure, located: bool) {
        let failures = &mut self.current.failures;
        // Terragrunt repeats the errors in its own summary.
        if !failures.iter().any(|seen| seen.address == failure.address && seen.message == failure.message) {
            self.placeless.extend((failure.address.is_none() && !located).then_some(failures.len()));
            failures.push(failure);
        }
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

/// Failing to destroy a deposed object prints no ending, even under `-json`, and an error with no address or place
/// in the configuration. The two are joined only where nothing else could be meant.
fn name_failed_deletion(run: &mut Piece, placeless: &[usize]) {
    let is_unexplained =
        |step: &&Step| step.result == StepResult::Unfinished && run.failure_of(&step.address).is_none();
    let steps: Vec<&Step> = run.steps.iter().filter(is_unexplained).collect();
    if let ([step], [failure]) = (&steps[..], placeless)
        && step.verb == Verb::Delete
    {
        run.failures[*failure].address = Some(step.address.clone());
    }
}
