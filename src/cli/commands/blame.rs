use anyhow::Result;
use clap::Args;

use crate::cli::context::Context;
use crate::cli::flags::Sensitive;
use crate::cli::{Exit, flags};
use crate::query::BlameQuestion;
use crate::render::documents;
use crate::store::Access;
use crate::terraform::{AddressPattern, Path};

/// Show, for each attribute, the version, time and actor that last changed it
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist blame aws_eks_cluster.main
  tfhist blame aws_security_group.web ingress --at 30d")]
pub struct Blame {
    /// A resource, an instance, a module or output.NAME, which may use *; or a resource's id or ARN
    #[arg(value_parser = flags::address)]
    pub address: AddressPattern,
    /// A path such as vpc_config[0].subnet_ids; it covers everything below it
    #[arg(value_parser = flags::attribute)]
    attribute: Option<Path>,
    /// A serial, a version id, a time, an age or `latest`; `latest~2` is two before the latest
    #[arg(long, value_name = "VERSION", default_value = "latest")]
    at: String,
    #[command(flatten)]
    sensitive: Sensitive,
}

impl Blame {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key) = (context.open(Access::Read)?, self.sensitive.seal_key(context)?);
        let question = BlameQuestion { address: self.address, attribute: self.attribute, at: self.at };
        context.inquire(&store, |inquiry, _| {
            let answer = inquiry.blame(&question, self.sensitive.secrets(&seal_key))?;
            context.answer(
                &answer.freshness,
                || documents::blame(&answer),
                |screen| {
                    screen.blame(&answer);
                    Ok(())
                },
            )
        })?;
        Ok(Exit::Done)
    }
}
