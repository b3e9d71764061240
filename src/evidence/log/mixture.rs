//! Separates the `-json` events of commands that ran at once, as under `terragrunt run --all`.
//!
//! An event does not say which command printed it. So once a stream shows that its runs overlap, only the steps are kept,
//! each as a piece of its own. Such a *fragment* finds its state by its resource's id, and the fragments of one state are
//! joined again when they are placed in its history.

use crate::evidence::{Failure, Outcome, Piece, PieceKind, Step, StepResult, Verb};
use crate::terraform::{Address, Value};
use crate::time::Time;

#[derive(Default)]
pub struct Mixture {
    /// Since the last moment at which no run was under way.
    steps: Vec<Fragment>,
    failures: Vec<Failure>,
    /// How many of the stream's runs had finished by that moment.
    earlier_runs: usize,
    /// Whether a run has begun since then while another was not over.
    may_overlap: bool,
    is_proven: bool,
}

struct Fragment {
    step: Step,
    /// Of the object that it is about, or that it created.
    id: Option<String>,
    started: Option<Time>,
    first_line: Option<usize>,
}

impl Mixture {
    /// `finished` has the runs before the one that starts now.
    pub fn start_run(&mut self, finished: &[Piece]) {
        // A plan with changes in it may be the first half of an apply.
        let is_over = |run: &Piece| run.outcome != Outcome::CutShort && (run.applied || run.planned.is_empty());
        if self.is_proven {
            return;
        }
        if finished[self.earlier_runs..].iter().filter(|run| run.lists_all_drift).all(is_over) {
            *self = Self { earlier_runs: finished.len(), ..Self::default() };
        } else {
            self.may_overlap = true;
        }
    }

    /// The current run has an event that no one command prints at that point.
    pub fn note_disorder(&mut self) {
        self.is_proven |= self.may_overlap;
    }

    pub fn start_step(
        &mut self,
        address: &Address,
        verb: Verb,
        id: Option<&str>,
        time: Option<Time>,
        line: Option<usize>,
    ) {
        let step = Step { address: address.clone(), verb, result: StepResult::Unfinished, id: Value::Null, time, line };
        self.steps.push(Fragment { step, id: id.map(str::to_owned), started: time, first_line: line });
    }

    /// A step that fails gives no id, so it stays open until it is known which of its namesakes were completed.
    pub fn complete_step(
        &mut self,
        address: &Address,
        verb: Verb,
        id: Option<&str>,
        time: Option<Time>,
        line: Option<usize>,
    ) {
        let is_it = |open: &&mut Fragment| {
            let is_same_object = open.id.is_none() || id.is_none() || open.id.as_deref() == id;
            open.step.result == StepResult::Unfinished
                && open.step.verb == verb
                && open.step.address == *address
                && is_same_object
        };
        if let Some(Fragment { step, id: known, .. }) = self.steps.iter_mut().rfind(is_it) {
            (step.result, step.time, step.line) = (StepResult::Done, time, line);
            step.id = id.filter(|_| verb == Verb::Create).map(Value::from).unwrap_or_default();
            *known = known.take().or(id.map(str::to_owned));
        }
    }

    pub fn add_failure(&mut self, failure: &Failure) {
        self.failures.push(failure.clone());
    }

    /// If the runs overlapped, puts fragments in their place.
    pub fn separate(self, finished: &mut Vec<Piece>) {
        if !self.is_proven {
            return;
        }
        let mixed: Vec<Piece> = finished.extract_if(self.earlier_runs.., |run| run.lists_all_drift).collect();
        let first_line = mixed.first().and_then(|run| run.line);
        let mut fragments: Vec<Piece> = self.steps.iter().map(|fragment| self.piece_of(fragment, first_line)).collect();
        if fragments.is_empty() {
            fragments.push(Piece { line: first_line, ..Piece::new(PieceKind::Log) });
        }
        // What gives no id cannot be told from its namesake in another unit.
        let is_used = |failure: &Failure| fragments.iter().any(|piece| piece.failures.contains(failure));
        let mut lost: Vec<_> =
            self.failures.iter().filter(|failure| !is_used(failure)).map(|failure| failure.line).collect();
        lost.extend(mixed.iter().flat_map(|run| &run.drift).map(|drift| drift.line));
        lost.into_iter().for_each(|line| fragments[0].unread.note(line, 1));
        mixed.into_iter().for_each(|run| fragments[0].unread.add(run.unread));
        finished.append(&mut fragments);
    }

    fn piece_of(&self, Fragment { step, id, started, first_line }: &Fragment, mixture: Option<usize>) -> Piece {
        let mut piece = Piece { started: *started, ended: step.time, line: *first_line, ..Piece::new(PieceKind::Log) };
        (piece.applied, piece.fragment_of) = (true, Some(mixture.unwrap_or(0)));
        piece.mention(&step.address, id.as_deref());
        piece.steps.push(step.clone());
        if step.result == StepResult::Unfinished {
            let is_open_namesake =
                |other: &&Fragment| other.step.result == step.result && other.step.address == step.address;
            let own = self.failures.iter().filter(|failure| failure.address.as_ref() == Some(&step.address));
            let own: Vec<&Failure> = own.collect();
            let by_id = own.iter().find(|failure| id.as_ref().is_some_and(|id| failure.message.contains(id)));
            let is_same_for_all = own.len() >= self.steps.iter().filter(is_open_namesake).count()
                && own.iter().all(|failure| failure.message == own[0].message);
            piece.failures.extend(by_id.or(own.first().filter(|_| is_same_for_all)).copied().cloned());
        }
        piece.conclude();
        piece
    }
}
