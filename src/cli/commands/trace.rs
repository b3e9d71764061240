use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;

use crate::cli::args::Format;
use crate::cli::change_view::unfolded;
use crate::cli::flags::{self, Limit, PeriodFlags, Sensitive};
use crate::cli::trace_view::{Entry, Happening, Headings, Moved, Step, put_calls_before_outcomes, summary};
use crate::cli::{Context, Exit};
use crate::correlate::Position;
use crate::diff::{Action, Change};
use crate::history::{Catalogue, EventKind, Handover, History, Holding, Journey, Leg, Links, TracedChange};
use crate::report::{Document, List, rows};
use crate::secrets::seal::SealKey;
use crate::store::Access;
use crate::terraform::{Address, AddressPattern, Path};
use crate::time::{Period, Time};

const EVENT_COLUMNS: [&str; 10] =
    ["state", "time", "type", "actor", "address", "attribute", "before", "after", "note", "source"];

/// Show every value of a resource or attribute over time, with the evidence in between
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist trace aws_eks_cluster.main version
  tfhist trace 'aws_subnet.private[0]' 'tags[\"kubernetes.io/role\"]'
  tfhist trace module.network --since 30d
  tfhist trace sg-0a1b2c3d ingress

It follows a resource to another address, and to another state.")]
pub struct Trace {
    /// A resource, an instance, a module or output.NAME, which may use *; or a resource's id or ARN
    #[arg(value_parser = flags::address)]
    pub address: AddressPattern,
    /// A path such as vpc_config[0].subnet_ids; it covers everything below it
    #[arg(value_parser = flags::attribute)]
    attribute: Option<Path>,
    /// Include changes with no effect, such as null to empty
    #[arg(long)]
    noise: bool,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    sensitive: Sensitive,
}

/// What every leg of a trace is read with.
struct Question<'q, 'a> {
    journey: &'q Journey<'a>,
    links: &'q Links<'q, 'a>,
    attribute: &'q Path,
    period: Period,
    format: Format,
    /// Whether a creation or deletion lists its attributes.
    is_spelled_out: bool,
    seal_key: &'q Option<SealKey>,
}

impl Trace {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key, period) =
            (context.open(Access::Read)?, self.sensitive.seal_key(context)?, self.period.resolve(context)?);
        let catalogue = Catalogue::new(&store);
        let journey = catalogue.journey(&context.states, &self.address)?;
        let attribute = self.attribute.clone().unwrap_or_default();
        journey.check_attribute(&attribute)?;
        let is_one_object = journey.legs[0].history.objects(Some(&self.address))?.len() == 1;
        let question = Question {
            journey: &journey,
            links: &Links::new(&catalogue),
            attribute: &attribute,
            period,
            format: context.format,
            is_spelled_out: context.format != Format::Table || !attribute.is_empty() || is_one_object,
            seal_key: &seal_key,
        };
        let (mut entries, mut hidden, mut versions) = (Vec::new(), 0, 0);
        for leg in &journey.legs {
            hidden += self.read_leg(&question, leg, &mut entries)?;
            versions += leg.history.versions.iter().filter(|version| period.contains(version.time)).count();
        }
        for handover in &journey.handovers {
            drop_repeated_calls(&mut entries, handover);
        }
        entries.sort_by_key(|entry| entry.order);
        let summary = summary(&entries, versions);
        self.keep_newest(context, &mut entries);
        for entry in &mut entries {
            question.find_sources(entry)?;
        }
        self.reveal(&question, &mut entries)?;

        context.emit(
            || document(&entries, &journey.handovers)?.field("hidden_noise", hidden),
            |screen| {
                let addresses = journey.legs.iter().any(|leg| leg.stays.len() > 1);
                screen.trace(&entries, Headings { states: journey.legs.len() > 1, addresses });
                screen.gap();
                screen.paragraph(0, &summary);
                screen.hidden_noise(hidden);
                Ok(())
            },
        )?;
        Ok(Exit::Done)
    }

    /// Adds one state's changes and events in its own order. Returns how many changes are hidden as noise.
    fn read_leg<'a>(&self, question: &Question, leg: &Leg<'a>, entries: &mut Vec<Entry<'a>>) -> Result<usize> {
        let (history, period) = (&leg.history, question.period);
        let (mut traced, stays) = history.trace_from(leg.stays.clone(), question.attribute, true)?;
        traced.retain(|entry| period.contains(history.versions[entry.at].time));
        let mut events = history.events(&stays, question.attribute)?;
        events.retain(|event| period.contains(event.time));
        if question.format == Format::Table {
            put_calls_before_outcomes(&mut events);
        }
        let mut events = events.into_iter().peekable();
        let mut order = Time(i64::MIN);
        let mut add = |time: Time, happening| {
            order = order.max(time);
            entries.push(Entry { history: history.clone(), order, happening });
        };
        for group in traced.chunk_by(|a, b| (a.at, &a.change.address) == (b.at, &b.change.address)) {
            let Some(step) = self.step(question, history, group)? else { continue };
            while let Some(event) = events.next_if(|event| event.base.is_none_or(|base| base.0 < step.at)) {
                add(event.time, Happening::Event(event));
            }
            add(history.versions[step.at].time, Happening::Step(step));
        }
        events.for_each(|event| add(event.time, Happening::Event(event)));
        Ok(traced.iter().filter(|entry| entry.change.edit.noise && !self.noise).count())
    }

    fn step(&self, question: &Question, history: &History, group: &[TracedChange]) -> Result<Option<Step>> {
        let at = group[0].at;
        let stored: Vec<Change> = group.iter().map(|entry| entry.change.clone()).collect();
        let spelled = question.is_spelled_out.then_some(question.attribute);
        let changes = unfolded(history, &stored, history.previous(at), at, spelled, self.noise)?;
        if changes.is_empty() {
            return Ok(None);
        }
        let handover = question.handover_at(history, at, &changes[0].address)?;
        let moved_from = stored.into_iter().find_map(|change| change.moved_from);
        Ok(Some(Step { at, changes, moved_from, came_from: Vec::new(), handover }))
    }

    /// The evidence that led up to a change which `--limit` leaves out goes with it.
    fn keep_newest(&self, context: &Context, entries: &mut Vec<Entry>) {
        let mut steps: Vec<usize> = (0..entries.len()).filter(|index| entries[*index].step().is_some()).collect();
        let all = steps.len();
        self.limit.apply(context, &mut steps, "changes");
        if steps.len() == all {
            return;
        }
        let Some(first) = steps.first().copied() else { return entries.clear() };
        let state = entries[first].history.state.row;
        let base = entries[first].step().and_then(|step| Position(step.at).previous());
        let mut older: Vec<Entry> = entries.drain(..first).collect();
        older.retain(|entry| entry.history.state.row == state && entry.event().is_some_and(|event| event.base >= base));
        entries.splice(..0, older);
    }

    fn reveal(&self, question: &Question, entries: &mut [Entry]) -> Result<()> {
        for Leg { history, .. } in &question.journey.legs {
            let Some(mut revealer) = self.sensitive.revealer(history, question.seal_key)? else { continue };
            for entry in entries.iter_mut().filter(|entry| entry.history.state.row == history.state.row) {
                let Happening::Step(step) = &mut entry.happening else { continue };
                for change in &mut step.changes {
                    revealer.reveal_change(change, step.moved_from.as_ref(), history.previous(step.at), step.at)?;
                }
            }
        }
        Ok(())
    }
}

