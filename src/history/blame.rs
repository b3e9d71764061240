//! For each attribute of an instance, the version that last changed it.

use std::rc::Rc;

use anyhow::Result;

use super::catalogue::Catalogue;
use super::journey::Handover;
use super::versions::History;
use crate::correlate::VersionChange;
use crate::diff::{Action, Edit};
use crate::store::{Object, Position};
use crate::terraform::{Address, Path, Value};

pub struct Blamed<'a> {
    pub attribute: Path,
    pub value: Value,
    /// Where the resource was in that version.
    pub address: Address,
    /// Where the attribute was then. Blocks shift in their lists.
    pub place: Path,
    /// The state whose version at `at` set it. That is another state if the resource came from there.
    pub history: Rc<History<'a>>,
    pub at: Position,
}

impl<'a> Catalogue<'a> {
    pub fn blame(&self, history: &Rc<History<'a>>, object: &Object, at: Position) -> Result<Vec<Blamed<'a>>> {
        let mut blamed = history.blame(object, at)?;
        // The latest first, so that an attribute is passed back through each state in turn.
        for handover in self.handovers_of(history, object)?.iter().rev() {
            let Handover { from, to } = handover;
            let arrived_with_it =
                |found: &&mut Blamed| (found.history.state.row, found.at) == (to.history.state.row, to.possession.from);
            let before = from.history.blame(&from.possession.last, handover.taken_from())?;
            for found in blamed.iter_mut().filter(arrived_with_it) {
                let is_same = |earlier: &&Blamed| {
                    earlier.attribute == found.attribute
                        && history.differ().equivalent(Some(&earlier.value), Some(&found.value))
                };
                if let Some(earlier) = before.iter().find(is_same) {
                    found.history = earlier.history.clone();
                    found.at = earlier.at;
                    found.address = earlier.address.clone();
                    found.place = earlier.place.clone();
                }
            }
        }
        Ok(blamed)
    }
}

impl<'a> History<'a> {
    fn blame(self: &Rc<Self>, object: &Object, at: Position) -> Result<Vec<Blamed<'a>>> {
        let instance = self.instance(object, at)?.unwrap_or_default();
        let leaves = instance.attributes.leaves().into_iter().filter(|(path, _)| !path.is_empty());
        let mut blamed: Vec<Blamed> = leaves
            .map(|(attribute, value)| Blamed {
                place: attribute.clone(),
                attribute,
                value: value.clone(),
                address: object.address.clone(),
                history: self.clone(),
                at,
            })
            .collect();
        // Each attribute that is still unexplained, and where it was in the version reached so far.
        let mut open: Vec<(usize, Path)> = blamed.iter().map(|found| found.attribute.clone()).enumerate().collect();
        let mut next = Some((object.clone(), at));
        while let Some((object, upto)) = next.take() {
            let changes = self.changes(&object, &Path::default(), true)?;
            for group in changes.chunk_by(|a, b| a.at == b.at).rev().filter(|group| group[0].at <= upto) {
                let is_arrival =
                    group.iter().any(|entry| matches!(entry.change.action, Action::Create | Action::Depose));
                // Most versions leave most attributes alone.
                let roots: Vec<Option<&str>> = group.iter().map(|entry| entry.change.edit.path.root()).collect();
                for (index, _) in &open {
                    blamed[*index].at = group[0].at;
                }
                let touched: Vec<(usize, Path)> =
                    open.extract_if(.., |(_, path)| is_arrival || roots.contains(&path.root())).collect();
                for (index, path) in touched {
                    blamed[index].address = object.address.clone();
                    blamed[index].place = path.clone();
                    if !is_arrival {
                        open.extend(self.place_before(&object, group, path)?.map(|path| (index, path)));
                    }
                }
                if let Some(source) = group.iter().find_map(|entry| entry.change.moved_from.as_ref()) {
                    next = self.object_at(source)?.map(|source| (source, group[0].at.previous().unwrap_or_default()));
                }
                if open.is_empty() || next.is_some() {
                    break;
                }
            }
        }
        Ok(blamed)
    }

    /// Where the attribute was before one version's changes, or `None` if they gave it its value.
    fn place_before(&self, object: &Object, group: &[VersionChange], path: Path) -> Result<Option<Path>> {
        let related = group.iter().map(|entry| &entry.change.edit).filter(|edit| edit.path.root() == path.root());
        let related: Vec<&Edit> = related.collect();
        // Noise can still be where a value came from: a provider upgrade adds it, or `tags_all` copies it.
        let is_tags_all = path.root() == Some("tags_all");
        let sets_value = |edit: &Edit| {
            let is_new = edit.before.is_none() && edit.after.as_ref().is_some_and(|value| !value.is_empty());
            let is_echo = is_tags_all && !self.differ().equivalent(edit.before.as_ref(), edit.after.as_ref());
            !edit.noise || is_new || is_echo
        };
        if !path.has_index() {
            let mut concerning = related.iter().filter(|edit| edit.path.overlaps(&path));
            let is_set = concerning.any(|edit| Edit::clone(edit).narrowed(&path).is_some_and(|edit| sets_value(&edit)));
            return Ok((!is_set).then_some(path));
        }
        let [Some(before), Some(after)] = self.sides(object, group)? else { return Ok(None) };
        let origin = self.differ().origin_of(&path.0, &before.attributes, &after.attributes);
        Ok(origin.or_else(|| (!related.iter().any(|edit| sets_value(edit))).then_some(path)))
    }
}
