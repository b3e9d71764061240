//! `flapping`: a value goes back and forth in nearby versions.
//!
//! It is innocent when something is switched on a schedule.

use super::flips::Flips;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Kind, Severity};
use crate::diagnose::identity::finding_id;
use crate::time::Window;
use crate::timeline::Confidence;
use crate::tolerances::FLIPS_FOR_LIKELY_FLAPPING;

/// Of a long series, the finding lists this many flips at each end.
const SHOWN: usize = 3;

pub fn describe(case: &Case, Flips { address, versions, edits }: &Flips) -> Finding {
    let (main, first, last) = (edits[0], versions[0], versions[versions.len() - 1]);
    let before = first.previous().unwrap_or(first);
    let confidence =
        if versions.len() >= FLIPS_FOR_LIKELY_FLAPPING { Confidence::Likely } else { Confidence::Possible };
    let severity = if main.is_reorder() { Severity::Low } else { Severity::Medium };
    let mut finding = case.finding(Kind::Flapping, severity, confidence, first);
    case.about_edits(&mut finding, address, edits, before);
    finding.id = finding_id(&[&finding.id, Kind::Flapping.as_str()]);
    finding.other_ids.clear();
    let (old, new) = (case.show(&main.before, address), case.show(&main.after, address));
    finding.summary = format!("The value went back and forth {} times between {old} and {new}.", versions.len());
    finding.state_value = if versions.len().is_multiple_of(2) { main.before.clone() } else { main.after.clone() };
    case.tell_last_good(&mut finding, old.clone());
    // It has stopped once the quiet after the last flip is longer than any between two.
    let longest_pause = versions.windows(2).map(|pair| pair[1].distance(pair[0])).max().unwrap_or(1);
    let has_stopped = case.versions.len() > last.0 + longest_pause;
    for (index, at) in versions.iter().enumerate() {
        let value = if index.is_multiple_of(2) { &new } else { &old };
        if *at == last && has_stopped {
            case.resolve(&mut finding, last, &format!("{value}, the last flip"));
        } else if index < SHOWN || index + SHOWN >= versions.len() {
            finding.tell(case.at_write("flipped", *at, value));
        }
    }
    let window = Window::between(case.versions[before].time, case.versions[last].time);
    finding.would_settle = Some(case.trail_command(address, first, window));
    if !has_stopped {
        finding.advice = Some("Look for an input whose order is not stable, or for two owners of this setting.".into());
    }
    finding
}
