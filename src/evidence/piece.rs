//! One plan, or one run's log.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;
use std::rc::Rc;
use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize};

use super::edition::Edition;
use super::error_text;
use super::invocation::Invocation;
use super::provenance::Provenance;
use super::reuse::{Reused, reusing};
use crate::secrets::{Knowledge, Redactable, Redactor, SecretKeys};
use crate::terraform::value_json::stored;
use crate::terraform::{Address, Path, Value};
use crate::text::{named_enum, shorten};
use crate::time::Time;

/// Provisioners can put a whole script's output into one error.
const MAX_ERROR_CHARS: usize = 2000;

/// A longer string is a script or a document, and names nothing.
const MAX_NAME_BYTES: usize = 512;

named_enum!(PieceKind { Plan = "plan", Log = "log" });
named_enum!(Outcome { Succeeded = "succeeded", Failed = "failed", CutShort = "cut-short" });
named_enum!(StepResult { Done = "done", Errored = "errored", Unfinished = "unfinished" });
named_enum!(Verb { Create = "create", Update = "update", Replace = "replace", Delete = "delete", Forget = "forget" });
named_enum!(
    /// How much of a resource's values the evidence gives.
    Shown {
        /// `-json` logs name a resource and no more.
        Nothing = "nothing",
        /// Human logs hide unchanged attributes, blocks and list members.
        Changes = "changes",
        Everything = "everything",
    }
);

/// A planned change, or drift: from what the state held to what a refresh read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delta {
    pub address: Address,
    pub verb: Verb,
    pub line: Option<usize>,
    pub shown: Shown,
    #[serde(with = "stored")]
    pub before: Value,
    #[serde(with = "stored")]
    pub after: Value,
    /// Known only after apply.
    pub unknown: Vec<Path>,
    /// Changed, but the log gives no value that can be read.
    pub hidden: Vec<Path>,
    /// The top-level attributes that the configuration sets, where a plan says.
    pub configured: Option<Vec<String>>,
    /// Those of them that drifted to the very value that the configuration has.
    #[serde(default)]
    pub adopted: Vec<String>,
    /// Strings of JSON, which a human log shows as `jsonencode(...)` and which are kept here as structures.
    #[serde(default)]
    pub encoded: Vec<Path>,
    /// For each list that a human log shows in brackets, how many unchanged members it leaves out.
    #[serde(default)]
    pub elided: Vec<(Path, usize)>,
    /// The members that a human log shows as edited in place, and so only in part: the list, and the place on each side.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edited: Vec<(Path, [usize; 2])>,
}

impl Delta {
    pub fn new(address: Address, verb: Verb, line: Option<usize>) -> Self {
        Self {
            address,
            verb,
            line,
            shown: Shown::Nothing,
            before: Value::Null,
            after: Value::Null,
            unknown: Vec::new(),
            hidden: Vec::new(),
            configured: None,
            adopted: Vec::new(),
            encoded: Vec::new(),
            elided: Vec::new(),
            edited: Vec::new(),
        }
    }

    /// Whether it is a document or a list of which a human log may have left something out.
    pub fn shows_only_part_of(&self, path: &Path) -> bool {
        let shortened = self.elided.iter().filter(|(_, count)| *count > 0).map(|(list, _)| list);
        self.encoded.iter().chain(shortened).any(|own| own.keys().eq(path.keys()))
    }

    fn drop_unchanged_attributes(&mut self) {
        self.configured = None;
        let (Value::Map(before), Value::Map(after)) = (&mut self.before, &mut self.after) else { return };
        before.retain(|name, value| {
            let is_unchanged = after.get(name) == Some(value);
            if is_unchanged {
                after.remove(name);
            }
            !is_unchanged
        });
    }

    /// Of a planned creation, only the top-level strings are kept: an API call names the new resource by one of them.
    pub(super) fn creation(address: Address, planned: &Value, line: Option<usize>) -> Self {
        let is_name = |value: &Value| value.as_str().is_some_and(|text| text.len() <= MAX_NAME_BYTES);
        let names = planned.entries().filter(|(_, value)| is_name(value));
        let after = Value::Map(names.map(|(attribute, value)| (attribute.clone(), value.clone())).collect());
        Self { after, ..Self::new(address, Verb::Create, line) }
    }
}

