//! `show` and `blame`: a resource's attributes in one version, and where reality differed.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;

use super::links::Link;
use super::screen::{BOLD, DIM, PLAIN, RED, Screen, YELLOW};
use crate::diff::Edit;
use crate::history::Blamed;
use crate::query::{BlameAnswer, BlameLine, BlamedInstance, Diverged, Secrets, ShowAnswer};
use crate::sorting::Sorting;
use crate::terraform::{Address, Instance, Path, PathStep, Value};
use crate::text::count;
use crate::words;
use crate::words::short;

/// With more instances than this, a table lists them without their attributes.
const DETAILED: usize = 10;

impl Screen {
    pub fn show(&mut self, answer: &ShowAnswer, secrets: Secrets) -> Result<()> {
        self.version("", &answer.history, answer.at);
        self.gap();
        if answer.is_addressed && answer.objects.len() <= DETAILED {
            return answer.each_instance(secrets, |address, instance, diverged| {
                self.instance(answer, address, instance, diverged);
                Ok(())
            });
        }
        let (limit, mut rows, mut wrong) = (self.width / 2, Vec::new(), Vec::new());
        answer.each_instance(secrets, |address, instance, diverged| {
            let value =
                instance.id().or(instance.attributes.get("value")).map_or(String::new(), |value| short(value, limit));
            rows.push(vec![format!("{address}{}", if instance.tainted { " (tainted)" } else { "" }), value]);
            wrong.extend((!diverged.is_empty()).then(|| (address.clone(), diverged.to_vec())));
            Ok(())
        })?;
        // A terminal shows the end of a long answer, and `browse` its start.
        if self.is_browsed() {
            self.wrong_resources(answer, &std::mem::take(&mut wrong));
            self.gap();
        }
        self.table_with_links(&["ADDRESS", "ID OR VALUE"], rows, &|index| {
            Some(Link::to_resource(&answer.history, answer.at, &answer.objects.get(index)?.address))
        });
        self.wrong_resources(answer, &wrong);
        let resources = answer.objects.iter().filter(|object| object.address.is_managed()).count();
        self.hint(format!(
            "{}. {} one to see its attributes.",
            count(resources, "managed resource"),
            self.way_to_more("Name", "Open")
        ));
        Ok(())
    }

    fn wrong_resources(&mut self, answer: &ShowAnswer, wrong: &[(Address, Vec<Diverged>)]) {
        for (address, diverged) in wrong {
            self.gap();
            self.link(|| Some(Link::to_resource(&answer.history, answer.at, address)));
            self.line(0, &[(PLAIN, &"The state is wrong about "), (BOLD, address), (PLAIN, &":")]);
            self.diverged(diverged);
        }
    }

    fn instance(&mut self, answer: &ShowAnswer, address: &Address, instance: &Instance, diverged: &[Diverged]) {
        self.gap();
        self.line(0, &[(BOLD, address), (RED, &instance.tainted.then_some("  (tainted)"))]);
        let (unset, set): (Vec<_>, Vec<_>) =
            instance.attributes.leaves().into_iter().partition(|(_, value)| value.is_empty());
        let time = Some(answer.history.versions[answer.at].time);
        let link = |path: &Path| Link::to_trace(&answer.history.name, address, Some(&without_members(path)), time);
        let changes = Vec::from_iter(answer.changes.iter().filter(|(change, _)| change.address == *address));
        let changed = Vec::from_iter(changes.iter().map(|(change, _)| &change.edit));
        if !changes.is_empty() {
            let explained = changes.iter().map(|(change, explanation)| (&change.edit.path, explanation));
            for sentence in words::causes_in_words(explained, changes.len()) {
                self.link(|| Some(Link::to_trace(&answer.history.name, address, None, time)));
                self.aside(2, sentence);
            }
            self.edits(2, answer.history.differ(), changed.iter().copied());
            self.gap();
            self.paragraph(0, YELLOW, "All of it after that change:");
        }
        self.attributes(set.iter().map(|(path, value)| (path, *value)), diverged, &changed, &link);
        if !unset.is_empty() {
            self.paragraph(
                2,
                DIM,
                format!(
                    "Not shown: {}{}.",
                    count(unset.len(), "empty attribute"),
                    self.way_to_more("; JSON has them", "")
                ),
            );
        }
        self.diverged(diverged);
    }

