//! A finding with its evidence, linked to the ledger.

use serde::Serialize;

use super::anchors::Anchors;
use super::label::Label;
use super::limits::MAX_NOTE;
use crate::diagnose::{Command, Finding, Moment, Severity, Standing};
use crate::report::short;
use crate::store::Acknowledgement;
use crate::text::shorten;
use crate::time::{Time, Window};
use crate::timeline::Confidence;

const MAX_VALUE: usize = 200;

#[derive(Serialize)]
pub struct Card<'a> {
    label: Label<'a>,
    state: &'a str,
    severity: Severity,
    confidence: Confidence,
    summary: &'a str,
    began: Window,
    ended: Window,
    facts: Vec<(&'static str, String)>,
    steps: Vec<CardLine<'a>>,
    acknowledged: bool,
    acknowledgement: Option<&'a Acknowledgement>,
    advice: Option<&'a str>,
    would_settle: Option<&'a Command>,
    recover: Option<&'a Command>,
    next: Option<&'a Command>,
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
    pub fn new(finding: &'a Finding, anchors: &Anchors) -> Self {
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
            label: moment.label,
            time: moment.time,
            version: moment.version.as_ref().map(|version| version.short.as_str()),
            serial: moment.version.as_ref().and_then(|version| version.serial),
            anchor: moment.version.as_ref().and_then(|version| anchors.version(&finding.state_id, version.at.0)),
            note: shorten(&moment.note, MAX_NOTE).into_owned(),
            source: moment.source.as_deref(),
        };
        let needs_advice = Standing::of(finding) != Standing::Resolved || finding.would_settle.is_some();
        Self {
            label: Label::new(finding),
            state: &finding.state,
            severity: finding.severity,
            confidence: finding.confidence,
            summary: &finding.summary,
            began: finding.began,
            ended: finding.ended,
            facts: facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            steps: finding.evidence.iter().map(step).collect(),
            acknowledged: finding.acknowledged,
            acknowledgement: finding.acknowledgement.as_ref(),
            advice: finding.advice.as_deref().filter(|_| needs_advice),
            would_settle: finding.would_settle.as_ref(),
            recover: finding.recover.as_ref(),
            next: finding.next.as_ref(),
        }
    }
}