/// One resource being created, updated or deleted during an apply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub address: Address,
    pub verb: Verb,
    pub result: StepResult,
    /// Of the object that it created; null if the log gives none.
    #[serde(default, with = "stored", skip_serializing_if = "Value::is_empty")]
    pub id: Value,
    pub time: Option<Time>,
    pub line: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub address: Option<Address>,
    pub message: String,
    pub line: Option<usize>,
}

impl Failure {
    /// The message on one line, without the AWS SDK's account of the HTTP exchange, which the cited line has.
    pub fn gist(&self) -> String {
        static EXCHANGE: LazyLock<Regex> = LazyLock::new(|| {
            let request = "https response error StatusCode: [0-9]+, RequestID: [^,]*, (HostID: [^,]*, )?";
            Regex::new(&format!("operation error [^,]+, {request}(api error )?")).expect("a valid pattern")
        });
        // The first line is the summary, and the others are its detail as Terraform wrapped it.
        let message = self.message.trim_end().replacen('\n', ": ", 1).replace('\n', " ");
        EXCHANGE.replace_all(&message, "").into_owned()
    }

    pub fn is_refusal_of_access(&self) -> bool {
        !self.is_about_saving_state() && error_text::is_refusal_of_access(&self.message)
    }

    pub fn is_about_saving_state(&self) -> bool {
        self.message.starts_with("Failed to persist state") || self.message.starts_with("Failed to save state")
    }

    pub fn follows_success(&self) -> bool {
        error_text::follows_success(&self.message)
    }

    pub fn leaves_outcome_open(&self) -> bool {
        error_text::leaves_outcome_open(&self.message)
    }

    /// "Provider produced inconsistent result after apply" names its resource only in prose.
    pub(super) fn with_address_from_message(mut self) -> Self {
        let named = self.message.split_once("When applying changes to").map(|(_, rest)| rest.trim_start());
        self.address = self.address.or_else(|| Address::take(&mut named?));
        self
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mention {
    /// The first id it was given; null if none.
    #[serde(with = "stored")]
    pub id: Value,
    pub refreshed: bool,
    /// The plan says that it compared the resource with the configuration, and found nothing to do.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub unchanged: bool,
    /// The top-level attributes that the plan leaves at the very value that the configuration has.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "shared_names")]
    pub as_configured: Option<Rc<Vec<String>>>,
}

fn shared_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Rc<Vec<String>>>, D::Error> {
    thread_local!(static KNOWN: RefCell<Reused<Vec<String>>> = RefCell::default());
    reusing(&KNOWN, deserializer).map(Some)
}

/// The lines of a log that look like Terraform's, and could not be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    pub lines: usize,
    pub first: Option<usize>,
}

impl Unread {
    pub fn note(&mut self, first: Option<usize>, lines: usize) {
        self.add(Self { lines, first: first.filter(|_| lines > 0) });
    }

