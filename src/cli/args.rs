//! The command line: the global flags, and the list of commands.

use std::path::PathBuf;

use anstream::ColorChoice;
use anyhow::Result;
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::commands::*;
use super::{Context, Exit};
use crate::terraform::AddressPattern;
use crate::time_zone::Tz;

const EXAMPLES: &str = "Examples:
  tfhist demo
  cd infra/network && tfhist investigate
  tfhist ingest s3://my-bucket/prod/terraform.tfstate
  tfhist log --since 1h
  tfhist trace aws_eks_cluster.main version
  tfhist diagnose

Exit status: 0 done, 1 something is wrong, 2 error, 3 an ingest left something unread.";

/// Terraform and OpenTofu state forensics: every version in SQLite, every attribute's history, and where state left reality
#[derive(Parser)]
#[command(name = "tfhist", version, after_help = EXAMPLES, max_term_width = 120)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The database [default: tfhist.db]
    #[arg(long, global = true, env = "TFHIST_DB", value_name = "PATH")]
    pub db: Option<PathBuf>,
    /// The config file [default: tfhist.toml, if present]
    #[arg(long, global = true, value_name = "PATH")]
    pub config: Option<PathBuf>,
    /// A state's URL, alias or key, or a unique part of one; may repeat and use *
    #[arg(long = "state", global = true, value_name = "NAME")]
    pub states: Vec<String>,
    /// How to print results
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: Format,
    /// When to use colour
    #[arg(long, global = true, value_enum, default_value_t, value_name = "WHEN")]
    pub color: Color,
    /// The time zone for times that you type and that tables show, such as Europe/Paris
    #[arg(long, global = true, default_value = "UTC", value_name = "ZONE", value_parser = zone)]
    pub tz: Tz,
    /// Print no progress, notes or summaries of work done
    #[arg(long, short, global = true)]
    pub quiet: bool,
}

fn zone(name: &str) -> Result<Tz, &'static str> {
    Tz::named(name).ok_or("give an IANA name, such as UTC or America/New_York")
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    Markdown,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Color {
    #[default]
    Auto,
    Always,
    Never,
}

impl Color {
    pub fn apply(self) {
        match self {
            Self::Auto => ColorChoice::Auto,
            Self::Always => ColorChoice::Always,
            Self::Never => ColorChoice::Never,
        }
        .write_global();
    }
}

#[derive(Subcommand)]
pub enum Command {
    Investigate(Box<investigate::Investigate>),
    Ingest(Box<ingest::Ingest>),
    States(states::States),
    Log(log::Log),
    Show(show::Show),
    Diff(diff::Diff),
    Trace(trace::Trace),
    Blame(blame::Blame),
    Search(search::Search),
    Evidence(evidence::Evidence),
    Diagnose(diagnose::Diagnose),
    Recover(recover::Recover),
    Ack(ack::Ack),
    Report(report::Report),
    Export(export::Export),
    Verify(verify::Verify),
    Redact(upkeep::Redact),
    Forget(upkeep::Forget),
    Backup(upkeep::Backup),
    Sql(sql::Sql),
    Demo(demo::Demo),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Command {
    /// The arguments that take an address. `investigate` has no database to look an id up in yet.
    fn addresses(&mut self) -> Vec<&mut AddressPattern> {
        match self {
            Self::Log(command) => command.address.iter_mut().collect(),
            Self::Show(command) => command.address.iter_mut().collect(),
            Self::Diff(command) => command.address.iter_mut().collect(),
            Self::Trace(command) => vec![&mut command.address],
            Self::Blame(command) => vec![&mut command.address],
            Self::Diagnose(command) => command.address.iter_mut().collect(),
            Self::Recover(command) => command.address.iter_mut().collect(),
            Self::Report(command) => command.addresses.iter_mut().collect(),
            _ => Vec::new(),
        }
    }

    pub fn run(mut self, context: &mut Context) -> Result<Exit> {
        if !matches!(self, Self::Demo(_) | Self::Completions(_) | Self::Man(_)) {
            context.load_config()?;
        }
        context.resolve_ids(self.addresses())?;
        match self {
            Self::Investigate(command) => command.run(context),
            Self::Ingest(command) => command.run(context),
            Self::States(command) => command.run(context),
            Self::Log(command) => command.run(context),
            Self::Show(command) => command.run(context),
            Self::Diff(command) => command.run(context),
            Self::Trace(command) => command.run(context),
            Self::Blame(command) => command.run(context),
            Self::Search(command) => command.run(context),
            Self::Evidence(command) => command.run(context),
            Self::Diagnose(command) => command.run(context),
            Self::Recover(command) => command.run(context),
            Self::Ack(command) => command.run(context),
            Self::Report(command) => command.run(context),
            Self::Export(command) => command.run(context),
            Self::Verify(command) => command.run(context),
            Self::Redact(command) => command.run(context),
            Self::Forget(command) => command.run(context),
            Self::Backup(command) => command.run(context),
            Self::Sql(command) => command.run(context),
            Self::Demo(command) => command.run(context),
            Self::Completions(command) => command.run(),
            Self::Man(command) => command.run(),
        }
    }
}
