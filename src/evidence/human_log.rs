//! The text that Terraform prints for people.

use super::human_diff::DiffReader;
use super::log::Runs;
use super::{Delta, Failure, Outcome, StepResult, Verb};
use crate::terraform::{Address, Mode};

/// An error's text ends at its `with ADDRESS,` line; this bounds the search when there is none.
const MAX_ERROR_LINES: usize = 60;

const HEADINGS: [(&str, Verb, bool); 10] = [
    (" has changed", Verb::Update, true),
    (" has been changed", Verb::Update, true),
    (" has been deleted", Verb::Delete, true),
    (" will be created", Verb::Create, false),
    (" will be updated in-place", Verb::Update, false),
    (" will be destroyed", Verb::Delete, false),
    (" must be replaced", Verb::Replace, false),
    (" is tainted, so", Verb::Replace, false),
    (" will be replaced", Verb::Replace, false),
    (" will no longer be managed", Verb::Forget, false),
];

enum Hook {
    Refresh,
    Read,
    Start(Verb),
    End(Verb),
}

const HOOKS: [(&str, Hook); 8] = [
    (": Refreshing state...", Hook::Refresh),
    (": Reading...", Hook::Read),
    (": Creating...", Hook::Start(Verb::Create)),
    (": Modifying...", Hook::Start(Verb::Update)),
    (": Destroying...", Hook::Start(Verb::Delete)),
    (": Creation complete", Hook::End(Verb::Create)),
    (": Modifications complete", Hook::End(Verb::Update)),
    (": Destruction complete", Hook::End(Verb::Delete)),
];

#[derive(Default)]
pub struct HumanReader {
    /// The resource whose attributes are being listed, and whether that is drift.
    diff: Option<(DiffReader, bool)>,
    /// The error being read, and how many lines it has taken.
    failure: Option<(Failure, usize)>,
    plan_shown: bool,
    /// The run has printed its last word, so whatever Terraform says next starts another.
    over: bool,
    in_outputs: bool,
}

impl HumanReader {
    pub fn read(&mut self, runs: &mut Runs, line: &str) {
        let closes_box = line.trim_start().starts_with('╵');
        let text = line.trim_start().trim_start_matches(['│', '╷', '╵']).trim();
        if let Some((address, hook, id)) = hook(text) {
            self.flush(runs);
            let restarts = matches!(hook, Hook::Refresh) && (self.plan_shown || runs.current.applied);
            if self.over || restarts {
                self.end_run(runs);
            }
            match hook {
                Hook::Refresh => runs.run().mention(&address, id).refreshed = true,
                Hook::Read => drop(runs.run().mention(&address, None)),
                Hook::Start(verb) => runs.start_step(address, *verb, id),
                Hook::End(verb) => runs.end_step(address, *verb, id, StepResult::Done),
            }
        } else if let Some((address, verb, is_drift)) = heading(text) {
            self.flush(runs);
            runs.run().mention(&address, None);
            self.diff = Some((DiffReader::new(Delta::new(address, verb, runs.line)), is_drift));
        } else if !self.diff.as_mut().is_some_and(|(diff, _)| diff.read(text)) && !self.announcement(runs, text) {
            self.continuation(runs, text, closes_box);
        }
    }

