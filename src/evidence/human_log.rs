//! The text that Terraform prints for people.

use super::human_error::ErrorReader;
use super::human_listing::ListingReader;
use super::log_runs::LogRuns;
use super::{Delta, Outcome, StepResult, Verb};
use crate::terraform::{Address, Mode};

const GUTTER: [char; 3] = ['╷', '│', '╵'];

/// Errors that end a run before it has printed anything else, or after it has seemed to go well.
const RUN_ERRORS: [&str; 4] = ["state lock", "plan is stale", "Failed to save state", "Failed to persist state"];

/// What a resource's listing is part of.
#[derive(Clone, Copy)]
enum Section {
    Drift,
    Plan,
    /// It changes nothing, and is read only to find where it ends.
    Neither,
}

const HEADINGS: [(&str, Verb, Section); 14] = [
    (" has changed", Verb::Update, Section::Drift),
    (" has been changed", Verb::Update, Section::Drift),
    (" has been deleted", Verb::Delete, Section::Drift),
    (" will be created", Verb::Create, Section::Plan),
    (" will be updated in-place", Verb::Update, Section::Plan),
    (" will be destroyed", Verb::Delete, Section::Plan),
    (" must be replaced", Verb::Replace, Section::Plan),
    (" is tainted, so", Verb::Replace, Section::Plan),
    (" will be replaced", Verb::Replace, Section::Plan),
    (" will no longer be managed", Verb::Forget, Section::Plan),
    (" will be removed from the OpenTofu state", Verb::Forget, Section::Plan),
    (" will be read during apply", Verb::Update, Section::Neither),
    (" will be imported", Verb::Update, Section::Neither),
    (" has moved to", Verb::Update, Section::Neither),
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
    /// The resource whose attributes are being listed.
    listing: Option<(ListingReader, Section)>,
    error: Option<ErrorReader>,
    plan_shown: bool,
    /// The plan was empty, so no resource is named again in this run.
    nothing_to_do: bool,
    /// The run has printed its last word, so whatever Terraform says next starts another.
    over: bool,
    in_outputs: bool,
    /// The previous line was not blank.
    follows_text: bool,
}

impl HumanReader {
    pub fn read(&mut self, runs: &mut LogRuns, line: &str) {
        let gutter = line.trim_start().chars().next().filter(|first| GUTTER.contains(first));
        let text = line.trim_start().trim_start_matches(GUTTER).trim();
        if let Some((listing, _)) = &mut self.listing
            && listing.quotes(line)
        {
            listing.read(line);
            return;
        }
        if let Some((address, hook, id)) = hook(text).filter(|_| gutter.is_none()) {
            self.step(runs, address, hook, id);
        } else if let Some((address, verb, section)) = heading(text) {
            self.flush(runs);
            runs.run().mention(&address, None);
            self.listing = Some((ListingReader::new(Delta::new(address, verb, runs.line)), section));
        } else if !self.announcement(runs, text, gutter.is_some())
            && !self.listing.as_mut().is_some_and(|(listing, _)| listing.read(line))
        {
            self.continuation(runs, gutter, text);
        }
        self.follows_text = !text.is_empty();
    }

    fn step(&mut self, runs: &mut LogRuns, address: Address, hook: &Hook, id: Option<&str>) {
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

    fn start_error(&mut self, runs: &mut LogRuns, summary: &str, boxed: bool) {
        self.flush(runs);
        let has_ended_well = self.over && runs.current.failures.is_empty();
        // CI systems and other tools say `Error:` too.
        let is_exit_status =
            summary.starts_with("exit ") || summary.contains("exited with code") || summary.contains("with exit code");
        let is_certain = boxed || RUN_ERRORS.iter().any(|words| summary.contains(words));
        if is_certain {
            if has_ended_well {
                self.end_run(runs);
            }
            runs.run();
        } else if !runs.is_started() || has_ended_well || is_exit_status {
            return;
        }
        // Terraform leaves a blank line between errors; without one, this is the wrapped text of the last.
        let is_detail = self.follows_text && !runs.current.failures.is_empty();
        let doubtful = !is_certain && (is_detail || runs.current.outcome == Outcome::Succeeded);
        self.error = Some(ErrorReader::new(summary, runs.line, boxed, doubtful));
    }

    /// Lines about the run as a whole.
    fn announcement(&mut self, runs: &mut LogRuns, text: &str, boxed: bool) -> bool {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
        if let Some(summary) = text.strip_prefix("Error: ").filter(|_| !(boxed && self.error.is_some())) {
            self.start_error(runs, summary, boxed);
        } else if starts(&["Initializing the backend", "Acquiring state lock", "Ran Plan for", "Ran Apply for"]) {
            // Under `-json`, the line about the lock can follow the event that opens its own run.
            self.flush(runs);
            if runs.has_begun_work() {
                self.end_run(runs);
            }
        } else if starts(&[
            "Terraform used the selected",
            "OpenTofu used the selected",
            "No changes. ",
            "An execution plan has",
        ]) {
            if self.over || self.plan_shown || runs.current.applied {
                self.end_run(runs);
            }
            self.flush(runs);
            (self.plan_shown, self.nothing_to_do) = (true, starts(&["No changes. "]));
            runs.run().outcome = if self.nothing_to_do { Outcome::Succeeded } else { Outcome::CutShort };
            // A refresh-only plan says "still matches", whatever the configuration wants.
            if text.contains("infrastructure matches the configuration") {
                runs.current.mentions.values_mut().for_each(|mention| mention.unchanged = mention.refreshed);
            }
        } else if starts(&["Note: Objects have changed outside"]) && (self.over || self.plan_shown) {
            self.end_run(runs);
        } else if (starts(&["Plan: "]) && text.contains(" to add, "))
            || starts(&["This is a refresh-only plan", "You can apply this plan to save", "Import successful!"])
        {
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
        } else if starts(&[
            "Saved the plan to",
            "Note: You didn't use the -out",
            "Apply cancelled",
            "Destroy cancelled",
        ]) {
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
    fn continuation(&mut self, runs: &mut LogRuns, gutter: Option<char>, text: &str) {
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

    /// A `-json` event has come, so the next human line that is Terraform's belongs to another run.
    pub fn yield_to_json(&mut self, runs: &mut LogRuns) {
        self.flush(runs);
        self.over = true;
    }

    fn flush(&mut self, runs: &mut LogRuns) {
        self.in_outputs = false;
        match self.listing.take() {
            Some((listing, Section::Drift)) => runs.current.drift.push(listing.finish()),
            Some((listing, Section::Plan)) => runs.current.planned.push(listing.finish()),
            _ => {}
        }
        self.over |= self.error.take().is_some_and(|error| error.finish(runs));
    }

    pub fn end_run(&mut self, runs: &mut LogRuns) {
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
    let (prefix, address) = starts.find_map(|start| Some((&text[..start], Address::parse(&text[start..at])?)))?;
    // A string value, or a provisioner that runs Terraform itself, can quote such a line.
    if prefix.contains('"') || prefix.contains("-exec): ") {
        return None;
    }
    let id = text[at..].split_once("[id=").and_then(|(_, id)| id.strip_suffix(']'));
    Some((address, hook, id))
}

/// `# ADDRESS will be updated in-place`.
fn heading(text: &str) -> Option<(Address, Verb, Section)> {
    let mut rest = text.strip_prefix("# ")?;
    let address = Address::take(&mut rest)?;
    let (_, verb, section) = HEADINGS.iter().find(|(phrase, ..)| rest.starts_with(phrase))?;
    let section = if address.mode() == Mode::Managed { *section } else { Section::Neither };
    Some((address, *verb, section))
}
