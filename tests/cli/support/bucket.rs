//! The history of a versioned bucket, with a clock that only the test moves.
//!
//! ```ignore
//! let (mut bucket, mut state) = (Bucket::new(), State::new());
//! let good = bucket.apply(KEY, "ana@laptop", state.put("aws_vpc.main", json!({"id": "vpc-1", "cidr": "10.0.0.0/16"})));
//! let bad = bucket.apply(KEY, "runner@ci", state.set("aws_vpc.main", "cidr", "10.1.0.0/16"));
//! let sandbox = Sandbox::with(&bucket);
//! ```

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::{Json, State};

#[derive(Clone, Debug)]
pub struct Object {
    pub key: String,
    pub id: String,
    pub time: DateTime<Utc>,
    pub etag: String,
    /// `None` is a delete marker.
    pub body: Option<Arc<[u8]>>,
}

#[derive(Clone, Debug)]
pub struct Bucket {
    /// Oldest first.
    pub objects: Vec<Object>,
    /// The time of the next write. Each write moves it on by ten seconds.
    pub now: DateTime<Utc>,
    /// Without versioning, a write replaces the version `null`.
    pub is_versioned: bool,
    /// The times of the generations, Azure versions and snapshots that are gone, though they were once written.
    pub hidden: Vec<DateTime<Utc>>,
    writes: usize,
}

impl Bucket {
    pub fn new() -> Self {
        Self {
            objects: Vec::new(),
            now: "2026-03-02T09:00:00Z".parse().unwrap(),
            is_versioned: true,
            hidden: Vec::new(),
            writes: 0,
        }
    }

    /// A whole run under a lock, which writes `state` with its next serial, and then a pause of ten minutes.
    pub fn apply(&mut self, key: &str, who: &str, state: &mut State) -> String {
        self.lock(key, who, "OperationTypeApply");
        let id = self.write(key, state);
        self.unlock(key);
        self.wait(600);
        id
    }

    /// Writes `state` with its next serial, and returns the version id.
    pub fn write(&mut self, key: &str, state: &mut State) -> String {
        state.serial += 1;
        self.put(key, state.bytes())
    }

    pub fn put(&mut self, key: &str, body: impl AsRef<[u8]>) -> String {
        self.add(key, Some(body.as_ref().into()))
    }

    pub fn delete(&mut self, key: &str) -> String {
        self.add(key, None)
    }

    pub fn lock(&mut self, key: &str, who: &str, operation: &str) -> String {
        let lock = json!({
            "ID": format!("lock-{}", self.writes),
            "Operation": operation,
            "Info": "",
            "Who": who,
            "Version": "1.11.4",
            "Created": timestamp(self.now),
            "Path": format!("bucket/{key}"),
        });
        self.put(&format!("{key}.tflock"), lock.to_string())
    }

    pub fn unlock(&mut self, key: &str) {
        self.delete(&format!("{key}.tflock"));
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now += TimeDelta::seconds(seconds);
    }

    /// Removes a version without trace, as a lifecycle rule does.
    pub fn expire(&mut self, id: &str) {
        self.objects.retain(|object| object.id != id);
    }

    /// Removes from Cloud Storage or Azure whatever was made from `from` up to, but not including, `until`.
    pub fn hide(&mut self, from: DateTime<Utc>, until: DateTime<Utc>) {
        self.hidden.extend(self.objects.iter().map(|object| object.time).filter(|time| (from..until).contains(time)));
    }

    /// As if that had been written in the first place.
    pub fn replace_body(&mut self, id: &str, body: &[u8]) {
        let object = self.objects.iter_mut().find(|object| object.id == id).unwrap();
        (object.body, object.etag) = (Some(body.into()), hex::encode(Md5::digest(body)));
    }

    #[track_caller]
    pub fn object(&self, id: &str) -> &Object {
        self.objects.iter().find(|object| object.id == id).unwrap()
    }

    #[track_caller]
    pub fn body(&self, id: &str) -> &[u8] {
        self.object(id).body.as_deref().unwrap()
    }

    /// The versions and delete markers that are not of lock files, oldest first.
    pub fn state_versions(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(|object| !object.key.ends_with(".tflock"))
    }

    /// As S3 itself would give the times.
    pub fn in_whole_seconds(mut self) -> Self {
        self.objects.iter_mut().for_each(|object| object.time = object.time.trunc_subsecs(0));
        self
    }

    /// By key and then newest first, each with whether it is its key's latest.
    pub fn listing(&self) -> Vec<(&Object, bool)> {
        let mut keys = BTreeMap::<&str, Vec<&Object>>::new();
        self.objects.iter().rev().for_each(|object| keys.entry(&object.key).or_default().push(object));
        keys.into_values()
            .flat_map(|objects| objects.into_iter().zip(0..).map(|(object, n)| (object, n == 0)))
            .collect()
    }

    /// Writes `versions.json` and `objects/` into `folder`.
    pub fn export(&self, folder: &Path) {
        fs::create_dir_all(folder.join("objects")).unwrap();
        let (mut versions, mut markers) = (Vec::new(), Vec::new());
        for (object, is_latest) in self.listing() {
            let time = timestamp(object.time);
            let mut item =
                json!({"Key": object.key, "VersionId": object.id, "IsLatest": is_latest, "LastModified": time});
            match &object.body {
                Some(body) => {
                    (item["ETag"], item["Size"]) = (format!("\"{}\"", object.etag).into(), body.len().into());
                    fs::write(folder.join("objects").join(&object.id), body).unwrap();
                    versions.push(item);
                }
                None => markers.push(item),
            }
        }
        let listing = json!({"Versions": versions, "DeleteMarkers": markers});
        fs::write(folder.join("versions.json"), format!("{listing:#}\n")).unwrap();
    }

    pub fn from_export(folder: &Path) -> Self {
        let listing: Value = serde_json::from_slice(&fs::read(folder.join("versions.json")).unwrap()).unwrap();
        let mut bucket = Self::new();
        for item in ["Versions", "DeleteMarkers"].iter().filter_map(|list| listing[list].as_array()).flatten().rev() {
            let (id, etag) = (item.text("VersionId"), item["ETag"].as_str());
            bucket.objects.push(Object {
                key: item.text("Key").to_owned(),
                id: id.to_owned(),
                time: item.text("LastModified").parse().unwrap(),
                etag: etag.unwrap_or_default().trim_matches('"').to_owned(),
                body: etag.map(|_| fs::read(folder.join("objects").join(id)).unwrap().into()),
            });
        }
        bucket.objects.sort_by_key(|object| object.time);
        bucket.now = bucket.objects.last().unwrap().time + TimeDelta::minutes(10);
        bucket
    }

    fn add(&mut self, key: &str, body: Option<Arc<[u8]>>) -> String {
        self.writes += 1;
        // Opaque and unsortable like a real id. The letter keeps a prefix of it from reading as a serial.
        let mut id = format!("v{}", hex::encode(Md5::digest(format!("{key} {}", self.writes))));
        if !self.is_versioned {
            id = "null".to_owned();
            self.objects.retain(|object| object.key != key || object.id != id);
        }
        let etag = body.as_ref().map(|body| hex::encode(Md5::digest(body))).unwrap_or_default();
        self.objects.push(Object { key: key.to_owned(), id: id.clone(), time: self.now, etag, body });
        self.wait(10);
        id
    }
}

pub fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}
