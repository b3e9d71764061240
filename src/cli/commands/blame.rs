use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::flags::{self, Sensitive};
use crate::cli::screen::{BOLD, DIM, Screen};
use crate::cli::{Context, Exit};
use crate::history::{Blamed, Catalogue, History, Links, RecordedDrift, Upstream};
use crate::report::{Document, List, rows};
use crate::store::Access;
use crate::terraform::{Address, AddressPattern, Path};
use crate::text::count;

const COLUMNS: [&str; 10] =
    ["state", "state_id", "address", "attribute", "value", "version_id", "serial", "time", "actor", "origin"];

/// Show, for each attribute, the version, time and actor that last changed it
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist blame aws_eks_cluster.main
  tfhist blame aws_security_group.web ingress --at 30d")]
pub struct Blame {
    /// A resource, an instance, a module or output.NAME, which may use *; or a resource's id or ARN
    #[arg(value_parser = flags::address)]
    pub address: AddressPattern,
    /// A path such as vpc_config[0].subnet_ids; it covers everything below it
    #[arg(value_parser = flags::attribute)]
    attribute: Option<Path>,
    /// A serial, a version id, a time, an age or `latest`; `latest~2` is two before the latest
    #[arg(long, value_name = "VERSION", default_value = "latest")]
    at: String,
    #[command(flatten)]
    sensitive: Sensitive,
}

struct Line<'a> {
    blamed: Blamed<'a>,
    /// The outputs of other states that the value came from.
    came_from: Vec<Upstream>,
    /// The calls that made the change, if its version only recorded it.
    drift: Vec<&'a RecordedDrift>,
}

impl Blame {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key) = (context.open(Access::Read)?, self.sensitive.seal_key(context)?);
        let catalogue = Catalogue::new(&store);
        let history = catalogue.holder(&context.states, &self.address, &self.at, context.zone)?;
        let at = context.readable_version(&history, &self.at)?;
        let (links, mut revealer) = (Links::new(&catalogue), self.sensitive.revealer(&history, &seal_key)?);
        let mut instances = Vec::new();
        let objects = history.present(Some(&self.address), at)?;
        if let Some(attribute) = &self.attribute {
            history.check_attribute(&history.whole_stays(&objects), attribute)?;
        }
        let recorded_drift = history.recorded_drift(&objects, at)?;
        for object in objects {
            let mut lines = Vec::new();
            for mut found in catalogue.blame(&history, &object, at)? {
                if self.attribute.as_ref().is_some_and(|attribute| !attribute.overlaps(&found.attribute)) {
                    continue;
                }
                let came_from = links.came_from_as_blamed(&object.address, &found)?;
                if let Some(revealer) = &mut revealer {
                    revealer.reveal(&mut found.value, &object.address, at)?;
                }
                let is_here = found.history.state.row == history.state.row;
                let of_object = recorded_drift.get(&object.address).into_iter().flatten();
                let drift = of_object
                    .filter(|drift| is_here && drift.at == found.at && drift.attribute.overlaps(&found.attribute))
                    .collect();
                lines.push(Line { blamed: found, came_from, drift });
            }
            instances.push((object.address, lines));
        }
        let all = instances.iter().flat_map(|(address, lines)| lines.iter().map(|line| row(&history, address, line)));
        context.emit(
            || Ok(Document::of(List::of("attributes", &COLUMNS, all)?)),
            |screen| {
                instances.iter().for_each(|(address, lines)| show(screen, &history, address, lines));
                Ok(())
            },
        )?;
        Ok(Exit::Done)
    }
}

fn row(asked: &History, address: &Address, Line { blamed, came_from, drift }: &Line) -> serde_json::Value {
    let Blamed { attribute, value, history, at } = blamed;
    let version = &history.versions[*at];
    let fields = json!({
        "address": address.instance_text(), "deposed": address.deposed(), "attribute": attribute, "value": value, "version_id": version.id,
        "serial": version.header.serial, "time": version.time, "actor": history.author(*at),
        "origin": if history.is_edge(*at) { "at_or_before" } else { "changed" }, "sensitive_paths": value.secret_paths(attribute),
        "version_state": history.state.name(), "version_state_id": history.state.url, "came_from": came_from,
        "outside_calls": drift.iter().map(|drift| call_row(drift)).collect::<Vec<_>>(),
    });
    rows::of_state(&asked.state, rows::with_provenance(fields, &history.provenance(*at)))
}

fn call_row(RecordedDrift { attribute, call, .. }: &RecordedDrift) -> serde_json::Value {
    json!({
        "attribute": attribute, "time": call.time, "actor": call.actor, "principal": call.principal,
        "event_id": call.id, "event_name": call.name,
    })
}

/// Once for each call, since one call often changes several attributes.
fn show_drift(screen: &mut Screen, lines: &[&Line]) {
    let mut shown = BTreeSet::new();
    for drift in lines.iter().flat_map(|line| &line.drift) {
        let RecordedDrift { attribute, call, .. } = drift;
        if !shown.insert(&call.id) {
            continue;
        }
        let part = if drift.is_entry_of_set { "an entry of " } else { "" };
        let text = format!(
            "{} changed {part}{attribute} {}, with {} at {}. This version only recorded that change.",
            call.caller(),
            call.agent.means(),
            call.name,
            screen.time(call.time)
        );
        screen.aside(4, &text);
    }
}

/// Grouped by version, newest first: what changed last is what an investigator wants first.
fn show(screen: &mut Screen, asked: &History, address: &Address, lines: &[Line]) {
    screen.gap();
    screen.line(2, &[(BOLD, address.as_str())]);
    let age = |Line { blamed: found, .. }: &Line| {
        let is_here = found.history.state.row == asked.state.row;
        (is_here, (!is_here).then(|| found.history.versions[found.at].time), found.history.state.row, found.at)
    };
    let oldest = lines.iter().map(age).min();
    let mut shown: Vec<&Line> =
        lines.iter().filter(|line| !line.blamed.value.is_empty() || Some(age(line)) != oldest).collect();
    shown.sort_by_key(|line| std::cmp::Reverse(age(line)));
    for group in shown.chunk_by(|a, b| age(a) == age(b)) {
        let Blamed { history, at, .. } = &group[0].blamed;
        screen.gap();
        if history.state.row != asked.state.row {
            screen.aside(0, &format!("In {}, before the resource moved:", history.unique_name()));
        }
        screen.version(if history.is_edge(*at) { "at or before " } else { "" }, history, *at);
        screen.attributes(group.iter().map(|line| (&line.blamed.attribute, &line.blamed.value)));
        show_drift(screen, group);
        screen.came_from(4, group.iter().map(|line| (&line.blamed.attribute, &line.came_from[..])));
    }
    if shown.len() < lines.len() {
        let hidden = count(lines.len() - shown.len(), "attribute");
        screen.line(0, &[(DIM, &format!("Not shown: {hidden} that never had a value; JSON has them."))]);
    }
}
