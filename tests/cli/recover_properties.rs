//! Random histories with moves, handovers, renamed types, and deposed and tainted objects. The test knows which objects exist,
//! and holds every file from `recover` to that.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::support::story::Story;
use crate::support::*;

const HISTORIES: u64 = 24;
const STEPS: usize = 12;
const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
const OTHER_KEY: &str = "other.tfstate";
const APPLY: &str = "OperationTypeApply";

/// One instance of a state file.
#[derive(Debug)]
struct Entry {
    /// As [`State`] spells it.
    address: String,
    id: String,
    is_tainted: bool,
}

impl Entry {
    fn is_deposed(&self) -> bool {
        self.address.contains(" deposed ")
    }
}

/// The load balancers alone.
fn entries(state: &Value) -> Vec<Entry> {
    let mut entries = Vec::new();
    for resource in state.list("resources").iter().filter(|resource| resource["type"] != "aws_vpc") {
        for instance in resource.list("instances") {
            let deposed = instance["deposed"].as_str().map_or(String::new(), |key| format!(" deposed {key}"));
            entries.push(Entry {
                address: format!("{}.{}{deposed}", resource.text("type"), resource.text("name")),
                id: instance["attributes"].text("id").to_owned(),
                is_tainted: instance["status"] == "tainted",
            });
        }
    }
    entries
}

fn attributes(id: &str) -> Value {
    json!({"id": id, "arn": format!("arn:aws:elasticloadbalancing:us-east-1:1:loadbalancer/{id}")})
}

struct World {
    story: Story,
    other: State,
    /// Each version's id and content.
    versions: BTreeMap<String, State>,
    made: usize,
    alive: BTreeSet<String>,
    /// Those whose destruction a log shows.
    seen_destroyed: BTreeSet<String>,
    is_deleted: bool,
}

impl World {
    fn random(rng: &mut Rng) -> Self {
        let mut world = Self {
            story: Story::at(KEY, rng.bool(), &[("aws_vpc.main", json!({"id": "vpc-1"}))]),
            other: State::new(),
            versions: BTreeMap::new(),
            made: 0,
            alive: BTreeSet::new(),
            seen_destroyed: BTreeSet::new(),
            is_deleted: rng.u8(..6) == 0,
        };
        world.other.lineage = "another".into();
        for _ in 0..STEPS {
            world.step(rng);
            world.versions.insert(world.story.current(), world.story.state.clone());
            world.story.bucket.wait(7200);
        }
        if world.is_deleted {
            world.story.bucket.delete(KEY);
        }
        world
    }

    fn make(&mut self) -> String {
        self.made += 1;
        let id = format!("lb-{:03}", self.made);
        self.alive.insert(id.clone());
        id
    }

    fn step(&mut self, rng: &mut Rng) {
        let held = entries(&self.story.state.json());
        let is_used = |name: &&str| held.iter().any(|entry| entry.address.contains(&format!("lb.{name}")));
        let free: Vec<&str> = NAMES.into_iter().filter(|name| !is_used(name)).collect();
        let free = rng.choice(free).map(|name| format!("aws_alb.{name}"));
        let Some(chosen) = rng.choice(&held).filter(|_| held.len() > 1 || free.is_none()) else {
            return self.create(&free.unwrap());
        };
        let address = chosen.address.as_str();
        let together = held.iter().filter(|entry| entry.address.starts_with(address));
        let together: Vec<&str> = together.map(|entry| entry.address.as_str()).collect();
        match (rng.u8(..12), free) {
            (0 | 1, _) => self.roll_back(rng),
            _ if chosen.is_deposed() => self.destroy(chosen, None, rng.bool()),
            (2, _) => self.destroy(chosen, None, rng.bool()),
            (3, _) => {
                let successor = self.make();
                self.destroy(chosen, Some(successor), rng.bool());
            }
            (4, _) => {
                let (successor, key) = (self.make(), format!("{:08}", self.made));
                self.story.unlogged(|state| _ = state.depose(address, &key).put(address, attributes(&successor)));
            }
            (5, _) => drop(self.story.run("taint", |state| _ = state.taint(address))),
            (6, Some(free)) => drop(self.story.run("state-mv", |state| _ = state.rename(address, &free))),
            (7, Some(free)) => {
                let green = self.make();
                self.story.unlogged(|state| _ = state.rename(address, &free).put(address, attributes(&green)));
            }
            (8, _) => {
                self.story.run("state-rm", |state| _ = state.remove(address));
                let renamed = address.replace("aws_alb.", "aws_lb.");
                if held.iter().all(|entry| entry.address != renamed) {
                    self.story.run("import", |state| _ = state.put(&renamed, attributes(&chosen.id)));
                }
            }
            (9, _) => {
                self.story.run("state-rm", |state| _ = state.remove(address));
                let kind = if rng.bool() { "aws_lb" } else { "aws_alb" };
                self.other.put(&format!("{kind}.{}", chosen.id), attributes(&chosen.id));
                self.story.bucket.write(OTHER_KEY, &mut self.other);
            }
            _ => drop(self.story.run("state-rm", |state| together.iter().for_each(|one| _ = state.remove(one)))),
        }
    }

