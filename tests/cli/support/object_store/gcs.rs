//! Cloud Storage's answers to objects.list and objects.get, had the `gcs` backend written the bucket.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use serde_json::json;

use super::{Contents, Request, Response};
use crate::support::Bucket;
use crate::support::bucket::timestamp;

struct Generation {
    name: String,
    number: i64,
    created: DateTime<Utc>,
    deleted: Option<DateTime<Utc>>,
    md5: String,
    body: Arc<[u8]>,
}

pub fn error(status: u16, reason: &str) -> Response {
    Response::new(status, json!({"error": {"code": status, "errors": [{"reason": reason}]}}).to_string())
}

/// By name, and within a name newest first, which nothing promises either way.
fn generations(bucket: &Bucket) -> Vec<Generation> {
    let mut all = Vec::<Generation>::new();
    for object in &bucket.objects {
        let name = object.key.replace(".tfstate.tflock", ".tflock");
        let mut number = object.time.timestamp_micros();
        if let Some(last) = all.iter_mut().rfind(|other| other.name == name) {
            last.deleted.get_or_insert(object.time);
            number = number.max(last.number + 1);
        }
        if let Some(body) = object.body.clone() {
            let md5 = BASE64_STANDARD.encode(hex::decode(&object.etag).unwrap());
            all.push(Generation { name, number, created: object.time, deleted: None, md5, body });
        }
    }
    all.retain(|generation| !bucket.hidden.contains(&generation.created));
    all.sort_by_key(|generation| (generation.name.clone(), -generation.number));
    all
}

pub(super) fn answer(contents: &Contents, request: &Request) -> Response {
    let path = request.path.strip_prefix("storage/v1/b/").and_then(|rest| rest.split_once("/o"));
    let Some((bucket, name)) = path.and_then(|(bucket, name)| Some((contents.buckets.get(bucket)?, name))) else {
        return error(404, "notFound");
    };
    if request.method != "GET" {
        return error(405, "methodNotAllowed");
    }
    let mut all = generations(bucket);
    if let Some(name) = name.strip_prefix('/') {
        all.retain(|one| one.name == name && request.parameter("generation") == Some(&one.number.to_string()));
        return all.first().map_or_else(|| error(404, "notFound"), |found| Response::new(200, &found.body[..]));
    }
    all.retain(|generation| generation.name.starts_with(request.parameter("prefix").unwrap_or_default()));
    let start = request.parameter("pageToken").map_or(0, |token| token.trim_start_matches("at+/=").parse().unwrap());
    let end = all.len().min(start + contents.page_size);
    let mut page = json!({"kind": "storage#objects"});
    for (index, one) in all[start.min(end)..end].iter().enumerate() {
        let mut item = json!({
            "name": one.name,
            "generation": one.number.to_string(),
            "size": one.body.len().to_string(),
            "md5Hash": one.md5,
            "timeCreated": timestamp(one.created),
        });
        if let Some(deleted) = one.deleted {
            item["timeDeleted"] = timestamp(deleted).into();
        }
        if index == 0 {
            page["items"] = json!([]);
        }
        page["items"].as_array_mut().unwrap().push(item);
    }
    if end < all.len() {
        page["nextPageToken"] = format!("at+/={end}").into();
    }
    Response::json(page)
}
