//! Decides which parts of a masked value are looked for elsewhere.
//!
//! Terraform marks whatever a sensitive value touches, so a masked value often holds host names, users and the like.
//! Masking their copies would hide half the state. So only what is a secret in its own right is looked for in the whole
//! state. Everything inside a masked document is looked for in its own resource, which often repeats it in another format.

use std::ops::Range;

use super::appearance::{is_account_or_host, is_public_identifier, may_be_credential};
use super::masked_text::Readable;
use super::names::Naming;
use super::text;
use crate::terraform::Value;

/// A shorter value in a document is a count or a switch.
const MIN_SETTING: usize = 4;

/// Why a value was masked.
#[derive(Clone, Copy, PartialEq)]
pub enum Ground {
    /// Its name says that it is a secret.
    Named,
    /// Terraform, the provider or the user said so.
    Marked,
    /// It is only a member of something that was masked.
    Contained,
}

/// All in the clear.
#[derive(Default)]
pub struct Contents {
    pub secrets: Vec<String>,
    /// What is masked where it stands, or revealed there, and is known to be no secret.
    pub harmless: Vec<String>,
    /// The values inside masked documents.
    pub settings: Vec<String>,
}

impl Contents {
    pub fn add(&mut self, value: &Value, ground: Ground) {
        match value {
            Value::List(items) => {
                for item in items {
                    self.add(item, if item.is_container() { Ground::Contained } else { ground });
                }
            }
            Value::Map(map) => {
                for (key, member) in map {
                    self.add(member, ground_under(key, member.as_str().unwrap_or_default()));
                }
            }
            Value::String(text) => self.add_text(text, ground),
            _ => {}
        }
        if let Some(document) = value.document() {
            self.add(&document, Ground::Contained);
            self.add_settings(document.scalars());
        } else if let Some(readable) = Readable::of(value) {
            let settings = settings_in(&readable.text);
            for (name, setting) in &settings {
                self.add_text(setting, ground_under(name, setting));
            }
            self.add_settings(settings.iter().map(|(_, setting)| setting.as_str()));
        }
    }

    fn add_text(&mut self, text: &str, ground: Ground) {
        self.secrets.extend(text::find(text, &|_| Vec::new()).secrets);
        match ground {
            Ground::Named => self.secrets.push(text.to_owned()),
            _ if is_account_or_host(text) => self.harmless.push(text.to_owned()),
            Ground::Marked => self.secrets.push(text.to_owned()),
            Ground::Contained if may_be_credential(text) => self.secrets.push(text.to_owned()),
            Ground::Contained => {}
        }
    }

    fn add_settings<'a>(&mut self, settings: impl IntoIterator<Item = &'a str>) {
        for setting in settings.into_iter().map(str::trim) {
            if setting.len() >= MIN_SETTING && !is_public_identifier(setting) {
                self.settings.push(setting.to_owned());
            }
        }
    }
}

fn ground_under(name: &str, text: &str) -> Ground {
    if Naming::of(name).hides(text) {
        Ground::Named
    } else if name == "value" {
        Ground::Marked
    } else {
        Ground::Contained
    }
}

/// The names and values in YAML, or in lines of `name = value`.
fn settings_in(document: &str) -> Vec<(String, String)> {
    if !document.contains('\n') && !document.contains(": ") {
        return Vec::new();
    }
    let mut settings = text::yaml_settings(document);
    for (name, value) in document.lines().filter_map(|line| line.split_once('=')) {
        let name = name.trim().trim_start_matches("export ");
        if name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
            settings.push((name.to_owned(), value.trim().trim_matches(['"', '\'']).to_owned()));
        }
    }
    settings
}

/// Where any of `settings` stands in `text` as a word of its own, and not as a part of a longer name.
pub fn occurrences<'a>(settings: impl Iterator<Item = &'a String>, text: &[u8]) -> Vec<Range<usize>> {
    let continues = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
    let mut ranges = Vec::new();
    for setting in settings.filter(|setting| setting.len() <= text.len()) {
        for start in memchr::memmem::find_iter(text, setting.as_bytes()) {
            let end = start + setting.len();
            if !continues(text[..start].last()) && !continues(text.get(end)) {
                ranges.push(start..end);
            }
        }
    }
    ranges
}
