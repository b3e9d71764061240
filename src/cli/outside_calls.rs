//! The CloudTrail calls outside Terraform that `log` lists below the versions.

use anyhow::Result;
use serde_json::Value as Json;

use super::screen::{BOLD, CYAN, DIM, Screen};
use crate::evidence::{Agent, Event};
use crate::history::{Catalogue, TraceEvent};
use crate::report::rows;
use crate::store::State;
use crate::terraform::AddressPattern;
use crate::text::count;
use crate::time::Period;

const SHOWN: usize = 20;

pub struct OutsideCalls<'s> {
    /// Newest first.
    calls: Vec<(&'s State, TraceEvent)>,
}

impl<'s> OutsideCalls<'s> {
    pub fn find(
        catalogue: &Catalogue,
        states: &'s [State],
        address: Option<&AddressPattern>,
        period: Period,
        is_wanted: impl Fn(&Event) -> bool,
    ) -> Result<Self> {
        let mut calls = Vec::new();
        for state in states {
            let history = catalogue.history(state)?;
            for event in history.outside_calls(&history.objects(address)?, period)? {
                if event.outside_call().is_some_and(&is_wanted) {
                    calls.push((state, event));
                }
            }
        }
        calls.sort_by_key(|(_, event)| std::cmp::Reverse(event.time));
        Ok(Self { calls })
    }

    pub fn rows(&self) -> Vec<Json> {
        self.calls.iter().map(|(state, event)| rows::of_state(state, event)).collect()
    }

    /// An autoscaler can make thousands of calls, so those of AWS services are the first to be left out.
    pub fn show(&self, screen: &mut Screen, catalogue: &Catalogue, names_states: bool) {
        if self.calls.is_empty() {
            return;
        }
        let mut shown: Vec<&(&State, TraceEvent)> = self.calls.iter().collect();
        shown.sort_by_key(|(_, event)| event.outside_call().is_some_and(|call| call.agent == Agent::Service));
        shown.truncate(SHOWN);
        shown.sort_by_key(|(_, event)| std::cmp::Reverse(event.time));
        screen.gap();
        screen.line(
            0,
            &[(CYAN, "CloudTrail shows these calls outside Terraform. `tfhist diagnose` says what came of them.")],
        );
        for of_resource in shown.chunk_by(|a, b| (a.0.row, &a.1.address) == (b.0.row, &b.1.address)) {
            let (state, first) = of_resource[0];
            let place = if names_states { format!("  in {}", catalogue.selector(state)) } else { String::new() };
            screen.line(2, &[(BOLD, first.address.as_str()), (DIM, &place)]);
            of_resource.iter().for_each(|(_, event)| screen.event(event, false));
        }
        if shown.len() < self.calls.len() {
            let hidden = count(self.calls.len() - shown.len(), "more call");
            screen.line(0, &[(DIM, &format!("Not shown: {hidden}. Choose a shorter period, or use --format json."))]);
        }
    }
}
