//! One CloudTrail record: who made which call.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::edition::Edition;
use super::responses;
use crate::secrets::{Redactable, Redactor};
use crate::sorting::Sorting;
use crate::terraform::value_json::stored;
use crate::terraform::{HIDDEN, Map, Path, Value};
use crate::text::named_enum;
use crate::time::Time;

/// How read-only calls begin, for records that do not say.
const READ_VERBS: [&str; 9] =
    ["Get", "List", "Describe", "Head", "Lookup", "BatchGet", "AssumeRole", "Decrypt", "Generate"];
/// The calls that make a version of an S3 object. Others, such as tagging, return the id of one that they did not write.
const WRITING_CALLS: [&str; 5] = ["PutObject", "PostObject", "CopyObject", "CompleteMultipartUpload", "DeleteObject"];
/// These tools embed the AWS provider, and so send its user agent beside their own name. They write no Terraform state.
const EMBEDDING_TOOLS: [&str; 3] = ["pulumi", "crossplane", "upjet"];
/// How the session names begin that SDKs make up from the time, for a role that is assumed with no name.
const GENERATED_SESSIONS: [&str; 6] =
    ["aws-go-sdk-", "botocore-session-", "aws-sdk-java-", "aws-sdk-js-", "aws-sdk-session-", "AWSCLI-Session-"];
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
    fn of_record(record: &Value) -> Self {
        let user_agent = record.text_of("userAgent").unwrap_or_default().to_lowercase();
        let names = |words: &[&str]| words.iter().any(|word| user_agent.contains(word));
        let has_console_credentials = flag(record, "sessionCredentialFromConsole") == Some(true);
        if names(&EMBEDDING_TOOLS) {
            Self::Other
        } else if names(&["terraform", "opentofu"]) {
            Self::Terraform
        } else if names(&["aws-cli/", "exec-env/cloudshell"]) {
            // CloudShell has the console's credentials.
            Self::Other
        } else if has_console_credentials || names(&["console", "mozilla/", "signin."]) {
            Self::Console
        } else if record.get("userIdentity").is_some_and(|identity| identity.get("invokedBy").is_some()) {
            Self::Service
        } else {
            Self::Other
        }
    }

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
    /// A digest of the access key. Two CI jobs can have one principal, and never one key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    pub agent: Agent,
    pub error: Option<String>,
    #[serde(with = "stored")]
    pub parameters: Value,
    /// The S3 version that its response names.
    pub version_id: Option<String>,
}

/// One CloudTrail event, without its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub time: Time,
    pub actor: String,
    /// The actor with its role.
    pub caller: String,
    pub principal: String,
    pub agent: Agent,
    pub error: Option<String>,
}

impl From<&Event> for Call {
    fn from(event: &Event) -> Self {
        let Event { id, name, time, actor, principal, agent, error, .. } = event.clone();
        Self { id, name, time, actor, caller: event.caller(), principal, agent, error }
    }
}

