//! The text that Terraform prints for people.

use super::error::{ErrorReader, LIST_HEADINGS};
use super::hooks::{self, Hook, HookEvent, Section};
use super::listing::ListingReader;
use super::old_listing::OldListing;
use super::runs::LogRuns;
use crate::evidence::{Delta, Invocation, Outcome, StepResult};
use crate::terraform::Address;

const GUTTER: [char; 3] = ['╷', '│', '╵'];

/// Errors that end a run before it has printed anything else, or after it has seemed to go well.
const RUN_ERRORS: [&str; 4] = ["state lock", "plan is stale", "Failed to save state", "Failed to persist state"];

#[derive(Default)]
pub struct HumanReader {
    /// The resource whose attributes are being listed.
    listing: Option<(ListingReader, Section)>,
    old_listing: Option<OldListing>,
    error: Option<ErrorReader>,
    in_warning: bool,
    /// Between the start of a plan's changes and their summary.
    in_plan: bool,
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
        if self.is_part_of_warning(runs, gutter, text) || self.old_listing.as_mut().is_some_and(|old| old.read(text)) {
            return;
        }
        if let Some(hook) = hooks::hook(text).filter(|_| gutter.is_none()) {
            self.step(runs, hook);
        } else if let Some(invocation) = Invocation::of_line(text).filter(|_| gutter.is_none()) {
            runs.add_invocation(invocation);
        } else if let Some((address, verb, section)) = hooks::heading(text).filter(|_| gutter.is_none()) {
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

    /// Whether the next line is probably part of a value or an error, which can say anything.
    pub fn is_quoting(&self) -> bool {
        self.listing.as_ref().is_some_and(|(listing, _)| listing.is_open()) || self.error.is_some() || self.in_warning
    }

    /// The detail of a warning can quote an error.
    fn is_part_of_warning(&mut self, runs: &mut LogRuns, gutter: Option<char>, text: &str) -> bool {
        match gutter {
            Some('│') if self.error.is_none() && text.starts_with("Warning: ") => {
                self.flush(runs);
                self.in_warning = true;
            }
            Some('╷' | '╵') => self.in_warning = false,
            _ => {}
        }
        self.in_warning && gutter.is_some()
    }

    fn step(&mut self, runs: &mut LogRuns, Hook { address, event, id, duration }: Hook) {
        // Errors go to another stream, and so can overtake the last lines about a run's steps.
        let is_late = matches!(event, HookEvent::End(_) | HookEvent::Progress) && runs.is_under_way(&address);
        if !is_late {
            self.flush(runs);
            let restarts = matches!(event, HookEvent::Refresh) && (self.plan_shown || runs.current.applied);
            if self.over || self.nothing_to_do || restarts {
                self.end_run(runs);
            }
        }
        runs.current.duration_of_steps = runs.current.duration_of_steps.saturating_add(duration);
        match event {
            HookEvent::Refresh => runs.run().mention(&address, id).refreshed = true,
            // The id in a progress line is shortened.
            HookEvent::Read | HookEvent::Progress => drop(runs.run().mention(&address, None)),
            HookEvent::Imported => drop(runs.run().imports.insert(address)),
            HookEvent::Start(verb) => runs.start_step(address, verb, id),
            HookEvent::End(verb) => runs.end_step(address, verb, id, StepResult::Done),
        }
    }

    fn start_error(&mut self, runs: &mut LogRuns, summary: &str, boxed: bool) {
        self.flush(runs);
        let has_ended_well = self.over && runs.current.failures.is_empty();
        // CI systems and other tools say `Error:` too.
        let is_exit_status =
            summary.starts_with("exit ") || summary.contains("exited with code") || summary.contains("with exit code");
        let is_certain = boxed || RUN_ERRORS.iter().chain(&LIST_HEADINGS).any(|words| summary.contains(words));
        if is_certain {
            if has_ended_well {
                self.end_run(runs);
            }
            runs.run();
        } else if has_ended_well || is_exit_status {
            return;
        }
        // Terraform leaves a blank line between errors; without one, this is the wrapped text of the last.
        let is_detail = self.follows_text && !runs.current.failures.is_empty();
        let doubtful = !is_certain && (is_detail || !runs.is_started() || runs.current.outcome == Outcome::Succeeded);
        self.error = Some(ErrorReader::new(summary, runs.line, boxed, doubtful));
    }

    /// Lines about the run as a whole.
    fn announcement(&mut self, runs: &mut LogRuns, text: &str, boxed: bool) -> bool {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
        if let Some(summary) = text.strip_prefix("Error: ").filter(|_| !(boxed && self.error.is_some())) {
            self.start_error(runs, summary, boxed);
        } else if starts(&LIST_HEADINGS) && !boxed {
            self.start_error(runs, text, boxed);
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
            self.in_plan = !self.nothing_to_do;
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
            (self.plan_shown, self.in_plan) = (true, false);
            runs.run().outcome = Outcome::Succeeded;
        } else if starts(&["Apply complete!", "Destroy complete!"]) {
            self.flush(runs);
            if self.over && !runs.dismiss_placeless_failures() {
                self.end_run(runs);
            }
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

    /// Any other line. Output values are not kept.
    fn continuation(&mut self, runs: &mut LogRuns, gutter: Option<char>, text: &str) {
        if let Some(error) = &mut self.error {
            if error.read(gutter, text, runs.line) {
                self.flush(runs);
            }
        } else if let Some(listing) = OldListing::start(text, runs.line, self.in_plan) {
            self.flush(runs);
            if self.over || runs.current.applied {
                self.end_run(runs);
            }
            runs.run().mention(&listing.delta().address, None);
            (self.old_listing, self.in_plan) = (Some(listing), true);
        } else if hooks::marker_in(text).is_some() && !text.contains("-exec): ") {
            runs.note_damage();
        } else if hooks::is_unreadable_heading(text) {
            runs.unread.note(runs.line, 1);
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
            Some((listing, Section::Drift)) => runs.current.drift.push(listing.finish(&mut runs.unread)),
            Some((listing, Section::Plan)) => runs.current.planned.push(listing.finish(&mut runs.unread)),
            _ => {}
        }
        runs.current.planned.extend(self.old_listing.take().map(OldListing::finish));
        self.over |= self.error.take().is_some_and(|error| error.finish(runs));
    }

    pub fn end_run(&mut self, runs: &mut LogRuns) {
        self.flush(runs);
        runs.end_run();
        *self = Self::default();
    }
}
