use anyhow::Result;
use clap::Args;

use crate::cli::context::Context;
use crate::cli::flags::{Limit, PeriodFlags, Sensitive};
use crate::cli::global::Format;
use crate::cli::{Exit, flags};
use crate::query::{Depth, TraceQuestion};
use crate::render::{TraceView, documents};
use crate::sentence::text;
use crate::store::Access;
use crate::terraform::{AddressPattern, Path};

/// Follow a resource or an attribute over time: the state beside reality, with a mark where they part
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist trace aws_eks_cluster.main version
  tfhist trace 'aws_subnet.private[0]' 'tags[\"kubernetes.io/role\"]'
  tfhist trace module.network --since 30d
  tfhist trace sg-0a1b2c3d ingress

It follows a resource to another address, and to another state. An id follows that one object.
! marks where the state was wrong. REAL is ? where nothing says, and - is a value that is not set.")]
pub struct Trace {
    /// A resource, an instance, a module or output.NAME, which may use *; or a resource's id or ARN
    #[arg(value_parser = flags::address)]
    pub address: AddressPattern,
    /// A path such as vpc_config[0].subnet_ids; it covers everything below it
    #[arg(value_parser = flags::attribute)]
    attribute: Option<Path>,
    /// List each plan, log line and call below its row
    #[arg(long)]
    evidence: bool,
    /// Include changes with no effect, such as null to empty
    #[arg(long)]
    noise: bool,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    sensitive: Sensitive,
}

impl Trace {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key) = (context.open(Access::Read)?, self.sensitive.seal_key(context)?);
        let secrets = self.sensitive.secrets(&seal_key);
        let question = TraceQuestion {
            address: self.address,
            attribute: self.attribute.unwrap_or_default(),
            period: self.period.resolve(context)?,
            with_noise: self.noise,
            limit: self.limit.limit,
            depth: if context.format == Format::Table { Depth::Brief } else { Depth::Full },
        };
        context.inquire(&store, |inquiry, voice| {
            let answer = inquiry.trace(&question, secrets)?;
            if let Some(object) = &answer.identified {
                let verb = if object.until.is_some() { "was" } else { "is" };
                let until = object.until.map(|until| text!(" until {until}", until));
                context.note(text!(
                    "{id} {verb} {address}{until}",
                    id = question.address.as_str(),
                    verb,
                    address = object.address,
                    until
                ));
            }
            context.warn_of_cut(answer.cut, "newest", "changes");
            let view = TraceView::new(&answer, self.evidence, context.zone);
            context.answer(&answer.freshness, || documents::trace(&answer, voice), |screen| view.show(screen, secrets))
        })?;
        Ok(Exit::Done)
    }
}
