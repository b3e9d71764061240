//! Correlation on histories that are written out step by step, with no database.

mod from_calls;
mod locks;
mod logs;

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{CallLog, Recorded, Run, Runs, attribute, writers};
use crate::diff::{Action, Differ};
use crate::evidence::{Agent, Event, EvidenceReader, FileContent};
use crate::secrets::{FingerprintKey, Knowledge, Redactor, Rules};
use crate::source::{Keeping, TimeBasis};
use crate::spans::TimeSpan;
use crate::store::{Attachment, Counts, EvidenceFile, Lock, Placement, Position, Status, StoredPiece, Version, Writer};
use crate::terraform::testing::{address, json};
use crate::terraform::{Address, Fingerprint, Header, Instance, LockInfo, Operation, Value};
use crate::time::{DAY, SECOND, Time, Window};

const LOGS: &str = "aws_cloudwatch_log_group.app";
const DATABASE: &str = "aws_db_instance.main";

type State = BTreeMap<Address, Rc<Instance>>;

/// One state's versions, locks, logs and calls. It starts with a log group and a database. Times are in seconds.
struct Past {
    versions: Vec<Version>,
    states: Vec<State>,
    locks: Vec<Lock>,
    logs: Vec<(i64, String)>,
    events: Vec<Event>,
    last_ingest: Time,
    has_whole_trail: bool,
    is_shared_with_another_state: bool,
    /// When another state recorded what the calls did.
    saved_elsewhere: Option<Time>,
}

fn at(seconds: i64) -> Time {
    Time(seconds * SECOND)
}

impl Past {
    fn new() -> Self {
        let mut past = Self {
            versions: Vec::new(),
            states: Vec::new(),
            locks: Vec::new(),
            logs: Vec::new(),
            events: Vec::new(),
            last_ingest: Time(30 * DAY),
            has_whole_trail: true,
            is_shared_with_another_state: false,
            saved_elsewhere: None,
        };
        let logs = r#"{"id": "/app", "name": "/app", "retention_in_days": 7, "kms_key_id": ""}"#;
        let database = r#"{"id": "db-1", "identifier": "main", "instance_class": "small"}"#;
        past.write(0, &[(LOGS, logs), (DATABASE, database)]);
        past
    }

    /// A version in which these resources have these attributes too. `null` removes one.
    fn write(&mut self, seconds: i64, changes: &[(&str, &str)]) -> &mut Self {
        let mut state = self.states.last().cloned().unwrap_or_default();
        for (name, attributes) in changes {
            let old = state.remove(&address(name)).unwrap_or_default();
            let Value::Map(new) = json(attributes) else { continue };
            let kept = old.attributes.entries().map(|(name, value)| (name.clone(), value.clone()));
            let attributes = Value::Map(kept.chain(new).collect());
            state.insert(address(name), Rc::new(Instance { attributes, ..Instance::default() }));
        }
        let serial = self.versions.len() as u8 + 1;
        self.versions.push(Version {
            row: serial.into(),
            origin: 1,
            id: format!("v{serial}"),
            time: at(seconds),
            time_basis: TimeBasis::Bucket,
            etag: String::new(),
            size: 0,
            keeping: Keeping::AsVersion,
            claim: None,
            status: Status::Ok,
            detail: None,
            retry: false,
            sha256: Some([serial; 32]),
            content: None,
            header: Header {
                serial: Some(serial.into()),
                lineage: Some("one".into()),
                terraform_version: Some("1.11.4".into()),
            },
            resources: state.len(),
            counts: Counts { changed: changes.len(), ..Counts::default() },
            after_gap: false,
            writer: Writer::default(),
            departure: None,
        });
        self.states.push(state);
        self
    }