impl Question<'_, '_> {
    fn find_sources(&self, entry: &mut Entry) -> Result<()> {
        let Happening::Step(step) = &mut entry.happening else { return Ok(()) };
        for change in &step.changes {
            step.came_from.push(self.links.came_from(&entry.history, step.at, &change.address, &change.edit)?);
        }
        Ok(())
    }

    /// If the address came from another state in the version at `at`, or left for one.
    fn handover_at(&self, history: &History, at: usize, address: &Address) -> Result<Option<Moved>> {
        let here = (history.state.row, at, address);
        for handover in &self.journey.handovers {
            let Handover { from, to } = handover;
            let (old, new) = (&from.possession.last.address, &to.possession.first.address);
            if here == (from.history.state.row, handover.left_in(), old) {
                let there = if old == new { String::new() } else { format!(" as {new}") };
                let sentence = format!("left this state. It is in {}{there}.", to.history.unique_name());
                return Ok(Some(Moved { sentence, differences: Vec::new() }));
            }
            if here == (to.history.state.row, to.possession.from, new) {
                let there = if old == new { String::new() } else { format!(", where it was {old}") };
                let sentence = format!("moved here from {}{there}.", from.history.unique_name());
                let edits = handover.differences()?.into_iter().filter_map(|edit| edit.narrowed(self.attribute));
                let change = |edit| Change { address: address.clone(), action: Action::Update, moved_from: None, edit };
                return Ok(Some(Moved {
                    sentence,
                    differences: edits.filter(|edit| !edit.noise).map(change).collect(),
                }));
            }
        }
        Ok(None)
    }
}

/// Both states of a handover find the object's CloudTrail calls. Each call is kept in the state that had the object then.
fn drop_repeated_calls(entries: &mut Vec<Entry>, handover: &Handover) {
    let call_in = |entry: &Entry, holding: &Holding| {
        let event = entry.event().filter(|event| event.kind == EventKind::CloudTrail)?;
        let addresses = [&holding.possession.first.address, &holding.possession.last.address];
        let is_own = entry.history.state.row == holding.history.state.row && addresses.contains(&&event.address);
        is_own.then(|| (event.source.clone(), event.time))
    };
    let calls_in = |holding| entries.iter().filter_map(|entry| call_in(entry, holding)).collect::<BTreeSet<_>>();
    let (old, new) = (calls_in(&handover.from), calls_in(&handover.to));
    let arrived = handover.to.arrived();
    entries.retain(|entry| {
        if let Some(call) = call_in(entry, &handover.from) {
            return call.1 < arrived || !new.contains(&call);
        }
        call_in(entry, &handover.to).is_none_or(|call| call.1 >= arrived || !old.contains(&call))
    });
}

fn document(entries: &[Entry], handovers: &[Handover]) -> Result<Document> {
    let mut changes = List::new("changes", &rows::CHANGE_COLUMNS);
    let mut events = List::new("events", &EVENT_COLUMNS);
    for Entry { history, happening, .. } in entries {
        match happening {
            Happening::Event(event) => events.push(rows::of_state(&history.state, event))?,
            Happening::Step(step) => {
                for (change, came_from) in step.changes.iter().zip(&step.came_from) {
                    let mut row = rows::change(history, step.at, change);
                    row.came_from = came_from;
                    changes.push(row)?;
                }
            }
        }
    }
    Document::of(changes).list(events).field("handovers", handovers.iter().map(rows::handover).collect::<Vec<_>>())
}
