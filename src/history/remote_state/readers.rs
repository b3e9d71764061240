//! The states that read the outputs which a version changed.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::links::{Links, outputs_of, versions_of_run};
use super::upstream::outputs_followed;
use crate::diff::Change;
use crate::history::versions::History;
use crate::sorting::Sorting;
use crate::store::{Object, Position};
use crate::terraform::{Address, Mode, Path, Value};
use crate::time::{SECOND, Time};

/// One `terraform_remote_state`, and what it made of one output's new value.
#[derive(Serialize)]
pub struct Reader {
    pub output: Address,
    pub reader_state: String,
    pub reader_state_id: String,
    pub through: Address,
    /// The first version of the reader that has the new value, if one has.
    pub read_in_version_id: Option<String>,
    #[serde(skip)]
    pub read_in_short_id: String,
    pub read_at: Option<Time>,
    /// What changed with it in that run.
    pub used_by: BTreeSet<Address>,
}

impl Links<'_, '_> {
    /// For the values that the outputs among `addresses` have in the version at `at`, which they got after `since`.
    pub fn readers<'x>(
        &self,
        history: &History,
        since: Time,
        at: Position,
        addresses: impl IntoIterator<Item = &'x Address>,
    ) -> Result<Vec<Reader>> {
        let outputs: BTreeSet<&Address> =
            addresses.into_iter().filter(|address| address.mode() == Mode::Output).collect();
        let mut readers = Vec::new();
        if outputs.is_empty() {
            return Ok(readers);
        }
        for (row, data_source) in self.data_sources_reading(&history.state)? {
            let reader = self.catalogue.shared_history(row)?;
            for output in &outputs {
                let held = history.instance_at(output, at)?;
                let value = held.as_ref().and_then(|held| held.attributes.get("value"));
                readers.push(self.reader(&reader, &data_source, output, value, since)?);
            }
        }
        readers.order_by(|a, b| (&a.output, &a.reader_state).cmp(&(&b.output, &b.reader_state)));
        Ok(readers)
    }

    fn reader(
        &self,
        history: &History,
        data_source: &Object,
        output: &Address,
        value: Option<&Value>,
        since: Time,
    ) -> Result<Reader> {
        let mut read_in = None;
        // S3's times have whole seconds.
        for (at, _) in history.tenure(data_source)?.iter().filter(|(at, _)| history.versions[*at].time > since - SECOND)
        {
            let Some(held) = history.instance(data_source, *at)? else { continue };
            if history.differ().equivalent(outputs_of(&held).get(output.name()), value) {
                read_in = Some(*at);
                break;
            }
        }
        Ok(Reader {
            output: output.clone(),
            reader_state: history.state.name().to_owned(),
            reader_state_id: history.state.url.clone(),
            through: data_source.address.clone(),
            read_in_version_id: read_in.map(|at| history.versions[at].id.clone()),
            read_in_short_id: read_in.map(|at| history.short_id(at)).unwrap_or_default(),
            read_at: read_in.map(|at| history.versions[at].time),
            used_by: read_in.map(|at| self.users(history, at, data_source, output)).transpose()?.unwrap_or_default(),
        })
    }

    fn users(
        &self,
        history: &History,
        read_in: Position,
        data_source: &Object,
        output: &Address,
    ) -> Result<BTreeSet<Address>> {
        let mut users = BTreeSet::new();
        for at in read_in.through(versions_of_run(history, read_in).1) {
            let readings = self.readings(history, at)?;
            let follows_it = |change: &Change| {
                let followed = outputs_followed(&readings, &change.address, &change.edit);
                followed
                    .iter()
                    .any(|found| found.reading.object.row == data_source.row && found.output == output.name())
            };
            for change in history.changes_at(at)? {
                if change.edit.noise || change.address.mode() == Mode::Data || users.contains(&change.address) {
                    continue;
                }
                let address = change.address.clone();
                if history.spelled_out(change, history.previous(at), at, &Path::default())?.iter().any(follows_it) {
                    users.insert(address);
                }
            }
        }
        Ok(users)
    }
}
