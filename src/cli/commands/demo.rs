use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::diagnose::Diagnose;
use super::report::Report;
use crate::cli::global::Format;
use crate::cli::{Context, Exit};
use crate::diagnose::save_diagnoses;
use crate::error::hinted;
use crate::ingest::{EvidenceOptions, IngestJob, Summary, add_evidence, settle};
use crate::render::{BOLD, Document};
use crate::sentence::Command;
use crate::source::{Network, SourceSpec};
use crate::store::{Access, Store};
use crate::time::Period;

/// Each recording's bucket export and evidence.
const ARCHIVE: &[u8] = include_bytes!("../../../fixtures/demo.tar.zst");
/// Each one's folder, and its state's key.
const RECORDINGS: [(&str, &str); 3] = [
    ("eks", "platform/eks/terraform.tfstate"),
    ("asg", "www/terraform.tfstate"),
    ("network", "network/prod/terraform.tfstate"),
];
const SUGGESTIONS: [&[&str]; 5] = [
    &["tfhist", "browse"],
    &["tfhist", "trace", "aws_eks_cluster.main", "version"],
    &["tfhist", "diagnose", "aws_eks_cluster.main", "version", "--actual", "1.25", "--until", "2026-12-25T10:47:30Z"],
    &["tfhist", "blame", "aws_autoscaling_group.www"],
    &["tfhist", "log", "--state", "eks"],
];

/// Diagnose three recorded incidents in a database of their own, write a report, and suggest what to try next
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist demo
  tfhist demo /tmp/tfhist-demo")]
pub struct Demo {
    /// Where to put the recordings, the database and a report
    #[arg(default_value = "tfhist-demo")]
    folder: PathBuf,
}

impl Demo {
    pub fn run(self, context: &mut Context) -> Result<Exit> {
        set_up(context, &self.folder)?;
        let report = self.folder.join("report.html");
        Report::default().write(context, &report)?;
        let written = format!("Wrote {}: open it in a browser for the same findings on a timeline.", report.display());
        Diagnose::of_everything().run(context)?;
        if context.format == Format::Table {
            context.emit(|| Ok(Document::default()), |screen| {
                screen.blank_line();
                screen.paragraph(0, BOLD, &written);
                screen.gap();
                screen.paragraph(0, BOLD, "These are recordings of real Terraform runs against a mock of AWS; the people are made up. Try:");
                SUGGESTIONS.iter().for_each(|words| screen.command("  ", &Command::new(words)));
let plan = self.folder.join("network").join("plan.txt").display().to_string();
screen.command("  ", &Command::new(&["tfhist", "check", &plan]));
                Ok(())
            })?;
        } else {
            context.note(&written);
        }
        Ok(Exit::Done)
    }
}

/// Unpacks the recordings into the folder, and turns to a database there that holds them.
pub fn set_up(context: &mut Context, folder: &Path) -> Result<()> {
    let unpacked = zstd::Decoder::new(ARCHIVE).and_then(|archive| tar::Archive::new(archive).unpack(folder));
    unpacked.map_err(|error| {
        hinted(format!("cannot write {}: {error}", folder.display()), "name a folder that you can write to")
    })?;
    context.switch_to(folder.join("demo.db"));
    let store = context.open(Access::Create)?;
    for (name, key) in RECORDINGS {
        load(&store, &folder.join(name), key)?;
    }
    settle(&store)?;
    save_diagnoses(&store)
}

fn load(store: &Store, recording: &Path, key: &str) -> Result<()> {
    // Findings get their ids from the state's URL. With no folder in that, they are the ids that the manual shows.
    let url = format!("demo:{key}");
    if store.states_with_key(key)?.is_empty() {
        store.transaction(|| store.add_state(&url, key))?;
    }
    let name = store.states_with_key(key)?.pop().map(|state| state.url);
    let (network, period, part) =
        (Network::default(), Period::default(), |name| recording.join(name).display().to_string());
    let ingest = IngestJob { store, network, period, taken: None, seal_key: None, reread: false, progress: &|_, _| () };
    ingest.source(&SourceSpec { url: part("bucket"), name, ..SourceSpec::default() }, &mut Summary::default())?;
    let options = EvidenceOptions::default();
    add_evidence(store, &[part("evidence")], &options)?.failures.pop().map_or(Ok(()), Err)
}
