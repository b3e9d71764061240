use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use foldhash::HashSet;

use crate::cli::flags::{self, Limit, PeriodFlags};
use crate::cli::screen::{BOLD, DIM, PLAIN, RED, Screen, YELLOW};
use crate::cli::{Context, Exit};
use crate::correlate::{Position, Run, RunIndex};
use crate::evidence::Outcome;
use crate::history::{Catalogue, History};
use crate::report::{Document, List, rows};
use crate::store::Access;
use crate::terraform::{Address, AddressPattern, Operation, Path};
use crate::text::{count, shorten, some_of, wildcard_match};
use crate::time::{Period, Time};

/// List versions, newest first, grouped by run: who wrote them and how much changed
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist log --since 7d
  tfhist log --actor ci --address module.network

A line that starts with - is a run that wrote no version.")]
pub struct Log {
    /// Only runs by this actor: a part of the name, or a pattern with *
    #[arg(long, value_name = "WHO")]
    actor: Option<String>,
    /// Only runs that concern this resource or module
    #[arg(long, value_parser = flags::address)]
    address: Option<AddressPattern>,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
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
        let (mut read, mut items) = (Vec::new(), Vec::new());
        for state in &states {
            if store.has_activity_in(state.row, period)? {
                let history = catalogue.history(state)?;
                let runs = self.select(context, &history, period, read.len(), &mut items)?;
                read.push((history, runs));
            }
        }
        items.sort_by_key(|item| item.order);
        let mut versions: Vec<usize> = (0..items.len()).filter(|index| items[*index].at.is_some()).collect();
        let listed = versions.len();
        self.limit.apply(context, &mut versions, "versions");
        items.drain(..if versions.len() < listed { versions.first().copied().unwrap_or(items.len()) } else { 0 });
        items.reverse();
        let groups = || {
            items
                .chunk_by(|a, b| (a.state, a.run) == (b.state, b.run))
                .map(|group| (&read[group[0].state].0, &read[group[0].state].1[group[0].run.0], group))
        };
        let document = || {
            let versions = items.iter().filter_map(|item| Some(rows::version(&read[item.state].0, item.at?)));
            let runs = List::of("runs", &rows::RUN_COLUMNS, groups().map(|(history, run, _)| rows::run(history, run)))?;
            Ok(Document::of(List::of("versions", &rows::VERSION_COLUMNS, versions)?).list(runs))
        };
        context.emit(document, |screen| {
            let mut shown_state = None;
            for (history, run, group) in groups() {
                if states.len() > 1 && shown_state.replace(group[0].state) != Some(group[0].state) {
                    screen.gap();
                    screen.line(0, &[(BOLD, catalogue.selector(&history.state))]);
                }
                show_run(screen, history, run, group);
            }
            if items.is_empty() {
                let actors = read
                    .iter()
                    .flat_map(|(history, _)| &history.versions)
                    .filter_map(|version| version.writer.actor.as_ref());
                let actors: BTreeSet<&String> = actors.filter(|_| self.actor.is_some()).collect();
                let known = if actors.is_empty() {
                    String::new()
                } else {
                    format!(" Versions were written by {}.", some_of(actors, 10))
                };
                screen.paragraph(0, &format!("No version fits.{known}"));
            }
            Ok(())
        })?;
        Ok(Exit::Done)
    }

    fn select(
        &self,
        context: &Context,
        history: &History,
        period: Period,
        state: usize,
        items: &mut Vec<Item>,
    ) -> Result<Vec<Run>> {
        let (runs, mut touched, mut tried) = (history.runs_in_outline()?, HashSet::default(), HashSet::default());
        if let Some(pattern) = &self.address {
            let (entries, stays) = history.trace(&history.objects(Some(pattern))?, &Path::default(), false)?;
            touched.extend(entries.iter().map(|entry| entry.at));
            let names: HashSet<&Address> = stays.iter().map(|stay| &stay.object.address).collect();
            let indexes = runs.iter().map(|(index, _)| index);
            tried.extend(indexes.filter(|index| runs.has_step_for(*index, |address| names.contains(address))));
        }
        let is_actor = |actor: Option<&str>| {
            let fits = |wanted: &String| {
                wildcard_match(&format!("*{}*", wanted.to_lowercase()), &actor.unwrap_or_default().to_lowercase())
            };
            self.actor.as_ref().is_none_or(|wanted| actor.is_some() && fits(wanted))
        };
        let mut order = Time(i64::MIN);
        let mut add = |time: Time, run, at, fits: bool| {
            order = order.max(time);
            items.extend((fits && period.contains(time)).then_some(Item { order, state, run, at }));
        };
        let is_notable = |run: &Run| {
            run.wrote.is_empty()
                && (run.has_evidence() || run.operation().is_some_and(|operation| *operation != Operation::Plan))
        };
        let mut idle = runs.iter().filter(|(_, run)| is_notable(run)).peekable();
        for at in 0..=history.versions.len() {
            while let Some((index, run)) = idle.next_if(|(_, run)| run.base.is_none_or(|base| base.0 < at)) {
                add(
                    run.started,
                    index,
                    None,
                    (is_actor(run.actor()) || is_actor(run.provenance.triggered_by.as_deref()))
                        && (self.address.is_none() || tried.contains(&index)),
                );
            }
            if let Some(version) = history.versions.get(at) {
                let names = [&version.writer.actor, &version.writer.principal, &version.writer.provenance.triggered_by];
                let is_by_actor = names.into_iter().any(|name| is_actor(name.as_deref()));
                add(
                    version.time,
                    runs.index_of(Position(at)),
                    Some(at),
                    is_by_actor && (self.address.is_none() || touched.contains(&at)),
                );
            }
        }
        let doubtful = history.versions.iter().filter(|version| period.contains(version.time) && self.actor.is_some());
        let doubtful =
            doubtful.filter(|version| version.writer.candidates.iter().any(|name| is_actor(Some(name)))).count();
        if doubtful > 0 {
            context.warn(format!(
                "{}: left out {} that this actor only may have written",
                history.state.name(),
                count(doubtful, "version")
            ));
        }
        drop(idle);
        Ok(runs.all)
    }
}

