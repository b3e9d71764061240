mod cloudtrail;
mod human_logs;
mod json_logs;
mod listings;
mod old_logs;
mod pasted;
mod plans;
mod prefixes;
mod recognition;

use super::{Event, EvidenceReader, FileContent, Piece};
use crate::secrets::{FingerprintKey, Knowledge, Redactor, Rules};

fn redactor(knowledge: Knowledge) -> Redactor {
    Redactor::new(FingerprintKey::new(b"key"), Rules::default(), knowledge)
}

fn content(bytes: impl AsRef<[u8]>) -> anyhow::Result<(FileContent, Vec<Event>)> {
    let mut events = Vec::new();
    let content = EvidenceReader::new(redactor(Knowledge::default())).read(bytes.as_ref(), |event| {
        events.push(event);
        Ok(())
    })?;
    Ok((content, events))
}

fn pieces(bytes: impl AsRef<[u8]>) -> Vec<Piece> {
    match content(bytes) {
        Ok((FileContent::Pieces(pieces), _)) => pieces,
        _ => Vec::new(),
    }
}

/// What would be stored of a piece.
fn stored(piece: &Piece) -> String {
    serde_json::to_string(&*redactor(piece.secrets.clone()).evidence(piece.clone())).unwrap()
}

/// One line for each piece: how it ended, then its drift, plan, steps and errors.
fn outline(bytes: impl AsRef<[u8]>) -> Vec<String> {
    let outline = |piece: &Piece| {
        let mut parts = vec![format!("{} {}", if piece.applied { "apply" } else { "plan" }, piece.outcome)];
        parts.extend(piece.drift.iter().map(|delta| format!("drift {} {}", delta.verb, delta.address)));
        parts.extend(piece.planned.iter().map(|delta| format!("to {} {}", delta.verb, delta.address)));
        parts.extend(piece.steps.iter().map(|step| format!("{} {} {}", step.verb, step.address, step.result)));
        parts.extend(piece.failures.iter().map(|failure| {
            let summary = failure.message.lines().next().unwrap_or_default();
            failure.address.as_ref().map_or(format!("error: {summary}"), |at| format!("error at {at}: {summary}"))
        }));
        parts.join("; ")
    };
    pieces(bytes).iter().map(outline).collect()
}
