//! Writes a report in one of its formats. The templates escape every value unless told otherwise.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};
use sha2::{Digest, Sha256};

use super::page::{Limits, Page};
use super::{Report, data, escape, prose};
use crate::text::{count, named_enum};
use crate::time::Time;

struct Template {
    /// The files that it is joined from.
    pieces: &'static [&'static str],
    escape: fn(&str) -> String,
    /// Escapes one of tfhist's own sentences.
    prose: fn(&str) -> String,
}

const HTML: Template = Template {
    pieces: &[
        include_str!("templates/html/macros.html"),
        include_str!("templates/html/summary.html"),
        include_str!("templates/html/timeline.html"),
        include_str!("templates/html/findings.html"),
        include_str!("templates/html/actors.html"),
        include_str!("templates/html/ledger.html"),
        include_str!("templates/html/completeness.html"),
        include_str!("templates/html/appendix.html"),
    ],
    escape: escape::html,
    prose: prose::html,
};
const MARKDOWN: Template =
    Template { pieces: &[include_str!("templates/report.md")], escape: escape::markdown, prose: prose::markdown };
const STYLE: &str = include_str!("templates/report.css");
const SCRIPT: &str = include_str!("templates/report.js");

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
            ReportFormat::Markdown => self.fill(&MARKDOWN, page(&Limits::MARKDOWN)?),
            ReportFormat::Html => {
                let values = context! { style => inline(STYLE), script => inline(SCRIPT), ..page(&Limits::HTML)? };
                self.fill(&HTML, values)
            }
        }
    }

    fn fill(&self, template: &Template, values: Value) -> Result<Vec<u8>> {
        let Template { pieces, escape, prose } = *template;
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
        environment.add_filter("prose", move |text: &str| Value::from_safe_string(prose(text)));
        environment.add_filter("code_span", |text: &str| Value::from_safe_string(prose::code_span(text)));
        Ok(environment.render_str(&pieces.concat(), values)?.into_bytes())
    }
}

/// A style sheet or script, with the hash by which the Content-Security-Policy lets it, and nothing else, run.
fn inline(text: &str) -> Value {
    // A browser hashes the text after it has normalised the line ends.
    let text = text.replace('\r', "");
    let hash = Value::from_safe_string(BASE64_STANDARD.encode(Sha256::digest(&text)));
    context! { hash, text => Value::from_safe_string(text) }
}
