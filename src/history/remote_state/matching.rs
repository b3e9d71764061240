//! Whether a change to an attribute follows an output that its state read.
//!
//! Both values are cut into *atoms*: scalars and secrets. The attribute follows the output if it gained a distinctive atom
//! that the output has, or if both went from the same old atom to the same new one, or if both lost the same one. An atom
//! can lie inside a longer string, as a host does in a URL.

use foldhash::HashSet;

use crate::terraform::Value;
use crate::tolerances::{DISTINCTIVE_CHARS, DISTINCTIVE_INSIDE_CHARS};

/// A list of more members is compared member by member only.
const MOST_ATOMS_TO_LOOK_INSIDE: usize = 20;

/// What an output did, that the attribute did too.
#[derive(Clone, Debug, PartialEq)]
pub enum SameMove {
    Gained(Value),
    Lost(Value),
}

impl SameMove {
    /// The first thing that an output's own change did.
    pub fn of(shift: Shift) -> Option<Self> {
        let (old, new) = (atoms(shift.before), atoms(shift.after));
        let (old_set, new_set): (HashSet<_>, HashSet<_>) = (old.iter().collect(), new.iter().collect());
        match new.iter().find(|atom| !old_set.contains(atom)) {
            Some(gained) => Some(Self::Gained((*gained).clone())),
            None => old.iter().find(|atom| !new_set.contains(atom)).map(|lost| Self::Lost((*lost).clone())),
        }
    }

    pub fn atom(&self) -> &Value {
        match self {
            Self::Gained(atom) | Self::Lost(atom) => atom,
        }
    }

    /// Whether an output with this value has done it.
    pub fn is_shown_by(&self, output: &Value) -> bool {
        atoms(output).contains(&self.atom()) == matches!(self, Self::Gained(_))
    }
}

/// An old and a new value. One that is absent is null.
#[derive(Clone, Copy)]
pub struct Shift<'v> {
    pub before: &'v Value,
    pub after: &'v Value,
}

pub fn atoms(value: &Value) -> Vec<&Value> {
    match value {
        Value::List(members) => members.iter().flat_map(atoms).collect(),
        Value::Map(members) => members.values().flat_map(atoms).collect(),
        _ if value.is_empty() => Vec::new(),
        _ => vec![value],
    }
}

pub fn is_distinctive(atom: &Value) -> bool {
    match atom {
        Value::String(text) | Value::Number(text) => text.len() >= DISTINCTIVE_CHARS && text != "false",
        _ => atom.holds_secret(),
    }
}

/// The atoms of one side of an attribute's change.
pub struct SideAtoms<'v> {
    all: Vec<&'v Value>,
    texts: HashSet<&'v str>,
}

impl<'v> SideAtoms<'v> {
    pub fn of(value: &'v Value) -> Self {
        let all = atoms(value);
        Self { texts: all.iter().filter_map(|atom| atom.scalar_text()).collect(), all }
    }

    /// Terraform turns a number into a string where an attribute needs one, so types are not compared.
    fn has(&self, atom: &Value, shortest_inside: usize) -> bool {
        let Some(text) = atom.scalar_text() else { return self.all.contains(&atom) };
        if self.texts.contains(text) {
            return true;
        }
        let is_worth_a_look = text.len() >= shortest_inside && self.texts.len() <= MOST_ATOMS_TO_LOOK_INSIDE;
        is_worth_a_look && self.texts.iter().any(|own| has_word(own, text))
    }
}

/// `10.0.1.1` is not inside `10.0.1.17`.
pub fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + word.len()..]);
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
    })
}

/// For an attribute that changed together with the output.
pub fn echo_of_change(before: &SideAtoms, after: &SideAtoms, output: Shift) -> Option<SameMove> {
    let (old, new) = (atoms(output.before), atoms(output.after));
    let (old_set, new_set): (HashSet<_>, HashSet<_>) = (old.iter().collect(), new.iter().collect());
    let is_lost = |atom: &&&Value| !new_set.contains(atom) && before.has(atom, 2) && !after.has(atom, 2);
    let is_gained = |atom: &&&Value| !old_set.contains(atom) && after.has(atom, 2) && !before.has(atom, 2);
    let is_whole_and_distinctive =
        |atom: &&&Value| is_distinctive(atom) && after.has(atom, DISTINCTIVE_INSIDE_CHARS) && is_gained(atom);
    match (old.iter().find(is_lost), new.iter().find(is_gained)) {
        (Some(_), Some(gained)) => Some(SameMove::Gained((*gained).clone())),
        (Some(lost), None) if is_distinctive(lost) && !after.all.is_empty() => Some(SameMove::Lost((*lost).clone())),
        _ => new.iter().find(is_whole_and_distinctive).map(|gained| SameMove::Gained((*gained).clone())),
    }
}

/// For an attribute that took a value which the output had already.
pub fn echo_of_value(before: &SideAtoms, after: &SideAtoms, output: &Value) -> Option<SameMove> {
    let has = |contents: &SideAtoms, atom| contents.has(atom, DISTINCTIVE_INSIDE_CHARS);
    let gained = atoms(output).into_iter().find(|atom| is_distinctive(atom) && has(after, atom) && !has(before, atom));
    gained.cloned().map(SameMove::Gained)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn echo(attribute: [&str; 2], output: [&str; 2]) -> Option<String> {
        let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap();
        let ([before, after], [old, new]) = (attribute.map(parse), output.map(parse));
        let (before, after) = (SideAtoms::of(&before), SideAtoms::of(&after));
        let echo = echo_of_change(&before, &after, Shift { before: &old, after: &new });
        Some(echo.or_else(|| echo_of_value(&before, &after, &new))?.atom().to_string())
    }

    #[test]
    fn a_short_value_counts_only_if_both_changed_alike() {
        assert_eq!(echo(["80", "443"], ["80", "443"]).unwrap(), "443");
        assert_eq!(echo([r#""db:80""#, r#""db:443""#], ["80", "443"]).unwrap(), "443");
        assert_eq!(echo(["22", "443"], ["80", "443"]), None);
        assert_eq!(echo(["null", "true"], ["null", "true"]), None);
    }

    #[test]
    fn a_distinctive_value_counts_whenever_it_was_read() {
        assert!(echo(["null", r#""vpc-0a1b""#], [r#""vpc-0a1b""#, r#""vpc-0a1b""#]).is_some());
        assert_eq!(echo(["null", r#""10.100.100.17""#], ["null", r#""10.100.100.1""#]), None);
    }

    #[test]
    fn a_member_that_both_lost_counts() {
        let [both, one] = [r#"["subnet-a", "subnet-b"]"#, r#"["subnet-a"]"#];
        assert_eq!(echo([both, one], [both, one]).unwrap(), r#""subnet-b""#);
        assert_eq!(echo([both, one], [both, both]), None);
    }
}
