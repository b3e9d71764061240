use anyhow::Result;
use clap::Args;

use crate::cli::global::Format;
use crate::cli::{Context, Exit, flags};
use crate::ingest::read_proposals;
use crate::render::check;

/// Say what applying a plan would do that the history speaks against; exit 1 if there is a risk
#[derive(Args)]
#[command(after_help = "Examples:
  terraform show -json tfplan | tfhist check -
  tfhist check plan.txt
  tfhist check plan.json --commit \"$GITHUB_SHA\" --format markdown > comment.md

It stores nothing, and knows only what the database has. Run `tfhist investigate` or `tfhist ingest` first.")]
pub struct Check {
    /// A plan's text or JSON, or - for standard input
    plan: String,
    /// The commit that the plan was made from
    #[arg(long, value_name = "SHA", value_parser = flags::commit)]
    commit: Option<String>,
}

impl Check {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.open_masked()?;
        let plans = read_proposals(&store, &self.plan, self.commit.as_deref())?;
        context.inquire(&store, |inquiry, voice| {
            let answer = inquiry.check(plans)?;
            let has_risk = answer.risks().next().is_some();
            if context.format == Format::Markdown {
                context.emit_text(check::comment(&answer, voice))?;
            } else if has_risk || !context.quiet || context.format != Format::Table {
                context.emit(
                    || check::document(&answer, voice),
                    |screen| {
                        screen.check(&answer, voice);
                        Ok(())
                    },
                )?;
            }
            Ok(Exit::wrong_if(has_risk))
        })
    }
}
