use anyhow::Result;
use clap::Args;

use crate::cli::args::Format;
use crate::cli::change_view::unfolded;
use crate::cli::flags::{self, Limit, PeriodFlags, Sensitive};
use crate::cli::screen::{CYAN, DIM, PLAIN, RED, Screen};
use crate::cli::{Context, Exit};
use crate::correlate::Position;
use crate::diff::{Action, Change};
use crate::history::{Catalogue, EventKind, History, TraceEvent};
use crate::report::{Document, List, rows, short};
use crate::store::Access;
use crate::terraform::{AddressPattern, Path};
use crate::text::{count, shorten, some_of};
use crate::time::Period;

const EVENT_COLUMNS: [&str; 10] =
    ["state", "time", "type", "actor", "address", "attribute", "before", "after", "note", "source"];

/// Show every value of a resource or attribute over time, with the evidence in between
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist trace aws_eks_cluster.main version
  tfhist trace 'aws_subnet.private[0]' 'tags[\"kubernetes.io/role\"]'
  tfhist trace module.network --since 30d")]
pub struct Trace {
    /// A resource, an instance, a module or output.NAME; may use *
    #[arg(value_parser = flags::address)]
    address: AddressPattern,
    /// A path such as vpc_config[0].subnet_ids; it covers everything below it
    #[arg(value_parser = flags::attribute)]
    attribute: Option<Path>,
    /// Include differences that are only spelling, such as null against empty
    #[arg(long)]
    noise: bool,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    sensitive: Sensitive,
}

impl Trace {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key, period) =
            (context.open(Access::Read)?, self.sensitive.seal_key(context)?, self.period.resolve(context)?);
        let history = Catalogue::new(&store).one(&context.states, Some(&self.address))?;
        let (objects, attribute) = (history.objects(Some(&self.address))?, self.attribute.clone().unwrap_or_default());
        let (mut entries, stays) = history.trace(&objects, &attribute, true)?;
        history.check_attribute(&stays, &attribute)?;
        entries.retain(|entry| period.contains(history.versions[entry.at].time));
        let hidden = entries.iter().filter(|entry| entry.change.edit.noise && !self.noise).count();

        let mut revealer = self.sensitive.revealer(&history, &seal_key)?;
        let spelled =
            (context.format != Format::Table || !attribute.is_empty() || objects.len() == 1).then_some(&attribute);
        let mut steps: Vec<(usize, Vec<Change>)> = Vec::new();
        for group in entries.chunk_by(|a, b| (a.at, &a.change.address) == (b.at, &b.change.address)) {
            let (at, changes) = (group[0].at, group.iter().map(|entry| entry.change.clone()).collect::<Vec<_>>());
            steps.push((
                at,
                unfolded(&history, &changes, history.previous(at), at, spelled, self.noise, revealer.as_mut())?,
            ));
        }
        steps.retain(|(_, changes)| !changes.is_empty());
        let mut events = history.events(&stays, &attribute)?;
        events.retain(|event| period.contains(event.time));
        let (all, summary) = (steps.len(), summary(&history, period, &steps, &events));
        self.limit.apply(context, &mut steps, "changes");
        if steps.len() < all {
            // The evidence that led up to a change which `--limit` left out goes with it.
            let first_shown = steps.first().map(|(at, _)| Position(*at));
            events.retain(|event| first_shown.is_some_and(|first| event.base >= first.previous()));
        }

        let document = || {
            let changes =
                steps.iter().flat_map(|(at, changes)| changes.iter().map(|change| rows::change(&history, *at, change)));
            let events =
                List::of("events", &EVENT_COLUMNS, events.iter().map(|event| rows::of_state(&history.state, event)))?;
            Document::of(List::of("changes", &rows::CHANGE_COLUMNS, changes)?)
                .list(events)
                .field("hidden_noise", hidden)
        };
        context.emit(document, |screen| {
            show(screen, &history, &steps, &events, stays.len() > 1);
            screen.gap();
            screen.paragraph(0, &summary);
            screen.hidden_noise(hidden);
            Ok(())
        })?;
        Ok(Exit::Done)
    }
}

fn show(
    screen: &mut Screen,
    history: &History,
    steps: &[(usize, Vec<Change>)],
    events: &[TraceEvent],
    with_address: bool,
) {
    let mut events = events.iter().peekable();
    for group in steps.chunk_by(|a, b| a.0 == b.0) {
        let at = group[0].0;
        while let Some(event) = events.next_if(|event| event.base.is_none_or(|base| base.0 < at)) {
            show_event(screen, event, with_address);
        }
        screen.version("", history, at);
        group.iter().for_each(|(_, changes)| screen.instance_changes(history.differ(), changes, 2, with_address));
    }
    events.for_each(|event| show_event(screen, event, with_address));
}

fn show_event(screen: &mut Screen, event: &TraceEvent, with_address: bool) {
    let value = |value: &Option<_>| value.as_ref().map(|value| short(value, screen.value_limit()));
    let values = match (value(&event.before), value(&event.after)) {
        _ if event.unknown => "(known after apply)".into(),
        (None, Some(after)) => after,
        (before, after) => format!("{} -> {}", before.unwrap_or("unset".into()), after.unwrap_or("unset".into())),
    };
    let is_call = event.kind == EventKind::CloudTrail;
    let who = event.actor.as_ref().filter(|_| is_call).map(|actor| format!("{actor}:"));
    let note =
        (event.attribute.is_none() || is_call).then(|| shorten(&event.note, 3 * screen.value_limit()).into_owned());
    let parts = [
        with_address.then(|| event.address.to_string()),
        who,
        note,
        event
            .attribute
            .as_ref()
            .map(|path| if is_call { format!("({path}: {values})") } else { format!("{path}: {values}") }),
    ];
    let (text, style) = (
        parts.into_iter().flatten().collect::<Vec<_>>().join(" "),
        if event.kind == EventKind::Errored { RED } else { CYAN },
    );
    let (label, time) = (format!("    {:<11}", event.kind), screen.time(event.time) + "  ");
    screen.line(15, &[(style, &label), (DIM, &time), (PLAIN, &text), (DIM, &format!("  [{}]", event.source))]);
}

fn summary(history: &History, period: Period, steps: &[(usize, Vec<Change>)], events: &[TraceEvent]) -> String {
    let is_edit = |change: &Change| matches!(change.action, Action::Update | Action::Replace) && !change.edit.noise;
    let mut changed: Vec<usize> =
        steps.iter().filter(|(_, changes)| changes.iter().any(is_edit)).map(|(at, _)| *at).collect();
    let mut unknown: Vec<_> = events.iter().filter(|event| event.unknown).map(|event| &event.source).collect();
    changed.dedup();
    unknown.dedup();
    let times = |number| if number == 1 { "once".into() } else { count(number, "time") };
    let planned = if unknown.is_empty() {
        String::new()
    } else {
        format!("Planned as \"known after apply\" {}. ", times(unknown.len()))
    };
    let span = count(history.versions.iter().filter(|version| period.contains(version.time)).count(), "version");
    match changed.len() {
        0 if steps.is_empty() => format!("{planned}No change in that period."),
        0 => format!("{planned}No value changed in {span}."),
        number => format!(
            "{planned}Changed {} in {span}: in {}.",
            times(number),
            some_of(changed.iter().map(|at| history.short_id(*at)), 5)
        ),
    }
}