    pub fn add(&mut self, other: Self) {
        self.lines += other.lines;
        self.first = self.first.into_iter().chain(other.first).min();
    }
}

/// The time zone of a log's own times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Zone {
    #[default]
    Stated,
    /// They were read as UTC.
    Unknown,
    /// The log names none, and its times were moved back by this much to make them UTC. It is never stored so.
    Inferred(i64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    #[serde(default = "Edition::first")]
    pub edition: Edition,
    pub kind: PieceKind,
    /// By the client's clock.
    pub started: Option<Time>,
    pub ended: Option<Time>,
    #[serde(default)]
    pub zone: Zone,
    pub line: Option<usize>,
    /// Whether the run got as far as applying.
    pub applied: bool,
    pub outcome: Outcome,
    /// The serial and lineage that a binary plan was made from.
    pub base: Option<(u64, String)>,
    pub mentions: BTreeMap<Address, Mention>,
    pub drift: Vec<Delta>,
    /// A `-json` log does. A human one leaves out drift that no planned change depends on.
    #[serde(default)]
    pub lists_all_drift: bool,
    pub planned: Vec<Delta>,
    pub steps: Vec<Step>,
    /// What a log shows `import` blocks to bring into the state.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub imports: BTreeSet<Address>,
    pub failures: Vec<Failure>,
    /// All that a human log says its steps took, added up.
    #[serde(default)]
    pub duration_of_steps: i64,
    #[serde(default)]
    pub unread: Unread,
    /// If it has only steps out of several commands' mixed output: the line at which that begins.
    #[serde(default)]
    pub fragment_of: Option<usize>,
    /// What the log states of its job.
    #[serde(default, skip_serializing_if = "Provenance::is_empty")]
    pub provenance: Provenance,
    /// The `action` blocks that it ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invocations: Vec<Invocation>,
    /// It is known to have taken no lock and written nothing, so it is a run of its own whatever happened at its time.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub stands_alone: bool,
    /// What it shows to be secret, for the state that it turns out to belong to.
    pub secrets: Knowledge,
}

impl Piece {
    pub fn new(kind: PieceKind) -> Self {
        Self {
            edition: Edition::OF_PLANS_AND_LOGS,
            kind,
            started: None,
            ended: None,
            zone: Zone::Stated,
            line: None,
            applied: false,
            outcome: Outcome::CutShort,
            base: None,
            mentions: BTreeMap::new(),
            drift: Vec::new(),
            lists_all_drift: false,
            planned: Vec::new(),
            steps: Vec::new(),
            imports: BTreeSet::new(),
            failures: Vec::new(),
            duration_of_steps: 0,
            unread: Unread::default(),
            fragment_of: None,
            provenance: Provenance::default(),
            invocations: Vec::new(),
            stands_alone: false,
            secrets: Knowledge::default(),
        }
    }

    /// In a human log a failed step prints no ending, only an error that names it.
    pub(super) fn conclude(&mut self) {
        for index in 0..self.steps.len() {
            if self.steps[index].result == StepResult::Unfinished
                && self.failure_of(&self.steps[index].address).is_some()
            {
                self.steps[index].result = StepResult::Errored;
            }
        }
        if !self.failures.is_empty() || self.steps.iter().any(|step| step.result == StepResult::Errored) {
            self.outcome = Outcome::Failed;
        }
    }

    /// Takes in another fragment of the same run.
    pub fn absorb(&mut self, mut fragment: Self) {
        self.ended = self.ended.max(fragment.ended);
        self.mentions.append(&mut fragment.mentions);
        self.steps.append(&mut fragment.steps);
        self.imports.append(&mut fragment.imports);
        self.invocations.append(&mut fragment.invocations);
        self.failures.append(&mut fragment.failures);
        self.unread.add(fragment.unread);
        self.conclude();
    }

    pub(super) fn mention(&mut self, address: &Address, id: Option<&str>) -> &mut Mention {
        let mention = self.mentions.entry(address.clone()).or_default();
        if let (Value::Null, Some(id)) = (&mention.id, id) {
            mention.id = id.into();
        }
        mention
    }

    /// A human log's listing can show a secret that one of its errors repeats. `teacher` is a blank redactor.
    pub(super) fn with_secrets_learned(self, mut teacher: Redactor) -> Self {
        for delta in self.drift.iter().chain(&self.planned) {
            teacher.learn(&delta.address, &delta.before, &[]);
            teacher.learn(&delta.address, &delta.after, &[]);
        }
        Self { secrets: teacher.take_learned(), ..self }
    }

    /// Its state may not be in the database yet to say which ids are public.
    pub fn spare_own_ids(&self, redactor: &mut Redactor) {
        let mentioned = self.mentions.iter().map(|(address, mention)| (address, &mention.id));
        for (address, id) in mentioned.chain(self.steps.iter().map(|step| (&step.address, &step.id))) {
            if let Some(id) = id.as_str() {
                redactor.spare(address, id);
            }
        }
    }

    /// Tells the redactor which `for_each` keys of its addresses are secret.
    pub fn teach_keys(&self, redactor: &mut Redactor) {
        for delta in self.drift.iter().chain(&self.planned) {
            redactor.learn_keys(&delta.address, &delta.after);
        }
        let of_failures = self.failures.iter().filter_map(|failure| failure.address.as_ref());
        let of_steps = self.steps.iter().map(|step| &step.address);
        for address in self.mentions.keys().chain(of_steps).chain(of_failures).chain(&self.imports) {
            redactor.learn_keys(address, &Value::Null);
        }
    }

