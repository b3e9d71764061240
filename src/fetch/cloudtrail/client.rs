//! LookupEvents and GetCallerIdentity, the only two requests that are made.

use std::thread::sleep;
use std::time::{Duration, Instant};

use aws_config::Region;
use aws_sdk_cloudtrail::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_cloudtrail::operation::lookup_events::{LookupEventsError, LookupEventsOutput};
use aws_sdk_cloudtrail::primitives::DateTime;
use aws_sdk_cloudtrail::types::{LookupAttribute, LookupAttributeKey};

use crate::evidence::{Event, read_records};
use crate::net::{Guard, Network, Retriable, Retry, broken_transfer, retry_after_of, with_retries};
use crate::source::{Session, SourceSpec, cause_of, explicit_deny, is_aws_endpoint, variable};
use crate::spans::TimeSpan;
use crate::store::ObstacleKind;
use crate::text::count;
use crate::time::{SECOND, Time};

/// An account may make two requests a second in a region, and shares those among all its tools.
const BETWEEN_REQUESTS: Duration = Duration::from_millis(520);
const EVENTS_PER_PAGE: i32 = 50;

/// Why no more can be fetched.
#[derive(Clone)]
pub struct Stop {
    pub kind: ObstacleKind,
    pub detail: String,
}

impl Stop {
    fn failed(detail: impl Into<String>) -> Self {
        Self { kind: ObstacleKind::Failed, detail: detail.into() }
    }
}

/// Why one attempt failed.
struct LookUpSetback(Stop, Retry);

impl Retriable for LookUpSetback {
    fn retry(&self) -> Retry {
        self.1
    }
}

/// Keeps all requests within the rate and the budget.
pub struct Throttle {
    pub spent: u32,
    budget: u32,
    last: Option<Instant>,
}

impl Throttle {
    pub fn new(budget: u32) -> Self {
        Self { spent: 0, budget, last: None }
    }

    fn check_budget(&self) -> Result<(), Stop> {
        if self.spent >= self.budget {
            return Err(Stop { kind: ObstacleKind::Budget, detail: count(self.budget as usize, "request") });
        }
        Ok(())
    }

