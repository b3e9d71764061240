use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::flags::{self, PeriodFlags};
use crate::cli::global::Format;
use crate::cli::{Context, Exit};
use crate::error::hinted;
use crate::files::{Filler, buffered};
use crate::query::ReportQuestion;
use crate::render::{ReportFormat, applies_document, render_report};
use crate::terraform::AddressPattern;

/// Write an audit report, or one finding's post-mortem timeline, as HTML, Markdown, CSV or JSON
#[derive(Args, Default)]
#[command(after_help = "Examples:
  tfhist report -o audit.html
  tfhist report -o march.csv --since 2026-03-01 --until 2026-04-01 --state 'prod/*'
  tfhist report -o applies.csv --applies --since 90d
  tfhist report -o network.html --address module.network --address aws_vpc.main
  tfhist report -o post-mortem.md --finding f2b0f53877
  tfhist report -o - --format markdown --since 1d >> \"$GITHUB_STEP_SUMMARY\"

HTML and Markdown shorten a big report, and say what they left out. JSON and CSV have everything.")]
pub struct Report {
    /// The file, ending in .html, .htm, .md, .csv or .json; or - to print in --format, with HTML for table
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Only this resource or module, its possible findings included; may repeat and use *
    #[arg(long = "address", value_name = "ADDRESS", value_parser = flags::address)]
    pub addresses: Vec<AddressPattern>,
    /// Only this finding, with the versions, runs and changes around it
    #[arg(long, value_name = "ID", conflicts_with = "addresses")]
    finding: Option<String>,
    /// Only the table of applies, with their approvals; as CSV, JSON or Markdown
    #[arg(long)]
    applies: bool,
    /// List possible findings too
    #[arg(long)]
    all: bool,
    /// Include changes with no effect, such as null to empty
    #[arg(long)]
    noise: bool,
    #[command(flatten)]
    period: PeriodFlags,
}

impl Report {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if self.output == Path::new("-") {
            let format = match context.format {
                Format::Table => ReportFormat::Html,
                Format::Markdown => ReportFormat::Markdown,
                Format::Csv => ReportFormat::Csv,
                Format::Json => ReportFormat::Json,
            };
            self.render(context, format, |fill| buffered(&mut std::io::stdout().lock(), fill))?;
        } else {
            self.write(context, &self.output)?;
            let path = self.output.display().to_string();
            context.confirm(json!({"path": path}), &format!("Wrote {path}."))?;
        }
        Ok(Exit::Done)
    }

    pub fn write(&self, context: &Context, path: &Path) -> Result<()> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = if extension == "htm" { Ok(ReportFormat::Html) } else { extension.parse() }.map_err(|_| {
            let cause = format!("the name {} does not say which format to write", path.display());
            hinted(cause, "end it in .html, .htm, .md, .csv or .json, or give `-o -` to print in --format")
        })?;
        self.render(context, format, |fill| context.write_file(path, fill))
    }

    /// A report can be larger than is good to hold, so `deliver` is given what writes it.
    fn render(
        &self,
        context: &Context,
        format: ReportFormat,
        deliver: impl FnOnce(Filler) -> Result<()>,
    ) -> Result<()> {
        if self.applies && format == ReportFormat::Html && self.output != Path::new("-") {
            return Err(hinted(
                "--applies gives a table, and no page",
                "end the name in .csv, .json or .md, or leave out --applies",
            ));
        }
        let (store, period) = (context.open_masked()?, self.period.resolve(context)?);
        let question = ReportQuestion {
            addresses: self.addresses.clone(),
            finding: self.finding.clone(),
            period,
            with_possible: self.all,
            with_noise: self.noise,
        };
        context.inquire(&store, |inquiry, voice| {
            let report = inquiry.report(question)?;
            context.check_late_reading()?;
if self.applies && !report.removals.is_empty() {
    context.warn("states or evidence have been removed from the database, so applies may be missing; `tfhist verify` lists them");
}
            deliver(&|out| {
match format {
    _ if !self.applies => render_report(&report, format, voice, &context.warnings(), out)?,
    ReportFormat::Json => context.write_json(&applies_document(&report)?, out)?,
    ReportFormat::Markdown => applies_document(&report)?.write_markdown(out)?,
    ReportFormat::Csv | ReportFormat::Html => applies_document(&report)?.write_csv(out)?,
}
                context.check_late_reading()
            })
        })
    }
}
