use anyhow::Result;
use clap::Args;

use crate::cli::args::Format;
use crate::cli::flags::{self, Limit, PeriodFlags};
use crate::cli::screen::{BOLD, DIM};
use crate::cli::{Context, Exit};
use crate::correlate::Position;
use crate::diagnose::{
    Actual, Coverage, Diagnosis, Finding, FindingStatus, Kind, Severity, Verdict, compare_with_actual, diagnose,
    find_by_id, later_managers, tally,
};
use crate::error::hinted;
use crate::history::{Catalogue, History};
use crate::report::{Document, List, rows};
use crate::store::{Access, State};
use crate::terraform::{AddressPattern, Path};
use crate::text::{count, some_of};
use crate::time::{DAY, Period, Time, describe_duration};
use crate::timeline::Confidence;

/// What fits in a job's summary or a ticket.
const BRIEF_COLUMNS: [&str; 9] =
    ["severity", "kind", "confidence", "status", "state", "address", "attribute", "summary", "id"];

/// Find where state left reality, and why
#[derive(Args, Default)]
#[command(after_help = "Examples:
  tfhist diagnose
  tfhist diagnose aws_eks_cluster.main version --actual 1.25
  tfhist diagnose e78abdaeda                  # one finding, by its id
  tfhist diagnose --fail-on medium --quiet    # for a scheduled job

Plans, logs and CloudTrail records turn possible findings into proven ones: see `tfhist investigate` and
`tfhist evidence add`.")]
pub struct Diagnose {
    /// Only findings about this resource or module, possible ones included; or a resource's id or ARN, or a finding's id
    #[arg(value_parser = flags::address)]
    pub address: Option<AddressPattern>,
    /// Only findings about this attribute
    #[arg(value_parser = flags::attribute)]
    pub attribute: Option<Path>,
    /// The attribute's real value, as text or JSON: names the last version that agreed with it
    #[arg(long, value_name = "VALUE", requires = "attribute", allow_hyphen_values = true)]
    pub actual: Option<String>,
    #[command(flatten)]
    pub flags: DiagnoseFlags,
}

#[derive(Args, Default)]
pub struct DiagnoseFlags {
    /// List possible findings too
    #[arg(long)]
    all: bool,
    /// Exit 1 if a finding of this severity or above is likely, unresolved and unacknowledged
    #[arg(long, value_name = "SEVERITY", value_parser = severities())]
    fail_on: Option<Severity>,
    #[command(flatten)]
    pub period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
}

fn severities() -> impl clap::builder::TypedValueParser<Value = Severity> {
    clap::builder::TypedValueParser::try_map(
        clap::builder::PossibleValuesParser::new(["low", "medium", "high"]),
        |name| name.parse::<Severity>(),
    )
}

