//! Diagnoses one state.

use anyhow::Result;

use super::case::{Case, with_case};
use super::command::Command;
use super::finding::{Finding, FindingStatus, Remedy};
use super::review::{self, IgnoreRule};
use super::whole_state::{self, Detected};
use super::{folding, identity, lost, managed_twice, patterns, repairs, telling};
use crate::correlate::{RunIndex, Runs};
use crate::history::History;
use crate::timeline::{Cause, Confidence};

/// One state's findings, in the order in which they began, and what they were drawn from.
pub struct Diagnosis {
    pub findings: Vec<Finding>,
    pub runs: Runs,
    /// The findings that an `[[ignore]]` rule silenced.
    pub ignored: Vec<Finding>,
}

pub fn diagnose(history: &History, ignore: &[IgnoreRule]) -> Result<Diagnosis> {
    let runs = history.runs()?;
    let mut findings = with_case(history, &runs, find_all)??;
    findings.sort_by_key(|finding| finding.began.latest);
    identity::make_ids_unique(&mut findings);
    review::apply_acknowledgements(&mut findings, history.store.acknowledgements(history.state.row)?);
    for finding in findings.iter_mut().filter(|finding| finding.can_be_recovered()) {
        finding.recover = Some(Command::new(&history.command_words(&["recover", &finding.id])));
    }
    let ignored =
        findings.extract_if(.., |finding| ignore.iter().any(|rule| rule.matches(&history.state, finding))).collect();
    Ok(Diagnosis { ignored, findings, runs })
}

fn find_all(case: &Case) -> Result<Vec<Finding>> {
    let detected = whole_state::detect(case);
    let mut removals = lost::removals(case, &detected);
    let Detected { mut findings, told, purges } = detected;
    let mut unsaved = lost::unsaved_states(case);
    for incident in folding::incidents(case) {
        let (found, finding) = (incident.main().first, telling::tell(case, &incident));
        let is_part_of_run =
            |(run, _): &&mut (RunIndex, Finding)| found.cause == Cause::Unpersisted && found.origin().slot.run == *run;
        // What a run that lost its state or its access did is told once, for the run.
        if let Some((_, whole)) = unsaved.iter_mut().find(is_part_of_run) {
            whole.other_ids.push(finding.id);
        } else if !removals.iter().any(|removal| removal.other_ids.contains(&finding.id)) {
            findings.push(finding);
        }
    }
    findings.append(&mut removals);
    findings.extend(unsaved.into_iter().map(|(_, finding)| finding));
    findings.extend(lost::half_created(case));
    findings.extend(telling::tell_streaks(case));
    findings.extend(case.timelines.lost_creations.iter().map(|lost| telling::tell_lost_creation(case, lost)));
    findings.extend(patterns::detect(case, &told));
    repairs::settle(case, &mut findings, &purges);
    findings.extend(managed_twice::detect(case)?);
    findings.iter_mut().for_each(tidy);
    Ok(findings)
}

fn tidy(finding: &mut Finding) {
    finding.put_moments_in_order();
    if finding.confidence == Confidence::Confirmed {
        finding.would_settle = None;
    }
    if finding.status == FindingStatus::Resolved {
        (finding.losses, finding.remedy) = (Vec::new(), Remedy::Nothing);
    }
    let attribute = finding.attribute.clone().unwrap_or_default();
    for value in [&finding.state_value, &finding.real_value].into_iter().flatten() {
        finding.sensitive_paths.extend(value.secret_paths(&attribute));
    }
    finding.sensitive_paths.dedup();
}
