//! Flags that several commands share, each defined and resolved once.

use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::Context;
use crate::error::hinted;
use crate::query::Secrets;
use crate::secrets::seal::SealKey;
use crate::source::{NamedBy, Network, SourceSpec};
use crate::terraform::{AddressPattern, Path};
use crate::time::Period;

pub fn address(text: &str) -> Result<AddressPattern, &'static str> {
    if text.trim().is_empty() { Err("give an address such as aws_vpc.main") } else { Ok(AddressPattern::new(text)) }
}

pub fn attribute(text: &str) -> Result<Path, &'static str> {
    Path::parse(text).ok_or(r#"give a path such as vpc_config[0].subnet_ids or tags["Name"]"#)
}

#[derive(Args, Default)]
pub struct PeriodFlags {
    /// From this time or age on, such as 14:05, today, "2026-03-02 14:00", 3d or "1 hour ago"
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Up to, but not including, this time or age
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

impl PeriodFlags {
    pub fn resolve(&self, context: &Context) -> Result<Period> {
        let since = context.time("--since", &self.since)?;
        let until = context.time_after("--until", &self.until, since)?;
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(hinted("--since is not before --until", "swap them; an age such as 3d counts back from now"));
        }
        Ok(Period { since, until })
    }
}

#[derive(Args, Default)]
pub struct Limit {
    /// Only the newest N
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<usize>,
}

#[derive(Args)]
pub struct Sensitive {
    /// Print secrets, reading them from the source or from sealed originals
    #[arg(long)]
    show_sensitive: bool,
}

impl Sensitive {
    pub fn seal_key(&self, context: &Context) -> Result<Option<SealKey>> {
        if self.show_sensitive { context.seal_key() } else { Ok(None) }
    }

    pub fn secrets<'a>(&self, seal_key: &'a Option<SealKey>) -> Secrets<'a> {
        if self.show_sensitive { Secrets::Shown(seal_key.as_ref()) } else { Secrets::Masked }
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Source options")]
pub struct SourceFlags {
    /// Only keys, or Terragrunt units, that fit this pattern; may repeat and use *
    #[arg(long, value_name = "PATTERN")]
    include: Vec<String>,
    /// No keys, or Terragrunt units, that fit this pattern; may repeat and use *
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// The AWS profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The bucket's region; it is found if this is wrong or left out
    #[arg(long)]
    region: Option<String>,
    /// Another server than that of AWS, Google Cloud or Azure
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// A role to assume
    #[arg(long, value_name = "ARN")]
    role_arn: Option<String>,
    /// The role's external id
    #[arg(long, value_name = "ID")]
    external_id: Option<String>,
    /// Accept the charges of a requester-pays bucket
    #[arg(long)]
    requester_pays: bool,
    /// Downloads at a time [default: 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    concurrency: Option<u16>,
    /// Seconds that a request may go without progress before it is retried [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
}

impl SourceFlags {
    pub fn spec(&self) -> SourceSpec {
        SourceSpec {
            include: self.include.clone(),
            exclude: self.exclude.clone(),
            profile: self.profile.clone(),
            region: self.region.clone(),
            endpoint: self.endpoint.clone(),
            endpoint_named_by: if self.endpoint.is_some() { NamedBy::Flag } else { NamedBy::File },
            role_arn: self.role_arn.clone(),
            external_id: self.external_id.clone(),
            requester_pays: self.requester_pays,
            ..SourceSpec::default()
        }
    }

    pub fn network(&self) -> Network {
        let usual = Network::default();
        Network {
            concurrency: self.concurrency.map_or(usual.concurrency, usize::from),
            timeout: self.timeout.map_or(usual.timeout, |seconds| Duration::from_secs(seconds.into())),
        }
    }
}

pub fn commit(text: &str) -> Result<String, &'static str> {
    let is_commit = (4..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_commit { Ok(text.to_lowercase()) } else { Err("give a commit's hash, as `git rev-parse HEAD` prints it") }
}
