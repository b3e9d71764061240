//! S3's answers to ListObjectVersions, GetObject and HeadBucket. Anything else is refused.

use super::{Contents, Request, Response};
use crate::support::Bucket;
use crate::support::bucket::{Object, timestamp};

pub fn error(status: u16, code: &str, message: &str) -> Response {
    Response::new(status, format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>"))
}

pub(super) fn answer(contents: &Contents, request: &Request) -> Response {
    match (request.method.as_str(), contents.buckets.get(&request.bucket)) {
        ("HEAD", bucket) => Response::new(if bucket.is_some() { 200 } else { 404 }, ""),
        ("GET", None) => error(404, "NoSuchBucket", "The specified bucket does not exist"),
        ("GET", Some(bucket)) if request.is_listing() => list(bucket, request, contents.page_size),
        ("GET", Some(bucket)) => get(bucket, request),
        _ => error(405, "MethodNotAllowed", "This server is read-only"),
    }
}

fn list(bucket: &Bucket, request: &Request, page_size: usize) -> Response {
    let is_encoded = request.parameter("encoding-type") == Some("url");
    let encode = |key: &str| match is_encoded {
        true => form_urlencoded::byte_serialize(key.as_bytes()).collect::<String>().replace("%2F", "/"),
        false => key.replace('&', "&amp;").replace('<', "&lt;"),
    };
    let mut listing = bucket.listing();
    listing.retain(|(object, _)| object.key.starts_with(request.parameter("prefix").unwrap_or_default()));
    let start = match (request.parameter("key-marker"), request.parameter("version-id-marker")) {
        (None, _) => 0,
        (Some(key), None) => listing.partition_point(|(object, _)| *object.key <= *key),
        (Some(key), Some(id)) => match listing.iter().position(|(object, _)| object.key == key && object.id == id) {
            Some(last) => last + 1,
            None => return error(400, "InvalidArgument", "Invalid version id specified"),
        },
    };
    let end = listing.len().min(start + page_size);
    let mut xml = format!("<IsTruncated>{}</IsTruncated>", end < listing.len());
    if is_encoded {
        xml += "<EncodingType>url</EncodingType>";
    }
    if end < listing.len() {
        let (key, id) = (encode(&listing[end - 1].0.key), &listing[end - 1].0.id);
        xml += &format!("<NextKeyMarker>{key}</NextKeyMarker><NextVersionIdMarker>{id}</NextVersionIdMarker>");
    }
    for (Object { key, id, time, etag, body }, is_latest) in &listing[start..end] {
        let (key, time) = (encode(key), timestamp(*time));
        let common = format!(
            "<Key>{key}</Key><VersionId>{id}</VersionId><IsLatest>{is_latest}</IsLatest><LastModified>{time}</LastModified>"
        );
        xml += &match body {
            Some(body) => {
                format!("<Version>{common}<ETag>&quot;{etag}&quot;</ETag><Size>{}</Size></Version>", body.len())
            }
            None => format!("<DeleteMarker>{common}</DeleteMarker>"),
        };
    }
    Response::new(200, format!("<?xml version=\"1.0\"?><ListVersionsResult>{xml}</ListVersionsResult>"))
}

fn get(bucket: &Bucket, request: &Request) -> Response {
    let is_wanted = |object: &&Object| object.key == request.key && request.version().is_none_or(|id| id == object.id);
    let Some(object) = bucket.objects.iter().rev().find(is_wanted) else {
        return error(404, "NoSuchVersion", "The specified version does not exist.");
    };
    let Some(body) = &object.body else {
        return error(405, "MethodNotAllowed", "The specified method is not allowed against this resource.");
    };
    if request.header("if-match").is_some_and(|etag| etag.trim_matches('"') != object.etag) {
        return error(412, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold");
    }
    match request.header("range").and_then(|range| range.strip_prefix("bytes=0-")?.parse::<usize>().ok()) {
        Some(last) => Response::new(206, &body[..body.len().min(last + 1)]),
        None => Response::new(200, &body[..]),
    }
}
