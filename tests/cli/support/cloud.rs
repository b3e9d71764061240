//! A simulated cloud that people and Terraform change at random, and that knows what really happened.
//!
//! Values come from a short list, so that one change often repeats or undoes another by chance.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use fastrand::Rng;
use serde_json::{Value, json};

use super::State;
use super::story::{Step, Story};

const PEOPLE: [&str; 3] = ["dana", "lee", "priya"];
const VALUES: [u32; 4] = [128, 256, 512, 900];
/// Each attribute, and the API's name for it.
const SETTINGS: [(&str, &str); 2] = [("memory_size", "memorySize"), ("timeout", "timeout")];
const UPDATE: &str = "UpdateFunctionConfiguration20150331v2";

/// The values of one function, by attribute.
type Settings = BTreeMap<&'static str, u32>;

/// A moment at which the state and the cloud came to differ.
#[derive(Clone, Debug)]
pub struct Incident {
    pub kind: &'static str,
    pub address: String,
    pub attribute: &'static str,
    pub time: DateTime<Utc>,
    pub real_value: u32,
    pub person: Option<&'static str>,
}

struct Function {
    name: String,
    address: String,
    configured: Settings,
    recorded: Settings,
    real: Settings,
    /// What was real before the changes in the console that still stand.
    displaced: Settings,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Works,
    /// The provider records what it asked for all the same, as many do.
    RefusedAndRecorded,
    Refused,
    /// The call works, and Terraform is killed before it saves the state.
    KilledAfterCall,
    KilledBeforeCall,
}

pub struct Cloud {
    pub story: Story,
    pub incidents: Vec<Incident>,
    /// The changes in the console that put back what Terraform had set.
    pub repairs: Vec<Incident>,
    functions: Vec<Function>,
    rng: Rng,
}

impl Cloud {
    pub fn after(seed: u64, steps: usize, uses_locks: bool) -> Self {
        let start: Settings = SETTINGS.iter().map(|(attribute, _)| (*attribute, VALUES[0])).collect();
        let (mut functions, mut resources) = (Vec::new(), Vec::new());
        for letter in ["a", "b"] {
            let name = format!("function-{seed}-{letter}");
            let mut attributes = json!(start);
            attributes["id"] = json!(name);
            attributes["function_name"] = json!(name);
            attributes["arn"] = json!(format!("arn:aws:lambda:us-east-1:123456789012:function:{name}"));
            resources.push(attributes);
            let address = format!("aws_lambda_function.{name}");
            functions.push(Function {
                name,
                address,
                configured: start.clone(),
                recorded: start.clone(),
                real: start.clone(),
                displaced: Settings::new(),
            });
        }
        let resources: Vec<_> = functions.iter().map(|function| function.address.as_str()).zip(resources).collect();
        let story = Story::at(&format!("{seed}/terraform.tfstate"), uses_locks, &resources);
        let mut cloud =
            Self { story, incidents: Vec::new(), repairs: Vec::new(), functions, rng: Rng::with_seed(seed) };
        for _ in 0..steps {
            cloud.story.bucket.wait(3600);
            cloud.step();
        }
        cloud
    }

    /// Each function's address, and its real values now.
    pub fn reality(&self) -> impl Iterator<Item = (&str, &Settings)> {
        self.functions.iter().map(|function| (function.address.as_str(), &function.real))
    }

    fn step(&mut self) {
        let function = self.rng.usize(..self.functions.len());
        let (attribute, parameter) = SETTINGS[self.rng.usize(..SETTINGS.len())];
        let value = VALUES[self.rng.usize(..VALUES.len())];
        match self.rng.usize(..11) {
            0..3 => self.change_in_console(function, attribute, parameter, value),
            3 => self.plan(true),
            5 => self.refresh_only(),
            4 => self.apply(),
            _ => {
                self.functions[function].configured.insert(attribute, value);
                // The configuration may now accept a change from the console.
                self.functions[function].displaced.remove(attribute);
                self.apply();
            }
        }
    }

    fn change_in_console(&mut self, index: usize, attribute: &'static str, parameter: &str, value: u32) {
        let (function, person) = (&mut self.functions[index], PEOPLE[self.rng.usize(..PEOPLE.len())]);
        let old = function.real[attribute];
        if old == value {
            return;
        }
        let is_repair = *function.displaced.entry(attribute).or_insert(old) == value;
        let name = function.name.clone();
        let call = |value: u32| json!({"functionName": name, parameter: value});
        if is_repair {
            function.displaced.remove(attribute);
        } else if self.rng.usize(..4) == 0 {
            // A script sets another value first, within the same second.
            let (now, first) = (self.story.bucket.now, value + 1);
            self.story.console_as(person, "lambda", UPDATE, call(first));
            self.story.bucket.now = now;
        }
        self.functions[index].real.insert(attribute, value);
        self.note("out-of-band", index, attribute, Some(person));
        if is_repair {
            self.repairs.extend(self.incidents.last().cloned());
        }
        self.story.console_as(person, "lambda", UPDATE, call(value));
    }

    fn note(&mut self, kind: &'static str, index: usize, attribute: &'static str, person: Option<&'static str>) {
        let function = &self.functions[index];
        let (address, real_value) = (function.address.clone(), function.real[attribute]);
        self.incidents.push(Incident { kind, address, attribute, time: self.story.bucket.now, real_value, person });
    }

