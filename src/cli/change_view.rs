//! Attributes and their changes, as the commands print them.

use anstyle::Style;
use anyhow::Result;

use super::screen::{BOLD, DIM, GREEN, PLAIN, RED, Screen, YELLOW};
use crate::diff::{Change, Differ};
use crate::history::History;
use crate::report::{edit_lines, heading, short};
use crate::terraform::{Path, Value};
use crate::text::count;

pub fn style_of(sign: &str) -> Style {
    match sign {
        "+" => GREEN,
        "-" | "-/+" => RED,
        _ => YELLOW,
    }
}

impl Screen {
    /// One instance's changes in one version. Without `with_address`, its heading shows only if it has news.
    pub fn instance_changes(&mut self, differ: Differ, changes: &[Change], indent: usize, with_address: bool) {
        let ((sign, notes), mut indent) = (heading(changes), indent);
        if with_address || !notes.is_empty() || sign != "~" {
            let notes = if notes.is_empty() { notes } else { format!("  ({notes})") };
            let address = changes[0].address.as_str();
            self.line(
                indent + 4,
                &[(PLAIN, &" ".repeat(indent)), (style_of(sign), sign), (PLAIN, " "), (BOLD, address), (PLAIN, &notes)],
            );
            indent += 4;
        }
        for line in
            changes.iter().flat_map(|change| edit_lines(differ, &change.edit, self.value_limit())).collect::<Vec<_>>()
        {
            let (indent, sign) = (indent + 4 * line.depth, line.sign.to_string());
            self.line(
                indent + 4,
                &[(PLAIN, &" ".repeat(indent)), (style_of(&sign), &sign), (PLAIN, " "), (PLAIN, &line.text)],
            );
        }
    }

    /// `name = value` lines, with the signs lined up.
    pub fn attributes<'a>(&mut self, attributes: impl Iterator<Item = (&'a Path, &'a Value)>) {
        let lines: Vec<_> =
            attributes.map(|(path, value)| (path.to_string(), short(value, 2 * self.value_limit()))).collect();
        let widest = lines
            .iter()
            .map(|(name, _)| name.chars().count())
            .filter(|width| *width <= self.width / 3)
            .max()
            .unwrap_or(0);
        lines.iter().for_each(|(name, value)| self.line(6, &[(PLAIN, &format!("  {name:<widest$} = {value}"))]));
    }

    pub fn hidden_noise(&mut self, hidden: usize) {
        if hidden > 0 {
            let changes = count(hidden, "change");
            self.line(
                0,
                &[(DIM, &format!("Not shown: {changes} with no effect, such as null to empty; add --noise."))],
            );
        }
    }
}

/// One instance's changes, ready to print: a creation or deletion is spelled out at or below `attribute`, if there is one.
pub fn unfolded(
    history: &History,
    group: &[Change],
    from: Option<usize>,
    to: usize,
    attribute: Option<&Path>,
    with_noise: bool,
) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for change in group.iter().cloned() {
        match attribute {
            Some(attribute) => changes.extend(history.spelled_out(change, from, to, attribute)?),
            None => changes.push(change),
        }
    }
    changes.retain(|change| with_noise || !change.edit.noise);
    Ok(changes)
}
