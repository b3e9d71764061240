use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::flags::{Limit, PeriodFlags};
use crate::cli::screen::{BOLD, DIM, GREEN, PLAIN, Screen};
use crate::cli::{Context, Exit};
use crate::history::{Catalogue, History, Match, Needle};
use crate::report::{Document, List, rows};
use crate::store::Access;
use crate::text::{count, shorten};

const COLUMNS: [&str; 9] =
    ["state", "state_id", "address", "attribute", "value", "from_version_id", "from", "until_version_id", "until"];
/// How much of a long value is shown before the match.
const CONTEXT: usize = 20;

/// Find where, and during which span, an id, ARN, IP or any other value appeared
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist search subnet-0a1b2c3d
  tfhist search 10.0.3.17 --since 2026-03-01 --until 2026-03-02

Case does not matter. Secrets are not stored, so they are never found.")]
pub struct Search {
    /// Any part of a value
    text: String,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
}

impl Search {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, period, needle) =
            (context.open(Access::Read)?, self.period.resolve(context)?, Needle::new(&self.text)?);
        let catalogue = Catalogue::new(&store);
        let (states, mut histories, mut matches) = (catalogue.select(&context.states)?, Vec::new(), Vec::new());
        for state in &states {
            let history = catalogue.history(state)?;
            let time = |at: usize| history.versions[at].time;
            let found = history
                .search(&needle)?
                .into_iter()
                .filter(|found| period.overlaps(Some(time(found.from)), found.until.map(|until| time(until) - 1)));
            let before = matches.len();
            matches.extend(found.enumerate().map(|(number, found)| (time(found.from), histories.len(), number, found)));
            histories.extend((matches.len() > before).then_some(history));
        }
        matches.sort_by_key(|(time, ..)| *time);
        self.limit.apply(context, &mut matches, "matches");
        matches.sort_by_key(|(_, state, number, _)| (*state, *number));
        let document = || {
            Ok(Document::of(List::of(
                "matches",
                &COLUMNS,
                matches.iter().map(|(_, state, _, found)| row(&histories[*state], found)),
            )?))
        };
        context.emit(document, |screen| {
            for group in matches.chunk_by(|a, b| (a.1, &a.3.address) == (b.1, &b.3.address)) {
                let history = &histories[group[0].1];
                let state = if states.len() > 1 {
                    format!("  in {}", catalogue.selector(&history.state))
                } else {
                    String::new()
                };
                screen.line(2, &[(BOLD, group[0].3.address.as_str()), (DIM, &state)]);
                group.iter().for_each(|(.., found)| show(screen, history, &needle, found));
            }
            if matches.is_empty() {
                screen.paragraph(
                    0,
                    &format!(
                        "No value holds that text in {}. Names, secrets and unread versions are not searched.",
                        count(states.len(), "state")
                    ),
                );
            }
            Ok(())
        })?;
        Ok(Exit::Done)
    }
}

fn row(history: &History, found: &Match) -> serde_json::Value {
    let (from, until) = (&history.versions[found.from], found.until.map(|until| &history.versions[until]));
    let fields = json!({
        "address": found.address.instance_text(), "deposed": found.address.deposed(), "attribute": found.attribute, "value": found.value,
        "from_version_id": from.id, "from": from.time, "until_version_id": until.map(|until| &until.id), "until": until.map(|until| until.time),
        "sensitive_paths": found.value.secret_paths(&found.attribute),
    });
    rows::of_state(&history.state, fields)
}

fn show(screen: &mut Screen, history: &History, needle: &Needle, found: &Match) {
    let (text, limit) = (found.value.to_string(), screen.value_limit());
    let place = needle.find(&text).filter(|at| *at > limit / 2 && text.len() > limit);
    let start = place.map_or(0, |at| text.floor_char_boundary(at - CONTEXT));
    let value = format!("{}{}", if start > 0 { "…" } else { "" }, shorten(&text[start..], limit));
    screen.line(6, &[(PLAIN, &format!("  {} = {value}", found.attribute))]);
    let version = |at: usize| format!("{} ({})", screen.time(history.versions[at].time), history.short_id(at));
    let (from, until) = (format!("    {} to ", version(found.from)), found.until.map(version));
    screen.line(6, &[(DIM, &from), until.as_deref().map_or((GREEN, "now"), |until| (DIM, until))]);
}
