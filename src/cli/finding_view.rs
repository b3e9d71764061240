//! A finding on a terminal.

use super::screen::{BOLD, DIM, GREEN, PLAIN, RED, Screen, YELLOW};
use crate::diagnose::{Finding, FindingStatus, Kind, Moment, Severity, Standing};

/// From this width on, a moment's note hangs beside its time, not below it.
const WIDE: usize = 110;
const LABEL: usize = 13;

impl Screen {
    pub fn finding(&mut self, finding: &Finding) {
        let colour = match finding.severity {
            Severity::High => RED,
            Severity::Medium => YELLOW,
            Severity::Low => PLAIN,
        };
        let (severity, kind) =
            (finding.severity.as_str().to_uppercase(), format!("  {} ({})  ", finding.kind, finding.confidence));
        let status = match Standing::of(finding) {
            standing @ Standing::Open => (RED, standing.as_str()),
            standing @ (Standing::Unknown | Standing::Possible) => (YELLOW, standing.as_str()),
            standing => (GREEN, standing.as_str()),
        };
        // A mismatch lasts only as long as the command, so nothing can refer to it.
        let id = if finding.kind == Kind::Mismatch { String::new() } else { format!("  id {}", finding.id) };
        self.gap();
        self.line(2, &[(colour.bold(), &severity), (BOLD, &kind), status, (DIM, &id)]);
        let subject = finding.address.iter().cloned().chain(finding.attribute.iter().map(ToString::to_string));
        let subject: String = subject.map(|part| part + "  ").collect();
        self.line(2, &[(PLAIN, "  "), (BOLD, &subject), (DIM, &format!("in {}", finding.state))]);
        self.paragraph(2, &finding.summary);
        if let (Some(earliest), Some(latest)) = (finding.began.earliest, finding.began.latest)
            && earliest != latest
        {
            self.paragraph(2, &format!("It happened between {} and {}.", self.time(earliest), self.time(latest)));
        }
        if let Some(words) = finding.provenance.in_words() {
            self.paragraph(2, &format!("The run: {words}."));
        }
        finding.provenance.pipeline.iter().for_each(|url| self.command("  Its pipeline: ", url));
        self.gap();
        finding.evidence.iter().for_each(|moment| self.moment(moment));
        self.gap();
        if let Some(given) = &finding.acknowledgement {
            let lapse = if finding.acknowledged {
                String::new()
            } else {
                format!(" (lapsed: it was {}, {} then)", given.severity, given.confidence)
            };
            self.paragraph(
                2,
                &format!("Acknowledged by {} at {}{lapse}: {}", given.by, self.time(given.time), given.note),
            );
        }
        finding
            .advice
            .iter()
            .filter(|_| finding.status != FindingStatus::Resolved || finding.would_settle.is_some())
            .for_each(|advice| self.paragraph(2, advice));
        finding.would_settle.iter().for_each(|command| self.command("  To check this: ", &command.to_string()));
        finding.recover.iter().for_each(|command| self.command("  To recover: ", &command.to_string()));
        finding.next.iter().for_each(|command| self.command("  Next: ", &command.to_string()));
    }

    fn moment(&mut self, moment: &Moment) {
        let (label, time) = (format!("  {:<1$}", moment.label, LABEL - 2), self.time(moment.time) + "  ");
        let hang = if self.width >= WIDE { LABEL + time.len() } else { LABEL };
        let version = moment.version.as_ref().map_or(String::new(), |version| match version.serial {
            Some(serial) => format!("{} (serial {serial})  ", version.short),
            None => format!("{}  ", version.short),
        });
        self.line(hang, &[(BOLD, &label), (PLAIN, &time), (YELLOW, &version), (PLAIN, &moment.note)]);
        moment.source.iter().for_each(|source| self.line(hang, &[(PLAIN, &" ".repeat(hang)), (DIM, source)]));
    }
}
