//! One CloudTrail record: who made which call.

use serde::{Deserialize, Serialize};

use super::edition::Edition;
use super::responses;
use crate::secrets::{Redact, Redactor};
use crate::terraform::value_json::stored;
use crate::terraform::{Map, Path, Value};
use crate::text::named_enum;
use crate::time::Time;

/// How read-only calls begin, for records that do not say.
const READ_VERBS: [&str; 9] =
    ["Get", "List", "Describe", "Head", "Lookup", "BatchGet", "AssumeRole", "Decrypt", "Generate"];
/// The calls that make a version of an S3 object. Others, such as tagging, return the id of one that they did not write.
const WRITING_CALLS: [&str; 5] = ["PutObject", "PostObject", "CopyObject", "CompleteMultipartUpload", "DeleteObject"];
pub(super) const RECORD_FIELDS: [&str; 14] = [
    "eventID",
    "eventTime",
    "eventName",
    "eventSource",
    "awsRegion",
    "recipientAccountId",
    "readOnly",
    "userIdentity",
    "userAgent",
    "requestParameters",
    "responseElements",
    "errorCode",
    "errorMessage",
    "sessionCredentialFromConsole",
];

named_enum!(
    /// What made a call, by its user agent, which the client chooses.
    Agent { Terraform = "terraform", Console = "console", Service = "service", Other = "other" }
);

impl Agent {
    /// How the call was made, as the end of a sentence.
    pub fn means(self) -> &'static str {
        match self {
            Self::Terraform => "through Terraform",
            Self::Console => "in the console",
            Self::Service => "as an AWS service",
            Self::Other => "outside Terraform",
        }
    }
}

/// One call that wrote, or tried to. Responses are dropped: they can hold new credentials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[serde(default = "Edition::first")]
    pub edition: Edition,
    pub id: String,
    pub time: Time,
    /// The service, as in `eks`.
    pub service: String,
    pub name: String,
    pub region: String,
    pub account: String,
    /// The user or session name.
    pub actor: String,
    pub principal: String,
    pub agent: Agent,
    pub error: Option<String>,
    #[serde(with = "stored")]
    pub parameters: Value,
    /// The S3 version that its response names.
    pub version_id: Option<String>,
}

impl Event {
    pub(super) fn from_record(mut record: Map) -> Option<Self> {
        let mut parameters = record.remove("requestParameters").unwrap_or_default();
        let record = Value::Map(record);
        let text = |name| record.text_of(name).unwrap_or_default();
        let flag = |name| record.get(name).and_then(Value::scalar_text).map(|flag| flag == "true");
        let name = record.text_of("eventName")?;
        if flag("readOnly").unwrap_or_else(|| READ_VERBS.iter().any(|verb| name.starts_with(verb))) {
            return None;
        }
        let identity = record.get("userIdentity").unwrap_or(&Value::Null);
        let principal =
            ["arn", "invokedBy", "principalId"].iter().find_map(|field| identity.text_of(field)).unwrap_or("unknown");
        let source_identity = identity.get("sessionContext").and_then(|context| context.text_of("sourceIdentity"));
        let user_agent = text("userAgent").to_lowercase();
        let agent_is = |words: &[&str]| words.iter().any(|word| user_agent.contains(word));
        let agent = match () {
            () if agent_is(&["terraform", "opentofu"]) => Agent::Terraform,
            () if flag("sessionCredentialFromConsole") == Some(true)
                || agent_is(&["console", "mozilla/", "signin."]) =>
            {
                Agent::Console
            }
            () if identity.get("invokedBy").is_some() => Agent::Service,
            () => Agent::Other,
        };
        let response = record.get("responseElements").unwrap_or(&Value::Null);
        responses::correct(name, &mut parameters, response);
        let error = [&record, response].into_iter().find_map(|holder| {
            let code = holder.text_of("errorCode")?;
            Some(holder.text_of("errorMessage").map_or(code.to_owned(), |message| format!("{code}: {message}")))
        });
        let mut event = Self {
            edition: Edition::OF_EVENTS,
            id: record.text_of("eventID")?.to_owned(),
            time: Time::parse(text("eventTime"))?,
            service: text("eventSource").trim_end_matches(".amazonaws.com").to_owned(),
            name: name.to_owned(),
            region: text("awsRegion").to_owned(),
            account: record
                .text_of("recipientAccountId")
                .or(identity.text_of("accountId"))
                .unwrap_or_default()
                .to_owned(),
            actor: source_identity.or(identity.text_of("userName")).or(principal.rsplit('/').next())?.to_owned(),
            principal: principal.to_owned(),
            agent,
            error,
            parameters,
            version_id: response.text_of("x-amz-version-id").map(str::to_owned),
        };
        event.actor = event.callers_name().unwrap_or(&event.actor).to_owned();
        Some(event)
    }

