use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::args::Format;
use crate::cli::flags::{Limit, PeriodFlags};
use crate::cli::screen::{BOLD, CYAN, DIM, GREEN, PLAIN, Screen};
use crate::cli::{Context, Exit};
use crate::history::{Catalogue, EvidenceMatch, History, InStates, Match, Needle, search_events, search_pieces};
use crate::report::{Document, List, rows};
use crate::store::{Access, State, Store};
use crate::terraform::{Path, Value};
use crate::text::{count, shorten, some_of};
use crate::time::{Period, Time};

const COLUMNS: [&str; 9] =
    ["state", "state_id", "address", "attribute", "value", "from_version_id", "from", "until_version_id", "until"];
/// How much of a long value is shown before the match.
const CONTEXT: usize = 20;
/// A busy trail can name one value in thousands of calls.
const EVIDENCE_SHOWN: usize = 30;

/// Find where, and during which span, an id, ARN, IP, port or any other value appeared
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist search subnet-0a1b2c3d
  tfhist search 5432
  tfhist search 10.0.3.17 --since 2026-03-01 --until 2026-03-02

It looks in states, plans, logs and CloudTrail. Case does not matter, and whole values come first. Secrets are not
stored, so they are never found.")]
pub struct Search {
    /// Any part of a value
    text: String,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
}

struct Found {
    /// Of its history.
    state: usize,
    since: Time,
    is_whole: bool,
    found: Match,
}

impl Search {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, period, needle) =
            (context.open(Access::Read)?, self.period.resolve(context)?, Needle::new(&self.text)?);
        let catalogue = Catalogue::new(&store);
        let states = catalogue.select(&context.states)?;
        let (mut histories, mut matches, mut known) = (Vec::new(), Vec::new(), InStates::default());
        for state in &states {
            let history = catalogue.history(state)?;
            let time = |at: usize| history.versions[at].time;
            let before = matches.len();
            for found in history.search(&needle)? {
                if period.overlaps(Some(time(found.from)), found.until.map(|until| until.time - 1)) {
                    known.add(state.row, &found.address, &found.value);
                    let is_whole = needle.is_all_of(&found.value);
                    matches.push(Found { state: histories.len(), since: time(found.from), is_whole, found });
                }
            }
            histories.extend((matches.len() > before).then_some(history));
        }
        let mut in_evidence = in_evidence(context, &store, &states, &needle, &known, period)?;
        let mut in_longer_words = 0;
        if context.format == Format::Table {
            in_longer_words = drop_digits_in_longer_words(&needle, &mut matches, &mut in_evidence);
        }
        let kept = self.limit.number(context, matches.len(), "best", "matches");
        matches = best(matches, kept, |found| (found.is_whole, found.since));
        matches.sort_by_key(|found| !found.is_whole);
        let kept = self.limit.number(context, in_evidence.len(), "best", "matches in evidence");
        in_evidence = best(in_evidence, kept, |found| (found.whole, found.time));
        in_evidence.sort_by_key(|found| (!found.whole, found.time));

        let state_of = |found: &EvidenceMatch| states.iter().find(|state| Some(state.row) == found.state);
        let document = || {
            let list = List::of("matches", &COLUMNS, matches.iter().map(|found| row(&histories[found.state], found)))?;
            let rows: Vec<_> = in_evidence.iter().map(|found| evidence_row(state_of(found), found)).collect();
            Document::of(list).field("evidence_matches", rows)
        };
        context.emit(document, |screen| {
            let place = |state: Option<&State>| match state.filter(|_| states.len() > 1) {
                Some(state) => format!("  in {}", catalogue.selector(state)),
                None => String::new(),
            };
            let show_matches = |screen: &mut Screen, matches: &[Found]| {
                for group in matches.chunk_by(|a, b| (a.state, &a.found.address) == (b.state, &b.found.address)) {
                    let history = &histories[group[0].state];
                    screen.line(2, &[(BOLD, group[0].found.address.as_str()), (DIM, &place(Some(&history.state)))]);
                    group.iter().for_each(|found| show(screen, history, &needle, &found.found));
                }
            };
            let show_evidence = |screen: &mut Screen, heading: &str, matches: &[EvidenceMatch]| {
                if !matches.is_empty() {
                    screen.gap();
                    screen.line(0, &[(CYAN, heading)]);
                }
                let hidden = matches.len().saturating_sub(EVIDENCE_SHOWN);
                for found in &matches[hidden..] {
                    show_in_evidence(screen, &needle, found, &place(state_of(found)));
                }
                if hidden > 0 {
                    screen.line(
                        0,
                        &[(DIM, &format!("Not shown: {hidden} older ones. Add --until, or use --format json."))],
                    );
                }
            };
            let (whole, partial) = matches.split_at(matches.partition_point(|found| found.is_whole));
            let (whole_in_evidence, partial_in_evidence) =
                in_evidence.split_at(in_evidence.partition_point(|found| found.whole));
            show_matches(screen, whole);
            show_evidence(screen, "Only in plans, logs or CloudTrail:", whole_in_evidence);
            if whole.len() + whole_in_evidence.len() > 0 && !partial.is_empty() {
                screen.gap();
                screen.line(0, &[(CYAN, "As a part of a longer value:")]);
            }
            show_matches(screen, partial);
            show_evidence(
                screen,
                "Only in plans, logs or CloudTrail, as a part of a longer value:",
                partial_in_evidence,
            );
            if in_longer_words > 0 {
                let values = count(in_longer_words, "value");
                let text = format!("Not shown: {values} with these digits inside a longer word; JSON has them.");
                screen.gap();
                screen.line(0, &[(DIM, &text)]);
            }
            if matches.is_empty() && in_evidence.is_empty() {
                let searched = count(states.len(), "state");
                let unsearched = "Addresses, people, secrets and unread versions are not searched. \
                                  For what a person did, run `tfhist log --actor NAME`.";
                screen
                    .paragraph(0, &format!("No value holds that text in {searched}, or in the evidence. {unsearched}"));
            }
            Ok(())
        })?;
        Ok(Exit::Done)
    }
}