impl Diagnose {
    pub fn run(mut self, context: &Context) -> Result<Exit> {
        let (store, period) = (context.open(Access::Read)?, self.flags.period.resolve(context)?);
        let catalogue = Catalogue::new(&store);
        let chosen = self.chosen_finding(context, &catalogue)?;
        let states = match &chosen {
            Some((state, _)) => vec![state.clone()],
            None => catalogue.holding(&context.states, self.address.as_ref())?,
        };
        if states.is_empty() || self.actual.is_some() {
            catalogue.one(&context.states, self.address.as_ref())?;
        }
        let (mut findings, mut coverage, mut actual) = (Vec::new(), Coverage::new(&store)?, None);
        for state in &states {
            let history = catalogue.history(state)?;
            let mut diagnosis = diagnose(&history, &context.config.ignore)?;
            coverage.add(&history, &diagnosis, period)?;
            let current = history.current().map(|at| &history.versions[at]);
            if let Some(newest) = current.filter(|newest| !newest.is_readable() && !newest.is_wiped()) {
                context.warn(format!(
                    "the newest version of {} is {}, so what it holds was not checked",
                    state.name(),
                    newest.status
                ));
            }
            diagnosis.findings.retain(|finding| finding.overlaps(period));
            if let Some(pattern) = &self.address {
                self.narrow(&history, pattern, &mut diagnosis.findings, states.len() == 1)?;
                actual = self.compare(context, &history, pattern, &mut diagnosis, period)?;
            }
            findings.append(&mut diagnosis.findings);
            if chosen.is_none() && (!context.states.is_empty() || self.address.is_some()) {
                findings.extend(self.told_in_other_states(context, &catalogue, &history, &states, period)?);
            }
        }
        if let Some((_, finding)) = chosen {
            findings = vec![finding];
            self.flags.all = true;
        }
        if coverage.versions == 0 && period == Period::default() {
            return Err(hinted("there is no version to look at", "run `tfhist ingest` without --since and --until"));
        }
        if self.flags.fail_on.is_some() && coverage.versions > 0 && coverage.unreadable_versions == coverage.versions {
            return Err(hinted("no version could be read, so nothing was checked", "`tfhist log` says why"));
        }
        let failing = findings
            .iter()
            .filter(|finding| {
                finding.needs_attention() && self.flags.fail_on.is_some_and(|least| finding.severity >= least)
            })
            .count();
        let oldest = states.iter().filter_map(|state| Some((Time::now() - state.last_ingest?, state.name()))).max();
        if let Some((age, name)) = oldest.filter(|(age, _)| *age > DAY) {
            context.note(&format!(
                "{name} was last ingested {} ago; `tfhist ingest` fetches what is newer",
                describe_duration(age)
            ));
        }
        let (found, warnings) = (findings.len(), hidden_dangers(&findings));
        findings
            .retain(|finding| self.flags.all || self.address.is_some() || finding.confidence > Confidence::Possible);
        coverage.hidden_findings = found - findings.len();
        let seen = context.pasteable(&coverage.sentences(context.zone).join(" "));
        let verdict = match (findings.is_empty(), coverage.hidden_findings) {
            (false, _) => tally(&findings),
            (true, 0) => "No findings in what could be seen.".into(),
            (true, hidden) => format!("Nothing is proven, but --all lists {}.", count(hidden, "possible finding")),
        };
        findings.sort_by_key(|finding| finding.began.latest.or(finding.began.earliest));
        self.flags.limit.apply(context, &mut findings, "findings");
        findings.sort_by_key(Finding::urgency);
        for finding in &mut findings {
            finding.add_database_flags(&context.database_flags());
        }
        let document = || {
            let columns = if context.format == Format::Markdown { &BRIEF_COLUMNS[..] } else { &rows::FINDING_COLUMNS };
            Document::of(List::of("findings", columns, &findings)?)
                .caption(format!("{verdict} {seen}"))
                .field("coverage", &coverage)?
                .field("actual", &actual)
        };
        context.emit(document, |screen| {
            // A scheduled job that is quiet and green has nothing to send.
            if context.quiet && self.flags.fail_on.is_some() && failing == 0 {
                return Ok(());
            }
            actual
                .iter()
                .filter(|actual| actual.verdict == Verdict::Agrees)
                .for_each(|actual| screen.paragraph(0, &actual.summary));
            findings.iter().for_each(|finding| screen.finding(finding));
            screen.gap();
            screen.line(0, &[(BOLD, &verdict)]);
            for warning in warnings.iter().filter(|_| coverage.hidden_findings > 0) {
                screen.paragraph(0, &context.pasteable(warning));
            }
            if let Some(warning) = coverage.warning() {
                screen.paragraph(0, &context.pasteable(&warning));
            }
            screen.line(0, &[(DIM, &seen)]);
            Ok(())
        })?;
        if context.format == Format::Csv {
            context.note(&seen);
        }
        Ok(Exit::wrong_if(failing > 0))
    }

