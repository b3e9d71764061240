//! A finding with its evidence, linked to the ledger.

use minijinja::Value as Markup;
use serde::Serialize;

use super::anchors::Anchors;
use super::limits::MAX_NOTE;
use super::prose::Prose;
use crate::diagnose::{Finding, Kind, Moment, Severity, Standing};
use crate::store::Acknowledgement;
use crate::text::shorten;
use crate::time::{Time, Window};
use crate::timeline::Confidence;
use crate::words;
use crate::words::short;

const MAX_VALUE: usize = 200;

#[derive(Serialize)]
pub struct Card<'a> {
    label: FindingLink<'a>,
    state: &'a str,
    severity: Severity,
    confidence: Confidence,
    summary: Markup,
    began: Window,
    ended: Window,
    facts: Vec<(&'static str, String)>,
    steps: Vec<CardLine<'a>>,
    acknowledged: bool,
    acknowledgement: Option<&'a Acknowledgement>,
    advice: Option<Markup>,
    would_settle: Option<String>,
    recover: Option<String>,
    next: Option<String>,
}

#[derive(Serialize)]
struct CardLine<'a> {
    label: &'a str,
    time: Time,
    version: Option<&'a str>,
    serial: Option<u64>,
    anchor: Option<String>,
    note: String,
    source: Option<&'a str>,
}

impl<'a> Card<'a> {
    pub fn new(finding: &'a Finding, prose: &Prose, anchors: &Anchors) -> Self {
        let story = prose.voice.tell(finding);
        let facts = [
            ("State said", finding.state_value.as_ref().map(|value| short(value, MAX_VALUE))),
            ("Real value", finding.real_value.as_ref().map(|value| short(value, MAX_VALUE))),
            ("Caused by", finding.caused_by.clone()),
            ("Caller's ARN", finding.caused_by_principal.clone()),
            ("Recorded by", finding.recorded_by.clone()),
            ("Commit", finding.provenance.commit.clone()),
            ("Started by", finding.provenance.triggered_by.clone()),
            ("Approved by", finding.provenance.approved_by.clone()),
            ("Pipeline", finding.provenance.pipeline.clone()),
        ];
        let step = |moment: &'a Moment| CardLine {
            label: words::label_word(moment.label),
            time: moment.time,
            version: moment.version.as_ref().map(|version| version.short.as_str()),
            serial: moment.version.as_ref().and_then(|version| version.serial),
            anchor: moment.version.as_ref().and_then(|version| anchors.version(&finding.state.url, version.at)),
            note: shorten(&story.moment(moment), MAX_NOTE).into_owned(),
            source: moment.source.as_deref(),
        };
        Self {
            label: FindingLink::new(finding),
            state: &finding.state.name,
            severity: finding.severity,
            confidence: finding.confidence,
            summary: prose.of(&story.summary()),
            began: finding.began,
            ended: finding.ended,
            facts: facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            steps: finding.evidence.iter().map(step).collect(),
            acknowledged: finding.is_acknowledged(),
            acknowledgement: finding.acknowledgement.as_ref(),
            advice: story.pressing_advice().map(|advice| prose.of(&advice)),
            would_settle: story.would_settle().map(|command| prose.command(&command)),
            recover: story.recover().map(|command| prose.command(&command)),
            next: story.next().map(|command| prose.command(&command)),
        }
    }
}

/// Names a finding wherever a page links to it.
#[derive(Serialize)]
pub struct FindingLink<'a> {
    id: &'a str,
    title: &'static str,
    kind: Kind,
    /// The address and attribute; empty when it is about the whole state.
    subject: String,
    standing: Standing,
    /// Tells apart findings of one kind about one thing.
    began: Option<Time>,
}

impl<'a> FindingLink<'a> {
    pub fn new(finding: &'a Finding) -> Self {
        Self {
            id: &finding.id,
            title: words::title(finding),
            kind: finding.kind,
            subject: words::subject(finding),
            standing: finding.standing(),
            began: finding.time(),
        }
    }
}
