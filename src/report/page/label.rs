//! Names a finding wherever a page links to it.

use serde::Serialize;

use crate::diagnose::{Finding, Standing};
use crate::report::verdict::title;
use crate::time::Time;

#[derive(Serialize)]
pub struct Label<'a> {
    id: &'a str,
    title: String,
    /// The address and attribute; empty when it is about the whole state.
    subject: String,
    standing: Standing,
    /// Tells apart findings of one kind about one thing.
    began: Option<Time>,
}

impl<'a> Label<'a> {
    pub fn new(finding: &'a Finding) -> Self {
        let subject = finding.address.iter().cloned().chain(finding.attribute.iter().map(ToString::to_string));
        Self {
            id: &finding.id,
            title: title(finding),
            subject: subject.collect::<Vec<_>>().join(" "),
            standing: Standing::of(finding),
            began: finding.began.latest.or(finding.began.earliest),
        }
    }
}
