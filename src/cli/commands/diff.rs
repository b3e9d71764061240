use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use serde_json::{Value as Json, json};

use crate::cli::comparison::{Comparison, Wanted};
use crate::cli::flags::{self, Sensitive};
use crate::cli::screen::{BOLD, DIM, RED, Screen};
use crate::cli::{Context, Exit};
use crate::history::{Catalogue, History, Links, Moment, Span};
use crate::report::{Document, List, rows};
use crate::secrets::seal::SealKey;
use crate::store::{Access, State};
use crate::terraform::AddressPattern;
use crate::text::{count, some_of};
use crate::time::Time;

/// Show what changed between two versions, or in every state between two times
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist diff                  # what the latest version changed
  tfhist diff 78f3a3cd         # what that version changed
  tfhist diff 1h latest        # what changed in every state in the last hour
  tfhist diff 14:00 14:10 --address module.network

A version is a serial, 8 or more characters of its id, a time, an age or `latest`. `latest~2` is two before the latest.")]
pub struct Diff {
    /// [FROM] TO; TO defaults to latest, and FROM to the version before it
    #[arg(value_name = "VERSION", num_args = 0..=2)]
    versions: Vec<String>,
    /// Only this resource or module, with the attributes of what was created or deleted
    #[arg(long, value_parser = flags::address)]
    pub address: Option<AddressPattern>,
    /// Include changes with no effect, such as null to empty
    #[arg(long)]
    noise: bool,
    /// Exit 1 if there is a difference
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    sensitive: Sensitive,
}

/// One state's part of a difference that covers several.
struct Part<'h, 'a> {
    history: &'h History<'a>,
    span: &'h Span,
    comparison: Option<Comparison<'h, 'a>>,
}

impl Part<'_, '_> {
    fn differs(&self) -> bool {
        self.span.is_deletion || self.comparison.as_ref().is_some_and(|comparison| !comparison.is_empty())
    }
}

impl Diff {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key) = (context.open(Access::Read)?, self.sensitive.seal_key(context)?);
        let catalogue = Catalogue::new(&store);
        let moments = self.moments(context);
        let states = match moments {
            Some(_) => catalogue.holding(&context.states, self.address.as_ref())?,
            None => Vec::new(),
        };
        let differs = match moments {
            Some((from, to)) if states.len() > 1 => {
                self.of_states(context, &catalogue, &states, from, to, &seal_key)?
            }
            _ => self.of_one_state(context, &catalogue, &seal_key)?,
        };
        Ok(Exit::wrong_if(self.exit_code && differs))
    }

    fn wanted(&self) -> Wanted<'_> {
        Wanted { address: self.address.as_ref(), with_noise: self.noise }
    }

    /// Both arguments, if each means the same in every state.
    fn moments(&self, context: &Context) -> Option<(Moment, Moment)> {
        let [from, to] = &self.versions[..] else { return None };
        let moment = |name: &str, start: Option<Time>| match name {
            "latest" => Some(Moment::Latest),
            _ => Time::parse_end(name, context.zone, start).map(Moment::At),
        };
        Some((moment(from, None)?, moment(to, Time::parse_argument(from, context.zone))?))
    }

    fn of_one_state(&self, context: &Context, catalogue: &Catalogue, seal_key: &Option<SealKey>) -> Result<bool> {
        let name = self.versions.last().map_or("latest", String::as_str);
        let first = self.versions.first().map_or(name, String::as_str);
        let history = catalogue.one_with(&context.states, self.address.as_ref(), first)?;
        let to = match self.moments(context) {
            Some((_, Moment::At(time))) if name.contains(':') => {
                context.readable_version(&history, &time.to_string())?
            }
            _ => context.readable_version(&history, name)?,
        };
        let from = match &self.versions[..] {
            [from, _] => Some(context.readable_version(&history, from)?),
            _ => history.previous(to),
        };
        let (comparison, links) = (Comparison::new(&history, from, to, self.wanted())?, Links::new(catalogue));
        let document = || {
            let mut list = List::new("changes", &rows::CHANGE_COLUMNS);
            comparison.add_rows(&mut list, &links, self.sensitive.revealer(&history, seal_key)?.as_mut())?;
            let id = |at: usize| &history.versions[at].id;
            Document::of(list)
                .field("from_version_id", from.map(id))?
                .field("to_version_id", id(to))?
                .field("hidden_noise", comparison.hidden_noise)?
                .field("schema_downgrades", &comparison.downgrades)?
                .field("readers", rows::readers(&history, to, &comparison.readers(&links)?))
        };
        context.emit(document, |screen| {
            show_ends(screen, &comparison);
            screen.gap();
            comparison.show(screen, 0, &links, self.sensitive.revealer(&history, seal_key)?.as_mut())?;
            screen.gap();
            match (comparison.changes.is_empty(), comparison.downgrades.is_empty()) {
                (true, true) => screen.paragraph(0, "No changes."),
                (true, false) => screen.paragraph(0, "No attribute changed."),
                (false, _) => screen.paragraph(0, &summary([&comparison])),
            }
            screen.hidden_noise(comparison.hidden_noise);
            Ok(())
        })?;
        Ok(!comparison.is_empty())
    }

    fn of_states(
        &self,
        context: &Context,
        catalogue: &Catalogue,
        states: &[State],
        from: Moment,
        to: Moment,
        seal_key: &Option<SealKey>,
    ) -> Result<bool> {
        let mut written = Vec::new();
        for state in states {
            let history = catalogue.history(state)?;
            if let Some(span) = history.span_between(from, to) {
                written.push((history, span));
            }
        }
        written.sort_by_key(|(history, span)| span.to.map(|to| history.versions[to].time));
        let mut parts = Vec::new();
        for (history, span) in &written {
            let comparison = span.to.map(|to| Comparison::new(history, span.from, to, self.wanted())).transpose()?;
            parts.push(Part { history, span, comparison });
        }
        warn_of_old_ingests(context, states, from, to);
        let links = Links::new(catalogue);
        let comparisons = || parts.iter().filter_map(|part| part.comparison.as_ref());
        let hidden_noise = comparisons().map(|comparison| comparison.hidden_noise).sum();
        let document = || {
            let mut list = List::new("changes", &rows::CHANGE_COLUMNS);
            let (mut readers, mut downgrades) = (Vec::new(), Vec::new());
            for comparison in comparisons() {
                let history = comparison.history;
                comparison.add_rows(&mut list, &links, self.sensitive.revealer(history, seal_key)?.as_mut())?;
                readers.extend(rows::readers(history, comparison.to, &comparison.readers(&links)?));
                downgrades.extend(comparison.downgrades.iter().map(|found| rows::of_state(&history.state, found)));
            }
            Document::of(list)
                .fields(json!({"from_version_id": null, "to_version_id": null, "hidden_noise": hidden_noise}))?
                .field("schema_downgrades", downgrades)?
                .field("readers", readers)?
                .field("states", parts.iter().map(state_row).collect::<Vec<_>>())
        };
        context.emit(document, |screen| {
            let (news, quiet): (Vec<_>, Vec<_>) =
                parts.iter().partition(|part| part.differs() || !part.span.notes.is_empty());
            for part in news {
                screen.gap();
                screen.line(2, &[(BOLD, catalogue.selector(&part.history.state))]);
                part.span.notes.iter().for_each(|note| screen.line(0, &[(RED, note)]));
                if let Some(comparison) = &part.comparison {
                    show_ends(screen, comparison);
                    comparison.show(screen, 2, &links, self.sensitive.revealer(part.history, seal_key)?.as_mut())?;
                }
            }
            screen.gap();
            match parts.iter().filter(|part| part.differs()).count() {
                0 => screen.paragraph(0, &format!("No changes in {}.", count(states.len(), "state"))),
                changed => screen
                    .paragraph(0, &format!("{changed} of {} states changed. {}", states.len(), summary(comparisons()))),
            }
            if !quiet.is_empty() {
                let names = some_of(quiet.iter().map(|part| part.history.state.name()), 5);
                screen.paragraph(0, &format!("New versions were written to {names}, but they end as they began."));
            }
            if !quiet.is_empty() || comparisons().any(|comparison| !comparison.is_one_step()) {
                let hint = "`tfhist log -p` shows each version with its writer, and changes that were undone.";
                screen.line(0, &[(DIM, &context.pasteable(hint))]);
            }
            screen.hidden_noise(hidden_noise);
            Ok(())
        })?;
        Ok(parts.iter().any(Part::differs))
    }
}

