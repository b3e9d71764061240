//! The state's value and the real one, in words.

use crate::diagnose::case::Case;
use crate::diagnose::finding::Finding;
use crate::diagnose::folding::Incident;
use crate::diagnose::values::LONG_VALUE_CHARS;
use crate::diff::Edit;
use crate::terraform::Value;
use crate::text::some_of;

const LISTED: usize = 3;

pub struct Contrast {
    pub state: String,
    pub real: String,
    /// How to get from the state's value to the real one: `from 1 to 2`, or `by adding {...}`.
    pub change: String,
}

/// Of the incident's main attribute. Of a set, only the members that differ.
pub fn contrast(case: &Case, incident: &Incident) -> Contrast {
    let main = incident.main();
    let address = main.address();
    let Some(set) = main.first.unit.set() else {
        let Some(real) = main.last.real_value.clone() else {
            let state = case.show(&Some(main.first.state_value.clone()), address);
            return Contrast {
                state,
                real: "a value that is not known".into(),
                change: "to a value that is not shown".into(),
            };
        };
        let edit = Edit { before: Some(main.first.state_value.clone()), after: Some(real), ..Edit::default() };
        let (state, real) = case.contrast(&edit, address);
        return Contrast { change: format!("from {state} to {real}"), state, real };
    };
    let (mut in_state, mut in_reality) = (Vec::new(), Vec::new());
    for strand in incident.own().filter(|strand| strand.first.unit.set() == Some(set)) {
        for (members, value) in
            [(&mut in_state, Some(&strand.first.state_value)), (&mut in_reality, strand.first.real_value.as_ref())]
        {
            members.extend(value.filter(|member| **member != Value::Null));
        }
    }
    let list =
        |members: &[&Value]| some_of(members.iter().map(|member| case.show(&Some((*member).clone()), address)), LISTED);
    let (state, real) = match (&in_state[..], &in_reality[..]) {
        ([held], [real]) => {
            let edit = Edit { before: Some((*held).clone()), after: Some((*real).clone()), ..Edit::default() };
            case.contrast(&edit, address)
        }
        _ => (list(&in_state), list(&in_reality)),
    };
    if in_state.is_empty() {
        Contrast {
            state: "a list without that entry".into(),
            change: format!("by adding {real}"),
            real: format!("a list with {real}"),
        }
    } else if in_reality.is_empty() {
        Contrast {
            real: "a list without that entry".into(),
            change: format!("by removing {state}"),
            state: format!("a list with {state}"),
        }
    } else {
        let change = format!("by removing {state} and adding {real}");
        Contrast { state: format!("a list with {state}"), real: format!("a list with {real}"), change }
    }
}

impl Contrast {
    /// The summary shows the values, so the timeline only refers to those that are long.
    pub fn shorten_timeline(&self, finding: &mut Finding, [state_name, real_name]: [&str; 2]) {
        for (value, name) in [(&self.state, state_name), (&self.real, real_name)] {
            let member = value.strip_prefix("a list with ").unwrap_or(value);
            if value.chars().count() > LONG_VALUE_CHARS && finding.summary.contains(member) {
                finding.evidence.iter_mut().for_each(|moment| moment.note = moment.note.replace(value, name));
            }
        }
    }
}
