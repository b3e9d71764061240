//! Tokens that begin with a vendor's prefix. `tokens.txt` lists them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::secrets::appearance::compile;

/// With its prefix, no token is shorter. Most values are, and need no search.
const MIN_LENGTH: usize = 15;
/// No vendor's token is longer. It bounds the work on a text that repeats a prefix.
const MAX_LENGTH: usize = 4096;

struct TokenShape {
    prefix: &'static str,
    alphabet: &'static str,
    min_length: usize,
}

static SHAPES: LazyLock<Vec<TokenShape>> = LazyLock::new(|| {
    let mut shapes = Vec::new();
    for line in include_str!("tokens.txt").lines().filter(|line| !line.starts_with('#')) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [_vendor, alphabet, min_length, ref prefixes @ ..] = words[..] else { continue };
        let min_length = min_length.parse().expect("a length");
        shapes.extend(prefixes.iter().map(|prefix| TokenShape { prefix, alphabet, min_length }));
    }
    shapes
});

impl TokenShape {
    fn allows(&self, c: char) -> bool {
        match self.alphabet {
            "hex" => c.is_ascii_hexdigit(),
            "url" => c.is_ascii_alphanumeric() || "-_".contains(c),
            "dotted" => c.is_ascii_alphanumeric() || "-_.=".contains(c),
            "base64" => c.is_ascii_alphanumeric() || "+/=_".contains(c),
            _ => c.is_ascii_alphanumeric(),
        }
    }

    /// The length of the token that `text` starts with.
    fn length_in(&self, text: &str) -> Option<usize> {
        let rest = text.strip_prefix(self.prefix)?;
        let rest = &rest[..rest.floor_char_boundary(MAX_LENGTH)];
        let tail = &rest[..rest.find(|c| !self.allows(c)).unwrap_or(rest.len())];
        let lacks_capitals = self.alphabet == "mixed" && !tail.contains(|c: char| c.is_ascii_uppercase());
        let is_token = tail.len() >= self.min_length && !lacks_capitals && !is_words(tail);
        is_token.then_some(self.prefix.len() + tail.len())
    }
}

/// Such as the end of `xapp-backend-prod-2`.
fn is_words(text: &str) -> bool {
    let is_word = |part: &str| part.len() <= 4 || (part.len() <= 14 && part.bytes().all(|b| b.is_ascii_lowercase()));
    text.split(['-', '_', '.']).all(is_word)
}

pub fn find(text: &str, found: &mut Vec<Range<usize>>) {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        let prefixes: Vec<String> = SHAPES.iter().map(|shape| regex::escape(shape.prefix)).collect();
        compile(&format!(r"\b(?:{})", prefixes.join("|")))
    });
    if text.len() < MIN_LENGTH {
        return;
    }
    let mut end = 0;
    for prefix in PREFIX.find_iter(text.as_bytes()) {
        let start = prefix.start();
        // A short prefix is also a word of longer names, such as `deploy-key-DIGEST`.
        let is_in_name = prefix.len() <= 4 && matches!(text.as_bytes()[..start], [.., b'0'..=b'9' | b'A'..=b'z', b'-']);
        if is_in_name || start < end {
            continue;
        }
        if let Some(length) = SHAPES.iter().filter_map(|shape| shape.length_in(&text[start..])).max() {
            end = start + length;
            found.push(start..end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_prefix_gives_away_a_token_of_its_length_and_no_shorter_word() {
        for shape in SHAPES.iter() {
            assert!(["hex", "plain", "mixed", "url", "dotted", "base64"].contains(&shape.alphabet));
            let tail: String = "a1B2".chars().cycle().take(shape.min_length).collect();
            let (token, mut found) = (format!("{}{tail}", shape.prefix), Vec::new());
            find(&format!("{token} {}a1B2", shape.prefix), &mut found);
            assert_eq!((found.len(), found.first()), (1, Some(&(0..token.len()))), "{token}");
        }
    }
}
