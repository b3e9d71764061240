//! The text that Terraform prints for people.

use super::human_diff::DiffReader;
use super::human_error::ErrorReader;
use super::log::Runs;
use super::{Delta, Outcome, StepResult, Verb};
use crate::terraform::{Address, Mode};

const GUTTER: [char; 3] = ['╷', '│', '╵'];

const HEADINGS: [(&str, Verb, bool); 11] = [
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
    (" will be removed from the OpenTofu state", Verb::Forget, false),
];

enum Hook {
    Refresh,
    Read,
    Progress,
    Start(Verb),
    End(Verb),
}

const HOOKS: [(&str, Hook); 9] = [
    (": Refreshing state...", Hook::Refresh),
    (": Reading...", Hook::Read),
    (": Still ", Hook::Progress),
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
    error: Option<ErrorReader>,
    plan_shown: bool,
    /// The plan was empty, so no resource is named again in this run.
    nothing_to_do: bool,
    /// The run has printed its last word, so whatever Terraform says next starts another.
    over: bool,
    in_outputs: bool,
}

impl HumanReader {
    pub fn read(&mut self, runs: &mut Runs, line: &str) {
        let gutter = line.trim_start().chars().next().filter(|first| GUTTER.contains(first));
        let text = line.trim_start().trim_start_matches(GUTTER).trim();
        if self.diff.as_ref().is_some_and(|(diff, _)| diff.quotes(line)) {
            return;
        }
        if let Some((address, hook, id)) = hook(text).filter(|_| gutter.is_none()) {
            self.step(runs, address, hook, id);
        } else if let Some((address, verb, is_drift)) = heading(text) {
            self.flush(runs);
            runs.run().mention(&address, None);
            self.diff = Some((DiffReader::new(Delta::new(address, verb, runs.line)), is_drift));
        } else if !self.announcement(runs, text, gutter.is_some())
            && !self.diff.as_mut().is_some_and(|(diff, _)| diff.read(line))
        {
            self.continuation(runs, gutter, text);
        }
    }

    fn step(&mut self, runs: &mut Runs, address: Address, hook: &Hook, id: Option<&str>) {
        // Errors go to another stream, and so can overtake the last lines about a run's steps.
        let is_late = matches!(hook, Hook::End(_) | Hook::Progress) && runs.is_under_way(&address);
        if !is_late {
            self.flush(runs);
            let restarts = matches!(hook, Hook::Refresh) && (self.plan_shown || runs.current.applied);
            if self.over || self.nothing_to_do || restarts {
                self.end_run(runs);
            }
        }
        match hook {
            Hook::Refresh => runs.run().mention(&address, id).refreshed = true,
            // The id in a progress line is shortened.
            Hook::Read | Hook::Progress => drop(runs.run().mention(&address, None)),
            Hook::Start(verb) => runs.start_step(address, *verb, id),
            Hook::End(verb) => runs.end_step(address, *verb, id, StepResult::Done),
        }
    }

    fn start_error(&mut self, runs: &mut Runs, summary: &str, boxed: bool) {
        self.flush(runs);
        let has_ended_well = self.over && runs.current.failures.is_empty();
        // CI systems and other tools say `Error:` too.
        let is_exit_status = ["exited with code", "exit code", "exit status"].iter().any(|words| summary.contains(words));
        let is_terraforms = (runs.is_started() && (boxed || !(has_ended_well || is_exit_status)))
            || summary.contains("state lock")
            || summary.contains("plan is stale");
        if is_terraforms {
            if has_ended_well {
                self.end_run(runs);
            }
            runs.run();
            self.error = Some(ErrorReader::new(summary, runs.line, boxed));
        }
    }

    /// Lines about the run as a whole.
    fn announcement(&mut self, runs: &mut Runs, text: &str, boxed: bool) -> bool {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
        if let Some(summary) = text.strip_prefix("Error: ").filter(|_| !(boxed && self.error.is_some())) {
            self.start_error(runs, summary, boxed);
        } else if starts(&["Initializing the backend", "Acquiring state lock", "Ran Plan for", "Ran Apply for"]) {
            self.end_run(runs);
        } else if starts(&["Terraform used the selected", "OpenTofu used the selected", "No changes. ", "An execution plan has"])
        {
            if self.over || self.plan_shown || runs.current.applied {
                self.end_run(runs);
            }
            self.flush(runs);
            (self.plan_shown, self.nothing_to_do) = (true, starts(&["No changes. "]));
            runs.run().outcome = if self.nothing_to_do { Outcome::Succeeded } else { Outcome::CutShort };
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

    /// Lines that belong to an error or to the list of outputs. Output values are not kept.
    fn continuation(&mut self, runs: &mut Runs, gutter: Option<char>, text: &str) {
        if let Some(error) = &mut self.error {
            if error.read(gutter, text) {
                self.flush(runs);
            }
        } else if self.in_outputs
            && let Some(output) = text.split_once(" = ").and_then(|(name, _)| Address::parse(&format!("output.{name}")))
            && !text.starts_with('"')
        {
            runs.current.mention(&output, None);
        }
    }

    pub fn flush(&mut self, runs: &mut Runs) {
        self.in_outputs = false;
        if let Some((diff, is_drift)) = self.diff.take() {
            if is_drift { &mut runs.current.drift } else { &mut runs.current.planned }.push(diff.finish());
        }
        if let Some(failure) = self.error.take().map(ErrorReader::finish) {
            // Terragrunt repeats the errors in its own summary.
            let failures = &mut runs.current.failures;
            if !failures.iter().any(|seen| seen.address == failure.address && seen.message == failure.message) {
                failures.push(failure);
            }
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
