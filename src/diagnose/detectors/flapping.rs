//! `flapping`: a value goes back and forth in nearby versions.
//!
//! It is innocent when something is switched on a schedule.

use super::flips::{self, Flips};
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity};
use crate::diagnose::telling::finding_id;

const POSSIBLE: usize = 3;
const LIKELY: usize = 4;
const NEARBY: usize = 3;
/// Of a long series, the timeline shows this many flips at each end.
const SHOWN: usize = 3;

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    flips::find(case, claims, POSSIBLE, NEARBY).iter().map(|flips| describe(case, claims, flips)).collect()
}

fn describe(case: &Case, claims: &mut Claims, Flips { address, versions, edits }: &Flips) -> Finding {
    let (main, first, last) = (edits[0], versions[0], versions[versions.len() - 1]);
    let confidence = if versions.len() >= LIKELY { Confidence::Likely } else { Confidence::Possible };
    let mut finding = case.finding(
        Kind::Flapping,
        if main.is_reorder() { Severity::Low } else { Severity::Medium },
        confidence,
        first,
    );
    case.about_edits(&mut finding, address, edits, first - 1);
    finding.id = finding_id(&[&finding.id, Kind::Flapping.as_str()]);
    let values = [case.show(&main.after, address), case.show(&main.before, address)];
    finding.summary = format!("The value flipped {} times between {} and {}.", versions.len(), values[1], values[0]);
    finding.state_value = if versions.len() % 2 == 0 { &main.before } else { &main.after }.clone();
    case.tell_last_good(&mut finding, values[1].clone());
    // It has stopped once the quiet after the last flip is longer than any between two.
    let longest_pause = versions.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(1);
    let has_stopped = case.versions.len() > last + longest_pause;
    for (index, at) in
        versions.iter().enumerate().filter(|(index, _)| *index < SHOWN || index + SHOWN >= versions.len())
    {
        match *at == last && has_stopped {
            true => case.resolve(&mut finding, last, &format!("{}, the last flip", values[index % 2])),
            false => finding.tell(case.at_write("flipped", *at, &values[index % 2])),
        }
    }
    finding.would_settle =
        Some(case.trail_command(address, first, case.versions[first - 1].time, case.versions[last].time));
    finding.advice = (!has_stopped)
        .then(|| "Look for an input whose order is not stable, or for two owners of this setting.".into());
    // Three flips are also one revert and a second try, which `reverted` explains.
    if confidence == Confidence::Likely {
        edits.iter().for_each(|edit| claims.add(case, address, &edit.path, first, Some(last)));
    }
    finding
}
