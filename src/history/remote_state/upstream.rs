//! Follows a value back to the versions of the other states that set it.

use anyhow::Result;
use serde::Serialize;

use super::links::{Links, Reading, location, output_values, outputs_of};
use super::matching::{SameMove, Shift, SideAtoms, echo_of_change, echo_of_value, has_word};
use crate::diff::{Change, Edit};
use crate::evidence::Provenance;
use crate::history::blame::Blamed;
use crate::history::versions::History;
use crate::store::Position;
use crate::terraform::{Address, Path, Value};
use crate::time::{SECOND, Time};

/// States can read each other in a circle.
const LONGEST_CHAIN: usize = 5;

/// An output that a value came from.
#[derive(PartialEq, Serialize)]
pub struct Upstream {
    /// 1 for an output that the state read itself, 2 for one that the other state read, and so on.
    pub step: usize,
    /// The `terraform_remote_state` that read it.
    pub through: Address,
    pub output: Address,
    /// The other state's name; or its place, if the database does not have it.
    pub state: Option<String>,
    pub state_id: Option<String>,
    /// The version that set the output, if the database has it.
    #[serde(flatten)]
    pub version: SettingVersion,
    /// Whether the link rests on equal values alone.
    pub inferred: bool,
}

#[derive(Default, PartialEq, Serialize)]
pub struct SettingVersion {
    pub version_id: Option<String>,
    #[serde(skip)]
    pub short_id: String,
    pub time: Option<Time>,
    pub actor: Option<String>,
    /// The history starts there or has a gap, so the output may have been set earlier.
    pub at_or_before: bool,
    #[serde(flatten)]
    pub provenance: Provenance,
}

/// An output that a change follows.
pub(super) struct Followed<'r> {
    pub reading: &'r Reading,
    pub output: &'r str,
    echo: SameMove,
}

impl Links<'_, '_> {
    /// For an edit that the version at `at` made. Each output comes before those that it came from in turn.
    pub fn came_from(&self, history: &History, at: Position, address: &Address, edit: &Edit) -> Result<Vec<Upstream>> {
        let mut chain = Vec::new();
        if !edit.noise {
            let readings = self.readings(history, at)?;
            for followed in outputs_followed(&readings, address, edit) {
                let inferred = followed.reading.object.address != *address;
                self.climb(history, at, &followed, 1, inferred, &mut chain)?;
            }
        }
        Ok(chain)
    }

    /// For a change that the versions after `from`, up to `to`, made between them.
    pub fn came_from_between(
        &self,
        history: &History,
        from: Option<Position>,
        to: Position,
        change: &Change,
    ) -> Result<Vec<Upstream>> {
        let Change { address, edit, .. } = change;
        if !self.reads_other_states(history)? || edit.path.is_empty() {
            return Ok(Vec::new());
        }
        let Some(object) = history.object_at(address)? else { return Ok(Vec::new()) };
        let mut steps = history.changes(&object, &edit.path, false)?;
        steps.retain(|step| Some(step.at) > from && step.at <= to && step.change.edit.path.overlaps(&edit.path));
        match steps.pop() {
            Some(last) if last.change.edit.path == edit.path => {
                self.came_from(history, last.at, address, &last.change.edit)
            }
            Some(last) => self.came_from(history, last.at, address, edit),
            None => Ok(Vec::new()),
        }
    }

    /// For an attribute of `address`, as of the version that set it.
    pub fn came_from_as_blamed(&self, address: &Address, blamed: &Blamed) -> Result<Vec<Upstream>> {
        let Blamed { attribute, value, history, at, .. } = blamed;
        if !self.reads_other_states(history)? {
            return Ok(Vec::new());
        }
        let earlier =
            history.previous(*at).map(|previous| history.instance_at(address, previous)).transpose()?.flatten();
        let before = earlier.and_then(|earlier| earlier.attributes.at(&attribute.0));
        let edit = Edit { path: attribute.clone(), before, after: Some(value.clone()), noise: false };
        self.came_from(history, *at, address, &edit)
    }

