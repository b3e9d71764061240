//! Secrets in XML: elements and attributes with a secret's name, and properties that give the name beside the value.

use std::ops::Range;

use xmlparser::{ElementEnd, StrSpan, Token, Tokenizer};

use crate::secrets::appearance::is_stand_in;
use crate::secrets::names::Naming;
use crate::secrets::siblings::is_label;

/// XML often sits in a script, whose own `<` stops the parser. It then starts again, at most this often.
const MAX_STARTS: usize = 200;

struct Element<'a> {
    name: &'a str,
    /// What its `name` or `key` says, whether that is an attribute or a child.
    label: Naming,
    /// Its `value`, as an attribute or a child, and its own text.
    values: Vec<StrSpan<'a>>,
}

pub fn find_in(text: &str, mut part: Range<usize>, found: &mut Vec<Range<usize>>) {
    for _ in 0..MAX_STARTS {
        let Some(tag) = text[part.clone()].find('<') else { return };
        part.start += tag;
        part.start = read(text, part.clone(), found).max(part.start + 1);
    }
}

/// Returns how far the text was XML.
fn read(text: &str, part: Range<usize>, found: &mut Vec<Range<usize>>) -> usize {
    let mut report = |naming: Naming, span: StrSpan| {
        let value = span.as_str().trim();
        if naming.hides(value) && !is_stand_in(value) {
            let start = span.end() - span.as_str().trim_start().len();
            found.push(start..start + value.len());
        }
    };
    let (mut open, mut reached) = (Vec::<Element>::new(), part.start);
    for token in Tokenizer::from_fragment(text, part).map_while(Result::ok) {
        reached = token.span().end();
        match (token, open.last_mut()) {
            (Token::ElementStart { local, .. }, _) => {
                open.push(Element { name: local.as_str(), label: Naming::Harmless, values: Vec::new() });
            }
            (Token::Attribute { local, value, .. }, Some(element)) => {
                if is_label(local.as_str()) {
                    element.label = Naming::of(value.as_str());
                } else if local.as_str().eq_ignore_ascii_case("value") {
                    element.values.push(value);
                }
                report(Naming::of(local.as_str()), value);
            }
            (Token::Text { text } | Token::Cdata { text, .. }, Some(element)) => element.values.push(text),
            (Token::ElementEnd { end: ElementEnd::Close(..) | ElementEnd::Empty, .. }, _) => {
                let Some(mut closed) = open.pop() else { continue };
                for value in &closed.values {
                    report(closed.label.max(Naming::of(closed.name)), *value);
                }
                let Some(parent) = open.last_mut() else { continue };
                if is_label(closed.name) {
                    parent.label = closed.values.first().map_or(Naming::Harmless, |name| Naming::of(name.as_str()));
                } else if closed.name.eq_ignore_ascii_case("value") {
                    parent.values.append(&mut closed.values);
                }
            }
            _ => {}
        }
    }
    reached
}
