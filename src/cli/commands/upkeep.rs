use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{Context, Exit};
use crate::diagnose::save_diagnoses;
use crate::error::hinted;
use crate::history::Catalogue;
use crate::ingest::{settle, unmatched_masks};
use crate::render::rows;
use crate::store::{Access, Chore};
use crate::text::{count, printable};

/// Apply the config's [secrets] rules, and this version's own, to the stored history
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist redact
  tfhist redact --config audit.toml

Masking cannot be undone: a reveal rule applies only to versions that are ingested after it.")]
pub struct Redact {}

impl Redact {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.open(Access::Write)?;
        store.transaction(|| store.set_rules(&store.rules()?))?;
        let settled = settle(&store)?;
        settled.warnings().into_iter().for_each(|warning| context.warn(warning));
        save_diagnoses(&store)?;
        for rule in unmatched_masks(&store)? {
            context.warn(format!("the mask rule {rule} matches no stored attribute; check its spelling"));
        }
        let sentence = format!(
            "Masked values in {} and {}.",
            count(settled.objects, "object"),
            count(settled.files, "evidence file")
        );
        context.confirm(json!({"objects": settled.objects, "evidence_files": settled.files}), &sentence)?;
        Ok(Exit::Done)
    }
}

/// Drop a state with its history, evidence and acknowledgements; the journal notes that it left
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist forget sandbox/terraform.tfstate --yes

A later ingest of a source that still holds the state brings it back, unless the source excludes it.")]
pub struct Forget {
    /// The state's URL, alias or key, or a unique part of one
    #[arg(value_name = "STATE")]
    name: String,
    /// Do not ask first on a terminal
    #[arg(long, short)]
    yes: bool,
}

impl Forget {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.open(Access::Write)?;
        let history = Catalogue::new(&store).one(&[self.name], None)?;
        let what = format!("{} of {}", count(history.versions.len(), "version"), history.state.url);
        if !self.yes && std::io::stdin().is_terminal() {
            eprint!("Forget {}? The source may no longer have them. [y/N] ", printable(&what));
            if !std::io::stdin()
                .lines()
                .next()
                .transpose()?
                .is_some_and(|answer| answer.to_lowercase().starts_with('y'))
            {
                return Err(hinted("nothing was forgotten", "answer y, or pass --yes"));
            }
        }
        store.transaction(|| store.forget(&history.state))?;
        context.finish_writing(&store)?;
        context.confirm(
            rows::of_state(&history.state, json!({"versions": history.versions.len()})),
            &format!("Forgot {what}."),
        )?;
        Ok(Exit::Done)
    }
}

/// Make a consistent copy of the database, even during an ingest
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist backup for-the-auditor.db")]
pub struct Backup {
    /// The file to write, with mode 0600; it must not exist
    file: PathBuf,
}

impl Backup {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut store = context.open_masked()?;
        if self.file.exists() {
            return Err(hinted(format!("{} exists already", self.file.display()), "choose another name"));
        }
        if store.is_due(Chore::Purge)? {
            // A copy has the file's free space too, in which removed content can linger.
            store = store.into_private_copy()?;
            settle(&store)?;
        }
        store.backup(&self.file)?;
        let fields =
            json!({"file": self.file.display().to_string(), "journal_head": store.journal_head()?.map(hex::encode)});
        context.confirm(fields, &format!("Copied the database to {}.", self.file.display()))?;
        Ok(Exit::Done)
    }
}