    fn mask_keys(&mut self, keys: &SecretKeys) {
        if keys.is_empty() {
            return;
        }
        let of_deltas = self.drift.iter_mut().chain(&mut self.planned).map(|delta| &mut delta.address);
        let of_failures = self.failures.iter_mut().filter_map(|failure| failure.address.as_mut());
        let of_steps = self.steps.iter_mut().map(|step| &mut step.address);
        let of_triggers = self.invocations.iter_mut().filter_map(|invocation| invocation.trigger.as_mut());
        for address in of_deltas.chain(of_steps).chain(of_failures).chain(of_triggers) {
            *address = keys.mask(address);
        }
        let mentions = std::mem::take(&mut self.mentions).into_iter();
        self.mentions = mentions.map(|(address, mention)| (keys.mask(&address), mention)).collect();
        self.imports = self.imports.iter().map(|address| keys.mask(address)).collect();
    }

    /// Drops what it says of the other resources, but for what it takes to find its run: their changes, and whether it
    /// refreshed any.
    pub fn keep_only(&mut self, is_wanted: impl Fn(&Address) -> bool) {
        let wanted = self.mentions.iter().filter(|(address, _)| is_wanted(address));
        // A moved resource is known by the id that it has under both addresses.
        let wanted_ids: HashSet<Value> =
            wanted.filter_map(|(_, mention)| mention.id.as_str()).map(Value::from).collect();
        let first_refreshed = self.mentions.iter().find(|(_, mention)| mention.refreshed);
        let first_refreshed = first_refreshed.map(|(address, _)| address.clone());
        self.mentions.retain(|address, mention| {
            is_wanted(address) || wanted_ids.contains(&mention.id) || first_refreshed.as_ref() == Some(address)
        });
        for delta in self.drift.iter_mut().chain(&mut self.planned).filter(|delta| !is_wanted(&delta.address)) {
            delta.drop_unchanged_attributes();
        }
        self.secrets = Knowledge::default();
    }

    pub fn refreshed(&self, address: &Address) -> bool {
        self.mentions.get(address).is_some_and(|mention| mention.refreshed)
    }

    pub fn refreshed_anything(&self) -> bool {
        self.mentions.values().any(|mention| mention.refreshed)
    }

    /// Replaces each of its times.
    pub fn change_times(&mut self, change: impl Fn(Time) -> Option<Time>) {
        let of_steps = self.steps.iter_mut().map(|step| &mut step.time);
        for time in [&mut self.started, &mut self.ended].into_iter().chain(of_steps) {
            *time = time.and_then(&change);
        }
    }

    pub fn has_unfinished_step(&self) -> bool {
        self.steps.iter().any(|step| step.result == StepResult::Unfinished)
    }

    pub fn is_failed_apply(&self) -> bool {
        self.applied && self.outcome == Outcome::Failed
    }

    pub fn failed_to_save(&self) -> bool {
        self.failures.iter().any(Failure::is_about_saving_state)
    }

    pub fn failure_of(&self, address: &Address) -> Option<&Failure> {
        self.failures
            .iter()
            .find(|failure| failure.address.as_ref().is_some_and(|a| a.instance_text() == address.instance_text()))
    }
}

impl Redactable for Piece {
    fn mask_with(&mut self, redactor: &Redactor) {
        let (whole, id) = (Path::default(), Path::default().key("id"));
        for delta in self.drift.iter_mut().chain(&mut self.planned) {
            redactor.mask(Some(&delta.address), &whole, &mut delta.before);
            redactor.mask(Some(&delta.address), &whole, &mut delta.after);
        }
        for (address, mention) in &mut self.mentions {
            redactor.mask(Some(address), &id, &mut mention.id);
        }
        for step in &mut self.steps {
            redactor.mask(Some(&step.address), &id, &mut step.id);
        }
        self.mask_keys(redactor.keys());
        self.provenance.fields_mut().for_each(|field| redactor.mask_text(field));
        self.invocations.iter_mut().for_each(|invocation| redactor.mask_text(&mut invocation.action));
        for failure in &mut self.failures {
            // Shortened only now: half a secret would not be recognised.
            redactor.mask_text(&mut failure.message);
            failure.message = shorten(&failure.message, MAX_ERROR_CHARS).into_owned();
        }
    }
}
