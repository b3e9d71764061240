use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::flags::{self, Sensitive};
use crate::cli::screen::{BOLD, DIM, Screen};
use crate::cli::{Context, Exit};
use crate::history::{Blamed, Catalogue, History};
use crate::report::{Document, List, rows};
use crate::store::Access;
use crate::terraform::{Address, AddressPattern};
use crate::text::count;

const COLUMNS: [&str; 10] =
    ["state", "state_id", "address", "attribute", "value", "version_id", "serial", "time", "actor", "origin"];

/// Show, for each attribute, the version, time and actor that last changed it
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist blame aws_eks_cluster.main
  tfhist blame aws_security_group.web --at 30d")]
pub struct Blame {
    /// A resource, an instance, a module or output.NAME; may use *
    #[arg(value_parser = flags::address)]
    address: AddressPattern,
    /// A serial, a version id, a time, an age or `latest`, perhaps with ~N
    #[arg(long, value_name = "VERSION", default_value = "latest")]
    at: String,
    #[command(flatten)]
    sensitive: Sensitive,
}

impl Blame {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key) = (context.open(Access::Read)?, self.sensitive.seal_key(context)?);
        let history = Catalogue::new(&store).one_with(&context.states, Some(&self.address), &self.at)?;
        let at = context.readable_version(&history, &self.at)?;
        let (mut revealer, mut instances) = (self.sensitive.revealer(&history, &seal_key)?, Vec::new());
        for object in history.present(Some(&self.address), at)? {
            let mut blamed = history.blame(&object, at)?;
            if let Some(revealer) = &mut revealer {
                blamed.iter_mut().try_for_each(|found| revealer.reveal(&mut found.value, &object.address, at))?;
            }
            instances.push((object.address, blamed));
        }
        let row = |address: &Address, Blamed { attribute, value, at }: &Blamed| {
            let version = &history.versions[*at];
            let fields = json!({
                "address": address.instance_text(), "deposed": address.deposed(), "attribute": attribute, "value": value, "version_id": version.id,
                "serial": version.header.serial, "time": version.time, "actor": history.author(*at),
                "origin": if history.is_edge(*at) { "at_or_before" } else { "changed" }, "sensitive_paths": value.secret_paths(attribute),
            });
            rows::of_state(&history.state, rows::with_provenance(fields, &history.provenance(*at)))
        };
        let all = instances.iter().flat_map(|(address, blamed)| blamed.iter().map(move |found| row(address, found)));
        context.emit(
            || Ok(Document::of(List::of("attributes", &COLUMNS, all)?)),
            |screen| {
                instances.iter().for_each(|(address, blamed)| show(screen, &history, address, blamed));
                Ok(())
            },
        )?;
        Ok(Exit::Done)
    }
}

/// Grouped by version, newest first: what changed last is what an investigator wants first.
fn show(screen: &mut Screen, history: &History, address: &Address, blamed: &[Blamed]) {
    screen.gap();
    screen.line(2, &[(BOLD, address.as_str())]);
    let oldest = blamed.iter().map(|found| found.at).min();
    let mut shown: Vec<&Blamed> =
        blamed.iter().filter(|found| !found.value.is_empty() || Some(found.at) != oldest).collect();
    shown.sort_by_key(|found| std::cmp::Reverse(found.at));
    for group in shown.chunk_by(|a, b| a.at == b.at) {
        screen.gap();
        screen.version(if history.is_edge(group[0].at) { "at or before " } else { "" }, history, group[0].at);
        screen.attributes(group.iter().map(|found| (&found.attribute, &found.value)));
    }
    if shown.len() < blamed.len() {
        screen.line(
            0,
            &[(
                DIM,
                &format!(
                    "Not shown: {} from the start; JSON has them.",
                    count(blamed.len() - shown.len(), "empty attribute")
                ),
            )],
        );
    }
}