    fn create(&mut self, address: &str) {
        let id = self.make();
        self.story.unlogged(|state| _ = state.put(address, attributes(&id)));
    }

    fn destroy(&mut self, entry: &Entry, successor: Option<String>, is_logged: bool) {
        self.alive.remove(&entry.id);
        let edit = |state: &mut State| match &successor {
            Some(id) => _ = state.put(&entry.address, attributes(id)),
            None => _ = state.remove(&entry.address),
        };
        if !is_logged {
            return drop(self.story.unlogged(edit));
        }
        let (instance, id) = (entry.address.split(' ').next().unwrap(), &entry.id);
        let name = match entry.address.split_once(" deposed ") {
            Some((_, key)) => format!("{instance} (deposed object {key})"),
            None => instance.to_owned(),
        };
        let mut log = format!(
            "{name}: Refreshing state... [id={id}]\n{name}: Destroying... [id={id}]\n{instance}: Destruction complete after 1s\n"
        );
        if let Some(id) = &successor {
            log += &format!("{name}: Creating...\n{name}: Creation complete after 1s [id={id}]\n");
        }
        log += &format!("\nApply complete! Resources: {} added, 0 changed, 1 destroyed.", successor.iter().count());
        self.story.human_log(APPLY, &log, edit);
        self.seen_destroyed.insert(id.clone());
    }

    fn roll_back(&mut self, rng: &mut Rng) {
        let serial = self.story.state.serial;
        let older: Vec<&State> = self.versions.values().filter(|old| old.serial < serial).collect();
        if let Some(old) = rng.choice(older) {
            self.story.state = old.clone();
            self.story.bucket.put(KEY, old.bytes());
        }
    }

    fn current(&self) -> Vec<Entry> {
        if self.is_deleted { Vec::new() } else { entries(&self.story.state.json()) }
    }

    fn is_held_elsewhere(&self, id: &str) -> bool {
        entries(&self.other.json()).iter().any(|entry| entry.id == id)
    }

    fn check_state(&self, file: &[Entry], answer: &Value) -> Result<(), String> {
        let (current, warnings) = (self.current(), answer["warnings"].to_string());
        let find = |id: &str| file.iter().find(|entry| entry.id == id);
        let whole = answer["whole_version_id"].as_str();
        for entry in current.iter().filter(|entry| self.alive.contains(&entry.id)) {
            let is_said = warnings.contains(&entry.id);
            match find(&entry.id) {
                None if whole.is_none() || !is_said => return Err(format!("{entry:?} is lost")),
                Some(kept) if kept.address != entry.address && !is_said => return Err(format!("{entry:?} is moved")),
                _ => {}
            }
        }
        for entry in file {
            let today = current.iter().find(|held| held.id == entry.id);
            if file.iter().filter(|other| other.id == entry.id).count() > 1 {
                return Err(format!("{entry:?} is in the file twice"));
            }
            if entry.is_tainted && !today.is_some_and(|held| held.is_tainted) {
                return Err(format!("{entry:?} comes back tainted"));
            }
            if today.is_none() {
                self.check_return(&entry.id)?;
                if entry.is_deposed() && !warnings.contains(&entry.id) {
                    return Err(format!("{entry:?} comes back deposed"));
                }
            }
        }
        // To be careful must not lose anything either.
        let restored = whole.and_then(|id| self.versions.get(id)).map(|state| entries(&state.json()));
        let is_owed = |entry: &&Entry| self.alive.contains(&entry.id) && !self.is_held_elsewhere(&entry.id);
        match restored.iter().flatten().filter(is_owed).find(|entry| find(&entry.id).is_none()) {
            Some(entry) => Err(format!("{entry:?} is left out")),
            None => Ok(()),
        }
    }

