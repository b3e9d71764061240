//! Reads a file of evidence within stated limits.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, bail};

use super::continuation::{Continuations, NumberedLine};
use super::limits::{MAX_FILE_BYTES, MAX_LINE_BYTES, MAX_RECORD_BYTES};
use super::log::LogReader;
use super::pasted::Paste;
use super::plan_memory::PlanMemory;
use super::recognise::{Form, Head, Input, Opened, open};
use super::{Event, Piece, Unread, binary_plan, plan, trail_reader};
use crate::secrets::Redactor;
use crate::terraform::{Value, json_fault};

/// Deflate cannot shrink anything by more than this.
const BEST_DEFLATE_RATIO: u64 = 1032;

pub enum FileContent {
    Pieces(Vec<Piece>),
    /// The write events went to the sink; this is how many records there were in all.
    Trail(usize),
    /// Both of those, as in the notes on an incident.
    Mixed(Vec<Piece>, usize),
    /// Not evidence, and what it is instead.
    Other(&'static str),
}

/// Refuses a plan or log that is past the limit, without keeping any of it. `size` is that of the file as it is stored.
pub fn check_size(input: impl Read, size: u64) -> Result<()> {
    if size.saturating_mul(BEST_DEFLATE_RATIO) <= MAX_FILE_BYTES {
        return Ok(());
    }
    let Opened { form, is_gzipped, input, .. } = open(input)?;
    let is_limited = !matches!(form, Form::Trail | Form::Other(_));
    if is_limited && (is_gzipped || size > MAX_FILE_BYTES) {
        let limited = Limited { input, allowance: &Cell::new(MAX_FILE_BYTES) };
        io::copy(&mut BufReader::with_capacity(1 << 20, limited), &mut io::sink())?;
    }
    Ok(())
}

pub struct EvidenceReader {
    /// Supplies the key and rules with which a piece's own secrets are learned.
    blank: Redactor,
    plans: PlanMemory,
    /// Kept from one plan to the next, since fresh memory costs more than reading into it.
    buffer: Vec<u8>,
}

impl EvidenceReader {
    pub fn new(blank: Redactor) -> Self {
        Self { blank, plans: PlanMemory::default(), buffer: Vec::new() }
    }

    pub fn read(&mut self, input: impl Read, sink: impl FnMut(Event) -> Result<()>) -> Result<FileContent> {
        let Opened { form, head, input, .. } = open(input)?;
        let allowance = Cell::new(if form == Form::Trail { MAX_RECORD_BYTES } else { MAX_FILE_BYTES });
        let mut input = BufReader::with_capacity(64 << 10, Limited { input, allowance: &allowance });
        let pieces = match form {
            Form::Other(what) => return Ok(FileContent::Other(what)),
            Form::Trail => {
                // The allowance is renewed for each record.
                return Ok(match read_trail(input, || allowance.set(MAX_RECORD_BYTES), sink)? {
                    0 => FileContent::Other("a file with no CloudTrail record in it"),
                    records => FileContent::Trail(records),
                });
            }
            Form::Zip => {
                let mut bytes = Vec::new();
                input.read_to_end(&mut bytes)?;
                match binary_plan::read(bytes, self.blank.blank())? {
                    Some(plan) => vec![plan],
                    None => return Ok(FileContent::Other("a zip file that is not a plan")),
                }
            }
            Form::Lines => match self.read_text(input, sink)? {
                (pieces, 0) => pieces,
                (pieces, records) if pieces.is_empty() => return Ok(FileContent::Trail(records)),
                (pieces, records) => return Ok(FileContent::Mixed(pieces, records)),
            },
            Form::Events => read_events(input)?,
            Form::Plan => {
                let mut json = std::mem::take(&mut self.buffer);
                json.clear();
                input.read_to_end(&mut json)?;
                let plan = self.read_plan(&json);
                self.buffer = json;
                match plan {
                    // Other tools' files have a `configuration` too.
                    Err(error) if error.is_data() && !head.has("format_version") => Vec::new(),
                    plan => plan.map_err(fault)?.into_iter().collect(),
                }
            }
        };
        Ok(if pieces.is_empty() { FileContent::Other(head.what_else()) } else { FileContent::Pieces(pieces) })
    }

    fn read_plan(&mut self, json: &[u8]) -> serde_json::Result<Option<Piece>> {
        plan::read(json, self.blank.blank(), &mut self.plans)
    }

