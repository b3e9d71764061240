//! The bodies that `notify` sends. In a chat, outside text goes only into elements that have no markup.

use serde_json::json;

use super::{escape, rows};
use crate::query::{Channel, NewsItem};
use crate::sentence::Command;
use crate::store::Notice;
use crate::text::{count, shorten};
use crate::words;
use crate::words::{Bulletin, Voice};

/// Slack takes 50 blocks, and more than this is not read anyway.
const MOST_ITEMS: usize = 20;
/// Teams refuses a message of more than 28 KB.
const MOST_BYTES: usize = 20_000;
/// Slack's section holds 3,000 characters, and escaping can make five of one.
const SECTION_CHARS: usize = 2900;
const SENTENCE_CHARS: usize = 900;
const LINE_CHARS: usize = 300;

pub fn body(channel: Channel, items: &[NewsItem], voice: &Voice) -> serde_json::Value {
    let title = format!("tfhist: {}", words::news_in_sum(items));
    match channel {
        Channel::Webhook => json!({"events": Vec::from_iter(items.iter().map(|item| event(item, voice)))}),
        Channel::Slack => {
            let mut blocks = vec![json!({"type": "header", "text": {"type": "plain_text", "text": title}})];
            blocks.extend(parts(items, voice, slack_section));
            json!({"text": title, "blocks": blocks, "unfurl_links": false, "unfurl_media": false})
        }
        Channel::Teams => {
            let mut blocks = vec![teams_container(&[title])];
            blocks.extend(parts(items, voice, teams_container));
            let card = json!({"type": "AdaptiveCard", "version": "1.4", "body": blocks});
            json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]})
        }
    }
}

fn event(item: &NewsItem, voice: &Voice) -> serde_json::Value {
    let finding = match &item.finding {
        Some(finding) => json!(rows::finding(finding, voice)),
        None => {
            let Notice { finding: id, kind, severity, .. } = &item.notice;
            let summary = Bulletin::of(item, voice).sentence;
            json!(rows::of_named_state(
                &item.state,
                json!({"id": id, "kind": kind, "severity": severity, "status": "resolved", "summary": summary})
            ))
        }
    };
    json!({"type": item.kind, "finding": finding})
}

/// As many items as fit, each laid out from its lines, and then the number of the others.
fn parts(items: &[NewsItem], voice: &Voice, lay_out: fn(&[String]) -> serde_json::Value) -> Vec<serde_json::Value> {
    let (mut parts, mut bytes) = (Vec::new(), 0);
    for item in items.iter().take(MOST_ITEMS) {
        let Bulletin { heading, sentence, facts, command } = Bulletin::of(item, voice);
        let lines = [(heading, LINE_CHARS), (sentence, SENTENCE_CHARS), (facts, LINE_CHARS)]
            .into_iter()
            .chain(command.map(|line| (line, LINE_CHARS)));
        let part = lay_out(&Vec::from_iter(lines.map(|(line, limit)| escape::chat(&shorten(&line, limit)))));
        bytes += part.to_string().len();
        if bytes > MOST_BYTES {
            break;
        }
        parts.push(part);
    }
    if parts.len() < items.len() {
        let status = Command::new(&["tfhist", "status"]).spell(&voice.audience);
        let rest =
            format!("And {}. This lists the open ones: {status}", count(items.len() - parts.len(), "more finding"));
        parts.push(lay_out(&[escape::chat(&rest)]));
    }
    parts
}

fn slack_section(lines: &[String]) -> serde_json::Value {
    let text = lines.join("\n").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"type": "section", "text": {"type": "plain_text", "text": shorten(&text, SECTION_CHARS), "emoji": false}})
}

/// A `TextRun` has no Markdown, unlike a `TextBlock`.
fn teams_container(lines: &[String]) -> serde_json::Value {
    let block = |(index, line): (usize, &String)| {
        let run = json!({"type": "TextRun", "text": line.replace('<', "‹"), "weight": if index == 0 { "bolder" } else { "default" }});
        json!({"type": "RichTextBlock", "inlines": [run]})
    };
    json!({"type": "Container", "separator": true, "items": Vec::from_iter(lines.iter().enumerate().map(block))})
}
