//! Seeded properties of whole histories.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use fastrand::Rng;

use crate::support::histories::eventful;
use crate::support::object_store::error;
use crate::support::reference::assert_shows;
use crate::support::*;

fn history(seed: u64) -> Bucket {
    let mut bucket = Bucket::new();
    eventful(&mut bucket, KEY, seed, 16);
    bucket
}

fn parsed(bucket: &Bucket, id: &str) -> Value {
    serde_json::from_slice(bucket.body(id)).unwrap()
}

#[test]
fn printed_addresses_and_paths_can_be_pasted_back() {
    let pieces = ["a", "0", ".", "[", "]", "\"", "\\", " ", "é", "${", "%{", "\n", "\t", "/", "-", "\u{1}", "🦀"];
    let mut rng = Rng::with_seed(1);
    let mut word = || (0..rng.usize(..4)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
    let keys: BTreeSet<String> = (0..30).map(|_| word()).collect();
    let mut state = State::new();
    for key in &keys {
        state.put(&format!("a_b.c[{}]", json!(key)), json!({"id": key, "tags": {key: "found", "other": "missed"}}));
    }
    let sandbox = Sandbox::new();
    sandbox.pipe(state.bytes(), "ingest - --as one").success();
    let diff = sandbox.json("diff");
    let printed: Vec<_> = diff.list("changes").iter().filter(|change| change["after"] == "found").collect();
    assert_eq!(printed.len(), keys.len());
    for change in printed {
        let arguments = shlex::try_join([change.text("address"), change.text("attribute")]).unwrap();
        let trace = sandbox.json(&format!("trace {arguments}"));
        assert_eq!(trace.column("changes", "after"), ["found"], "{arguments}");
        assert_eq!(trace["changes"][0]["address"], change["address"]);
    }
}

/// The steps of a printed path, given that the generated keys hold no bracket.
fn steps(path: &str) -> Vec<Value> {
    let step = regex::Regex::new(r#"\[("[^"]*"|\d+)\]|([^.\[]+)"#).unwrap();
    let value =
        |found: regex::Captures| found.get(1).map_or_else(|| json!(found[2]), |inner| inner.as_str().parse().unwrap());
    step.captures_iter(path).map(value).collect()
}

fn place<'a>(value: &'a mut Value, steps: &[Value]) -> &'a mut Value {
    steps.iter().fold(value, |value, step| match step.as_str() {
        Some(key) => &mut value[key],
        None => {
            let index = step.as_u64().unwrap() as usize;
            if value.is_null() {
                *value = json!([]);
            }
            let items = value.as_array_mut().unwrap();
            items.resize(items.len().max(index + 1), Value::Null);
            &mut items[index]
        }
    })
}

/// Applies one version's changes to one instance. A removed block has its old index, and all else its new one.
fn replay(attributes: &mut Value, changes: &[&Value]) {
    let mut edits: Vec<(Vec<Value>, &Value)> =
        changes.iter().filter_map(|change| Some((steps(change["attribute"].as_str()?), *change))).collect();
    // A list whose blocks changed places is also given whole, which covers the edits inside it.
    let whole: Vec<Vec<Value>> = edits
        .iter()
        .filter(|(_, edit)| edit["before"].is_array() && edit["after"].is_array())
        .map(|(path, _)| path.clone())
        .collect();
    edits.retain(|(path, _)| !whole.iter().any(|list| path.len() > list.len() && path.starts_with(list)));
    let mut removed = BTreeMap::<String, usize>::new();
    for (path, edit) in edits {
        let (last, parent) = path.split_last().unwrap();
        match (last.as_u64().map(|index| index as usize), edit.get("before"), edit.get("after")) {
            (None, _, None) => _ = place(attributes, parent).as_object_mut().unwrap().remove(last.as_str().unwrap()),
            (Some(index), _, None) => {
                let gone = removed.entry(json!(parent).to_string()).or_default();
                place(attributes, parent).as_array_mut().unwrap().remove(index - *gone);
                *gone += 1;
            }
            (Some(index), None, Some(after)) if edit["action"] != "create" => {
                place(attributes, parent).as_array_mut().unwrap().insert(index, after.clone());
            }
            (_, _, Some(after)) => *place(attributes, &path) = after.clone(),
        }
    }
}

#[test]
fn replaying_the_changes_rebuilds_every_version() {
    for seed in 0..6 {
        let (bucket, mut live) = (history(seed), BTreeMap::<String, Value>::new());
        let sandbox = Sandbox::with(&bucket);
        let trace = sandbox.json("trace '*' --noise");
        for version in bucket.state_versions() {
            let changes: Vec<_> =
                trace.list("changes").iter().filter(|change| change["version_id"] == version.id).collect();
            for changes in changes.chunk_by(|a, b| a["address"] == b["address"]) {
                let address = changes[0].text("address");
                let old = live.remove(changes[0]["moved_from"].as_str().unwrap_or(address));
                if changes[0]["action"] != "delete" {
                    let mut resource = old.unwrap_or(json!({"address": address, "tainted": false}));
                    resource["address"] = address.into();
                    if let Some(change) = changes.iter().find(|change| change.text("action").ends_with("taint")) {
                        resource["tainted"] = (change["action"] == "taint").into();
                    }
                    replay(&mut resource["attributes"], changes);
                    live.insert(address.to_owned(), resource);
                }
            }
            let rebuilt = json!({"resources": live.values().collect::<Vec<_>>(), "outputs": []});
            assert_shows(&rebuilt, &parsed(&bucket, &version.id), &format!("seed {seed}, version {}", version.id));
        }
    }
}