impl Event {
    pub(super) fn from_record(mut record: Map) -> Option<Self> {
        let mut parameters = record.remove("requestParameters").unwrap_or_default();
        let record = Value::Map(record);
        let text = |name| record.text_of(name).unwrap_or_default();
        let name = record.text_of("eventName")?;
        if flag(&record, "readOnly").unwrap_or_else(|| READ_VERBS.iter().any(|verb| name.starts_with(verb))) {
            return None;
        }
        let identity = record.get("userIdentity").unwrap_or(&Value::Null);
        let principal =
            ["arn", "invokedBy", "principalId"].iter().find_map(|field| identity.text_of(field)).unwrap_or("unknown");
        let source_identity = identity.get("sessionContext").and_then(|context| context.text_of("sourceIdentity"));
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
            session: identity.text_of("accessKeyId").filter(|key| !key.is_empty()).map(digest_of_key),
            agent: Agent::of_record(&record),
            error,
            parameters,
            version_id: response.text_of("x-amz-version-id").map(str::to_owned),
        };
        event.actor = event.best_name().to_owned();
        Some(event)
    }

    /// The S3 version that it wrote. To delete a version by its id is not to write it.
    pub fn written_version(&self) -> Option<&str> {
        let writes = WRITING_CALLS.contains(&self.name.as_str()) && self.parameters.get("versionId").is_none();
        self.version_id.as_deref().filter(|_| writes && self.error.is_none())
    }

    /// `None` for a session whose name an SDK made up, and for a caller in another account of whom there is only an id.
    pub fn callers_name(&self) -> Option<&str> {
        let is_id = |text: &str| {
            let is_of_iam = ["AROA", "AIDA"].iter().any(|start| text.starts_with(start)) && text.len() >= 16;
            is_of_iam || text == "unknown" || text.bytes().all(|byte| byte.is_ascii_digit())
        };
        let name = self.actor.split_once(':').filter(|(id, _)| is_id(id)).map_or(&*self.actor, |(_, session)| session);
        let session = self.principal.rsplit('/').next().unwrap_or_default();
        let is_nameless = is_generated(name) || (is_generated(session) && self.role() == Some(name));
        (!is_id(name) && !is_nameless).then_some(name)
    }

    /// The caller's name, or else that of the role.
    pub fn best_name(&self) -> &str {
        self.callers_name().or(self.role()).unwrap_or(&self.actor)
    }

    pub fn is_of_same_session(&self, other: &Self) -> bool {
        self.principal == other.principal && self.session == other.session
    }

    /// Most services log no parameters for a call that they deny.
    pub fn is_bare_refusal(&self) -> bool {
        self.error.is_some() && self.parameters.is_empty()
    }

    /// The ARN, URL or name that such a call's message gives, as in "... on resource: role app because ...".
    pub fn refused_resource(&self) -> Option<&str> {
        let message = self.error.as_deref().filter(|_| self.is_bare_refusal())?;
        let (_, rest) = message.split_once("on resource: ").or(message.split_once("to the resource "))?;
        let ends = [" because ", " with an explicit ", " is denied", ". "].into_iter().filter_map(|end| rest.find(end));
        let words = &rest[..ends.min().unwrap_or(rest.len())];
        let name = words.split_whitespace().next_back()?.trim_matches(['"', '\'', '.']);
        // CloudWatch Logs names a group by the ARN of its streams.
        let name = name.trim_end_matches(":*").trim_end_matches(':').trim_end_matches(":log-stream");
        (!name.is_empty() && name != "*" && !name.contains(HIDDEN)).then_some(name)
    }

    /// The word under which Terraform's bare refusals by one service are indexed, since some name no resource at all.
    pub fn refusals_by(service: &str) -> String {
        format!("refused by {service}")
    }

    /// Oldest first, and once each: files of CloudTrail often overlap.
    pub fn sort_and_dedup(events: &mut Vec<Self>) {
        events.order_by(|a, b| (a.time, &a.id).cmp(&(b.time, &b.id)));
        events.dedup_by(|a, b| a.id == b.id);
    }

    /// The role that the caller had assumed.
    pub fn role(&self) -> Option<&str> {
        let (_, role_and_session) = self.principal.split_once(":assumed-role/")?;
        role_and_session.split('/').next()
    }

    /// The session's name can be a default that says nothing, so the role goes with it.
    pub fn caller(&self) -> String {
        let Some(role) = self.role() else { return self.actor.clone() };
        // Identity Center names a role after its permission set, between a prefix and a random suffix.
        let permission_set = role.strip_prefix("AWSReservedSSO_").and_then(|rest| rest.rsplit_once('_'));
        let role = permission_set.map_or(format!("role {role}"), |(name, _)| format!("permission set {name}"));
        match self.callers_name() {
            Some(_) => format!("{} ({role})", self.actor),
            None => format!("a session of the {role}"),
        }
    }

    /// The words by which this event can name a resource. A masked one still does so by its fingerprint.
    pub fn names(&self) -> Vec<Cow<'_, Value>> {
        if self.is_bare_refusal() {
            return self.names_in_refusal().into_iter().map(|name| Cow::Owned(Value::from(name))).collect();
        }
        let is_name = |value: &&Value| match value {
            Value::String(text) => (2..=2048).contains(&text.len()) && !text.contains(['\n', '{']),
            other => matches!(other, Value::Secret(_) | Value::Text(..)),
        };
        let leaves = self.parameters.leaves().into_iter();
        let values = leaves.filter(|(path, _)| !path.keys().any(|key| key.ends_with("Token")));
        let mut names: Vec<&Value> =
            values.flat_map(|(_, value)| value.items().iter().chain([value])).filter(is_name).collect();
        names.order();
        names.dedup();
        // A call about a whole account has no other name than its own.
        let own = Cow::Owned(Value::from(self.name.as_str()));
        names.into_iter().map(Cow::Borrowed).chain([own]).collect()
    }

    fn names_in_refusal(&self) -> Vec<String> {
        let mut names = Vec::new();
        if let Some(resource) = self.refused_resource() {
            names.push(resource.to_owned());
            names.extend(resource.rsplit(['/', ':']).next().map(str::to_owned));
        }
        if self.agent == Agent::Terraform {
            names.push(Self::refusals_by(&self.service));
        }
        names
    }
}

fn flag(record: &Value, name: &str) -> Option<bool> {
    record.get(name).and_then(Value::scalar_text).map(|flag| flag == "true")
}

fn digest_of_key(access_key: &str) -> String {
    hex::encode(&Sha256::digest(access_key)[..6])
}

fn is_generated(session: &str) -> bool {
    let rest = GENERATED_SESSIONS.iter().find_map(|start| session.strip_prefix(start));
    let time = rest.unwrap_or(session);
    time.len() >= 10 && time.bytes().all(|byte| byte.is_ascii_digit())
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
            session: None,
            agent: Agent::Console,
            error: None,
            parameters: crate::terraform::testing::json(parameters),
            version_id: None,
        }
    }
}

impl Redactable for Event {
    fn mask_with(&mut self, redactor: &Redactor) {
        redactor.mask(None, &Path::default(), &mut self.parameters);
        self.error.iter_mut().for_each(|error| redactor.mask_text(error));
    }
}
