//! `check` for a terminal, a script and a pull request.

use anyhow::Result;
use serde_json::json;

use super::document::{Document, RowList};
use super::escape;
use super::rows::of_named_state;
use crate::diagnose::Risk;
use crate::query::CheckAnswer;
use crate::render::{BOLD, DIM, GREEN, PLAIN, RED, Screen};
use crate::sentence::{Text, text};
use crate::terraform::Address;
use crate::text::count;
use crate::words;
use crate::words::Voice;

const COLUMNS: [&str; 8] = ["state", "state_id", "kind", "address", "attribute", "caused_by", "finding_id", "summary"];
/// GitHub refuses a comment of more than 65,536 characters.
const COMMENT_BYTES: usize = 60_000;

/// The attribute and its values.
fn change_of(risk: &Risk, voice: &Voice) -> String {
    Vec::from_iter(risk.attribute.iter().map(ToString::to_string).chain(words::values_of_risk(risk, voice))).join(" ")
}

fn stored_id(risk: &Risk) -> Option<&str> {
    risk.finding.as_ref().filter(|_| risk.is_finding_stored).map(|finding| finding.id.as_str())
}

pub fn document(answer: &CheckAnswer, voice: &Voice) -> Result<Document> {
    let mut list = RowList::new("risks", &COLUMNS);
    for (state, risk) in answer.risks() {
        let values = words::values_of_risk(risk, voice).map(|_| format!("{}.", change_of(risk, voice)));
        let summary = voice
            .spell(&Text::paragraph([values.map(Text::words).unwrap_or_default(), words::risk_in_words(risk, voice)]));
        let fields = json!({
            "kind": risk.kind, "address": risk.address, "attribute": risk.attribute, "caused_by": risk.caused_by,
            "finding_id": stored_id(risk), "summary": summary,
        });
        list.push(of_named_state(state, fields))?;
    }
    Document::of(list)
        .field("as_of", answer.freshness.as_of)?
        .field("cloudtrail_to", answer.cloudtrail_until)?
        .field("states", Vec::from_iter(answer.plans.iter().map(|plan| &plan.state)))?
        .field("silenced_risks", answer.silenced)?
        .field(
            "summary",
            format!("{} {}", words::verdict_on_check(answer), voice.spell(&words::limits_of_check(answer))),
        )
}

pub fn comment(answer: &CheckAnswer, voice: &Voice) -> String {
    let mut comment = format!("**tfhist:** {}\n\n", escape::comment(&words::verdict_on_check(answer)));
    let mut unlisted = 0;
    for (state, risk) in answer.risks() {
        let subject = risk.address.as_ref().map_or(state.unique(), Address::as_str);
        let change = Some(change_of(risk, voice)).filter(|change| !change.is_empty());
        let change = change.map_or(String::new(), |change| format!(" {}", escape::code_span(&change)));
        let sentence = escape::comment(&voice.spell(&words::risk_in_words(risk, voice)));
        let item = format!("- **{}** {}{change}: {sentence}\n", risk.kind, escape::code_span(subject));
        if comment.len() + item.len() > COMMENT_BYTES {
            unlisted += 1;
        } else {
            comment += &item;
        }
    }
    if unlisted > 0 {
        comment += &format!("- Not listed: {}.\n", count(unlisted, "more risk"));
    }
    format!("{}\n\n{}\n", comment.trim_end(), escape::comment(&voice.spell(&words::limits_of_check(answer))))
}

impl Screen {
    pub fn check(&mut self, answer: &CheckAnswer, voice: &Voice) {
        const INDENT: usize = 12;
        let (verdict, limits) = (words::verdict_on_check(answer), words::limits_of_check(answer));
        if answer.risks().next().is_none() {
            return self.one_line(GREEN, &format!("{verdict} {}", voice.spell(&limits)));
        }
        for (state, risk) in answer.risks() {
            let kind = format!("{:<INDENT$}", risk.kind.as_str().to_uppercase());
            let subject = risk.address.as_ref().map_or(state.unique(), Address::as_str);
            let place = (answer.plans.len() > 1).then(|| format!("  in {}", state.unique()));
            self.hanging(
                0,
                INDENT,
                &[
                    (RED.bold(), &kind),
                    (BOLD, &subject),
                    (PLAIN, &format!("  {}", change_of(risk, voice))),
                    (DIM, &place),
                ],
            );
            let id = stored_id(risk).map(|id| format!("  id {id}"));
            self.hanging(INDENT, INDENT, &[(PLAIN, &words::risk_in_words(risk, voice)), (DIM, &id)]);
        }
        self.gap();
        self.paragraph(0, BOLD, verdict);
        self.hint(limits);
        if let Some(id) = answer.risks().find_map(|(_, risk)| stored_id(risk)) {
            self.hint(text!("To accept one that has an id, run `tfhist ack {id} --note Intended`.", id));
        }
    }
}
