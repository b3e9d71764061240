//! What states read from each other, in sentences.

use std::collections::{BTreeMap, BTreeSet};

use super::screen::{CYAN, PLAIN, Screen};
use crate::history::{Reader, Upstream};
use crate::terraform::Path;
use crate::text::{count, shell_word, some_of};

const NAMES: usize = 4;
const READERS: usize = 10;

impl Screen {
    /// Attributes that came the same way are told together.
    pub fn came_from<'x>(&mut self, indent: usize, chains: impl IntoIterator<Item = (&'x Path, &'x [Upstream])>) {
        let mut ways: Vec<(Vec<&Path>, &[Upstream])> = Vec::new();
        for (attribute, chain) in chains.into_iter().filter(|(_, chain)| !chain.is_empty()) {
            match ways.iter_mut().find(|(_, known)| *known == chain) {
                Some((attributes, _)) => attributes.push(attribute),
                None => ways.push((vec![attribute], chain)),
            }
        }
        for (attributes, chain) in ways {
            for link in chain {
                let subject = if link.step == 1 { some_of(&attributes, NAMES) } else { "That value".into() };
                let verb = if link.inferred { "probably came" } else { "came" };
                let sentence = format!("{subject} {verb} from {}{}", link.output, self.origin(link));
                self.aside(indent + 2 * (link.step - 1), &sentence);
            }
        }
    }

    fn origin(&self, link: &Upstream) -> String {
        let (state, version) = (link.state.as_deref(), &link.version);
        let Some(state) = state.filter(|_| link.state_id.is_some()) else {
            let remedy = state.map_or(String::new(), |url| format!(" Ingest {} to follow it.", shell_word(url)));
            return format!(" of the state that {} reads. That state is not in the database.{remedy}", link.through);
        };
        let Some(time) = version.time.map(|time| self.time(time)) else {
            return format!(" of {state}. The known versions of that state do not show when it got this value.");
        };
        let id = &version.short_id;
        if version.at_or_before {
            return format!(" of {state}. It was set in or before version {id}, which is from {time}.");
        }
        let who = version.actor.as_ref().map_or("; the writer is unknown".into(), |actor| format!(" by {actor}"));
        let run = version.provenance.in_words().map_or(String::new(), |words| format!(" ({words})"));
        format!(" of {state}. It was set in version {id} at {time}{who}{run}.")
    }

    /// One paragraph for each state that reads the outputs, and for each version in which it got them.
    pub fn readers(&mut self, indent: usize, readers: &[Reader]) {
        let mut groups = BTreeMap::<_, Vec<&Reader>>::new();
        for reader in readers {
            groups.entry((&reader.reader_state, reader.read_at)).or_default().push(reader);
        }
        for ((state, read_at), group) in groups.iter().take(READERS) {
            let outputs: BTreeSet<_> = group.iter().map(|reader| &reader.output).collect();
            let users: BTreeSet<_> = group.iter().flat_map(|reader| &reader.used_by).collect();
            let values = if outputs.len() == 1 { "this value" } else { "these values" };
            let mut text = format!("{state} reads {}. ", some_of(outputs, NAMES));
            text += &match read_at {
                Some(time) => {
                    format!("It got {values} in version {} at {}.", group[0].read_in_short_id, self.time(*time))
                }
                None => format!("None of its versions has {values}."),
            };
            if !users.is_empty() {
                text += &format!(" That probably changed {}.", some_of(users, NAMES));
            }
            self.aside(indent, &text);
        }
        if groups.len() > READERS {
            self.aside(indent, &format!("JSON has {} more.", count(groups.len() - READERS, "reader")));
        }
    }

    pub fn aside(&mut self, indent: usize, text: &str) {
        self.line(indent + 2, &[(PLAIN, &" ".repeat(indent)), (CYAN, text)]);
    }
}
