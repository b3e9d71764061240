//! The audit report in each of its formats.
//!
//! `data.rs` lists all of it for JSON and CSV. `page.rs` and its parts shorten it for the HTML and Markdown in `templates/`,
//! which escape every value unless told otherwise.

mod actors;
mod anchors;
mod applies;
mod axis;
mod candidates;
mod data;
mod entry;
mod findings;
mod instances;
mod ledger;
mod limits;
mod marks;
mod page;
mod prose;
mod runs;
mod timeline;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};
use sha2::{Digest, Sha256};
use std::io::Write;

use crate::query::AuditReport;
use crate::render::escape;
use crate::sentence::Text;
use crate::text::count;
use crate::time::Time;
use crate::time_zone::Tz;
use crate::words::Voice;
pub use applies::document as applies_document;
use limits::Limits;
use page::Page;
use prose::Prose;
pub use prose::ReportFormat;

struct Template {
    /// The files that it is joined from.
    pieces: &'static [&'static str],
    escape: fn(&str) -> String,
}

const HTML: Template = Template {
    pieces: &[
        include_str!("templates/html/macros.html"),
        include_str!("templates/html/summary.html"),
        include_str!("templates/html/applies.html"),
        include_str!("templates/html/timeline.html"),
        include_str!("templates/html/findings.html"),
        include_str!("templates/html/actors.html"),
        include_str!("templates/html/ledger.html"),
        include_str!("templates/html/completeness.html"),
        include_str!("templates/html/appendix.html"),
    ],
    escape: escape::html,
};
const MARKDOWN: Template = Template { pieces: &[include_str!("templates/report.md")], escape: escape::markdown };
const STYLE: &str = include_str!("templates/report.css");
const SCRIPT: &str = include_str!("templates/report.js");

pub fn render_report(
    report: &AuditReport,
    format: ReportFormat,
    voice: &Voice,
    warnings: &[Text],
    out: &mut dyn Write,
) -> Result<()> {
    let prose = Prose { voice, format };
    let page = |limits| Page::new(report, limits, &prose, warnings).map(Value::from_serialize);
    match format {
        ReportFormat::Json => data::json(report, voice, warnings, out),
        ReportFormat::Csv => data::csv(report, voice, out),
        ReportFormat::Markdown => MARKDOWN.fill(page(&Limits::MARKDOWN)?, voice.audience.zone, out),
        ReportFormat::Html => {
            let values = context! { style => inline(STYLE), script => inline(SCRIPT), ..page(&Limits::HTML)? };
            HTML.fill(values, voice.audience.zone, out)
        }
    }
}

impl Template {
    fn fill(&self, values: Value, zone: Tz, out: &mut dyn Write) -> Result<()> {
        let Template { pieces, escape } = *self;
        let mut environment = Environment::new();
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
        environment.add_filter("code_span", |text: &str| Value::from_safe_string(escape::code_span(text)));
        Ok(out.write_all(environment.render_str(&pieces.concat(), values)?.as_bytes())?)
    }
}

/// A style sheet or script, with the hash by which the Content-Security-Policy lets it, and nothing else, run.
fn inline(text: &str) -> Value {
    // A browser hashes the text after it has normalised the line ends.
    let text = text.replace('\r', "");
    let hash = Value::from_safe_string(BASE64_STANDARD.encode(Sha256::digest(&text)));
    context! { hash, text => Value::from_safe_string(text) }
}