    fn write_retention(&mut self, seconds: i64, days: u32) -> &mut Self {
        self.write(seconds, &[(LOGS, &format!(r#"{{"retention_in_days": {days}}}"#))])
    }

    fn lock(&mut self, from: i64, until: i64, who: &str, operation: Operation) -> &mut Self {
        let info = LockInfo { who: Some(who.into()), operation: Some(operation), ..LockInfo::default() };
        let row = self.locks.len() as i64;
        let version_id = format!("lock-{row}");
        self.locks.push(Lock { row, version_id, taken: at(from), released: Some(at(until)), info: Some(info) });
        self
    }

    /// A call by Terraform. `caller` is a role and a session's name, as in `ci/alice`.
    fn call(&mut self, seconds: i64, caller: &str, service: &str, name: &str, parameters: &str) -> &mut Self {
        self.events.push(Event {
            id: format!("event-{}", self.events.len()),
            time: at(seconds),
            actor: caller.rsplit('/').next().unwrap().into(),
            principal: format!("arn:aws:sts::111111111111:assumed-role/{caller}"),
            agent: Agent::Terraform,
            ..Event::example(service, name, parameters)
        });
        self
    }

    fn ask_for_retention(&mut self, seconds: i64, caller: &str, days: u32) -> &mut Self {
        let parameters = format!(r#"{{"logGroupName": "/app", "retentionInDays": {days}}}"#);
        self.call(seconds, caller, "logs", "PutRetentionPolicy", &parameters)
    }

    fn ask_for_class(&mut self, seconds: i64, caller: &str, class: &str) -> &mut Self {
        let parameters =
            format!(r#"{{"dBInstanceIdentifier": "main", "dBInstanceClass": "{class}", "applyImmediately": true}}"#);
        self.call(seconds, caller, "rds", "ModifyDBInstance", &parameters)
    }

    /// A human log with no times of its own, whose file's name gives one.
    fn log(&mut self, seconds: i64, text: &str) -> &mut Self {
        self.logs.push((seconds, text.to_owned()));
        self
    }

    fn pieces(&self) -> Vec<StoredPiece> {
        let mut stored = Vec::new();
        for (row, (seconds, text)) in (1..).zip(&self.logs) {
            let redactor = Redactor::new(FingerprintKey::new(b"test"), Rules::default(), Knowledge::default());
            let Ok(FileContent::Pieces(pieces)) = EvidenceReader::new(redactor).read(text.as_bytes(), |_| Ok(()))
            else {
                panic!("not a log: {text}");
            };
            let (name, named_time) = (format!("log-{row}"), Some(at(*seconds)));
            let file = EvidenceFile { row, name, named_time, ..EvidenceFile::default() };
            let attachment = Attachment { placement: Placement::Attached, state: Some(1), reason: String::new() };
            stored.push(StoredPiece { row, file, attachment, piece: pieces.into_iter().next().unwrap() });
        }
        stored
    }

    fn actions(&self, at: Position) -> Vec<(Address, Action)> {
        let before = at.previous().map(|previous| self.states[previous.0].clone()).unwrap_or_default();
        let after = &self.states[at.0];
        let mut actions = Vec::new();
        for (address, instance) in after {
            match before.get(address) {
                None => actions.push((address.clone(), Action::Create)),
                Some(old) if old != instance => actions.push((address.clone(), Action::Update)),
                Some(_) => {}
            }
        }
        let gone = before.into_keys().filter(|address| !after.contains_key(address));
        actions.extend(gone.map(|address| (address, Action::Delete)));
        actions
    }

    /// The runs, and each version's writer.
    fn correlate(&self) -> (Runs, Vec<Writer>) {
        let mut versions = self.versions.clone();
        for (version, writer) in versions.iter_mut().zip(writers(&self.versions, &self.locks, &self.events, &[])) {
            version.writer = writer;
        }
        let key = FingerprintKey::new(b"test");
        let changes = |address: &Address, at: Position| self.actions(at).iter().any(|(own, _)| own == address);
        let recorded = Recorded {
            versions: &versions,
            differ: Differ::new(&key),
            instance: &|address, at| self.states[at.0].get(address).cloned(),
            revisions: &|address| (0..self.states.len()).map(Position).filter(|at| changes(address, *at)).collect(),
            actions: &|at| self.actions(at),
            is_ingested_until: &|time| self.last_ingest >= time,
        };
        let runs = Runs::new(recorded, self.locks.clone(), self.pieces(), Some(self));
        let mut all = Vec::new();
        for at in recorded.positions() {
            let mut writer = versions[at.0].writer.clone();
            attribute(&mut writer, recorded, runs.writer_of(at), at);
            all.push(writer);
        }
        (runs, all)
    }

    /// Each run after the one that created the state, as `[serials] actor, notes`.
    fn runs(&self) -> Vec<String> {
        self.correlate().0.all[1..].iter().map(describe).collect()
    }

    /// The writer of each version after the first, as `name (basis)`.
    fn writers(&self) -> Vec<String> {
        let describe = |writer: &Writer| {
            let names = writer.actor.clone().unwrap_or_else(|| writer.candidates.join(" or "));
            format!("{names} ({})", writer.basis).trim().to_owned()
        };
        self.correlate().1[1..].iter().map(describe).collect()
    }
}

fn describe(run: &Run) -> String {
    let serials: Vec<usize> = run.wrote.iter().map(|at| at.0 + 1).collect();
    let mut words = vec![format!("{serials:?} {}", run.actor().unwrap_or("?"))];
    words.extend(run.sources().map(str::to_owned));
    words.extend((run.has_only_known_calls() && run.own_calls().is_none()).then(|| "no calls".to_owned()));
    words.extend(run.may_be_under_way.then(|| "under way".to_owned()));
    words.join(", ")
}

impl CallLog for Past {
    fn naming(&self, _: &[Fingerprint]) -> Vec<Event> {
        let mut events = self.events.clone();
        Event::sort_and_dedup(&mut events);
        events
    }

    fn by_terraform_during(&self, windows: &[Window]) -> Vec<Event> {
        let mut events = self.naming(&[]);
        events.retain(|event| windows.iter().any(|window| window.contains(event.time)));
        events
    }

    fn is_complete_for(&self, _: TimeSpan) -> bool {
        self.has_whole_trail
    }

    fn is_held_elsewhere(&self, _: &Instance) -> bool {
        self.is_shared_with_another_state
    }

    fn is_recorded_elsewhere(&self, _: &Event, during: TimeSpan, _: Option<&[String]>) -> bool {
        self.saved_elsewhere.is_some_and(|saved| during.from <= saved && saved < during.to)
    }
}
