//! The settings of Terraform's `gcs` backend.

use super::bucket::{Bucket, CAPABILITIES};
use super::generations::STATE_SUFFIX;
use crate::source::scheme::{BackendType, Location, Scheme};
use crate::source::spec::SourceSpec;
use crate::terraform::backend::Backend;

pub const SCHEME: Scheme = Scheme {
    prefix: "gs://",
    capabilities: &CAPABILITIES,
    open: |spec, network, backend| Ok(Box::new(Bucket::open(spec, network, backend)?)),
    backend: Some(BackendType { name: "gcs", locate, configure }),
};

/// Empty, or ending in a slash.
fn prefix(backend: &Backend) -> String {
    let prefix = backend.raw_setting("prefix").unwrap_or_default();
    prefix.split('/').filter(|part| !matches!(*part, "" | ".")).map(|part| format!("{part}/")).collect()
}

fn locate(backend: &Backend, workspace: &str) -> Option<Location> {
    let root = format!("gs://{}/", backend.setting("bucket")?);
    Some(Location { root, key: format!("{}{workspace}{STATE_SUFFIX}", prefix(backend)) })
}

fn configure(backend: &Backend, given: SourceSpec) -> SourceSpec {
    SourceSpec {
        endpoint: given.endpoint.or(backend.setting("storage_custom_endpoint")),
        impersonate_service_account: given
            .impersonate_service_account
            .or(backend.setting("impersonate_service_account")),
        workspace_key_prefix: Some(prefix(backend)),
        ..given
    }
}
