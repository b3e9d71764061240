use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::diagnose::finding_columns;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::global::Format;
use crate::files::let_others_read;
use crate::render::documents;
use crate::render::metrics::metrics;
use crate::store::Access;
use crate::time::Time;

/// Say whether anything is wrong now: the open findings, one line each, and the states that need attention
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist status
  tfhist status --state 'prod/*' --format json
  tfhist status --quiet --metrics /var/lib/node_exporter/tfhist.prom

It reads only the database, so run `tfhist ingest` first. For an exit status, use `tfhist diagnose --fail-on SEVERITY`.")]
pub struct StatusNow {
    /// Also write the open findings and the ages of ingests, refreshes and locks to FILE, for Prometheus
    #[arg(long, value_name = "FILE")]
    metrics: Option<PathBuf>,
}

impl StatusNow {
    pub fn run(self, context: &Context) -> Result<Exit> {
        context.inquire(&context.open(Access::Read)?, |inquiry, voice| {
            let answer = inquiry.status()?;
            if let Some(path) = &self.metrics {
                context.check_late_reading()?;
                context.write_file(path, &|out| Ok(out.write_all(metrics(&answer, Time::now()).as_bytes())?))?;
                let_others_read(path)?;
                if context.quiet && context.format == Format::Table {
                    return Ok(());
                }
            }
            context.answer(
                &answer.freshness,
                || documents::status(&answer, finding_columns(context), voice),
                |screen| {
                    screen.status(&answer, voice);
                    Ok(())
                },
            )
        })?;
        Ok(Exit::Done)
    }
}
