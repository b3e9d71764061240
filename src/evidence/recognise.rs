//! Tells what kind of evidence a file is by its content, and reads it within stated limits.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use anyhow::{Result, anyhow, bail};
use flate2::read::MultiGzDecoder;
use memchr::memmem;

use super::limits::{MAX_FILE_BYTES, MAX_LINE_BYTES, MAX_RECORD_BYTES};
use super::log::LogReader;
use super::plan::{Plan, read_binary};
use super::{Event, Piece, cloudtrail};
use crate::secrets::Redactor;
use crate::terraform::{Value, json_fault, looks_like_state};
use crate::text::decoded;

pub enum Content {
    Pieces(Vec<Piece>),
    /// The write events went to the sink; this is how many records there were in all.
    Trail(usize),
    /// Not evidence, and what it is instead.
    Other(&'static str),
}

/// `blank` supplies the key and rules with which a plan's own secrets are learned.
pub fn read(input: impl Read, blank: &Redactor, mut sink: impl FnMut(Event) -> Result<()>) -> Result<Content> {
    let (head, input) = peek(Box::new(input))?;
    let (head, input) =
        if head.starts_with(&[0x1f, 0x8b]) { peek(Box::new(MultiGzDecoder::new(input)))? } else { (head, input) };
    let allowance = Cell::new(MAX_FILE_BYTES);
    if head.starts_with(b"PK\x03\x04") {
        let mut bytes = Vec::new();
        Limited { input, allowance: &allowance }.read_to_end(&mut bytes)?;
        let plan = read_binary(bytes, blank.blank())?;
        return Ok(plan.map_or(Content::Other("a zip file that is not a plan"), |plan| Content::Pieces(vec![plan])));
    }
    let (head, input) = peek(Box::new(decoded(input)))?;
    let input = BufReader::with_capacity(64 << 10, Limited { input, allowance: &allowance });
    let has = |key: &str| memmem::find(&head, format!("\"{key}\"").as_bytes()).is_some();
    let fault = |error: serde_json::Error| {
        if error.is_io() { io::Error::from(error).into() } else { anyhow!(json_fault(&error)) }
    };
    let mut tokens = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    let opening = (tokens.next(), tokens.next());
    let is_json = matches!(opening, (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{' | b'"')));
    let first_line = head.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
    let is_event_per_line = first_line.starts_with(b"{") && memmem::find(first_line, b"\"@message\"").is_some();

    // A provisioner's output can leave a stray NUL in a log.
    let pieces = if memchr::memchr_iter(0, &head).count() * 100 > head.len() {
        return Ok(Content::Other("a binary file"));
    } else if (!is_json || is_event_per_line) && !head.contains(&b'\n') && head.trim_ascii_end().contains(&b'\r') {
        return Ok(Content::Other("text whose lines end in CR alone; convert it with `tr '\\r' '\\n'`"));
    } else if !is_json || is_event_per_line {
        read_lines(input, blank)?
    } else if has("@message") {
        let mut log = LogReader::default();
        for value in serde_json::Deserializer::from_reader(input).into_iter::<Value>() {
            let value = value.map_err(fault)?;
            value.items().iter().chain([&value]).for_each(|event| log.event(event));
        }
        log.finish()
    } else if !has("format_version")
        && !has("terraform_version")
        && (has("eventTime") || has("CloudTrailEvent") || is_empty_trail(&head))
    {
        let (mut records, mut stopped) = (0, Ok(()));
        allowance.set(MAX_RECORD_BYTES);
        let outcome = cloudtrail::read(input, &mut |event| {
            records += 1;
            allowance.set(MAX_RECORD_BYTES);
            stopped = event.map_or(Ok(()), &mut sink);
            stopped.is_ok()
        });
        stopped?;
        outcome.map_err(fault)?;
        return Ok(Content::Trail(records));
    } else if has("encrypted_data") {
        return Ok(Content::Other("encrypted by OpenTofu; add the output of `tofu show -json` instead"));
    } else if ["format_version", "planned_values", "resource_changes", "configuration"].into_iter().any(has) {
        match serde_json::from_reader::<_, Plan>(input) {
            // Other tools' files have a `configuration` too.
            Err(error) if error.is_data() && !has("format_version") => Vec::new(),
            plan => plan.map_err(fault)?.into_piece(blank.blank()).into_iter().collect(),
        }
    } else {
        Vec::new()
    };
    Ok(match pieces.is_empty() {
        false => Content::Pieces(pieces),
        true if looks_like_state(&head) && ["resources", "outputs", "root_module"].into_iter().any(has) => {
            Content::Other("a state, which `tfhist ingest` reads")
        }
        true if head.trim_ascii().is_empty() => Content::Other("empty"),
        true => Content::Other("not a plan, a Terraform log or CloudTrail records"),
    })
}

fn is_empty_trail(head: &[u8]) -> bool {
    let wrapper = serde_json::from_slice::<Value>(head).unwrap_or_default();
    wrapper.get("Records").or(wrapper.get("Events")).is_some_and(Value::is_empty)
}

fn read_lines(mut input: impl BufRead, blank: &Redactor) -> Result<Vec<Piece>> {
    let (mut log, mut plans, mut bytes) = (LogReader::default(), Vec::new(), Vec::new());
    for number in 1.. {
        bytes.clear();
        match input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? as u64 {
            0 => break,
            MAX_LINE_BYTES => bail!("line {number} is over the limit of 64 MiB"),
            _ => {}
        }
        let line = String::from_utf8_lossy(&bytes);
        // A job can print `show -json` in the middle of its log, and wrappers print their own lines around it.
        match line.find("{\"format_version\"").and_then(|start| serde_json::from_str::<Plan>(&line[start..]).ok()) {
            Some(plan) => plans.extend(plan.into_piece(blank.blank()).map(|plan| Piece { line: Some(number), ..plan })),
            None => log.line(number, &line),
        }
    }
    Ok(log.finish().into_iter().map(|run| run.with_secrets_learned(blank.blank())).chain(plans).collect())
}

type Input<'a> = Box<dyn Read + 'a>;

fn peek(mut input: Input) -> io::Result<(Vec<u8>, Input)> {
    let mut head = Vec::new();
    input.by_ref().take(256 << 10).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(input))))
}

/// Fails once the allowance is spent, so that a small gzip file cannot fill memory.
struct Limited<'a> {
    input: Input<'a>,
    allowance: &'a Cell<u64>,
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| {
            io::Error::other("it is over the limit of 1 GiB for a plan or log, or 16 MiB for one CloudTrail record")
        })?);
        Ok(count)
    }
}
