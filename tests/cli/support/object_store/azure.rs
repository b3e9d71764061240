//! Azure's answers to List Blobs and Get Blob, had the `azurerm` backend written the bucket.
//!
//! Taking and releasing a lock set the blob's metadata, which makes a version. A write keeps the metadata.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, SubsecRound, Utc};
use md5::{Digest, Md5};

use super::{Contents, Request, Response, Service};
use crate::support::Bucket;

#[derive(Clone)]
struct Form {
    /// Of the version or the snapshot.
    id: String,
    modified: DateTime<Utc>,
    body: Arc<[u8]>,
    lock: Option<Arc<[u8]>>,
}

#[derive(Default)]
struct Blob {
    older: Vec<Form>,
    current: Option<Form>,
}

pub fn error(status: u16, code: &str) -> Response {
    Response::new(status, format!("<Error><Code>{code}</Code></Error>")).with_header("x-ms-error-code", code)
}

impl Blob {
    /// Two ids of one millisecond differ in their last digits.
    fn id_at(&self, time: DateTime<Utc>) -> String {
        let start = time.format("%FT%T%.3f").to_string();
        let taken = self.older.iter().chain(&self.current).filter(|form| form.id.starts_with(&start)).count();
        format!("{start}{taken:04}Z")
    }

    fn set(&mut self, service: Service, time: DateTime<Utc>, body: Arc<[u8]>, lock: Option<Arc<[u8]>>) {
        let old = self.current.replace(Form { id: self.id_at(time), modified: time, body, lock });
        self.older.extend(old.filter(|_| service == Service::Azure));
    }
}

fn blobs(service: Service, bucket: &Bucket) -> BTreeMap<String, Blob> {
    let mut blobs = BTreeMap::<String, Blob>::new();
    for object in &bucket.objects {
        let (time, name) = (object.time, object.key.trim_end_matches(".tflock"));
        let blob = blobs.entry(name.to_owned()).or_default();
        match (name != object.key, object.body.clone(), blob.current.clone()) {
            (true, None, None) => {}
            (true, lock, Some(current)) => blob.set(service, time, current.body, lock),
            (true, lock, None) => {
                blob.set(service, time, Arc::default(), None);
                blob.set(service, time, Arc::default(), lock);
            }
            (false, Some(body), current) => {
                if let Some(current) = current.clone().filter(|_| service == Service::AzureSnapshots) {
                    blob.older.push(Form { id: blob.id_at(time), ..current });
                }
                blob.set(service, time, body, current.and_then(|current| current.lock));
            }
            (false, None, _) if service == Service::Azure => blob.older.extend(blob.current.take()),
            (false, None, _) => *blob = Blob::default(),
        }
    }
    for blob in blobs.values_mut() {
        blob.older.retain(|form| !bucket.hidden.contains(&form.id.parse::<DateTime<Utc>>().unwrap().trunc_subsecs(3)));
    }
    blobs
}

pub(super) fn answer(service: Service, contents: &Contents, request: &Request) -> Response {
    let (container, name) = request.key.split_once('/').unwrap_or((&request.key, ""));
    let Some(bucket) = contents.buckets.get(container).filter(|_| request.bucket == "lab") else {
        return error(404, "ContainerNotFound");
    };
    if request.method != "GET" {
        return error(405, "UnsupportedHttpVerb");
    }
    let blobs = blobs(service, bucket);
    if request.is_listing() {
        return list(service, &blobs, request, contents.page_size);
    }
    let found =
        blobs.get(name).and_then(|blob| match request.parameter("versionid").or(request.parameter("snapshot")) {
            Some(id) => blob.older.iter().chain(&blob.current).find(|form| form.id == id),
            None => blob.current.as_ref(),
        });
    let Some(Form { body, .. }) = found else { return error(404, "BlobNotFound") };
    Response::new(200, &body[..]).with_header("content-md5", &BASE64_STANDARD.encode(Md5::digest(body)))
}

fn list(service: Service, blobs: &BTreeMap<String, Blob>, request: &Request, page_size: usize) -> Response {
    let mut items = Vec::new();
    for (name, blob) in
        blobs.iter().filter(|(name, _)| name.starts_with(request.parameter("prefix").unwrap_or_default()))
    {
        for (index, form) in blob.older.iter().chain(&blob.current).enumerate() {
            let identity = match (service, index == blob.older.len()) {
                (Service::Azure, true) => {
                    format!("<VersionId>{}</VersionId><IsCurrentVersion>true</IsCurrentVersion>", form.id)
                }
                (Service::Azure, false) => format!("<VersionId>{}</VersionId>", form.id),
                (_, true) => String::new(),
                (_, false) => format!("<Snapshot>{}</Snapshot>", form.id),
            };
            let lock = form.lock.as_ref().map(|lock| BASE64_STANDARD.encode(lock));
            items.push(format!(
                "<Blob><Name>{}</Name>{identity}<Properties><Last-Modified>{}</Last-Modified><Etag>0x{:X}</Etag>\
                 <Content-Length>{}</Content-Length><Content-MD5>{}</Content-MD5></Properties><Metadata>{}</Metadata></Blob>",
                name.replace('&', "&amp;"),
                form.modified.format("%a, %d %b %Y %T GMT"),
                form.modified.timestamp_millis(),
                form.body.len(),
                BASE64_STANDARD.encode(Md5::digest(&form.body)),
                lock.map(|lock| format!("<Terraformlockid>{lock}</Terraformlockid>")).unwrap_or_default(),
            ));
        }
    }
    let start = request.parameter("marker").map_or(0, |marker| marker.trim_start_matches("2!+=").parse().unwrap());
    let end = items.len().min(start + page_size);
    let marker = if end < items.len() { format!("2!+={end}") } else { String::new() };
    let blobs = items[start.min(end)..end].concat();
    let results =
        format!("<EnumerationResults><Blobs>{blobs}</Blobs><NextMarker>{marker}</NextMarker></EnumerationResults>");
    Response::new(200, format!("\u{feff}<?xml version=\"1.0\" encoding=\"utf-8\"?>{results}"))
}