    /// The S3 version that it wrote. To delete a version by its id is not to write it.
    pub fn written_version(&self) -> Option<&str> {
        let writes = WRITING_CALLS.contains(&self.name.as_str()) && self.parameters.get("versionId").is_none();
        self.version_id.as_deref().filter(|_| writes && self.error.is_none())
    }

    /// `None` for a caller in another account of whom there is only a principal's id.
    pub fn callers_name(&self) -> Option<&str> {
        let is_id = |text: &str| {
            let is_of_iam = ["AROA", "AIDA"].iter().any(|start| text.starts_with(start)) && text.len() >= 16;
            is_of_iam || text == "unknown" || text.bytes().all(|byte| byte.is_ascii_digit())
        };
        let name = self.actor.split_once(':').filter(|(id, _)| is_id(id)).map_or(&*self.actor, |(_, session)| session);
        (!is_id(name)).then_some(name)
    }

    /// Oldest first, and once each: files of CloudTrail often overlap.
    pub fn sort_and_dedup(events: &mut Vec<Self>) {
        events.sort_by(|a, b| (a.time, &a.id).cmp(&(b.time, &b.id)));
        events.dedup_by(|a, b| a.id == b.id);
    }

    /// The role that the caller had assumed.
    pub fn role(&self) -> Option<&str> {
        let (_, role_and_session) = self.principal.split_once(":assumed-role/")?;
        role_and_session.split('/').next()
    }

    /// The session's name can be a default that says nothing, so the role goes with it.
    pub fn caller(&self) -> String {
        match self.role() {
            Some(role) => format!("{} (role {role})", self.actor),
            None => self.actor.clone(),
        }
    }

    /// The words by which this event can name a resource. A masked one still does so by its fingerprint.
    pub fn names(&self) -> Vec<&Value> {
        let is_name = |value: &&Value| match value {
            Value::String(text) => (2..=2048).contains(&text.len()) && !text.contains(['\n', '{']),
            other => matches!(other, Value::Secret(_) | Value::Text(..)),
        };
        let leaves = self.parameters.leaves().into_iter();
        let values = leaves.filter(|(path, _)| !path.keys().any(|key| key.ends_with("Token")));
        let mut names: Vec<&Value> =
            values.flat_map(|(_, value)| value.items().iter().chain([value])).filter(is_name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

#[cfg(test)]
impl Event {
    /// A call that dana made in the console.
    pub fn example(service: &str, name: &str, parameters: &str) -> Self {
        Self {
            edition: Edition::OF_EVENTS,
            id: name.to_owned(),
            time: Time(0),
            service: service.to_owned(),
            name: name.to_owned(),
            region: "us-east-1".into(),
            account: "111111111111".into(),
            actor: "dana".into(),
            principal: "arn:aws:sts::111111111111:assumed-role/Admin/dana".into(),
            agent: Agent::Console,
            error: None,
            parameters: crate::terraform::testing::json(parameters),
            version_id: None,
        }
    }
}

impl Redact for Event {
    fn mask_with(&mut self, redactor: &Redactor) {
        redactor.mask(None, &Path::default(), &mut self.parameters);
        self.error.iter_mut().for_each(|error| redactor.mask_text(error));
    }
}