fn show_run(screen: &mut Screen, history: &History, run: &Run, group: &[Item]) {
    let by = |operation: Option<&Operation>, actor: Option<&str>| {
        [operation.map(Operation::as_str), actor.map(|_| "by"), actor]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ")
    };
    for (index, item) in group.iter().enumerate() {
        let Some(at) = item.at else {
            let text = format!(
                "{:<8}  {:<10}  {}  {:<10}  {}",
                "-",
                "",
                screen.time(run.started),
                "no version",
                by(run.operation(), run.actor())
            );
            screen.line(10, &[(DIM, &text)]);
            continue;
        };
        let (version, writer) = (&history.versions[at], &history.versions[at].writer);
        let serial = version.header.serial.map_or(String::new(), |serial| format!("serial {serial}"));
        let counts = format!("+{} ~{} -{}", version.counts.added, version.counts.changed, version.counts.removed);
        let (style, what) = if version.is_readable() { (PLAIN, counts) } else { (RED, version.status.to_string()) };
        let who = match (&writer.actor, &writer.candidates[..]) {
            _ if index > 0 && writer.candidates.is_empty() => "the same run".into(),
            (Some(actor), _) => by(run.operation(), Some(actor)),
            (None, []) => {
                run.operation().map_or("writer unknown".into(), |operation| format!("{operation}, writer unknown"))
            }
            (None, candidates) => format!("perhaps by {}", candidates.join(" or ")),
        };
        let (id, middle) =
            (format!("{:<8}", history.short_id(at)), format!("  {serial:<10}  {}  ", screen.time(version.time)));
        screen.line(10, &[(YELLOW, &id), (PLAIN, &middle), (style, &format!("{what:<10}  ")), (PLAIN, &who)]);
        let gap = version.after_gap.then_some("follows a gap, so its changes may be older and not its writer's");
        version
            .detail
            .as_deref()
            .into_iter()
            .chain(gap)
            .chain(version.is_deleted_by_hand().then_some("was deleted from the source; only this database has it"))
            .for_each(|note| screen.line(10, &[(PLAIN, &" ".repeat(10)), (RED, note)]));
    }
    if let Some(failure) = run.log().and_then(|log| log.failures.first()) {
        screen.line(
            12,
            &[
                (PLAIN, &" ".repeat(10)),
                (RED, "failed: "),
                (PLAIN, &shorten(&failure.gist(), 2 * screen.value_limit())),
            ],
        );
    }
    if run.log().is_some_and(|log| log.fragment_of.is_some()) {
        let note = "its log is mixed with other commands' output, so it may not show every step";
        screen.line(12, &[(PLAIN, &" ".repeat(10)), (DIM, note)]);
    } else if run.log().is_some_and(|log| log.applied && log.outcome == Outcome::CutShort) {
        screen.line(
            12,
            &[(PLAIN, &" ".repeat(10)), (RED, "its log stops before the end: it was killed, or the log is cut")],
        );
    }
    let provenance = group[0].at.map_or(&run.provenance, |at| &history.versions[at].writer.provenance);
    provenance.in_words().iter().for_each(|words| screen.line(12, &[(PLAIN, &" ".repeat(10)), (PLAIN, words)]));
    provenance.pipeline.iter().for_each(|url| screen.command(&" ".repeat(10), url));
    run.sources().for_each(|source| screen.line(12, &[(PLAIN, &" ".repeat(10)), (DIM, source)]));
}
