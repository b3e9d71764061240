//! Finds CloudTrail records: in trail files, `lookup-events` output, EventBridge events and CloudWatch Logs output, or one to a line.

use std::fmt;
use std::io::{BufRead, Read};

use serde::Deserializer;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::cloudtrail::{Event, RECORD_FIELDS};
use crate::terraform::Map;

/// Where records are kept by a trail's file, `lookup-events`, EventBridge, CloudWatch Logs and Logs Insights.
const WRAPPER_FIELDS: [&str; 10] = [
    "Records",
    "Events",
    "CloudTrailEvent",
    "detail",
    "events",
    "logEvents",
    "message",
    "@message",
    "results",
    "value",
];

/// Receives each record: the event if it is a write, else `None`. Returns whether to go on.
pub type Sink<'a> = &'a mut dyn FnMut(Option<Event>) -> bool;

/// Streams the records in `input`, so that a trail of any size takes the memory of one.
pub fn read(mut input: impl BufRead, sink: Sink) -> serde_json::Result<()> {
    while let Some(bracket) = skip_to_json(&mut input).map_err(serde_json::Error::io)? {
        let opening = [bracket];
        Records(sink).deserialize(&mut serde_json::Deserializer::from_reader(opening.chain(&mut input)))?;
    }
    Ok(())
}

/// Reads up to the next bracket that opens JSON, and returns that. `aws logs tail` puts a time and a stream's name before
/// each record, and people add notes. Both can have brackets of their own.
fn skip_to_json(input: &mut impl BufRead) -> std::io::Result<Option<u8>> {
    let mut bracket = None;
    loop {
        let Some(&byte) = input.fill_buf()?.first() else { return Ok(bracket) };
        match (bracket, byte) {
            (Some(b'{'), b'"') | (Some(b'['), b'{' | b'"') => return Ok(bracket),
            (_, b'{' | b'[') => bracket = Some(byte),
            _ if byte.is_ascii_whitespace() => {}
            _ => bracket = None,
        }
        input.consume(1);
    }
}

/// A record, or any of the wrappers that hold records.
struct Records<'a>(Sink<'a>);

impl Records<'_> {
    fn deliver<E: serde::de::Error>(self, record: Map) -> Result<(), E> {
        let go_on = !record.contains_key("eventTime") || (self.0)(Event::from_record(record));
        if go_on { Ok(()) } else { Err(E::custom("stopped")) }
    }
}

impl<'de> DeserializeSeed<'de> for Records<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Records<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CloudTrail records")
    }

    /// `lookup-events` and CloudWatch Logs hold each record as a string of JSON. A log group can have other messages too.
    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<(), E> {
        if !text.trim_start().starts_with('{') || !text.contains("eventTime") {
            return Ok(());
        }
        self.deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(E::custom)
    }

    fn visit_unit<E: serde::de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        while access.next_element_seed(Records(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let mut record = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            match key.as_str() {
                field if WRAPPER_FIELDS.contains(&field) => access.next_value_seed(Records(self.0))?,
                field if RECORD_FIELDS.contains(&field) => record.insert(field, access.next_value()?),
                _ => drop(access.next_value::<IgnoredAny>()?),
            }
        }
        self.deliver(record)
    }
}
