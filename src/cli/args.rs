//! The command line: the global flags, and the list of commands.

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use super::commands::{browse, check, notify, *};
use super::global::Global;
use super::{Context, Exit};
use crate::terraform::AddressPattern;

const EXAMPLES: &str = "Examples:
  tfhist demo
  cd infra/network && tfhist investigate
  tfhist ingest s3://my-bucket/prod/terraform.tfstate
  tfhist status
  tfhist log --since 1h
  tfhist trace aws_eks_cluster.main version
  tfhist diagnose

Exit status: 0 done, 1 something is wrong, 2 error, 3 something is left for the next run.";

/// The commands by job, each in a few words. A command's own help has the rest.
const COMMANDS: &str = "\
Find out what is wrong:
  investigate  Ingest, fetch evidence and diagnose, in one step
  status       Say whether anything is wrong now
  diagnose     Find where the state left reality, and why
  check        Say what a plan would undo, double or break
  demo         Try it on three recorded incidents

Read the history:
  browse       Move through the findings and the history by keyboard
  log          List the versions: who wrote them, and what they changed
  diff         Compare two versions, or every state at two times
  trace        Follow a resource or an attribute, state beside reality
  blame        Name the version and the actor behind each attribute
  show         Show the resources as they were in a version
  search       Find where, and when, a value appeared
  sql          Run one SELECT over the v1_* views

Act on a finding:
  recover      Show the ways back, and write the file that one needs
  export       Write a version's original bytes
  ack          Mark a finding as reviewed
  notify       Tell Slack, Teams or a webhook what is new
  report       Write an audit report or a post-mortem

Fill and keep the database:
  ingest       Pull the versions that it does not have yet
  evidence     Add, fetch, list or remove plans, logs and CloudTrail
  states       List the states, with their gaps and last ingest
  verify       Check its structure, content and journal
  redact       Apply the rules for secrets to what is stored
  forget       Drop a state with all its history
  backup       Make a consistent copy

Set up a shell:
  completions  Print a completion script
  man          Print or write the man pages
  help         Print a command's help";

/// Terraform and OpenTofu state forensics: every version in SQLite, every attribute's history, and where state left reality
#[derive(Parser)]
#[command(name = "tfhist", version, after_help = EXAMPLES, max_term_width = 120)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: CliCommand,
}

impl Cli {
    pub fn from_arguments() -> Self {
        let template = format!(
            "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{COMMANDS}\n\nGlobal options:\n{{options}}{{after-help}}"
        );
        Self::from_arg_matches(&Self::command().help_template(template).get_matches())
            .unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub enum CliCommand {
    Investigate(Box<investigate::Investigate>),
    Ingest(Box<ingest::Ingest>),
    Status(status::StatusNow),
    States(states::States),
    Browse(browse::Browse),
    Log(log::Log),
    Show(show::Show),
    Diff(diff::Diff),
    Trace(trace::Trace),
    Blame(blame::Blame),
    Search(search::Search),
    Evidence(evidence::Evidence),
    Diagnose(diagnose::Diagnose),
    Check(check::Check),
    Recover(recover::Recover),
    Ack(ack::Ack),
    Notify(notify::Notify),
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

impl CliCommand {
    /// The arguments that take an address. `investigate` has no database to look an id up in yet, and `trace` follows the object.
    fn addresses(&mut self) -> Vec<&mut AddressPattern> {
        match self {
            Self::Browse(command) => command.address.iter_mut().collect(),
            Self::Log(command) => command.address.iter_mut().collect(),
            Self::Show(command) => command.address.iter_mut().collect(),
            Self::Diff(command) => command.address.iter_mut().collect(),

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
        let is_new =
            matches!(self, Self::Investigate(_) | Self::Ingest(_) | Self::Evidence(_)) && !context.database.exists();
        // A script may go on to ask an empty database after `ingest`.
        let may_remove =
            matches!(&self, Self::Investigate(_)) || matches!(&self, Self::Evidence(own) if own.is_refresh());
        let outcome = self.dispatch(context);
        if is_new && context.database.exists() {
            context.look_after_new_database(may_remove);
        }
        outcome
    }

    fn dispatch(self, context: &mut Context) -> Result<Exit> {
        match self {
            Self::Investigate(command) => command.run(context),
            Self::Ingest(command) => command.run(context),
            Self::Status(command) => command.run(context),
            Self::States(command) => command.run(context),
            Self::Browse(command) => command.run(context),
            Self::Log(command) => command.run(context),
            Self::Show(command) => command.run(context),
            Self::Diff(command) => command.run(context),
            Self::Trace(command) => command.run(context),
            Self::Blame(command) => command.run(context),
            Self::Search(command) => command.run(context),
            Self::Evidence(command) => command.run(context),
            Self::Diagnose(command) => command.run(context),
            Self::Check(command) => command.run(context),
            Self::Recover(command) => command.run(context),
            Self::Ack(command) => command.run(context),
            Self::Notify(command) => command.run(context),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_lists_every_command() {
        for command in Cli::command().get_subcommands() {
            assert!(COMMANDS.contains(&format!("\n  {} ", command.get_name())), "{}", command.get_name());
        }
    }
}
