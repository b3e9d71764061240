//! An address as a user types it: perhaps a whole module or resource, unquoted, or with `*`.

use super::Address;
use super::syntax::take_quoted;
use crate::text::wildcard_match;

#[derive(Clone, Debug)]
pub struct AddressPattern {
    text: String,
    /// The same, with [`PLAIN_STAR`] for each `*` in a quoted key.
    wildcard: String,
}

/// Stands for a `*` that is no wildcard, as in `record["*.example.com"]`. An address escapes this character.
const PLAIN_STAR: &str = "\0";

fn with_plain_stars_in_keys(text: &str) -> String {
    let (mut wildcard, mut rest) = (String::new(), text);
    while let Some(start) = rest.find('"') {
        let mut after = &rest[start..];
        if take_quoted(&mut after).is_none() {
            break;
        }
        wildcard += &rest[..start];
        wildcard += &rest[start..rest.len() - after.len()].replace('*', PLAIN_STAR);
        rest = after;
    }
    wildcard + rest
}

impl AddressPattern {
    pub fn new(text: &str) -> Self {
        Self { text: text.trim().to_owned(), wildcard: with_plain_stars_in_keys(text.trim()) }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Text that every matching address starts with.
    pub fn literal_prefix(&self) -> &str {
        self.text.split(['*', '[']).next().unwrap_or_default()
    }

    /// The items that match. `web[0]` means `web["0"]` only where no `web[0]` exists.
    pub fn select<T>(&self, items: Vec<T>, address_of: impl Fn(&T) -> &Address) -> Vec<T> {
        let is_spelled_out = |item: &T| self.is_unquoted_spelling_of(address_of(item));
        if items.iter().any(is_spelled_out) {
            return items.into_iter().filter(is_spelled_out).collect();
        }
        let (exact, rest): (Vec<T>, Vec<T>) =
            items.into_iter().partition(|item| self.covers(address_of(item).as_str()));
        if exact.is_empty() { rest.into_iter().filter(|item| self.matches(address_of(item))).collect() } else { exact }
    }

    /// A shell leaves `record[*.example.com]` of a key with a star in it. `[*]` alone means every key.
    fn is_unquoted_spelling_of(&self, address: &Address) -> bool {
        let may_be_key = self.wildcard.contains('*') && self.text.contains('[') && !self.text.contains("[*]");
        may_be_key && address.unquoted() == self.text
    }

    pub fn matches(&self, address: &Address) -> bool {
        self.covers(address.as_str()) || (self.text.contains('[') && self.covers(&address.unquoted()))
    }

    /// Whether `text` is what the pattern names, or lies inside it.
    pub fn covers(&self, text: &str) -> bool {
        if !text.starts_with(self.literal_prefix()) {
            return false;
        }
        let text = text.replace('*', PLAIN_STAR);
        let mut ends = text.match_indices(['.', '[', ' ']).map(|(at, _)| at).chain([text.len()]);
        ends.any(|end| wildcard_match(&self.wildcard, &text[..end]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(pattern: &str) -> Vec<String> {
        let all = [r#"a.web["0"]"#, "a.web[0]", r#"a.web["blue"]"#, "a.website", r#"module.m["x.y"].a.web"#];
        let addresses = all.iter().map(|text| Address::parse(text).unwrap()).collect();
        AddressPattern::new(pattern).select(addresses, |address| address).iter().map(Address::to_string).collect()
    }

    #[test]
    fn a_resource_or_module_covers_its_instances() {
        assert_eq!(selected("a.web").len(), 3);
        assert_eq!(selected("module.m"), [r#"module.m["x.y"].a.web"#]);
        assert_eq!(selected("*.website"), ["a.website"]);
    }

    #[test]
    fn a_star_in_a_key_is_no_wildcard() {
        let all = [r#"a.r["*.x"]"#, r#"a.r["api.x"]"#, r#"module.m["*"].a.r"#, r#"module.m["b"].a.r"#];
        let count = |pattern: &str| {
            let addresses: Vec<Address> = all.iter().map(|text| Address::parse(text).unwrap()).collect();
            AddressPattern::new(pattern).select(addresses, |address| address).len()
        };
        assert_eq!([r#"a.r["*.x"]"#, "a.r[*.x]", r#"module.m["*"]"#, r#"*.r["*.x"]"#].map(count), [1; 4]);
        assert_eq!([r#"a.r["a*"]"#, "a.r[a*]", "a.r[*]", "module.m[*].a.r"].map(count), [0, 1, 2, 2]);
    }

    #[test]
    fn quotes_that_a_shell_removed_are_put_back() {
        assert_eq!(selected("a.web[blue]"), [r#"a.web["blue"]"#]);
        assert_eq!(selected("module.m[x.y].a.web"), [r#"module.m["x.y"].a.web"#]);
        assert_eq!(selected("a.web[0]"), ["a.web[0]"]);
    }
}
