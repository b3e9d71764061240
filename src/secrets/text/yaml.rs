//! Secrets in YAML: Helm values, Kubernetes manifests and cloud-init.
//!
//! The text is parsed into a tree whose scalars know where they were written. YAML often sits in something else, such as
//! a script's heredoc or a MIME message, so the parser starts again at each line that it cannot read.

use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle};

use super::{commands, xml};
use crate::secrets::appearance::is_stand_in;
use crate::secrets::names::{Naming, is_secret_map};
use crate::secrets::siblings::{Siblings, is_about_headers, is_value_of_pair};

const MAX_DEPTH: usize = 100;
/// Each start can read to the end of the text, so their number is bounded.
const MAX_STARTS: usize = 200;
/// How often a block scalar is read as a document of its own.
const MAX_EMBEDDINGS: usize = 3;

enum Node {
    Scalar(Scalar),
    List(Vec<Node>),
    /// Keys and values in turn.
    Map(Vec<Node>),
    /// An alias, or a scalar with a tag such as `!Ref`.
    Reference,
}

struct Scalar {
    text: String,
    /// Without its quotes.
    range: Range<usize>,
}

impl Node {
    fn text(&self) -> Option<&str> {
        match self {
            Self::Scalar(scalar) => Some(&scalar.text),
            _ => None,
        }
    }
}

fn entries(nodes: &[Node]) -> impl Iterator<Item = (&str, &Node)> + Clone {
    nodes.as_chunks().0.iter().filter_map(|[key, value]| Some((key.text()?, value)))
}

/// The name and the value of every setting.
pub fn settings(text: &str) -> Vec<(String, String)> {
    let (mut settings, mut waiting) = (Vec::new(), Vec::new());
    let documents = parse(text, 0..text.len());
    waiting.extend(documents.iter().filter(|document| document.text().is_none()).map(|document| ("", document)));
    while let Some((name, node)) = waiting.pop() {
        match node {
            Node::Scalar(scalar) => settings.push((name.to_owned(), scalar.text.clone())),
            Node::List(items) => waiting.extend(items.iter().map(|item| (name, item))),
            Node::Map(nodes) => waiting.extend(entries(nodes)),
            Node::Reference => {}
        }
    }
    settings
}

pub fn find(text: &str, found: &mut Vec<Range<usize>>) {
    YamlSearch { text, found, embeddings: 0 }.documents(0..text.len());
}

struct YamlSearch<'a> {
    text: &'a str,
    found: &'a mut Vec<Range<usize>>,
    embeddings: usize,
}

impl YamlSearch<'_> {
    fn documents(&mut self, part: Range<usize>) {
        for document in parse(self.text, part) {
            if document.text().is_none() {
                self.visit(&document, "", Naming::Harmless);
            }
        }
    }

    /// `name` is the key that the node is under, and `naming` what that and its surroundings say about it.
    fn visit(&mut self, node: &Node, name: &str, naming: Naming) {
        match node {
            Node::Scalar(scalar) => self.scalar(scalar, naming),
            Node::List(items) => {
                self.arguments(items);
                for item in items {
                    self.visit(item, if is_about_headers(name) { name } else { "" }, naming);
                }
            }
            Node::Map(nodes) => self.map(nodes, name),
            Node::Reference => {}
        }
    }

    fn scalar(&mut self, scalar: &Scalar, naming: Naming) {
        let value = scalar.text.trim();
        let is_small_number = value.len() < 4 && value.bytes().all(|byte| byte.is_ascii_digit());
        if naming.hides(value) && !is_stand_in(value) && !is_small_number && value != "~" {
            self.found.push(scalar.range.clone());
        } else if value.contains('\n') && self.embeddings < MAX_EMBEDDINGS {
            let line_start = self.text[..scalar.range.start].trim_end_matches(' ').len();
            self.embeddings += 1;
            self.documents(line_start..scalar.range.end);
            self.embeddings -= 1;
            xml::find_in(self.text, scalar.range.clone(), self.found);
        }
    }

    fn map(&mut self, nodes: &[Node], name: &str) {
        let text_of = |wanted: &str| entries(nodes).find(|(key, _)| *key == wanted).and_then(|(_, value)| value.text());
        let siblings = Siblings::of(name, entries(nodes).map(|(key, value)| (key, value.text())));
        let is_kubernetes_secret = text_of("kind") == Some("Secret");
        for (key, value) in entries(nodes) {
            match value {
                Node::Map(data) if is_kubernetes_secret && matches!(key, "data" | "stringData") => {
                    for (_, member) in entries(data) {
                        self.visit(member, "", Naming::Secret);
                    }
                }
                _ if name == "chpasswd" && key == "list" => self.users_and_passwords(value),
                _ if siblings.flags(key) => self.visit(value, key, Naming::Secret),
                _ if is_value_of_pair(key) => self.visit(value, key, siblings.naming_of(key).max(Naming::of(name))),
                // A key with a space in it is the start of a sentence.
                _ if key.contains(' ') => self.visit(value, key, Naming::Harmless),
                // `secrets:` is followed by the secrets in one chart, and by their names in the next.
                _ if is_secret_map(name) || is_about_headers(name) => {
                    self.visit(value, key, Naming::of(key).max(Naming::Doubtful))
                }
                _ => self.visit(value, key, Naming::of(key).max(siblings.naming_of(key))),
            }
        }
    }

    fn arguments(&mut self, items: &[Node]) {
        let Some(words) = items.iter().map(Node::text).collect::<Option<Vec<_>>>() else { return };
        for (index, within) in commands::in_arguments(&words) {
            let Node::Scalar(Scalar { text, range }) = &items[index] else { continue };
            if self.text[range.clone()] == *text {
                self.found.push(range.start + within.start..range.start + within.end);
            } else {
                self.found.push(range.clone());
            }
        }
    }

    /// cloud-init takes lines of `user:password`.
    fn users_and_passwords(&mut self, node: &Node) {
        match node {
            Node::List(items) => items.iter().for_each(|item| self.users_and_passwords(item)),
            Node::Scalar(scalar) => {
                let mut start = scalar.range.start;
                for line in self.text[scalar.range.clone()].split_inclusive('\n') {
                    if let Some(colon) = line.find(':') {
                        self.found.push(start + colon + 1..start + line.trim_end().len());
                    }
                    start += line.len();
                }
            }
            Node::Map(_) | Node::Reference => {}
        }
    }
}

