//! `lineage-change`: an unrelated state took this one's place.
//!
//! It is innocent when a stack was rebuilt on purpose.

use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity};
use crate::text::count;

pub fn detect(case: &Case, _: &mut Claims) -> Vec<Finding> {
    let lineages =
        case.versions.iter().enumerate().filter_map(|(at, version)| Some((at, version.header.lineage.as_ref()?)));
    let lineages: Vec<(usize, &String)> = lineages.collect();
    let mut findings: Vec<Finding> = Vec::new();
    for (index, pair) in lineages.windows(2).enumerate() {
        let [(before, old), (at, new)] = [pair[0], pair[1]];
        if old == new
            || findings.iter().any(|earlier| earlier.resolved.as_ref().is_some_and(|resolved| resolved.at == at))
        {
            continue;
        }
        let held = |at: usize| match &case.versions[at] {
            version if version.is_readable() => count(version.resources, "resource"),
            _ => "unread content".into(),
        };
        let was_empty = case.versions[before].is_readable() && case.versions[before].resources == 0;
        let mut finding = case.finding(
            Kind::LineageChange,
            if was_empty { Severity::Low } else { Severity::High },
            Confidence::Confirmed,
            at,
        );
        finding.summary =
            format!("An unrelated state, with {}, took the place of one with {}.", held(at), held(before));
        finding.caused_by = finding.recorded_by.clone();
        case.tell_last_good(&mut finding, format!("lineage {old}"));
        finding.tell(case.at_write("replaced", at, &format!("lineage {new}")));
        if let Some((back, _)) = lineages[index + 2..].iter().find(|(_, lineage)| *lineage == old) {
            case.resolve(&mut finding, *back, "the earlier lineage came back");
        }
        finding.advice = (!was_empty).then(|| "Whatever only the old state tracked may still exist, unmanaged.".into());
        findings.push(finding);
    }
    findings
}
