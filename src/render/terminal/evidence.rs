//! `evidence list`.

use super::screen::{BOLD, DIM, PLAIN, Screen, YELLOW};
use crate::query::{EvidenceEntry, PieceSum};
use crate::sentence::text;
use crate::text::count;
use crate::words;

impl Screen {
    pub fn evidence(&mut self, entries: &[EvidenceEntry]) {
        entries.iter().for_each(|entry| self.evidence_entry(entry));
        self.gap();
        words::pieces_in_sum(&PieceSum::of(entries)).into_iter().for_each(|sentence| self.say(sentence));
        if entries.is_empty() {
            self.say("There is no evidence; `tfhist evidence add PATH` adds some.");
        }
    }

    fn evidence_entry(&mut self, entry: &EvidenceEntry) {
        let piece = entry.piece.as_ref();
        let line = piece.and_then(|piece| piece.line).filter(|line| *line > 1).map(|line| format!(":{line}"));
        self.hanging(0, 4, &[(YELLOW, &entry.file.id()), (PLAIN, &"  "), (BOLD, &entry.file.name), (PLAIN, &line)]);
        let time = entry.time.map_or("undated".into(), |time| text!("{time}", time));
        let state = piece.and_then(|piece| piece.home.as_ref()).map(|home| format!(" in {}", home.state.name));
        let (kind, status) = (entry.kind(), entry.status.as_str());
        let place = text!("{kind}, {time}, {status}{state}: ", kind, time, status, state);
        self.line(2, &[(PLAIN, &place), (DIM, &words::reason_for_place(entry))]);
        let Some(piece) = piece else { return };
        piece.provenance.in_words().iter().for_each(|words| self.line(2, &[(PLAIN, words)]));
        if piece.unread_lines > 0 {
            let first = piece.first_unread_line.map_or(String::new(), |line| format!(", from line {line} on"));
            self.line(2, &[(YELLOW, &format!("{} could not be read{first}", count(piece.unread_lines, "line")))]);
        }
    }
}
