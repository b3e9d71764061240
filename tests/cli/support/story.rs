//! A made-up incident: a state's history together with the plans, logs and CloudTrail records that it leaves.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde_json::{Value, json};

use super::bucket::timestamp;
use super::{Bucket, KEY, Sandbox, State};

pub const CI: &str = "runner@ci";

pub struct Story {
    pub bucket: Bucket,
    pub state: State,
    pub key: String,
    /// How many seconds the times in plans and logs are ahead of the bucket's.
    pub skew: i64,
    pub uses_locks: bool,
    /// The addresses that a refresh reads.
    addresses: Vec<String>,
    /// Plans and logs, by name.
    pub files: Vec<(String, String)>,
    pub records: Vec<Value>,
    sandbox: Sandbox,
}

/// One resource's part in an apply's log.
pub enum Step<'a> {
    Drifted(&'a str),
    Did(&'a str, &'a str),
    Failed(&'a str),
    /// The log ends while this update is under way.
    Killed(&'a str),
    KilledCreating(&'a str),
}

impl Story {
    /// Starts with an apply that creates `resources` and leaves no log.
    pub fn new(resources: &[(&str, Value)]) -> Self {
        Self::at(KEY, true, resources)
    }

    pub fn at(key: &str, uses_locks: bool, resources: &[(&str, Value)]) -> Self {
        Self::in_bucket(Bucket::new(), key, uses_locks, resources)
    }

    pub fn since(start: DateTime<Utc>, uses_locks: bool, resources: &[(&str, Value)]) -> Self {
        let mut bucket = Bucket::new();
        bucket.now = start.trunc_subsecs(0);
        Self::in_bucket(bucket, KEY, uses_locks, resources)
    }

    fn in_bucket(bucket: Bucket, key: &str, uses_locks: bool, resources: &[(&str, Value)]) -> Self {
        let addresses = resources.iter().map(|(address, _)| address.to_string()).collect();
        let state = State::new();
        let mut story = Self {
            bucket,
            state,
            key: key.to_owned(),
            skew: 0,
            uses_locks,
            addresses,
            files: Vec::new(),
            records: Vec::new(),
            sandbox: Sandbox::new(),
        };
        story.unlogged(|state| {
            resources.iter().for_each(|(address, attributes)| _ = state.put(address, attributes.clone()))
        });
        story
    }

    /// The newest version's id.
    pub fn current(&self) -> String {
        self.bucket.state_versions().last().unwrap().id.clone()
    }

    pub fn unlogged(&mut self, edit: impl FnOnce(&mut State)) -> String {
        self.run("OperationTypeApply", edit)
    }

    /// A run that writes a version if `edit` changes anything. Returns the version that is current after it.
    pub fn run(&mut self, operation: &str, edit: impl FnOnce(&mut State)) -> String {
        let before = self.state.bytes();
        edit(&mut self.state);
        if self.uses_locks {
            drop(self.bucket.lock(&self.key, CI, operation))
        } else {
            self.bucket.wait(10)
        }
        if self.state.bytes() == before {
            self.bucket.wait(10)
        } else {
            drop(self.bucket.write(&self.key, &mut self.state))
        }
        if self.uses_locks {
            self.bucket.unlock(&self.key);
        }
        self.bucket.wait(40);
        self.current()
    }

    /// A plan. For each address: how reality differs from the state (null if it is gone), and what is to change.
    pub fn plan(&mut self, resources: &[(&str, Value, Value)]) {
        let (mut drift, mut changes) = (Vec::new(), Vec::new());
        for address in self.addresses.clone() {
            let given = resources.iter().find(|(other, ..)| *other == address);
            let (real, wanted) =
                given.map_or((json!({}), json!({})), |(_, real, wanted)| (real.clone(), wanted.clone()));
            let held = self.state.instance(&address)["attributes"].clone();
            let real = if real.is_null() { real } else { patched(&held, &real) };
            let entry = |action: &str, before: &Value, after: &Value| {
                let unknown: serde_json::Map<_, _> = wanted
                    .as_object()
                    .unwrap()
                    .iter()
                    .filter(|(_, value)| *value == "?")
                    .map(|(name, _)| (name.clone(), true.into()))
                    .collect();
                json!({"address": address, "change": {"actions": [action], "before": before, "after": after, "after_unknown": unknown}})
            };
            drift.extend((real != held).then(|| entry(if real.is_null() { "delete" } else { "update" }, &held, &real)));
            changes.push(match (real.is_null(), wanted == json!({})) {
                (true, _) => entry("create", &real, &held),
                (false, true) => entry("no-op", &real, &real),
                (false, false) => entry("update", &real, &patched(&real, &wanted)),
            });
        }
        let plan = json!({"format_version": "1.2", "timestamp": self.client_time(1), "resource_drift": drift, "resource_changes": changes});
        self.files.push((format!("{}.plan.json", self.files.len()), plan.to_string()));
        self.run("OperationTypePlan", |_| ());
    }

    /// An apply that refreshes, with its `-json` log.
    pub fn apply(&mut self, steps: &[Step], edit: impl FnOnce(&mut State)) -> String {
        self.logged(true, steps, edit)
    }

    /// A run whose human log refreshes the first resource, and goes on with `rest`.
    pub fn human_log(&mut self, operation: &str, rest: &str, edit: impl FnOnce(&mut State)) -> String {
        let address = self.addresses[0].clone();
        let id = self.state.instance(&address)["attributes"]["id"].as_str().unwrap().to_owned();
        let log = format!("{address}: Refreshing state... [id={id}]\n{rest}\n");
        let name = self.bucket.now.format("%Y%m%dT%H%M%SZ.log").to_string();
        self.files.push((name, log));
        self.run(operation, edit)
    }

    /// The apply of the plan before it.
    pub fn apply_plan(&mut self, steps: &[Step], edit: impl FnOnce(&mut State)) -> String {
        self.logged(false, steps, edit)
    }

    fn logged(&mut self, refreshes: bool, steps: &[Step], edit: impl FnOnce(&mut State)) -> String {
        let (mut lines, state) = (vec![(0, json!({"type": "version"}))], self.state.json());
        let ids = state["resources"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|resource| resource["instances"].as_array().unwrap())
            .count();
        let hook = |kind: &str, address: &str, action: &str| json!({"type": kind, "hook": {"resource": {"addr": address}, "action": action}});
        for address in self.addresses.clone().iter().take(ids).filter(|_| refreshes) {
            let mut line = hook("refresh_complete", address, "");
            line["hook"]["id_value"] = self.state.instance(address)["attributes"]["id"].clone();
            lines.push((2, line));
        }
        for step in steps {
            lines.extend(match *step {
                Step::Killed(address) => vec![(8, hook("apply_start", address, "update"))],
                Step::KilledCreating(address) => vec![(8, hook("apply_start", address, "create"))],
                Step::Drifted(address) => vec![(3, hook("resource_drift", address, "update"))],
                Step::Did(action, address) => ["planned_change", "apply_start", "apply_complete"].map(|kind| (8, hook(kind, address, action))).into(),
                Step::Failed(address) => {
                    let error = json!({"type": "diagnostic", "diagnostic": {"severity": "error", "summary": "LimitExceeded", "address": address}});
                    ["planned_change", "apply_start", "apply_errored"].map(|kind| (8, hook(kind, address, "update"))).into_iter().chain([(9, error)]).collect()
                }
            });
        }
        if !matches!(steps.last(), Some(Step::Killed(_) | Step::KilledCreating(_))) {
            lines.push((10, json!({"type": "change_summary", "changes": {"operation": "apply"}})));
        }
        let line = |(seconds, event): (i64, Value)| {
            format!("{}\n", patched(&json!({"@message": "", "@timestamp": self.client_time(seconds)}), &event))
        };
        let log = lines.into_iter().map(line).collect();
        self.files.push((format!("{}.jsonl", self.files.len()), log));
        self.run("OperationTypeApply", edit)
    }

    /// A call that dana makes in the console.
    pub fn console(&mut self, service: &str, name: &str, parameters: Value) {
        self.console_as("dana", service, name, parameters);
    }

    pub fn console_as(&mut self, person: &str, service: &str, name: &str, parameters: Value) {
        let mut record = self.record(service, name, parameters, 0);
        record["userIdentity"] = json!({"arn": format!("arn:aws:sts::123456789012:assumed-role/Admin/{person}")});
        record["userAgent"] = "Mozilla/5.0".into();
        self.records.push(record);
        self.bucket.wait(40);
    }

    /// A call that Terraform makes during the run that is told next.
    pub fn call_in_next_run(&mut self, service: &str, name: &str, parameters: Value, error: Option<&str>) {
        let mut record = self.record(service, name, parameters, 8);
        record["userIdentity"] = json!({"arn": "arn:aws:sts::123456789012:assumed-role/ci/pipeline"});
        record["userAgent"] = "APN/1.0 HashiCorp/1.0 Terraform/1.11.4".into();
        record["errorCode"] = error.into();
        self.records.push(record);
    }

    fn record(&self, service: &str, name: &str, parameters: Value, delay: i64) -> Value {
        json!({
            "eventID": format!("{}-{}", self.key, self.records.len()),
            "eventTime": timestamp(self.bucket.now + TimeDelta::seconds(delay)),
            "eventName": name,
            "eventSource": format!("{service}.amazonaws.com"),
            "awsRegion": "us-east-1",
            "recipientAccountId": "123456789012",
            "requestParameters": parameters,
        })
    }

    /// Puts the bucket and the evidence into `sandbox`'s database.
    pub fn load_into(&self, sandbox: &Sandbox, folder: &str) {
        self.bucket.export(&sandbox.path(&format!("{folder}/bucket")));
        self.files.iter().for_each(|(name, content)| sandbox.write(&format!("{folder}/evidence/{name}"), content));
        sandbox.write(&format!("{folder}/evidence/trail.json"), json!({"Records": self.records}).to_string());
        sandbox.ok(&format!("ingest {folder}/bucket"));
        sandbox.ok(&format!("evidence add {folder}/evidence"));
    }

    /// With the story so far in its database.
    pub fn sandbox(&self) -> &Sandbox {
        self.load_into(&self.sandbox, "story");
        &self.sandbox
    }

    /// Every finding, possible ones included.
    pub fn findings(&self) -> Vec<Value> {
        self.sandbox().json("diagnose --all")["findings"].as_array().unwrap().clone()
    }

    /// Asserts that there is one finding, with these fields.
    #[track_caller]
    pub fn finds(&self, expected: Value) -> Value {
        let findings = self.findings();
        assert_eq!(findings.len(), 1, "{:#}", json!(findings));
        assert_eq!(findings[0], patched(&findings[0], &expected), "{:#}", findings[0]);
        findings[0].clone()
    }

    fn client_time(&self, seconds: i64) -> String {
        timestamp(self.bucket.now + TimeDelta::seconds(self.skew + seconds))
    }
}

fn patched(base: &Value, patch: &Value) -> Value {
    let mut patched = base.clone();
    patch.as_object().unwrap().iter().for_each(|(name, value)| patched[name] = value.clone());
    patched
}
