//! Keeps text as text in each format.

use std::borrow::Cow;

use crate::text::{is_unprintable, printable};

/// JSON escapes only the oldest control characters, and a terminal obeys others too. `json` is on one line.
pub fn json(json: &str) -> Cow<'_, str> {
    spell_out(json, is_unprintable)
}

/// A spreadsheet runs a cell that starts like a formula, even after spaces.
pub fn csv(text: &str) -> Cow<'_, str> {
    let text = spell_out(text, |c| is_unprintable(c) && c != '\n' && c != '\t');
    if text.starts_with('\t') || text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}").into()
    } else {
        text
    }
}

/// For text or a quoted attribute.
pub fn html(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    entities.iter().fold(printable(text).into_owned(), |text, (c, entity)| text.replace(*c, entity))
}

/// For running text or a table cell.
pub fn markdown(text: &str) -> String {
    let (text, mut out) = (printable(text), String::new());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        // An underscore inside a word is never emphasis, and addresses are full of them.
        let is_inside_word =
            out.ends_with(char::is_alphanumeric) && chars.peek().is_some_and(|next| next.is_alphanumeric());
        match c {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            '_' if is_inside_word => out.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => out.extend(['\\', c]),
            c => out.push(c),
        }
    }
    out
}

fn spell_out(text: &str, is_unsafe: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() })
        .collect::<String>()
        .into()
}

/// Markdown has no escapes inside code, so the fence must be longer than any run of backticks in it.
pub fn code_span(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", printable(text))
}

/// For a comment on a pull request, where a word can also mention somebody, or become a link or an emoji.
pub fn comment(text: &str) -> String {
    let is_live =
        |word: &str| word.trim_end_matches(':').contains(['@', '#', '!', ':']) || word.to_lowercase().contains("www.");
    let inert = |word: &str| {
        let stem = word.trim_end_matches(['.', ',', ';']);
        let is_clock = stem.bytes().all(|byte| byte.is_ascii_digit() || b":Z+-".contains(&byte));
        if is_live(stem) && !is_clock { code_span(stem) + &word[stem.len()..] } else { markdown(word) }
    };
    Vec::from_iter(text.split(' ').map(inert)).join(" ")
}

/// A chat makes a link of anything that looks like a web address, even in plain text.
pub fn chat(text: &str) -> String {
    printable(text).replace("://", "[:]//").replace("www.", "www[.]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_stays_text() {
        assert_eq!(csv(" =1+1"), "' =1+1");
        assert_eq!(csv("a\u{1b}[2J\nb"), "a\\u001b[2J\nb");
        assert_eq!(markdown("<b>a|`b`</b> aws_vpc _x_"), r"&lt;b&gt;a\|\`b\`&lt;/b&gt; aws_vpc \_x\_");
        assert_eq!(html("<a b='&'>\"\u{202e}"), r"&lt;a b=&#39;&amp;&#39;&gt;&quot;\u202e");
        assert_eq!(json("\"\u{9b}\u{202e}\""), r#""\u009b\u202e""#);
    }
}
