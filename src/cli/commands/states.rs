use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{Context, Exit};
use crate::history::Catalogue;
use crate::render::{Document, RowList, rows};
use crate::store::{Access, State, Status, Version, current_version};
use crate::text::count;
use crate::time::{Time, describe_duration, parse_age};

const COLUMNS: [&str; 11] =
    ["state", "state_id", "source", "versions", "resources", "status", "first", "last", "gaps", "last_ingest", "stale"];

/// List the states in the database, with their span, gaps and last ingest
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist states
  tfhist states --stale 2d    # exits 1 if an ingest has stopped")]
pub struct States {
    /// List only the states that were last ingested longer ago than this, and exit 1 if there are any
    #[arg(long, value_name = "AGE", value_parser = age)]
    stale: Option<i64>,
}

fn age(text: &str) -> Result<i64, &'static str> {
    parse_age(text).ok_or("give an age such as 90m, 12h or 3d")
}

impl States {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.open(Access::Read)?;
        let (catalogue, now) = (Catalogue::new(&store), Time::now());
        let is_stale = |state: &State| self.stale.map(|age| state.last_ingest.is_none_or(|last| now - last > age));
        let all = catalogue.select(&context.states)?;
        let listed = all
            .iter()
            .filter(|state| is_stale(state) != Some(false))
            .map(|state| Ok((state, store.versions(state.row)?)));
        let listed: Vec<(&State, Vec<Version>)> = listed.collect::<Result<_>>()?;
        let gaps = |versions: &[Version]| versions.iter().filter(|version| version.after_gap).count();
        let row = |(state, versions): &(&State, Vec<Version>)| {
            let fields = json!({
                "source": store.origins(state.row)?.first().map(|origin| origin.spec.url.clone()), "key": state.key, "versions": versions.len(),
                "resources": upto_current(versions).iter().rfind(|version| version.is_readable()).map(|version| version.resources),
                "status": status(versions), "first": versions.first().map(|first| first.time),
                "last": versions.last().map(|last| last.time), "gaps": gaps(versions), "last_ingest": state.last_ingest, "stale": is_stale(state),
            });
            Ok(json!(rows::of_state(state, fields)))
        };
        let document =
            || Ok(Document::of(RowList::of("states", &COLUMNS, listed.iter().map(row).collect::<Result<Vec<_>>>()?)?));
        context.emit(document, |screen| {
            let time =
                |version: Option<&Version>| version.map_or(String::new(), |version| version.time.display(context.zone));
            let row = |(state, versions): &(&State, Vec<Version>)| {
                let status = status(versions).filter(|status| *status != Status::Ok);
                let status = status.map_or(String::new(), |status| format!(" ({status})"));
                let ingested =
                    state.last_ingest.map_or("never".into(), |last| describe_duration((now - last).max(1000)) + " ago");
                let name = catalogue.selector(state).to_owned() + &status;
                vec![
                    name,
                    versions.len().to_string(),
                    time(versions.first()),
                    time(versions.last()),
                    gaps(versions).to_string(),
                    ingested,
                ]
            };
            match (listed.is_empty(), self.stale) {
                (false, _) => screen.table(
                    &["STATE", "VERSIONS", "FIRST", "LAST", "GAPS", "INGESTED"],
                    listed.iter().map(row).collect(),
                ),
                (true, Some(_)) if !all.is_empty() => {
                    screen.say(format!("No state is stale; checked {}.", count(all.len(), "state")))
                }
                (true, _) => screen.say("The database holds no state."),
            }
            Ok(())
        })?;
        Ok(Exit::wrong_if(self.stale.is_some() && (!listed.is_empty() || all.is_empty())))
    }
}

/// Without the newest versions, if those were deleted from the source.
fn upto_current(versions: &[Version]) -> &[Version] {
    &versions[..current_version(versions).map_or(versions.len(), |current| current + 1)]
}

fn status(versions: &[Version]) -> Option<Status> {
    versions.last()?;
    Some(current_version(versions).map_or(Status::Missing, |current| versions[current].status))
}