/// Every document in `part` of `text`, with as much of a broken one as comes before its fault.
fn parse(text: &str, mut part: Range<usize>) -> Vec<Node> {
    let mut documents = Vec::new();
    for _ in 0..MAX_STARTS {
        let Some(line) = parse_until_fault(text, part.clone(), &mut documents) else { break };
        let lines = text[part.clone()].split_inclusive('\n');
        part.start += lines.take(line.saturating_sub(1).max(1)).map(str::len).sum::<usize>();
    }
    documents
}

/// Returns the line of `part`, from 1, at which the parser gave up.
fn parse_until_fault(text: &str, part: Range<usize>, documents: &mut Vec<Node>) -> Option<usize> {
    let source = &text[part.clone()];
    let mut offsets = Offsets { source, characters: 0, bytes: 0 };
    let (mut open, mut fault) = (Vec::new(), None);
    for parsed in Parser::new_from_str(source) {
        let (event, span) = match parsed {
            Ok((_, span)) if open.len() > MAX_DEPTH => {
                fault = Some(span.start.line());
                break;
            }
            Ok(parsed) => parsed,
            Err(error) => {
                fault = Some(error.marker().line());
                break;
            }
        };
        let finished = match event {
            Event::MappingStart(..) => {
                open.push(Node::Map(Vec::new()));
                None
            }
            Event::SequenceStart(..) => {
                open.push(Node::List(Vec::new()));
                None
            }
            Event::MappingEnd | Event::SequenceEnd => open.pop(),
            Event::Alias(_) => Some(Node::Reference),
            Event::Scalar(.., Some(tag)) if !tag.is_yaml_core_schema() => Some(Node::Reference),
            Event::Scalar(value, style, ..) => {
                let written = offsets.of(span.start.index())..offsets.of(span.end.index());
                let range = content_of(source, written, style);
                Some(Node::Scalar(Scalar {
                    text: value.into(),
                    range: part.start + range.start..part.start + range.end,
                }))
            }
            _ => None,
        };
        finished.into_iter().for_each(|node| add(node, &mut open, documents));
    }
    while let Some(node) = open.pop() {
        add(node, &mut open, documents);
    }
    fault
}

fn add(node: Node, open: &mut [Node], documents: &mut Vec<Node>) {
    match open.last_mut() {
        Some(Node::List(nodes) | Node::Map(nodes)) => nodes.push(node),
        _ => documents.push(node),
    }
}

/// A scalar's span has its quotes or its header, and can go on over the white space and the comment that follow it.
fn content_of(source: &str, span: Range<usize>, style: ScalarStyle) -> Range<usize> {
    let written = source.get(span.clone()).unwrap_or_default();
    let quote = match style {
        ScalarStyle::SingleQuoted => '\'',
        ScalarStyle::DoubleQuoted => '"',
        ScalarStyle::Literal | ScalarStyle::Folded => {
            let lines = written.split_once('\n').map_or("", |(_header, lines)| lines.trim_start());
            let start = span.start + written.len() - lines.len();
            return start..start + lines.trim_end().len();
        }
        ScalarStyle::Plain => return span.start..span.start + written.trim_end().len(),
    };
    match written.rfind(quote) {
        Some(end) if end > 0 && written.starts_with(quote) => span.start + 1..span.start + end,
        _ => span.start..span.start + written.len(),
    }
}

/// Turns the parser's counts of characters, which mostly rise, into offsets of bytes.
struct Offsets<'a> {
    source: &'a str,
    characters: usize,
    bytes: usize,
}

impl Offsets<'_> {
    fn of(&mut self, index: usize) -> usize {
        if index >= self.characters {
            let passed = self.source[self.bytes..].chars().take(index - self.characters);
            self.bytes += passed.map(char::len_utf8).sum::<usize>();
        } else {
            let passed = self.source[..self.bytes].chars().rev().take(self.characters - index);
            self.bytes -= passed.map(char::len_utf8).sum::<usize>();
        }
        self.characters = index;
        self.bytes
    }
}
