use anyhow::Result;
use clap::Args;

use crate::cli::context::Context;
use crate::cli::flags::Sensitive;
use crate::cli::{Exit, flags};
use crate::query::{ChangeFilter, DiffQuestion, StateDiff};
use crate::render::documents;
use crate::store::Access;
use crate::terraform::AddressPattern;

/// Show what changed between two versions, or in every state between two times
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist diff                  # what the latest version changed
  tfhist diff 78f3a3cd         # what that version changed
  tfhist diff 1h latest        # what changed in every state in the last hour
  tfhist diff 14:00 14:10 --address module.network

A version is a serial, 8 or more characters of its id, a time, an age or `latest`. `latest~2` is two before the latest.")]
pub struct Diff {
    /// [FROM] TO; TO defaults to latest, and FROM to the version before it
    #[arg(value_name = "VERSION", num_args = 0..=2)]
    versions: Vec<String>,
    /// Only this resource or module, with the attributes of what was created or deleted
    #[arg(long, value_parser = flags::address)]
    pub address: Option<AddressPattern>,
    /// Include changes with no effect, such as null to empty
    #[arg(long)]
    noise: bool,
    /// Exit 1 if there is a difference, in the state or outside it
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    sensitive: Sensitive,
}

impl Diff {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key) = (context.open(Access::Read)?, self.sensitive.seal_key(context)?);
        let secrets = self.sensitive.secrets(&seal_key);
        let question = DiffQuestion {
            versions: self.versions,
            filter: ChangeFilter { address: self.address, with_noise: self.noise },
        };
        context.inquire(&store, |inquiry, _| {
            let answer = inquiry.diff(&question)?;
            context.answer(
                &answer.freshness,
                || documents::diff(&answer, inquiry, secrets),
                |screen| screen.diff(&answer, inquiry, secrets),
            )?;
            Ok(Exit::wrong_if(self.exit_code && answer.parts.iter().any(StateDiff::differs)))
        })
    }
}
