use anyhow::Result;
use clap::Args;

use crate::cli::context::Context;
use crate::cli::flags::Sensitive;
use crate::cli::{Exit, flags};
use crate::query::ShowQuestion;
use crate::render::documents;
use crate::store::Access;
use crate::terraform::AddressPattern;

/// Show the resources, or one resource's attributes, as they were in a version
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist show
  tfhist show aws_eks_cluster.main --at '2026-03-02 14:00'
  tfhist show module.network --at latest~3 --format json")]
pub struct Show {
    /// A resource, an instance, a module or output.NAME, which may use *; or a resource's id or ARN
    #[arg(value_parser = flags::address)]
    pub address: Option<AddressPattern>,
    /// A serial, a version id, a time, an age or `latest`; `latest~2` is two before the latest
    #[arg(long, value_name = "VERSION", default_value = "latest")]
    at: String,
    #[command(flatten)]
    sensitive: Sensitive,
}

impl Show {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key) = (context.open(Access::Read)?, self.sensitive.seal_key(context)?);
        let (question, secrets) =
            (ShowQuestion { address: self.address, at: self.at }, self.sensitive.secrets(&seal_key));
        context.inquire(&store, |inquiry, _| {
            let answer = inquiry.show(&question)?;
            context.answer(
                &answer.freshness,
                || documents::show(&answer, secrets),
                |screen| screen.show(&answer, secrets),
            )
        })?;
        Ok(Exit::Done)
    }
}
