//! Opens the records in which Terragrunt, CloudWatch Logs, Docker and Cloud Logging wrap a command's output.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::stamp::{Stamp, time_in};
use crate::terraform::Value;
use crate::time::Time;

pub const MESSAGE_FIELDS: [&str; 4] = ["msg", "message", "log", "textPayload"];
const TIME_FIELDS: [&str; 3] = ["time", "timestamp", "@timestamp"];
const UNIT_FIELDS: [&str; 4] = ["working-dir", "workingDir", "prefix", "logStreamName"];

pub struct Message<'a> {
    pub time: Option<Stamp>,
    /// Which of several commands printed it.
    pub unit: String,
    /// Whole lines, of which the last may lack its line feed.
    pub text: Cow<'a, str>,
}

impl<'a> Message<'a> {
    pub fn plain(line: &'a str) -> Self {
        Self { time: None, unit: String::new(), text: line.into() }
    }
}

#[derive(Default)]
pub struct Envelopes {
    /// Terragrunt wraps each write of Terraform's, which can end in the middle of a line. This is that line so far, by
    /// unit and level. A stream is listed once it has shown a line feed, since others have one line to a record.
    open_lines: BTreeMap<(String, String), String>,
}

impl Envelopes {
    /// `None` unless the line is such a record, perhaps behind a CI system's timestamp.
    pub fn open_line(&mut self, line: &str) -> Option<Message<'static>> {
        if !line.trim_end().ends_with('}') || line.contains("\"@message\":") {
            return None;
        }
        let start = line.find("{\"")?;
        let outer_time = time_in(&line[..start]);
        if outer_time.is_none() && !line[..start].trim().is_empty() {
            return None;
        }
        let message = self.open(&serde_json::from_str(&line[start..]).ok()?)?;
        Some(Message { time: message.time.or(outer_time), ..message })
    }

    pub fn open(&mut self, record: &Value) -> Option<Message<'static>> {
        let text = MESSAGE_FIELDS.iter().find_map(|field| record.text_of(field))?;
        let unit = UNIT_FIELDS.iter().find_map(|field| record.text_of(field)).unwrap_or_default().to_owned();
        let time = time_of(record);
        let stream = (unit.clone(), record.text_of("level").unwrap_or_default().to_owned());
        let is_part = record.get("tf-path").is_some() && (text.contains('\n') || self.open_lines.contains_key(&stream));
        let text = if is_part {
            let open_line = self.open_lines.entry(stream).or_default();
            match text.rsplit_once('\n') {
                Some((whole, rest)) => [&std::mem::replace(open_line, rest.to_owned()), whole, "\n"].concat(),
                None => {
                    open_line.push_str(text);
                    String::new()
                }
            }
        } else if text.is_empty() {
            "\n".to_owned()
        } else {
            text.to_owned()
        };
        Some(Message { time, unit, text: text.into() })
    }

    /// The lines that never got their line feed.
    pub fn unfinished(&mut self) -> Vec<Message<'static>> {
        let open_lines = std::mem::take(&mut self.open_lines).into_iter();
        open_lines.map(|((unit, _), text)| Message { time: None, unit, text: text.into() }).collect()
    }
}

pub fn time_of(record: &Value) -> Option<Stamp> {
    let stamp = TIME_FIELDS.iter().find_map(|field| record.get(field)?.scalar_text())?;
    let milliseconds_since_1970 = stamp.parse().ok().filter(|_| stamp.len() == 13);
    time_in(stamp).or(milliseconds_since_1970.map(Time).map(Stamp::exact))
}
