//! Diagnoses one state afresh.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::case::{Case, with_case};
use super::causes::explain_changes;
use super::finding::{Finding, FindingStatus, Remedy, Tellers};
use super::ids::{FindingKeys, give_ids};
use super::placements::{PiecePlace, place_pieces};
use super::run_record::{Overview, RunRecord};
use super::unrecorded::{Unrecorded, unrecorded_changes};
use super::whole_state::Detected;
use super::{accidents, incidents, lost, managed_twice, patterns, repairs, whole_state};
use crate::correlate::RunIndex;
use crate::history::{History, TraceEvent};
use crate::sorting::Sorting;
use crate::store::{CauseRow, Reliance};
use crate::terraform::Address;
use crate::timeline::{Cause, Confidence};

/// All that is derived from a state's versions and evidence.
pub struct Diagnosis {
    pub overview: Overview,
    /// In the order in which they began.
    pub findings: Vec<Finding>,
    pub keys: FindingKeys,
    pub runs: Vec<RunRecord>,
    /// Oldest first.
    pub unrecorded: Vec<Unrecorded>,
    /// Oldest first.
    pub outside_calls: Vec<TraceEvent>,
    /// By the version's row.
    pub causes: BTreeMap<i64, Vec<CauseRow>>,
    /// In the order of their rows.
    pub places: Vec<PiecePlace>,
    pub reliance: Reliance,
}

pub fn diagnose(history: &History) -> Result<Diagnosis> {
    let store = history.store;
    let pieces = store.pieces_of_state(Some(history.state.row))?;
    let mut places: Vec<PiecePlace> = pieces.iter().map(PiecePlace::unplaced).collect();
    let runs = history.runs_of(pieces)?;
    place_pieces(&mut places, &runs);
    places.order_by_key(|place| place.listing.piece);
    with_case(history, &runs, None, |case| {
        let mut findings = find_all(case)?;
        let mut keys = FindingKeys::from_iter(store.finding_keys(history.state.row)?);
        let acknowledgements = store.acknowledgements(history.state.row)?;
        let acknowledged: Vec<&str> = acknowledgements.iter().map(|(_, given)| given.finding.as_str()).collect();
        give_ids(&mut findings, &mut keys, &acknowledged);
        let records: Vec<RunRecord> =
            runs.iter().map(|(index, _)| RunRecord::new(history, &runs, index)).collect::<Result<_>>()?;
        let told = Tellers::new(&findings);
        let overview = Overview::new(history, &runs)?;
        Ok(Diagnosis {
            unrecorded: unrecorded_changes(case, &records, &told),
            outside_calls: history.outside_calls(&runs, case.timelines)?,
            causes: explain_changes(case, &told),
            reliance: history.reliance.take(),
            places,
            overview,
            findings,
            keys,
            runs: records,
        })
    })?
}

/// A finding about several resources, told with the values and the evidence of one. Its id and its standing are the whole's.
pub fn retell(history: &History, whole: &Finding, focus: &Address) -> Result<Finding> {
    let sorted = |finding: &Finding| BTreeSet::from_iter(finding.divergences.iter().copied());
    let first_bad = |finding: &Finding| finding.first_bad.as_ref().map(|bad| bad.at);
    let is_it = |other: &Finding| {
        let has_same_origin = if whole.divergences.is_empty() {
            first_bad(other) == first_bad(whole)
        } else {
            sorted(other) == sorted(whole)
        };
        other.kind == whole.kind && other.addresses == whole.addresses && has_same_origin
    };
    let retold = with_case(history, &history.runs()?, Some(focus), find_all)??.into_iter().find(is_it);
    let Finding { id, severity, confidence, status, ended, resolved, acknowledgement, raise, first_seen, .. } =
        whole.clone();
    Ok(Finding {
        id,
        severity,
        confidence,
        status,
        ended,
        resolved,
        acknowledgement,
        raise,
        first_seen,
        ..retold.unwrap_or_else(|| whole.clone())
    })
}

pub(super) fn find_all(case: &Case) -> Result<Vec<Finding>> {
    let detected = whole_state::detect(case);
    let mut removals = lost::removals(case, &detected);
    let Detected { mut findings, told, purges } = detected;
    let mut unsaved = lost::unsaved_states(case);
    let mut accidents = accidents::detect(case);
    for incident in incidents::gather(case) {
        let Some(incident) = accidents::take_their_part(case, &mut accidents, incident) else { continue };
        let (found, finding) = (incident.main().first, incidents::describe(case, &incident));
        let is_part_of_run =
            |(run, _): &&mut (RunIndex, Finding)| found.cause == Cause::Unpersisted && found.origin().slot.run == *run;
        // What a run that lost its state or its access did is told once, for the run.
        if let Some((_, whole)) = unsaved.iter_mut().find(is_part_of_run) {
            whole.absorb(finding);
        } else if !removals.iter().any(|removal| removal.aliases.ids.contains(&finding.id)) {
            findings.push(finding);
        }
    }
    findings.append(&mut removals);
    findings.extend(accidents.into_iter().map(|accident| accident.finding));
    findings.extend(unsaved.into_iter().map(|(_, finding)| finding));
    findings.extend(lost::half_created(case));
    findings.extend(incidents::perpetual_diffs(case));
    findings.extend(case.timelines.lost_creations.iter().map(|lost| lost::lost_creation(case, lost)));
    findings.extend(patterns::detect(case, &told));
    repairs::settle(case, &mut findings, &purges);
    findings.extend(managed_twice::detect(case)?);
    findings.extend(accidents::stale_references(case)?);
    findings.extend(accidents::stale_locks(case)?);
    for finding in &mut findings {
        finding.put_moments_in_order();
        case.name_owners(finding);
        if finding.confidence == Confidence::Confirmed {
            finding.would_settle = None;
        }
        if finding.status == FindingStatus::Resolved {
            (finding.losses, finding.remedy) = (Vec::new(), Remedy::Nothing);
        }
    }
    findings.order_by_key(|finding| finding.began.latest);
    Ok(findings)
}
