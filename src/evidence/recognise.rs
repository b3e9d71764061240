//! Unpacks a file, and tells by its first bytes what kind of evidence it is.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use memchr::memmem;

use super::log::MESSAGE_FIELDS;
use super::pasted::is_copied_from_a_browser;
use crate::terraform::{Value, looks_like_state};
use crate::text::decoded;

pub type Input<'a> = Box<dyn Read + 'a>;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Zip,
    /// A log, whether its lines are text or JSON, or any text into which JSON may have been pasted.
    Lines,
    /// JSON whose members are a log's events or messages, and not one to a line.
    Events,
    Trail,
    Plan,
    /// Not evidence, and what it is instead.
    Other(&'static str),
}

pub struct Opened<'a> {
    pub form: Form,
    pub head: Head,
    pub is_gzipped: bool,
    /// All of the content, in UTF-8 unless it is a zip file.
    pub input: Input<'a>,
}

pub fn open<'a>(input: impl Read + 'a) -> io::Result<Opened<'a>> {
    let (head, input) = peek(Box::new(input), MAGIC_BYTES)?;
    let is_gzipped = head.starts_with(&[0x1f, 0x8b]);
    let (head, input) =
        if is_gzipped { peek(Box::new(MultiGzDecoder::new(input)), MAGIC_BYTES)? } else { (head, input) };
    if head.starts_with(b"PK\x03\x04") {
        return Ok(Opened { form: Form::Zip, head: Head(head), is_gzipped, input });
    }
    let (head, input) = peek(Box::new(decoded(input)), HEAD_BYTES)?;
    let head = Head(head);
    Ok(Opened { form: head.form(), head, is_gzipped, input })
}

const MAGIC_BYTES: usize = 4;
const HEAD_BYTES: usize = 256 << 10;

fn peek(mut input: Input, length: usize) -> io::Result<(Vec<u8>, Input)> {
    let mut head = Vec::with_capacity(length);
    input.by_ref().take(length as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(input))))
}

/// The start of a file.
pub struct Head(Vec<u8>);

impl Head {
    pub fn of(content: &[u8]) -> Self {
        Self(content[..content.len().min(HEAD_BYTES)].to_vec())
    }

    pub fn has(&self, key: &str) -> bool {
        memmem::find(&self.0, format!("\"{key}\"").as_bytes()).is_some()
    }

    pub fn form(&self) -> Form {
        let (head, has) = (&self.0, |key| self.has(key));
        let mut tokens = head.iter().filter(|byte| !byte.is_ascii_whitespace());
        let opening = (tokens.next(), tokens.next());
        let is_json = matches!(opening, (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{' | b'"')));
        let text = head.trim_ascii_start();
        let first_line = &text[..memchr::memchr(b'\n', text).unwrap_or(text.len())];
        let events_in_first_line = memmem::find_iter(first_line, b"\"@message\":").count();
        let is_event_per_line = events_in_first_line == 1 || (events_in_first_line > 1 && first_line.starts_with(b"{"));
        // CloudWatch Logs holds each record as a string.
        let has_quoted_record = has("eventTime\\") && has("eventVersion\\") && has("eventSource\\");
        let has_record = has("eventTime") || has("CloudTrailEvent") || has_quoted_record;
        let is_message = |record: Value| MESSAGE_FIELDS.iter().any(|field| record.text_of(field).is_some());
        // A plan is one long line, and to parse its start in vain would cost more than to read the plan.
        let is_line_whole = first_line.len() < text.len() || head.len() < HEAD_BYTES;
        let is_message_per_line =
            !has_record && is_json && is_line_whole && serde_json::from_slice(first_line).is_ok_and(is_message);
        let is_tailed_trail = !is_json && memmem::find(first_line, b" {\"eventVersion\"").is_some();
        let is_text = if is_json { is_copied_from_a_browser(head) } else { !is_tailed_trail };
        let is_lines = is_text || is_event_per_line || is_message_per_line;
        let has_dated_message = (has("timestamp") || has("time")) && MESSAGE_FIELDS.into_iter().any(has);
        let is_terraforms = has("format_version") || has("terraform_version");

        // A provisioner's output can leave a stray NUL in a log.
        if memchr::memchr_iter(0, head).count() * 100 > head.len() {
            Form::Other("a binary file")
        } else if is_lines && !head.contains(&b'\n') && head.trim_ascii_end().contains(&b'\r') {
            Form::Other("text whose lines end in CR alone; convert it with `tr '\\r' '\\n'`")
        } else if is_lines {
            Form::Lines
        } else if !is_terraforms && !has("@module") && (has_record || self.is_empty_trail()) {
            Form::Trail
        } else if has("@message") || (!is_terraforms && has_dated_message) {
            Form::Events
        } else if has("encrypted_data") {
            Form::Other("encrypted by OpenTofu; add the output of `tofu show -json` instead")
        } else if ["format_version", "planned_values", "resource_changes", "configuration"].into_iter().any(has) {
            Form::Plan
        } else {
            Form::Other(self.what_else())
        }
    }

    fn is_empty_trail(&self) -> bool {
        let wrapper = serde_json::from_slice::<Value>(&self.0).unwrap_or_default();
        wrapper.get("Records").or(wrapper.get("Events")).is_some_and(Value::is_empty)
    }

    /// What a file is in which no evidence was found.
    pub fn what_else(&self) -> &'static str {
        if looks_like_state(&self.0) && ["resources", "outputs", "root_module"].into_iter().any(|key| self.has(key)) {
            "a state, which `tfhist ingest` reads"
        } else if self.0.trim_ascii().is_empty() {
            "empty"
        } else {
            "not a plan, a Terraform log or CloudTrail records"
        }
    }
}
