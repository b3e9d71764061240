//! `flapping` and `reverted`, from versions alone: a value goes back and forth, and nothing shows that it really did.
//!
//! It is innocent when something is switched on a schedule, or a change is taken back on purpose.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::explained::Explained;
use crate::correlate::VersionChange;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Severity};
use crate::diagnose::incidents::{Reversal, describe_reversal};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::{Advice, Contrast, Kind, Statement};
use crate::diff::{Action, Edit, is_drift_noise};
use crate::store::Position;
use crate::terraform::{Address, Path};
use crate::time::Window;
use crate::timeline::Confidence;
use crate::tolerances::{
    FLIPS_FOR_LIKELY_FLAPPING, FLIPS_FOR_POSSIBLE_FLAPPING, VERSIONS_BETWEEN_FLIPS, VERSIONS_UNTIL_REVERT,
};

/// Of a long series, the finding lists this many flips at each end.
const SHOWN: usize = 3;

pub fn detect(case: &Case, explained: &Explained) -> Vec<Finding> {
    let series = find(case, explained, FLIPS_FOR_POSSIBLE_FLAPPING, VERSIONS_BETWEEN_FLIPS);
    let mut findings: Vec<Finding> = series.iter().map(|flips| describe_flapping(case, flips)).collect();
    findings.extend(reversals(case, explained, &series));
    findings
}

/// Attributes of one resource that flip in the same versions.
struct Flips<'a> {
    address: &'a Address,
    versions: Vec<Position>,
    /// The first flip of each attribute.
    edits: Vec<&'a Edit>,
}

/// Every series of at least `least` unexplained flips, each within `reach` versions of the one before.
fn find<'a>(case: &Case<'a>, explained: &Explained, least: usize, reach: usize) -> Vec<Flips<'a>> {
    let same = |a: &Option<_>, b: &Option<_>| case.recorded.differ.equivalent(a.as_ref(), b.as_ref());
    let undoes = |a: &&VersionChange, b: &&VersionChange| {
        (1..=reach).contains(&b.at.distance(a.at))
            && same(&a.change.edit.before, &b.change.edit.after)
            && same(&a.change.edit.after, &b.change.edit.before)
    };
    let mut found = Vec::new();
    for (address, changes) in
        case.all_changes().filter(|(address, changes)| address.is_managed() && changes.len() >= least)
    {
        let mut by_path = BTreeMap::<&Path, Vec<&VersionChange>>::new();
        for changed in
            changes.iter().filter(|changed| matches!(changed.change.action, Action::Update | Action::Replace))
        {
            let edit = &changed.change.edit;
            if (edit.is_reorder() || !is_drift_noise(edit)) && !explained.has(address, &edit.path, changed.at) {
                by_path.entry(&edit.path).or_default().push(changed);
            }
        }
        let mut by_versions = BTreeMap::<Vec<Position>, Vec<&Edit>>::new();
        for series in
            by_path.values().flat_map(|changes| changes.chunk_by(undoes)).filter(|series| series.len() >= least)
        {
            let versions = series.iter().map(|changed| changed.at).collect();
            by_versions.entry(versions).or_default().push(&series[0].change.edit);
        }
        found.extend(by_versions.into_iter().map(|(versions, edits)| Flips { address, versions, edits }));
    }
    found
}

fn describe_flapping(case: &Case, Flips { address, versions, edits }: &Flips) -> Finding {
    let (main, first, last) = (edits[0], versions[0], versions[versions.len() - 1]);
    let before = first.previous().unwrap_or(first);
    let confidence =
        if versions.len() >= FLIPS_FOR_LIKELY_FLAPPING { Confidence::Likely } else { Confidence::Possible };
    let severity = if main.is_reorder() { Severity::Low } else { Severity::Medium };
    let mut finding = case.finding(Kind::Flapping, severity, confidence, first);
    case.about_edits(&mut finding, address, edits, before);
    finding.set_apart_as(Kind::Flapping.as_str());
    finding.aliases.absorbed_anchors.clear();
    finding.contrast = Some(Contrast::of(&main.before, &main.after));
    finding.say(Statement::Flapped(versions.len()));
    finding.state_value = if versions.len().is_multiple_of(2) { main.before.clone() } else { main.after.clone() };
    case.tell_last_good(&mut finding, Note::StateValue);

    // It has stopped once the quiet after the last flip is longer than any between two.
    let longest_pause = versions.windows(2).map(|pair| pair[1].distance(pair[0])).max().unwrap_or(1);
    let has_stopped = case.versions.len() > last.0 + longest_pause;
    for (index, at) in versions.iter().enumerate() {
        let is_back = !index.is_multiple_of(2);
        if *at == last && has_stopped {
            case.resolve(&mut finding, last, Note::LastFlip { is_back });
        } else if index < SHOWN || index + SHOWN >= versions.len() {
            finding.tell(case.at_write(Label::Flipped, *at, if is_back { Note::StateValue } else { Note::RealValue }));
        }
    }
    let window = Window::between(case.versions[before].time, case.versions[last].time);
    finding.would_settle = Some(case.calls_about(address, first, window));
    finding.advice.extend((!has_stopped).then_some(Advice::FindUnstableInput));
    finding
}

fn reversals(case: &Case, explained: &Explained, series: &[Flips]) -> Vec<Finding> {
    let mut flapping = HashSet::default();
    for flips in series.iter().filter(|flips| flips.versions.len() >= FLIPS_FOR_LIKELY_FLAPPING) {
        flapping.extend(flips.versions.iter().map(|at| (flips.address, &flips.edits[0].path, *at)));
    }
    let mut findings = Vec::new();
    for flips in find(case, explained, 2, VERSIONS_UNTIL_REVERT) {
        let address = flips.address;
        let edits: Vec<&Edit> = flips.edits.iter().copied().filter(|edit| !edit.is_reorder()).collect();
        let Some(main) = edits.first() else { continue };
        for pair in flips.versions.chunks_exact(2) {
            let (at, back) = (pair[0], pair[1]);
            let is_flapping = flips.edits.iter().any(|edit| flapping.contains(&(address, &edit.path, at)));
            if !is_flapping && !was_real(case, address, main, at) {
                findings.push(describe_reversal(
                    case,
                    &Reversal { address, edits: edits.clone(), at, back: Some(back), reading: None },
                ));
            }
        }
    }
    findings
}

fn was_real(case: &Case, address: &Address, edit: &Edit, at: Position) -> bool {
    let chronicle = case.timelines.chronicle_of(address, at);
    chronicle.is_some_and(|chronicle| {
        chronicle.shows_real_change(&edit.path, case.runs.index_of(at), case.recorded.previous(at))
    })
}
