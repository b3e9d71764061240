//! A bucket export: `versions.json` from `aws s3api list-object-versions`, and `objects/<VersionId>`.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::listing::{BucketEntry, BucketListing, entry};
use crate::error::hinted;
use crate::source::capabilities::Capabilities;
use crate::source::listing::{ListedVersion, Listing, ListingScope, ReadError, Source, read_file};
use crate::source::spec::SourceSpec;
use crate::terraform::json_fault;
use crate::text::decoded;
use crate::time::Time;

const CAPABILITIES: Capabilities = Capabilities { has_locks: true, may_lock_in_dynamodb: true, ..Capabilities::FILES };

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ExportPage {
    versions: Option<Vec<ExportedVersion>>,
    delete_markers: Option<Vec<ExportedVersion>>,
    is_truncated: Option<bool>,
    next_token: Option<String>,
    prefix: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ExportedVersion {
    key: String,
    version_id: Option<String>,
    last_modified: Time,
    #[serde(default)]
    is_latest: bool,
    #[serde(default, rename = "ETag")]
    etag: String,
    #[serde(default)]
    size: u64,
}

pub struct BucketExport {
    spec: SourceSpec,
    folder: PathBuf,
}

impl BucketExport {
    pub fn new(spec: SourceSpec) -> Self {
        Self { folder: spec.url.clone().into(), spec }
    }
}

impl Source for BucketExport {
    fn capabilities(&self) -> &'static Capabilities {
        &CAPABILITIES
    }

    fn list(&self) -> Result<Listing> {
        let path = self.folder.join("versions.json");
        let mut json = Vec::new();
        let read = File::open(&path).and_then(|file| decoded(file).read_to_end(&mut json));
        read.with_context(|| format!("cannot read {}", path.display()))?;
        let (mut bucket, mut is_cut, mut prefix) = (BucketListing::default(), false, String::new());
        for page in serde_json::Deserializer::from_slice(&json).into_iter::<ExportPage>() {
            let page = page.map_err(|error| {
                let hint = "save it again with `aws s3api list-object-versions --bucket BUCKET --output json`";
                hinted(format!("cannot read {}: {}", path.display(), json_fault(&error)), hint)
            })?;
            is_cut = page.is_truncated == Some(true) || page.next_token.is_some();
            prefix = page.prefix.unwrap_or_default();
            for (items, is_delete_marker) in [(page.versions, false), (page.delete_markers, true)] {
                for ExportedVersion { key, version_id, last_modified: time, is_latest, etag, size } in
                    items.unwrap_or_default()
                {
                    let etag = etag.trim_matches('"').to_owned();
                    let entry = ListedVersion { etag, size, is_delete_marker, ..entry(version_id.as_deref(), time) };
                    bucket.push(&key, BucketEntry { entry, is_latest });
                }
            }
        }
        let (root, mut scope) = (format!("file://{}/", self.spec.url), ListingScope::default());
        scope.add(format!("{root}{prefix}"), bucket.keys());
        let keys = bucket.into_keys(&root, false, |key| self.spec.admits(key));
        let warnings =
            is_cut.then(|| format!("{} is only the first page of a listing, so versions are missing", path.display()));
        Ok(Listing { keys, skipped: 0, warnings: warnings.into_iter().collect(), scope: (!is_cut).then_some(scope) })
    }

    fn read(&self, _key: &str, entry: &ListedVersion, limit: Option<u64>) -> Result<Vec<u8>, ReadError> {
        // A listing is input like any other, and must not lead outside its folder.
        if !Path::new(&entry.id).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(ReadError::Missing);
        }
        read_file(&self.folder.join("objects").join(&entry.id), limit)
    }

    fn spec(&self) -> &SourceSpec {
        &self.spec
    }
}