    fn climb(
        &self,
        history: &History,
        at: Position,
        followed: &Followed,
        step: usize,
        inferred: bool,
        chain: &mut Vec<Upstream>,
    ) -> Result<()> {
        let Followed { reading, output, echo } = followed;
        let mut link = Upstream {
            step,
            through: reading.object.address.clone(),
            output: Address::output(output),
            state: location(&reading.now).map(|location| location.url()),
            state_id: None,
            version: SettingVersion::default(),
            inferred,
        };
        let Some(row) = self.producer(history.state.row, &reading.now)? else {
            chain.push(link);
            return Ok(());
        };
        let producer = self.catalogue.shared_history(row)?;
        link.state = Some(producer.state.name().to_owned());
        link.state_id = Some(producer.state.url.clone());
        let Some((set_in, edit)) = last_setting(&producer, output, echo, time_of_reading(history, reading, at)?)?
        else {
            chain.push(link);
            return Ok(());
        };
        link.version = SettingVersion {
            version_id: Some(producer.versions[set_in].id.clone()),
            short_id: producer.short_id(set_in),
            time: Some(producer.versions[set_in].time),
            actor: producer.author(set_in).map(str::to_owned),
            at_or_before: producer.versions[set_in].after_gap || (set_in == Position::FIRST && producer.starts_late()),
            provenance: producer.provenance(set_in),
        };
        let address = link.output.clone();
        chain.push(link);
        if step < LONGEST_CHAIN {
            let readings = self.readings(&producer, set_in)?;
            for further in outputs_followed(&readings, &address, &edit) {
                if is_part_of(further.echo.atom(), echo.atom()) {
                    self.climb(&producer, set_in, &further, step + 1, true, chain)?;
                }
            }
        }
        Ok(())
    }
}

fn is_part_of(part: &Value, whole: &Value) -> bool {
    match (part.scalar_text(), whole.scalar_text()) {
        (Some(part), Some(whole)) => has_word(whole, part),
        _ => part == whole,
    }
}

/// The outputs that changed together with the attribute or, if none did, those that had its new value.
pub(super) fn outputs_followed<'r>(readings: &'r [Reading], address: &Address, edit: &Edit) -> Vec<Followed<'r>> {
    if readings.is_empty() {
        return Vec::new();
    }
    let null = Value::Null;
    let [before, after] = [&edit.before, &edit.after].map(|side| side.as_ref().unwrap_or(&null));
    if address.kind() == "terraform_remote_state" {
        let reading = readings.iter().find(|reading| reading.object.address == *address);
        return reading
            .and_then(|reading| own_output(reading, &edit.path, Shift { before, after }))
            .into_iter()
            .collect();
    }
    let (before, after) = (SideAtoms::of(before), SideAtoms::of(after));
    let (mut changed_together, mut same_value) = (Vec::new(), Vec::new());
    for reading in readings {
        for (output, value) in outputs_of(&reading.now).entries() {
            let earlier = reading.before.as_ref().and_then(|before| outputs_of(before).get(output)).unwrap_or(&null);
            if let Some(echo) = echo_of_change(&before, &after, Shift { before: earlier, after: value }) {
                changed_together.push(Followed { reading, output, echo });
            } else if let Some(echo) = echo_of_value(&before, &after, value) {
                same_value.push(Followed { reading, output, echo });
            }
        }
    }
    if changed_together.is_empty() { same_value } else { changed_together }
}

/// A change to the data source itself names its output.
fn own_output<'r>(reading: &'r Reading, path: &Path, shift: Shift) -> Option<Followed<'r>> {
    let name = path.keys().nth(1).filter(|_| path.root() == Some("outputs"))?;
    let (output, _) = outputs_of(&reading.now).entries().find(|(output, _)| *output == name)?;
    Some(Followed { reading, output, echo: SameMove::of(shift)? })
}

/// When the data source got the content that it has at `at`.
fn time_of_reading(history: &History, reading: &Reading, at: Position) -> Result<Time> {
    let tenure = history.tenure(&reading.object)?;
    let since = tenure.iter().map(|(from, _)| *from).rfind(|from| *from <= at).unwrap_or(at);
    Ok(history.versions[since].time)
}

/// The last version up to `time` in which the output did what `echo` says, and its change there.
fn last_setting(producer: &History, output: &str, echo: &SameMove, time: Time) -> Result<Option<(Position, Edit)>> {
    let mut found = None;
    let mut before = Value::Null;
    for (at, value) in output_values(producer, output)? {
        // S3's times have whole seconds.
        if producer.versions[at].time >= time + SECOND {
            break;
        }
        if echo.is_shown_by(&value) && !echo.is_shown_by(&before) {
            let path = Path::default().key("value");
            found = Some((at, Edit { path, before: Some(before), after: Some(value.clone()), noise: false }));
        }
        before = value;
    }
    Ok(found)
}
