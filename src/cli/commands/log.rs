use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use foldhash::HashSet;

use crate::cli::comparison::{Comparison, Wanted};
use crate::cli::flags::{self, Limit, PeriodFlags};
use crate::cli::log_view::{Entry, LogView};
use crate::cli::outside_calls::OutsideCalls;
use crate::cli::screen::{DIM, Screen};
use crate::cli::{Context, Exit};
use crate::correlate::{Position, Run, RunIndex};
use crate::evidence::Event;
use crate::history::{Catalogue, History, Links};
use crate::report::{Document, List, rows};
use crate::source::capabilities_of;
use crate::store::{Access, Writer};
use crate::terraform::{Address, AddressPattern, Operation, Path};
use crate::text::{count, some_of, wildcard_match};
use crate::time::{Period, Time};

/// What `--actor` calls a writer who is not known.
const UNKNOWN: &str = "unknown";

/// List the versions of every state, newest first: who wrote them and what they changed
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist log --since 14:00 --until 14:10 -p
  tfhist log --actor ci --address module.network
  tfhist log --actor unknown --since 30d

+1 ~2 -3 counts the resources that were added, changed and removed. A line that starts with - is a run that wrote no
version. With a period, --actor or --address, the CloudTrail calls outside Terraform are listed too.")]
pub struct Log {
    /// Only runs by this actor: a part of the name, a pattern with *, or `unknown`
    #[arg(long, value_name = "WHO")]
    actor: Option<String>,
    /// Only runs that concern this resource or module
    #[arg(long, value_parser = flags::address)]
    pub address: Option<AddressPattern>,
    /// Show each version's changes, attribute by attribute
    #[arg(long, short)]
    patch: bool,
    /// Also list, one by one, the versions that changed no resource or output
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
}

/// What the filters let through, in all states.
#[derive(Default)]
struct Selection<'a> {
    items: Vec<Item>,
    read: Vec<(History<'a>, Vec<Run>)>,
    /// The versions with no known writer that fit every filter but `--actor`.
    unknown_writers: usize,
    /// Those of them that the actor may have written.
    doubtful: usize,
}

/// A version, or a run that wrote none.
struct Item {
    /// Never falls within a state, so that sorting by it keeps the bucket's order.
    order: Time,
    state: usize,
    run: RunIndex,
    at: Option<usize>,
}

