//! `diff`: what changed in each state, and then what changed outside it.

use anyhow::Result;

use super::links::Link;
use super::screen::{BOLD, CYAN, DIM, PLAIN, RED, Screen};
use crate::diagnose::{Alteration, Unrecorded};
use crate::diff::Action;
use crate::query::{Comparison, DiffAnswer, Inquiry, Secrets, StateDiff};
use crate::text::{count, some_of};
use crate::words;
use crate::words::Sign;

/// A busy autoscaler makes thousands of changes, so only the newest are shown.
const OUTSIDE_CHANGES: usize = 20;
const RESOURCES_OF_ONE_CHANGE: usize = 10;
const NAMES: usize = 5;

impl Screen {
    pub fn diff(&mut self, answer: &DiffAnswer, inquiry: &Inquiry, secrets: Secrets) -> Result<()> {
        let is_of_several = answer.states > 1;
        let has_news = |part: &&StateDiff| {
            !is_of_several || part.has_other_content() || !part.notes.is_empty() || part.only_outside().next().is_some()
        };
        let (shown, quiet): (Vec<_>, Vec<_>) = answer.parts.iter().partition(has_news);
        for part in shown {
            if is_of_several {
                self.gap();
                self.line(0, &[(BOLD, &part.history.unique_name())]);
            }
            part.notes.iter().for_each(|note| self.paragraph(0, RED, words::end_note(&part.history, *note)));
            if let Some(comparison) = &part.comparison {
                self.ends(comparison);
                if !is_of_several {
                    self.gap();
                }
                self.comparison(if is_of_several { 2 } else { 0 }, comparison, inquiry, secrets)?;
            }
            self.outside_changes(part);
        }
        self.gap();
        self.say(words::diff_in_sum(answer));
        let quiet: Vec<&str> =
            quiet.iter().filter(|part| part.was_written).map(|part| part.history.state.name()).collect();
        if !quiet.is_empty() {
            self.say(format!("New versions were written to {}, but they end as they began.", some_of(&quiet, NAMES)));
        }
        if is_of_several && (!quiet.is_empty() || answer.comparisons().any(|comparison| !comparison.is_one_step())) {
            self.hint("`tfhist log -p` shows each version with its writer, and changes that were undone.");
        }
        self.hidden_noise(answer.hidden_noise());
        Ok(())
    }

    fn ends(&mut self, comparison: &Comparison) {
        if let Some(from) = comparison.from {
            self.version("from ", &comparison.history, from);
        }
        self.version("to   ", &comparison.history, comparison.to);
        let writers: Vec<Option<&str>> = comparison.versions().map(|version| version.writer.actor.as_deref()).collect();
        if writers.len() > 1 {
            self.say(words::sum_of_versions(&writers));
        }
        if comparison.spans_gap() {
            self.paragraph(
                0,
                RED,
                "The history has a gap between them, so there may be changes that it does not show.",
            );
        }
    }

    fn outside_changes(&mut self, part: &StateDiff) {
        let changes: Vec<&Unrecorded> = part.only_outside().collect();
        if changes.is_empty() {
            return;
        }
        if part.comparison.is_some() {
            self.gap();
        }
        self.paragraph(0, CYAN, "These changes to real resources are not in the state:");
        let hidden = changes.len().saturating_sub(OUTSIDE_CHANGES);
        if hidden > 0 {
            self.paragraph(
                2,
                DIM,
                format!("Not shown: {}. Add --address, or use --format json.", count(hidden, "older change")),
            );
        }
        for change in &changes[hidden..] {
            self.line(2, &[(PLAIN, &words::unrecorded_in_words(change))]);
            let resources: Vec<&[Alteration]> = change.alterations.chunk_by(|a, b| a.address == b.address).collect();
            for alterations in resources.iter().take(RESOURCES_OF_ONE_CHANGE) {
                let Some(address) = &alterations[0].address else { continue };
                let actions: Vec<Action> = alterations.iter().filter_map(|alteration| alteration.action).collect();
                self.link(|| Some(Link::to_trace(&part.history.name, address, None, Some(change.time()))));
                self.instance_heading(4, address, (Sign::of(&actions), String::new()));
                for alteration in *alterations {
                    self.change_lines(
                        8,
                        words::alteration_lines(part.history.differ(), alteration, self.value_limit()),
                    );
                }
            }
            if resources.len() > RESOURCES_OF_ONE_CHANGE {
                self.paragraph(
                    4,
                    DIM,
                    format!("and {} more; {}", resources.len() - RESOURCES_OF_ONE_CHANGE, self.way_to_the_rest()),
                );
            }
        }
    }
}
