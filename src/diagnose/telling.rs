//! The parts that every finding is told with: its identity, its timeline, its values and its commands.

use sha2::Digest;

use super::case::Case;
use super::finding::{Confidence, Finding, FindingStatus, Kind, Moment, Severity, VersionRef, Window};
use crate::correlate::{Attempt, Citation, Sighting};
use crate::diff::Edit;
use crate::evidence::{Agent, Event};
use crate::store::ActorBasis;
use crate::terraform::{Address, Path, Value};
use crate::text::{shell_word, shorten, some_of};
use crate::time::{MINUTE, Time, describe_duration};

const VALUE_CHARS: usize = 90;
const MEMBERS: usize = 4;
const ERROR_CHARS: usize = 400;
/// Added to each end of a CloudTrail lookup.
const SLACK: i64 = 5 * MINUTE;

pub fn finding_id(parts: &[&str]) -> String {
    hex::encode(&sha2::Sha256::digest(parts.join("\0"))[..5])
}

impl Finding {
    pub(super) fn tell(&mut self, moment: Moment) {
        self.evidence.push(moment);
    }

    /// Ends it at a known time or, with `earliest`, somewhere in a window.
    pub(super) fn end(&mut self, earliest: Option<Time>, latest: Time, version: Option<VersionRef>) {
        (self.status, self.resolved) = (FindingStatus::Resolved, version);
        self.ended = Window::between(earliest.unwrap_or(latest), latest);
    }

    /// "for 3 h 12 min", or "since then" while it lasts.
    pub(super) fn lasted(&self) -> String {
        let length = |from: Option<Time>, to: Option<Time>| Some(describe_duration(to? - from?));
        match (length(self.began.latest, self.ended.latest), self.ended.earliest == self.ended.latest) {
            (Some(length), true) => format!("for {length}"),
            (Some(length), false) => format!("for up to {length}"),
            (None, _) => "from then on".into(),
        }
    }
}