impl Log {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, period) = (context.open(Access::Read)?, self.period.resolve(context)?);
        let catalogue = Catalogue::new(&store);
        let states = catalogue.holding(&context.states, self.address.as_ref())?;
        let mut selection = Selection::default();
        for state in &states {
            if store.has_activity_in(state.row, period)? {
                self.select(catalogue.history(state)?, period, &mut selection)?;
            }
        }
        self.warn_of_unknown_writers(context, &selection);
        let Selection { mut items, read, unknown_writers, .. } = selection;
        items.sort_by_key(|item| item.order);
        let mut versions: Vec<usize> = (0..items.len()).filter(|index| items[*index].at.is_some()).collect();
        let listed = versions.len();
        self.limit.apply(context, &mut versions, "versions");
        items.drain(..if versions.len() < listed { versions.first().copied().unwrap_or(items.len()) } else { 0 });
        items.reverse();
        let mut entries = Vec::new();
        for group in items.chunk_by(|a, b| (a.state, a.run) == (b.state, b.run)) {
            let (history, runs) = &read[group[0].state];
            let versions = group.iter().filter_map(|item| item.at).collect();
            entries.push(Entry { history, run: &runs[group[0].run.0], versions });
        }
        let mut remedies = BTreeSet::new();
        for Entry { history, versions, .. } in &entries {
            if versions.iter().any(|at| history.versions[*at].writer.actor.is_none()) {
                remedies.insert(capabilities_of(&history.state.url).on_unknown_writers);
            }
        }
        let links = Links::new(&catalogue);
        let patch = self.patch.then_some(Wanted { address: self.address.as_ref(), with_noise: false });
        let has_events = store.has_events_in(period)?;
        let mut calls = None;
        // Matching the calls costs about as much as a diagnosis, which a plain list of versions should not.
        if has_events && self.is_narrowed(period) {
            let is_by_actor = |call: &Event| self.is_actor(Some(&call.actor)) || self.is_actor(Some(&call.principal));
            calls = Some(OutsideCalls::find(&catalogue, &states, self.address.as_ref(), period, is_by_actor)?);
        }
        context.emit(
            || {
                document(&entries, &links, patch)?
                    .field("unknown_writers", unknown_writers)?
                    .field("outside_calls", calls.as_ref().map(OutsideCalls::rows))
            },
            |screen| {
                LogView {
                    links: &links,
                    patch,
                    address: self.address.as_ref(),
                    folds: !self.all,
                    names_states: states.len() > 1,
                }
                .show(screen, &entries)?;
                if entries.is_empty() {
                    screen.paragraph(0, &self.nothing_fits(screen, &read, period));
                } else {
                    self.show_unknown_writers(screen, unknown_writers, listed, &remedies);
                }
                if let Some(calls) = &calls {
                    calls.show(screen, &catalogue, states.len() > 1);
                } else if has_events {
                    let text = "With --since, --actor or --address, this also lists the calls outside Terraform.";
                    screen.gap();
                    screen.line(0, &[(DIM, text)]);
                }
                Ok(())
            },
        )?;
        Ok(Exit::Done)
    }

    fn is_narrowed(&self, period: Period) -> bool {
        period.since.is_some() || period.until.is_some() || self.actor.is_some() || self.address.is_some()
    }

    fn show_unknown_writers(&self, screen: &mut Screen, unknown: usize, listed: usize, remedies: &BTreeSet<&str>) {
        if unknown == 0 || !self.actor.as_deref().is_none_or(is_unknown) {
            return;
        }
        let versions = match self.actor {
            Some(_) => count(unknown, "version"),
            None => format!("{unknown} of {}", count(listed, "version")),
        };
        let remedy = Vec::from_iter(remedies.iter().copied()).join(" ");
        screen.gap();
        screen.line(0, &[(DIM, &format!("The writer is unknown for {versions}. {remedy}"))]);
    }

    fn warn_of_unknown_writers(&self, context: &Context, selection: &Selection) {
        if selection.unknown_writers == 0 || self.actor.as_deref().is_none_or(is_unknown) {
            return;
        }
        let locks = match selection.doubtful {
            0 => String::new(),
            doubtful => format!(" This actor held a lock at the time of {doubtful} of them."),
        };
        context.warn(format!(
            "the writer is unknown for {}, which this list leaves out.{locks} `tfhist log --actor unknown` lists them",
            count(selection.unknown_writers, "version")
        ));
    }

    fn nothing_fits(&self, screen: &Screen, read: &[(History, Vec<Run>)], period: Period) -> String {
        let since = period.since.map_or(String::new(), |since| format!(" from {}", screen.time(since)));
        let until = period.until.map_or(String::new(), |until| format!(" until {}", screen.time(until)));
        let nothing = format!("No version fits{since}{until}.");
        let versions = read.iter().flat_map(|(history, _)| &history.versions);
        let actors: BTreeSet<&String> = versions.filter_map(|version| version.writer.actor.as_ref()).collect();
        if self.actor.is_none() || actors.is_empty() {
            return nothing;
        }
        format!("{nothing} Versions were written by {}.", some_of(actors, 10))
    }

    fn is_actor(&self, name: Option<&str>) -> bool {
        let Some(wanted) = &self.actor else { return true };
        name.is_some_and(|name| wildcard_match(&format!("*{}*", wanted.to_lowercase()), &name.to_lowercase()))
    }

    fn fits_writer(&self, writer: &Writer) -> bool {
        let names = [&writer.actor, &writer.principal, &writer.provenance.triggered_by];
        let wants_unknown = self.actor.as_deref().is_some_and(is_unknown);
        (wants_unknown && writer.actor.is_none()) || names.into_iter().any(|name| self.is_actor(name.as_deref()))
    }

    fn fits_runner(&self, run: &Run) -> bool {
        let names = [run.actor(), run.provenance.triggered_by.as_deref()];
        let wants_unknown = self.actor.as_deref().is_some_and(is_unknown);
        (wants_unknown && run.actor().is_none()) || names.into_iter().any(|name| self.is_actor(name))
    }

    fn select<'a>(&self, history: History<'a>, period: Period, selection: &mut Selection<'a>) -> Result<()> {
        let (runs, mut touched, mut tried) = (history.runs_in_outline()?, HashSet::default(), HashSet::default());
        if let Some(pattern) = &self.address {
            let (entries, stays) = history.trace(&history.objects(Some(pattern))?, &Path::default(), false)?;
            touched.extend(entries.iter().map(|entry| entry.at));
            let names: HashSet<&Address> = stays.iter().map(|stay| &stay.object.address).collect();
            let indexes = runs.iter().map(|(index, _)| index);
            tried.extend(indexes.filter(|index| runs.has_step_for(*index, |address| names.contains(address))));
        }
        let state = selection.read.len();
        let mut order = Time(i64::MIN);
        let is_notable = |run: &Run| {
            run.wrote.is_empty()
                && (run.has_evidence() || run.operation().is_some_and(|operation| *operation != Operation::Plan))
        };
        let mut idle = runs.iter().filter(|(_, run)| is_notable(run)).peekable();
        for at in 0..=history.versions.len() {
            while let Some((index, run)) = idle.next_if(|(_, run)| run.base.is_none_or(|base| base.0 < at)) {
                order = order.max(run.started);
                let is_about_address = self.address.is_none() || tried.contains(&index);
                if period.contains(run.started) && is_about_address && self.fits_runner(run) {
                    selection.items.push(Item { order, state, run: index, at: None });
                }
            }
            let Some(version) = history.versions.get(at) else { break };
            order = order.max(version.time);
            if !period.contains(version.time) || (self.address.is_some() && !touched.contains(&at)) {
                continue;
            }
            let writer = &version.writer;
            if writer.actor.is_none() {
                selection.unknown_writers += 1;
                selection.doubtful += usize::from(writer.candidates.iter().any(|name| self.is_actor(Some(name))));
            }
            if self.fits_writer(writer) {
                selection.items.push(Item { order, state, run: runs.index_of(Position(at)), at: Some(at) });
            }
        }
        drop(idle);
        selection.read.push((history, runs.all));
        Ok(())
    }
}

