//! One state's whole period at a glance.

use anyhow::Result;

use super::inquiry::Inquiry;
use crate::time::{Period, Time, Window};
use crate::timeline::Confidence;

#[derive(Default)]
pub struct Strip {
    pub state: String,
    /// From the first to the last thing on it.
    pub span: Window,
    pub versions: Vec<Time>,
    pub failed_runs: Vec<Time>,
    /// The spans of the proven findings. One that goes on has no end.
    pub wrong: Vec<(Time, Option<Time>)>,
}

impl Inquiry<'_> {
    pub fn strip(&self, row: i64) -> Result<Strip> {
        let state = self.store().state(row)?;
        let (history, diagnosed) = (self.history(&state)?, self.diagnosed(&state)?);
        let versions: Vec<Time> = history.versions.iter().map(|version| version.time).collect();
        let failed_runs: Vec<Time> =
            diagnosed.runs(Period::default())?.iter().filter(|run| run.has_failed).map(|run| run.ended).collect();
        let mut wrong = Vec::new();
        for finding in diagnosed
            .findings()?
            .iter()
            .filter(|finding| finding.confidence > Confidence::Possible && !self.is_ignored(&state, finding))
        {
            wrong.extend(finding.time().map(|began| (began, finding.ended.latest)));
        }
        let times = || {
            versions
                .iter()
                .chain(&failed_runs)
                .copied()
                .chain(wrong.iter().flat_map(|(began, ended)| [*began].into_iter().chain(*ended)))
        };
        let span = Window { earliest: times().min(), latest: times().max() };
        Ok(Strip { state: diagnosed.name.unique().to_owned(), span, versions, failed_runs, wrong })
    }
}
