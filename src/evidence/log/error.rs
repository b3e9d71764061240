//! Reads the lines that follow `Error: SUMMARY` in a human log. Source snippets are not kept.

use super::hooks::take_address;
use super::nameless_errors::ErrorPlace;
use super::runs::LogRuns;
use crate::evidence::Failure;
use crate::terraform::Address;

/// Bounds the search for the end of an error that has no box around it.
const MAX_LINES: usize = 60;

/// Before 0.12, one of these headed a list of errors.
pub const LIST_HEADINGS: [&str; 3] = ["Error applying plan:", "Error refreshing state:", "Error running plan:"];

pub struct ErrorReader {
    failure: Failure,
    /// Drawn with a `│` gutter, which `-no-color` leaves out. Only then is it known where the text ends.
    boxed: bool,
    /// Once it has one, the lines so far are known to be the error's.
    place: ErrorPlace,
    /// The items of a list of errors, and the resource that the next ones are about.
    listed: Vec<Failure>,
    subject: Option<Address>,
    /// Another tool may have printed it, so it counts only if it turns out to have a place in the configuration.
    doubtful: bool,
    in_snippet: bool,
    lines: usize,
}

impl ErrorReader {
    pub fn new(summary: &str, line: Option<usize>, boxed: bool, doubtful: bool) -> Self {
        let failure = Failure { address: None, message: summary.to_owned(), line };
        Self {
            failure,
            boxed,
            place: ErrorPlace::Nowhere,
            listed: Vec::new(),
            subject: None,
            doubtful,
            in_snippet: false,
            lines: 0,
        }
    }

    /// Whether the error has ended. `gutter` is the box's character at the start of the line.
    pub fn read(&mut self, gutter: Option<char>, text: &str, line: Option<usize>) -> bool {
        // Standard output can land in the middle of a box, which goes to standard error.
        if self.boxed && gutter != Some('│') {
            return gutter.is_some();
        }
        self.lines += 1;
        let is_list = LIST_HEADINGS.iter().any(|heading| self.failure.message.starts_with(heading));
        let subject = text.strip_prefix("with ").and_then(|rest| rest.strip_suffix(','));
        if let Some(item) = text.strip_prefix("* ").filter(|_| is_list) {
            self.read_item(item, line);
        } else if self.place == ErrorPlace::Nowhere
            && (subject.is_some() || (text.starts_with("on ") && text.contains(" line ")))
        {
            self.failure.address = subject.and_then(|mut subject| take_address(&mut subject));
            (self.place, self.in_snippet) = (place_in(text), true);
        } else if text.is_empty() {
            self.in_snippet = false;
        } else if !self.in_snippet && self.lines <= MAX_LINES {
            self.failure.message.extend(["\n", text]);
        }
        !self.boxed && (self.place != ErrorPlace::Nowhere || self.lines > MAX_LINES || text.starts_with("Warning: "))
    }

    /// An item names a resource in full and counts its errors. Each of those follows, under the address within its module.
    fn read_item(&mut self, item: &str, line: Option<usize>) {
        self.lines = 0;
        let mut rest = item;
        let address = take_address(&mut rest).filter(|_| rest.starts_with(": "));
        let message = if address.is_some() { &rest[2..] } else { item };
        if message.ends_with(" occurred:") {
            self.subject = address;
            return;
        }
        let is_about = |subject: &&Address| address.as_ref().is_none_or(|own| own.name() == subject.name());
        let address = self.subject.as_ref().filter(is_about).cloned().or(address);
        self.listed.push(Failure { address, message: message.to_owned(), line });
    }

    /// Whether it was an error of Terraform's.
    pub fn finish(self, runs: &mut LogRuns) -> bool {
        if !self.listed.is_empty() {
            self.listed.into_iter().for_each(|failure| runs.add_failure(failure, ErrorPlace::Somewhere));
            return true;
        }
        let (mut failure, is_located) = (self.failure.with_address_from_message(), self.place != ErrorPlace::Nowhere);
        // The lines after the summary may be anything that the job printed next.
        if !self.boxed && !is_located {
            failure.message.truncate(failure.message.find('\n').unwrap_or(failure.message.len()));
        }
        let counts = is_located || !self.doubtful;
        if counts {
            if !runs.is_started() {
                runs.run().line = failure.line;
            }
            runs.add_failure(failure, self.place);
        }
        counts
    }
}

/// Reads `on main.tf line 7, in resource "aws_instance" "web":`.
fn place_in(text: &str) -> ErrorPlace {
    let labels =
        text.split_once(", in resource \"").and_then(|(_, labels)| labels.strip_suffix("\":")?.split_once("\" \""));
    labels.map_or(ErrorPlace::Somewhere, |(kind, name)| ErrorPlace::Block {
        kind: kind.to_owned(),
        name: name.to_owned(),
    })
}
