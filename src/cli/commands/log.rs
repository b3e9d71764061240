use anyhow::Result;
use clap::Args;

use crate::cli::context::Context;
use crate::cli::flags::{Limit, PeriodFlags};
use crate::cli::{Exit, flags};
use crate::query::{LogAnswer, LogQuestion};
use crate::render::{LogView, documents};
use crate::sentence::text;
use crate::store::Access;
use crate::terraform::AddressPattern;
use crate::text::count;

/// List the versions of every state, newest first: who wrote them and what they changed
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist log --since 14:00 --until 14:10 -p
  tfhist log --actor ci --address module.network
  tfhist log --commit 17503a6 -p
  tfhist log --actor unknown --since 30d

+1 ~2 -3 counts the resources that were added, changed and removed. A line that starts with - is a run that wrote no
version. With a period, --actor or --address, the CloudTrail calls outside Terraform are listed too.")]
pub struct Log {
    /// Only runs by this actor: a part of the name, a pattern with *, or `unknown`
    #[arg(long, value_name = "WHO")]
    actor: Option<String>,
    /// Only the runs of this commit, by its first digits
    #[arg(long, value_name = "SHA", value_parser = flags::commit)]
    commit: Option<String>,
    /// Only runs that concern this resource or module
    #[arg(long, value_parser = flags::address)]
    pub address: Option<AddressPattern>,
    /// Show each version's changes, attribute by attribute
    #[arg(long, short)]
    patch: bool,
    /// Also list, one by one, the versions that changed no resource or output
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
}

impl Log {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, period) = (context.open(Access::Read)?, self.period.resolve(context)?);
        let question = LogQuestion {
            actor: self.actor,
            commit: self.commit,
            address: self.address,
            period,
            limit: self.limit.limit,
        };
        context.inquire(&store, |inquiry, _| {
            let answer = inquiry.log(&question)?;
            if question.actor.is_some() && !question.wants_unknown_writers() {
                warn_of_unknown_writers(context, &answer);
            }
            context.warn_of_cut(answer.cut, "newest", "versions");
            let view = LogView { inquiry, question: &question, is_patch: self.patch, folds: !self.all };
            let document = || documents::log(&answer, inquiry, self.patch.then_some(&question));
            context.answer(&answer.freshness, document, |screen| view.show(screen, &answer))
        })?;
        Ok(Exit::Done)
    }
}

fn warn_of_unknown_writers(context: &Context, answer: &LogAnswer) {
    if answer.unknown_writers == 0 {
        return;
    }
    context.warn(text!(
        "the writer is unknown for {versions}, which this list leaves out.{locks} `tfhist log --actor unknown` lists them",
        versions = count(answer.unknown_writers, "version"),
        locks = (answer.doubtful > 0).then(|| format!(" This actor held a lock at the time of {} of them.", answer.doubtful))
    ));
}