    fn wait_for_turn(&mut self) -> Result<(), Stop> {
        self.check_budget()?;
        sleep(self.last.map_or(Duration::ZERO, |last| BETWEEN_REQUESTS.saturating_sub(last.elapsed())));
        self.spent += 1;
        self.last = Some(Instant::now());
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Filter<'a> {
    Writes,
    Resource(&'a str),
}

#[derive(Default)]
pub struct LookUpPage {
    pub events: Vec<Event>,
    /// The time of the last record, write or not.
    pub oldest: Option<Time>,
    pub is_whole: bool,
    pub stop: Option<Stop>,
}

pub struct Client {
    session: Session,
    timeout: Duration,
    guard: Guard,
    endpoint: Option<String>,
}

impl Client {
    pub fn new(access: &SourceSpec, network: Network) -> anyhow::Result<Self> {
        let endpoint = access.endpoint.clone().or_else(|| variable("AWS_ENDPOINT_URL_CLOUDTRAIL"));
        // A server that stands in for CloudTrail is asked who the caller is too, unless another one is named for that.
        let has_own_sts = ["AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"].into_iter().any(|name| variable(name).is_some());
        let for_sts = endpoint.clone().filter(|endpoint| !has_own_sts && !is_aws_endpoint(endpoint));
        let session = Session::open(&SourceSpec { endpoint: for_sts, ..access.clone() }, None, network)?;
        Ok(Self { session, timeout: network.timeout, guard: Guard::new("CloudTrail", network.timeout), endpoint })
    }

    /// How far this machine's clock is ahead of CloudTrail's.
    pub fn clock_lead(&self) -> i64 {
        self.guard.clock.lead()
    }

    pub fn default_region(&self) -> String {
        self.session.region()
    }

    /// It fetches the credentials, so it comes before any request.
    pub fn access_key_id(&self) -> Result<String, Stop> {
        let credentials = self.session.credentials().map_err(Stop::failed)?;
        Ok(credentials.access_key_id().to_owned())
    }

    /// The account of the credentials, or why STS did not say.
    pub fn account(&self, region: &str) -> Result<String, String> {
        let config = aws_sdk_sts::config::Builder::from(&self.session.config)
            .region(Region::new(region.to_owned()))
            .interceptor(Guard::new("STS", self.timeout))
            .build();
        match self.session.runtime.block_on(aws_sdk_sts::Client::from_conf(config).get_caller_identity().send()) {
            Ok(identity) => identity.account.ok_or_else(|| "its answer has no account".into()),
            Err(error) => Err(error.code().map_or_else(|| cause_of(&error), str::to_owned)),
        }
    }

    /// It reads past `pages` until it has left the newest second, since a later look-up can only go on from a whole one.
    pub fn look_up(&self, region: &str, span: TimeSpan, filter: Filter, pages: u32, pace: &mut Throttle) -> LookUpPage {
        let mut config = aws_sdk_cloudtrail::config::Builder::from(&self.session.config)
            .region(Region::new(region.to_owned()))
            .interceptor(self.guard.clone());
        if let Some(endpoint) = &self.endpoint {
            config = config.endpoint_url(endpoint).use_fips(false).use_dual_stack(false);
        }
        let client = aws_sdk_cloudtrail::Client::from_conf(config.build());
        let (mut answer, mut token) = (LookUpPage::default(), None);
        for page in 1.. {
            let read = self.page(&client, span, filter, token.clone(), pace).and_then(|output| {
                answer.add(&output)?;
                Ok(output.next_token.filter(|next| !next.is_empty()))
            });
            match read {
                Ok(None) => answer.is_whole = true,
                Ok(next) if next == token => answer.stop = Some(Stop::failed("the server sent the same page twice")),
                Ok(next) => token = next,
                Err(stop) => answer.stop = Some(stop),
            }
            let can_go_on_later = answer.oldest.is_some_and(|oldest| oldest + SECOND < span.to);
            if answer.is_whole || answer.stop.is_some() || (page >= pages && can_go_on_later) {
                break;
            }
        }
        answer
    }

    fn page(
        &self,
        client: &aws_sdk_cloudtrail::Client,
        span: TimeSpan,
        filter: Filter,
        token: Option<String>,
        pace: &mut Throttle,
    ) -> Result<LookupEventsOutput, Stop> {
        let (key, value) = match filter {
            Filter::Writes => (LookupAttributeKey::ReadOnly, "false"),
            Filter::Resource(name) => (LookupAttributeKey::ResourceName, name),
        };
        let attribute = LookupAttribute::builder().attribute_key(key).attribute_value(value).build();
        let request = client
            .lookup_events()
            .lookup_attributes(attribute.map_err(|error| Stop::failed(error.to_string()))?)
            .start_time(DateTime::from_millis(span.from.0))
            .end_time(DateTime::from_millis((span.to - SECOND).0))
            .max_results(EVENTS_PER_PAGE)
            .set_next_token(token);
        let mut has_had_stray_answer = false;
        let outcome = with_retries(self.timeout, || {
            let for_good = |stop| LookUpSetback(stop, Retry::Never);
            pace.wait_for_turn().map_err(for_good)?;
            self.session.credentials().map_err(Stop::failed).map_err(for_good)?;
            let setback = match self.session.runtime.block_on(request.clone().send()) {
                Ok(output) if is_page(&output) => return Ok(output),
                Ok(_) => {
                    // Whatever has answered twice in CloudTrail's place will go on doing so.
                    let retry = if has_had_stray_answer { Retry::Never } else { Retry::Soon };
                    has_had_stray_answer = true;
                    LookUpSetback(Stop::failed("the answer is not CloudTrail's, and may be a proxy's"), retry)
                }
                Err(error) => judge(&error),
            };
            // With no request left for another try, the cause is still the fault, and not the budget.
            Err(if pace.check_budget().is_ok() { setback } else { for_good(setback.0) })
        });
        outcome.map_err(|LookUpSetback(stop, _)| stop)
    }
}

/// The SDK reads an empty body, or any JSON object, as a last page. CloudTrail's always has a list of events.
fn is_page(output: &LookupEventsOutput) -> bool {
    output.events.as_ref().is_some_and(|events| events.iter().all(|event| event.cloud_trail_event.is_some()))
}

impl LookUpPage {
    fn add(&mut self, output: &LookupEventsOutput) -> Result<(), Stop> {
        for found in output.events() {
            let mut keep = |event: Option<Event>| {
                self.events.extend(event);
                true
            };
            let record = found.cloud_trail_event().unwrap_or_default();
            read_records(record.as_bytes(), &mut keep)
                .map_err(|_| Stop::failed("a record in the answer is damaged"))?;
            let time = found.event_time().and_then(|time| time.to_millis().ok()).map(Time);
            self.oldest = time.or(self.events.last().map(|event| event.time)).map(Time::whole_seconds);
        }
        Ok(())
    }
}

fn judge(error: &SdkError<LookupEventsError>) -> LookUpSetback {
    if let Some(broken) = broken_transfer("CloudTrail", error) {
        return LookUpSetback(Stop::failed(broken.cause), broken.retry);
    }
    let Some(response) = error.raw_response() else {
        return LookUpSetback(Stop::failed(format!("CloudTrail cannot be reached ({})", cause_of(error))), Retry::Soon);
    };
    let (status, code) = (response.status().as_u16(), error.code().unwrap_or_default());
    let answered = format!("the server answered {status} {code}").trim_end().to_owned();
    let wait = retry_after_of(response);
    let (stop, retry) = match (status, code) {
        (429, _) | (_, "ThrottlingException" | "Throttling" | "RequestLimitExceeded" | "TooManyRequestsException") => {
            (Stop::failed("other tools are using all of this account's two requests a second"), Retry::Throttled(wait))
        }
        (_, "ExpiredToken" | "ExpiredTokenException") => {
            (Stop::failed("the AWS credentials have expired"), Retry::Never)
        }
        (_, "UnrecognizedClientException" | "InvalidClientTokenId" | "InvalidSignatureException") => (
            Stop::failed(format!("the credentials were rejected ({code}), or this region is not enabled")),
            Retry::Never,
        ),
        (401 | 403, _) | (_, "AccessDeniedException" | "AccessDenied") => {
            let advice = explicit_deny(error.message().unwrap_or_default(), "cloudtrail:LookupEvents");
            (Stop { kind: ObstacleKind::Denied, detail: advice.unwrap_or_default() }, Retry::Never)
        }
        (500.., _) if status == 503 || wait.is_some() => (Stop::failed(answered), Retry::Throttled(wait)),
        (200 | 408 | 500.., _) => (Stop::failed(answered), Retry::Soon),
        _ => (Stop::failed(answered), Retry::Never),
    };
    LookUpSetback(stop, retry)
}