/// If a number is a whole value somewhere, the ids that happen to have its digits are not what was meant. Returns how many
/// were dropped.
fn drop_digits_in_longer_words(
    needle: &Needle,
    matches: &mut Vec<Found>,
    in_evidence: &mut Vec<EvidenceMatch>,
) -> usize {
    let all = matches.len() + in_evidence.len();
    if matches.iter().any(|found| found.is_whole) || in_evidence.iter().any(|found| found.whole) {
        matches.retain(|found| !needle.is_only_digits_of(&found.found.value));
        in_evidence.retain(|found| !needle.is_only_digits_of(&found.value));
    }
    all - matches.len() - in_evidence.len()
}

/// The `number` items of the highest rank, in the order that they had.
fn best<T, R: Ord>(items: Vec<T>, number: usize, rank: impl Fn(&T) -> R) -> Vec<T> {
    let mut numbered: Vec<(usize, T)> = items.into_iter().enumerate().collect();
    numbered.sort_by_key(|(_, item)| rank(item));
    numbered.drain(..numbered.len() - number);
    numbered.sort_by_key(|(place, _)| *place);
    numbered.into_iter().map(|(_, item)| item).collect()
}

/// Evidence that is of no known state is kept, since it may be of a selected one.
fn in_evidence(
    context: &Context,
    store: &Store,
    states: &[State],
    needle: &Needle,
    known: &InStates,
    period: Period,
) -> Result<Vec<EvidenceMatch>> {
    let mut matches = search_events(store, needle, known)?;
    if !context.states.is_empty() {
        matches.retain(|found| found.state.is_none_or(|row| states.iter().any(|state| state.row == row)));
    }
    for state in states.iter().map(|state| Some(state.row)).chain([None]) {
        matches.extend(search_pieces(store, state, needle, known)?);
    }
    matches.retain(|found| period.overlaps(found.time, found.time));
    Ok(matches)
}

fn row(history: &History, Found { found, is_whole, .. }: &Found) -> serde_json::Value {
    let (from, until) = (&history.versions[found.from], found.until);
    let fields = json!({
        "address": found.address.instance_text(), "deposed": found.address.deposed(), "attribute": found.attribute, "value": found.value,
        "from_version_id": from.id, "from": from.time, "until_version_id": until.map(|until| &history.versions[until.at].id), "until": until.map(|until| until.time),
        "sensitive_paths": found.value.secret_paths(&found.attribute), "whole": is_whole,
    });
    rows::of_state(&history.state, fields)
}

fn evidence_row(state: Option<&State>, found: &EvidenceMatch) -> serde_json::Value {
    let mut row = json!(found);
    row["state"] = json!(state.map(State::name));
    row["state_id"] = json!(state.map(|state| &state.url));
    row
}

fn show_value(screen: &mut Screen, needle: &Needle, attribute: &Path, value: &Value) {
    let (text, limit) = (value.to_string(), screen.value_limit());
    let place = needle.find(&text).filter(|at| *at > limit / 2 && text.len() > limit);
    let start = place.map_or(0, |at| text.floor_char_boundary(at - CONTEXT));
    let value = format!("{}{}", if start > 0 { "…" } else { "" }, shorten(&text[start..], limit));
    screen.line(6, &[(PLAIN, &format!("  {attribute} = {value}"))]);
}

fn show(screen: &mut Screen, history: &History, needle: &Needle, found: &Match) {
    show_value(screen, needle, &found.attribute, &found.value);
    let since = screen.time(history.versions[found.from].time);
    let from = format!("    {since} ({}) to ", history.short_id(found.from));
    let until = found.until.map(|until| {
        let cause = if until.at > found.from { history.short_id(until.at) } else { "deleted from the source".into() };
        format!("{} ({cause})", screen.time(until.time))
    });
    screen.line(6, &[(DIM, &from), until.as_deref().map_or((GREEN, "now"), |until| (DIM, until))]);
}

fn show_in_evidence(screen: &mut Screen, needle: &Needle, found: &EvidenceMatch, place: &str) {
    let subject = match (&found.address, &found.candidates[..]) {
        (Some(address), _) => address.to_string(),
        (None, []) => "(no known resource)".into(),
        (None, candidates) => format!("A call that names {}", some_of(candidates, 3)),
    };
    screen.line(2, &[(BOLD, &subject), (DIM, place)]);
    show_value(screen, needle, &found.attribute, &found.value);
    let time = found.time.map_or("no time".into(), |time| screen.time(time));
    screen.line(6, &[(DIM, &format!("    {time}  ")), (PLAIN, &found.note), (DIM, &format!("  [{}]", found.source))]);
}