    /// `name = value` lines, with the signs lined up, and a mark where the state is wrong.
    fn attributes<'v>(
        &mut self,
        attributes: impl Iterator<Item = (&'v Path, &'v Value)>,
        diverged: &[Diverged],
        changed: &[&Edit],
        link: &dyn Fn(&Path) -> Link,
    ) {
        let lines: Vec<_> =
            attributes.map(|(path, value)| (path, path.to_string(), short(value, 2 * self.value_limit()))).collect();
        let widths = lines.iter().map(|(_, name, _)| name.chars().count());
        let widest = widths.filter(|width| *width <= self.width / 3).max().unwrap_or(0);
        for (path, name, value) in &lines {
            // Of a set, the sentence below names the entries.
            let is_wrong = |found: &Diverged| {
                !found.is_of_entries() && found.attribute.as_ref().is_some_and(|own| own.overlaps(path))
            };
            let (style, mark) = if diverged.iter().any(is_wrong) {
                (RED, "!")
            } else if changed.iter().any(|edit| edit.after.is_some() && edit.path.overlaps(path)) {
                (YELLOW.bold(), "~")
            } else {
                (PLAIN, " ")
            };
            self.link(|| Some(link(path)));
            self.hanging(0, 6, &[(style, &format!("{mark} {name:<widest$} = {value}"))]);
        }
    }

    fn diverged(&mut self, all: &[Diverged]) {
        for diverged in all {
            self.line(0, &[(RED, &format!("! {}", words::what_is_real(diverged, 2 * self.value_limit())))]);
        }
    }

    /// Grouped by version, newest first: what changed last is what an investigator wants first.
    pub fn blame(&mut self, answer: &BlameAnswer) {
        let asked = answer.history.state.row;
        let age = |BlameLine { blamed, .. }: &BlameLine| {
            let (state, time) = (blamed.history.state.row, blamed.history.versions[blamed.at].time);
            (state == asked, (state != asked).then_some(time), state, blamed.at)
        };
        for BlamedInstance { address, lines, diverged } in &answer.instances {
            self.gap();
            self.line(0, &[(BOLD, address)]);
            self.diverged(diverged);
            let oldest = lines.iter().map(age).min();
            let mut shown: Vec<&BlameLine> =
                lines.iter().filter(|line| !line.blamed.value.is_empty() || Some(age(line)) != oldest).collect();
            shown.order_by_key(|line| Reverse(age(line)));
            for group in shown.chunk_by(|a, b| age(a) == age(b)) {
                let Blamed { history, at, .. } = &group[0].blamed;
                let link = |path: &Path| {
                    Link::to_trace(
                        &answer.history.name,
                        address,
                        Some(&without_members(path)),
                        Some(history.versions[*at].time),
                    )
                };
                self.gap();
                if history.state.row != asked {
                    self.aside(0, format!("In {}, before the resource moved:", history.unique_name()));
                }
                self.version(if history.is_edge(*at) { "at or before " } else { "" }, history, *at);
                self.attributes(
                    group.iter().map(|line| (&line.blamed.attribute, &line.blamed.value)),
                    diverged,
                    &[],
                    &link,
                );
                self.real_authors(address, group);
                self.came_from(4, group.iter().map(|line| (&line.blamed.attribute, &line.came_from[..])));
            }
            if shown.len() < lines.len() {
                self.hint(format!(
                    "Not shown: {} that never had a value{}.",
                    count(lines.len() - shown.len(), "attribute"),
                    self.way_to_more("; JSON has them", "")
                ));
            }
        }
    }

    /// A call is named once, since one often changes several attributes. What no call explains has its cause.
    fn real_authors(&mut self, address: &Address, lines: &[&BlameLine]) {
        let mut named = BTreeSet::new();
        for (call, alteration) in lines.iter().flat_map(|line| &line.calls) {
            if named.insert(&call.id) {
                self.aside(4, words::call_behind(call, alteration));
            }
        }
        let others = lines.iter().filter(|line| line.calls.is_empty() && address.is_managed());
        let others = others.filter(|line| !line.blamed.value.is_empty() || line.explanation.finding_id.is_some());
        for sentence in
            words::causes_in_words(others.map(|line| (&line.blamed.attribute, &line.explanation)), lines.len())
        {
            self.aside(4, sentence);
        }
    }
}

/// A list's members change places, so their history is that of the list.
fn without_members(path: &Path) -> Path {
    Path(path.0.iter().take_while(|step| !matches!(step, PathStep::Index(_))).cloned().collect())
}