    /// Lines about the run as a whole.
    fn announcement(&mut self, runs: &mut Runs, text: &str) -> bool {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
        if let Some(summary) = text.strip_prefix("Error: ") {
            self.flush(runs);
            // A CI system reports the exit status in the same words.
            let is_exit_status =
                ["exited with code", "exit code", "exit status"].iter().any(|words| summary.contains(words));
            if (runs.is_started() && !is_exit_status)
                || summary.contains("state lock")
                || summary.contains("plan is stale")
            {
                if self.over && runs.current.failures.is_empty() {
                    self.end_run(runs);
                }
                self.failure = Some((Failure { address: None, message: summary.to_owned(), line: runs.line }, 0));
            }
        } else if starts(&["Initializing the backend", "Acquiring state lock", "Ran Plan for", "Ran Apply for"]) {
            self.end_run(runs);
        } else if text.contains(" used the selected providers")
            || starts(&["No changes. ", "An execution plan has been"])
        {
            if self.over || self.plan_shown || runs.current.applied {
                self.end_run(runs);
            }
            self.flush(runs);
            self.plan_shown = true;
            runs.run().outcome = if starts(&["No changes. "]) { Outcome::Succeeded } else { Outcome::CutShort };
        } else if starts(&["Note: Objects have changed outside"]) && (self.over || self.plan_shown) {
            self.end_run(runs);
        } else if (starts(&["Plan: "]) && text.contains(" to add, ")) || starts(&["This is a refresh-only plan"]) {
            self.flush(runs);
            self.plan_shown = true;
            runs.run().outcome = Outcome::Succeeded;
        } else if starts(&["Apply complete!", "Destroy complete!"]) {
            if self.over {
                self.end_run(runs);
            }
            self.flush(runs);
            self.over = true;
            let run = runs.run();
            (run.applied, run.outcome) = (true, Outcome::Succeeded);
        } else if starts(&["Saved the plan to", "Note: You didn't use the -out", "Apply cancelled"]) {
            self.flush(runs);
            self.over = true;
        } else if text == "Outputs:" {
            self.in_outputs = runs.is_started();
        } else {
            return false;
        }
        true
    }

    /// Lines that belong to an error or to the list of outputs. Source snippets and output values are not kept.
    fn continuation(&mut self, runs: &mut Runs, text: &str, closes_box: bool) {
        if let Some((failure, lines)) = &mut self.failure {
            *lines += 1;
            failure.address = text.strip_prefix("with ").and_then(|mut rest| Address::take(&mut rest));
            let is_location = text.starts_with("on ") && text.contains(" line ");
            if failure.address.is_some() || is_location || closes_box || *lines > MAX_ERROR_LINES {
                self.flush(runs);
            } else if !text.is_empty() {
                failure.message.extend(["\n", text]);
            }
        } else if self.in_outputs
            && let Some(output) = text.split_once(" = ").and_then(|(name, _)| Address::parse(&format!("output.{name}")))
            && !text.starts_with('"')
        {
            runs.current.mention(&output, None);
        }
    }

    fn flush(&mut self, runs: &mut Runs) {
        self.in_outputs = false;
        if let Some((diff, is_drift)) = self.diff.take() {
            if is_drift { &mut runs.current.drift } else { &mut runs.current.planned }.push(diff.finish());
        }
        if let Some((mut failure, _)) = self.failure.take() {
            // Without a closing address, the lines after the summary may be anything that the job printed next.
            if failure.address.is_none() {
                failure.message.truncate(failure.message.find('\n').unwrap_or(failure.message.len()));
            }
            runs.run().failures.push(failure);
            self.over = true;
        }
    }

    pub fn end_run(&mut self, runs: &mut Runs) {
        self.flush(runs);
        runs.end_run();
        *self = Self::default();
    }
}

/// `ADDRESS: Modifying... [id=X]`, after any prefix.
fn hook(text: &str) -> Option<(Address, &'static Hook, Option<&str>)> {
    let (at, hook) = HOOKS.iter().find_map(|(marker, hook)| Some((text.rfind(marker)?, hook)))?;
    let mut starts = [0].into_iter().chain(text[..at].match_indices([' ', '\t']).map(|(space, _)| space + 1)).take(16);
    // Terraform 0.12 wrote `(deposed KEY)` and `(KEY)`; such a line fails to parse and is left out.
    let address = starts.find_map(|start| Address::parse(&text[start..at]))?;
    let id = text[at..].split_once("[id=").and_then(|(_, id)| id.strip_suffix(']'));
    Some((address, hook, id))
}

/// `# ADDRESS will be updated in-place`.
fn heading(text: &str) -> Option<(Address, Verb, bool)> {
    let mut rest = text.strip_prefix("# ")?;
    let address = Address::take(&mut rest).filter(|address| address.mode() == Mode::Managed)?;
    let (_, verb, is_drift) = HEADINGS.iter().find(|(phrase, ..)| rest.starts_with(phrase))?;
    Some((address, *verb, *is_drift))
}
