//! A stand-in for CloudTrail's LookupEvents and STS's GetCallerIdentity, built from their API models.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::Sandbox;
use super::http::{Request, Response, Server};

#[derive(Clone, Debug)]
pub struct Lookup {
    pub region: String,
    /// In seconds, both included.
    pub start: i64,
    pub end: i64,
    pub attribute: String,
    pub at: Instant,
}

#[derive(Default)]
pub struct Account {
    /// What STS says. With none, it fails.
    pub id: Option<String>,
    pub records: Vec<Value>,
    pub page_size: usize,
    /// The numbers of the look-ups, from 1, that are refused for being too many.
    pub throttled: Vec<usize>,
    /// Sent with the status 200, in place of every page.
    pub wrong_page: Option<&'static str>,
    /// How far its clock is behind.
    pub lag: TimeDelta,
    pub denied_regions: Vec<String>,
    /// What a denial says.
    pub denial: String,
    pub lookups: Vec<Lookup>,
}

pub struct CloudTrail {
    server: Server,
    account: Arc<Mutex<Account>>,
}

impl CloudTrail {
    pub fn serve(id: &str, records: Vec<Value>) -> Self {
        let account =
            Arc::new(Mutex::new(Account { id: Some(id.into()), records, page_size: 50, ..Account::default() }));
        let shared = account.clone();
        Self { server: Server::start(move |request| answer(&mut shared.lock().unwrap(), request)), account }
    }

    pub fn connect(&self, sandbox: &mut Sandbox) {
        sandbox.set("AWS_ENDPOINT_URL_CLOUDTRAIL", &self.server.url()).set("AWS_ENDPOINT_URL_STS", &self.server.url());
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }

    /// Those since this was last called.
    pub fn take_lookups(&self) -> Vec<Lookup> {
        std::mem::take(&mut self.account().lookups)
    }
}

fn error(code: &str) -> Response {
    Response::new(400, json!({"__type": code, "message": code}).to_string())
}

fn seconds(record: &Value) -> i64 {
    record["eventTime"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap().timestamp()
}

fn answer(account: &mut Account, request: &Request) -> Response {
    if request.parameter("Action") == Some("GetCallerIdentity") {
        let identity = |id| {
            format!(
                "<GetCallerIdentityResponse><GetCallerIdentityResult><Account>{id}</Account></GetCallerIdentityResult></GetCallerIdentityResponse>"
            )
        };
        return account.id.as_ref().map_or(Response::new(500, ""), |id| Response::new(200, identity(id)));
    }
    assert!(request.header("x-amz-target").unwrap().ends_with(".LookupEvents"));
    let query: Value = serde_json::from_slice(&request.body).unwrap();
    let region = request.header("authorization").unwrap().split('/').nth(2).unwrap().to_owned();
    let [start, end] = ["StartTime", "EndTime"].map(|name| query[name].as_f64().unwrap() as i64);
    let [attribute, value] =
        ["AttributeKey", "AttributeValue"].map(|name| query["LookupAttributes"][0][name].as_str().unwrap());
    account.lookups.push(Lookup {
        region: region.clone(),
        start,
        end,
        attribute: attribute.into(),
        at: Instant::now(),
    });
    if account.throttled.contains(&account.lookups.len()) {
        return error("ThrottlingException");
    } else if account.denied_regions.contains(&region) {
        return Response::new(400, json!({"__type": "AccessDeniedException", "message": account.denial}).to_string());
    } else if let Some(page) = account.wrong_page {
        return Response::new(200, page);
    } else if start > end {
        return error("InvalidTimeRangeException");
    }
    let oldest = Utc::now().timestamp() - 90 * 86_400;
    let fits = |record: &&Value| {
        let has_attribute = match attribute {
            "ReadOnly" => record["readOnly"].as_bool().unwrap_or(false).to_string() == value,
            _ => record["requestParameters"].to_string().contains(&format!("\"{value}\"")),
        };
        let is_data_event = record["eventCategory"] == "Data";
        record["awsRegion"] == region
            && (start.max(oldest)..=end).contains(&seconds(record))
            && has_attribute
            && !is_data_event
    };
    let mut records: Vec<&Value> = account.records.iter().filter(fits).collect();
    records.sort_by_key(|record| -seconds(record));
    let first = query["NextToken"].as_str().map_or(0, |token| token.parse().unwrap());
    let size = account.page_size.min(query["MaxResults"].as_u64().unwrap() as usize);
    let event = |record: &&Value| json!({"EventId": record["eventID"], "EventTime": seconds(record), "CloudTrailEvent": record.to_string()});
    let events: Vec<Value> = records.iter().skip(first).take(size).map(event).collect();
    let next = (first + size < records.len()).then(|| (first + size).to_string());
    Response::new(200, json!({"Events": events, "NextToken": next}).to_string())
        .with_header("date", &(Utc::now() - account.lag).to_rfc2822())
}
