//! For which accounts, regions and times the states need CloudTrail, and which of those times come first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;

use crate::calls::Scope;
use crate::diagnose::{Diagnosed, Finding, FindingStatus, Kind};
use crate::fetch::job::FetchJob;
use crate::history::{Catalogue, History};
use crate::sorting::Sorting;
use crate::source::SourceSpec;
use crate::spans::TimeSpan;
use crate::terraform::{AddressPattern, Value};
use crate::tolerances::{CLOCK_SKEW, USUAL_RUN};

/// More windows would cost more requests than they save, since the whole period is filled in afterwards.
const MAX_QUESTIONS: usize = 6;

pub struct TrailRequest<'a> {
    /// The credentials to try, in order. Each account is asked with the first that is its own.
    pub accesses: Vec<SourceSpec>,
    /// The only region to ask, instead of those of the states.
    pub region: Option<String>,
    /// The questions about this come first.
    pub subject: Option<&'a AddressPattern>,
}

/// A region of an account. Where a state names no account, it is that of the credentials.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub account: Option<String>,
    pub region: String,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.account {
            Some(account) => write!(f, "account {account} in {}", self.region),
            None => f.write_str(&self.region),
        }
    }
}

/// A finding that no call accounts for yet.
pub struct Question {
    pub site: Site,
    pub span: TimeSpan,
    /// Its resource's id, name and ARN.
    pub names: Vec<String>,
}

#[derive(Default)]
pub struct Needs {
    /// The most pressing first.
    pub questions: Vec<Question>,
    pub sites: BTreeMap<Site, TimeSpan>,
}

pub fn find(fetch: &FetchJob, request: &TrailRequest, default_region: &str) -> Result<Needs> {
    let (catalogue, mut needs, mut questions) = (Catalogue::new(fetch.store), Needs::default(), Vec::new());
    for state in fetch.states {
        let history = catalogue.history(state)?;
        let Some(first) = history.versions.iter().map(|version| version.time).min() else { continue };
        let from = fetch.period.since.unwrap_or(first - USUAL_RUN).whole_seconds();
        let span = TimeSpan { from, ..fetch.span() };
        let state_region = fetch.store.origins(state.row)?.into_iter().find_map(|origin| origin.spec.region);
        let mut sites = Vec::new();
        for place in history.places_seen_from(Some(request.region.as_deref().unwrap_or(default_region)))? {
            let region =
                request.region.clone().or(place.region).or(state_region.clone()).unwrap_or(default_region.to_owned());
            let site = Site { account: place.account, region };
            needs.sites.entry(site.clone()).and_modify(|known| known.from = known.from.min(from)).or_insert(span);
            sites.push(site);
        }
        if sites.is_empty() {
            continue;
        }
        for finding in
            Diagnosed::of(&catalogue, state)?.findings()?.iter().filter(|finding| finding.caused_by_principal.is_none())
        {
            let is_asked_for = request.subject.is_none_or(|subject| finding.is_about(subject));
            let rank = (!is_asked_for, finding.status == FindingStatus::Resolved, Reverse(finding.began.latest));
            questions.extend(question_of(&history, finding, &sites, span)?.map(|question| (rank, question)));
        }
    }
    if let (Some(region), Some(_), true) = (&request.region, fetch.period.since, fetch.states.is_empty()) {
        needs.sites.insert(Site { account: None, region: region.clone() }, fetch.span());
    }
    questions.order_by_key(|(rank, _)| *rank);
    needs.questions = questions.into_iter().map(|(_, question)| question).take(MAX_QUESTIONS).collect();
    Ok(needs)
}

/// `None` for a finding that is about no resource in AWS, or is outside the period.
fn question_of(history: &History, finding: &Finding, sites: &[Site], period: TimeSpan) -> Result<Option<Question>> {
    let Some(address) = finding.addresses.iter().find(|address| address.kind().starts_with("aws")) else {
        return Ok(None);
    };
    let mut held = None;
    for version in [&finding.last_good, &finding.first_bad].into_iter().flatten() {
        held = held.or(history.instance_at(address, version.at)?);
    }
    let neighbours: Vec<Scope> = sites.iter().map(|site| Scope::of_region(&site.region)).collect();
    let attributes = held.as_ref().map_or(&Value::Null, |held| &held.attributes);
    let scope = Scope::of_resource(address.kind(), attributes).beside(&neighbours);
    let fit =
        |site: &&Site| (scope.logging_region() == Some(&site.region), site.account.as_ref() == Some(&scope.account));
    let Some(site) = sites.iter().rev().max_by_key(fit) else { return Ok(None) };
    // A version is written when its run ends, and the run's calls come before that.
    let mut first = finding.began.earliest.map_or(period.from, |earliest| earliest - USUAL_RUN);
    // The first bad version only recorded the change, which can have been made at any time since the last good one.
    if let Some(good) = finding.last_good.as_ref().filter(|_| finding.kind == Kind::Reverted) {
        first = first.min(history.versions[good.at].time - USUAL_RUN);
    }
    let last = finding.began.latest.map_or(period.to, |latest| latest + CLOCK_SKEW);
    let span = TimeSpan::holding(first, last).within(period);
    let mut names: Vec<String> = held.iter().flat_map(|held| held.names()).map(|(name, _)| name.to_owned()).collect();
    names.order();
    names.dedup();
    Ok((!span.is_empty()).then(|| Question { site: site.clone(), span, names }))
}
