//! HCL's names and quoted strings, as addresses and attribute paths use them.

use crate::text::is_unprintable;

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_name_char)
}

/// Takes a name from the front of `rest`.
pub fn take_name<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let (name, after) = rest.split_at(rest.find(|c| !is_name_char(c)).unwrap_or(rest.len()));
    *rest = after;
    (!name.is_empty()).then_some(name)
}

pub fn quote(text: &str) -> String {
    let mut out = String::from('"');
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            '$' | '%' if chars.peek() == Some(&'{') => out.extend([c, c]),
            c if is_unprintable(c) => out.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => out.push(c),
        }
    }
    out + "\""
}

/// Takes a quoted string from the front of `rest`, undoing HCL's escapes.
pub fn take_quoted(rest: &mut &str) -> Option<String> {
    let mut chars = rest.strip_prefix('"')?.chars();
    let mut out = String::new();
    loop {
        match chars.next()? {
            '"' => break,
            '\\' => out.push(match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                marker @ ('u' | 'U') => {
                    let digits: String = chars.by_ref().take(if marker == 'u' { 4 } else { 8 }).collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                other => other,
            }),
            c @ ('$' | '%') if chars.as_str().strip_prefix(c).is_some_and(|after| after.starts_with('{')) => {}
            c => out.push(c),
        }
    }
    *rest = chars.as_str();
    Some(out)
}
