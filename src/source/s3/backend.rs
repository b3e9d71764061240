//! The settings of Terraform's `s3` backend.

use super::bucket::{CAPABILITIES, S3};
use crate::source::aws::is_aws_endpoint;
use crate::source::scheme::{BackendType, Location, Scheme};
use crate::source::spec::SourceSpec;
use crate::terraform::Value;
use crate::terraform::backend::{Backend, DEFAULT_WORKSPACE};

pub const SCHEME: Scheme = Scheme {
    prefix: "s3://",
    capabilities: &CAPABILITIES,
    open: |spec, network, backend| Ok(Box::new(S3::open(spec, network, backend)?)),
    backend: Some(BackendType { name: "s3", locate, configure }),
};

fn workspace_prefix(backend: &Backend) -> &str {
    backend.raw_setting("workspace_key_prefix").unwrap_or("env:")
}

fn locate(backend: &Backend, workspace: &str) -> Option<Location> {
    let (root, mut key) = (format!("s3://{}/", backend.setting("bucket")?), backend.setting("key")?);
    if workspace != DEFAULT_WORKSPACE {
        key = format!("{}/{workspace}/{key}", workspace_prefix(backend)).trim_start_matches('/').to_owned();
    }
    Some(Location { root, key })
}

fn configure(backend: &Backend, given: SourceSpec) -> SourceSpec {
    let of_role = |name| backend.nested_setting("assume_role", name, name);
    let (tags, transitive) = (
        backend.nested_value("assume_role", "tags", "assume_role_tags"),
        backend.nested_value("assume_role", "transitive_tag_keys", "assume_role_transitive_tag_keys"),
    );
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut spec = SourceSpec {
        profile: backend.setting("profile"),
        region: backend.setting("region"),
        endpoint: backend.nested_setting("endpoints", "s3", "endpoint"),
        use_fips_endpoint: backend.switch("use_fips_endpoint"),
        use_dualstack_endpoint: backend.switch("use_dualstack_endpoint"),
        ca_bundle: backend.path_setting("custom_ca_bundle", given.base_folder()),
        workspace_key_prefix: Some(workspace_prefix(backend).to_owned()),
        ..given.clone()
    };
    // The backend's style is that of its own server.
    if given.endpoint.is_none() {
        let is_on = |name| backend.switch(name) == Some(true);
        spec.use_path_style = Some(is_on("use_path_style") || is_on("force_path_style"));
    }
    // The backend's session belongs to its role, and another role's trust policy may refuse it.
    if given.role_arn.is_none() || given.role_arn == of_role("role_arn") {
        spec.role_arn = of_role("role_arn");
        spec.external_id = of_role("external_id");
        spec.session_name = of_role("session_name");
        spec.source_identity = of_role("source_identity");
        spec.session_tags = tags.entries().map(|(name, value)| (name.to_string(), text(value))).collect();
        spec.transitive_tag_keys = transitive.items().iter().map(text).collect();
    }
    SourceSpec { exclude: Vec::new(), ..spec }.overridden_by(&given)
}

/// Whether the source is on a server like S3, whose keys AWS would not know.
pub fn has_keys_of_another_server(spec: &SourceSpec) -> bool {
    spec.url.starts_with(SCHEME.prefix) && spec.server().is_some_and(|server| !is_aws_endpoint(server))
}
