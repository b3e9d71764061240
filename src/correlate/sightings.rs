//! Narrows down where an undated plan or log can belong, so that it need not be compared with every version.
//!
//! A piece can start only from a version that holds each value that it says it changes. So one pass over each resource's
//! history notes which versions hold the values that any piece starts from. A piece then goes by its rarest one.

use foldhash::{HashMap, HashSet};

use super::agreement::starting_values;
use super::recorded::Recorded;
use crate::evidence::Piece;
use crate::store::{Position, Span};
use crate::terraform::{Address, Fingerprint, Value};

pub struct Sightings<'a> {
    recorded: Recorded<'a>,
    /// The versions in which the resource holds the value anywhere, oldest first.
    spans: HashMap<(Address, Fingerprint), Vec<Span>>,
}

impl<'a> Sightings<'a> {
    pub fn new<'p>(recorded: Recorded<'a>, pieces: impl Iterator<Item = &'p Piece>) -> Self {
        let mut wanted = HashMap::<Address, HashSet<Fingerprint>>::default();
        for (address, value) in pieces.flat_map(|piece| starting_values(recorded.differ, piece)) {
            wanted.entry(address).or_default().insert(value);
        }
        let mut sightings = Self { recorded, spans: HashMap::default() };
        for (address, values) in wanted {
            sightings.look_for(&address, &values);
        }
        sightings
    }

    fn look_for(&mut self, address: &Address, wanted: &HashSet<Fingerprint>) {
        let revisions = (self.recorded.revisions)(address);
        for (index, at) in revisions.iter().enumerate() {
            let Some(instance) = (self.recorded.instance)(address, *at) else { continue };
            let until = revisions.get(index + 1).copied();
            let leaves = instance.attributes.leaves().into_iter();
            let values = leaves.flat_map(|(_, leaf)| Value::elements(leaf));
            let held: HashSet<Fingerprint> = values.map(|value| self.recorded.differ.fingerprint(value)).collect();
            for value in held.intersection(wanted) {
                let spans = self.spans.entry((address.clone(), *value)).or_default();
                match spans.last_mut() {
                    Some(last) if last.until == Some(*at) => last.until = until,
                    _ => spans.push(Span { from: *at, until }),
                }
            }
        }
    }

    /// The versions that the piece may start from, oldest first. `None` if it has no value to tell by.
    pub fn possible_bases(&self, piece: &Piece) -> Option<Vec<Position>> {
        let end = Position(self.recorded.versions.len());
        let places = |span: &Span| span.from.0..span.until.unwrap_or(end).0;
        let values = starting_values(self.recorded.differ, piece).into_iter();
        let all_spans = values.map(|value| self.spans.get(&value).map_or(&[][..], Vec::as_slice));
        let rarest = all_spans.min_by_key(|spans| spans.iter().map(|span| places(span).len()).sum::<usize>())?;
        Some(rarest.iter().flat_map(places).map(Position).collect())
    }
}
