use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{ArgGroup, Args};
use serde_json::json;

use crate::audit::Originals;
use crate::cli::flags;
use crate::cli::screen::{BOLD, CYAN, DIM, PLAIN, Screen};
use crate::cli::{Context, Exit, state_output};
use crate::correlate::Position;
use crate::diagnose::{Command, Finding, FindingStatus, find_by_id};
use crate::error::hinted;
use crate::history::Catalogue;
use crate::recover::{Choice, Goal, HEADING, Way, Ways, import_blocks, state_file, ways};
use crate::report::{Document, List, rows};
use crate::terraform::AddressPattern;
use crate::text::{count, some_of};
use crate::timeline::Confidence;

const COLUMNS: [&str; 6] = ["state", "kind", "title", "effect", "configuration", "commands"];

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
        let catalogue = Catalogue::new(&store);
        let (history, finding) = match (&self.finding, &self.to) {
            (Some(id), _) => {
                let (state, finding) = find_by_id(&catalogue, &context.states, id)?;
                (catalogue.history(&state)?, Some(finding))
            }
            (None, to) => {
                (catalogue.one_with(&context.states, self.address.first(), to.as_deref().unwrap_or_default())?, None)
            }
        };
        let originals = Originals::new(&history, seal_key.as_ref())?;
        let resolved = finding.as_ref().filter(|finding| finding.status == FindingStatus::Resolved);
        if let Some(finding) = resolved.filter(|_| self.output.is_some()) {
            let hint = "if you still want to go back to a version, use `tfhist recover --to VERSION`";
            return Err(hinted(format!("finding {} is resolved, so there is nothing to recover", finding.id), hint));
        }
        let choice = Choice { addresses: &self.address, all_objects: self.all_objects };
        let mut goal = match (&finding, &self.to) {
            (Some(finding), _) => Goal::of_finding(&history, originals, choice, finding)?,
            (None, to) => {
                let version = context.readable_version(&history, to.as_deref().unwrap_or_default())?;
                Goal::of_version(&history, originals, choice, Position(version))?
            }
        };
        if finding.as_ref().is_some_and(|finding| finding.confidence == Confidence::Possible) && resolved.is_none() {
            context.warn("this finding is only possible, so first check that what it names still exists");
        }
        match &self.output {
            None => goal.find_others().and_then(|()| explain(context, &goal)),
            Some(file) => match file.extension().and_then(|extension| extension.to_str()) {
                Some("tf" | "tofu") => write_imports(context, &goal, file),
                Some("tfstate") => write_state(context, &goal, file, self.force),
                _ => Err(hinted(
                    format!("the name {} does not say what to write", file.display()),
                    "end it in .tf for import blocks, or in .tfstate for a state",
                )),
            },
        }?;
        Ok(Exit::Done)
    }
}

fn explain(context: &Context, goal: &Goal) -> Result<()> {
    let is_resolved = goal.finding.is_some_and(|finding| finding.status == FindingStatus::Resolved);
    let mut found = if is_resolved { Default::default() } else { ways(goal, &state_output::free_name())? };
    for way in &mut found.open {
        way.effect = context.pasteable(&way.effect);
        way.commands.iter_mut().for_each(|command| command.database_flags = context.database_flags());
    }
    let closed: Vec<String> = found.closed.iter().map(|reason| context.pasteable(reason)).collect();
    let document = || {
        let listed = found.open.iter().map(|way| rows::of_state(&goal.history.state, way));
        Document::of(List::of("ways", &COLUMNS, listed)?)
            .field("finding_id", goal.finding.map(|finding| &finding.id))?
            .field("addresses", goal.missing.losses.iter().map(|loss| &loss.address).collect::<Vec<_>>())?
            .field("notes", &found.notes)?
            .field("not_possible", &closed)?
            .field("other_finding_ids", goal.others.iter().map(|other| &other.id).collect::<Vec<_>>())
    };
    context.emit(document, |screen| {
        if let Some(finding) = goal.finding {
            screen.line(
                0,
                &[(BOLD, finding.kind.as_str()), (DIM, &format!("  id {}  in {}", finding.id, finding.state))],
            );
            screen.paragraph(0, &finding.summary);
        }
        for note in &found.notes {
            screen.gap();
            screen.paragraph(0, note);
        }
        for (index, way) in found.open.iter().enumerate() {
            show_way(screen, index + 1, way);
        }
        for reason in &closed {
            screen.gap();
            screen.paragraph(0, reason);
        }
        screen.gap();
        screen.paragraph(0, &context.pasteable(&last_words(goal, &found)));
        show_others(screen, context, goal);
        Ok(())
    })
}

