use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::audit::Originals;
use crate::cli::{Context, Exit, state_output};
use crate::history::Catalogue;
use crate::query::{Secrets, ShowQuestion};
use crate::render::{documents, rows};
use crate::store::Access;

/// Write a version's original bytes, secrets included, checked against the recorded SHA-256
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist export 78f3a3cd -o last-good.tfstate
  tfhist export latest --redacted

Originals come from the source or, with TFHIST_SEAL_KEY, from their sealed copies. tfhist never writes to a bucket.")]
pub struct Export {
    /// A serial, a version id, a time, an age or `latest`, perhaps with ~N
    version: String,
    /// The file to write, with mode 0600 [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write what the database holds instead: the JSON of `show`, with no secrets, which Terraform cannot read
    #[arg(long)]
    redacted: bool,
    /// Replace the file although it holds another state
    #[arg(long, requires = "output")]
    force: bool,
}

impl Export {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = if self.redacted { context.open_masked() } else { context.open(Access::Read) }?;
        let history = Catalogue::new(&store).one_with(&context.states, None, &self.version)?;
        let (at, mut bytes);
        if self.redacted {
            bytes = Vec::new();
            at = context.inquire(&store, |inquiry, _| {
                let answer = inquiry.show(&ShowQuestion { address: None, at: self.version.clone() })?;
                context.write_json(&documents::show(&answer, Secrets::Masked)?, &mut bytes)?;
                Ok(answer.at)
            })?;
        } else {
            at = history.resolve(&self.version, context.zone)?;
            bytes = Originals::new(&history, context.seal_key()?.as_ref())?.bytes(at)?;
        }
        let Some(path) = self.output.filter(|path| path.as_os_str() != "-") else {
            std::io::stdout().write_all(&bytes)?;
            return Ok(Exit::Done);
        };
        state_output::write(&path, &bytes, self.force)?;
        let (version, kind) = (
            &history.versions[at],
            if self.redacted { "without its secrets" } else { "with its secrets; the SHA-256 matches" },
        );
        let fields = json!({"version_id": version.id, "sha256": version.sha256.map(hex::encode), "redacted": self.redacted, "file": path.display().to_string()});
        context.confirm(
            rows::of_state(&history.state, fields),
            &format!("Wrote version {} to {}, {kind}.", history.short_id(at), path.display()),
        )?;
        Ok(Exit::Done)
    }
}
