//! Writes a report in one of its formats. The templates escape every value unless told otherwise.

use std::sync::LazyLock;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};
use regex::Regex;
use sha2::{Digest, Sha256};

use super::page::{Limits, Page};
use super::{Report, data, escape};
use crate::text::{count, named_enum, printable};
use crate::time::Time;

const HTML: &str = include_str!("templates/report.html");
const STYLE: &str = include_str!("templates/report.css");
const SCRIPT: &str = include_str!("templates/report.js");
const MARKDOWN: &str = include_str!("templates/report.md");

named_enum!(
    /// Spelled as a file's extension.
    ReportFormat { Html = "html", Markdown = "md", Csv = "csv", Json = "json" }
);

impl Report<'_> {
    pub fn render(&self, format: ReportFormat, warnings: &[String]) -> Result<Vec<u8>> {
        let command = self.command(format.as_str());
        let page = |limits| Page::new(self, limits, &command, warnings).map(Value::from_serialize);
        match format {
            ReportFormat::Json => data::json(self, &command, warnings),
            ReportFormat::Csv => data::csv(self),
            ReportFormat::Markdown => self.fill(MARKDOWN, escape::markdown, page(&Limits::MARKDOWN)?),
            ReportFormat::Html => {
                let values = context! { style => inline(STYLE), script => inline(SCRIPT), ..page(&Limits::HTML)? };
                self.fill(HTML, escape::html, values)
            }
        }
    }

    fn fill(&self, template: &str, escape: fn(&str) -> String, values: Value) -> Result<Vec<u8>> {
        let (mut environment, zone) = (Environment::new(), self.request.zone);
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        environment.set_keep_trailing_newline(true);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        // With any mode but None, what a macro yields is marked as escaped already.
        environment.set_auto_escape_callback(|_| AutoEscape::Custom("text"));
        environment.set_formatter(move |out, _, value| {
            let text = if value.is_none() { String::new() } else { value.to_string() };
            Ok(out.write_str(&if value.is_safe() { text } else { escape(&text) })?)
        });
        environment.add_filter("time", move |text: &str| Time::parse(text).map(|time| time.display(zone)));
        environment.add_filter("of", |number: usize, noun: &str| count(number, noun));
        environment.add_filter("mark_times", |text: &str| Value::from_safe_string(mark_times(text)));
        environment.add_filter("code_span", |text: &str| Value::from_safe_string(code_span(text)));
        Ok(environment.render_str(template, values)?.into_bytes())
    }
}

/// A style sheet or script, with the hash by which the Content-Security-Policy lets it, and nothing else, run.
fn inline(text: &str) -> Value {
    // A browser hashes the text after it has normalised the line ends.
    let text = text.replace('\r', "");
    let hash = Value::from_safe_string(BASE64_STANDARD.encode(Sha256::digest(&text)));
    context! { hash, text => Value::from_safe_string(text) }
}

/// As HTML in which no time is broken across lines.
fn mark_times(text: &str) -> String {
    static TIME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[0-9]{4}-[0-9-]{5} [0-9:]{8}(Z|[-+][0-9:]{5})").expect("a valid pattern"));
    TIME.replace_all(&escape::html(text), "<time>$0</time>").into_owned()
}

/// Markdown has no escapes inside code, so the fence must be longer than any run of backticks in it.
fn code_span(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", printable(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backticks_cannot_end_a_code_span() {
        assert_eq!(code_span("tfhist log"), "`tfhist log`");
        assert_eq!(code_span("a``b\n`"), "``` a``b\\n` ```");
    }
}