    fn plan(&mut self, refreshes: bool) {
        let mut resources = Vec::new();
        for function in &self.functions {
            let read = function.read(refreshes);
            resources.push((function.address.as_str(), json!(read), json!(function.changes_from(read))));
        }
        self.story.plan(&resources);
    }

    /// The state takes what is real.
    fn refresh_only(&mut self) {
        let drifted = self.functions.iter().filter(|function| function.real != function.recorded);
        let addresses: Vec<String> = drifted.map(|function| function.address.clone()).collect();
        for function in &mut self.functions {
            function.recorded = function.real.clone();
        }
        let steps: Vec<Step> = addresses.iter().map(|address| Step::Drifted(address)).collect();
        self.story.apply(&steps, |state| save(&self.functions, state));
    }

    fn apply(&mut self) {
        let is_saved_plan = self.rng.bool();
        let refreshes = !is_saved_plan || self.rng.usize(..5) > 0;
        let fates = [Fate::RefusedAndRecorded, Fate::Refused, Fate::KilledAfterCall, Fate::KilledBeforeCall];
        let fate = if self.rng.bool() { Fate::Works } else { fates[self.rng.usize(..fates.len())] };
        if is_saved_plan {
            self.plan(refreshes);
        }
        let addresses: Vec<String> = self.functions.iter().map(|function| function.address.clone()).collect();
        let (mut steps, mut updates, mut saved) = (Vec::new(), Vec::new(), Vec::new());
        for (index, function) in self.functions.iter().enumerate() {
            let read = function.read(refreshes).clone();
            if !is_saved_plan && read != function.recorded {
                steps.push(Step::Drifted(&addresses[index]));
            }
            let changes = function.changes_from(&read);
            if !changes.is_empty() {
                updates.push((index, changes));
            }
            saved.push(read);
        }
        let is_killed = !updates.is_empty() && matches!(fate, Fate::KilledAfterCall | Fate::KilledBeforeCall);
        for (number, (index, changes)) in updates.iter().enumerate() {
            let (address, own_fate) =
                (&addresses[*index], if number + 1 == updates.len() { fate } else { Fate::Works });
            steps.push(match own_fate {
                Fate::Works => Step::Did("update", address),
                Fate::Refused | Fate::RefusedAndRecorded => Step::Failed(address),
                Fate::KilledAfterCall | Fate::KilledBeforeCall => Step::Killed(address),
            });
            self.update(*index, changes, own_fate, is_killed);
            if matches!(own_fate, Fate::Works | Fate::RefusedAndRecorded) {
                saved[*index].extend(changes);
            }
        }
        if !is_killed {
            for (function, settings) in self.functions.iter_mut().zip(saved) {
                function.recorded = settings;
            }
        }
        if is_saved_plan {
            self.story.apply_plan(&steps, |state| save(&self.functions, state));
        } else {
            self.story.apply(&steps, |state| save(&self.functions, state));
        }
    }

    fn update(&mut self, index: usize, changes: &Settings, fate: Fate, is_killed: bool) {
        if fate == Fate::KilledBeforeCall {
            return;
        }
        let is_refused = matches!(fate, Fate::Refused | Fate::RefusedAndRecorded);
        let mut parameters = json!({"functionName": self.functions[index].name});
        for (attribute, parameter) in SETTINGS {
            let Some(value) = changes.get(attribute) else { continue };
            parameters[parameter] = Value::from(*value);
            if !is_refused {
                self.functions[index].real.insert(attribute, *value);
                self.functions[index].displaced.remove(attribute);
            }
            let function = &self.functions[index];
            if is_killed && function.recorded[attribute] != *value {
                self.note("unpersisted", index, attribute, None);
            } else if fate == Fate::RefusedAndRecorded && function.real[attribute] != *value {
                self.note("failed-apply", index, attribute, None);
            }
        }
        self.story.call_in_next_run("lambda", UPDATE, parameters, is_refused.then_some("LimitExceeded"));
        if is_refused && self.rng.bool() {
            self.deny_last_call(index);
        }
    }

    /// As on AWS, a denied call has no parameters, and only its message names the function.
    fn deny_last_call(&mut self, index: usize) {
        let arn = format!("arn:aws:lambda:us-east-1:123456789012:function:{}", self.functions[index].name);
        let record = self.story.records.last_mut().unwrap();
        record["errorCode"] = json!("AccessDenied");
        record["errorMessage"] =
            json!(format!("User: ci is not authorized to perform: lambda:Update on resource: {arn}"));
        record["requestParameters"] = Value::Null;
    }
}

fn save(functions: &[Function], state: &mut State) {
    for function in functions {
        for (attribute, value) in &function.recorded {
            state.set(&function.address, attribute, *value);
        }
    }
}

impl Function {
    fn read(&self, refreshes: bool) -> &Settings {
        if refreshes { &self.real } else { &self.recorded }
    }

    fn changes_from(&self, read: &Settings) -> Settings {
        let mut changes = self.configured.clone();
        changes.retain(|attribute, value| read[attribute] != *value);
        changes
    }
}
