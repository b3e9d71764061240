use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{ArgGroup, Args};
use serde_json::json;

use crate::audit::Originals;
use crate::cli::{Context, Exit, flags, state_output};
use crate::diagnose::FindingStatus;
use crate::error::hinted;
use crate::query::Inquiry;
use crate::recover::{Choice, Goal, HEADING, Ways, import_blocks, state_file, ways};
use crate::render::{Document, documents, rows};
use crate::secrets::seal::SealKey;
use crate::sentence::Command;
use crate::terraform::AddressPattern;
use crate::text::{count, some_of};
use crate::timeline::Confidence;
use crate::words::Voice;

/// Show the ways back from a finding or to a version, and write the file that one needs
#[derive(Args)]
#[command(group = ArgGroup::new("goal").required(true), after_help = "Examples:
  tfhist recover 3fa9c2d41b                         # the ways back
  tfhist recover 3fa9c2d41b -o imports.tf           # import blocks
  tfhist recover 3fa9c2d41b -o recovered.tfstate    # for `terraform state push`
  tfhist recover --to 78f3a3cd --address aws_db_instance.orders -o recovered.tfstate

tfhist never writes to the bucket. A state file holds secrets, and is written with mode 0600.")]
pub struct Recover {
    /// A finding's id, or the start of it
    #[arg(group = "goal")]
    finding: Option<String>,
    /// The version to go back to: a serial, a version id, a time or an age; `latest~2` is two before the latest
    #[arg(long, value_name = "VERSION", group = "goal")]
    to: Option<String>,
    /// Bring back only this resource, instance or module; may repeat
    #[arg(long, value_parser = flags::address)]
    pub address: Vec<AddressPattern>,
    /// Write import blocks to FILE.tf, or a state to FILE.tfstate
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace FILE.tfstate although it holds another state
    #[arg(long, requires = "output")]
    force: bool,
    /// Also bring back the objects that were destroyed, or that another state holds
    #[arg(long)]
    all_objects: bool,
}

impl Recover {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key) = (context.open_masked()?, context.seal_key()?);
        context.inquire(&store, |inquiry, voice| self.recover(context, inquiry, voice, seal_key.as_ref()))?;
        Ok(Exit::Done)
    }

    fn recover(&self, context: &Context, inquiry: &Inquiry, voice: &Voice, seal_key: Option<&SealKey>) -> Result<()> {
        let to = self.to.as_deref().unwrap_or_default();
        let (history, finding) = match &self.finding {
            Some(id) => {
                let (state, finding) = inquiry.finding(id)?;
                (inquiry.catalogue.history(&state)?, Some(finding))
            }
            None => (inquiry.catalogue.one_with(&context.states, self.address.first(), to)?, None),
        };
        let originals = Originals::new(&history, seal_key)?;
        let resolved = finding.as_ref().filter(|finding| finding.status == FindingStatus::Resolved);
        if let Some(finding) = resolved.filter(|_| self.output.is_some()) {
            let hint = "if you still want to go back to a version, use `tfhist recover --to VERSION`";
            return Err(hinted(format!("finding {} is resolved, so there is nothing to recover", finding.id), hint));
        }
        let choice = Choice { addresses: &self.address, all_objects: self.all_objects };
        let mut goal = match &finding {
            Some(finding) => Goal::of_finding(&history, originals, choice, finding)?,
            None => Goal::of_version(&history, originals, choice, inquiry.readable_version(&history, to)?)?,
        };
        if finding.as_ref().is_some_and(|finding| finding.confidence == Confidence::Possible) && resolved.is_none() {
            context.warn("this finding is only possible, so first check that what it names still exists");
        }
        match &self.output {
            None => {
                goal.find_others(inquiry.diagnosed(&history.state)?.findings()?);
                explain(context, &goal, voice)
            }
            Some(file) => match file.extension().and_then(|extension| extension.to_str()) {
                Some("tf" | "tofu") => write_imports(context, &goal, file),
                Some("tfstate") => write_state(context, &goal, file, self.force),
                _ => Err(hinted(
                    format!("the name {} does not say what to write", file.display()),
                    "end it in .tf for import blocks, or in .tfstate for a state",
                )),
            },
        }
    }
}

fn explain(context: &Context, goal: &Goal, voice: &Voice) -> Result<()> {
    let is_resolved = goal.finding.is_some_and(|finding| finding.status == FindingStatus::Resolved);
    let found = if is_resolved { Ways::default() } else { ways(goal, &state_output::free_name())? };
    context.emit(
        || documents::ways(goal, &found, voice),
        |screen| {
            screen.ways(goal, &found, voice);
            Ok(())
        },
    )
}

fn write_imports(context: &Context, goal: &Goal, file: &Path) -> Result<()> {
    let blocks = import_blocks(goal)?;
    context.check_late_reading()?;
    refuse_to_replace_configuration(file)?;
    blocks.warnings.iter().for_each(|warning| context.warn(warning));
    context.write_file(file, &|out| Ok(out.write_all(blocks.text.as_bytes())?))?;
    let fields = json!({"file": file.display().to_string(), "addresses": blocks.imported, "left_out": blocks.left_out});
    let sentence = format!("Wrote {} to {}.", count(blocks.imported.len(), "import block"), file.display());
    let next = (!blocks.imported.is_empty()).then(|| goal.terraform(&["plan"]));
    confirm(context, goal, fields, &sentence, "With that file in the working directory, review: ", next)
}

fn write_state(context: &Context, goal: &Goal, file: &Path, force: bool) -> Result<()> {
    let state = state_file(goal)?;
    context.check_late_reading()?;
    state_output::write(file, state.text.as_bytes(), force)?;
    state.warnings.iter().for_each(|warning| context.warn(warning));
    let whole = goal.whole.filter(|_| goal.wants_whole);
    let content = match whole {
        Some(version) if state.left_out.is_empty() => {
            format!("the whole of version {}", goal.history.short_id(version))
        }
        Some(version) => {
            format!("version {} without {}", goal.history.short_id(version), some_of(&state.left_out, 3))
        }
        None => format!("the current state with {} put back", some_of(&state.restored, 3)),
    };
    let (name, version_id) = (file.display().to_string(), whole.map(|version| &goal.history.versions[version].id));
    let fields = json!({
        "file": name,
        "addresses": state.restored,
        "serial": state.serial,
        "whole_version_id": version_id,
        "left_out": state.left_out,
        "dropped": state.dropped,
    });
    let sentence = format!("Wrote {name}: {content}. It holds secrets, so delete it after the push. {}", state.review);
    confirm(context, goal, fields, &sentence, "Next: ", Some(goal.terraform(&["state", "push", &name])))
}

/// The user's own configuration may have no other copy.
fn refuse_to_replace_configuration(file: &Path) -> Result<()> {
    match std::fs::read(file) {
        Ok(old) if !old.is_empty() && !old.starts_with(HEADING.as_bytes()) => {
            Err(hinted(format!("{} exists, and tfhist did not write it", file.display()), "give -o another name"))
        }
        _ => Ok(()),
    }
}

fn confirm(
    context: &Context,
    goal: &Goal,
    fields: serde_json::Value,
    sentence: &str,
    lead: &str,
    next: Option<Command>,
) -> Result<()> {
    let document = || {
        Document::default()
            .fields(rows::of_state(&goal.history.state, fields))?
            .field("next", next.as_ref().map(|next| next.spell(&context.audience())))
    };
    context.emit(document, |screen| {
        if !context.quiet {
            screen.say(sentence.to_owned());
            next.iter().for_each(|command| screen.command(lead, command));
        }
        Ok(())
    })
}