impl Case<'_> {
    pub fn version(&self, at: usize) -> VersionRef {
        let version = &self.versions[at];
        VersionRef {
            at,
            id: version.id.clone(),
            short: self.history.short_id(at),
            serial: version.header.serial,
            time: version.time,
        }
    }

    /// An open finding that the version at `at` is the first to show.
    pub fn finding(&self, kind: Kind, severity: Severity, confidence: Confidence, at: usize) -> Finding {
        let (state, version) = (&self.history.state, &self.versions[at]);
        Finding {
            id: finding_id(&[&state.url, kind.as_str(), &version.id, &version.etag]),
            state: state.name().to_owned(),
            state_id: state.url.clone(),
            kind,
            severity,
            confidence,
            status: FindingStatus::Open,
            address: None,
            attribute: None,
            side_effects: Vec::new(),
            last_good: self.recorded.previous(at).map(|previous| self.version(previous)),
            first_bad: Some(self.version(at)),
            resolved: None,
            began: Window::at(version.time),
            ended: Window::default(),
            state_value: None,
            real_value: None,
            sensitive_paths: Vec::new(),
            caused_by: self.history.author(at).map(str::to_owned),
            recorded_by: version.writer.actor.clone(),
            acknowledged: false,
            acknowledgement: None,
            summary: String::new(),
            evidence: Vec::new(),
            would_settle: None,
            advice: None,
            next: Some(self.history.command(&["diff", &self.history.short_id(at)])),
        }
    }

    /// Makes a finding about a whole resource or module.
    pub fn about_resource(&self, finding: &mut Finding, address: &str) {
        finding.id = finding_id(&[&finding.id, address]);
        finding.address = Some(address.to_owned());
    }

    /// Makes a finding about `edits`, the first being the main one. Each starts from the value held at `base`.
    ///
    /// Its id leaves out the kind and whatever else more evidence can change.
    pub fn about_edits(&self, finding: &mut Finding, address: &Address, edits: &[&Edit], base: usize) {
        let (main, least) = (edits[0], edits.iter().min_by_key(|edit| &edit.path).unwrap_or(&edits[0]));
        let since = &self.versions[self.arrival(address, &least.path, base).0];
        let mut value = least.after.as_ref().map(Value::scalars).unwrap_or_default();
        value.sort_unstable();
        finding.id =
            finding_id(&[&finding.state_id, address.as_str(), &least.path.to_string(), &since.id, &value.join(",")]);
        (finding.address, finding.attribute) = (Some(address.to_string()), Some(main.path.clone()));
        finding.side_effects = edits[1..].iter().map(|edit| edit.path.clone()).collect();
        finding.side_effects.dedup();
        finding.next = Some(self.history.command(&["trace", address.as_str(), &main.path.to_string()]));
    }

    /// A value in few words, with the address that owns each id in it.
    pub fn show(&self, value: &Option<Value>, about: &Address) -> String {
        let one = |value: &Value| {
            let owners = value
                .as_str()
                .and_then(|id| self.history.store.owners(self.history.state.row, id).ok())
                .unwrap_or_default();
            let text = shorten(&value.to_string(), VALUE_CHARS).into_owned();
            match owners.iter().find(|owner| owner.is_managed() && *owner != about) {
                Some(owner) if !owners.contains(about) => format!("{text} ({owner})"),
                _ => text,
            }
        };
        match value {
            None | Some(Value::Null) => "unset".into(),
            Some(Value::List(members)) => format!("[{}]", some_of(members.iter().map(one), MEMBERS)),
            Some(value) => one(value),
        }
    }

    pub fn names_a_resource(&self, value: &Option<Value>) -> bool {
        let is_id = |text: &&str| {
            self.history.store.owners(self.history.state.row, text).is_ok_and(|owners| !owners.is_empty())
        };
        value.iter().any(|value| value.scalars().iter().take(MEMBERS).any(is_id))
    }

    /// "apply, lock held by dev@laptop", in as many words as are known.
    pub fn written(&self, at: usize) -> String {
        let writer = &self.versions[at].writer;
        let actor = writer.actor.as_deref().unwrap_or_default();
        let who = match writer.basis {
            ActorBasis::CloudTrail => format!("written by {actor}"),
            ActorBasis::Lock => format!("lock held by {actor}"),
            ActorBasis::Ambiguous => {
                format!("writer unknown, though {} held a lock then", writer.candidates.join(" and "))
            }
            ActorBasis::None => "writer unknown".into(),
        };
        self.runs.writer_of(at).operation().map_or(who.clone(), |operation| format!("{operation}, {who}"))
    }

    pub fn at_version(&self, label: &'static str, at: usize, note: String) -> Moment {
        Moment {
            label,
            time: self.versions[at].time,
            version: Some(self.version(at)),
            note,
            source: None,
            order: (Some(at), false),
        }
    }

    /// A version, what it held, and who wrote it.
    pub fn at_write(&self, label: &'static str, at: usize, what: &str) -> Moment {
        self.at_version(label, at, format!("{what}; {}", self.written(at)))
    }

    pub fn in_run(&self, label: &'static str, run: usize, note: String, source: Option<String>) -> Moment {
        let run = self.run(run);
        Moment { label, time: run.started, version: None, note, source, order: (run.base, true) }
    }

    pub fn at_attempt(&self, label: &'static str, attempt: &Attempt, note: &str) -> Moment {
        let note = match &attempt.error {
            Some(error) => format!("{note}: {}", shorten(error, ERROR_CHARS)),
            None => note.to_owned(),
        };
        Moment { time: attempt.time, ..self.in_run(label, attempt.run, note, Some(attempt.source.to_string())) }
    }

    pub fn at_sighting(&self, seen: &Sighting, what: &str) -> Moment {
        self.in_run("observed", seen.run, format!("a refresh read {what}"), Some(seen.source.to_string()))
    }

    pub fn at_event(&self, label: &'static str, event: &Event) -> Moment {
        let outcome =
            event.error.as_ref().map_or(String::new(), |error| format!(", failed: {}", shorten(error, ERROR_CHARS)));
        let note = format!("{} by {} {}{outcome}", event.name, event.actor, means(event));
        let base = self.versions.partition_point(|version| version.time < event.time).checked_sub(1);
        Moment {
            label,
            time: event.time,
            version: None,
            note,
            source: Some(Citation::from(event).to_string()),
            order: (base, true),
        }
    }

    /// Adds the line for the last good version, if there is one.
    pub fn tell_last_good(&self, finding: &mut Finding, what: String) {
        finding.evidence.extend(finding.last_good.as_ref().map(|good| self.at_version("last good", good.at, what)));
    }

    /// Ends a finding at a version.
    pub fn resolve(&self, finding: &mut Finding, at: usize, what: &str) {
        finding.end(None, self.versions[at].time, Some(self.version(at)));
        finding.tell(self.at_write("resolved", at, what));
    }

    /// Ends a finding with a run, which need not have written a version.
    pub fn resolve_by_run(&self, finding: &mut Finding, run: usize, moment: Moment) {
        let written = self.run(run).wrote.last().map(|at| self.version(*at));
        let note = if written.is_some() { moment.note } else { format!("{}; it wrote no version", moment.note) };
        finding.end(None, moment.time, written.clone());
        finding.tell(Moment { version: written, note, ..moment });
    }

    /// The command that saves a version's original bytes.
    pub fn export_command(&self, at: usize) -> String {
        let name: String = self.versions[at].id.chars().filter(char::is_ascii_alphanumeric).take(8).collect();
        self.history.command(&["export", &self.history.short_id(at), "-o", &format!("last-good-{name}.tfstate")])
    }

    /// The command that shows what a resource really holds now.
    pub fn refresh_command(&self, address: &Address) -> String {
        let target = shell_word(&format!("-target={}", address.instance_text())).into_owned();
        format!(
            "terraform plan -refresh-only {target} -out=drift.tfplan && terraform show -json drift.tfplan | {}",
            self.history.command(&["evidence", "add", "-"])
        )
    }

    /// The command that shows the API calls made in a window, where CloudTrail covers the resource; else a refresh.
    pub fn trail_command(&self, address: &Address, at: usize, from: Time, to: impl Into<Option<Time>>) -> String {
        let arn = self.recorded.value(address, &Path::default().key("arn"), at);
        let parts: Vec<&str> = arn.iter().filter_map(Value::as_str).flat_map(|arn| arn.split(':')).collect();
        let (filter, region) = match parts[..] {
            // A resource filter misses the many calls that CloudTrail does not index by resource.
            [_, _, service, region, ..] => {
                let service = if service == "cloudwatch" { "monitoring" } else { service };
                (
                    format!("EventSource,AttributeValue={service}.amazonaws.com"),
                    if region.is_empty() { "us-east-1" } else { region },
                )
            }
            _ if address.kind().starts_with("aws") => ("ReadOnly,AttributeValue=false".to_owned(), ""),
            _ => return self.refresh_command(address),
        };
        let region = if region.is_empty() { String::new() } else { format!(" --region {}", shell_word(region)) };
        let end = to.into().map_or(String::new(), |to| format!(" --end-time {}", (to + SLACK).whole_seconds()));
        let (filter, start) =
            (shell_word(&format!("AttributeKey={filter}")).into_owned(), (from - SLACK).whole_seconds());
        let lookup =
            format!("aws cloudtrail lookup-events{region} --lookup-attributes {filter} --start-time {start}{end}");
        format!("{lookup} --output json | tfhist evidence add -")
    }
}

/// How a call was made, by its user agent.
pub fn means(event: &Event) -> &'static str {
    match event.agent {
        Agent::Terraform => "through Terraform",
        Agent::Console => "in the console",
        Agent::Service => "as an AWS service",
        Agent::Other => "outside Terraform",
    }
}