fn show_others(screen: &mut Screen, context: &Context, goal: &Goal) {
    if goal.others.is_empty() {
        return;
    }
    screen.gap();
    let text = "This state has other open findings that lost objects. Read them before you change \
                anything. Restore at most one whole version, because a second restore undoes the first.";
    screen.paragraph(0, text);
    for other in &goal.others {
        let command = context.pasteable(&goal.history.command(&["recover", &other.id]));
        screen.command(&format!("  {}: ", other.kind), &command);
    }
    let own = goal.finding.filter(|finding| !finding.losses.is_empty());
    let all: Vec<&Finding> = own.into_iter().chain(&goal.others).collect();
    if let Some(oldest) = all.iter().min_by_key(|finding| finding.began.latest).filter(|_| all.len() > 1) {
        let text = format!(
            "To get the original objects back, start with the oldest of these findings: {} ({}).",
            oldest.id, oldest.kind
        );
        screen.paragraph(0, &text);
    }
}

fn show_way(screen: &mut Screen, number: usize, way: &Way) {
    screen.gap();
    screen.line(3, &[(BOLD, &format!("{number}. {}", way.title))]);
    screen.paragraph(3, &way.effect);
    if let Some(configuration) = &way.configuration {
        screen.line(3, &[(PLAIN, "   "), (CYAN, "In the configuration:")]);
        configuration.lines().for_each(|line| screen.command("     ", line));
        screen.line(3, &[(PLAIN, "   "), (CYAN, "Then run:")]);
    }
    way.commands.iter().for_each(|command| screen.command("     ", &command.to_string()));
}

fn last_words(goal: &Goal, ways: &Ways) -> String {
    let afterwards = "Run the commands in the working directory of this state. Afterwards, run `tfhist ingest` and `tfhist diagnose`.";
    match (goal.finding, ways.open.len()) {
        (Some(finding), _) if finding.status == FindingStatus::Resolved && !goal.others.is_empty() => {
            "This finding is resolved, but the state still lacks objects that it had.".into()
        }
        (Some(finding), _) if finding.status == FindingStatus::Resolved => {
            "It is resolved, so there is nothing to recover.".into()
        }
        (_, 0) if !ways.closed.is_empty() => "So tfhist has no commands to offer.".into(),
        (Some(finding), 0) => finding.advice.clone().unwrap_or("tfhist knows no way back for this finding.".into()),
        (None, 0) => "That version is the current one.".into(),
        (_, 1) => afterwards.into(),
        _ => format!("{} {afterwards}", ways.how_to_choose()),
    }
}

fn write_imports(context: &Context, goal: &Goal, file: &Path) -> Result<()> {
    let blocks = import_blocks(goal)?;
    refuse_to_replace_configuration(file)?;
    blocks.warnings.iter().for_each(|warning| context.warn(warning));
    context.write_file(file, blocks.text.as_bytes())?;
    let fields = json!({"file": file.display().to_string(), "addresses": blocks.imported, "left_out": blocks.left_out});
    let sentence = format!("Wrote {} to {}.", count(blocks.imported.len(), "import block"), file.display());
    let next = (!blocks.imported.is_empty()).then(|| goal.terraform(&["plan"]));
    confirm(context, goal, fields, &sentence, "With that file in the working directory, review: ", next)
}

fn write_state(context: &Context, goal: &Goal, file: &Path, force: bool) -> Result<()> {
    let state = state_file(goal)?;
    state_output::write(file, state.text.as_bytes(), force)?;
    state.warnings.iter().for_each(|warning| context.warn(warning));
    let whole = goal.whole.filter(|_| goal.wants_whole);
    let content = match whole {
        Some(version) if state.left_out.is_empty() => {
            format!("the whole of version {}", goal.history.short_id(version.0))
        }
        Some(version) => {
            format!("version {} without {}", goal.history.short_id(version.0), some_of(&state.left_out, 3))
        }
        None => format!("the current state with {} put back", some_of(&state.restored, 3)),
    };
    let (name, version_id) = (file.display().to_string(), whole.map(|version| &goal.history.versions[version.0].id));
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
    let document = || Document::default().fields(rows::of_state(&goal.history.state, fields))?.field("next", &next);
    context.emit(document, |screen| {
        if !context.quiet {
            screen.paragraph(0, sentence);
            next.iter().for_each(|command| screen.command(lead, &command.to_string()));
        }
        Ok(())
    })
}
