use std::str::FromStr;

use anyhow::Result;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cli::context::Context;
use crate::cli::flags::{Limit, PeriodFlags};
use crate::cli::global::Format;
use crate::cli::{Exit, flags};
use crate::diagnose::{FindingStatus, Severity};
use crate::error::hinted;
use crate::query::FindingsQuestion;
use crate::render::{Fullness, documents, rows};
use crate::store::Access;
use crate::terraform::{AddressPattern, Path};
use crate::words;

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
    /// List possible findings too, and show resolved ones and the coverage in full
    #[arg(long)]
    all: bool,
    /// Only findings with this status; may repeat
    #[arg(long, value_name = "STATUS", value_parser = one_of::<FindingStatus>(&["open", "resolved", "unknown"]))]
    status: Vec<FindingStatus>,
    /// Exit 1 if a finding of this severity or above is likely, unresolved and unacknowledged
    #[arg(long, value_name = "SEVERITY", value_parser = one_of::<Severity>(&["low", "medium", "high"]))]
    fail_on: Option<Severity>,
    #[command(flatten)]
    pub period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
}

/// One of a few words, which the help lists.
fn one_of<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = String> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| word.parse::<T>())
}

/// Markdown has only what fits in a job's summary or a ticket.
pub fn finding_columns(context: &Context) -> &'static [&'static str] {
    if context.format == Format::Markdown { &documents::BRIEF_FINDING_COLUMNS } else { &rows::FINDING_COLUMNS }
}

impl Diagnose {
    /// Every finding is told in full.
    pub fn of_everything() -> Self {
        Self { flags: DiagnoseFlags { all: true, ..DiagnoseFlags::default() }, ..Self::default() }
    }

    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, fail_on) = (context.open(Access::Read)?, self.flags.fail_on);
        let mut question = self.question(context)?;
        let is_scheduled = context.quiet && fail_on.is_some() && context.format == Format::Table;
        if is_scheduled && question.statuses.is_empty() {
            question.statuses = vec![FindingStatus::Open, FindingStatus::Unknown];
        }
        let is_narrowed = question.id.is_some() || question.address.is_some();
        let fullness = if question.with_possible || is_narrowed { Fullness::Everything } else { Fullness::AnswerFirst };
        context.inquire(&store, |inquiry, voice| {
            let mut answer = inquiry.findings(&question)?;
            if let Some(least) = fail_on.filter(|_| is_scheduled) {
                answer.keep_what_fails(least);
            }
            for (state, status) in &answer.unchecked {
                context.warn(format!(
                    "the newest version of {} is {status}, so what it holds was not checked",
                    state.name
                ));
            }
            let coverage = &answer.coverage;
            if fail_on.is_some() && coverage.versions > 0 && coverage.unreadable_versions == coverage.versions {
                return Err(hinted("no version could be read, so nothing was checked", "`tfhist log` says why"));
            }
            context.warn_of_cut(answer.cut, "newest", "findings");
            let fails = fail_on.is_some() && answer.worst >= fail_on;
            // A scheduled job that is quiet and green has nothing to send.
            if is_scheduled && !fails {
                return Ok(Exit::Done);
            }
            let document = || documents::findings(&answer, finding_columns(context), voice);
            context.answer(&answer.freshness, document, |screen| screen.findings(&answer, fullness, voice))?;
            if context.format == Format::Csv {
                context.note(words::coverage_in_full(coverage));
            }
            Ok(Exit::wrong_if(fails))
        })
    }

    fn question(mut self, context: &Context) -> Result<FindingsQuestion> {
        // No address is made of hex digits.
        let is_id = |pattern: &mut AddressPattern| pattern.as_str().bytes().all(|byte| byte.is_ascii_hexdigit());
        let id = self.address.take_if(is_id).map(|id| id.as_str().to_owned());
        if let Some(id) = id.as_ref().filter(|_| self.attribute.is_some()) {
            return Err(hinted(format!("{id} is not an address"), "give a finding's id alone"));
        }
        Ok(FindingsQuestion {
            id,
            address: self.address,
            attribute: self.attribute,
            actual: self.actual,
            period: self.flags.period.resolve(context)?,
            statuses: self.flags.status,
            with_possible: self.flags.all,
            limit: self.flags.limit.limit,
        })
    }
}