fn is_unknown(actor: &str) -> bool {
    actor.eq_ignore_ascii_case(UNKNOWN)
}

fn document(entries: &[Entry], links: &Links, patch: Option<Wanted>) -> Result<Document> {
    let mut versions = List::new("versions", &rows::VERSION_COLUMNS);
    let mut runs = List::new("runs", &rows::RUN_COLUMNS);
    let mut changes = List::new("changes", &rows::CHANGE_COLUMNS);
    let (mut readers, mut unrecorded) = (Vec::new(), Vec::new());
    for Entry { history, run, versions: listed } in entries {
        runs.push(rows::run(history, run))?;
        let addresses = history.unrecorded_by(run)?;
        if !addresses.is_empty() {
            let mut row = rows::run(history, run);
            row["addresses"] = serde_json::to_value(addresses)?;
            unrecorded.push(row);
        }
        for at in listed.iter().copied() {
            versions.push(rows::version(history, at)?)?;
            let changed = history.actions_at(at)?;
            readers.extend(rows::readers(
                history,
                at,
                &links.readers(history, history.versions[at].time, at, changed.keys())?,
            ));
            if let Some(wanted) = patch.filter(|_| history.versions[at].is_readable()) {
                Comparison::new(history, history.previous(at), at, wanted)?.add_rows(&mut changes, links, None)?;
            }
        }
    }
    let document = Document::of(versions).list(runs);
    let document = if patch.is_some() { document.list(changes) } else { document };
    document.field("readers", readers)?.field("unrecorded", unrecorded)
}
