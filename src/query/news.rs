//! What has opened, risen or been resolved since a receiver was last told.
//!
//! Today's findings are compared with the notices that the receiver has accepted. So nothing is queued: what could not be sent
//! is still news the next time.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::inquiry::Inquiry;
use crate::diagnose::{Finding, FindingStatus, Severity};
use crate::error::hinted;
use crate::history::StateName;
use crate::sorting::Sorting;
use crate::store::{FindingFilter, Notice, Round, State};
use crate::text::named_enum;
use crate::time::{Period, Time};
use crate::timeline::Confidence;
use crate::tolerances::LATE_NEWS;

named_enum!(Channel { Slack = "slack", Teams = "teams", Webhook = "webhook" });
named_enum!(NewsKind { Opened = "opened", Raised = "raised", Resolved = "resolved" });

/// A `[[notify]]` entry.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receiver {
    pub kind: Channel,
    pub url_env: String,
    pub secret_env: Option<String>,
    pub state: Option<String>,
    /// The least that it is told of.
    pub severity: Option<Severity>,
}

impl Receiver {
    pub fn name(&self) -> String {
        format!("{} {}", self.kind, self.url_env)
    }
}

pub struct NewsItem {
    pub kind: NewsKind,
    pub state: StateName,
    /// What the receiver knows once it has accepted this.
    pub notice: Notice,
    /// `None` if later evidence has dismissed it.
    pub finding: Option<Finding>,
}

pub struct News {
    /// The most urgent first.
    pub items: Vec<NewsItem>,
    /// Notices that change with no message, because their findings have become one or what they rested on was removed.
    pub merged: Vec<Notice>,
    pub round: Round,
}

impl Inquiry<'_> {
    pub fn news(&self, receiver: &Receiver) -> Result<News> {
        let (name, now) = (receiver.name(), Time::now());
        let round = self.store().round(&name)?.unwrap_or(Round { first: now, last: now, messages: 0 });
        let mut news = News { items: Vec::new(), merged: Vec::new(), round };
        let mut states = self.holding(None)?;
        states.retain(|state| receiver.state.as_ref().is_none_or(|pattern| state.is_called(pattern)));
        if let Some(pattern) = receiver.state.as_ref().filter(|_| states.is_empty() && self.states.is_empty()) {
            return Err(hinted(
                format!("no state fits {pattern:?}, which [[notify]] names"),
                "give a whole name from `tfhist states`, or use *",
            ));
        }
        for state in &states {
            self.add_news(state, receiver, &mut news)?;
        }
        news.items.order_by_key(|item| {
            (item.kind == NewsKind::Resolved, std::cmp::Reverse(item.notice.severity.parse::<Severity>().ok()))
        });
        Ok(news)
    }

    fn add_news(&self, state: &State, receiver: &Receiver, news: &mut News) -> Result<()> {
        let diagnosed = self.diagnosed(state)?;
        let mut told: BTreeMap<String, Notice> = self
            .store()
            .notices(&receiver.name(), state.row)?
            .into_iter()
            .map(|notice| (notice.finding.clone(), notice))
            .collect();
        let recently = news.round.first.max(news.round.last - LATE_NEWS);
        let since = told.values().all(|notice| !notice.is_open).then_some(recently);
        let findings = diagnosed
            .findings_that_fit(FindingFilter { period: Period { since, until: None }, only_unresolved: false })?;
        let orphans: Vec<Notice> = told
            .values()
            .filter(|notice| notice.is_open && findings.iter().all(|own| own.id != notice.finding))
            .cloned()
            .collect();
        for orphan in orphans {
            let heir = diagnosed.keys()?.remove(&orphan.finding).filter(|id| findings.iter().any(|own| own.id == *id));
            let closed = Notice { is_open: false, ..orphan.clone() };
            match heir {
                Some(finding) => {
                    news.merged.push(closed);
                    news.merged.push(told.entry(finding.clone()).or_insert(Notice { finding, ..orphan }).clone());
                }
                // It has only lost its evidence, and may still be true.
                None if !self.store().removals(Some(news.round.last))?.is_empty() => news.merged.push(closed),
                None => news.items.push(NewsItem {
                    kind: NewsKind::Resolved,
                    state: diagnosed.name.clone(),
                    notice: closed,
                    finding: None,
                }),
            }
        }
        for finding in findings {
            let is_wanted =
                finding.severity >= receiver.severity.unwrap_or(Severity::Medium) && !self.is_ignored(state, &finding);
            let Some(kind) = news_of(&finding, told.get(&finding.id), is_wanted, recently) else { continue };
            let notice = Notice {
                state: state.row,
                finding: finding.id.clone(),
                kind: finding.kind.to_string(),
                severity: finding.severity.to_string(),
                is_open: kind != NewsKind::Resolved,
            };
            news.items.push(NewsItem { kind, state: diagnosed.name.clone(), notice, finding: Some(finding) });
        }
        Ok(())
    }
}

/// A finding that came and went between two runs is told once, as resolved.
fn news_of(finding: &Finding, told: Option<&Notice>, is_wanted: bool, recently: Time) -> Option<NewsKind> {
    let (is_resolved, is_pressing) =
        (finding.status == FindingStatus::Resolved, is_wanted && finding.needs_attention());
    match told {
        Some(notice) if notice.is_open && is_resolved => Some(NewsKind::Resolved),
        Some(notice) if notice.is_open => (is_pressing
            && notice.severity.parse().is_ok_and(|then: Severity| finding.severity > then))
        .then_some(NewsKind::Raised),
        None if is_resolved => {
            let is_proven = finding.confidence > Confidence::Possible && !finding.is_acknowledged();
            (is_wanted && is_proven && finding.ended.latest >= Some(recently)).then_some(NewsKind::Resolved)
        }
        _ => is_pressing.then_some(NewsKind::Opened),
    }
}
