use anyhow::Result;
use clap::Args;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{Limit, PeriodFlags};
use crate::cli::global::Format;
use crate::history::Needle;
use crate::query::SearchQuestion;
use crate::render::documents;
use crate::store::Access;

/// Find where, and during which span, an id, ARN, IP, port or any other value appeared; or a commit or a person
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist search subnet-0a1b2c3d
  tfhist search 5432
  tfhist search 10.0.3.17 --since 2026-03-01 --until 2026-03-02

It looks in states, plans, logs and CloudTrail. Case does not matter, and whole values come first. Secrets are not
stored, so they are never found.")]
pub struct Search {
    /// Any part of a value or of a person's name, or a commit's first digits
    text: String,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
}

impl Search {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, period) = (context.open(Access::Read)?, self.period.resolve(context)?);
        let question = SearchQuestion {
            needle: Needle::new(&self.text)?,
            text: self.text,
            period,
            limit: self.limit.limit,
            drops_digits_in_words: context.format == Format::Table,
        };
        context.inquire(&store, |inquiry, _| {
            let answer = inquiry.search(&question)?;
            context.warn_of_cut(answer.cut, "best", "matches");
            context.warn_of_cut(answer.cut_in_evidence, "best", "matches in evidence");
            context.warn_of_cut(answer.cut_in_runs, "newest", "matches in commits and people");
            context.answer(
                &answer.freshness,
                || documents::search(&answer),
                |screen| {
                    screen.search(&answer, &question.needle);
                    Ok(())
                },
            )
        })?;
        Ok(Exit::Done)
    }
}
