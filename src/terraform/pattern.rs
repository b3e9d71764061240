//! An address as a user types it: perhaps a whole module or resource, unquoted, or with `*`.

use super::Address;
use crate::text::wildcard_match;

#[derive(Clone, Debug)]
pub struct AddressPattern(String);

impl AddressPattern {
    pub fn new(text: &str) -> Self {
        Self(text.trim().to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Text that every matching address starts with.
    pub fn literal_prefix(&self) -> &str {
        self.0.split(['*', '[']).next().unwrap_or_default()
    }

    /// The items that match. `web[0]` means `web["0"]` only where no `web[0]` exists.
    pub fn select<T>(&self, items: Vec<T>, address_of: impl Fn(&T) -> &Address) -> Vec<T> {
        let (exact, rest): (Vec<T>, Vec<T>) =
            items.into_iter().partition(|item| self.covers(address_of(item).as_str()));
        if exact.is_empty() { rest.into_iter().filter(|item| self.matches(address_of(item))).collect() } else { exact }
    }

    pub fn matches(&self, address: &Address) -> bool {
        self.covers(address.as_str()) || (self.0.contains('[') && self.covers(&address.unquoted()))
    }

    /// Whether `text` is what the pattern names, or lies inside it.
    pub fn covers(&self, text: &str) -> bool {
        let mut ends = text.match_indices(['.', '[', ' ']).map(|(at, _)| at).chain([text.len()]);
        text.starts_with(self.literal_prefix()) && ends.any(|end| wildcard_match(&self.0, &text[..end]))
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
    fn quotes_that_a_shell_removed_are_put_back() {
        assert_eq!(selected("a.web[blue]"), [r#"a.web["blue"]"#]);
        assert_eq!(selected("module.m[x.y].a.web"), [r#"module.m["x.y"].a.web"#]);
        assert_eq!(selected("a.web[0]"), ["a.web[0]"]);
    }
}
