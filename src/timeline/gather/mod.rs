//! Turns one resource's versions, plans, logs and calls into facts.

mod attempts;
mod calls;
mod gatherer;
mod masked_calls;
mod readings;
mod settings;
mod versions;

use std::rc::Rc;

use super::call_matching::MatchedCall;
use super::dossier::Dossier;
use super::fact::{Fact, order_of};
use super::inputs::Inputs;
use super::layout::Layout;
use super::resource::Resource;
use crate::sorting::Sorting;
use gatherer::Gatherer;

/// The facts in order, and the layout that their units are cut by.
pub fn gather<'a>(
    inputs: Inputs<'a>,
    resource: &'a Resource,
    dossier: &'a Dossier<'a>,
    calls: &[MatchedCall],
) -> (Vec<Rc<Fact>>, Layout<'a>) {
    let mut gatherer = Gatherer::new(inputs, resource, dossier);
    gatherer.learn_from_calls(calls);
    let unread = calls
        .iter()
        .filter(|call| call.is_guess || call.meaning.effects.is_empty() || !call.meaning.unproven.is_empty());
    gatherer.runs_with_unread_calls = unread.filter_map(MatchedCall::own_run).collect();
    gatherer.add_versions();
    gatherer.note_first_changes();
    for (index, _) in inputs.runs.iter() {
        gatherer.add_refresh_and_plan(index);
        gatherer.add_apply(index);
    }
    gatherer.add_calls(calls);
    let mut facts: Vec<Rc<Fact>> = gatherer.facts.into_iter().map(Rc::new).collect();
    facts.order_by_key(|fact| order_of(fact));
    (facts, gatherer.layout)
}