    /// Returns the plans and runs, and the number of CloudTrail records.
    fn read_text(
        &mut self,
        mut input: impl BufRead,
        mut sink: impl FnMut(Event) -> Result<()>,
    ) -> Result<(Vec<Piece>, usize)> {
        let (mut text, mut lines, mut bytes) = (LinesSoFar::default(), Continuations::default(), Vec::new());
        for number in 1.. {
            bytes.clear();
            match input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? as u64 {
                0 => break,
                MAX_LINE_BYTES => bail!("line {number} is over the limit of 64 MiB"),
                _ => lines.push(NumberedLine { number, text: String::from_utf8_lossy(&bytes).into_owned() }),
            }
            while let Some(line) = lines.pop_whole() {
                self.read_line(&mut text, line, &mut sink)?;
            }
        }
        while let Some(line) = lines.pop() {
            self.read_line(&mut text, line, &mut sink)?;
        }
        self.end_paste(&mut text, &mut sink)?;
        let runs = text.log.finish().into_iter().map(|run| run.with_secrets_learned(self.blank.blank()));
        let mut pieces: Vec<Piece> = runs.chain(text.plans).collect();
        if let Some(first) = pieces.first_mut() {
            first.unread.add(text.unread);
        }
        match text.damaged_plan {
            Some(error) if pieces.is_empty() => Err(error),
            _ => Ok((pieces, text.records)),
        }
    }

    fn read_line(
        &mut self,
        text: &mut LinesSoFar,
        line: NumberedLine,
        sink: &mut impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        if text.paste.as_ref().is_some_and(|paste| !paste.can_go_on_with(&line.text)) {
            self.end_paste(text, sink)?;
        }
        if text.paste.is_none() && !Paste::can_begin_with(&line.text) {
            self.read_log_line(text, &line);
            return Ok(());
        }
        let paste = text.paste.get_or_insert_default();
        paste.push(line);
        if paste.is_whole() { self.end_paste(text, sink) } else { Ok(()) }
    }

    /// A paste that is neither CloudTrail nor a plan is part of the log.
    fn end_paste(&mut self, text: &mut LinesSoFar, sink: &mut impl FnMut(Event) -> Result<()>) -> Result<()> {
        let Some(mut paste) = text.paste.take() else { return Ok(()) };
        let (json, first_line) = (paste.take_json(), paste.lines[0].number);
        let head = Head::of(json.as_bytes());
        let place = |what: &str| format!("counting from line {first_line}, where {what} begins");
        // Other services' events have an `eventTime` too.
        let has_id = ["eventID", "eventID\\", "CloudTrailEvent"].into_iter().any(|key| head.has(key));
        let is_cut_before_id = !paste.is_whole() && head.has("eventVersion") && head.has("userIdentity");
        let is_trail = has_id || is_cut_before_id;
        match head.form() {
            Form::Trail if is_trail => {
                text.records += read_trail(json.as_bytes(), || {}, sink).with_context(|| place("CloudTrail's JSON"))?;
                return Ok(());
            }
            Form::Plan => match self.read_plan(json.as_bytes()) {
                Ok(plan) => {
                    text.plans.extend(plan.map(|plan| Piece { line: Some(first_line), ..plan }));
                    return Ok(());
                }
                Err(error) if head.has("format_version") => {
                    text.damaged_plan = Some(fault(error).context(place("a plan")));
                    text.unread.note(Some(first_line), paste.lines.len());
                }
                Err(_) => {}
            },
            _ => {}
        }
        paste.lines.iter().for_each(|line| self.read_log_line(text, line));
        Ok(())
    }

    fn read_log_line(&mut self, text: &mut LinesSoFar, line: &NumberedLine) {
        // A job can print `show -json` in the middle of its log, and wrappers print their own lines around it.
        let json = line.text.find("{\"format_version\"").map(|start| &line.text.as_bytes()[start..]);
        match json.and_then(|json| self.read_plan(json).ok()) {
            Some(plan) => text.plans.extend(plan.map(|plan| Piece { line: Some(line.number), ..plan })),
            None => text.log.line(line.number, &line.text),
        }
    }
}

/// What has been read so far of a file of lines.
#[derive(Default)]
struct LinesSoFar {
    log: LogReader,
    plans: Vec<Piece>,
    records: usize,
    /// The JSON that the last line was part of, if that has not ended.
    paste: Option<Paste>,
    /// It is the file's fault only if there is no log around it.
    damaged_plan: Option<anyhow::Error>,
    /// The lines of damaged plans.
    unread: Unread,
}

fn read_events(input: impl Read) -> Result<Vec<Piece>> {
    let mut log = LogReader::default();
    let mut messages = 0;
    for value in serde_json::Deserializer::from_reader(input).into_iter::<Value>() {
        log.document(&value.map_err(fault)?, &mut messages);
    }
    Ok(log.finish())
}

/// Returns the number of records.
fn read_trail(
    input: impl BufRead,
    after_record: impl Fn(),
    mut sink: impl FnMut(Event) -> Result<()>,
) -> Result<usize> {
    let (mut records, mut stopped) = (0, Ok(()));
    let outcome = trail_reader::read(input, &mut |event| {
        records += 1;
        after_record();
        stopped = event.map_or(Ok(()), &mut sink);
        stopped.is_ok()
    });
    stopped?;
    outcome.map_err(fault)?;
    Ok(records)
}

fn fault(error: serde_json::Error) -> anyhow::Error {
    if error.is_io() { io::Error::from(error).into() } else { anyhow!(json_fault(&error)) }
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