/// A state that was not ingested since the span began can have changed unseen.
fn warn_of_old_ingests(context: &Context, states: &[State], from: Moment, to: Moment) {
    let start = [from, to].into_iter().filter_map(Moment::time).min();
    let old: Vec<&str> = states.iter().filter(|state| state.last_ingest < start).map(State::name).collect();
    if !old.is_empty() {
        context.warn(format!(
            "the last ingest of {} is older than that; `tfhist ingest` fetches what is newer",
            some_of(old, 3)
        ));
    }
}

fn state_row(Part { history, span, .. }: &Part) -> Json {
    let id = |at: Option<usize>| at.map(|at| &history.versions[at].id);
    let fields = json!({"from_version_id": id(span.from), "to_version_id": id(span.to), "deleted": span.is_deletion, "notes": span.notes});
    rows::of_state(&history.state, fields)
}

fn show_ends(screen: &mut Screen, comparison: &Comparison) {
    if let Some(from) = comparison.from {
        screen.version("from ", comparison.history, from);
    }
    screen.version("to   ", comparison.history, comparison.to);
    let writers = comparison.writers();
    if writers.len() > 1 {
        let known: BTreeSet<&str> = writers.iter().flatten().copied().collect();
        let unknown = writers.iter().filter(|writer| writer.is_none()).count();
        let by = match (known.is_empty(), unknown) {
            (true, _) => ", whose writers are unknown".to_owned(),
            (false, 0) => format!(", by {}", some_of(known, 6)),
            _ => format!(": {} by {}, and {unknown} by an unknown writer", writers.len() - unknown, some_of(known, 6)),
        };
        screen.paragraph(0, &format!("This adds up the changes of {}{by}.", count(writers.len(), "version")));
    }
    if comparison.spans_gap() {
        screen.line(0, &[(RED, "The history has a gap between them, so there may be changes that it does not show.")]);
    }
}

fn summary<'x, 'a: 'x>(comparisons: impl IntoIterator<Item = &'x Comparison<'x, 'a>>) -> String {
    let (mut added, mut changed, mut removed) = (0, 0, 0);
    for comparison in comparisons {
        let counts = comparison.counts();
        added += counts[0];
        changed += counts[1];
        removed += counts[2];
    }
    if added + changed + removed == 0 {
        return "No managed resource changed.".into();
    }
    format!("Resources: {added} added, {changed} changed, {removed} removed.")
}
