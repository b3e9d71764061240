//! What a line of an answer leads to. Only `browse` follows these.

use crate::diagnose::{Finding, Label, Moment};
use crate::history::{History, StateName};
use crate::sentence::Command;
use crate::store::Position;
use crate::terraform::{Address, Path};
use crate::time::Time;

#[derive(Clone, Debug)]
pub enum View {
    Findings,
    Log {
        limit: usize,
    },
    States,
    Search(String),
    Finding(String),
    /// A version's changes.
    Version(Spot),
    /// A state's resources, or one with its attributes.
    Resource(Spot, Option<String>),
    Blame(Spot, String),
    Trace {
        state: Option<StateName>,
        address: String,
        attribute: Option<Path>,
        with_evidence: bool,
    },
    Help,
}

/// A version of a state. With no state, the address decides.
#[derive(Clone, Debug)]
pub struct Spot {
    pub state: Option<StateName>,
    /// A name that commands accept.
    pub version: String,
}

impl Spot {
    pub fn of(history: &History, at: Position) -> Self {
        Self { state: Some(history.name.clone()), version: history.short_id(at) }
    }

    pub fn latest(state: Option<StateName>) -> Self {
        Self { state, version: "latest".into() }
    }
}

#[derive(Clone, Debug)]
pub struct Link {
    pub view: View,
    /// Where it is on the strip of time: the state's row, and the moment.
    pub state: i64,
    pub time: Option<Time>,
}

impl Link {
    pub fn to_version(history: &History, at: Position) -> Self {
        Self {
            view: View::Version(Spot::of(history, at)),
            state: history.state.row,
            time: Some(history.versions[at].time),
        }
    }

    pub fn to_resource(history: &History, at: Position, address: &Address) -> Self {
        Self { view: View::Resource(Spot::of(history, at), Some(address.to_string())), ..Self::to_version(history, at) }
    }

    pub fn to_trace(state: &StateName, address: &Address, attribute: Option<&Path>, time: Option<Time>) -> Self {
        let view = View::Trace {
            state: Some(state.clone()),
            address: address.to_string(),
            attribute: attribute.cloned(),
            with_evidence: false,
        };
        Self { view, state: state.row, time }
    }

    pub fn with_evidence(mut self) -> Self {
        if let View::Trace { with_evidence, .. } = &mut self.view {
            *with_evidence = true;
        }
        self
    }

    pub fn to_finding(finding: &Finding) -> Self {
        Self { view: View::Finding(finding.id.clone()), state: finding.state.row, time: finding.time() }
    }

    /// A version leads to the finding's resource as it was then, and any other moment to the evidence.
    pub fn of_moment(finding: &Finding, moment: &Moment) -> Option<Self> {
        let (address, time) = (finding.main_address(), Some(moment.time));
        let Some(version) = &moment.version else {
            return Some(Self::to_trace(&finding.state, address?, finding.traced_attribute(), time).with_evidence());
        };
        let spot = Spot { state: Some(finding.state.clone()), version: version.short.clone() };
        let view = match address.filter(|_| moment.label == Label::LastGood) {
            Some(address) => View::Resource(spot, Some(address.to_string())),
            None => View::Version(spot),
        };
        Some(Self { view, state: finding.state.row, time })
    }
}

impl View {
    pub fn state(&self) -> Option<&StateName> {
        match self {
            Self::Version(spot) | Self::Resource(spot, _) | Self::Blame(spot, _) => spot.state.as_ref(),
            Self::Trace { state, .. } => state.as_ref(),
            _ => None,
        }
    }

    /// The command that prints it.
    pub fn command(&self) -> Command {
        let mut words: Vec<String> = Vec::new();
        let mut add = |more: &[&str]| words.extend(more.iter().map(ToString::to_string));
        match self {
            Self::Findings => add(&["status"]),
            Self::Log { limit } => add(&["log", "--limit", &limit.to_string()]),
            Self::States => add(&["states"]),
            Self::Search(text) if text.starts_with('-') => add(&["search", "--", text]),
            Self::Search(text) => add(&["search", text]),
            Self::Finding(id) => add(&["diagnose", id]),
            Self::Version(spot) => add(&["diff", &spot.version]),
            Self::Resource(spot, None) => add(&["show", "--at", &spot.version]),
            Self::Resource(spot, Some(address)) => add(&["show", address, "--at", &spot.version]),
            Self::Blame(spot, address) => add(&["blame", address, "--at", &spot.version]),
            Self::Trace { address, attribute, with_evidence, .. } => {
                add(&["trace", address]);
                attribute.iter().for_each(|attribute| add(&[&attribute.to_string()]));
                if *with_evidence {
                    add(&["--evidence"]);
                }
            }
            Self::Help => add(&["browse", "--help"]),
        }
        self.state().cloned().unwrap_or_default().command(&Vec::from_iter(words.iter().map(String::as_str)))
    }
}