    /// The finding whose id stands in the place of the address, if one does. No address is made of hex digits.
    fn chosen_finding(&mut self, context: &Context, catalogue: &Catalogue) -> Result<Option<(State, Finding)>> {
        let is_id = |pattern: &mut AddressPattern| pattern.as_str().bytes().all(|byte| byte.is_ascii_hexdigit());
        let Some(id) = self.address.take_if(is_id) else { return Ok(None) };
        if self.attribute.is_some() {
            return Err(hinted(format!("{} is not an address", id.as_str()), "give a finding's id alone"));
        }
        find_by_id(catalogue, &context.states, id.as_str()).map(Some)
    }

    /// An object that two states manage is one finding, which a question about either state must show.
    fn told_in_other_states(
        &self,
        context: &Context,
        catalogue: &Catalogue,
        history: &History,
        selected: &[State],
        period: Period,
    ) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for row in later_managers(history)? {
            if selected.iter().all(|state| state.row != row) {
                findings.extend(diagnose(&*catalogue.shared_history(row)?, &context.config.ignore)?.findings);
            }
        }
        findings.retain(|finding| {
            let is_about =
                |pattern: &AddressPattern| finding.other_addresses.iter().any(|other| pattern.matches(other));
            finding.other_state_id.as_ref() == Some(&history.state.url)
                && finding.overlaps(period)
                && self.address.as_ref().is_none_or(is_about)
        });
        Ok(findings)
    }

    /// Keeps the findings about the address, under any name that it has had.
    fn narrow(
        &self,
        history: &History,
        pattern: &AddressPattern,
        findings: &mut Vec<Finding>,
        is_only_state: bool,
    ) -> Result<()> {
        let attribute = self.attribute.clone().unwrap_or_default();
        let (_, stays) = history.trace(&history.objects(Some(pattern))?, &attribute, false)?;
        if is_only_state {
            history.check_attribute(&stays, &attribute)?;
        }
        let is_former_name =
            |finding: &Finding| stays.iter().any(|stay| finding.addresses.contains(&stay.object.address));
        findings
            .retain(|finding| (finding.is_about(pattern) || is_former_name(finding)) && finding.concerns(&attribute));
        Ok(())
    }

    fn compare(
        &self,
        context: &Context,
        history: &History,
        pattern: &AddressPattern,
        diagnosis: &mut Diagnosis,
        period: Period,
    ) -> Result<Option<Actual>> {
        let Some((typed, attribute)) = self.actual.as_ref().zip(self.attribute.as_ref()) else { return Ok(None) };
        let newest = context
            .readable_version(history, &period.until.map_or("latest".into(), |until| (until - 1).to_string()))?;
        let mut objects = history.present(Some(pattern), newest)?;
        objects.retain(|object| object.address.deposed().is_none());
        let [object] = &objects[..] else {
            let hint = format!("name one, such as {}", some_of(objects.iter().map(|object| &object.address), 3));
            return Err(hinted(
                format!("--actual is about one instance, and {} covers {}", pattern.as_str(), objects.len()),
                hint,
            ));
        };
        compare_with_actual(history, diagnosis, &object.address, attribute, typed, Position(newest)).map(Some)
    }
}

/// With no lock to prove it, a lost database is only a possible finding, and must not pass unnamed for that.
fn hidden_dangers(findings: &[Finding]) -> Vec<String> {
    let dangers = [
        (Kind::Forgotten, "may have left the state without being destroyed"),
        (Kind::ManagedTwice, "may be managed by two states at once"),
    ];
    let mut warnings = Vec::new();
    for (kind, danger) in dangers {
        let is_grave = |finding: &&Finding| {
            let is_open = finding.status == FindingStatus::Open && !finding.acknowledged;
            let is_hidden = finding.confidence == Confidence::Possible;
            finding.kind == kind && is_hidden && finding.severity == Severity::High && is_open
        };
        let addresses: Vec<_> = findings.iter().filter(is_grave).flat_map(|finding| &finding.addresses).collect();
        if !addresses.is_empty() {
            warnings.push(format!("{} {danger}. Run `tfhist diagnose --all` before you apply.", some_of(addresses, 3)));
        }
    }
    warnings
}