/// Runs by different people follow each other within a second, and S3 rounds every time down.
#[test]
fn hurried_runs_never_get_the_wrong_actor() {
    let (mut bucket, mut writers) = (Bucket::new(), BTreeMap::new());
    for seed in 0..300 {
        let (mut rng, mut state, key) = (Rng::with_seed(seed), State::new(), format!("{seed}.tfstate"));
        for _ in 0..30 {
            let who = ["ana@laptop", "sam@laptop", "runner@ci"][rng.usize(..3)];
            let (operation, writes, longest) = match rng.u8(..4) {
                0 => ("OperationTypePlan", 0, 2000),
                1 => ("state-mv", 1, 400),
                _ => ("OperationTypeApply", rng.usize(..3), 3000),
            };
            // Undoes the ten seconds that each write takes by default.
            let mut pause =
                |bucket: &mut Bucket, most| bucket.now += TimeDelta::milliseconds(rng.i64(10..most) - 10_000);
            bucket.lock(&key, who, operation);
            // Terraform's first snapshot of a run in progress comes after twenty seconds.
            bucket.wait(if writes > 1 { 20 } else { 0 });
            for _ in 0..writes {
                pause(&mut bucket, longest);
                writers.insert(bucket.write(&key, &mut state), who);
            }
            pause(&mut bucket, if writes == 0 { longest } else { 200 });
            bucket.unlock(&key);
            pause(&mut bucket, 2000);
        }
    }
    let log = Sandbox::with(&bucket.in_whole_seconds()).json("log");
    let (named, unnamed): (Vec<_>, Vec<_>) =
        log.list("versions").iter().partition(|version| !version["actor"].is_null());
    let wrong: Vec<_> =
        named.iter().filter(|version| version["actor"] != writers[version.text("version_id")]).collect();
    println!("{} of {} versions have an actor", named.len(), writers.len());
    assert!(wrong.is_empty(), "{} wrong, such as {:#}", wrong.len(), wrong[0]);
    assert!(named.len() * 100 >= writers.len() * 80);
    for version in unnamed {
        assert!(version.list("actor_candidates").contains(&writers[version.text("version_id")].into()), "{version:#}");
    }
}

#[test]
fn a_run_that_writes_once_is_not_given_two_versions() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.lock(KEY, "runner@ci", "state-mv");
    let second = bucket.now;
    bucket.write(KEY, &mut state);
    bucket.unlock(KEY);
    bucket.lock(KEY, "ana@laptop", "OperationTypeApply");
    let disputed = bucket.write(KEY, &mut state);
    bucket.objects[1..].iter_mut().for_each(|object| object.time = second);
    bucket.write(KEY, &mut state);
    bucket.unlock(KEY);
    let log = Sandbox::with(&bucket).json("log");
    assert_eq!(log.entry("versions", "version_id", &disputed)["actor_candidates"], json!(["ana@laptop", "runner@ci"]));
}

#[test]
fn order_of_arrival_changes_no_answer() {
    for seed in 0..8 {
        let (mut bucket, mut rng) = (history(seed), Rng::with_seed(seed));
        let ids: Vec<String> = bucket.state_versions().map(|version| version.id.clone()).collect();
        // Some versions turn out, however late they come, to be cut short.
        for _ in 0..2 {
            let id = &ids[rng.usize(..ids.len())];
            let whole = bucket.body(id).to_vec();
            bucket.replace_body(id, &whole[..whole.len() * 3 / 4]);
        }
        bucket.delete(KEY);
        let restored = bucket.put(KEY, bucket.clone().body(&ids[rng.usize(..ids.len())]));
        let server = ObjectStore::s3(&bucket);
        let mut sandbox = server.sandbox();
        sandbox.set("TFHIST_SEAL_KEY", SEAL_KEY);

        let mut archived = [ids, vec![restored]].concat();
        rng.shuffle(&mut archived);
        while !archived.is_empty() {
            archived.truncate(archived.len().saturating_sub(rng.usize(1..7)));
            let still = archived.clone();
            server.inject(move |request, answer| match still.iter().any(|id| request.version() == Some(id)) {
                true => error(403, "InvalidObjectState", ""),
                false => answer,
            });
            sandbox.run("ingest s3://states");
        }
        sandbox.assert_answers(&Sandbox::with(&bucket).answers());
    }
}

#[test]
fn history_may_be_listed_late_in_any_order() {
    for seed in 10..14 {
        let (bucket, mut rng, sandbox) = (history(seed), Rng::with_seed(seed), Sandbox::new());
        bucket.export(&sandbox.path("bucket"));
        let times: Vec<_> = bucket.state_versions().map(|version| version.time.to_rfc3339()).collect();
        let mut periods: Vec<_> = times.chunks(3).collect();
        rng.shuffle(&mut periods);
        for period in periods.iter().filter(|period| period.len() > 1) {
            sandbox.ok(&format!("ingest bucket --since {} --until {}", period[0], period[period.len() - 1]));
        }
        sandbox.ok("ingest bucket");
        sandbox.assert_answers(&Sandbox::with(&bucket).answers());
    }
}