    fn check_return(&self, id: &str) -> Result<(), String> {
        if self.is_held_elsewhere(id) {
            return Err(format!("{id} gets a second owner"));
        }
        if self.seen_destroyed.contains(id) && !self.was_saved_after_its_end(id) {
            return Err(format!("{id} was destroyed"));
        }
        Ok(())
    }

    /// A rollback can bring back the entry of a destroyed object, and a later run then vouches for it.
    fn was_saved_after_its_end(&self, id: &str) -> bool {
        let holds_it = |object: &&bucket::Object| {
            object.body.as_ref().is_some_and(|body| String::from_utf8_lossy(body).contains(id))
        };
        let versions: Vec<_> = self.story.bucket.state_versions().filter(|object| object.key == KEY).collect();
        versions.iter().skip_while(|one| !holds_it(one)).skip_while(|one| holds_it(one)).any(holds_it)
    }

    fn check_imports(&self, text: &str) -> Result<(), String> {
        let ids: Vec<&str> =
            text.lines().filter_map(|line| line.strip_prefix("  id = \"")?.strip_suffix('"')).collect();
        for id in &ids {
            if self.current().iter().any(|entry| entry.id == *id) || ids.iter().filter(|other| *other == id).count() > 1
            {
                return Err(format!("{id} is imported beside itself"));
            }
            self.check_return(id)?;
        }
        Ok(())
    }
}

/// Returns the warnings of the files that were written.
fn check_history(seed: u64) -> Vec<String> {
    let mut rng = Rng::with_seed(seed);
    let world = World::random(&mut rng);
    let (sandbox, mut warnings) = (world.story.sandbox(), Vec::new());
    let found = sandbox.json(&format!("diagnose --all --state {KEY}"));
    let open = found.list("findings").iter().filter(|finding| !finding["recover"].is_null());
    let mut goals: Vec<String> = open.map(|finding| finding.text("id").to_owned()).collect();
    let version = rng.choice(world.versions.keys()).unwrap();
    goals.extend([format!("--to id:{version}"), format!("--to id:{version} --address '*'")]);
    for (number, goal) in goals.iter().enumerate() {
        for extension in ["tfstate", "tf"] {
            let name = format!("{number}.{extension}");
            let output = sandbox.run(&format!("recover {goal} --state {KEY} -o {name} --format json"));
            if output.status == Some(2) {
                assert!(output.stderr.contains("hint:") && !sandbox.path(&name).exists(), "seed {seed}: {output}");
                continue;
            }
            let (answer, text) = (output.success().json(), String::from_utf8(sandbox.read(&name)).unwrap());
            let verdict = match extension {
                "tf" => world.check_imports(&text),
                _ => world.check_state(&entries(&text.parse().unwrap()), &answer),
            };
            if let Err(fault) = verdict {
                panic!(
                    "seed {seed}, recover {goal}: {fault}\n{answer:#}\n{}",
                    sandbox.ok(&format!("log --state {KEY}"))
                );
            }
            warnings.push(answer["warnings"].to_string());
        }
    }
    warnings
}

#[test]
fn no_file_loses_a_live_object_or_gives_one_two_owners_unless_it_says_so() {
    let histories = std::env::var("TFHIST_HISTORIES").map_or(HISTORIES, |number| number.parse().unwrap());
    let warnings: Vec<String> = (0..histories).flat_map(check_history).collect();
    // To refuse everything would pass too, and so would histories in which nothing is at stake.
    assert!(warnings.len() as u64 > 3 * histories, "{} files", warnings.len());
    for sign in
        ["as destroyed", "another state holds", "To make room", "as deposed", "`tainted`", "older address", "It drops"]
    {
        assert!(warnings.iter().any(|warning| warning.contains(sign)), "no file says {sign:?}");
    }
}
