use anyhow::Result;
use clap::Args;

use super::diagnose::finding_columns;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::render::documents;
use crate::store::Access;

/// Say whether anything is wrong now: the open findings, one line each, and the states that need attention
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist status
  tfhist status --state 'prod/*' --format json

It reads only the database, so run `tfhist ingest` first. For an exit status, use `tfhist diagnose --fail-on SEVERITY`.")]
pub struct StatusNow {}

impl StatusNow {
    pub fn run(self, context: &Context) -> Result<Exit> {
        context.inquire(&context.open(Access::Read)?, |inquiry, voice| {
            let answer = inquiry.status()?;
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
