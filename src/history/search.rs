//! Finds a piece of text in every value that a state has held.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use regex::bytes::{Regex, RegexBuilder};

use super::History;
use crate::error::hinted;
use crate::sieve::Probe;
use crate::sorting::Sorting;
use crate::store::{Object, Position, Store};
use crate::terraform::{Address, Path, Value};
use crate::time::Time;

/// Text to look for, in any case.
pub struct Needle {
    in_value: Regex,
    /// As stored JSON spells it, to pass over bodies without parsing them.
    in_json: Regex,
    pub probe: Probe,
}

impl Needle {
    pub fn new(text: &str) -> Result<Self> {
        let pattern = |text: &str| RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        let unusable = || hinted("the text to search for is empty or too long", "give an id, ARN, IP or other value");
        // A masked document is stored as JSON, not as a string of it, so only a stretch without quotes is sure to show.
        let plain = text.split(|c: char| c == '"' || c == '\\' || c.is_control()).max_by_key(|part| part.len());
        match (pattern(text), pattern(plain.unwrap_or_default())) {
            (Ok(in_value), Ok(in_json)) if !text.is_empty() => Ok(Self { in_value, in_json, probe: Probe::of(text) }),
            _ => Err(unusable()),
        }
    }

    /// The byte offset of its first occurrence.
    pub fn find(&self, text: &str) -> Option<usize> {
        self.in_value.find(text.as_bytes()).map(|found| found.start())
    }

    /// Whether the value is the text and nothing more, so that port 22 is told from `ami-0422f`.
    pub fn is_all_of(&self, value: &Value) -> bool {
        let Some(text) = value.scalar_text() else { return false };
        self.in_value.find(text.as_bytes()).is_some_and(|found| found.len() == text.len())
    }

    /// Whether it is a number that the value has only inside a longer word, as `ami-0422f` has 22.
    pub fn is_only_digits_of(&self, value: &Value) -> bool {
        let Some(text) = value.scalar_text().map(str::as_bytes) else { return false };
        let is_in_word = |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
        self.in_value.is_match(text)
            && self.in_value.find_iter(text).all(|found| {
                let is_number = found.as_bytes().iter().all(u8::is_ascii_digit);
                is_number && (is_in_word(found.start().checked_sub(1)) || is_in_word(Some(found.end())))
            })
    }

    pub(super) fn may_be_in_json(&self, json: &[u8]) -> bool {
        self.in_json.is_match(json)
    }

    pub(super) fn is_in(&self, value: &Value) -> bool {
        match value {
            Value::Document(_, document) => self.is_in(document),
            Value::List(members) => members.iter().any(|member| self.is_in(member)),
            Value::Text(_, parts) => parts.iter().any(|part| self.is_in(part)),
            Value::Map(members) => members.values().any(|member| self.is_in(member)),
            value => value.scalar_text().is_some_and(|text| self.find(text).is_some()),
        }
    }
}

pub struct Match {
    pub address: Address,
    pub attribute: Path,
    pub value: Value,
    pub from: Position,
    /// `None` while it is current.
    pub until: Option<End>,
}

#[derive(Clone, Copy)]
pub struct End {
    /// The first version without it. If its own version was deleted from the source, the one that is current since.
    pub at: Position,
    pub time: Time,
}

impl History<'_> {
    /// In address order, and then oldest first.
    pub fn search(&self, needle: &Needle) -> Result<Vec<Match>> {
        let (mut matches, breaks) = (Vec::new(), self.breaks()?);
        for object in self.objects(None)? {
            let mut hits = HashMap::default();
            self.store.each_body(object.row, |held, text| {
                if needle.may_be_in_json(text) {
                    let instance = self.masked(&object.address, Store::parse_body(text)?);
                    hits.insert(held.body, hits_in(&instance.attributes, needle));
                }
                Ok(())
            })?;
            if !hits.is_empty() {
                matches.extend(self.spans(&object, &breaks, &hits)?);
            }
        }
        Ok(matches)
    }

    /// Nothing is held from a deletion until the next content, though no object has a revision there.
    fn breaks(&self) -> Result<Vec<Position>> {
        let (mut breaks, mut is_wiped) = (Vec::new(), false);
        if !self.store.has_wiped_version(self.state.row)? {
            return Ok(breaks);
        }
        for (at, version) in self.versions.iter().enumerate() {
            if (is_wiped && version.is_readable()) || (!is_wiped && version.is_wiped()) {
                breaks.push(Position(at));
                is_wiped = !is_wiped;
            }
        }
        Ok(breaks)
    }

    fn spans(
        &self,
        object: &Object,
        breaks: &[Position],
        hits: &HashMap<i64, Vec<(Path, Value)>>,
    ) -> Result<Vec<Match>> {
        let (mut open, mut spans) = (BTreeMap::<&(Path, Value), Position>::new(), Vec::new());
        let mut turns = self.tenure(object)?.to_vec();
        for &at in breaks {
            turns.push((at, if self.versions[at].is_wiped() { None } else { self.held(object, at)? }));
        }
        turns.order_by_key(|(at, _)| *at);
        for (at, held) in &turns {
            let now = held.and_then(|held| hits.get(&held.body)).into_iter().flatten();
            let now: BTreeMap<_, _> = now.map(|hit| (hit, open.get(hit).copied().unwrap_or(*at))).collect();
            spans.extend(
                open.into_iter().filter(|(hit, _)| !now.contains_key(hit)).map(|(hit, from)| (from, hit, Some(*at))),
            );
            open = now;
        }
        spans.extend(open.into_iter().map(|(hit, from)| (from, hit, None)));
        spans.order();
        let found = |(from, (attribute, value), until): (Position, &(Path, Value), _)| Match {
            address: object.address.clone(),
            attribute: attribute.clone(),
            value: value.clone(),
            from,
            until: self.end_of_span(from, until),
        };
        Ok(spans.into_iter().map(found).collect())
    }

    /// When the newest versions are deleted from the source, what they brought ends, and what they ended is back.
    fn end_of_span(&self, from: Position, until: Option<Position>) -> Option<End> {
        let (current, newest) = (self.current(), Position(self.versions.len() - 1));
        let is_current = current.is_some_and(|now| from <= now && until.is_none_or(|until| now < until));
        if is_current {
            return None;
        }
        let by_deletion =
            || Some(End { at: current.unwrap_or(newest), time: self.versions[newest].departure?.noticed });
        until.map(|at| End { at, time: self.versions[at].time }).or_else(by_deletion)
    }
}

/// A list's members are matched one by one, so that a span lasts while other members come and go.
pub(super) fn hits_in(attributes: &Value, needle: &Needle) -> Vec<(Path, Value)> {
    let mut hits = Vec::new();
    for (path, leaf) in attributes.leaves() {
        let members = leaf.elements().into_iter().filter(|member| needle.is_in(member));
        hits.extend(members.map(|member| (path.clone(), member.clone())));
    }
    hits
}
